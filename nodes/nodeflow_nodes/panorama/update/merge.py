"""Merging of two panoramas that share a coordinate system."""

import math
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Image, Landmarks, Panorama, Plate, node
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.gain_field import estimate_gain_field
from nodeflow_nodes.imaging.inpaint import inpaint_image
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size, resample_image
from nodeflow_nodes.panorama.compositing.canvas import CANVAS_MARGIN, create_canvas

_GAIN_CELL_SIZE = 16  # Pixels. The gain between the panoramas is measured on cells of this size.
_FIXED_POINT_ONE = 128  # A factor of 1 in 8-bit fixed point.
_ROUNDING_MARGIN = 0.01  # Pixels. Prevents rounding errors from adding a row or a column.


@node(keywords=("merge", "union", "stitch"))
def extend_panorama(panorama: Panorama, addition: Panorama) -> Panorama:
    """Fills the unobserved and occluded regions of a panorama from a second panorama.

    The gain between the two is measured in their overlap and extrapolated smoothly over the
    addition, so that there is no visible seam.

    Args:
        panorama: The background panorama. Its observed pixels are kept.
        addition: The panorama to merge into it, in the same coordinate system.
    """
    canvas = _create_union_canvas(panorama, addition)
    image, visibility = _warp_to_canvas(panorama, canvas)
    added_image, added_visibility = _warp_to_canvas(addition, canvas)
    is_new = added_visibility > visibility
    if not is_new.any():
        return panorama
    added_image = _match_exposure(added_image, image, (visibility & added_visibility) == Plate.SEEN)
    visibility = np.maximum(visibility, added_visibility)
    image = cv2.copyTo(added_image, is_new.view(np.uint8), image)
    image = inpaint_image(image, visibility == Plate.SEEN)
    existing, added = panorama.landmarks, addition.landmarks
    x, y = canvas.points(added.rays).round().astype(int).T
    is_new_landmark = is_new[y.clip(0, canvas.size[1] - 1), x % canvas.size[0]]
    landmarks = Landmarks(
        np.concatenate([existing.rays, added.rays[is_new_landmark]]),
        np.concatenate([existing.descriptors, added.descriptors[is_new_landmark]]),
    )
    return replace(
        canvas, image=image, known=visibility, vignetting=panorama.vignetting, landmarks=landmarks
    )


def _create_union_canvas(panorama: Panorama, addition: Panorama) -> Panorama:
    """Creates a common canvas on the pixel grid of `panorama`, which avoids resampling it."""
    scale, corner = panorama.scale, np.array(panorama.corner)
    start = (addition.corner - corner) * scale
    end = start + np.array(addition.size) * (scale / addition.scale)
    union_start, union_end = np.minimum(0, start.round()), np.maximum(panorama.size, end.round())
    west, top = corner + (union_start + CANVAS_MARGIN) / scale
    east, bottom = corner + (union_end - CANVAS_MARGIN - _ROUNDING_MARGIN) / scale
    if panorama.wraps:
        west, east = -math.pi, math.pi - _ROUNDING_MARGIN / scale
    return create_canvas(west, east, top, bottom, scale, panorama.home)


def _warp_to_canvas(panorama: Panorama, canvas: Panorama) -> tuple[Image, np.ndarray]:
    """Returns `panorama.image` and `panorama.known`, resampled to the pixels of `canvas`."""
    ratio = canvas.scale / panorama.scale
    x, y = np.subtract(panorama.corner, canvas.corner) * canvas.scale + (ratio - 1) / 2
    matrix = np.array([[ratio, 0, x], [0, ratio, y]])
    image = cv2.warpAffine(
        panorama.image, matrix, canvas.size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return image, cv2.warpAffine(panorama.known, matrix, canvas.size, flags=cv2.INTER_NEAREST)


def _match_exposure(image: Image, reference: Image, overlap: np.ndarray) -> Image:
    """Applies a global gain and a gain field to `image`, to match `reference` in `overlap`."""
    visibility = overlap * np.uint8(Plate.SEEN)
    cell_count = overlap.size / _GAIN_CELL_SIZE**2
    cells = (downscale_image_by_factor(a, _GAIN_CELL_SIZE) for a in (reference, image, visibility))
    image = cv2.transform(image, np.diag(estimate_gain(*cells)))
    gain_field = estimate_gain_field(reference, image, visibility, cell_count)
    is_measured = resample_image(visibility, get_size(gain_field)) == Plate.SEEN
    if is_measured.any():  # The gain at the seam is extrapolated over the new region.
        gain_field = inpaint_image(gain_field, is_measured)
    factors = cv2.resize(cv2.convertScaleAbs(gain_field, alpha=_FIXED_POINT_ONE), get_size(image))
    return cv2.multiply(image, factors, scale=1 / _FIXED_POINT_ONE)
