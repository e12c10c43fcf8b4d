"""Background estimation and subtraction for a moving body that never leaves the frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, find_bounding_box
from nodeflow_nodes.synopsis.background_estimation import estimate_background
from nodeflow_nodes.synopsis.downscale import downscale_image_to_side, resize_to_shape
from nodeflow_nodes.synopsis.masks import select_connected_components, threshold_difference
from nodeflow_nodes.synopsis.partition.colour_model import compute_bins, compute_log_odds
from nodeflow_nodes.synopsis.partition.similarity_tracking import unwarp_image, warp_image

_ANALYSIS_SIDE = 360  # Motion is segmented at an area of `_ANALYSIS_SIDE`**2 pixels.
# The minimum displacement that reveals the body's contour, in pixels at the analysis size.
_MIN_DISPLACEMENT = 2.5
# The width of the band around the body that motion cannot classify, in pixels at the analysis size.
_FRINGE_WIDTH = 7
_NOISE_THRESHOLD, _EDGE_THRESHOLD, _FOREGROUND_THRESHOLD = 14, 24, 28  # Intensity levels.
# Fraction of the frame. A smaller static region is part of the body.
_MIN_BACKGROUND_FRACTION = 0.08
# The largest hole that is filled, as a fraction of the silhouette's area.
_MAX_HOLE_FRACTION = 0.004
_SURROUND_RADIUS = 10  # Pixels around the silhouette in which missed foreground is counted.


@dataclass(frozen=True, eq=False)
class BackgroundModel:
    """The background behind a body.

    Attributes:
        image: The background, inpainted where it was never observed.
        occlusion: 0 where it was observed, 255 where the body always is, and 128 on the fringe.
        log_odds: For each colour bin, the log odds of the body against its surroundings.
    """

    image: Image
    occlusion: np.ndarray
    log_odds: np.ndarray

    def resize_to_shape(self, shape: tuple[int, ...]) -> BackgroundModel:
        image, occlusion = (resize_to_shape(array, shape) for array in (self.image, self.occlusion))
        return BackgroundModel(image, occlusion, self.log_odds)

    def segment_silhouette(self, image: Image, core: np.ndarray) -> np.ndarray:
        """Returns the boolean mask of the body in `image`. `core` is a region inside the body."""
        mask = threshold_difference(image, self.image, _FOREGROUND_THRESHOLD)
        if box := find_bounding_box(self.occlusion):
            has_body_colour = cv2.blur(self.log_odds.take(compute_bins(image[box])), (3, 3)) > 0
            mask[box] = np.where(self.occlusion[box], mask[box] & has_body_colour, mask[box])
            mask[box] |= self.occlusion[box] == 255
        mask = cv2.medianBlur(mask.view(np.uint8), 3).view(bool)
        return select_connected_components(mask | core, core, _MAX_HOLE_FRACTION)

    def measure_uncertainty(self, image: Image, silhouette: np.ndarray) -> float:
        """Returns the number of pixels near the threshold, relative to the silhouette's area."""
        is_strong = threshold_difference(image, self.image, _FOREGROUND_THRESHOLD * 3 // 2)
        is_weak = threshold_difference(image, self.image, _FOREGROUND_THRESHOLD * 2 // 3)
        surround = dilate_mask(silhouette, _SURROUND_RADIUS) & ~dilate_mask(silhouette, 2)
        is_uncertain = (erode_mask(silhouette, 2) & ~is_strong) | (surround & is_weak)
        is_uncertain &= self.occlusion == 0
        return int(np.count_nonzero(is_uncertain)) / max(1, int(np.count_nonzero(silhouette)))


def fit_background_model(
    images: Sequence[Image], transforms: np.ndarray, core: np.ndarray
) -> BackgroundModel | None:
    """Estimates the background; None if less than half of it is ever visible.

    Args:
        images: Sampled frames.
        transforms: The body's transform in each of them.
        core: A float32 mask of pixels on the body in the first frame.
    """
    frames = [cv2.blur(downscale_image_to_side(image, _ANALYSIS_SIDE), (3, 3)) for image in images]
    shape, core = images[0].shape, resize_to_shape(core, frames[0].shape)
    centroid = np.r_[np.argwhere(core).mean(0)[::-1] / len(core), 1]
    positions = transforms @ centroid * len(core)
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    motion_masks = []
    for n, image in enumerate(frames):
        displaced = np.flatnonzero(distances[n] >= min(_MIN_DISPLACEMENT, distances[n].max()))
        other = displaced[abs(displaced - n).argmin()]
        aligned = warp_image(unwarp_image(frames[other], transforms[other]), transforms[n])
        mask = _segment_motion(image, frames[other], aligned, warp_image(core, transforms[n]) > 0.5)
        motion_masks.append(dilate_mask(mask, 1).astype(np.float32))
    # The mean mask closes gaps in single frames, which would add the body to the background.
    mean_mask = np.mean(list(map(unwarp_image, motion_masks, transforms, strict=True)), 0)
    masks = [
        resize_to_shape(np.maximum(mask, warp_image(mean_mask, transform)), shape) > 0.5
        for mask, transform in zip(motion_masks, transforms, strict=True)
    ]
    fringe_width = round(_FRINGE_WIDTH * shape[0] / len(core))
    initial = _build_model(images, masks, fringe_width)
    if initial is None:
        return None
    # Background that a limb has just revealed also changed. The colour model reclassifies it.
    initial = replace(initial, occlusion=np.minimum(initial.occlusion, 128))
    cores = (resize_to_shape(warp_image(core, transform), shape) > 0.5 for transform in transforms)
    silhouettes = map(initial.segment_silhouette, images, cores, strict=True)
    return _build_model(images, [dilate_mask(mask, 2) for mask in silhouettes], fringe_width)


def _build_model(
    images: Sequence[Image], masks: list[np.ndarray], fringe_width: int
) -> BackgroundModel | None:
    """Builds the model from `masks` that extend up to `fringe_width` pixels beyond the body."""
    plate, is_observed = estimate_background(zip(images, np.logical_not(masks), strict=True))
    if is_observed.mean() < 0.5:
        return None
    body_bins = [
        compute_bins(image)[erode_mask(mask, fringe_width)]
        for image, mask in zip(images, masks, strict=True)
    ]
    is_occluded = ~is_observed
    surround_bins = compute_bins(plate)[is_observed & dilate_mask(is_occluded, 3 * fringe_width)]
    occlusion = is_occluded * np.uint8(128) + erode_mask(is_occluded, fringe_width) * np.uint8(127)
    log_odds = compute_log_odds(np.concatenate(body_bins), surround_bins)
    return BackgroundModel(plate, occlusion, log_odds)


def _segment_motion(image: Image, other: Image, aligned: Image, core: np.ndarray) -> np.ndarray:
    """Returns the region that is connected to `core` and enclosed by changed pixels.

    `other` is a frame in which the body is displaced, and `aligned` is `other` warped onto `image`.
    """
    # An edge that moves along its own direction causes no change, but still bounds the body.
    edges = threshold_difference(dilate_mask(image, 1), erode_mask(image, 1), _EDGE_THRESHOLD)
    body_edges = edges & ~dilate_mask(threshold_difference(image, aligned, _EDGE_THRESHOLD), 2)
    is_changed = threshold_difference(image, other, _NOISE_THRESHOLD)
    boundary = dilate_mask(is_changed | body_edges, 1) | core
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        (~boundary).view(np.uint8), connectivity=4
    )
    is_small = stats[:, cv2.CC_STAT_AREA] < _MIN_BACKGROUND_FRACTION * boundary.size
    enclosed = dilate_mask(erode_mask(boundary | is_small[labels], 3), 3)
    return select_connected_components(enclosed | core, core, max_hole_fraction=0)
