"""The interface of a viewer tool, which overlays a setting's value and edits it by mouse."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from nodeflow.data.setting_types import Point
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.views import Line


@dataclass(frozen=True)
class ToolContext:
    """The state that a tool reads.

    Attributes:
        value: The setting's value at `frame`, or None if it is unset.
        image_size: The width and height of the displayed image, in pixels.
        extra_values: The nearest value in the graph for the types in `Tool.extra_types`, by type.
        image: The displayed uint8 image: greyscale, RGB or RGBA.
    """

    value: Any
    frame: int
    image_size: tuple[int, int]
    extra_values: Mapping[Any, Any] = field(default_factory=dict)
    image: np.ndarray | None = None

    @property
    def image_height(self) -> int:
        return self.image_size[1]

    def convert_to_pixels(self, points: Iterable[Point]) -> np.ndarray:
        """Converts normalized points to (n, 2) float coordinates with integer pixel centres."""
        return np.asarray(np.array(list(points), float).reshape(-1, 2) * self.image_size - 0.5)


@dataclass(frozen=True)
class Pointer:
    """The state of the mouse. `position` is in normalized image coordinates."""

    position: Point
    is_right_button: bool = False
    is_shift_pressed: bool = False


class Tool:
    """The base class of tools. A subclass is a dataclass whose `__init__` fields are user options.

    `on_press`, `on_drag` and `on_release` return the setting's new value, or None for no change.
    They run on the main thread and must not block. One gesture creates one undo entry.

    Attributes:
        action_label: The text of the button that activates the tool.
        hint: The usage instructions that the viewer displays.
        extra_types: The port types to look up for `ToolContext.extra_values`. With `Matte`, the
            viewer tints that matte's background.
        shows_input_clip: Whether the viewer switches to the node's input clip while it is active.
        activates_on_selection: Whether selecting the node activates the tool.
    """

    action_label: ClassVar[str] = "Draw"
    hint: ClassVar[str] = ""
    extra_types: ClassVar[tuple[Any, ...]] = ()
    shows_input_clip: ClassVar[bool] = False
    activates_on_selection: ClassVar[bool] = False

    @staticmethod
    def can_edit(setting: Setting) -> bool:
        """Whether this tool supports the type of `setting`."""
        raise NotImplementedError

    @staticmethod
    def summarize_value(value: Any) -> str | None:
        """Returns a short label that replaces the text field, or None to keep the text field."""
        return None

    @staticmethod
    def get_annotated_frames(value: Any) -> Iterable[int]:
        """Returns the indices of the frames to mark on the timeline for `value`."""
        return ()

    def on_activate(self, value: Any) -> None:
        """Called when the tool is activated, if the setting has a value."""

    def get_overlay_lines(self, context: ToolContext) -> list[Line]:
        """Returns the lines that visualize the value and any gesture in progress."""
        raise NotImplementedError

    def on_press(self, context: ToolContext, pointer: Pointer) -> Any:
        return self.on_drag(context, pointer)

    def on_drag(self, context: ToolContext, pointer: Pointer) -> Any:
        return None

    def on_release(self, context: ToolContext, pointer: Pointer) -> Any:
        return None
