"""The built-in font, the installed fonts, and the choice of a font for each character."""

import os
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import platformdirs
import uharfbuzz as hb

from nodeflow import InputError

_BUILT_IN_PATH = Path(__file__).with_name("Rubik.ttf")
_FONT_SUFFIXES = {".ttf", ".otf", ".ttc", ".otc"}
_SYSTEM_DIRECTORIES = {
    "win32": ["%WINDIR%/Fonts"],
    "darwin": ["/System/Library/Fonts", "/Library/Fonts"],
}.get(sys.platform, ["/usr/share/fonts", "/usr/local/share/fonts", "~/.fonts"])
_OUTLINE_TABLES = {"glyf", "CFF ", "CFF2"}
_PLACEHOLDER_FAMILY = "lastresort"  # A macOS font that maps every character to a box.
_NORMAL_WIDTH = 100  # The width of a face that is neither condensed nor expanded, in percent.
# Emboldening in ems per unit of font weight. A larger value would close the counters of CJK glyphs.
_EMBOLDENING_PER_WEIGHT = 0.025 / 300
_FIRST_EMOJI, _EMOJI_SELECTOR = "\U0001f000", "\ufe0f"


@dataclass(frozen=True, eq=False)
class Typeface:
    """One face of a font file."""

    face: hb.Face

    @cached_property
    def font(self) -> hb.Font:
        """The face's default font instance, scaled in font units."""
        return hb.Font(self.face)

    @property
    def has_colour(self) -> bool:
        face = self.face
        return bool(face.has_color_png or face.has_color_layers or face.has_color_paint)

    @property
    def is_drawable(self) -> bool:
        return self.has_colour or not _OUTLINE_TABLES.isdisjoint(self.face.table_tags)

    @property
    def family(self) -> str:
        return (self.face.get_name(hb.OTNameIdPredefined.FONT_FAMILY) or "").lower()

    def has_glyphs(self, characters: str) -> bool:
        """Whether the typeface has a glyph for every visible character in `characters`."""
        return all(map(self.font.get_nominal_glyph, map(ord, filter(is_visible, characters))))

    def create_instance(self, weight: int, *, is_fallback: bool) -> hb.Font:
        """Returns the font at `weight`. A fallback that is too light is emboldened to match."""
        font = hb.Font(self.face)
        font.set_variations({"wght": weight})
        weight_deficit = weight - font.get_style_value(hb.StyleTag.WEIGHT)
        if is_fallback and weight_deficit > 0 and not self.has_colour:
            strength = weight_deficit * _EMBOLDENING_PER_WEIGHT
            font.synthetic_bold = strength, strength, True
        return font

    def compute_style_distance(self, weight: int) -> tuple[float, ...]:
        """Returns a sort key that prefers an upright, proportional sans serif of `weight`."""
        get_style = self.font.get_style_value
        is_variable = any(axis.tag == "wght" for axis in self.face.axis_infos)
        return (
            bool(get_style(hb.StyleTag.ITALIC) or get_style(hb.StyleTag.SLANT_ANGLE)),
            "mono" in self.family,
            "sans" not in self.family,
            abs(get_style(hb.StyleTag.WIDTH) - _NORMAL_WIDTH),
            0 if is_variable else abs(get_style(hb.StyleTag.WEIGHT) - weight),
        )


def is_visible(character: str) -> bool:
    """Whether `character` needs a glyph. The shaper handles spaces, joiners and selectors."""
    is_selector = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return not is_selector and unicodedata.category(character) not in ("Cc", "Cf", "Zs")


def load_typeface(path: Path | None) -> Typeface:
    """Loads the first face of a font file, or the built-in font if `path` is None."""
    try:
        typeface = Typeface(hb.Face(Path(path or _BUILT_IN_PATH).read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read the font {path}: {error.strerror}.") from None
    if not typeface.is_drawable:
        raise InputError(f"Cannot read {path} as a TrueType or OpenType font: it has no glyphs.")
    return typeface


def select_typefaces(
    clusters: Sequence[str], primary: Typeface, weight: int
) -> dict[str, Typeface]:
    """Maps each grapheme cluster to the typeface that draws it. Unsupported ones are omitted.

    The order of preference is `primary`, the built-in font, and the installed fonts. Of those, the
    one that supports most of the remaining clusters is first, so that a word has a uniform style.
    """
    selected: dict[str, Typeface] = {}
    remaining = list(dict.fromkeys(clusters))

    def assign_clusters(typeface: Typeface, candidates: Sequence[str]) -> None:
        for cluster in filter(typeface.has_glyphs, candidates):
            selected.setdefault(cluster, typeface)

    def assign_installed_typefaces(candidates: Sequence[str], needs_colour: bool) -> None:
        while unassigned := [cluster for cluster in candidates if cluster not in selected]:
            ranked = sorted(
                (face for face in _load_installed_typefaces() if face.has_colour == needs_colour),
                key=lambda face: face.compute_style_distance(weight),
            )
            counts = [sum(map(face.has_glyphs, unassigned)) for face in ranked]
            if not any(counts):
                return
            assign_clusters(ranked[counts.index(max(counts))], unassigned)

    emoji = [cluster for cluster in remaining if _is_emoji(cluster)]
    assign_clusters(primary, [c for c in remaining if primary.has_colour or c not in emoji])
    assign_installed_typefaces(emoji, needs_colour=True)
    for typeface in primary, load_typeface(None):
        assign_clusters(typeface, remaining)
    for needs_colour in False, True:
        assign_installed_typefaces(remaining, needs_colour)
    return selected


def _is_emoji(cluster: str) -> bool:
    """Whether `cluster` has emoji presentation by default, or by a variation selector."""
    first = cluster[0]
    is_pictograph = first >= _FIRST_EMOJI or unicodedata.east_asian_width(first) == "W"
    return _EMOJI_SELECTOR in cluster or (is_pictograph and unicodedata.category(first) == "So")


def _get_font_directories() -> list[Path]:
    system_directories = (Path(os.path.expandvars(name)) for name in _SYSTEM_DIRECTORIES)
    return [platformdirs.user_fonts_path(), *(path.expanduser() for path in system_directories)]


@cache
def _load_installed_typefaces() -> list[Typeface]:
    paths = (path for directory in _get_font_directories() for path in sorted(directory.rglob("*")))
    return [
        typeface
        for path in paths
        if path.suffix.lower() in _FONT_SUFFIXES
        for typeface in _map_font_file(path)
        if typeface.is_drawable and _PLACEHOLDER_FAMILY not in typeface.family.replace(" ", "")
    ]


def _map_font_file(path: Path) -> Iterator[Typeface]:
    """Yields the faces of a memory-mapped font file, or none if it is unreadable."""
    try:
        blob = hb.Blob.from_file_path(path)
    except hb.HarfBuzzError:
        return
    for index in range(hb.Face(blob).count):
        yield Typeface(hb.Face(blob, index))
