import cv2
import numpy as np
import pytest

from nodeflow_nodes.demo import demo_sweep, demo_take, sunset_lake
from nodeflow_nodes.effects import reframe
from nodeflow_nodes.imaging.equirectangular import convert_matrix_to_euler
from support.synthetic_scene import compute_error

INPUT_CLIP = demo_take(width=320, height=180, frames=241)


def test_input_clip_differs_from_plate_only_at_robot_and_shadow():
    difference, matte = (
        compute_error(INPUT_CLIP.image[40], INPUT_CLIP.plate[40].image).max(2),
        INPUT_CLIP.matte[40],
    )
    assert 0.03 < (matte > 127).mean() < 0.12
    assert difference[matte == 255].mean() > 50
    assert difference[:140][matte[:140] == 0].max() <= 1


def test_ground_truth_poses_align_plates():
    warped = reframe(INPUT_CLIP.plate[0].image, INPUT_CLIP.pose[0], INPUT_CLIP.pose[10])
    assert compute_error(warped, INPUT_CLIP.plate[10].image)[5:-5, :-40].mean() < 4


def test_input_clip_repeats_after_eight_seconds():
    assert compute_error(INPUT_CLIP.image[0], INPUT_CLIP.image[240]).mean() < 0.5


def test_background_pan_covers_degrees_at_constant_speed():
    background_pan = demo_sweep(width=64, height=36, frames=5, degrees=80)
    assert [
        convert_matrix_to_euler(pose.rotation)[0] for pose in background_pan.pose
    ] == pytest.approx([-40, -20, 0, 20, 40])
    assert background_pan.image[0].shape == (36, 64, 3)


def test_lake_image_is_continuous_across_seam():
    lake = sunset_lake(width=512)
    assert lake.shape == (256, 512, 3)
    column_differences = cv2.absdiff(lake, np.roll(lake, 1, axis=1)).mean((0, 2))
    assert column_differences[0] <= column_differences[1:].max()
