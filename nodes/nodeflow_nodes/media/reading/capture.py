"""Live clips from cameras and network streams, with automatic reconnection."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags

from nodeflow import Clip, Image, InputError, LiveAudio, check_cancelled, inform, threads, warn
from nodeflow_nodes.media.reading.audio_selection import SOURCE_AUDIO, parse_microphone_query
from nodeflow_nodes.media.reading.cameras import find_camera, find_reconnected_camera, open_camera
from nodeflow_nodes.media.reading.connection import Connection
from nodeflow_nodes.media.reading.decoding import (
    DEFAULT_FRAME_RATE,
    MPEG_CLOCK_RATE,
    create_decoder,
    decode_packets,
    get_declared_rates,
    select_video_stream,
)
from nodeflow_nodes.media.reading.frame_conversion import FrameConverter, deinterlace_frame
from nodeflow_nodes.media.reading.input_container import describe_error, is_fragmented_mp4
from nodeflow_nodes.media.reading.microphones import MicrophoneCapture, find_microphone
from nodeflow_nodes.media.reading.stream_audio import StreamAudioDecoder, select_audio_stream

type _TimedFrame = tuple[Fraction, Callable[[], Image]]
_RETRY_DELAY_SECONDS = 0.5
_CANCEL_POLL_SECONDS = 0.02
_MAX_FRAME_RATE = 240  # Frames per second. A higher declared rate is treated as invalid.
# A timestamp step that exceeds the elapsed wall-clock time by this much is a discontinuity.
_MAX_TIMESTAMP_JUMP_SECONDS = 5
_MIN_FRAME_INTERVAL_SECONDS = 0.001  # Keeps frame times strictly increasing.


@dataclass(frozen=True)
class LiveOptions:
    """The settings of the `read` node that apply to every live source."""

    reconnect_timeout: float
    audio: str
    microphone_delay: float


def read_camera(
    query: str, size: tuple[int, int], rate: Fraction, options: LiveOptions
) -> Clip[Image]:
    """Starts capturing from the camera that matches `query`."""
    camera = find_camera(query)
    return create_live_clip(
        camera.name,
        Connection(camera.name, lambda: open_camera(camera, size, rate)),
        lambda: open_camera(find_reconnected_camera(camera), size, rate),
        options,
    )


def create_live_clip(
    name: str, connection: Connection, reopen: Callable[[], InputContainer], options: LiveOptions
) -> Clip[Image]:
    """Starts capturing from an open `connection`. After a disconnection, `reopen` is retried."""
    try:
        capture = _LiveCapture(name, connection, reopen, options)
    except BaseException:
        connection.close()
        raise
    clip = Clip.live(capture.capture_frames, capture.rate)
    assert clip.timeline.feed
    clip.timeline.feed.audio = capture.audio
    clip.timeline.feed.start()
    return clip


class _LiveCapture:
    def __init__(
        self,
        name: str,
        connection: Connection,
        reopen: Callable[[], InputContainer],
        options: LiveOptions,
    ) -> None:
        stream = select_video_stream(connection.container, name)
        valid_rates = (rate for rate in get_declared_rates(stream) if 1 <= rate <= _MAX_FRAME_RATE)
        self._name, self.rate = name, next(valid_rates, DEFAULT_FRAME_RATE)
        self._reopen, self._reconnect_timeout = reopen, options.reconnect_timeout
        self._initial_connection: Connection | None = connection
        self._thread_count = threads()
        self._converter: FrameConverter | None = None
        self._clock = _StreamClock()
        self._disconnect_time: float | None = None
        self.audio: LiveAudio | None = None
        self._microphone: MicrophoneCapture | None = None
        if (query := parse_microphone_query(options.audio)) is not None:
            self.audio = LiveAudio()
            self._microphone = MicrophoneCapture(
                find_microphone(query), self.audio, options.microphone_delay
            )
        elif options.audio == SOURCE_AUDIO and select_audio_stream(connection.container, stream):
            self.audio = LiveAudio()
        elif options.audio == SOURCE_AUDIO and connection.container.streams.audio:
            warn(f"The audio of {name} cannot be decoded, so it is omitted.")

    def capture_frames(self) -> Generator[_TimedFrame]:
        """Yields each frame's time in seconds, and a function that converts it to an image."""
        try:
            yield from self._capture_frames_with_reconnection()
        finally:
            if self._microphone:
                self._microphone.close()

    def _capture_frames_with_reconnection(self) -> Iterator[_TimedFrame]:
        while True:
            initial, self._initial_connection = self._initial_connection, None
            try:
                with closing(initial or Connection(self._name, self._reopen)) as connection:
                    container = connection.container
                    # A fragmented MP4 stream has the duration of its first fragment.
                    is_recording = container.duration and not is_fragmented_mp4(container)
                    yield from self._decode_frames(connection)
                    if is_recording:
                        return
                cause = "end of stream"
            except av.FFmpegError as error:
                cause = describe_error(error)
            except InputError as error:
                cause = str(error).rstrip(".")
            if self._disconnect_time is None:
                self._disconnect_time = time.monotonic()
                if self._reconnect_timeout:
                    inform(f"{self._name} disconnected: {cause}. Reconnecting.")
            if time.monotonic() - self._disconnect_time >= self._reconnect_timeout:
                if not self._converter:
                    raise InputError(f"No frames were received from {self._name}: {cause}.")
                warn(
                    f"{self._name} did not reconnect within 'reconnect_timeout' "
                    f"({self._reconnect_timeout:g} s), so the clip ends."
                )
                return
            _wait_for_delay(_RETRY_DELAY_SECONDS)

    def _decode_frames(self, connection: Connection) -> Iterator[_TimedFrame]:
        container = connection.container
        stream = select_video_stream(container, self._name)
        decoder = create_decoder(stream, self._thread_count, live=True)
        flags: Any = container.format.flags
        has_timestamps = not flags & Flags.no_timestamps.value
        audio_stream, audio_decoder = select_audio_stream(container, stream), None
        if self.audio and audio_stream and not self._microphone:
            audio_decoder = StreamAudioDecoder(audio_stream, self.audio)

        def read_video_packets() -> Iterator[av.Packet[Any]]:
            for packet in connection.read_packets(stream):
                if packet.stream_index == stream.index:
                    yield packet
                elif audio_decoder and packet.stream_index == audio_decoder.stream_index:
                    audio_decoder.decode_packet(packet)

        previous_frame = None
        self._clock.mark_discontinuity()
        for frame in filter(None, decode_packets(decoder, read_video_packets())):
            if not self._converter:
                self._converter = FrameConverter(self._name, stream, frame)
                mode = f"{frame.width}x{frame.height} at {float(self.rate):.4g} fps"
                inform(f"{self._name}: {mode}, {decoder.name} ({frame.format.name})")
            if self._disconnect_time is not None:
                inform(f"{self._name} reconnected.")
                self._disconnect_time = None
            seconds = self._clock.compute_frame_time(frame.time if has_timestamps else None)
            if container.format.name == "hls":  # HLS arrives in whole segments, so it needs pacing.
                _wait_for_delay(seconds - self._clock.get_elapsed_seconds())
            if self._microphone:
                self._microphone.align_audio_to_frame(seconds, time.monotonic())
            elif audio_decoder and frame.time is not None:
                audio_decoder.align_audio_to_frame(seconds, frame.time)
            get_image = partial(_convert_frame, self._converter, previous_frame or frame, frame)
            yield Fraction(round(seconds * MPEG_CLOCK_RATE), MPEG_CLOCK_RATE), get_image
            previous_frame = frame if frame.interlaced_frame else None
        if audio_decoder:
            audio_decoder.flush()


class _StreamClock:
    """Computes frame times from source timestamps, or from the wall clock at a discontinuity."""

    def __init__(self) -> None:
        self._start_time: float | None = None
        self._previous_timestamp: float | None = None
        self._frame_time, self._previous_elapsed = -1.0, 0.0

    def mark_discontinuity(self) -> None:
        self._previous_timestamp = None

    def get_elapsed_seconds(self) -> float:
        """Returns the wall-clock time since the first call."""
        self._start_time = self._start_time or time.monotonic()
        return time.monotonic() - self._start_time

    def compute_frame_time(self, timestamp: float | None) -> float:
        """Advances to the next frame, and returns its time in seconds from the first frame."""
        elapsed = self.get_elapsed_seconds()
        wall_interval, previous = elapsed - self._previous_elapsed, self._previous_timestamp
        interval = None if timestamp is None or previous is None else timestamp - previous
        if interval is None or not 0 < interval < wall_interval + _MAX_TIMESTAMP_JUMP_SECONDS:
            interval = max(wall_interval, _MIN_FRAME_INTERVAL_SECONDS)
        self._frame_time = 0.0 if self._frame_time < 0 else self._frame_time + interval
        self._previous_timestamp, self._previous_elapsed = timestamp, elapsed
        return self._frame_time


def _convert_frame(
    converter: FrameConverter, previous_frame: av.VideoFrame, frame: av.VideoFrame
) -> Image:
    if frame.interlaced_frame:
        frame = deinterlace_frame([previous_frame, frame, previous_frame])
    return converter.convert_frame(frame)


def _wait_for_delay(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (remaining_seconds := deadline - time.monotonic()) > 0:
        check_cancelled()
        time.sleep(min(remaining_seconds, _CANCEL_POLL_SECONDS))
