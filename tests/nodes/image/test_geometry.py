import cv2
import numpy as np
import pytest

from nodeflow import InputError, Point
from nodeflow_nodes.image import (
    crop,
    resize,
    side_by_side,
    transform,
)
from support.synthetic_media import NOISE_IMAGE, make_solid_image


@pytest.mark.parametrize(
    ("settings", "expected_shape"),
    [({"width": 10}, (5, 10)), ({"height": 40}, (40, 80)), ({"scale": 0.5}, (10, 20))],
)
def test_resize_preserves_aspect_ratio(settings, expected_shape):
    assert resize(NOISE_IMAGE, **settings).shape == (*expected_shape, 3)


def test_resize_letterboxes_with_fit_contain():
    letterboxed = resize(make_solid_image(9)[..., 0], width=4, height=4, fit="contain")
    assert letterboxed[:, 0].tolist() == [0, 9, 9, 0]


def test_resize_suppresses_aliasing():
    stripes = np.tile(np.array([0, 255], np.uint8), (90, 150))
    assert np.ptp(resize(stripes, width=43)) <= 2


def test_resize_rejects_oversized_output():
    with pytest.raises(InputError, match="32000x16000 exceeds the limit"):
        resize(NOISE_IMAGE, height=16000)


def test_resize_ignores_colour_of_transparent_pixels():
    image = np.hstack([make_solid_image(255, 0, 0, 255), make_solid_image(0, 255, 0, 0)])
    assert resize(image, width=33)[..., 1].max() == 0


def test_crop_removes_edge_fractions():
    assert np.array_equal(crop(NOISE_IMAGE, left=0.25, bottom=0.5), NOISE_IMAGE[:10, 10:])


def test_crop_size_is_independent_of_offset():
    crops = [crop(NOISE_IMAGE, left=x, right=0.5 - x) for x in np.linspace(0, 0.5, 37)]
    assert {cropped.shape[1] for cropped in crops} == {20}


def test_crop_rejects_empty_result():
    with pytest.raises(InputError, match="The crop is empty"):
        crop(NOISE_IMAGE, left=0.5, right=0.5)


def test_transform_rotates_clockwise_mirrors_and_translates():
    square = NOISE_IMAGE[:, :20]
    assert np.array_equal(transform(square, angle=90)[..., :3], np.rot90(square, -1))
    assert np.array_equal(transform(square, mirror=True)[..., :3], square[:, ::-1])
    canvas = make_solid_image(0, 0, 0, width=200, height=100)
    logo = transform(square, canvas, position=Point(0.9, 0.2), scale=0.1)
    assert cv2.boundingRect(logo[..., 3].copy()) == (175, 15, 10, 10)


def test_side_by_side_matches_sizes_and_channels():
    horizontal = side_by_side(NOISE_IMAGE, np.full((10, 10), 7, np.uint8))
    assert np.array_equal(horizontal, np.hstack([NOISE_IMAGE, make_solid_image(7, 7, 7, width=20)]))
    vertical = side_by_side(NOISE_IMAGE, make_solid_image(0, 0, 0, 0), direction="down")
    assert vertical.shape == (40, 40, 4)
