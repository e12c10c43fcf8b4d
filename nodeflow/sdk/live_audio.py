"""A buffer with the latest audio of a live source, addressed by the time of its frames."""

import threading
from collections import deque

import numpy as np

# The buffer's duration. It exceeds the default 'reconnect_timeout', during which a microphone
# records but no output is written.
_CAPACITY_SECONDS = 70


class LiveAudio:
    """Stereo float32 samples, which one thread writes and any number of threads read.

    A position is a frame's timestamp in seconds multiplied by `SAMPLE_RATE`. Reading does not
    consume samples, so the audio is unaffected by dropped frames, and outputs are independent.

    Attributes:
        end_position: The position after the latest sample.
    """

    SAMPLE_RATE = 48000

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._chunks: deque[tuple[int, np.ndarray]] = deque()
        self._sample_count = 0
        self.end_position = 0

    def write_samples(self, position: int, samples: np.ndarray) -> None:
        """Stores an array of shape (1 or 2, count). Samples before `end_position` are ignored."""
        with self._lock:
            overlap = max(0, self.end_position - position)
            position, samples = position + overlap, samples[:, overlap:]
            if not (count := samples.shape[1]):
                return
            self._chunks.append((position, samples))
            self.end_position = position + count
            self._sample_count += count
            while self._sample_count > _CAPACITY_SECONDS * self.SAMPLE_RATE:
                self._sample_count -= self._chunks.popleft()[1].shape[1]

    def read_samples(self, start: int, stop: int) -> np.ndarray:
        """Returns an array of shape (2, stop - start), with silence where nothing is stored."""
        result = np.zeros((2, stop - start), np.float32)
        with self._lock:
            for position, samples in reversed(self._chunks):
                first, last = max(start, position), min(stop, position + samples.shape[1])
                if last <= start:
                    break
                if first < last:
                    overlap = samples[:, first - position : last - position]
                    result[:, first - start : last - start] = overlap
        return result
