"""Equation 12: labels the undecided pixels of small watershed segments as foreground."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Field, Range, kernel, node


@node(output="data_term", keywords=("watershed", "superpixels"))
def fill_holes(
    data_term: Field,
    gradient: Field,
    *,
    threshold: Annotated[float, Range(0, 20)] = 0.6,
    largest: Annotated[float, Range(0, 1)] = 0.03,
    share: Annotated[float, Range(0, 1)] = 0.2,
) -> Field:
    """Labels undecided pixels as foreground if they lie in a small foreground segment.

    After attenuation, the background is one large watershed basin, and the foreground consists of
    many small ones. Equation 12: a small segment is foreground if `epsilon`, the fraction of its
    pixels with a positive data term, exceeds a threshold.

    Args:
        data_term: The data term, with 0 at undecided pixels.
        gradient: The attenuated gradient, at the same size.
        threshold: The gradient magnitude below which a pixel belongs to a flat region.
        largest: The maximum area of a segment to fill, as a fraction of the frame.
        share: The minimum epsilon: the fraction of a segment that must be foreground already.
    """
    labels = _compute_watershed(gradient, threshold)
    areas = np.bincount(labels.ravel())
    foreground_areas = np.bincount(labels[data_term > 0], minlength=len(areas))
    is_foreground = (areas < largest * labels.size) & (foreground_areas > share * areas)
    return np.where(is_foreground[labels] & (data_term == 0), np.float32(1), data_term)


def _compute_watershed(gradient: Field, threshold: float) -> np.ndarray:
    """Returns the int32 basin labels of the rain-falling watershed transform of `gradient`."""
    label_count, flat_regions = cv2.connectedComponents((gradient < threshold).view(np.uint8))
    return _label_basins(np.array(gradient), flat_regions, label_count)


@kernel
def _label_basins(gradient: np.ndarray, labels: np.ndarray, label_count: int) -> np.ndarray:
    """Fills the zeros of `labels` in place, by steepest descent to a label or a local minimum."""
    rows, columns = gradient.shape
    path = np.empty((gradient.size, 2), np.int32)
    for start_index in range(gradient.size):
        y, x = start_index // columns, start_index % columns
        path_length = 0
        while not labels[y, x]:
            path[path_length, 0], path[path_length, 1] = y, x
            path_length += 1
            lowest_y, lowest_x = y, x
            for v in range(max(y - 1, 0), min(y + 2, rows)):
                for u in range(max(x - 1, 0), min(x + 2, columns)):
                    if gradient[v, u] < gradient[lowest_y, lowest_x]:
                        lowest_y, lowest_x = v, u
            if lowest_y == y and lowest_x == x:
                labels[y, x] = label_count
                label_count += 1
            y, x = lowest_y, lowest_x
        for n in range(path_length):
            labels[path[n, 0], path[n, 1]] = labels[y, x]
    return labels
