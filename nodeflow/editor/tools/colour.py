"""Samples a colour from the input clip."""

from dataclasses import dataclass

import numpy as np

from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line

_SAMPLE_RADIUS = 2  # The radius, in pixels, of the window whose median suppresses noise.


@dataclass
class ColourTool(Tool):
    action_label = "Pick"
    hint = "Click in the image to sample a colour."
    shows_input_clip = True

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.get_annotation(Named) == Named("Colour")

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        return []

    def on_drag(self, context: ToolContext, pointer: Pointer) -> tuple[int, ...] | None:
        if context.image is None:
            return None
        x, y = context.convert_to_pixels([pointer.position])[0].round().astype(int)
        patch = context.image[
            max(0, y - _SAMPLE_RADIUS) : y + _SAMPLE_RADIUS + 1,
            max(0, x - _SAMPLE_RADIUS) : x + _SAMPLE_RADIUS + 1,
        ]
        channel_medians = np.median(np.atleast_3d(patch)[..., :3], axis=(0, 1))
        return tuple(np.broadcast_to(channel_medians, 3).round().astype(int).tolist())
