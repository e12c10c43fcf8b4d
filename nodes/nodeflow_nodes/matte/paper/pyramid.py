"""Section 4.1: coarse-to-fine segmentation, in a narrow band around the coarser boundary."""

from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import Energy, Field, Image, Matte, Plate, Range, node
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask, make_trimap


class PyramidLevel(NamedTuple):
    image: Image
    plate: Plate
    gradient: Field


@node(keywords=("downsample", "multiscale", "coarse to fine"))
def pyramid_level(
    image: Image, plate: Plate, gradient: Field, *, halvings: Annotated[int, Range(0, 5)] = 1
) -> PyramidLevel:
    """Downscales a frame, its background and its gradient to one pyramid level.

    The gradient uses nearest-neighbour sampling, because averaging would weaken thin edges.

    Args:
        image: The frame.
        plate: The frame's background.
        gradient: The frame's attenuated gradient.
        halvings: The pyramid level: the number of times that the width and height are halved.
    """
    size = [max(length >> halvings, 2) for length in image.shape[1::-1]]

    def resize_image_by_area(colours: Image) -> Image:
        return cv2.resize(colours, size, interpolation=cv2.INTER_AREA)

    def resize_array_by_nearest_neighbour(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)

    return PyramidLevel(
        resize_image_by_area(image),
        Plate(resize_image_by_area(plate.image), resize_array_by_nearest_neighbour(plate.known)),
        resize_array_by_nearest_neighbour(gradient),
    )


@node(output="trimap", keywords=("unknown region", "coarse to fine"))
def narrow_band(
    image: Image, coarser: Matte | None, *, width: Annotated[int, Range(2, 100)] = 20
) -> Matte:
    """Builds a trimap: 128 in a band along a coarser mask's boundary, and its labels elsewhere.

    Args:
        image: The frame at this pyramid level, which defines the trimap's size.
        coarser: The mask of the next coarser level. If there is none, every pixel is unknown.
        width: The width of the band, in pixels of this level.
    """
    if coarser is None:
        return np.full(image.shape[:2], Energy.FREE, np.uint8)
    _, mask = cv2.threshold(cv2.resize(coarser, image.shape[1::-1]), 127, 255, cv2.THRESH_BINARY)
    return make_trimap(erode_mask(mask, width // 2), dilate_mask(mask, width // 2))
