"""Distances from masks, in pixels."""

import cv2
import numpy as np

from nodeflow import Field, Image, Matte, kernel

_COLOUR_COST = 0.03  # Pixels of path length per intensity level, summed over the channels.
_OUTSIDE_COST = 30.0  # Pixels of path length per step outside the mask.
_SCAN_COUNT = 6  # Raster scans. A path can reverse its direction once per scan.


def convert_to_mask(condition: np.ndarray) -> Matte:
    """Returns 255 where `condition` is true, and 0 elsewhere."""
    return np.asarray(condition * np.uint8(255))


def measure_distance(mask: Matte) -> Field:
    """Returns each pixel's distance from `mask`, which is finite even if `mask` is empty."""
    return np.asarray(np.minimum(cv2.distanceTransform(~mask, cv2.DIST_L2, 3), sum(mask.shape)))


def measure_signed_distance(mask: Matte) -> Field:
    """Returns the distance from the boundary of `mask`, which is negative outside."""
    return np.asarray(measure_distance(~mask) - measure_distance(mask))


def measure_geodesic_distance(image: Image, mask: Matte, source: Matte) -> Field:
    """Returns the geodesic distance from `source`. Colour edges and pixels off `mask` add cost."""
    step_costs = np.where(mask, np.float32(1), np.float32(_OUTSIDE_COST))
    distance = np.where(source, np.float32(0), np.float32(1e6))
    _relax_distances(distance, step_costs, image.astype(np.float32))
    return distance


@kernel
def _relax_distances(distance: Field, step_costs: Field, image: np.ndarray) -> None:
    height, width = distance.shape
    for scan in range(_SCAN_COUNT):
        step = -1 if scan % 2 else 1
        for y in range(height) if step > 0 else range(height - 1, -1, -1):
            for x in range(width) if step > 0 else range(width - 1, -1, -1):
                for v, u in (y - step, x), (y, x - step):
                    if 0 <= v < height and 0 <= u < width:
                        cost = distance[v, u] + step_costs[y, x]
                        for c in range(3):
                            cost += _COLOUR_COST * abs(image[y, x, c] - image[v, u, c])
                        distance[y, x] = min(distance[y, x], cost)
