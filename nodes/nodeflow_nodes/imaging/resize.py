"""Resampling of images to another size."""

from typing import Literal

import cv2
import numpy as np

from nodeflow_nodes.imaging.channels import filter_premultiplied_image

type Size = tuple[int, int]
"""Width and height, in pixels."""

type Fit = Literal["cover", "contain", "stretch"]


def get_size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resample_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Resizes an image with anti-aliasing. An alpha channel is treated like any other."""
    while (current_size := get_size(image)) != size:
        # Bilinear interpolation to half the size averages pixel pairs, faster than INTER_AREA.
        sides = zip(size, current_size, strict=True)
        image = cv2.resize(image, [max(target, -(-current // 2)) for target, current in sides])
    return image


def downscale_image_by_factor(image: np.ndarray, factor: float) -> np.ndarray:
    """Divides both sides of an image by `factor`. A factor below 1 has no effect."""
    height, width = (max(1, round(side / max(factor, 1))) for side in image.shape[:2])
    return resample_image(image, (width, height))


def upsample_grid(values: np.ndarray, step: int, size: Size) -> np.ndarray:
    """Interpolates values that were computed at `Grid.pixels(size, step)` to every pixel."""
    return cv2.resize(values, None, fx=step, fy=step)[step : step + size[1], step : step + size[0]]


def fit_image(image: np.ndarray, size: Size, fit: Fit = "cover") -> np.ndarray:
    """Resizes an image to `size`: cropped ("cover"), padded with zeros ("contain") or stretched."""
    source_size = np.array(get_size(image))
    if tuple(source_size) == size:
        return image
    if fit == "cover":
        scale = (source_size / size).min()
        crop_size = np.clip(np.round(np.multiply(size, scale)).astype(int), 1, source_size)
        left, top = (source_size - crop_size) // 2
        image = image[top : top + crop_size[1], left : left + crop_size[0]]
    width, height = size
    if fit == "contain":
        scale = (size / source_size).min()
        width, height = map(int, np.clip(np.round(source_size * scale), 1, size))
    image = filter_premultiplied_image(
        image, lambda pixels: resample_image(pixels, (width, height))
    )
    if (width, height) == size:
        return np.ascontiguousarray(image)
    left, top = (size[0] - width) // 2, (size[1] - height) // 2
    right, bottom = size[0] - width - left, size[1] - height - top
    return cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT)
