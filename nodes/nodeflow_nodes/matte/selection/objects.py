"""Provides the tracked objects of each frame, for a file and for a live source."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, InputError, Lazy, Matte, ObjectMasks, Range, Selection, Time, node
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.morphology import dilate_mask, select_components, select_range
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.matte.selection.distance import measure_distance
from nodeflow_nodes.matte.selection.passes import filter_prompts
from nodeflow_nodes.matte.selection.segmentation import TrackingFrame
from nodeflow_nodes.matte.selection.tracker import (
    MAX_OBJECT_COUNT,
    ObjectTracker,
    combine_confidences,
    draw_labels,
)
from nodeflow_nodes.people.model import BUILT_IN_METHODS, MethodName
from nodeflow_nodes.shots.types import Shot

# Pixels. Automatic foreground this close to an excluded object is treated as its boundary.
_EXCLUSION_MARGIN = 2


@dataclass(frozen=True, eq=False)
class FrameObjects:
    """The tracked objects of one frame.

    Attributes:
        labels: The label map of the downscaled active area.
        confidence: The tracker's confidence. It is None if no object is selected, in which case
            the automatic mask is kept except for the excluded objects.
        margins: The width and the height of the frame's bars, in pixels of the full frame.
    """

    labels: np.ndarray
    confidence: float | None
    margins: tuple[int, int] = (0, 0)

    def select_mask(self, automatic: Matte) -> Matte:
        """Returns the mask of all objects to keep."""
        if self.confidence is not None:
            return select_range(self.labels, 1, MAX_OBJECT_COUNT)
        excluded = select_range(self.labels, MAX_OBJECT_COUNT + 1)
        remainder = automatic & ~dilate_mask(excluded, _EXCLUSION_MARGIN)
        return select_components(automatic & ~excluded, remainder)


@node(output="objects", keywords=("select", "exclude", "live tracking", "instance"))
class FollowObjects:
    """Outputs the selected and the excluded objects of each frame.

    For a file, it reads them from `tracks`. A live source is tracked here, forward only: a prompt
    applies to the first frame whose index is at least its own.

    Args:
        image: The downscaled frame.
        mask: The mask of the automatic cues.
        tracks: The objects of the whole clip, from `track_objects`.
        selection: The user's prompts.
        shot: The frame's shot.
        method: The value of `--method`. One from a plugin requires a file.
    """

    def __init__(self) -> None:
        self._tracker = ObjectTracker()
        self._next_index = 0

    def __call__(
        self,
        image: Image,
        mask: Matte,
        tracks: Lazy[ObjectMasks],
        time: Time,
        selection: Selection | None = None,
        shot: Shot | None = None,
        *,
        method: MethodName = "auto",
    ) -> FrameObjects:
        selection, margins = selection or Selection(), (shot or Shot()).layout.margins
        is_built_in = method in BUILT_IN_METHODS
        keeps_automatic = is_built_in and not selection.select
        labels: np.ndarray | None
        if is_built_in and selection == Selection():
            labels, confidence = np.zeros_like(mask), 1.0
        elif time.can_look_ahead and time.timeline.length is not None:
            masks = tracks()
            if (labels := masks.get_labels(time.index)) is None:
                raise InputError(
                    f"'tracks' must have every frame, but frame {time.index} is missing."
                )
            confidence = masks.confidences[time.index]
        elif is_built_in:
            frame = TrackingFrame(convert_to_rgb(image), mask)
            labels, confidence = self._track_live_frame(frame, selection, time)
        else:
            raise InputError(
                f"--method {method} analyses the whole clip, so it requires a file and cannot be "
                f"used live. Choose from: {', '.join(BUILT_IN_METHODS)}."
            )
        return FrameObjects(labels, None if keeps_automatic else confidence, margins)

    def _track_live_frame(
        self, frame: TrackingFrame, selection: Selection, time: Time
    ) -> tuple[np.ndarray, float]:
        tracker = self._tracker
        tracker.advance_frame(frame)
        due = filter_prompts(selection, range(self._next_index, time.index + 1))
        self._next_index = time.index + 1
        if due != Selection():
            tracker.apply_prompts(frame, due)
        tracks = tracker.tracks.items()
        labels = draw_labels({label: track.mask for label, track in tracks}, frame.image.shape)
        return labels, combine_confidences({label: track.confidence for label, track in tracks})


@node(keywords=("instance matte", "object id", "cryptomatte", "isolate"))
def extract_object(
    matte: Matte,
    objects: FrameObjects | None = None,
    *,
    number: Annotated[int, Range(1, MAX_OBJECT_COUNT)],
) -> Matte:
    """Outputs the part of a matte that belongs to one selected object.

    Each pixel belongs to the nearest object, so the mattes of all objects add up to `matte`.

    Args:
        matte: The matte of all objects, from `find-subject`.
        objects: The objects, from `find-subject`.
        number: The object to output. Objects are numbered from 1, in the order of their first
            prompts: by frame, and then as listed.
    """
    if objects is None or objects.confidence is None:
        raise InputError(f"Object {number} was requested, but none is selected. Pass --select.")
    own = select_range(objects.labels, number, number)
    others = select_range(objects.labels, 1, MAX_OBJECT_COUNT) & ~own
    (x, y), (width, height) = objects.margins, get_size(matte)
    region = cv2.compare(measure_distance(own), measure_distance(others), cv2.CMP_LT)
    region = select_range(cv2.resize(region, (width - 2 * x, height - 2 * y)), 128)
    return np.asarray(matte & cv2.copyMakeBorder(region, y, y, x, x, cv2.BORDER_REPLICATE))
