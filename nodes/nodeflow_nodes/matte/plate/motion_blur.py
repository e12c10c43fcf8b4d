"""Applies the motion blur of a rotating camera to the plate."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from nodeflow import Image, Plate, Point, Pose, kernel, node

_SHUTTER_FRACTIONS = np.linspace(0, 1, 5)  # Candidate exposure times, relative to a frame period.
_MIN_BLUR_LENGTH = 1.5  # Pixels. A shorter blur is negligible.
_MAX_BLUR_FRACTION = 0.2  # The maximum blur length, in frame heights, at a shutter fraction of 0.5.
_SCANLINES = np.s_[4::12]  # The rows or columns from which the shutter fraction is estimated.
# The limit of a gradient error, in intensity levels per pixel. It bounds the foreground's effect.
_MAX_GRADIENT_ERROR = 6
_KERNEL_HALF_EXTENT = 0.47  # In blur lengths: the range of the line kernel's sample points.


class BlurredPlate(NamedTuple):
    plate: Plate
    motion_blur: Point


@node(keywords=("motion blur", "shutter angle"))
def blur_plate(image: Image, plate: Plate, pose: Pose) -> BlurredPlate:
    """Blurs the plate along the camera's motion, to match the frame's motion blur.

    It computes `B'(p) = mean over t in [-s/2, s/2] of B(p + t v)`, where v is the image motion
    since the previous frame. The shutter fraction s is the one that best matches the frame's
    gradients along v. The `motion_blur` output is `|s v|`, as fractions of the frame's width and
    height.

    Args:
        image: The frame.
        plate: The frame's background, at the same size.
        pose: The frame's camera pose, including its motion.
    """
    size = plate.known.shape[::-1]
    motion = pose.shift(size)
    if not 2 * _MIN_BLUR_LENGTH < math.hypot(*motion) < 2 * _MAX_BLUR_FRACTION * size[1]:
        return BlurredPlate(plate, Point(0, 0))
    blur_vector = motion * _estimate_shutter_fraction(image, plate.image, motion)
    if math.hypot(*blur_vector) > _MIN_BLUR_LENGTH:
        plate = Plate(cv2.filter2D(plate.image, -1, _build_line_kernel(blur_vector)), plate.known)
    return BlurredPlate(plate, Point(*(np.abs(blur_vector) / size).tolist()))


def _estimate_shutter_fraction(image: Image, background: Image, motion: np.ndarray) -> float:
    """Compares green-channel gradients on scanlines along the dominant axis of `motion`.

    Gradients are used because they are insensitive to a change of illumination.
    """
    axis = int(abs(motion[1]) > abs(motion[0]))
    frame_lines, plate_lines = (
        colours[..., 1].swapaxes(0, axis)[_SCANLINES].copy() for colours in (image, background)
    )
    radii = np.maximum(abs(motion[axis]) * _SHUTTER_FRACTIONS, 1) / 2
    errors = _measure_gradient_errors(frame_lines, plate_lines, radii)
    return float(_SHUTTER_FRACTIONS[errors.argmin()])


@kernel
def _measure_gradient_errors(
    frame_lines: np.ndarray, plate_lines: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Returns, per radius, the truncated L1 error between the frame and the box-blurred plate.

    The error is measured on gradients. The gradient of a box blur is the difference between the
    values at the two ends of the box, divided by its width.
    """
    errors, margin = np.zeros(len(radii)), int(radii[-1]) + 3
    for n in range(len(radii)):
        offset, fraction = int(radii[n] + 0.5), (radii[n] + 0.5) % 1
        for y in range(len(frame_lines)):
            for x in range(margin, frame_lines.shape[1] - margin):
                inner = float(plate_lines[y, x + offset]) - float(plate_lines[y, x + 1 - offset])
                outer = float(plate_lines[y, x + offset + 1]) - float(plate_lines[y, x - offset])
                predicted = (inner + fraction * (outer - inner)) / (2 * radii[n])
                error = abs(float(frame_lines[y, x + 1]) - float(frame_lines[y, x]) - predicted)
                errors[n] += min(error, _MAX_GRADIENT_ERROR)
    return errors


def _build_line_kernel(blur_vector: np.ndarray) -> np.ndarray:
    """Returns a normalized 2-D filter that averages along `blur_vector`, (x, y) in pixels."""
    sample_count = 2 * int(math.hypot(*blur_vector)) + 8
    positions = np.linspace(-_KERNEL_HALF_EXTENT, _KERNEL_HALF_EXTENT, sample_count)[:, None]
    radii = (abs(blur_vector) / 2 + 0.9).astype(int)
    weights_x, weights_y = (
        np.maximum(1 - abs(positions * length - np.arange(-radius, radius + 1)), 0)
        for length, radius in zip(blur_vector, radii, strict=True)
    )
    weights = weights_y.T @ weights_x
    return np.asarray(weights / weights.sum())
