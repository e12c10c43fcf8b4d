"""The 360-degree projection of a video, in the Spherical Video V2 format for MP4 and MOV.

PyAV cannot set side data on an encoder's stream, so the boxes are added after muxing.
"""

import struct
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import IO, Any

_EQUIRECTANGULAR, _CUBEMAP, _EQUIRECTANGULAR_TILE = 0, 1, 2  # FFmpeg's AVSphericalProjection.
# Maps FFmpeg's AVStereo3DType (side by side, top and bottom) to Spherical Video V2 stereo modes.
_STEREO_MODES = {1: 2, 2: 1}
_VERSION_AND_FLAGS = bytes(4)
# The ancestors of the first sample entry inside `moov`, with the offset of each one's first child.
_SAMPLE_ENTRY_PATH = (b"trak", 8), (b"mdia", 8), (b"minf", 8), (b"stbl", 8), (b"stsd", 16)
_SAMPLE_ENTRY_HEADER_BYTES = 86


def encode_spherical_boxes(side_data: Mapping[Any, bytes]) -> bytes | None:
    """Encodes a stream's projection. Returns None if it has none, or the format cannot store it."""
    if "spherical" not in side_data:
        return None
    fields = struct.unpack_from("4i5I", side_data["spherical"])  # FFmpeg's AVSphericalMapping.
    projection, yaw, pitch, roll, left, top, right, bottom, padding = fields
    if projection in (_EQUIRECTANGULAR, _EQUIRECTANGULAR_TILE):
        mapping = _encode_box(b"equi", struct.pack(">4x4I", top, bottom, left, right))
    elif projection == _CUBEMAP:
        mapping = _encode_box(b"cbmp", struct.pack(">4x2I", 0, padding))
    else:
        return None
    pose = _encode_box(b"prhd", struct.pack(">4x3i", yaw, pitch, roll))
    header = _encode_box(b"svhd", _VERSION_AND_FLAGS + b"nodeflow\0")
    (stereo_type,) = struct.unpack_from("i", side_data.get("stereo_3d", bytes(4)))
    stereo = _encode_box(b"st3d", struct.pack(">4xB", _STEREO_MODES.get(stereo_type, 0)))
    return stereo + _encode_box(b"sv3d", header + _encode_box(b"proj", pose + mapping))


def insert_video_boxes(path: Path, boxes: bytes) -> None:
    """Adds `boxes` to the first track's sample entry. `moov` must be last, so no sample moves."""
    with path.open("r+b") as file:
        file.seek(movie_start := _find_box(file, 0, b"moov"))
        movie = bytearray(file.read())
        ancestor_starts, position = [0], 8
        for box_type, child_offset in _SAMPLE_ENTRY_PATH:
            ancestor_starts.append(_find_box(BytesIO(movie), position, box_type))
            position = ancestor_starts[-1] + child_offset
        for start in *ancestor_starts, position:
            struct.pack_into(">I", movie, start, _get_box_size(movie, start) + len(boxes))
        position += _SAMPLE_ENTRY_HEADER_BYTES
        position += _get_box_size(movie, position)  # The codec's configuration stays first.
        file.seek(movie_start)
        file.writelines([movie[:position], boxes, movie[position:]])


def _encode_box(box_type: bytes, content: bytes) -> bytes:
    return struct.pack(">I4s", 8 + len(content), box_type) + content


def _get_box_size(data: bytearray, start: int) -> int:
    return int.from_bytes(data[start : start + 4])


def _find_box(file: IO[bytes], position: int, box_type: bytes) -> int:
    """Returns the position of the first box of `box_type` among the siblings from `position` on."""
    while True:
        file.seek(position)
        size, actual_type = struct.unpack(">I4s", file.read(8))
        if actual_type == box_type:
            return position
        position += int.from_bytes(file.read(8)) if size == 1 else size  # 1 marks a 64-bit size.
