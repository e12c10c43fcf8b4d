"""Importance estimation (section 4.1): the speed of each part."""

from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Parts, Previous, node
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.synopsis.masks import compute_cut_out_mask

# The fraction of the frame's pixels, fastest first, whose mean is a part's speed.
_PATCH_FRACTION = 0.003
_NOISE_THRESHOLD = 6  # Intensity levels at the analysis size. A smaller change is not motion.
_FLOW_BLEED_RADIUS = 8  # Pixels by which optical flow spreads across an object's edge.
_MIN_CONTACT_SPEED = 0.002  # The minimum speed of motion at a contact, in frame heights per frame.
# A zone's motion is adjacent to a cut-out within a radius of the frame height divided by this
# value.
_CONTACT_RADIUS_DIVISOR = 30


@dataclass(frozen=True, eq=False)
class Speeds:
    """The motion of K parts since the previous frame, in frame heights.

    Attributes:
        relative: K x K, the speed of the first part relative to the second. The diagonal holds
            each part's speed relative to the frame.
        has_adjacent_motion: K x K, whether the second part, a zone, has motion next to the first,
            a cut-out.
    """

    relative: np.ndarray
    has_adjacent_motion: np.ndarray


@node(keywords=("importance", "optical flow", "motion"))
def part_speeds(parts: Parts, earlier: Previous[Parts]) -> Speeds:
    """Measures each part's speed, as the mean optical flow magnitude of its fastest pixels.

    The paper averages over the whole part, which would hide a moving hand in a large zone.

    Args:
        parts: A frame and its parts, from `shrink_parts`.
        earlier: The previous frame of the same connection.
    """
    part_count = len(parts.parts)
    shape = part_count, part_count
    speeds = Speeds(np.zeros(shape, np.float32), np.zeros(shape, bool))
    if earlier is None or earlier.image.shape != parts.image.shape:
        return speeds
    flow = _compute_flow(parts, earlier)
    patch_size = max(1, round(_PATCH_FRACTION * flow.size))
    masks = {k: part.matte > 127 for k, part in enumerate(parts.parts) if not part.is_zone}
    vectors = {k: flow[_select_interior(mask)] for k, mask in masks.items()}
    for k, part_vectors in vectors.items():
        count = min(patch_size, part_vectors.size // 4 + 1)
        for other, other_vectors in vectors.items():
            reference = other_vectors.mean() if other != k and other_vectors.size else 0
            speeds.relative[k, other] = _compute_top_k_mean(abs(part_vectors - reference), count)
    if len(masks) == part_count:
        return speeds
    # Where the image does not change, the flow is only interpolated from the surroundings.
    is_moving = convert_to_greyscale(cv2.absdiff(parts.image, earlier.image)) > _NOISE_THRESHOLD
    is_moving &= ~compute_cut_out_mask(parts) & ~compute_cut_out_mask(earlier)
    magnitudes = abs(flow) * is_moving
    radius = len(flow) // _CONTACT_RADIUS_DIVISOR
    neighbourhoods = {k: dilate_mask(mask, radius) for k, mask in masks.items()}
    for k, part in enumerate(parts.parts):
        if part.is_zone:
            zone = part.matte > 127
            speeds.relative[k] = _compute_top_k_mean(magnitudes[zone & is_moving], patch_size)
            for cut_out, neighbourhood in neighbourhoods.items():
                count = int(np.count_nonzero(magnitudes[zone & neighbourhood] > _MIN_CONTACT_SPEED))
                speeds.has_adjacent_motion[cut_out, k] = count > patch_size / 4
    return speeds


def _compute_flow(parts: Parts, previous: Parts) -> np.ndarray:
    """Returns the backward flow of each pixel, as x + iy in frame heights."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(1)
    flow = solver.calc(
        convert_to_greyscale(parts.image), convert_to_greyscale(previous.image), None
    )  # type: ignore[call-overload]
    return np.asarray(flow.view(np.complex64)[..., 0] / np.float32(len(flow)))


def _select_interior(mask: np.ndarray) -> np.ndarray:
    """Returns the pixels of `mask` that the flow of neighbouring objects does not affect."""
    distance = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L1, 3)
    return np.asarray(distance > min(_FLOW_BLEED_RADIUS, 0.5 * distance.max()))


def _compute_top_k_mean(values: np.ndarray, count: int) -> float:
    """Returns the mean of the `count` largest `values`. Missing values count as 0."""
    largest = np.partition(values, -count)[-count:] if values.size > count else values
    return float(largest.sum() / count)
