"""Copying of a source file's metadata: all content except its video and audio samples."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from nodeflow import Time, redacted, warn
from nodeflow_nodes.media.reading.decoding import select_video_stream
from nodeflow_nodes.media.reading.input_container import InputFile
from nodeflow_nodes.media.timecode import Timecode
from nodeflow_nodes.media.writing.spherical import encode_spherical_boxes
from nodeflow_nodes.media.writing.subtitles import (
    SubtitleWriter,
    can_store_subtitles,
    get_codec_name,
)

# The allowlist of tags to copy. Devices store the recording location under many tag names.
_COPIED_TAGS = ("title", "artist", "album", "genre", "date", "copyright", "comment", "description")
# Tags that are dropped silently, because they describe the encoding or are handled separately.
_IGNORED_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder", "software"}
_IGNORED_TAGS |= {"timecode", "creation_time"}
_MP4_MUXERS = ("mp4", "mov")
_TAGGED_MUXERS = (*_MP4_MUXERS, "matroska", "webm")
_SIDE_DATA_NAMES = {
    "mastering_display_metadata": "HDR mastering metadata",
    "content_light_level": "HDR mastering metadata",
    "dovi_conf": "Dolby Vision metadata",
}
_ASPECT_TOLERANCE = 0.01  # A larger change of the aspect ratio invalidates a 360-degree projection.


@dataclass
class SourceMetadata:
    """The metadata of a clip's source, at the time of the first written frame.

    Attributes:
        container: The open source file, or None if the clip does not come from a video file.
        start: The timestamp of the first written frame in that file, in seconds.
        omitted_items: The names of what the output will not contain.
    """

    container: InputContainer | None = None
    start: Fraction = Fraction(0)
    timecode: Timecode | None = None
    tags: dict[str, str] = field(default_factory=dict)
    spherical_boxes: bytes | None = None
    omitted_items: list[str] = field(default_factory=list)


@contextmanager
def open_source_metadata(
    name: str, muxer: str, start_time: Time, *, stores_timecode: bool = False
) -> Iterator[SourceMetadata]:
    """Yields the metadata that output `name` can store. On success, warns of omitted metadata.

    `muxer` is empty for an image format, which can store at most a timecode.
    """
    timeline, origin = start_time.timeline, start_time.timeline.origin
    if not origin:
        metadata = SourceMetadata(timecode=_read_image_timecode(start_time))
        yield metadata
        if metadata.timecode and muxer not in _TAGGED_MUXERS and not name.lower().endswith(".exr"):
            warn(f"{name} omits the source's timecode.")
        return
    with InputFile(origin.path).open_container() as container:
        metadata = SourceMetadata(container, origin.start + start_time.seconds)
        video = select_video_stream(container, redacted(origin.path))
        offset = origin.offset + start_time.seconds
        if timecode := _read_timecode(container):
            metadata.timecode = timecode.add_frames(round(offset * timeline.rate), timeline.rate)
        metadata.tags = _read_tags(container, offset)
        if muxer in _MP4_MUXERS and not start_time.live:
            metadata.spherical_boxes = encode_spherical_boxes(video.codec_context.coded_side_data)
        if muxer not in _TAGGED_MUXERS:
            metadata.omitted_items += ["timecode"] * bool(timecode and not stores_timecode)
            metadata.omitted_items += ["chapters"] * bool(container.chapters())
            metadata.omitted_items += [f"tag {key}" for key in metadata.tags]
        metadata.omitted_items += _list_unsupported_items(container, video, muxer)
        if "spherical" in video.codec_context.coded_side_data and not metadata.spherical_boxes:
            metadata.omitted_items.append("360-degree projection")
        yield metadata
    if metadata.omitted_items:
        warn(f"{name} omits the source's {', '.join(dict.fromkeys(metadata.omitted_items))}.")


class MetadataWriter:
    """Adds `metadata` to `output`, which has its video and audio streams but no packets yet."""

    def __init__(self, metadata: SourceMetadata, output: OutputContainer) -> None:
        self._output, self._start = output, metadata.start
        self._source = metadata.container if output.format.name in _TAGGED_MUXERS else None
        self._subtitle_writer: SubtitleWriter | None = None
        output.metadata.update(metadata.tags)
        if metadata.timecode:
            output.metadata["timecode"] = str(metadata.timecode)
        if source := self._source:
            _copy_track_flags(source, output)
            _check_projection(metadata, source, output)
            self._subtitle_writer = SubtitleWriter(source, output, metadata.start)
            for attachment in source.streams.attachments if _can_store_attachments(output) else ():
                output.add_stream_from_template(attachment)

    def write_packets_until(self, seconds: Fraction) -> None:
        if self._subtitle_writer:
            self._subtitle_writer.write_packets_until(seconds)

    def finalize_metadata(self, duration: Fraction) -> None:
        """Writes the remaining subtitles and the chapters, truncated to `duration` seconds."""
        if self._subtitle_writer:
            self._subtitle_writer.write_packets_until(duration, is_final=True)
        chapters: list[Any] = []
        for chapter in self._source.chapters() if self._source else ():
            time_base = Fraction(1) * chapter["time_base"]
            start = max(0, round(chapter["start"] - self._start / time_base))
            end = round(min(duration / time_base, chapter["end"] - self._start / time_base))
            if start < end:
                chapters.append(chapter | {"id": len(chapters) + 1, "start": start, "end": end})
        if chapters:
            self._output.set_chapters(chapters)


def _can_store_attachments(output: OutputContainer) -> bool:
    return output.format.name == "matroska"


def _get_lowercase_tags(owner: Any) -> dict[str, str]:
    return {key.lower(): value for key, value in owner.metadata.items()}


def _read_timecode(container: InputContainer) -> Timecode | None:
    texts = (
        _get_lowercase_tags(owner).get("timecode") for owner in (container, *container.streams)
    )
    return Timecode.parse(next(filter(None, texts), ""))


def _read_image_timecode(time: Time) -> Timecode | None:
    files = time.timeline.files
    if not files or not files[time.index].lower().endswith(".exr"):
        return None
    from nodeflow_nodes.media.reading.exr import read_exr_header

    attribute = read_exr_header(files[time.index]).get("timeCode")
    return Timecode.from_exr_attribute(attribute) if attribute else None


def _read_tags(container: InputContainer, offset: Fraction) -> dict[str, str]:
    """Returns the tags to copy, with the creation time advanced by `offset` seconds."""
    source_tags = _get_lowercase_tags(container)
    tags = {key: source_tags[key] for key in _COPIED_TAGS if key in source_tags}
    with suppress(KeyError, ValueError, OverflowError):
        creation_time = datetime.fromisoformat(source_tags["creation_time"])
        tags["creation_time"] = (creation_time + timedelta(seconds=float(offset))).isoformat()
    return tags


def _list_unsupported_items(
    container: InputContainer, video: av.VideoStream, muxer: str
) -> Iterator[str]:
    for key in _get_lowercase_tags(container):
        if key not in (*_COPIED_TAGS, *_IGNORED_TAGS):
            yield "location" if "location" in key else f"tag {key.rpartition('.')[2]}"
    side_data = video.codec_context.coded_side_data
    yield from (name for key, name in _SIDE_DATA_NAMES.items() if key in side_data)
    for stream in container.streams:
        if stream.type == "subtitle" and not can_store_subtitles(muxer, get_codec_name(stream)):
            yield f"subtitles ({get_codec_name(stream)})"
        elif stream.type == "attachment" and muxer != "matroska":
            yield "attachments"
        elif stream.type == "video" and stream.index != video.index:
            is_cover = Disposition.attached_pic in stream.disposition
            yield "cover art" if is_cover else "other video tracks"
        elif stream.type == "data" and "timecode" not in stream.metadata:
            is_chapter_track = stream.name == "bin_data" and container.chapters()  # MP4 chapters.
            if not is_chapter_track:
                yield "data tracks"


def _copy_track_flags(source: InputContainer, output: OutputContainer) -> None:
    """Copies the audio tracks' flags, such as "comment", and the video's language and title."""
    video, output_video = select_video_stream(source, ""), output.streams.video[0]
    tags = _get_lowercase_tags(video)
    output_video.metadata.update({key: tags[key] for key in ("language", "title") if key in tags})
    if len(source.streams.audio) == len(output.streams.audio):
        for source_track, track in zip(source.streams.audio, output.streams.audio, strict=True):
            track.disposition = source_track.disposition


def _check_projection(
    metadata: SourceMetadata, source: InputContainer, output: OutputContainer
) -> None:
    """Removes the projection from `metadata` if the graph changed the frame's aspect ratio."""
    if metadata.spherical_boxes:
        video, encoder = select_video_stream(source, ""), output.streams.video[0].codec_context
        width = video.codec_context.width * float(video.sample_aspect_ratio or 1)
        aspect_change = width / video.codec_context.height / (encoder.width / encoder.height)
        if abs(aspect_change - 1) > _ASPECT_TOLERANCE:
            metadata.spherical_boxes = None
            metadata.omitted_items.append("360-degree projection, because the frame was cropped")
