"""Random access to a file's first audio track, as stereo samples at the output device's rate."""

from collections.abc import Generator
from contextlib import suppress
from itertools import groupby

import av
import numpy as np

CHANNEL_COUNT = 2
_SEEK_PREROLL_SECONDS = 1  # The time decoded before the target, because a seek may be imprecise.
_MAX_JITTER_SECONDS = 0.02  # A smaller gap between timestamps is a rounding error.
_DOWNMIX_OPTIONS = {"rematrix_maxval": "1"}  # Prevents clipping in a floating-point downmix.

type _Chunk = tuple[int, np.ndarray]
"""The position of the first sample, and float32 samples of shape (count, `CHANNEL_COUNT`)."""


class AudioReader:
    """Reads samples by position, which is a timestamp of the file multiplied by `sample_rate`."""

    def __init__(self, path: str, sample_rate: int) -> None:
        self._sample_rate = sample_rate
        self._container = av.open(path)
        self._chunks = self._decode_chunks(0)
        self._chunk: _Chunk | None = None
        self._next_position: int | None = None

    def close(self) -> None:
        self._chunks.close()
        self._container.close()

    def read_samples(self, position: int, count: int) -> np.ndarray:
        """Returns `count` samples, with silence wherever the track has none."""
        if position != self._next_position:
            self._chunks.close()
            self._chunks = self._decode_chunks(position)
            self._chunk = next(self._chunks, None)
        block = np.zeros((count, CHANNEL_COUNT), np.float32)
        self._next_position = end = position + count
        while self._chunk:
            start, samples = self._chunk
            low, high = max(start, position), min(start + len(samples), end)
            if low < high:
                block[low - position : high - position] = samples[low - start : high - start]
            if start + len(samples) >= end:
                break
            self._chunk = next(self._chunks, None)
        return block

    def _decode_chunks(self, position: int) -> Generator[_Chunk]:
        """Yields decoded audio chunks, starting shortly before the sample `position`."""
        seconds = position / self._sample_rate - _SEEK_PREROLL_SECONDS
        self._container.seek(max(round(seconds * av.time_base), self._container.start_time or 0))
        expected_start = None
        for frame in self._resample_frames():
            start = round((frame.time or 0) * self._sample_rate)
            max_jitter = _MAX_JITTER_SECONDS * self._sample_rate
            if expected_start is not None and (
                frame.time is None or abs(start - expected_start) < max_jitter
            ):
                start = expected_start
            expected_start = start + frame.samples
            yield start, frame.to_ndarray().reshape(-1, CHANNEL_COUNT)

    def _resample_frames(self) -> Generator[av.AudioFrame]:
        """Yields resampled frames, with a new resampler per format change, as in a broadcast."""
        for _, frames in groupby(
            self._decode_frames(),
            lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate),
        ):
            resampler = av.AudioResampler(
                "flt", "stereo", self._sample_rate, options=_DOWNMIX_OPTIONS
            )
            for frame in frames:
                yield from resampler.resample(frame)
            yield from resampler.resample(None)

    def _decode_frames(self) -> Generator[av.AudioFrame]:
        for stream in self._container.streams.audio[:1]:
            for packet in self._container.demux(stream):
                with suppress(av.InvalidDataError):  # A corrupt packet is played as silence.
                    yield from stream.decode(packet)
