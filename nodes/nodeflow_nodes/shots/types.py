"""The description of a clip's shots."""

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from nodeflow import Clip

type Rectangle = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of an image's width and height."""


@dataclass(frozen=True)
class Layout:
    """The parts of a frame that do not show the scene.

    Attributes:
        margins: The width of the side bars and the height of the top and bottom bars, in pixels.
        overlays: Logos and timestamps, within the active area that the bars leave.
    """

    margins: tuple[int, int] = (0, 0)
    overlays: tuple[Rectangle, ...] = ()

    def crop_image(self, image: np.ndarray) -> np.ndarray:
        """The active area of an image or a matte."""
        x, y = self.margins
        if not (x or y):
            return image
        return np.ascontiguousarray(image[y : image.shape[0] - y, x : image.shape[1] - x])

    def draw_overlays(self, shape: tuple[int, ...]) -> np.ndarray:
        """A mask of the active area with this `shape`, which is 255 on the overlays."""
        mask = np.zeros(shape[:2], np.uint8)
        for rectangle in self.overlays:
            left, top, right, bottom = np.rint(np.multiply(rectangle, shape[1::-1] * 2)).astype(int)
            mask[top:bottom, left:right] = 255
        return mask


@dataclass(frozen=True)
class Shot:
    """Consecutive frames from one camera, with no cut.

    Attributes:
        start: The index of its first frame.
        stop: The index after its last frame; None if the clip was not scanned to its end.
        layout: Its bars and overlays.
        has_camera_motion: Whether the scan found that the camera moves.
        dark_ranges: The (start, stop) of each run of black or fading frames.
    """

    start: int = 0
    stop: int | None = None
    layout: Layout = Layout()
    has_camera_motion: bool = False
    dark_ranges: tuple[tuple[int, int], ...] = ()

    @property
    def frames(self) -> range | None:
        """The shot's frame indices, or None for the whole clip."""
        return None if self.stop is None else range(self.start, self.stop)

    def is_dark(self, index: int) -> bool:
        """Whether frame `index` is black or fading."""
        return any(start <= index < stop for start, stop in self.dark_ranges)


@dataclass(frozen=True)
class Shots:
    """All shots of a clip, in order. There is at least one."""

    shots: tuple[Shot, ...]

    @property
    def longest(self) -> Shot:
        return max(self.shots, key=lambda shot: len(shot.frames or ()))

    @property
    def cuts(self) -> tuple[int, ...]:
        """The index of the first frame of every shot except the first shot."""
        return tuple(shot.start for shot in self.shots[1:])

    def get_shot_index(self, frame_index: int) -> int:
        """The index in `shots` of the shot that contains a frame."""
        return bisect_right(self.shots, frame_index, key=lambda shot: shot.start) - 1

    def get_shot(self, frame_index: int) -> Shot:
        """The shot that contains a frame."""
        return self.shots[self.get_shot_index(frame_index)]

    def split_clip[T](self, clip: Clip[T]) -> list[Clip[T]]:
        """One clip for each shot, with its frames numbered from 0."""
        if not self.cuts:
            return [clip]  # Unlike a trimmed clip, `clip` is iterated in parallel.
        return [clip.trim(shot.start, shot.stop) for shot in self.shots]


SINGLE_SHOT = Shots((Shot(),))
"""The description of a clip that has no edits."""
