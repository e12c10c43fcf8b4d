"""Weighted blending of the keyframes into a spherical mosaic."""

import math
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Clip, Image, Landmarks, Panorama, Plate, kernel, node, parallel_map
from nodeflow_nodes.imaging.inpaint import inpaint_image
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.compositing.canvas import (
    OUT_OF_VIEW_COORDINATE,
    Tile,
    create_canvas_for_views,
    iterate_tiles,
)
from nodeflow_nodes.panorama.compositing.exposure import Exposure
from nodeflow_nodes.panorama.foreground.rejection import KeyframeWeights
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras

_SCALE_QUANTILE = 0.75  # The mosaic's resolution is this quantile of the keyframes' resolutions.
# The exponent of the feathering window, per pixel of median reprojection error, and its maximum.
_FEATHER_EXPONENT_PER_PIXEL, _MAX_FEATHER_EXPONENT = 3, 12
# The exponent of the background weight, which suppresses pixels that are partly foreground.
_BACKGROUND_EXPONENT = 4
_OCCLUSION_THRESHOLD = 127  # A pixel whose occlusion value exceeds this, out of 255, is occluded.
# The weight floor. It is positive, so that a region covered by a single keyframe is filled.
_MIN_WEIGHT = 1e-30
# A keyframe is not warped if its normalized weight is below this in the whole tile.
_MIN_CONTRIBUTION = 0.02
# Compensates, on average, for the blur of the bilinear interpolation that renders the mosaic.
_SHARPENING_KERNEL = np.array([-1 / 12, 7 / 6, -1 / 12])


@node(keywords=("stitch", "feather", "composite", "equirectangular"))
def blend_mosaic(
    keyframes: Clip[Image],
    cameras: Cameras,
    exposure: Exposure,
    trust: KeyframeWeights,
    landmarks: Landmarks,
) -> Panorama:
    """Blends the keyframes into a spherical mosaic at their resolution.

    `M = sum w_k I_k / (g_k V) / sum w_k`. The weight w is the background weight times a feathering
    window that peaks at the frame's centre. If the keyframes align to within a pixel, the window
    is wide, which averages out noise. With parallax it is narrow, which avoids ghosts.

    Args:
        keyframes: The keyframe images I.
        cameras: The keyframes' poses.
        exposure: The keyframes' gains g.
        trust: The keyframes' background weights and gain fields V, from `reject_movers`.
        landmarks: The reference features to store in the panorama.
    """
    indices = list(cameras.poses)
    images = [np.ascontiguousarray(keyframes[index][..., :3]) for index in indices]
    views = list(zip(cameras.poses.values(), map(get_size, images), strict=True))
    scales = [pose.focal * math.hypot(*size) for pose, size in views]
    first_pose, first_size = views[0]
    canvas = create_canvas_for_views(views, float(np.quantile(scales, _SCALE_QUANTILE)), first_pose)
    exponent = _FEATHER_EXPONENT_PER_PIXEL * cameras.error * math.hypot(*first_size)
    exponent = float(np.clip(exponent, 1, _MAX_FEATHER_EXPONENT))
    weight_maps = [_compute_weight_map(trust, index, exponent) for index in indices]
    inverse_gains = [(1 / exposure.gains[index]).astype(np.float32) for index in indices]

    def blend_tile(tile: Tile) -> None:
        sums = np.zeros((*tile.size[::-1], 5), np.float32)
        for i in _select_contributing_views(tile, weight_maps, images):
            points = tile.compute_remap_table(i)
            colours = cv2.remap(
                images[i], points, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
            _accumulate_keyframe(
                sums, colours, points, weight_maps[i], inverse_gains[i], get_size(images[i])
            )
        weights = sums[..., 3]
        means = sums / np.maximum(weights, _MIN_WEIGHT)[..., None]
        canvas.image[tile.region] = cv2.convertScaleAbs(means[..., :3])
        visibility = np.where(means[..., 4] > 0.5, np.uint8(Plate.COVERED), np.uint8(Plate.SEEN))
        canvas.known[tile.region] = visibility * (weights > 0)

    parallel_map(blend_tile, iterate_tiles(canvas, views))
    image = inpaint_image(canvas.image, canvas.known == Plate.SEEN)
    image = cv2.sepFilter2D(image, -1, _SHARPENING_KERNEL, _SHARPENING_KERNEL)
    return replace(canvas, image=image, vignetting=exposure.vignetting, landmarks=landmarks)


def _compute_weight_map(
    keyframe_weights: KeyframeWeights, index: int, feather_exponent: float
) -> np.ndarray:
    """Returns a low-resolution float32 map of weight, weight / gain, and weight where occluded."""
    background = keyframe_weights.background[index] / np.float32(255)
    y, x = (np.sin(np.pi * (np.arange(side) + 0.5) / side) for side in background.shape)
    window = (y[:, None] * x) ** feather_exponent
    weights = np.maximum(window * (background**_BACKGROUND_EXPONENT + 1e-8), _MIN_WEIGHT)
    is_occluded = keyframe_weights.occlusion[index] > _OCCLUSION_THRESHOLD
    channels = weights, weights / keyframe_weights.gain_fields[index], weights * is_occluded
    return np.dstack(channels).astype(np.float32)


def _select_contributing_views(
    tile: Tile, weight_maps: list[np.ndarray], images: list[Image]
) -> list[int]:
    """Returns the indices of the tile's views, except those with a negligible weight in it."""
    weights = []
    for i, grid in tile.grids.items():
        points = grid.points * (weight_maps[i].shape[1] / images[i].shape[1])
        points = cv2.patchNaNs(points, OUT_OF_VIEW_COORDINATE)
        weights.append(cv2.remap(weight_maps[i], points, None, cv2.INTER_LINEAR)[..., 0])
    contributions = (weights / (np.sum(weights, 0) + _MIN_WEIGHT)).max((1, 2))
    threshold = min(_MIN_CONTRIBUTION, 0.5 / len(contributions))
    return [
        i
        for i, contribution in zip(tile.grids, contributions, strict=True)
        if not 0 < contribution < threshold
    ]


@kernel
def _accumulate_keyframe(
    sums: np.ndarray,
    colours: np.ndarray,
    points: np.ndarray,
    weight_map: np.ndarray,
    inverse_gain: np.ndarray,
    size: tuple[int, int],
) -> None:
    """Adds one warped keyframe to a tile's `sums`, in place.

    The five channels of `sums` are the weighted RGB, the weight, and the weight where occluded.
    `points` are the tile's pixel coordinates in the keyframe, whose (width, height) is `size`.
    """
    rows, columns, _ = weight_map.shape
    scale_x, scale_y = columns / size[0], rows / size[1]
    for y in range(sums.shape[0]):
        for x in range(sums.shape[1]):
            px, py = points[y, x, 0] + 0.5, points[y, x, 1] + 0.5
            # The one-pixel margin ensures that all of a single still image is marked as observed.
            if not (-1 < px < size[0] + 1 and -1 < py < size[1] + 1):
                continue
            u = min(max(px * scale_x - 0.5, 0.0), columns - 1.001)
            v = min(max(py * scale_y - 0.5, 0.0), rows - 1.001)
            left, top, one = np.uint32(u), np.uint32(v), np.uint32(1)
            fu, fv = np.float32(u - left), np.float32(v - top)
            for i in range(3):
                upper, lower = weight_map[top, left, i], weight_map[top + one, left, i]
                upper += fu * (weight_map[top, left + one, i] - upper)
                lower += fu * (weight_map[top + one, left + one, i] - lower)
                weight = upper + fv * (lower - upper)
                if i == 1:
                    for c in range(3):
                        sums[y, x, c] += weight * inverse_gain[c] * colours[y, x, c]
                else:
                    sums[y, x, 3 + i // 2] += weight
