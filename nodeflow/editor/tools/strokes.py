"""Edits brush strokes that mark the foreground or the background on individual frames."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from nodeflow.data.setting_types import Point, Stroke, Strokes
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Range, Setting
from nodeflow.sdk.views import Line

_ADD_COLOUR, _SUBTRACT_COLOUR = (80, 230, 120), (240, 80, 80)


@dataclass
class StrokesTool(Tool):
    """`brush` is the stroke radius, as a fraction of the image height."""

    hint = "Draw on the subject, or with Shift on what to subtract. The right button erases."
    shows_input_clip = True

    brush: Annotated[float, Range(0.002, 0.05)] = 0.01
    _drag_path: list[Point] = field(default_factory=list, init=False)
    _is_subtracting: bool = field(default=False, init=False)

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.get_annotation(Named) == Named("Strokes")

    @staticmethod
    def summarize_value(value: Strokes) -> str:
        return {0: "No strokes", 1: "1 stroke"}.get(len(value), f"{len(value)} strokes")

    @staticmethod
    def get_annotated_frames(value: Strokes) -> list[int]:
        return [stroke.frame for stroke in value]

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        return [
            Line(
                context.convert_to_pixels(stroke.points),
                _SUBTRACT_COLOUR if stroke.subtract else _ADD_COLOUR,
                width=2 * stroke.radius * context.image_height,
            )
            for stroke in self._get_all_strokes(context)
            if stroke.frame == context.frame
        ]

    def on_drag(self, context: ToolContext, pointer: Pointer) -> Strokes | None:
        position = pointer.position
        if pointer.is_right_button:
            strokes = context.value or ()
            return tuple(
                stroke for stroke in strokes if not self._is_under_brush(context, stroke, position)
            )
        path = self._drag_path
        if not path:
            self._is_subtracting = pointer.is_shift_pressed
        if not path or _compute_polyline_distance(context, path[-1:], position) > self.brush / 2:
            path.append(position)
        return None

    def on_release(self, context: ToolContext, pointer: Pointer) -> Strokes:
        strokes, self._drag_path = self._get_all_strokes(context), []
        return strokes

    def _get_all_strokes(self, context: ToolContext) -> Strokes:
        """Returns the stored strokes, followed by the stroke in progress."""
        path = tuple(self._drag_path)
        stroke = Stroke(context.frame, path, self.brush, self._is_subtracting)
        active_strokes = [stroke] if path else []
        return (*(context.value or ()), *active_strokes)

    def _is_under_brush(self, context: ToolContext, stroke: Stroke, position: Point) -> bool:
        if stroke.frame != context.frame:
            return False
        distance = _compute_polyline_distance(context, list(stroke.points), position)
        return distance <= stroke.radius + self.brush


def _compute_polyline_distance(context: ToolContext, points: list[Point], position: Point) -> float:
    """Returns the distance from `position` to a polyline, as a fraction of the image height."""
    origin = context.convert_to_pixels([position])
    vertices = context.convert_to_pixels([*points, *points[-1:]]) - origin
    starts, directions = vertices[:-1], np.diff(vertices, axis=0)
    projections = -(starts * directions).sum(1) / np.maximum((directions**2).sum(1), 1e-9)
    closest_points = starts + directions * projections.clip(0, 1)[:, None]
    return float(np.linalg.norm(closest_points, axis=1).min(initial=np.inf)) / context.image_height
