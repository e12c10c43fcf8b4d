"""Finds letterbox bars, and overlays that stay fixed in the frame while the scene moves."""

from collections.abc import Sequence

import cv2
import numpy as np

from nodeflow import Image
from nodeflow_nodes.image.downscale import downscale
from nodeflow_nodes.imaging.resize import get_size
from nodeflow_nodes.shots.fades import BLACK_LEVEL
from nodeflow_nodes.shots.types import Layout, Rectangle

# Fraction of the side length. A thinner bar does not justify copying every frame.
_MIN_BAR_FRACTION = 0.01
# The maximum bar size, as a fraction of the side length. A 9:16 image in a 2.39:1 frame leaves bars
# of 0.38.
_MAX_BAR_FRACTION = 0.42
# The minimum relative step in non-black pixels at a bar's edge. A bar ends at a straight edge;
# a dark stage does not.
_MIN_LIT_EDGE_FRACTION = 0.5
_EDGE_WIDTH = 3  # Pixels, over which a codec blurs the edge of a bar.

_ANALYSIS_PIXEL_COUNT = 480 * 270  # The text of a timestamp is still resolved at this size.
_MIN_FRAME_COUNT = 4
_MAX_STATIC_RANGE = 14  # Intensity range of an overlay's pixel over all frames.
# The minimum `cv2.cornerMinEigenVal` response, for a contrast of about 70 intensity levels.
_MIN_CORNER_RESPONSE = 0.01
# The maximum fraction of static edge pixels in the frame's centre. A higher fraction indicates a
# static camera.
_MAX_STATIC_CORNER_FRACTION = 0.15
_MIN_CORNER_PIXEL_COUNT = 20
_OVERLAY_ZONE = 0.25  # Overlays lie within this fraction of a side from the frame's border.
# Fraction of the frame. A larger static region is sky or an overexposed wall.
_MAX_OVERLAY_AREA = 0.08


def detect_layout(frames: Sequence[Image]) -> Layout:
    """Returns the bars and the overlays that are common to all `frames`."""
    if len({frame.shape for frame in frames}) != 1:
        return Layout()
    bars = Layout((_measure_bar(frames, axis=1), _measure_bar(frames, axis=0)))
    return Layout(bars.margins, _find_overlays([bars.crop_image(frame) for frame in frames]))


def _measure_bar(frames: Sequence[Image], axis: int) -> int:
    """Returns the size of the smaller of the two black bars along `axis`, in pixels."""
    lines = np.max([frame.swapaxes(0, axis)[:, ::8, :3].max(2) for frame in frames], 0)
    lit_fractions = (lines > BLACK_LEVEL).mean(1)
    lit = np.flatnonzero(lit_fractions > _MIN_LIT_EDGE_FRACTION / 2)
    if not len(lit):
        return 0
    size = int(min(lit[0], len(lines) - 1 - lit[-1]))
    if not max(_EDGE_WIDTH, _MIN_BAR_FRACTION * len(lines)) < size < _MAX_BAR_FRACTION * len(lines):
        return 0
    # The other axis may also have bars, so the threshold scales with the maximum of
    # `lit_fractions`.
    edges = lit_fractions[[lit[0] + _EDGE_WIDTH, lit[-1] - _EDGE_WIDTH]]
    outside = lit_fractions[[lit[0] - _EDGE_WIDTH, lit[-1] + _EDGE_WIDTH]]
    is_straight = (edges - outside > _MIN_LIT_EDGE_FRACTION * lit_fractions.max()).all()
    return size if is_straight else 0


def _find_overlays(frames: Sequence[Image]) -> tuple[Rectangle, ...]:
    if len(frames) < _MIN_FRAME_COUNT:
        return ()
    small_frames = (downscale(frame, pixels=_ANALYSIS_PIXEL_COUNT) for frame in frames)
    greys = np.array([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in small_frames])
    is_static = np.ptp(greys, axis=0) <= _MAX_STATIC_RANGE
    is_corner = cv2.cornerMinEigenVal(greys[0], 3) > _MIN_CORNER_RESPONSE
    is_static_corner = is_corner & (cv2.blur(is_static.astype(np.float32), (3, 3)) > 0.8)
    width, height = get_size(greys[0])
    x, y = int(_OVERLAY_ZONE * width), int(_OVERLAY_ZONE * height)
    centre = np.s_[y : height - y, x : width - x]
    # Gradients are counted instead of corners, because many scenes have no strong corner.
    is_edge = cv2.morphologyEx(greys[0], cv2.MORPH_GRADIENT, np.ones((3, 3))) > 3 * BLACK_LEVEL
    is_edge &= ~cv2.dilate(is_static_corner.view(np.uint8), np.ones((9, 9))).view(bool)
    if not is_edge.any() or is_static[is_edge].mean() > _MAX_STATIC_CORNER_FRACTION:
        return ()
    is_static_corner[centre] = False

    # The dilation joins letters into lines of text.
    lines = cv2.dilate(is_static_corner.view(np.uint8), np.ones((5, 17), np.uint8))
    line_count, line_labels, line_boxes, _ = cv2.connectedComponentsWithStats(lines)
    # Black regions are also labelled separately, because a black box may touch a static sky.
    regions = is_static, greys.max(0) <= BLACK_LEVEL
    labellings = [cv2.connectedComponentsWithStats(mask.view(np.uint8))[1:3] for mask in regions]
    rectangles = []
    for label in range(1, line_count):
        corners = is_static_corner & (line_labels == label)
        if corners.sum() < _MIN_CORNER_PIXEL_COUNT:
            continue
        # A box behind the text is static too, and includes the digits that change.
        boxes = np.vstack([stats[np.unique(labels[corners])] for labels, stats in labellings])
        boxes = boxes[boxes[:, 2] * boxes[:, 3] < _MAX_OVERLAY_AREA * is_static.size]
        boxes = np.vstack([boxes, line_boxes[label]])
        first, last = boxes[:, :2].min(0) - 2, (boxes[:, :2] + boxes[:, 2:4]).max(0) + 2
        if np.prod(last - first) < _MAX_OVERLAY_AREA * is_static.size:
            left, top, right, bottom = (np.r_[first, last] / ([width, height] * 2)).clip(0, 1)
            rectangles.append((float(left), float(top), float(right), float(bottom)))
    return tuple(rectangles)
