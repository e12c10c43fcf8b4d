"""Reading of animated WebP and AVIF files.

Pillow decodes them, because FFmpeg exposes the alpha of an AVIF file only as a separate stream.
"""

import threading
from fractions import Fraction
from itertools import accumulate
from pathlib import Path
from statistics import mode

import numpy as np
from cachetools import LRUCache

from nodeflow import Clip, Image, Timeline, progress, threads
from nodeflow_nodes.media.reading.images import (
    convert_pillow_image,
    open_image,
    translate_decode_errors,
)
from nodeflow_nodes.media.reading.interpretation import Interpretation
from nodeflow_nodes.media.size_limits import MAX_FRAME_PIXELS, check_size

ANIMATION_SUFFIXES = (".webp", ".avif")
# A frame with a duration of at most 10 ms is displayed for 100 ms, as in browsers.
_MAX_INVALID_DURATION, _DEFAULT_DURATION = 10, 100
_CACHE_MARGIN = 3  # Frames cached in addition to one per thread, for out-of-order requests.


def read_animation(file: Path, interpretation: Interpretation) -> Clip[Image]:
    """Decodes the file once to find the frame durations, and then again on demand."""
    animation, lock = open_image(file), threading.Lock()
    check_size(str(file), *animation.size, MAX_FRAME_PIXELS)
    frame_count, durations = getattr(animation, "n_frames", 1), []
    with translate_decode_errors(str(file)):
        for index in range(frame_count):
            progress(index, frame_count)
            animation.seek(index)
            animation.load()
            duration = animation.info["duration"]
            durations.append(duration if duration > _MAX_INVALID_DURATION else _DEFAULT_DURATION)
    cache_size = threads() + _CACHE_MARGIN
    cache = LRUCache[int, np.ndarray](cache_size)

    def read_frame(index: int) -> Image:
        with lock, translate_decode_errors(str(file)):
            if index not in cache:  # A backward seek restarts decoding, so skipped frames are kept.
                first_index = max(animation.tell() + 1, index - cache_size + 1)
                for decoded_index in range(min(first_index, index), index + 1):
                    animation.seek(decoded_index)
                    frame = convert_pillow_image(animation, str(file), interpretation)
                    cache[decoded_index] = frame
            return cache[index]

    times = [Fraction(start, 1000) for start in accumulate(durations[:-1], initial=0)]
    rate, is_constant = Fraction(1000, mode(durations)), len(set(durations)) == 1
    return Clip(read_frame, Timeline(frame_count, rate, None if is_constant else times))
