"""Measures the effects in isolation: CPU time, drift of an inserted object, and flicker.

python tests/benchmarks/effects.py [SCENE ...]

SCENE is a directory with take.mp4 (the input clip), sweep.mp4 (the background pan) and camera.csv
(the ground-truth yaw, pitch, roll and focal length per frame). The default is the demo footage.
"""

import csv
import sys
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from bench import get_footage, print_table

import nodeflow
from nodeflow import Clip, Pose, Time
from nodeflow_nodes import effects
from nodeflow_nodes.demo import demo_take, sunset_lake
from nodeflow_nodes.demo.town import render_town
from nodeflow_nodes.image import composite
from nodeflow_nodes.imaging.equirectangular import (
    convert_equirect_to_panorama,
    convert_euler_to_matrix,
)
from nodeflow_nodes.media import read

FRAME_COUNT = 120
STYLES = "cartoon", "pencil", "paint"


def measure_cpu_times():
    """Yields CPU milliseconds per 1080p frame and core load, excluding matting and tracking."""
    image, matte, pose, plate = (clip[20] for clip in demo_take(width=1920, height=1080))
    panorama = convert_equirect_to_panorama(render_town(8192))
    lake, rocket = sunset_lake(), effects.read_model()[0]
    lake.setflags(write=False)
    snapshot, keep_copies = effects.snapshot_subject(image, matte, pose), effects.KeepCopies()
    placement = effects.find_placement(Clip.of([snapshot]), panorama)
    *_, copies = (keep_copies(snapshot, Time(index)) for index in range(60))
    view = Pose(convert_euler_to_matrix(4) @ pose.rotation, 1.1 * pose.focal)
    calls = {
        "replace-background": lambda: composite(image, matte, effects.backdrop(image, lake, pose)),
        "blur-background": lambda: composite(
            image, matte, effects.blur_scene(image, matte, pose, panorama)
        ),
        "insert-object": lambda: effects.insert(
            image, pose, rocket, placement, matte, image, panorama
        ),
        **{
            style: lambda style=style: effects.restyle(image, matte, pose, style=style)
            for style in STYLES
        },
        "camouflage": lambda: effects.cloak(image, matte, plate, Time()),
        "remove-foreground": lambda: effects.remove_subject(image, matte, plate),
        "trail": lambda: composite(image, matte, effects.draw_copies(image, pose, copies)),
        "steady": lambda: effects.reframe(image, pose, view, panorama),
    }
    for name, call in calls.items():
        timestamps = [(call(), time.process_time())[1] for _ in range(16)]
        milliseconds = 1000 * float(np.median(np.diff(timestamps)))
        yield name, milliseconds, milliseconds / (1000 / 30)


def measure_drift(input_files, true_poses):
    """Returns the frame count and the median and maximum drift of a small card, in pixels."""
    placement = next(nodeflow.iterate("insert-object", "placement", **input_files))
    black = np.zeros_like(read(path=input_files["input"])[0])
    size, card = black.shape[1::-1], effects.card(np.full((32, 32, 3), 255, np.uint8))
    observations = []
    poses = nodeflow.iterate("insert-object", "matte.pose", **input_files)
    for pose, true_pose in zip(poses, true_poses, strict=True):
        rendered = effects.insert(black, pose, card, placement, size=0.03)[..., 0]
        if rendered.any() and not rendered[:, [0, -1]].any():
            moments = cv2.moments(rendered)
            observations.append(
                (np.array([moments["m10"], moments["m01"]]) / moments["m00"], true_pose)
            )
    mean_ray = np.mean(
        [true_pose.rays(centroid, size) for centroid, true_pose in observations], axis=0
    )
    errors = [
        np.linalg.norm(true_pose.pixels(mean_ray, size) - centroid)
        for centroid, true_pose in observations
    ]
    return len(errors), float(np.median(errors)), float(max(errors))


def measure_flicker(input_files, true_poses, style):
    """Returns the background's motion-compensated frame difference, relative to the input's."""

    def sum_frame_differences(frames):
        total = 0
        for (previous_frame, previous_pose), (frame, pose) in pairwise(
            zip(frames, true_poses, strict=False)
        ):
            difference = cv2.absdiff(effects.reframe(previous_frame, previous_pose, pose), frame)
            # Exclude the largest 20% of the differences, which include the moving foreground.
            total += np.mean(np.sort(difference[::4, ::4], None)[: -difference.size // 80])
        return total

    rendered = nodeflow.iterate(
        "stylize", frames=range(30), set={"look.style": style}, **input_files
    )
    return float(
        sum_frame_differences(rendered)
        / sum_frame_differences(read(path=input_files["input"]).select(range(30)))
    )


def load_datasets():
    for directory in map(Path, sys.argv[1:]):
        input_files = {
            "input": str(directory / "take.mp4"),
            "background": str(directory / "sweep.mp4"),
        }
        diagonal = np.hypot(*read(path=input_files["input"])[0].shape[:2])
        rows = csv.DictReader((directory / "camera.csv").read_text().splitlines())
        camera_values = (
            [float(row[key]) for key in ("yaw", "pitch", "roll", "focal")] for row in rows
        )
        yield (
            directory.name,
            input_files,
            [
                Pose(convert_euler_to_matrix(*angles), focal / diagonal)
                for *angles, focal in camera_values
            ],
        )
    if not sys.argv[1:]:
        input_path = get_footage("take", "720p", FRAME_COUNT)
        background_path = get_footage("sweep", "720p", 60)
        input_files = {"input": str(input_path), "background": str(background_path)}
        yield "demo, 720p", input_files, list(demo_take(frames=FRAME_COUNT).pose)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print_table(
        ["effect", "ms of CPU at 1080p", "fraction of a core at 30 fps"], measure_cpu_times()
    )
    header = ["scene", "frames in view", "median drift, px", "maximum drift, px (limit 1)"]
    print_table(
        [*header, *(f"{style} flicker" for style in STYLES)],
        (
            (
                name,
                *measure_drift(input_files, true_poses),
                *(measure_flicker(input_files, true_poses, style) for style in STYLES),
            )
            for name, input_files, true_poses in load_datasets()
        ),
    )
