"""Colour grading, blend modes and solid-colour images."""

from collections.abc import Callable
from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Image, Matte, Range, RgbaColour, node
from nodeflow_nodes.image.composite import composite_foreground, compute_alpha
from nodeflow_nodes.image.geometry import Fraction, SideLength
from nodeflow_nodes.imaging.channels import convert_to_rgb, copy_alpha, get_white_level
from nodeflow_nodes.imaging.resize import fit_image, get_size

GAMMA = 2.2
LUMA = np.array([0.2126, 0.7152, 0.0722])  # The BT.709 luma coefficients of red, green and blue.
type BlendMode = Literal[
    "normal", "add", "subtract", "multiply", "screen", "overlay", "darken", "lighten", "difference"
]

# The change in red, green and blue, in stops, per unit of `temperature` and of `tint`.
_TEMPERATURE_STOPS = np.array([0.6, 0, -0.6])
_TINT_STOPS = np.array([0, -0.5, 0])


@node(
    keywords=("color correction", "exposure", "white balance", "contrast", "saturation", "gamma"),
    precise=("image",),
)
def colour_grade(
    image: Image,
    *,
    exposure: Annotated[float, Range(-5, 5)] = 0,
    temperature: Annotated[float, Range(-1, 1)] = 0,
    tint: Annotated[float, Range(-1, 1)] = 0,
    contrast: Annotated[float, Range(0, 3)] = 1,
    saturation: Annotated[float, Range(0, 3)] = 1,
    gamma: Annotated[float, Range(0.2, 5)] = 1,
) -> Image:
    """Applies colour corrections in the order of the settings. The defaults have no effect.

    Args:
        image: The image to grade. Its alpha channel is preserved.
        exposure: The exposure change, in stops: 1 doubles the linear light.
        temperature: The white balance shift, from blue (-1) to orange (1).
        tint: The white balance shift, from green (-1) to magenta (1).
        contrast: The factor applied to each channel's distance from middle grey.
        saturation: The factor applied to each colour's distance from its luma; 0 outputs grey.
        gamma: Values above 1 brighten the midtones. Black and white are unchanged.
    """
    balance = temperature * _TEMPERATURE_STOPS + tint * _TINT_STOPS
    gains = 2 ** ((exposure + balance - balance @ LUMA) / GAMMA)
    matrix = make_saturation_matrix(saturation) * gains * contrast
    offsets = [get_white_level(image) / 2 * (1 - contrast)] * 3
    graded = cv2.transform(convert_to_rgb(image), np.column_stack([matrix, offsets]))
    if gamma != 1 and graded.dtype == np.float32:
        graded = np.maximum(graded, 0) ** (1 / gamma)
    elif gamma != 1:
        curve = 255 * np.linspace(0, 1, 256) ** (1 / gamma)
        graded = cv2.LUT(graded, curve.round().astype(np.uint8))
    return copy_alpha(graded, image)


def make_saturation_matrix(factor: float) -> np.ndarray:
    """Returns the 3 x 3 RGB matrix that scales saturation by `factor` and preserves luma."""
    return np.asarray(factor * np.eye(3) + (1 - factor) * LUMA)


def multiply_images(base: Image, layer: Image) -> Image:
    """Applies the multiply blend mode: `base * layer / white`."""
    return cv2.multiply(base, layer, scale=1 / get_white_level(base))


def screen_images(base: Image, layer: Image) -> Image:
    """Applies the screen blend mode: `base + (white - base) * layer / white`."""
    return cv2.add(base, multiply_images(_invert_image(base), layer))


def _invert_image(image: Image) -> Image:
    return ~image if image.dtype == np.uint8 else np.maximum(1 - image, 0)


def _overlay_images(base: Image, layer: Image) -> Image:
    white = get_white_level(base)
    multiplied = cv2.multiply(base, layer, scale=2 / white)
    screened = white - cv2.multiply(_invert_image(base), _invert_image(layer), scale=2 / white)
    return np.where(base <= base.dtype.type(white / 2), multiplied, screened)


_BLEND_FUNCTIONS: dict[BlendMode, Callable[[Image, Image], Image]] = {
    "normal": lambda _, layer: layer,
    "add": cv2.add,
    "subtract": lambda base, layer: base - cv2.min(base, layer),
    "multiply": multiply_images,
    "screen": screen_images,
    "overlay": _overlay_images,
    "darken": cv2.min,
    "lighten": cv2.max,
    "difference": cv2.absdiff,
}


@node(
    keywords=("merge", "mix", "dissolve", "multiply", "screen", "overlay", "difference"),
    precise=("image", "layer"),
)
def blend(
    image: Image,
    layer: Image,
    matte: Matte | None = None,
    *,
    mode: BlendMode = "normal",
    opacity: Fraction = 1,
) -> Image:
    """Composites a layer over an image with a standard blend mode.

    Args:
        image: The base image, which sets the output size.
        layer: The top layer, with optional alpha. It is scaled and cropped to cover the frame.
        matte: Restricts the layer to a region. By default, the layer covers the whole frame.
        mode: The blend function that combines the base and layer colours.
        opacity: The opacity of the layer, from 0 to 1.
    """
    layer = fit_image(layer, get_size(image))
    alpha = compute_alpha(layer, matte)
    alpha = (
        cv2.convertScaleAbs(alpha, alpha=opacity) if alpha.dtype == np.uint8 else alpha * opacity
    )
    return composite_foreground(
        _BLEND_FUNCTIONS[mode](convert_to_rgb(image), convert_to_rgb(layer)), alpha, image
    )


@node(keywords=("constant", "fill", "color"), precise=())
def solid(
    like: Image | Matte | None = None,
    *,
    colour: RgbaColour = (0, 177, 64, 255),
    width: SideLength = 1920,
    height: SideLength = 1080,
) -> Image:
    """Generates an image of a constant colour, chroma-key green by default.

    Args:
        like: An image or matte whose size overrides `width` and `height`.
        colour: The fill colour. If it has transparency, as in `#00000080`, the output is RGBA.
        width: The output width, in pixels.
        height: The output height, in pixels.
    """
    width, height = (width, height) if like is None else get_size(like)
    channels = colour[:3] if colour[3:] == (255,) else colour
    return np.tile(np.full((1, width, len(channels)), channels, np.uint8), (height, 1, 1))
