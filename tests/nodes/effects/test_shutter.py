import cv2
import numpy as np
import pytest

from nodeflow import Pose
from nodeflow_nodes.effects import MeasureMotionBlur

SIZE = 480, 270


def render_disc_texture():
    """Returns random overlapping discs, which have the edge statistics of a photograph."""
    generator, scene = np.random.default_rng(0), np.zeros((270, 480, 3), np.uint8)
    for radius in np.geomspace(80, 4, 900).astype(int).tolist():
        centre, colour = generator.integers(SIZE).tolist(), generator.integers(60, 180, 3).tolist()
        cv2.circle(scene, centre, radius, colour, -1, cv2.LINE_AA)
    return scene


SCENE = render_disc_texture()


def make_frame(blur_size):
    noise = np.random.default_rng(1).normal(0, 2, SCENE.shape)
    return (cv2.blur(SCENE, blur_size) + noise).clip(0, 255).astype(np.uint8)


def make_moving_pose(x, y):
    return Pose(np.eye(3), 1, motion=np.array([y, -x, 0]) / np.hypot(*SIZE))


@pytest.mark.parametrize(
    ("motion", "blur_size"),
    [((40, 0), (1, 1)), ((40, 0), (9, 1)), ((-40, 0), (21, 1)), ((0, 30), (1, 15))],
)
def test_measured_blur_matches_source(motion, blur_size):
    (blur,) = MeasureMotionBlur()(make_frame(blur_size), make_moving_pose(*motion))
    expected = [length * (length > 1) for length in blur_size]
    assert np.multiply(blur, SIZE) == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize("amount", [0, 0.5, 2])
def test_amount_scales_blur(amount):
    (blur,) = MeasureMotionBlur()(make_frame((21, 1)), make_moving_pose(40, 0), amount=amount)
    assert blur[0] * SIZE[0] == pytest.approx(21 * amount, rel=0.05)


def test_single_outlier_frame_does_not_change_blur():
    measure, pose = MeasureMotionBlur(), make_moving_pose(40, 0)
    blurs = [measure(make_frame((length, 1)), pose) for length in (9, 9, 35)]
    assert blurs[2] == blurs[0]
