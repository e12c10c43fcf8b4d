from dataclasses import replace

import cv2
import numpy as np
import pytest

from nodeflow import Anchor, InputError, Point
from nodeflow_nodes.effects import card, insert, pin
from nodeflow_nodes.effects.objects.placement import Placement
from nodeflow_nodes.image import text
from nodeflow_nodes.shots.types import Shot
from support.travelling_camera import TravellingCamera, track_rendered_frames

CAMERA = TravellingCamera()
BLACK = np.zeros((180, 320, 3), np.uint8)
WHITE = np.full((40, 40, 3), 255, np.uint8)
CORNERS = {
    "top_left": Point(0.2, 0.1),
    "top_right": Point(0.5, 0.15),
    "bottom_right": Point(0.5, 0.4),
    "bottom_left": Point(0.2, 0.5),
}


def compute_centroid(image):
    moments = cv2.moments(image[..., 0])
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


@pytest.mark.parametrize(
    "camera", [CAMERA, TravellingCamera(travel=(0, 0, 0), pan=0.2, frame_count=12)]
)
def test_anchored_layer_is_fixed_in_world_coordinates(camera):
    for index, track in enumerate(track_rendered_frames(camera)[2]):
        result = pin(BLACK, WHITE, track, position=Point(0.4, 0.3), size=0.05, frame=3)
        (expected,) = camera.map_points("wall", [(127.5, 53.5)], 3, index)
        assert compute_centroid(result) == pytest.approx(expected, abs=0.5)


def test_corners_follow_plane_in_perspective():
    layer = np.zeros((200, 200, 3), np.uint8)
    layer[20:40, 160:180] = 255
    first, last = (
        pin(BLACK, layer, track_rendered_frames(CAMERA)[2][i], **CORNERS) for i in (0, 23)
    )
    corners = np.float32(np.multiply([*CORNERS.values()], (320, 180)) - 0.5)
    matrix = cv2.getPerspectiveTransform(np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]), corners)
    (start,) = cv2.perspectiveTransform(np.array([[[0.85, 0.15]]]), matrix)
    assert compute_centroid(first) == pytest.approx(start[0], abs=0.2)
    assert compute_centroid(last) == pytest.approx(
        CAMERA.map_points("wall", start, 0, 23)[0], abs=1
    )


def test_frame_sized_layer_is_not_resampled_on_reference_frame():
    layer = np.random.default_rng(0).integers(0, 256, BLACK.shape, np.uint8)
    assert cv2.absdiff(pin(BLACK, layer), layer).max() <= 2


def test_text_outside_its_frame_is_not_clipped_on_extended_canvas():
    layer = text(BLACK, position=Point(-0.25, 1), canvas="extended")
    actual = pin(BLACK, layer, position=Point(1.25, 0), fit="native")
    assert cv2.absdiff(actual, text(BLACK, position=Point(0.5, 0.5))).max() <= 2


def test_rotation_is_clockwise():
    layer = np.zeros((40, 40, 4), np.uint8)
    layer[:4, 18:22] = 255
    assert compute_centroid(pin(BLACK, layer, rotation=90)) == pytest.approx((240.5, 89.5), abs=0.2)


@pytest.mark.parametrize(("depth", "expected"), [("behind", 0), ("in_front", 255)])
def test_depth_order_selects_occlusion(depth, expected):
    matte, pose = np.full((180, 320), 255, np.uint8), CAMERA.get_pose(0)
    placement = Placement(0, -10, pose.focal, (1, 1, 1))
    assert pin(BLACK, WHITE, matte=matte, depth=depth).max() == expected
    assert insert(BLACK, pose, card(WHITE), placement, matte, depth=depth).max() == expected


def test_layer_with_reference_frame_appears_only_in_its_shot():
    track = replace(track_rendered_frames(CAMERA)[2][5], shot=Shot(0, 10))
    assert pin(BLACK, WHITE, track, frame=9).any()
    assert not pin(BLACK, WHITE, track, frame=10).any()
    with pytest.raises(InputError, match="frame 24: expected a frame from 0 to 23"):
        pin(BLACK, WHITE, track, frame=24)


def test_invalid_corners_are_reported(caplog):
    with pytest.raises(InputError, match="convex"):
        pin(BLACK, WHITE, **CORNERS | {"top_left": Point(0.9, 0.9)})
    assert np.array_equal(pin(BLACK, WHITE, top_left=Point(0, 0)), pin(BLACK, WHITE))
    assert "Set 'top_right', 'bottom_right', 'bottom_left'" in caplog.text


def test_inserted_object_is_fixed_to_ground_plane_under_camera_translation():
    base, first_pose = np.array([[150.0, 160]]), CAMERA.get_pose(0)
    anchor = Anchor.towards(first_pose.rays(base, CAMERA.size)[0])
    placement = Placement(*anchor, first_pose.focal, (1, 1, 1))
    track = track_rendered_frames(CAMERA)[2][-1]
    (expected,) = CAMERA.map_points("floor", base, 0, 23)

    def measure_error(**arguments):
        result = insert(BLACK, track.pose, card(WHITE), placement, size=0.02, **arguments)
        return np.linalg.norm(compute_centroid(result) + np.array([0, 2]) - expected)

    assert measure_error(track=track) < 1
    assert measure_error(track=track, follow="camera") == measure_error() > 20
