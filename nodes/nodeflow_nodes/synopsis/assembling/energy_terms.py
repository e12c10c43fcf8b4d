"""Equations 2, 4 and 5: the terms of the assembling energy, as negative log potentials.

`times` is K x M x W: the output time, in frames, at which each candidate is scheduled.
"""

import numpy as np

# The sigma of the boundary length, in frame heights: the paper's 25 pixels at a height of 500.
_SIGMA_LENGTH = 0.05
_SIGMA_CURVATURE = 3.0  # The sigma of the boundary curvature, in radians.
# This cost outweighs all other terms, but is finite because the solver requires finite costs.
_DESYNCHRONIZATION_COST = 1000.0


def compute_importance_term(importance: np.ndarray, times: np.ndarray, sigma: float) -> np.ndarray:
    """Equation 2, K x M x W: prefers important frames that are near their scheduled time."""
    time_errors = times - np.arange(times.shape[1], dtype=np.float32)[:, None]
    return np.asarray(0.5 * (time_errors / sigma) ** 2 - np.log(importance), np.float32)


def compute_chronological_term(
    candidates: np.ndarray, times: np.ndarray, sigma: float
) -> np.ndarray:
    """Equation 5, K x (M - 1) x W x W: penalizes uneven or non-increasing steps between frames.

    A step is measured in scheduled time, not in source frames, so skipping a pause has no cost.
    """
    costs = times[:, 1:, None, :] - times[:, :-1, :, None] - 1
    costs *= costs
    costs *= 0.5 / sigma**2
    costs[candidates[:, 1:, None, :] <= candidates[:, :-1, :, None]] = np.inf
    return np.asarray(costs)


def compute_compatibility_term(
    curves: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Equation 4, M x W x W: penalizes a difference between two joined parts' boundaries.

    Args:
        curves: The joint's boundary in each source frame, N x n complex points.
        first: The M x W candidates of one part.
        second: Those of the other part.
    """
    segments = np.diff(curves)
    lengths = abs(segments).sum(1) * curves.shape[1] / segments.shape[1]
    angles = np.angle(segments[:, 1:] * segments[:, :-1].conj())
    # The sorted magnitudes do not depend on the direction in which a curve is traversed.
    angles = np.sort(abs(angles))
    length = _compare_candidates(lengths, first, second) / _SIGMA_LENGTH
    curvature = sum(_compare_candidates(row, first, second) for row in angles.T) / _SIGMA_CURVATURE
    return np.asarray(np.nan_to_num(0.5 * (length**2 + curvature**2)), np.float32)


def compute_synchronization_term(
    sync_points: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """M x W x W: a cost for each synchronization point that only one of two parts has passed."""
    passed_costs = sync_points.cumsum(dtype=np.float32) * _DESYNCHRONIZATION_COST
    return _compare_candidates(passed_costs, first, second)


def _compare_candidates(values: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the M x W x W absolute differences of per-frame `values` between two parts."""
    return np.asarray(abs(values[first][:, :, None] - values[second][:, None]))
