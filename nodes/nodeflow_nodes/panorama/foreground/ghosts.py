"""Detection of ghosts: foreground that is stationary for long enough to be the temporal mode."""

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.panorama.foreground.colour_model import (
    compute_colour_histogram,
    quantize_colours,
)
from nodeflow_nodes.panorama.foreground.temporal_mode import KeyframeStack

_KERNEL_3X3 = np.ones((3, 3), np.uint8)
_MIN_AREA_FRACTION = 0.004  # The minimum area of a ghost, as a fraction of the frame's area.
_MIN_LIKELIHOOD_RATIO = 4  # The likelihood of a ghost's colours, relative to the background.
# A ghost's boundary has a gradient that is higher in the plate than in the keyframe by this many
# intensity levels, along this fraction of its length.
_MIN_GRADIENT_EXCESS, _MIN_BOUNDARY_FRACTION = 8.0, 0.65


def find_ghosts(
    stack: KeyframeStack, images: list[Image], plates: list[Image], motion_masks: list[Matte]
) -> tuple[list[Matte], list[Matte]]:
    """Finds the foreground objects in `plates`: the temporal mode, warped to every keyframe.

    Where a keyframe and its plate differ, the object is in the one that has an edge along the
    whole boundary of the difference. In the other, the background is continuous.

    Returns:
        Two masks per keyframe: where it shows the background behind a ghost, and where it shows
        the object that causes a ghost.
    """
    revealed_masks = list(map(_find_plate_only_objects, images, plates, motion_masks, strict=True))
    ghost_masks = stack.render_views(stack.compute_maximum(revealed_masks), nearest=True)
    object_masks = [
        ghost & ~motion for ghost, motion in zip(ghost_masks, motion_masks, strict=True)
    ]
    if not any(map(cv2.hasNonZero, object_masks)):
        return revealed_masks, object_masks
    # A ghost that touches the moving foreground merges with it, and then includes background.
    # These pixels are removed by colour.
    bin_maps = list(map(quantize_colours, images))
    objects = list(zip(bin_maps, object_masks, strict=True))
    foreground = compute_colour_histogram([bins[mask > 0] for bins, mask in objects])
    background = compute_colour_histogram(
        [
            bins[(ghost | motion) == 0]
            for bins, ghost, motion in zip(bin_maps, ghost_masks, motion_masks, strict=True)
        ]
    )
    is_foreground_colour = foreground > _MIN_LIKELIHOOD_RATIO * background
    return revealed_masks, [mask * is_foreground_colour[bins] for bins, mask in objects]


def _find_plate_only_objects(image: Image, plate: Image, motion_mask: Matte) -> Matte:
    """Returns the components of `motion_mask` whose boundary is an edge in `plate` only."""
    label_count, labels, stats, _ = cv2.connectedComponentsWithStats(motion_mask, ltype=cv2.CV_16U)
    boundary = cv2.morphologyEx(motion_mask, cv2.MORPH_GRADIENT, _KERNEL_3X3) > 0
    boundary_labels = cv2.dilate(labels, _KERNEL_3X3)[boundary].astype(np.intp)
    image_gradient, plate_gradient = (
        cv2.morphologyEx(source, cv2.MORPH_GRADIENT, _KERNEL_3X3)[boundary].max(1)
        for source in (image, plate)
    )
    is_plate_edge = plate_gradient > image_gradient + _MIN_GRADIENT_EXCESS
    boundary_lengths = np.bincount(boundary_labels, None, label_count)
    fractions = np.bincount(boundary_labels, is_plate_edge, label_count) / (boundary_lengths + 1)
    is_ghost = fractions > _MIN_BOUNDARY_FRACTION
    is_ghost &= stats[:, cv2.CC_STAT_AREA] > _MIN_AREA_FRACTION * motion_mask.size
    is_ghost[0] = False
    return np.asarray(np.take(is_ghost * np.uint8(255), np.asarray(labels, np.uint16)))
