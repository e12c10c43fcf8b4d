"""Tracks objects through a file, forward and backward from the frames in which they are known."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched

import numpy as np

from nodeflow import Clip, Image, InputError, Matte, ObjectMasks, Selection, node, progress
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.morphology import select_range
from nodeflow_nodes.matte.selection.segmentation import TrackingFrame, refine_mask
from nodeflow_nodes.matte.selection.tracker import (
    ObjectTracker,
    combine_confidences,
    draw_labels,
)
from nodeflow_nodes.shots.types import SINGLE_SHOT, Shots

# Frames that the backward pass decodes at once, because a video can only be decoded forward.
_BLOCK_LENGTH = 60


@node(output="masks", keywords=("cache", "buffer", "mask sequence"))
def collect_masks(masks: Clip[Matte]) -> ObjectMasks:
    """Stores the masks of a whole clip in compressed form, so that they can be read in any order.

    Args:
        masks: The mask of each frame. It becomes object 1.
    """
    collected = ObjectMasks()
    for index, mask in enumerate(masks):
        collected.add_labels(index, mask > 127)
    return collected


@node(output="masks", keywords=("select", "video object segmentation", "mask propagation"))
def track_objects(
    frames: Clip[Image],
    automatic: ObjectMasks,
    guide: Selection | ObjectMasks,
    shots: Shots | None = None,
) -> ObjectMasks:
    """Tracks objects through every frame of a file, from prompts or from masks on keyframes.

    An object is followed forward and backward from each frame in which the guide shows it. Between
    two such frames, the mask from the nearer one is used, unless it is empty.

    Args:
        frames: The downscaled frames.
        automatic: The masks of the automatic cues for the same frames, from `collect_masks`.
        guide: The user's prompts, or coarse masks on some frames from a plugin's method.
        shots: The clip's shots. After a cut, an object is searched for by its colours.
    """
    passes = _Passes(frames, automatic, guide, shots or SINGLE_SHOT)
    passes.run_forward_pass()
    passes.run_backward_pass()
    return passes.result


class _Passes:
    """Computes `result` in a forward pass, and revises it in a backward pass."""

    def __init__(
        self,
        frames: Clip[Image],
        automatic: ObjectMasks,
        guide: Selection | ObjectMasks,
        shots: Shots,
    ) -> None:
        self.result = ObjectMasks()
        self._frames, self._automatic, self._guide = frames, automatic, guide
        self._cuts, self._length = set(shots.cuts), len(automatic.confidences)
        if isinstance(guide, ObjectMasks):
            self._keyframes = set(guide.confidences)
        else:
            self._keyframes = {prompt.frame for prompt in (*guide.select, *guide.exclude)}
        if invalid := sorted(self._keyframes.difference(range(self._length))):
            raise InputError(
                f"'guide' must refer to frames 0 to {self._length - 1}, but has frame {invalid[0]}."
            )
        self._step_count = self._length + max(self._keyframes, default=0)
        # The results of the forward pass: the keyframes of each label, the masks on keyframes,
        # and each label's confidence per frame.
        self._label_keyframes: defaultdict[int, list[int]] = defaultdict(list)
        self._keyframe_masks = ObjectMasks()
        self._confidences: list[dict[int, float]] = []

    def run_forward_pass(self) -> None:
        tracker = ObjectTracker()
        for index, image in enumerate(self._frames):
            frame = self._create_frame(index, image)
            tracker.advance_frame(frame, is_cut=index in self._cuts)
            if index in self._keyframes:
                known_masks = self._apply_guide(tracker, frame, index)
                self._keyframe_masks.add_labels(index, draw_labels(known_masks, image.shape))
                for label in known_masks:
                    self._label_keyframes[label].append(index)
            masks = {label: track.mask for label, track in tracker.tracks.items()}
            self._confidences.append(
                {label: track.confidence for label, track in tracker.tracks.items()}
            )
            self._store_masks(index, masks, image.shape)
            progress(index + 1, self._step_count)

    def run_backward_pass(self) -> None:
        tracker = ObjectTracker()
        next_keyframes: dict[int, int] = {}
        for step, (index, frame) in enumerate(self._iterate_reversed_frames(), self._length):
            tracker.advance_frame(frame, is_cut=index + 1 in self._cuts)
            if (known := self._keyframe_masks.get_labels(index)) is not None:
                labels = [key for key, frames in self._label_keyframes.items() if index in frames]
                tracker.set_masks(frame, {key: select_range(known, key, key) for key in labels})
                next_keyframes |= dict.fromkeys(labels, index)
            masks = _split_labels(self.result.get_labels(index))
            for label, track in tracker.tracks.items():
                distance = next_keyframes[label] - index
                earlier = (frame for frame in self._label_keyframes[label] if frame <= index)
                is_nearer = all(index - frame > distance for frame in earlier)
                if label not in masks or (is_nearer and track.mask.any()):
                    masks[label] = track.mask
                    self._confidences[index][label] = track.confidence
            self._store_masks(index, masks, frame.image.shape)
            progress(step, self._step_count)

    def _apply_guide(
        self, tracker: ObjectTracker, frame: TrackingFrame, index: int
    ) -> dict[int, Matte]:
        """Updates `tracker` from the guide at keyframe `index`. Returns the new masks by label."""
        guide = self._guide
        if isinstance(guide, Selection):
            return tracker.apply_prompts(frame, filter_prompts(guide, range(index, index + 1)))
        masks = {label: np.zeros_like(frame.automatic) for label in tracker.tracks}
        for label, coarse_mask in _split_labels(guide.get_labels(index)).items():
            masks[label] = refine_mask(frame, coarse_mask)
        tracker.set_masks(frame, masks)
        return masks

    def _store_masks(self, index: int, masks: dict[int, Matte], shape: tuple[int, ...]) -> None:
        confidence = combine_confidences(self._confidences[index])
        if isinstance(guide := self._guide, ObjectMasks) and guide.confidences:
            # The plugin's method has information that the tracker lacks, so use its confidence.
            nearest = min(guide.confidences, key=lambda keyframe: abs(keyframe - index))
            confidence = guide.confidences[nearest]
        self.result.add_labels(index, draw_labels(masks, shape), confidence)

    def _iterate_reversed_frames(self) -> Iterator[tuple[int, TrackingFrame]]:
        indices = range(max(self._keyframes, default=-1), -1, -1)
        for block in batched(indices, _BLOCK_LENGTH, strict=False):
            images = {index: self._frames[index] for index in reversed(block)}
            yield from ((index, self._create_frame(index, images[index])) for index in block)

    def _create_frame(self, index: int, image: Image) -> TrackingFrame:
        labels = self._automatic.get_labels(index)
        if labels is None or labels.shape != image.shape[:2]:
            raise InputError(
                f"'automatic' must have a mask of shape {image.shape[:2]} for frame {index}, but "
                f"it has {'none' if labels is None else labels.shape}."
            )
        return TrackingFrame(convert_to_rgb(image), select_range(labels, 1))


def filter_prompts(selection: Selection, frames: range) -> Selection:
    """Returns the prompts of `selection` that are on one of `frames`."""
    return Selection(
        tuple(prompt for prompt in selection.select if prompt.frame in frames),
        tuple(prompt for prompt in selection.exclude if prompt.frame in frames),
    )


def _split_labels(labels: np.ndarray | None) -> dict[int, Matte]:
    """Returns the mask of each object in a label map."""
    if labels is None:
        return {}
    present = np.flatnonzero(np.bincount(labels.ravel())).tolist()
    return {label: select_range(labels, label, label) for label in present if label}
