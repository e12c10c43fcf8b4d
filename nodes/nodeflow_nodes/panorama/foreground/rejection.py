"""Per-pixel blending weights that exclude the foreground of the keyframes from the mosaic."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Clip, Image, Matte, Range, node
from nodeflow_nodes.camera.background_warp import compute_vignetting
from nodeflow_nodes.camera.patches import INTENSITY_OFFSET
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.panorama.compositing.exposure import Exposure
from nodeflow_nodes.panorama.foreground.colour_model import estimate_foreground_probabilities
from nodeflow_nodes.panorama.foreground.ghosts import find_ghosts
from nodeflow_nodes.panorama.foreground.occlusion import (
    find_occlusions_by_colour,
    find_occlusions_by_people,
    find_stationary_foreground,
)
from nodeflow_nodes.panorama.foreground.temporal_mode import KeyframeStack
from nodeflow_nodes.panorama.registration.bundle_adjustment import Cameras
from nodeflow_nodes.people.segmentation import has_person

_WORKING_PIXELS = 200 * 150  # The area to which the keyframes are downscaled.
# The Gaussian sigma, in pixels. It removes single-pixel detail, which resampling to the canvas
# and back would alter.
_BLUR_SIGMA = 0.6
_ITERATION_COUNT = 3
# The minimum weight, out of 255. It is positive because a weight of 0 means out of view.
_MIN_WEIGHT = 5
# Scales the colour model's probability if the network detects a person, because background that
# the person reveals can be mistaken for foreground colours.
_COLOUR_WEIGHT_WITH_NETWORK = 0.5
_DILATION_KERNEL = np.ones((5, 5), np.uint8)  # The safety margin around the foreground.
_DIFFERENCE_THRESHOLD_RATIO = 0.7  # The threshold of `detect_changes`, relative to `tolerance`.

# The tolerance increases in proportion once the ratio of these quantiles of the gains exceeds this
# value, because a gain cannot compensate for the camera's tone curve over a wide exposure range.
_GAIN_QUANTILES, _MAX_LINEAR_GAIN_RATIO = (0.9, 0.1), 1.4
# Bounds on the intensity at which keyframes are clamped before they are compared.
_MIN_CLIP_INTENSITY, _MAX_CLIP_INTENSITY = 180, 250
# The maximum median step between views, in frame diagonals, for tracking the foreground.
_MAX_VIEW_STEP = 0.2

# The spatial prior is a Gaussian in coordinates that span 2 units per side. Its peak is below the
# frame's centre, and it decays faster horizontally than vertically.
_PRIOR_PEAK, _PRIOR_Y_RANGE, _PRIOR_X_DECAY = 0.4, (-1.3, 0.7), 3

_GAIN_FIELD_STRIDE = 4  # Pixels between the samples of a gain field.
_GAIN_FIELD_SIGMA = 5  # The sigma of the Gaussian that smooths a gain field, in samples.
# The scales of the robust weight in successive iterations, in log intensity.
_GAIN_FIELD_ROBUST_SCALES = 0.15, 0.06
_GAIN_FIELD_PRIOR_WEIGHT = 5  # Out of 255. Regularizes the gain towards 1 where weights are low.


@dataclass(frozen=True, eq=False)
class KeyframeWeights:
    """Low-resolution maps of the keyframes, by keyframe index.

    Attributes:
        background: uint8, from 255 on the background to 0 on the foreground.
        occlusion: uint8, 255 where the foreground occludes the background in all keyframes.
        gain_fields: float32, the local gain relative to the other keyframes, which includes
            vignetting and changes of illumination.
    """

    background: dict[int, np.ndarray]
    occlusion: dict[int, np.ndarray]
    gain_fields: dict[int, np.ndarray]


@node(output="trust", keywords=("deghost", "temporal mode", "foreground removal", "clean plate"))
def reject_movers(
    keyframes: Clip[Image],
    cameras: Cameras,
    exposure: Exposure,
    people: Clip[Matte | None] | None = None,
    *,
    tolerance: Annotated[float, Range(1, 255)] = 20,
    empty: bool = False,
) -> KeyframeWeights:
    """Detects moving objects in the keyframes, and regions that are occluded in all of them.

    The background is estimated as the weighted temporal mode per direction. Its outliers train a
    foreground colour model, and in the next iteration a pixel has the weight `(1 - p)^3`, where p
    is its foreground probability. This recovers background that few keyframes show.

    Args:
        keyframes: The keyframe images.
        cameras: The keyframes' poses.
        exposure: The keyframes' gains.
        people: The person probability of every keyframe. It excludes people who do not move.
        tolerance: The RGB distance, in intensity levels, within which two colours are consistent.
        empty: Whether the keyframes have no foreground. If so, nothing is marked as occluded.
    """
    indices = list(cameras.poses)
    downscaled = [_downscale_and_blur_image(keyframes[index]) for index in indices]
    sizes = [get_size(image) for image in downscaled]
    gains = [exposure.gains[index] for index in indices]
    gain_ratio = np.max(np.divide(*np.quantile(gains, _GAIN_QUANTILES, 0)))
    tolerance *= max(1, gain_ratio / _MAX_LINEAR_GAIN_RATIO)
    person_masks = None if empty else _collect_person_masks(people, indices, sizes)
    has_person = person_masks is not None and _has_person_in_majority(person_masks)
    # The network detects a seated person more reliably than the contour of their motion does.
    detects_occlusion = not (empty or _has_sparse_views(cameras) or has_person)
    colour_weight = _COLOUR_WEIGHT_WITH_NETWORK if has_person else 1
    stack = KeyframeStack(list(zip(cameras.poses.values(), sizes, strict=True)), tolerance)
    gain_fields = [compute_vignetting(exposure.vignetting, size) for size in sizes]
    images = list(map(_remove_gains, downscaled, gains, gain_fields, strict=True))
    # The brightest keyframe clips above this intensity, where highlights would appear as motion.
    clip_intensity = np.uint8(
        np.clip(_MAX_CLIP_INTENSITY / np.max(gains), _MIN_CLIP_INTENSITY, _MAX_CLIP_INTENSITY)
    )

    probabilities = [_create_spatial_prior(size) for size in sizes]
    for iteration in range(_ITERATION_COUNT):
        if person_masks:
            probabilities = [
                np.maximum(colour_weight * probability, mask / np.float32(255))
                for probability, mask in zip(probabilities, person_masks, strict=True)
            ]
        weights = list(map(_convert_to_background_weights, probabilities))
        mode_image = stack.compute_mode(images, weights)
        plates = stack.render_views(mode_image)
        corrections = map(_estimate_gain_field, images, plates, weights, strict=True)
        gain_fields = list(map(np.multiply, gain_fields, corrections, strict=True))
        images = list(map(_remove_gains, downscaled, gains, gain_fields, strict=True))
        motion_masks = [
            detect_changes(
                np.minimum(image, clip_intensity), np.minimum(plate, clip_intensity), tolerance
            )
            for image, plate in zip(images, plates, strict=True)
        ]
        if iteration == 0:
            stationary = np.zeros_like(mode_image[..., 0])
            if detects_occlusion:
                stationary = find_stationary_foreground(stack, mode_image, motion_masks)
            revealed_masks, ghost_objects = find_ghosts(stack, images, plates, motion_masks)
            stationary_views = stack.render_views(stationary, nearest=True)
            stationary_masks = list(map(cv2.max, stationary_views, ghost_objects, strict=True))
            motion_masks = list(map(cv2.subtract, motion_masks, revealed_masks, strict=True))
        if iteration < _ITERATION_COUNT - 1:
            probabilities = estimate_foreground_probabilities(
                images, motion_masks, stationary_masks
            )

    occlusion_masks = [np.zeros_like(mask) for mask in motion_masks]
    if detects_occlusion:
        occluded = find_occlusions_by_colour(stack, weights, motion_masks, stationary)
        occlusion_masks = stack.render_views(occluded, nearest=True)
    if person_masks:
        occluded = find_occlusions_by_people(stack, person_masks, motion_masks)
        occluded_views = stack.render_views(occluded, nearest=True)
        occlusion_masks = list(map(cv2.max, occlusion_masks, occluded_views, strict=True))
    background_weights = [
        255 - cv2.blur(cv2.dilate(motion | occlusion, _DILATION_KERNEL), (3, 3))
        for motion, occlusion in zip(motion_masks, occlusion_masks, strict=True)
    ]
    attributes = background_weights, occlusion_masks, gain_fields
    return KeyframeWeights(*(dict(zip(indices, maps, strict=True)) for maps in attributes))


def detect_changes(image: Image, plate: Image, tolerance: float) -> Matte:
    """Returns a mask of the pixels of `image` outside the colour range of `plate`.

    The range is that of a 3x3 neighbourhood, which tolerates a misalignment of one pixel.
    """
    neighbourhood = np.ones((3, 3), np.uint8)
    above = cv2.subtract(image, cv2.dilate(plate, neighbourhood))
    below = cv2.subtract(cv2.erode(plate, neighbourhood), image)
    distance = cv2.transform(cv2.max(above, below), np.full((1, 3), 3**-0.5))
    threshold = tolerance * _DIFFERENCE_THRESHOLD_RATIO
    return cv2.medianBlur(cv2.threshold(distance, threshold, 255, cv2.THRESH_BINARY)[1], 3)


def _downscale_and_blur_image(image: Image) -> Image:
    return cv2.GaussianBlur(downscale(image, pixels=_WORKING_PIXELS), (3, 3), _BLUR_SIGMA)


def _collect_person_masks(
    people: Clip[Matte | None] | None, indices: list[int], sizes: list[tuple[int, int]]
) -> list[Matte] | None:
    """Returns the person probabilities at `indices`, resized to `sizes`, or None if unavailable."""
    masks = dict(enumerate(people or ()))
    pairs = zip(map(masks.get, indices), sizes, strict=True)
    return [cv2.resize(mask, size) for mask, size in pairs if mask is not None] or None


def _has_person_in_majority(person_masks: list[Matte]) -> bool:
    return 2 * sum(map(has_person, person_masks)) > len(person_masks)


def _has_sparse_views(cameras: Cameras) -> bool:
    """Returns whether the views are too far apart to track the foreground, as photos are."""
    axes = np.array([pose.rotation[:, 2] * pose.focal for pose in cameras.poses.values()])
    steps = np.linalg.norm(np.diff(axes, axis=0), axis=1)
    return len(axes) < 2 or bool(np.median(steps) > _MAX_VIEW_STEP)


def _create_spatial_prior(size: tuple[int, int]) -> np.ndarray:
    """Returns the initial foreground probability (float32), which assumes a centred foreground."""
    x, y = np.linspace(-1, 1, size[0]), np.linspace(*_PRIOR_Y_RANGE, size[1])[:, None]
    return np.asarray(_PRIOR_PEAK * np.exp(-_PRIOR_X_DECAY * x**2) * np.exp(-(y**2)), np.float32)


def _convert_to_background_weights(probability: np.ndarray) -> np.ndarray:
    """Maps a foreground probability p to `(1 - p)^3`, as uint8 from `_MIN_WEIGHT` to 255."""
    weights = cv2.convertScaleAbs((1 - probability) ** 3, alpha=255 - _MIN_WEIGHT, beta=_MIN_WEIGHT)
    return np.asarray(weights)


def _remove_gains(image: Image, channel_gains: np.ndarray, gain_field: np.ndarray) -> Image:
    divisor = cv2.merge([gain_field * float(gain) for gain in channel_gains])
    return cv2.divide(image, divisor, dtype=cv2.CV_8U)


def _estimate_gain_field(image: Image, plate: Image, weights: np.ndarray) -> np.ndarray:
    """Robustly fits a smooth gain from `plate` to `image`, as float32 of shape (height, width).

    Unlike `imaging.gain_field`, it uses soft `weights` and fits intensity only. That per-channel
    fit makes the mosaic measurably less accurate when it is applied to keyframes.
    """
    samples = np.s_[::_GAIN_FIELD_STRIDE, ::_GAIN_FIELD_STRIDE]
    image_intensity, plate_intensity = (
        cv2.cvtColor(source[samples], cv2.COLOR_RGB2GRAY) + np.float32(INTENSITY_OFFSET)
        for source in (image, plate)
    )
    log_ratios = np.log(image_intensity / plate_intensity)
    log_gains = np.zeros_like(log_ratios)
    for scale in _GAIN_FIELD_ROBUST_SCALES:
        robust_weights = weights[samples] / (1 + ((log_ratios - log_gains) / scale) ** 2) ** 2
        weighted = cv2.merge([robust_weights * log_ratios, robust_weights])
        sums = cv2.GaussianBlur(weighted, (0, 0), _GAIN_FIELD_SIGMA)
        log_gains = sums[..., 0] / (sums[..., 1] + _GAIN_FIELD_PRIOR_WEIGHT)
    return cv2.resize(np.exp(log_gains), get_size(image))
