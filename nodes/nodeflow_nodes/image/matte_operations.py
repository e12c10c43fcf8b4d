"""Morphological and set operations on mattes."""

from typing import Annotated, Literal

import cv2
import numpy as np

from nodeflow import Matte, Range, node
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import fit_image, get_size

type Distance = Annotated[float, Range(0, 0.25)]
# Above this radius, in pixels, a distance transform replaces the dilation, because its cost does
# not increase with the radius.
_MAX_DILATION_RADIUS = 6


@node(keywords=("dilate", "expand", "morphology", "mask"))
def grow_matte(matte: Matte, *, distance: Distance = 0.01) -> Matte:
    """Dilates a matte by the same distance in every direction.

    Args:
        matte: The matte to dilate.
        distance: The dilation radius, as a fraction of the frame height.
    """
    return dilate_disc(matte, distance * len(matte))


@node(keywords=("erode", "choke", "contract", "morphology", "mask"))
def shrink_matte(matte: Matte, *, distance: Distance = 0.01) -> Matte:
    """Erodes a matte by the same distance in every direction, except from the frame border.

    Args:
        matte: The matte to erode.
        distance: The erosion radius, as a fraction of the frame height.
    """
    return ~dilate_disc(~matte, distance * len(matte))


@node(keywords=("negate", "complement", "mask"))
def invert_matte(matte: Matte) -> Matte:
    """Inverts a matte, swapping foreground and background.

    Args:
        matte: The matte to invert.
    """
    return ~matte


@node(keywords=("union", "intersect", "subtract", "boolean", "holdout", "garbage matte", "mask"))
def combine_mattes(
    first: Matte,
    second: Matte,
    *,
    operation: Literal["union", "intersect", "subtract", "difference"] = "union",
) -> Matte:
    """Combines two mattes with a per-pixel set operation.

    Args:
        first: The first operand, which sets the output size.
        second: The second operand. It is stretched to the size of `first`.
        operation: `union` is the maximum, `intersect` the minimum, `subtract` is `first - second`,
            and `difference` is the absolute difference.
    """
    second = fit_image(second, get_size(first), "stretch")
    if operation in ("union", "intersect"):
        return (cv2.max if operation == "union" else cv2.min)(first, second)
    return (cv2.subtract if operation == "subtract" else cv2.absdiff)(first, second)


def dilate_disc(matte: Matte, radius: float) -> Matte:
    """Dilates a matte with a disc of `radius` pixels.

    Above `_MAX_DILATION_RADIUS`, a distance transform offsets the 50% alpha contour instead.
    """
    result = matte.copy()
    if not (box := find_bounding_box(matte, int(radius) + 2)):
        return result
    if radius <= _MAX_DILATION_RADIUS:
        offsets = np.arange(-round(radius), round(radius) + 1)
        disc = np.hypot(offsets, offsets[:, None]) <= radius + 0.5
        result[box] = cv2.dilate(matte[box], disc.astype(np.uint8))
    else:
        background_mask = (matte[box] < 128).view(np.uint8)
        distance = cv2.distanceTransform(background_mask, cv2.DIST_L2, cv2.DIST_MASK_5)
        dilated = cv2.convertScaleAbs(np.clip(radius + 1 - distance, 0, 1), alpha=255)
        result[box] = cv2.max(matte[box], dilated)
    return result
