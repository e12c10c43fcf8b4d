"""Decides which supplied parts must be cut-outs, and which can have a zone."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np

# Two parts are joined if they touch in this fraction of the frames that show both.
_MIN_JOINED_FRACTION = 0.5
# Replaces `_MIN_JOINED_FRACTION` if one part is stationary, because an unattached part may stay
# next to it for a long time.
_MIN_ATTACHED_FRACTION = 0.8
# A part is stationary if this fraction of its occupancy is on pixels that it covers in more than
# half of the frames.
_MIN_STATIONARY_FRACTION = 0.85
# The fraction of a part's occupancy on pixels that another part also covers.
_MAX_OVERLAP_FRACTION = 0.25


class OccupancyMap:
    """Counts how often each part covers each pixel, and how often two parts touch."""

    def __init__(self, part_count: int, shape: tuple[int, ...]) -> None:
        self._occupancy = np.zeros((part_count, *shape[:2]), np.int32)
        self._visible_counts, self._contact_counts = np.zeros((2, part_count, part_count), int)

    def add_masks(self, masks: Sequence[np.ndarray]) -> None:
        """Adds one frame's boolean masks, which must include a margin around their parts."""
        for occupancy, mask in zip(self._occupancy, masks, strict=True):
            occupancy += mask
        for a, b in combinations_with_replacement(
            [k for k, mask in enumerate(masks) if mask.any()], 2
        ):
            self._visible_counts[a, b] += 1
            self._contact_counts[a, b] += (masks[a] & masks[b]).any()

    def find_inseparable_pairs(self) -> set[tuple[int, int]]:
        """Returns the parts that no fixed seam separates: they are joined or their paths cross.

        A stationary part has no path. Whatever visits it crosses the seam of its zone, and the two
        zones are synchronized meanwhile.
        """
        pairs = set()
        for a, b in combinations(range(len(self._occupancy)), 2):
            if self._is_stationary(a) or self._is_stationary(b):
                min_fraction, do_cross = _MIN_ATTACHED_FRACTION, False
            else:
                min_fraction = _MIN_JOINED_FRACTION
                do_cross = self._has_overlap(a, b) or self._has_overlap(b, a)
            if do_cross or self._contact_counts[a, b] > min_fraction * self._visible_counts[a, b]:
                pairs.add((a, b))
        return pairs

    def find_stationary_footprints(self) -> dict[int, np.ndarray]:
        """Returns, by index, the pixels that each stationary part covers at any time."""
        return {k: counts > 0 for k, counts in enumerate(self._occupancy) if self._is_stationary(k)}

    def _is_stationary(self, part: int) -> bool:
        occupancy = self._occupancy[part]
        core = occupancy[2 * occupancy > self._visible_counts[part, part]]
        return bool(core.sum() > _MIN_STATIONARY_FRACTION * occupancy.sum())

    def _has_overlap(self, part: int, other: int) -> bool:
        occupancy = self._occupancy[part]
        overlap = occupancy[self._occupancy[other] > 0].sum()
        return bool(overlap > _MAX_OVERLAP_FRACTION * occupancy.sum())
