"""Setting types that are edited interactively. The editor has a viewer tool for every one."""

from collections.abc import Sized
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from PIL import ImageColor
from pydantic import BeforeValidator

from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Range

type _Intensity = Annotated[int, Range(0, 255)]


def _parse_colour(raw_value: object) -> object:
    with suppress(ValueError):
        if isinstance(raw_value, str):
            return ImageColor.getcolor(raw_value, "RGB")
    if not isinstance(raw_value, Sized) or isinstance(raw_value, str) or len(raw_value) != 3:
        raise ValueError("expected a colour such as green, '#00ff00' or [0, 255, 0]")
    return raw_value


type Colour = Annotated[
    tuple[_Intensity, _Intensity, _Intensity], BeforeValidator(_parse_colour), Named("Colour")
]
"""An 8-bit RGB colour. A graph file may also specify it as `'#00ff00'` or `green`."""


def _parse_rgba_colour(raw_value: object) -> object:
    with suppress(ValueError):
        if isinstance(raw_value, str):
            return ImageColor.getcolor(raw_value, "RGBA")
    if not isinstance(raw_value, list | tuple) or len(raw_value) not in (3, 4):
        raise ValueError("expected a colour such as green, '#00ff0080' or [0, 255, 0, 128]")
    return (*raw_value, 255)[:4]


type RgbaColour = Annotated[
    tuple[_Intensity, ...], BeforeValidator(_parse_rgba_colour), Named("Colour")
]
"""An 8-bit colour with straight alpha, such as `'#00ff0080'`. A `Colour` value is opaque."""


class Point(NamedTuple):
    """A normalized frame position, from (0, 0) at the top left to (1, 1) at the bottom right."""

    x: float
    y: float


class Anchor(NamedTuple):
    """A direction in panorama coordinates, which is fixed in the world as the camera rotates.

    Attributes:
        yaw: Degrees to the right of the panorama's forward axis.
        pitch: Degrees above the panorama's horizon.
    """

    yaw: float
    pitch: float

    @classmethod
    def towards(cls, ray: np.ndarray) -> Self:
        """Creates an anchor from a direction vector, such as one from `Pose.rays`."""
        x, y, z = ray
        return cls(*np.degrees([np.arctan2(x, z), np.arctan2(-y, np.hypot(x, z))]).tolist())

    @property
    def ray(self) -> np.ndarray:
        """The unit direction vector, which `Pose.pixels` projects to a frame."""
        yaw, pitch = np.radians(self)
        return np.array([np.cos(pitch) * np.sin(yaw), -np.sin(pitch), np.cos(pitch) * np.cos(yaw)])


@dataclass(frozen=True)
class Stroke:
    """A polyline drawn on one frame. `radius` is a fraction of the frame's height.

    It marks the foreground, or the background if `subtract` is true.
    """

    frame: int
    points: tuple[Point, ...]
    radius: float = 0.01
    subtract: bool = False


type Strokes = Annotated[tuple[Stroke, ...], Named("Strokes")]
