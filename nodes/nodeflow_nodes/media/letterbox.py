"""Letterboxing of frames to the fixed size of a video.

Unlike `fit_image(image, size, "contain")`, it corrects non-square pixels, adds no bar for a
rounding difference, and upscales bicubically, which keeps anamorphic video sharp.
"""

import cv2
import numpy as np

from nodeflow_nodes.imaging.channels import filter_premultiplied_image

_MAX_ROUNDING_ERROR = 2  # Pixels. A size difference up to this is stretched instead of padded.


def letterbox_image(
    image: np.ndarray, size: tuple[int, int], pixel_aspect: float = 1
) -> np.ndarray:
    """Scales `image` to fit inside `size`, a (width, height), and pads it with zeros.

    `pixel_aspect` is the width of a source pixel divided by its height.
    """
    height, width = image.shape[:2]
    if (width, height) == size:
        return image
    display_size = np.array([width * pixel_aspect, height])
    scaled_size = np.maximum(1, np.rint(display_size * min(size / display_size))).astype(int)
    if (size - scaled_size).max() <= _MAX_ROUNDING_ERROR:
        scaled_size = np.array(size)
    interpolation = cv2.INTER_AREA if (scaled_size <= (width, height)).all() else cv2.INTER_CUBIC

    def resize_pixels(pixels: np.ndarray) -> np.ndarray:
        return cv2.resize(pixels, scaled_size.tolist(), interpolation=interpolation)

    scaled = filter_premultiplied_image(image, resize_pixels)
    (left, top), (right, bottom) = (size - scaled_size) // 2, (size - scaled_size + 1) // 2
    return cv2.copyMakeBorder(scaled, top, bottom, left, right, cv2.BORDER_CONSTANT)
