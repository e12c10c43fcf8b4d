"""A static HTML page on which a click on an object plays that moment of the source."""

import json
import os
from bisect import bisect_right
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from importlib.resources import files
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import quote

from pydantic import BeforeValidator

from nodeflow import (
    NUMBER,
    Destination,
    FileExtension,
    InputError,
    Source,
    Time,
    is_path,
    node,
    redacted,
    staged,
)
from nodeflow_nodes.media import read
from nodeflow_nodes.media.reading.recording import list_recording_files
from nodeflow_nodes.synopsis.provenance.regions import SourceRegion, SourceRegions

_BROWSER_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv")
# Coordinates are written as integers from 0 to this value, which keeps the page small.
_POLYGON_SCALE = 1000


def _is_playable(location: str) -> bool:
    path = Path(location)
    is_video = path.suffix.lower() in _BROWSER_SUFFIXES and not NUMBER.search(path.name)
    return is_path(location) and is_video


def _select_playable_output(value: object) -> object:
    """Reduces a graph's list of outputs to one, preferably one that a browser can play."""
    if isinstance(value, list | tuple):
        return max(map(str, value), key=_is_playable, default="")
    return value


@node(keywords=("HTML", "export", "browse", "source time"))
class WritePage:
    """Writes a page that shows the synopsis, and plays the source at the object that is clicked.

    The page refers to both videos by relative paths, and needs no server.

    Args:
        regions: From `locate_parts`.
        path: The HTML file.
        source: The source, as it was passed to `read`.
        synopsis: The video file to which the synopsis is written. A relative path starts from
            the working directory.
    """

    def __init__(self) -> None:
        self._frames: list[SourceRegions] = []
        self._write: Callable[[list[SourceRegions]], None] | None = None

    def __call__(
        self,
        regions: SourceRegions,
        time: Time,
        *,
        path: Annotated[Destination, FileExtension(".html")],
        source: Source,
        synopsis: Annotated[str, BeforeValidator(_select_playable_output)],
    ) -> None:
        if path == "null":
            return
        if not self._frames:
            self.check(path=path, source=source, synopsis=synopsis)
            self._write = partial(_write_page, time.timeline.rate, path, source, synopsis)
        self._frames.append(regions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if self._write and not error_type:
            self._write(self._frames)

    @staticmethod
    def check(*, path: str, source: str, synopsis: str) -> None:
        """Raises `InputError` unless the page and both videos are local files."""
        if path == "null":
            return
        if not is_path(path):
            raise InputError(
                f"'path' is invalid: expected an HTML file for the page, got '{redacted(path)}'."
            )
        if not _is_playable(synopsis):
            raise InputError(
                "'synopsis' is not playable in a browser: expected a file that ends in "
                f"{', '.join(_BROWSER_SUFFIXES)}, got '{redacted(synopsis)}'."
            )
        if not (is_path(source) and list_recording_files(source)):
            raise InputError(
                "'source' is not playable in a browser: expected local video files, got "
                f"'{redacted(source)}'."
            )


def _describe_file(file: Path, page_directory: Path) -> dict[str, str]:
    """Returns a file's name, and its URL relative to the page if they are on the same drive."""
    file = file.parent.resolve() / file.name
    if file.anchor != page_directory.anchor:
        return {"name": file.name, "url": file.as_uri()}
    relative_path = file.relative_to(page_directory, walk_up=True).as_posix()
    return {"name": file.name, "url": quote(os.fsencode(relative_path))}


def _write_page(
    rate: Fraction, path: str, source: str, synopsis: str, frames: list[SourceRegions]
) -> None:
    videos = list_recording_files(source)
    timelines = [read(path=str(video)).timeline for video in videos]
    first_frames = [0, *accumulate(timeline.length or 0 for timeline in timelines)]
    directory = Path(path).resolve().parent

    def describe_region(region: SourceRegion) -> list[object]:
        file_index = bisect_right(first_frames, region.frame) - 1
        timeline, frame = timelines[file_index], region.frame - first_frames[file_index]
        # A seek to the middle of a frame cannot be rounded to the previous one.
        seconds = (timeline.seconds(frame) + timeline.seconds(frame + 1)) / 2
        points = (region.polygon * _POLYGON_SCALE).round().astype(int).ravel().tolist()
        return [region.name, file_index, round(float(seconds), 3), points, region.is_background]

    content = {
        "synopsis": _describe_file(Path(os.path.expanduser(synopsis)), directory),  # noqa: PTH111
        "sources": [_describe_file(video, directory) for video in videos],
        "rate": float(rate),
        "scale": _POLYGON_SCALE,
        "frames": [list(map(describe_region, frame.regions)) for frame in frames],
    }
    # "<" is escaped, so that no name can close the script element that contains the data.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    try:
        with staged(path) as temporary_path:
            temporary_path.write_text(template.replace("$DATA", data), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
