"""Builds a frame's prior, from look-ahead saliency or from plate differences and people."""

import math
from dataclasses import replace

import cv2
import numpy as np

from nodeflow import Field, Lazy, Matte
from nodeflow_nodes.imaging.morphology import (
    dilate_mask,
    erode_mask,
    measure_coverage,
    select_components,
    select_range,
)
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.cues.state import Observation, ShotState
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.matte.look_ahead.blocks import Saliency
from nodeflow_nodes.people.segmentation import measure_uncertainty

# Lengths are in pixels of the half-size masks, and probabilities range from 0 to 255.
_EXCLUDED_LOG_ODDS = -12.0  # The prior outside the gate, which outweighs any pixel's likelihood.
_GATE_LOG_ODDS = np.linspace(_EXCLUDED_LOG_ODDS, 0, 256, dtype=np.float32)
_LOGITS = np.log((np.arange(256) + 0.5) / (255.5 - np.arange(256))).astype(np.float32)
_MIN_SIGNIFICANT_AREA = 0.002  # The minimum significant area, as a fraction of the frame.

# Scale factors for the plate's log-likelihood ratios. They exceed 1 because the plate's measured
# error rates include the reference cue's errors.
_MATCH_SCALE_BY_SALIENCY, _MATCH_SCALE_BY_PEOPLE, _DIFFERENCE_SCALE = 2.0, 2.5, 1.5
# The log-odds range that remains for the colour model if the plate is unreliable.
_MIN_PLATE_LOG_ODDS = 0.5

# The plate reliability above which a match with the plate can reject a salient region.
_MIN_RELIABILITY_TO_REJECT = 0.7
_MIN_SALIENCY_SUPPORT = 0.15  # The minimum fraction of real foreground that differs from the plate.
# The foreground lies within `_SALIENCY_RADIUS` of the pixels that have at least this saliency.
_MIN_SALIENCY = 60
# The salient region's dilation radius. Optical flow does not resolve thin parts, such as a racket.
_SALIENCY_RADIUS = 10
_MIN_INITIAL_MOTION = 64  # The motion saliency that confirms a difference at the start of a shot.

# The person network is skipped while the plate is within both of these limits.
_MIN_SUFFICIENT_RELIABILITY, _MAX_SUFFICIENT_MISS_RATE = 0.8, 0.025
_CERTAIN_PERSON_PROBABILITY = 245  # The plate's miss rate is measured above this probability.
_PERSON_MARGIN = 5  # Beyond this distance from a person, the network's probability is set to 0.
_LIMB_RADIUS = 7  # At a shot's start, differences within this radius of a person are foreground.
_UNOBSERVED_NETWORK_WEIGHT = 1.8  # The weight of the network's logits where there is no plate.
# Where the plate is observed, the network's weight decreases with its uncertainty.
_UNCERTAINTIES, _OBSERVED_NETWORK_WEIGHTS = (0.12, 0.25), (1.2, 0.45)
# The network misses hair, limbs and held objects, so it overrides only a plate with outliers.
_OUTLIER_RATES, _MIN_OBSERVED_LOGITS = (0.01, 0.04), (-0.5, -3.3)
# Upper bound on the network's logit where the plate is observed, because the network misclassifies
# the gap between an arm and the body as foreground.
_MAX_OBSERVED_LOGIT = 4.5
_MIN_TEXTURE_RELIABILITY = 0.95  # Below this plate reliability, a texture match is inconclusive.
# A person's interior gets additional log odds, because skin may match the background by chance.
_INTERIOR_PROBABILITY, _INTERIOR_RADIUS, _INTERIOR_LOG_ODDS = 250, 10, 4


def is_rejected_by_plate(state: ShotState, observation: Observation, saliency: Saliency) -> bool:
    """Whether the salient region matches a reliable plate, and is therefore background.

    Saliency is relative, so in an empty scene it selects the region with the largest flow error.
    """
    foreground = select_range(resample_image(saliency.probability, state.gate.size), 128)
    support = measure_coverage(observation.difference | observation.occluded, foreground)
    return state.plate_reliability > _MIN_RELIABILITY_TO_REJECT and support < _MIN_SALIENCY_SUPPORT


def build_saliency_prior(
    state: ShotState, observation: Observation, saliency: Saliency
) -> ForegroundPrior:
    """Builds a prior from `saliency`, and weights the plate by its agreement with `saliency`."""
    probability = resample_image(saliency.probability, state.gate.size)
    foreground = select_range(probability, 128)
    ratios = state.measure_plate_ratios(observation, foreground, foreground)
    log_odds = cv2.LUT(probability, _LOGITS)
    allowed = dilate_mask(select_range(probability, _MIN_SALIENCY), _SALIENCY_RADIUS)
    log_odds[allowed == 0] = _EXCLUDED_LOG_ODDS
    return ForegroundPrior(
        resample_image(log_odds, observation.frame_size),
        _compute_plate_limits(ratios, _MATCH_SCALE_BY_SALIENCY),
        labels_unobserved=True,
        difference=observation.difference,
        plate_reliability=state.plate_reliability,
        is_start=state.is_start,
        saliency=saliency,
    )


def select_initial_foreground(
    state: ShotState, observation: Observation, saliency: Lazy[Saliency] | None, *, privacy: bool
) -> Observation:
    """Sets `observation.foreground` for a frame that has no motion history.

    If no person is visible, every difference is foreground. With a person, or with `privacy`, a
    difference may be moved furniture, so it is foreground only if `saliency` shows that it moves.
    """
    people = state.select_people(observation)
    if people is None and not (privacy and state.has_model):
        return replace(observation, foreground=observation.difference | observation.occluded)
    difference = observation.difference
    confirmed = np.zeros_like(difference) if people is None else dilate_mask(people, _LIMB_RADIUS)
    if _is_significant(difference & ~confirmed) and saliency and (result := saliency()):
        moving = select_range(result.probability, 128)
        moving &= select_range(result.motion, _MIN_INITIAL_MOTION)
        confirmed |= dilate_mask(select_range(resample_image(moving, get_size(confirmed)), 128), 2)
    return replace(observation, foreground=difference & confirmed)


def build_change_prior(
    state: ShotState, observation: Observation, current_people: Lazy[Matte] | None, *, privacy: bool
) -> ForegroundPrior:
    """Builds a prior from the gated differences, plus the network if the plate is unreliable."""
    people = state.select_people(observation)

    def find_people() -> Matte | None:
        nonlocal people
        if current_people and state.has_person:
            state.people = current_people()
            people = state.select_people(observation)
        return people

    foreground = observation.foreground
    if not state.has_person:
        # Without a person mask, an occluded region that touches the foreground is foreground.
        foreground = foreground | select_components(observation.occluded, foreground)
    allowed, changes = state.gate.classify_differences(
        observation.difference,
        foreground,
        people,
        find_people,
        accepts_detached=not (privacy and state.has_person),
        rejects_resting=state.is_close_up and people is not None,
    )
    ratios = None
    if people is not None and state.people is not None:
        certain = select_range(
            resample_image(state.people, state.gate.size), _CERTAIN_PERSON_PROBABILITY
        )
        ratios = state.measure_plate_ratios(observation, people & certain, people)
    unresolved = (
        changes.outdated | changes.rejected | (dilate_mask(foreground, 2) & ~observation.observed)
    )
    needs_people = (
        state.is_tracking_start
        or state.plate_reliability < _MIN_SUFFICIENT_RELIABILITY
        or state.miss_rate > _MAX_SUFFICIENT_MISS_RATE
        or _is_significant(unresolved)
    )
    prior = ForegroundPrior(
        resample_image(cv2.LUT(allowed, _GATE_LOG_ODDS), observation.frame_size),
        (-math.inf, math.inf),
        labels_unobserved=False,
        difference=observation.difference,
        plate_reliability=state.plate_reliability,
        is_start=state.is_start,
        changes=changes,
        requests_people=needs_people,
    )
    if not (needs_people and ratios) or people is None or state.people is None:
        return replace(prior, labels_unobserved=state.has_person)
    probability = state.people & resample_image(
        dilate_mask(people, _PERSON_MARGIN), observation.frame_size
    )
    return replace(
        prior,
        log_odds=prior.log_odds + _compute_people_log_odds(probability, observation, state),
        plate_limits=_compute_plate_limits(ratios, _MATCH_SCALE_BY_PEOPLE),
        labels_unobserved=True,
        people=probability,
    )


def _compute_people_log_odds(
    probability: Matte, observation: Observation, state: ShotState
) -> Field:
    weight = np.interp(measure_uncertainty(probability), _UNCERTAINTIES, _OBSERVED_NETWORK_WEIGHTS)
    min_logit = np.interp(state.outlier_rate, _OUTLIER_RATES, _MIN_OBSERVED_LOGITS)
    observed_logits = (weight * _LOGITS.clip(min_logit, _MAX_OBSERVED_LOGIT)).astype(np.float32)
    log_odds = cv2.LUT(probability, _UNOBSERVED_NETWORK_WEIGHT * _LOGITS)
    observed = select_range(resample_image(observation.observed, observation.frame_size), 128)
    cv2.copyTo(cv2.LUT(probability, observed_logits), observed, log_odds)
    interior = erode_mask(select_range(probability, _INTERIOR_PROBABILITY), _INTERIOR_RADIUS)
    log_odds[interior > 0] += _INTERIOR_LOG_ODDS
    if state.plate_reliability > _MIN_TEXTURE_RELIABILITY:
        # A texture match overrides false positives of the network, such as a lamp behind a head.
        is_background = (
            resample_image(observation.find_matching_texture(), observation.frame_size) > 127
        )
        np.minimum(log_odds, 0, out=log_odds, where=is_background)
    return log_odds


def _compute_plate_limits(ratios: tuple[float, float], match_scale: float) -> tuple[float, float]:
    match, difference = ratios
    low, high = match_scale * match, _DIFFERENCE_SCALE * difference
    return low - _MIN_PLATE_LOG_ODDS, high + _MIN_PLATE_LOG_ODDS


def _is_significant(mask: Matte) -> bool:
    return cv2.countNonZero(mask) > _MIN_SIGNIFICANT_AREA * mask.size
