"""The region to remove: the foreground, and the shadows and objects that are attached to it."""

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.effects.alignment import estimate_background_flow, warp_image_by_flow
from nodeflow_nodes.effects.clean_plate import MatchedCleanPlate
from nodeflow_nodes.image.matte_operations import dilate_disc
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.morphology import (
    dilate_mask,
    erode_mask,
    select_components,
    select_range,
)

_SHADOW_LUMA_RATIO = 0.93  # A pixel whose frame-to-plate luma ratio is below this is in shadow.
_SHADOW_WINDOW = (3, 3)  # Proxy pixels over which luma is averaged to suppress noise.
_NOISE_TOLERANCE = 14  # Intensity levels by which a background pixel can differ from the plate.
# A shadow's minimum darkening, in intensity levels. Noise dominates the luma ratio of dark pixels.
_MIN_SHADOW_DEPTH = 4
# The plate's error is this quantile of the colour differences around the foreground.
_ERROR_QUANTILE = 0.8
_ERROR_FACTOR = 4  # A change must exceed the plate's error by this factor.
_MISALIGNMENT_WINDOW = (13, 13)  # Proxy pixels over which the local error is averaged.
_MISALIGNMENT_FACTOR = 8  # The ratio of a misaligned texture's peak difference to its mean.
# The radius of the foreground's surroundings, in multiples of the square root of its area.
_SURROUNDINGS_RADIUS = 2.0
_GAP_RADIUS = 2  # Proxy pixels. Changes that are separated by twice this distance are connected.


def detect_changes(clean_plate: MatchedCleanPlate, hole: Matte) -> Matte:
    """Returns the regions outside `hole` that differ from the plate, at the proxy size.

    The plate is first aligned by flow. The thresholds rise with the error that remains around the
    foreground, so that parallax or a tracking error is not mistaken for a shadow.
    """
    frame, plate = clean_plate.frame_proxy, clean_plate.relight_proxy(hole)
    search_mask = ~hole & clean_plate.observed_mask
    radius = _SURROUNDINGS_RADIUS * np.sqrt(cv2.countNonZero(clean_plate.foreground_mask))
    surroundings = search_mask & dilate_disc(hole, radius)
    if not cv2.hasNonZero(surroundings):
        return np.zeros_like(hole)
    # Relighting absorbs part of a shadow, so it is repeated without the darkest regions.
    _, darkening = _measure_differences(frame, plate)
    plate = clean_plate.relight_proxy(hole | select_range(darkening, _NOISE_TOLERANCE))
    flow = estimate_background_flow(convert_to_greyscale(frame), convert_to_greyscale(plate), hole)
    # A shadow distorts the flow, so the plate is warped only if that aligns it better.
    plate = min(
        (plate, warp_image_by_flow(plate, flow)),
        key=lambda candidate: cv2.mean(_measure_misalignment(frame, candidate, surroundings))[0],
    )
    colour_change, darkening = _measure_differences(frame, plate)
    error = np.maximum(
        _ERROR_FACTOR * np.quantile(colour_change[surroundings > 0], _ERROR_QUANTILE),
        _MISALIGNMENT_FACTOR * _measure_misalignment(frame, plate, search_mask),
    )
    is_changed = (colour_change > _NOISE_TOLERANCE + error) | (
        darkening > _MIN_SHADOW_DEPTH + error
    )
    return np.asarray(search_mask * is_changed)


def select_attached_changes(change_mask: Matte, hole: Matte) -> Matte:
    """Returns the parts of `change_mask`, slightly dilated, that are connected to `hole`."""
    change_mask = dilate_disc(change_mask, _GAP_RADIUS)
    return cv2.bitwise_and(select_components(change_mask | hole, hole), change_mask)


def _measure_differences(frame: Image, plate: Image) -> tuple[Matte, Matte]:
    """Returns the distance of `frame` from the local 3 x 3 range of `plate`, and its darkening."""
    clamped = cv2.min(cv2.max(frame, erode_mask(plate, 1)), dilate_mask(plate, 1))
    red, green, blue = cv2.split(cv2.absdiff(frame, clamped))
    frame_luma, plate_luma = (
        cv2.blur(convert_to_greyscale(image), _SHADOW_WINDOW) for image in (frame, plate)
    )
    darkening = cv2.addWeighted(plate_luma, _SHADOW_LUMA_RATIO, frame_luma, -1, 0)
    return cv2.max(cv2.max(red, green), blue), darkening


def _measure_misalignment(frame: Image, plate: Image, valid_mask: Matte) -> np.ndarray:
    """Returns the smaller of the local mean darkening and brightening, in intensity levels.

    A misaligned texture is both darker and brighter than the plate. A shadow is only darker.
    """
    frame_luma, plate_luma = convert_to_greyscale(frame), convert_to_greyscale(plate)
    darkening, brightening = (
        cv2.boxFilter(cv2.subtract(first, second) & valid_mask, cv2.CV_32F, _MISALIGNMENT_WINDOW)
        for first, second in ((plate_luma, frame_luma), (frame_luma, plate_luma))
    )
    return np.asarray(np.minimum(darkening, brightening))
