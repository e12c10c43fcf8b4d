"""Reading of OpenEXR images."""

from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from nodeflow import ColourFormat, InputError, warn
from nodeflow_nodes.media.size_limits import MAX_FRAME_PIXELS, check_size

# Chromaticities are rounded to remove float32 errors, so that BT.709 is recognized.
_CHROMATICITY_DECIMALS = 5
_COLOUR_CHANNELS = ("R", "G", "B")


def read_exr_header(path: str) -> dict[str, Any]:
    """Returns the attributes of the file's first part."""
    try:
        return dict(OpenEXR.File(path, header_only=True).header())
    except RuntimeError, ValueError:
        raise InputError(f"{path} is not an OpenEXR image, or is corrupt.") from None


def load_exr(path: str) -> tuple[np.ndarray, ColourFormat]:
    """Returns the RGB or RGBA values in the file's display window, and their format."""
    header = read_exr_header(path)
    for window in header["dataWindow"], header["displayWindow"]:
        check_size(path, *_get_window_size(window), MAX_FRAME_PIXELS)
    if header["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise InputError(f"{path} has deep pixels; expected a flat image. Flatten it first.")
    try:
        file = OpenEXR.File(path, separate_channels=True, num_threads=0)
        channels = file.channels()
    except RuntimeError, ValueError:
        raise InputError(f"{path} is corrupt or truncated.") from None
    names = _select_channels(path, list(channels))
    ignored = [f"channel {name}" for name in channels if name not in names]
    ignored += [f"part {part.name()}" for part in file.parts[1:]]
    if ignored:  # The message omits the file name, so that a sequence reports it once.
        warn(f"{Path(path).parent}: ignoring OpenEXR data: {', '.join(ignored)}.")
    values = np.dstack([channels[name].pixels for name in names])
    primaries = header.get("chromaticities", ColourFormat.BT709)
    primaries = tuple(round(value, _CHROMATICITY_DECIMALS) for value in primaries)
    colour_format = ColourFormat(8 * values.itemsize, ColourFormat.LINEAR, primaries)
    return _crop_to_display_window(values, header, path), colour_format


def _select_channels(path: str, names: list[str]) -> list[str]:
    """Returns the RGB and any alpha channel names of the default layer or of the main layer."""
    prefixes = [name.removesuffix("R") for name in names if name.rpartition(".")[2] == "R"]
    # Blender stores its main image in a layer named "Combined".
    for prefix in sorted(prefixes, key=lambda prefix: (bool(prefix), "Combined" not in prefix)):
        if all(prefix + channel in names for channel in _COLOUR_CHANNELS):
            return [prefix + channel for channel in "RGBA" if prefix + channel in names]
    if "Y" in names and "RY" not in names:
        return [name for name in "YYYA" if name in names]
    if names == ["A"]:
        return names * 4
    raise InputError(f"{path} has the channels {', '.join(names)}; expected R, G and B, or Y.")


def _get_window_size(window: tuple[np.ndarray, np.ndarray]) -> tuple[int, int]:
    (left, top), (right, bottom) = (corner.tolist() for corner in window)
    return right - left + 1, bottom - top + 1


def _crop_to_display_window(values: np.ndarray, header: dict[str, Any], path: str) -> np.ndarray:
    """Pads or crops the data window, which is the part of the image that the file stores."""
    (data_start, data_end), (start, end) = header["dataWindow"], header["displayWindow"]
    if np.array_equal((data_start, data_end), (start, end)):
        return values
    if (data_start < start).any() or (data_end > end).any():
        warn(f"{Path(path).parent}: ignoring OpenEXR pixels outside the display window.")
    width, height = _get_window_size(header["displayWindow"])
    result = np.zeros((height, width, values.shape[2]), values.dtype)
    low, high = np.maximum(data_start, start), np.minimum(data_end, end) + 1
    if (low < high).all():
        source, target = (
            tuple(map(slice, (low - corner)[::-1], (high - corner)[::-1], strict=True))
            for corner in (data_start, start)
        )
        result[target] = values[source]
    return result
