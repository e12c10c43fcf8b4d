"""Export of the camera's trajectory as CSV, glTF or a Nuke .chan file."""

import base64
import csv
import io
import json
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from nodeflow import (
    Destination,
    FileExtension,
    Image,
    InputError,
    Pose,
    Time,
    is_path,
    node,
    staged,
)
from nodeflow_nodes.imaging.equirectangular import convert_matrix_to_euler
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.media.writing.image_sequence import list_source_numbers

_TO_GLTF_AXES = np.diag([1.0, -1, -1])  # In glTF, y is up and a camera's optical axis is -z.
_GLTF_FLOAT32 = 5126  # The accessor `componentType` for float32.
_GLB_HEADER_BYTES = 12


class _CameraKeyframe(NamedTuple):
    frame_index: int
    frame_number: int
    seconds: float
    pose: Pose
    frame_size: tuple[int, int]

    @property
    def focal_pixels(self) -> float:
        return float(self.pose.focal * np.hypot(*self.frame_size))


@node(
    keywords=("export", "matchmove", "trajectory", "tracking data", "csv", "gltf", "nuke", "chan")
)
class WriteCameraPath:
    """Writes the camera pose of every frame to a file.

    A `.csv` file has the columns frame, seconds, yaw (right), pitch (up) and roll (clockwise) in
    degrees, focal in pixels, distortion and confidence. A `.gltf` or `.glb` file contains an
    animated camera. A `.chan` file, for Nuke, also has the zoom: its columns are the frame number,
    the translation, the rotation in ZXY order and the vertical field of view.

    Args:
        pose: The frame's camera pose.
        image: The frame. Only its size is used.
        path: The output file, with the extension `.csv`, `.chan`, `.gltf` or `.glb`.
    """

    def __init__(self) -> None:
        self._keyframes: list[_CameraKeyframe] = []
        self._path = "null"
        self._source_numbers: Sequence[int] = ()

    @staticmethod
    def check(*, path: str) -> None:
        if path != "null" and not (is_path(path) and Path(path).suffix.lower() in _ENCODERS):
            # The message omits a URL, because it can contain a stream key or a password.
            actual = repr(path) if is_path(path) else "a destination that is not a file"
            raise InputError(f"path must be a .csv, .chan, .gltf or .glb file, got {actual}.")

    def __enter__(self) -> Self:
        return self

    def __call__(
        self,
        pose: Pose,
        image: Image,
        time: Time,
        *,
        path: Annotated[Destination, FileExtension(".csv")],
    ) -> None:
        self.check(path=path)
        self._path = path
        if not self._keyframes:
            self._source_numbers = list_source_numbers(time.timeline)
        if self._source_numbers:
            number = self._source_numbers[time.index]
        else:  # Nuke numbers the frames of a video from 1.
            origin = time.timeline.origin
            number = 1 + time.index + (origin.first_index if origin else 0)
        self._keyframes.append(
            _CameraKeyframe(time.index, number, float(time.seconds), pose, get_size(image))
        )

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if exception_type is None and self._path != "null":
            with staged(self._path) as temporary_path:
                encode_keyframes = _ENCODERS[temporary_path.suffix.lower()]
                temporary_path.write_bytes(encode_keyframes(self._keyframes))


def _encode_csv(keyframes: list[_CameraKeyframe]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        ["frame", "seconds", "yaw", "pitch", "roll", "focal", "distortion", "confidence"]
    )
    euler_angles = _compute_euler_angles(keyframes)
    for keyframe, angles in zip(keyframes, euler_angles, strict=True):
        pose = keyframe.pose
        values = keyframe.seconds, *angles, keyframe.focal_pixels, pose.distortion, pose.confidence
        writer.writerow([keyframe.frame_index, *(f"{value:.5f}" for value in values)])
    return text.getvalue().encode()


def _encode_chan(keyframes: list[_CameraKeyframe]) -> bytes:
    """Encodes `keyframes` as a .chan file. Nuke uses glTF's axes, which negate yaw and roll."""
    euler_angles = _compute_euler_angles(keyframes)
    lines = []
    for keyframe, (yaw, pitch, roll) in zip(keyframes, euler_angles, strict=True):
        vertical_fov = np.degrees(2 * np.arctan(keyframe.frame_size[1] / 2 / keyframe.focal_pixels))
        values = (f"{value:z.6f}" for value in (0, 0, 0, pitch, -yaw, -roll, vertical_fov))
        lines.append("\t".join([str(keyframe.frame_number), *values]) + "\n")
    return "".join(lines).encode()


def _compute_euler_angles(keyframes: list[_CameraKeyframe]) -> np.ndarray:
    """Returns yaw, pitch and roll in degrees per keyframe, without jumps of 360 degrees."""
    angles = [convert_matrix_to_euler(keyframe.pose.rotation) for keyframe in keyframes]
    return np.unwrap(angles, period=360, axis=0)


def _build_gltf_document(keyframes: list[_CameraKeyframe]) -> tuple[dict[str, Any], bytes]:
    """Returns a glTF document and its binary buffer.

    glTF cannot animate the field of view, so the camera has the median focal length.
    """
    from scipy.spatial.transform import Rotation

    times = np.array([keyframe.seconds - keyframes[0].seconds for keyframe in keyframes], "<f4")
    quaternions = Rotation.from_matrix(
        [_TO_GLTF_AXES @ keyframe.pose.rotation @ _TO_GLTF_AXES for keyframe in keyframes]
    ).as_quat()
    # q and -q are the same rotation. Consecutive quaternions need a positive dot product, so that
    # interpolation follows the shorter arc.
    dot_products = (quaternions[1:] * quaternions[:-1]).sum(1)
    quaternions[1:] *= np.cumprod(np.where(dot_products < 0, -1, 1))[:, None]
    width, height = keyframes[0].frame_size
    yfov = 2 * np.arctan(height / 2 / np.median([keyframe.focal_pixels for keyframe in keyframes]))
    perspective = {"yfov": float(yfov), "aspectRatio": width / height, "znear": 0.1}
    buffer = times.tobytes() + quaternions.astype("<f4").tobytes()
    layout = {"componentType": _GLTF_FLOAT32, "count": len(keyframes)}
    return {
        "asset": {"version": "2.0", "generator": "nodeflow"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"name": "camera", "camera": 0, "rotation": quaternions[0].tolist()}],
        "cameras": [{"type": "perspective", "perspective": perspective}],
        "animations": [
            {
                "samplers": [{"input": 0, "output": 1}],
                "channels": [{"sampler": 0, "target": {"node": 0, "path": "rotation"}}],
            }
        ],
        "accessors": [
            {"bufferView": 0, "type": "SCALAR", "min": [0], "max": [float(times[-1])], **layout},
            {"bufferView": 1, "type": "VEC4", **layout},
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": times.nbytes},
            {"buffer": 0, "byteOffset": times.nbytes, "byteLength": 4 * times.nbytes},
        ],
        "buffers": [{"byteLength": len(buffer)}],
    }, buffer


def _encode_gltf(keyframes: list[_CameraKeyframe]) -> bytes:
    document, buffer = _build_gltf_document(keyframes)
    content = base64.b64encode(buffer).decode()
    document["buffers"][0]["uri"] = f"data:application/octet-stream;base64,{content}"
    return json.dumps(document, indent=2).encode()


def _encode_glb(keyframes: list[_CameraKeyframe]) -> bytes:
    document, buffer = _build_gltf_document(keyframes)
    text = json.dumps(document).encode()
    chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", buffer)
    body = b"".join(
        struct.pack("<I4s", len(payload), chunk_type) + payload for chunk_type, payload in chunks
    )
    return struct.pack("<4sII", b"glTF", 2, _GLB_HEADER_BYTES + len(body)) + body


_ENCODERS: dict[str, Callable[[list[_CameraKeyframe]], bytes]] = {
    ".csv": _encode_csv,
    ".chan": _encode_chan,
    ".gltf": _encode_gltf,
    ".glb": _encode_glb,
}
