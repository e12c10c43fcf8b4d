import numpy as np
import pytest

from nodeflow.sdk.spec import get_node_spec
from nodeflow_nodes.image import (
    blend,
    colour_grade,
    solid,
)
from support.synthetic_media import NOISE_IMAGE, make_solid_image


@pytest.mark.parametrize(
    ("raw_value", "expected"),
    [("#00000000", [0, 0, 0, 0]), ([1, 2, 3, 4], [1, 2, 3, 4]), ("red", [255, 0, 0])],
)
def test_solid_preserves_alpha_of_colour(raw_value, expected):
    colour = get_node_spec(solid).settings["colour"].parse_value(raw_value)
    assert solid(colour=colour, width=2, height=2)[0, 0].tolist() == expected


def test_colour_grade_defaults_are_identity():
    assert np.array_equal(colour_grade(NOISE_IMAGE), NOISE_IMAGE)


@pytest.mark.parametrize(
    ("settings", "colour", "expected_colour"),
    [
        ({"exposure": 1}, (100, 100, 100, 9), [137, 137, 137, 9]),
        ({"saturation": 0}, (255, 0, 0), [54, 54, 54]),
        ({"gamma": 2}, (64, 64, 64), [128, 128, 128]),
    ],
)
def test_colour_grade_matches_reference_values(settings, colour, expected_colour):
    assert colour_grade(make_solid_image(*colour), **settings)[0, 0].tolist() == expected_colour


def test_positive_temperature_shifts_grey_to_orange():
    red, green, blue = colour_grade(make_solid_image(100, 100, 100), temperature=1)[0, 0]
    assert red > green > blue


@pytest.mark.parametrize(
    ("mode", "expected_value"),
    [("normal", 51), ("add", 255), ("subtract", 153), ("multiply", 41), ("screen", 214),
     ("overlay", 173), ("darken", 51), ("lighten", 204), ("difference", 153)],
)  # fmt: skip
def test_blend_mode_matches_reference_value(mode, expected_value):
    base, layer = make_solid_image(204, 204, 204), make_solid_image(51, 51, 51)
    assert blend(base, layer, mode=mode)[0, 0, 0] == expected_value
    half_blended = blend(base, layer, mode=mode, opacity=0.5)
    assert half_blended[0, 0, 0] == pytest.approx((expected_value + 204) / 2, abs=1)


def test_solid_matches_size_of_reference_image():
    assert np.array_equal(solid(NOISE_IMAGE, colour=(1, 2, 3)), make_solid_image(1, 2, 3))
