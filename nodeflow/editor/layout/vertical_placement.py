"""Chooses the y coordinates of boxes in fixed columns, so that the links between them are short.

The boxes are inserted from left to right, each at its best free position. A ruin-and-recreate
search then removes a few boxes at a time and inserts them again. Lengths are in canvas pixels.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from statistics import median
from typing import NamedTuple

# The optimization steps per box and in total. The total limit bounds the delay when a graph opens.
_STEPS_PER_BOX, _MAX_STEP_COUNT = 30, 1200
_MAX_REMOVED_BOXES = 6
# If a column has more boxes than this, boxes are stacked without optimization, because every
# insertion scans the whole column.
_MAX_BOXES_PER_COLUMN = 200


class Box(NamedTuple):
    """A rectangle that occupies `columns`. `height` includes its vertical margins."""

    columns: range
    height: float


class Link(NamedTuple):
    """Links two box indices. It is horizontal if `second`'s y is `first`'s y plus `offset`."""

    first: int
    second: int
    offset: float


@lru_cache(maxsize=8)  # A graph without stored positions is arranged after every edit of a setting.
def compute_box_positions(boxes: tuple[Box, ...], links: tuple[Link, ...]) -> tuple[float, ...]:
    """Returns every box's top y coordinate. Boxes that share a column do not overlap."""
    column_sizes = Counter(column for box in boxes for column in box.columns)
    if max(column_sizes.values(), default=0) > _MAX_BOXES_PER_COLUMN:
        return tuple(_stack_boxes(boxes))
    placement, generator = _Placement(boxes, links), random.Random(0)
    for index in sorted(range(len(boxes)), key=lambda index: boxes[index].columns.start):
        placement.insert_box(index)
    step_count = min(_STEPS_PER_BOX * len(boxes), _MAX_STEP_COUNT)
    for _ in range(step_count):
        indices = [generator.randrange(len(boxes))]
        for _ in range(generator.randrange(_MAX_REMOVED_BOXES)):
            indices.append(placement.choose_nearby_box(generator.choice(indices), generator))
        generator.shuffle(indices)
        placement.reinsert_boxes(list(dict.fromkeys(indices)))
    return tuple(placement.tops[index] for index in range(len(boxes)))


def _stack_boxes(boxes: tuple[Box, ...]) -> Iterator[float]:
    """Yields a top y coordinate per box, below all earlier boxes in the same columns."""
    bottoms: dict[int, float] = defaultdict(float)
    for columns, height in boxes:
        yield (top := max(bottoms[column] for column in columns))
        bottoms.update(dict.fromkeys(columns, top + height))


class _Placement:
    """The top y coordinates of the inserted boxes, by box index."""

    def __init__(self, boxes: tuple[Box, ...], links: tuple[Link, ...]) -> None:
        self.tops: dict[int, float] = {}
        self._boxes = boxes
        self._neighbours: list[list[tuple[int, float]]] = [[] for _ in boxes]
        for first, second, offset in links:
            self._neighbours[first].append((second, -offset))
            self._neighbours[second].append((first, offset))
        self._indices_by_column: dict[int, list[int]] = defaultdict(list)
        for index, box in enumerate(boxes):
            for column in box.columns:
                self._indices_by_column[column].append(index)

    def choose_nearby_box(self, index: int, generator: random.Random) -> int:
        """Returns a random box that is linked to the box `index` or shares a column with it."""
        if self._neighbours[index] and generator.getrandbits(1):
            return generator.choice(self._neighbours[index])[0]
        column = generator.choice(self._boxes[index].columns)
        return generator.choice(self._indices_by_column[column])

    def insert_box(self, index: int) -> None:
        """Inserts a box at the free position with the shortest links to the inserted boxes."""
        tops, boxes, (columns, height) = self.tops, self._boxes, self._boxes[index]
        ideal_tops = [
            tops[other] + offset for other, offset in self._neighbours[index] if other in tops
        ] or [0]
        others = {other for column in columns for other in self._indices_by_column[column]}
        blocked_bands = sorted(
            (tops[other] - height, tops[other] + boxes[other].height)
            for other in others
            if other in tops
        )
        # The cost is convex, so choose its minimum, or an edge of the blocked band around it.
        optimum, low, high = median(ideal_tops), -math.inf, -math.inf
        for start, end in blocked_bands:
            if start >= high:
                if start >= optimum:
                    break
                low = start
            high = max(high, end)
        candidates = (low, high) if low < optimum < high else (optimum,)
        tops[index] = min(candidates, key=lambda top: sum(abs(top - ideal) for ideal in ideal_tops))

    def reinsert_boxes(self, indices: list[int]) -> None:
        """Reinserts the boxes at `indices`, and reverts if the total link length increases."""
        old_length = self._measure_links(indices)
        old_tops = {index: self.tops.pop(index) for index in indices}
        for index in indices:
            self.insert_box(index)
        if self._measure_links(indices) > old_length:
            self.tops |= old_tops

    def _measure_links(self, indices: list[int]) -> float:
        """Returns the total vertical length of the links with an endpoint in `indices`."""
        tops = self.tops
        return sum(
            abs(tops[other] + offset - tops[index])
            for index in indices
            for other, offset in self._neighbours[index]
            if other < index or other not in indices
        )
