"""Text rendering."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import cv2
import numpy as np

from nodeflow import Colour, Image, Matte, Point, Range, node, warn
from nodeflow_nodes.image.blur import blur_image
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.image.typography.raster import Alignment, rasterize_text
from nodeflow_nodes.imaging.layers import (
    composite_premultiplied_layer,
    overlay_premultiplied_layer,
    tint_matte,
)
from nodeflow_nodes.imaging.resize import get_size, resample_image

_DEFAULT_POSITION = Point(0.5, 0.3)
_SHADOW_RADIUS, _SHADOW_OFFSET = 0.1, 0.04  # The shadow's radius and offset, in font sizes.
# Smaller text is upsampled to about this font size, in pixels, so that its outline is smooth.
_OUTLINE_FONT_SIZE, _MAX_OUTLINE_UPSAMPLING = 400, 4
# The maximum padding per edge of an extended canvas, in multiples of the image's longer side. The
# limit bounds the memory use.
_MAX_PADDING = 1.5
_MAX_LISTED_CHARACTERS = 12


@node(keywords=("caption", "label", "font", "drawtext", "title"))
def text(
    image: Image,
    *,
    text: str = "Title",
    position: Point = _DEFAULT_POSITION,
    size: Annotated[float, Range(0.005, 1)] = 0.2,
    colour: Colour = (255, 255, 255),
    align: Alignment = "centre",
    font: Path | None = None,
    weight: Annotated[int, Range(100, 900)] = 700,
    opacity: Fraction = 1,
    shadow: Fraction = 0.4,
    outline: Annotated[float, Range(0, 0.5)] = 0,
    outline_colour: Colour = (0, 0, 0),
    canvas: Literal["image", "transparent", "extended"] = "image",
) -> Image:
    """Draws text, such as a title, on an image.

    A character that the font does not have is drawn with an installed font that has it. To fix
    the text in the scene, set `canvas` to a transparent one and connect the output to `pin`.

    Args:
        image: The image to draw on.
        text: The text to draw. It may have several lines.
        position: The position of the text's centre, or of the midpoint of its aligned edge, as
            fractions of the frame width and height.
        size: The font size, as a fraction of the frame's shorter side.
        colour: The text colour.
        align: The horizontal alignment of the lines.
        font: A TrueType or OpenType file. The built-in font has Latin, Cyrillic, Hebrew and Arabic.
        weight: The weight of a variable font: 400 is regular and 700 is bold.
        opacity: The opacity of the text, from 0 to 1.
        shadow: The opacity of the drop shadow, from 0 to 1.
        outline: The width of the outline, as a fraction of the font size.
        outline_colour: The colour of the outline.
        canvas: What to draw on: the `image`, a `transparent` image of its size, or one that is
            `extended` equally on opposite sides until it contains the text.
    """
    height, width = image.shape[:2]
    font_size = max(1, round(size * min(height, width)))
    style = _Style(tuple(colour), shadow, outline, tuple(outline_colour))  # type: ignore[arg-type]
    layer, margin, missing_characters = _render_text(text, font_size, align, font, weight, style)
    if missing_characters:
        code_points = (f"U+{ord(item):04X}" for item in missing_characters[:_MAX_LISTED_CHARACTERS])
        warn(
            f"No installed font has {missing_characters!r} ({', '.join(code_points)}). Install a "
            "font that has these characters, or set 'font' to such a file."
        )
    layer_width, layer_height = get_size(layer)
    anchor_x = {"left": margin, "centre": layer_width / 2, "right": layer_width - margin}[align]
    origin = np.array([position[0] * width - anchor_x, position[1] * height - layer_height / 2])
    if canvas == "extended":
        overflow = np.maximum(-origin, origin + get_size(layer) + 1 - (width, height))
        padding = np.ceil(overflow.clip(0, _MAX_PADDING * max(width, height))).astype(int)
        origin, (width, height) = origin + padding, (2 * padding + (width, height)).tolist()
    result = image.copy() if canvas == "image" else np.zeros((height, width, 4), np.uint8)
    left, top = np.clip(np.floor(origin), 0, (width, height)).astype(int)
    right, bottom = np.clip(origin + get_size(layer) + 1, 0, (width, height)).astype(int)
    if left < right and top < bottom:
        # Subpixel positioning prevents judder when the position is animated slowly.
        translation = np.column_stack([np.eye(2), origin - (left, top)])
        translated = cv2.warpAffine(layer, translation, (right - left, bottom - top))
        faded = cv2.convertScaleAbs(translated, alpha=opacity)
        composite_premultiplied_layer(result, faded, np.s_[top:bottom, left:right])
    return result


class _Style(NamedTuple):
    colour: Colour
    shadow: float
    outline: float
    outline_colour: Colour


@lru_cache(8)
def _render_text(
    text: str, font_size: int, align: Alignment, font: Path | None, weight: int, style: _Style
) -> tuple[Image, int, str]:
    """Returns a premultiplied layer, its padding in pixels, and the characters with no glyph."""
    glyphs, missing_characters = rasterize_text(text, font_size, style.colour, align, font, weight)
    outline_width = style.outline * font_size
    margin = font_size // 4 + 2 + math.ceil(outline_width)  # Pixels for the blurred shadow.
    layer = cv2.copyMakeBorder(glyphs, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    if outline_width:
        upsampling = min(max(1, _OUTLINE_FONT_SIZE // font_size), _MAX_OUTLINE_UPSAMPLING)
        outline = _expand_matte(cv2.extractChannel(layer, 3), outline_width, upsampling)
        layer = overlay_premultiplied_layer(tint_matte(outline, style.outline_colour), layer)
    blurred = blur_image(cv2.extractChannel(layer, 3), font_size * _SHADOW_RADIUS)
    shadow = np.roll(blurred, round(font_size * _SHADOW_OFFSET), axis=0)
    shadow_layer = tint_matte(cv2.convertScaleAbs(shadow, alpha=style.shadow), (0, 0, 0))
    return overlay_premultiplied_layer(shadow_layer, layer), margin, missing_characters


def _expand_matte(matte: Matte, distance: float, upsampling: int) -> Matte:
    """Moves the edge of `matte` outwards by `distance` pixels, with anti-aliasing."""
    upsampled = cv2.resize(matte, None, fx=upsampling, fy=upsampling)
    is_outside = (upsampled < 128).view(np.uint8)
    distances = cv2.distanceTransform(is_outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    coverage = np.clip(distance * upsampling + 1 - distances, 0, 1)
    return resample_image(cv2.convertScaleAbs(coverage, alpha=255), get_size(matte))
