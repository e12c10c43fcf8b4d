"""Estimates alpha and the foreground colour along the mask's boundary, at full resolution."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from nodeflow import Image, Matte, kernel, node
from nodeflow_nodes.matte.edge_sampling import ALPHA_REGULARIZATION, EdgeSamples, estimate_alpha

f32 = np.float32

# For arithmetic on four 16-bit lanes of a uint64: the low byte of a lane, and 0.5 in 8.8 format.
_LOW_BYTES, _ROUNDING = np.uint64(0x00FF00FF00FF00FF), np.uint64(0x0080008000800080)


@dataclass(frozen=True, eq=False)
class Fringe:
    """The pixels of a frame that may mix foreground and background.

    Attributes:
        pixel_indices: Their indices in the flattened frame.
        colour_samples: uint8, n x 8: `EdgeSamples.colour_samples` interpolated at those pixels,
            with the initial alpha in the last channel.
    """

    pixel_indices: np.ndarray
    colour_samples: np.ndarray


class AlphaSolution(NamedTuple):
    matte: Matte
    fringe: Fringe


@node(keywords=("alpha matting", "refine edge", "upsample"))
def solve_alpha(image: Image, edge: EdgeSamples) -> AlphaSolution:
    """Computes the full-resolution matte, with fractional alpha at hair and motion blur.

    The compositing equation `I = a F + (1 - a) B` gives `a = (I - B).(F - B) / |F - B|^2`. It is
    solved only in the unknown band along the mask's boundary.

    Args:
        image: The frame, at any size.
        edge: F, B and the initial alpha, from `sample_edge`.
    """
    row_starts, row_weights = _build_interpolation_table(edge.alpha.shape[0], image.shape[0])
    column_starts, column_weights = _build_interpolation_table(edge.alpha.shape[1], image.shape[1])
    matte = _upsample_opaque_cells(edge.alpha, row_starts, column_starts)
    cell_indices = np.flatnonzero(cv2.dilate(edge.band, np.ones((2, 2)), anchor=(0, 0)) > 0)
    pixel_indices, samples = _interpolate_samples(
        edge.colour_samples,
        edge.alpha,
        cell_indices,
        row_starts,
        row_weights,
        column_starts,
        column_weights,
    )
    colours = _gather_colours(image.reshape(matte.size, -1), pixel_indices)
    regularization = f32(ALPHA_REGULARIZATION * (1 + edge.blur_length))
    matte.ravel()[pixel_indices] = _refine_alphas(colours, samples, regularization)
    return AlphaSolution(matte, Fringe(pixel_indices, samples))


@node(output="foreground", keywords=("decontaminate", "despill", "defringe", "unmix"))
def estimate_foreground(image: Image, matte: Matte, fringe: Fringe) -> Image:
    """Removes the original background's colour from the semi-transparent pixels of a frame.

    It computes `F' = I + (1 - a) (F - B)`, which preserves the frame's detail and avoids a
    division by alpha.

    Args:
        image: The frame.
        matte: The frame's alpha.
        fringe: The foreground and background colours along the boundary, from `solve_alpha`.
    """
    foreground = image.copy()
    colours = foreground.reshape(matte.size, -1)
    _unmix_colours(colours, matte.ravel(), fringe.pixel_indices, fringe.colour_samples)
    return foreground


@lru_cache(8)
def _build_interpolation_table(
    coarse_length: int, fine_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Maps one axis of the coarse grid to the fine grid.

    A cell is the interval between two adjacent coarse pixels. Returns the first fine index of
    every cell (`coarse_length + 1` values), and every fine pixel's offset in its cell, out of 256.
    """
    positions = (np.arange(fine_length) + 0.5) * (coarse_length / fine_length) - 0.5
    positions = positions.clip(0, coarse_length - 1)
    starts = positions.searchsorted(np.arange(coarse_length + 1))
    return starts, (positions % 1 * 256).round().astype(np.uint64)


@kernel
def _upsample_opaque_cells(
    alpha: Matte, row_starts: np.ndarray, column_starts: np.ndarray
) -> Matte:
    """Returns 255 in the cells whose top-left alpha is 255, which is exact outside the band."""
    matte = np.zeros((row_starts[-1], column_starts[-1]), np.uint8)
    for j in range(len(alpha)):
        run_start = 0
        for i in range(1, len(column_starts)):
            if i == len(column_starts) - 1 or alpha[j, i] != alpha[j, run_start]:
                if alpha[j, run_start] == 255:
                    for y in range(row_starts[j], row_starts[j + 1]):
                        run = matte[y, column_starts[run_start] : column_starts[i]]
                        for x in range(len(run)):
                            run[x] = 255
                run_start = i
    return matte


@kernel
def _interpolate_samples(
    colour_samples: np.ndarray,
    alpha: Matte,
    cell_indices: np.ndarray,
    row_starts: np.ndarray,
    row_weights: np.ndarray,
    column_starts: np.ndarray,
    column_weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Upsamples the cells at `cell_indices` bilinearly, and returns the fields of a `Fringe`."""
    rows, columns = alpha.shape
    words, alpha_shift = colour_samples.reshape(-1).view(np.uint64), np.uint64(56)
    pixel_count = 0
    for cell_index in cell_indices:
        j, i = divmod(cell_index, columns)
        cell_height = row_starts[j + 1] - row_starts[j]
        pixel_count += cell_height * (column_starts[i + 1] - column_starts[i])
    pixel_indices, samples, n = np.empty(pixel_count, np.intp), np.empty(pixel_count, np.uint64), 0
    for cell_index in cell_indices:
        j, i = divmod(cell_index, columns)
        j1, i1 = min(j + 1, rows - 1), min(i + 1, columns - 1)
        top_left = words[j * columns + i] | np.uint64(alpha[j, i]) << alpha_shift
        top_right = words[j * columns + i1] | np.uint64(alpha[j, i1]) << alpha_shift
        bottom_left = words[j1 * columns + i] | np.uint64(alpha[j1, i]) << alpha_shift
        bottom_right = words[j1 * columns + i1] | np.uint64(alpha[j1, i1]) << alpha_shift
        for y in range(row_starts[j], row_starts[j + 1]):
            left = _interpolate_bytes(top_left, bottom_left, row_weights[y])
            right = _interpolate_bytes(top_right, bottom_right, row_weights[y])
            for x in range(column_starts[i], column_starts[i + 1]):
                pixel_indices[n] = y * len(column_weights) + x
                samples[n] = _interpolate_bytes(left, right, column_weights[x])
                n += 1
    return pixel_indices, samples.view(np.uint8).reshape(-1, 8)


@kernel
def _interpolate_bytes(first: np.uint64, second: np.uint64, weight: np.uint64) -> np.uint64:
    """Interpolates eight packed bytes linearly. `weight`, out of 256, is that of `second`.

    The even and the odd bytes are processed separately, in four 16-bit lanes.
    """
    complement, shift = np.uint64(256) - weight, np.uint64(8)
    even = (first & _LOW_BYTES) * complement + (second & _LOW_BYTES) * weight + _ROUNDING
    odd = (first >> shift & _LOW_BYTES) * complement + (second >> shift & _LOW_BYTES) * weight
    return even >> shift & _LOW_BYTES | (odd + _ROUNDING) & ~_LOW_BYTES


@kernel
def _gather_colours(colours: np.ndarray, pixel_indices: np.ndarray) -> np.ndarray:
    """Returns the RGB values at `pixel_indices` in planar layout: uint8, 3 x n."""
    planes = np.empty((3, len(pixel_indices)), np.uint8)
    for n in range(len(pixel_indices)):
        for c in range(3):
            planes[c, n] = colours[np.uint64(pixel_indices[n]), c]
    return planes


@kernel
def _refine_alphas(colours: np.ndarray, samples: np.ndarray, regularization: f32) -> np.ndarray:
    """Returns n uint8 alphas for `colours` (3 x n) and `Fringe.colour_samples` (n x 8)."""
    alphas, flat_samples = np.empty(len(samples), np.uint8), samples.ravel()
    for n in range(len(alphas)):
        line_norm2 = dot_product = offset_norm2 = f32(0)
        for c in range(3):
            background = f32(flat_samples[8 * n + 4 + c])
            line = f32(flat_samples[8 * n + c]) - background
            offset = f32(colours[c, n]) - background
            line_norm2 += line * line
            dot_product += line * offset
            offset_norm2 += offset * offset
        prior, band_weight = f32(flat_samples[8 * n + 7]), f32(flat_samples[8 * n + 3]) / f32(255)
        alpha = estimate_alpha(line_norm2, dot_product, offset_norm2, prior, regularization)
        alphas[n] = np.int32(prior + (alpha - prior) * band_weight + f32(0.5))
    return alphas


@kernel
def _unmix_colours(
    colours: np.ndarray, alphas: np.ndarray, pixel_indices: np.ndarray, samples: np.ndarray
) -> None:
    """Adds `(1 - a) (F - B)` in place to the semi-transparent pixels among `pixel_indices`."""
    for n in range(len(pixel_indices)):
        index = pixel_indices[n]
        if 0 < alphas[index] < 255:
            transparency = f32(1) - f32(alphas[index]) / f32(255)
            for c in range(3):
                difference = f32(samples[n, c]) - f32(samples[n, 4 + c])
                foreground = f32(colours[index, c]) + transparency * difference
                colours[index, c] = min(max(foreground + f32(0.5), f32(0)), f32(255))
