import numpy as np
import pytest

from nodeflow_nodes.image import (
    composite,
    with_alpha,
)
from support.synthetic_media import NOISE_IMAGE, make_solid_image


def test_composite_matches_rounded_equation_for_every_alpha():
    foreground, background = np.random.default_rng(1).integers(0, 256, (2, 64, 256, 3), np.uint8)
    matte = np.tile(np.arange(256, dtype=np.uint8), (64, 1))
    alpha = matte[..., None] / 255
    expected = np.round(alpha * foreground + (1 - alpha) * background)
    assert np.array_equal(composite(foreground, matte, background), expected)


def test_composite_uses_alpha_of_both_images():
    result = composite(make_solid_image(255, 0, 0, 128), None, make_solid_image(0, 0, 255, 128))
    assert result[0, 0] == pytest.approx([170, 0, 85, 192], abs=1)


def test_composite_resizes_background_and_matte_to_foreground():
    border = make_solid_image(9, 9, 9)
    background = np.hstack([border, make_solid_image(0, 200, 0), border])
    foreground = make_solid_image(1, 2, 3, width=80, height=40)
    result = composite(foreground, np.zeros((5, 7), np.uint8), background)
    assert np.array_equal(result, make_solid_image(0, 200, 0, width=80, height=40))


def test_with_alpha_zeroes_fully_transparent_pixels():
    matte = np.zeros((20, 40), np.uint8)
    matte[2, 3], matte[9, 30] = 255, 7
    result = with_alpha(NOISE_IMAGE, matte)
    assert np.array_equal(result[..., 3], matte)
    assert np.array_equal(result[..., :3], NOISE_IMAGE * (matte > 0)[..., None])
