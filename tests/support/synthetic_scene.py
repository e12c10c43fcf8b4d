"""Synthetic images, mattes, poses and a panorama for the effect tests."""

import cv2
import numpy as np

from nodeflow import Plate, Pose
from nodeflow_nodes.imaging.equirectangular import (
    convert_equirect_to_panorama,
    convert_euler_to_matrix,
)

SIZE = WIDTH, HEIGHT = 320, 180
FOCAL_LENGTH = 0.62  # In frame diagonals.
PIXELS_PER_RADIAN = FOCAL_LENGTH * np.hypot(*SIZE)


def make_texture(width, height, seed=0, sigma=1.5):
    """Returns RGB noise with a mean of 128, blurred by `sigma` pixels."""
    noise = np.random.default_rng(seed).normal(size=(height, width, 3))
    blurred = cv2.GaussianBlur(noise, (0, 0), sigma)
    return np.clip(128 + 35 * blurred / blurred.std(), 0, 255).astype(np.uint8)


PANORAMA = convert_equirect_to_panorama(make_texture(2048, 1024, sigma=3))
EMPTY_MATTE = np.zeros((HEIGHT, WIDTH), np.uint8)


def make_pose(yaw=0.0, pitch=0.0, roll=0.0, **pose_fields):
    return Pose(convert_euler_to_matrix(yaw, pitch, roll), **{"focal": FOCAL_LENGTH, **pose_fields})


def make_solid_image(*colour):
    return np.full((HEIGHT, WIDTH, len(colour)), colour, np.uint8)


def make_disc_matte(x=160, y=90, radius=30):
    return cv2.circle(EMPTY_MATTE.copy(), (x, y), radius, 255, -1)


def add_foreground(image, matte, colour=(255, 0, 0)):
    """Returns a copy of `image` that is `colour` wherever `matte` is nonzero."""
    return np.where(matte[..., None] > 0, np.uint8(colour), image)


def make_plate(image):
    return Plate(image, np.full(image.shape[:2], Plate.SEEN, np.uint8))


def compute_centroid(weights):
    moments = cv2.moments(weights.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def compute_error(actual, expected):
    """Returns the element-wise absolute difference, as floats."""
    return np.abs(actual.astype(float) - expected)
