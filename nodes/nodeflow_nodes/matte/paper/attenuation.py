"""Equation 9: attenuates the frame's gradients where the background has the same gradients."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Field, Image, Plate, Range, node

_EPSILON = 1e-6


@node(output="gradient", keywords=("background cut", "gradient", "edge detection"))
def attenuate_contrast(
    image: Image,
    plate: Plate,
    *,
    sigma: Annotated[float, Range(0.5, 10)] = 3,
    tau: Annotated[float, Range(1, 100)] = 10,
    sigma_gamma: Annotated[float, Range(0.01, 5)] = 0.5,
) -> Field:
    """Computes the frame's gradient magnitude, with the background's edges suppressed.

    Equation 9: `g = (1 - exp(-(1 - min(gamma, 1 / gamma))^2 / sigma_gamma^2)) |dI - gamma dB|`,
    with `gamma = min(|dI . dB| / |dB|^2, tau)`. As in the paper, the Gaussian has the 1-D
    normalization, so gradients are `sqrt(2 pi) sigma` times the true derivative.

    Args:
        image: The frame.
        plate: The frame's background, at the same size.
        sigma: The scale of the derivative filter, in pixels. A larger value tolerates a larger
            misalignment.
        tau: The maximum gamma: the factor that scales the background's gradient to the frame's.
        sigma_gamma: The deviation of gamma from 1 above which an edge is no longer attenuated.
    """
    frame_dx, frame_dy = _compute_gradient(image, sigma)
    plate_dx, plate_dy = _compute_gradient(plate.image, sigma)
    dot_product = np.abs(frame_dx * plate_dx + frame_dy * plate_dy)
    plate_norm2 = plate_dx * plate_dx + plate_dy * plate_dy
    gamma = np.clip(dot_product / (plate_norm2 + _EPSILON), _EPSILON, tau)
    mismatch = (1 - np.minimum(gamma, 1 / gamma)) / sigma_gamma
    dx, dy = frame_dx - gamma * plate_dx, frame_dy - gamma * plate_dy
    # The rounding of `cv2.exp` and `cv2.magnitude` depends on memory alignment, so use numpy.
    return np.asarray((1 - np.exp(-(mismatch**2))) * np.sqrt(dx * dx + dy * dy))


def _compute_gradient(image: Image, sigma: float) -> tuple[Field, Field]:
    """Returns the x and y responses of a derivative-of-Gaussian filter on the grey image."""
    offsets = np.arange(-round(3 * sigma), round(3 * sigma) + 1)
    gaussian = np.exp(-(offsets**2) / (2 * sigma**2))
    derivative = offsets / sigma**2 * gaussian / (np.sqrt(2 * np.pi) * sigma)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return (
        cv2.sepFilter2D(grey, cv2.CV_32F, derivative, gaussian),
        cv2.sepFilter2D(grey, cv2.CV_32F, gaussian, derivative),
    )
