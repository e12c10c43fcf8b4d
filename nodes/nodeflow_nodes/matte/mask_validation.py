"""Estimates the confidence of a mask, and clears or erodes the mask if the confidence is low."""

from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import Matte, Plate, Pose, Range, Time, flag_frame, node
from nodeflow_nodes.imaging.morphology import erode_mask, select_range
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.matte.look_ahead.blocks import Saliency
from nodeflow_nodes.matte.selection.objects import FrameObjects
from nodeflow_nodes.people.segmentation import measure_uncertainty
from nodeflow_nodes.shots.types import Shot

MIN_CONFIDENCE = 0.5
"""A frame with a lower confidence is reported as unreliable."""

_SMOOTHING_RATE = 0.25  # The weight of the newest frame in the confidence.
_MAX_EROSION_FRACTION = 0.03  # In frame heights: the `privacy` erosion at a confidence of 0.
_MIN_MOTION_SALIENCY = 90  # Out of 255: the threshold that converts the motion cue to a mask.

_CAUSE_NO_PLATE = (
    "Camera tracking was lost or the background does not match the frame, so the matte may omit "
    "the subject or include background. Keep the camera in one position, and pass a pan over the "
    "empty scene as --background."
)
_CAUSE_DISAGREEMENT = (
    "The masks from motion, the person model and background subtraction are inconsistent, so the "
    "matte may omit the subject or include background. Typical causes are water, smoke, crowds and "
    "objects close to a travelling camera. Pass a box around the subject as --select, or a pan "
    "over the empty scene as --background."
)
_CAUSE_UNCERTAIN_OBJECT = (
    "A selected object is hidden, was lost or resembles its surroundings, so the matte may omit it "
    "or include background. Pass a box around it in one of these frames as another --select."
)
_CAUSE_UNCERTAIN_PERSON = (
    "The person model has low confidence and the background behind the person is unknown, so the "
    "matte may omit the subject or include background. Improve the lighting, or pass an image of "
    "the empty scene as --background."
)


class ValidatedMask(NamedTuple):
    mask: Matte
    confidence: float
    plate_reliability: float


@node(keywords=("confidence", "quality check", "privacy"))
class ValidateMask:
    """Estimates a mask's confidence from its overlap with independent cues, and flags low values.

    The confidence ranges from 0 to 1, and a frame below 0.5 is reported as unreliable. If the plate
    is the only cue, the mask is cleared while camera tracking is lost or the mask exceeds
    `largest`, so that an effect that hides the background then hides the whole frame.

    Args:
        mask: The foreground mask.
        plate: The frame's background.
        pose: The frame's camera pose.
        prior: The cues from which the mask was computed.
        shot: The frame's shot. Black frames and fades are not reported.
        objects: The tracked objects. Selected ones replace the mask, with their own confidence,
            and excluded ones are removed from it.
        external: A matte that is used instead of the mask, whose confidence is therefore 1.
        largest: The maximum area of the mask, as a percentage of the plate's known area.
        privacy: Erode the mask as the confidence decreases, so that less background can leak.
    """

    def __init__(self) -> None:
        self._smoothed_agreement: float | None = None

    def __call__(
        self,
        mask: Matte,
        plate: Plate,
        pose: Pose,
        time: Time,
        prior: ForegroundPrior | None = None,
        shot: Shot | None = None,
        objects: FrameObjects | None = None,
        external: Matte | None = None,
        *,
        largest: Annotated[float, Range(1, 100)] = 85,
        privacy: bool = False,
    ) -> ValidatedMask:
        known_area = cv2.countNonZero(plate.known)
        plate_reliability = prior.plate_reliability if prior else known_area / mask.size
        if external is not None:
            return ValidatedMask(mask, 1.0, plate_reliability)
        if objects and objects.confidence is not None:
            confidence, cause = objects.confidence, _CAUSE_UNCERTAIN_OBJECT
        elif prior and prior.saliency:
            agreement = _measure_saliency_agreement(mask, prior, prior.saliency)
            confidence, cause = self._smooth_agreement(agreement), _CAUSE_DISAGREEMENT
        elif prior and prior.people is not None:
            agreement = _measure_people_agreement(mask, prior, prior.people)
            confidence, cause = self._smooth_agreement(agreement), _CAUSE_UNCERTAIN_PERSON
        else:
            confidence, cause, self._smoothed_agreement = plate_reliability, _CAUSE_NO_PLATE, None
            if not pose.confidence or cv2.countNonZero(mask) > known_area * largest / 100:
                confidence, mask = 0.0, np.zeros_like(mask)
        if objects:
            mask = objects.select_mask(mask)
        if confidence < MIN_CONFIDENCE:
            if not (shot and shot.is_dark(time.index)):
                flag_frame(time.index, cause)
            if privacy:
                strength = 1 - confidence / MIN_CONFIDENCE
                mask = erode_mask(mask, 1 + round(strength * _MAX_EROSION_FRACTION * len(mask)))
        return ValidatedMask(mask, confidence, plate_reliability)

    def _smooth_agreement(self, agreement: float) -> float:
        previous = agreement if self._smoothed_agreement is None else self._smoothed_agreement
        self._smoothed_agreement = previous + _SMOOTHING_RATE * (agreement - previous)
        return self._smoothed_agreement


def _measure_iou(first: Matte, second: Matte) -> float:
    """Returns the intersection over union of two masks, or 1 if both are empty."""
    union_area = cv2.countNonZero(first | second)
    return cv2.countNonZero(first & second) / union_area if union_area else 1.0


def _measure_saliency_agreement(mask: Matte, prior: ForegroundPrior, saliency: Saliency) -> float:
    """Returns the mean IoU of `mask` with the two cues that match it best."""
    size = get_size(prior.difference)
    foreground = select_range(resample_image(mask, size), 128)
    motion = select_range(resample_image(saliency.motion, size), _MIN_MOTION_SALIENCY)
    cues = [prior.difference, motion]
    if saliency.people is not None:
        cues.append(select_range(resample_image(saliency.people, size), 128))
    ious = sorted(_measure_iou(foreground, cue) for cue in cues)
    return float(np.mean(ious[-2:]))


def _measure_people_agreement(mask: Matte, prior: ForegroundPrior, people: Matte) -> float:
    """Returns the higher reliability-weighted IoU of `mask`, with the network or with the plate."""
    if not cv2.hasNonZero(mask):  # Only the plate can confirm that the frame has no foreground.
        return prior.plate_reliability
    certainty = 1 - min(1, measure_uncertainty(people) / 2)
    network_agreement = certainty * _measure_iou(mask, select_range(people, 128))
    foreground = select_range(resample_image(mask, get_size(prior.difference)), 128)
    plate_agreement = prior.plate_reliability * _measure_iou(foreground, prior.difference)
    return max(network_agreement, plate_agreement)
