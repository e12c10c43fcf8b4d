"""Keeps nearby frames, and their flow from the current frame, as sources of occluded background."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from nodeflow import Clip, Image, LazyRange, Matte, Plate, Time, node
from nodeflow_nodes.effects.alignment import compose_flows, estimate_background_flow
from nodeflow_nodes.effects.clean_plate import MatchedCleanPlate
from nodeflow_nodes.effects.hole_filling import (
    MIN_CONTRIBUTION,
    Patch,
    Reference,
    compute_flow_size,
)
from nodeflow_nodes.effects.removal_mask import detect_changes, select_attached_changes
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_greyscale, convert_to_rgb
from nodeflow_nodes.imaging.morphology import dilate_mask, find_bounding_box, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.shots.types import Shot

# The maximum age of a reference, in frames. Older references have too much drift and parallax.
_MAX_AGE = 48
_REFERENCES_PER_OCTAVE = 2  # The number of references between any age and twice that age.
_LOOK_AHEAD_LENGTH = 48  # The maximum number of frames used to fill the first frame of a shot.
# The margin around the matte, in frame heights, that covers matte errors and motion blur.
_OCCLUSION_MARGIN = 0.025


@dataclass(frozen=True, eq=False)
class MaskedFrame:
    """An RGB frame, and a downscaled mask of the pixels that do not show the background."""

    image: Image
    occluded_mask: Matte


@dataclass(frozen=True, eq=False)
class References:
    """The reference frames for the current frame's background, ordered by temporal distance."""

    frames: tuple[Reference, ...]


@node(output="frame", keywords=("occlusion", "shadow", "object removal"))
def mask_occlusions(image: Image, matte: Matte, plate: Plate) -> MaskedFrame:
    """Marks the pixels of a frame that the foreground or its shadow covers.

    Args:
        image: The frame.
        matte: The foreground matte.
        plate: The clean plate, against which shadows are detected.
    """
    clean_plate = MatchedCleanPlate(image, matte, plate, None)
    margin = _OCCLUSION_MARGIN * len(clean_plate.frame_proxy)
    mask = dilate_disc(clean_plate.foreground_mask, margin)
    change_mask = detect_changes(clean_plate, mask)
    attached_mask = select_attached_changes(change_mask, mask)
    # A detached shadow is not removed, but it must not be copied into another frame either.
    detached_mask = dilate_mask(cv2.medianBlur(change_mask, 3), 1)
    mask |= dilate_disc(attached_mask | detached_mask, margin / 2)
    mask = select_range(resample_image(mask, compute_flow_size(image)), 128)
    return MaskedFrame(convert_to_rgb(image), mask)


@node(output="frame", keywords=("look-ahead", "video inpainting", "object removal"))
def complete_first_frame(frames: Clip[MaskedFrame]) -> MaskedFrame:
    """Fills the occluded pixels of a clip's first frame from the frames that follow it.

    Args:
        frames: From `mask_occlusions`. At most 48 frames are read.
    """
    iterator = iter(frames)
    first = previous = next(iterator)
    if not (box := find_bounding_box(resample_image(first.occluded_mask, get_size(first.image)))):
        return first
    patch = Patch(first.image, first.occluded_mask, box)
    flow = np.zeros((*first.occluded_mask.shape, 2), np.float32)
    for distance, frame in zip(range(1, _LOOK_AHEAD_LENGTH), iterator, strict=False):
        if get_size(frame.image) != get_size(first.image):
            break
        flow, previous = compose_flows(flow, _estimate_flow(previous, frame)), frame
        reference = Reference(frame.image, frame.occluded_mask, flow)
        is_candidate = _is_retained(distance, distance)
        if is_candidate and patch.measure_contribution(reference) > MIN_CONTRIBUTION:
            patch.fill_holes_from_reference(reference)
        if patch.is_complete:
            break
    return MaskedFrame(patch.render_frame(), patch.get_unfilled_mask())


@node(
    output="references",
    preroll=_MAX_AGE,
    keywords=("video inpainting", "optical flow", "object removal"),
)
class TrackReferences:
    """Keeps about ten of the last 48 frames, and the background's flow to each of them.

    Args:
        frame: From `mask_occlusions`.
        first_frame: From `complete_first_frame`. For a file, it supplies the background that is
            occluded at the start of a shot.
        shot: The frame's shot. No reference crosses a cut.
    """

    def __init__(self) -> None:
        self._references: dict[int, Reference] = {}
        self._previous: MaskedFrame | None = None
        self._number = 0  # A sequence number. Unlike the frame index, it has no gaps in a live run.

    def __call__(
        self,
        frame: MaskedFrame,
        time: Time,
        first_frame: LazyRange[MaskedFrame] | None = None,
        shot: Shot | None = None,
    ) -> References:
        shot, previous, source = shot or Shot(), self._previous, frame
        if time.index == shot.start or not previous or previous.image.shape != frame.image.shape:
            self._references, self._number = {}, time.index - shot.start
        else:
            flow = _estimate_flow(frame, previous)
            self._number += 1
            self._references = {
                number: replace(reference, flow=compose_flows(flow, reference.flow))
                for number, reference in self._references.items()
                if _is_retained(number, self._number - number)
            }
        end = time.timeline.end(shot.stop)
        is_occluded = cv2.hasNonZero(frame.occluded_mask)
        if first_frame and time.index == shot.start and time.can_look_ahead and end and is_occluded:
            source = first_frame(range(shot.start, min(end, shot.start + _LOOK_AHEAD_LENGTH)))
        zero_flow = np.zeros((*frame.occluded_mask.shape, 2), np.float32)
        current = Reference(source.image, source.occluded_mask, zero_flow)
        earlier = tuple(reversed(self._references.values()))
        self._references[self._number], self._previous = current, frame
        return References(earlier if source is frame else (current,))


def _is_retained(number: int, age: int) -> bool:
    """Whether to keep frame `number`. The stride is a power of 2 that increases with `age`."""
    stride = 1 << max((age // _REFERENCES_PER_OCTAVE).bit_length() - 1, 0)
    return age <= _MAX_AGE and number % stride == 0


def _estimate_flow(source: MaskedFrame, target: MaskedFrame) -> np.ndarray:
    size = get_size(source.occluded_mask)
    source_grey, target_grey = (
        resample_image(convert_to_greyscale(f.image), size) for f in (source, target)
    )
    occluded_mask = source.occluded_mask | target.occluded_mask
    return estimate_background_flow(source_grey, target_grey, occluded_mask)
