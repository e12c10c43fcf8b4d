"""Concatenation of the chunks of a resumed or distributed render, without re-encoding."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import av

from nodeflow import InputError, Time, Timeline, check_cancelled
from nodeflow_nodes.media.writing.encoder import select_time_base
from nodeflow_nodes.media.writing.formats import VIDEO_FORMATS, StartNumber
from nodeflow_nodes.media.writing.image_sequence import (
    create_numbering,
    format_frame_path,
    stage_sequence,
)
from nodeflow_nodes.media.writing.metadata import MetadataWriter, open_source_metadata
from nodeflow_nodes.media.writing.muxer import finish_audio, open_audio_writer, open_container_file

_MAX_REORDER_DEPTH = 2  # Frames by which decoding can precede presentation with x264 and x265.


def concatenate_image_sequences(
    chunks: Mapping[range, str], timeline: Timeline, pattern: Path, start_number: StartNumber
) -> None:
    """Links or copies the images of `chunks`, which also start at `start_number`, to `pattern`."""
    get_number = create_numbering(timeline, next(iter(chunks)).start, start_number)
    with stage_sequence(pattern, get_number) as allocate_path:
        for frame_range, chunk_pattern in chunks.items():
            get_chunk_number = create_numbering(timeline, frame_range.start, start_number)
            for number in map(get_chunk_number, range(len(frame_range))):
                check_cancelled()
                source, target = format_frame_path(Path(chunk_pattern), number), allocate_path()
                try:
                    target.hardlink_to(source)
                except OSError:  # The source is on another file system, or links are unsupported.
                    shutil.copyfile(source, target)


def concatenate_videos(chunks: Mapping[range, str], timeline: Timeline, path: Path) -> None:
    """Remuxes `chunks` into `path`, and adds the audio and the metadata of `timeline`.

    Timestamps are recomputed from `timeline`, so the chunks' rounding errors do not accumulate.
    """
    first_range, last_range = next(iter(chunks)), list(chunks)[-1]
    start_seconds = timeline.seconds(first_range.start)
    time_base = select_time_base(timeline)
    container_format = VIDEO_FORMATS[path.suffix.lower()]

    def compute_timestamp(index: int) -> int:
        """Returns a frame's timestamp, extrapolated at the nominal rate before the first frame."""
        offset = min(0, index - first_range.start)
        seconds = timeline.seconds(index - offset) - start_seconds + offset / timeline.rate
        return round(seconds / time_base)

    start_time = Time(first_range.start, start_seconds, timeline)
    with (
        open_source_metadata(path.name, container_format.muxer, start_time) as metadata,
        open_container_file(path, metadata) as output,
        ExitStack() as stack,
    ):
        template = stack.enter_context(av.open(f"file:{chunks[first_range]}")).streams.video[0]
        stream = output.add_stream_from_template(template, opaque=True)
        stream.time_base = time_base
        stream.metadata.update(
            {key: value for key, value in template.metadata.items() if key.upper() != "DURATION"}
        )
        codec = template.codec_context
        if codec.codec_tag == "hvc1" or codec.name in ("prores", "dnxhd"):
            stream.codec_context.codec_tag = codec.codec_tag
        has_b_frames = codec.name in ("h264", "hevc") and not timeline.times
        decode_delay = _MAX_REORDER_DEPTH if has_b_frames else 0
        audio_writer = open_audio_writer(
            stack, output, path.name, container_format, timeline, start_seconds
        )
        metadata_writer = MetadataWriter(metadata, output)
        for frame_range, chunk_path in chunks.items():
            chunk_pts, extradata = _probe_chunk(chunk_path)
            if len(chunk_pts) != len(frame_range):
                raise InputError(
                    f"{chunk_path} has {len(chunk_pts)} frames, expected {len(frame_range)}. "
                    "Render the chunks again."
                )
            if extradata != codec.extradata:
                raise InputError(
                    f"{chunk_path} has different codec parameters from the first chunk. "
                    "Render the chunks again."
                )
            index_by_pts = dict(zip(chunk_pts, frame_range, strict=True))
            with av.open(f"file:{chunk_path}") as source:
                for decode_index, packet in zip(frame_range, source.demux(video=0), strict=False):
                    check_cancelled()
                    index = index_by_pts[packet.pts or 0]
                    packet.stream, packet.time_base = stream, time_base
                    packet.pts = compute_timestamp(index)
                    packet.dts = compute_timestamp(decode_index - decode_delay)
                    packet.duration = compute_timestamp(index + 1) - compute_timestamp(index)
                    output.mux(packet)
                    metadata_writer.write_packets_until(
                        timeline.seconds(decode_index) - start_seconds
                    )
                    if audio_writer:
                        audio_writer.write_packets_until(
                            timeline.seconds(decode_index) - start_seconds
                        )
        metadata_writer.finalize_metadata(timeline.seconds(last_range.stop) - start_seconds)
        if audio_writer:
            finish_audio(audio_writer, timeline, start_seconds, last_range.stop)


def _probe_chunk(path: str) -> tuple[list[int], bytes | None]:
    """Returns the sorted presentation timestamps and the codec extradata of a chunk's video."""
    with av.open(f"file:{path}") as container:
        pts = sorted(packet.pts for packet in container.demux(video=0) if packet.pts is not None)
        return pts, container.streams.video[0].codec_context.extradata
