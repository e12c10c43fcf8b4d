"""The resolution at which a clip is analysed, and the frames at which it is sampled."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from nodeflow import Image, Parts, Range, node
from nodeflow_nodes.imaging.channels import convert_to_rgb
from nodeflow_nodes.imaging.resize import resample_image

_MIN_SIDE = 32  # Pixels. Optical flow needs several patches along each side.


@node(keywords=("downscale", "proxy", "analysis size"))
def shrink_parts(parts: Parts, *, side: Annotated[int, Range(64, 1024)] = 240) -> Parts:
    """Downscales a frame and all its mattes to one size, for analysis.

    Args:
        parts: The frame and its parts.
        side: The analysis size. The result has at most about `side` squared pixels.
    """
    image = downscale_image_to_side(parts.image, side)
    resized = (replace(p, matte=resize_to_shape(p.matte, image.shape)) for p in parts.parts)
    return Parts(image, tuple(resized))


def downscale_image_to_side(image: Image, side: int) -> Image:
    """Returns the image in RGB, with at most about `side` squared pixels."""
    scale = min(1, side / np.sqrt(image.shape[0] * image.shape[1]))
    shape = tuple(max(_MIN_SIDE, round(length * scale)) for length in image.shape[:2])
    return np.ascontiguousarray(convert_to_rgb(resize_to_shape(image, shape)))


def resize_to_shape(image: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resamples an image or a matte to the height and width of the array shape `shape`."""
    return resample_image(image, (shape[1], shape[0]))


def sample_indices(frame_count: int, sample_count: int) -> list[int]:
    """Returns at most `sample_count` evenly spaced frame indices, including the first and last."""
    return sorted(set(np.linspace(0, frame_count - 1, sample_count).round().astype(int).tolist()))
