"""Recognizes that an image file is one frame of a numbered sequence."""

import re
from pathlib import Path
from typing import NamedTuple

from nodeflow.sdk.locations import NUMBER, files_at, is_image_file

_NUMBERED_STEM = re.compile(r"(.*?)([0-9]+)")


class ImageSequence(NamedTuple):
    """A file pattern such as `shot.%04d.png`, and the number of files that it matches."""

    pattern: str
    frame_count: int


def find_image_sequence(path: Path) -> ImageSequence | None:
    """Returns the sequence of images whose names differ from `path` only in the final number."""
    match = _NUMBERED_STEM.fullmatch(path.stem)
    if not match or not is_image_file(path) or NUMBER.search(path.name):
        return None
    prefix, digits = match.groups()
    pattern = path.with_name(f"{prefix}%0{len(digits)}d{path.suffix}")
    frame_count = len(files_at(pattern))
    return ImageSequence(str(pattern), frame_count) if frame_count > 1 else None
