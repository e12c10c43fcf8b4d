"""Section 4.1: converts the binary mask to a matte with a soft boundary."""

from typing import Annotated

import cv2

from nodeflow import Image, Matte, Range, node


@node(keywords=("soften", "edge blur"))
def feather(mask: Matte, image: Image, *, radius: Annotated[float, Range(0, 10)] = 0.2) -> Matte:
    """Blurs a mask with a Gaussian, and resizes it to the frame's size.

    Args:
        mask: The binary mask from a solver.
        image: The frame, which defines the output size.
        radius: The Gaussian's sigma, as a percentage of the frame's height.
    """
    sigma = radius / 100 * mask.shape[0]
    return cv2.resize(cv2.GaussianBlur(mask, (0, 0), sigma) if sigma else mask, image.shape[1::-1])
