"""Alpha compositing."""

import cv2
import numpy as np

from nodeflow import Image, Matte, kernel, node
from nodeflow_nodes.imaging.channels import (
    convert_to_rgb,
    convert_to_rgba,
    get_white_level,
    has_alpha,
    match_dtype,
    premultiply_alpha,
    unpremultiply_alpha,
)
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import fit_image, get_size


@node(keywords=("over", "merge", "alpha blend", "keymix"), precise=("foreground", "background"))
def composite(foreground: Image, matte: Matte | None, background: Image) -> Image:
    """Composites a foreground over a background.

    The output is `matte * foreground + (1 - matte) * background`, at the size of the foreground. It
    has an alpha channel only if the background has one.

    Args:
        foreground: The foreground colours. Its alpha channel, if any, multiplies the matte.
        matte: The foreground's opacity. By default, the alpha channel of `foreground`.
        background: The background image. It is scaled and cropped to cover the frame.
    """
    alpha = compute_alpha(foreground, matte)
    background = fit_image(background, get_size(foreground))
    result = background.copy()
    if box := find_bounding_box(_convert_to_mask(alpha)):
        result[box] = composite_foreground(
            convert_to_rgb(foreground[box]), alpha[box], background[box]
        )
    return result


@node(keywords=("set alpha", "copy alpha", "cutout", "rgba", "transparency"), precise=("image",))
def with_alpha(image: Image, matte: Matte) -> Image:
    """Outputs an RGBA image with the matte as its alpha channel.

    Fully transparent pixels are set to black, so that an output file does not contain the hidden
    background.

    Args:
        image: The colour channels. Its alpha channel, if any, multiplies the matte.
        matte: The new alpha channel.
    """
    alpha = compute_alpha(image, matte)
    result = np.zeros((*alpha.shape, 4), image.dtype)
    if box := find_bounding_box(mask := _convert_to_mask(alpha)):
        result[box] = cv2.copyTo(convert_to_rgba(image[box]), mask[box])
        result[(*box, 3)] = alpha[box]
    return result


def compute_alpha(image: Image, matte: Matte | None) -> Matte:
    """Returns `matte` (opaque if None), resized to `image` and multiplied by the image's alpha.

    The result has the dtype of `image`.
    """
    if matte is None:
        alpha = np.full(image.shape[:2], get_white_level(image), image.dtype)
    else:
        alpha = match_dtype(fit_image(matte, get_size(image), "stretch"), image)
    if has_alpha(image):
        return cv2.multiply(alpha, cv2.extractChannel(image, 3), scale=1 / get_white_level(image))
    return alpha


def composite_foreground(foreground: Image, alpha: Matte, background: Image) -> Image:
    """Composites an RGB `foreground` over an RGB or RGBA `background` of the same size."""
    if not has_alpha(background):
        return mix_images(background, foreground, alpha)
    mixed = mix_images(premultiply_alpha(background), convert_to_rgba(foreground), alpha)
    return np.where(alpha[..., None], unpremultiply_alpha(mixed), background)


def mix_images(first: Image, second: Image, weight: Matte) -> Image:
    """Interpolates every channel linearly, from `first` at `weight` 0 to `second` at white."""
    if first.dtype == np.float32:
        return _mix_precise_pixels(first, second, match_dtype(weight, first))
    channel_count = first.size // weight.size
    weights = convert_to_rgb(weight) if channel_count == 3 else cv2.merge([weight] * channel_count)
    result = np.empty(first.shape, np.uint8)
    _mix_values(
        _make_flat_read_only_array(first),
        _make_flat_read_only_array(second),
        _make_flat_read_only_array(weights),
        result.reshape(-1),
    )
    return result


def _mix_precise_pixels(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Mixes by `weight`. Weights of 0 and 1 copy a pixel, so an unused inf or NaN is ignored."""
    result = cv2.copyTo(second, (weight >= 1).view(np.uint8), first.copy())
    is_mixed = np.nonzero((weight > 0) & (weight < 1))
    weights = weight[is_mixed][:, None]
    result[is_mixed] = first[is_mixed] * (1 - weights) + second[is_mixed] * weights
    return result


def _convert_to_mask(alpha: np.ndarray) -> Matte:
    """Returns a uint8 mask of the non-zero pixels of `alpha`."""
    return alpha if alpha.dtype == np.uint8 else (alpha > 0).view(np.uint8)


def _make_flat_read_only_array(array: np.ndarray) -> np.ndarray:
    flattened = np.ascontiguousarray(array).reshape(-1)
    flattened.setflags(write=False)  # Numba would compile a second signature for writable arrays.
    return flattened


@kernel
def _mix_values(
    first: np.ndarray, second: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for i in range(min(len(first), len(second), len(weights))):
        total = np.uint16(first[i] * np.uint8(255 - weights[i]) + second[i] * weights[i] + 128)
        out[i] = np.uint16(total + (total >> 8)) >> 8  # Divides by 255 with rounding.
