"""Joint optimization of the cameras of all keyframes (Brown and Lowe 2003)."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodeflow import InputError, Pose, node, progress, warn
from nodeflow_nodes.camera.projection import (
    convert_rotvec_to_matrix,
    fit_rotation,
    normalize_vectors,
    project_rays,
    unproject_points,
)
from nodeflow_nodes.panorama.registration.focal_length import FOCAL_RANGE
from nodeflow_nodes.panorama.registration.matching import MAX_PAIR_POINTS, KeyframePair, Overlaps

# The minimum log scale change that indicates a zoom. An inaccurate focal length can cause less.
_MIN_LOG_ZOOM = 0.04

_MAX_ITERATIONS = 30
# The initial scale s of the robust loss, in frame diagonals, and its decay factor per step.
_INITIAL_ROBUST_SCALE, _ROBUST_SCALE_DECAY = 0.1, 0.4
# The lower bound of the robust scale, in frame diagonals: the best precision of a match.
_MIN_ROBUST_SCALE = 0.0002
# The solver has converged if no parameter changes by this much, and s is within this factor of its
# lower bound.
_CONVERGENCE_STEP, _CONVERGENCE_SCALE_RATIO = 3e-4, 1.2
_MAX_LOG_FOCAL_STEP = 0.3  # A step with a larger change of a log focal length is scaled down.
# Bounds on `k r^2` in the frame's corners, which keep the distortion model invertible.
_MIN_CORNER_DISTORTION, _MAX_CORNER_DISTORTION = -0.1, 0.5

# Standard deviations of the Gaussian priors.
_FOCAL_PRIOR_STD = 0.1  # The prior on the mean log focal length.
_ZOOM_PRIOR_STD = 0.02  # The prior on one keyframe's log focal length, relative to the mean.
_DISTORTION_PRIOR_STD = 0.02


@dataclass(frozen=True, eq=False)
class Cameras:
    """The result of registration.

    Attributes:
        poses: The poses of the registered keyframes, by keyframe index.
        error: The median reprojection error of the matches, in frame diagonals.
    """

    poses: dict[int, Pose]
    error: float = 0.0


@node(keywords=("camera solve", "calibration", "global registration"))
def adjust_bundle(
    overlaps: Overlaps, focal: float, at_rest: bool | None = None, *, require_overlap: bool = False
) -> Cameras:
    """Estimates the keyframes' rotations, focal lengths and lens distortion by bundle adjustment.

    Poses are initialized along a spanning tree of the strongest pairs. Gauss-Newton then minimizes
    `sum log(1 + |project_j(unproject_i(p)) - q|^2 / s^2)` over all matches (p, q), with decreasing
    s. Keyframes outside the largest connected component are excluded, with a warning.

    Args:
        overlaps: The matches between the keyframes.
        focal: The initial focal length, in frame diagonals.
        at_rest: Whether the camera is static. If so, all poses are equal and nothing is adjusted.
        require_overlap: Reject a set of photos in which no two overlap, instead of using one.
    """
    keyframe_count = len(overlaps.features)
    if at_rest:
        return Cameras(dict.fromkeys(range(keyframe_count), Pose(np.eye(3), focal)))
    components: list[dict[int, Pose]] = []
    for root in range(keyframe_count):
        if not any(root in component for component in components):
            components.append(initialize_poses(overlaps, {root: Pose(np.eye(3), focal)}))
    poses = max(components, key=len)
    # `focal` applies to the median keyframe, which differs from the first one during a zoom.
    median_focal = float(np.median([pose.focal for pose in poses.values()]))
    poses = initialize_poses(overlaps, {min(poses): Pose(np.eye(3), focal**2 / median_focal)})
    if excluded := [index for index in range(keyframe_count) if index not in poses]:
        names = ", ".join(Path(overlaps.files[index]).name for index in excluded if overlaps.files)
        if require_overlap and names and len(poses) == 1:
            raise InputError(
                f"No two of the {keyframe_count} photos overlap, so they cannot be stitched. "
                "Capture them from one position, with about 1/3 overlap between adjacent photos."
            )
        description = names or f"{len(excluded)} of {keyframe_count} keyframes"
        warn(f"Excluded from the panorama (no overlap with the other keyframes): {description}.")
    return refine_poses(overlaps, poses)


def initialize_poses(overlaps: Overlaps, root_poses: dict[int, Pose]) -> dict[int, Pose]:
    """Propagates `root_poses` to all connected keyframes, along the strongest pairs first."""
    poses = dict(root_poses)
    pairs = sorted(overlaps.pairs, key=lambda pair: -pair.strength)
    while pair := next(
        (edge for edge in pairs if (edge.first in poses) != (edge.second in poses)), None
    ):
        direction = 1 if pair.first in poses else -1
        parent, child = (pair.first, pair.second)[::direction]
        parent_points, child_points = pair.points[::direction]
        pose = poses[parent]
        world_rays, focal = _compute_unit_rays(parent_points, pose), pose.focal
        zoom = _measure_extent(_compute_unit_rays(child_points, pose)) / _measure_extent(world_rays)
        if abs(np.log(zoom)) > _MIN_LOG_ZOOM:
            focal = float(np.clip(focal * zoom, *FOCAL_RANGE))
        camera_rays = _compute_unit_rays(child_points, Pose(np.eye(3), focal, pose.distortion))
        poses[child] = Pose(fit_rotation(camera_rays, world_rays), focal, pose.distortion)
    return dict(sorted(poses.items()))


def _compute_unit_rays(points: np.ndarray, pose: Pose) -> np.ndarray:
    focals = np.array([pose.focal])
    rays, _ = unproject_points(points[None], pose.rotation[None], focals, pose.distortion)
    return normalize_vectors(rays[0])


def _measure_extent(rays: np.ndarray) -> float:
    return float(np.linalg.norm(rays - rays.mean(0))) + 1e-9


def refine_poses(
    overlaps: Overlaps, poses: dict[int, Pose], fixed_indices: Collection[int] = ()
) -> Cameras:
    """Runs bundle adjustment from the initial `poses`.

    The keyframes in `fixed_indices` are held constant. If there are any, so is the distortion.
    """
    pairs = [pair for pair in overlaps.pairs if pair.first in poses]
    if not pairs:
        return Cameras(poses)
    problem = _BundleProblem(pairs, poses, fixed_indices)
    robust_scale = _INITIAL_ROBUST_SCALE
    for iteration in range(_MAX_ITERATIONS):
        progress(iteration, _MAX_ITERATIONS)
        step_size, error = problem.apply_step(robust_scale)
        min_scale = max(2 * error, _MIN_ROBUST_SCALE)
        if step_size < _CONVERGENCE_STEP and robust_scale < _CONVERGENCE_SCALE_RATIO * min_scale:
            break
        robust_scale = max(robust_scale * _ROBUST_SCALE_DECAY, min_scale)
    refined_poses = {
        index: Pose(rotation, float(focal), problem.distortion)
        for index, rotation, focal in zip(poses, problem.rotations, problem.focals, strict=True)
    }
    return Cameras(refined_poses, error)


class _BundleProblem:
    """The state of the least-squares problem.

    The parameter vector has four entries per keyframe, a rotation vector and the log focal length,
    followed by the shared distortion.
    """

    def __init__(
        self, pairs: list[KeyframePair], poses: dict[int, Pose], fixed_indices: Collection[int]
    ) -> None:
        self.rotations = np.array([pose.rotation for pose in poses.values()])
        self.focals = np.array([pose.focal for pose in poses.values()])
        self.distortion = next(iter(poses.values())).distortion
        self._initial_focals = self.focals.copy()
        slots = {index: slot for slot, index in enumerate(poses)}
        self._pair_slots = np.array([(slots[pair.first], slots[pair.second]) for pair in pairs]).T
        self._points = np.zeros((2, len(pairs), MAX_PAIR_POINTS, 2))
        is_valid = np.zeros((len(pairs), MAX_PAIR_POINTS), bool)
        for row, pair in enumerate(pairs):
            point_count = pair.points.shape[1]
            self._points[:, row, :point_count], is_valid[row, :point_count] = pair.points, True
        strengths = np.array([pair.strength for pair in pairs])
        self._weights = is_valid * np.minimum(1, strengths / np.median(strengths))[:, None] ** 2
        distortion_column = 4 * len(poses)
        camera_columns = 4 * self._pair_slots[..., None] + np.arange(4)
        self._columns = np.hstack([*camera_columns, np.full((len(pairs), 1), distortion_column)])
        self._is_free = np.ones(distortion_column + 1, bool)
        self._is_free[[4 * slots[index] + i for index in fixed_indices for i in range(4)]] = False
        # Without fixed keyframes, the first rotation is held constant to fix the gauge.
        self._is_free[[distortion_column] if fixed_indices else [0, 1, 2]] = False

    def apply_step(self, robust_scale: float) -> tuple[float, float]:
        """Applies one Gauss-Newton step.

        Returns:
            The largest parameter change, and the median reprojection error before the step.
        """
        errors, jacobian = self._linearize_errors()
        distances = np.linalg.norm(errors, axis=-1)
        weights = (self._weights / (robust_scale**2 + distances**2)).repeat(2, 1)[:, None]
        jacobian = jacobian.reshape(len(errors), -1, 9)
        weighted = jacobian.transpose(0, 2, 1) * weights
        normal, gradient = self._build_prior_terms()
        np.add.at(normal, (self._columns[..., None], self._columns[:, None]), weighted @ jacobian)
        np.add.at(gradient, self._columns, (weighted @ errors.reshape(len(errors), -1, 1))[..., 0])
        step, is_free = np.zeros_like(gradient), self._is_free
        step[is_free] = -np.linalg.solve(normal[is_free][:, is_free], gradient[is_free])
        step /= max(1, np.abs(step[3::4]).max() / _MAX_LOG_FOCAL_STEP)

        camera_steps = step[:-1].reshape(-1, 4)
        increments = np.array([convert_rotvec_to_matrix(vector) for vector in camera_steps[:, :3]])
        self.rotations = increments @ self.rotations
        self.focals = (self.focals * np.exp(camera_steps[:, 3])).clip(*FOCAL_RANGE)
        corner_radius_squared = (0.5 / self.focals.min()) ** 2
        min_distortion = _MIN_CORNER_DISTORTION / corner_radius_squared
        max_distortion = _MAX_CORNER_DISTORTION / corner_radius_squared
        self.distortion = float(np.clip(self.distortion + step[-1], min_distortion, max_distortion))
        # The median is weighted because weak pairs may have matched the foreground.
        error = np.quantile(distances, 0.5, method="inverted_cdf", weights=self._weights)
        return float(np.abs(step).max()), float(error)

    def _linearize_errors(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the reprojection errors (pairs, matches, 2) and their Jacobians (..., 2, 9)."""
        first, second = self._pair_slots
        rays, lens_jacobian = unproject_points(
            self._points[0], self.rotations[first], self.focals[first], self.distortion
        )
        projected, ray_jacobian, camera_jacobian = project_rays(
            rays, self.rotations[second], self.focals[second], self.distortion
        )
        lens_jacobian = ray_jacobian @ lens_jacobian
        blocks = (
            -camera_jacobian[..., :3],  # Rotation of the first keyframe.
            lens_jacobian[..., :1],  # Log focal length of the first keyframe.
            camera_jacobian[..., :4],  # Rotation and log focal length of the second keyframe.
            camera_jacobian[..., 4:] + lens_jacobian[..., 1:],  # Distortion.
        )
        return projected - self._points[1], np.concatenate(blocks, -1)

    def _build_prior_terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the priors' contributions to the normal matrix and to the gradient."""
        count = len(self.focals)
        normal, values = np.eye(4 * count + 1), np.zeros(4 * count + 1)
        averaging = np.full((count, count), 1 / count)
        zoom_precision = (np.eye(count) - averaging) / _ZOOM_PRIOR_STD**2
        normal[3::4, 3::4] = zoom_precision + averaging / count / _FOCAL_PRIOR_STD**2
        normal[-1, -1] = _DISTORTION_PRIOR_STD**-2
        values[3::4], values[-1] = np.log(self.focals / self._initial_focals), self.distortion
        return normal, normal @ values
