"""Downscaling to a pixel count, for analysis steps that do not need full resolution."""

import math
from typing import Annotated

import cv2

from nodeflow import Image, Range, node
from nodeflow_nodes.imaging.resize import get_size

# Above this scale factor, bilinear interpolation alone would alias, so at least one 2 x 2 averaging
# pass follows it.
_MAX_INTERPOLATION_ONLY_FACTOR = 1.5
# Further passes are added only while at least this scale factor remains for interpolation.
_MIN_RESIDUAL_FACTOR = 1.4


@node(keywords=("proxy", "downsample", "thumbnail"))
def downscale(image: Image, *, pixels: Annotated[int, Range(64, 10**8)] = 320 * 240) -> Image:
    """Downscales a frame to an approximate pixel count at the same aspect ratio. It never upscales.

    Args:
        image: The frame to downscale. Its alpha channel is discarded.
        pixels: The target pixel count: width times height.
    """
    factor = math.sqrt(image.shape[0] * image.shape[1] / pixels)
    if factor > 1:
        width, height = (max(1, round(side / factor)) for side in get_size(image))
        # OpenCV's area averaging is fast only for a factor of 2, so interpolation first resizes the
        # image to a power-of-two multiple of the target size.
        halving_count = max(
            int(factor > _MAX_INTERPOLATION_ONLY_FACTOR),
            int(math.log2(factor / _MIN_RESIDUAL_FACTOR)),
        )
        intermediate_size = width << halving_count, height << halving_count
        if get_size(image) != intermediate_size:
            image = cv2.resize(image, intermediate_size)
        for _ in range(halving_count):
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB) if image.shape[2] == 4 else image
