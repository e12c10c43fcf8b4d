"""Tests whether the camera has moved between two frames."""

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size

_PIXEL_COUNT = 400 * 300
_MIN_EDGE_SLOPE = 8  # The minimum gradient of an edge, in intensity levels per pixel.
_MIN_EDGE_PIXEL_COUNT = 20
_MAX_SHIFT = 0.3  # The maximum image shift for a static camera, in pixels.
_MAX_NOISE = 4  # The noise tolerance, in intensity levels.


class StaticViewTest:
    """Compares frames with a reference at the top and the sides, where foreground is unlikely.

    The median of `|I - I_0| / |grad I_0|` over the edges there estimates the shift on each axis.

    Attributes:
        size: The reference's (width, height).
    """

    def __init__(self, reference: Image) -> None:
        self.size = get_size(reference)
        grey = _convert_to_grey(reference)
        height, width = grey.shape
        self._border = np.ones(grey.shape, bool)
        self._border[height // 8 :, width // 5 : -width // 5] = False
        self._reference = grey[self._border]
        self._slopes = [np.abs(slope[self._border]) for slope in np.gradient(grey)]

    def is_static(self, image: Image) -> bool:
        """Whether `image` shows the reference's view, at any exposure."""
        if (grey := _convert_to_grey(image)).shape != self._border.shape:
            return False
        actual, expected = grey[self._border], self._reference
        change = np.abs(actual * np.median(expected[::9] / actual[::9]) - expected)
        for slope in self._slopes:
            is_edge = slope > _MIN_EDGE_SLOPE
            shifts = change[is_edge] / slope[is_edge]
            if len(shifts) >= _MIN_EDGE_PIXEL_COUNT and np.median(shifts) > _MAX_SHIFT:
                return False
        return bool(np.median(change[::9]) <= _MAX_NOISE)


def _convert_to_grey(image: Image) -> np.ndarray:
    grey = cv2.cvtColor(downscale(image, pixels=_PIXEL_COUNT), cv2.COLOR_RGB2GRAY)
    return cv2.GaussianBlur(grey + np.float32(1), (3, 3), 0)
