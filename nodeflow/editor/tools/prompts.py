"""Edits the points and boxes that select or exclude objects."""

from dataclasses import dataclass, field

import numpy as np

from nodeflow.data.image import Matte
from nodeflow.data.selection import Prompt, Prompts
from nodeflow.data.setting_types import Point
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.editor.tools.point import create_crosshair
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line

# `_MIN_BOX_SIDE` and `_HIT_TOLERANCE` are fractions of the image height.
_MIN_BOX_SIDE = 0.01  # A dragged box with a shorter side is treated as a click.
_HIT_TOLERANCE = 0.03  # The maximum distance from a prompt at which a right click removes it.


@dataclass
class PromptsTool(Tool):
    action_label = "Mark"
    hint = "Click an object, or drag a box around it. Right-click a mark to remove it."
    extra_types = (Matte,)
    shows_input_clip = True

    _press_position: Point | None = field(default=None, init=False)
    _active_prompt: Prompt | None = field(default=None, init=False)

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        return setting.get_annotation(Named) == Named("Prompts")

    @staticmethod
    def summarize_value(value: Prompts) -> str:
        return {0: "No marks", 1: "1 mark"}.get(len(value), f"{len(value)} marks")

    @staticmethod
    def get_annotated_frames(value: Prompts) -> list[int]:
        return [prompt.frame for prompt in value]

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        lines = []
        for prompt in *(context.value or ()), self._active_prompt:
            if prompt and prompt.frame == context.frame:
                corners = context.convert_to_pixels([prompt.top_left, prompt.bottom_right])
                outline = np.column_stack(
                    [corners[[0, 1, 1, 0, 0], 0], corners[[0, 0, 1, 1, 0], 1]]
                )
                lines += (
                    create_crosshair(context, corners[:1]) if prompt.is_point else [Line(outline)]
                )
        return lines

    def on_press(self, context: ToolContext, pointer: Pointer) -> Prompts | None:
        if pointer.is_right_button:
            return _remove_prompt(context, pointer.position)
        self._press_position = pointer.position
        self.on_drag(context, pointer)
        return None

    def on_drag(self, context: ToolContext, pointer: Pointer) -> None:
        if start := self._press_position:
            corners = np.sort([start, pointer.position], axis=0)
            sides = np.ptp(corners, axis=0) * context.image_size / context.image_height
            first, last = corners.tolist() if sides.min() >= _MIN_BOX_SIDE else (start, start)
            self._active_prompt = Prompt(context.frame, Point(*first), Point(*last))

    def on_release(self, context: ToolContext, pointer: Pointer) -> Prompts | None:
        self.on_drag(context, pointer)
        prompt, self._active_prompt, self._press_position = self._active_prompt, None, None
        return (*(context.value or ()), prompt) if prompt else None


def _remove_prompt(context: ToolContext, position: Point) -> Prompts | None:
    """Returns the prompts without the smallest one at `position`, or None if there is none."""
    prompts: Prompts = context.value or ()
    pixel = context.convert_to_pixels([position])[0]
    tolerance, areas = _HIT_TOLERANCE * context.image_height, {}
    for prompt in prompts:
        first, last = context.convert_to_pixels([prompt.top_left, prompt.bottom_right])
        is_hit = (first - tolerance <= pixel).all() and (pixel <= last + tolerance).all()
        if is_hit and prompt.frame == context.frame:
            areas[prompt] = (last - first).prod()
    if not areas:
        return None
    removed = min(areas, key=areas.__getitem__)
    return tuple(prompt for prompt in prompts if prompt != removed)
