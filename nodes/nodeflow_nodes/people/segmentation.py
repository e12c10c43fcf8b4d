"""Computes the person probability of a frame, and classifies the shot from it."""

import cv2
import numpy as np

from nodeflow import Image, Matte, Time, node
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.morphology import Box, select_range
from nodeflow_nodes.people.model import PersonModel

_UNCERTAIN_RANGE = 26, 229  # Probabilities from 0.1 to 0.9, out of 255.
_MIN_PERSON_AREA = 0.01  # The minimum area of a person, as a fraction of the frame.
# The maximum `measure_uncertainty` value for a person. Furniture has a blurred boundary.
_MAX_PERSON_UNCERTAINTY = 0.7
_MIN_CLOSE_UP_AREA = 0.08  # The minimum area of a person in a close-up, as a fraction of the frame.
# The maximum `measure_uncertainty` value for a close-up. It is 0.09 to 0.18 for people in video
# calls, and above 0.3 for animals.
_MAX_CLOSE_UP_UNCERTAINTY = 0.22
# Fraction of the frame's height. A close-up extends to the bottom edge or to a desk.
_MIN_CLOSE_UP_BOTTOM = 0.85
_CROP_SCALE = 2.1  # The crop's size relative to a distant person. The network needs context.
_MIN_HEIGHT_TO_WIDTH, _MIN_WIDTH_TO_HEIGHT = 0.6, 0.8  # The limits of a crop's aspect ratio.
_MIN_CROP_FRACTION = 0.35  # The minimum crop size, in frame heights. A smaller crop adds no detail.


@node(output="people", keywords=("person segmentation", "selfie", "mediapipe", "neural network"))
def segment_people(image: Image, model: PersonModel | None, time: Time) -> Matte | None:
    """Computes the per-pixel probability of a person, on a downscaled copy of the frame.

    Args:
        image: The frame.
        model: The network, from `load_person_model`. If it is None, so is the output.
    """
    return model.segment_image(downscale(image), mirror=time.index % 2 == 1) if model else None


def measure_uncertainty(probability: Matte) -> float:
    """Returns the area with a probability from 0.1 to 0.9, relative to the area above 0.5."""
    uncertain_area = cv2.countNonZero(select_range(probability, *_UNCERTAIN_RANGE))
    return uncertain_area / max(1, cv2.countNonZero(select_range(probability, 128)))


def is_close_up(probability: Matte) -> bool:
    """Whether a person is framed as in a video call, which is the network's training domain."""
    is_person = probability > 127
    return bool(
        is_person.mean() > _MIN_CLOSE_UP_AREA
        and is_person[int(_MIN_CLOSE_UP_BOTTOM * len(is_person)) :].any()
        and measure_uncertainty(probability) < _MAX_CLOSE_UP_UNCERTAINTY
    )


def has_person(probability: Matte) -> bool:
    """Whether `probability` contains a person at any distance: a large region with a sharp edge."""
    is_large = (probability > 127).mean() > _MIN_PERSON_AREA
    return bool(is_large and measure_uncertainty(probability) < _MAX_PERSON_UNCERTAINTY)


def compute_crop_box(mask: Matte, shape: tuple[int, ...]) -> Box | None:
    """Returns the network's crop around `mask` in an image of `shape`, or None if it is empty."""
    x, y, width, height = np.multiply(cv2.boundingRect(mask), shape[0] / len(mask))
    if not width:
        return None
    centre = np.array([y + height / 2, x + width / 2])
    size = _CROP_SCALE * np.array(
        [max(height, _MIN_HEIGHT_TO_WIDTH * width), max(width, _MIN_WIDTH_TO_HEIGHT * height)]
    )
    size = np.maximum(size, _MIN_CROP_FRACTION * shape[0])
    (top, left), (bottom, right) = np.maximum([centre - size / 2, centre + size / 2], 0).astype(int)
    return slice(top, bottom), slice(left, right)
