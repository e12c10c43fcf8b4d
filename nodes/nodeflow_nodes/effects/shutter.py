"""Measures a clip's motion blur from its frames alone, for content that is inserted into them.

`blur_plate` selects the blur with which the plate matches the frame best. That suits background
subtraction, but not compositing: a misaligned plate also matches better when it is blurred.
"""

import math
from collections import deque
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import Image, Point, Pose, Range, node
from nodeflow_nodes.imaging.resize import get_size

_HISTORY_LENGTH = 30  # Frames over which the shutter fraction is assumed to be constant.
_SCANLINE_COUNT = 40
_MAX_SCANLINE_LENGTH = 640  # The maximum number of samples per scanline.
# The maximum autocorrelation lag, in samples. Faster motion is sampled at a step above one pixel.
_MAX_LAG = 64
_MIN_SPEED = 3  # Below this speed, in pixels per frame, the lens blur exceeds the motion blur.
# The maximum shift per frame, in frame heights. A larger shift is a cut or a tracking error.
_MAX_SPEED_FRACTION = 0.4
# The gradient limit, in intensity levels per sample, which bounds a sharp foreground's influence.
_MAX_GRADIENT = 24
_LAGS_PER_SAMPLE = 4  # Autocorrelation lags per sample, which set the blur length's resolution.
_MIN_SIGMA = 1.1  # Samples of Gaussian smoothing, without which the curvature is mostly noise.
_LENGTH_PER_SIGMA = 6  # A longer blur is measured with proportionally more smoothing.
_MAX_LONG_CORRELATION = -0.25  # The autocorrelation of a long blur has a minimum below this value.
# A long blur removes detail along the motion. A periodic pattern, such as a fence, does not.
_MAX_DETAIL_RATIO = 0.9


class MeasuredBlur(NamedTuple):
    motion_blur: Point


@node(preroll=_HISTORY_LENGTH, keywords=("motion blur", "shutter angle"))
class MeasureMotionBlur:
    """Outputs the length of the camera's motion blur, as fractions of the frame's width and height.

    The second derivative of a box blur is a pair of opposite impulses. Its autocorrelation along
    the motion therefore has a minimum at the blur length. The ratio of that length to the motion
    per frame is the shutter fraction, of which the median over the last 30 frames is used.

    Args:
        image: The frame.
        pose: The frame's camera pose, including its motion.
        amount: Multiplies the blur length. At 1 it is the source's, and at 0 there is no blur.
    """

    def __init__(self) -> None:
        # One entry per frame: the shutter fraction and its weight.
        self._history: deque[tuple[float, float]] = deque(maxlen=_HISTORY_LENGTH)

    def __call__(
        self, image: Image, pose: Pose, *, amount: Annotated[float, Range(0, 4)] = 1
    ) -> MeasuredBlur:
        size = get_size(image)
        motion = pose.shift(size)
        speed = math.hypot(*motion)
        if not pose.confidence or not _MIN_SPEED < speed < _MAX_SPEED_FRACTION * size[1]:
            self._history.append((0, 0))
            return MeasuredBlur(Point(0, 0))
        # The weight is the inverse variance of the fraction, for a constant error in pixels.
        self._history.append((_measure_blur_length(image, motion) / speed, speed**2))
        fractions, weights = np.array(self._history).T
        fraction = np.quantile(fractions, 0.5, weights=weights, method="inverted_cdf")
        return MeasuredBlur(Point(*(amount * fraction * np.abs(motion) / size).tolist()))


def _measure_blur_length(image: Image, motion: np.ndarray) -> float:
    """Returns the blur length in pixels along `motion`, less that of the lens and the codec."""
    speed = math.hypot(*motion)
    step = max(1, speed / _MAX_LAG)
    x, y = motion / speed * step
    lags = np.arange(1, min(speed, _MAX_LAG) + 1, 1 / _LAGS_PER_SAMPLE)
    along, along_energy = _correlate_curvature(_sample_scanlines(image, (x, y)), lags)
    across, across_energy = _correlate_curvature(_sample_scanlines(image, (-y, x)), lags)
    is_short = lags < _LENGTH_PER_SIGMA * _MIN_SIGMA
    lens_length = lags[across[is_short].argmin()]
    length = lags[along[is_short].argmin()]
    is_long_blur = ~is_short & (along < _MAX_LONG_CORRELATION)
    if is_long_blur.any() and along_energy < _MAX_DETAIL_RATIO * across_energy:
        length = lags[np.where(is_long_blur, along, 0).argmin()]
    return min(step * math.sqrt(max(length**2 - lens_length**2, 0)), speed)


def _sample_scanlines(image: Image, step: tuple[float, float]) -> np.ndarray:
    """Returns the green channel on parallel lines (rows), at intervals of `step` pixels."""
    size, direction = np.array(get_size(image)), np.array(step)
    unit_normal = direction[::-1] * (-1, 1) / math.hypot(*step)
    length, breadth = (np.min(size / (np.abs(v) + 1e-9)) for v in (direction, unit_normal))
    shape = int(np.clip(length, 2, _MAX_SCANLINE_LENGTH)), _SCANLINE_COUNT
    axes = np.column_stack([direction, unit_normal * breadth / _SCANLINE_COUNT])
    matrix = np.column_stack([axes, (size - 1) / 2 - axes @ np.subtract(shape, 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    lines = cv2.warpAffine(image, matrix, shape, None, flags, cv2.BORDER_REPLICATE)
    return lines[..., 1].astype(np.float32)


def _correlate_curvature(lines: np.ndarray, lags: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the normalized autocorrelation of the second derivative of `lines` at `lags`.

    The second value is the mean squared gradient, which measures the amount of detail.
    """
    gradients = np.diff(lines).clip(-_MAX_GRADIENT, _MAX_GRADIENT)
    length = cv2.getOptimalDFTSize(gradients.shape[1] + _MAX_LAG)
    frequencies = 2 * np.pi * np.fft.rfftfreq(length).astype(np.float32)
    power = (np.abs(np.fft.rfft(gradients, length)) ** 2).mean(0) / gradients.shape[1]
    lags = lags.astype(np.float32)[:, None]
    sigmas = np.maximum(lags / _LENGTH_PER_SIGMA, _MIN_SIGMA)
    smoothed = power * np.exp(-(np.minimum(sigmas * frequencies, 6) ** 2))
    spectra = smoothed * frequencies**2
    correlation = (spectra * np.cos(lags * frequencies)).sum(1) / (spectra.sum(1) + 1e-9)
    return correlation, float(smoothed[0].mean())
