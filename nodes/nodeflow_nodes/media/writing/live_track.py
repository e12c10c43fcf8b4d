"""Encoding of a live source's audio, or of silence, as one continuous stereo track."""

from fractions import Fraction
from typing import cast

import av
from av.container import OutputContainer

from nodeflow import LiveAudio

BIT_RATE_PER_CHANNEL = 96_000  # Bits per second.
_SAMPLE_RATE = LiveAudio.SAMPLE_RATE
# A stream may deliver audio after the frames that it belongs to; in MPEG-TS, by up to a second.
# Audio that is later than this is replaced by silence.
_MAX_AUDIO_DELAY_SECONDS = 2
_AAC_PRIMING_SAMPLES = 1024


class LiveTrack:
    """Encodes `audio`, or silence if it is None. Positions are samples from output time 0."""

    def __init__(
        self,
        audio: LiveAudio | None,
        output: OutputContainer,
        encoder_name: str,
        start_seconds: Fraction,
        frame_rate: Fraction,
    ) -> None:
        self._audio, self._output = audio or LiveAudio(), output
        self._max_delay = _MAX_AUDIO_DELAY_SECONDS * _SAMPLE_RATE if audio else 0
        self._source_offset = round(start_seconds * _SAMPLE_RATE)
        self._frame_duration = round(_SAMPLE_RATE / frame_rate)
        self._stream = cast(av.AudioStream, output.add_stream(encoder_name, _SAMPLE_RATE))
        encoder = self._stream.codec_context
        encoder.layout, encoder.bit_rate = "stereo", 2 * BIT_RATE_PER_CHANNEL
        # This offset puts the priming packet at time 0. A muxer that has already written video
        # would reject a negative timestamp.
        self._position = _AAC_PRIMING_SAMPLES if encoder_name == "aac" else 0
        self._video_position = 0

    def write_packets_until(self, seconds: Fraction | None) -> None:
        """Writes the audio received before time `seconds`, or up to the last frame's end."""
        if seconds is None:
            end_position = self._video_position + self._frame_duration
        else:
            self._video_position = round(seconds * _SAMPLE_RATE)
            received_position = self._audio.end_position - self._source_offset
            end_position = max(received_position, self._video_position - self._max_delay)
            end_position = min(end_position, self._video_position)
        while (count := min(end_position - self._position, _SAMPLE_RATE)) > 0:
            start = self._position + self._source_offset
            samples = self._audio.read_samples(start, start + count)
            frame = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
            frame.sample_rate, frame.time_base = _SAMPLE_RATE, Fraction(1, _SAMPLE_RATE)
            frame.pts = self._position
            self._output.mux(self._stream.encode(frame))
            self._position += count

    def flush(self) -> None:
        self._output.mux(self._stream.encode(None))
