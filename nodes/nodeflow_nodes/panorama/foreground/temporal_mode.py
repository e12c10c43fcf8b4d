"""Per-pixel statistics over low-resolution keyframes that are warped to a common canvas."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from nodeflow import Image, kernel, parallel_map
from nodeflow_nodes.imaging.inpaint import inpaint_image
from nodeflow_nodes.panorama.compositing.canvas import (
    CameraView,
    create_canvas_for_views,
    iterate_tiles,
)


class KeyframeStack:
    """Warps per-keyframe images to a common canvas, reduces them there, and warps results back.

    `tolerance` is the bandwidth of the mode, as an RGB distance in intensity levels.
    """

    def __init__(self, views: list[CameraView], tolerance: float) -> None:
        scale = float(np.median([pose.focal * math.hypot(*size) for pose, size in views]))
        self._canvas = create_canvas_for_views(views, scale, views[0][0])
        self._tolerance = tolerance
        self._tiles = [
            (tile.region, {i: _round_remap_table(tile.compute_remap_table(i)) for i in tile.grids})
            for tile in iterate_tiles(self._canvas, views)
        ]
        self._grids = [self._canvas.grid(*view) for view in views]

    def compute_mode(self, images: list[Image], weights: list[np.ndarray]) -> Image:
        """Returns the weighted mode of `images` on the canvas, inpainted outside all views.

        `weights` has one uint8 map per image.
        """
        weighted_images = [cv2.merge(pair) for pair in zip(images, weights, strict=True)]
        tolerance = np.float32(self._tolerance)
        mode = self._reduce_views(
            weighted_images, lambda layers: _compute_weighted_mode(layers, tolerance), 4
        )
        return inpaint_image(cv2.cvtColor(mode, cv2.COLOR_RGBA2RGB), mode[..., 3] > 0)

    def compute_maximum(self, maps: list[np.ndarray]) -> np.ndarray:
        """Returns the maximum of the views' uint8 `maps` on the canvas, or 0 outside all views."""
        return self._reduce_views(maps, lambda layers: layers.max(0)[..., None], 1)[..., 0].copy()

    def render_views(self, layer: np.ndarray, *, nearest: bool = False) -> list[np.ndarray]:
        """Warps `layer` from the canvas into every view."""
        return [self._canvas.sample(layer, grid, nearest=nearest) for grid in self._grids]

    def _reduce_views(
        self,
        images: list[np.ndarray],
        reduce_layers: Callable[[np.ndarray], np.ndarray],
        channel_count: int,
    ) -> np.ndarray:
        result = np.zeros((*self._canvas.known.shape, channel_count), np.uint8)

        def reduce_tile(tile: tuple[tuple[slice, slice], dict[int, np.ndarray]]) -> None:
            region, remap_tables = tile
            layers = [
                cv2.remap(images[index], table, None, cv2.INTER_NEAREST)
                for index, table in remap_tables.items()
            ]
            result[region] = reduce_layers(np.array(layers))

        parallel_map(reduce_tile, self._tiles)
        return result


def _round_remap_table(table: np.ndarray) -> np.ndarray:
    return cv2.convertMaps(table, np.empty(0), cv2.CV_16SC2, nninterpolation=True)[0]


@kernel
def _compute_weighted_mode(layers: np.ndarray, tolerance: np.float32) -> np.ndarray:
    """Selects, per pixel, the sample with the highest weighted Epanechnikov kernel density.

    `layers` is uint8 of shape (n, height, width, 4), with RGB and a weight. The result has shape
    (height, width, 4), and is 0 where all weights are 0.
    """
    layer_count, height, width, _ = layers.shape
    result = np.zeros((height, width, 4), np.uint8)
    samples = np.empty((4, layer_count), np.float32)
    for y in range(height):
        for x in range(width):
            sample_count = 0
            for n in range(layer_count):
                if layers[n, y, x, 3]:
                    for c in range(4):
                        samples[c, sample_count] = layers[n, y, x, c]
                    sample_count += 1
            max_density = np.float32(0)
            for i in range(sample_count):
                density = np.float32(0)
                for j in range(sample_count):
                    r = samples[0, i] - samples[0, j]
                    g = samples[1, i] - samples[1, j]
                    b = samples[2, i] - samples[2, j]
                    similarity = np.float32(1) - (r * r + g * g + b * b) / (tolerance * tolerance)
                    density += samples[3, j] * max(similarity, np.float32(0))
                if density > max_density:
                    max_density = density
                    for c in range(4):
                        result[y, x, c] = samples[c, i]
    return result
