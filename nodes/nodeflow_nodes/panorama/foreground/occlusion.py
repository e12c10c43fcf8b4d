"""Detection of the regions in which the foreground occludes the background in every keyframe.

Lists of masks have one element per keyframe, in that keyframe's pixels. Single masks are on the
canvas of the `KeyframeStack`.
"""

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.imaging.morphology import select_range
from nodeflow_nodes.panorama.foreground.colour_model import (
    compute_colour_histogram,
    quantize_colours,
)
from nodeflow_nodes.panorama.foreground.temporal_mode import KeyframeStack
from nodeflow_nodes.people.segmentation import is_close_up

_KERNEL_3X3 = np.ones((3, 3), np.uint8)
_MIN_KEYFRAME_COUNT = 6  # Fewer keyframes are insufficient evidence of a permanent occlusion.
# The maximum area, as a fraction of a frame. Larger changes are parallax or illumination.
_MAX_AREA_FRACTION = 0.6

# The hysteresis thresholds of the background weight, out of 255, for occlusion by colour.
_STRONG_FOREGROUND_WEIGHT, _WEAK_FOREGROUND_WEIGHT = 25, 90
_BOUNDARY_WIDTH = 3  # The width, in pixels, of the band along a region's boundary.
_MIN_BOUNDARY_MOTION = 0.1  # Fraction of the boundary that must move, in every keyframe.

# Thresholds for detecting occlusion by people.
# The network output, out of 255, at which a pixel is classified as a person.
_MIN_PERSON_PROBABILITY = 80
_MIN_PERSON_BOUNDARY_MOTION = 0.03  # Fraction of the boundary that must move, on average.

# Parameters for detecting stationary foreground.
_CONTOUR_KERNEL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))  # Closes contour gaps.
# The minimum area of a contour after dilation, as a fraction of the frame's area.
_MIN_CONTOUR_AREA_FRACTION = 0.04
_MIN_SEGMENT_LENGTH = 14  # Pixels. Shorter components of motion are attributed to fine texture.
# The minimum fraction of a contour's moving pixels that must lie in long segments.
_MIN_LONG_SEGMENT_FRACTION = 0.6
# The static interior must cover these fractions of the enclosed region and of a frame.
_MIN_INTERIOR_FRACTION, _MIN_INTERIOR_AREA_FRACTION = 0.25, 0.02
_MIN_LIKELIHOOD_RATIO = 4  # The likelihood of the interior's colours, relative to the background.
_MIN_CONTOUR_MOTION = 0.04  # Fraction of the contour that must move, in the median keyframe.
_MEDIAN_FILTER_SIZE = 5  # Pixels. Removes isolated pixels of the foreground's colours.


def find_occlusions_by_colour(
    stack: KeyframeStack, weights: list[np.ndarray], motion_masks: list[Matte], stationary: Matte
) -> Matte:
    """Finds regions that have foreground colours, and motion at their boundary, in all keyframes.

    Furniture of the same colours has a static boundary in some keyframes, so it stays background.
    The `stationary` foreground is included, except for the margin that its motion reveals.
    `weights` are the keyframes' uint8 background weights.
    """
    max_weights = stack.compute_maximum(weights)
    candidates = cv2.morphologyEx(
        cv2.inRange(max_weights, 1, _WEAK_FOREGROUND_WEIGHT), cv2.MORPH_CLOSE, _KERNEL_3X3
    )
    label_count, components = cv2.connectedComponents(candidates, ltype=cv2.CV_16U)
    labels = np.asarray(components, np.uint16)
    seeds = cv2.erode(cv2.inRange(max_weights, 1, _STRONG_FOREGROUND_WEIGHT), _KERNEL_3X3)
    is_occluded = np.bincount(labels[seeds > 0], minlength=label_count) > 0
    is_occluded &= np.bincount(labels.ravel()) < _MAX_AREA_FRACTION * motion_masks[0].size
    is_occluded[0] = False
    if is_occluded.any():
        boundaries = cv2.dilate(labels, _KERNEL_3X3, iterations=_BOUNDARY_WIDTH) * (labels == 0)
        motion = _measure_motion_fractions(stack, boundaries, label_count, motion_masks)
        is_occluded &= np.nanmin(motion, 0) > _MIN_BOUNDARY_MOTION
        is_occluded &= np.isfinite(motion).sum(0) >= _MIN_KEYFRAME_COUNT
    eroded = cv2.erode(stationary, _KERNEL_3X3, iterations=_BOUNDARY_WIDTH)
    interior = eroded | (stationary & (candidates | ~stack.compute_maximum(motion_masks)))
    occluded = np.take(is_occluded * np.uint8(255), labels)
    return np.asarray(cv2.dilate(occluded, _KERNEL_3X3) | interior)


def find_occlusions_by_people(
    stack: KeyframeStack, person_masks: list[Matte], motion_masks: list[Matte]
) -> Matte:
    """Finds regions in which the network detects a person in all keyframes that cover them.

    The network also responds to some furniture, so a region requires either a close-up or motion
    at its boundary.
    """
    dilated = [cv2.dilate(mask, _KERNEL_3X3, iterations=2) for mask in person_masks]
    # A pixel is background if it has no person and is consistent with the other keyframes.
    background = stack.compute_maximum(
        [~(person | motion) for person, motion in zip(dilated, motion_masks, strict=True)]
    )
    occluded = select_range(background, 0, 255 - _MIN_PERSON_PROBABILITY)
    occluded &= select_range(stack.compute_maximum(dilated), _MIN_PERSON_PROBABILITY)
    if len(person_masks) == 1 or any(map(is_close_up, person_masks)):
        return occluded
    label_count, labels = cv2.connectedComponents(
        cv2.dilate(occluded, _KERNEL_3X3, iterations=2), ltype=cv2.CV_16U
    )
    labels = np.asarray(labels, np.uint16)
    motion = _measure_motion_fractions(stack, labels * (occluded == 0), label_count, motion_masks)
    has_motion = np.nan_to_num(motion).mean(0) > _MIN_PERSON_BOUNDARY_MOTION
    return np.asarray(occluded * has_motion.take(labels))


def find_stationary_foreground(
    stack: KeyframeStack, mode_image: Image, motion_masks: list[Matte]
) -> Matte:
    """Finds foreground that moves only along its contour, such as a person in a video call.

    The contour must be closed or end at the frame's bottom edge, move in the majority of the
    keyframes, and enclose colours that are rare outside it in `mode_image`.
    """
    result = np.zeros(mode_image.shape[:2], np.uint8)
    frame_area = motion_masks[0].size
    in_view = stack.compute_maximum([np.ones_like(mask) for mask in motion_masks]) > 0
    motion = stack.compute_maximum(motion_masks)
    long_segments = _remove_short_components(motion)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(motion, _CONTOUR_KERNEL))
    is_large = stats[1:, cv2.CC_STAT_AREA] > _MIN_CONTOUR_AREA_FRACTION * frame_area
    for label in np.flatnonzero(is_large) + 1:
        contour = labels == label
        if long_segments[contour].sum() < _MIN_LONG_SEGMENT_FRACTION * motion[contour].sum():
            continue
        body = cv2.erode(_fill_contour(contour, in_view), _CONTOUR_KERNEL) > 0
        interior, body_area = body & (motion == 0) & in_view, (body & in_view).sum()
        min_area = max(_MIN_INTERIOR_FRACTION * body_area, _MIN_INTERIOR_AREA_FRACTION * frame_area)
        if interior.sum() < min_area or body_area > _MAX_AREA_FRACTION * frame_area:
            continue
        bins = quantize_colours(mode_image)
        below_body = np.logical_or.accumulate(body)
        foreground_histogram = compute_colour_histogram([bins[interior]])
        background_histogram = compute_colour_histogram([bins[in_view & ~below_body]])
        ratios = (foreground_histogram / background_histogram)[bins]
        has_distinct_colours = np.median(ratios[interior]) > _MIN_LIKELIHOOD_RATIO
        if has_distinct_colours and _is_moving(stack, contour & (motion > 0), motion_masks):
            # The lower body can be entirely static, so extend downwards through similar colours.
            extended = body | (below_body & ((ratios > 1) | ~in_view))
            # The top of a head that moves only horizontally is also static.
            near_body = cv2.dilate(body.view(np.uint8), _CONTOUR_KERNEL) > 0
            extended |= near_body & (ratios > _MIN_LIKELIHOOD_RATIO) & (motion == 0)
            filtered = cv2.medianBlur(extended.view(np.uint8), _MEDIAN_FILTER_SIZE)
            _, components = cv2.connectedComponents(filtered)
            result[body | np.isin(components, components[interior & (components > 0)])] = 255
    return result


def _is_moving(stack: KeyframeStack, contour: np.ndarray, motion_masks: list[Matte]) -> bool:
    """Returns whether `contour` is in view in enough keyframes, and has enough median motion."""
    motion = _measure_motion_fractions(stack, contour.view(np.uint8), 2, motion_masks)[:, 1]
    has_enough_views = np.isfinite(motion).sum() >= max(_MIN_KEYFRAME_COUNT, len(motion_masks) / 2)
    return bool(has_enough_views and np.nanmedian(motion) > _MIN_CONTOUR_MOTION)


def _remove_short_components(mask: Matte) -> Matte:
    """Removes the small components that fine texture causes, which could form a false contour."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
    is_long = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(1) >= _MIN_SEGMENT_LENGTH
    return np.asarray(mask * is_long.take(np.asarray(labels, np.int32)))


def _fill_contour(contour: np.ndarray, in_view: np.ndarray) -> Matte:
    """Returns `contour` and all pixels that it disconnects from the view's top and sides."""
    below_view = ~in_view & np.logical_or.accumulate(in_view)
    barrier = contour | (below_view & contour.any(0))
    padded = np.pad(barrier, ((1, 0), (1, 1))).astype(np.uint8)
    exterior_label = 2
    cv2.floodFill(padded, None, (0, 0), (exterior_label,))
    return np.asarray((padded[1:, 1:-1] != exterior_label) * np.uint8(255))


def _measure_motion_fractions(
    stack: KeyframeStack, labels: np.ndarray, label_count: int, motion_masks: list[Matte]
) -> np.ndarray:
    """Returns the moving fraction of every label's area, with shape (keyframes, label_count).

    An entry is NaN if the label has less than half of its largest visible area in that keyframe.
    """
    views = stack.render_views(labels, nearest=True)
    areas = np.array([np.bincount(view[view > 0], minlength=label_count) for view in views])
    moving_areas = [
        np.bincount(view[mask > 0], minlength=label_count)
        for view, mask in zip(views, motion_masks, strict=True)
    ]
    return np.where(2 * areas >= areas.max(0), moving_areas / (areas + 1), np.nan)
