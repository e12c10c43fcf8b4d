"""Equations 9 to 12: the stitching energy, minimized by Levenberg-Marquardt."""

from typing import Annotated

import numpy as np

from nodeflow import Range, Shifts, StitchingProblem, node

type Weight = Annotated[float, Range(0.001, 10_000)]

_HUBER_THRESHOLD = 0.02  # Frame heights. A larger gap is probably a false match.
_MAX_ITERATION_COUNT = 12
_CONVERGENCE_TOLERANCE = 1e-5  # Frame heights.
_INITIAL_DAMPING, _DAMPING_FACTOR = 1e-4, 10


@node(keywords=("solver", "Levenberg-Marquardt"))
def lm_stitcher(
    problem: StitchingProblem,
    *,
    first: tuple[Weight, Weight, Weight] = (1, 30, 100),
    second: tuple[Weight, Weight, Weight] = (1, 80, 30),
) -> Shifts:
    """Shifts the parts so that their boundaries coincide (equations 9 to 12), in two passes.

    E = w_d E_d + w_t E_t + w_s E_s, for the displacement, its acceleration and the remaining gaps.
    The Jacobian is exact and sparse. Acceleration is measured relative to `problem.start`, so that
    the discontinuity where a part skips a pause is not penalized.

    Args:
        problem: From `stitching_problem`.
        first: The weights w_d, w_t and w_s of the first pass, which closes the gaps.
        second: The weights of the second pass, which smooths the result of the first.
    """
    vectors = problem.start
    for weights in (first, second) if problem.joints else ():
        vectors = _minimize_energy(problem, vectors, weights)
    return Shifts(vectors)


def _minimize_energy(
    problem: StitchingProblem, initial: np.ndarray, weights: tuple[float, float, float]
) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    part_count, length, _ = initial.shape
    w_d, w_t, w_s = weights
    # The Jacobians of the three terms, which are the same for x and y.
    parts, frames = np.eye(part_count), sparse.eye_array(length, format="csr")
    j_d = sparse.kron(np.diag(np.sqrt(w_d * problem.masses)), frames, "csr")
    j_t = sparse.kron(parts * w_t**0.5, frames[:-2] - 2 * frames[1:-1] + frames[2:], "csr")
    j_s = sparse.kron([parts[b] - parts[a] for a, b in problem.joints], frames, "csr")
    constant_normal = j_d.T @ j_d + j_t.T @ j_t

    def evaluate_energy(vectors: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Returns equation 9, half its gradient, and the weight of each joint in each frame."""
        e_d = j_d @ (vectors - initial).reshape(-1, 2)  # Equation 10.
        e_t = j_t @ (vectors - problem.start).reshape(-1, 2)  # Equation 11.
        gaps = problem.gaps(vectors)  # Equation 12, with a Huber loss.
        is_valid, gaps = ~np.isnan(gaps[..., 0]), np.nan_to_num(gaps)
        distances = np.linalg.norm(gaps, axis=-1)
        clamped = np.minimum(distances, _HUBER_THRESHOLD)
        point_weights = w_s * is_valid * _HUBER_THRESHOLD / np.maximum(distances, _HUBER_THRESHOLD)
        energy = (e_d**2).sum() + (e_t**2).sum() + w_s * (clamped * (2 * distances - clamped)).sum()
        e_s = (point_weights[..., None] * gaps).sum(2).reshape(-1, 2)
        return energy, j_d.T @ e_d + j_t.T @ e_t + j_s.T @ e_s, point_weights.sum(2).ravel()

    vectors, state, damping = initial, evaluate_energy(initial), _INITIAL_DAMPING
    for _ in range(_MAX_ITERATION_COUNT):
        energy, gradient, joint_weights = state
        normal = constant_normal + j_s.T @ sparse.diags_array(joint_weights) @ j_s
        damped = normal + sparse.diags_array(damping * normal.diagonal())
        step = spsolve(damped.tocsc(), -gradient).reshape(initial.shape)
        if (trial := evaluate_energy(vectors + step))[0] <= energy:
            vectors, state, damping = vectors + step, trial, damping / _DAMPING_FACTOR
        else:
            damping *= _DAMPING_FACTOR
        if abs(step).max() < _CONVERGENCE_TOLERANCE:
            break
    return vectors
