"""Equations 6 to 8: keeps the subtraction result only where the colour models confirm it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np

from nodeflow import (
    Energy,
    Field,
    Image,
    InputError,
    Matte,
    Panorama,
    Plate,
    Pose,
    Range,
    Segments,
    kernel,
    node,
)
from nodeflow_nodes.matte.paper.foreground import GaussianMixture, compute_log_normalizers

_GAIN_SAMPLES = np.s_[::8, ::8]  # A sparse grid of pixels is sufficient for a global gain.


@dataclass(frozen=True, eq=False)
class SegmentGaussians:
    """The colour Gaussians of the panorama's segments, warped to one frame.

    Attributes:
        labels: The segment index per pixel, at any resolution.
        gaussians: One row per segment, in the layout of `_pack_gaussians`.
        gain: The ratio of the frame's intensity to the panorama's, per channel.
    """

    labels: np.ndarray
    gaussians: np.ndarray
    gain: np.ndarray


@node(output="colours", keywords=("local colour model", "reproject"))
def warp_segments(plate: Plate, panorama: Panorama, pose: Pose) -> SegmentGaussians:
    """Warps the panorama's mean-shift segments to a frame (figure 4).

    Args:
        plate: The frame's background, which defines the size and the exposure.
        panorama: A panorama with segments, from `segment_panorama`.
        pose: The frame's camera pose.
    """
    if (segments := panorama.segments) is None:
        raise InputError("'panorama' has no segments. Pass it through 'segment_panorama' first.")
    labels = panorama.view(pose, plate.known.shape[::-1], segments.labels, nearest=True)
    is_observed = plate.known[_GAIN_SAMPLES] == Plate.SEEN
    panorama_sum = segments.means[labels[_GAIN_SAMPLES][is_observed]].sum(0)
    gain = (plate.image[_GAIN_SAMPLES][is_observed].sum(0) + 1) / (panorama_sum + 1)
    return SegmentGaussians(labels, _pack_segments(segments), gain)


@node(output="data_term", keywords=("color model", "gmm", "consistency"))
def check_colours(
    data_term: Field,
    image: Image,
    background: SegmentGaussians,
    foreground: GaussianMixture,
    trimap: Matte | None = None,
    *,
    radius: Annotated[int, Range(0, 10)] = 3,
) -> Field:
    """Sets the data term to 0 where background subtraction and the colour models conflict.

    Equation 6: the background density is `max_j N(I | mu_j, Sigma_j)` over the segments within
    `radius`. Equation 7 is the foreground density. Equation 8: both labels cost 0.5, unless the
    label with the higher density is also the result of subtraction. Only the order of the densities
    matters, so they are compared in the log domain.

    Args:
        data_term: The data term from `subtract_background`.
        image: The frame, at the same size.
        background: The background's segments in this frame, from `warp_segments`.
        foreground: The foreground colour model. While it is empty, `data_term` is unchanged.
        trimap: Restricts the check to its unknown pixels.
        radius: The paper's r: the search radius for segments, in pixels.
    """
    result = data_term.copy()
    if len(foreground.weights):
        is_unknown = np.ones(data_term.shape, bool) if trimap is None else trimap == Energy.FREE
        size = data_term.shape[::-1]
        _clear_conflicts(
            result,
            is_unknown,
            np.array(image[..., :3]),
            cv2.resize(background.labels, size, interpolation=cv2.INTER_NEAREST_EXACT),
            background.gaussians,
            background.gain,
            _pack_gaussians(foreground.means, foreground.covariances, foreground.weights),
            radius,
        )
    return result


@lru_cache(maxsize=2)
def _pack_segments(segments: Segments) -> np.ndarray:
    table = _pack_gaussians(segments.means, segments.covariances, np.ones(len(segments.means)))
    table.setflags(write=False)
    return table


def _pack_gaussians(means: np.ndarray, covariances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns n x 13: the mean (3), inverse covariance (9) and log weighted peak density (1)."""
    inverses = np.linalg.inv(covariances).reshape(-1, 9)
    log_peaks = np.log(weights) + compute_log_normalizers(covariances)
    return np.column_stack([means, inverses, log_peaks])


@kernel
def _compute_log_density(table: np.ndarray, n: int, red: float, green: float, blue: float) -> float:
    """Evaluates row `n` of a table from `_pack_gaussians` at one colour."""
    r, g, b = red - table[n, 0], green - table[n, 1], blue - table[n, 2]
    squares = table[n, 3] * r * r + table[n, 7] * g * g + table[n, 11] * b * b
    products = table[n, 4] * r * g + table[n, 5] * r * b + table[n, 8] * g * b
    return float(table[n, 12] - 0.5 * squares - products)


@kernel
def _clear_conflicts(
    data_term: np.ndarray,
    is_unknown: np.ndarray,
    image: np.ndarray,
    labels: np.ndarray,
    background_table: np.ndarray,
    gain: np.ndarray,
    foreground_table: np.ndarray,
    radius: int,
) -> None:
    """Sets `data_term` to 0 in place where its sign differs from that of the log density ratio."""
    height, width = data_term.shape
    for y in range(height):
        for x in range(width):
            if not is_unknown[y, x]:
                continue
            red, green, blue = float(image[y, x, 0]), float(image[y, x, 1]), float(image[y, x, 2])
            log_background, last_label = -np.inf, -1
            for v in range(max(y - radius, 0), min(y + radius + 1, height)):
                for u in range(max(x - radius, 0), min(x + radius + 1, width)):
                    if labels[v, u] != last_label and (v - y) ** 2 + (u - x) ** 2 <= radius**2:
                        last_label = labels[v, u]
                        r, g, b = red / gain[0], green / gain[1], blue / gain[2]
                        log_density = _compute_log_density(background_table, last_label, r, g, b)
                        log_background = max(log_background, log_density)
            ratio = 0.0
            for n in range(len(foreground_table)):
                log_foreground = _compute_log_density(foreground_table, n, red, green, blue)
                ratio += np.exp(log_foreground - log_background)
            if (ratio - 1) * data_term[y, x] <= 0:
                data_term[y, x] = 0
