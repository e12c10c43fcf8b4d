"""Stabilization with a virtual camera that follows the smoothed camera rotation."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Grid, Image, LazyRange, Panorama, Pose, Range, Time, node
from nodeflow_nodes.camera.background_warp import warp_background
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.imaging.channels import convert_to_rgb, copy_alpha, map_image
from nodeflow_nodes.imaging.resize import get_size, upsample_grid

_MAX_HISTORY_FRAMES = 90
_BLOCK_LENGTH = 300  # Frames whose poses are tracked ahead at a time, excluding the overlap.
_END_ERROR_FACTOR = 3  # The approximate ratio of a fit's error at the newest pose to its RMS error.
_WINDOW_RATIO = 3  # The length of the long fitting window divided by that of the short one.
_GRID_STEP = 16  # Pixels between the points at which the warp is computed exactly.
_OUT_OF_BOUNDS = -1e5  # Replaces NaN coordinates, so that they count as outside the frame.
_LEVELS_PER_PIXEL = 4  # The scale of a signed distance's 8-bit encoding, in which 128 is zero.


@dataclass(frozen=True, eq=False)
class CameraPath:
    """The rotations (n x 3 x 3) of consecutive frames, and whether each was tracked (n)."""

    rotations: np.ndarray
    is_tracked: np.ndarray


@node(output="path", keywords=("look-ahead", "trajectory", "stabilize", "stabilise"))
def collect_poses(poses: Clip[Pose]) -> CameraPath:
    """Collects the camera's rotations, so that `steady_pose` can look ahead.

    Args:
        poses: The camera's pose in every frame.
    """
    samples = [(pose.rotation, pose.confidence > 0) for pose in poses]
    return CameraPath(*map(np.array, zip(*samples, strict=True)))


@node(preroll=_MAX_HISTORY_FRAMES, keywords=("stabilize", "stabilise", "shake", "jitter"))
class SteadyPose:
    """Smooths the camera's rotation.

    A constant angular velocity is fitted to a window of poses by least squares, with weights that
    fall to 0 at both ends. This follows a uniform pan without lag and removes shake. When the pan
    accelerates or stops, the residual increases and a shorter window is blended in.

    With `path`, the window of a file is centred on the frame, so a pan does not overshoot. In a
    live run, the window ends at the frame.

    Args:
        pose: The real camera's pose.
        path: From `collect_poses`. Without it, only past frames are used.
        frames: How far the window extends from the frame. More is smoother but responds slowly.
        leeway: The maximum offset between the virtual and the real camera, in frame diagonals.
        zoom: Multiplies the focal length. Above 1, it keeps the real frame's edges out of view.
    """

    def __init__(self) -> None:
        self._history: deque[tuple[int, np.ndarray]] = deque(maxlen=_MAX_HISTORY_FRAMES)

    def __call__(
        self,
        pose: Pose,
        time: Time,
        path: LazyRange[CameraPath] | None = None,
        *,
        frames: Annotated[int, Range(3, _MAX_HISTORY_FRAMES)] = 30,
        leeway: Annotated[float, Range(0.001, 0.5)] = 0.05,
        zoom: Annotated[float, Range(0.25, 4)] = 1.1,
    ) -> Pose:
        if not pose.confidence:
            self._history.clear()
        self._history.append((time.index, pose.rotation))
        ages = np.array([time.index - index for index, _ in self._history])
        rotations = np.array([rotation for _, rotation in self._history])
        is_centred = False
        if path and time.can_look_ahead and pose.confidence:
            ages, rotations, is_centred = *_select_centred_window(path, time, frames), True
        # `path` comes from a separate tracking pass, so only its relative rotations are used.
        relative_rotations = rotations[ages == 0][-1].T @ rotations
        vectors = np.array([cv2.Rodrigues(rotation)[0][:, 0] for rotation in relative_rotations])
        long_fit, rms_error = _fit_uniform_rotation(ages, vectors, frames, is_centred)
        short_fit, _ = _fit_uniform_rotation(ages, vectors, frames / _WINDOW_RATIO, is_centred)
        expected_offset = rms_error * (1 if is_centred else _END_ERROR_FACTOR)
        relative_error = expected_offset * pose.focal / leeway
        offset = short_fit + (long_fit - short_fit) / (1 + relative_error**4)
        # Soft-clip the offset's magnitude to `leeway`.
        offset /= (1 + (np.linalg.norm(offset) * pose.focal / leeway) ** 4) ** 0.25
        rotation = pose.rotation @ cv2.Rodrigues(offset)[0]
        return replace(pose, rotation=rotation, focal=pose.focal * zoom)


def _select_centred_window(
    get_path: LazyRange[CameraPath], time: Time, radius: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ages and the rotations within `radius` frames, up to any loss of tracking."""
    block_start = time.index - time.index % _BLOCK_LENGTH
    # The overlap has few distinct values, so that an animated `radius` reuses the blocks.
    overlap = radius + -radius % (_MAX_HISTORY_FRAMES // 3)
    start, stop = max(0, block_start - overlap), block_start + _BLOCK_LENGTH + overlap
    path = get_path(range(start, time.timeline.end(stop) or stop))
    ages = time.index - start - np.arange(len(path.rotations))
    lost_ages = ages[~path.is_tracked]
    is_selected = ages < lost_ages[lost_ages > 0].min(initial=radius)
    is_selected &= ages > lost_ages[lost_ages < 0].max(initial=-radius)
    return ages[is_selected], path.rotations[is_selected]


def _fit_uniform_rotation(
    ages: np.ndarray, rotation_vectors: np.ndarray, window_length: float, is_centred: bool
) -> tuple[np.ndarray, float]:
    """Fits a line to the `rotation_vectors` (n x 3, radians) within `window_length` frames.

    Returns the fitted rotation vector at age 0 and the weighted RMS error. `ages` are in frames,
    and are negative for later frames, which are used only if `is_centred`.
    """
    if is_centred:
        weights = np.cos(np.pi / 2 * ages / window_length) ** 2 * (np.abs(ages) < window_length)
    else:
        is_in_window = (ages >= 0) & (ages < window_length - 0.5)
        weights = np.sin(np.pi * (ages + 0.5) / window_length) * is_in_window
    sqrt_weights = np.sqrt(weights / weights.sum())[:, None]
    design_matrix = np.vander(ages, 2, increasing=True) * sqrt_weights
    targets = rotation_vectors * sqrt_weights
    coefficients = np.linalg.lstsq(design_matrix, targets)[0]
    return coefficients[0], float(np.linalg.norm(design_matrix @ coefficients - targets))


@node(keywords=("reproject", "warp", "virtual camera", "stabilize", "stabilise"))
def reframe(image: Image, pose: Pose, view: Pose, panorama: Panorama | None = None) -> Image:
    """Reprojects a frame into another camera at the same position.

    Args:
        image: The frame.
        pose: The frame's camera pose.
        view: The target camera pose.
        panorama: Fills the regions outside the frame. Without it, the edge pixels are replicated.
    """
    size = get_size(image)
    view_rays = view.rays(Grid.pixels(size, _GRID_STEP), size)
    points = np.nan_to_num(pose.pixels(view_rays, size), nan=_OUT_OF_BOUNDS)
    result = map_image(Grid(points.astype(np.float32), _GRID_STEP, size).sample, image)
    # The signed distance in pixels to the nearest frame edge, positive inside the frame.
    distance = np.minimum(points + 0.5, np.subtract(size, 0.5) - points).min(-1)
    if panorama is None or not pose.confidence or distance[1:-1, 1:-1].min() > _GRID_STEP / 2 - 1:
        return result
    # The seam is narrower than a grid cell, so upsample the distance before mapping it to a weight.
    encoded_distance = np.clip(128 + _LEVELS_PER_PIXEL * distance, 0, 255).astype(np.uint8)
    seam_levels = 128 + _LEVELS_PER_PIXEL * np.array([1, _GRID_STEP / 2])
    weight_table = np.interp(range(256), seam_levels, [255, 0]).astype(np.uint8)
    background_weight = cv2.LUT(upsample_grid(encoded_distance, _GRID_STEP, size), weight_table)
    background = warp_background(result, panorama, view).image

    def fill_border(frame: Image, plate: Image) -> Image:
        return copy_alpha(mix_images(convert_to_rgb(frame), plate, background_weight), frame)

    return map_image(fill_border, result, background)
