"""Plays a clip's audio in sync with the frames that the viewer displays.

The video is the master clock. The audio plays continuously, and seeks only if it drifts from it.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import NamedTuple

import numpy as np

from nodeflow.editor.preview.audio_reader import CHANNEL_COUNT, AudioReader
from nodeflow.sdk.clip import Time
from nodeflow.sdk.locations import is_path

_BLOCK_SECONDS = 0.02
# The requested duration of the device buffer, which prevents underruns during interpreter pauses.
_LATENCY_SECONDS = 0.1
_MAX_DRIFT_SECONDS = 0.045  # The audio-to-video offset at which early audio is perceptible.
_MAX_STALL_SECONDS = 0.5  # Audio pauses if a video frame is delayed by more than this.
_CLOCK_SAMPLE_COUNT = 9  # The window size, in frames, of the clock's median filter for jitter.
_CLOSE_TIMEOUT_SECONDS = 1


class _Cue(NamedTuple):
    """The audio to play. Timestamps are those of the file, in seconds.

    Attributes:
        clock_offset: The monotonic clock minus the timestamp that is being displayed.
        stop: The timestamp at which to fall silent, unless a later cue arrives first.
    """

    path: str
    clock_offset: float
    stop: float


class AudioOutput:
    """Holds the default output device open, on its own thread, only while audio is playing.

    `report_error` is called on that thread, once per file until `clear_failure` is called.
    """

    def __init__(
        self, report_error: Callable[[str], object], get_clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._report_error, self._get_clock = report_error, get_clock
        self._cue: _Cue | None = None
        self._clock_offsets: deque[float] = deque(maxlen=_CLOCK_SAMPLE_COUNT)
        self._last_index = 0
        self._failed_path: str | None = None
        self._thread: threading.Thread | None = None
        self._lock = threading.Lock()  # Guards the decisions to start and to end the thread.

    def synchronize_audio_to_frame(self, frame: Time, stop_index: int | None) -> None:
        """Records that `frame` was just displayed. Playback will loop at the frame `stop_index`."""
        timeline, sound = frame.timeline, frame.timeline.sound
        if not sound or not is_path(sound.path) or sound.path == self._failed_path:
            self.stop()
            return
        offset = self._get_clock() - float(sound.start + timeline.seconds(frame.index))
        offsets = self._clock_offsets
        is_jump = offsets and abs(offset - median(offsets)) > _MAX_STALL_SECONDS
        if is_jump or frame.index <= self._last_index:
            offsets.clear()
        offsets.append(offset)
        self._last_index = frame.index
        stop = float(timeline.seconds(frame.index + 1)) + _MAX_STALL_SECONDS
        if (end_index := timeline.end(stop_index)) is not None:
            stop = min(stop, float(timeline.seconds(end_index)))
        with self._lock:
            self._cue = _Cue(sound.path, median(offsets), float(sound.start) + stop)
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._run_playback_loop, name="audio", daemon=True
                )
                self._thread.start()

    def stop(self) -> None:
        self._cue = None
        self._clock_offsets.clear()

    def clear_failure(self) -> None:
        """Clears the failed path, so that the next frame retries its playback."""
        self._failed_path = None

    def close(self) -> None:
        self.stop()
        if thread := self._thread:
            thread.join(_CLOSE_TIMEOUT_SECONDS)

    def _run_playback_loop(self) -> None:
        while True:
            with self._lock:
                if not (cue := self._cue):
                    self._thread = None
                    return
            try:
                self._play_file(cue.path)
            except Exception as error:
                self._failed_path, self._cue = cue.path, None
                self._report_error(f"Playback has no audio: {error}")

    def _play_file(self, path: str) -> None:
        """Writes audio blocks to the device until the cue is cleared or its path changes."""
        # The import loads PortAudio and scans the devices, and fails if PortAudio is missing.
        import sounddevice

        with sounddevice.OutputStream(
            channels=CHANNEL_COUNT, dtype="float32", latency=_LATENCY_SECONDS
        ) as stream:
            rate = round(stream.samplerate)
            count, position = round(_BLOCK_SECONDS * rate), None
            with closing(AudioReader(path, rate)) as reader:
                # Once the buffer is full, every block is audible `latency` after it is written.
                stream.write(np.zeros((round(stream.latency * rate), CHANNEL_COUNT), np.float32))
                while (cue := self._cue) and cue.path == path:
                    due = round((self._get_clock() + stream.latency - cue.clock_offset) * rate)
                    if position is None or abs(position - due) > _MAX_DRIFT_SECONDS * rate:
                        position = due
                    block = reader.read_samples(position, count)
                    block[max(round(cue.stop * rate) - position, 0) :] = 0
                    stream.write(block)
                    position += count
            stream.abort()  # Discards the buffer, so that a pause is immediate.
