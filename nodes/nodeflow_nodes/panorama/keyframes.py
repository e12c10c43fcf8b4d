"""Selection of the keyframes from which a panorama is built."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, InputError, Range, Time, Timeline, inform, node
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.people.model import PersonModel
from nodeflow_nodes.people.segmentation import has_person
from nodeflow_nodes.shots.fades import find_dark_frames, measure_brightness

_DEFAULT_STEP, _DEFAULT_TEMPORAL_SAMPLE_COUNT, _DEFAULT_MAX_PIXELS = 0.1, 20, 2560 * 1440
_MIN_FRAME_SIDE = 32  # The minimum width and height of a frame, in pixels.
_MIN_TEMPORAL_INTERVAL = 3  # Frames. Over a shorter interval, the foreground has the same position.
_LIVE_CAPTURE_SECONDS = 4
# Frames between person checks. The check repeats because a camera's first frames are often black.
_PERSON_CHECK_INTERVAL = 3

_MAX_KEYFRAME_COUNT = 240
# The pixel limit for all keyframes together. Above this limit, the keyframes are downscaled.
_MAX_TOTAL_PIXELS = 120_000_000
# Up to this total pixel count, redundant keyframes are kept, as they help to register blurred ones.
_REDUNDANT_PIXEL_BUDGET = 10_000_000
# Pruning stops at this many keyframes in addition to the temporal samples.
_EXTRA_KEYFRAME_COUNT = 4
# A keyframe is redundant if another is closer than this, with position in units of the step and
# time in units of the clip's duration.
_MAX_REDUNDANT_DISTANCE = 0.9
# Weights of the distances to the nearest and second-nearest keyframe. The second one selects the
# more redundant keyframe of a close pair.
_NEIGHBOUR_WEIGHTS = 1, 0.1

_FLOW_PIXELS = 128 * 96  # The area to which frames are downscaled for optical flow.
# The tracked points, in fractions of the frame's width and height.
_FLOW_GRID = np.mgrid[0.1:0.9:6j, 0.1:0.9:5j].reshape(2, -1).T
_FLOW_WINDOW_SIZE, _FLOW_MAX_LEVEL = (11, 11), 3
# If no point is tracked, a mean difference of this many intensity levels indicates a cut.
_MIN_CUT_DIFFERENCE = 8
# If points are tracked, a cut has a median tracking error above this many intensity levels plus
# this fraction of the frame's standard deviation.
_CUT_BASE_ERROR, _CUT_RELATIVE_ERROR = 3, 0.15
_CUT_FLOW = np.array([[1.0, 0.0]])  # Sentinel for a cut: a displacement of one frame diagonal.


@dataclass(frozen=True)
class _Keyframe:
    index: int
    position: np.ndarray
    image: Image


class KeyframeSelector:
    """Selects keyframes incrementally, by camera displacement and at regular time intervals.

    Attributes:
        keyframes: The selected frames, in order.
        position: The approximate cumulative displacement of the view, as (x, y) in frame diagonals.
    """

    def __init__(
        self,
        step: float = _DEFAULT_STEP,
        temporal_sample_count: int = _DEFAULT_TEMPORAL_SAMPLE_COUNT,
        max_pixels: int = _DEFAULT_MAX_PIXELS,
    ) -> None:
        self.keyframes: list[_Keyframe] = []
        self.position = np.zeros(2)
        self._step, self._max_pixels = step, max_pixels
        self._temporal_sample_count = temporal_sample_count
        self._previous_grey: np.ndarray | None = None
        self._flow_since_keyframe = np.zeros((1, 2))
        self._cut_count = 0

    def add_frame(self, index: int, image: Image, length: int, *, is_last: bool = False) -> None:
        """Processes the next frame. The temporal samples are distributed over `length` frames."""
        grey = cv2.cvtColor(downscale(image, pixels=_FLOW_PIXELS), cv2.COLOR_RGB2GRAY)
        flow = _estimate_sparse_flow(self._previous_grey, grey)
        self._previous_grey, self._flow_since_keyframe = grey, self._flow_since_keyframe + flow
        self.position = self.position - np.median(flow, 0)
        distances = np.sort(np.hypot(*self._flow_since_keyframe.T))
        # The camera has moved if a third of the points are displaced by at least one step.
        has_moved = distances[len(distances) * 2 // 3] >= self._step
        self._cut_count += flow is _CUT_FLOW
        is_photo_set = self._cut_count > index / 2
        interval = max(_MIN_TEMPORAL_INTERVAL, length / self._temporal_sample_count)
        if has_moved or is_last or is_photo_set or index - self.keyframes[-1].index >= interval:
            self._flow_since_keyframe = np.zeros((1, 2))
            downscaled = downscale(image, pixels=self._max_pixels)
            self.keyframes.append(_Keyframe(index, self.position, downscaled))
            if not is_photo_set or len(self.keyframes) > _MAX_KEYFRAME_COUNT:
                self._prune_redundant_keyframe(length)
            self._enforce_memory_limit()

    def build_clip(self, timeline: Timeline) -> Clip[Image]:
        """Returns the keyframes as a clip, with their file paths if `timeline` has any."""
        indices = [keyframe.index for keyframe in self.keyframes]
        files = [timeline.files[index] for index in indices] if timeline.files else ()
        images = [keyframe.image for keyframe in self.keyframes]
        return Clip(images.__getitem__, Timeline(len(images), timeline.rate, files=files))

    def _prune_redundant_keyframe(self, frame_count: int) -> None:
        """Removes at most one keyframe that is close to another in position and time."""
        keyframes, sample_count = self.keyframes, self._temporal_sample_count
        budget_count = min(3 * _REDUNDANT_PIXEL_BUDGET / keyframes[-1].image.size, 2 * sample_count)
        if len(keyframes) <= max(sample_count + _EXTRA_KEYFRAME_COUNT, budget_count):
            return
        points = np.array(
            [[*frame.position / self._step, frame.index / frame_count] for frame in keyframes]
        )
        distances = np.linalg.norm(points - points[:, None], axis=2)
        np.fill_diagonal(distances, np.inf)
        nearest = np.sort(distances)[:-1, :2]  # The newest keyframe is not a candidate.
        candidate = int(np.argmin(nearest @ _NEIGHBOUR_WEIGHTS))
        if nearest[candidate, 0] < _MAX_REDUNDANT_DISTANCE or len(keyframes) > _MAX_KEYFRAME_COUNT:
            del keyframes[candidate]

    def _enforce_memory_limit(self) -> None:
        """Downscales the keyframes to two thirds of `_MAX_TOTAL_PIXELS` if they exceed it."""
        if sum(keyframe.image.size for keyframe in self.keyframes) > 3 * _MAX_TOTAL_PIXELS:
            self._max_pixels = _MAX_TOTAL_PIXELS * 2 // (3 * len(self.keyframes))
            for i, keyframe in enumerate(self.keyframes):
                downscaled = downscale(keyframe.image, pixels=self._max_pixels)
                self.keyframes[i] = replace(keyframe, image=downscaled)


@node(output="image", keywords=("frame selection", "subsample", "decimate"))
def pick_keyframes(
    frames: Clip[Image],
    model: PersonModel | None = None,
    time: Time = Time(),  # noqa: B008 (it is immutable)
    *,
    step: Annotated[float, Range(0.01, 0.5)] = _DEFAULT_STEP,
    moments: Annotated[int, Range(1, 100)] = _DEFAULT_TEMPORAL_SAMPLE_COUNT,
    pixels: Annotated[int, Range(10_000, 10**8)] = _DEFAULT_MAX_PIXELS,
) -> Clip[Image]:
    """Selects keyframes by camera displacement and elapsed time. Separate photos are all kept.

    Redundant keyframes are pruned, so memory use does not increase with the clip's length. Black
    and fading frames are excluded. For a live source it uses the first four seconds, or stops at
    the first frame in which it detects a person.

    Args:
        frames: A clean-plate pan, the input clip or photos.
        model: The network from `load_person_model`.
        step: The displacement of the view between keyframes, in frame diagonals.
        moments: The number of temporal samples over the clip, selected even without camera motion.
        pixels: The maximum area of a keyframe, in pixels, which limits the panorama's resolution.
    """
    timeline, selector = frames.timeline, KeyframeSelector(step, moments, pixels)
    is_live = timeline.live or time.causal
    frame_count = round(_LIVE_CAPTURE_SECONDS * timeline.rate) if is_live else len(frames)
    brightness: dict[int, float] = {}
    for index, image in _iterate_initial_frames(frames, model) if is_live else enumerate(frames):
        if min(get_size(image)) < _MIN_FRAME_SIDE:
            raise InputError(
                f"Frame {index} is too small for a panorama: expected at least {_MIN_FRAME_SIDE}x"
                f"{_MIN_FRAME_SIDE} pixels, got {image.shape[1]}x{image.shape[0]}."
            )
        brightness[index] = measure_brightness(image)
        if brightness[index] or not selector.keyframes:
            selector.add_frame(index, image, frame_count, is_last=index + 1 == frame_count)
    dark_indices = set(compress(brightness, find_dark_frames([*brightness.values()])))
    exposed = [keyframe for keyframe in selector.keyframes if keyframe.index not in dark_indices]
    selector.keyframes = exposed or selector.keyframes
    if not selector.keyframes:
        raise InputError("The input has no frames: a panorama requires at least one.")
    return selector.build_clip(timeline)


def iterate_latest_frames(frames: Clip[Image]) -> Iterator[tuple[int, float, Image]]:
    """Yields (index, seconds, image) of a live clip's latest frame, relative to the first one.

    Frames that arrive while the caller is busy are skipped.
    """
    source = frames.timeline.feed
    latest = first = source.wait_for_frame(-1) if source else None
    while source and latest and first:
        seconds = float(latest.seconds - first.seconds)
        yield latest.index - first.index, seconds, frames[latest.index]
        latest = source.wait_for_frame(latest.index)


def _iterate_initial_frames(
    frames: Clip[Image], model: PersonModel | None
) -> Iterator[tuple[int, Image]]:
    """Yields the first seconds of a live source or a causal run, until a person is detected."""
    timeline = frames.timeline
    file_frames = ((i, float(timeline.seconds(i)), image) for i, image in enumerate(frames))
    timed_frames = iterate_latest_frames(frames) if timeline.live else file_frames
    for count, (index, seconds, image) in enumerate(timed_frames):
        if seconds >= _LIVE_CAPTURE_SECONDS:
            return
        yield index, image
        is_check_due = count % _PERSON_CHECK_INTERVAL == 0
        if model and is_check_due and has_person(model.segment_image(downscale(image))):
            return
        if count == 0:
            inform(
                f"Estimating the background from the next {_LIVE_CAPTURE_SECONDS} seconds: step "
                "out of view. To skip this, save it once with 'nodeflow run capture' and use that "
                "file as the background."
            )


def _estimate_sparse_flow(previous: np.ndarray | None, current: np.ndarray) -> np.ndarray:
    """Returns the displacements (n, 2) of a grid of points in frame diagonals, or `_CUT_FLOW`."""
    if previous is None or previous.shape != current.shape:
        return _CUT_FLOW
    points = (_FLOW_GRID * get_size(current)).astype(np.float32)
    tracked, status, errors = cv2.calcOpticalFlowPyrLK(
        previous,
        current,
        points,
        points.copy(),
        winSize=_FLOW_WINDOW_SIZE,
        maxLevel=_FLOW_MAX_LEVEL,
    )
    is_tracked = status.ravel() > 0
    if not is_tracked.any():
        is_unchanged = cv2.absdiff(previous, current).mean() < _MIN_CUT_DIFFERENCE
        return np.zeros((1, 2)) if is_unchanged else _CUT_FLOW
    median_error = np.median(errors[is_tracked].astype(float))
    if median_error > _CUT_BASE_ERROR + _CUT_RELATIVE_ERROR * current.std():
        return _CUT_FLOW
    flow = (tracked - points) / np.hypot(*current.shape)
    flow[~is_tracked] = np.median(flow[is_tracked], 0)
    return np.asarray(flow, float)
