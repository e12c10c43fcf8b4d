"""Lays out lines of text and rasterizes their glyphs."""

import io
import unicodedata
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np
import PIL.Image
import uharfbuzz as hb

from nodeflow import Colour, Image, InputError
from nodeflow_nodes.image.typography.fonts import is_visible, load_typeface, select_typefaces
from nodeflow_nodes.image.typography.shaping import Glyph, shape_line, split_clusters
from nodeflow_nodes.imaging.channels import premultiply_alpha
from nodeflow_nodes.imaging.layers import overlay_premultiplied_layer, tint_matte
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import resample_image

type Alignment = Literal["left", "centre", "right"]

_LINE_SPACING = 1.25  # The distance between baselines, as a multiple of the font size.
_MAX_CANVAS_PIXELS = 2**27  # Limits the text canvas to about 512 MiB.
_INDENT_FRACTIONS = {"left": 0, "centre": 0.5, "right": 1}


class RasterizedText(NamedTuple):
    """Premultiplied RGBA, cropped to the glyphs, and the characters that no font has."""

    image: Image
    missing_characters: str


class _Bitmap(NamedTuple):
    """A glyph's coverage, or its premultiplied RGBA if it has colours, and its top left pixel."""

    pixels: np.ndarray
    left: int
    top: int


def rasterize_text(
    text: str, font_size: int, colour: Colour, align: Alignment, font: Path | None, weight: int
) -> RasterizedText:
    """Draws `text`. `font_size` is the ascender height of `font`, in pixels."""
    # A lone surrogate from the command line is not a character.
    text = unicodedata.normalize("NFC", text.encode(errors="replace").decode()).expandtabs(4)
    lines = [_remove_control_characters(line) for line in text.splitlines()] or [""]
    pixel_count = (max(map(len, lines)) + 2) * (len(lines) + 2) * font_size**2
    if pixel_count > _MAX_CANVAS_PIXELS:
        raise InputError(
            f"The text requires {pixel_count // 10**6} megapixels, which exceeds the limit of "
            f"{_MAX_CANVAS_PIXELS // 10**6}. Shorten 'text' or reduce 'size'."
        )
    primary = load_typeface(font)
    clusters = [cluster for line in lines for cluster in split_clusters(line)]
    typefaces = select_typefaces(clusters, primary, weight)
    instances = {
        typeface: typeface.create_instance(weight, is_fallback=typeface is not primary)
        for typeface in {primary, *typefaces.values()}
    }
    fonts = {cluster: instances[typefaces.get(cluster, primary)] for cluster in clusters}
    ascender = primary.font.get_font_extents("ltr").ascender
    pixels_per_em = font_size * (primary.face.upem / ascender if ascender > 0 else 1)

    bitmaps = []
    for line_index, line in enumerate(lines):
        glyphs, width = shape_line(line, fonts)
        origin = -width * _INDENT_FRACTIONS[align] * pixels_per_em
        baseline = round(line_index * font_size * _LINE_SPACING)
        bitmaps += [_draw_glyph(glyph, origin, baseline, pixels_per_em, colour) for glyph in glyphs]
    missing = "".join(cluster for cluster in dict.fromkeys(clusters) if cluster not in typefaces)
    image = _merge_bitmaps([bitmap for bitmap in bitmaps if bitmap], colour)
    return RasterizedText(image, "".join(filter(is_visible, missing)))


def _remove_control_characters(line: str) -> str:
    return "".join(character for character in line if unicodedata.category(character) != "Cc")


def _draw_glyph(
    glyph: Glyph, origin: float, baseline: int, pixels_per_em: float, colour: Colour
) -> _Bitmap | None:
    """Returns the bitmap of `glyph` on a line that starts at pixel (`origin`, `baseline`)."""
    font, face = glyph.font, glyph.font.face
    extents = font.get_glyph_extents(glyph.index)
    if not (extents and extents.width and extents.height):
        return None
    scale = pixels_per_em / face.upem
    x, y = origin + glyph.x * pixels_per_em, baseline - glyph.y * pixels_per_em
    if png := font.get_glyph_color_png(glyph.index).data:  # HarfBuzz's wheel has no PNG decoder.
        with PIL.Image.open(io.BytesIO(png)) as file:
            pixels = premultiply_alpha(np.asarray(file.convert("RGBA")))
        size = max(1, round(extents.width * scale)), max(1, round(-extents.height * scale))
        left, top = round(x + extents.x_bearing * scale), round(y - extents.y_bearing * scale)
        return _Bitmap(resample_image(pixels, size), left, top)
    has_colour = face.glyph_has_color_paint(glyph.index) or face.get_glyph_color_layers(glyph.index)
    rasterizer = hb.RasterPaint() if has_colour else hb.RasterDraw()
    rasterizer.transform = scale, 0, 0, -scale, x, y
    rasterizer.set_glyph_extents(extents)
    if has_colour:
        rasterizer.foreground = hb.Color(*colour, 255)
        rasterizer.paint_glyph(font, glyph.index)
    else:
        rasterizer.draw_glyph(font, glyph.index)
    image = rasterizer.render()
    box = image.extents
    rows = np.frombuffer(image.buffer, np.uint8).reshape(box.height, box.stride)
    if has_colour:
        bgra = rows[:, : 4 * box.width].reshape(box.height, box.width, 4)
        return _Bitmap(cv2.cvtColor(bgra, cv2.COLOR_BGRA2RGBA), box.x_origin, box.y_origin)
    return _Bitmap(rows[:, : box.width], box.x_origin, box.y_origin)


def _merge_bitmaps(bitmaps: list[_Bitmap], colour: Colour) -> Image:
    if not bitmaps:
        return np.zeros((1, 1, 4), np.uint8)
    starts = np.array([(bitmap.top, bitmap.left) for bitmap in bitmaps])
    starts -= starts.min(0)
    stops = starts + [bitmap.pixels.shape[:2] for bitmap in bitmaps]
    boxes = [np.s_[a[0] : b[0], a[1] : b[1]] for a, b in zip(starts, stops, strict=True)]
    coverage = np.zeros(stops.max(0), np.uint8)
    for (pixels, *_), box in zip(bitmaps, boxes, strict=True):
        if pixels.ndim == 2:  # Coverage is added, so that connected letters have no seam.
            coverage[box] = cv2.add(coverage[box], pixels)
    image = tint_matte(coverage, colour)
    for (pixels, *_), box in zip(bitmaps, boxes, strict=True):
        if pixels.ndim == 3:
            image[box] = overlay_premultiplied_layer(image[box], pixels)
    return image[find_bounding_box(cv2.extractChannel(image, 3)) or np.s_[:1, :1]]
