from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from nodeflow import Clip, Time, Timeline
from nodeflow_nodes.effects import SteadyPose, collect_poses, reframe
from nodeflow_nodes.imaging.equirectangular import convert_matrix_to_euler
from support.synthetic_scene import FOCAL_LENGTH, PANORAMA, SIZE, compute_error, make_pose


def stabilize_yaws(yaws, **settings):
    steady_pose = SteadyPose()
    poses = [steady_pose(make_pose(yaw), Time(index), **settings) for index, yaw in enumerate(yaws)]
    return np.array([convert_matrix_to_euler(pose.rotation)[0] for pose in poses])


def test_steady_pose_follows_uniform_pan_without_lag():
    pan = 0.7 * np.arange(60)
    assert stabilize_yaws(pan) == pytest.approx(pan, abs=1e-6)


def test_steady_pose_attenuates_shake():
    pan = 0.3 * np.arange(120)
    shake = 0.4 * np.sin(1.1 * np.arange(120))  # About 5 Hz at 30 frames per second.
    assert np.abs(stabilize_yaws(pan + shake) - pan)[30:].max() < 0.04


def test_steady_pose_offset_does_not_exceed_limit():
    yaws = np.repeat([0, 40], 30)
    assert np.abs(stabilize_yaws(yaws, leeway=0.05) - yaws).max() <= np.degrees(0.05 / FOCAL_LENGTH)


def test_preroll_rebuilds_steady_pose_state():
    yaws = np.random.default_rng(0).normal(0, 1, 80)
    assert stabilize_yaws(yaws)[-1] == pytest.approx(stabilize_yaws(yaws[-30:])[-1])


@pytest.mark.parametrize(
    ("view", "panorama"), [(make_pose(1, 1, 1, focal=0.75), None), (make_pose(9, -5, 3), PANORAMA)]
)
def test_reframe_matches_target_view(view, panorama):
    result = reframe(PANORAMA.view(make_pose(), SIZE), make_pose(), view, panorama)
    pixel_errors = compute_error(result, PANORAMA.view(view, SIZE))
    assert pixel_errors.mean() < 1.5
    assert pixel_errors.max() < 20


def test_steady_pose_acceleration_is_less_than_twice_input():
    yaws = 15 * np.tanh((np.arange(70) - 30) / 7)
    assert np.abs(np.diff(stabilize_yaws(yaws), 2)).max() < 2 * np.abs(np.diff(yaws, 2)).max()


def stabilize_yaws_with_look_ahead(yaws, lost_indices=(), causal=False):
    poses = [
        replace(make_pose(yaw), confidence=float(index not in lost_indices))
        for index, yaw in enumerate(yaws)
    ]
    get_path = cache(lambda frames: collect_poses(Clip.of(poses[frames.start : frames.stop])))
    steady_pose, timeline = SteadyPose(), Timeline(len(poses))
    results = [
        steady_pose(pose, Time(index, timeline=timeline, causal=causal), get_path)
        for index, pose in enumerate(poses)
    ]
    return np.array([convert_matrix_to_euler(pose.rotation)[0] for pose in results])


@pytest.mark.parametrize("duration", [5, 20, 60])
def test_look_ahead_does_not_overshoot(duration):
    yaws = np.interp(range(150), [40, 40 + duration], [0, 20])
    smoothed = stabilize_yaws_with_look_ahead(yaws)
    assert stabilize_yaws(yaws).max() > 20.2
    assert -1e-6 < smoothed.min() <= smoothed.max() < 20 + 1e-6
    assert np.diff(smoothed).min() > -1e-6


def test_look_ahead_attenuates_shake_across_blocks():
    pan = 0.1 * np.arange(340)
    shake = 0.4 * np.sin(1.1 * np.arange(340))
    errors = np.abs(stabilize_yaws_with_look_ahead(pan + shake) - pan)
    assert errors[30:-30].max() < 0.002
    assert errors.max() < 0.1


def test_look_ahead_stops_at_tracking_loss():
    yaws = np.repeat([0, 40], 20)
    assert stabilize_yaws_with_look_ahead(yaws, lost_indices=[20]) == pytest.approx(yaws, abs=1e-6)


def test_causal_run_does_not_look_ahead():
    yaws = np.repeat([0, 5], 10)
    assert stabilize_yaws_with_look_ahead(yaws, causal=True) == pytest.approx(stabilize_yaws(yaws))
