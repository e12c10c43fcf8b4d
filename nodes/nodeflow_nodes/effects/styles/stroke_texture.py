"""Pencil and brush textures that are fixed in world directions, so that they follow a pan."""

import math
from functools import cache
from typing import Literal

import cv2
import numpy as np

from nodeflow import Grid, Matte, Pose
from nodeflow_nodes.imaging.resize import Size

type StrokePattern = Literal["hatching", "bristles"]

_PERIOD = 256  # Pixels after which the noise repeats.
_GRID_STEP = 16  # Pixels between the points at which the warp is computed exactly.
_NOISE_SIGMA = 40  # The texture's standard deviation, in intensity levels.
# The maximum tile count per axis, which bounds the memory use. The sampler wraps beyond it.
_MAX_TILE_REPEATS = 16


def render_stroke_texture(pattern: StrokePattern, size: Size, pose: Pose | None) -> Matte:
    """Returns uint8 noise with a mean of 128.

    Two octaves are cross-faded by focal length, so the stroke size stays constant during a zoom.
    """
    pixels = Grid.pixels(size, _GRID_STEP)
    coarse_tile, fine_tile = _create_tiles(pattern)
    if pose is None:
        return _sample_tile(fine_tile, pixels, size)
    octave, fade = divmod(math.log2(math.tau * pose.focal * math.hypot(*size) / _PERIOD), 1)
    coarse_weight, fine_weight = np.array([1 - fade, fade]) / math.hypot(1 - fade, fade)
    bias = 128 * (1 - coarse_weight - fine_weight)
    tile = cv2.addWeighted(coarse_tile, coarse_weight, fine_tile, fine_weight, bias)
    x, y, z = np.moveaxis(pose.rays(pixels, size), -1, 0)
    heading = complex(pose.rotation[2, 2], pose.rotation[0, 2])
    longitude = np.angle((z + 1j * x) * heading.conjugate()) + np.angle(heading)
    revolutions = np.dstack([longitude, np.arcsin(y)]) / math.tau
    return _sample_tile(tile, revolutions * 2**octave * len(tile), size)


def _sample_tile(tile: Matte, points: np.ndarray, size: Size) -> Matte:
    """Samples the periodic `tile` at the grid `points`, and returns an image of `size`."""
    points = points - points.min((0, 1)) // len(tile) * len(tile)
    coordinates = Grid(points.astype(np.float32), _GRID_STEP, size).dense()
    repeats = np.minimum(points.max((0, 1))[::-1] // len(tile) + 1, _MAX_TILE_REPEATS).astype(int)
    tiled = np.tile(tile, repeats)
    return cv2.remap(tiled, coordinates, None, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)


@cache
def _create_tiles(pattern: StrokePattern) -> tuple[Matte, Matte]:
    """Returns two seamless tiles of equal size: one period upscaled by 2, and 2 x 2 periods."""
    if pattern == "hatching":
        noise = _create_oriented_noise(14, 0.45, 50) + 0.35 * _create_oriented_noise(9, 0.45, -25)
    else:
        noise = _create_oriented_noise(0.9, 0.9, 0) + 0.7 * _create_oriented_noise(2.5, 2.5, 1)
    tiled = np.tile(128 + _NOISE_SIGMA * noise / noise.std(), (3, 3)).clip(0, 255).astype(np.uint8)
    upscaled = cv2.resize(tiled, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    side = 2 * _PERIOD
    return upscaled[side : 2 * side, side : 2 * side], tiled[:side, :side]


def _create_oriented_noise(major_sigma: float, minor_sigma: float, degrees: int) -> np.ndarray:
    """Returns periodic unit-variance noise, filtered by a rotated Gaussian (sigmas in pixels).

    `degrees` is the Gaussian's orientation and also the random seed.
    """
    noise = np.random.default_rng(degrees % 360).standard_normal((_PERIOD, _PERIOD))
    frequencies = math.tau * np.fft.fftfreq(_PERIOD)
    rotated = (frequencies + 1j * frequencies[:, None]) * np.exp(1j * np.radians(degrees))
    response = np.exp(-((major_sigma * rotated.real) ** 2 + (minor_sigma * rotated.imag) ** 2) / 2)
    filtered = np.fft.ifft2(np.fft.fft2(noise) * response).real
    return np.asarray(filtered / filtered.std())
