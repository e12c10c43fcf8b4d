"""The part graph (figure 5): which parts are joined, and when parts must be synchronized."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nodeflow import Clip, Range, node
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots
from nodeflow_nodes.synopsis.analysis.boundaries import (
    BOUNDARY_POINT_COUNT,
    CONTOUR_VERTEX_COUNT,
    Boundaries,
)
from nodeflow_nodes.synopsis.analysis.observation import THUMBNAIL_SIDE, Observation

# Two parts are joined if they touch in this fraction of the frames that show both.
_MIN_JOINED_FRACTION = 0.8
_MIN_ELONGATION = 0.25  # The length of `Shape.axis`. A rounder shape has no reliable orientation.
# The percentile of a shape's elongation that is tested. It is low, because the shape must be
# elongated in nearly all frames.
_ELONGATION_PERCENTILE = 5
_MIN_SEAM_CHANGE_COUNT = 4  # Pixels. Fewer changed pixels on a seam are noise.
# Fraction of the smaller part's area. A smaller occlusion does not determine the depth order.
_MIN_OCCLUSION_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class Joint:
    """The attachment of a part to its parent in N frames. Points are x + iy, in frame heights.

    Attributes:
        curves: N x `BOUNDARY_POINT_COUNT`, their boundary; NaN while they do not touch.
        contours: N x `CONTOUR_VERTEX_COUNT`, the parent's contour; NaN while it is hidden.
        centres: N, the parent's centroid.
        angles: N, the parent's rotation, in radians.
    """

    part: int
    parent: int
    curves: np.ndarray
    contours: np.ndarray
    centres: np.ndarray
    angles: np.ndarray


@dataclass(frozen=True, eq=False)
class PartGraph:
    """The motion and the relations of K parts in N frames.

    Attributes:
        importance: K x N, each part's speed relative to its parent, in frame heights per frame.
        areas: K, each cut-out's mean area in squared frame heights; 0 for a zone.
        joints: In topological order: a part's joint follows that of its parent.
        depth: The indices of the cut-outs, from back to front.
        contacts: For pairs of parts that touch, N flags: whether their contact has changed since
            the previous frame. Both parts must pass such a frame at the same time.
        thumbnails: K x N pose descriptors.
        pixel_size: The precision of the joints, in frame heights.
        cuts: The first frame of each shot but the first.
    """

    names: tuple[str, ...]
    importance: np.ndarray
    areas: np.ndarray
    joints: tuple[Joint, ...]
    depth: tuple[int, ...]
    contacts: dict[tuple[int, int], np.ndarray]
    thumbnails: np.ndarray
    pixel_size: float
    cuts: tuple[int, ...] = ()


@node(output="movements", keywords=("joints", "hierarchy", "contacts"))
def part_graph(
    observations: Clip[Observation],
    shots: Shots | None = None,
    *,
    tolerance: Annotated[float, Range(1, 255)] = 24,
) -> PartGraph:
    """Determines how the parts are related, in one pass over the clip.

    Cut-outs that nearly always touch are joined, and the larger one is the parent. Those that
    sometimes touch are in contact, as are two zones while an object crosses their seam.

    Args:
        observations: From `observe_parts`.
        shots: From `detect_shots`. Without it, the clip is one shot.
        tolerance: The largest colour difference between two zones on their seam, in levels.
    """
    cuts = (shots or SINGLE_SHOT).cuts
    series: _ObservationSeries | None = None
    for frame, observation in enumerate(observations):
        series = series or _ObservationSeries(observation, len(observations), tolerance)
        series.add_observation(frame, observation, is_cut=frame in cuts)
    assert series
    areas = series.areas.mean(1)
    joined_pairs = series.find_joined_pairs()
    joints = tuple(series.make_joint(*edge) for edge in _build_spanning_forest(joined_pairs, areas))
    for pair, curves in series.curves.items():
        if pair not in joined_pairs:
            is_touching = ~np.isnan(curves[:, 0])
            series.contacts[pair] = is_touching | np.r_[False, is_touching[:-1]]
    reference_parts = np.arange(len(areas))
    reference_parts[[joint.part for joint in joints]] = [joint.parent for joint in joints]
    return PartGraph(
        names=series.names,
        importance=series.speeds[np.arange(len(areas)), reference_parts],
        areas=areas,
        joints=joints,
        depth=_sort_cut_outs_by_depth(series.occlusions / len(observations), areas),
        contacts={pair: flags for pair, flags in series.contacts.items() if flags.any()},
        thumbnails=series.thumbnails,
        pixel_size=series.pixel_size,
        cuts=cuts,
    )


class _ObservationSeries:
    """The observations of a clip, as arrays over time."""

    def __init__(self, first: Observation, length: int, tolerance: float) -> None:
        def make_nan_series(*shape: int) -> np.ndarray:
            return np.full((length, *shape), np.nan, np.complex64)

        self.names, self.pixel_size = first.names, first.boundaries.pixel_size
        part_count = len(self.names)
        self.speeds = np.zeros((part_count, part_count, length), np.float32)
        self.areas = np.zeros((part_count, length), np.float32)
        self.thumbnails = np.zeros((part_count, length, THUMBNAIL_SIDE**2), np.uint8)
        self.occlusions = np.zeros((part_count, part_count))
        self.curves: dict[tuple[int, int], np.ndarray] = defaultdict(
            lambda: make_nan_series(BOUNDARY_POINT_COUNT)
        )
        self.contacts: dict[tuple[int, int], np.ndarray] = defaultdict(
            lambda: np.zeros(length, bool)
        )
        self._shapes: dict[int, np.ndarray] = defaultdict(
            lambda: make_nan_series(2 + CONTOUR_VERTEX_COUNT)
        )
        self._seams = dict(first.boundaries.seams)
        self._tolerance = tolerance

    def add_observation(self, frame: int, observation: Observation, *, is_cut: bool) -> None:
        boundaries = observation.boundaries
        if is_cut:  # The difference from the previous frame is not motion.
            self._seams = dict(boundaries.seams)
        else:
            self.speeds[..., frame] = observation.speeds.relative
        self.thumbnails[:, frame] = observation.thumbnails
        self.occlusions += boundaries.occlusions
        for k, shape in boundaries.shapes.items():
            self.areas[k, frame] = shape.area
            self._shapes[k][frame] = [shape.centre, shape.axis, *shape.contour]
        for pair, curve in boundaries.curves.items():
            self.curves[pair][frame] = curve
        for cut_out, zone in np.argwhere(observation.speeds.has_adjacent_motion).tolist():
            self.contacts[cut_out, zone][frame : frame + 2] = True
        self._detect_seam_changes(frame, boundaries)

    def find_joined_pairs(self) -> set[tuple[int, int]]:
        return {
            pair
            for pair, curves in self.curves.items()
            if (~np.isnan(curves[:, 0])).sum()
            >= _MIN_JOINED_FRACTION * self.areas[list(pair)].all(0).sum()
        }

    def make_joint(self, part: int, parent: int) -> Joint:
        shapes = self._shapes[parent]
        frames, visible_frames = np.arange(len(shapes)), np.flatnonzero(self.areas[parent])
        centres, axes = shapes[visible_frames, 0], shapes[visible_frames, 1]
        is_elongated = np.percentile(abs(axes), _ELONGATION_PERCENTILE) > _MIN_ELONGATION
        angles = np.unwrap(np.angle(axes)) / 2 * is_elongated
        curves = self.curves[min(part, parent), max(part, parent)]
        trajectory = (np.interp(frames, visible_frames, values) for values in (centres, angles))
        return Joint(part, parent, curves, shapes[:, 2:], *trajectory)

    def _detect_seam_changes(self, frame: int, boundaries: Boundaries) -> None:
        """Compares seam colours with their last changed values, so slow motion accumulates."""
        for pair, colours in boundaries.seams.items():
            reference = self._seams[pair]
            is_changed = (abs(colours - reference) > self._tolerance).any(1)
            if np.count_nonzero(is_changed) >= _MIN_SEAM_CHANGE_COUNT:
                self.contacts[pair][frame] = True
                self._seams[pair] = colours
            else:
                self._seams[pair] = np.where(np.isnan(reference), colours, reference)


def _build_spanning_forest(
    joined_pairs: set[tuple[int, int]], areas: np.ndarray
) -> list[tuple[int, int]]:
    """Returns (part, parent) edges, breadth first from the largest part of each body."""
    unvisited = np.argsort(-areas, kind="stable").tolist()
    edges: list[tuple[int, int]] = []
    while unvisited:
        queue = [unvisited.pop(0)]
        for parent in queue:
            for part in [k for k in unvisited if (min(k, parent), max(k, parent)) in joined_pairs]:
                unvisited.remove(part)
                queue.append(part)
                edges.append((part, parent))
    return edges


def _sort_cut_outs_by_depth(occlusions: np.ndarray, areas: np.ndarray) -> tuple[int, ...]:
    """Orders cut-outs from back to front: by occlusion, and otherwise by increasing area."""
    min_occlusions = _MIN_OCCLUSION_FRACTION * np.minimum.outer(areas, areas)
    is_behind = occlusions - occlusions.T > min_occlusions
    remaining = [k for k in np.argsort(areas, kind="stable").tolist() if areas[k]]
    order = []
    while remaining:
        order.append(min(remaining, key=lambda k: is_behind[remaining, k].sum()))
        remaining.remove(order[-1])
    return tuple(order)
