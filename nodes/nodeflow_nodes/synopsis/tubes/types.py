"""The description of tubes, and of their positions in a synopsis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Matte
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots

_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Tube:
    """An object, or several that interact, in the T source frames that show it.

    Attributes:
        frames: T increasing frame indices. Frames in which the whole scene is idle are omitted.
        contours: For each frame, n x 2 polygons around the objects and their shadows, as fractions
            of the frame's width and height.
        speeds: T estimates of its speed, in frame heights per frame.
    """

    name: str
    frames: np.ndarray
    contours: tuple[tuple[np.ndarray, ...], ...]
    speeds: np.ndarray

    def get_contours(self, frame: int) -> tuple[np.ndarray, ...]:
        """Returns the polygons in a source frame. An idle frame has the most recent polygons."""
        if not self.frames[0] <= frame <= self.frames[-1]:
            return ()
        return self.contours[int(self.frames.searchsorted(frame, "right")) - 1]


@dataclass(frozen=True, eq=False)
class Tubes:
    """The tubes of a clip.

    Attributes:
        tubes: In the order of their first frames.
        length: The number of source frames.
        has_other_motion: Whether anything outside the tubes moves, which needs zones or cut-outs.
    """

    tubes: tuple[Tube, ...]
    length: int
    shots: Shots = SINGLE_SHOT
    has_other_motion: bool = True

    @property
    def shot_ranges(self) -> list[range]:
        return [range(shot.start, shot.stop or self.length) for shot in self.shots.shots]

    def find_tubes(self, frame: int) -> list[Tube]:
        """Returns the tubes that are in a source frame."""
        return [tube for tube in self.tubes if tube.frames[0] <= frame <= tube.frames[-1]]

    def get_contours(self, frame: int) -> list[np.ndarray]:
        """Returns the polygons of all tubes in a source frame."""
        return [contour for tube in self.find_tubes(frame) for contour in tube.get_contours(frame)]


@dataclass(frozen=True, eq=False)
class TubeGroup:
    """Tubes that are shifted together, with the source frames that they play and their speeds."""

    tube_indices: tuple[int, ...]
    frames: np.ndarray
    speeds: np.ndarray


@dataclass(frozen=True, eq=False)
class TubeTiming:
    """For each shot, its groups and the output frames that they need. Empty without tubes."""

    shot_groups: tuple[tuple[TubeGroup, ...], ...]
    shot_lengths: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class TubeTrack:
    """The timing of one tube: output frame `start + i` shows it in source frame `frames[i]`."""

    tube_index: int
    name: str
    start: int
    frames: np.ndarray


@dataclass(frozen=True, eq=False)
class TubePlan:
    """The timing of all tubes in a synopsis."""

    tracks: tuple[TubeTrack, ...]

    def find_tracks(self, output_index: int) -> list[tuple[TubeTrack, int]]:
        """Returns the tracks in an output frame, each with its index into `TubeTrack.frames`."""
        offsets = ((track, output_index - track.start) for track in self.tracks)
        return [(track, offset) for track, offset in offsets if 0 <= offset < len(track.frames)]


def draw_contours(
    contours: Iterable[np.ndarray], size: Sequence[int], box: tuple[slice, slice] | None = None
) -> Matte:
    """Fills polygons in a frame of `size`, a (width, height). With `box`, returns that crop."""
    rows, columns = box or np.s_[0 : size[1], 0 : size[0]]
    matte = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
    for contour in contours:
        points = contour * size - (columns.start + 0.5, rows.start + 0.5)
        fixed_point = np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(matte, [fixed_point], (255,), shift=_SUBPIXEL_BITS)
    return matte
