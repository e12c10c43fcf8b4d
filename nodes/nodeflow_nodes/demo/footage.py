"""Demo footage from a tripod camera in the town square, with and without the robot."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np

from nodeflow import Clip, Image, Matte, Plate, Pose, Range, Timeline, node
from nodeflow_nodes.demo.canvas import CAMERA_HEIGHT
from nodeflow_nodes.demo.robot import draw_robot
from nodeflow_nodes.demo.town import render_town
from nodeflow_nodes.imaging.equirectangular import convert_euler_to_matrix, render_equirect_view

type SideLength = Annotated[int, Range(16, 8192)]
type FrameCount = Annotated[int, Range(1, 1_000_000)]

_FOCAL_LENGTH = 0.62  # In frame diagonals: a 70-degree horizontal field of view at 16:9.
_ROBOT_DISTANCE = 3.7  # The distance from the camera to the robot, in metres.
_PERIOD_SECONDS = 8.0  # The duration of one cycle of the robot's walk and the camera's pan.
_OVERSAMPLING = 1.3  # Panorama pixels per frame pixel, before rounding.
# The panorama's width is a multiple of this step, so that similar frame sizes share a render.
_WIDTH_STEP, _MIN_STEP_COUNT, _MAX_STEP_COUNT = 1024, 2, 12


class BackgroundPanOutputs(NamedTuple):
    image: Clip[Image]
    pose: Clip[Pose]


class InputClipOutputs(NamedTuple):
    image: Clip[Image]
    matte: Clip[Matte]
    pose: Clip[Pose]
    plate: Clip[Plate]


@node(keywords=("synthetic", "sample", "clean plate", "test footage"))
def demo_sweep(
    *,
    width: SideLength = 640,
    height: SideLength = 360,
    frames: FrameCount = 60,
    degrees: Annotated[float, Range(0, 360)] = 70,
) -> BackgroundPanOutputs:
    """Renders a left-to-right background pan of an empty town square, with ground-truth poses.

    Args:
        width: The frame width, in pixels.
        height: The frame height, in pixels.
        frames: The frame count, at 30 frames per second.
        degrees: The pan angle, in degrees. 50 covers everything that is visible in `demo_take`.
    """

    def compute_pose(index: int) -> Pose:
        t = index / max(frames - 1, 1) - 0.5
        return Pose(convert_euler_to_matrix(degrees * t, 1.5 + 0.6 * np.sin(9 * t)), _FOCAL_LENGTH)

    timeline = Timeline(frames)
    return BackgroundPanOutputs(
        Clip(lambda index: _render_background(compute_pose(index), width, height), timeline),
        Clip(compute_pose, timeline),
    )


@node(keywords=("synthetic", "sample", "input clip", "test footage"))
def demo_take(
    *, width: SideLength = 640, height: SideLength = 360, frames: FrameCount = 120
) -> InputClipOutputs:
    """Renders a pan that follows a robot, with the ground-truth matte, poses and clean plate.

    The robot walks right for three seconds, waves and returns. The cycle lasts eight seconds.

    Args:
        width: The frame width, in pixels.
        height: The frame height, in pixels.
        frames: The frame count, at 30 frames per second.
    """
    timeline = Timeline(frames)

    def create_clip[T](compute_frame: Callable[[float], T]) -> Clip[T]:
        return Clip(lambda index: compute_frame(float(timeline.seconds(index))), timeline)

    @lru_cache(4)
    def render_frame(seconds: float) -> tuple[Image, Matte]:
        return _render_frame(seconds, width, height)

    def render_plate(seconds: float) -> Plate:
        visibility = np.full((height, width), Plate.SEEN, np.uint8)
        return Plate(_render_background(_compute_camera_pose(seconds), width, height), visibility)

    return InputClipOutputs(
        create_clip(lambda seconds: render_frame(seconds)[0]),
        create_clip(lambda seconds: render_frame(seconds)[1]),
        create_clip(_compute_camera_pose),
        create_clip(render_plate),
    )


def _render_background(pose: Pose, width: int, height: int) -> Image:
    circumference = 2 * np.pi * _FOCAL_LENGTH * np.hypot(width, height)
    step_count = circumference * _OVERSAMPLING // _WIDTH_STEP
    panorama_width = int(np.clip(step_count, _MIN_STEP_COUNT, _MAX_STEP_COUNT)) * _WIDTH_STEP
    return render_equirect_view(render_town(panorama_width), pose, (width, height))


def _compute_phase(seconds: float) -> float:
    return 2 * np.pi * (seconds - 1) / _PERIOD_SECONDS


def _compute_camera_pose(seconds: float) -> Pose:
    phase = _compute_phase(seconds)
    rotation = convert_euler_to_matrix(
        17 * np.sin(phase), 1.5 + 0.4 * np.sin(2 * phase), 0.3 * np.sin(3 * phase)
    )
    return Pose(rotation, _FOCAL_LENGTH)


def _render_frame(seconds: float, width: int, height: int) -> tuple[Image, Matte]:
    pose, phase = _compute_camera_pose(seconds), _compute_phase(seconds)
    bearing = 0.56 * np.sin(phase)
    direction = np.array([np.sin(bearing), 0, np.cos(bearing)])
    ground_point = direction * _ROBOT_DISTANCE + (0, CAMERA_HEIGHT, 0)
    ground_pixel, one_metre_pixel = pose.pixels(
        np.array([ground_point, ground_point - (0, 1, 0)]), (width, height)
    )
    scale = float(np.linalg.norm(ground_pixel - one_metre_pixel))
    image = _render_background(pose, width, height)
    _draw_shadow(image, ground_pixel, scale)
    matte = draw_robot(image, tuple(ground_pixel), scale, 22 * bearing, np.cos(phase), seconds)
    return image, matte


def _draw_shadow(image: Image, ground_pixel: np.ndarray, scale: float) -> None:
    """Darkens `image` in place with an elliptical Gaussian. `scale` is in pixels per metre."""
    top = max(int(ground_pixel[1] - 0.2 * scale), 0)
    strip = image[top : max(int(ground_pixel[1] + 0.2 * scale), 0)]
    x = (np.arange(image.shape[1]) - ground_pixel[0]) / (0.36 * scale)
    y = (np.arange(len(strip))[:, None] + top - ground_pixel[1]) / (0.07 * scale)
    strip[:] = strip * (1 - 0.3 * np.exp(-(x**2) - y**2))[..., None] + 0.5
