"""Microphone enumeration and capture through PortAudio."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import av
import numpy as np

from nodeflow import InputError, LiveAudio, inform, warn
from nodeflow_nodes.media.reading.audio_alignment import AudioAligner, ClockOffset
from nodeflow_nodes.media.reading.device_selection import create_selection_error, match_devices

# The duration of the driver's buffer, so that no samples are lost while another thread holds the
# GIL.
_BUFFER_SECONDS = 0.2
_BLOCK_SECONDS = 0.02
# The maximum duration of audio that is buffered while the video is disconnected.
_MAX_PENDING_SECONDS = 70
_DATA_TIMEOUT_SECONDS = 3  # A device that delivers no samples for this long is reopened.
# A working microphone has noise, so exact zeros for this long mean that it is muted or blocked.
_MAX_INITIAL_SILENCE_SECONDS = 5


@dataclass(frozen=True)
class Microphone:
    """An audio input. `number` is the N in `microphone:N`; `device` is PortAudio's index."""

    number: int
    name: str
    device: int
    channel_count: int
    sample_rate: int


def list_microphones() -> list[Microphone]:
    """Returns the audio inputs, the system's default first. Warns if PortAudio is missing."""
    try:
        return _query_microphones()
    except InputError as error:
        warn(str(error))
        return []


def find_microphone(query: str) -> Microphone:
    """Returns the microphone whose number, name or name substring matches `query`."""
    microphones = _query_microphones()
    if not microphones:
        raise InputError("No microphone was found. Check that it is connected.")
    matches = match_devices(microphones, query)
    if len(matches) != 1:
        raise create_selection_error("microphone", query, matches, microphones)
    return matches[0]


class MicrophoneCapture:
    """Records `microphone` into `audio`. The wall clock relates its samples to the frames."""

    def __init__(self, microphone: Microphone, audio: LiveAudio, delay_seconds: float = 0) -> None:
        self._delay_seconds = delay_seconds
        self._microphone, self._aligner = microphone, AudioAligner(audio)
        self._video_offset = ClockOffset()
        # Each block's samples, and the wall-clock time of its first sample.
        self._pending_blocks: deque[tuple[np.ndarray, float]] = deque(
            maxlen=round(_MAX_PENDING_SECONDS / _BLOCK_SECONDS)
        )
        self._has_signal = self._is_disconnected = False
        self._start_time = time.monotonic()
        self._open_stream()
        inform(f"Recording from the microphone {microphone.name} at {microphone.sample_rate} Hz.")

    def align_audio_to_frame(self, frame_seconds: float, arrival_time: float) -> None:
        """Stores the pending samples. Call it for every captured frame, with its clip time."""
        offset = self._video_offset.update_offset(arrival_time, frame_seconds)
        if self._pending_blocks and self._is_disconnected:
            inform(f"{self._microphone.name} reconnected.")
            self._is_disconnected = False
        while self._pending_blocks:
            samples, capture_time = self._pending_blocks.popleft()
            self._has_signal = self._has_signal or bool(samples.any())
            layout = "mono" if samples.shape[1] == 1 else "stereo"
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            frame.sample_rate = self._microphone.sample_rate
            self._aligner.write_frame(frame, capture_time - offset + self._delay_seconds)
        if arrival_time - self._last_block_time > _DATA_TIMEOUT_SECONDS:
            self._reopen_stream()
        elif (
            not self._has_signal and arrival_time - self._start_time > _MAX_INITIAL_SILENCE_SECONDS
        ):
            self._has_signal = True
            warn(
                f"{self._microphone.name} records only silence. Check that it is not muted, and "
                "that this program has microphone access."
            )

    def close(self) -> None:
        self._stream.close()

    def _open_stream(self) -> None:
        sounddevice, microphone = _import_sounddevice(), self._microphone
        self._device_offset, self._sample_count = ClockOffset(), 0
        self._last_block_time = time.monotonic()
        try:
            self._stream = sounddevice.InputStream(
                device=microphone.device,
                channels=microphone.channel_count,
                samplerate=microphone.sample_rate,
                blocksize=round(_BLOCK_SECONDS * microphone.sample_rate),
                dtype="float32",
                latency=_BUFFER_SECONDS,
                callback=self._receive_block,
            )
            self._stream.start()
        except sounddevice.PortAudioError as error:
            raise InputError(
                f"{microphone.name} cannot be opened: {error}. Check that no other program is "
                "using it, and that this program has microphone access."
            ) from None

    def _reopen_stream(self) -> None:
        if not self._is_disconnected:
            warn(f"{self._microphone.name} disconnected. The audio is silent until it reconnects.")
        self._is_disconnected = True
        self.close()
        with suppress(InputError):
            self._open_stream()

    def _receive_block(self, samples: np.ndarray, count: int, _: object, status: Any) -> None:
        """Receives `samples` on PortAudio's thread. Some drivers report zero timestamps."""
        if status.input_overflow:  # Samples were lost, so their count no longer measures time.
            self._device_offset = ClockOffset()
        self._last_block_time, sample_rate = time.monotonic(), self._microphone.sample_rate
        start_seconds = self._sample_count / sample_rate
        self._sample_count += count
        end_seconds = self._sample_count / sample_rate
        offset = self._device_offset.update_offset(self._last_block_time, end_seconds)
        self._pending_blocks.append((samples.copy(), start_seconds + offset))


def _import_sounddevice() -> Any:
    try:
        return import_module("sounddevice")
    except OSError:  # Only the wheels for macOS and Windows contain the library.
        raise InputError(
            "Microphones require the PortAudio library. Install libportaudio2 on Debian or Ubuntu, "
            "or portaudio on other Linux systems."
        ) from None
    except Exception as error:  # The import raises `PortAudioError` if the audio server is down.
        raise InputError(f"Microphones are unavailable: {error}.") from None


def _query_microphones() -> list[Microphone]:
    sounddevice = _import_sounddevice()
    # Windows lists every device once for each of its audio APIs.
    inputs = [
        device
        for device in sounddevice.query_devices()
        if device["max_input_channels"] and device["hostapi"] == sounddevice.default.hostapi
    ]
    inputs.sort(key=lambda device: device["index"] != sounddevice.default.device[0])
    return [
        Microphone(
            number,
            device["name"],
            device["index"],
            min(2, device["max_input_channels"]),
            round(device["default_samplerate"]),
        )
        for number, device in enumerate(inputs)
    ]
