"""The edge tangent field of an image, and smoothing along it.

After Kyprianidis and Doellner, "Image abstraction by structure adaptive filtering" (2008).
"""

from functools import lru_cache

import cv2
import numpy as np

from nodeflow import Field, Image
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size, resample_image

# Added to the structure tensor, so that noise does not determine the direction in a flat region.
_ORIENTATION_BIAS = np.array([1.5, 4], np.float32)
_CHANNEL_SUM = np.ones((1, 3))


class TangentField:
    """The edge tangent at every pixel: the minor eigenvector of the smoothed structure tensor.

    Args:
        image: An RGB image.
        radius: The radius over which directions are averaged, in pixels.
    """

    def __init__(self, image: Image, radius: float) -> None:
        proxy = downscale_image_by_factor(image, 2)
        dx, dy = (cv2.Sobel(proxy, cv2.CV_32F, 1 - axis, axis, scale=1 / 8) for axis in (0, 1))

        def smooth_component(component: np.ndarray) -> np.ndarray:
            total = cv2.transform(downscale_image_by_factor(component, 2), _CHANNEL_SUM)
            return resample_image(cv2.GaussianBlur(total, (0, 0), radius / 4), get_size(proxy))

        # The double-angle representation prevents opposite gradients from cancelling.
        cosine, sine = smooth_component(dx * dx - dy * dy), smooth_component(2 * dx * dy)
        angle = cv2.phase(cosine + _ORIENTATION_BIAS[0], sine + _ORIENTATION_BIAS[1]) / 2
        # Adjacent tangents can have opposite signs, so they must not be interpolated.
        tangents = cv2.merge([-np.sin(angle), np.cos(angle)])
        self._tangents = cv2.resize(tangents, get_size(image), interpolation=cv2.INTER_NEAREST)

    def smooth_image(self, image: np.ndarray, *steps: float) -> np.ndarray:
        """For each step, averages the two samples at +step and -step pixels along the tangent."""
        pixels = _get_pixel_coordinates(get_size(image))
        for step in steps:
            sample_points = (cv2.scaleAdd(self._tangents, scale, pixels) for scale in (step, -step))
            forward, backward = (
                cv2.remap(image, points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
                for points in sample_points
            )
            image = cv2.addWeighted(forward, 0.5, backward, 0.5, 0)
        return image


@lru_cache(2)
def _get_pixel_coordinates(size: Size) -> Field:
    return np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)))
