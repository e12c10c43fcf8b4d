import cv2
import numpy as np
import pytest

from nodeflow import Point
from nodeflow_nodes.effects import backdrop
from support.synthetic_scene import (
    PIXELS_PER_RADIAN,
    compute_centroid,
    make_pose,
    make_solid_image,
)


def make_marker_image(yaw):
    """Returns a black equirectangular image with a white marker at `yaw` degrees."""
    background = np.zeros((720, 1440, 3), np.uint8)
    background[358:362, 718 + 4 * yaw : 722 + 4 * yaw] = 255
    return background


def test_flat_background_fills_frame_and_ignores_pose():
    background = np.vstack(
        [make_solid_image(9, 9, 9), make_solid_image(0, 200, 0), make_solid_image(9, 9, 9)]
    )
    assert np.array_equal(
        backdrop(make_solid_image(1, 1, 1), background, make_pose(30)), make_solid_image(0, 200, 0)
    )


@pytest.mark.parametrize(
    ("camera_yaw", "settings", "expected_degrees", "zoom"),
    [(20, {}, 0, 1), (5, {}, 15, 1), (5, {"yaw": 25}, -10, 1), (5, {"zoom": 0.5}, 15, 0.5)],
)
def test_equirectangular_background_follows_camera_rotation(
    camera_yaw, settings, expected_degrees, zoom
):
    result = backdrop(
        make_solid_image(0, 0, 0), make_marker_image(20), make_pose(camera_yaw), **settings
    )
    x = 159.5 + zoom * PIXELS_PER_RADIAN * np.tan(np.radians(expected_degrees))
    assert compute_centroid(result[..., 0]) == pytest.approx([x, 89.5], abs=0.3)


def test_flat_projection_overrides_aspect_ratio_detection():
    results = [
        backdrop(
            make_solid_image(0, 0, 0),
            make_marker_image(0),
            make_pose(camera_yaw),
            projection="flat",
        )
        for camera_yaw in (0, 20)
    ]
    assert np.array_equal(*results)


def test_transparent_background_renders_black():
    assert np.array_equal(
        backdrop(make_solid_image(90, 90, 90), make_solid_image(200, 0, 0, 0)),
        make_solid_image(0, 0, 0),
    )


def test_writeable_background_is_not_cached():
    background = np.zeros((50, 50, 3), np.uint8)
    backdrop(make_solid_image(0, 0, 0), background)
    background[:] = 77
    assert np.array_equal(
        backdrop(make_solid_image(0, 0, 0), background), make_solid_image(77, 77, 77)
    )


def test_motion_blur_applies_only_to_equirectangular_background():
    frame, background, motion_blur = (
        make_solid_image(0, 0, 0),
        make_marker_image(0),
        Point(15 / 320, 0),
    )
    sharp = backdrop(frame, background, make_pose())
    assert np.array_equal(
        backdrop(frame, background, make_pose(), motion_blur), cv2.blur(sharp, (15, 1))
    )
    flat_results = (
        backdrop(frame, background, make_pose(), blur_vector, projection="flat")
        for blur_vector in (motion_blur, None)
    )
    assert np.array_equal(*flat_results)
