"""Fits the homography of one region, on every frame, to the features in and around it.

Each feature gets a position on the reference frame when it is first observed. A frame's homography
is fitted to those positions, not to the previous frame, so error accumulates only as features are
replaced, and a feature that is not on the region's plane becomes an outlier.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np

from nodeflow import kernel
from nodeflow_nodes.imaging.resize import Size
from nodeflow_nodes.tracking.features import FeatureTracks

UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
"""The normalized corners of an image, clockwise from the top left."""

_NEIGHBOUR_COUNT = 12  # Weights decay beyond the distance that includes this many features.
# The minimum bandwidth of the weights, relative to the region's diagonal. Features outside the
# region prevent the extrapolation of its corners.
_MIN_BANDWIDTH_FRACTION = 0.2
_NEW_FALLOFF, _MATURE_FALLOFF = 3.0, 1.5  # Exponents of a weight's decay with squared distance.
_MIN_FEATURE_COUNT = 4
# The age in frames at which a feature has its full weight. A newer feature may be an undetected
# outlier.
_FULL_WEIGHT_AGE = 12
_MAX_RESIDUAL = 1.5  # Pixels. A feature that was further from the last fit is off the plane.
# The residual scale of each successive robust iteration, in pixels.
_RESIDUAL_SCALES = 8.0, 3.0, 1.5, 0.8, 0.6, 0.6
# Ridge terms for one frame's translation, scale and rotation, shear, and perspective, relative to
# the total weight. They keep the fit stable if the features are clustered or collinear.
_DAMPING = 1e-9, 1e-9, 1e-3, 1e-3, 0.02, 0.02, 0.05, 0.05


@dataclass(frozen=True, eq=False)
class PlanarPath:
    """A region's motion on each frame of a shot.

    Attributes:
        homographies: From the reference frame to each frame, in the tracked image's pixels. They
            are NaN once the region has passed behind the camera.
        is_measured: Whether the frame had enough features. If not, it follows the camera.
        parallax: The weighted fraction of the region's features that contradict the camera pose.
    """

    homographies: np.ndarray
    is_measured: np.ndarray
    parallax: np.ndarray


def fit_planar_path(features: FeatureTracks, reference: int, polygon: np.ndarray) -> PlanarPath:
    """Tracks `polygon` (n x 2, in pixels) forwards and backwards from frame `reference`."""
    count = len(features.poses)
    path = PlanarPath(np.full((count, 3, 3), np.nan), np.zeros(count, bool), np.zeros(count))
    observations = features.offsets, features.ids, features.points, features.has_parallax
    outputs = path.homographies, path.is_measured, path.parallax
    vertices = np.ascontiguousarray(polygon, float)
    forward, backward = _compute_camera_steps(features)
    _track_polygon(*observations, vertices, np.arange(reference, count), forward, *outputs)
    _track_polygon(*observations, vertices, np.arange(reference, -1, -1), backward, *outputs)
    return path


@lru_cache(2)
def _compute_camera_steps(features: FeatureTracks) -> tuple[np.ndarray, np.ndarray]:
    """Returns the camera's homography to each frame from the previous one, and from the next.

    It is the prior of the fit, so that a region with few features still moves with the camera.
    """
    steps, size = np.tile(np.eye(3), (len(features.poses), 1, 1)), features.size
    points = (UNIT_SQUARE + 0.5) / 2 * size
    for index, (previous, pose) in enumerate(pairwise(features.poses), 1):
        if previous and pose and previous.confidence and pose.confidence:
            moved = pose.pixels(previous.rays(points, size), size)
            if np.isfinite(moved).all():
                steps[index] = fit_homography(points, moved)
    return steps, np.roll(np.linalg.inv(steps), -1, 0)


def transform_points(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Applies `homography` to `points` (... x 2). A point behind the camera maps to NaN."""
    result = points @ homography[..., :2].mT + homography[..., None, :, 2]
    return np.asarray(result[..., :2] / np.where(result[..., 2:] > 1e-9, result[..., 2:], np.nan))


def fit_homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Returns the homography that maps four `source` points to `target`, with positive depth."""
    homography = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(homography * np.sign(homography[2] @ (*source[0], 1)))


def fit_point_mapping(corners: np.ndarray, size: Size) -> np.ndarray | None:
    """Returns the homography from a layer's `Point`s to a frame's, given its corners in pixels."""
    return None if np.isnan(corners).any() else fit_homography(UNIT_SQUARE, (corners + 0.5) / size)


@kernel
def _project_point(matrix: np.ndarray, x: float, y: float) -> tuple[float, float]:
    depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
    scale = 1 / depth if depth > 1e-9 else np.nan
    return (
        (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]) * scale,
        (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]) * scale,
    )


@kernel
def _project_polygon(matrix: np.ndarray, polygon: np.ndarray, result: np.ndarray) -> bool:
    """Fills `result`. Returns false if a vertex is behind the camera."""
    for i in range(len(polygon)):
        result[i, 0], result[i, 1] = _project_point(matrix, polygon[i, 0], polygon[i, 1])
        if not np.isfinite(result[i, 0]):
            return False
    return True


@kernel
def _measure_distance(polygon: np.ndarray, x: float, y: float) -> float:
    """Returns the distance from a point to a convex polygon, which is 0 inside it."""
    nearest, side_sum = np.inf, 0
    for index in range(len(polygon)):
        start_x, start_y = polygon[index - 1, 0], polygon[index - 1, 1]
        dx, dy = polygon[index, 0] - start_x, polygon[index, 1] - start_y
        u, v = x - start_x, y - start_y
        fraction = min(max((u * dx + v * dy) / (dx * dx + dy * dy + 1e-12), 0.0), 1.0)
        nearest = min(nearest, (u - fraction * dx) ** 2 + (v - fraction * dy) ** 2)
        side_sum += 1 if dx * v > dy * u else -1
    return 0.0 if abs(side_sum) == len(polygon) else float(np.sqrt(nearest))


@kernel
def _fit_increment(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns the homography that maps columns 0:2 of `rows` to columns 2:4, despite outliers."""
    total = centre_x = centre_y = variance = 0.0
    for i in range(len(rows)):
        total += weights[i]
        centre_x += weights[i] * rows[i, 0]
        centre_y += weights[i] * rows[i, 1]
    centre_x, centre_y = centre_x / total, centre_y / total
    for i in range(len(rows)):
        variance += weights[i] * ((rows[i, 0] - centre_x) ** 2 + (rows[i, 1] - centre_y) ** 2)
    radius = np.sqrt(variance / total) + 1
    a, basis = np.zeros(8), np.zeros((2, 8))
    # The first iteration is not robust, and each later one tolerates a smaller residual.
    for iteration in range(len(_RESIDUAL_SCALES) + 1):
        matrix, vector, inlier_total = np.zeros((8, 8)), np.zeros(8), 0.0
        for i in range(len(rows)):
            u, v = (rows[i, 0] - centre_x) / radius, (rows[i, 1] - centre_y) / radius
            x, y = (rows[i, 2] - centre_x) / radius, (rows[i, 3] - centre_y) / radius
            x_terms = 1.0, 0.0, u, -v, u, v, -x * u, -x * v
            y_terms = 0.0, 1.0, v, u, -v, u, -y * u, -y * v
            x_error, y_error = x - u, y - v
            for k in range(8):
                basis[0, k], basis[1, k] = x_terms[k], y_terms[k]
                x_error, y_error = x_error - x_terms[k] * a[k], y_error - y_terms[k] * a[k]
            weight = weights[i]
            if iteration:  # Geman-McClure weights.
                scale = _RESIDUAL_SCALES[iteration - 1] / radius
                weight /= (1 + (x_error**2 + y_error**2) / scale**2) ** 2
            inlier_total += weight
            for j in range(8):
                vector[j] += weight * (basis[0, j] * (x - u) + basis[1, j] * (y - v))
                for k in range(8):
                    matrix[j, k] += weight * (basis[0, j] * basis[0, k] + basis[1, j] * basis[1, k])
        for k in range(8):
            matrix[k, k] += _DAMPING[k] * inlier_total
        a = np.linalg.solve(matrix, vector)
    increment = np.array(
        (
            (1 + a[2] + a[4], a[5] - a[3], a[0]),
            (a[3] + a[5], 1 + a[2] - a[4], a[1]),
            (a[6], a[7], 1.0),
        )
    )
    to_pixels = np.array(((radius, 0.0, centre_x), (0.0, radius, centre_y), (0.0, 0.0, 1.0)))
    return to_pixels @ increment @ np.linalg.inv(to_pixels)  # type: ignore[no-any-return]


@kernel
def _track_polygon(
    offsets: np.ndarray,
    ids: np.ndarray,
    points: np.ndarray,
    has_parallax: np.ndarray,
    polygon: np.ndarray,
    frame_indices: np.ndarray,
    camera_steps: np.ndarray,
    homographies: np.ndarray,
    is_measured: np.ndarray,
    parallax: np.ndarray,
) -> None:
    """Fills the last three arrays at `frame_indices`, the first of which is the reference."""
    id_count = ids.max() + 1 if len(ids) else 0
    origins, ages = np.zeros((id_count, 2)), np.zeros(id_count)
    residuals = np.zeros(id_count)  # Each feature's residual on the previous frame.
    homography, moved = np.eye(3), polygon.copy()
    for frame in frame_indices:
        start, stop = offsets[frame], offsets[frame + 1]
        if frame != frame_indices[0]:
            homography = camera_steps[frame] @ homography
        if not _project_polygon(homography, polygon, moved):
            return
        # Columns: the predicted and observed positions, agreement, parallax flag and maturity.
        rows, distances, count = np.empty((stop - start, 7)), np.empty(stop - start), 0
        for i in range(start, stop):
            x, y = _project_point(homography, origins[ids[i], 0], origins[ids[i], 1])
            if ages[ids[i]] and residuals[ids[i]] < _MAX_RESIDUAL and np.isfinite(x):
                row = rows[count]
                row[0], row[1], row[2], row[3] = x, y, points[i, 0], points[i, 1]
                agreement = (1 - (residuals[ids[i]] / _MAX_RESIDUAL) ** 2) ** 2
                row[4], row[5] = agreement, has_parallax[i]
                row[6] = min(ages[ids[i]] / _FULL_WEIGHT_AGE, 1)
                distances[count] = _measure_distance(moved, x, y)
                count += 1
        if count >= _MIN_FEATURE_COUNT:
            bandwidth = np.sort(distances[:count])[min(count, _NEIGHBOUR_COUNT) - 1]
            diagonal = np.hypot(np.ptp(moved[:, 0]), np.ptp(moved[:, 1]))
            bandwidth = max(bandwidth, _MIN_BANDWIDTH_FRACTION * diagonal, 1.0)
            weights, total, parallax_total = np.empty(count), 0.0, 0.0
            for i in range(count):
                distance = distances[i] / bandwidth
                # A distant feature is used only after it has been consistent with the nearby
                # features.
                exponent = _NEW_FALLOFF + (_MATURE_FALLOFF - _NEW_FALLOFF) * rows[i, 6] ** 2
                weights[i] = rows[i, 4] * rows[i, 6] / (1 + distance**2) ** exponent
                total, parallax_total = total + weights[i], parallax_total + weights[i] * rows[i, 5]
            homography = _fit_increment(rows[:count], weights) @ homography
            parallax[frame] = parallax_total / total
        is_measured[frame] = count >= _MIN_FEATURE_COUNT or frame == frame_indices[0]
        for i in range(9):
            homographies[frame, i // 3, i % 3] = homography[i // 3, i % 3]
        inverse = np.linalg.inv(homography)
        inlier_count = 0
        for i in range(start, stop):
            x, y = _project_point(homography, origins[ids[i], 0], origins[ids[i], 1])
            residuals[ids[i]] = np.hypot(x - points[i, 0], y - points[i, 1])
            inlier_count += ages[ids[i]] > 0 and residuals[ids[i]] < _MAX_RESIDUAL
        for i in range(start, stop):
            # If the plane has lost nearly all its features, the outliers restart from this frame.
            is_restarted = inlier_count < _NEIGHBOUR_COUNT and not residuals[ids[i]] < _MAX_RESIDUAL
            if is_restarted or not ages[ids[i]]:
                x, y = _project_point(inverse, float(points[i, 0]), float(points[i, 1]))
                origins[ids[i], 0], origins[ids[i], 1] = x, y
                ages[ids[i]] = residuals[ids[i]] = 0
            ages[ids[i]] += 1
