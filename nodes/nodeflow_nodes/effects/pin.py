"""Pins a layer to the scene, by an anchor or by four corners."""

from typing import Annotated, Any, Literal

import cv2
import numpy as np

from nodeflow import Image, InputError, Matte, Point, Range, node, warn
from nodeflow_nodes.effects.billboard import Billboard, DepthOrder
from nodeflow_nodes.image.composite import compute_alpha
from nodeflow_nodes.image.geometry import Fraction
from nodeflow_nodes.imaging.channels import convert_to_rgba, premultiply_alpha
from nodeflow_nodes.imaging.morphology import find_bounding_box
from nodeflow_nodes.imaging.resize import Size, downscale_image_by_factor, get_size
from nodeflow_nodes.tracking.planar import (
    UNIT_SQUARE,
    fit_homography,
    fit_point_mapping,
    transform_points,
)
from nodeflow_nodes.tracking.track import Follow, Motion, ReferenceFrame, Track

type _Fit = Literal["contain", "native"]

_CENTRE = Point(0.5, 0.5)
_CORNER_NAMES = "top_left", "top_right", "bottom_right", "bottom_left"
_OVERSAMPLING = 1.25  # Layer pixels per frame pixel. Bilinear sampling aliases at a higher ratio.
# The minimum area that the two edges at a corner span, as a fraction of the frame.
_MIN_CORNER_AREA = 1e-6


def _compute_layer_corners(
    image: Image,
    layer: Image,
    track: Track | None,
    position: Point,
    size: float,
    fit: _Fit,
    rotation: float,
    frame: int | None,
    follow: Follow,
    **arguments: Any,
) -> tuple[np.ndarray, Motion | None]:
    """Returns the layer's corners in pixels on the reference frame, and their motion."""
    frame_size = get_size(image)
    if (corners := _validate_corners([arguments[name] for name in _CORNER_NAMES])) is None:
        tracked_points = np.multiply([position], frame_size) - 0.5
        scale = size * (np.divide(frame_size, get_size(layer)).min() if fit == "contain" else 1)
        offsets = (UNIT_SQUARE - 0.5) * get_size(layer) * scale @ [1, 1j]
        offsets = offsets * np.exp(1j * np.radians(rotation))
        corners = tracked_points + np.column_stack([offsets.real, offsets.imag])
    else:
        tracked_points = corners = corners * frame_size - 0.5
    if track is None:
        return corners, Motion(frame_size)
    reference = track.shot.start if frame is None else frame
    if not track.contains_frame(reference):
        return corners, None
    return corners, track.get_motion(reference, tracked_points, frame_size, follow)


def _map_layer_points(**arguments: Any) -> np.ndarray | None:
    if arguments["fit"] == "native":  # The points of an extended canvas refer to the frame's area.
        arguments["layer"] = arguments["image"]
    corners, motion = _compute_layer_corners(**arguments)
    return fit_point_mapping(motion.map_points(corners), motion.size) if motion else None


def _map_reference_points(**arguments: Any) -> np.ndarray | None:
    _, motion = _compute_layer_corners(**arguments)
    if motion is None:
        return None
    return fit_point_mapping(motion.map_points(UNIT_SQUARE * motion.size - 0.5), motion.size)


@node(
    keywords=("corner pin", "match move", "title", "screen replacement", "tracker", "overlay"),
    point_mappings={"layer": _map_layer_points, None: _map_reference_points},
)
def pin(
    image: Image,
    layer: Image,
    track: Track | None = None,
    matte: Matte | None = None,
    foreground: Image | None = None,
    motion_blur: Point | None = None,
    *,
    position: Point = _CENTRE,
    size: Annotated[float, Range(0.01, 4)] = 1,
    fit: _Fit = "contain",
    rotation: Annotated[float, Range(-3600, 3600)] = 0,
    top_left: Point | None = None,
    top_right: Point | None = None,
    bottom_right: Point | None = None,
    bottom_left: Point | None = None,
    frame: ReferenceFrame | None = None,
    follow: Follow = "auto",
    depth: DepthOrder = "behind",
    opacity: Fraction = 1,
) -> Image:
    """Fixes a layer, such as a title, an image or a video, in the scene.

    The layer is positioned on a reference frame, either by its centre or by four corners.

    Args:
        image: The frame.
        layer: The image to pin. Its alpha channel defines its shape.
        track: The scene's motion, from `track-scene`. Without it, the layer is fixed in the frame.
        matte: The foreground matte.
        foreground: The foreground colours, for a clean edge. The default is `image`.
        motion_blur: The frame's motion blur, which is applied to the layer.
        position: The anchor: the point of the reference frame at which the layer's centre is fixed.
        size: A multiplier of the layer's size.
        fit: At `size` 1, the layer just fits in the frame (`contain`) or is unscaled (`native`).
        rotation: The clockwise rotation around the anchor, in degrees.
        top_left: A corner's position on the reference frame. Once all four corners are set, they
            replace `position`, `size` and `rotation`.
        top_right: The position of the layer's top right corner.
        bottom_right: The position of the layer's bottom right corner.
        bottom_left: The position of the layer's bottom left corner.
        frame: The reference frame. The layer appears only in that frame's shot. By default, it is
            pinned on the first frame of every shot.
        follow: What moves the layer: the `camera`'s rotation, a `point` track (translation, roll
            and scale) or a `plane` track (perspective). `auto` uses the camera where it explains
            the motion, and otherwise a point for an anchor, or a plane for corners.
        depth: Whether the layer is behind the foreground or in front of it.
        opacity: The layer's opacity, from 0 to 1.
    """
    corner_points = top_left, top_right, bottom_right, bottom_left
    corner_settings = dict(zip(_CORNER_NAMES, corner_points, strict=True))
    corners, motion = _compute_layer_corners(
        image, layer, track, position, size, fit, rotation, frame, follow, **corner_settings
    )
    if motion is None or not (
        billboard := _create_billboard(convert_to_rgba(layer), corners, motion)
    ):
        return image
    result = image.copy()
    occluder = compute_alpha(image, matte) if matte is not None and depth == "behind" else None
    billboard.draw_on_frame(
        result, motion.pose, occluder, foreground, motion_blur, opacity, warp=motion.homography
    )
    return result


def _validate_corners(points: list[Point | None]) -> np.ndarray | None:
    """Returns the four corners as an array, or None unless all are set."""
    unset = [name for name, point in zip(_CORNER_NAMES, points, strict=True) if point is None]
    if len(unset) == len(points):
        return None
    if unset:  # An unset corner is not an error, because the editor sets one corner at a time.
        warn(f"The corners are ignored until all four are set. Set {', '.join(map(repr, unset))}.")
        return None
    corners = np.array(points, float)
    edges = np.roll(corners, -1, 0) - corners
    areas = np.linalg.det(np.stack([edges, np.roll(edges, -1, 0)], 1))
    if (areas * np.sign(areas[0])).min() < _MIN_CORNER_AREA:
        raise InputError(
            f"The corners {corners.tolist()} cross or are collinear: expected a convex "
            f"quadrilateral in the order {', '.join(_CORNER_NAMES)}."
        )
    return corners


def _create_billboard(layer: Image, corners: np.ndarray, motion: Motion) -> Billboard | None:
    """Returns the visible part of `layer`, at about its displayed resolution."""
    if not (box := find_bounding_box(cv2.extractChannel(layer, 3))):
        return None
    rows, columns = box
    texture = premultiply_alpha(layer[box])
    fractions = (UNIT_SQUARE * get_size(texture) + (columns.start, rows.start)) / get_size(layer)
    corners = transform_points(fit_homography(UNIT_SQUARE, corners), fractions)
    factor = _compute_minification(get_size(texture), motion.map_points(corners))
    texture = downscale_image_by_factor(texture, factor if factor > _OVERSAMPLING else 1)
    return Billboard.from_frame_corners(texture, corners, motion.reference_pose, motion.size)


def _compute_minification(size: Size, corners: np.ndarray) -> float:
    """Returns the texture's pixels per frame pixel along its least minified edge, or NaN."""
    edge_lengths = np.linalg.norm(np.roll(corners, -1, 0) - corners, axis=1)
    return float((np.tile(size, 2) / np.maximum(edge_lengths, 1)).min())
