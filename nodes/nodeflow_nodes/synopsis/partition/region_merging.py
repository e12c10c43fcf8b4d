"""Regions that move independently: a watershed of the change counts, merged bottom-up.

A region's activity is its number of changed pixels in each time slice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

# A region needs a time slice's full duration if its activity is at least this fraction of its
# typical activity.
_FULL_ACTIVITY_RATIO = 0.8
# A region never needs a time slice's full duration if its activity is below this fraction of the
# frame's typical activity.
_MIN_ACTIVITY_RATIO = 0.15
_MIN_CROSSING_PIXEL_COUNT = 3  # Changed pixels on a border that indicate an object crossing it.
# A region is merged if more than this fraction of its activity occurs during crossings.
_MAX_CROSSING_FRACTION = 0.75
# A basin is assigned to a supplied part that covers more than this fraction of its changes.
_MIN_SEED_FRACTION = 0.3
_SMOOTHING_SIGMA = 2  # The sigma of the Gaussian that smooths the change counts, in pixels.
# The slope of the watershed surface in static areas, per pixel. It assigns static pixels to the
# nearest moving region.
_STATIC_SLOPE = 0.02


@dataclass(frozen=True)
class _MergeScore:
    """The score of a border.

    Attributes:
        priority: Borders with a lower value are merged first.
        saving: The number of slices that are saved by playing the two regions simultaneously.
        is_attached: Whether one region is active almost only while an object crosses the border.
    """

    priority: float
    saving: float
    is_attached: bool


def find_independent_regions(
    changes: np.ndarray, min_saving: float, max_count: int, seeds: Sequence[np.ndarray] = ()
) -> np.ndarray:
    """Returns a region label, from 0, for each pixel.

    Args:
        changes: Boolean, slices x height x width.
        min_saving: The fraction of the active time that a separate region must save.
        max_count: The maximum number of regions, unless there are more seeds.
        seeds: For each supplied part, the change counts under it. Seed k gets label k.
    """
    counts = changes.sum(0, dtype=np.float32)
    labels = _assign_basins_to_seeds(_label_basins(counts), counts, seeds)
    region_count = labels.max() + 1
    activity = np.array([np.bincount(labels[mask], minlength=region_count) for mask in changes]).T
    borders = _count_border_changes(labels, changes)
    min_activity = _MIN_ACTIVITY_RATIO * _compute_typical_activity(activity.sum(0))
    min_saved_slices = min_saving * _compute_durations(activity.sum(0), min_activity).sum()

    def score_pair(pair: tuple[int, int]) -> _MergeScore:
        is_crossed = borders[pair] >= _MIN_CROSSING_PIXEL_COUNT
        return _score_border(activity[pair[0]], activity[pair[1]], is_crossed, min_activity)

    def should_merge_pair(pair: tuple[int, int]) -> bool:
        a, b = pair
        # A supplied part absorbs an attached region, but not a more active neighbour.
        is_protected = a < len(seeds) and activity[b].sum() > activity[a].sum()
        score = scores[pair]
        return not is_protected and (score.is_attached or score.saving <= min_saved_slices)

    scores = {pair: score_pair(pair) for pair in borders}
    roots = np.arange(region_count)
    for remaining_count in range(region_count, 1, -1):
        allowed = [pair for pair in scores if pair[1] >= len(seeds)]
        preferred = list(filter(should_merge_pair, allowed))
        if not allowed or (not preferred and remaining_count <= max_count):
            break
        target, source = min(preferred or allowed, key=lambda pair: scores[pair].priority)
        roots[roots == source] = target
        activity[target] += activity[source]
        for pair in [pair for pair in borders if source in pair]:
            border_changes, other = borders.pop(pair), sum(pair) - source
            del scores[pair]
            if other != target:
                new_pair = min(target, other), max(target, other)
                borders[new_pair] = borders.get(new_pair, 0) + border_changes
        scores |= {pair: score_pair(pair) for pair in borders if target in pair}
    return np.asarray(np.unique(roots, return_inverse=True)[1][labels])


def _label_basins(counts: np.ndarray) -> np.ndarray:
    """Labels each pixel by the local maximum of `counts` that steepest ascent leads to."""
    distance = cv2.distanceTransform((counts == 0).view(np.uint8), cv2.DIST_L2, 5)
    heights = cv2.GaussianBlur(np.sqrt(counts), (0, 0), _SMOOTHING_SIGMA)
    heights = heights - _STATIC_SLOPE * np.minimum(distance, 1e4)
    ranks = np.empty(counts.size, np.float32)  # Ranks are unique, so there are no plateaus.
    order = np.argsort(heights, None, "stable")
    ranks[order] = np.arange(counts.size)
    parents = order[cv2.dilate(ranks.reshape(counts.shape), np.ones((3, 3))).astype(int).ravel()]
    while ((ancestors := parents[parents]) != parents).any():
        parents = ancestors
    return np.unique(parents, return_inverse=True)[1].reshape(counts.shape)


def _assign_basins_to_seeds(
    basins: np.ndarray, counts: np.ndarray, seeds: Sequence[np.ndarray]
) -> np.ndarray:
    """Relabels the basins so that all those under seed k have label k."""
    if not seeds:
        return basins
    totals, *seed_totals = (np.bincount(basins.ravel(), c.ravel()) for c in (counts, *seeds))
    is_assigned = np.max(seed_totals, 0) > _MIN_SEED_FRACTION * totals
    unassigned_labels = len(seeds) + np.arange(len(totals))
    labels = np.where(is_assigned, np.argmax(seed_totals, 0), unassigned_labels)[basins]
    # Every seed keeps at least one pixel, so that every supplied part has a zone.
    reserved_pixels: list[int] = []
    for k, seed in enumerate(seeds):
        ranks = (seed + (labels == k) * (seed.max() + 1)).ravel()
        ranks[reserved_pixels] = -1
        reserved_pixels.append(int(ranks.argmax()))
    labels.flat[reserved_pixels] = range(len(seeds))
    return np.unique(labels, return_inverse=True)[1].reshape(basins.shape)


def _count_border_changes(
    labels: np.ndarray, changes: np.ndarray
) -> dict[tuple[int, int], np.ndarray]:
    """Returns, for each pair of adjacent regions, the changed border pixels in each slice."""
    pixels, flat_labels = np.arange(labels.size).reshape(labels.shape), labels.ravel()
    first = np.r_[pixels[:, :-1].ravel(), pixels[:-1].ravel()]
    second = np.r_[pixels[:, 1:].ravel(), pixels[1:].ravel()]
    is_border = flat_labels[first] != flat_labels[second]
    first, second = first[is_border], second[is_border]
    edge_labels = np.sort([flat_labels[first], flat_labels[second]], 0).T
    pairs, pair_indices = np.unique(edge_labels, axis=0, return_inverse=True)
    counts = [
        np.bincount(pair_indices[mask[first] | mask[second]], minlength=len(pairs))
        for mask in changes.reshape(len(changes), -1)
    ]
    return {(a, b): row for (a, b), row in zip(pairs.tolist(), np.array(counts).T, strict=True)}


def _compute_typical_activity(activity: np.ndarray) -> float:
    """Returns the activity-weighted mean, which ignores the slices with no motion."""
    return max(1.0, float(activity @ activity / max(activity.sum(), 1)))


def _compute_durations(activity: np.ndarray, min_activity: float) -> np.ndarray:
    """Returns the fraction of each slice that a region needs in the synopsis, from 0 to 1."""
    full_activity = max(_FULL_ACTIVITY_RATIO * _compute_typical_activity(activity), min_activity)
    return np.asarray(np.minimum(1, activity / full_activity))


def _score_border(
    first: np.ndarray, second: np.ndarray, is_crossed: np.ndarray, min_activity: float
) -> _MergeScore:
    """Scores a border by the time saved if both regions play simultaneously between crossings."""
    a, b = _compute_durations(first, min_activity), _compute_durations(second, min_activity)
    intervals, is_free = is_crossed.cumsum(), ~is_crossed
    parallel = np.maximum(np.bincount(intervals, a * is_free), np.bincount(intervals, b * is_free))
    saving = np.maximum(a, b) @ is_free - parallel.sum()
    crossing_fraction = max(
        activity @ is_crossed / activity.sum() if activity.any() else 1
        for activity in (first, second)
    )
    priority = saving / (min(a.sum(), b.sum()) + 1e-9) - 2 * crossing_fraction
    return _MergeScore(priority, saving, crossing_fraction > _MAX_CROSSING_FRACTION)
