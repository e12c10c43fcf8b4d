"""Tests edge sampling, alpha estimation and foreground estimation together."""

import cv2
import numpy as np

from nodeflow_nodes import matte
from support.synthetic_wall import (
    BOX_MASK,
    RED,
    SHAPE,
    WALL,
    make_plate,
)


def test_matting_recovers_alpha_and_foreground_colour_on_soft_edge():
    expected = cv2.GaussianBlur(cv2.resize(BOX_MASK, None, fx=2, fy=2), (0, 0), 1.2)
    alpha, background = expected[..., None] / 255, cv2.resize(WALL, None, fx=2, fy=2)
    image = (alpha * RED + (1 - alpha) * background).round().astype(np.uint8)
    half_image = cv2.resize(image, SHAPE[::-1], interpolation=cv2.INTER_AREA)
    oversized_mask = cv2.dilate(BOX_MASK, np.ones((3, 3)))
    samples = matte.sample_edge(half_image, make_plate(WALL), oversized_mask, width=3)
    solution = matte.solve_alpha(image, samples)
    is_mixed = (expected > 50) & (expected < 205)
    assert cv2.absdiff(solution.matte, expected)[is_mixed].mean() < 20
    foreground = matte.estimate_foreground(image, *solution)
    assert abs(image[is_mixed] - np.array(RED)).mean() > 35
    assert abs(foreground[is_mixed] - np.array(RED)).mean() < 8
