"""Removal of the alpha channel, for outputs that cannot store it."""

import numpy as np

from nodeflow import InputError
from nodeflow_nodes.imaging.channels import (
    convert_to_rgb,
    get_white_level,
    has_alpha,
    map_image,
    premultiply_alpha,
)
from nodeflow_nodes.media.writing.formats import ALPHA_FORMATS_HINT

_MIN_OPAQUE_ALPHA = 254.5 / 255  # The smallest alpha that is opaque in 8 bits.


def composite_image_over_black(image: np.ndarray) -> np.ndarray:
    """Composites an RGBA image over black. An RGB image or a matte is returned unchanged."""
    if not has_alpha(image):
        return image
    return map_image(lambda pixels: convert_to_rgb(premultiply_alpha(pixels)), image)


def remove_opaque_alpha(image: np.ndarray, output_name: str) -> np.ndarray:
    """Removes the alpha channel, if any. Raises `InputError` if a pixel is not fully opaque."""
    if not has_alpha(image):
        return image
    if image[..., 3].min() < _MIN_OPAQUE_ALPHA * get_white_level(image):
        raise InputError(
            f"{output_name} cannot store this clip's alpha (transparency). Use "
            f"{ALPHA_FORMATS_HINT}, or composite over black with --set write.alpha=drop."
        )
    return convert_to_rgb(image)
