"""Crops a wide shot to a portrait or square frame that follows the subject."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Around, Drawing, Image, Line, Matte, Range, View, hookimpl, node

_MAX_WINDOW_FRAMES = 60
# The weight of the frame's centre in the average. It equals the weight of a foreground that covers
# this fraction of the frame.
_CENTRE_WEIGHT = 1e-4


@dataclass(frozen=True)
class Aim:
    """The target of the crop.

    Attributes:
        x: The horizontal position, from 0 at the left edge to 1 at the right edge.
        y: The vertical position, from 0 at the top edge to 1 at the bottom edge.
        area: The fraction of the frame that the foreground covers.
    """

    x: float
    y: float
    area: float


@node(keywords=("centre of mass", "auto reframe", "track"))
def aim_at_subject(matte: Matte) -> Aim:
    """Computes the centroid and the area of the foreground.

    The centroid is much less sensitive to limb motion than the centre of a bounding box.

    Args:
        matte: The foreground matte.
    """
    moments, (height, width) = cv2.moments(matte), matte.shape
    if not (mass := moments["m00"]):
        return Aim(0.5, 0.5, 0.0)
    x, y = moments["m10"] / mass + 0.5, moments["m01"] / mass + 0.5
    return Aim(x / width, y / height, mass / 255 / matte.size)


# The state is a bounded history, so a pre-roll of the same length restores it exactly.
@node(preroll=_MAX_WINDOW_FRAMES, keywords=("moving average", "low-pass", "auto reframe"))
class SmoothAim:
    """Averages the most recent aims, weighted by their area and by a Hann window over their age.

    The window is `sin^2(pi (age + 1) / (frames + 1))`, so motion eases in and out. A frame without
    foreground has zero weight. If no frame in the window has foreground, the aim returns to the
    centre.

    Args:
        aim: The aim in the current frame.
        frames: The window length, in frames. The output lags by half of it.
    """

    def __init__(self) -> None:
        self._history: deque[tuple[float, float, float]] = deque(maxlen=_MAX_WINDOW_FRAMES)

    def __call__(
        self, aim: Aim, *, frames: Annotated[int, Range(1, _MAX_WINDOW_FRAMES)] = 15
    ) -> Aim:
        self._history.appendleft((aim.x, aim.y, aim.area))
        x, y, area = np.array(self._history)[:frames].T
        window = np.sin(np.pi * np.arange(1, len(area) + 1) / (frames + 1)) ** 2
        weights = np.append(area * window / window.sum(), _CENTRE_WEIGHT)
        x, y = (np.average(np.append(values, 0.5), weights=weights) for values in (x, y))
        return Aim(float(x), float(y), float(weights[:-1].sum()))


@node(keywords=("auto reframe", "pan and scan", "portrait", "aspect ratio"))
def crop_to_aim(
    image: Image,
    aim: Aim,
    *,
    shape: Literal["9:16", "4:5", "1:1", "4:3", "16:9"] = "9:16",
    zoom: Annotated[float, Range(1, 4)] = 1,
) -> Image:
    """Crops the frame to a rectangle that is centred on the aim and clamped to the frame's bounds.

    Args:
        image: The input frame.
        aim: The target centre of the crop.
        shape: The aspect ratio of the crop, as width:height.
        zoom: The zoom factor. 1 is the largest crop that fits, and 2 has half of that width.
    """
    frame_size, aspect = np.array(image.shape[1::-1]), np.array(shape.split(":"), float)
    crop_size = np.maximum(2 * np.floor(aspect * min(frame_size / aspect) / zoom / 2 + 1e-6), 1)
    left, top = np.clip(frame_size * (aim.x, aim.y) - crop_size / 2, 0, frame_size - crop_size)
    # The offset keeps subpixel precision, because rounding would make slow motion judder.
    translation, (width, height) = np.array([[1, 0, -left], [0, 1, -top]]), map(int, crop_size)
    return cv2.warpAffine(image, translation, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _draw_crosshairs(aim: Aim, context: Around) -> Drawing | str:
    if (footage := context.footage()) is None:
        return str(aim)
    height, width = footage.shape[:2]
    x, y = aim.x * width, aim.y * height
    points = np.array([[x, 0], [x, height], [np.nan, np.nan], [0, y], [width, y]])
    return Drawing(footage, [Line(points)], f"The foreground covers {aim.area:.0%} of the frame.")


@hookimpl
def nodeflow_views() -> list[View]:
    return [View("Crosshairs", Aim, _draw_crosshairs)]


@hookimpl
def nodeflow_graphs() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))
