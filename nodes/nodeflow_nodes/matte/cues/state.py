"""Estimates the reliability of the plate and of the person network over the frames of a shot."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from nodeflow import Matte, Plate, Pose
from nodeflow_nodes.imaging.morphology import (
    dilate_mask,
    erode_mask,
    measure_coverage,
    select_components,
    select_range,
)
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.cues.gate import ChangeGate
from nodeflow_nodes.matte.cues.instances import find_instances
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood
from nodeflow_nodes.people.segmentation import has_person, is_close_up
from nodeflow_nodes.shots.fades import BLACK_LEVEL
from nodeflow_nodes.shots.types import Shot

# Lengths are in pixels of the half-size masks, and probabilities range from 0 to 255.
_START_FRAME_COUNT = 2  # Frames without feedback, at the start of a shot or after a tracking loss.
_SMOOTHING_RATE = 0.2  # The weight of the newest frame in a running average.
# The noise variance that halves the plate's reliability. It is below 60 for a well-aligned plate.
_NOISE_AT_HALF_RELIABILITY = 160
# The plate's reliability is halved if this fraction of the background differs from the plate.
_OUTLIERS_AT_HALF_RELIABILITY = 0.2
_FOREGROUND_MARGIN = 4  # The reliability measurement excludes this margin around the last mask.
_SURROUND_RADIUS = 16  # The outlier rate is measured within this distance of the foreground.
_MIN_MISS_RATE, _MIN_OUTLIER_RATE = 0.01, 0.005  # Lower bounds keep the likelihood ratios finite.
_PATCH_RADIUS = 3  # The radius of a patch whose texture is compared with the plate.
# A textured patch's minimum contrast, in intensity levels. It far exceeds the noise tolerance.
_MIN_PATCH_CONTRAST = 24
# Hysteresis thresholds on the close-up rate, for entering and for remaining in the close-up state.
_CLOSE_UP_THRESHOLDS = 0.5, 0.005
_MIN_PERSON_SUPPORT = 0.6  # The fraction of a person that must differ from the plate.
_PERSON_MARGIN = 3  # This margin adds a person's soft boundary to the uncertainty measurement.
_CERTAIN_PERSON_PROBABILITY = 240  # The minimum probability of a pixel that counts as certain.
_MIN_NEW_PERSON_CERTAINTY = 0.7  # The minimum fraction of certain pixels in an additional person.
_STILL_PERSON_RATE = 0.35  # The weight of the newest probability where the frame has not changed.
# The window around a changed pixel in which the newest person probability has a higher weight.
_CHANGE_BLUR_SIZE = 7, 7


@dataclass(frozen=True, eq=False)
class Observation:
    """Half-size masks of one frame.

    Attributes:
        difference: The observed plate pixels that the frame does not match.
        observed: The pixels at which the plate shows the real background.
        occluded: The pixels at which the foreground occluded the background in every keyframe.
        image: The frame's grey intensities.
        foreground: The foreground mask of the frame that is fed back.
        frame_size: The (width, height) of the frame before halving.
    """

    difference: Matte
    observed: Matte
    occluded: Matte
    image: np.ndarray
    foreground: Matte
    frame_size: tuple[int, int]

    @classmethod
    def from_likelihood(
        cls, likelihood: BackgroundLikelihood, half_grey: np.ndarray, foreground: Matte, shot: Shot
    ) -> Self:
        size = get_size(foreground)
        visibility = cv2.resize(likelihood.plate.known, size, interpolation=cv2.INTER_NEAREST_EXACT)
        observed = select_range(visibility, Plate.SEEN)
        occluded = select_range(visibility, Plate.COVERED, Plate.COVERED)
        difference = select_range(cv2.medianBlur(resample_image(likelihood.outliers, size), 3), 128)
        difference &= observed & ~shot.layout.draw_overlays(foreground.shape)
        return cls(
            difference, observed, occluded, half_grey, foreground, get_size(likelihood.image)
        )

    def find_matching_texture(self) -> Matte:
        """Returns the textured patches that fully match the plate, which is unlikely by chance."""
        matching = self.observed & ~self.difference
        contrast = dilate_mask(self.image, _PATCH_RADIUS) - erode_mask(self.image, _PATCH_RADIUS)
        centres = erode_mask(matching, _PATCH_RADIUS) & select_range(contrast, _MIN_PATCH_CONTRAST)
        return np.asarray(matching & dilate_mask(centres, _PATCH_RADIUS))


class ShotState:
    """Running statistics of the current shot.

    Attributes:
        is_close_up: Whether the shot is framed like a video call.
        has_person: Whether the foreground is or was a person.
        people: The smoothed person probability of the current frame, if it has one.
    """

    def __init__(self, shot: Shot, half_grey: np.ndarray, pose: Pose) -> None:
        self.shot = shot
        self.gate = ChangeGate(half_grey, pose)
        self.is_close_up = self.has_person = False
        self.people: Matte | None = None
        self._rates: dict[str, float] = {}
        self._lit_frame_count = self._tracked_frame_count = 0

    @property
    def is_start(self) -> bool:
        """Whether no frame of this shot has been fed back yet."""
        return self._lit_frame_count <= _START_FRAME_COUNT

    @property
    def is_tracking_start(self) -> bool:
        """Whether no frame has been fed back since camera tracking was last lost."""
        return self._tracked_frame_count <= _START_FRAME_COUNT

    @property
    def has_model(self) -> bool:
        return "close_up" in self._rates

    @property
    def plate_reliability(self) -> float:
        """The quality of the plate's match with the background, from 0 to 1."""
        return self._rates.get("plate", 0)

    @property
    def miss_rate(self) -> float:
        """The fraction of the foreground that matches the plate: the false negative rate."""
        return self._rates.get("miss", 0)

    @property
    def outlier_rate(self) -> float:
        """The fraction of the background near the foreground that differs from the plate."""
        return self._rates.get("outlier", 0)

    def advance_frame(self, half_grey: np.ndarray, pose: Pose, people: Matte | None) -> None:
        """Updates the state for a new frame. `people` is None if the network did not run on it."""
        self.gate.advance_frame(half_grey, pose)
        is_lit = cv2.hasNonZero(select_range(half_grey, BLACK_LEVEL + 1))
        self._lit_frame_count = self._lit_frame_count + 1 if is_lit else 0
        self._tracked_frame_count = self._tracked_frame_count + 1 if pose.confidence else 0
        if self._tracked_frame_count == 1:  # Discard the reliability measured without tracking.
            self._rates.pop("plate", None)
        if people is not None:
            rate = self._update_rate("close_up", is_close_up(people))
            self.is_close_up = rate > _CLOSE_UP_THRESHOLDS[self.is_close_up]
        if people is not None and self.people is not None and self.people.shape == people.shape:
            # The probability is averaged over time, except near pixels that have just changed.
            changed = cv2.blur(select_range(self.gate.unchanged_counts, 0, 0), _CHANGE_BLUR_SIZE)
            weights = (
                resample_image(changed, get_size(people)) / np.float32(128) + _STILL_PERSON_RATE
            )
            weights = np.minimum(weights, 1)
            people = cv2.blendLinear(people, self.people, weights, 1 - weights)
        self.people = people

    def update_plate_reliability(self, observation: Observation, noise_variance: float) -> None:
        """Updates `plate_reliability` from the noise, the outliers and the unobserved area."""
        background = ~dilate_mask(observation.foreground, _FOREGROUND_MARGIN)
        reliability = measure_coverage(observation.observed | observation.occluded, background)
        reliability /= 1 + (noise_variance / _NOISE_AT_HALF_RELIABILITY) ** 2
        if not self.is_tracking_start:
            outliers = measure_coverage(observation.difference, background)
            reliability /= 1 + (outliers / _OUTLIERS_AT_HALF_RELIABILITY) ** 2
        self._update_rate("plate", reliability)

    def measure_plate_ratios(
        self, observation: Observation, core: Matte, extent: Matte
    ) -> tuple[float, float]:
        """Returns the log-likelihood ratios of a match with the plate, and of a difference from it.

        They are computed from the plate's error rates against a reference cue, which labels `core`
        as foreground and everything outside `extent` as background.
        """
        inside = erode_mask(core, 1) & observation.observed
        outside = (
            dilate_mask(extent, _SURROUND_RADIUS) & ~dilate_mask(extent, 2) & observation.observed
        )
        miss = self._update_rate("miss", measure_coverage(~observation.difference, inside))
        outlier = self._update_rate("outlier", measure_coverage(observation.difference, outside))
        miss, outlier = miss + _MIN_MISS_RATE, outlier + _MIN_OUTLIER_RATE
        return math.log(miss / max(1 - outlier, miss)), math.log(max(1 - miss, outlier) / outlier)

    def select_people(self, observation: Observation) -> Matte | None:
        """Returns the half-size mask of the foreground people, or None if none is detected."""
        if self.people is None:
            return None
        probability = resample_image(self.people, self.gate.size)
        unmatched = observation.difference | ~observation.observed
        # Keep a region that was foreground, or that is certain and does not match the plate.
        likely = select_range(probability, 128)
        certain = select_range(probability, _CERTAIN_PERSON_PROBABILITY)
        people = select_components(likely, observation.foreground & unmatched)
        new_regions = select_components(likely & ~people, erode_mask(certain & unmatched, 2))
        for candidate in find_instances(new_regions):
            # In a close-up, additional detections are usually objects that resemble a head.
            needs_confirmation = self.is_close_up and cv2.hasNonZero(observation.foreground)
            is_certain = measure_coverage(certain, candidate.mask) > _MIN_NEW_PERSON_CERTAINTY
            if is_certain or not needs_confirmation:
                people |= candidate.mask
        self.has_person |= self.is_close_up or (
            measure_coverage(observation.difference | observation.occluded, people)
            > _MIN_PERSON_SUPPORT
            and has_person(probability & dilate_mask(people, _PERSON_MARGIN))
        )
        # Except in a close-up, the result needs a non-empty mask and some observed plate pixels.
        is_valid = self.is_close_up or all(map(cv2.hasNonZero, (people, observation.observed)))
        return people if self.has_person and is_valid else None

    def _update_rate(self, name: str, value: float) -> float:
        average = self._rates.get(name, value)
        self._rates[name] = float(average + _SMOOTHING_RATE * (value - average))
        return self._rates[name]
