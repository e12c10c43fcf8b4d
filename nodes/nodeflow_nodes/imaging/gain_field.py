"""Estimation of a smooth, spatially varying gain between two images of one scene."""

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate, kernel

SATURATION_THRESHOLD = 245  # A channel above this intensity may be clipped.
_SATURATED_WEIGHT = 0.02  # The colour of a clipped cell is a poor measure of the illumination.
_CELL_COUNT = 24 * 18  # The default number of cells, for any frame size.
_SAMPLES_PER_SIDE = 4  # Samples per side of a cell, for the texture correlation.
_NOISE_SIGMA = 3.0  # A texture whose sigma is below this many intensity levels may be noise.
_INTENSITY_OFFSET = 8.0  # Added to the divisor of a relative residual, for dark cells.
_GAIN_DAMPING = 0.04  # Added to the mean weight, so that a cell with no inliers keeps its gain.
# One row per iteration: the smoothing radius in cells, the relative residual that still counts as
# illumination, and the weight of a matching texture. The first iterations are wide and tolerant.
# The later ones follow a lamp's gradual falloff, but stop at a discontinuity.
_SCHEDULE = np.array(
    [(9, 0.08, 1), (6, 0.06, 1), (4, 0.05, 1), (3, 0.04, 0), (2, 0.035, 0), (2, 0.03, 0)]
)


def estimate_gain_field(
    image: Image, reference: Image, visibility: Matte, cell_count: float = _CELL_COUNT
) -> np.ndarray:
    """Returns the gain from `reference` to `image` on a grid, as float32 rows x columns x 3.

    Cells that differ for another reason than illumination are rejected as outliers, and so are
    those where `visibility` is not `Plate.SEEN`. Far from any inlier, the gain is 1.
    """
    cell_size = max(1.0, np.sqrt(visibility.size / cell_count))
    grid_size = [max(1, round(length / cell_size)) for length in visibility.shape[::-1]]
    sample_size = [_SAMPLES_PER_SIDE * length for length in grid_size]
    frame_samples, plate_samples = (cv2.resize(array, sample_size) for array in (image, reference))
    return _fit_gain_field(
        cv2.resize(frame_samples, grid_size, interpolation=cv2.INTER_AREA),
        cv2.resize(plate_samples, grid_size, interpolation=cv2.INTER_AREA),
        cv2.resize(visibility, grid_size, interpolation=cv2.INTER_NEAREST_EXACT) == Plate.SEEN,
        _measure_texture_similarity(frame_samples, plate_samples),
        _SCHEDULE,
    )


@kernel
def _measure_texture_similarity(frame_samples: np.ndarray, plate_samples: np.ndarray) -> np.ndarray:
    """Returns the green channel's normalized cross-correlation per cell, with 0.9 mapped to 0."""
    rows, columns = frame_samples.shape[:2]
    similarity = np.empty((rows // _SAMPLES_PER_SIDE, columns // _SAMPLES_PER_SIDE), np.float32)
    count = _SAMPLES_PER_SIDE**2
    for y in range(len(similarity)):
        for x in range(similarity.shape[1]):
            sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
            for v in range(y * _SAMPLES_PER_SIDE, (y + 1) * _SAMPLES_PER_SIDE):
                for u in range(x * _SAMPLES_PER_SIDE, (x + 1) * _SAMPLES_PER_SIDE):
                    a, b = float(frame_samples[v, u, 1]), float(plate_samples[v, u, 1])
                    sum_a, sum_b = sum_a + a, sum_b + b
                    sum_aa, sum_bb, sum_ab = sum_aa + a * a, sum_bb + b * b, sum_ab + a * b
            scatter_a, scatter_b = sum_aa - sum_a * sum_a / count, sum_bb - sum_b * sum_b / count
            norm = np.sqrt(max(scatter_a * scatter_b, 0))
            correlation = (sum_ab - sum_a * sum_b / count) / (norm + count * _NOISE_SIGMA**2 / 10)
            similarity[y, x] = max(0, 10 * correlation - 9)
    return similarity


@kernel
def _fit_gain_field(
    frame_cells: np.ndarray,
    plate_cells: np.ndarray,
    is_observed: np.ndarray,
    similarity: np.ndarray,
    schedule: np.ndarray,
) -> np.ndarray:
    """Returns the gain, float32 rows x columns x 3, by iteratively reweighted smoothing."""
    rows, columns = is_observed.shape
    gain = np.ones((rows, columns, 3), np.float32)
    residuals = np.empty((rows, columns, 4), np.float32)  # Weighted RGB residuals, then the weight.
    for n in range(len(schedule)):
        radius, tolerance, texture_weight = int(schedule[n, 0]), schedule[n, 1], schedule[n, 2]
        for y in range(rows):
            for x in range(columns):
                squared_error = 0.0
                for c in range(3):
                    predicted = min(gain[y, x, c] * plate_cells[y, x, c], 255)
                    difference = frame_cells[y, x, c] - predicted
                    residuals[y, x, c] = difference / (plate_cells[y, x, c] + _INTENSITY_OFFSET)
                    squared_error += (residuals[y, x, c] / gain[y, x, c]) ** 2
                inlier_weight = np.exp(-squared_error / (6 * tolerance**2))
                peak = max(frame_cells[y, x, 0], frame_cells[y, x, 1], frame_cells[y, x, 2])
                if peak > SATURATION_THRESHOLD:
                    inlier_weight *= _SATURATED_WEIGHT
                weight = is_observed[y, x] * max(inlier_weight, texture_weight * similarity[y, x])
                residuals[y, x, 3] = 1
                for c in range(4):
                    residuals[y, x, c] *= weight
        means = _smooth_columns_transposed(_smooth_columns_transposed(residuals, radius), radius)
        for y in range(rows):
            for x in range(columns):
                for c in range(3):
                    gain[y, x, c] += means[y, x, c] / (means[y, x, 3] + _GAIN_DAMPING)
    return gain


@kernel
def _smooth_columns_transposed(values: np.ndarray, radius: int) -> np.ndarray:
    """Applies a vertical tent filter and transposes the result, so two calls filter both axes."""
    rows, columns, channel_count = values.shape
    flat_rows = values.reshape(rows, -1)
    transposed = np.empty((columns, rows, channel_count), np.float32)
    row_sum = np.empty(columns * channel_count, np.float32)
    for y in range(rows):
        row_sum[:] = 0
        for v in range(max(y - radius, 0), min(y + radius + 1, rows)):
            weight = np.float32((radius + 1 - abs(v - y)) / (radius + 1) ** 2)
            for i in range(len(row_sum)):
                row_sum[i] += weight * flat_rows[v, i]
        for x in range(columns):
            for c in range(channel_count):
                transposed[x, y, c] = row_sum[x * channel_count + c]
    return transposed
