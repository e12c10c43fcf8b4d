"""Exposure matching between two frames of one scene."""

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.morphology import select_range

_SAMPLE_ROW_COUNT = 24
# The minimum fraction of inliers among the samples. Below it, the gain is not applied.
_MIN_INLIER_FRACTION = 0.1
_RATIO_TOLERANCE = 0.05  # The largest difference between an inlier's ratio and the gain.
_NEGLIGIBLE_GAIN_CHANGE = 0.5 / 255  # A gain within this distance of 1 changes no 8-bit value.
_MIN_INTENSITY, _MAX_INTENSITY = 16, 245  # Darker pixels are noise, and brighter ones are clipped.


def match_exposure(image: Image, reference: Image) -> Image:
    """Applies the gain from `image` to `reference`, unless it has too few inliers."""
    step = max(1, len(image) // _SAMPLE_ROW_COUNT)
    source, target = (frame[::step, ::step, :3].copy() for frame in (image, reference))
    usable = select_range(source, _MIN_INTENSITY, _MAX_INTENSITY)
    usable &= select_range(target, 0, _MAX_INTENSITY)
    gains = estimate_gain(target, source, usable)
    # A large moving object biases the estimate, but its pixels have no common ratio.
    ratios = target[usable > 0] / source[usable > 0]
    inlier_count = np.count_nonzero((abs(ratios - gains) < _RATIO_TOLERANCE).all(1))
    if inlier_count < max(_MIN_INLIER_FRACTION * usable.size, len(ratios) / 3):
        return image
    if abs(gains - 1).max() < _NEGLIGIBLE_GAIN_CHANGE:
        return image
    return cv2.transform(image, np.diag([*gains, 1][: image.shape[2]]))
