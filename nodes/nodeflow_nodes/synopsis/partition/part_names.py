"""Names for automatically detected parts."""

from collections.abc import Sequence

import cv2
import numpy as np

_POSITION_NAMES = (
    ("top-left", "top", "top-right"),
    ("left", "middle", "right"),
    ("bottom-left", "bottom", "bottom-right"),
)
_COLUMN_LIMITS, _ROW_LIMITS = (0.42, 0.58), (0.3, 0.7)  # Fractions of the width and the height.


def get_position_name(counts: np.ndarray) -> str:
    """Names the position of the centroid of a float32 map, such as "top-left"."""
    moments = cv2.moments(counts)
    x, y = (moments[key] / (moments["m00"] or 1) for key in ("m10", "m01"))
    column = np.searchsorted(_COLUMN_LIMITS, x / counts.shape[1])
    return _POSITION_NAMES[np.searchsorted(_ROW_LIMITS, y / counts.shape[0])][column]


def make_unique_name(name: str, existing_names: Sequence[str]) -> str:
    """Appends a number to `name` if it is in `existing_names`."""
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(existing_names) + 2)))
    return next(candidate for candidate in candidates if candidate not in existing_names)
