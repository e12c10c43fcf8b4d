"""Trimaps and mattes from roto curves (section 4.1, figure 2c)."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Part, Parts, Range, Time, node
from nodeflow_nodes.synopsis.downscale import downscale_image_to_side
from nodeflow_nodes.synopsis.masks import select_connected_components
from nodeflow_nodes.synopsis.partition.colour_model import (
    MAX_LOG_ODDS,
    compute_bins,
    compute_log_odds,
)
from nodeflow_nodes.synopsis.partition.rotoscoping import Tracks, rasterize_curve

_MATTE_SIDE = 640  # The maximum area of a matte is `_MATTE_SIDE`**2 pixels.
_SAMPLING_RADIUS = 2.5  # In band widths: background colours are sampled up to this distance.
# The depth at which the core starts in a curve that is too thin for the band, as a fraction of the
# largest distance inside the curve.
_MIN_CORE_DEPTH = 0.6
_SMOOTHING_SIGMA = 0.06  # The sigma of the Gaussian smoothing, in band widths.
_MAX_HOLE_FRACTION = 0.05  # The largest hole that is filled, as a fraction of the part's area.
_EDGE_SIGMA = 0.6  # The sigma of the anti-aliasing blur, in pixels.


@dataclass(frozen=True, eq=False)
class _Trimap:
    """The signed distance from a part's curve, negative inside, within a box of the frame."""

    box: tuple[slice, slice]
    distance: np.ndarray


@node(keywords=("roto", "trimap", "segment"))
def matte_curves(
    parts: Parts,
    time: Time,
    tracks: Tracks,
    *,
    roughness: Annotated[float, Range(0.005, 0.2)] = 0.035,
) -> Parts:
    """Computes a matte for each part that has roto curves.

    The band around a curve is the trimap's unknown region. Its pixels are classified by colour,
    with samples from inside the curve and from outside the band. Where curves overlap, a pixel
    belongs to the one that it is farthest inside.

    Args:
        parts: The frame, with any other parts.
        tracks: From `follow_curves`.
        roughness: The band width: how far a curve may be from the part's edge, in frame heights.
    """
    if not tracks.tracks:
        return parts
    image = downscale_image_to_side(parts.image, _MATTE_SIDE)
    shape, band = image.shape[:2], max(2.0, roughness * len(image))
    trimaps = [_make_trimap(t.get_weighted_curves(time.index), shape, band) for t in tracks.tracks]
    min_distance, labels = np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int8)
    for k, trimap in enumerate(trimaps):
        if trimap:
            labels[trimap.box][trimap.distance < min_distance[trimap.box]] = k
            min_distance[trimap.box] = np.minimum(min_distance[trimap.box], trimap.distance)
    roto_parts = []
    for k, (track, trimap) in enumerate(zip(tracks.tracks, trimaps, strict=True)):
        matte = np.zeros(shape, np.uint8)
        if trimap:
            box = trimap.box
            alpha = _estimate_alpha(image[box], trimap.distance, min_distance[box], band)
            matte[box] = cv2.convertScaleAbs(alpha * (labels[box] == k), alpha=255)
        roto_parts.append(Part(track.name, matte))
    return Parts(parts.image, (*parts.parts, *roto_parts))


def _make_trimap(
    curves: list[tuple[float, np.ndarray]], shape: tuple[int, ...], band: float
) -> _Trimap | None:
    """Blends the signed distances of weighted curves, so their points need not correspond."""
    if not curves:
        return None
    points = np.concatenate([curve for _, curve in curves]) * shape[0]
    coordinates = np.array([points.imag, points.real])
    top, left = np.maximum(0, coordinates.min(1) - _SAMPLING_RADIUS * band).astype(int)
    bottom, right = np.minimum(shape, coordinates.max(1) + _SAMPLING_RADIUS * band).astype(int)
    if bottom <= top or right <= left:
        return None
    distance = np.zeros((bottom - top, right - left), np.float32)
    for weight, curve in curves:
        mask = rasterize_curve(curve * shape[0] - complex(left, top), distance.shape)
        outside, inside = (cv2.distanceTransform(m, cv2.DIST_L2, 3) for m in (1 - mask, mask))
        distance += weight * (np.minimum(outside, shape[0]) - np.minimum(inside, shape[0]))
    return _Trimap(np.s_[top:bottom, left:right], distance) if distance.min() < 0 else None


def _estimate_alpha(
    image: Image, distance: np.ndarray, min_distance: np.ndarray, band: float
) -> np.ndarray:
    """Returns alpha from 0 to 1. `min_distance` is the signed distance to any part's curve."""
    core = distance <= max(-band, _MIN_CORE_DEPTH * distance.min())
    is_sampled = distance < _SAMPLING_RADIUS * band
    foreground, background = core, (min_distance > 0.5 * band) & is_sampled
    bins = compute_bins(image)
    # Users draw around a part, so a pixel on the curve is slightly more likely to be background.
    prior = -2 * min_distance / band - 0.5
    for _ in range(2):
        log_odds = compute_log_odds(bins[foreground], bins[background])
        score = cv2.GaussianBlur(log_odds.take(bins) + prior, (0, 0), _SMOOTHING_SIGMA * band)
        score[core], score[distance > band] = MAX_LOG_ODDS, -MAX_LOG_ODDS
        foreground = select_connected_components(score > 0, core, _MAX_HOLE_FRACTION)
        background = (score < -1) & (min_distance > -0.5 * band) & is_sampled
    return cv2.GaussianBlur(foreground.astype(np.float32), (3, 3), _EDGE_SIGMA)
