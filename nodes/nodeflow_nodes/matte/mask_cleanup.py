"""Removes small connected components from a mask, and fills its spurious holes."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Field, Matte, Range, node
from nodeflow_nodes.imaging.morphology import dilate_mask
from nodeflow_nodes.matte.cues.types import ForegroundPrior

_MAX_NOISE_AREA = 10  # Pixels. A component or a hole up to this area is noise.
_ATTACHMENT_RADIUS = 20  # Pixels. A small component this close to a large one is kept.
_MAX_HOLE_LOG_ODDS = -1.0  # A hole is kept only if its mean log odds are below this limit.


@node(output="mask", keywords=("despeckle", "clean up", "connected components", "fill holes"))
def tidy_mask(
    mask: Matte,
    data_term: Field,
    cues: ForegroundPrior | None = None,
    *,
    smallest: Annotated[float, Range(0, 100)] = 0.2,
    bystander: Annotated[float, Range(0, 100)] = 10,
) -> Matte:
    """Removes small isolated components, and fills holes that the data term does not support.

    A small component is kept if it is close to a large one, because it may be a hand or a held
    object. The hole filling replaces equation 12.

    Args:
        mask: The binary mask from a solver.
        data_term: The log odds of foreground against background.
        cues: The prior from `weigh_cues`. If it is connected, `smallest` does not apply while the
            largest component touches the frame's border, so a subject is kept as it exits.
        smallest: The minimum area of an isolated component, as a percentage of the frame.
        bystander: The minimum area of an isolated component, as a percentage of the largest one.
    """
    contours, hierarchy = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return mask
    areas = [cv2.contourArea(contour) for contour in contours]
    min_area = max(smallest * mask.size, bystander * max(areas)) / 100
    if cues and not cues.is_start and _is_at_border(contours[int(np.argmax(areas))], mask.shape):
        min_area = max(_MAX_NOISE_AREA, bystander * max(areas) / 100)

    large_contours, small_contours, hole_contours = [], [], []
    for contour, area, parent_index in zip(contours, areas, hierarchy[0, :, 3], strict=True):
        if parent_index >= 0:
            if area > _MAX_NOISE_AREA:
                hole_contours.append(contour)
        elif area >= min_area:
            large_contours.append(contour)
        elif area > _MAX_NOISE_AREA:
            small_contours.append(contour)

    result = np.zeros_like(mask)
    # Contours are drawn separately, because a component may lie in the hole of another.
    for contour in large_contours:
        cv2.drawContours(result, [contour], 0, 255, cv2.FILLED)
    if small_contours:
        neighbourhood = dilate_mask(result, _ATTACHMENT_RADIUS)
        for contour in small_contours:
            if neighbourhood[tuple(contour[:, 0, ::-1].T)].any():
                cv2.drawContours(result, [contour], 0, 255, cv2.FILLED)
    for contour in hole_contours:
        x, y, width, height = cv2.boundingRect(contour)
        box = np.s_[y : y + height, x : x + width]
        hole = cv2.fillPoly(np.zeros_like(mask[box]), [contour], 255, offset=(-x, -y)) & ~mask[box]
        if cv2.mean(data_term[box], hole)[0] < _MAX_HOLE_LOG_ODDS:
            result[box] &= ~hole
    return result


def _is_at_border(contour: np.ndarray, shape: tuple[int, ...]) -> bool:
    x, y, width, height = cv2.boundingRect(contour)
    return x == 0 or y == 0 or x + width == shape[1] or y + height == shape[0]
