import numpy as np
import pytest

from nodeflow_nodes.image import (
    blur,
)
from support.synthetic_media import make_solid_image


@pytest.mark.parametrize("shape", ["gaussian", "lens"])
@pytest.mark.parametrize("radius", [0.01, 0.08])
def test_blur_standard_deviation_is_half_of_radius(shape, radius):
    step_edge = np.zeros((400, 400), np.uint8)
    step_edge[:, 200:] = 255
    slope = np.diff(blur(step_edge, radius=radius, shape=shape)[200].astype(float)) / 255
    assert np.sqrt(slope @ (np.arange(399) - 199) ** 2) == pytest.approx(200 * radius, rel=0.1)


def test_blur_ignores_colour_of_transparent_pixels():
    image = np.hstack([make_solid_image(255, 0, 0, 255), make_solid_image(0, 255, 0, 0)])
    assert blur(image, radius=0.3)[..., 1].max() == 0
