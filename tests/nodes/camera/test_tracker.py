from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from nodeflow_nodes.camera import TrackCamera, grey_pyramid
from nodeflow_nodes.panorama import extend_panorama
from support.synthetic_camera import (
    add_foreground,
    build_panorama,
    get_town_panorama,
    make_pose,
    measure_rotation_errors,
    render_frame,
    track_frames,
)

# Yaw, pitch and roll per frame, in degrees.
TRAJECTORY = [(20 * np.sin(i / 6), 2 * np.sin(i / 3), np.sin(i / 2)) for i in range(16)]


def measure_tracking_errors(poses, trajectory=TRAJECTORY):
    """Returns the rotation errors in degrees, and asserts that tracking was never lost."""
    assert min(pose.confidence for pose in poses) > 0
    return measure_rotation_errors(poses, [make_pose(*angles) for angles in trajectory])


def test_tracker_estimates_pose_and_motion_of_pan():
    poses = track_frames([render_frame(*angles) for angles in TRAJECTORY], get_town_panorama())
    assert np.median(measure_tracking_errors(poses)) < 0.02
    assert np.degrees(poses[1].motion[1]) == pytest.approx(TRAJECTORY[1][0], abs=0.05)


def test_tracker_evaluates_sift_pose_only_for_first_frame():
    tracker, get_feature_pose = TrackCamera(), Mock(return_value=make_pose(0))
    for angles in TRAJECTORY:
        tracker(grey_pyramid(render_frame(*angles)), get_town_panorama(), get_feature_pose)
    get_feature_pose.assert_called_once()


@pytest.mark.parametrize(
    "degrade_frame",
    [
        lambda image, index: add_foreground(image, 140 + 3 * index, 250)[0],
        lambda image, index: cv2.convertScaleAbs(image, alpha=0.2 if index % 4 else 1.2),
        lambda image, index: cv2.add(
            image, np.random.default_rng(index).integers(40, size=image.shape, dtype="u1")
        ),
    ],
    ids=["large_occlusion", "exposure_steps", "noise"],
)
def test_tracker_is_robust_to_degraded_frames(degrade_frame):
    frames = [degrade_frame(render_frame(*angles), i) for i, angles in enumerate(TRAJECTORY)]
    assert measure_tracking_errors(track_frames(frames, get_town_panorama())).max() < 0.1


def test_tracker_tracks_whip_pan_with_motion_blur():
    def render_blurred_frame(index):
        times = index + np.linspace(-0.25, 0.25, 7)
        return np.mean([render_frame(28 * np.sin(t / 4)) for t in times], 0).astype("u1")

    trajectory = [(28 * np.sin(i / 4),) for i in range(20)]
    poses = track_frames([render_blurred_frame(i) for i in range(20)], get_town_panorama())
    assert np.median(measure_tracking_errors(poses, trajectory)) < 0.2


def test_tracker_estimates_focal_length_during_zoom():
    focals = np.geomspace(0.62, 1.2, len(TRAJECTORY))
    frames = [
        render_frame(*angles, focal=focal) for angles, focal in zip(TRAJECTORY, focals, strict=True)
    ]
    poses = track_frames(frames, get_town_panorama())
    assert measure_tracking_errors(poses).max() < 0.05
    assert [pose.focal for pose in poses] == pytest.approx(focals, rel=0.003)


def test_tracker_compensates_for_lens_distortion():
    frames = [render_frame(*angles, distortion=0.15) for angles in TRAJECTORY]
    assert measure_tracking_errors(track_frames(frames, get_town_panorama(0.15))).max() < 0.05


def test_tracker_rejects_unrelated_frames_and_relocalizes():
    noise = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
    black, flipped = np.zeros_like(noise), render_frame(0)[::-1].copy()
    unrelated = [black, noise, flipped, render_frame(0, -70), noise] * 2
    frames = [render_frame(-20), *unrelated, *[render_frame(25)] * 3]
    poses = track_frames(frames, get_town_panorama())
    assert [pose.confidence for pose in poses[1:-3]] == [0] * len(unrelated)
    assert measure_tracking_errors(poses[-1:], [(25,)]) < 0.05


def test_textureless_panorama_matches_only_textureless_frame():
    wall = np.full((240, 320, 3), 180, np.uint8)
    frames = [add_foreground(wall, 160)[0], render_frame(0)]
    textureless_pose, textured_pose = track_frames(frames, build_panorama([make_pose(0)], [wall]))
    assert textureless_pose.confidence > 0
    assert textured_pose.confidence == 0


def test_tracker_evaluates_extended_panorama_only_when_view_leaves_bounds():
    panorama = get_town_panorama()
    addition = build_panorama([make_pose(75)], [render_frame(75)])
    get_extended_panorama = Mock(return_value=extend_panorama(panorama, addition))
    frames_inside = [render_frame(yaw, focal=0.7) for yaw in range(0, 30, 3)]
    track_frames(frames_inside, panorama, wider=get_extended_panorama)
    get_extended_panorama.assert_not_called()
    frames_leaving = [render_frame(yaw) for yaw in range(24, 76, 3)]
    poses = track_frames(frames_leaving, panorama, wider=get_extended_panorama)
    get_extended_panorama.assert_called_once()
    assert measure_rotation_errors(poses[-1:], [make_pose(75)]) < 0.05


def test_tracker_warns_once_about_unmatched_background_without_naming_cli_options(monkeypatch):
    monkeypatch.setattr("nodeflow_nodes.camera.tracker.warn", warn := Mock())
    frames = [np.zeros((240, 320, 3), np.uint8)] * 65
    track_frames(frames, get_town_panorama(), wider=get_town_panorama)
    warn.assert_called_once()
    (message,) = warn.call_args.args
    assert "does not match the first 60 frames of the input" in message
    assert "--" not in message
