"""The local colour model of the background: mean-shift segments with Gaussian colours."""

import math
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Panorama, Range, Segments, node

_FRAME_DIAGONAL_PIXELS = 400  # The resolution of the label map, as the diagonal of one frame.
_MAX_PIXELS = 1_500_000  # The maximum area of the label map.
_MAX_SEGMENT_COUNT = 2**16 - 1  # Labels are uint16.
_MIN_SEGMENT_AREA = 8  # The minimum area of a segment, in pixels.
# Adjacent pixels have the same mode if they differ by at most this fraction of the bandwidth.
_SAME_MODE_FRACTION = 0.25


@node(keywords=("segmentation", "superpixels", "local colour model"))
def segment_panorama(
    panorama: Panorama,
    *,
    radius: Annotated[float, Range(0.002, 0.05)] = 0.012,
    tolerance: Annotated[float, Range(1, 100)] = 16,
    noise: Annotated[float, Range(0.5, 50)] = 4,
) -> Panorama:
    """Adds mean-shift segments to a panorama, with a colour Gaussian `N(mu_k, Sigma_k)` for each.

    Adjacent pixels that converge to the same mode form a segment. Small components are merged into
    the nearest larger segment. A panorama that already has segments is returned unchanged.

    Args:
        panorama: The background panorama.
        radius: The spatial bandwidth, in frame diagonals.
        tolerance: The colour bandwidth, in intensity levels.
        noise: The standard deviation of the sensor noise, in intensity levels. Its variance is
            added to every Gaussian.
    """
    if panorama.segments:
        return panorama
    preferred_ratio = _FRAME_DIAGONAL_PIXELS * panorama.home.focal / panorama.scale
    ratio = min(1, preferred_ratio, math.sqrt(_MAX_PIXELS / panorama.known.size))
    size = [max(2, round(side * ratio)) for side in panorama.size]
    image = cv2.resize(panorama.image, size, interpolation=cv2.INTER_AREA)
    modes = cv2.pyrMeanShiftFiltering(image, radius * _FRAME_DIAGONAL_PIXELS, tolerance, maxLevel=0)
    labels = _merge_small_components(_label_modes(modes, _SAME_MODE_FRACTION * tolerance))
    means, covariances = _fit_gaussians(image.reshape(-1, 3).astype(float), labels.ravel())
    covariances += noise**2 * np.eye(3)
    segments = Segments(
        labels.astype(np.uint16), means.astype(np.float32), covariances.astype(np.float32)
    )
    return replace(panorama, segments=segments)


def _label_modes(modes: np.ndarray, max_difference: float) -> np.ndarray:
    """Labels the 4-connected components of `modes` (height, width, 3) with similar colours."""
    from scipy import sparse

    indices = np.arange(modes[..., 0].size).reshape(modes.shape[:2])
    sources = np.r_[indices[:, 1:].ravel(), indices[1:].ravel()]
    targets = np.r_[indices[:, :-1].ravel(), indices[:-1].ravel()]
    colours = modes.reshape(-1, 3).astype(np.int16)
    is_edge = np.abs(colours[sources] - colours[targets]).max(1) <= max_difference
    edges = sources[is_edge], targets[is_edge]
    graph = sparse.coo_array((is_edge[is_edge], edges), (indices.size,) * 2)
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    return np.asarray(labels).reshape(indices.shape)


def _merge_small_components(labels: np.ndarray) -> np.ndarray:
    """Assigns the pixels of small components to the nearest large one, and renumbers from 0."""
    from scipy import ndimage

    areas = np.bincount(labels.ravel())
    min_area = min(int(areas.max()), max(_MIN_SEGMENT_AREA, labels.size // _MAX_SEGMENT_COUNT + 1))
    is_small = (areas < min_area)[labels]
    nearest = ndimage.distance_transform_edt(is_small, return_distances=False, return_indices=True)
    _, merged = np.unique(labels[tuple(nearest)].ravel(), return_inverse=True)
    return merged.reshape(labels.shape)


def _fit_gaussians(colours: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the means (k, 3) and covariances (k, 3, 3) of `colours` (n, 3) by `labels` (n,)."""
    areas = np.bincount(labels)

    def compute_label_means(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(labels, column) / areas for column in values.T], 1)

    means = compute_label_means(colours)
    offsets = colours - means[labels]
    return means, np.stack([compute_label_means(offsets * offsets[:, [c]]) for c in range(3)], 1)
