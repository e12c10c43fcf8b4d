"""Push-pull inpainting: holes are filled from successively coarser averages of known pixels.

`cv2.inpaint` is not used, because its time grows with a hole's area and it cannot ignore pixels.
"""

import cv2
import numpy as np

from nodeflow import Image, Matte
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size, resample_image

_MIN_SIDE = 4  # Pixels. The holes of a smaller image are filled with its mean colour.
# The coverage, out of 255, at which a coarse pixel is known: one of its four fine pixels suffices.
_MIN_COVERAGE = 60
_CELLS_PER_RADIUS = 1.5  # At this cell density, a 3 x 3 box filter has the requested radius.
_MIN_SMOOTHING_WEIGHT = 0.05  # Below this total weight, rounding errors dominate the mean.


def inpaint_image(image: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Returns a uint8 or float32 colour image with the pixels outside `is_known` filled in."""
    mask = is_known.view(np.uint8)
    channel_count = image.shape[2]
    if min(mask.shape) < _MIN_SIDE or is_known.all():
        mean = np.array(cv2.mean(image, mask)[:channel_count], image.dtype)
        return np.where(is_known[..., None], image, mean)
    size = get_size(mask)
    half_size = (size[0] + 1) // 2, (size[1] + 1) // 2
    sums = cv2.resize(cv2.copyTo(image, mask), half_size)
    coverage = cv2.resize(mask * np.uint8(255), half_size)
    divisor = cv2.merge([coverage] * channel_count).astype(image.dtype, copy=False)
    coarse = inpaint_image(cv2.divide(sums, divisor, scale=255), coverage > _MIN_COVERAGE)
    return cv2.copyTo(image, mask, cv2.resize(coarse, size))


def inpaint_region(image: np.ndarray, hole: np.ndarray, is_known: np.ndarray, margin: int) -> None:
    """Overwrites the boolean `hole` of `image`, from the known pixels up to `margin` away."""
    box = find_bounding_box(hole.view(np.uint8), margin)
    if box and is_known[box].any():
        image[box][hole[box]] = inpaint_image(image[box], is_known[box])[hole[box]]


def smooth_and_inpaint_image(image: Image, weights: Matte, radius: float) -> Image:
    """Returns the weighted mean of an RGB image within `radius` pixels, with its holes filled.

    `weights` run from 0 to 255. If all are 0, the result is mid-grey.
    """
    channel_weights = cv2.cvtColor(weights, cv2.COLOR_GRAY2RGB)
    weighted = cv2.multiply(image, channel_weights, scale=1 / 255)
    sums, totals = (
        cv2.blur(
            downscale_image_by_factor(array, radius / _CELLS_PER_RADIUS) / np.float32(255), (3, 3)
        )
        for array in (weighted, channel_weights)
    )
    is_known = totals[..., 0] > _MIN_SMOOTHING_WEIGHT
    if not is_known.any():
        return np.full_like(image, 128)
    means = inpaint_image(cv2.divide(sums, totals, scale=255), is_known)
    return resample_image(cv2.convertScaleAbs(means), get_size(image))
