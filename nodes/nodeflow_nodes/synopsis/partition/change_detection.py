"""Detection of where and when a clip changes, in memory that does not grow with its length."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.synopsis.exposure import match_exposure
from nodeflow_nodes.synopsis.masks import threshold_difference

SLICE_COUNT = 200
"""The number of time slices into which a clip is divided. A slice is a short run of frames."""


@dataclass(frozen=True, eq=False)
class Changes:
    """The changes in a clip, as two arrays of shape (slices, height, width).

    Attributes:
        is_changed: Whether the pixel changed in that slice.
        mask_bits: Bit k is set if mask k covered the pixel when it changed.
    """

    is_changed: np.ndarray
    mask_bits: np.ndarray

    def select_masked_changes(self, *mask_indices: int) -> np.ndarray:
        """Returns the changes that are covered by any of the masks at `mask_indices`."""
        return np.asarray(self.mask_bits & sum(1 << k for k in mask_indices), bool)


def find_changes(
    frames: Iterable[tuple[Image, Sequence[np.ndarray]]],
    frame_count: int,
    threshold: int,
    slice_count: int = SLICE_COUNT,
) -> Changes:
    """Scans downscaled frames, which all have the same number of boolean masks."""
    slice_count = min(slice_count, frame_count)
    for index, (image, masks) in enumerate(frames):
        colours = cv2.blur(image, (3, 3))
        bits = np.zeros(image.shape[:2], np.min_scalar_type(2 ** len(masks) - 1))
        for k, mask in enumerate(masks):
            bits |= mask.astype(bits.dtype) << k
        if index == 0:
            reference, previous_bits, shape = colours.copy(), bits, (slice_count, *bits.shape)
            changes = Changes(np.zeros(shape, bool), np.zeros(shape, bits.dtype))
        colours = match_exposure(colours, reference)
        # Each pixel is compared with its value at its last change, so that slow motion accumulates.
        is_changed = threshold_difference(colours, reference, threshold)
        cv2.copyTo(colours, is_changed.view(np.uint8), reference)
        slice_index = index * slice_count // frame_count
        changes.is_changed[slice_index] |= is_changed
        if masks:
            changes.mask_bits[slice_index] |= (bits | previous_bits) * is_changed
        previous_bits = bits
    return changes
