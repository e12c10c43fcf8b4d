"""Muxing of a clip's audio, trimmed to the range of the written frames."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import Any, cast

import av
from av.container import OutputContainer

from nodeflow import InputError, LiveAudio, Sound, Timeline, is_path, redacted, warn
from nodeflow_nodes.media.reading.audio_alignment import DOWNMIX_OPTIONS
from nodeflow_nodes.media.reading.decoding import decode_packets, get_time_base
from nodeflow_nodes.media.reading.input_container import InputFile, discard_other_streams
from nodeflow_nodes.media.writing.formats import ContainerFormat
from nodeflow_nodes.media.writing.live_track import BIT_RATE_PER_CHANNEL, LiveTrack

# Channel layouts by channel count. Every audio encoder in `VIDEO_FORMATS` supports them.
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_AAC_SAMPLE_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000)
_DEFAULT_SAMPLE_RATE = 48000  # Hz. Both AAC and Opus support it.
# The timestamp tolerance, which exceeds codec priming delays and timestamp rounding errors.
_TOLERANCE_SECONDS = Fraction(1, 20)
_SEEK_PREROLL_SECONDS = 2  # Decoding starts this early, because a seek may be imprecise.
_MAX_GAP_SECONDS = 600  # A longer timestamp gap is a discontinuity, and is not filled with silence.


def has_audio(timeline: Timeline) -> bool:
    """Returns whether a file or a live source provides audio for `timeline`."""
    return bool(timeline.sound or _get_live_audio(timeline))


class AudioWriter:
    """Writes the audio of `timeline` to `output`. Clip time `start_seconds` becomes time 0."""

    def __init__(
        self,
        output: OutputContainer,
        container_format: ContainerFormat,
        timeline: Timeline,
        start_seconds: Fraction,
    ) -> None:
        self._exit_stack = ExitStack()
        self._tracks: list[_CopiedTrack | _TranscodedTrack | LiveTrack] = []
        self._duration: Fraction | None = None
        if timeline.sound:
            self._add_file_tracks(output, container_format, timeline.sound, start_seconds)
        audio = _get_live_audio(timeline)
        if not self._tracks and (audio or container_format.requires_stereo_track):
            encoder_name = container_format.audio_encoder or ""
            self._tracks.append(
                LiveTrack(audio, output, encoder_name, start_seconds, timeline.rate)
            )

    def write_packets_until(self, seconds: Fraction | None) -> None:
        """Writes audio up to the output time `seconds`, or to the end if it is None."""
        limit = min((end for end in (seconds, self._duration) if end is not None), default=None)
        for track in self._tracks:
            track.write_packets_until(limit)

    def flush(self) -> None:
        for track in self._tracks:
            track.flush()

    def close(self) -> None:
        self._exit_stack.close()

    def _add_file_tracks(
        self,
        output: OutputContainer,
        container_format: ContainerFormat,
        audio: Sound,
        start_seconds: Fraction,
    ) -> None:
        source_start = audio.start + start_seconds
        self._duration = None if audio.stop is None else audio.stop - source_start
        if is_path(audio.path) and not Path(audio.path).is_file():
            raise InputError(f"{audio.path} was removed before its audio could be read.")
        file = InputFile(audio.path)
        with file.open_container() as container:
            track_count = len(container.streams.audio)
        for track_index in range(track_count):
            container = self._exit_stack.enter_context(file.open_container())
            source = container.streams.audio[track_index]
            codec = source.codec_context
            if codec is None or not codec.rate or not codec.channels:
                warn(
                    f"Audio track {track_index + 1} of {redacted(audio.path)} cannot be decoded, "
                    "so it is omitted."
                )
                continue
            discard_other_streams(container, source)
            time_base = get_time_base(source)
            skipped_seconds = source_start - (source.start_time or 0) * time_base
            if skipped_seconds > _SEEK_PREROLL_SECONDS:
                seek_pts = int((source_start - _SEEK_PREROLL_SECONDS) / time_base)
                with suppress(av.FFmpegError):  # If the seek fails, decoding starts at time 0.
                    container.seek(seek_pts, stream=source)
            # Sample-accurate trimming requires decoding, so only an untrimmed start is copied.
            is_copyable = codec.codec.canonical_name in container_format.copyable_audio_codecs
            if is_copyable and skipped_seconds < _TOLERANCE_SECONDS:
                self._tracks.append(_CopiedTrack(source, output, source_start))
            else:
                self._tracks.append(
                    _TranscodedTrack(source, output, source_start, container_format)
                )
            if container_format.requires_stereo_track:
                if track_index + 1 < track_count:
                    warn(
                        "An output stream supports one audio track, so only track "
                        f"{track_index + 1} of {track_count} is sent."
                    )
                return


def _get_live_audio(timeline: Timeline) -> LiveAudio | None:
    return timeline.feed.audio if timeline.feed else None


def _read_packets(source: av.AudioStream) -> Iterator[av.Packet[Any]]:
    container: Any = source.container
    try:
        with suppress(av.InvalidDataError):  # The `read` node already warns of a truncated file.
            yield from container.demux(source)
    except av.FFmpegError as error:
        raise InputError(
            f"The input's audio stream with index {source.index} cannot be read: {error.strerror}."
        ) from None


class _CopiedTrack:
    """An audio track that is remuxed without decoding."""

    def __init__(
        self, source: av.AudioStream, output: OutputContainer, source_start: Fraction
    ) -> None:
        self._output, self._stream = output, output.add_stream_from_template(source)
        self._stream.metadata.update(_get_track_metadata(source))
        self._time_base = get_time_base(source)
        pts_offset = round(source_start / self._time_base)
        self._packets = self._retime_packets(_read_packets(source), pts_offset)
        self._next_packet = next(self._packets, None)

    def write_packets_until(self, seconds: Fraction | None) -> None:
        while (packet := self._next_packet) is not None:
            if seconds is not None and (packet.pts or 0) * self._time_base >= seconds:
                return
            packet.stream = self._stream
            self._output.mux(packet)
            self._next_packet = next(self._packets, None)

    def flush(self) -> None:
        """Does nothing, because stream copy buffers no data."""

    def _retime_packets(
        self, packets: Iterator[av.Packet[Any]], pts_offset: int
    ) -> Iterator[av.Packet[Any]]:
        """Subtracts `pts_offset` from the timestamps, and makes them strictly increasing."""
        previous_pts, expected_pts = None, 0
        for packet in (packet for packet in packets if packet.size):
            pts = expected_pts if packet.pts is None else packet.pts - pts_offset
            if previous_pts is not None and pts <= previous_pts:
                # Timestamps restart at the boundary between concatenated files.
                pts_offset, pts = pts_offset - (expected_pts - pts), expected_pts
            previous_pts, expected_pts = pts, pts + (packet.duration or 1)
            if expected_pts * self._time_base > -_TOLERANCE_SECONDS:
                packet.pts = packet.dts = pts
                yield packet


class _TranscodedTrack:
    """An audio track that is decoded and re-encoded. Positions are output samples from time 0."""

    def __init__(
        self,
        source: av.AudioStream,
        output: OutputContainer,
        source_start: Fraction,
        container_format: ContainerFormat,
    ) -> None:
        decoder, encoder_name = source.codec_context, container_format.audio_encoder or ""
        self._is_continuous = container_format.requires_stereo_track
        channel_count = 2 if container_format.requires_stereo_track else decoder.channels
        if container_format.requires_stereo_track:
            is_rate_supported = False
        elif encoder_name == "aac":
            is_rate_supported = decoder.rate in _AAC_SAMPLE_RATES
        else:
            is_rate_supported = encoder_name != "libopus"
        self._sample_rate = decoder.rate if is_rate_supported else _DEFAULT_SAMPLE_RATE
        self._output, self._source_start = output, source_start
        self._stream = cast(av.AudioStream, output.add_stream(encoder_name, self._sample_rate))
        encoder = self._stream.codec_context
        self._encoder: Any = encoder
        if channel_count not in _LAYOUTS:
            warn(f"The {decoder.channels} audio channels are downmixed to stereo.")
        encoder.layout = _LAYOUTS.get(channel_count, "stereo")
        if encoder_name == "flac":
            encoder.format = "s16" if decoder.format and decoder.format.bits <= 16 else "s32"
        encoder.bit_rate = BIT_RATE_PER_CHANNEL * encoder.channels
        self._stream.metadata.update(_get_track_metadata(source))
        self._frames = self._resample_frames(decode_packets(decoder, _read_packets(source)))
        self._fifo = av.AudioFifo()
        self._position: int | None = None  # The position of the first sample in the FIFO.

    def write_packets_until(self, seconds: Fraction | None) -> None:
        end_position = None if seconds is None else round(seconds * self._sample_rate)
        while self._fifo.samples or self._refill_fifo() or self._pad_fifo(end_position):
            assert self._position is not None
            sample_count = self._fifo.samples
            if self._position < 0:
                sample_count = min(sample_count, -self._position)
            if end_position is not None:
                sample_count = min(sample_count, end_position - self._position)
            if sample_count <= 0:
                return
            frame = self._fifo.read(sample_count)
            if frame and self._position >= 0:
                frame.pts, frame.time_base = self._position, Fraction(1, self._sample_rate)
                self._output.mux(self._stream.encode(frame))
            self._position += sample_count

    def flush(self) -> None:
        self._output.mux(self._stream.encode(None))

    def _refill_fifo(self) -> bool:
        """Enqueues the next frame, and returns False at the end of the track."""
        if (frame := next(self._frames, None)) is None:
            return False
        frame_position = None
        if frame.time is not None:
            frame_position = round((frame.time - self._source_start) * self._sample_rate)
        if self._position is None:
            self._position = frame_position or 0
            if self._is_continuous:  # A track that starts late is preceded by silence.
                self._position = min(self._position, 0)
        if frame_position is not None:
            # Filling a gap with silence keeps the subsequent audio synchronized.
            gap_samples = frame_position - self._position
            if _TOLERANCE_SECONDS < gap_samples / self._sample_rate < _MAX_GAP_SECONDS:
                self._enqueue_frame(self._create_silence(gap_samples))
        self._enqueue_frame(frame)
        return True

    def _pad_fifo(self, end_position: int | None) -> bool:
        """Pads a continuous track with silence after its end. Returns whether silence was added."""
        self._position = self._position or 0
        if not self._is_continuous or end_position is None or end_position <= self._position:
            return False
        self._enqueue_frame(self._create_silence(end_position - self._position))
        return True

    def _enqueue_frame(self, frame: av.AudioFrame) -> None:
        frame.pts, frame.time_base = None, Fraction(1, self._sample_rate)
        self._fifo.write(frame)

    def _create_silence(self, sample_count: int) -> av.AudioFrame:
        frame = av.AudioFrame(self._encoder.format, self._encoder.layout, sample_count)
        frame.sample_rate = self._sample_rate
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        return frame

    def _resample_frames(self, frames: Iterator[Any]) -> Iterator[av.AudioFrame]:
        """Converts `frames` to the encoder's format, with a new resampler at each format change.

        Broadcast recordings may change their channel layout mid-stream.
        """
        encoder = self._encoder
        for _, group in groupby(
            filter(None, frames),
            lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate),
        ):
            resampler = av.AudioResampler(
                encoder.format, encoder.layout, self._sample_rate, options=DOWNMIX_OPTIONS
            )
            for frame in chain(group, [None]):
                yield from filter(None, resampler.resample(frame))


def _get_track_metadata(source: av.AudioStream) -> dict[str, str]:
    return {key: value for key, value in source.metadata.items() if key in ("language", "title")}
