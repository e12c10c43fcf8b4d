"""Shifts tubes in time to minimize their mutual occlusion."""

from collections.abc import Sequence

import numpy as np

from nodeflow import check_cancelled

# The maximum shift of a tube from its position in source order, relative to the median duration.
# This bound makes the run time linear in the number of tubes.
_SEARCH_RADIUS_FACTOR = 3
_ORDER_WEIGHT = 1e-4  # The cost of a shift by the whole radius equals that of an overlap of 1%.
_MAX_SWEEP_COUNT = 8
# The budget limits the restart count times the tube count. Local minima occur when there are few
# tubes.
_RESTART_BUDGET, _MAX_RESTART_COUNT = 64, 8
_LENGTH_TOLERANCE = 0.03  # The relative precision of the shortest length.


class TubePacker:
    """Minimizes the sum of the squared overlaps by coordinate descent over the start frames.

    A tube's overlap is the fraction of its space-time volume that it shares with other tubes.
    """

    def __init__(self, occupancies: Sequence[np.ndarray]) -> None:
        """`occupancies` has, in source order, each tube's coverage as frames x cells."""
        self._occupancies = occupancies
        self._footprints = [occupancy.any(0) for occupancy in occupancies]
        self._durations = np.array([len(occupancy) for occupancy in occupancies])
        self._volumes = np.array([max(1e-6, np.square(rows).sum()) for rows in occupancies])
        self._radius = round(_SEARCH_RADIUS_FACTOR * np.median(self._durations))
        self._collisions: dict[tuple[int, int], np.ndarray] = {}

    def find_min_length(self, max_overlap: float) -> int:
        """Returns the approximate minimum length at which no overlap exceeds `max_overlap`."""
        low, high = int(self._durations.max()) - 1, int(self._durations.sum())
        while high - low > max(1, _LENGTH_TOLERANCE * low):
            middle = max(low + 1, round(np.sqrt(low * high)))
            is_feasible = self.find_start_frames(middle)[1].max() <= max_overlap
            low, high = (low, middle) if is_feasible else (middle, high)
        return high

    def find_start_frames(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns each tube's start frame and its overlap, in a synopsis of `length` frames."""
        count, slack = len(self._durations), length - self._durations
        # If `length` is the sum of the durations, the `targets` schedule the tubes consecutively.
        elapsed = self._durations.cumsum() - self._durations
        targets = np.rint(slack * elapsed / np.maximum(1, self._durations.sum() - self._durations))
        targets = targets.astype(int)
        lows = np.maximum(0, targets - self._radius)
        highs = np.minimum(slack, targets + self._radius) + 1
        rng = np.random.default_rng(0)
        restart_count = min(_MAX_RESTART_COUNT, _RESTART_BUDGET // count)
        initial_starts = [targets.copy(), *rng.integers(lows, highs, (restart_count, count))]
        results = [
            self._run_coordinate_descent(starts, targets, lows, highs) for starts in initial_starts
        ]
        return min(
            results,
            key=lambda r: np.square(r[1]).sum() + self._compute_order_cost(r[0] - targets).sum(),
        )

    def _compute_order_cost(self, shifts: np.ndarray) -> np.ndarray:
        return np.asarray(_ORDER_WEIGHT * abs(shifts) / self._radius)

    def _run_coordinate_descent(
        self, starts: np.ndarray, targets: np.ndarray, lows: np.ndarray, highs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shared = np.array(
            [
                self._build_collision_table(k, starts, start, start + 1)[1].sum()
                for k, start in enumerate(starts)
            ]
        )
        for _ in range(_MAX_SWEEP_COUNT):
            check_cancelled()
            previous_starts = starts.copy()
            for k, (low, high) in enumerate(zip(lows, highs, strict=True)):
                others, collisions = self._build_collision_table(k, starts, low, high)
                remainders = shared[others] - collisions[:, starts[k] - low]
                other_overlaps = (remainders[:, None] + collisions) / self._volumes[others, None]
                costs = np.square(collisions.sum(0) / self._volumes[k])
                costs += np.square(other_overlaps).sum(0)
                best = (
                    costs + self._compute_order_cost(np.arange(low, high) - targets[k])
                ).argmin()
                starts[k], shared[k] = low + best, collisions[:, best].sum()
                shared[others] = remainders + collisions[:, best]
            if (starts == previous_starts).all():
                break
        return starts, shared / self._volumes

    def _build_collision_table(
        self, k: int, starts: np.ndarray, low: int, high: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the tubes that tube `k` can overlap, and the overlap volumes per start frame."""
        can_meet = (starts + self._durations > low) & (starts < high - 1 + self._durations[k])
        can_meet[k] = False
        others = np.flatnonzero(can_meet)
        table = np.zeros((len(others), high - low))
        for row, other in zip(table, others.tolist(), strict=True):
            collisions = self._get_collisions(k, other)
            first = starts[other] - self._durations[k] + 1  # The start frame of `collisions[0]`.
            start, stop = max(low, first), min(high, first + len(collisions))
            row[start - low : stop - low] = collisions[start - first : stop - first]
        return others, table

    def _get_collisions(self, k: int, other: int) -> np.ndarray:
        """Returns the cross-correlation in time of two tubes, by increasing delay of `k`."""
        if k > other:
            return self._get_collisions(other, k)[::-1]
        if (k, other) not in self._collisions:
            cells = self._footprints[k] & self._footprints[other]
            products = self._occupancies[k][:, cells] @ self._occupancies[other][:, cells].T
            collisions = np.zeros(sum(products.shape) - 1, np.float32)
            for offset, row in enumerate(products[::-1]):
                collisions[offset : offset + len(row)] += row
            self._collisions[k, other] = collisions
        return self._collisions[k, other]
