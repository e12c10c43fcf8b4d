"""Matching of a frame's features against the panorama's landmarks, using k-d trees."""

import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import cv2
import numpy as np

from nodeflow import Panorama, Range, node
from nodeflow_nodes.camera.features import Features

_NEIGHBOUR_COUNT = 4
# Landmarks less than 1 degree apart are treated as the same scene point in the ratio test.
_SAME_POINT_COSINE = np.cos(np.radians(1))
_FLANN_INDEX_KDTREE = 1
_TREE_COUNT = 2
# The maximum number of k-d tree leaves per query. A higher limit is slower but more accurate.
_MAX_LEAF_CHECKS = 48


@dataclass(frozen=True, eq=False)
class Matches:
    """Correspondences between a frame and the panorama.

    Attributes:
        points: Shape (n, 2), in frame diagonals from the frame's centre.
        rays: Shape (n, 3), the unit rays of the matched landmarks.
    """

    points: np.ndarray
    rays: np.ndarray


class LandmarkTree:
    """Randomized k-d trees over the landmarks' descriptors, built on first use. Thread-safe."""

    def __init__(self, panorama: Panorama) -> None:
        self.landmarks = panorama.landmarks
        self._lock = threading.Lock()

    def find_nearest_neighbours(self, descriptors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the nearest landmarks' indices and squared distances, one row per descriptor."""
        with self._lock:
            indices, distances = self._index.knnSearch(
                descriptors.astype(np.float32),
                _NEIGHBOUR_COUNT,
                params={"checks": _MAX_LEAF_CHECKS},
            )
        return indices, distances

    @cached_property
    def _index(self) -> Any:
        cv2.setRNGSeed(0)
        parameters: Any = {"algorithm": _FLANN_INDEX_KDTREE, "trees": _TREE_COUNT}
        return cv2.flann.Index(self.landmarks.descriptors.astype(np.float32), parameters)


@node(output="tree", keywords=("FLANN", "kd-tree", "nearest neighbour"))
def index_landmarks(panorama: Panorama) -> LandmarkTree:
    """Builds a k-d tree over the descriptors of a panorama's landmarks (reference features).

    Args:
        panorama: The background panorama.
    """
    return LandmarkTree(panorama)


@node(keywords=("correspondences", "nearest neighbour", "SIFT"))
def match_features(
    features: Features, tree: LandmarkTree, *, ratio: Annotated[float, Range(0.1, 1)] = 0.85
) -> Matches:
    """Matches every feature to its nearest landmark, subject to the ratio test `d1 < ratio d2`.

    d2 is the descriptor distance to the nearest landmark at a different scene point, because one
    scene point can have several landmarks.

    Args:
        features: The features of the frame.
        tree: The index of the panorama's landmarks.
        ratio: The threshold of the ratio test. Lower values yield fewer, more reliable matches.
    """
    if len(tree.landmarks.rays) < _NEIGHBOUR_COUNT or not len(features.points):
        return Matches(np.zeros((0, 2)), np.zeros((0, 3)))
    indices, distances = tree.find_nearest_neighbours(features.descriptors)
    rays = tree.landmarks.rays[indices].astype(float)
    is_other_point = (rays * rays[:, :1]).sum(2) < _SAME_POINT_COSINE
    second_distances = np.where(is_other_point, distances, np.inf).min(1)
    is_distinct = distances[:, 0] < ratio**2 * second_distances
    return Matches(features.points[is_distinct], rays[is_distinct, 0])
