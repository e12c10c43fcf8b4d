"""Samples the foreground and background colours along a mask's boundary, at the mask's size."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Energy, Image, Matte, Plate, Point, Range, kernel, node
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, make_trimap

f32 = np.float32

ALPHA_REGULARIZATION = f32(1500)
"""The `|F - B|^2`, in squared intensity levels, at which colour and prior have equal weight."""

_UNKNOWN, _OBSERVED = Energy.FREE, Plate.SEEN
_RESIDUAL_WEIGHT = f32(12)  # Added regularization per squared distance of I from the line B to F.
_ALPHA_NOISE_FLOOR, _ALPHA_RANGE = f32(0.03), f32(0.94)  # Alpha within 3% of 0 or 1 is noise.
_PURE_FOREGROUND, _PURE_BACKGROUND = 240, 10  # Blurred mask values at which a colour is unmixed.
# The maximum mismatch with the plate, in squared intensity levels. A shadow's mismatch is lower.
_MAX_PLATE_MISMATCH = f32(3 * 45**2)
_SHADING_OFFSET = f32(16)  # Intensity levels added to both terms of a ratio, for dark pixels.
# Pixels by which the band widens per pixel of motion blur, inside and outside the mask.
_INNER_BLUR_FRACTION, _OUTER_BLUR_FRACTION = 0.62, 0.35
_ALPHA_KERNEL_SIZE = 5, 5  # Pixels: the Gaussian that smooths the initial alpha.
# The sigma of the Gaussian that smooths alpha, in pixels, and its increase per pixel of blur.
_ALPHA_SIGMA, _ALPHA_SIGMA_PER_BLUR = 0.8, 0.1


@dataclass(frozen=True, eq=False)
class EdgeSamples:
    """Colour samples in the unknown band along a mask's boundary.

    Attributes:
        alpha: A smooth initial estimate.
        colour_samples: uint8, height x width x 8, valid in and next to the band. Channels 0 to 2
            are F, channel 3 is 255 in the band, channels 4 to 6 are B, and channel 7 is 0.
        band: 255 in the unknown band.
        blur_length: The length of the frame's motion blur, in pixels.
    """

    alpha: Matte
    colour_samples: np.ndarray
    band: Matte
    blur_length: float


@node(output="edge", keywords=("trimap", "alpha matting", "unknown band"))
def sample_edge(
    image: Image,
    plate: Plate,
    mask: Matte,
    motion_blur: Point | None = None,
    *,
    width: Annotated[int, Range(1, 20)] = 1,
) -> EdgeSamples:
    """Samples the unmixed colours on both sides of a mask's boundary, and estimates alpha.

    The foreground colour F is that of the nearest interior pixel. The background colour B is the
    plate's, multiplied by the shading of the nearest exterior pixel to account for shadows. Where
    the plate is unobserved or does not match, B is the colour of that exterior pixel.

    Args:
        image: The frame, at the mask's size.
        plate: The frame's background.
        mask: The foreground mask.
        motion_blur: The frame's motion blur, which widens the unknown band.
        width: How far the unknown band extends into the mask, in mask pixels. Increase it for hair.
    """
    blur_lengths = np.multiply(motion_blur or (0, 0), mask.shape[::-1])
    inner_radii = [round(width + _INNER_BLUR_FRACTION * length) for length in blur_lengths]
    outer_radii = [round(width + 1 + _OUTER_BLUR_FRACTION * length) for length in blur_lengths]
    core, extent = erode_mask(mask, *inner_radii), dilate_mask(mask, *outer_radii)
    band = extent - core
    pixel_indices = np.flatnonzero(dilate_mask(band, 1) > 0)
    blurred_mask = cv2.blur(cv2.blur(mask, [2 * radius + 1 for radius in inner_radii]), (3, 3))
    inner_positions, outer_positions = _find_sample_positions(blurred_mask, pixel_indices)
    alpha = cv2.GaussianBlur(mask, _ALPHA_KERNEL_SIZE, _ALPHA_SIGMA)
    colour_samples = _build_colour_samples(
        image,
        plate.image,
        plate.known,
        make_trimap(core, extent),
        pixel_indices,
        _sample_mean_colours(image, inner_positions),
        _sample_mean_colours(image, outer_positions),
        _sample_mean_colours(plate.image, outer_positions),
        alpha,
    )
    blur_length = float(blur_lengths.max())
    sigma = _ALPHA_SIGMA + _ALPHA_SIGMA_PER_BLUR * blur_length
    alpha = cv2.GaussianBlur(alpha, _ALPHA_KERNEL_SIZE, sigma)
    return EdgeSamples(cv2.max(core, cv2.min(alpha, extent)), colour_samples, band, blur_length)


@kernel
def estimate_alpha(
    line_norm2: f32, dot_product: f32, offset_norm2: f32, prior: f32, regularization: f32
) -> f32:
    """Returns alpha, from 0 to 255, by projecting the colour I onto the line from B to F.

    `line_norm2` is `|F - B|^2`, `dot_product` is `(I - B).(F - B)`, and `offset_norm2` is
    `|I - B|^2`. The result tends to `prior` where F is close to B, or I is far from the line.
    """
    alpha = dot_product / (line_norm2 + f32(1e-3))
    regularization += _RESIDUAL_WEIGHT * (offset_norm2 - alpha * dot_product)
    alpha = min(max((alpha - _ALPHA_NOISE_FLOOR) / _ALPHA_RANGE, f32(0)), f32(1))
    return prior + (f32(255) * alpha - prior) * line_norm2 / (line_norm2 + regularization)


@kernel
def _find_sample_positions(blurred_mask: Matte, pixel_indices: np.ndarray) -> np.ndarray:
    """Returns the inner and the outer sample position of every pixel: int64, 2 x n x (y, x).

    The search follows the gradient of `blurred_mask` in a straight line, in both directions, and
    stops at an unmixed pixel or at a local extremum.
    """
    rows, columns = blurred_mask.shape
    positions = np.empty((2, len(pixel_indices), 2), np.int64)
    for n in range(len(pixel_indices)):
        y, x = divmod(pixel_indices[n], columns)
        dy = f32(blurred_mask[min(y + 1, rows - 1), x]) - f32(blurred_mask[max(y - 1, 0), x])
        dx = f32(blurred_mask[y, min(x + 1, columns - 1)]) - f32(blurred_mask[y, max(x - 1, 0)])
        norm = max(abs(dy), abs(dx), f32(1))
        for side, sign, threshold in (0, 1, _PURE_FOREGROUND), (1, -1, -_PURE_BACKGROUND):
            j, i, value, step = y, x, sign * np.int64(blurred_mask[y, x]), sign
            while value < threshold:
                v = min(max(int(y + 0.5 + step * dy / norm), 0), rows - 1)
                u = min(max(int(x + 0.5 + step * dx / norm), 0), columns - 1)
                if sign * np.int64(blurred_mask[v, u]) <= value:
                    break
                j, i, value, step = v, u, sign * np.int64(blurred_mask[v, u]), step + sign
            positions[side, n, 0], positions[side, n, 1] = j, i
    return positions


@kernel
def _sample_mean_colours(image: Image, positions: np.ndarray) -> np.ndarray:
    """Averages every (y, x) position with its four neighbours to reduce noise: float32, n x 3."""
    rows, columns = image.shape[:2]
    means = np.empty((len(positions), 3), f32)
    for n in range(len(positions)):
        y, x = positions[n, 0], positions[n, 1]
        top, bottom = max(y - 1, 0), min(y + 1, rows - 1)
        left, right = max(x - 1, 0), min(x + 1, columns - 1)
        for c in range(3):
            row_sum = image[y, left, c] + image[y, x, c] + image[y, right, c]
            means[n, c] = f32(0.2) * f32(row_sum + image[top, x, c] + image[bottom, x, c])
    return means


@kernel
def _build_colour_samples(
    image: Image,
    plate: Image,
    visibility: Matte,
    trimap: Matte,
    pixel_indices: np.ndarray,
    inner_colours: np.ndarray,
    outer_colours: np.ndarray,
    outer_plate_colours: np.ndarray,
    alpha: Matte,
) -> np.ndarray:
    """Returns `EdgeSamples.colour_samples`, and refines `alpha` in place in the unknown band."""
    samples = np.zeros((*trimap.shape, 8), np.uint8)
    for n in range(len(pixel_indices)):
        y, x = divmod(pixel_indices[n], trimap.shape[1])
        line_norm2 = dot_product = offset_norm2 = mismatch = f32(0)
        for c in range(3):
            mismatch += (outer_colours[n, c] - outer_plate_colours[n, c]) ** 2
        is_plate_valid = visibility[y, x] == _OBSERVED and mismatch < _MAX_PLATE_MISMATCH
        for c in range(3):
            outer, outer_plate = outer_colours[n, c], outer_plate_colours[n, c]
            shading = min(f32(1), (outer + _SHADING_OFFSET) / (outer_plate + _SHADING_OFFSET))
            background = f32(plate[y, x, c]) * shading if is_plate_valid else outer
            background = background if trimap[y, x] else f32(image[y, x, c])
            samples[y, x, c] = inner_colours[n, c] + f32(0.5)
            samples[y, x, 4 + c] = background + f32(0.5)
            line, offset = inner_colours[n, c] - background, f32(image[y, x, c]) - background
            line_norm2 += line * line
            dot_product += line * offset
            offset_norm2 += offset * offset
        if trimap[y, x] == _UNKNOWN:
            samples[y, x, 3] = 255
            alpha[y, x] = estimate_alpha(
                line_norm2, dot_product, offset_norm2, f32(alpha[y, x]), ALPHA_REGULARIZATION
            ) + f32(0.5)
    return samples
