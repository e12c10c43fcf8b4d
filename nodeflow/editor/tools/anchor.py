"""Edits an `Anchor`: a direction in world coordinates, independent of the camera's rotation."""

from dataclasses import dataclass

from nodeflow.data.camera import Pose
from nodeflow.data.setting_types import Anchor
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.editor.tools.point import create_crosshair
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line

_ANGLE_DECIMALS = 2  # Keeps the angles, in degrees, readable in the graph file.


@dataclass
class AnchorTool(Tool):
    action_label = "Place"
    hint = "Drag in the image to position the anchor in the scene."
    extra_types = (Pose,)
    activates_on_selection = True

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.base is Anchor

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        pose = context.extra_values.get(Pose)
        if pose is None or context.value is None:
            return []
        return create_crosshair(context, pose.pixels(context.value.ray[None], context.image_size))

    def on_drag(self, context: ToolContext, pointer: Pointer) -> Anchor | None:
        if (pose := context.extra_values.get(Pose)) is None:
            return None
        pixels = context.convert_to_pixels([pointer.position])
        anchor = Anchor.towards(pose.rays(pixels, context.image_size)[0])
        return Anchor(round(anchor.yaw, _ANGLE_DECIMALS), round(anchor.pitch, _ANGLE_DECIMALS))
