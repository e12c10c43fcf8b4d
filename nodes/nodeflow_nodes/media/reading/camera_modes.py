"""The capture modes of a camera, parsed from the log output of FFmpeg's input devices."""

import math
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import av

type Size = tuple[int, int]

_V4L2_FORMAT = re.compile(
    r"^(?:Raw|Compressed) *: *(?!Unsupported)(\w+) :.*:([^:\n]*)$", re.MULTILINE
)
_V4L2_SIZE_RANGE = re.compile(r"\{(\d+)-(\d+), \d+\}x\{(\d+)-(\d+), \d+\}")
_AVFOUNDATION_MODE = re.compile(r"(\d+)x(\d+)@\[[\d.]+ ([\d.]+)\]fps")
_DIRECTSHOW_MODE = re.compile(r"min s=(\d+)x(\d+) fps=([\d.]+) max s=(\d+)x(\d+) fps=([\d.]+)")
# Costs are in units of the logarithm of the ratio between a mode's and the requested width.
# Half the frame rate costs as much as half the width and half the height.
_RATE_SHORTFALL_WEIGHT = 2
# The cost weight of an excess frame rate. It is low because surplus frames are merely dropped.
_RATE_EXCESS_WEIGHT = 0.1
# The cost of a format other than MJPEG. Video4Linux lists no frame rates, but USB 2 limits raw
# 720p to 10 fps, and H.264 adds latency.
_NON_MJPEG_COST = 0.05

_log_level_lock = threading.Lock()


@dataclass(frozen=True)
class CameraMode:
    """A frame size and rate. `input_format` is the name of a Video4Linux format, if any."""

    size: Size
    rate: Fraction
    input_format: str | None = None

    def get_options(self) -> dict[str, str]:
        """Returns the FFmpeg options that request this mode."""
        options = {"framerate": str(self.rate), "video_size": f"{self.size[0]}x{self.size[1]}"}
        return options | ({"input_format": self.input_format} if self.input_format else {})


def capture_device_log(input_name: str, input_format: str, options: dict[str, str]) -> str:
    """Returns FFmpeg's log output for `options` that make a device print a list and then fail."""
    with _log_level_lock, av.logging.Capture(local=False), av.logging.Capture() as records:
        # The log level is global, so the outer capture discards the messages of other threads.
        previous_level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            with suppress(av.FFmpegError):
                av.open(input_name, format=input_format, container_options=options).close()
        finally:
            av.logging.set_level(previous_level)
    return "".join(message for _, _, message in records)


def parse_v4l2_modes(log: str, requested: CameraMode) -> list[CameraMode]:
    """Returns every format and size. The driver itself selects the nearest frame rate."""
    modes = []
    for input_format, text in _V4L2_FORMAT.findall(log):
        sizes = [(int(width), int(height)) for width, height in re.findall(r"(\d+)x(\d+)", text)]
        for match in _V4L2_SIZE_RANGE.findall(text):
            min_width, max_width, min_height, max_height = map(int, match)
            width = _clamp_value(requested.size[0], min_width, max_width)
            sizes.append((width, _clamp_value(requested.size[1], min_height, max_height)))
        modes += [CameraMode(size, requested.rate, input_format) for size in sizes]
    return modes


def parse_avfoundation_modes(log: str, requested: CameraMode) -> list[CameraMode]:
    """Returns every size at its maximum rate, which is the only rate that FFmpeg accepts."""
    return [
        CameraMode((int(width), int(height)), Fraction(rate).limit_denominator(1001))
        for width, height, rate in _AVFOUNDATION_MODE.findall(log)
    ]


def parse_directshow_modes(log: str, requested: CameraMode) -> list[CameraMode]:
    """Returns the mode nearest to `requested` in every listed range."""
    modes = []
    for match in _DIRECTSHOW_MODE.findall(log):
        min_width, min_height, min_rate, max_width, max_height, max_rate = map(Fraction, match)
        width = _clamp_value(requested.size[0], int(min_width), int(max_width))
        height = _clamp_value(requested.size[1], int(min_height), int(max_height))
        modes.append(CameraMode((width, height), _clamp_value(requested.rate, min_rate, max_rate)))
    return modes


def rank_modes(modes: list[CameraMode], requested: CameraMode) -> list[CameraMode]:
    """Returns the distinct `modes`, the nearest to `requested` first."""

    def compute_cost(mode: CameraMode) -> float:
        sides = zip(mode.size, requested.size, strict=True)
        size_cost = sum(abs(math.log(actual / expected)) for actual, expected in sides)
        rate_error = math.log(mode.rate / requested.rate)
        rate_cost = max(_RATE_EXCESS_WEIGHT * rate_error, -_RATE_SHORTFALL_WEIGHT * rate_error)
        return size_cost + rate_cost + _NON_MJPEG_COST * (mode.input_format != "mjpeg")

    valid_modes = (mode for mode in dict.fromkeys(modes) if mode.rate and all(mode.size))
    return sorted(valid_modes, key=compute_cost)


def _clamp_value[T: (int, Fraction)](value: T, minimum: T, maximum: T) -> T:
    return min(max(value, minimum), maximum)
