"""Corrects the small misalignment between the plate and a frame from a hand-held camera."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate, Point, Range, kernel, node
from nodeflow_nodes.matte.data_term.types import ColourModel
from nodeflow_nodes.matte.look_ahead.flow import MIN_FLOW_SIDE, warp_image

_MAX_BLUR_LENGTH = 4  # Pixels. Optical flow is unreliable along a longer motion blur.

_BLOCK_SIZE = 16  # Pixels: the side of the blocks on which the misalignment is estimated.
_MIN_BLOCK_GRADIENT = 3  # Intensity levels per pixel. A flatter block has no measurable shift.
_MIN_BLOCK_COUNT = 8  # With fewer textured blocks, the plate is assumed to be aligned.

_CELL_SIZE = 4  # Pixels: the side of the cells on which the flow is smoothed.
_ERROR_WINDOW = 7, 7  # The window, in pixels, over which the warping error is averaged.
_HALF_WEIGHT_ERROR = np.float32(8)  # Intensity levels: the warping error that halves a weight.
# The deviation from the local mean flow, in pixels, that halves a flow vector's weight.
_HALF_WEIGHT_DEVIATION = np.float32(3)
# The Gaussian sigmas, in cells, for the local mean flow and for the final flow.
_OUTLIER_SIGMA, _SMOOTHING_SIGMA = 4, 1.5
# The size and the weight of the box filter that fills regions with no valid flow.
_FILL_WINDOW, _FILL_WEIGHT = (21, 21), 0.02
_ZERO_FLOW_WEIGHT = 0.003  # The weight of the prior that the flow is 0.


@node(keywords=("optical flow", "registration", "warp"))
def align_plate(
    image: Image,
    plate: Plate,
    memory: ColourModel | None = None,
    motion_blur: Point | None = None,
    *,
    tolerance: Annotated[float, Range(0, 5)] = 0.2,
) -> Plate:
    """Warps the plate to the frame, to correct parallax and rolling shutter distortion.

    It computes `B'(p) = B(p + u(p))`. The dense optical flow u is used only outside the foreground
    and where its warping error is low, and is interpolated elsewhere. The warp therefore cannot
    reproduce the foreground in the plate.

    Args:
        image: The frame.
        plate: The frame's background, with the same size and illumination.
        memory: The colour model. Its previous mask is excluded from the flow.
        motion_blur: The frame's motion blur. A strongly blurred frame is not aligned.
        tolerance: The typical misalignment, in pixels, below which the plate is not warped.
    """
    frame_grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    plate_grey = cv2.cvtColor(plate.image, cv2.COLOR_RGB2GRAY)
    foreground = memory.dilated_mask if memory else np.zeros_like(frame_grey)
    if (
        max(motion_blur or (0, 0)) * max(frame_grey.shape) > _MAX_BLUR_LENGTH
        or min(frame_grey.shape) < MIN_FLOW_SIDE
        or _estimate_misalignment(frame_grey, plate_grey, foreground) < tolerance
    ):
        return plate
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(1)
    solver.setVariationalRefinementIterations(0)
    flow = solver.calc(frame_grey, plate_grey, np.zeros(0))

    size = frame_grey.shape[::-1]
    grid_size = [length // _CELL_SIZE for length in size]
    error = cv2.blur(cv2.absdiff(frame_grey, warp_image(plate_grey, flow)), _ERROR_WINDOW)
    error = cv2.resize(error, grid_size)
    weights = (cv2.resize(foreground, grid_size) == 0) / (1 + (error / _HALF_WEIGHT_ERROR) ** 4)
    flow = cv2.resize(flow, grid_size)
    deviation = cv2.magnitude(*cv2.split(flow - _smooth_flow(flow, weights, _OUTLIER_SIGMA)))
    weights = weights / (1 + (deviation / _HALF_WEIGHT_DEVIATION) ** 4)
    flow = cv2.resize(_smooth_flow(flow, weights, _SMOOTHING_SIGMA), size)
    return Plate(warp_image(plate.image, flow), plate.known)


def _smooth_flow(flow: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Applies normalized convolution with a Gaussian, and a wider filter where `weights` is 0."""
    sums = np.dstack([flow * weights[..., None], weights])
    sums = cv2.GaussianBlur(sums, (0, 0), sigma) + _FILL_WEIGHT * cv2.blur(sums, _FILL_WINDOW)
    return np.asarray(sums[..., :2] / (sums[..., 2:] + _ZERO_FLOW_WEIGHT))


def _estimate_misalignment(
    frame_grey: np.ndarray, plate_grey: np.ndarray, foreground: Matte
) -> float:
    """Returns the upper quartile of the textured blocks' shifts, in pixels."""
    shifts = np.sort(_estimate_block_shifts(frame_grey, plate_grey, foreground))
    return float(shifts[3 * len(shifts) // 4]) if len(shifts) >= _MIN_BLOCK_COUNT else 0.0


@kernel
def _estimate_block_shifts(frame: np.ndarray, plate: np.ndarray, foreground: Matte) -> np.ndarray:
    """Returns the shift, in pixels, of every textured background block of two grey images.

    The shift is the projection of `I - B` onto the plate's gradient, which is insensitive to noise
    and blur.
    """
    shifts, block_count = np.empty(frame.size // _BLOCK_SIZE**2), 0
    for top in range(1, frame.shape[0] - _BLOCK_SIZE, _BLOCK_SIZE):
        for left in range(1, frame.shape[1] - _BLOCK_SIZE, _BLOCK_SIZE):
            if foreground[top + _BLOCK_SIZE // 2, left + _BLOCK_SIZE // 2]:
                continue
            sum_x = sum_y = gradient_energy = 0.0
            for y in range(top, top + _BLOCK_SIZE, 2):
                for x in range(left, left + _BLOCK_SIZE, 2):
                    error = float(frame[y, x]) - float(plate[y, x])
                    dx = (float(plate[y, x + 1]) - float(plate[y, x - 1])) / 2
                    dy = (float(plate[y + 1, x]) - float(plate[y - 1, x])) / 2
                    sum_x, sum_y = sum_x + error * dx, sum_y + error * dy
                    gradient_energy += dx * dx + dy * dy
            if gradient_energy > (_MIN_BLOCK_GRADIENT * _BLOCK_SIZE / 2) ** 2:
                shifts[block_count] = np.hypot(sum_x, sum_y) / gradient_energy
                block_count += 1
    return shifts[:block_count]
