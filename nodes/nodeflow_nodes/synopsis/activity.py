"""A sparse scan of a recording, which lets later passes skip the frames where nothing changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, pairwise
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, Range, node, parallel_map, progress
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.shots import detect_shots
from nodeflow_nodes.shots.types import Shots
from nodeflow_nodes.synopsis.masks import threshold_difference

ANALYSIS_PIXEL_COUNT = 320 * 180
"""The size at which changes are detected. A distant person still covers dozens of pixels."""

_CHANGE_THRESHOLD = 14  # Intensity levels, above the noise that is left after downscaling.
_MIN_CHANGED_PIXEL_COUNT = 8
_MARGIN_SECONDS = 0.3  # Added around each activity interval, to cover the detection latency.
# The margin around an edit, in frames. Bars and overlays are measured on the first 36 frames of a
# shot.
_EDIT_MARGIN = 40
_MIN_FADE_CHANGE = 0.04  # The minimum relative brightness change between two samples of a fade.
_MIN_IDLE_SECONDS = 3  # A shorter gap costs more to seek over than to read.
_MIN_CUT_FRACTION = 0.1  # The minimum fraction of the pixels that change at a cut.
_BATCH_SIZE = 32  # Frames that are read in parallel.
# The maximum distance of a burnt-in clock from the top or bottom edge, in frame heights.
_CLOCK_BAND = 0.15
# The horizontal and vertical dilation radii, in frame widths. They extend the clock's mask from the
# seconds digits to the adjacent digits, which change less often.
_CLOCK_RADIUS = 0.07, 0.006
_CLOCK_SAMPLE_COUNT = 60  # The time constant of a pixel's change rate, in samples.
# The minimum change rate of a clock pixel, in changes per sample. A stroke of a seconds digit has a
# rate of about 0.15.
_MIN_CLOCK_RATE = 0.08


@dataclass(frozen=True)
class Activity:
    """The (start, stop) frame ranges that must be read. They include the first and last frame.

    Attributes:
        ranges: Those in which anything changes.
        edit_ranges: Those in which so much changes that there may be a cut or a fade.
    """

    ranges: tuple[tuple[int, int], ...]
    edit_ranges: tuple[tuple[int, int], ...]

    @property
    def indices(self) -> np.ndarray:
        return _list_indices(self.ranges)


@node(keywords=("motion detection", "skip", "idle", "surveillance"))
def find_activity(
    video: Clip[Image], *, interval: Annotated[float, Range(0.01, 10)] = 0.33
) -> Activity:
    """Finds the frame ranges in which anything but a burnt-in clock changes.

    Args:
        video: The clip.
        interval: The time between the frames that are compared, in seconds. In an otherwise idle
            period, an event that is shorter may be missed.
    """
    length, rate = len(video), float(video.timeline.rate)
    if length < (_MIN_IDLE_SECONDS + 2 * _MARGIN_SECONDS) * rate:
        return Activity(((0, length),), ((0, length),))
    indices = [*range(0, length - 1, max(1, round(interval * rate))), length - 1]
    # Without the blur, the new noise in each codec keyframe would count as a change.
    thumbnails = map_frames(lambda index: cv2.blur(make_thumbnail(video[index]), (3, 3)), indices)
    changes = list(zip(pairwise(indices), _detect_changes(thumbnails), strict=True))

    def merge_intervals(
        intervals: list[tuple[int, int]], margin: int
    ) -> tuple[tuple[int, int], ...]:
        ranges = [(0, min(length, margin))]
        for previous, current in *intervals, (length, length):
            start, stop = previous - margin, min(length, current + margin)
            if start - ranges[-1][1] < _MIN_IDLE_SECONDS * rate:
                start = ranges.pop()[0]
            ranges.append((start, stop))
        return tuple(ranges)

    margin = max(1, round(_MARGIN_SECONDS * rate))
    return Activity(
        merge_intervals([pair for pair, (has_changed, _) in changes if has_changed], margin),
        merge_intervals([pair for pair, (_, is_edit) in changes if is_edit], _EDIT_MARGIN),
    )


@node(keywords=("scene detection", "cut", "letterbox", "fade"))
def detect_active_shots(frames: Clip[Image], activity: Activity) -> Shots:
    """Finds cuts, fades, bars and overlays like `detect_shots`, without reading every frame.

    Args:
        frames: The clip.
        activity: From `find_activity`.
    """
    if len(activity.ranges) == 1:
        return detect_shots(frames)
    indices = _list_indices(activity.edit_ranges).tolist()
    boundaries = [*indices, len(frames)]
    shots = (
        replace(
            shot,
            start=boundaries[shot.start],
            stop=boundaries[shot.stop or len(indices)],
            dark_ranges=tuple((boundaries[a], boundaries[b]) for a, b in shot.dark_ranges),
        )
        for shot in detect_shots(frames.select(indices)).shots
    )
    return Shots(tuple(shots))


def make_thumbnail(image: Image) -> Image:
    """Returns the image in RGB, at the size at which changes are detected."""
    return downscale(image, pixels=ANALYSIS_PIXEL_COUNT)


def map_frames[T](function: Callable[[int], T], indices: Sequence[int]) -> Iterator[T]:
    """Maps `function` over frame indices in parallel, in order, and reports progress."""
    for batch_index, batch in enumerate(batched(indices, _BATCH_SIZE, strict=False)):
        progress(batch_index * _BATCH_SIZE, len(indices))
        yield from parallel_map(function, batch)


def find_clock_region(is_changing: np.ndarray) -> np.ndarray:
    """Returns the pixels that may show a burnt-in clock, given those that change persistently."""
    height, width = is_changing.shape
    band_height = round(_CLOCK_BAND * height)
    digits = is_changing.copy()
    digits[band_height : height - band_height] = False
    if not digits.any():
        return digits
    return dilate_mask(digits, *(max(1, round(radius * width)) for radius in _CLOCK_RADIUS))


def _list_indices(ranges: Iterable[tuple[int, int]]) -> np.ndarray:
    return np.concatenate([np.arange(start, stop) for start, stop in ranges])


def _detect_changes(thumbnails: Iterator[Image]) -> Iterator[tuple[bool, bool]]:
    """Yields a change flag and a possible-edit flag for each thumbnail after the first."""
    reference = next(thumbnails).copy()
    brightness = cv2.mean(reference)[1]
    change_rates = np.zeros(reference.shape[:2], np.float32)
    for thumbnail in thumbnails:
        # The reference is the thumbnail of the last change, so that slow motion accumulates.
        is_changed = threshold_difference(thumbnail, reference, _CHANGE_THRESHOLD)
        cv2.copyTo(thumbnail, is_changed.view(np.uint8), reference)
        cv2.accumulateWeighted(is_changed.view(np.uint8), change_rates, 1 / _CLOCK_SAMPLE_COUNT)
        if np.count_nonzero(is_changed) >= _MIN_CHANGED_PIXEL_COUNT:
            is_changed &= ~find_clock_region(change_rates > _MIN_CLOCK_RATE)
        if has_changed := bool(np.count_nonzero(is_changed) >= _MIN_CHANGED_PIXEL_COUNT):
            reference = thumbnail.copy()
        previous_brightness, brightness = brightness, cv2.mean(thumbnail)[1]
        is_fading = abs(brightness - previous_brightness) > _MIN_FADE_CHANGE * previous_brightness
        yield (
            has_changed,
            is_fading or bool(np.count_nonzero(is_changed) >= _MIN_CUT_FRACTION * is_changed.size),
        )
