"""Stroboscopic images: the panorama with copies of the foreground along its trajectory."""

import numpy as np

from nodeflow import Clip, Image, Panorama, Plate, node
from nodeflow_nodes.effects.billboard import find_enclosing_box
from nodeflow_nodes.effects.subject_snapshot import Snapshot
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.layers import composite_premultiplied_layer
from nodeflow_nodes.imaging.morphology import Box
from nodeflow_nodes.imaging.resize import get_size

_OVERSAMPLING = 1.4  # Billboard pixels per panorama pixel, along each axis.
# An outer row or column is cropped if its observed fraction, relative to the maximum, is below this
# ratio.
_MIN_OBSERVED_RATIO = 0.93


@node(keywords=("chronophotography", "action sequence", "multiple exposure", "stroboscopic"))
def strobe_panorama(
    snapshots: Clip[Snapshot], panorama: Panorama, *, overlap: Fraction = 0.05
) -> Image:
    """Composites copies of the foreground from a whole clip onto the panorama, as one still image.

    Args:
        snapshots: The foreground, matte and camera pose of every frame.
        panorama: The background panorama.
        overlap: The maximum fraction of a new copy's area that can overlap earlier copies.
    """
    len(snapshots)  # Raises an error for an unbounded source.
    result, occupied_mask = panorama.image.copy(), np.zeros(panorama.size[::-1], bool)
    for snapshot in snapshots:
        layers = _project_onto_panorama(snapshot, panorama)
        masks = [(box, layer[..., 3] > 127) for box, layer in layers]
        area = sum(np.count_nonzero(mask) for _, mask in masks)
        overlap_area = sum(np.count_nonzero(occupied_mask[box] & mask) for box, mask in masks)
        if area and overlap_area <= overlap * area:
            for box, layer in layers:
                composite_premultiplied_layer(result, layer, box)
            for box, mask in masks:
                occupied_mask[box] |= mask
    return _crop_unobserved_border(result, panorama.known != Plate.UNSEEN, occupied_mask)


def _project_onto_panorama(snapshot: Snapshot, panorama: Panorama) -> list[tuple[Box, Image]]:
    """Returns the foreground as (box, premultiplied RGBA) pairs: two if it crosses the seam."""
    focal_pixels = snapshot.pose.focal * np.hypot(*get_size(snapshot.foreground))
    if not (billboard := snapshot.create_billboard(focal_pixels / panorama.scale / _OVERSAMPLING)):
        return []
    boundary = panorama.points(billboard.boundary_rays, billboard.boundary_rays.mean(0))
    periods = (-1, 0, 1) if panorama.wraps else (0,)
    boxes = (
        find_enclosing_box(boundary + np.array([period * panorama.size[0], 0]), panorama.size)
        for period in periods
    )
    return [(box, billboard.warp_to_box(panorama.rays, box)) for box in boxes if box]


def _crop_unobserved_border(
    image: Image, observed_mask: np.ndarray, foreground_mask: np.ndarray
) -> Image:
    """Removes the outer rows and columns that are partly unobserved and contain no foreground."""

    def find_retained_range(axis: int) -> slice:
        observed_fraction = observed_mask.mean(axis)
        is_observed = observed_fraction >= _MIN_OBSERVED_RATIO * observed_fraction.max()
        indices = np.flatnonzero(is_observed | foreground_mask.any(axis))
        return slice(indices[0], indices[-1] + 1)

    return np.ascontiguousarray(image[find_retained_range(1), find_retained_range(0)])
