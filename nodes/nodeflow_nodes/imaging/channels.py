"""Conversions between grey, RGB, RGBA and premultiplied RGBA images.

They accept uint8 images and float32 precise pixels.
"""

from collections.abc import Callable

import cv2
import numpy as np

from nodeflow import Image, Matte, attach_precise_pixels, get_colour_format

_SAMPLE_ROW_COUNT = 24
_MAX_GREY_CHROMA_DEVIATION = 3.0  # Intensity levels of chroma noise that a codec leaves in grey.


def has_alpha(image: np.ndarray) -> bool:
    return image.shape[2:] == (4,)


def get_white_level(image: np.ndarray) -> int:
    """Returns the value of reference white and of opaque alpha."""
    return 255 if image.dtype == np.uint8 else 1


def match_dtype(image: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Converts a uint8 image or matte to float32 if `reference` is float32."""
    is_promoted = image.dtype == np.uint8 and reference.dtype == np.float32
    return np.divide(image, 255, dtype=np.float32) if is_promoted else image


def quantize_pixels(pixels: np.ndarray, dtype: type = np.uint8) -> np.ndarray:
    """Rounds float pixels to the full range of an unsigned integer type. NaN becomes 0."""
    scaled = np.fmin(np.fmax(pixels, 0), 1)
    scaled *= np.iinfo(dtype).max
    return np.asarray(np.rint(scaled, out=scaled).astype(dtype))


def map_image(function: Callable[..., np.ndarray], image: Image, *other_images: Image) -> Image:
    """Applies `function` to images and, on demand, to their precise pixels if `image` has any."""
    result, colour_format = function(image, *other_images), get_colour_format(image)
    if result is image or not colour_format:
        return result
    return attach_precise_pixels(result, colour_format, function, [image, *other_images])


def is_monochrome(image: Image) -> bool:
    """Whether an image has no colour beyond a constant tint and the noise of a codec."""
    step = max(1, len(image) // _SAMPLE_ROW_COUNT)
    red, green, blue = cv2.split(image[::step, ::step])[:3]
    chromas = (cv2.subtract(channel, green, dtype=cv2.CV_16S) for channel in (red, blue))
    return all(cv2.meanStdDev(chroma)[1].item() < _MAX_GREY_CHROMA_DEVIATION for chroma in chromas)


def convert_to_rgb(image: np.ndarray) -> Image:
    """Drops the alpha channel of an image, or converts a matte to a grey RGB image."""
    if image.ndim == 2:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB) if has_alpha(image) else image


def convert_to_rgba(image: np.ndarray) -> Image:
    """Adds an opaque alpha channel to an image or a matte that has none."""
    return image if has_alpha(image) else cv2.cvtColor(convert_to_rgb(image), cv2.COLOR_RGB2RGBA)


def convert_to_greyscale(image: Image) -> Matte:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def premultiply_alpha(image: np.ndarray) -> np.ndarray:
    if not has_alpha(image):
        return image
    if image.dtype == np.uint8:
        return cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA)
    result = image.copy()
    result[..., :3] *= image[..., 3:]
    return result


def unpremultiply_alpha(image: np.ndarray) -> np.ndarray:
    if not has_alpha(image):
        return image
    if image.dtype == np.uint8:
        return cv2.cvtColor(image, cv2.COLOR_mRGBA2RGBA)
    result = image.copy()
    np.divide(image[..., :3], image[..., 3:], out=result[..., :3], where=image[..., 3:] != 0)
    return result


def copy_alpha(colours: Image, original: Image) -> Image:
    """Returns the RGB `colours` with the alpha channel of `original`, if it has one."""
    if not has_alpha(original):
        return colours
    return cv2.insertChannel(cv2.extractChannel(original, 3), convert_to_rgba(colours), 3)


def filter_premultiplied_image(
    image: np.ndarray, apply_filter: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Filters `image` with premultiplied alpha, so that transparent pixels do not bleed colour."""
    return unpremultiply_alpha(apply_filter(premultiply_alpha(image)))
