"""The inspector: the selected node's settings, or the graph's parameters if nothing is selected."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QLabel, QLineEdit, QPlainTextEdit

from nodeflow.data.setting_types import Colour
from nodeflow.editor.document import node_edits, subgraph_edits
from nodeflow.editor.document.graph_scope import INPUTS, OUTPUTS, GraphScope, NodeModel
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.layout import stored_layout
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.graph.actions import GraphActions
from nodeflow.editor.qt.inspector.fields import ColourField
from nodeflow.editor.qt.inspector.setting_row import SettingRow
from nodeflow.editor.qt.widgets import (
    LayoutItem,
    ScrollingPanel,
    create_button,
    create_column,
    create_label,
    create_row,
    create_tool_button,
    format_docstring,
    format_tooltip,
)
from nodeflow.sdk.settings import Setting
from nodeflow.sdk.spec import RESERVED_KEYS

_LAG_HELP = "The delay of the feedback input, in frames."
_OVERRIDE_HELP = "Overrides a setting of a node inside the subgraph."
_UNKNOWN_SETTING_HELP = "Unknown setting. Its value is preserved in the file."


class Inspector(ScrollingPanel):
    """Recreates its widgets only if their structure changes, so a dragged slider is not deleted."""

    def __init__(self, editor: Editor, graph_actions: GraphActions) -> None:
        super().__init__()
        self.setMinimumWidth(280)
        self._editor, self._workspace, self._graph_actions = editor, editor.workspace, graph_actions
        self.rows: dict[str, SettingRow] = {}
        self._name_edit: QLineEdit | None = None
        self._update_callbacks: list[Callable[[], object]] = []
        self._structure_key: object = None
        self._frame_index = 0
        self._scope: GraphScope | None = None
        for signal in (
            editor.planner.plan_changed,
            self._workspace.selection_changed,
            editor.tool_controller.changed,
        ):
            signal.connect(self._update_content)
        editor.player.frame_ready.connect(self._update_frame_values)
        editor.player.position_changed.connect(self._update_frame_values)
        graph_actions.rename_requested.connect(self._focus_name_edit)

    def _update_content(self) -> None:
        scope, selection = self._workspace.scope, self._workspace.selection
        self._scope, name = scope, selection[0] if len(selection) == 1 else ""
        settings, model = self._collect_settings(scope, name), scope.nodes.get(name)
        type_hints = [(key, setting.hint) for key, (setting, _) in settings.items()]
        structure = (
            scope.library,
            scope.path,
            scope.key_path,
            name,
            model,
            type_hints,
            len(selection),
        )
        if structure != self._structure_key:
            self._structure_key, self._update_callbacks, self._name_edit = structure, [], None
            node_name = name if name in scope.graph.nodes else ""
            self.rows = {
                key: SettingRow(self._editor, node_name, setting, help_text)
                for key, (setting, help_text) in settings.items()
            }
            header = self._create_header(scope, name)
            items = [*header, *self.rows.values(), *_create_input_list(model), None]
            self.set_content(create_column(*items, margin=12, spacing=12))
        for update in *self._update_callbacks, *(row.update_widgets for row in self.rows.values()):
            update()

    def _update_frame_values(self) -> None:
        """Updates the error messages and the keyframed values for the current frame."""
        if self._scope is not self._workspace.scope:
            # The player is notified of an edit first, so the rows may refer to deleted settings.
            return
        for update in self._update_callbacks:
            update()
        if self._frame_index != self._editor.player.frame:
            self._frame_index = self._editor.player.frame
            for row in self.rows.values():
                if row.binding.keyframes:
                    row.update_widgets()

    def _collect_settings(self, scope: GraphScope, name: str) -> dict[str, tuple[Setting, str]]:
        """Returns the settings to display and their help texts, keyed by setting name."""
        if not self._workspace.selection:
            graph_signature = scope.library.infer_signature(scope.root.graph_stack)
            return {
                key: (setting, graph_signature.help[key])
                for key, setting in graph_signature.settings.items()
            }
        if name not in scope.graph.nodes:
            return {}
        model, settings = scope.nodes[name], {}
        if signature := model.signature:
            for key, setting in signature.settings.items():
                settings[key] = setting, signature.help.get(key, "")
        if any(port.mode == "previous" for port in model.inputs.values()) and not model.is_graph:
            settings["lag"] = Setting("lag", int, 1), _LAG_HELP
        for key in scope.graph.nodes[name].values if scope.key_path is not None else ():
            if key not in (*settings, *RESERVED_KEYS, *model.inputs):
                help_text = _OVERRIDE_HELP if "." in key else _UNKNOWN_SETTING_HELP
                settings[key] = Setting(key, Any, None), help_text
        return settings

    def _create_header(self, scope: GraphScope, name: str) -> list[LayoutItem]:
        if name in (INPUTS, OUTPUTS):
            return self._create_port_editor(scope, name[1:])
        if name in scope.nodes:
            return self._create_node_header(scope.nodes[name])
        if name:
            return self._create_note_editor(name)
        if selection_count := len(self._workspace.selection):
            buttons = create_row(
                create_button("Group", self._graph_actions.group_selection),
                create_button("Add backdrop", self._graph_actions.add_backdrop),
            )
            return [create_label(f"{selection_count} selected", "title"), buttons]
        return self._create_graph_header()

    def _create_node_header(self, model: NodeModel) -> list[LayoutItem]:
        def get_summary() -> str:
            return format_docstring(signature.summary) if signature else ""

        def get_errors() -> str:
            return "\n".join(self._editor.get_node_errors().get(model.name, ()))

        signature, actions = model.signature, self._graph_actions
        on_rename = partial(self._rename_node, model.name)
        self._name_edit = _create_name_edit(model.name, on_rename, "title")
        title = create_column(self._name_edit, spacing=0)
        if model.node_type != model.name:
            title.addWidget(create_label(model.node_type, "muted"))
        summary = self._create_bound_label("", get_summary)
        if signature:
            summary.setToolTip(format_tooltip(format_docstring(signature.description)))
        bypass_button = create_button("Bypass", actions.toggle_bypass)
        bypass_button.setCheckable(True)
        bypass_button.setChecked(model.is_bypassed)
        buttons = create_row(
            create_button("View", actions.view_selection),
            bypass_button,
            create_button("Replace…", actions.replace_node),
            spacing=4,
        )
        if model.is_graph:
            buttons.addWidget(create_button("Enter", actions.enter_subgraph))
        return [title, summary, buttons, self._create_bound_label("error", get_errors)]

    def _create_graph_header(self) -> list[LayoutItem]:
        def get_errors() -> str:
            diagnostics = self._editor.planner.plan.diagnostics
            return "\n".join(error.message for error in diagnostics if not error.node)

        document = self._workspace.document
        description = self._create_bound_text_edit(
            lambda: document.graph.description, self._set_description, "Graph description"
        )
        hint = "Select a node to edit its settings. Exposed settings are listed here."
        return [
            self._create_bound_label("title", lambda: document.title),
            description,
            create_label(hint, "help", word_wrap=True),
            self._create_bound_label("error", get_errors),
        ]

    def _create_note_editor(self, name: str) -> list[LayoutItem]:
        def get_note() -> stored_layout.Note:
            notes = stored_layout.get_notes(self._workspace.scope.graph)
            return notes.get(name, stored_layout.Note("", ()))

        def update_note(gesture: object, **changes: Any) -> None:
            note = replace(get_note(), **changes)
            self._workspace.apply_graph_edit(
                "Edit note",
                lambda scope: stored_layout.store_note(scope.graph, name, note),
                gesture,
            )

        field = ColourField(Setting("colour", Colour))
        field.edited.connect(lambda text: update_note(field.gesture, colour=text))
        self._update_callbacks.append(lambda: field.display_value(_parse_rgb(get_note().colour)))
        text_edit = self._create_bound_text_edit(
            lambda: get_note().text, lambda text: update_note(name, text=text), "Text"
        )
        title = create_label("Backdrop" if get_note().is_backdrop else "Note", "title")
        return [title, text_edit, field]

    def _create_port_editor(self, scope: GraphScope, section: str) -> list[LayoutItem]:
        """Lists the graph's ports. `section` is "inputs" or "outputs"."""

        def rename_port(old_name: str, new_name: str | None) -> None:
            self._workspace.edit_structure(
                "Change port", subgraph_edits.rename_port, section, old_name, new_name
            )

        rows = [
            create_row(
                _create_name_edit(name, partial(rename_port, name)),
                create_tool_button("trash", "Remove", partial(rename_port, name, None)),
            )
            for name in getattr(scope.graph, section)
        ]
        hint = create_label("To add a port, connect a wire to the + port.", "help", word_wrap=True)
        return [create_label(section.title(), "title"), *rows, hint]

    def _rename_node(self, old_name: str, new_name: str) -> None:
        self._workspace.edit_structure("Rename", node_edits.rename_node, old_name, new_name)
        if old_name not in self._workspace.scope.nodes and not self._workspace.selection:
            self._workspace.set_selection([new_name])

    def _set_description(self, text: str) -> None:
        def apply_description(scope: GraphScope) -> None:
            scope.root.graph.description = text

        self._workspace.apply_graph_edit("Edit description", apply_description, "description")

    def _focus_name_edit(self) -> None:
        if self._name_edit:
            self._name_edit.setFocus()
            self._name_edit.selectAll()

    def _create_bound_text_edit(
        self, get_text: Callable[[], str], set_text: Callable[[str], object], placeholder: str
    ) -> QPlainTextEdit:
        text_edit = QPlainTextEdit(get_text(), placeholderText=placeholder, tabChangesFocus=True)
        text_edit.setFixedHeight(5 * text_edit.fontMetrics().height() + 4)
        text_edit.textChanged.connect(lambda: set_text(text_edit.toPlainText()))

        def update_text() -> None:
            if text_edit.toPlainText() != get_text():
                with QSignalBlocker(text_edit):
                    text_edit.setPlainText(get_text())

        self._update_callbacks.append(update_text)
        return text_edit

    def _create_bound_label(self, role: str, get_text: Callable[[], str]) -> QLabel:
        """Creates a label that displays the current `get_text()`, and is hidden while empty."""
        label = create_label(role=role, word_wrap=True)

        def update_label() -> None:
            label.setText(get_text())
            label.setVisible(bool(label.text()))

        self._update_callbacks.append(update_label)
        return label


def _create_name_edit(name: str, on_rename: Callable[[str], object], role: str = "") -> QLineEdit:
    line_edit = QLineEdit(name, accessibleName="name")
    line_edit.setProperty("role", role)

    def commit_name() -> None:
        new_name = line_edit.text().strip()
        line_edit.setText(name)  # A successful rename recreates the panel with the new name.
        if new_name != name:
            on_rename(new_name)

    line_edit.editingFinished.connect(commit_name)
    line_edit.returnPressed.connect(line_edit.clearFocus)
    return line_edit


def _create_input_list(model: NodeModel | None) -> list[LayoutItem]:
    """Lists the name, type and help text of a node's input ports."""
    if not (model and model.signature and model.signature.inputs):
        return []
    items: list[LayoutItem] = [create_label("Inputs", "strong")]
    for name, port in model.signature.inputs.items():
        type_label = create_label(port.label, "help")
        type_label.setStyleSheet(f"color: {theme.get_type_colour(port.type).name()}")
        column = create_column(create_row(create_label(name), type_label, None), spacing=1)
        if help_text := format_docstring(model.signature.help.get(name, "")):
            column.addWidget(create_label(help_text, "help", word_wrap=True))
        items.append(column)
    return items


def _parse_rgb(text: str) -> tuple[int, int, int] | None:
    colour = QColor(text)
    return (colour.red(), colour.green(), colour.blue()) if colour.isValid() else None
