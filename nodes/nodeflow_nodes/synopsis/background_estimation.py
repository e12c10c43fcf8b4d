"""Estimation of a static background from many frames."""

from collections.abc import Iterable

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.imaging.inpaint import inpaint_region
from nodeflow_nodes.synopsis.masks import threshold_difference

_COLOUR_TOLERANCE = 24  # Intensity levels within which two samples count as the same colour.
_ROWS_PER_MARGIN_PIXEL = 50  # Inpainting reads from 2% of the frame's height around a hole.


def estimate_background(frames: Iterable[tuple[Image, np.ndarray]]) -> tuple[Image, np.ndarray]:
    """Returns each pixel's temporal mode, and a boolean mask of the pixels that were observed.

    The mode is the mean of the samples that win a Boyer-Moore majority vote, so a passing object
    leaves no ghost and only one frame is in memory at a time. Unobserved pixels are inpainted.

    Args:
        frames: Each image with a boolean mask of its unoccluded pixels.
    """
    for index, (image, is_visible) in enumerate(frames):
        if index == 0:
            candidate, total = image.copy(), np.zeros(image.shape, np.float32)
            vote_margins, sample_counts = np.zeros((2, *is_visible.shape), np.int16)
        is_different = is_visible & threshold_difference(image, candidate, _COLOUR_TOLERANCE)
        is_replaced = is_different & (vote_margins == 0)
        cv2.copyTo(image, is_replaced.view(np.uint8), candidate)
        total[is_replaced], sample_counts[is_replaced] = 0, 0
        is_match = is_visible & ~is_different | is_replaced
        cv2.accumulate(image, total, is_match.view(np.uint8))
        sample_counts += is_match
        vote_margins += is_match
        vote_margins -= is_visible & ~is_match
    total /= np.maximum(sample_counts, 1)[..., None]
    is_observed = sample_counts > 0
    inpaint_region(total, ~is_observed, is_observed, len(total) // _ROWS_PER_MARGIN_PIXEL + 2)
    return cv2.convertScaleAbs(total), is_observed
