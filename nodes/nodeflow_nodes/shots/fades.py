"""Finds black frames and the adjacent fades."""

from collections.abc import Sequence

import numpy as np

from nodeflow import Image

BLACK_LEVEL = 12
"""The largest intensity that counts as black, with a margin for the noise of a codec."""

_SAMPLE_ROW_COUNT = 36
# The maximum fraction of non-black pixels in a black frame, which may have a timestamp or a logo.
_MAX_LIT_FRACTION = 0.02
_MIN_FADE_STEP = 1.01  # Brightness ratio between frames; a three-second fade exceeds it.
# A clip starts or ends inside a fade if a brightness ramp at that end falls below this ratio.
_MAX_FADE_END_RATIO = 0.3


def measure_brightness(image: Image) -> float:
    """The mean intensity of a frame, or exactly 0 if the frame is black."""
    step = max(1, len(image) // _SAMPLE_ROW_COUNT)
    samples = image[::step, ::step, 1]
    is_black = np.count_nonzero(samples > BLACK_LEVEL) <= _MAX_LIT_FRACTION * samples.size
    return 0.0 if is_black else float(samples.mean())


def find_dark_frames(brightness: Sequence[float]) -> np.ndarray:
    """Flags the black and fading frames, from their `measure_brightness` values."""
    levels = np.array(brightness)
    return np.asarray(_find_fade_ins(levels) | _find_fade_ins(levels[::-1])[::-1])


def _find_fade_ins(levels: np.ndarray) -> np.ndarray:
    is_dark = levels == 0
    is_rising = np.append(levels[1:] > _MIN_FADE_STEP * levels[:-1], False)
    for start in np.flatnonzero(~is_dark & np.append(True, is_dark[:-1])):
        stop = start + int(np.argmin(is_rising[start:]))
        is_deep_ramp = stop - start > 2 and levels[start] < _MAX_FADE_END_RATIO * levels[stop]
        if start > 0 or is_deep_ramp:
            is_dark[start:stop] = True
    return np.asarray(is_dark)
