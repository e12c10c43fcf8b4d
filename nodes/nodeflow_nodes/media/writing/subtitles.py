"""Muxing of a source file's subtitles, trimmed to the range of the written frames."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard, Stream
from av.subtitles.subtitle import SubtitleSet

from nodeflow import warn
from nodeflow_nodes.media.reading.decoding import get_time_base

_TEXT_CODECS = ("subrip", "ass", "ssa", "webvtt", "mov_text", "text")
_BITMAP_CODECS = ("hdmv_pgs_subtitle", "dvd_subtitle", "dvb_subtitle")
# Maps a muxer to its encoder for text subtitles that cannot be copied, and its copyable codecs.
_SUBTITLE_FORMATS = {
    "mp4": ("mov_text", ("mov_text",)),
    "mov": ("mov_text", ("mov_text",)),
    "webm": ("webvtt", ("webvtt",)),
    "matroska": ("subrip", ("subrip", "ass", "webvtt", *_BITMAP_CODECS)),
}
_TIME_BASE = Fraction(1, 1000)
_SEEK_PREROLL_SECONDS = 60  # A cue that starts up to this long before the range is still found.
# A cue is delayed until it ends, because the last frame may truncate it. FFmpeg restores the packet
# order for delays below 10 seconds.
_MAX_DELAY_SECONDS = 8
_EMPTY_MOV_TEXT = bytes(2)  # MP4 fills the gaps between cues with this sample.


class _Cue(NamedTuple):
    packet: av.Packet[Any]
    start: Fraction
    end: Fraction


def can_store_subtitles(muxer: str, codec_name: str) -> bool:
    formats = _SUBTITLE_FORMATS.get(muxer)
    return formats is not None and codec_name in (*_TEXT_CODECS, *formats[1])


def get_codec_name(stream: Stream) -> str:
    return stream.codec_context.codec.canonical_name if stream.codec_context else "unknown"


class SubtitleWriter:
    """Writes the subtitles of `source` that `output` can store. `source_start` becomes time 0."""

    def __init__(
        self, source: InputContainer, output: OutputContainer, source_start: Fraction
    ) -> None:
        self._output, self._source_start = output, source_start
        self._streams: dict[int, Any] = {}
        self._transcoded_indices: set[int] = set()
        self._pending: deque[_Cue] = deque()
        for stream in source.streams.subtitles:
            if can_store_subtitles(output.format.name, get_codec_name(stream)):
                self._add_stream(stream)
        self._cues = self._read_cues(source)

    def write_packets_until(self, seconds: Fraction, *, is_final: bool = False) -> None:
        """Writes the cues that end before `seconds`. `is_final` truncates the remaining cues."""
        while self._pending or self._read_next_cue():
            packet, start, end = self._pending[0]
            is_complete = is_final or min(end, start + _MAX_DELAY_SECONDS) <= seconds
            if start >= seconds or not is_complete:
                return
            self._pending.popleft()
            self._mux_cue(packet, start, min(end, seconds) if is_final else end)

    def _add_stream(self, source: Any) -> None:
        encoder, copyable_codecs = _SUBTITLE_FORMATS[self._output.format.name]
        stream: Any
        if get_codec_name(source) in copyable_codecs:
            stream = self._output.add_stream_from_template(source)
        else:
            source.codec_context.open(strict=False)
            stream = self._output.add_stream(encoder)
            stream.codec_context.subtitle_header = source.codec_context.subtitle_header
            stream.codec_context.time_base = _TIME_BASE
            self._transcoded_indices.add(source.index)
        stream.time_base, stream.disposition = _TIME_BASE, source.disposition
        tags = source.metadata
        stream.metadata.update({key: tags[key] for key in ("language", "title") if key in tags})
        self._streams[source.index] = stream

    def _read_next_cue(self) -> bool:
        if cue := next(self._cues, None):
            self._pending.append(cue)
        return cue is not None

    def _read_cues(self, source: InputContainer) -> Iterator[_Cue]:
        if not self._streams:
            return
        if self._source_start > _SEEK_PREROLL_SECONDS:
            with suppress(av.FFmpegError):  # If the seek fails, demuxing starts at time 0.
                source.seek(int((self._source_start - _SEEK_PREROLL_SECONDS) * av.time_base))
        for stream in source.streams:
            if stream.index not in self._streams:
                stream.discard = Discard.all
        with suppress(av.InvalidDataError):  # The `read` node already warns of a truncated file.
            for packet in source.demux([source.streams[index] for index in self._streams]):
                if packet.stream and packet.pts is not None and bytes(packet) != _EMPTY_MOV_TEXT:
                    time_base = get_time_base(packet.stream)
                    start = packet.pts * time_base - self._source_start
                    end = start + (packet.duration or 0) * time_base
                    if end > 0 or start >= 0:
                        yield _Cue(packet, max(start, Fraction(0)), end)

    def _mux_cue(self, packet: av.Packet[Any], start: Fraction, end: Fraction) -> None:
        stream, packets = self._streams[packet.stream_index], [packet]
        if packet.stream_index in self._transcoded_indices:
            self._output.start_encoding()
            try:
                cues = [SubtitleSet.create(event.ass, 0, 0) for event in packet.decode()]
            except av.InvalidDataError:
                warn(
                    f"The subtitle stream with index {packet.stream_index} has cues that cannot be "
                    "decoded, or are not UTF-8, so they are omitted."
                )
                return
            packets = list(map(stream.codec_context.encode_subtitle, cues))
        for cue_packet in packets:
            cue_packet.stream, cue_packet.time_base = stream, _TIME_BASE
            cue_packet.pts = cue_packet.dts = round(start / _TIME_BASE)
            cue_packet.duration = round((end - start) / _TIME_BASE)
            self._output.mux(cue_packet)
