"""Allocation of a mosaic's canvas, and tiled remap tables from the canvas to the keyframes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Grid, Panorama, Pose

MAX_CANVAS_PIXELS = 64_000_000
MAX_CANVAS_SIDE = 32_000  # Pixels: slightly below the size limit of `cv2.remap`.
CANVAS_MARGIN = 3  # Pixels around the keyframes, so that a mosaic's border is always unobserved.
OUT_OF_VIEW_COORDINATE = -100  # Replaces NaN in remap tables. It is outside every image.

# The usable fraction of the size limits, which allows for the margin and for rounding.
_LIMIT_FRACTION = 0.99
_BOUNDS_GRID_SIZE = 17  # Samples per side of a view, from which its angular bounds are computed.
# Radians. A wider canvas becomes a full circle, because one frame could span the remaining gap.
_MAX_UNWRAPPED_WIDTH = 1.5 * math.pi
_TILE_SIZE = 256  # Pixels per side of a tile.
_GRID_STEP = 8  # Pixels between the samples of a remap table.
_COARSE_GRID_SCALE = 600  # Pixels per radian. At or above this scale, the step is doubled.
_MIN_AXIS_COSINE = 0.1  # Rays at a larger angle from the optical axis are out of view.

type CameraView = tuple[Pose, tuple[int, int]]
"""A keyframe's pose and its (width, height)."""


def create_canvas_for_views(
    views: Iterable[CameraView], scale: float, reference_pose: Pose
) -> Panorama:
    """Creates an empty panorama that contains all `views`. See `create_canvas`."""
    west, east, top, bottom = math.inf, -math.inf, math.inf, -math.inf
    axis = slice(0, 1, _BOUNDS_GRID_SIZE * 1j)
    unit_grid = np.mgrid[axis, axis].reshape(2, -1).T
    for pose, size in views:
        x, y, z = pose.rays(unit_grid * size - 0.5, size).T
        longitudes, latitudes = np.arctan2(x, z), np.arcsin(y)
        poles = pose.pixels(np.array([[0.0, -1, 0], [0, 1, 0]]), size)
        is_pole_in_view = ((poles > 0) & (poles < size)).all(1)
        latitudes = np.r_[latitudes, np.array([-1, 1])[is_pole_in_view] * math.pi / 2]
        west, east = min(west, longitudes.min()), max(east, longitudes.max())
        top, bottom = min(top, latitudes.min()), max(bottom, latitudes.max())
    return create_canvas(west, east, top, bottom, scale, reference_pose)


def create_canvas(
    west: float, east: float, top: float, bottom: float, scale: float, reference_pose: Pose
) -> Panorama:
    """Creates an empty panorama between longitudes and latitudes in radians, plus a margin.

    `scale` is in pixels per radian. It is reduced if the canvas would exceed the size limits.
    """
    wraps = east - west > _MAX_UNWRAPPED_WIDTH
    span_x, span_y = math.tau if wraps else east - west, bottom - top
    scale = min(
        scale,
        _LIMIT_FRACTION * math.sqrt(MAX_CANVAS_PIXELS / span_x / span_y),
        _LIMIT_FRACTION * MAX_CANVAS_SIDE / span_x,
        _LIMIT_FRACTION * MAX_CANVAS_SIDE / span_y,
    )
    width = math.ceil(span_x * scale) + (0 if wraps else 2 * CANVAS_MARGIN)
    scale = width / math.tau if wraps else scale
    height = math.ceil(span_y * scale) + 2 * CANVAS_MARGIN
    margin = CANVAS_MARGIN / scale
    corner = float(-math.pi if wraps else west - margin), float(top - margin)
    image, visibility = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    return Panorama(image, visibility, float(scale), corner, reference_pose)


@dataclass(frozen=True, eq=False)
class Tile:
    """A rectangle of a canvas.

    Attributes:
        region: The rows and columns of the canvas.
        size: The (width, height) of the region.
        grids: Subsampled remap tables from the tile to the overlapping views, by view index.
    """

    region: tuple[slice, slice]
    size: tuple[int, int]
    grids: dict[int, Grid]

    def compute_remap_table(self, view_index: int) -> np.ndarray:
        """Returns the coordinates (height, width, 2) of the tile's pixels in a view.

        Some of them can be outside the view.
        """
        points = np.ascontiguousarray(self.grids[view_index].dense())
        return cv2.patchNaNs(points, OUT_OF_VIEW_COORDINATE)


def iterate_tiles(canvas: Panorama, views: list[CameraView]) -> Iterator[Tile]:
    """Yields the tiles that overlap at least one view. View indices refer to `views`."""
    width, height = canvas.size
    step = _GRID_STEP if canvas.scale < _COARSE_GRID_SCALE else 2 * _GRID_STEP
    for top in range(0, height, _TILE_SIZE):
        for left in range(0, width, _TILE_SIZE):
            size = min(_TILE_SIZE, width - left), min(_TILE_SIZE, height - top)
            rays = canvas.rays(Grid.pixels(size, step) + np.array([left, top]))
            grids = {
                index: Grid(points, step, size)
                for index, view in enumerate(views)
                if (points := _project_rays_into_view(rays, *view)) is not None
            }
            if grids:
                yield Tile(np.s_[top : top + size[1], left : left + size[0]], size, grids)


def _project_rays_into_view(
    rays: np.ndarray, pose: Pose, size: tuple[int, int]
) -> np.ndarray | None:
    """Returns the float32 pixel coordinates of `rays`, or None if all are far outside the view."""
    corner_cosine = pose.rays(np.zeros(2), size) @ pose.rotation[:, 2]
    cosines = rays @ pose.rotation[:, 2]
    if cosines.max() < corner_cosine:
        return None
    pixels = pose.pixels(rays, size).astype(np.float32)
    pixels[cosines < _MIN_AXIS_COSINE] = np.nan
    half_size = np.array(size) / 2
    is_near_view = (np.abs(pixels - half_size) < half_size + 2 * _GRID_STEP).all(-1)
    return pixels if is_near_view.any() else None
