"""SIFT feature detection (Lowe 2004)."""

import math
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from nodeflow import Image, Matte, Range, node
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.people.segmentation import is_close_up

DESCRIPTOR_SIZE = 128  # Elements of a SIFT descriptor.
DESCRIPTOR_NORM = 512  # L2 norm of a stored descriptor, at which its elements just fit in uint8.
_CELLS_PER_DIAGONAL = 12  # Resolution of the grid over which features are distributed.
# Detection is repeated at twice the area if it finds less than this fraction of `count`.
_MIN_FEATURE_FRACTION = 0.6
_CANDIDATES_PER_FEATURE = 3  # SIFT detects a surplus, from which a uniform subset is selected.
_OCTAVE_LAYERS = 2
# The contrast threshold is a quarter of OpenCV's default, for low-texture walls and dim lighting.
_CONTRAST_THRESHOLD = 0.01
# A sigma below Lowe's 1.6 yields as many features in a smaller image, with cheaper descriptors.
_INITIAL_SIGMA = 1.2
# The person probability, out of 255, at or above which a pixel is excluded in a close-up.
_MIN_PERSON_PROBABILITY = 64


@dataclass(frozen=True, eq=False)
class Features:
    """The keypoints of a frame, ordered by their rank within their grid cell.

    Attributes:
        points: Shape (n, 2), in frame diagonals from the centre.
        descriptors: Shape (n, 128), uint8.
        size: The (width, height) of the image in which they were detected.
    """

    points: np.ndarray
    descriptors: np.ndarray
    size: tuple[int, int]

    @property
    def pixels(self) -> np.ndarray:
        """The points in pixel coordinates of an image of `size`."""
        return np.asarray(self.points * math.hypot(*self.size) + (np.array(self.size) - 1) / 2)


@node(keywords=("keypoints", "interest points", "descriptors"))
def detect_features(
    image: Image,
    people: Matte | None = None,
    *,
    pixels: Annotated[int, Range(10_000, 10**7)] = 72_000,
    count: Annotated[int, Range(10, 20_000)] = 500,
) -> Features:
    """Detects SIFT features, distributed on a grid so that a textured foreground cannot dominate.

    The descriptors are RootSIFT, `sqrt(d / sum(d))`, which matches better at no extra cost.

    Args:
        image: The frame.
        people: The person probability per pixel. A person in close-up is excluded from detection.
        pixels: The area, in pixels, to which the frame is downscaled. If there are too few
            features, detection is repeated at twice this area.
        count: The maximum number of features.
    """
    excluded = people if people is not None and is_close_up(people) else None
    features = _detect_sift_features(downscale(image, pixels=pixels), count, excluded)
    if len(features.points) < _MIN_FEATURE_FRACTION * count and features.size != get_size(image):
        return _detect_sift_features(downscale(image, pixels=2 * pixels), count, excluded)
    return features


def _detect_sift_features(image: Image, max_count: int, excluded: Matte | None) -> Features:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    size = get_size(grey)
    sift = cv2.SIFT.create(
        nfeatures=_CANDIDATES_PER_FEATURE * max_count,
        nOctaveLayers=_OCTAVE_LAYERS,
        contrastThreshold=_CONTRAST_THRESHOLD,
        sigma=_INITIAL_SIGMA,
        enable_precise_upscale=True,
    )
    mask = None
    if excluded is not None:
        mask = (cv2.resize(excluded, size) < _MIN_PERSON_PROBABILITY).view(np.uint8)
    keypoints, descriptors = sift.detectAndCompute(grey, mask)
    if not keypoints:
        return Features(np.zeros((0, 2)), np.zeros((0, DESCRIPTOR_SIZE), np.uint8), size)
    pixels = np.array([keypoint.pt for keypoint in keypoints])
    points = (pixels - (np.array(size) - 1) / 2) / math.hypot(*size)
    responses = np.array([keypoint.response for keypoint in keypoints])
    selected = np.lexsort((-responses, compute_cell_ranks(points, responses)))[:max_count]
    return Features(points[selected], quantize_descriptors(np.sqrt(descriptors[selected])), size)


def quantize_descriptors(descriptors: np.ndarray) -> np.ndarray:
    """Scales descriptors (n, 128) to `DESCRIPTOR_NORM` and rounds them to uint8."""
    norms = np.linalg.norm(descriptors, axis=1, keepdims=True) + 1e-9
    return np.asarray((descriptors * (DESCRIPTOR_NORM / norms)).round().clip(0, 255), np.uint8)


def compute_cell_indices(points: np.ndarray) -> np.ndarray:
    """Returns the grid cell index of every point (n, 2), in frame diagonals from the centre."""
    cells = np.floor((points + 0.5) * _CELLS_PER_DIAGONAL).astype(int)
    return np.asarray(cells @ (1, _CELLS_PER_DIAGONAL))


def compute_cell_ranks(points: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns every point's rank within its grid cell, where 0 is the highest score."""
    return compute_group_ranks(compute_cell_indices(points), scores)


def compute_group_ranks(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns every item's rank within its group, where 0 is the highest score."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
