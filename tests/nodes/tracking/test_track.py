from dataclasses import replace

import numpy as np
import pytest

from nodeflow import Clip, InputError, Time, Timeline
from nodeflow_nodes.tracking import SelectTrack, prepare_tracking_frame, track_features
from nodeflow_nodes.tracking import track as track_module
from support.travelling_camera import TravellingCamera, track_rendered_frames

CAMERA = TravellingCamera()
PANNING_CAMERA = TravellingCamera(travel=(0, 0, 0), pan=0.2, frame_count=12)


def measure_drift(camera, plane, fractions, reference=0, follow="auto", has_matte=True):
    points, errors = np.multiply(fractions, camera.size), []
    for index, track in enumerate(track_rendered_frames(camera, has_matte)[2]):
        actual = track.get_motion(reference, points, camera.size, follow).map_points(points)
        errors += [*np.hypot(*(actual - camera.map_points(plane, points, reference, index)).T)]
    return max(errors)


@pytest.mark.parametrize("reference", [0, 12, 23])
@pytest.mark.parametrize(
    ("plane", "fractions"),
    [
        ("wall", [(0.35, 0.3)]),
        ("board", [(0.76, 0.5)]),
        ("wall", [(0.2, 0.1), (0.5, 0.1), (0.5, 0.5), (0.2, 0.5)]),
    ],
)
def test_planar_region_is_tracked_bidirectionally(plane, fractions, reference):
    assert measure_drift(CAMERA, plane, fractions, reference) < 1


def test_rotation_only_track_drifts_under_camera_translation():
    assert measure_drift(CAMERA, "wall", [(0.35, 0.3)], follow="camera") > 20


def test_tracker_ignores_foreground_only_with_matte():
    on_subject = [(0.13, 0.45)]
    assert measure_drift(CAMERA, "wall", on_subject) < 2
    assert measure_drift(CAMERA, "wall", on_subject, has_matte=False) > 100


def test_pan_follows_camera_pose():
    track = track_rendered_frames(PANNING_CAMERA)[2][-1]
    motion = track.get_motion(0, np.array([[160.0, 50]]), PANNING_CAMERA.size)
    assert motion.homography is None
    assert measure_drift(PANNING_CAMERA, "wall", [(0.5, 0.3)]) < 0.01


def test_ground_plane_point_scales_with_distance_without_rotation():
    point, track = np.array([[150.0, 160]]), track_rendered_frames(CAMERA)[2][-1]
    homography = track.get_motion(0, point, CAMERA.size).homography
    true_points = CAMERA.map_points("floor", point + np.eye(2, k=-1), 0, 23)
    assert homography[:2, 0] == pytest.approx(true_points[1] - true_points[0], abs=0.02)


def test_result_is_independent_of_frame_size():
    track, point = track_rendered_frames(CAMERA)[2][-1], np.array([[110.0, 50]])
    expected = track.get_motion(0, point, (320, 180)).map_points(point)
    actual = track.get_motion(0, 3 * point + 1, (960, 540)).map_points(3 * point + 1)
    assert actual == pytest.approx(3 * expected + 1, abs=0.01)


@pytest.mark.parametrize("shape", [(90, 160), (1, 1), (3, 40)])
def test_featureless_frames_hold_position_and_are_flagged(shape, monkeypatch):
    flagged, image = [], np.full((*shape, 3), 90, np.uint8)
    monkeypatch.setattr(track_module, "flag_frame", lambda index, _: flagged.append(index))
    features = track_features(Clip.of([prepare_tracking_frame(image, None, None)] * 3))
    track = SelectTrack()(image, lambda _: features, None, None, Time(2, timeline=Timeline(3)))
    point = np.array([[0.0, 0]])
    assert track.get_motion(0, point, shape[::-1]).map_points(point) == pytest.approx(
        point, abs=1e-6
    )
    assert flagged == [2]


def test_live_source_follows_camera_from_first_valid_pose():
    select, point = SelectTrack(), np.array([[160.0, 50]])
    poses = [
        replace(PANNING_CAMERA.get_pose(0), confidence=0),
        *map(PANNING_CAMERA.get_pose, (2, 9)),
    ]
    *_, track = (select(None, None, pose, None, Time(causal=True)) for pose in poses)
    expected = PANNING_CAMERA.map_points("wall", point, 2, 9)
    assert track.get_motion(0, point, (320, 180)).map_points(point) == pytest.approx(expected)
    with pytest.raises(InputError, match="'follow' is 'plane'"):
        track.get_motion(0, point, (320, 180), "plane")
