"""Smooth contours through a roto curve's vertices, and interpolation between keyframes."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nodeflow import RotoCurve

_MIN_SAMPLE_COUNT = 512  # The minimum number of samples along a contour.
# The minimum number of samples per edge, which applies to curves with many vertices.
_SAMPLES_PER_EDGE = 4
# The number of vertices that are repeated at both ends to make the local spline periodic.
_WRAPPED_VERTEX_COUNT = 3

type PointMover = Callable[[RotoCurve, np.ndarray, int], np.ndarray]
"""Moves pixels (n x 2) that belong to a keyframe's curve to another frame."""


class Shape(NamedTuple):
    """A shape on one frame. `vertices` and `contour` are n x 2, in pixels."""

    keyframe: RotoCurve
    vertices: np.ndarray
    contour: np.ndarray
    feather: float


def interpolate_shape(
    keyframes: Sequence[RotoCurve],
    frame: int,
    size: tuple[int, int],
    is_smooth: bool,
    move_points: PointMover,
) -> Shape | None:
    """Returns a shape on `frame`, or None where it is hidden. `keyframes` are in frame order."""
    index = max(0, bisect_right(keyframes, frame, key=lambda curve: curve.frame) - 1)
    first, second = keyframes[index], keyframes[min(index + 1, len(keyframes) - 1)]
    if not first.points:
        return None
    start, end = (np.reshape(curve.points, (-1, 2)) * size - 0.5 for curve in (first, second))
    if not (second.points and first.frame < frame < second.frame):
        vertices = move_points(first, start, frame)
        return Shape(first, vertices, sample_contour(vertices, is_smooth), first.feather)

    weight = (frame - first.frame) / (second.frame - first.frame)
    vertex_count, has_same_count = max(len(start), len(end)), len(start) == len(end)
    if not has_same_count:  # Points correspond by their distance along the two contours.
        sample_count = max(_MIN_SAMPLE_COUNT, _SAMPLES_PER_EDGE * vertex_count)
        start, end = (
            _resample_contour(sample_contour(points, is_smooth), sample_count)
            for points in (start, end)
        )
    moved_start = move_points(first, start, second.frame)
    end = _align_contour(end, moved_start if np.isfinite(moved_start).all() else start)
    start, end = move_points(first, start, frame), move_points(second, end, frame)
    # If one keyframe's track is lost, the other one defines the shape.
    start, end = np.where(np.isnan(start), end, start), np.where(np.isnan(end), start, end)
    points = start + weight * (end - start)
    feather = first.feather + weight * (second.feather - first.feather)
    if has_same_count:
        return Shape(first, points, sample_contour(points, is_smooth), feather)
    return Shape(
        first, points[np.arange(vertex_count) * len(points) // vertex_count], points, feather
    )


def sample_contour(vertices: np.ndarray, is_smooth: bool) -> np.ndarray:
    """Returns a closed spline through `vertices` if `is_smooth`, or else `vertices` unchanged."""
    distinct = vertices[np.linalg.norm(vertices - np.roll(vertices, 1, 0), axis=1) > 1e-6]
    if not is_smooth or len(distinct) < _WRAPPED_VERTEX_COUNT:
        return vertices
    count, padding = len(distinct), _WRAPPED_VERTEX_COUNT
    wrapped = distinct[np.arange(-padding, count + padding + 1) % count]
    # A local spline with centripetal spacing does not ring where vertices are unevenly spaced.
    knots = np.r_[0, np.sqrt(np.linalg.norm(np.diff(wrapped, axis=0), axis=1)).cumsum()]
    step_count = max(_SAMPLES_PER_EDGE, _MIN_SAMPLE_COUNT // count)
    positions = padding + np.arange(count * step_count) / step_count
    from scipy.interpolate import Akima1DInterpolator  # Deferred: it would slow every start-up.

    spline = Akima1DInterpolator(knots, wrapped, method="makima")
    return np.asarray(spline(np.interp(positions, np.arange(len(knots)), knots)))


def _resample_contour(contour: np.ndarray, count: int) -> np.ndarray:
    """Returns `count` points at equal distances along a closed polygon."""
    closed = np.vstack([contour, contour[:1]])
    lengths = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    distances = np.linspace(0, lengths[-1], count, endpoint=False)
    return np.column_stack([np.interp(distances, lengths, values) for values in closed.T])


def _align_contour(contour: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Returns `contour` with the direction and first point that are closest to `reference`."""
    candidates = np.stack([contour, contour[::-1]])
    spectra = np.fft.fft(candidates @ [1, 1j]) * np.fft.fft(reference @ [1, 1j]).conj()
    direction, shift = divmod(int(np.fft.ifft(spectra).real.argmax()), len(contour))
    return np.asarray(np.roll(candidates[direction], -shift, 0))
