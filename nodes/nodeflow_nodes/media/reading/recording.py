"""Several video files from one camera, read as one clip."""

import mimetypes
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from threading import Condition

from cachetools import LRUCache, cached

from nodeflow import Clip, Image, InputError, Timeline, files_at
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.media.reading.images import is_still_image
from nodeflow_nodes.media.reading.interpretation import Interpretation
from nodeflow_nodes.media.reading.video import VideoReader

# Video suffixes that recorders use, but that `mimetypes` does not list on every system.
_EXTRA_VIDEO_SUFFIXES = (".mkv", ".mts", ".m2ts", ".ts", ".m4v", ".flv", ".dav", ".h264", ".h265")
_MAX_OPEN_READERS = 4  # Each reader holds decoders, and a recording may have hundreds of files.
# The relative frame rate tolerance. A recorder's rate varies slightly between its files.
_RATE_TOLERANCE = 0.1


def list_recording_files(location: str) -> list[Path]:
    """Returns the videos of a file, a directory or a pattern, in natural order of their names.

    It returns nothing for an image sequence: a location with more than one image for each video.
    Fewer images are a recorder's thumbnails.
    """
    files = files_at(location)
    if len(files) == 1 and not Path(location).is_dir():
        return [] if is_still_image(files[0]) else files
    videos = [
        file
        for file in files
        if (_has_mime_type(file, "video/") or file.suffix.lower() in _EXTRA_VIDEO_SUFFIXES)
        and not file.stem.endswith(".partial")
    ]
    return videos if sum(_has_mime_type(file, "image/") for file in files) <= len(videos) else []


def read_recording(files: Sequence[Path], interpretation: Interpretation) -> Clip[Image]:
    """Concatenates videos of one size and frame rate. The clip has no audio."""

    @cached(LRUCache(_MAX_OPEN_READERS), condition=Condition())
    def open_reader(file_index: int) -> VideoReader:
        return VideoReader(str(files[file_index].absolute()), interpretation)

    lengths = []
    size, rate = get_size(open_reader(0).read_image(0)), open_reader(0).timeline.rate
    timelines = []
    for file_index, file in enumerate(files):
        reader = open_reader(file_index)
        actual_size, actual_rate = get_size(reader.read_image(0)), reader.timeline.rate
        if actual_size != size or abs(actual_rate / rate - 1) > _RATE_TOLERANCE:
            expected, actual = (
                f"{width}x{height} at {float(fps):.4g} fps"
                for (width, height), fps in ((size, rate), (actual_size, actual_rate))
            )
            raise InputError(
                f"{file} is not from the same camera as {files[0].name}: expected {expected}, "
                f"got {actual}."
            )
        timelines.append(reader.timeline)
        lengths.append(reader.timeline.length or 0)
    first_frames = [0, *accumulate(lengths)]
    times = None
    if any(timeline.times or timeline.rate != rate for timeline in timelines):
        offsets = accumulate(
            map(Timeline.seconds, timelines, lengths, strict=True), initial=0 * rate
        )
        times = [
            offset + timeline.seconds(index)
            for timeline, length, offset in zip(timelines, lengths, offsets, strict=False)
            for index in range(length)
        ]

    def read_image(index: int) -> Image:
        file_index = bisect_right(first_frames, index) - 1
        return open_reader(file_index).read_image(index - first_frames[file_index])

    return Clip(read_image, Timeline(first_frames[-1], rate, times))


def _has_mime_type(file: Path, prefix: str) -> bool:
    return (mimetypes.guess_file_type(file)[0] or "").startswith(prefix)
