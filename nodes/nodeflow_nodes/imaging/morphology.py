"""Thresholds, morphology and connected components of masks."""

from functools import cache

import cv2
import numpy as np

from nodeflow import Matte

type Box = tuple[slice, slice]
"""A rectangle of an image, as its rows and columns."""


def select_range(image: np.ndarray, low: int, high: int = 255) -> Matte:
    """Returns 255 where every channel is from `low` to `high`, and 0 elsewhere."""
    channel_count = 1 if image.ndim == 2 else image.shape[2]
    return cv2.inRange(image, (low,) * channel_count, (high,) * channel_count)


def find_bounding_box(matte: Matte, margin: int = 0) -> Box | None:
    """Returns the box of the non-zero pixels, plus `margin`; None for an empty matte."""
    left, top, width, height = cv2.boundingRect(matte)
    if not width:
        return None
    rows = slice(max(top - margin, 0), min(top + height + margin, matte.shape[0]))
    return rows, slice(max(left - margin, 0), min(left + width + margin, matte.shape[1]))


def dilate_mask(mask: np.ndarray, radius: int, vertical_radius: int | None = None) -> np.ndarray:
    """Dilates with a rectangle that extends `radius` pixels from its centre. Keeps the dtype."""
    return _apply_morphology(mask, cv2.MORPH_DILATE, radius, vertical_radius)


def erode_mask(mask: np.ndarray, radius: int, vertical_radius: int | None = None) -> np.ndarray:
    """Erodes with a rectangle that extends `radius` pixels from its centre. Keeps the dtype."""
    return _apply_morphology(mask, cv2.MORPH_ERODE, radius, vertical_radius)


def label_components(mask: Matte) -> np.ndarray:
    """Returns the int32 label of each pixel's connected component, or 0 outside `mask`."""
    return np.asarray(cv2.connectedComponents(mask)[1], np.int32)


def select_components(mask: Matte, seeds: Matte) -> Matte:
    """Returns the connected components of `mask` that contain a non-zero pixel of `seeds`."""
    if not cv2.hasNonZero(mask & seeds):
        return np.zeros_like(mask)
    labels = label_components(mask)
    values = np.zeros(labels.max() + 1, np.uint8)
    values[labels[seeds > 0]] = 255
    values[0] = 0
    return values.take(labels)


def measure_coverage(mask: Matte, region: Matte) -> float:
    """Returns the fraction of `region` that `mask` covers; 0 for an empty region."""
    return cv2.countNonZero(mask & region) / max(1, cv2.countNonZero(region))


def make_trimap(core: Matte, extent: Matte) -> Matte:
    """Returns 255 on `core`, 128 on the rest of `extent`, and 0 outside."""
    return cv2.addWeighted(core, 0.5, extent, 0.5, 0)


def _apply_morphology(
    mask: np.ndarray, operation: int, radius: int, vertical_radius: int | None
) -> np.ndarray:
    element = _make_rectangle(radius, radius if vertical_radius is None else vertical_radius)
    pixels = mask.view(np.uint8) if mask.dtype == bool else mask
    return cv2.morphologyEx(pixels, operation, element).view(mask.dtype)


@cache
def _make_rectangle(horizontal_radius: int, vertical_radius: int) -> np.ndarray:
    return np.ones((2 * vertical_radius + 1, 2 * horizontal_radius + 1), np.uint8)
