"""Tracks several objects concurrently, and assigns prompts to them."""

from collections.abc import Mapping

import cv2
import numpy as np

from nodeflow import Matte, Prompt, Selection
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.morphology import dilate_mask, measure_coverage, select_components
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.matte.look_ahead.flow import estimate_flow
from nodeflow_nodes.matte.selection.distance import measure_distance
from nodeflow_nodes.matte.selection.segmentation import (
    TrackingFrame,
    draw_prompt,
    segment_box,
    segment_point,
    split_mask,
)
from nodeflow_nodes.matte.selection.track import Track

MAX_OBJECT_COUNT = 127
"""Selected objects have the labels from 1 to this. Excluded ones count down from 255."""

# The overlap, as a fraction of the larger mask, above which a box corrects an existing object.
_MIN_CORRECTION_OVERLAP = 0.3
_OCCUPIED_RADIUS = 20  # Pixels around an object in which it has priority over a more distant one.
_CONTACT_RADIUS = 3  # Pixels. A clicked region this close to an object is a missing part of it.
# The colour histogram similarity above which a prompt is matched to a lost object.
_MIN_SAME_SIMILARITY = 0.7
# A track whose colour similarity to its prompt is below this value has lost its object.
_MAX_DRIFTED_SIMILARITY = 0.5


class ObjectTracker:
    """The objects of one pass over a clip, which may run in either direction.

    Attributes:
        tracks: The objects by label.
    """

    def __init__(self) -> None:
        self.tracks: dict[int, Track] = {}
        self._previous_frame: TrackingFrame | None = None

    def advance_frame(self, frame: TrackingFrame, *, is_cut: bool = False) -> None:
        """Advances every track to `frame`. After a cut, objects are re-identified by colour."""
        previous, self._previous_frame = self._previous_frame, frame
        if not (previous and self.tracks):
            return
        if is_cut or previous.image.shape != frame.image.shape:
            for track in self.tracks.values():
                track.reset_position(frame)
        else:
            greys = convert_to_greyscale(frame.image), convert_to_greyscale(previous.image)
            flow = estimate_flow(*greys, get_size(frame.image))
            for track in self.tracks.values():
                track.predict_position(flow)
        predicted = self._merge_masks(frame)
        for track in self.tracks.values():
            track.update_mask(frame, _find_occupied_region(track.mask, predicted & ~track.mask))

    def set_masks(self, frame: TrackingFrame, masks: Mapping[int, Matte]) -> None:
        """Restarts each object from its known mask. An empty mask ends its track."""
        for label, mask in masks.items():
            if cv2.hasNonZero(mask):
                self.tracks[label] = Track(frame, mask)
            else:
                self.tracks.pop(label, None)

    def apply_prompts(self, frame: TrackingFrame, selection: Selection) -> dict[int, Matte]:
        """Adds or corrects an object for each prompt. Returns the changed masks by label."""
        prompts = [*selection.select, *selection.exclude]
        masks: dict[int, Matte] = {}
        for index, mask in enumerate(self._segment_prompts(frame, prompts)):
            prompt, is_excluded = prompts[index], index >= len(selection.select)
            candidates = [
                label
                for label in self.tracks
                if is_excluded == (label > MAX_OBJECT_COUNT) and label not in masks
            ]
            label = self._find_corrected_label(frame, prompt, mask, candidates)
            if label is None:
                labels = range(255, MAX_OBJECT_COUNT, -1) if is_excluded else range(1, 255)
                label = next(label for label in labels if label not in {*self.tracks, *masks})
            elif prompt.is_point and _are_adjacent(mask, self.tracks[label].mask):
                mask = mask | self.tracks[label].mask
            masks = {other: other_mask & ~mask for other, other_mask in masks.items()}
            masks[label] = mask
        prompted = np.bitwise_or.reduce(list(masks.values()))
        for label, track in self.tracks.items():
            if label not in masks and cv2.hasNonZero(track.mask & prompted):
                masks[label] = track.mask & ~prompted
        self.set_masks(frame, masks)
        return masks

    def _segment_prompts(self, frame: TrackingFrame, prompts: list[Prompt]) -> list[Matte]:
        """Returns a mask for each prompt.

        A point selects the component of the automatic mask under it, which it shares with the other
        points on that component. Elsewhere it selects the region of similar colours around it.
        """
        masks = [draw_prompt(prompt, frame.image.shape) for prompt in prompts]
        point_indices = [index for index, prompt in enumerate(prompts) if prompt.is_point]
        available = frame.automatic & ~dilate_mask(self._merge_masks(frame), 1)
        for index in sorted({*range(len(prompts))} - {*point_indices}):
            masks[index] = segment_box(frame, masks[index])
            available &= ~masks[index]
        seeds = [masks[index] for index in point_indices]
        parts = split_mask(frame, available, seeds)
        for index, seed, part in zip(point_indices, seeds, parts, strict=True):
            is_on_component = cv2.hasNonZero(available & seed)
            masks[index] = (
                select_components(part, seed) if is_on_component else segment_point(frame, seed)
            )
        return masks

    def _find_corrected_label(
        self, frame: TrackingFrame, prompt: Prompt, mask: Matte, labels: list[int]
    ) -> int | None:
        """Returns the label in `labels` whose object matches the prompt's `mask`, or None."""
        for label in labels:
            tracked = self.tracks[label].mask
            overlap = min(measure_coverage(mask, tracked), measure_coverage(tracked, mask))
            is_part = prompt.is_point and _are_adjacent(mask, tracked)
            if is_part or overlap > _MIN_CORRECTION_OVERLAP:
                return label
        for label in labels:
            track = self.tracks[label]
            has_drifted = track.measure_similarity(frame, track.mask) < _MAX_DRIFTED_SIMILARITY
            if has_drifted and track.measure_similarity(frame, mask) > _MIN_SAME_SIMILARITY:
                return label
        return None

    def _merge_masks(self, frame: TrackingFrame) -> Matte:
        merged = np.zeros_like(frame.automatic)
        for track in self.tracks.values():
            merged |= track.mask
        return merged


def draw_labels(masks: Mapping[int, Matte], shape: tuple[int, ...]) -> np.ndarray:
    """Returns the label map of `masks`. Where objects overlap, an excluded one has priority."""
    labels = np.zeros(shape[:2], np.uint8)
    for label in sorted(masks):
        labels[masks[label] > 0] = label
    return labels


def combine_confidences(confidences: Mapping[int, float]) -> float:
    """Returns the lowest of the selected objects' `confidences`, or 1 if none is selected."""
    selected = (value for label, value in confidences.items() if label <= MAX_OBJECT_COUNT)
    return min(selected, default=1.0)


def _find_occupied_region(mask: Matte, others: Matte) -> Matte:
    """Returns the pixels on and around `others` that are nearer to them than to `mask`."""
    if not cv2.hasNonZero(others):
        return others
    own_distance = np.minimum(measure_distance(mask), _OCCUPIED_RADIUS)
    return cv2.compare(measure_distance(others), own_distance, cv2.CMP_LT)


def _are_adjacent(first: Matte, second: Matte) -> bool:
    return cv2.hasNonZero(dilate_mask(first, _CONTACT_RADIUS) & second)
