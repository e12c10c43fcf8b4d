import cv2
import numpy as np
import pytest
from fontTools.colorLib.builder import buildCOLR, buildCPAL
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

from nodeflow import InputError, Point
from nodeflow_nodes.image import (
    text,
)
from nodeflow_nodes.image.text import _render_text
from nodeflow_nodes.image.typography import fonts
from support.synthetic_media import NOISE_IMAGE, make_solid_image

BLACK = make_solid_image(0, 0, 0, width=400, height=200)


@pytest.fixture(autouse=True)
def font_directory(tmp_path, monkeypatch):
    """Replaces the installed fonts with an empty directory."""
    monkeypatch.setattr(fonts, "_get_font_directories", lambda: [tmp_path])
    yield tmp_path
    fonts._load_installed_typefaces.cache_clear()
    _render_text.cache_clear()


def write_font(path, characters, features="", is_red=False):
    """Writes a font whose glyph `gN` is a bar of height N / 10 em. `g9` has no character."""
    builder, glyphs = FontBuilder(1000), {".notdef": TTGlyphPen(None).glyph()}
    for number in range(1, 10):
        pen = TTGlyphPen(None)
        pen.moveTo((100, 0))
        for point in (100, 100 * number), (900, 100 * number), (900, 0):
            pen.lineTo(point)
        pen.closePath()
        glyphs[f"g{number}"] = pen.glyph()
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({ord(item): f"g{i}" for i, item in enumerate(characters, 1)})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 100)))
    builder.setupHorizontalHeader(ascent=935)
    builder.setupOS2(usWeightClass=700, sTypoAscender=935)
    builder.addOpenTypeFeatures(features)
    if is_red:
        builder.font["COLR"] = buildCOLR({"g1": [("g5", 0)]})
        builder.font["CPAL"] = buildCPAL([[(1, 0, 0, 1)]])
    builder.save(path)
    return path


def measure_bar_numbers(content, **settings):
    """Returns the N of each glyph `gN`, from left to right."""
    mask = text(BLACK, text=content, position=Point(0.5, 0.5), **settings)[..., 0] > 127
    boxes = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:].tolist()
    return [round(height / 4.28) for _, _, _, height, _ in sorted(boxes)]


def test_missing_characters_fall_back_to_installed_fonts(font_directory, caplog):
    write_font(font_directory / "chinese.ttf", "你好再见")
    write_font(font_directory / "partial.ttf", "好Ω")
    (font_directory / "broken.ttf").write_text("not a font")
    assert measure_bar_numbers("你好") == [1, 2]
    assert measure_bar_numbers("再见Ω好") == [3, 4, 2, 2]
    assert not caplog.text


def test_fallback_run_is_shaped(font_directory):
    write_font(font_directory / "a.ttf", "कि", "languagesystem dev2 dflt;")
    write_font(font_directory / "b.ttf", "你好", "feature liga { sub g1 g2 by g9; } liga;")
    assert measure_bar_numbers("कि") == [2, 1]  # The vowel sign precedes its consonant.
    assert measure_bar_numbers("你好你") == [9, 1]


def test_mixed_directions_are_ordered_by_bidirectional_algorithm(font_directory):
    font = write_font(font_directory / "font.ttf", "abאב12")
    assert measure_bar_numbers("abאב", font=font) == [1, 2, 4, 3]
    assert measure_bar_numbers("אב12", font=font) == [5, 6, 4, 3]
    assert measure_bar_numbers("a\u2067אב\u2069b", font=font) == [1, 4, 3, 2]


def test_emoji_prefers_colour_font(font_directory):
    write_font(font_directory / "a.ttf", "😀")
    write_font(font_directory / "b.ttf", "😀", is_red=True)
    assert text(BLACK, text="😀").max((0, 1)).tolist() == [255, 0, 0]


def test_outline_has_requested_width_on_transparent_image(font_directory):
    font = write_font(font_directory / "font.ttf", "abcde")
    layer = text(
        BLACK, text="e", font=font, shadow=0, outline=0.1, outline_colour=(0, 0, 255),
        canvas="transparent",
    )  # fmt: skip
    assert layer[0, 0].tolist() == [0, 0, 0, 0]
    assert layer[60, 200].tolist() == [255, 255, 255, 255]
    assert layer[60, 200 + 19].tolist() == [0, 0, 255, 255]
    assert layer[60, :, 3].sum() / 255 == pytest.approx(0.8 * 40 / 0.935 + 2 * 4, abs=0.5)


@pytest.mark.parametrize("content", ["Héllo\nthere", "Привет", "שלום", "مرحبا"])
def test_text_is_centred_antialiased_and_scales_with_frame(content, caplog):
    def render_text_matte(height):
        black = make_solid_image(0, 0, 0, width=2 * height, height=height)
        return text(black, text=content, position=Point(0.5, 0.5))[..., 0].copy()

    matte = render_text_matte(200)
    left, top, width, height = cv2.boundingRect(matte)
    assert (left + width / 2, top + height / 2) == pytest.approx((200, 100), abs=1)
    assert len(np.unique(matte)) > 50
    assert render_text_matte(400).mean() == pytest.approx(matte.mean(), rel=0.1)
    assert not caplog.text


def test_text_warns_of_missing_glyphs(caplog):
    text(NOISE_IMAGE, text="a?好")
    assert "'好' (U+597D)" in caplog.text


def test_text_rejects_invalid_font_file(tmp_path):
    (tmp_path / "font.ttf").write_text("not a font")
    with pytest.raises(InputError, match=r"font\.ttf"):
        text(NOISE_IMAGE, font=tmp_path / "font.ttf")


def test_empty_or_offscreen_text_leaves_image_unchanged():
    assert np.array_equal(text(NOISE_IMAGE, text=""), NOISE_IMAGE)
    assert np.array_equal(text(NOISE_IMAGE, position=Point(-9, 40)), NOISE_IMAGE)


def test_text_width_is_equal_in_landscape_and_portrait():
    images = [np.zeros((*shape, 3), np.uint8) for shape in [(180, 320), (320, 180)]]
    widths = [np.ptp(np.nonzero(text(image, text="Summer"))[1]) for image in images]
    assert widths[0] == widths[1] < 170
