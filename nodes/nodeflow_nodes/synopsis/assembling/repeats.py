"""Detection of repeated movements (figure 9)."""

from itertools import pairwise

import numpy as np

# The maximum speed in a pause between two movements, relative to the part's typical speed.
_MAX_PAUSE_IMPORTANCE = 0.4
# The maximum distance between matching poses, relative to a movement's largest pose change.
_MAX_RELATIVE_DISTANCE = 0.35
_POSE_COUNT = 6  # The number of poses at which two movements are compared.


def find_repeated_frames(importance: np.ndarray, thumbnails: np.ndarray) -> np.ndarray:
    """Returns N flags for the frames of one part that can be dropped without a visible jump.

    They are runs of movements that the part has made before, and that end in their initial pose.
    """
    unique_movements = np.empty((0, _POSE_COUNT, thumbnails.shape[1]), np.float32)
    is_dropped = np.zeros(len(importance), bool)
    repeat_starts: list[int] = []
    for start, stop in pairwise(_find_pauses(importance)):
        path_length = importance[start : stop + 1].cumsum()
        frames = start + np.searchsorted(path_length, np.linspace(0, path_length[-1], _POSE_COUNT))
        poses = thumbnails[frames].astype(np.float32)
        max_distance = _MAX_RELATIVE_DISTANCE * _measure_distance(poses, poses[0]).max()
        if not (_measure_distance(unique_movements, poses).mean(1) < max_distance).any():
            unique_movements, repeat_starts = np.concatenate([unique_movements, poses[None]]), []
            continue
        repeat_starts.append(start)
        closes_loop = _measure_distance(thumbnails[repeat_starts], poses[-1]) < max_distance
        if closes_loop.any():
            is_dropped[repeat_starts[closes_loop.argmax()] : stop] = True
            repeat_starts = repeat_starts[: closes_loop.argmax()]
    return is_dropped


def _find_pauses(importance: np.ndarray) -> list[int]:
    """Returns the frame with the lowest speed before, between and after the movements."""
    is_pause = np.r_[False, importance < _MAX_PAUSE_IMPORTANCE, False]
    ranges = np.flatnonzero(np.diff(is_pause)).reshape(-1, 2)
    minima = [np.flatnonzero(importance[a:b] == importance[a:b].min()) + a for a, b in ranges]
    return [int(frames[len(frames) // 2]) for frames in minima]


def _measure_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(first - second, axis=-1))
