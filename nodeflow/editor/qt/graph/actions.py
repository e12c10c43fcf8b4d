"""The menu and keyboard actions that operate on the graph and the selection."""

from functools import partial

from PySide6.QtCore import QMarginsF, QObject, QRectF, Signal
from PySide6.QtWidgets import QApplication

from nodeflow.editor.document import (
    clipboard,
    node_catalogue,
    node_edits,
    node_replacement,
    setting_binding,
    subgraph_edits,
)
from nodeflow.editor.document.graph_scope import GraphScope
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.layout import auto_layout, stored_layout
from nodeflow.editor.layout.auto_layout import NODE_SPACING
from nodeflow.editor.qt.graph.canvas import Canvas, ScenePosition
from nodeflow.editor.qt.graph.node_search import SearchPopup

# The sizes and margins of new notes and backdrops, in scene units.
_DEFAULT_NOTE_SIZE = 180, 90
_DEFAULT_BACKDROP_SIZE = 400, 240
_BACKDROP_MARGINS = QMarginsF(20, 46, 20, 20)  # The top margin includes the title bar.


class GraphActions(QObject):
    rename_requested = Signal()

    def __init__(self, editor: Editor, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._editor, self._workspace, self._canvas = editor, editor.workspace, canvas
        canvas.view_requested.connect(self.view_selection)

    def select_all(self) -> None:
        self._workspace.set_selection([*self._canvas.nodes, *self._canvas.notes])

    def delete_selection(self) -> None:
        selection, wires = self._workspace.selection, self._canvas.selected_wires
        if self._workspace.selected_nodes or self._canvas.notes.keys() & selection:
            self._workspace.edit_structure("Delete", node_edits.remove_nodes, selection)
        elif wires:
            self._workspace.edit_structure("Disconnect", node_edits.disconnect_inputs, wires)

    def copy_selection(self) -> None:
        if self._workspace.selection:
            QApplication.clipboard().setText(self._serialize_selection())

    def cut_selection(self) -> None:
        self.copy_selection()
        self.delete_selection()

    def paste_clipboard(self) -> None:
        position = self._canvas.find_insertion_position()
        self._paste_nodes("Paste", QApplication.clipboard().text(), position)

    def duplicate_selection(self) -> None:
        if self._workspace.selection:
            bounds = self._get_selection_bounds()
            position = bounds.left(), bounds.bottom() + NODE_SPACING / 2
            self._paste_nodes("Duplicate", self._serialize_selection(), position)

    def toggle_bypass(self) -> None:
        names, models = self._workspace.selected_nodes, self._workspace.scope.nodes
        is_on = not all(models[name].is_bypassed for name in names)
        self._workspace.apply_graph_edit(
            "Bypass", partial(setting_binding.set_bypass, nodes=names, is_on=is_on)
        )

    def replace_node(self) -> None:
        """Opens a search for node types that can replace the selected node."""

        def apply_replacement(name: str, node_type: str) -> None:
            self._workspace.apply_graph_edit(
                f"Replace {name}",
                lambda scope: node_replacement.replace_node(scope, name, node_type),
            )

        if name := self._require_single_node():
            entries = node_catalogue.find_replacement_entries(self._workspace.scope, name)
            on_choice = partial(apply_replacement, name)
            SearchPopup(self._canvas, f"Replace '{name}' with", entries, on_choice)

    def group_selection(self) -> None:
        workspace = self._workspace
        if name := workspace.edit_structure(
            "Group", subgraph_edits.group_nodes, workspace.selected_nodes
        ):
            workspace.set_selection([name])

    def ungroup_selection(self) -> None:
        if (name := self._require_single_node()) and (
            members := self._workspace.edit_structure("Ungroup", subgraph_edits.ungroup_node, name)
        ):
            self._workspace.set_selection(members)

    def enter_subgraph(self) -> None:
        scope = self._workspace.scope
        if (name := self._require_single_node()) and scope.nodes[name].is_graph:
            self._workspace.open_scope((*scope.path, name))

    def leave_subgraph(self) -> None:
        if path := self._workspace.scope.path:
            self._workspace.open_scope(path[:-1])
            self._workspace.set_selection(path[-1:])

    def handle_escape(self) -> None:
        """Exits the active tool, a jump, the selection or the subgraph, in that priority order."""
        if self._editor.tool_controller.is_user_activated:
            self._editor.tool_controller.deactivate_tool()
        elif self._editor.player.jump_origin:
            self._editor.player.restore_jump_origin()
        elif self._workspace.selection:
            self._workspace.set_selection([])
        else:
            self.leave_subgraph()

    def add_note(self) -> None:
        x, y = map(round, self._canvas.find_insertion_position())
        self._insert_note(stored_layout.Note("Note", (x, y, *_DEFAULT_NOTE_SIZE)))

    def add_backdrop(self) -> None:
        if self._workspace.selection:
            rect = self._get_selection_bounds() + _BACKDROP_MARGINS
        else:
            rect = QRectF(*self._canvas.find_insertion_position(), *_DEFAULT_BACKDROP_SIZE)
        geometry = tuple(map(round, (rect.x(), rect.y(), rect.width(), rect.height())))
        self._insert_note(stored_layout.Note("Backdrop", geometry, is_backdrop=True))

    def arrange_nodes(self) -> None:
        def store_positions(scope: GraphScope) -> None:
            stored_layout.store_positions(
                scope.graph, auto_layout.arrange_nodes(scope, list(scope.nodes))
            )

        if self._workspace.scope.key_path is not None:
            self._workspace.apply_graph_edit("Arrange", store_positions)
        self._canvas.sync_items()
        self._canvas.fit_items([])

    def view_selection(self) -> None:
        """Views the selected node, or the graph's result if no node is selected.

        Repeated calls cycle through the node's outputs.
        """
        player = self._editor.player
        player.set_output(self._get_next_output(player.output))

    def compare_selection(self) -> None:
        player = self._editor.player
        output = self._get_next_output(player.comparison_output)
        player.set_comparison("" if output == player.comparison_output else output)

    def _get_next_output(self, current: str) -> str:
        """Returns the selected node's output after `current`, or "" if no node is selected."""
        scope = self._workspace.scope
        node = next((name for name in self._workspace.selection if name in scope.nodes), None)
        if node is None:
            return ""
        ports = scope.nodes[node].outputs or [""]
        names = [self._editor.planner.get_output_name(scope, node, port) or "" for port in ports]
        return names[(names.index(current) + 1) % len(names) if current in names else 0]

    def _require_single_node(self) -> str | None:
        """Returns the only selected node's name. Otherwise posts an error and returns None."""
        if len(self._workspace.selected_nodes) != 1:
            self._workspace.error_posted.emit(
                f"Select exactly one node ({len(self._workspace.selected_nodes)} selected)."
            )
            return None
        return self._workspace.selected_nodes[0]

    def _serialize_selection(self) -> str:
        return clipboard.copy_nodes(self._workspace.scope, self._workspace.selection)

    def _paste_nodes(self, undo_label: str, text: str, position: ScenePosition) -> None:
        workspace = self._workspace
        if names := workspace.edit_structure(undo_label, clipboard.paste_nodes, text, position):
            workspace.set_selection(names)

    def _insert_note(self, note: stored_layout.Note) -> None:
        name = self._workspace.edit_structure(
            "Add note", lambda scope: stored_layout.store_note(scope.graph, None, note)
        )
        self._workspace.set_selection([name] if name else [])

    def _get_selection_bounds(self) -> QRectF:
        items, bounds = self._canvas.nodes | self._canvas.notes, QRectF()
        for name in self._workspace.selection:
            bounds |= items[name].sceneBoundingRect()
        return bounds
