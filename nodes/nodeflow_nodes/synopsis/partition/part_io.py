"""Reading and writing of supplied parts: matte sequences from another tool, and roto curves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from natsort import natsorted

from nodeflow import (
    Clip,
    Destination,
    FileExtension,
    Image,
    InputError,
    Matte,
    Part,
    Parts,
    Roto,
    Source,
    Time,
    is_path,
    node,
    read_roto,
    write_roto,
)
from nodeflow_nodes.media import read

MAX_PART_COUNT = 16


@dataclass(frozen=True, eq=False)
class MatteSequences:
    """The mattes of each part, by the part's name."""

    clips: dict[str, Clip[Image]]


@dataclass(frozen=True)
class RotoKeyframes:
    """Roto curves on their keyframes."""

    curves: Roto


class SuppliedParts(NamedTuple):
    folders: MatteSequences
    roto_keyframes: RotoKeyframes


@node(keywords=("roto", "rotoscope", "draw", "matte sequence"))
def read_parts(
    video: Clip[Image], *, path: Source | None = None, curves: Roto = ()
) -> SuppliedParts:
    """Reads the parts that you supply as roto curves or mattes, and checks them against the clip.

    `find_zones` partitions all other motion, so supply only the parts that it gets wrong.

    Args:
        video: The clip that the parts belong to.
        path: A roto file, or a directory with one subdirectory of mattes for each part.
        curves: Rough curves, drawn with the roto tool. They replace a subdirectory of the same
            name, or the file's curve of the same part and frame.
    """
    is_directory = path is not None and Path(path).is_dir()
    file_curves = read_roto(path) if path and not is_directory else ()
    merged = {(curve.part, curve.frame): curve for curve in (*file_curves, *curves)}
    roto_names = {part for part, _ in merged}
    directories = _list_part_directories(Path(path)) if path and is_directory else []
    directories = [directory for directory in directories if directory.name not in roto_names]
    if (part_count := len(roto_names) + len(directories)) > MAX_PART_COUNT:
        raise InputError(
            f"'path' and 'curves' define {part_count} parts: expected at most {MAX_PART_COUNT}."
        )
    for part, frame in merged:
        if frame >= len(video):
            raise InputError(
                f"'{part}' has a curve on frame {frame}, but the clip's frames are 0 to "
                f"{len(video) - 1}. Check that the curves were drawn on this clip."
            )
    clips = {directory.name: read(path=str(directory)) for directory in directories}
    for directory in directories:
        if (matte_count := len(clips[directory.name])) != len(video):
            raise InputError(
                f"{directory} contains {matte_count} mattes, but the clip has {len(video)} frames. "
                "Supply one matte per frame, black where the part is hidden."
            )
    return SuppliedParts(MatteSequences(clips), RotoKeyframes(tuple(merged.values())))


@node
def load_mattes(image: Image, time: Time, folders: MatteSequences) -> Parts:
    """Bundles a frame with the mattes of its parts.

    A matte is white on black, or an image that is transparent outside the part.

    Args:
        image: The frame.
        folders: The matte sequences, from `read_parts`.
    """
    parts = []
    for name, clip in folders.clips.items():
        matte_image = clip[time.index]
        if matte_image.shape[:2] != image.shape[:2]:
            actual, expected = ("{1}x{0}".format(*array.shape) for array in (matte_image, image))
            raise InputError(
                f"Matte {time.index} of '{name}' is {actual}, but the clip is {expected}. "
                "Export the mattes at the clip's size."
            )
        parts.append(Part(name, _convert_to_matte(matte_image)))
    return Parts(image, tuple(parts))


@node(keywords=("roto", "export"))
def save_curves(
    roto_keyframes: RotoKeyframes, *, path: Annotated[Destination, FileExtension(".json")]
) -> None:
    """Writes roto curves to a file that `read_parts` can read.

    Args:
        roto_keyframes: From `read_parts`.
        path: The output file, in JSON format.
    """
    if path == "null":
        return
    if not is_path(path):
        raise InputError(f"'path' is invalid: expected a roto file for the curves, got '{path}'.")
    write_roto(path, roto_keyframes.curves)


def _list_part_directories(path: Path) -> list[Path]:
    directories = [
        child
        for child in path.iterdir()
        if child.is_dir() and not child.name.startswith((".", "__MACOSX"))
    ]
    if not directories:
        raise InputError(
            f"{path} must contain a subdirectory of mattes for each part, such as {path / 'arm'}."
        )
    return natsorted(directories)


def _convert_to_matte(image: Image) -> Matte:
    if image.shape[2] == 4 and image[..., 3].min() < 255:
        return np.ascontiguousarray(image[..., 3])
    red, green, blue = cv2.split(image)[:3]
    intensity = cv2.max(cv2.max(red, green), blue)
    # Segmentation tools label a part with 1, or with a palette colour, instead of white.
    peak = int(intensity.max())
    is_binary = cv2.countNonZero(intensity) == np.count_nonzero(intensity == peak)
    is_label = 0 < peak < 255 and is_binary
    return cv2.convertScaleAbs(intensity, alpha=255 / peak) if is_label else intensity
