"""Muxing of video and audio into a container, and writing of that container to a file."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer

from nodeflow import Send, Time, Timeline, staged, warn
from nodeflow_nodes.media.writing.audio import AudioWriter, has_audio
from nodeflow_nodes.media.writing.encoder import VideoEncoder
from nodeflow_nodes.media.writing.formats import (
    VIDEO_FORMATS,
    ContainerFormat,
    WriteOptions,
    select_codec,
)
from nodeflow_nodes.media.writing.metadata import (
    MetadataWriter,
    SourceMetadata,
    open_source_metadata,
)
from nodeflow_nodes.media.writing.spherical import insert_video_boxes

# A live recording is flushed every half second, in fragments that are playable without the file's
# trailer. `cluster_time_limit` is in milliseconds; the other durations are in microseconds.
LOW_LATENCY_OPTIONS = {"flush_packets": "1", "max_interleave_delta": "500000"}
_FRAGMENTED_MP4_OPTIONS = {"movflags": "hybrid_fragmented+delay_moov", "frag_duration": "500000"}
_LIVE_OPTIONS = {"mp4": _FRAGMENTED_MP4_OPTIONS, "mov": _FRAGMENTED_MP4_OPTIONS}
_LIVE_OPTIONS |= {muxer: {"cluster_time_limit": "500"} for muxer in ("matroska", "webm")}
_OFFLINE_OPTIONS = {muxer: {"movflags": "faststart"} for muxer in ("mp4", "mov")}
_LIVE_KEYFRAME_INTERVAL_SECONDS = 2


@contextmanager
def open_video_file(path: Path, options: WriteOptions, start_time: Time) -> Iterator[Send]:
    """Yields a function that writes frames to the video file `path`.

    Messages contain only the file name, so they are identical for all chunks of a render.
    """
    container_format = VIDEO_FORMATS[path.suffix.lower()]
    gop_size = max(1, round(_LIVE_KEYFRAME_INTERVAL_SECONDS * start_time.timeline.rate))
    extra_options = {"g": str(gop_size)} if start_time.live else {}
    with (
        open_source_metadata(path.name, container_format.muxer, start_time) as metadata,
        open_container_file(path, metadata, live=start_time.live) as container,
        open_muxer(
            container, path.name, container_format, options, extra_options, metadata
        ) as write_frame,
    ):
        yield write_frame


@contextmanager
def open_container_file(
    path: Path, metadata: SourceMetadata, *, live: bool = False
) -> Iterator[OutputContainer]:
    """Opens a temporary container file that is renamed to `path` on success.

    A `live` recording cannot be reproduced, so its partial file is preserved after an error.
    """
    muxer = VIDEO_FORMATS[path.suffix.lower()].muxer
    if live:
        options = LOW_LATENCY_OPTIONS | _LIVE_OPTIONS.get(muxer, {})
    elif metadata.spherical_boxes:
        options = {}  # The index must stay at the end of the file, where it can grow.
    else:
        options = _OFFLINE_OPTIONS.get(muxer, {})
    with staged(path, keep=live) as temporary_path:
        container = av.open(f"file:{temporary_path}", "w", muxer, container_options=options)
        try:
            yield container
        except BaseException:
            with suppress(av.FFmpegError):  # A failure to close must not mask the original error.
                container.close()
            raise
        container.close()
        if metadata.spherical_boxes:
            insert_video_boxes(temporary_path, metadata.spherical_boxes)


@contextmanager
def open_muxer(
    container: OutputContainer,
    name: str,
    container_format: ContainerFormat,
    options: WriteOptions,
    extra_options: dict[str, str],
    metadata: SourceMetadata | None = None,
) -> Iterator[Send]:
    """Yields a function that encodes frames into `container`, interleaved with the clip's audio.

    `extra_options` are passed to the video encoder.
    """
    encoder: VideoEncoder | None = None
    audio_writer: AudioWriter | None = None
    metadata_writer: MetadataWriter | None = None
    start_seconds, last_time = Fraction(0), Time()

    def write_frame(image: np.ndarray, time: Time) -> None:
        nonlocal encoder, audio_writer, metadata_writer, start_seconds, last_time
        if encoder is None:
            codec, start_seconds = select_codec(container_format, options), time.seconds
            encoder = VideoEncoder(container, name, codec, options, image, time, extra_options)
            audio_writer = open_audio_writer(
                stack, container, name, container_format, time.timeline, start_seconds
            )
            metadata_writer = MetadataWriter(metadata, container) if metadata else None
        # Audio is written first. Otherwise, after a long gap between frames, the muxer would emit
        # video packets before the audio's priming packets.
        if audio_writer:
            audio_writer.write_packets_until(time.seconds - start_seconds)
        encoder.encode_image(image, time.seconds - start_seconds)
        if metadata_writer:
            metadata_writer.write_packets_until(time.seconds - start_seconds)
        last_time = time

    with ExitStack() as stack:
        yield write_frame
        if metadata_writer:
            metadata_writer.finalize_metadata(
                last_time.timeline.seconds(last_time.index + 1) - start_seconds
            )
        if encoder:
            encoder.flush()
        if audio_writer:
            finish_audio(audio_writer, last_time.timeline, start_seconds, last_time.index + 1)


def open_audio_writer(
    stack: ExitStack,
    container: OutputContainer,
    name: str,
    container_format: ContainerFormat,
    timeline: Timeline,
    start_seconds: Fraction,
) -> AudioWriter | None:
    """Returns a writer that `stack` closes, or None if the clip or the format has no audio."""
    if not (has_audio(timeline) or container_format.requires_stereo_track):
        return None
    if not container_format.audio_encoder:
        warn(f"{name} cannot store audio, so the audio is omitted.")
        return None
    audio_writer = AudioWriter(container, container_format, timeline, start_seconds)
    return stack.enter_context(closing(audio_writer))


def finish_audio(
    audio_writer: AudioWriter, timeline: Timeline, start_seconds: Fraction, stop_index: int
) -> None:
    """Writes audio up to frame `stop_index`, or all remaining audio if that is the clip's end."""
    is_clip_end = timeline.live or stop_index == timeline.length
    audio_writer.write_packets_until(
        None if is_clip_end else timeline.seconds(stop_index) - start_seconds
    )
    audio_writer.flush()
