"""A foreground colour model, estimated from the moving pixels of the keyframes.

Motion alone misses a foreground that is stationary for a long time or uniform in colour. The colour
model classifies those pixels.
"""

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.imaging.histogram import compute_rgb_bins, estimate_rgb_distribution

_BINS_PER_CHANNEL = 32
# The prior mass that is distributed over all bins, so that no likelihood ratio is infinite.
_UNIFORM_PRIOR_MASS = 0.3
_MAX_COLOUR_LOG_ODDS = 4  # Limits the evidence of colour alone, in both directions.
# Prior log odds of the foreground outside the motion hull, and their increase inside it.
_OUTSIDE_LOG_ODDS, _HULL_LOG_ODDS_GAIN = -3.5, 3
_PRIOR_BLUR_SIZE = 15, 15  # Pixels. Smooths the prior across the hull's boundary.
_SIGMOID_SLOPE = 1.5  # Multiplies the log odds, to sharpen the posterior.

# The number of keyframes on either side in which the foreground has about the same position.
_TEMPORAL_RADIUS = 2
_DENSITY_BLUR_SIZE = 9, 9  # The size, in pixels, of the box filter that smooths the motion density.
# The motion density of a hull exceeds both this value, out of 255, and this fraction of the peak.
_MIN_DENSITY, _MIN_RELATIVE_DENSITY = 20, 0.25
_CLOSING_KERNEL = np.ones((11, 11), np.uint8)  # Joins the moving parts of one object.
# The minimum area of a motion region that has a hull, relative to the largest region's area.
_MIN_RELATIVE_AREA = 0.3


def estimate_foreground_probabilities(
    images: list[Image], motion_masks: list[Matte], stationary_masks: list[Matte]
) -> list[np.ndarray]:
    """Returns a float32 foreground probability map for every keyframe.

    It applies Bayes' rule to two colour histograms: of the moving pixels inside the motion hull,
    and of the static pixels outside it. `stationary_masks` mark foreground that does not move,
    which is treated as moving.
    """
    hulls = []
    for index, stationary in enumerate(stationary_masks):
        neighbours = motion_masks[max(0, index - _TEMPORAL_RADIUS) : index + _TEMPORAL_RADIUS + 1]
        neighbours = [mask for mask in neighbours if mask.shape == stationary.shape]
        hulls.append(_compute_motion_hull(neighbours) | stationary)
    masks = list(map(np.bitwise_or, motion_masks, stationary_masks, strict=True))
    bin_maps = [quantize_colours(image) for image in images]
    keyframes = list(zip(bin_maps, masks, hulls, strict=True))
    foreground = compute_colour_histogram(
        [bins[(mask & hull) > 0] for bins, mask, hull in keyframes]
    )
    background = compute_colour_histogram(
        [bins[(mask | hull) == 0] for bins, mask, hull in keyframes]
    )
    log_odds = np.log(foreground / background).clip(-_MAX_COLOUR_LOG_ODDS, _MAX_COLOUR_LOG_ODDS)
    log_odds = log_odds.astype(np.float32)
    probabilities = []
    for bins, _, hull in keyframes:
        smooth_hull = cv2.blur(hull, _PRIOR_BLUR_SIZE)
        prior = smooth_hull * np.float32(_HULL_LOG_ODDS_GAIN / 255) + _OUTSIDE_LOG_ODDS
        posterior = cv2.blur(log_odds[bins], (3, 3)) + prior
        probabilities.append(1 / (1 + np.exp(-_SIGMOID_SLOPE * posterior)))
    return probabilities


def _compute_motion_hull(motion_masks: list[Matte]) -> Matte:
    """Returns the convex hulls of the largest regions of motion.

    A hull includes the interior of an object of which only the contour is detected as moving.
    """
    density = cv2.blur(np.mean(motion_masks, 0, np.float32), _DENSITY_BLUR_SIZE)
    dense = (density > max(_MIN_DENSITY, _MIN_RELATIVE_DENSITY * density.max())).view(np.uint8)
    closed = cv2.morphologyEx(dense, cv2.MORPH_CLOSE, _CLOSING_KERNEL)
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    hull = np.zeros_like(dense)
    for contour, area in zip(contours, areas, strict=True):
        if area > _MIN_RELATIVE_AREA * max(areas):
            cv2.fillConvexPoly(hull, cv2.convexHull(contour), (255,))
    return hull


def quantize_colours(image: Image) -> np.ndarray:
    """Returns every pixel's index in the flattened RGB histogram, as int32 (height, width)."""
    return compute_rgb_bins(image, _BINS_PER_CHANNEL)


def compute_colour_histogram(bin_indices: list[np.ndarray]) -> np.ndarray:
    """Returns the smoothed relative frequencies of 1-D arrays of indices from `quantize_colours`.

    The result is flat and strictly positive.
    """
    bins = np.concatenate(bin_indices)
    return estimate_rgb_distribution(bins, _BINS_PER_CHANNEL, _UNIFORM_PRIOR_MASS)
