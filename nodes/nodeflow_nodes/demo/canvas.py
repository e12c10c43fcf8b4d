"""Drawing primitives for equirectangular images, in metres around a central camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from nodeflow import Image

CAMERA_HEIGHT = 1.2  # The camera's height above the ground, in metres.
_SUBPIXEL_BITS = 4  # Fractional bits of the fixed-point coordinates for OpenCV.
_OCTAVE_GAIN = 0.55  # The amplitude ratio of consecutive noise octaves.


@dataclass(frozen=True)
class CylinderCanvas:
    """A vertical cylinder around the camera, projected onto an equirectangular image.

    Coordinates are in metres: x increases to the right from directly behind the camera, and h is
    the height above the ground.
    """

    image: Image
    radius: float

    @property
    def circumference(self) -> float:
        return 2 * np.pi * self.radius

    def fill_polygon(self, points: ArrayLike, colour: ArrayLike) -> None:
        """Fills the polygon whose vertices are `points` (n x 2), as (x, h)."""
        x, h = np.asarray(points, float).T
        fill_equirect_polygon(
            self.image, x / self.circumference, np.arctan2(CAMERA_HEIGHT - h, self.radius), colour
        )

    def fill_rectangle(
        self, x: float, h: float, width: float, height: float, colour: ArrayLike
    ) -> None:
        """Fills the rectangle whose lower left corner is (`x`, `h`)."""
        self.fill_polygon(
            [(x, h), (x + width, h), (x + width, h + height), (x, h + height)], colour
        )

    def fill_circle(self, x: float, h: float, radius: float, colour: ArrayLike) -> None:
        self.fill_polygon(_UNIT_CIRCLE * radius + (x, h), colour)

    def draw_polyline(self, points: ArrayLike, thickness: float, colour: ArrayLike) -> None:
        """Draws a mostly horizontal polyline. `thickness` is measured vertically."""
        top = np.asarray(points, float)
        self.fill_polygon(np.vstack([top, top[::-1] - (0, thickness)]), colour)

    def apply_vertical_gain(
        self, x: float, h: float, width: float, gains: Sequence[tuple[float, float]]
    ) -> None:
        """Multiplies a vertical strip by `gains`: ascending (height above `h`, gain) pairs."""
        rows, columns = self.image.shape[:2]
        heights, values = np.array(gains).T
        stop_rows = (np.arctan2(CAMERA_HEIGHT - h - heights, self.radius) / np.pi + 0.5) * rows
        top, bottom = round(stop_rows[-1]), round(stop_rows[0])
        left, right = (round(edge / self.circumference * columns) for edge in (x, x + width))
        gain = np.interp(np.arange(top, bottom), stop_rows[::-1], values[::-1]).astype(np.float32)
        strip = self.image[top:bottom, max(left, 0) : right]
        strip[:] = np.minimum(strip * gain[:, None, None], 255)


_UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20).view(float).reshape(-1, 2)


def fill_equirect_polygon(
    image: Image, longitudes: np.ndarray, depressions: np.ndarray, colour: ArrayLike
) -> None:
    """Fills a polygon on an equirectangular image, wrapping around the seam.

    `longitudes` are in revolutions from the left edge, and `depressions` in radians below the
    horizon.
    """
    rows, columns = image.shape[:2]
    vertices = np.column_stack([longitudes * columns, (depressions / np.pi + 0.5) * rows]) - 0.5
    fixed_point = (vertices * 2**_SUBPIXEL_BITS).astype(np.int32)
    fill_colour = np.asarray(colour, float).tolist()
    for period in range(int(longitudes.min() // 1), int(longitudes.max() // 1) + 1):
        offset = -period * columns * 2**_SUBPIXEL_BITS, 0
        cv2.fillPoly(image, [fixed_point], fill_colour, cv2.LINE_AA, _SUBPIXEL_BITS, offset)


def create_fractal_noise(
    rng: np.random.Generator, size: tuple[int, int], cell_counts: tuple[int, int], octaves: int
) -> np.ndarray:
    """Returns float32 noise of `size` that wraps horizontally, with a standard deviation near 1."""
    total = np.zeros(size[::-1], np.float32)
    for octave in range(octaves):
        column_count, row_count = (count * 2**octave for count in cell_counts)
        values = rng.standard_normal((row_count + 4, column_count), np.float32)
        values = np.pad(values, ((0, 0), (2, 2)), "wrap")
        pixel_to_cell = np.array([[column_count / size[0], 0, 1.5], [0, row_count / size[1], 1.5]])
        layer = cv2.warpAffine(
            values, pixel_to_cell, size, flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        )
        total += layer * _OCTAVE_GAIN**octave
    return total


def sample_gradient(values: np.ndarray, stops: dict[float, tuple[int, int, int]]) -> np.ndarray:
    """Maps `values` to float32 RGB by linear interpolation between the ascending `stops`."""
    channels = np.array(list(stops.values())).T
    samples = [np.interp(values, list(stops), channel) for channel in channels]
    return np.stack(samples, -1).astype(np.float32)
