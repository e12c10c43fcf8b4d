"""Decoding of the audio that a live stream carries."""

from collections import deque
from typing import Any

import av
from av.container import InputContainer

from nodeflow import LiveAudio
from nodeflow_nodes.media.reading.audio_alignment import AudioAligner

# Audio that is further than this from the adjacent frames lies across a timestamp discontinuity.
_MAX_INTERLEAVE_SECONDS = 5
# The queue limit, which is over a minute of audio. It bounds memory use if the video stops.
_MAX_PENDING_FRAMES = 4096


def select_audio_stream(
    container: InputContainer, video_stream: av.VideoStream
) -> av.AudioStream | None:
    """Returns the first decodable audio stream in the program of `video_stream`."""
    programs = ({stream.index for stream in program.streams} for program in container.programs)
    indices = next((indices for indices in programs if video_stream.index in indices), None)
    streams = (
        stream for stream in container.streams.audio if not indices or stream.index in indices
    )
    return next((stream for stream in streams if stream.codec_context), None)


class StreamAudioDecoder:
    """Decodes one connection's audio into `audio`, aligned with the frames by timestamp."""

    def __init__(self, stream: av.AudioStream, audio: LiveAudio) -> None:
        self.stream_index = stream.index
        self._decoder, self._aligner = stream.codec_context, AudioAligner(audio)
        # Each decoded frame, and its timestamp in seconds.
        self._pending_frames: deque[tuple[av.AudioFrame, float]] = deque(maxlen=_MAX_PENDING_FRAMES)
        self._next_timestamp = 0.0
        self._frame_seconds: float | None = None
        self._offset = 0.0

    def decode_packet(self, packet: av.Packet[Any]) -> None:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:  # A corrupt packet is replaced by silence.
            return
        for frame in frames:
            timestamp = self._next_timestamp if frame.time is None else frame.time
            self._next_timestamp = timestamp + frame.samples / frame.sample_rate
            self._pending_frames.append((frame, timestamp))

    def align_audio_to_frame(self, frame_seconds: float, timestamp: float) -> None:
        """Stores the pending audio. Call it for every frame, with its clip time and timestamp."""
        self._offset = frame_seconds - timestamp
        previous_seconds = frame_seconds if self._frame_seconds is None else self._frame_seconds
        self._frame_seconds = frame_seconds
        self._write_pending_frames(previous_seconds, frame_seconds)

    def flush(self) -> None:
        """Stores the audio that arrived after the last frame."""
        if self._frame_seconds is not None:
            self._write_pending_frames(self._frame_seconds, self._frame_seconds)

    def _write_pending_frames(self, start_seconds: float, end_seconds: float) -> None:
        while self._pending_frames:
            frame, timestamp = self._pending_frames.popleft()
            seconds = timestamp + self._offset
            if max(start_seconds - seconds, seconds - end_seconds) < _MAX_INTERLEAVE_SECONDS:
                self._aligner.write_frame(frame, seconds)
