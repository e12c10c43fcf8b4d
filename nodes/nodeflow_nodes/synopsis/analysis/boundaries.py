"""Partition boundaries (section 4.1): where parts touch, and the shape of each cut-out."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from nodeflow import Parts, node
from nodeflow_nodes.imaging.morphology import dilate_mask, erode_mask
from nodeflow_nodes.synopsis.masks import close_mask, compute_cut_out_mask

BOUNDARY_POINT_COUNT = 5  # Points on the boundary between two cut-outs.
CONTOUR_VERTEX_COUNT = 32  # Vertices on a cut-out's contour.
# The initial tolerance of the polygon approximation in pixels, and its growth factor.
_INITIAL_TOLERANCE, _TOLERANCE_FACTOR = 0.8, 1.4
# The minimum alpha on a seam, out of 255. It is below one half, so that two feathered zones overlap
# along their seam.
_MIN_SEAM_ALPHA = 96


@dataclass(frozen=True, eq=False)
class Shape:
    """A cut-out's geometry in one frame. Points are x + iy, in frame heights.

    Attributes:
        axis: Its angle is twice that of the major axis. Its length is 0 for a disc, 1 for a line.
        contour: `CONTOUR_VERTEX_COUNT` points around the part, including its occluded pixels.
    """

    area: float
    centre: complex
    axis: complex
    contour: np.ndarray


@dataclass(frozen=True, eq=False)
class Boundaries:
    """One frame's boundaries, by part index. Points are x + iy, in frame heights.

    Attributes:
        shapes: The shapes of the visible cut-outs.
        curves: `BOUNDARY_POINT_COUNT` points along the boundary of each pair of touching cut-outs.
        occlusions: K x K, the area of the second cut-out inside the closed mask of the first. A
            large value means that the second is in front.
        seams: The colours along the boundary of each pair of zones; NaN under a cut-out.
        pixel_size: The side of a pixel in frame heights, which is the precision of all points.
    """

    shapes: dict[int, Shape]
    curves: dict[tuple[int, int], np.ndarray]
    occlusions: np.ndarray
    seams: dict[tuple[int, int], np.ndarray]
    pixel_size: float


@node(keywords=("contour", "seam", "occlusion"))
def partition_boundaries(parts: Parts) -> Boundaries:
    """Finds the boundaries between the parts of a frame, as in figure 3 of the paper.

    Args:
        parts: A frame and its parts, from `shrink_parts`.
    """
    pixel_size = 1 / len(parts.image)
    masks = {k: part.matte > 127 for k, part in enumerate(parts.parts) if not part.is_zone}
    masks = {k: mask for k, mask in masks.items() if mask.any()}
    shapes, occlusions = {}, np.zeros((len(parts.parts),) * 2, np.float32)
    for k, mask in masks.items():
        completed, interior = parts.parts[k].matte.copy(), erode_mask(close_mask(mask), 1)
        for other in masks.keys() - {k}:
            occluded = interior & masks[other]
            occlusions[k, other] = np.count_nonzero(occluded) * pixel_size**2
            completed[occluded] = 255
        shapes[k] = _measure_shape(completed)
    dilated = {k: dilate_mask(mask, 2) for k, mask in masks.items()}
    curves = {}
    for first, second in combinations(masks, 2):
        overlap = cv2.findNonZero((dilated[first] & dilated[second]).view(np.uint8))
        if overlap is not None and len(overlap) >= 2 * BOUNDARY_POINT_COUNT:
            curves[first, second] = _sample_centreline(_convert_to_points(overlap, pixel_size))
    return Boundaries(shapes, curves, occlusions, _sample_seams(parts), pixel_size)


def _convert_to_points(pixels: np.ndarray, pixel_size: float) -> np.ndarray:
    return np.asarray((pixels.reshape(-1, 2) + 0.5) @ [pixel_size, 1j * pixel_size])


def _measure_shape(matte: np.ndarray) -> Shape:
    pixel_size, m = 1 / len(matte), cv2.moments(matte)
    centre = _convert_to_points(np.array([m["m10"], m["m01"]]) / m["m00"], pixel_size)[0]
    axis = complex(m["mu20"] - m["mu02"], 2 * m["mu11"]) / (m["mu20"] + m["mu02"] + 1e-9)
    mask = (matte > 127).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    longest, tolerance = max(contours, key=len), _INITIAL_TOLERANCE
    while len(vertices := cv2.approxPolyDP(longest, tolerance, closed=True)) > CONTOUR_VERTEX_COUNT:
        tolerance *= _TOLERANCE_FACTOR
    padding = 0, CONTOUR_VERTEX_COUNT - len(vertices)
    contour = np.pad(_convert_to_points(vertices, pixel_size), padding, "edge")
    return Shape(m["m00"] / 255 * pixel_size**2, centre, axis, contour)


def _sample_centreline(band: np.ndarray) -> np.ndarray:
    """Returns evenly spaced points along the middle of a band of pixels."""
    offsets = band - band.mean()
    axial_positions = (offsets * np.exp(-0.5j * np.angle((offsets**2).sum()))).real
    groups = np.array_split(band[axial_positions.argsort()], BOUNDARY_POINT_COUNT)
    return np.array([group.mean() for group in groups])


def _sample_seams(parts: Parts) -> dict[tuple[int, int], np.ndarray]:
    zones = [k for k, part in enumerate(parts.parts) if part.is_zone]
    if len(zones) < 2:
        return {}
    dilated = {k: dilate_mask(parts.parts[k].matte > _MIN_SEAM_ALPHA, 1) for k in zones}
    colours = cv2.blur(parts.image, (3, 3)).reshape(-1, 3)
    is_occluded = compute_cut_out_mask(parts).ravel()
    seams = {}
    for a, b in combinations(zones, 2):
        if (seam := np.flatnonzero(dilated[a] & dilated[b])).size:
            seams[a, b] = np.where(is_occluded[seam, None], np.float32("nan"), colours[seam])
    return seams
