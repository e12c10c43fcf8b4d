"""Compositing of zones and cut-outs into an output frame."""

import cv2
import numpy as np

from nodeflow import Image, Parts, Plate, node
from nodeflow_nodes.shots import restore_foreground
from nodeflow_nodes.synopsis.compositing.gather import Assembled
from nodeflow_nodes.synopsis.compositing.layers import Layers
from nodeflow_nodes.synopsis.compositing.shadows import find_cut_out_shadows
from nodeflow_nodes.synopsis.downscale import resize_to_shape
from nodeflow_nodes.synopsis.exposure import match_exposure
from nodeflow_nodes.synopsis.masks import compute_cut_out_mask

# The feather radius of the plate region that replaces a cut-out, in frame heights.
_FEATHER_RADIUS = 0.004


@node(keywords=("blend", "merge"))
def composite_parts(assembled: Assembled, layers: Layers, plate: Plate) -> Image:
    """Blends the zones from their source frames at one exposure, and draws the cut-outs on top.

    Args:
        assembled: From `gather_parts`.
        layers: From `place_parts`.
        plate: From `clean_plate`. It is visible wherever no part is.
    """
    image = _blend_zones(assembled, plate)
    if layers.shadow is not None:
        light = 1 - resize_to_shape(layers.shadow, image.shape)
        channels = [light, light, light, np.ones_like(light)][: image.shape[2]]
        image = cv2.multiply(image, cv2.merge(channels), dtype=cv2.CV_8U)
    # Adjacent parts cover disjoint areas of a pixel. The over operator would leave a thin seam.
    uncovered = np.ones(image.shape[:2], np.float32)
    background = image.copy() if layers.layers else image
    for layer in reversed(layers.layers):
        box = layer.box
        coverage = np.minimum(layer.alpha, uncovered[box])
        uncovered[box] -= coverage
        weights = cv2.merge([coverage] * image.shape[2])
        difference = cv2.subtract(layer.colours, background[box], dtype=cv2.CV_32F)
        image[box] = cv2.add(image[box], difference * weights, dtype=cv2.CV_8U)
    if assembled.full_frame is None:
        return image
    return restore_foreground(assembled.full_frame, image, assembled.shot)


def _blend_zones(assembled: Assembled, plate: Plate) -> Image:
    by_frame: dict[int, tuple[Parts, np.ndarray]] = {}
    for k, (frame, source) in enumerate(zip(assembled.frames, assembled.sources, strict=True)):
        if (part := source.parts[k]).is_zone and part.matte.any():
            previous_weights = by_frame[frame][1] if frame in by_frame else 0
            by_frame[frame] = source, part.matte.astype(np.float32) + previous_weights
    if not by_frame:
        return plate.image.copy()
    (source, total_weights), *remaining = by_frame.values()
    image = _remove_cut_outs(source, plate)
    for source, weights in remaining:
        total_weights = total_weights + weights
        opacity = resize_to_shape(weights / np.maximum(total_weights, 1), image.shape)
        zone = match_exposure(_remove_cut_outs(source, plate), image)
        image = cv2.blendLinear(zone, image, opacity, 1 - opacity)
    return image if remaining else image.copy()


def _remove_cut_outs(source: Parts, plate: Plate) -> Image:
    """Replaces a source frame's cut-outs and their shadows by the plate, so none appears twice."""
    if all(part.is_zone for part in source.parts):
        return source.image
    kernel_size = 2 * round(_FEATHER_RADIUS * len(source.image)) + 1
    mask = compute_cut_out_mask(source)
    for shadow in find_cut_out_shadows(source, plate.image).values():
        mask |= resize_to_shape(shadow, mask.shape) > 0
    opacity = cv2.blur(mask.astype(np.float32), (kernel_size, kernel_size))
    background = match_exposure(plate.image, source.image)
    return cv2.blendLinear(background, source.image, opacity, 1 - opacity)
