"""Tracking of a rigid region, the background or a body, relative to the first frame.

A transform is a 2 x 3 similarity from the first frame to another one, in frame heights.
"""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.synopsis.downscale import downscale_image_to_side

MIN_INLIER_FRACTION = 0.35
"""The fraction of the features that must have a common motion."""

_TRACKING_SIDE = 360  # Frames are tracked at an area of `_TRACKING_SIDE`**2 pixels.
_WINDOW_SIZE = 15, 15  # The window size of the high-pass filter and of Lucas-Kanade, in pixels.
_MIN_CORNER_QUALITY, _MIN_CORNER_DISTANCE, _CORNER_BLOCK_SIZE = 0.002, 5, 7
_INLIER_THRESHOLD = 0.7  # The maximum residual of an inlier, in pixels.
_BODY_GRID_SIZE = 30  # Cells along each side of the frame, with one feature in each.
_MIN_BODY_FEATURE_COUNT = 20
_MIN_BODY_DISPLACEMENT = 1.0  # Pixels.


def apply_high_pass(image: Image) -> np.ndarray:
    """Returns a frame's downscaled grey detail, which is robust to changes of illumination."""
    grey = convert_to_greyscale(downscale_image_to_side(image, _TRACKING_SIDE))
    return cv2.addWeighted(grey, 1, cv2.blur(grey, _WINDOW_SIZE), -1, 128)


def detect_corners(grey: np.ndarray, grid_size: int) -> np.ndarray:
    """Returns the strongest corner in each cell of a `grid_size` x `grid_size` grid, as n x 2."""
    corners = cv2.goodFeaturesToTrack(
        grey, 0, _MIN_CORNER_QUALITY, _MIN_CORNER_DISTANCE, blockSize=_CORNER_BLOCK_SIZE
    )
    points = np.zeros((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
    cells = (points * grid_size / grey.shape[::-1]).astype(int)
    return np.asarray(points[np.unique(cells, axis=0, return_index=True)[1]])


def track_points(
    source: np.ndarray, target: np.ndarray, points: np.ndarray, max_level: int
) -> np.ndarray:
    """Returns the positions in `target` of n x 2 `points` in `source`; NaN where they are lost.

    More pyramid levels allow larger motion, but let a large subject displace the points near it.
    """
    moved, status, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, None, winSize=_WINDOW_SIZE, maxLevel=max_level
    )
    return np.where(status.reshape(-1, 1), moved.reshape(-1, 2), np.nan)


def estimate_similarity(
    first: np.ndarray, current: np.ndarray, points: np.ndarray, initial: np.ndarray
) -> np.ndarray | None:
    """Returns the transform of the first frame's `points`; None if there are too few inliers."""
    aligned, min_count = unwarp_image(current, initial), MIN_INLIER_FRACTION * len(points)
    for max_level in 1, 3:
        moved = track_points(first, aligned, points, max_level)
        is_tracked = ~np.isnan(moved[:, 0])
        if is_tracked.sum() < min_count:
            continue
        matrix, inliers = cv2.estimateAffinePartial2D(
            points[is_tracked], moved[is_tracked], ransacReprojThreshold=_INLIER_THRESHOLD
        )
        if matrix is not None and inliers.sum() >= min_count:
            return compose_transforms(initial, matrix / [1, 1, len(first)])
    return None


def find_moving_body_points(frames: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the features of the first grey frame that move rigidly through the others, if any."""
    positions = [detect_corners(frames[0], _BODY_GRID_SIZE)]
    for previous, current in pairwise(frames):
        if len(positions[0]) < _MIN_BODY_FEATURE_COUNT:
            break
        forward = track_points(previous, current, positions[-1], 3)
        backward = track_points(current, previous, np.nan_to_num(forward), 3)
        is_consistent = np.linalg.norm(backward - positions[-1], axis=1) < 0.5
        is_consistent &= ~np.isnan(forward[:, 0])
        positions = [points[is_consistent] for points in (*positions, forward)]
    tracks = np.array(positions)
    tracks = tracks[:, np.linalg.norm(tracks - tracks[0], axis=2).max(0) > _MIN_BODY_DISPLACEMENT]
    for n in range(1, len(tracks)):
        if tracks.shape[1] >= _MIN_BODY_FEATURE_COUNT:
            source, target = np.ascontiguousarray(tracks[[0, n]])
            _, inliers = cv2.estimateAffinePartial2D(
                source, target, ransacReprojThreshold=_INLIER_THRESHOLD
            )
            tracks = tracks[:, inliers.ravel() > 0]
    is_body = tracks.shape[1] >= _MIN_BODY_FEATURE_COUNT
    return np.ascontiguousarray(tracks[0] if is_body else tracks[0, :0])


def compose_transforms(second: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Returns the transform that applies `first` and then `second`."""
    return np.asarray(second @ np.r_[first, [[0, 0, 1]]])


def warp_image(
    image: np.ndarray, transform: np.ndarray, flags: int = cv2.INTER_LINEAR
) -> np.ndarray:
    """Applies a transform to an image of any size."""
    matrix, size = transform * [1, 1, len(image)], image.shape[1::-1]
    return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def unwarp_image(image: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """Applies the inverse of a transform, which aligns an image with the first frame."""
    return warp_image(image, transform, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
