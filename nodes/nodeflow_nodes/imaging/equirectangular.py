"""Equirectangular (360-degree) images and the Euler angles of a camera inside them.

Longitude runs along x and latitude along y. The centre of the image is the direction +z.
"""

import cv2
import numpy as np

from nodeflow import Anchor, Image, Panorama, Plate, Pose

_WEBCAM_POSE = Pose(np.eye(3), 0.62)  # A horizontal field of view of 70 degrees at 16:9.


def convert_euler_to_matrix(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    """Returns the rotation of a camera panned right, tilted up and rolled clockwise, in degrees."""
    rotation_vectors = np.diag(np.radians([pitch, yaw, roll]))
    x, y, z = (cv2.Rodrigues(vector)[0] for vector in rotation_vectors)
    return np.asarray(y @ x @ z)


def convert_matrix_to_euler(rotation: np.ndarray) -> tuple[float, float, float]:
    """Inverts `convert_euler_to_matrix`: returns yaw, pitch and roll in degrees."""
    roll = np.degrees(np.arctan2(rotation[1, 0], rotation[1, 1]))
    return *Anchor.towards(rotation[:, 2]), float(roll)


def convert_equirect_to_panorama(image: Image) -> Panorama:
    """Wraps an equirectangular image as a fully observed panorama, without copying it."""
    visibility = np.broadcast_to(np.uint8(Plate.SEEN), image.shape[:2])
    scale = image.shape[1] / (2 * np.pi)
    return Panorama(image, visibility, scale, (-np.pi, -len(image) / scale / 2), _WEBCAM_POSE)


def render_equirect_view(image: Image, pose: Pose, size: tuple[int, int]) -> Image:
    """Renders a camera's view of an equirectangular image, at `size` (width, height)."""
    return convert_equirect_to_panorama(image).view(pose, size, image)
