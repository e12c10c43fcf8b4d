"""Viewer tools, which edit a setting with the mouse. There is one tool per setting type."""

from nodeflow.editor.tools.anchor import AnchorTool
from nodeflow.editor.tools.base import Tool
from nodeflow.editor.tools.colour import ColourTool
from nodeflow.editor.tools.point import PointTool
from nodeflow.editor.tools.prompts import PromptsTool
from nodeflow.editor.tools.roto import RotoTool
from nodeflow.editor.tools.strokes import StrokesTool
from nodeflow.sdk.settings import Setting

TOOL_CLASSES: list[type[Tool]] = [
    AnchorTool,
    ColourTool,
    PointTool,
    PromptsTool,
    RotoTool,
    StrokesTool,
]


def find_tool_class(setting: Setting) -> type[Tool] | None:
    return next((cls for cls in TOOL_CLASSES if cls.can_edit(setting)), None)
