"""Measures the tracker's rotation error and CPU time, using the `camera-path` graph.

Usage: tracker.py [DIRECTORY...]. A directory contains sweep.mp4 (the clean-plate pan), take.mp4
(the input) and camera.csv (the ground truth, with the columns frame, yaw, pitch and roll, in
degrees). By default, synthetic clips are rendered under several conditions.
"""

import sys
import time
from pathlib import Path

import cv2
import numpy as np
from bench import CACHE_DIRECTORY, print_table

import nodeflow
from nodeflow import Clip, Pose
from nodeflow_nodes import camera
from nodeflow_nodes.camera.projection import fit_rotation
from nodeflow_nodes.demo.town import render_town
from nodeflow_nodes.image import downscale
from nodeflow_nodes.imaging.equirectangular import convert_euler_to_matrix, render_equirect_view
from nodeflow_nodes.media import read, save

MAX_MEDIAN_ERROR = 0.05  # The limit under baseline conditions, in degrees.
FRAME_COUNT, FRAME_RATE, FRAME_SIZE = 60, 30, (640, 480)
FOCAL = 0.62  # The focal length, in frame diagonals.
CONDITIONS = {
    "baseline": {},
    "whip pan": {"pan_frequency": 0.9},
    "zoom": {"zoom": 0.5},
    "lens distortion": {"distortion": 0.1},
    "exposure steps": {"flicker": 0.5},
    "50% occlusion": {"occlusion": 0.5},
}


def render_dataset(
    directory, pan_frequency=0.2, zoom=0.0, distortion=0.0, flicker=0.0, occlusion=0.1
):
    """Writes two clips and the poses. `pan_frequency` is in Hz, `occlusion` a width fraction."""

    def compute_angles(seconds):
        return (24, 3, 1) * np.sin(2 * np.pi * seconds * np.array([pan_frequency, 0.3, 0.5]))

    def render_view(angles, focal=FOCAL):
        pose = Pose(convert_euler_to_matrix(*angles), focal, distortion)
        return render_equirect_view(render_town(4096), pose, FRAME_SIZE)

    def render_input_frame(index):
        focal = FOCAL * (1 + zoom * index / FRAME_COUNT)
        shutter_times = (index + np.linspace(-0.2, 0.2, 5)) / FRAME_RATE
        views = [render_view(compute_angles(seconds), focal) for seconds in shutter_times]
        image, centre_x = np.mean(views, 0, np.float32), FRAME_SIZE[0] // 2
        image[:, round(centre_x * (1 - occlusion)) : round(centre_x * (1 + occlusion))] = (
            150,
            40,
            60,
        )
        noise = np.random.default_rng(index).normal(0, 2, image.shape)
        return cv2.convertScaleAbs(image * (1 - flicker * (index // 7 % 2)) + noise)

    phases = np.linspace(0, 2 * np.pi, FRAME_COUNT)
    pan = [render_view((-32 * np.cos(phase), 8 * np.sin(phase))) for phase in phases]
    save(directory / "sweep.mp4", Clip.of(pan))
    save(directory / "take.mp4", Clip.of([render_input_frame(i) for i in range(FRAME_COUNT)]))
    rows = [(i, *compute_angles(i / FRAME_RATE)) for i in range(FRAME_COUNT)]
    np.savetxt(directory / "camera.csv", rows, delimiter=",", header="frame,yaw,pitch,roll")


def iterate_synthetic_datasets():
    """Yields one directory per condition, and renders its files on first use."""
    for name, conditions in CONDITIONS.items():
        directory = CACHE_DIRECTORY / "tracker" / name
        if not (directory / "camera.csv").exists():
            render_dataset(directory, **conditions)
        yield directory


def measure_cpu_milliseconds(frames, panorama, initial_pose):
    """Returns the mean CPU time of downscaling, tracking and warping, without the first frame."""
    cv2.setNumThreads(1)
    tracker, timestamps = camera.TrackCamera(), []
    for frame in frames:
        downscaled = downscale(frame)
        pose, _ = tracker(camera.grey_pyramid(downscaled), panorama, lambda: initial_pose)
        camera.warp_background(downscaled, panorama, pose)
        timestamps.append(time.process_time())
    return 1000 * float(np.mean(np.diff(timestamps)))


def evaluate_dataset(directory):
    """Returns one row of the result table."""
    paths = {"input": directory / "take.mp4", "background": directory / "sweep.mp4"}
    poses = list(nodeflow.iterate("camera-path", "camera.pose", **paths))
    (panorama,) = nodeflow.iterate("camera-path", "camera.panorama", **paths)
    ground_truth = np.loadtxt(directory / "camera.csv", delimiter=",", skiprows=1)
    actual = np.array([pose.rotation for pose in poses])
    expected = np.array([convert_euler_to_matrix(*row[1:4]) for row in ground_truth])
    # The panorama's coordinate system is arbitrary, so remove the global rotation.
    actual = fit_rotation(np.hstack(actual).T, np.hstack(expected).T) @ actual
    residuals = actual.swapaxes(1, 2) @ expected
    errors = np.degrees([np.linalg.norm(cv2.Rodrigues(residual)[0]) for residual in residuals])
    median, maximum = float(np.median(errors)), float(errors.max())
    lost_count = sum(pose.confidence == 0 for pose in poses)
    cpu_time = measure_cpu_milliseconds(list(read(path=paths["input"])), panorama, poses[0])
    return directory.name, median, median / MAX_MEDIAN_ERROR, maximum, lost_count, cpu_time


if __name__ == "__main__":
    header = (
        "Dataset",
        "Median error, degrees",
        f"Fraction of {MAX_MEDIAN_ERROR}",
        "Maximum error",
        "Lost frames",
        "CPU ms per frame",
    )
    directories = map(Path, sys.argv[1:]) if sys.argv[1:] else iterate_synthetic_datasets()
    print_table(header, map(evaluate_dataset, directories))
