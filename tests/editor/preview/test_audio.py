"""Audio playback, with a mock device whose clock advances only as samples are written."""

import queue
import sys
import threading
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from nodeflow import Sound, Time, Timeline
from nodeflow.editor.preview.audio_output import AudioOutput
from nodeflow.editor.preview.audio_reader import AudioReader

FILE_RATE, DEVICE_RATE, FRAME_RATE = 44100, 48000, 25
DURATION_SECONDS, LATENCY_SECONDS, TIMEOUT_SECONDS = 4, 0.1, 15


@pytest.fixture(scope="module")
def ramp_video(tmp_path_factory):
    """A video whose mono audio is a ramp, so that a sample's value identifies its timestamp."""
    path = tmp_path_factory.mktemp("audio") / "ramp.mkv"
    ramp = np.linspace(0, 1, DURATION_SECONDS * FILE_RATE, endpoint=False, dtype=np.float32)
    with av.open(path, "w") as container:
        video = container.add_stream("ffv1", FRAME_RATE, width=16, height=16)
        audio = container.add_stream("pcm_f32le", FILE_RATE, layout="mono")
        for index, samples in enumerate(np.split(ramp, DURATION_SECONDS * FRAME_RATE)):
            image = av.VideoFrame.from_ndarray(np.full((16, 16, 3), index, np.uint8))
            container.mux(video.encode(image))
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.pts = FILE_RATE, index * len(samples)
            container.mux(audio.encode(frame))
        container.mux(video.encode())
    return str(path)


def get_timestamps(samples):
    return samples[..., 0] * np.sqrt(2) * DURATION_SECONDS  # Upmixing attenuates by 3 dB.


class MockStream:
    """Records the samples. The `on_write` callback simulates the blocking of a real write."""

    samplerate, latency = DEVICE_RATE, LATENCY_SECONDS

    def __init__(self):
        self.blocks, self.on_write, self.closed = [], lambda: None, threading.Event()

    def __enter__(self):
        self.closed.clear()
        return self

    def __exit__(self, *_):
        self.closed.set()

    def write(self, block):
        self.blocks.append(block)
        self.on_write()

    def abort(self):
        pass

    def get_clock(self):
        """The playback position, which is one full buffer behind the written samples."""
        return max(0, sum(map(len, self.blocks)) / DEVICE_RATE - LATENCY_SECONDS)


@pytest.fixture
def stream(monkeypatch):
    stream = MockStream()
    monkeypatch.setitem(
        sys.modules, "sounddevice", SimpleNamespace(OutputStream=lambda **_: stream)
    )
    return stream


def play_frames(stream, timeline, get_index, seconds, stop_index=None):
    """Displays the frames `get_index(clock)`. Returns the timestamp of every played sample."""
    errors, indices = [], []
    output = AudioOutput(errors.append, stream.get_clock)

    def display_frame():
        if stream.get_clock() >= seconds:
            output.stop()
        elif indices[-1:] != [index := get_index(stream.get_clock())]:
            indices.append(index)
            output.synchronize_audio_to_frame(
                Time(index, timeline.seconds(index), timeline), stop_index
            )

    stream.on_write = display_frame
    display_frame()
    assert stream.closed.wait(TIMEOUT_SECONDS)
    assert not errors
    return get_timestamps(np.concatenate(stream.blocks))


def create_timeline(path, start=0):
    return Timeline(75, Fraction(FRAME_RATE), sound=Sound(path, Fraction(start)))


@pytest.mark.parametrize("start_seconds", [2.5, 0, 1.2])
def test_reader_returns_continuous_samples_from_any_position(ramp_video, start_seconds):
    reader, position = AudioReader(ramp_video, DEVICE_RATE), round(start_seconds * DEVICE_RATE)
    assert not reader.read_samples(5 * DEVICE_RATE, 100).any()
    samples = np.concatenate([reader.read_samples(position + 999 * n, 999) for n in range(20)])
    expected = start_seconds + np.arange(len(samples)) / DEVICE_RATE
    assert get_timestamps(samples) == pytest.approx(expected, abs=1e-3)
    reader.close()


@pytest.mark.parametrize("frame_step", [1, 5])
def test_audio_of_trimmed_clip_is_in_sync_and_continuous_despite_dropped_frames(
    stream, ramp_video, frame_step
):
    def get_index(clock):
        return 10 + int(clock * FRAME_RATE) // frame_step * frame_step

    timestamps = play_frames(stream, create_timeline(ramp_video, start=1), get_index, 1.5)
    played = np.arange(round(LATENCY_SECONDS * DEVICE_RATE), len(timestamps))
    assert timestamps[played] == pytest.approx(1.4 + played / DEVICE_RATE, abs=2e-3)


def test_audio_stops_at_out_point_and_follows_loop(stream, ramp_video):
    timeline = create_timeline(ramp_video)
    timestamps = play_frames(stream, timeline, lambda clock: int(clock * 25) % 10, 1, 10)
    assert timestamps.max() == pytest.approx(0.4, abs=2e-3)
    assert timestamps[round(0.65 * DEVICE_RATE)] == pytest.approx(0.25, abs=0.025)


def test_audio_outputs_silence_while_video_stalls(stream, ramp_video):
    timestamps = play_frames(stream, create_timeline(ramp_video), lambda _: 0, 1)
    assert timestamps[round(0.5 * DEVICE_RATE)] > 0
    assert not timestamps[round(0.6 * DEVICE_RATE) :].any()


def test_missing_device_is_reported_once(monkeypatch, ramp_video):
    def raise_device_error(**_):
        raise OSError("no device")

    monkeypatch.setitem(
        sys.modules, "sounddevice", SimpleNamespace(OutputStream=raise_device_error)
    )
    output = AudioOutput((errors := queue.SimpleQueue()).put)
    output.synchronize_audio_to_frame(Time(timeline=create_timeline(ramp_video)), None)
    assert errors.get(timeout=TIMEOUT_SECONDS) == "Playback has no audio: no device"
    output.synchronize_audio_to_frame(Time(1, timeline=create_timeline(ramp_video)), None)
    assert output._cue is None
    output.close()


def test_editor_plays_audio_until_muted_or_paused(open_graph, stream, ramp_video):
    stream.on_write = lambda: threading.Event().wait(0.02)
    driver = open_graph(f"clip: {{node: read, path: {ramp_video}}}")
    driver.wait_for_preview()
    driver.press_keys("Space")
    driver.wait_until(lambda: any(block.any() for block in stream.blocks))
    driver.click(driver.viewer.mute_button)
    driver.wait_until(stream.closed.is_set)
    assert driver.player.is_playing
    driver.press_keys("Ctrl+M")
    driver.wait_until(lambda: not stream.closed.is_set())
    driver.press_keys("Space")
    driver.wait_until(stream.closed.is_set)


def test_surround_downmix_does_not_clip(tmp_path):
    with av.open(tmp_path / "surround.wav", "w") as container:
        frame = av.AudioFrame.from_ndarray(np.full((6, 4800), 0.9, np.float32), "fltp", "5.1")
        frame.sample_rate = DEVICE_RATE
        container.mux(container.add_stream("pcm_f32le", DEVICE_RATE, layout="5.1").encode(frame))
    reader = AudioReader(str(tmp_path / "surround.wav"), DEVICE_RATE)
    assert reader.read_samples(0, 1000).max() == pytest.approx(0.9, abs=0.01)
    reader.close()
