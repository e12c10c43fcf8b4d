"""Estimation of a camera's rotation and focal length from matches with the panorama."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from nodeflow import Panorama, Pose, Range, node
from nodeflow_nodes.camera.matcher import Matches
from nodeflow_nodes.camera.projection import (
    MAX_ZOOM_RATIO,
    convert_rotvec_to_matrix,
    fit_rotation,
    normalize_vectors,
    project_rays,
    unproject_points,
)

# Inlier counts for a confidence of 0 (chance) and of 1.
_CHANCE_INLIER_COUNT, _CONFIDENT_INLIER_COUNT = 5, 20
_DUPLICATE_DECIMALS = 4  # Points that are equal to this precision, in diagonals, are duplicates.
_MAX_MATCH_COST = 4  # Truncates a match's squared error in RANSAC, in units of `tolerance^2`.
# Scales of the robust weight in successive Gauss-Newton steps, in units of `tolerance`.
_ROBUST_SCALES = 2, 1, 0.5, 0.3, 0.3
_MAX_LOG_FOCAL_STEP = 0.2  # The maximum change of the log focal length in one step.
_FOCAL_ITERATIONS = 6  # Fixed-point iterations of the two-point solver.


@node(keywords=("pose estimation", "relocalization", "camera solve"))
def solve_rotation(
    matches: Matches,
    panorama: Panorama,
    *,
    trials: Annotated[int, Range(10, 10_000)] = 200,
    tolerance: Annotated[float, Range(0.0005, 0.05)] = 0.006,
) -> Pose:
    """Estimates the camera pose from feature matches by RANSAC and Gauss-Newton refinement.

    The angle between two rays determines the focal length f, and then the rotation R. The best
    hypothesis is refined by minimizing `sum log(1 + |project(R, f, ray) - point|^2 / s^2)`. The
    confidence increases with the inlier count, and is 0 for a count that can occur by chance.

    Args:
        matches: Points of the frame and their rays in the panorama.
        panorama: The background panorama, which provides the lens distortion.
        trials: The number of RANSAC samples, with two matches per sample.
        tolerance: The maximum reprojection error of an inlier, in frame diagonals.
    """
    reference_pose, distortion = panorama.home, panorama.home.distortion
    # SIFT outputs a point once per orientation. The duplicates must not count as extra inliers.
    _, unique = np.unique(matches.points.round(_DUPLICATE_DECIMALS), axis=0, return_index=True)
    points, rays = matches.points[unique], matches.rays[unique]
    if len(points) <= _CHANCE_INLIER_COUNT:
        return replace(reference_pose, confidence=0.0)

    samples = np.random.default_rng(0).integers(len(points), size=(trials, 2))
    rotations, focals = _solve_two_point_poses(points[samples], rays[samples], reference_pose)
    predicted = normalize_vectors(unproject_points(points[None], rotations, focals, distortion)[0])
    costs = ((predicted - rays) ** 2).sum(-1) * (focals[:, None] / tolerance) ** 2
    best = np.argmin(np.minimum(costs, _MAX_MATCH_COST).sum(1))

    rotation, focal = rotations[best], focals[best : best + 1]
    for scale in tolerance * np.array(_ROBUST_SCALES):
        projected, _, camera_jacobian = project_rays(rays[None], rotation[None], focal, distortion)
        errors, jacobian = (projected - points)[0], camera_jacobian[0, ..., :4].reshape(-1, 4)
        weighted = jacobian.T / (1 + (errors**2).sum(1).repeat(2) / scale**2) ** 2
        step = -np.linalg.solve(weighted @ jacobian + 1e-6 * np.eye(4), weighted @ errors.ravel())
        rotation = convert_rotvec_to_matrix(step[:3]) @ rotation
        focal = focal * np.exp(step[3].clip(-_MAX_LOG_FOCAL_STEP, _MAX_LOG_FOCAL_STEP))
    inlier_count = np.count_nonzero(np.hypot(*errors.T) < tolerance)
    count_range = _CONFIDENT_INLIER_COUNT - _CHANCE_INLIER_COUNT
    confidence = np.clip((inlier_count - _CHANCE_INLIER_COUNT) / count_range, 0, 1)
    return Pose(rotation, float(focal[0]), distortion, float(confidence))


def _solve_two_point_poses(
    points: np.ndarray, rays: np.ndarray, reference_pose: Pose
) -> tuple[np.ndarray, np.ndarray]:
    """Returns rotations (n, 3, 3) and focal lengths (n,) for `points` (n, 2, 2) and `rays`."""
    reference_focal, distortion = reference_pose.focal, reference_pose.distortion
    focals = np.full(len(points), reference_focal)
    identity = np.broadcast_to(np.eye(3), (len(points), 3, 3))
    separations = np.linalg.norm(rays[:, 0] - rays[:, 1], axis=1) + 1e-9
    # The angle between two rays is almost inversely proportional to the focal length.
    for _ in range(_FOCAL_ITERATIONS):
        camera_rays = normalize_vectors(unproject_points(points, identity, focals, distortion)[0])
        focals *= np.linalg.norm(camera_rays[:, 0] - camera_rays[:, 1], axis=1) / separations
        focals = focals.clip(reference_focal / MAX_ZOOM_RATIO, reference_focal * MAX_ZOOM_RATIO)
    return fit_rotation(camera_rays, rays), focals
