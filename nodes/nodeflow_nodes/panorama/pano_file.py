"""The .pano file format: a ZIP archive of a JSON header and NumPy arrays, without pickle."""

import math
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Annotated

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from nodeflow import (
    Destination,
    FileExtension,
    InputError,
    Landmarks,
    Lazy,
    Panorama,
    Plate,
    Pose,
    Segments,
    Source,
    node,
    staged,
)
from nodeflow_nodes.camera.features import DESCRIPTOR_SIZE
from nodeflow_nodes.media import save
from nodeflow_nodes.panorama.compositing.canvas import MAX_CANVAS_PIXELS, MAX_CANVAS_SIDE
from nodeflow_nodes.panorama.photo_sphere import can_store_xmp, save_photo_sphere

FORMAT_VERSION = 1
_HEADER_NAME = "panorama.json"
_NPY_VERSION = 1, 0

_MAX_HEADER_BYTES = 2**16
_MAX_LANDMARK_COUNT = 1_000_000
_MAX_SEGMENT_COUNT = 2**16  # The limit of the segment count, because labels are uint16.
_MIN_FRAME_DIAGONAL = 10  # The minimum diagonal of a frame, in pixels of the mosaic.
# Bounds on `k r^2` in a frame's corners. The distortion model has no inverse below about -0.15.
_MIN_CORNER_DISTORTION, _MAX_CORNER_DISTORTION = -0.15, 1
# Pixels by which a mosaic can exceed the sphere, because of its margin and of rounding.
_WIDTH_TOLERANCE, _HEIGHT_TOLERANCE = 1, 8
_RAY_NORM_TOLERANCE = 1e-3

_VISIBILITY_STATES = Plate.UNSEEN, Plate.COVERED, Plate.SEEN
_INVALID_STATE_TABLE = np.isin(range(256), _VISIBILITY_STATES, invert=True).view(np.uint8)
# The exceptions that zipfile, msgspec and NumPy raise for a corrupt file.
_CORRUPT_FILE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, RuntimeError),
    *(msgspec.MsgspecError, OSError, ValueError, SyntaxError, TokenError, TypeError),
)

type _BoundedFloat = Annotated[float, Meta(ge=-7, le=7)]
type _MatrixRow = tuple[_BoundedFloat, _BoundedFloat, _BoundedFloat]


class _VersionHeader(msgspec.Struct):
    """The field that the headers of all format versions share."""

    format: Annotated[int, Meta(ge=1)]


class _Header(_VersionHeader):
    scale: Annotated[float, Meta(ge=1, le=1e7)]
    corner: tuple[_BoundedFloat, _BoundedFloat]
    rotation: tuple[_MatrixRow, _MatrixRow, _MatrixRow]
    focal: Annotated[float, Meta(ge=0.1, le=100)]
    distortion: Annotated[float, Meta(ge=-1000, le=1000)]
    vignetting: tuple[_BoundedFloat, _BoundedFloat]


def _is_pano_path(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".pano"


@node(keywords=("read", "import", "background"))
def open_panorama(built: Lazy[Panorama], *, path: Source) -> Panorama:
    """Loads a .pano file. For any other path, it returns the panorama from the `built` input.

    Args:
        built: The panorama that is built from `path`. It is not evaluated for a .pano file.
        path: The location of the background.
    """
    return load_panorama(path) if _is_pano_path(path) else built()


@node(keywords=("save", "export"))
def write_panorama(
    panorama: Panorama, *, path: Annotated[Destination, FileExtension(".pano")]
) -> None:
    """Writes a .pano file for use as a background, or an image with unobserved pixels in black.

    An image has GPano tags, so that photo viewers display it as part of a sphere.

    Args:
        panorama: The panorama to write.
        path: The output path. Its extension determines the format.
    """
    if _is_pano_path(path):
        save_panorama(panorama, path)
        return
    image = panorama.image * (panorama.known != Plate.UNSEEN)[..., None]
    if can_store_xmp(str(path)):
        save_photo_sphere(image, panorama, Path(path))
    else:
        save(path, image)


def save_panorama(panorama: Panorama, path: str | Path) -> None:
    """Writes a .pano file, losslessly and atomically."""
    pose = panorama.home
    header = _Header(
        format=FORMAT_VERSION,
        scale=float(panorama.scale),
        corner=panorama.corner,
        rotation=pose.rotation.tolist(),
        focal=float(pose.focal),
        distortion=float(pose.distortion),
        vignetting=panorama.vignetting,
    )
    arrays = {"image": panorama.image, "known": panorama.known, **vars(panorama.landmarks)}
    arrays |= vars(panorama.segments) if panorama.segments else {}
    with (
        staged(path) as temporary_path,
        zipfile.ZipFile(temporary_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open(_HEADER_NAME, "w") as member:
            member.write(msgspec.json.encode(header))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(
                    member, np.ascontiguousarray(array), _NPY_VERSION, allow_pickle=False
                )


def load_panorama(path: str | Path) -> Panorama:
    """Reads and validates a .pano file.

    Raises:
        InputError: The file is missing, corrupt, too large, or of a newer format version.
    """
    if not Path(path).is_file():
        raise InputError(f"Panorama file not found: {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open(_HEADER_NAME) as member:
                header_json = member.read(_MAX_HEADER_BYTES)
            version = msgspec.json.decode(header_json, type=_VersionHeader).format
            if version > FORMAT_VERSION:
                raise InputError(
                    f"{path} has an unsupported panorama format version: expected at most "
                    f"{FORMAT_VERSION}, got {version}. Upgrade nodeflow."
                )
            return _read_panorama(archive, msgspec.json.decode(header_json, type=_Header))
    except _CORRUPT_FILE_ERRORS as error:
        raise InputError(
            f"{path} cannot be read as a panorama ({error}). Regenerate it with "
            "'nodeflow run panorama'."
        ) from None


def _read_panorama(archive: zipfile.ZipFile, header: _Header) -> Panorama:
    visibility = _read_array(archive, "known", np.uint8, (None, None), MAX_CANVAS_PIXELS)
    height, width = visibility.shape
    image = _read_array(archive, "image", np.uint8, (height, width, 3), 3 * MAX_CANVAS_PIXELS)
    if not 0 < min(width, height) <= max(width, height) <= MAX_CANVAS_SIDE:
        raise ValueError(
            f"invalid size: expected 1 to {MAX_CANVAS_SIDE} pixels per side, got {width}x{height}"
        )
    _validate_geometry(header, width, height)
    if invalid_count := cv2.countNonZero(cv2.LUT(visibility, _INVALID_STATE_TABLE)):
        raise ValueError(
            f"'known' has {invalid_count} invalid values: expected one of {_VISIBILITY_STATES}"
        )
    landmarks = _read_landmarks(archive)
    segments = _read_segments(archive) if "labels.npy" in archive.namelist() else None
    pose = Pose(np.array(header.rotation), header.focal, header.distortion)
    return Panorama(
        image, visibility, header.scale, header.corner, pose, header.vignetting, landmarks, segments
    )


def _read_landmarks(archive: zipfile.ZipFile) -> Landmarks:
    rays = _read_array(archive, "rays", np.float32, (None, 3), 3 * _MAX_LANDMARK_COUNT)
    shape, max_size = (len(rays), DESCRIPTOR_SIZE), DESCRIPTOR_SIZE * _MAX_LANDMARK_COUNT
    descriptors = _read_array(archive, "descriptors", np.uint8, shape, max_size)
    norms = np.linalg.norm(rays.astype(float), axis=1)
    if len(invalid_norms := norms[~np.isclose(norms, 1, atol=_RAY_NORM_TOLERANCE)]):
        raise ValueError(f"'rays' is invalid: expected a norm of 1, got {invalid_norms[0]:g}")
    return Landmarks(rays, descriptors)


def _read_segments(archive: zipfile.ZipFile) -> Segments:
    labels = _read_array(archive, "labels", np.uint16, (None, None), MAX_CANVAS_PIXELS)
    means = _read_array(archive, "means", np.float32, (None, 3), 3 * _MAX_SEGMENT_COUNT)
    shape = len(means), 3, 3
    covariances = _read_array(archive, "covariances", np.float32, shape, 9 * _MAX_SEGMENT_COUNT)
    if (max_label := labels.max()) >= len(means):
        raise ValueError(
            f"'labels' is out of range: expected values below {len(means)}, got {max_label}"
        )
    if (eigenvalue := np.linalg.eigvalsh(covariances).min()) <= 0:
        raise ValueError(
            f"'covariances' is not positive definite: it has the eigenvalue {eigenvalue:g}"
        )
    return Segments(labels, means, covariances)


def _validate_geometry(header: _Header, width: int, height: int) -> None:
    """Raises `ValueError` unless the header describes a valid camera and part of a sphere."""
    rotation = np.array(header.rotation)
    if not (np.allclose(rotation @ rotation.T, np.eye(3)) and np.linalg.det(rotation) > 0):
        raise ValueError(f"invalid geometry: 'rotation' {header.rotation} is not a rotation matrix")
    corner_distortion = header.distortion * (0.5 / header.focal) ** 2
    if not _MIN_CORNER_DISTORTION < corner_distortion < _MAX_CORNER_DISTORTION:
        raise ValueError(
            f"invalid geometry: 'distortion' {header.distortion:g} is out of range for 'focal' "
            f"{header.focal:g}"
        )
    max_width = math.tau * header.scale + _WIDTH_TOLERANCE
    max_height = math.pi * header.scale + _HEIGHT_TOLERANCE
    if width > max_width or height > max_height:
        raise ValueError(
            f"invalid geometry: expected at most {int(max_width)}x{int(max_height)} pixels for "
            f"'scale' {header.scale:g}, got {width}x{height}"
        )
    if (diagonal := header.scale / header.focal) < _MIN_FRAME_DIAGONAL:
        raise ValueError(
            f"invalid geometry: expected 'scale' / 'focal' of at least {_MIN_FRAME_DIAGONAL}, got "
            f"{diagonal:g}"
        )


def _read_array(
    archive: zipfile.ZipFile,
    name: str,
    expected_dtype: type,
    expected_shape: tuple[int | None, ...],
    max_size: int,
) -> np.ndarray:
    """Reads `name`.npy, and validates its header before allocating memory.

    None in `expected_shape` matches any length. `max_size` limits the number of elements.
    """
    with archive.open(f"{name}.npy") as member:
        if (version := np.lib.format.read_magic(member)) != _NPY_VERSION:
            raise ValueError(
                f"'{name}' has an unsupported NPY version: expected {_NPY_VERSION}, got {version}"
            )
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype != expected_dtype:
            raise ValueError(
                f"'{name}' has the wrong dtype: expected {np.dtype(expected_dtype)}, got {dtype}"
            )
        if is_fortran_order:
            raise ValueError(f"'{name}' has the wrong layout: expected C order, got Fortran order")
        if len(shape) != len(expected_shape) or any(
            expected not in (None, actual)
            for expected, actual in zip(expected_shape, shape, strict=True)
        ):
            raise ValueError(
                f"'{name}' has the wrong shape: expected {expected_shape}, got {shape}"
            )
        if min(shape) < 0 or max(*shape, math.prod(shape)) > max_size:
            raise ValueError(
                f"'{name}' has an invalid size: expected 0 to {max_size:,} elements, got the shape "
                f"{shape}"
            )
        # Requesting one extra byte reads to the member's end, where zipfile verifies the CRC.
        content = member.read(math.prod(shape) * dtype.itemsize + 1)
    array = np.frombuffer(content, dtype).reshape(shape)
    if dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError(f"'{name}' contains NaN or infinity: expected finite values")
    return array
