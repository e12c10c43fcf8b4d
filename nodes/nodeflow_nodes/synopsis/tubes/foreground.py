"""Background subtraction for a fixed camera, with a model that adapts to illumination."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched, chain, pairwise

import cv2
import numpy as np

from nodeflow import Image, Matte, Plate
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask
from nodeflow_nodes.synopsis.activity import find_clock_region

_BLOCK_LENGTH = 240  # Frames between two estimates of the median. Two blocks are in memory.
# The number of past blocks from which the median is sampled, and the sampling step in frames.
_HISTORY_BLOCK_COUNT, _SAMPLE_STEP = 3, 8
_MEDIAN_SAMPLE_COUNT = 15
_WEAK_THRESHOLD, _STRONG_THRESHOLD = 12, 28  # Intensity levels: the limits of the hysteresis.
# The ratio of a pixel's noise tolerance to its median deviation, which is high on foliage and
# water.
_NOISE_FACTOR = 2
# The tolerated shifts of a background edge in pixels: for brief vibration, and for drift over a few
# blocks.
_VIBRATION_RADIUS, _DRIFT_RADIUS = 1, 2
# The quantile of a pixel's deviations that is used to detect a clock. A stroke of a clock digit
# differs from its median in 30% of the samples.
_CLOCK_DEVIATION_RANK = 0.7
# The minimum contrast of a burnt-in clock, in intensity levels. Clocks have a high contrast for
# legibility.
_MIN_CLOCK_CONTRAST = 70
# The vertical distance by which an object's mask is extended behind a clock, in frame heights.
_CLOCK_HEIGHT = 0.06
_ADAPTATION_RATE = 0.04  # The per-frame update rate of the running average, outside the foreground.
_CLOSING_RADIUS, _GUARD_RADIUS = 2, 4  # Pixels.


@dataclass(frozen=True, eq=False)
class Foreground:
    """The masks of one downscaled frame, which are 0 or 255.

    Attributes:
        mask: What differs from the background, including shadows and reflections.
        strong: What differs by far more than noise does.
        motion: What differs from the previous frame.
    """

    mask: Matte
    strong: Matte
    motion: Matte


def iterate_foregrounds(frames: Iterable[tuple[int, Image]]) -> Iterator[Foreground]:
    """Segments the downscaled frames of one shot, each of which comes with its source index."""
    history: deque[tuple[tuple[int, Image], ...]] = deque(maxlen=_HISTORY_BLOCK_COUNT)
    model: _BackgroundModel | None = None
    for block, next_block in pairwise(chain(batched(frames, _BLOCK_LENGTH, strict=False), [()])):
        samples = _sample_frames_uniformly([*chain(*history), *block, *next_block])
        model = model or _BackgroundModel(block[0][1])
        model.fit_samples(samples, block[0][1])
        yield from (model.segment_frame(image) for _, image in block)
        history.append(block[::_SAMPLE_STEP])


def measure_difference(first: Image, second: Image) -> Matte:
    """Returns the largest absolute difference among the colour channels of each pixel."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))[:3]
    return cv2.max(cv2.max(red, green), blue)


def _compute_limits(image: Image, radius: int) -> tuple[Image, Image]:
    """Returns the minimum and the maximum of each pixel's neighbourhood."""
    return erode_mask(image, radius), dilate_mask(image, radius)


def _measure_excess(image: Image, low: Image, high: Image) -> Matte:
    """Returns how far each pixel is outside the limits, in the channel where that is largest."""
    return measure_difference(image, cv2.min(cv2.max(image, low), high))


def _sample_frames_uniformly(frames: list[tuple[int, Image]]) -> list[Image]:
    """Samples evenly in source time, so that a skipped idle period keeps its weight."""
    indices = np.array([index for index, _ in frames])
    times = np.linspace(indices[0], indices[-1], _MEDIAN_SAMPLE_COUNT)
    return [frames[abs(indices - time).argmin()][1] for time in times]


def _match_gain(image: Image, reference: Image, visibility: Matte) -> Image:
    gain = estimate_gain(reference, image, visibility)
    return cv2.transform(image, np.diag(gain)) if np.isfinite(gain).all() else image


class _BackgroundModel:
    """A running average, which a temporal median initializes and corrects."""

    def __init__(self, first: Image) -> None:
        self._previous = first
        self._average: np.ndarray | None = None
        self._everywhere = np.full(first.shape[:2], Plate.SEEN, np.uint8)
        self._visibility = self._everywhere

    def fit_samples(self, samples: list[Image], current: Image) -> None:
        middle = len(samples) // 2
        reference = sorted(samples, key=lambda sample: cv2.mean(sample)[1])[middle]
        samples = [_match_gain(sample, reference, self._everywhere) for sample in samples]
        median = np.sort(samples, 0, kind="stable")[middle]
        limits = _compute_limits(median, _DRIFT_RADIUS)
        deviations = np.sort([_measure_excess(s, *limits) for s in samples], 0, kind="stable")
        self._tolerance = _NOISE_FACTOR * np.minimum(deviations[middle], _STRONG_THRESHOLD)
        is_changing = deviations[int(_CLOCK_DEVIATION_RANK * len(samples))] > _MIN_CLOCK_CONTRAST
        self._clock = find_clock_region(is_changing) * np.uint8(255)
        if self._average is None:
            self._average = median.astype(np.float32)
        # An object that has stopped, or the area that it has vacated, becomes background here.
        background = cv2.convertScaleAbs(self._average)
        excess = _measure_excess(_match_gain(current, median, self._visibility), *limits)
        is_stale = erode_mask(excess <= _WEAK_THRESHOLD, _CLOSING_RADIUS)
        self._average[is_stale] = _match_gain(current, background, self._visibility)[is_stale]

    def segment_frame(self, image: Image) -> Foreground:
        assert self._average is not None
        background = cv2.convertScaleAbs(self._average)
        image = _match_gain(image, background, self._visibility)
        excess = _measure_excess(image, *_compute_limits(background, _VIBRATION_RADIUS))
        excess = cv2.subtract(excess, self._tolerance)
        change = cv2.subtract(measure_difference(image, self._previous), self._tolerance)
        weak = cv2.medianBlur(_apply_threshold(excess, _WEAK_THRESHOLD), 3)
        motion = _apply_threshold(change, _WEAK_THRESHOLD)
        if cv2.hasNonZero(weak):
            # A thin difference that does not move is an edge that the camera's drift has shifted.
            is_object = dilate_mask(erode_mask(weak, _DRIFT_RADIUS) | motion, _GUARD_RADIUS)
            is_edge = dilate_mask(weak, _DRIFT_RADIUS) & ~is_object
            cv2.accumulateWeighted(image, self._average, 1, is_edge)
            weak = cv2.bitwise_and(weak, is_object)
        mask = weak & ~self._clock
        if cv2.hasNonZero(weak & self._clock):
            mask |= weak & dilate_mask(mask, 1, round(_CLOCK_HEIGHT * len(mask)))
        mask = erode_mask(dilate_mask(mask, _CLOSING_RADIUS), _CLOSING_RADIUS)
        is_background = ~dilate_mask(mask, _GUARD_RADIUS)
        cv2.accumulateWeighted(image, self._average, _ADAPTATION_RATE, is_background)
        self._previous, self._visibility = image, is_background & self._everywhere
        strong = _apply_threshold(excess, _STRONG_THRESHOLD) & ~self._clock
        return Foreground(mask, strong, motion & ~self._clock)


def _apply_threshold(values: Matte, threshold: int) -> Matte:
    return cv2.threshold(values, threshold, 255, cv2.THRESH_BINARY)[1]
