"""Colour matching and light wrap, which integrate the foreground with a new background."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Range, node
from nodeflow_nodes.image.colour import LUMA, multiply_images, screen_images
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.channels import convert_to_rgb, copy_alpha, map_image
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import (
    downscale_image_by_factor,
    fit_image,
    get_size,
    resample_image,
)

_SAMPLE_GRID_SIZE = (96, 54)  # Columns and rows of the samples from which a mean is computed.
# A mid-grey prior, weighted in samples, keeps the gain stable if little background is visible.
_PRIOR_INTENSITY, _PRIOR_WEIGHT = 128, 20
_BLACK_OFFSET = 16  # Intensity levels added to both means, which bounds their ratio near black.
_MAX_GAIN = 1.3  # The maximum colour gain, which limits the clipping of highlights.
_WRAP_WORKING_RADIUS = 4  # Light wrap is computed at a scale with this radius, in pixels.
_WRAP_MARGIN = 1.5  # The margin around the matte, in wrap radii: three sigmas of the blur.


@node(keywords=("color match", "grade", "white balance", "harmonize", "relight"))
def match_colours(
    foreground: Image, matte: Matte, background: Image, *, amount: Fraction = 0.5
) -> Image:
    """Adjusts the foreground's colour to match a new background.

    Each channel is multiplied by `(new / old) ^ (amount / 2)`, where `new` and `old` are the mean
    colours of the two backgrounds. Brightness changes half as much as hue, and the gain is limited
    to 1.3.

    Args:
        foreground: The frame, with its original background.
        matte: The foreground matte.
        background: The new background.
        amount: The strength of the adjustment, from 0 (none) to 1.
    """
    matte = fit_image(matte, get_size(foreground), "stretch")
    if not amount or not (box := find_bounding_box(matte)):
        return foreground
    weights = ~_subsample_image(matte).reshape(-1) / 255
    old_sum = weights @ _subsample_image(foreground)[..., :3].reshape(-1, 3)
    old_mean = (old_sum + _PRIOR_INTENSITY * _PRIOR_WEIGHT) / (weights.sum() + _PRIOR_WEIGHT)
    new_mean = _subsample_image(background)[..., :3].mean((0, 1))
    log_ratio = np.log((new_mean + _BLACK_OFFSET) / (old_mean + _BLACK_OFFSET))
    gains = np.minimum(np.exp(amount / 2 * (log_ratio - log_ratio @ LUMA / 2)), _MAX_GAIN)

    def apply_gains(image: Image) -> Image:
        result = image.copy()
        result[box] = copy_alpha(
            cv2.transform(convert_to_rgb(image[box]), np.diag(gains)), image[box]
        )
        return result

    return map_image(apply_gains, foreground)


def _subsample_image(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, _SAMPLE_GRID_SIZE)


@node(keywords=("edge blend", "rim light", "backlight", "glow"))
def light_wrap(
    foreground: Image,
    matte: Matte,
    background: Image,
    *,
    amount: Fraction = 0.5,
    width: Annotated[float, Range(0.002, 0.1)] = 0.015,
) -> Image:
    """Adds light from a new background to the foreground's edge.

    The result is `screen(foreground, 2 amount blur((1 - matte) background))`.

    Args:
        foreground: The frame.
        matte: The foreground matte.
        background: The new background.
        amount: The strength of the light, from 0 (none) to 1.
        width: How far the light extends into the foreground, as a fraction of the frame height.
    """
    radius, size = width * len(foreground), get_size(foreground)
    matte = fit_image(matte, size, "stretch")
    if not amount or not (box := find_bounding_box(matte, int(radius * _WRAP_MARGIN) + 1)):
        return foreground
    factor = radius / _WRAP_WORKING_RADIUS
    background_proxy = downscale_image_by_factor(fit_image(background, size)[box], factor)
    matte_proxy = downscale_image_by_factor(matte[box], factor)
    visible_background = multiply_images(
        convert_to_rgb(background_proxy), convert_to_rgb(~matte_proxy)
    )
    light = cv2.GaussianBlur(visible_background, (0, 0), min(radius, _WRAP_WORKING_RADIUS) / 2)
    light = resample_image(cv2.convertScaleAbs(light, alpha=2 * amount), get_size(matte[box]))

    def add_light(image: Image, layer: Image) -> Image:
        result = image.copy()
        result[box] = copy_alpha(screen_images(convert_to_rgb(image[box]), layer), image[box])
        return result

    return map_image(add_light, foreground, light)
