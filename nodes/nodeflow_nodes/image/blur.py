"""Gaussian, lens and motion blur. Large radii are processed at a reduced resolution."""

from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Picture, Point, Range, node
from nodeflow_nodes.image.colour import GAMMA
from nodeflow_nodes.imaging.channels import filter_premultiplied_image
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size, resample_image

type Shape = Literal["gaussian", "lens"]

WORKING_RADIUS = {"gaussian": 4, "lens": 7}
"""The minimum radius, in pixels, at which a blurred image upscales without visible pixelation."""

_MIN_RADIUS = 0.2  # A kernel with a smaller radius, in pixels, is effectively the identity.
_ENCODED_VALUES = np.arange(256, dtype=np.float32) / 255
# A lens blur averages linear light, not sRGB values. Values near white are boosted up to 4 times,
# because clipped highlights were brighter than white.
_MAX_BOOST = 4
_TO_LINEAR_LUT = _ENCODED_VALUES**GAMMA * (1 + (_MAX_BOOST - 1) * _ENCODED_VALUES**16)
_SQRT_STEP_COUNT = 2048  # The inverse lookup table is indexed by the square root of linear light.
_SQRT_VALUES = np.arange(2 * _SQRT_STEP_COUNT + 2) / _SQRT_STEP_COUNT
_FROM_SQRT_LUT = np.interp(_SQRT_VALUES**2, _TO_LINEAR_LUT, np.arange(256)).round().astype(np.uint8)


@node(
    output="picture",
    keywords=("gaussian", "bokeh", "defocus", "soften", "feather"),
    precise=("picture",),
)
def blur(
    picture: Picture, *, radius: Annotated[float, Range(0, 0.5)] = 0.02, shape: Shape = "gaussian"
) -> Picture:
    """Blurs an image or a matte.

    Args:
        picture: The image or matte to blur.
        radius: The blur radius, as a fraction of the frame height. For a Gaussian, it is twice the
            standard deviation.
        shape: The kernel: a Gaussian, or the disc of a defocused lens, which blooms highlights.
    """
    return filter_premultiplied_image(
        picture, lambda premultiplied: blur_image(premultiplied, radius * len(picture), shape)
    )  # type: ignore[return-value]


def blur_image(image: np.ndarray, radius: float, shape: Shape = "gaussian") -> np.ndarray:
    """Blurs an image or a matte by `radius` pixels, without premultiplying alpha.

    The image is downscaled by a power of two first, so the cost is independent of `radius`.
    """
    if radius < _MIN_RADIUS:
        return image
    downscaled = downscale_image_by_factor(
        image, 2 ** np.floor(np.log2(radius / WORKING_RADIUS[shape]))
    )
    blurred = apply_blur_kernel(downscaled, radius * len(downscaled) / len(image), shape)
    return resample_image(blurred, get_size(image))


def apply_motion_blur(image: np.ndarray, motion_blur: Point | None, size: Size) -> np.ndarray:
    """Approximates motion blur with a box filter.

    Args:
        image: A frame, or a region of one.
        motion_blur: The blur length along x and y, as fractions of `size`.
        size: The (width, height) of the whole frame, in pixels.
    """
    kernel_size = (np.multiply(motion_blur or (0, 0), size).clip(0, size).astype(int) | 1).tolist()
    return cv2.blur(image, kernel_size) if max(kernel_size) > 1 else image


def apply_blur_kernel(image: np.ndarray, radius: float, shape: Shape) -> np.ndarray:
    """Convolves an image with a kernel of `radius` pixels, without downscaling it."""
    if shape == "gaussian":
        return cv2.GaussianBlur(image, (0, 0), radius / 2)
    offsets = np.arange(-np.ceil(radius), np.ceil(radius) + 1)
    disc = np.clip(radius + 0.5 - np.hypot(offsets, offsets[:, None]), 0, 1)
    if image.shape[2:] != (3,):
        return cv2.filter2D(image, -1, disc / disc.sum())
    if image.dtype == np.float32:
        return _filter_precise_highlights(image, disc / disc.sum())
    linear = cv2.filter2D(cv2.LUT(image, _TO_LINEAR_LUT), -1, disc / disc.sum())
    lut_indices = (cv2.sqrt(np.abs(linear)) * _SQRT_STEP_COUNT + 0.5).astype(np.uint16)
    return _FROM_SQRT_LUT.take(lut_indices)


def _filter_precise_highlights(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Convolves float32 pixels in boosted linear light. Above white, the boost is constant."""
    boosted_levels = _TO_LINEAR_LUT ** (1 / GAMMA)
    slope = _MAX_BOOST ** (1 / GAMMA)
    boosted = np.interp(pixels, _ENCODED_VALUES, boosted_levels) + slope * np.fmax(pixels - 1, 0)
    boosted = np.abs(cv2.filter2D(boosted**GAMMA, -1, weights)) ** (1 / GAMMA)
    result = np.interp(boosted, boosted_levels, _ENCODED_VALUES) + np.fmax(boosted / slope - 1, 0)
    return np.asarray(result, np.float32)
