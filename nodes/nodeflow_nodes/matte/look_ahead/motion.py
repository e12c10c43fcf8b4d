"""The motion cue: the speed of a pixel relative to its surroundings."""

import cv2
import numpy as np

from nodeflow import Clip, Field, Image, kernel, node, parallel_map
from nodeflow_nodes.matte.look_ahead.flow import (
    Correspondence,
    FrameFlow,
    measure_warp_error,
    propagate_values,
    warp_image,
)

_SAMPLE_STEP = 5  # Pixels between the flow vectors to which the camera's motion is fitted.
_MAX_HOMOGRAPHY_ITERATIONS = 60  # The iteration limit of the least-median-of-squares fit.
_ERROR_WINDOW = 5, 5  # The window, in pixels, over which warping errors are averaged.
_FULL_WEIGHT_IMPROVEMENT = 0.3  # The relative error reduction at which a residual has full weight.
# The residual speed, in pixels per frame, that is kept even if the colours do not confirm it.
_UNVERIFIED_SPEED = 0.15
# The per-frame decay of trajectory sums, in which coherent motion adds up and oscillation cancels.
_TRAJECTORY_DECAY = 0.7
# The per-frame decay of saliency. A limb stays salient while it is briefly stationary.
_SALIENCY_DECAY = 0.85
_BORDER_QUANTILE = 0.75  # Border pixels above this speed quantile may be foreground.
# The quantile that estimates the speed of a foreground that covers at least 1.5% of the frame.
_FOREGROUND_QUANTILE = 0.985
# The noise floor, in pixels per frame. It prevents the amplification of noise in a static scene.
_NOISE_SPEED = 0.1


@node(output="motion", keywords=("motion segmentation", "moving object detection"))
def estimate_motion_saliency(flow: Clip[FrameFlow]) -> Clip[Field]:
    """Estimates the motion of every pixel relative to its surroundings, from 0 to 1.

    The camera's motion, a robust homography, is subtracted from the flow. The residual is averaged
    along trajectories. Its minimum barrier distance from the frame's border then removes smooth
    parallax, which extends to the border without a discontinuity. The minimum of the forward and
    the backward result is used, because an occlusion corrupts only one of them.

    Args:
        flow: The optical flow, from `compute_flow`.
    """
    frames = list(flow)
    shape = frames[0].image.shape[:2]

    def measure_distances(step: int) -> dict[int, Field]:
        distances: dict[int, Field] = {}
        average: np.ndarray | None = None
        for index in range(len(frames))[::-step]:
            frame = frames[index]
            if link := frame.forward if step > 0 else frame.backward:
                residual = _subtract_camera_motion(frame.image, frames[index + step].image, link)
                if average is not None:
                    warped_average = warp_image(average, link.flow)
                    residual += _TRAJECTORY_DECAY * (warped_average - residual)
                average = residual
                distances[index] = _measure_distance_from_border(residual)
        return distances

    directions = parallel_map(measure_distances, (1, -1))

    def normalize_frame(index: int) -> Field:
        distances = [direction[index] for direction in directions if index in direction]
        distance = np.min(distances or [np.zeros(shape, np.float32)], 0)
        low, high = np.quantile(distance[::2, ::2], (0.5, _FOREGROUND_QUANTILE))
        return np.asarray(((distance - low) / (high - low + _NOISE_SPEED)).clip(0, 1), np.float32)

    saliency = [normalize_frame(index) for index in range(len(frames))]
    return Clip.of(propagate_values(saliency, frames, _SALIENCY_DECAY), flow.timeline.rate)


def _subtract_camera_motion(source: Image, target: Image, link: Correspondence) -> np.ndarray:
    """Returns the flow minus a fitted homography, attenuated where their warping errors match."""
    height, width = source.shape[:2]
    grid = cv2.merge(np.meshgrid(*(np.arange(n, dtype=np.float32) for n in (width, height))))
    samples = np.s_[2::_SAMPLE_STEP, 2::_SAMPLE_STEP]
    points, moved = grid[samples].reshape(-1, 2), (grid + link.flow)[samples].reshape(-1, 2)
    if len(points) < 4:
        return np.zeros_like(grid)
    homography = cv2.findHomography(points, moved, cv2.LMEDS, maxIters=_MAX_HOMOGRAPHY_ITERATIONS)[
        0
    ]
    if homography is None:
        return np.zeros_like(grid)
    camera_flow = cv2.perspectiveTransform(grid, homography) - grid
    residual = link.flow - camera_flow
    camera_error = cv2.blur(measure_warp_error(source, target, camera_flow), _ERROR_WINDOW)
    flow_error = cv2.blur(link.error, _ERROR_WINDOW)
    improvement = (camera_error - flow_error) / (_FULL_WEIGHT_IMPROVEMENT * (flow_error + 1))
    speed = _compute_length(*cv2.split(residual))
    weight = np.maximum(improvement, _UNVERIFIED_SPEED / (speed + 1e-6)).clip(0, 1)
    return np.asarray(residual * cv2.merge([weight, weight]))


def _measure_distance_from_border(residual: np.ndarray) -> Field:
    components = cv2.split(residual)
    speed = _compute_length(*components)
    is_seed = np.ones(speed.shape, bool)
    is_seed[1:-1, 1:-1] = False
    is_seed &= speed <= np.quantile(speed[is_seed], _BORDER_QUANTILE)
    barriers = (_compute_barrier_distance(component, is_seed) for component in components)
    return cv2.min(_compute_length(*barriers), speed)


def _compute_length(x: Field, y: Field) -> Field:
    """Returns vector lengths. Unlike `cv2.magnitude`, it is independent of memory alignment."""
    return np.asarray(np.sqrt(x * x + y * y))


@kernel
def _compute_barrier_distance(values: Field, is_seed: np.ndarray) -> Field:
    """Returns the minimum range of `values` along any path to a seed, by raster scans."""
    height, width = values.shape
    distance = np.where(is_seed, np.float32(0), np.float32(1e6))
    path_max, path_min = values.copy(), values.copy()
    for step in 1, -1, 1, -1:
        for row in range(height):
            y = row if step > 0 else height - 1 - row
            for column in range(width):
                x = column if step > 0 else width - 1 - column
                for v, u in (y - step, x), (y, x - step):
                    if 0 <= v < height and 0 <= u < width and distance[v, u] < distance[y, x]:
                        high = max(path_max[v, u], values[y, x])
                        low = min(path_min[v, u], values[y, x])
                        if high - low < distance[y, x]:
                            distance[y, x], path_max[y, x], path_min[y, x] = high - low, high, low
    return distance
