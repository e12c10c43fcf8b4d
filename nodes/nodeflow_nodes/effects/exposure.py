"""Estimation of a frame's exposure relative to the panorama."""

import numpy as np

from nodeflow import Image, Panorama, Pose
from nodeflow_nodes.imaging.gain import estimate_gain
from nodeflow_nodes.imaging.resize import downscale_image_by_factor, get_size

_METERING_SIDE = 48  # Pixels on the longer side of the image on which exposure is measured.


def downscale_metering_image(image: Image) -> Image:
    """Returns `image` as RGB, at the size at which its exposure is measured."""
    return downscale_image_by_factor(image, max(image.shape) / _METERING_SIDE)[..., :3]


def estimate_exposure_gain(image: Image, pose: Pose, panorama: Panorama) -> np.ndarray:
    """Returns the red, green and blue gains that match `panorama` to the frame `image`."""
    thumbnail = downscale_metering_image(image)
    size = get_size(thumbnail)
    visibility = panorama.view(pose, size, panorama.known, nearest=True)
    return estimate_gain(thumbnail, panorama.view(pose, size), visibility)
