"""Edits roto curves: approximate polygons around parts, drawn on sparse keyframes."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from nodeflow.data.roto import (
    Feather,
    Roto,
    RotoCurve,
    RotoOperation,
    RotoShapes,
    normalize_part_name,
)
from nodeflow.data.setting_types import Point
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line

_ACTIVE_COLOUR = 255, 214, 80
_OTHER_PART_COLOUR = 96, 160, 255
_PREVIOUS_KEYFRAME_COLOUR = 150, 150, 150
_HIT_TOLERANCE = 0.015  # The radius for selecting a vertex, as a fraction of the image height.
_SIMPLIFICATION_TOLERANCE = 0.004  # The Douglas-Peucker tolerance, as a fraction of image height.
_MIN_VERTEX_COUNT = 3
_MAX_OUT_OF_BOUNDS = 0.5  # The maximum distance of a vertex from the image, in normalized units.
_COORDINATE_DECIMALS = 4  # Keeps normalized coordinates readable in the graph file.


@dataclass
class RotoTool(Tool):
    hint = (
        "Draw a closed curve around the part, about once per second of video. Drag a vertex to "
        "move it. Right-click deletes a curve; Shift-click hides the part from this frame."
    )
    extra_types = (RotoShapes,)
    shows_input_clip = True

    part: str = "part"
    operation: RotoOperation = "add"
    feather: Feather = 0
    _drag_path: list[Point] = field(default_factory=list, init=False)
    _vertex_index: int | None = field(default=None, init=False)

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.get_annotation(Named) == Named("Roto")

    @staticmethod
    def summarize_value(value: Roto) -> str:
        part_names = ", ".join(dict.fromkeys(curve.part for curve in value))
        return f"{len(value)} drawn: {part_names}" if value else "No curves"

    @staticmethod
    def get_annotated_frames(value: Roto) -> list[int]:
        return [curve.frame for curve in value]

    def on_activate(self, value: Roto) -> None:
        """Selects an existing part, so that a correction does not create a new one."""
        curve = value[-1]
        self.part, self.operation, self.feather = curve.part, curve.operation, curve.feather

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        lines, earlier_curves = [], []
        if self._drag_path:
            lines.append(Line(context.convert_to_pixels(self._drag_path), _ACTIVE_COLOUR))
        if shapes := context.extra_values.get(RotoShapes):
            return lines + self._create_shape_lines(context, shapes)
        for curve in context.value or ():
            if curve.frame == context.frame and curve.part != self._part_name:
                lines.append(_create_closed_line(context, curve, _OTHER_PART_COLOUR))
            elif curve.frame < context.frame and curve.part == self._part_name:
                earlier_curves.append(curve)
        if active_curve := self._find_active_curve(context):
            vertices = context.convert_to_pixels(active_curve.points)
            lines.append(_create_closed_line(context, active_curve, _ACTIVE_COLOUR))
            lines.append(Line(vertices, _ACTIVE_COLOUR, dots=True))
        elif earlier_curves:
            previous_curve = max(earlier_curves, key=lambda curve: curve.frame)
            lines.append(_create_closed_line(context, previous_curve, _PREVIOUS_KEYFRAME_COLOUR))
        return lines

    def on_press(self, context: ToolContext, pointer: Pointer) -> Roto | None:
        self._drag_path, self._vertex_index = [], None
        if pointer.is_right_button:
            return self._remove_curve(context, pointer.position)
        if pointer.is_shift_pressed:
            return self._replace_active_curve(context, ())
        vertices = context.convert_to_pixels(self._get_active_points(context))
        distances = np.linalg.norm(vertices - context.convert_to_pixels([pointer.position]), axis=1)
        if distances.min(initial=np.inf) <= _HIT_TOLERANCE * context.image_height:
            self._vertex_index = int(distances.argmin())
        else:
            self._drag_path = [_quantize_point(pointer.position)]
        return None

    def on_drag(self, context: ToolContext, pointer: Pointer) -> Roto | None:
        if self._vertex_index is not None and (points := self._get_active_points(context)):
            points[self._vertex_index] = _quantize_point(pointer.position)
            return self._replace_active_curve(context, tuple(points), is_vertex_edit=True)
        if self._drag_path:
            self._drag_path.append(_quantize_point(pointer.position))
        return None

    def on_release(self, context: ToolContext, pointer: Pointer) -> Roto | None:
        contour = context.convert_to_pixels(self._drag_path).astype(np.float32)
        self._drag_path, self._vertex_index = [], None
        # A click or an accidental short drag must not replace the existing curve.
        min_area = (_HIT_TOLERANCE * context.image_height) ** 2
        if len(contour) < _MIN_VERTEX_COUNT or cv2.contourArea(contour) < min_area:
            return None
        tolerance = _SIMPLIFICATION_TOLERANCE * context.image_height
        vertices = cv2.approxPolyDP(contour, tolerance, closed=True).reshape(-1, 2)
        if len(vertices) < _MIN_VERTEX_COUNT:
            return None
        normalized_vertices = (vertices + 0.5) / context.image_size
        points = tuple(_quantize_point(Point(*vertex)) for vertex in normalized_vertices)
        return self._replace_active_curve(context, points)

    @property
    def _part_name(self) -> str:
        return normalize_part_name(self.part) or RotoTool.part

    def _find_active_curve(self, context: ToolContext) -> RotoCurve | None:
        """Returns the curve of the selected part on the current frame, if it has one."""
        key, curves = (self._part_name, context.frame), context.value or ()
        return next((curve for curve in curves if (curve.part, curve.frame) == key), None)

    def _get_active_points(self, context: ToolContext) -> list[Point]:
        """Returns the selected part's vertices. Between keyframes, they are interpolated."""
        if active_curve := self._find_active_curve(context):
            return list(active_curve.points)
        shapes = context.extra_values.get(RotoShapes)
        vertices = shapes.vertices.get(self._part_name, ()) if shapes else ()
        return [_quantize_point(Point(*vertex)) for vertex in vertices]

    def _create_shape_lines(self, context: ToolContext, shapes: RotoShapes) -> list[Line]:
        """Returns the contours that the node `roto` fills, and the selected part's vertices."""
        lines = []
        for part, contour in shapes.contours.items():
            colour = _ACTIVE_COLOUR if part == self._part_name else _OTHER_PART_COLOUR
            lines.append(Line(context.convert_to_pixels([*contour, contour[0]]), colour))
        vertices = context.convert_to_pixels(self._get_active_points(context))
        colour = _ACTIVE_COLOUR if self._find_active_curve(context) else _PREVIOUS_KEYFRAME_COLOUR
        return [*lines, Line(vertices, colour, dots=True)]

    def _replace_active_curve(
        self, context: ToolContext, points: tuple[Point, ...], *, is_vertex_edit: bool = False
    ) -> Roto:
        """Returns the curves with the active curve replaced by one with `points`.

        A new curve uses the tool's options. A vertex edit keeps the options of the nearest curve.
        """
        active_curve = self._find_active_curve(context)
        curves = [curve for curve in context.value or () if curve is not active_curve]
        drawn = [c for c in context.value or () if c.part == self._part_name and c.points]
        nearest = min(drawn, key=lambda curve: abs(curve.frame - context.frame), default=None)
        source = nearest if is_vertex_edit and nearest else self
        options = source.operation, source.feather
        curves.append(RotoCurve(self._part_name, context.frame, points, *options))
        return tuple(sorted(curves, key=lambda curve: (curve.part, curve.frame)))

    def _remove_curve(self, context: ToolContext, position: Point) -> Roto:
        """Removes the current frame's curve that contains `position`, otherwise the active one."""
        curves = context.value or ()
        containing_curves = (
            curve
            for curve in curves
            if curve.frame == context.frame
            and curve.points
            and cv2.pointPolygonTest(np.array(curve.points, np.float32), position, False) > 0
        )
        removed_curve = next(containing_curves, self._find_active_curve(context))
        return tuple(curve for curve in curves if curve is not removed_curve)


def _create_closed_line(
    context: ToolContext, curve: RotoCurve, colour: tuple[int, int, int]
) -> Line:
    return Line(context.convert_to_pixels([*curve.points, *curve.points[:1]]), colour)


def _quantize_point(point: Point) -> Point:
    """Clamps `point` to a margin around the image, and rounds it for storage."""
    clamped = np.clip(point, -_MAX_OUT_OF_BOUNDS, 1 + _MAX_OUT_OF_BOUNDS)
    return Point(*clamped.round(_COORDINATE_DECIMALS).tolist())
