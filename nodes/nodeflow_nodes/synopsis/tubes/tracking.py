"""Links the foreground of consecutive frames into connected components in space and time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Matte
from nodeflow_nodes.imaging.morphology import dilate_mask, find_bounding_box
from nodeflow_nodes.synopsis.tubes.foreground import Foreground

# The link radius, in frame heights. Objects within two radii interact, and are linked.
_LINK_RADIUS = 0.02
# The minimum number of pixels above the strong threshold that start a track. Fewer are noise.
_MIN_STRONG_PIXEL_COUNT = 6
# The maximum number of frames for which an object may be undetected, such as behind a post.
_MAX_GAP_LENGTH = 5
_CONTOUR_TOLERANCE = 0.7  # The tolerance of the polygon approximation, in pixels.


@dataclass(frozen=True, eq=False)
class Blob:
    """A connected region of one frame's foreground.

    Attributes:
        contours: Its polygons, as in `Tube.contours`.
        area: Its area, as a fraction of the frame.
        motion: The area that has changed since the previous frame, as a fraction of the frame.
        supplied_area: The area that parts which the user supplied cover, likewise.
    """

    frame: int
    contours: tuple[np.ndarray, ...]
    area: float
    motion: float
    supplied_area: float


def link_blobs(frames: Iterable[tuple[int, Foreground, Matte | None]]) -> list[list[Blob]]:
    """Returns the blobs of each track, in frame order. Tracks that meet are merged.

    Args:
        frames: Each source index with its foreground, and the mask of any supplied parts.
    """
    blobs: list[Blob] = []
    parents: list[int] = []  # A union-find forest over `blobs`.

    def find_root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for position, (frame, foreground, supplied) in enumerate(frames):
        if position == 0:
            # For each pixel, the latest blob that covered it, and the position of its frame.
            owners, last_positions = np.full((2, *foreground.mask.shape), -_MAX_GAP_LENGTH - 2)
        for box, region in _iterate_regions(foreground.mask):
            is_linked = region & (last_positions[box] >= position - _MAX_GAP_LENGTH - 1)
            predecessors = np.unique(owners[box][is_linked]).tolist()
            strong_count = np.count_nonzero(foreground.strong[box] & region)
            if strong_count < (1 if predecessors else _MIN_STRONG_PIXEL_COUNT):
                continue
            index = len(blobs)
            blobs.append(_make_blob(frame, foreground, supplied, box, region))
            parents.append(index)
            for predecessor in predecessors:
                parents[find_root(predecessor)] = index
            owners[box][region], last_positions[box][region] = index, position
    tracks = defaultdict(list)
    for index, blob in enumerate(blobs):
        tracks[find_root(index)].append(blob)
    return list(tracks.values())


def _iterate_regions(mask: Matte) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Yields the box and the boolean mask of each group of nearby foreground pixels."""
    if find_bounding_box(mask) is None:
        return
    dilated = dilate_mask(mask, max(1, round(_LINK_RADIUS * len(mask))))
    for contour in cv2.findContours(dilated, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(contour)
        region = np.zeros((height, width), np.uint8)
        cv2.fillPoly(region, [contour], (1,), offset=(-left, -top))
        yield np.s_[top : top + height, left : left + width], region.view(bool)


def _make_blob(
    frame: int,
    foreground: Foreground,
    supplied: Matte | None,
    box: tuple[slice, slice],
    region: np.ndarray,
) -> Blob:
    mask, (height, width) = foreground.mask[box] & region, foreground.mask.shape
    origin = box[1].start, box[0].start
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=origin)
    polygons = (cv2.approxPolyDP(outline, _CONTOUR_TOLERANCE, True)[:, 0] for outline in outlines)
    return Blob(
        frame,
        tuple(((polygon + 0.5) / (width, height)).astype(np.float32) for polygon in polygons),
        float(np.count_nonzero(mask) / foreground.mask.size),
        float(np.count_nonzero(foreground.motion[box] & region) / foreground.mask.size),
        0 if supplied is None else float(np.count_nonzero(supplied[box] & mask) / supplied.size),
    )
