"""The measurements that the analysis keeps for one frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Part, Parts, node
from nodeflow_nodes.imaging.channels import convert_to_greyscale
from nodeflow_nodes.synopsis.analysis.boundaries import Boundaries
from nodeflow_nodes.synopsis.analysis.importance import Speeds
from nodeflow_nodes.synopsis.downscale import resize_to_shape

THUMBNAIL_SIDE = 12  # Pixels.


@dataclass(frozen=True, eq=False)
class Observation:
    """One frame's measurements. `thumbnails` has a flattened pose descriptor for each part."""

    names: tuple[str, ...]
    speeds: Speeds
    boundaries: Boundaries
    thumbnails: np.ndarray


@node
def observe_parts(parts: Parts, speeds: Speeds, boundaries: Boundaries) -> Observation:
    """Bundles a frame's measurements, so that one pass over the clip collects them all.

    Args:
        parts: A frame and its parts, from `shrink_parts`.
        speeds: From `part_speeds`.
        boundaries: From `partition_boundaries`.
    """
    grey = convert_to_greyscale(parts.image)
    thumbnails = np.array([_make_thumbnail(grey, part) for part in parts.parts], np.uint8)
    return Observation(tuple(part.name for part in parts.parts), speeds, boundaries, thumbnails)


def _make_thumbnail(grey: np.ndarray, part: Part) -> np.ndarray:
    """Centres the part in a square, so that the descriptor does not depend on its position."""
    mask = (part.matte > 127).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    side = max(width, height, THUMBNAIL_SIDE)
    square = np.zeros((side, side), np.uint8)
    box = np.s_[top : top + height, left : left + width]
    y, x = (side - height) // 2, (side - width) // 2
    square[y : y + height, x : x + width] = (grey[box] // 2 + 128) * mask[box]
    return resize_to_shape(square, (THUMBNAIL_SIDE, THUMBNAIL_SIDE)).ravel()
