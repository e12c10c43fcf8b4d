"""Converts a line of text to positioned glyphs: bidirectional ordering, itemization and shaping."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import uharfbuzz as hb
from bidi import algorithm, get_base_level
from fontTools.unicodedata import script

_JOINER = "\u200d"
_SKIN_TONES = range(0x1F3FB, 0x1F400)
# The script codes Common, Inherited and Unknown. Characters in these scripts continue a run.
_SHARED_SCRIPTS = "Zyyy", "Zinh", "Zzzz"
# `bidi.algorithm` does not support isolates, so they are treated as embeddings. It also requires a
# bidirectional class for unassigned code points.
_BIDI_CLASS_SUBSTITUTES = {"LRI": "LRE", "FSI": "LRE", "RLI": "RLE", "PDI": "PDF", "": "L"}


@dataclass(frozen=True)
class Glyph:
    """A glyph whose origin is (`x`, `y`), in ems from the start of the baseline, with y up."""

    font: hb.Font
    index: int
    x: float
    y: float


class _Run(NamedTuple):
    """A range of a line's characters that have one embedding level, font and script."""

    level: int
    font: hb.Font
    start: int
    length: int


def split_clusters(line: str) -> list[str]:
    """Splits `line` into base characters with their marks, modifiers and joined characters."""
    clusters: list[str] = []
    for character in line:
        category = unicodedata.category(character)
        is_extension = category[0] == "M" or category == "Cf" or ord(character) in _SKIN_TONES
        if clusters and (is_extension or clusters[-1].endswith(_JOINER)):
            clusters[-1] += character
        else:
            clusters.append(character)
    return clusters


def shape_line(line: str, fonts: Mapping[str, hb.Font]) -> tuple[list[Glyph], float]:
    """Returns the glyphs of `line` and its width in ems. `fonts` has a font for each cluster."""
    glyphs, x = [], 0.0
    for run in _reorder_runs(list(_itemize_line(line, fonts))):
        buffer = hb.Buffer()
        # The rest of the line is context, so that Arabic letters join across runs.
        buffer.add_codepoints([*map(ord, line)], run.start, run.length)
        buffer.direction = "rtl" if run.level % 2 else "ltr"
        buffer.language = "und"  # The default is the locale, on which a render must not depend.
        buffer.guess_segment_properties()
        hb.shape(run.font, buffer)
        em = run.font.face.upem
        for info, position in zip(buffer.glyph_infos, buffer.glyph_positions, strict=True):
            origin = x + position.x_offset / em, position.y_offset / em
            glyphs.append(Glyph(run.font, info.codepoint, *origin))
            x += position.x_advance / em
    return glyphs, x


def _itemize_line(line: str, fonts: Mapping[str, hb.Font]) -> Iterator[_Run]:
    """Yields the runs of `line` in logical order."""
    levels = _resolve_embedding_levels(line)
    keys: list[tuple[int, hb.Font, str]] = []
    current_script = next((name for name in map(script, line) if name not in _SHARED_SCRIPTS), "")
    for cluster in split_clusters(line):
        if (name := script(cluster[0])) not in _SHARED_SCRIPTS:
            current_script = name
        keys += [(levels[len(keys)], fonts[cluster], current_script)] * len(cluster)
    start = 0
    for (level, font, _), characters in groupby(keys):
        length = len(list(characters))
        yield _Run(level, font, start, length)
        start += length


def _resolve_embedding_levels(line: str) -> list[int]:
    """Returns each character's level by the Unicode bidirectional algorithm. Odd is RTL."""
    base_level = get_base_level(line) if line else 0
    classes = (_BIDI_CLASS_SUBSTITUTES.get(n, n) for n in map(unicodedata.bidirectional, line))
    characters = [{"level": base_level, "type": name, "orig": name} for name in classes]
    storage = algorithm.get_empty_storage()
    storage.update(base_level=base_level, base_dir="LR"[base_level], chars=list(characters))
    algorithm.explicit_embed_and_overrides(storage)
    algorithm.resolve_weak_types(storage)
    algorithm.resolve_neutral_types(storage, False)
    algorithm.resolve_implicit_levels(storage, False)
    return [int(character["level"]) for character in characters]


def _reorder_runs(runs: list[_Run]) -> list[_Run]:
    """Returns `runs` from left to right, by rule L2 of the bidirectional algorithm."""
    for level in range(max((run.level for run in runs), default=0), 0, -1):
        groups = groupby(runs, lambda run, level=level: run.level >= level)  # type: ignore[misc]
        runs = [run for is_nested, group in groups for run in [*group][:: -1 if is_nested else 1]]
    return runs
