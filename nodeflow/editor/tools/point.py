"""Edits a `Point` by dragging a crosshair."""

from dataclasses import dataclass

import numpy as np

from nodeflow.data.setting_types import Point
from nodeflow.editor.preview.point_mapping import PointMapping
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line

_UNIT_CROSSHAIR = np.array([[-1, 0], [1, 0], [np.nan, np.nan], [0, -1], [0, 1]])
_CROSSHAIR_RADIUS = 0.03  # The crosshair's radius, as a fraction of the image height.


@dataclass
class PointTool(Tool):
    action_label = "Place"
    hint = "Drag in the image to position the point."
    extra_types = (PointMapping,)
    activates_on_selection = True

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.base is Point

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        if context.value is None:
            return []
        point = context.extra_values.get(PointMapping, PointMapping()).map_point_to_frame(
            context.value
        )
        return create_crosshair(context, context.convert_to_pixels([point]))

    def on_drag(self, context: ToolContext, pointer: Pointer) -> Point | None:
        mapping: PointMapping = context.extra_values.get(PointMapping, PointMapping())
        return mapping.map_point_from_frame(pointer.position)


def create_crosshair(context: ToolContext, centre: np.ndarray) -> list[Line]:
    """Returns a crosshair at `centre`, which has shape (1, 2) and is in pixel coordinates."""
    offsets = _UNIT_CROSSHAIR * _CROSSHAIR_RADIUS * context.image_height
    return [Line(centre + offsets), Line(centre, dots=True)]
