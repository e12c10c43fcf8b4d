"""Rasterizes and combines roto shapes."""

from collections import defaultdict
from typing import Annotated, NamedTuple

import cv2
import numpy as np

from nodeflow import (
    Image,
    Matte,
    Range,
    Roto,
    RotoCurve,
    RotoShapes,
    Source,
    Time,
    node,
    read_roto,
)
from nodeflow_nodes.image.blur import blur_image
from nodeflow_nodes.imaging.resize import Size, get_size
from nodeflow_nodes.roto.interpolation import Shape, interpolate_shape
from nodeflow_nodes.tracking.track import Follow, Track

_MAX_SUPERSAMPLING = 8
_MAX_SUPERSAMPLED_PIXELS = 2**24
_SUBPIXEL_BITS = 4
_MAX_COORDINATE = 1e6  # Pixels. It keeps fixed-point coordinates within 32 bits.
_FEATHER_MARGIN = 2  # In feather radii: the extent of the Gaussian.


class RotoResult(NamedTuple):
    matte: Matte
    shapes: RotoShapes


@node(keywords=("rotoscope", "mask", "shape", "spline", "garbage matte", "hold-out", "draw"))
def roto(
    image: Image,
    track: Track | None = None,
    time: Time = Time(),  # noqa: B008 (it is immutable)
    *,
    curves: Roto = (),
    path: Source | None = None,
    smooth: bool = True,
    feather: Annotated[float, Range(0, 0.5)] = 0,
    follow: Follow = "auto",
) -> RotoResult:
    """Outputs a matte from shapes that are drawn on keyframes and interpolated between them.

    The matte is the union of the shapes that add, minus those that subtract, and limited to those
    that intersect. If no shape adds, it starts from the whole frame.

    Args:
        image: The frame, which sets the matte's size.
        track: The scene's motion, from `track-scene`. With it, shapes move with the scene.
        curves: The shapes, drawn with the roto tool. A curve with no points hides its shape until
            the next keyframe, which gives the shape a frame range.
        path: A roto file with more curves. Those in `curves` replace them on the same frame.
        smooth: Whether a shape is a spline through its vertices, or a polygon.
        feather: Softens all edges by this fraction of the frame height, in addition to the feather
            of each curve.
        follow: How a shape follows `track`: by the `camera`'s rotation, by a `point` track of its
            centre, or by a `plane` track of its interior. `auto` uses the camera where it explains
            the motion, and otherwise the plane.
    """
    size = get_size(image)
    merged = {(c.part, c.frame): c for c in (*(read_roto(path) if path else ()), *curves)}
    keyframes: dict[str, list[RotoCurve]] = defaultdict(list)
    for key in sorted(merged):
        keyframes[key[0]].append(merged[key])

    def move_points(curve: RotoCurve, points: np.ndarray, frame: int) -> np.ndarray:
        if track is None or frame == curve.frame:
            return points
        region = np.multiply(curve.points, size) - 0.5
        region = region.mean(0, keepdims=True) if follow == "point" else region
        motion = track.seek_frame(frame).get_motion(curve.frame, region, size, follow)
        return motion.map_points(points) if motion else np.full_like(points, np.nan)

    shapes = []
    for part_keyframes in keyframes.values():
        # A track ends at a cut, so a tracked shape exists only in the shots of its keyframes.
        usable = [c for c in part_keyframes if not track or track.contains_frame(c.frame)]
        shape = interpolate_shape(usable, time.index, size, smooth, move_points) if usable else None
        if shape and np.isfinite(shape.contour).all():
            shapes.append(shape)
    operations = {curve.operation for curve in merged.values() if curve.points}
    is_initially_full = bool(operations) and "add" not in operations
    return RotoResult(
        _combine_shapes(shapes, size, feather, is_initially_full),
        RotoShapes(
            {shape.keyframe.part: (shape.vertices + 0.5) / size for shape in shapes},
            {shape.keyframe.part: (shape.contour + 0.5) / size for shape in shapes},
        ),
    )


def _combine_shapes(shapes: list[Shape], size: Size, feather: float, is_full: bool) -> Matte:
    matte: Matte = np.full(size[::-1], 255 * is_full, np.uint8)
    for shape in sorted(shapes, key=lambda shape: shape.keyframe.operation != "add"):
        coverage = _rasterize_contour(shape.contour, size, (shape.feather + feather) * size[1])
        match shape.keyframe.operation:
            case "add":
                matte = cv2.max(matte, coverage)
            case "subtract":
                matte = cv2.min(matte, cv2.bitwise_not(coverage))
            case "intersect":
                matte = cv2.min(matte, coverage)
    return matte


def _rasterize_contour(contour: np.ndarray, size: Size, feather_radius: float) -> Matte:
    """Returns the anti-aliased coverage of a polygon, blurred by `feather_radius` pixels."""
    # The canvas extends past the frame, so that a shape's outside part contributes to the feather.
    margin = int(_FEATHER_MARGIN * feather_radius) + 2
    start = np.maximum(np.floor(contour.min(0)) - margin, -margin)
    stop = np.minimum(np.ceil(contour.max(0)) + margin, np.add(size, margin))
    matte = np.zeros(size[::-1], np.uint8)
    if (start >= size).any() or (stop <= 0).any():
        return matte
    (left, top), (width, height) = start.astype(int), (stop - start).astype(int)
    factor = int(
        np.clip(np.sqrt(_MAX_SUPERSAMPLED_PIXELS / (width * height)), 1, _MAX_SUPERSAMPLING)
    )
    points = (contour.clip(-_MAX_COORDINATE, _MAX_COORDINATE) - start + 0.5) * factor - 0.5
    canvas = np.zeros((height * factor, width * factor), np.uint8)
    vertices = (points * 2**_SUBPIXEL_BITS).round().astype(np.int32)
    cv2.fillPoly(canvas, [vertices], (255,), shift=_SUBPIXEL_BITS)
    coverage = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    visible = blur_image(coverage, feather_radius)[max(-top, 0) :, max(-left, 0) :]
    target = matte[max(top, 0) : top + height, max(left, 0) : left + width]
    target[:] = visible[: target.shape[0], : target.shape[1]]
    return matte
