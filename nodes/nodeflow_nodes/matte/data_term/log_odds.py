"""Combines the background likelihood, the colour model and the priors by Bayes' rule."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Field, Matte, Plate, Range, kernel, node
from nodeflow_nodes.imaging.histogram import compute_weighted_histogram, estimate_density
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood, ColourModel

_OBSERVED, _UNOBSERVED = Plate.SEEN, Plate.UNSEEN
_MAX_LOG_ODDS = 8  # The limit of a single pixel's log-likelihood ratio.
_MAX_COLOUR_RATIO = np.float32(8)  # The limit of the likelihood ratio where there is no plate.
# The odds of an unobserved pixel: effectively 0, but with a finite logarithm.
_UNOBSERVED_ODDS = np.float32(1e-30)
# The background odds of an occluded plate pixel, once the foreground is mobile.
_OCCLUDED_BACKGROUND_ODDS = 0.2
# Added to the outlier fraction, to keep the background density above 0.
_MIN_OUTLIER_FRACTION = 0.0005
_TEMPORAL_BLUR_SIZE = 15, 15  # Pixels. The blur allows for motion since the previous mask.
# The log odds outside and inside the previous mask, per unit of `steadiness`.
_TEMPORAL_OUTSIDE_LOG_ODDS, _TEMPORAL_INSIDE_LOG_ODDS = -0.2, 1.2
_SENSITIVITY_LOG_ODDS = 4  # Log odds per unit of `sensitivity`: half of `_MAX_LOG_ODDS`.


@node(output="data_term", keywords=("unary", "posterior", "bayes"))
def compute_data_term(
    likelihood: BackgroundLikelihood,
    memory: ColourModel,
    prior: Matte | None = None,
    cues: ForegroundPrior | None = None,
    *,
    steadiness: Annotated[float, Range(0, 5)] = 1,
    trust: Annotated[float, Range(0, 20)] = 4,
    sensitivity: Annotated[float, Range(-1, 1)] = 0,
) -> Field:
    """Computes the per-pixel log odds of foreground against background.

    This replaces equations 6 to 8 with `log(p_foreground(I) / (p_plate(I) + e p_background(I)))`,
    where e is the plate's outlier fraction, so the background histogram has more weight where the
    plate is unreliable. A pixel that is occluded in the plate is foreground, unless the foreground
    is mobile and the pixel has a background colour. An unobserved pixel is background, so that
    unknown background never leaks into the matte.

    Args:
        likelihood: The background likelihood, from `compare_to_plate`.
        memory: The colour model and the previous mask, from `remember_subject`.
        prior: An external foreground probability of any size, such as a neural network's.
        cues: The other cues and the limits of the plate's log odds, from `weigh_cues`.
        steadiness: The weight of the previous mask, which reduces flicker.
        trust: The log odds that `prior` adds where it is 255, and subtracts where it is 0.
        sensitivity: Positive values count weaker evidence as subject, and negative values require
            stronger evidence.
    """
    visibility = likelihood.plate.known
    limits = cues.plate_limits if cues else (-np.inf, np.inf)
    min_odds, max_odds = np.exp(np.clip(limits, -_MAX_LOG_ODDS, _MAX_LOG_ODDS), dtype=np.float32)
    log_prior = cues.log_odds if cues else np.zeros(visibility.shape, np.float32)
    if prior is not None:
        resized_prior = cv2.resize(prior, visibility.shape[::-1])
        log_prior = _add_log_prior(log_prior, resized_prior, -trust, trust)
    if memory.stroke_log_odds is not None:
        log_prior = log_prior + memory.stroke_log_odds.take(likelihood.bins)
    if cues is not None and cues.is_start:
        foreground_density, background_density = _bootstrap_densities(likelihood, log_prior)
    else:
        foreground_density = memory.foreground_density
        background_density = memory.background_density
    odds = _compute_odds(
        likelihood.density.ravel(),
        likelihood.bins.ravel(),
        visibility.ravel(),
        foreground_density,
        background_density,
        np.float32(_MIN_OUTLIER_FRACTION + memory.outlier_fraction),
        np.float32(_OCCLUDED_BACKGROUND_ODDS * memory.is_mobile),
        min_odds,
        max_odds,
        bool(cues and cues.labels_unobserved),
    )
    return _add_log_prior(
        cv2.add(cv2.log(odds.reshape(visibility.shape)), log_prior),
        cv2.blur(memory.mask, _TEMPORAL_BLUR_SIZE),
        _TEMPORAL_OUTSIDE_LOG_ODDS * steadiness + _SENSITIVITY_LOG_ODDS * sensitivity,
        _TEMPORAL_INSIDE_LOG_ODDS * steadiness + _SENSITIVITY_LOG_ODDS * sensitivity,
    )


def _bootstrap_densities(
    likelihood: BackgroundLikelihood, log_prior: Field
) -> tuple[np.ndarray, np.ndarray]:
    """Estimates the foreground and background colour densities from the first frame of a shot."""
    is_outlier = (likelihood.outliers & likelihood.plate.known) == _OBSERVED
    foreground = (log_prior + 2 * is_outlier > 1) * np.uint8(255)
    foreground_counts = compute_weighted_histogram(likelihood.bins, erode_mask(foreground, 1))
    background_counts = compute_weighted_histogram(likelihood.bins, ~dilate_mask(foreground, 2))
    return (
        estimate_density(foreground_counts, likelihood.novel_density),
        estimate_density(background_counts, likelihood.novel_density),
    )


def _add_log_prior(log_odds: Field, probability: Matte, outside: float, inside: float) -> Field:
    """Adds a term that is linear in `probability`, from `outside` at 0 to `inside` at 255."""
    slope = (inside - outside) / 255
    return cv2.addWeighted(log_odds, 1, probability, slope, outside, dtype=cv2.CV_32F)


@kernel
def _compute_odds(
    plate_density: np.ndarray,
    bins: np.ndarray,
    visibility: np.ndarray,
    foreground_density: np.ndarray,
    background_density: np.ndarray,
    outlier_fraction: np.float32,
    occluded_prior: np.float32,
    min_odds: np.float32,
    max_odds: np.float32,
    labels_unobserved: bool,
) -> np.ndarray:
    """Returns the likelihood ratio of foreground to background for the flattened pixels."""
    odds = np.empty(len(visibility), np.float32)
    for n in range(len(odds)):
        histogram_density = background_density[bins[n]]
        total_density = (
            plate_density[n] + outlier_fraction * histogram_density
            if visibility[n] == _OBSERVED
            else occluded_prior * histogram_density
        )
        if labels_unobserved and visibility[n] != _OBSERVED:
            ratio = foreground_density[bins[n]] / histogram_density
            odds[n] = max(np.float32(1) / _MAX_COLOUR_RATIO, min(ratio, _MAX_COLOUR_RATIO))
        else:
            ratio = max(min_odds, min(foreground_density[bins[n]] / total_density, max_odds))
            odds[n] = _UNOBSERVED_ODDS if visibility[n] == _UNOBSERVED else ratio
    return odds
