"""Operations on the boolean masks of parts (section 4.1, figure 3)."""

import cv2
import numpy as np

from nodeflow import Image, Parts
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, find_bounding_box
from nodeflow_nodes.synopsis.downscale import resize_to_shape

MIN_VISIBLE_ALPHA = 16
"""The matte value above which a part contributes visibly to a pixel."""

# The closing radius, relative to the square root of a mask's area. It is half the width of the
# widest occluding limb.
_CLOSING_RADIUS_FACTOR = 0.25
# The margin that covers a part's motion blur and its matte's error, in frame heights.
_MARGIN = 0.012


def fill_convex_hull(mask: np.ndarray) -> np.ndarray:
    """Returns the convex hull of a boolean mask, as a boolean mask."""
    hull = np.zeros(mask.shape, np.uint8)
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if contours:
        cv2.fillConvexPoly(hull, cv2.convexHull(np.concatenate(contours)), 1)
    return hull.view(bool)


def threshold_difference(first: Image, second: Image, threshold: int) -> np.ndarray:
    """Returns where two images differ by more than `threshold` intensity levels in any channel."""
    return np.asarray(cv2.inRange(cv2.absdiff(first, second), (0,) * 4, (threshold,) * 4) == 0)


def select_connected_components(
    mask: np.ndarray, core: np.ndarray, max_hole_fraction: float
) -> np.ndarray:
    """Returns the components of `mask` that overlap `core`.

    Holes that are smaller than `max_hole_fraction` of the selected area are filled.
    """
    result = np.zeros(mask.shape, bool)
    if not (box := find_bounding_box(mask.view(np.uint8), 1)):
        return result
    label_count, labels = cv2.connectedComponents(mask[box].view(np.uint8), connectivity=4)
    overlaps_core = np.bincount(labels[core[box] & mask[box]], minlength=label_count) > 0
    selected = overlaps_core.take(np.asarray(labels, np.int32))
    _, gaps, stats, _ = cv2.connectedComponentsWithStats((~selected).view(np.uint8), connectivity=4)
    is_hole = stats[:, cv2.CC_STAT_AREA] < max_hole_fraction * np.count_nonzero(selected)
    is_hole[[gaps[0, 0], gaps[-1, -1]]] = False  # The box's margin is not a hole, even if small.
    result[box] = selected | is_hole.take(np.asarray(gaps, np.int32))
    return result


def close_mask(mask: np.ndarray) -> np.ndarray:
    """Fills the concavities that an occluding limb could leave, within the mask's convex hull."""
    radius = max(1, round(_CLOSING_RADIUS_FACTOR * np.sqrt(np.count_nonzero(mask))))
    return np.asarray(erode_mask(dilate_mask(mask, radius), radius) & fill_convex_hull(mask))


def add_margin(mask: np.ndarray) -> np.ndarray:
    """Dilates a part's mask to include its motion blur and the error of its matte."""
    return dilate_mask(mask, max(1, round(_MARGIN * len(mask))))


def compute_cut_out_mask(parts: Parts) -> np.ndarray:
    """Returns the pixels that any cut-out covers, with a margin."""
    mask = np.zeros(parts.image.shape[:2], bool)
    cut_outs = [part for part in parts.parts if not part.is_zone]
    for part in cut_outs:
        mask |= resize_to_shape(part.matte, mask.shape) > MIN_VISIBLE_ALPHA
    return add_margin(mask) if cut_outs else mask
