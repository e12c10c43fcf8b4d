"""Camera enumeration and capture through FFmpeg's platform-specific input devices."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
from av.container import Flags, InputContainer

from nodeflow import InputError
from nodeflow_nodes.media.reading.camera_modes import (
    CameraMode,
    capture_device_log,
    parse_avfoundation_modes,
    parse_directshow_modes,
    parse_v4l2_modes,
    rank_modes,
)
from nodeflow_nodes.media.reading.device_selection import create_selection_error, match_devices

_DIRECTSHOW_DEVICE = re.compile(r'^"(.*)" \(([a-z, ]+)\)\n +Alternative name "(.*)"$', re.MULTILINE)
_AVFOUNDATION_ID_SUFFIX = re.compile(r"\s+\[uid:(.*?)\](?: \[serial:.*\])?$")
# The number of modes to try. A listed mode can fail, for example for lack of USB bandwidth.
_MAX_MODE_ATTEMPTS = 4


@dataclass(frozen=True)
class _CaptureBackend:
    """An FFmpeg input device.

    Attributes:
        input_format: The name of the input device in FFmpeg.
        device_template: The format string that converts `Camera.device` to FFmpeg's input name.
        permission_hint: A clause for error messages that describes the required permission.
        listing_options: Options that make the device log its modes instead of opening.
        parse_modes: Converts that log to modes, given the requested mode.
        mode_options: Options that are passed with every mode.
    """

    input_format: str
    device_template: str
    permission_hint: str
    listing_options: dict[str, str]
    parse_modes: Callable[[str, CameraMode], list[CameraMode]]
    mode_options: dict[str, str] = field(default_factory=dict)


_BACKEND_BY_PLATFORM = {
    "linux": _CaptureBackend(
        "v4l2", "{}", "you are in the 'video' group", {"list_formats": "all"}, parse_v4l2_modes
    ),
    "darwin": _CaptureBackend(
        "avfoundation",
        "{}:none",
        "this terminal has camera access (System Settings, Privacy & Security, Camera)",
        {"framerate": "1000"},  # AVFoundation lists the modes only when it rejects a frame rate.
        parse_avfoundation_modes,
        {"pixel_format": "nv12"},  # FFmpeg falls back to another format automatically.
    ),
    # DirectShow selects a format that supports the size and rate, which is MJPEG at 720p and above.
    "win32": _CaptureBackend(
        "dshow",
        "video={}",
        "desktop apps have camera access (Settings, Privacy & security, Camera)",
        {"list_options": "true"},
        parse_directshow_modes,
    ),
}


@dataclass(frozen=True)
class Camera:
    """A connected camera.

    Attributes:
        number: The N in `camera:N`.
        device: The identifier that FFmpeg opens. On Linux and macOS, it changes with the order in
            which cameras are connected.
        unique_id: An identifier that distinguishes cameras with the same name.
    """

    number: int
    name: str
    device: str
    unique_id: str


def list_cameras() -> list[Camera]:
    """Returns the connected cameras. On Linux, `camera:N` is /dev/videoN."""
    input_format = _get_backend().input_format
    try:
        devices = av.enumerate_input_devices(input_format)
    except av.FFmpegError, ValueError:
        # DirectShow's enumeration also fails if there are cameras but no audio inputs.
        devices = _list_directshow_devices() if input_format == "dshow" else []
    if input_format == "v4l2":
        cameras = [
            Camera(int(match[1]), device.description, device.name, device.name)
            for device in devices
            if (match := re.fullmatch(r"/dev/video(\d+)", device.name))
        ]
        return sorted(cameras, key=lambda camera: camera.number)
    # macOS lists screens after cameras. Excluding them prevents a mistyped number from sending
    # the screen's contents to a video call.
    video_devices = (
        device
        for device in devices
        if "video" in device.media_types and not device.description.startswith("Capture screen ")
    )
    cameras = []
    for number, device in enumerate(video_devices):
        name, unique_id, *_ = *_AVFOUNDATION_ID_SUFFIX.split(device.description), device.name
        cameras.append(Camera(number, name, device.name, unique_id))
    return cameras


def find_camera(query: str) -> Camera:
    """Returns the camera whose number, name or name substring matches `query`."""
    cameras = list_cameras()
    if not cameras:
        raise InputError(
            "No camera was found. Check that it is connected, and that "
            f"{_get_backend().permission_hint}."
        )
    matches = match_devices(cameras, query)
    # Linux lists a camera's metadata node as a second device with the same name.
    if len({camera.name for camera in matches}) != 1:
        raise create_selection_error("camera", query, matches, cameras)
    return matches[0]


def find_reconnected_camera(camera: Camera) -> Camera:
    """Finds `camera` by name, because its number may change when it is reconnected."""
    matches = [candidate for candidate in list_cameras() if candidate.name == camera.name]
    if not matches:
        raise InputError(f"{camera.name} is not connected.")
    return max(matches, key=lambda candidate: candidate.unique_id == camera.unique_id)


def open_camera(camera: Camera, size: tuple[int, int], rate: Fraction) -> InputContainer:
    """Opens `camera` in the listed mode nearest to `size` and `rate`, or in its default mode."""
    backend, requested = _get_backend(), CameraMode(size, rate)
    input_name = backend.device_template.format(camera.device)
    log = capture_device_log(input_name, backend.input_format, backend.listing_options)
    modes = rank_modes(backend.parse_modes(log, requested), requested) or [requested]
    option_sets = [mode.get_options() | backend.mode_options for mode in modes[:_MAX_MODE_ATTEMPTS]]
    for options in *option_sets, {}:
        try:
            container = av.open(input_name, format=backend.input_format, container_options=options)
        except av.FFmpegError as error:
            cause = error.strerror
        else:
            _disable_blocking_reads(container, camera)
            return container
    raise InputError(
        f"{camera.name} cannot be opened: {cause}. Check that no other program is using it, and "
        f"that {backend.permission_hint}."
    )


def _disable_blocking_reads(container: InputContainer, camera: Camera) -> None:
    """Makes reads return EAGAIN, so that a camera that delivers no frames can be closed.

    Video4Linux and DirectShow devices are exclusive, so a blocked read would prevent reopening.
    """
    container.flags |= Flags.non_block.value
    if _get_backend().input_format == "v4l2":
        # FFmpeg applies the flag only when it opens the device, before PyAV can set it.
        for link in Path("/proc/self/fd").glob("*"):
            with suppress(OSError):  # Another thread may close a descriptor at any time.
                if link.samefile(camera.device):
                    os.set_blocking(int(link.name), False)


def _list_directshow_devices() -> list[av.DeviceInfo]:
    log = capture_device_log("dummy", "dshow", {"list_devices": "true"})
    return [
        av.DeviceInfo(device, name, False, media_types.split(", "))
        for name, media_types, device in _DIRECTSHOW_DEVICE.findall(log)
    ]


def _get_backend() -> _CaptureBackend:
    return _BACKEND_BY_PLATFORM.get(sys.platform, _BACKEND_BY_PLATFORM["linux"])
