"""The inputs of direct alignment: a frame's greyscale pyramid and patches of the panorama."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import Image, Panorama, Plate, Range, node
from nodeflow_nodes.camera.projection import normalize_vectors
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size

PATCH_SIZE = 8  # Side length, in pixels of the patch's pyramid level.
PATCH_SPACINGS = 18, 11, 6, 4  # Pixels between patches at every pyramid level, finest first.
# Added to an intensity before it is used in a ratio, because near-black values are mostly noise.
INTENSITY_OFFSET = 8

_MAX_AREA_RATIO = 1.3  # A frame below this multiple of the requested area is not downscaled.
_MAX_PIXELS = 20_000_000  # The maximum area of the resampled panorama for patch extraction.
_MAX_REMAP_SIZE = 32_000  # Rows or columns: slightly below the size limit of `cv2.remap`.
_BLUR_SIGMA = 0.9  # The panorama's blur in pixels, which matches `grey_pyramid` on the frame.
# A negative k makes the Harris response positive on edges too. Corners still score highest, but a
# plain wall or a curtain has only edges.
_HARRIS_K = -0.02
_MAX_LATITUDE_SINE = 0.98  # Excludes the poles, where the east direction is undefined.
_MIN_PATCH_STD = 0.8  # Intensity levels. Patches with a lower standard deviation are discarded.
_NOISE_VARIANCE = 9  # Squared intensity levels. A patch with this variance has half the weight.
# Weight of a straight edge relative to a corner. It is low because edges also match other scenes.
_EDGE_WEIGHT = 0.2
# Scales det / trace^2 of the structure tensor, at most 1/4, so that it saturates at 1 for corners.
_CORNERNESS_GAIN = 12


@dataclass(frozen=True, eq=False)
class Pyramid:
    """The Gaussian pyramid of a downscaled frame: greyscale, float32, finest level first."""

    levels: tuple[np.ndarray, ...]

    @property
    def size(self) -> tuple[int, int]:
        """The (width, height) of the finest level."""
        return get_size(self.levels[0])


@node(keywords=("grayscale", "multi-scale", "mipmap"))
def grey_pyramid(
    image: Image, *, pixels: Annotated[int, Range(10_000, 10**7)] = 320 * 240
) -> Pyramid:
    """Builds a four-level greyscale Gaussian pyramid of a frame, for the camera tracker.

    Args:
        image: The frame, at full size or already downscaled.
        pixels: The area of the finest level, in pixels.
    """
    is_small_enough = image.shape[0] * image.shape[1] < _MAX_AREA_RATIO * pixels
    downscaled = image if is_small_enough else downscale(image, pixels=pixels)
    grey = cv2.cvtColor(downscaled, cv2.COLOR_RGB2GRAY).astype(np.float32)
    levels = [cv2.GaussianBlur(grey, (3, 3), 0)]
    for _ in PATCH_SPACINGS[1:]:
        levels.append(cv2.pyrDown(levels[-1]))
    return Pyramid(tuple(levels))


class Patches(NamedTuple):
    """Square patches of the panorama, sampled on the sphere's tangent planes. All are float32.

    Attributes:
        tangent_frames: Shape (n, 3, 3): the centre ray, and one-pixel steps to the east and south.
        bases: Shape (n, 3, PATCH_SIZE^2): the intensities, normalized to zero mean and unit norm,
            and their derivatives to the east and south.
        weights: Shape (n,): the evidence of a match, from 0 for a patch that is dominated by noise
            to 1 for a high-contrast corner.
        contrasts: Shape (n,): the intensities' norm divided by their mean, which is invariant to
            the exposure.
    """

    tangent_frames: np.ndarray
    bases: np.ndarray
    weights: np.ndarray
    contrasts: np.ndarray


def extract_patches(panorama: Panorama, scale: float, spacing: int) -> Patches:
    """Extracts the most textured patch per cell of `spacing` pixels, at `scale` pixels/radian."""
    factor = min(scale / panorama.scale, math.sqrt(_MAX_PIXELS / panorama.known.size))
    size = tuple(int(np.clip(round(side * factor), 2, _MAX_REMAP_SIZE)) for side in panorama.size)
    source = cv2.cvtColor(panorama.level(scale), cv2.COLOR_RGB2GRAY).astype(np.float32)
    resized = cv2.resize(source, size, interpolation=cv2.INTER_AREA)
    grey = cv2.GaussianBlur(resized, (5, 5), _BLUR_SIGMA)
    visibility = cv2.resize(panorama.known, size, interpolation=cv2.INTER_NEAREST_EXACT)
    footprint = np.ones((PATCH_SIZE + 1,) * 2, np.uint8)
    usable = cv2.erode((visibility == Plate.SEEN).view(np.uint8), footprint)
    response = cv2.cornerHarris(grey, PATCH_SIZE - 1, 3, _HARRIS_K)
    size_ratio = np.array(size) / panorama.size
    rays = panorama.rays((_find_cell_maxima(response * usable, spacing) + 0.5) / size_ratio - 0.5)
    rays = rays[np.abs(rays[:, 1]) < _MAX_LATITUDE_SINE][:_MAX_REMAP_SIZE]
    if not len(rays):
        shapes = (0, 3, 3), (0, 3, PATCH_SIZE**2), 0, 0
        return Patches(*(np.zeros(shape, np.float32) for shape in shapes))

    east = normalize_vectors(np.cross((0, 1, 0), rays))
    south = np.cross(rays, east)
    tangent_frames = np.stack([rays, east / scale, south / scale], 1).astype(np.float32)
    padded_size = PATCH_SIZE + 2  # Central differences need a one-pixel border.
    offsets = np.arange(padded_size, dtype=np.float32) - (PATCH_SIZE + 1) / 2
    coordinates = np.stack(np.broadcast_arrays(np.float32(1), offsets, offsets[:, None]), -1)
    points = panorama.points(coordinates.reshape(-1, 3) @ tangent_frames)
    points = ((points + 0.5) * size_ratio - 0.5).astype(np.float32)
    border = cv2.BORDER_WRAP if panorama.wraps else cv2.BORDER_REPLICATE
    samples = cv2.remap(grey, points, None, cv2.INTER_LINEAR, borderMode=border)

    bases, std = _compute_bases(samples.reshape(-1, padded_size, padded_size))
    shape_weights = _EDGE_WEIGHT + (1 - _EDGE_WEIGHT) * _compute_cornerness(bases)
    weights = std**2 / (std**2 + _NOISE_VARIANCE) * shape_weights
    contrasts = std * PATCH_SIZE / (samples.mean(1) + INTENSITY_OFFSET)
    is_textured = std > _MIN_PATCH_STD
    return Patches(*(array[is_textured] for array in (tangent_frames, bases, weights, contrasts)))


def _compute_cornerness(bases: np.ndarray) -> np.ndarray:
    """Scores patches by their structure tensor, from 0 for a straight edge to 1 for a corner."""
    (ee, es), (_, ss) = (bases[:, 1:] @ bases[:, 1:].swapaxes(1, 2)).transpose(1, 2, 0)
    determinant, trace = ee * ss - es * es, ee + ss
    return np.asarray(np.minimum(1, _CORNERNESS_GAIN * determinant / (trace**2 + 1e-9)))


def _find_cell_maxima(score: np.ndarray, spacing: int) -> np.ndarray:
    """Returns the (x, y) of the maximum of every `spacing`-pixel cell with a positive `score`."""
    rows, columns = (math.ceil(side / spacing) for side in score.shape)
    padded = np.zeros((rows * spacing, columns * spacing), np.float32)
    padded[: score.shape[0], : score.shape[1]] = score
    blocks = padded.reshape(rows, spacing, columns, spacing).swapaxes(1, 2)
    cells = blocks.reshape(rows, columns, -1)
    row, column = np.nonzero(cells.max(2) > 0)
    y, x = np.divmod(cells.argmax(2)[row, column], spacing)
    return np.stack([column * spacing + x, row * spacing + y], -1)


def _compute_bases(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns `Patches.bases` and the standard deviations of patches with a one-pixel border."""
    east = (samples[:, 1:-1, 2:] - samples[:, 1:-1, :-2]) / 2
    south = (samples[:, 2:, 1:-1] - samples[:, :-2, 1:-1]) / 2
    bases = np.stack([samples[:, 1:-1, 1:-1], east, south], 1).reshape(len(samples), 3, -1)
    bases -= bases.mean(2, keepdims=True)
    norm = np.linalg.norm(bases[:, 0], axis=1)
    bases /= norm[:, None, None] + 1e-6
    # Project out the component of the gradients that a change of contrast could also explain.
    bases[:, 1:] -= (bases[:, 1:] * bases[:, :1]).sum(2, keepdims=True) * bases[:, :1]
    return bases, norm / PATCH_SIZE
