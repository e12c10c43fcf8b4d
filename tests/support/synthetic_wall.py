"""A textured wall with a box in front of it, for unit tests of the matte nodes."""

import cv2
import numpy as np

from nodeflow import Plate, Pose

SHAPE = 120, 160
BOX = np.s_[30:90, 60:100]
RED = 200, 40, 40
STATIC_POSE = Pose(np.eye(3), 0.7)


def draw_wall():
    noise = np.random.default_rng(0).normal(0, 1, (30, 40, 3)).astype(np.float32)
    return (cv2.resize(noise, SHAPE[::-1]) * 22 + (110, 130, 120)).clip(0, 255).astype(np.uint8)


def draw_box(image, colour=RED):
    """Returns a copy of `image` with the region `BOX` set to `colour`."""
    image = image.copy()
    image[BOX] = colour
    return image


def add_noise(image, sigma=2):
    noise = np.random.default_rng(1).normal(0, sigma, image.shape)
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def make_plate(image):
    """Returns a plate in which every pixel of `image` is observed."""
    return Plate(image, np.full(image.shape[:2], Plate.SEEN, np.uint8))


WALL = draw_wall()
BOX_MASK = draw_box(np.zeros(SHAPE, np.uint8), 255)
