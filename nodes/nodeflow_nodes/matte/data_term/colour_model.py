"""Running colour histograms of the foreground and the background."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Matte, Plate, Previous, Range, node
from nodeflow_nodes.imaging.histogram import (
    BIN_COUNT,
    compute_bins,
    compute_histogram,
    compute_weighted_histogram,
    estimate_density,
    estimate_novel_density,
)
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask
from nodeflow_nodes.matte.cues.types import ForegroundPrior
from nodeflow_nodes.matte.data_term.types import BackgroundLikelihood, ColourModel
from nodeflow_nodes.matte.scribbles import ScribbleSamples

_UPDATE_INTERVAL = 2  # Frames between updates of the histograms, which change slowly.
_INITIAL_OUTLIER_FRACTION = 0.01
# The histogram weight, out of 255, of a foreground pixel that also matches the plate.
_AMBIGUOUS_WEIGHT = 255 // 3
_PEAK_AREA_DECAY = 0.99  # The factor by which the peak foreground areas decay per update.
# The log odds of a background stroke's colour, which outweigh the plate and all other cues.
_SUBTRACTED_LOG_ODDS = np.float32(-20)
# The ratio of a stroke colour's density to the novel density at which its log odds are halved.
_SUBTRACTED_DENSITY_RATIO = 20


@node(output="memory", preroll=32, keywords=("colour model", "color histogram", "appearance"))
class RememberSubject:
    """Estimates foreground and background colour histograms from the masks of earlier frames.

    Histograms replace the Gaussian mixtures of equations 4 and 5: `h += rate (h_frame - h)`. A
    foreground pixel that also matches the plate has a lower weight, so that a misclassified shadow
    does not reinforce itself.

    Args:
        plate: The background. Its colours initialize the background histogram.
        mask: The foreground mask of an earlier frame.
        likelihood: The background likelihood of an earlier frame.
        scribbled: User-labelled colours. Added ones always make up half of the foreground density.
            Subtracted ones count against the foreground, unless they were also added.
        prior: The cues of an earlier frame. If they labelled the pixels that are missing from
            the plate, those pixels are sampled too.
        rate: The weight of the newest frame in the running average.
    """

    def __init__(self) -> None:
        self._foreground_counts, self._background_counts = np.zeros((2, BIN_COUNT), np.float32)
        self._model: ColourModel | None = None
        self._mask_count = 0
        self._outlier_fraction = _INITIAL_OUTLIER_FRACTION
        # Decaying maxima of the foreground's area on observed and on occluded plate pixels.
        self._peak_observed_area = self._peak_occluded_area = 0.0

    def __call__(
        self,
        plate: Plate,
        mask: Previous[Matte],
        likelihood: Previous[BackgroundLikelihood],
        scribbled: ScribbleSamples | None = None,
        prior: Previous[ForegroundPrior] = None,
        *,
        rate: Annotated[float, Range(0.001, 1)] = 0.25,
    ) -> ColourModel:
        if self._model is None:
            bins = compute_bins(plate.image)
            self._background_counts += compute_weighted_histogram(
                bins, _select_observed_pixels(plate)
            )
        if self._model is None or self._mask_count % _UPDATE_INTERVAL == 0:
            if mask is not None and likelihood is not None:
                is_start = prior is not None and prior.is_start
                update_rate = 1 if is_start else 1 - (1 - rate) ** _UPDATE_INTERVAL
                self._update_statistics(mask, likelihood, prior, update_rate)
            self._model = self._build_model(plate, likelihood, scribbled)
        self._mask_count += mask is not None
        if mask is None or mask.shape != plate.known.shape:
            mask = np.zeros_like(plate.known)
        return replace(self._model, mask=mask)

    def _build_model(
        self,
        plate: Plate,
        likelihood: BackgroundLikelihood | None,
        scribbles: ScribbleSamples | None,
    ) -> ColourModel:
        novel_density = (
            likelihood.novel_density
            if likelihood
            else estimate_novel_density(plate.image, monochrome=False)
        )
        foreground_density = estimate_density(self._foreground_counts, novel_density)
        if scribbles and len(scribbles.colours):
            scribble_density = estimate_density(compute_histogram(scribbles.colours), novel_density)
            foreground_density = (foreground_density + scribble_density) / 2
        return ColourModel(
            plate.known,
            foreground_density,
            estimate_density(self._background_counts, novel_density),
            self._outlier_fraction,
            is_mobile=self._peak_observed_area > self._peak_occluded_area,
            stroke_log_odds=_compute_stroke_log_odds(scribbles, novel_density),
        )

    def _update_statistics(
        self,
        mask: Matte,
        likelihood: BackgroundLikelihood,
        prior: ForegroundPrior | None,
        rate: float,
    ) -> None:
        observed = _select_observed_pixels(likelihood.plate)
        labelled = np.full_like(observed, 255) if prior and prior.labels_unobserved else observed
        background = cv2.subtract(labelled, dilate_mask(mask, 2))
        if prior and prior.changes and cv2.hasNonZero(prior.changes.candidates):
            # A candidate may still become foreground, so exclude it from the background histogram.
            candidates = cv2.resize(dilate_mask(prior.changes.candidates, 1), mask.shape[::-1])
            background = cv2.subtract(background, candidates)
        if not (background_area := cv2.countNonZero(background)):
            return  # There are no background samples, as when camera tracking is lost.

        core = erode_mask(mask, 1)
        weights = np.maximum(likelihood.outliers | ~observed, _AMBIGUOUS_WEIGHT)
        foreground = cv2.min(cv2.min(core, labelled), weights)
        observed_area = cv2.countNonZero(foreground)
        occluded_area = cv2.countNonZero(core) - observed_area
        self._peak_observed_area = max(observed_area, _PEAK_AREA_DECAY * self._peak_observed_area)
        self._peak_occluded_area = max(occluded_area, _PEAK_AREA_DECAY * self._peak_occluded_area)
        cv2.accumulateWeighted(
            compute_weighted_histogram(likelihood.bins, foreground), self._foreground_counts, rate
        )
        cv2.accumulateWeighted(
            compute_weighted_histogram(likelihood.bins, background), self._background_counts, rate
        )
        outlier_area = cv2.countNonZero(likelihood.outliers & observed & background)
        self._outlier_fraction += rate * (outlier_area / background_area - self._outlier_fraction)


def _compute_stroke_log_odds(
    scribbles: ScribbleSamples | None, novel_density: float
) -> np.ndarray | None:
    """Returns the log odds of each histogram bin, or None without background strokes."""
    if not (scribbles and len(scribbles.background_colours)):
        return None
    added, subtracted = (
        estimate_density(compute_histogram(colours), novel_density)
        for colours in (scribbles.colours, scribbles.background_colours)
    )
    excess = np.maximum(subtracted - added, 0)
    weights = excess / (subtracted + _SUBTRACTED_DENSITY_RATIO * novel_density)
    return np.asarray(_SUBTRACTED_LOG_ODDS * weights, np.float32)


def _select_observed_pixels(plate: Plate) -> Matte:
    """Returns 255 where the plate shows the real background, and 0 elsewhere."""
    return cv2.threshold(plate.known, Plate.COVERED, 255, cv2.THRESH_BINARY)[1]
