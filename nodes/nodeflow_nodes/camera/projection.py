"""The camera model of `Pose`, vectorized over cameras and with analytic Jacobians.

Points are in frame diagonals from the frame's centre. For c cameras with n points per camera,
`rotation` has shape (c, 3, 3) and `focal` has shape (c,).
"""

import cv2
import numpy as np

from nodeflow import Pose

# Maximum ratio, in either direction, between the focal lengths of a frame and of the panorama.
MAX_ZOOM_RATIO = 4
# Lower bound on the radial term `k |p|^2`. The distortion model has no inverse below -4/27.
MIN_RADIAL_TERM = -0.14
# Lower bound on depth, so that a ray behind the camera becomes an outlier and is not mirrored.
_MIN_DEPTH = 0.05


def unproject_points(
    points: np.ndarray, rotation: np.ndarray, focal: np.ndarray, distortion: float
) -> tuple[np.ndarray, np.ndarray]:
    """Converts points (c, n, 2) to rays in the panorama's coordinate system.

    Returns:
        The unnormalized rays (c, n, 3), and their Jacobian (c, n, 3, 2) with respect to the log
        focal length and the distortion.
    """
    plane = points / focal[:, None, None]
    radius_squared = (plane**2).sum(-1, keepdims=True)
    offsets = plane @ rotation[:, :, :2].transpose(0, 2, 1)
    rays = offsets * (1 + distortion * radius_squared) + rotation[:, None, :, 2]
    derivatives = -offsets * (1 + 3 * distortion * radius_squared), offsets * radius_squared
    return rays, np.stack(derivatives, -1)


def project_rays(
    rays: np.ndarray, rotation: np.ndarray, focal: np.ndarray, distortion: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Projects rays (c, n, 3) into the cameras' frames.

    Returns:
        The points (c, n, 2), their Jacobian with respect to the ray (c, n, 2, 3), and their
        Jacobian with respect to the camera (c, n, 2, 5). The five camera parameters are a small
        rotation about the panorama's axes, the log focal length and the distortion.
    """
    camera_rays = rays @ rotation
    depth = np.maximum(camera_rays[..., 2:], _MIN_DEPTH)
    undistorted = camera_rays[..., :2] / depth
    radial_term = np.maximum(distortion * (undistorted**2).sum(-1, keepdims=True), MIN_RADIAL_TERM)
    radial_scale = Pose.invert_distortion(radial_term)
    plane, radial_term = undistorted * radial_scale, radial_term * radial_scale**2
    scale = focal[:, None, None]
    axes = rotation.transpose(0, 2, 1)[:, None]
    ray_jacobian = (axes[..., :2, :] - undistorted[..., None] * axes[..., 2:, :]) / depth[..., None]
    # Apply the inverse of d undistorted / d plane = (1 + radial_term) I + 2 k plane plane^T, using
    # the Sherman-Morrison formula.
    radial_component = (plane[..., None] * ray_jacobian).sum(-2, keepdims=True)
    ray_jacobian -= (2 * distortion * plane / (1 + 3 * radial_term))[..., None] * radial_component
    ray_jacobian *= (scale / (1 + radial_term))[..., None]
    points = plane * scale
    distortion_derivative = -points * (plane**2).sum(-1, keepdims=True) / (1 + 3 * radial_term)
    rotation_jacobian = np.cross(ray_jacobian, rays[..., None, :])
    blocks = rotation_jacobian, points[..., None], distortion_derivative[..., None]
    return points, ray_jacobian, np.concatenate(blocks, -1)


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scales the vectors along the last axis to unit length."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))


def convert_rotvec_to_matrix(rotation_vector: np.ndarray) -> np.ndarray:
    """Converts a rotation vector, in radians, to a 3x3 matrix (Rodrigues' formula)."""
    return np.asarray(cv2.Rodrigues(np.ascontiguousarray(rotation_vector))[0])


def fit_rotation(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns the least-squares rotations (..., 3, 3) from `sources` to `targets` (Kabsch).

    Both arguments are unit vectors of shape (..., n, 3).
    """
    u, _, vt = np.linalg.svd(targets.swapaxes(-1, -2) @ sources)
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return np.asarray(u @ vt)
