"""Connects the active viewer tool to the setting that it edits."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from psygnal import Signal

from nodeflow.data.image import Matte
from nodeflow.editor.document.setting_binding import SettingBinding, get_setting_bindings
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.planner import Planner
from nodeflow.editor.preview.player import Player
from nodeflow.editor.tools import find_tool_class
from nodeflow.editor.tools.base import Pointer, Tool, ToolContext
from nodeflow.engine.plan_queries import find_input_image, find_reader_clip
from nodeflow.engine.steps import OutputRef
from nodeflow.errors import InputError
from nodeflow.graph.model import parse_reference
from nodeflow.sdk.views import Drawing, Line


class ToolController:
    """Holds the active tool, if any.

    A selection change deactivates it, and activates the selected node's first tool that has
    `activates_on_selection`.

    Attributes:
        binding: The setting that the active tool edits.
        is_user_activated: Whether the user activated the tool explicitly, not by selecting a node.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace, planner: Planner, player: Player) -> None:
        self._workspace, self._planner, self._player = workspace, planner, player
        self.tool: Tool | None = None
        self.binding: SettingBinding | None = None
        self.is_user_activated = False
        self._gesture = object()
        self._previous_output: str | None = None
        workspace.selection_changed.connect(self._activate_selection_tool)
        workspace.changed.connect(self._refresh_binding)

    def find_drawable_settings(self) -> list[SettingBinding]:
        """Returns the settings that have a tool, for all nodes in the plan at any depth.

        A subgraph node of the root graph lists its own settings instead of the nested ones that
        they feed, because a nested node is not in the plan while its required setting is unset.
        """
        root = self._workspace.scope.root
        bindings = [
            binding
            for name, model in root.nodes.items()
            if model.is_graph
            for binding in get_setting_bindings(root, name)
            if find_tool_class(binding.setting)
        ]
        listed_tools = {(binding.node, find_tool_class(binding.setting)) for binding in bindings}
        for name, step in self._planner.plan.steps.items():
            *path, node = name.split(".")
            for setting in filter(find_tool_class, step.spec.settings.values()):
                scope = root.get_inner_scope(*path)
                key = scope.find_effective_key(node, setting.name)
                is_forwarded = path and key and parse_reference(key.node_values[key.key])
                if not (is_forwarded and (path[0], find_tool_class(setting)) in listed_tools):
                    bindings.append(SettingBinding(scope, node, setting))
        return bindings

    def find_input_clip(self, binding: SettingBinding) -> OutputRef | None:
        """Returns the clip to draw on: the node's input image, or any footage as a fallback.

        For a parameter or a subgraph's setting, the first nested node with the same tool is used.
        """
        plan, tool_class = self._planner.plan, find_tool_class(binding.setting)
        prefix = binding.scope.qualify_name(f"{binding.node}.") if binding.node else ""
        input_images = (
            find_input_image(step)
            for name, step in plan.steps.items()
            if f"{name}.".startswith(prefix)
            and tool_class in map(find_tool_class, step.spec.settings.values())
        )
        subgraph_inputs = (
            find_input_image(step)
            for name, step in plan.steps.items()
            if prefix and name.startswith(prefix)
        )
        reader_clips = (find_reader_clip(ref) for ref in plan.refs.values() if ref.timeline)
        return next(filter(None, chain(input_images, subgraph_inputs, reader_clips)), None)

    def activate_tool(self, binding: SettingBinding, *, is_user_activated: bool = True) -> None:
        self.deactivate_tool()
        if tool_class := find_tool_class(binding.setting):
            self.tool, self.binding = tool_class(), binding
            self.is_user_activated = is_user_activated
            player = self._player
            with suppress(InputError):  # The inspector reports an invalid value.
                if value := binding.get_value(player.frame):
                    self.tool.on_activate(value)
            if tool_class.shows_input_clip and (clip_ref := self.find_input_clip(binding)):
                self._previous_output = player.output
                player.set_output(f"{clip_ref.step.name}.{clip_ref.output}")
            node = binding.scope.qualify_name(binding.node)
            player.request_extra_values(node, tool_class.extra_types)
            self.changed.emit()

    def deactivate_tool(self) -> None:
        if self.tool:
            self.tool, self.binding, self.is_user_activated = None, None, False
            if self._previous_output is not None:
                self._player.set_output(self._previous_output)
            self._previous_output = None
            self._player.request_extra_values("", ())
            self.changed.emit()

    def get_overlay_lines(self) -> list[Line]:
        context = self._create_context()
        return self.tool.get_overlay_lines(context) if self.tool and context else []

    def get_overlay_matte(self) -> Matte | None:
        """Returns the displayed frame's matte, if the active tool requests one."""
        response = self._player.displayed_response
        return response.extra_values.get(Matte) if self.tool and response else None

    def handle_press(self, pointer: Pointer) -> None:
        self._gesture = object()
        # Playback of a live source continues, because pausing would close the camera.
        if not (self._player.timeline and self._player.timeline.live):
            self._player.set_playing(False)
        if self.tool:
            self._apply_event(self.tool.on_press, pointer)

    def handle_drag(self, pointer: Pointer) -> None:
        if self.tool:
            self._apply_event(self.tool.on_drag, pointer)

    def handle_release(self, pointer: Pointer) -> None:
        if self.tool:
            self._apply_event(self.tool.on_release, pointer)

    def _apply_event(
        self, handler: Callable[[ToolContext, Pointer], Any], pointer: Pointer
    ) -> None:
        """Calls the tool's event `handler`, and writes a changed value to the document."""
        binding, context = self.binding, self._create_context()
        if binding and context:
            value = handler(context, pointer)
            if value is not None and value != context.value:
                raw = binding.serialize_value(value)
                self._workspace.edit_setting(
                    f"Draw {binding.key}",
                    binding,
                    lambda working_binding: working_binding.set_value(raw, context.frame),
                    self._gesture,
                )

    def _create_context(self) -> ToolContext | None:
        binding, response = self.binding, self._player.displayed_response
        if binding and response and isinstance(response.content, Drawing):
            image, frame = response.content.image, response.time.index if response.time else 0
            height, width = image.shape[:2]
            with suppress(InputError):  # The inspector reports an invalid value.
                value = binding.get_value(frame)
                return ToolContext(value, frame, (width, height), response.extra_values, image)
        return None

    def _activate_selection_tool(self) -> None:
        self.deactivate_tool()
        nodes = self._workspace.selected_nodes
        if len(nodes) != 1:
            return
        for binding in get_setting_bindings(self._workspace.scope, nodes[0]):
            tool_class = find_tool_class(binding.setting)
            if tool_class and tool_class.activates_on_selection:
                self.activate_tool(binding, is_user_activated=False)
                return

    def _refresh_binding(self) -> None:
        """Rebinds the setting in the edited document, or deactivates the tool if it was deleted."""
        if old_binding := self.binding:
            root = self._workspace.scope.root
            with suppress(KeyError, InputError):
                binding = replace(old_binding, scope=root.get_inner_scope(*old_binding.scope.path))
                if binding.node:
                    node_bindings = get_setting_bindings(binding.scope, binding.node)
                    exists = any(other.key == binding.key for other in node_bindings)
                else:
                    exists = binding.key in root.graph.parameters
                if exists:
                    self.binding = binding
                    return
            self.deactivate_tool()
