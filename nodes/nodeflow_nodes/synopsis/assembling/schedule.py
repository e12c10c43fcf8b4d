"""The expected output time of each source frame: the means of the Gaussians in equation 2.

Each source frame of a part is assigned a duration of at most one output frame. Parts wait for each
other at synchronization points, so the length of the synopsis is that of the critical path.
"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Annotated

import cv2
import numpy as np

from nodeflow import InputError, Range, kernel, node
from nodeflow_nodes.synopsis.analysis.part_graph import PartGraph
from nodeflow_nodes.synopsis.assembling.activity_order import find_activity_changes
from nodeflow_nodes.synopsis.assembling.repeats import find_repeated_frames
from nodeflow_nodes.synopsis.tubes.types import TubeTiming

MIN_IMPORTANCE = 0.02
"""The importance of a static part. With 0, the product in equation 1 would be 0."""

# The lower bound of a part's typical speed, relative to that of the fastest part. A much slower
# part may be accelerated.
_MIN_TYPICAL_SPEED_RATIO = 0.25
# The speed below which motion does not judder, in frame heights per frame. It follows from the rule
# that a pan should last seven seconds per frame width.
_JUDDER_FREE_SPEED = 0.008
_TARGET_SPEED_RANGE = 0.7, 2.0  # Limits of a part's output speed, relative to its typical speed.
_SMOOTHING_WINDOW, _SMOOTHING_SIGMA = 11, 2  # Frames.
_BISECTION_STEP_COUNT = 36


@dataclass(frozen=True, eq=False)
class Schedule:
    """The expected timing of K parts with N source frames each.

    Attributes:
        importance: K x N, each part's speed over its typical speed; at least `MIN_IMPORTANCE`.
        durations: K x N, the duration of each source frame in output frames; 0 if it is dropped.
            Each row sums to `length`.
        sync_points: For pairs of parts, N flags: the frames that both must reach at the same time.
    """

    length: int
    importance: np.ndarray
    durations: np.ndarray
    sync_points: dict[tuple[int, int], np.ndarray]


@node(keywords=("retime", "timing", "speed", "synchronize"))
def schedule_parts(
    length: int | None,
    movements: PartGraph,
    timing: TubeTiming | None = None,
    *,
    pace: Annotated[float, Range(0.1, 10)] = 1.0,
    in_step: bool = True,
    together: tuple[tuple[int, int], ...] = (),
    keep_turns: bool = False,
    drop_repeats: bool = False,
) -> Schedule:
    """Distributes each part's movement over the length of the synopsis.

    Pauses are removed first, and then slow movement is sped up. Fast movement is sped up only if
    the length cannot be reached otherwise.

    Args:
        length: The number of output frames. Without it, the shortest length that `pace` allows.
        movements: The part graph, from `part_graph`.
        timing: From `time_tubes`. Each shot gets at least the time that its tubes need.
        pace: The speed factor if there is no `length`. At 1, no movement looks too fast.
        in_step: Synchronize parts while they touch or cross (figure 13).
        together: Ranges of source frames, such as `[[450, 815]]`, in which all parts are
            synchronized, because they interact without touching.
        keep_turns: Preserve the order of activity: no part starts before the previously active one
            has stopped (figure 15).
        drop_repeats: Drop movements that a part has made before (figure 9).
    """
    shots = [_normalize_speeds(s) for s in np.split(movements.importance, movements.cuts, 1)]
    importance = np.hstack([relative for relative, _ in shots])
    typical_speeds = np.hstack(
        [np.broadcast_to(speed, relative.shape) for relative, speed in shots]
    )
    part_count, frame_count = importance.shape
    if length is not None and not 1 <= length <= frame_count:
        raise InputError(
            f"'length' is out of range: expected 1 to the source's {frame_count} frames, "
            f"got {length}."
        )
    sync_points = dict(movements.contacts) if in_step else {}
    global_points = find_activity_changes(importance) if keep_turns else np.zeros(frame_count, bool)
    global_points[list(movements.cuts)] = True  # An output frame must not mix two shots.
    check_frame_ranges(together, frame_count)
    for start, stop in together:
        global_points[start : stop + 1] = True
    for pair in combinations(range(part_count), 2) if global_points.any() else ():
        sync_points[pair] = global_points | sync_points.get(pair, False)
    is_dropped = np.zeros(importance.shape, bool)
    if drop_repeats:
        rows = map(find_repeated_frames, importance, movements.thumbnails, strict=True)
        is_dropped = np.array(list(rows))

    pairs = np.array(list(sync_points), np.int64).reshape(-1, 2)
    flags = np.array(list(sync_points.values()), bool).reshape(-1, frame_count)
    target_speeds = (_JUDDER_FREE_SPEED / typical_speeds).clip(*_TARGET_SPEED_RANGE)
    natural_durations = np.where(is_dropped, 1e-6, importance / target_speeds)
    if timing and timing.shot_lengths:
        # The tubes count as an additional part, which advances at a constant rate and is
        # synchronized at the cuts.
        shot_lengths = np.diff([0, *movements.cuts, frame_count])
        tube_durations = np.repeat(
            pace * np.array(timing.shot_lengths) / shot_lengths, shot_lengths
        )
        natural_durations = np.vstack([natural_durations, tube_durations])
        pairs = np.vstack([pairs, [0, part_count]])
        flags = np.vstack([flags, np.isin(np.arange(frame_count), movements.cuts)])

    def compute_times(scale: float) -> np.ndarray:
        return _compute_earliest_times(np.minimum(1, scale * natural_durations), pairs, flags)

    length = length or min(frame_count, max(1, round(compute_times(1 / pace)[:, -1].max())))
    low, high = 1e-9, 1e7
    for _ in range(_BISECTION_STEP_COUNT):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if compute_times(middle)[:, -1].max() < length else (low, middle)
    times = compute_times(low)
    times[:, -1] = length
    durations = np.empty_like(importance)
    for k in range(part_count):
        boundaries = np.flatnonzero(flags[(pairs == k).any(1)].any(0))
        for a, b in pairwise(np.unique([0, *boundaries, frame_count])):
            total = times[k, b] - times[k, a]
            durations[k, a:b] = _distribute_duration(importance[k, a:b], is_dropped[k, a:b], total)
    return Schedule(length, importance, durations, sync_points)


def check_frame_ranges(together: tuple[tuple[int, int], ...], frame_count: int) -> None:
    """Raises `InputError` for an invalid range in the setting `together`."""
    for start, stop in together:
        if not 0 <= start < min(stop, frame_count):
            raise InputError(
                f"'together' is invalid: expected increasing ranges within frames 0 to "
                f"{frame_count - 1}, got {start} to {stop}."
            )


def _normalize_speeds(speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns K x N `speeds` divided by each part's typical speed, and those K x 1 speeds.

    The typical speed is the one above which a part covers half of its total distance.
    """
    # Cameras repeat and drop frames. Without smoothing, the synopsis would stutter at each of them.
    smoothed = cv2.GaussianBlur(
        speeds.astype(float),
        (_SMOOTHING_WINDOW, 1),
        _SMOOTHING_SIGMA,
        borderType=cv2.BORDER_REFLECT,
    )
    typical = np.quantile(smoothed, 0.5, 1, weights=smoothed + 1e-12, method="inverted_cdf")
    typical = np.maximum(typical, _MIN_TYPICAL_SPEED_RATIO * typical.max() + 1e-12)[:, None]
    return np.maximum(smoothed / typical, MIN_IMPORTANCE), typical


@kernel
def _compute_earliest_times(
    min_durations: np.ndarray, pairs: np.ndarray, flags: np.ndarray
) -> np.ndarray:
    """Returns the K x (N + 1) earliest start times of the frames, by Bellman-Ford relaxation."""
    part_count, frame_count = min_durations.shape
    times = np.zeros((part_count, frame_count + 1))
    has_converged = False
    while not has_converged:
        for t in range(frame_count):
            for _ in range(part_count - 1):
                for p in range(len(pairs)):
                    if flags[p, t]:
                        a, b = pairs[p, 0], pairs[p, 1]
                        times[a, t] = times[b, t] = max(times[a, t], times[b, t])
            for k in range(part_count):
                times[k, t + 1] = max(times[k, t + 1], times[k, t] + min_durations[k, t])
        # A frame lasts at most one output frame, so a delay propagates to the frames before it.
        has_converged, end_time = True, times[:, frame_count].max()
        for k in range(part_count):
            times[k, frame_count] = end_time
            for t in range(frame_count - 1, -1, -1):
                if times[k, t] < times[k, t + 1] - 1 - 1e-9:
                    times[k, t] = times[k, t + 1] - 1
                    has_converged = False
    return times


def _distribute_duration(
    importance: np.ndarray, is_dropped: np.ndarray, total: float
) -> np.ndarray:
    """Returns durations of at most 1 that are proportional to `importance` and sum to `total`."""
    # Dropped repeats are restored if the remaining frames cannot fill `total`.
    weights = importance * ~is_dropped if total <= np.count_nonzero(~is_dropped) else importance
    descending = -np.sort(-weights[weights > 0])
    scales = (total - np.arange(len(descending))) / descending[::-1].cumsum()[::-1]
    return np.asarray(np.minimum(1, scales.max(initial=0) * weights))
