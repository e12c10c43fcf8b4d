"""Direct, coarse-to-fine alignment of a frame with patches of the panorama."""

import math
from collections.abc import Sequence

import numpy as np

from nodeflow import Panorama, Pose, kernel
from nodeflow_nodes.camera.patches import (
    INTENSITY_OFFSET,
    PATCH_SIZE,
    PATCH_SPACINGS,
    Patches,
    Pyramid,
    extract_patches,
)
from nodeflow_nodes.camera.projection import MAX_ZOOM_RATIO, MIN_RADIAL_TERM

_MAX_ITERATIONS = 8  # Gauss-Newton steps per pyramid level.
# Step size below which a pyramid level has converged, in pixels of that level, finest first.
_CONVERGENCE_THRESHOLDS = 0.05, 0.15, 0.15, 0.1

# Weighted fractions of visible patches that must match for a confidence of 0 (chance) and of 1.
_CHANCE_MATCH_FRACTION, _CONFIDENT_MATCH_FRACTION = 0.19, 0.3
# Upper bound on the summed weight of visible patches. Above it, chance matches do not increase.
_MAX_TOTAL_WEIGHT = 110
_MIN_TOTAL_WEIGHT = 4  # A view whose visible patches sum to a lower weight is textureless.

# Damping on the normal matrix's diagonal, so that unconstrained parameters remain unchanged.
_DAMPING = 0.3
_SHIFT_DAMPING = 0.01  # Damping of one patch's shift, which an edge leaves unconstrained.
_MIN_AXIS_COSINE = 0.2  # Patches at a larger angle from the optical axis are skipped.
_BORDER_MARGIN = 0.01  # A margin in pixels that keeps rounded sample positions inside the image.
_MIN_USABLE_CORRELATION = 0.2  # Patches with a lower correlation do not contribute to the step.

# A patch counts as a match if it is within all of these limits. The residual is the fraction of
# its variance that a shift cannot explain, and the contrast is relative to the panorama's.
_MIN_MATCH_CORRELATION = 0.8
_MAX_MATCH_RESIDUAL = 0.2
_MIN_MATCH_CONTRAST, _MAX_MATCH_CONTRAST = 0.55, 1.5

_RESIDUAL_FLOOR = 0.02  # Added to the residual, to bound the weight of an exact match.
_RESIDUAL_SCALE = 0.2  # Scale of the Cauchy weight that suppresses occluded patches.

type _Intrinsics = tuple[float, float, float, float, float]
"""Centre x, centre y and focal length in pixels; distortion; patch scale in pixels per radian."""


class Aligner:
    """Aligns frames with one panorama, and caches the panorama's patches per zoom and level."""

    def __init__(self, panorama: Panorama) -> None:
        self.panorama = panorama
        self._patches: dict[tuple[int, int], tuple[float, Patches]] = {}

    def align_frame(
        self, pyramid: Pyramid, initial_pose: Pose, levels: Sequence[int]
    ) -> tuple[Pose, bool]:
        """Refines `initial_pose` at the pyramid `levels`, in the order listed.

        The confidence comes from the level with the highest match fraction, because parallax and
        motion blur degrade only the fine levels.

        Returns:
            The refined pose, and whether the panorama is textureless in that view.
        """
        rotation, focal = initial_pose.rotation.copy(), initial_pose.focal
        match_fraction, is_textureless = 0.0, True
        (width, height), reference_focal = pyramid.size, self.panorama.home.focal
        min_focal, max_focal = reference_focal / MAX_ZOOM_RATIO, reference_focal * MAX_ZOOM_RATIO
        for level in levels:
            diagonal = math.hypot(width, height) / 2**level
            scale, patches = self._get_patches(focal * diagonal, level)
            centre = (width - 1) / 2 ** (level + 1), (height - 1) / 2 ** (level + 1)
            intrinsics = *centre, focal * diagonal, float(initial_pose.distortion), scale
            zoom, matched_weight, visible_weight = _iterate_alignment(
                pyramid.levels[level], patches, rotation, intrinsics, _CONVERGENCE_THRESHOLDS[level]
            )
            focal = min(max(focal * zoom, min_focal), max_focal)
            # The coarsest level has too few patches to rule out chance matches.
            if level < len(PATCH_SPACINGS) - 1:
                total_weight = min(visible_weight + _MIN_TOTAL_WEIGHT, _MAX_TOTAL_WEIGHT)
                match_fraction = max(match_fraction, matched_weight / total_weight)
                is_textureless = is_textureless and visible_weight < _MIN_TOTAL_WEIGHT
        fraction_range = _CONFIDENT_MATCH_FRACTION - _CHANCE_MATCH_FRACTION
        confidence = min(1, max(0, (match_fraction - _CHANCE_MATCH_FRACTION) / fraction_range))
        return Pose(rotation, focal, initial_pose.distortion, float(confidence)), is_textureless

    def _get_patches(self, scale: float, level: int) -> tuple[float, Patches]:
        """Returns `scale`, rounded to half an octave, and the patches at the rounded scale."""
        # Half-octaves start at the panorama's scale, so common frame sizes need no rounding.
        index = round(2 * math.log2(self.panorama.scale / scale))
        if (index, level) not in self._patches:
            scale = self.panorama.scale * 0.5 ** (index / 2)
            patches = extract_patches(self.panorama, scale, PATCH_SPACINGS[level])
            self._patches[index, level] = scale, patches
        return self._patches[index, level]


@kernel
def _iterate_alignment(
    grey: np.ndarray,
    patches: Patches,
    rotation: np.ndarray,
    intrinsics: _Intrinsics,
    convergence_threshold: float,
) -> tuple[float, float, float]:
    """Updates `rotation` in place by Gauss-Newton steps until it converges.

    Returns:
        The zoom factor, and the summed weights of the matching and of the visible patches in the
        last step.
    """
    centre_x, centre_y, focal, distortion, scale = intrinsics
    system, zoom = np.empty((4, 5)), 1.0
    matched_weight = visible_weight = 0.0
    for _ in range(_MAX_ITERATIONS):
        zoomed = centre_x, centre_y, focal * zoom, distortion, scale
        matched_weight, visible_weight = _compute_step(grey, patches, rotation, zoomed, system)
        zoom *= math.exp(system[3, 4] / scale)
        for axis in range(3):  # Small rotations commute, so they are applied one axis at a time.
            cos, sin = math.cos(system[axis, 4] / scale), math.sin(system[axis, 4] / scale)
            for column in range(3):
                a, b = rotation[axis - 2, column], rotation[axis - 1, column]
                rotation[axis - 2, column] = cos * a - sin * b
                rotation[axis - 1, column] = sin * a + cos * b
        step_squared = system[0, 4] ** 2 + system[1, 4] ** 2 + system[2, 4] ** 2 + system[3, 4] ** 2
        if step_squared < convergence_threshold**2:
            break
    return zoom, matched_weight, visible_weight


@kernel
def _compute_step(
    grey: np.ndarray,
    patches: Patches,
    rotation: np.ndarray,
    intrinsics: _Intrinsics,
    system: np.ndarray,
) -> tuple[float, float]:
    """Builds and solves the normal equations of one Gauss-Newton step.

    `system` is the augmented 4x5 matrix. On return, its last column is the step: a rotation vector
    and a log zoom, both multiplied by the patch scale. The suffixes `_e` and `_s` denote a patch's
    east and south axes.

    Returns:
        The summed weights of the matching patches and of all visible patches.
    """
    centre_x, centre_y, focal, distortion, scale = intrinsics
    tangent_frames, bases, patch_weights, contrasts = patches
    height, width = grey.shape
    radius = (PATCH_SIZE - 1) / 2
    axes, jacobian_e, jacobian_s = np.empty((3, 3)), np.empty(4), np.empty(4)
    samples = np.empty(PATCH_SIZE * PATCH_SIZE, np.float32)
    matched_weight = visible_weight = 0.0
    for i in range(4):
        for j in range(5):
            system[i, j] = _DAMPING if i == j else 0.0
    for n in range(len(tangent_frames)):
        # Project the patch's centre and axes into the image, and skip the patch if it is outside.
        tangent_frame, basis = tangent_frames[n], bases[n]
        for i in range(3):
            for j in range(3):
                axes[i, j] = (
                    tangent_frame[i, 0] * rotation[0, j]
                    + tangent_frame[i, 1] * rotation[1, j]
                    + tangent_frame[i, 2] * rotation[2, j]
                )
        if axes[0, 2] < _MIN_AXIS_COSINE:
            continue
        u, v = axes[0, 0] / axes[0, 2], axes[0, 1] / axes[0, 2]
        radial_term = distortion * (u * u + v * v)
        if radial_term < MIN_RADIAL_TERM or abs(u) * focal > width or abs(v) * focal > height:
            continue
        radial_scale = _invert_lens_distortion(radial_term)
        x, y = centre_x + focal * radial_scale * u, centre_y + focal * radial_scale * v
        zoom = focal * radial_scale**2 / axes[0, 2]
        dx_e, dy_e = zoom * (axes[1, 0] - u * axes[1, 2]), zoom * (axes[1, 1] - v * axes[1, 2])
        dx_s, dy_s = zoom * (axes[2, 0] - u * axes[2, 2]), zoom * (axes[2, 1] - v * axes[2, 2])
        extent_x = radius * (abs(dx_e) + abs(dx_s)) + _BORDER_MARGIN
        extent_y = radius * (abs(dy_e) + abs(dy_s)) + _BORDER_MARGIN
        if not (extent_x < x < width - 1 - extent_x and extent_y < y < height - 1 - extent_y):
            continue
        visible_weight += patch_weights[n]

        # Sample the image bilinearly on the projected patch.
        for i in range(PATCH_SIZE):
            px = x + (i - radius) * dx_s - radius * dx_e
            py = y + (i - radius) * dy_s - radius * dy_e
            for j in range(PATCH_SIZE):
                left, top, one = np.uint32(px), np.uint32(py), np.uint32(1)
                fx, fy = np.float32(px - left), np.float32(py - top)
                upper, lower = grey[top, left], grey[top + one, left]
                upper += fx * (grey[top, left + one] - upper)
                lower += fx * (grey[top + one, left + one] - lower)
                samples[i * PATCH_SIZE + j] = upper + fy * (lower - upper)
                px, py = px + dx_e, py + dy_e

        # Correlate the samples with the patch and with its gradients. ee, es and ss are the entries
        # of the patch's structure tensor.
        total = sum_squares = dot = dot_e = dot_s = ee = es = ss = np.float32(0)
        for i in range(PATCH_SIZE * PATCH_SIZE):
            value, gradient_e, gradient_s = samples[i] - samples[0], basis[1, i], basis[2, i]
            total, sum_squares = total + value, sum_squares + value * value
            dot = dot + value * basis[0, i]
            dot_e, dot_s = dot_e + value * gradient_e, dot_s + value * gradient_s
            ee = ee + gradient_e * gradient_e
            es = es + gradient_e * gradient_s
            ss = ss + gradient_s * gradient_s
        norm = math.sqrt(abs(float(sum_squares - total * total / PATCH_SIZE**2)) + 1)
        correlation, error_e, error_s = dot / norm, dot_e / norm, dot_s / norm
        if correlation < _MIN_USABLE_CORRELATION:
            continue

        # Solve for the patch's shift (Lucas-Kanade), and weight the patch by the residual.
        damped_ee, damped_ss = ee + _SHIFT_DAMPING, ss + _SHIFT_DAMPING
        shift_e = (damped_ss * error_e - es * error_s) / (damped_ee * damped_ss - es * es)
        shift_s = (damped_ee * error_s - es * error_e) / (damped_ee * damped_ss - es * es)
        residual = abs(float(1 - correlation**2 - shift_e * error_e - shift_s * error_s))
        contrast = norm / (samples[0] + total / PATCH_SIZE**2 + INTENSITY_OFFSET) / contrasts[n]
        if (
            residual < _MAX_MATCH_RESIDUAL
            and correlation > _MIN_MATCH_CORRELATION
            and _MIN_MATCH_CONTRAST < contrast < _MAX_MATCH_CONTRAST
        ):
            matched_weight += patch_weights[n]
        weight = (
            correlation**2 / (residual + _RESIDUAL_FLOOR) / (1 + (residual / _RESIDUAL_SCALE) ** 2)
        )
        weight /= 1 + 2 * (shift_e**2 + shift_s**2)

        # Add the patch to the normal equations.
        for i in range(3):
            jacobian_e[i], jacobian_s[i] = tangent_frame[2, i] * scale, -tangent_frame[1, i] * scale
        jacobian_e[3] = axes[0, 2] * axes[1, 2] * scale
        jacobian_s[3] = axes[0, 2] * axes[2, 2] * scale
        for i in range(4):
            row_e = ee * jacobian_e[i] + es * jacobian_s[i]
            row_s = es * jacobian_e[i] + ss * jacobian_s[i]
            for j in range(4):
                system[i, j] += weight * (row_e * jacobian_e[j] + row_s * jacobian_s[j])
            system[i, 4] += (
                weight * (error_e * jacobian_e[i] + error_s * jacobian_s[i]) / correlation
            )

    # Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
    for i in range(4):
        for j in range(4, i - 1, -1):
            system[i, j] /= system[i, i]
        for row in range(4):
            factor = system[row, i] if row != i else 0.0
            for j in range(i, 5):
                system[row, j] -= factor * system[i, j]
    return matched_weight, visible_weight


_invert_lens_distortion = kernel(Pose.invert_distortion)
