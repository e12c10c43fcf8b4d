"""Camera tests, using a mock of FFmpeg's device enumeration and capture on each platform."""

import errno
import logging
import os
import sys
import threading
from fractions import Fraction
from types import SimpleNamespace

import av
import pytest

import nodeflow
from nodeflow import InputError
from nodeflow_nodes.media.reading import cameras, capture, connection, microphones
from support.synthetic_media import decode_numbers, encode_video

DEVICES = {
    "v4l2": [
        ("/dev/video2", "Logitech BRIO", []),
        ("/dev/video0", "Integrated Camera", []),
        ("/dev/video3", "Logitech BRIO", []),
    ],
    "avfoundation": [
        ("0", "Integrated Camera  [uid:47B4-B64B]", ["video"]),
        ("1", "Logitech BRIO  [uid:0x1100000046d085e] [serial:A1]", ["video"]),
        ("2", "Capture screen 0", ["video"]),
        ("0", "Microphone", ["audio"]),
    ],
    "dshow": [
        ("@device_cm_7", "Microphone (BRIO)", ["audio"]),
        ("@device_pnp_1", "Integrated Camera", ["video"]),
        ("@device_pnp_2", "Logitech BRIO", ["video"]),
    ],
}
MODE_OPTIONS = {"framerate": "30", "video_size": "1280x720"}
# The size, and the minimum and maximum frame rate. AVFoundation's fallback is the last mode.
MODES = [("640x480", 1, 30), ("1280x720", 1, 30), ("1920x1080", 1, 30), ("1080x1920", 1, 30)]


class MockDevice:
    """A mock camera that delivers the frames of `recording`, and then ends or stalls."""

    def __init__(self, recording, system):
        self._recording, self._system, self.flags = recording, system, 0
        self._packets = (packet for packet in recording.demux() if packet.size)

    def __getattr__(self, name):
        return getattr(self._recording, name)

    def __enter__(self):
        self._system.open_count += 1
        return self

    def __exit__(self, *_):
        self._system.open_count -= 1

    def demux(self, *_):
        yield from self._packets
        if self._system.goes_silent:
            # Only DirectShow reads the non-blocking flag after the device is open.
            if self._system.platform == "win32" and self.flags & av.container.Flags.non_block.value:
                raise av.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")
            self._system.test_finished.wait()


def log_device_lines(lines):
    for line in lines:
        av.logging.log(av.logging.INFO, "mock", f"{line}\n")


def negotiate_mode(input_format, options, modes):
    """Lists or validates `modes` as FFmpeg's device does. Returns the size and the rate."""
    size, rate = options.get("video_size"), Fraction(options.get("framerate", "30000/1001"))
    if "list_formats" in options:
        log_device_lines(
            [
                f"Raw       :     yuyv422 :           YUYV 4:2:2 : {modes[0][0]}",
                "Compressed:       mjpeg :          Motion-JPEG : " + " ".join(m[0] for m in modes),
            ]
        )
    elif "list_options" in options:
        log_device_lines(
            f"  vcodec=mjpeg  min s={size} fps={low} max s={size} fps={high}"
            for size, low, high in modes
        )
    elif input_format == "avfoundation":
        size, _, max_rate = next((mode for mode in modes if mode[0] == size), modes[-1])
        if abs(rate - max_rate) < 0.01:
            return size, max_rate
        log_device_lines(f"  {size}@[{low:f} {high:f}]fps" for size, low, high in modes)
    else:
        for mode_size, min_rate, max_rate in modes:
            is_rate_valid = input_format == "v4l2" or min_rate <= rate <= max_rate
            if size in (None, mode_size) and is_rate_valid:
                return mode_size, min(rate, max_rate)
    raise av.error.OSError(errno.EIO, "Input/output error")


@pytest.fixture
def mock_system(tmp_path, monkeypatch):
    """Mocks the platform and its cameras. An opened camera delivers 3 MJPEG frames."""
    encode_options = {
        "codec": "mjpeg",
        "pixel_format": "yuvj422p",
        "matrix": "ITU601",
        "full_range": True,
    }
    recording, original_open = encode_video(tmp_path / "camera.mjpeg", 3, **encode_options), av.open
    system = SimpleNamespace(platform="linux", devices=dict(DEVICES), modes=MODES, open_calls=[])
    system.rejected_values, system.goes_silent, system.open_count = set(), False, 0
    system.test_finished = threading.Event()

    def enumerate_devices(input_format):
        rows = system.devices.get(input_format, [])
        if input_format == "dshow" and not any("audio" in row[2] for row in rows):
            raise av.error.OSError(errno.EIO, "Input/output error")
        return [av.DeviceInfo(name, label, False, media_types) for name, label, media_types in rows]

    def open_device(input_name, format, container_options):
        if "list_devices" in container_options:
            for name, label, media_types in system.devices.get(format, []):
                log_device_lines([f'"{label}" ({media_types[0]})', f'  Alternative name "{name}"'])
            raise av.ExitError(1414092869, "Immediate exit requested")
        is_busy = system.open_count and format != "avfoundation"
        if is_busy or system.rejected_values & {input_name, *container_options}:
            raise av.error.OSError(errno.EBUSY, "Device or resource busy")
        system.selected_mode = negotiate_mode(format, container_options, system.modes)
        system.open_calls.append((format, input_name, container_options))
        return MockDevice(original_open(recording), system)

    monkeypatch.setattr(cameras, "sys", system)
    monkeypatch.setattr(microphones, "_query_microphones", list)
    monkeypatch.setattr(av, "enumerate_input_devices", enumerate_devices)
    monkeypatch.setattr(av, "open", open_device)
    monkeypatch.setattr(capture, "_RETRY_DELAY_SECONDS", 0.01)
    yield system
    system.test_finished.set()


def iterate_camera(camera, reconnect_timeout=0):
    return nodeflow.iterate(
        "convert", input=f"camera:{camera}", set={"take.reconnect_timeout": reconnect_timeout}
    )


@pytest.mark.parametrize(
    ("platform", "number", "expected_call"),
    [
        ("linux", 2, ("v4l2", "/dev/video2", MODE_OPTIONS | {"input_format": "mjpeg"})),
        ("darwin", 1, ("avfoundation", "1:none", MODE_OPTIONS | {"pixel_format": "nv12"})),
        ("win32", 1, ("dshow", "video=@device_pnp_2", MODE_OPTIONS)),
    ],
)
def test_camera_opens_by_number_or_name(mock_system, caplog, platform, number, expected_call):
    mock_system.platform = platform
    caplog.set_level(logging.INFO)
    for query in number, "brio":
        assert decode_numbers(iterate_camera(query))[-1] == 2
    assert mock_system.open_calls == [expected_call] * 2
    assert "Logitech BRIO: 96x64 at 25 fps, mjpeg" in caplog.text


def test_camera_list_excludes_microphones_and_screens(mock_system, cli):
    mock_system.platform = "darwin"
    output = " ".join(cli("cameras").out.split())
    assert output.endswith("camera:0 Integrated Camera camera:1 Logitech BRIO")


def test_camera_falls_back_to_default_mode(mock_system):
    mock_system.rejected_values = {"video_size"}
    assert decode_numbers(iterate_camera(0))[-1] == 2
    assert mock_system.open_calls[-1][2] == {}


@pytest.mark.parametrize(
    ("query", "message"),
    [
        (7, r"camera:7 was not found\. Choose from: camera:0 \(Integrated Camera\), camera:2"),
        ("te", "camera:te matches several cameras"),
        (0, "Integrated Camera cannot be opened: Device or resource busy. Check that no other"),
    ],
)
def test_unavailable_camera_raises_error_with_hint(mock_system, query, message):
    mock_system.rejected_values = {"/dev/video0"}
    with pytest.raises(InputError, match=message):
        next(iterate_camera(query))


def test_run_without_cameras_exits_with_error(mock_system, cli):
    mock_system.devices = {}
    result = cli("run convert --input camera:0 --output null")
    assert result.code == 2
    assert "No camera was found. Check that it is connected" in result.err


def test_camera_reconnects_under_new_device_number(mock_system, caplog):
    caplog.set_level(logging.INFO)
    frames = iterate_camera(2, reconnect_timeout=60)
    next(frames)
    mock_system.devices["v4l2"] = [
        ("/dev/video2", "Other", []),
        ("/dev/video4", "Logitech BRIO", []),
    ]
    while mock_system.open_calls[-1][1] != "/dev/video4":
        next(frames)
    frames.close()
    assert "Logitech BRIO disconnected: end of stream. Reconnecting." in caplog.text
    assert "Logitech BRIO reconnected." in caplog.text


@pytest.mark.parametrize(
    ("platform", "size", "rate", "expected_mode"),
    [
        ("darwin", (1280, 720), 24, ("1280x720", 30)),
        ("darwin", (1920, 1080), 60, ("1920x1080", 30)),
        ("darwin", (1200, 700), 30, ("1280x720", 30)),
        ("win32", (1200, 700), 24, ("1280x720", 24)),
        ("win32", (3840, 2160), 60, ("1920x1080", 30)),
        ("linux", (1200, 700), 25, ("1280x720", 25)),
    ],
)
def test_camera_opens_in_nearest_listed_mode(mock_system, platform, size, rate, expected_mode):
    mock_system.platform = platform
    cameras.open_camera(cameras.find_camera("brio"), size, Fraction(rate))
    assert mock_system.selected_mode == expected_mode


def test_smaller_mode_is_preferred_to_slow_mode(mock_system):
    mock_system.platform, mock_system.modes = "win32", [("1280x720", 5, 10), ("640x480", 5, 30)]
    cameras.open_camera(cameras.find_camera("0"), (1280, 720), Fraction(30))
    assert mock_system.selected_mode == ("640x480", 30)


def test_windows_lists_cameras_without_audio_input(mock_system):
    mock_system.platform, mock_system.devices["dshow"] = "win32", DEVICES["dshow"][1:]
    assert [(camera.name, camera.device) for camera in cameras.list_cameras()] == [
        ("Integrated Camera", "@device_pnp_1"),
        ("Logitech BRIO", "@device_pnp_2"),
    ]


def test_macos_distinguishes_identical_cameras_after_renumbering(mock_system):
    mock_system.platform = "darwin"
    first, second = "Webcam  [uid:0x1] [serial:A]", "Webcam  [uid:0x2] [serial:B]"
    mock_system.devices["avfoundation"] = [("0", first, ["video"]), ("1", second, ["video"])]
    camera = cameras.find_camera("1")
    mock_system.devices["avfoundation"] = [("0", second, ["video"]), ("1", first, ["video"])]
    assert (camera.name, cameras.find_reconnected_camera(camera).device) == ("Webcam", "0")


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_camera_is_reopened_after_frame_timeout(mock_system, monkeypatch, caplog, platform):
    caplog.set_level(logging.INFO)
    mock_system.platform, mock_system.goes_silent = platform, True
    monkeypatch.setattr(connection, "_FRAME_TIMEOUT_SECONDS", 0.2)
    monkeypatch.setattr(connection, "_CLOSE_TIMEOUT_SECONDS", 0.1)
    frames = iterate_camera("brio", reconnect_timeout=5)
    while "reconnected" not in caplog.text:
        next(frames)
    frames.close()
    assert "Logitech BRIO disconnected: no frame was received for 0.2 s" in caplog.text
    assert len(mock_system.open_calls) >= 2


@pytest.mark.skipif(sys.platform != "linux", reason="It requires /proc.")
def test_v4l2_descriptor_does_not_block(mock_system, tmp_path):
    (device := tmp_path / "video0").touch()
    with device.open() as file:
        cameras.open_camera(cameras.Camera(0, "A", str(device), ""), (640, 480), Fraction(30))
        assert not os.get_blocking(file.fileno())


def test_camera_that_blocks_while_opening_times_out(mock_system, monkeypatch):
    def open_device(*_, **__):
        mock_system.test_finished.wait()
        raise InputError("The test has finished.")

    monkeypatch.setattr(connection, "_OPEN_TIMEOUT_SECONDS", 0.1)
    monkeypatch.setattr(capture, "open_camera", open_device)
    with pytest.raises(InputError, match=r"Logitech BRIO did not open within 0\.1 s"):
        next(iterate_camera("brio"))
