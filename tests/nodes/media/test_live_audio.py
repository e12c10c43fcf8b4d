"""Tests the audio of live runs, from a loopback stream and from a mock microphone."""

import sys
import threading
import time
from types import SimpleNamespace

import av
import numpy as np
import pytest

import nodeflow
from nodeflow import LiveAudio
from nodeflow_nodes.media import read
from nodeflow_nodes.media.reading import capture, microphones
from support.flash_beep import (
    FRAME_RATE,
    RtmpReceiver,
    detect_beep_onsets,
    generate_beeps,
    measure_sync_errors,
    serve_flash_beep,
)
from support.synthetic_media import encode_video

SLOW_PLUGIN = """
import time
from nodeflow import Image, node

@node
class SlowIdentity:
    def __call__(self, image: Image) -> Image:
        time.sleep(0.07)
        return image
"""
SLOW_GRAPH = """
nodeflow: 1
parameters: {input: {}, output: {}}
nodes:
  source: {node: read, path: $input, reconnect_timeout: 0.5}
  slow: {node: slow_identity, image: source.image}
  write: {node: write, picture: slow.image, path: $output}
"""
DEVICE_ROWS = [("Speakers", 0, 0), ("USB Microphone", 0, 8), ("Headset", 0, 1), ("Headset", 1, 1)]


@pytest.fixture
def sounddevice(monkeypatch):
    """A mock `sounddevice` module. A test delivers samples through `streams[-1].callback`."""

    def create_stream(**arguments):
        stream = SimpleNamespace(**arguments, start=lambda: None, closed=threading.Event())
        stream.close = stream.closed.set
        module.streams.append(stream)
        return stream

    devices = [
        {"index": index, "name": name, "hostapi": api, "max_input_channels": channel_count}
        | {"default_samplerate": 16000.0}
        for index, (name, api, channel_count) in enumerate(DEVICE_ROWS)
    ]
    module = SimpleNamespace(query_devices=lambda: devices, InputStream=create_stream, streams=[])
    module.default, module.PortAudioError = SimpleNamespace(hostapi=0, device=[2, 0]), RuntimeError
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    return module


@pytest.fixture
def clock(monkeypatch):
    """A simulated clock for the microphone."""
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(microphones, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def deliver_block(stream, samples, *, overflow=False):
    stream.callback(samples[:, None], len(samples), None, SimpleNamespace(input_overflow=overflow))


def count_audio_tracks(path):
    with av.open(path) as container:
        return len(container.streams.audio)


def test_stream_audio_stays_in_sync_through_drops_and_reconnection(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "_RETRY_DELAY_SECONDS", 0.05)
    (tmp_path / "slow_plugin.py").write_text(SLOW_PLUGIN)
    (tmp_path / "slow.yaml").write_text(SLOW_GRAPH)
    nodeflow.load_plugin(tmp_path / "slow_plugin.py")
    read(path=encode_video(tmp_path / "warm.mp4", 1))[0]  # Compiles the kernels.
    recordings = [tmp_path / f"a.{suffix}" for suffix in ("mp4", "mov", "mkv", "webm")]
    receiver = RtmpReceiver([tmp_path / "a.flv"])
    url = serve_flash_beep([range(10, 75), range(75, 135)])
    report = nodeflow.run("slow.yaml", input=url, output=[*recordings, receiver.url])
    receiver.join_receiver_thread()
    assert report.dropped > 0
    for path in *recordings, tmp_path / "a.flv":
        errors = measure_sync_errors(path)
        assert (len(errors) >= 3, np.abs(errors).max() < 0.01) == (True, True), (path, errors)


@pytest.mark.parametrize("clock_ratio", [0.998, 1.002])
def test_microphone_follows_video_clock(sounddevice, clock, clock_ratio):
    """One minute at `clock_ratio` drifts as much as one hour at 33 parts per million."""
    rng, audio, next_frame = np.random.default_rng(0), LiveAudio(), 0
    microphone = microphones.MicrophoneCapture(microphones.find_microphone("headset"), audio)
    (stream,) = sounddevice.streams
    for block in range(3030):
        times = (block * stream.blocksize + np.arange(stream.blocksize)) / 16000 / clock_ratio
        clock.seconds = max(clock.seconds, times[-1] + rng.exponential(0.01))
        if not 1010 <= block < 1020:  # The driver drops these blocks.
            deliver_block(stream, generate_beeps(times), overflow=block == 1020)
        while (frame_seconds := next_frame / FRAME_RATE) < times[-1]:
            if not 30 < frame_seconds < 35:  # The camera is disconnected.
                microphone.align_audio_to_frame(
                    frame_seconds, frame_seconds + rng.exponential(0.01)
                )
            next_frame += 1
    onsets = detect_beep_onsets(audio.read_samples(0, audio.end_position)[1], audio.SAMPLE_RATE)
    assert onsets == pytest.approx(np.arange(1, 61), abs=0.015)


def test_microphone_delay_shifts_audio(sounddevice, clock):
    audio = LiveAudio()
    microphone = microphones.MicrophoneCapture(microphones.find_microphone("0"), audio, 0.3)
    clock.seconds = 1.5
    deliver_block(sounddevice.streams[0], generate_beeps(np.arange(8000, 24000) / 16000))
    microphone.align_audio_to_frame(1.5, 1.5)
    onsets = detect_beep_onsets(audio.read_samples(0, audio.end_position)[0], audio.SAMPLE_RATE)
    assert onsets == pytest.approx([1.3], abs=0.002)


def test_microphone_replaces_stream_audio(cli, sounddevice):
    def deliver_tone():
        while not sounddevice.streams:
            time.sleep(0.01)
        stream = sounddevice.streams[0]
        while not stream.closed.wait(0.02):
            deliver_block(stream, np.full(stream.blocksize, 0.25, np.float32))

    threading.Thread(target=deliver_tone, daemon=True).start()
    url = serve_flash_beep([range(60)])
    options = "--audio microphone:0 --set take.reconnect_timeout=0"
    assert cli(f"run convert --input {url} --output a.mkv {options}").code == 0
    with av.open("a.mkv") as container:
        samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])
    assert samples.max() / np.iinfo(samples.dtype).max == pytest.approx(0.27, abs=0.04)
    assert (sounddevice.streams[0].device, sounddevice.streams[0].closed.is_set()) == (2, True)


def test_stalled_microphone_is_reopened(sounddevice, clock, caplog):
    microphone = microphones.MicrophoneCapture(microphones.find_microphone("0"), LiveAudio())
    microphone.align_audio_to_frame(4, 4)
    assert [stream.closed.is_set() for stream in sounddevice.streams] == [True, False]
    assert "Headset disconnected" in caplog.text


def test_muted_microphone_is_reported(sounddevice, clock, caplog):
    microphone = microphones.MicrophoneCapture(microphones.find_microphone("0"), LiveAudio())
    clock.seconds = 6
    deliver_block(sounddevice.streams[0], np.zeros(320, np.float32))
    microphone.align_audio_to_frame(6, 6)
    assert "Headset records only silence" in caplog.text


def test_cameras_command_lists_microphones(cli, sounddevice, monkeypatch):
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: [])
    output = " ".join(cli("cameras").out.split())
    assert "Microphones: microphone:0 Headset microphone:1 USB Microphone No camera" in output


@pytest.mark.parametrize("is_live", [False, True])
def test_audio_none_omits_audio(cli, tmp_path, is_live):
    source = (
        serve_flash_beep([range(6)])
        if is_live
        else encode_video(tmp_path / "a.mp4", 3, audio_codec="aac")
    )
    options = "--audio none --set take.reconnect_timeout=0"
    assert cli(f"run convert --input {source} --output b.mp4 {options}").code == 0
    assert count_audio_tracks("b.mp4") == 0


@pytest.mark.parametrize(
    ("is_live", "audio", "message"),
    [
        (True, "microphone:7", "microphone:7 was not found. Choose from: microphone:0 (Headset)"),
        (True, "microphone:e", "microphone:e matches several microphones"),
        (True, "mic", "'audio' must be source, none, microphone:N or microphone:NAME, got 'mic'"),
        (False, "microphone:0", "requires a camera or a stream"),
    ],
)
def test_invalid_audio_option_is_rejected(cli, tmp_path, sounddevice, is_live, audio, message):
    source = serve_flash_beep([range(3)]) if is_live else encode_video(tmp_path / "a.mp4", 1)
    result = cli(f"run convert --input {source} --output b.mp4 --audio {audio}")
    assert (result.code, message in " ".join(result.err.split())) == (2, True)


def test_graph_parameter_named_audio_takes_precedence(cli, tmp_path):
    encode_video(tmp_path / "a.mp4", 1)
    (tmp_path / "graph.yaml").write_text(
        "nodeflow: 1\nparameters: {input: {}, audio: {}}\nnodes:\n"
        "  source: {node: read, path: $input}\n"
        "  write: {node: write, picture: source.image, path: $audio}\n"
    )
    assert cli("run graph.yaml --input a.mp4 --audio b.mp4").code == 0
    assert (tmp_path / "b.mp4").is_file()


def test_live_audio_fills_gaps_and_ignores_overlaps():
    audio = LiveAudio()
    for position, value in (1, 1), (5, 2), (6, 3):
        audio.write_samples(position, np.full((1, 2), value, np.float32))
    assert audio.read_samples(0, 9).tolist() == [[0, 1, 1, 0, 0, 2, 2, 3, 0]] * 2


def test_live_audio_discards_oldest_samples():
    audio, second = LiveAudio(), np.ones((1, LiveAudio.SAMPLE_RATE), np.float32)
    for _ in range(100):
        audio.write_samples(audio.end_position, second)
    assert not audio.read_samples(0, 10).any()
    assert audio.read_samples(40 * LiveAudio.SAMPLE_RATE, 41 * LiveAudio.SAMPLE_RATE).all()


def test_cameras_are_listed_if_portaudio_fails_to_initialize(cli, tmp_path, monkeypatch, caplog):
    (tmp_path / "sounddevice.py").write_text("raise Exception('Error initializing PortAudio')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sounddevice", raising=False)
    monkeypatch.setattr(av, "enumerate_input_devices", lambda _: [])
    assert "No camera was found" in cli("cameras").out
    assert "Error initializing PortAudio" in caplog.text
