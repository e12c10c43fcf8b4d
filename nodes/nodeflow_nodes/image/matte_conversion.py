"""Conversions between images and mattes, levels, and the suppression of colour spill."""

from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Colour, Image, InputError, Matte, Range, node
from nodeflow_nodes.image.chroma_key import chroma_key
from nodeflow_nodes.image.colour import LUMA
from nodeflow_nodes.image.composite import mix_images
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.channels import convert_to_rgb, convert_to_rgba, copy_alpha
from nodeflow_nodes.imaging.resize import get_size, resample_image

_CHANNEL_INDICES = {"red": 0, "green": 1, "blue": 2, "alpha": 3}


@node(keywords=("luma key", "luminance", "shuffle", "extract alpha", "image to matte", "mask"))
def extract_channel(
    image: Image, *, channel: Literal["luma", "red", "green", "blue", "alpha"] = "luma"
) -> Matte:
    """Outputs the luma or one channel of an image as a matte.

    Args:
        image: The image. Without an alpha channel, it is opaque.
        channel: The channel to output. `luma` uses the BT.709 weights.
    """
    if channel == "luma":
        return cv2.transform(convert_to_rgb(image), LUMA[None])
    return cv2.extractChannel(convert_to_rgba(image), _CHANNEL_INDICES[channel])


@node(keywords=("shuffle", "copy channel", "set alpha", "matte to image", "mask"))
def insert_channel(
    matte: Matte,
    image: Image | None = None,
    *,
    channel: Literal["rgb", "red", "green", "blue", "alpha"] = "rgb",
) -> Image:
    """Converts a matte to a grey image, or writes it into one channel of an image.

    Args:
        matte: The matte. It is stretched to the size of `image`.
        image: The image that supplies the other channels. By default, it is opaque black.
        channel: The channel to replace. `rgb` replaces all three colour channels.
    """
    image = convert_to_rgb(np.zeros_like(matte)) if image is None else image
    matte = resample_image(matte, get_size(image))
    if channel == "rgb":
        return copy_alpha(convert_to_rgb(matte), image)
    result = (convert_to_rgba(image) if channel == "alpha" else image).copy()
    return cv2.insertChannel(matte, result, _CHANNEL_INDICES[channel])


@node(keywords=("levels", "clip black", "clip white", "threshold", "gamma", "contrast", "mask"))
def adjust_levels(
    matte: Matte,
    *,
    black: Fraction = 0,
    white: Fraction = 1,
    gamma: Annotated[float, Range(0.2, 5)] = 1,
) -> Matte:
    """Maps a range of a matte's values to the full range from transparent to opaque.

    Args:
        matte: The matte.
        black: Values up to this become transparent.
        white: Values from this up become opaque. If it equals `black`, the node is a threshold.
        gamma: Values above 1 make the semi-transparent pixels more opaque.
    """
    if black > white:
        raise InputError(f"'black' must be at most 'white', which is {white}, but it is {black}.")
    values = np.arange(256) / 255
    ramp = ((values - black) / (white - black)).clip(0, 1) if black < white else values > black
    return cv2.LUT(matte, np.round(255 * ramp ** (1 / gamma)).astype(np.uint8))


@node(keywords=("spill suppression", "green screen", "blue screen", "fringe"))
def despill(
    image: Image, matte: Matte | None = None, *, colour: Colour = (0, 177, 64), amount: Fraction = 1
) -> Image:
    """Removes the colour that a screen reflects onto the subject, as `chroma_key` does.

    Args:
        image: The image. Its alpha channel is preserved.
        matte: The region to correct. By default, it is the whole image.
        colour: The colour of the screen.
        amount: The fraction of the spill to remove.
    """
    corrected = chroma_key(image, colour=colour, despill=amount).foreground
    if matte is not None:
        corrected = mix_images(
            convert_to_rgb(image), corrected, resample_image(matte, get_size(image))
        )
    return copy_alpha(corrected, image)
