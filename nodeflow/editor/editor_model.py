"""Creates and connects the models of one editor window."""

from contextlib import suppress

from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.document.setting_binding import SettingBinding, get_setting_bindings
from nodeflow.editor.document.workspace import Workspace
from nodeflow.editor.preview.call_output import CallOutput
from nodeflow.editor.preview.messages import MainThreadDispatcher
from nodeflow.editor.preview.planner import Planner
from nodeflow.editor.preview.player import Player
from nodeflow.editor.tools import find_tool_class
from nodeflow.editor.tools.controller import ToolController
from nodeflow.errors import InputError
from nodeflow.plugins.registry import Registry


class Editor:
    """The root model. An edit propagates from the workspace to the planner, player and widgets."""

    def __init__(self, registry: Registry, dispatch: MainThreadDispatcher) -> None:
        self.dispatch = dispatch
        self.workspace = Workspace(registry)
        self.planner = Planner(self.workspace, dispatch)
        self.player = Player(self.workspace, self.planner, dispatch)
        self.call_output = CallOutput(self.workspace, self.planner, self.player, dispatch)
        self.tool_controller = ToolController(self.workspace, self.planner, self.player)

    def close(self) -> None:
        self.call_output.close()
        self.planner.close()
        self.player.close()

    def get_node_errors(self) -> dict[str, list[str]]:
        """Returns the diagnostics and run-time errors of the current scope, by node name.

        The errors of nested nodes are listed under the subgraph node that contains them.
        """
        prefix = self.workspace.scope.qualify_name("")
        diagnostics = [(item.node, item.message) for item in self.planner.plan.diagnostics]
        errors: dict[str, list[str]] = {}
        for dotted_name, message in dict.fromkeys([*diagnostics, *self.player.errors.items()]):
            if dotted_name.startswith(prefix):
                node = dotted_name.removeprefix(prefix).partition(".")[0]
                errors.setdefault(node, []).append(message)
        return errors

    def get_keyframes(self) -> list[int]:
        """Returns the sorted indices of the frames that have a keyframe, stroke or roto curve.

        Covers the active tool and the selected nodes, or all nodes in scope if none is selected.
        """
        frames = set[int]()
        bindings = self.get_selected_bindings(self.workspace.scope)
        for binding in filter(None, [*bindings, self.tool_controller.binding]):
            if keyframes := binding.keyframes:
                frames.update(keyframes.frames)
            elif (
                binding.raw_value
                and (tool_class := find_tool_class(binding.setting))
                and self._is_on_viewer_timeline(binding)
            ):
                with suppress(InputError):  # The inspector reports an invalid value.
                    if value := binding.get_value(0):
                        frames.update(tool_class.get_annotated_frames(value))
        return sorted(frames)

    def has_movable_keyframe(self, frame: int) -> bool:
        """Whether `frame` has an animation keyframe. Strokes and roto curves cannot be moved."""
        bindings = self.get_selected_bindings(self.workspace.scope)
        animations = filter(None, (binding.keyframes for binding in bindings))
        return any(frame in keyframes.frames for keyframes in animations)

    def move_keyframes(self, old_frame: int, new_frame: int) -> None:
        def move_selected_keyframes(scope: GraphScope) -> None:
            for binding in self.get_selected_bindings(scope):
                binding.move_keyframe(old_frame, new_frame)

        self.workspace.apply_graph_edit("Move a keyframe", move_selected_keyframes)

    def _is_on_viewer_timeline(self, binding: SettingBinding) -> bool:
        """Whether the setting's frame indices match the viewer's, which a trim would offset."""
        input_clip, viewed_ref = self.tool_controller.find_input_clip(binding), self.player.ref
        return bool(input_clip and viewed_ref and input_clip.timeline == viewed_ref.timeline)

    def get_selected_bindings(self, scope: GraphScope) -> list[SettingBinding]:
        """Returns the bindings of the selected nodes, or of all nodes if none is selected."""
        nodes = self.workspace.selected_nodes or scope.graph.nodes
        return [binding for node in nodes for binding in get_setting_bindings(scope, node)]
