"""Roto curves, which outline shapes or parts on keyframes, and their file format."""

import json
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from nodeflow.data.setting_types import Point
from nodeflow.errors import InputError
from nodeflow.sdk.locations import staged
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import VALIDATION_CONFIG, Range, Setting

FORMAT_VERSION = 1
MAX_BYTES = 32 * 2**20
MAX_POINTS = 10_000  # The maximum number of points in one curve.
_MIN_COORDINATE, _MAX_COORDINATE = -1, 2  # A point may be up to one frame size outside the frame.

type RotoOperation = Literal["add", "subtract", "intersect"]
type Feather = Annotated[float, Range(0, 0.5)]


def normalize_part_name(text: str) -> str:
    """Normalizes Unicode, whitespace and control characters, so that equivalent names are equal."""
    printable = "".join(" " if unicodedata.category(char) == "Cc" else char for char in text)
    return " ".join(unicodedata.normalize("NFC", printable).split())


@dataclass(frozen=True)
class RotoCurve:
    """A closed curve around a part on one frame. With no `points`, it marks the part as hidden.

    Attributes:
        operation: How the node `roto` combines the shape with the others.
        feather: The softness of its edge in that node, as a fraction of the frame height.
    """

    part: str
    frame: int
    points: tuple[Point, ...]
    # Default values are not serialized, so the curves of synopsis parts omit these two fields.
    operation: Annotated[RotoOperation, Field(exclude_if=lambda value: value == "add")] = "add"
    feather: Annotated[Feather, Field(exclude_if=lambda value: value == 0)] = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "part", normalize_part_name(self.part))
        prefix = f"the curve of '{self.part}' on frame {self.frame}"
        if not self.part:
            raise ValueError(f"{prefix} has an empty 'part': expected a name")
        if self.frame < 0:
            raise ValueError(f"{prefix} has a negative 'frame': expected an index of at least 0")
        if (point_count := len(self.points)) in (1, 2) or point_count > MAX_POINTS:
            raise ValueError(
                f"{prefix} has {point_count} points: expected 3 to {MAX_POINTS} points, or none to "
                "hide the part"
            )
        for point in self.points:
            if any(not _MIN_COORDINATE <= value <= _MAX_COORDINATE for value in point):
                raise ValueError(
                    f"{prefix} has the point {list(point)}, which is far outside the frame: "
                    "coordinates are fractions of the frame size, from 0 to 1"
                )


@dataclass(frozen=True, eq=False)
class RotoShapes:
    """The visible shapes on one frame, by part, as normalized coordinates (n x 2).

    Attributes:
        vertices: The interpolated vertices, from which the roto tool creates a keyframe.
        contours: The polygons that are filled.
    """

    vertices: dict[str, np.ndarray]
    contours: dict[str, np.ndarray]


def _check_unique_keyframes(curves: tuple[RotoCurve, ...]) -> tuple[RotoCurve, ...]:
    for (part, frame), count in Counter((curve.part, curve.frame) for curve in curves).items():
        if count > 1:
            raise ValueError(f"'{part}' has {count} curves on frame {frame}: expected at most one")
    return curves


type Roto = Annotated[tuple[RotoCurve, ...], AfterValidator(_check_unique_keyframes), Named("Roto")]


def read_roto(path: str | Path) -> Roto:
    """Reads the curves of a roto file, which is JSON of the form `{"roto": 1, "curves": [...]}`."""
    try:
        if (byte_count := Path(path).stat().st_size) > MAX_BYTES:
            raise InputError(
                f"the roto file is too large: expected at most {MAX_BYTES >> 20} MB, got "
                f"{byte_count:,} bytes."
            )
        return _parse_curves(
            json.loads(Path(path).read_bytes(), object_pairs_hook=_build_json_object)
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: invalid JSON: {error.msg}.") from None
    except ValueError, RecursionError:
        raise InputError(f"{path}: this is not a roto file: expected Unicode JSON.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_roto(path: str | Path, curves: Roto) -> None:
    """Writes a roto file atomically, with one curve per line."""
    entries = Setting("curves", Roto).serialize_value(tuple(curves))
    lines = ",\n".join(f"  {json.dumps(entry)}" for entry in entries)
    try:
        with staged(path) as partial_path:
            partial_path.write_text(f'{{"roto": {FORMAT_VERSION}, "curves": [\n{lines}\n]}}\n')
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def _parse_curves(content: Any) -> Roto:
    if not isinstance(content, dict) or not content.keys() >= {"roto", "curves"}:
        raise InputError('this is not a roto file: expected the keys "roto" and "curves".')
    version = Setting("roto", int).parse_value(content["roto"])
    if version != FORMAT_VERSION:
        hint = " Update nodeflow." if version > FORMAT_VERSION else ""
        raise InputError(
            f"the file has format {version}, but expected format {FORMAT_VERSION}.{hint}"
        )
    if unknown_keys := sorted(content.keys() - {"roto", "curves"}):
        raise InputError(f'the key "{unknown_keys[0]}" is unknown: expected "roto" and "curves".')
    try:
        return TypeAdapter[Roto](Roto, config=VALIDATION_CONFIG).validate_python(content["curves"])
    except ValidationError as error:
        first_error = error.errors()[0]
    key_path = "".join(
        f"[{key}]" if isinstance(key, int) else f".{key}" for key in first_error["loc"]
    )
    raise InputError(f"curves{key_path}: {first_error['msg'].removeprefix('Value error, ')}.")


def _build_json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Converts key-value pairs to a dictionary, and rejects duplicate keys."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f'the key "{key}" is repeated. Remove the duplicate.')
    return dict(pairs)
