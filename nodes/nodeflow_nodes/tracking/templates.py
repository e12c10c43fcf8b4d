"""Affine alignment of a feature with the patch in which it was detected.

Frame-to-frame tracking accumulates error. Alignment with a fixed template does not.
"""

import numpy as np

from nodeflow import kernel

PATCH_RADIUS = 7  # Pixels.
PATCH_SIDE = 2 * PATCH_RADIUS + 1
_MAX_ITERATION_COUNT = 6
_CONVERGED_STEP = 0.02  # The alignment has converged when a step is below this length, in pixels.
# The damping of a warp's deformation, relative to the gradient energy. A single corner does not
# constrain the scale.
_DEFORMATION_DAMPING = 0.02


@kernel
def _sample_patch(image: np.ndarray, warp: np.ndarray, patch: np.ndarray) -> bool:
    """Fills `patch` with zero mean and unit norm. Returns false if it is outside `image`."""
    total = square_total = 0.0
    for row in range(PATCH_SIDE):
        for column in range(PATCH_SIDE):
            u, v = column - PATCH_RADIUS, row - PATCH_RADIUS
            x = warp[0, 0] * u + warp[0, 1] * v + warp[0, 2]
            y = warp[1, 0] * u + warp[1, 1] * v + warp[1, 2]
            if not (0 <= x < image.shape[1] - 1 and 0 <= y < image.shape[0] - 1):
                return False
            left, top = int(x), int(y)
            a, b = x - left, y - top
            upper = image[top, left] * (1 - a) + image[top, left + 1] * a
            lower = image[top + 1, left] * (1 - a) + image[top + 1, left + 1] * a
            patch[row, column] = value = upper * (1 - b) + lower * b
            total += value
            square_total += value * value
    mean = total / patch.size
    scale = 1 / np.sqrt(max(square_total - total * mean, 1e-6))
    for row in range(PATCH_SIDE):
        for column in range(PATCH_SIDE):
            patch[row, column] = (patch[row, column] - mean) * scale
    return True


def create_templates(image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the normalized patches at `points`, and the matrices that solve for their warps.

    A solver (6 x pixels) maps a patch's difference from its template to a row-major 2 x 3 update.
    """
    patches = np.zeros((len(points), PATCH_SIDE, PATCH_SIDE), np.float32)
    for patch, warp in zip(patches, create_warps(points), strict=True):
        _sample_patch(image, warp, patch)
    v, u = np.mgrid[:PATCH_SIDE, :PATCH_SIDE].astype(np.float32) - PATCH_RADIUS
    dy, dx = (np.gradient(patches, axis=axis) for axis in (1, 2))
    jacobians = np.stack([dx * u, dx * v, dx, dy * u, dy * v, dy], 1).reshape(-1, 6, u.size)
    hessians = jacobians @ jacobians.mT
    energies = hessians[:, 2, 2] + hessians[:, 5, 5] + 1e-6
    damping = np.diag(np.tile([_DEFORMATION_DAMPING * PATCH_RADIUS**2] * 2 + [1e-4], 2))
    inverses = np.linalg.inv(hessians + energies[:, None, None] * damping).astype(np.float32)
    return patches, inverses @ jacobians


def create_warps(points: np.ndarray) -> np.ndarray:
    """Returns the affine warps (n x 2 x 3) that translate a patch's centre to `points`."""
    return np.concatenate([np.tile(np.eye(2), (len(points), 1, 1)), points[..., None]], 2)


@kernel
def align_templates(
    image: np.ndarray, templates: np.ndarray, solvers: np.ndarray, warps: np.ndarray
) -> np.ndarray:
    """Refines `warps` in place by inverse compositional alignment. Returns the correlations."""
    correlations = np.zeros(len(warps))
    patch, step = np.empty((PATCH_SIDE, PATCH_SIDE), np.float32), np.empty(6)
    for index in range(len(warps)):
        warp, template, solver = warps[index], templates[index], solvers[index]
        for _ in range(_MAX_ITERATION_COUNT):
            correlations[index] = 0
            if not _sample_patch(image, warp, patch):
                break
            step[:] = 0
            for row in range(PATCH_SIDE):
                for column in range(PATCH_SIDE):
                    correlations[index] += patch[row, column] * template[row, column]
                    difference = patch[row, column] - template[row, column]
                    for k in range(6):
                        step[k] += solver[k, row * PATCH_SIDE + column] * difference
            for axis in range(2):  # Composes with the first-order inverse of the step.
                a, b = warp[axis, 0], warp[axis, 1]
                for k in range(3):
                    warp[axis, k] -= a * step[k] + b * step[3 + k]
            if abs(step[2]) + abs(step[5]) < _CONVERGED_STEP:
                break
    return correlations
