"""Writing of OpenEXR images."""

from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from nodeflow import ColourFormat, Time
from nodeflow_nodes.imaging.channels import premultiply_alpha
from nodeflow_nodes.media.reading.exr import read_exr_header
from nodeflow_nodes.media.timecode import Timecode

# Attributes that describe the source's pixel layout or its location, which are not copied.
_EXCLUDED_ATTRIBUTES = {"pixelAspectRatio", "screenWindowWidth", "name", "chunkCount", "version"}
_EXCLUDED_ATTRIBUTES |= {"latitude", "longitude", "altitude", "dwaCompressionLevel"}
_EXCLUDED_PREFIXES = ("cryptomatte/", "colorInterop", "acesImageContainer")


def save_exr(
    pixels: np.ndarray,
    path: Path,
    colour_format: ColourFormat,
    time: Time,
    timecode: Timecode | None,
) -> None:
    """Saves precise pixels as premultiplied linear light. A matte fills all four channels."""
    if pixels.ndim == 2:
        values = np.dstack([pixels] * 4)
    else:
        values = premultiply_alpha(colour_format.encode_signal(pixels))
    with np.errstate(over="ignore"):  # Values above 65504 become infinity in half-float.
        values = values.astype(np.float16 if colour_format.bit_depth == 16 else np.float32)
    header = _read_source_attributes(time)
    header |= {"type": OpenEXR.scanlineimage, "compression": OpenEXR.ZIP_COMPRESSION}
    if colour_format.primaries != ColourFormat.BT709:
        header["chromaticities"] = tuple(map(float, colour_format.primaries))
    if timecode:
        header["timeCode"] = _create_timecode_attribute(timecode)
    with path.open("wb") as file:  # Python reports a full disk as an `OSError`.
        OpenEXR.File(header, {"RGBA"[: values.shape[2]]: values}, num_threads=0).write(file)


def _read_source_attributes(time: Time) -> dict[str, Any]:
    """Returns the timecode and the text and number attributes of the frame's OpenEXR source."""
    files = time.timeline.files
    if not files or not files[time.index].lower().endswith(".exr"):
        return {}
    header = read_exr_header(files[time.index])
    return {
        name: value
        for name, value in header.items()
        if isinstance(value, str | int | float | OpenEXR.TimeCode)
        and name not in _EXCLUDED_ATTRIBUTES
        and not name.startswith(_EXCLUDED_PREFIXES)
    }


def _create_timecode_attribute(timecode: Timecode) -> Any:
    attribute = OpenEXR.TimeCode()
    attribute.hours, attribute.minutes, attribute.seconds, attribute.frame = timecode[:4]
    attribute.dropFrame = timecode.is_drop_frame
    return attribute
