"""Tests the nodes that match the plate's illumination, motion blur and alignment to a frame."""

import cv2
import numpy as np
import pytest

from nodeflow import Pose
from nodeflow_nodes import matte
from support.synthetic_wall import (
    BOX,
    BOX_MASK,
    RED,
    SHAPE,
    WALL,
    add_noise,
    draw_box,
    make_plate,
)


def measure_background_error(plate, expected):
    """Returns the mean absolute error outside the box, excluding a 10-pixel border."""
    interior = np.s_[10:-10, 10:-10]
    return cv2.absdiff(plate.image, expected)[interior][BOX_MASK[interior] == 0].mean()


def test_relight_plate_fits_gain_gradient_and_ignores_foreground():
    gain = 1 + np.linspace(0, 0.25, SHAPE[1])[:, None] * (1, 0.85, 0.6)
    expected = (WALL * gain).clip(0, 255).astype(np.uint8)
    plate = matte.relight_plate(draw_box(expected), make_plate(WALL))
    assert measure_background_error(make_plate(WALL), expected) > 10
    assert measure_background_error(plate, expected) < 1.5
    assert cv2.absdiff(plate.image, expected)[BOX].mean() < 3


@pytest.mark.parametrize("red_offset", [0, 90], ids=["unclipped", "clipped_red_channel"])
def test_relight_plate_fits_gain_in_region_isolated_by_foreground(red_offset):
    wall = cv2.add(WALL, (red_offset, 0, 0, 0))
    gain = np.interp(np.arange(SHAPE[1]), [60, 100], [1, 1.45])[:, None]
    image = (wall * gain).clip(0, 255).astype(np.uint8)
    image[:, 60:100] = RED
    plate = matte.relight_plate(image, make_plate(wall))
    assert cv2.absdiff(plate.image, image)[:, 110:].mean() < 3


def test_relight_plate_uses_frame_value_where_plate_is_clipped():
    image = draw_box((WALL * 0.9).round().astype(np.uint8), 250)
    plate = matte.relight_plate(image, make_plate(draw_box(WALL, 255)))
    assert (plate.image[BOX] >= 250).all()


def test_blur_plate_matches_motion_blur_of_frame():
    pose = Pose(np.eye(3), 0.7, motion=np.array([0, 18 / (0.7 * 200), 0]))
    expected = cv2.blur(WALL, (9, 1))
    plate, motion_blur = matte.blur_plate(draw_box(expected), make_plate(WALL), pose)
    assert motion_blur == pytest.approx((9 / 160, 0))
    assert measure_background_error(plate, expected) < 1
    assert matte.blur_plate(WALL, make_plate(WALL), pose).motion_blur == (0, 0)


def test_align_plate_corrects_shift_without_copying_foreground():
    expected = np.roll(WALL, 2, axis=1)
    plate = matte.align_plate(draw_box(expected), make_plate(WALL))
    initial_error = measure_background_error(make_plate(WALL), expected)
    assert measure_background_error(plate, expected) < initial_error / 4
    assert cv2.absdiff(plate.image, expected)[BOX].mean() < 6


def test_align_plate_returns_aligned_plate_unchanged():
    plate = make_plate(WALL)
    colour_model = matte.RememberSubject()(plate, BOX_MASK, None)
    assert matte.align_plate(draw_box(add_noise(WALL)), plate, colour_model) is plate
