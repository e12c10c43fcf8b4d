"""The user's selection of objects, and the masks that a tracker computes from it."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import BeforeValidator, PlainSerializer, PlainValidator

from nodeflow.data.setting_types import Point
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Repeatable

_PROMPT_SYNTAX = "expected FRAME:X,Y or FRAME:X0,Y0,X1,Y1, such as 0:0.5,0.4"


@dataclass(frozen=True)
class Prompt:
    """A point or a box that identifies an object in one frame.

    The coordinates are fractions of the frame's size. Both corners of a point are equal.
    """

    frame: int
    top_left: Point
    bottom_right: Point

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parses `FRAME:X,Y` or `FRAME:X0,Y0,X1,Y1`. Raises `ValueError` if `text` is invalid."""
        frame_text, _, coordinates_text = text.partition(":")
        try:
            frame, coordinates = int(frame_text), [*map(float, coordinates_text.split(","))]
        except ValueError:
            raise ValueError(_PROMPT_SYNTAX) from None
        if frame < 0 or len(coordinates) not in (2, 4):
            raise ValueError(_PROMPT_SYNTAX)
        if not all(0 <= value <= 1 for value in coordinates):
            raise ValueError(
                f"coordinates must be fractions of the frame size, from 0 to 1, got {coordinates}"
            )
        (left, right), (top, bottom) = (sorted((coordinates * 2)[axis:4:2]) for axis in (0, 1))
        if (left == right) != (top == bottom):
            raise ValueError(
                "the width and the height of a box must both be greater than 0, got "
                f"{right - left:g} and {bottom - top:g}"
            )
        return cls(frame, Point(left, top), Point(right, bottom))

    @property
    def is_point(self) -> bool:
        return self.top_left == self.bottom_right

    def __str__(self) -> str:
        coordinates = self.top_left if self.is_point else (*self.top_left, *self.bottom_right)
        return f"{self.frame}:{','.join(f'{value:g}' for value in coordinates)}"


def _wrap_single_prompt(raw_value: object) -> object:
    return (raw_value,) if isinstance(raw_value, str | Prompt) else raw_value


type Prompts = Annotated[
    tuple[
        Annotated[
            Prompt,
            PlainValidator(lambda raw_value: Prompt.from_text(str(raw_value))),
            PlainSerializer(str, return_type=str),
        ],
        ...,
    ],
    BeforeValidator(_wrap_single_prompt),
    Repeatable(),
    Named("Prompts"),
]
"""A setting with any number of prompts, each written as `FRAME:X,Y` or `FRAME:X0,Y0,X1,Y1`."""


@dataclass(frozen=True)
class Selection:
    """The prompts of `--select` and `--exclude`, in the order in which the user passed them."""

    select: tuple[Prompt, ...] = ()
    exclude: tuple[Prompt, ...] = ()


@dataclass(frozen=True, eq=False)
class ObjectMasks:
    """Label maps for some or all frames of a clip. They are compressed, and can be cached on disk.

    A label map is a uint8 array of any size that covers the frame. It is 0 on the background,
    `EXCLUDED` on the objects to leave out, and an object's number, from 1, on each object to keep.

    Attributes:
        encoded_labels: The label map of each frame that has one, as a PNG file.
        confidences: The confidence of each of those frames, from 0 to 1.
    """

    EXCLUDED = 255

    encoded_labels: dict[int, bytes] = field(default_factory=dict)
    confidences: dict[int, float] = field(default_factory=dict)

    def add_labels(self, frame: int, labels: np.ndarray, confidence: float = 1) -> None:
        """Stores the label map of `frame`. Raises `ValueError` unless it is 2-D uint8 or bool."""
        if labels.ndim != 2 or labels.dtype not in (np.uint8, np.bool_):
            raise ValueError(
                "'labels' must be a 2-D array of uint8 or bool, but it is a "
                f"{labels.ndim}-D array of {labels.dtype}."
            )
        self.encoded_labels[frame] = cv2.imencode(".png", labels.astype(np.uint8))[1].tobytes()
        self.confidences[frame] = float(confidence)

    def get_labels(self, frame: int) -> np.ndarray | None:
        """Returns the label map of `frame`, or None if it has none."""
        if (encoded := self.encoded_labels.get(frame)) is None:
            return None
        return cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED)
