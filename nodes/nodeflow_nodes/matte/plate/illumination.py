"""Compensates the plate for illumination changes since the panorama was captured."""

import cv2

from nodeflow import Image, Plate, node
from nodeflow_nodes.imaging.gain_field import SATURATION_THRESHOLD, estimate_gain_field
from nodeflow_nodes.imaging.resize import get_size


@node(keywords=("gain compensation", "photometric alignment", "illumination"))
def relight_plate(image: Image, plate: Plate) -> Plate:
    """Matches the plate to the frame's exposure, white balance and local lighting.

    It computes `B'(p) = g(p) B(p)`, with a smooth gain field g per channel. The gain is fitted
    iteratively: `g += mean(w d) / mean(w)` over a window of decreasing size, where
    `d = (I - g B) / B`. The weight w tends to 0 for a large d, which excludes the foreground. A
    cell whose texture correlates with the plate's keeps its weight for any d, which handles a lit
    region that the foreground separates from the rest. Where the plate is clipped, the result takes
    the frame's value if that is brighter.

    Args:
        image: The frame.
        plate: The frame's background, at the same size.
    """
    gain_field = estimate_gain_field(image, plate.image, plate.known)
    relit = cv2.multiply(
        plate.image, cv2.resize(gain_field, get_size(plate.known)), dtype=cv2.CV_8U
    )
    _, saturated = cv2.threshold(plate.image, SATURATION_THRESHOLD, 255, cv2.THRESH_BINARY)
    return Plate(cv2.max(relit, cv2.min(image[..., :3], saturated)), plate.known)
