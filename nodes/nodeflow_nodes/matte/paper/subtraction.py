"""Equations 2 and 3: background subtraction that tolerates a small misalignment."""

from typing import Annotated

import cv2
import numpy as np

from nodeflow import Energy, Field, Image, Matte, Plate, Range, kernel, node

_UNKNOWN = Energy.FREE


@node(output="data_term", keywords=("difference key", "change detection"))
def subtract_background(
    image: Image,
    plate: Plate,
    trimap: Matte | None = None,
    *,
    delta: Annotated[float, Range(1, 100)] = 6,
    window: Annotated[int, Range(1, 15)] = 5,
) -> Field:
    """Computes the paper's data term: the background cost minus the foreground cost, in -1 to 1.

    Equation 2, on grey intensities: `S_i = min_j |I_i - B_j|` over the window. Equation 3: the
    background label costs `S^2 / (S^2 + delta^2)`, and the foreground `delta^2 / (S^2 + delta^2)`.

    Args:
        image: The frame.
        plate: The frame's background, at the same size. Unobserved pixels are labelled background.
        trimap: Restricts the search to its unknown pixels. The others are set to 1 or -1.
        delta: The intensity difference at which both labels have the same cost.
        window: The side length of the search window, in pixels.
    """
    frame_grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    plate_grey = cv2.cvtColor(plate.image, cv2.COLOR_RGB2GRAY)
    labels = np.full_like(frame_grey, _UNKNOWN) if trimap is None else trimap.copy()
    labels[plate.known == Plate.UNSEEN] = 0
    labels[plate.known == Plate.COVERED] = 255
    padded_plate = np.pad(plate_grey, window // 2, "edge")
    return _compute_cost_differences(frame_grey, padded_plate, labels, float(delta))


@kernel
def _compute_cost_differences(
    grey: np.ndarray, padded_plate: np.ndarray, labels: np.ndarray, delta: float
) -> np.ndarray:
    window = padded_plate.shape[0] - grey.shape[0] + 1
    data_term = np.empty(grey.shape, np.float32)
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            if labels[y, x] != _UNKNOWN:
                data_term[y, x] = 1 if labels[y, x] else -1
                continue
            min_difference, intensity = 255.0, float(grey[y, x])
            for v in range(y, y + window):
                for u in range(x, x + window):
                    min_difference = min(min_difference, abs(intensity - padded_plate[v, u]))
            data_term[y, x] = (min_difference**2 - delta**2) / (min_difference**2 + delta**2)
    return data_term
