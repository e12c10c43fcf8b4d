"""Subpixel refinement of the matches between keyframes."""

import math
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, Range, node, parallel_map
from nodeflow_nodes.camera.patches import INTENSITY_OFFSET
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.registration.matching import KeyframePair, Overlaps

_WINDOW_SIZE = 11, 11  # The window size of Lucas-Kanade alignment, in pixels.
_LOCAL_MEAN_SIZE = 9, 9  # The window size of contrast normalization, in pixels.
_MAX_CORRECTION = 1.5  # Pixels. A match with a larger correction keeps its SIFT position.
_FIXED_POINT_ONE = 128  # A ratio of 1 in 8-bit fixed point.


@node(keywords=("optical flow", "KLT", "correspondences"))
def refine_matches(
    keyframes: Clip[Image],
    overlaps: Overlaps,
    *,
    pixels: Annotated[int, Range(10_000, 10**7)] = 100_000,
) -> Overlaps:
    """Refines the matches to subpixel accuracy by Lucas-Kanade alignment.

    SIFT localizes a point in every keyframe independently, and perspective biases its position.
    This node warps the second keyframe onto the first and aligns their local contrast.

    Args:
        keyframes: The keyframe images.
        overlaps: The matches between the keyframes.
        pixels: The area, in pixels, to which the keyframes are downscaled for the alignment.
    """
    images = parallel_map(
        lambda keyframe: _normalize_contrast(downscale(keyframe, pixels=pixels)), keyframes
    )
    pairs = parallel_map(
        lambda pair: _refine_pair(pair, images[pair.first], images[pair.second]), overlaps.pairs
    )
    return replace(overlaps, pairs=pairs)


def _refine_pair(pair: KeyframePair, first: np.ndarray, second: np.ndarray) -> KeyframePair:
    """Refines the points in the second keyframe, using the two contrast-normalized images."""
    to_first, to_second = _build_pixel_transform(first), _build_pixel_transform(second)
    homography = to_second @ pair.homography @ np.linalg.inv(to_first)
    warped = cv2.warpPerspective(
        second,
        homography,
        get_size(first),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderValue=(_FIXED_POINT_ONE,),
    )
    initial = _transform_points(pair.points[1], np.linalg.inv(homography) @ to_second)
    refined, status, _ = cv2.calcOpticalFlowPyrLK(
        first,
        warped,
        _transform_points(pair.points[0], to_first),
        initial.copy(),
        winSize=_WINDOW_SIZE,
        maxLevel=0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    is_valid = (status > 0) & (np.linalg.norm(refined - initial, axis=1)[:, None] < _MAX_CORRECTION)
    second_points = _transform_points(
        np.where(is_valid, refined, initial), np.linalg.inv(to_second) @ homography
    )
    return replace(pair, points=np.array([pair.points[0], second_points]))


def _normalize_contrast(image: Image) -> np.ndarray:
    """Returns intensity divided by its local mean, which is exposure-invariant, in fixed point."""
    grey = cv2.add(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), INTENSITY_OFFSET, dtype=cv2.CV_32F)
    local_mean = cv2.blur(grey, _LOCAL_MEAN_SIZE)
    return cv2.divide(
        cv2.GaussianBlur(grey, (3, 3), 0), local_mean, None, _FIXED_POINT_ONE, cv2.CV_8U
    )


def _build_pixel_transform(image: np.ndarray) -> np.ndarray:
    """Returns the homography from frame diagonals, relative to the centre, to pixels of `image`."""
    (width, height), diagonal = get_size(image), math.hypot(*image.shape)
    return np.array([[diagonal, 0, (width - 1) / 2], [0, diagonal, (height - 1) / 2], [0, 0, 1]])


def _transform_points(points: np.ndarray, homography: np.ndarray) -> np.ndarray:
    return np.asarray(cv2.perspectiveTransform(points[None].astype(np.float32), homography)[0])
