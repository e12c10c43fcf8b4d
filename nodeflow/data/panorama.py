"""A spherical mosaic of the background, and the rendering of camera views from it.

Columns are longitude, which increases to the right from the z axis. Rows are latitude, which
increases downwards from the horizon.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import cv2
import numpy as np

from nodeflow.data.bilinear import remap_colour_image
from nodeflow.data.camera import Pose
from nodeflow.data.image import Image, Matte
from nodeflow.sdk.kernel import kernel

f32 = np.float32


@lru_cache(64)
def _compute_grid_coordinates(length: int, step: int) -> np.ndarray:
    """Returns the pixel coordinates of a `Grid`'s points along an axis of `length` pixels."""
    return (np.arange(-(-length // step) + 2) - 0.5) * step - 0.5


@dataclass(frozen=True, eq=False)
class Grid:
    """A warp grid: a smooth remap table that is stored at every `step`th pixel of the output.

    Attributes:
        points: The source coordinates: float32, rows x columns x (x, y). Entry (j, i) belongs to
            the output pixel `((i - 0.5) step - 0.5, (j - 0.5) step - 0.5)`, so the grid extends
            past every border.
        size: The output's (width, height).
    """

    points: np.ndarray
    step: int
    size: tuple[int, int]

    @staticmethod
    def pixels(size: tuple[int, int], step: int) -> np.ndarray:
        """Returns the output coordinates (rows x columns x 2) of a grid's points."""
        xs, ys = (_compute_grid_coordinates(length, step) for length in size)
        pixels = np.empty((len(ys), len(xs), 2))
        pixels[..., 0], pixels[..., 1] = xs, ys[:, None]
        return pixels

    def dense(self) -> np.ndarray:
        """Returns the full-resolution remap table, height x width x 2, for `cv2.remap`."""
        step, (width, height) = self.step, self.size
        upsampled = cv2.resize(self.points, None, fx=step, fy=step)
        return upsampled[step : step + height, step : step + width]

    def sample(
        self, picture: np.ndarray, *, wraps: bool = False, nearest: bool = False
    ) -> np.ndarray:
        """Resamples `picture` at the grid's points, replicating its border unless it `wraps`."""
        is_colour = picture.dtype == np.uint8 and picture.shape[2:] in ((3,), (4,))
        if is_colour and not nearest and min(picture.shape) > 2:
            return remap_colour_image(picture, self.points, self.step, self.size, wraps)
        points = self.dense()
        if wraps:
            np.clip(points[..., 1], 0, picture.shape[0] - 1, out=points[..., 1])
        border = cv2.BORDER_WRAP if wraps else cv2.BORDER_REPLICATE
        interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
        return cv2.remap(picture, points, None, interpolation, borderMode=border)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Reference features: unit rays (float32, n x 3) and SIFT descriptors (uint8, n x 128)."""

    rays: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    descriptors: np.ndarray = field(default_factory=lambda: np.zeros((0, 128), np.uint8))


@dataclass(frozen=True, eq=False)
class Segments:
    """Regions of similar colour, with one RGB Gaussian per region.

    Attributes:
        labels: uint16, a layer of the panorama with the segment index per pixel.
        means: float32, n x 3.
        covariances: float32, n x 3 x 3.
    """

    labels: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


@dataclass(frozen=True, eq=False)
class Panorama:
    """A spherical mosaic, cropped to the observed region.

    A *layer* is any array that covers the same part of the sphere as `image`, at any resolution.

    Attributes:
        image: RGB, with vignetting removed. Unobserved pixels are filled by smooth inpainting.
        known: The visibility per pixel: `Plate.SEEN`, `Plate.COVERED` or `Plate.UNSEEN`.
        scale: Pixels per radian.
        corner: The longitude and latitude of the top left corner, in radians.
        home: The reference pose: one of the source views, with its camera's intrinsics.
        vignetting: (a, b) in the lens's gain `exp(a r^2 + b r^4)`, where r is 1 in the corners.
        landmarks: The SIFT features for camera localization.
        segments: The colour segments, or None until `segment_panorama` adds them.
    """

    image: Image
    known: Matte
    scale: float
    corner: tuple[float, float]
    home: Pose
    vignetting: tuple[float, float] = (0.0, 0.0)
    landmarks: Landmarks = field(default_factory=Landmarks)
    segments: Segments | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The mosaic's (width, height)."""
        return self.known.shape[1], self.known.shape[0]

    @property
    def wraps(self) -> bool:
        """Whether the mosaic spans 360 degrees, so that its last column adjoins its first."""
        return abs(self.size[0] - math.tau * self.scale) < 0.5

    def rays(self, points: np.ndarray) -> np.ndarray:
        """Converts mosaic coordinates (... x 2) to unit rays (... x 3)."""
        longitude = (points[..., 0] + 0.5) / self.scale + self.corner[0]
        latitude = (points[..., 1] + 0.5) / self.scale + self.corner[1]
        radius = np.cos(latitude)
        components = radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)
        return np.stack(components, -1)

    def points(self, rays: np.ndarray, near: np.ndarray | None = None) -> np.ndarray:
        """Converts rays to float32 mosaic coordinates: the inverse of `rays`.

        Columns are continuous around the direction `near`, and may lie outside the mosaic. By
        default the discontinuity is opposite the mosaic's centre.
        """
        x, y, z = rays[..., 0], rays[..., 1], rays[..., 2]
        centre = self._compute_longitude(near)
        cos, sin = math.cos(centre), math.sin(centre)
        points = np.empty((*x.shape, 2), np.float32)
        longitude = np.arctan2(x * cos - z * sin, z * cos + x * sin) + (centre - self.corner[0])
        points[..., 0] = longitude * self.scale - 0.5
        points[..., 1] = (np.arctan2(y, np.sqrt(x * x + z * z)) - self.corner[1]) * self.scale - 0.5
        return points

    def trace(
        self, pose: Pose, size: tuple[int, int], xs: np.ndarray, ys: np.ndarray
    ) -> np.ndarray:
        """Projects a frame's columns `xs` and rows `ys` to the mosaic: rows x columns x 2."""
        heading = self._compute_longitude(pose.rotation[:, 2])
        intrinsics = (size[0] - 1) / 2, (size[1] - 1) / 2, pose.focal * math.hypot(*size)
        projection = heading, float(self.corner[0]), float(self.corner[1]), float(self.scale)
        rotation = np.array(pose.rotation, float, order="C")
        return _project_pixels(xs, ys, rotation, (*intrinsics, float(pose.distortion)), projection)

    def grid(self, pose: Pose, size: tuple[int, int]) -> Grid:
        """Returns the warp grid from a frame to the mosaic, accurate to 0.05 frame pixels.

        If the mosaic `wraps`, take columns modulo its width.
        """
        focal, axis = pose.focal * math.hypot(*size), pose.rotation[:, 2]
        # The interpolation error is step^2 times the curvature, which is unbounded at the poles.
        pole_distance = math.acos(min(1, abs(axis[1]))) - math.atan(0.5 / pose.focal)
        step = max(1, int(math.sqrt(0.5 * focal * max(0, min(1, 2 * pole_distance)))))
        points = self.trace(
            pose,
            size,
            _compute_grid_coordinates(size[0], step),
            _compute_grid_coordinates(size[1], step),
        )
        return Grid(points, step, size)

    def view(
        self,
        pose: Pose,
        size: tuple[int, int],
        layer: np.ndarray | None = None,
        *,
        nearest: bool = False,
    ) -> np.ndarray:
        """Renders an anti-aliased camera view of the mosaic.

        Args:
            pose: The camera pose.
            size: The frame's (width, height).
            layer: A layer to render instead of `image`. It is sampled without anti-aliasing.
            nearest: Use nearest-neighbour sampling, as `known` and labels require.
        """
        if layer is None:
            layer = self.level(pose.focal * math.hypot(*size))
        return self.sample(layer, self.grid(pose, size), nearest=nearest)

    def sample(self, layer: np.ndarray, grid: Grid, *, nearest: bool = False) -> np.ndarray:
        """Resamples `layer` at the points of `grid`, replicating its border."""
        if layer.shape[:2] != self.known.shape:
            x, y = layer.shape[1] / self.size[0], layer.shape[0] / self.size[1]
            scaling = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2]])
            grid = Grid(cv2.transform(grid.points, scaling), grid.step, grid.size)
        return grid.sample(layer, wraps=self.wraps, nearest=nearest)

    def level(self, scale: float) -> Image:
        """Returns the mip level of `image` for a view of `scale` pixels per radian. Thread-safe.

        The level has 1.4 to 2 times the view's resolution, if `image` is large enough.
        Interpolating it then blurs as much as downscaling a frame to the view's size does.
        """
        index = max(0, math.floor(2 * math.log2(self.scale / scale) + 0.01) - 1)
        if index not in self._mip_levels:
            width, height = (max(1, round(length * 0.5 ** (index / 2))) for length in self.size)
            finer = self.image if index < 3 else self.level(scale * 2)
            self._mip_levels[index] = cv2.resize(
                finer, (width, height), interpolation=cv2.INTER_AREA
            )
        return self._mip_levels[index]

    def _compute_longitude(self, ray: np.ndarray | None) -> float:
        """Returns the longitude of `ray` (None: the centre), within pi of the mosaic's centre."""
        centre = self.corner[0] + self.size[0] / self.scale / 2
        if ray is None:
            return centre
        return centre + math.remainder(math.atan2(ray[0], ray[2]) - centre, math.tau)

    @cached_property
    def _mip_levels(self) -> dict[int, Image]:
        return {0: self.image}


@kernel
def _project_pixels(
    xs: np.ndarray,
    ys: np.ndarray,
    rotation: np.ndarray,
    intrinsics: tuple[float, float, float, float],
    projection: tuple[float, float, float, float],
) -> np.ndarray:
    """Computes `Pose.rays` followed by `Panorama.points`, without intermediate arrays."""
    centre_x, centre_y, focal, distortion = intrinsics
    heading, left, top, scale = projection
    cos, sin = math.cos(heading), math.sin(heading)
    points = np.empty((len(ys), len(xs), 2), f32)
    for row in range(len(ys)):
        for column in range(len(xs)):
            u, v = (xs[column] - centre_x) / focal, (ys[row] - centre_y) / focal
            radial_gain = 1 + distortion * (u * u + v * v)
            x = (rotation[0, 0] * u + rotation[0, 1] * v) * radial_gain + rotation[0, 2]
            y = (rotation[1, 0] * u + rotation[1, 1] * v) * radial_gain + rotation[1, 2]
            z = (rotation[2, 0] * u + rotation[2, 1] * v) * radial_gain + rotation[2, 2]
            longitude = heading + math.atan2(f32(x * cos - z * sin), f32(z * cos + x * sin))
            latitude = math.atan2(f32(y), f32(math.sqrt(x * x + z * z)))
            points[row, column, 0] = (longitude - left) * scale - 0.5
            points[row, column, 1] = (latitude - top) * scale - 0.5
    return points
