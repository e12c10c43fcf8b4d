"""Tracks new difference regions, to distinguish moving objects from stationary changes."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from nodeflow import Matte
from nodeflow_nodes.imaging.morphology import select_range

_MIN_AREA_FRACTION = 0.0008  # A region smaller than this fraction of the frame is noise.
_MAX_INSTANCE_COUNT = 12  # Only this many of the largest regions are tracked.
_MAX_JUMP_FRACTION = 0.3  # A fast object's maximum displacement per frame, in frame widths.
_MAX_JUMP_AREA_RATIO = 2.5  # The maximum change of area between two non-overlapping matches.
# The displacement in pixels that both the texture and the centroid of a moving region must exceed.
_MIN_DISPLACEMENT = 1.5
_MIN_CHANGE = 5  # The change threshold in intensity levels, above the noise between two frames.
# The maximum fraction of a stationary region's pixels that change, including its boundary.
_MAX_CHANGED_FRACTION = 0.4
_MIN_VACATED_RATIO = 0.5  # A rigid object uncovers about as many pixels as it covers.
# The age in frames that confirms motion. One centroid step may result from two unrelated changes.
_MIN_AGE = 3
_DISPLACEMENT_DECAY = 0.9  # The displacement's decay per frame, so that noise does not accumulate.
_MIN_ENTRY_COSINE = 0.7  # An object enters within 45 degrees of the border's normal.
# The `maxCorners` and `qualityLevel` arguments of `cv2.goodFeaturesToTrack`, per region.
_MAX_CORNER_COUNT, _MIN_CORNER_QUALITY = 24, 0.05
_TRACKING_WINDOW = 7, 7  # The size of the Lucas-Kanade window, in pixels.

type Direction = tuple[int, int]


@dataclass(eq=False)
class Instance:
    """A connected region that differs from the plate.

    Attributes:
        borders: The borders of the frame that it has touched in every frame.
        age: The number of earlier frames in which it was tracked.
        texture_motion: The recent displacement of the pixels inside it, as (x, y).
        centroid_motion: The recent displacement of its centroid.
        is_moving: Whether it has moved relative to the background in any frame.
    """

    mask: Matte
    centroid: np.ndarray
    area: int
    borders: frozenset[Direction] = frozenset()
    age: int = 0
    texture_motion: np.ndarray = field(default_factory=lambda: np.zeros(2))
    centroid_motion: np.ndarray = field(default_factory=lambda: np.zeros(2))
    is_moving: bool = False


def find_instances(mask: Matte) -> list[Instance]:
    """Returns the largest connected components of `mask`, as instances with no history."""
    if cv2.countNonZero(mask) < _MIN_AREA_FRACTION * mask.size:
        return []
    _, labels, statistics, centroids = cv2.connectedComponentsWithStats(mask)
    areas = statistics[:, cv2.CC_STAT_AREA]
    largest = np.argsort(-areas[1:], kind="stable")[:_MAX_INSTANCE_COUNT] + 1
    instances = []
    for label in largest[areas[largest] >= _MIN_AREA_FRACTION * mask.size]:
        region = (labels == label) * np.uint8(255)
        borders = _find_touched_borders(region)
        instances.append(Instance(region, centroids[label], int(areas[label]), borders))
    return instances


def link_instances(
    instances: list[Instance],
    previous_instances: list[Instance],
    grey: np.ndarray,
    previous_grey: np.ndarray,
) -> None:
    """Matches `instances` to `previous_instances`, and updates their history and `is_moving`.

    An object is moving if its texture and its centroid move in the same direction. An opening door
    has a moving centroid and a static texture. A video on a screen has the opposite.

    `previous_instances` and `previous_grey` must already be reprojected to the current camera pose.
    """
    has_changed = select_range(cv2.absdiff(grey, previous_grey), _MIN_CHANGE)
    # A region that was absorbed into the plate has unchanged pixels, and is not vacated.
    vacated = [
        old
        for old in previous_instances
        if not any(_has_overlap(old, instance) for instance in instances)
        and 2 * cv2.countNonZero(old.mask & has_changed) > old.area
    ]
    for instance in instances:
        overlapping = [old for old in previous_instances if _has_overlap(old, instance)]
        if previous := max(overlapping, key=lambda old: old.area, default=None):
            centroid_step = instance.centroid - previous.centroid
            texture_step = _measure_texture_step(instance.mask, grey, previous_grey)
            instance.borders &= previous.borders
            is_entering = _is_entering(instance, texture_step, centroid_step)
            if not is_entering and _is_only_expanding(instance, previous, has_changed):
                previous.texture_motion = texture_step = np.zeros(2)
        elif previous := _find_jump_origin(instance, vacated):
            centroid_step = texture_step = instance.centroid - previous.centroid
            is_entering = False
        else:
            continue
        instance.age = previous.age + 1
        instance.texture_motion = _DISPLACEMENT_DECAY * previous.texture_motion + texture_step
        instance.centroid_motion = _DISPLACEMENT_DECAY * previous.centroid_motion + centroid_step
        displacement = min(np.hypot(*instance.texture_motion), np.hypot(*instance.centroid_motion))
        is_aligned = instance.texture_motion @ instance.centroid_motion > 0
        is_confirmed = is_entering or instance.age >= _MIN_AGE
        has_moved = bool(is_confirmed and displacement > _MIN_DISPLACEMENT and is_aligned)
        instance.is_moving = previous.is_moving or has_moved


def _has_overlap(first: Instance, second: Instance) -> bool:
    return cv2.hasNonZero(first.mask & second.mask)


def _find_touched_borders(mask: Matte) -> frozenset[Direction]:
    """Returns the inward normals of the frame borders that `mask` touches."""
    edges = {(1, 0): mask[:, 0], (-1, 0): mask[:, -1], (0, 1): mask[0], (0, -1): mask[-1]}
    return frozenset(direction for direction, edge in edges.items() if edge.any())


def _is_entering(instance: Instance, *steps: np.ndarray) -> bool:
    """Whether all `steps` point away from a border that `instance` has touched in every frame."""
    return any(
        all(np.dot(step, direction) > _MIN_ENTRY_COSINE * np.hypot(*step) for step in steps)
        for direction in instance.borders
    )


def _is_only_expanding(instance: Instance, previous: Instance, has_changed: Matte) -> bool:
    """Whether `instance` expands while its existing pixels are unchanged, as when a door opens."""
    vacated_area = cv2.countNonZero(previous.mask & ~instance.mask & has_changed)
    added_area = cv2.countNonZero(instance.mask & ~previous.mask)
    overlap = instance.mask & previous.mask
    is_unchanged = cv2.mean(has_changed, overlap)[0] < 255 * _MAX_CHANGED_FRACTION
    return is_unchanged and vacated_area < _MIN_VACATED_RATIO * added_area


def _find_jump_origin(instance: Instance, vacated: list[Instance]) -> Instance | None:
    """Returns the nearest `vacated` instance of similar area, to match a fast-moving object."""

    def measure_distance(old: Instance) -> float:
        return float(np.hypot(*(old.centroid - instance.centroid)))

    candidates = [
        old
        for old in vacated
        if measure_distance(old) < _MAX_JUMP_FRACTION * instance.mask.shape[1]
        and 1 / _MAX_JUMP_AREA_RATIO < old.area / instance.area < _MAX_JUMP_AREA_RATIO
    ]
    return min(candidates, key=measure_distance, default=None)


def _measure_texture_step(mask: Matte, grey: np.ndarray, previous_grey: np.ndarray) -> np.ndarray:
    """Returns the median displacement of the corners under `mask` since the previous frame."""
    corners = cv2.goodFeaturesToTrack(grey, _MAX_CORNER_COUNT, _MIN_CORNER_QUALITY, 2, mask=mask)
    if corners is None:
        return np.zeros(2)
    origins, status, _ = cv2.calcOpticalFlowPyrLK(
        grey, previous_grey, corners, corners.copy(), winSize=_TRACKING_WINDOW, maxLevel=2
    )
    steps = (corners - origins).reshape(-1, 2)[status.ravel() > 0]
    return np.asarray(np.median(steps, 0)) if len(steps) else np.zeros(2)
