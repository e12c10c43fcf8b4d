"""Colour-difference keying of green-screen and blue-screen footage."""

from typing import NamedTuple

import cv2
import numpy as np

from nodeflow import Colour, Image, InputError, Matte, node
from nodeflow_nodes.image.composite import compute_alpha
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.channels import convert_to_rgb, quantize_pixels

# A key colour whose channels differ by fewer 8-bit intensity levels is indistinguishable from grey.
_MIN_KEY_CHROMA = 16


class KeyResult(NamedTuple):
    matte: Matte
    foreground: Image


@node(keywords=("green screen", "blue screen", "keyer", "despill"), precise=("image",))
def chroma_key(
    image: Image,
    *,
    colour: Colour = (0, 177, 64),
    solid_below: Fraction = 0.1,
    clear_above: Fraction = 0.5,
    despill: Fraction = 1,
) -> KeyResult:
    """Keys out a screen by colour difference, and removes its spill from the foreground.

    A pixel's screen fraction is `d(pixel) / d(colour)`. For a green screen, `d = G - max(R, B)`. In
    general, `d` is the minimum of the key colour's dominant channels minus the maximum of the rest.

    Args:
        image: The frame to key. Its alpha channel, if any, multiplies the matte.
        colour: The key colour of the screen.
        solid_below: The screen fraction below which a pixel is fully opaque.
        clear_above: The screen fraction above which a pixel is fully transparent. Lower it to key
            out shadows and creases.
        despill: The fraction of the screen's colour spill to remove from the foreground.
    """
    key = np.array(colour)
    is_dominant = key > (key.max() + key.min()) / 2
    if np.ptp(key) < _MIN_KEY_CHROMA:
        raise InputError(
            f"'colour' {colour} is too close to grey: its channels must differ by at least "
            f"{_MIN_KEY_CHROMA}. Set it to the colour of the screen."
        )
    channels = list(cv2.split(convert_to_rgb(image)))
    dominant = [channels[i] for i in np.flatnonzero(is_dominant)]
    remaining = [channels[i] for i in np.flatnonzero(~is_dominant)]
    difference = cv2.subtract(
        cv2.min(dominant[0], dominant[-1]), cv2.max(remaining[0], remaining[-1])
    )
    levels = difference
    if image.dtype == np.float32:  # Unlike uint8, float subtraction does not saturate at 0.
        difference, levels = np.maximum(difference, 0), quantize_pixels(difference)
    screen_fraction = np.arange(256) / (key[is_dominant].min() - key[~is_dominant].max())
    ramp_width = max(clear_above - solid_below, 1e-3)
    alpha_lut = 1 - np.clip((screen_fraction - solid_below) / ramp_width, 0, 1)
    matte = cv2.LUT(levels, (255 * alpha_lut).round().astype(np.uint8))
    for index in np.flatnonzero(is_dominant):
        channels[index] = cv2.addWeighted(channels[index], 1, difference, -despill, 0)
    return KeyResult(compute_alpha(image, matte), cv2.merge(channels))
