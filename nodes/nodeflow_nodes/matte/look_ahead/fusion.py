"""Fuses the cues of a block by expectation-maximization, which also estimates their reliability."""

from collections.abc import Sequence

import cv2
import numpy as np

from nodeflow import Clip, Field, Image, node, parallel_map
from nodeflow_nodes.imaging.histogram import compute_bins, compute_weighted_histogram
from nodeflow_nodes.imaging.morphology import dilate_mask, label_components
from nodeflow_nodes.imaging.resize import get_size, resample_image
from nodeflow_nodes.matte.look_ahead.blocks import Saliency, SaliencyBlock
from nodeflow_nodes.matte.look_ahead.flow import FrameFlow, propagate_values
from nodeflow_nodes.people.model import PersonModel
from nodeflow_nodes.people.segmentation import compute_crop_box

_NETWORK_INTERVAL = 2  # Frames between runs of the network. Other frames are filled along the flow.
_NETWORK_DECAY = 0.75  # The factor by which the network's output decays per frame of propagation.
_MIN_COMPONENT_PROBABILITY = 0.4  # The probability threshold for labelling connected components.
# The minimum mass of a moving component that extends the crop, relative to the largest mass.
_MIN_RELATIVE_MASS = 0.4
# The network has missed the object if its mask is below this fraction of the moving area.
_MIN_NETWORK_COVERAGE = 0.15

_ITERATION_COUNT = 3
_CUE_BIN_COUNT = 6
_HISTOGRAM_FRAME_COUNT = 24  # The length of the temporal window over which histograms are pooled.
_HISTOGRAM_FLOOR = 0.02  # The floor of the histograms, which limits a likelihood ratio to about 50.
_SURROUND_SIZE = 39  # Pixels. The background histograms are sampled mainly within this window.
_SURROUND_GAIN = 5  # The background weight saturates where the blurred estimate is about 0.2.
# The histogram weight of a background pixel outside the `_SURROUND_SIZE` window.
_FAR_BACKGROUND_WEIGHT = 0.05
# The cues are correlated, so their log-likelihood ratios have lower weights than in naive Bayes.
_CUE_WEIGHT, _COLOUR_WEIGHT, _SMOOTH_COLOUR_WEIGHT = 0.44, 0.42, 0.2
# The prior is higher near the previous estimate. That estimate's pixels have a negative weight,
# which prevents positive feedback.
_SURROUND_WEIGHT, _SELF_WEIGHT, _BIAS = 2.8, -2.3, -1.2
# The Gaussian sigmas, in pixels, that blur the previous estimate and the colour ratios.
_SELF_SIGMA, _COLOUR_SIGMA = 3, 1.5


@node(output="people", keywords=("person segmentation", "neural network", "look-ahead"))
def segment_moving_people(
    frames: Clip[Image], flow: Clip[FrameFlow], motion: Clip[Field], model: PersonModel | None
) -> Clip[Field]:
    """Runs the person network on the moving region, and smooths its output along the flow.

    On such a crop the network also responds to most animals and vehicles. Without a model, the
    result has no frames.

    Args:
        frames: The frames of one block, from `load_block`.
        flow: The optical flow, from `compute_flow`.
        motion: The motion cue, from `estimate_motion_saliency`.
        model: The network, from `load_person_model`.
    """
    if model is None:
        return Clip.of([])

    def segment_frame(index: int) -> Field | None:
        if index % _NETWORK_INTERVAL:
            return None
        moving = _compute_component_weights(motion[index]) > _MIN_RELATIVE_MASS
        box = compute_crop_box(moving.view(np.uint8), frames[index].shape)
        mirror = index // _NETWORK_INTERVAL % 2 == 1
        probability = model.segment_image(frames[index], box, mirror=mirror)
        return np.asarray(resample_image(probability, get_size(moving)) / np.float32(255))

    samples = parallel_map(segment_frame, range(len(frames)))
    return Clip.of(propagate_values(samples, list(flow), _NETWORK_DECAY), frames.timeline.rate)


@node(output="block", keywords=("video object segmentation", "saliency", "em"))
def fuse_cues(flow: Clip[FrameFlow], motion: Clip[Field], people: Clip[Field]) -> SaliencyBlock:
    """Estimates the foreground probability in a block of frames from motion, people and colour.

    An iteration computes histograms of every cue inside and around the current estimate, pooled
    over neighbouring frames. Their ratios are the likelihood ratios of the next estimate, so a cue
    that does not separate the foreground from the background has no effect.

    Args:
        flow: The optical flow, from `compute_flow`.
        motion: The motion cue, from `estimate_motion_saliency`.
        people: The person cue, from `segment_moving_people`.
    """
    motion_cue, people_cue = list(motion), list(people)
    cues = [motion_cue, people_cue] if people_cue else [motion_cue]
    cue_bins = [[_quantize_cue(values) for values in cue] for cue in cues]
    colour_bins = [compute_bins(frame.image) for frame in flow]
    estimates = _initialize_estimates(motion_cue, people_cue)
    for _ in range(_ITERATION_COUNT):
        estimates = _update_estimates(estimates, colour_bins, cue_bins)

    def pack_frame(index: int) -> Saliency:
        maps = (cv2.convertScaleAbs(cue[index], alpha=255) for cue in (estimates, *cues))
        return Saliency(next(maps), next(maps), next(maps, None))

    return SaliencyBlock(tuple(map(pack_frame, range(len(estimates)))))


def _quantize_cue(values: Field) -> np.ndarray:
    """Converts values from 0 to 1 to uint8 bin indices below `_CUE_BIN_COUNT`."""
    return np.asarray(values * (_CUE_BIN_COUNT - 0.01)).astype(np.uint8)


def _initialize_estimates(motion: list[Field], people: list[Field]) -> list[Field]:
    """Combines the cues by a logistic model: above 0.5 for one strong cue, and near 1 for both."""
    people = people or motion
    areas = _average_nearby_frames(
        np.array([[cue.sum() for cue in pair] for pair in zip(motion, people, strict=True)])
    )
    estimates = []
    for moving, person, (moving_area, person_area) in zip(motion, people, areas, strict=True):
        if person_area < _MIN_NETWORK_COVERAGE * moving_area:
            person = moving
        estimates.append(_apply_sigmoid(6 * moving + 5 * person - 2.5 * moving * person - 4.5))
    return estimates


def _update_estimates(
    estimates: list[Field], colour_bins: list[np.ndarray], cue_bins: list[list[np.ndarray]]
) -> list[Field]:
    def compute_frame_statistics(index: int) -> tuple[Field, np.ndarray, np.ndarray]:
        estimate = estimates[index] * _compute_component_weights(estimates[index], fill=True)
        surround = cv2.stackBlur(estimate, (_SURROUND_SIZE,) * 2).clip(0, 1)
        proximity = np.minimum(_SURROUND_GAIN * surround, 1 - _FAR_BACKGROUND_WEIGHT)
        weights = estimate**2, (1 - estimate) ** 2 * (proximity + _FAR_BACKGROUND_WEIGHT)
        colours = [
            compute_weighted_histogram(colour_bins[index], cv2.convertScaleAbs(weight, alpha=255))
            for weight in weights
        ]
        cues = [
            [
                np.bincount(bins[index][::2].ravel(), weight[::2].ravel(), _CUE_BIN_COUNT)
                for weight in weights
            ]
            for bins in cue_bins
        ]
        prior = _SURROUND_WEIGHT * np.sqrt(surround) + _BIAS
        prior += _SELF_WEIGHT * cv2.GaussianBlur(estimate, (0, 0), _SELF_SIGMA)
        return prior, np.array(colours), np.array(cues)

    indices = range(len(estimates))
    priors, colour_counts, cue_counts = zip(
        *parallel_map(compute_frame_statistics, indices), strict=True
    )
    colour_ratios, cue_ratios = _compute_log_ratios(colour_counts), _compute_log_ratios(cue_counts)

    def update_frame_estimate(index: int) -> Field:
        colour = colour_ratios[index].take(colour_bins[index])
        log_odds = priors[index] + _COLOUR_WEIGHT * colour
        log_odds += _SMOOTH_COLOUR_WEIGHT * cv2.GaussianBlur(colour, (0, 0), _COLOUR_SIGMA)
        for ratios, bins in zip(cue_ratios[index], cue_bins, strict=True):
            log_odds += _CUE_WEIGHT * 2 / len(cue_bins) * ratios.take(bins[index])
        return _apply_sigmoid(log_odds)

    return parallel_map(update_frame_estimate, indices)


def _compute_log_ratios(counts: Sequence[np.ndarray]) -> np.ndarray:
    """Converts per-frame foreground and background counts (..., 2, bins) to (..., bins) ratios."""
    densities = _average_nearby_frames(np.array(counts, np.float32))
    densities /= densities.sum(-1, keepdims=True) + 1e-3
    densities += _HISTOGRAM_FLOOR * densities.sum(-2, keepdims=True) + 1e-5
    return np.asarray(np.log(densities[..., 0, :] / densities[..., 1, :]))


def _average_nearby_frames(values: np.ndarray) -> np.ndarray:
    """Applies a triangular filter along the first axis."""
    rows = values.reshape(len(values), -1)
    for _ in range(2):
        rows = cv2.blur(rows, (1, _HISTOGRAM_FRAME_COUNT + 1))
    return np.asarray(np.maximum(rows, 0).reshape(values.shape))


def _compute_component_weights(probability: Field, *, fill: bool = False) -> Field:
    """Returns, per pixel, the probability mass of its component relative to the largest mass."""
    is_likely = probability > _MIN_COMPONENT_PROBABILITY
    labels = label_components(dilate_mask(is_likely.view(np.uint8), 2))
    masses = np.bincount(labels[is_likely], probability[is_likely], 1)
    weights = (masses / (masses.max() + 1e-6)).astype(np.float32).take(labels)
    return np.asarray(weights if fill else weights * is_likely)


def _apply_sigmoid(log_odds: Field) -> Field:
    return np.asarray(1 / (1 + np.exp(-log_odds)), np.float32)
