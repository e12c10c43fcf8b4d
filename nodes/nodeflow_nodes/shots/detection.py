"""Scans a clip for cuts, fades and camera motion."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, islice, pairwise

import cv2
import numpy as np

from nodeflow import Clip, Image, Source, Time, node
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.shots.fades import BLACK_LEVEL, find_dark_frames, measure_brightness
from nodeflow_nodes.shots.layout import detect_layout
from nodeflow_nodes.shots.stillness import StaticViewTest
from nodeflow_nodes.shots.types import Shot, Shots

_THUMBNAIL_PIXEL_COUNT = 96 * 54
# The minimum standard deviation of a thumbnail's intensity. A flash has no detail to correlate.
_MIN_THUMBNAIL_CONTRAST = 2
# The maximum shift between consecutive frames is the side length divided by this value.
_MAX_SHIFT_FRACTION = 6
_MAX_CUT_SIMILARITY = 0.45  # Unrelated images correlate by up to about 0.35.
# The maximum ratio of the similarity at a cut to that of the adjacent frames. A cut is an isolated
# minimum of similarity; a flash or a whip pan is not.
_MAX_CUT_RATIO = 0.6
# The minimum change of a pixel's log intensity. It is above the noise of a thumbnail.
_MIN_LOG_CHANGE = 0.1
_MIN_CHANGED_FRACTION = 0.1  # The minimum fraction of the pixels that change at a cut.
_MIN_SHOT_LENGTH = 5  # Frames.
# Frames between two motion tests. Even a slow pan accumulates a shift of one pixel in this time.
_MOTION_TEST_INTERVAL = 12
# The fraction of the tested intervals that must show motion for the camera to count as moving. A
# lighting change or a moving person affects only a few intervals.
_MIN_MOVING_FRACTION = 0.35
# The number and the spacing of the frames on which bars and overlays are measured.
_LAYOUT_FRAME_COUNT, _LAYOUT_INTERVAL = 6, 6
_HEAD_LENGTH = 31  # Frames that are scanned if the rest of the clip is not needed.


@dataclass
class _Scan:
    """Measurements for each frame.

    Attributes:
        brightness: From `measure_brightness`.
        similarities: By index, for frames that are not black: the match with the last such frame.
        camera_moved: By index, for some frames: whether the view changed since the last of these.
    """

    brightness: list[float] = field(default_factory=list)
    similarities: dict[int, float] = field(default_factory=dict)
    camera_moved: dict[int, bool] = field(default_factory=dict)


@node(keywords=("scene detection", "cut", "letterbox", "fade"))
def detect_shots(
    frames: Clip[Image],
    time: Time = Time(),  # noqa: B008 (it is immutable)
    *,
    background: Source | None = None,
) -> Shots:
    """Splits a clip at its cuts, and finds each shot's fades, bars and overlays.

    A cut is an isolated dip in the correlation of consecutive high-pass thumbnails, which a change
    of lighting does not cause. A live source counts as one shot.

    Args:
        frames: The clip.
        background: The background file. With one, the clip is one shot and only its start is read.
    """
    if not time.can_look_ahead or frames.timeline.live:
        return Shots((Shot(layout=detect_layout([frames[0]])),))
    if background:
        return Shots((_scan_head(frames),))

    scan = _scan_frames(frames)
    is_dark = find_dark_frames(scan.brightness)
    shots = []
    for start, stop in pairwise([0, *_find_cuts(scan.similarities, len(is_dark)), len(is_dark)]):
        indices = np.flatnonzero(~is_dark[start:stop])[::_LAYOUT_INTERVAL] + start
        layout = detect_layout([frames[index] for index in indices[:_LAYOUT_FRAME_COUNT]])
        tested = range(start + _MOTION_TEST_INTERVAL, stop)
        moved = [scan.camera_moved[index] for index in tested if index in scan.camera_moved]
        has_camera_motion = not moved or bool(np.mean(moved) > _MIN_MOVING_FRACTION)
        dark_ranges = _find_runs(is_dark[start:stop], start)
        shots.append(Shot(start, stop, layout, has_camera_motion, dark_ranges))
    return Shots(tuple(shots))


def _scan_head(frames: Iterable[Image]) -> Shot:
    brightness, samples = [], []
    for index, image in enumerate(islice(frames, _HEAD_LENGTH)):
        brightness.append(measure_brightness(image))
        if index % _LAYOUT_INTERVAL == 0:
            samples.append(image)
    is_dark = find_dark_frames(brightness)
    exposed = list(compress(samples, ~is_dark[::_LAYOUT_INTERVAL]))
    return Shot(layout=detect_layout(exposed), dark_ranges=_find_runs(is_dark, 0))


def _scan_frames(frames: Iterable[Image]) -> _Scan:
    scan = _Scan()
    previous: np.ndarray | None = None
    view_test: StaticViewTest | None = None
    for index, image in enumerate(frames):
        scan.brightness.append(measure_brightness(image))
        if not scan.brightness[-1]:
            continue
        thumbnail = cv2.cvtColor(
            downscale(image, pixels=_THUMBNAIL_PIXEL_COUNT), cv2.COLOR_RGB2GRAY
        )
        if thumbnail.std() < _MIN_THUMBNAIL_CONTRAST:
            continue
        if previous is not None:
            scan.similarities[index] = _measure_similarity(previous, thumbnail)
        previous = thumbnail
        if index % _MOTION_TEST_INTERVAL == 0:
            active_area = detect_layout([image]).crop_image(image)
            if view_test and view_test.size == active_area.shape[1::-1]:
                scan.camera_moved[index] = not view_test.is_static(active_area)
            view_test = StaticViewTest(active_area)
    return scan


def _measure_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """The best normalized correlation of two thumbnails' detail over small shifts."""
    if first.shape != second.shape:
        return 0.0
    # Exclude the black bars, because they would correlate across a cut.
    x, y, width, height = cv2.boundingRect((cv2.min(first, second) > BLACK_LEVEL).view(np.uint8))
    if min(width, height) < 2 * _MAX_SHIFT_FRACTION:
        return 1.0
    box = np.s_[y + 1 : y + height - 1, x + 1 : x + width - 1]
    logs = [np.log(image[box] + np.float32(BLACK_LEVEL)) for image in (first, second)]
    # On a plain background, one object has most of the detail, so its exit would resemble a cut.
    if np.mean(abs(logs[0] - logs[1]) > _MIN_LOG_CHANGE) < _MIN_CHANGED_FRACTION:
        return 1.0
    first, second = (cv2.blur(image, (2, 2)) - cv2.blur(image, (8, 8)) for image in logs)
    x, y = width // _MAX_SHIFT_FRACTION, height // _MAX_SHIFT_FRACTION
    return float(cv2.matchTemplate(first, second[y:-y, x:-x], cv2.TM_CCOEFF_NORMED).max())


def _find_cuts(similarities: dict[int, float], frame_count: int) -> list[int]:
    indices, values = list(similarities), list(similarities.values())
    cuts = [0]
    for position in range(1, len(values) - 1):
        neighbours = min(values[position - 1], values[position + 1])
        is_dip = values[position] < min(_MAX_CUT_SIMILARITY, _MAX_CUT_RATIO * neighbours)
        is_inside = (
            cuts[-1] + _MIN_SHOT_LENGTH <= indices[position] <= frame_count - _MIN_SHOT_LENGTH
        )
        if is_dip and neighbours > _MAX_CUT_SIMILARITY and is_inside:
            cuts.append(indices[position])
    return cuts[1:]


def _find_runs(flags: np.ndarray, offset: int) -> tuple[tuple[int, int], ...]:
    """The (start, stop) of each run of true `flags`, plus `offset`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)) + offset
    return tuple((int(start), int(stop)) for start, stop in edges.reshape(-1, 2))
