"""Detection of cast shadows, which darken a background without changing its colour."""

import cv2
import numpy as np

from nodeflow import Image, Matte, Parts
from nodeflow_nodes.imaging.morphology import dilate_mask, select_components, select_range
from nodeflow_nodes.synopsis.downscale import downscale_image_to_side, resize_to_shape
from nodeflow_nodes.synopsis.exposure import match_exposure
from nodeflow_nodes.synopsis.masks import MIN_VISIBLE_ALPHA, add_margin

_UNIT_RATIO = 128  # Ratios are computed in 8 bits, with this value for 1.
_MAX_TINT = 0.12  # The largest spread of the ratio among the colour channels.
# Shadows are soft, so they are detected at a reduced area of `_SHADOW_SIDE`**2 pixels.
_SHADOW_SIDE = 360
# The range of a shadow's intensity relative to the plate. A lighter pixel may be noise, and a
# darker one is an object.
_SHADOW_RATIO_RANGE = 0.35, 0.92
_PENUMBRA_RADIUS = 3  # The margin around a detected shadow, in pixels at the detection size.


def select_shadow_colours(image: Image, plate: Image, min_ratio: float, max_ratio: float) -> Matte:
    """Returns 255 where `image / plate` is equal across channels and within the ratio limits."""
    red, green, blue = cv2.split(cv2.divide(image, plate, scale=_UNIT_RATIO))[:3]
    low, high = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    is_in_range = select_range(low, round(_UNIT_RATIO * min_ratio), round(_UNIT_RATIO * max_ratio))
    return np.asarray(is_in_range & select_range(high - low, 0, round(_UNIT_RATIO * _MAX_TINT)))


def find_cut_out_shadows(source: Parts, plate: Image) -> dict[int, np.ndarray]:
    """Returns, by part index, the fraction of the light that each cut-out's shadow removes.

    The maps are downscaled float32. A shadow must touch a cut-out, and each of its pixels belongs
    to the nearest one.
    """
    image = downscale_image_to_side(source.image, _SHADOW_SIDE)
    background = match_exposure(downscale_image_to_side(plate, _SHADOW_SIDE), image)
    masks = {
        k: resize_to_shape(part.matte, image.shape) > MIN_VISIBLE_ALPHA
        for k, part in enumerate(source.parts)
        if not part.is_zone and part.matte.any()
    }
    if not masks:
        return {}
    is_covered = dilate_mask(np.any(list(masks.values()), 0), 1)
    candidates = select_shadow_colours(image, background, *_SHADOW_RATIO_RANGE) * ~is_covered
    seeds = add_margin(is_covered) * np.uint8(255)
    shadow = select_components(cv2.medianBlur(candidates, 5), seeds)
    if not cv2.hasNonZero(shadow):
        return {}
    is_shadow = select_shadow_colours(image, background, _SHADOW_RATIO_RANGE[0], 1) > 0
    is_shadow &= (dilate_mask(shadow, _PENUMBRA_RADIUS) > 0) & ~is_covered
    darkening = (1 - image.sum(2, np.float32) / (background.sum(2, np.float32) + 1)) * is_shadow
    # The shadow continues under the cut-out's edge, so that no bright line separates the two.
    darkening = np.where(is_covered, dilate_mask(darkening, 2), darkening)
    distances = [cv2.distanceTransform((~m).view(np.uint8), cv2.DIST_L2, 3) for m in masks.values()]
    nearest = np.argmin(distances, 0)
    shadows = {k: darkening * (nearest == position) for position, k in enumerate(masks)}
    return {k: shadow for k, shadow in shadows.items() if shadow.any()}
