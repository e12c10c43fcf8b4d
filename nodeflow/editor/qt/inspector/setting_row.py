"""One setting in the inspector: its field, help text, and keyframe, expose and reset buttons."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

from PySide6.QtWidgets import QInputDialog, QMenu, QWidget

from nodeflow.editor.document import subgraph_edits
from nodeflow.editor.document.path_relocation import relativize_path
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.document.value_text import escape_references, format_value, parse_value
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.inspector.fields import BooleanField, create_field
from nodeflow.editor.qt.widgets import (
    add_action,
    create_button,
    create_column,
    create_label,
    create_menu_button,
    create_row,
    create_tool_button,
    format_docstring,
)
from nodeflow.editor.tools import find_tool_class
from nodeflow.engine.steps import Step, find_upstream_steps
from nodeflow.errors import InputError
from nodeflow.graph.easing import EaseName
from nodeflow.graph.flatten import format_option_name
from nodeflow.sdk.locations import Access
from nodeflow.sdk.settings import Setting


class _Appearance(NamedTuple):
    """The state that determines a row's icons, placeholder and visible widgets."""

    is_animated: bool
    is_on_keyframe: bool
    parameter: str | None
    is_set: bool
    sample_path: str | None
    has_summary: bool


class SettingRow(QWidget):
    """Edits one setting of node `node_name`, or a graph parameter if `node_name` is empty."""

    def __init__(self, editor: Editor, node_name: str, setting: Setting, help_text: str) -> None:
        super().__init__()
        self._editor, self._node_name, self._setting = editor, node_name, setting
        self._tool_class = find_tool_class(setting)
        self.field = create_field(setting)
        self.field.edited.connect(self._set_value_from_text)
        self.keyframe_button = create_tool_button(
            "diamond", "Set or remove keyframe", self._toggle_keyframe
        )
        self.expose_button = create_tool_button(
            "arrow-square-out", "Expose as parameter", self._toggle_exposed
        )
        self.reset_button = create_tool_button(
            "arrow-counter-clockwise", "Reset", self._reset_value
        )
        self._menu_button = create_menu_button("dots-three-vertical", "More", self._populate_menu)
        tool_label = self._tool_class.action_label if self._tool_class else ""
        self.tool_button = create_button(tool_label, self._toggle_tool)
        self.tool_button.setCheckable(True)
        self._option_label = create_label(role="tag")
        self._summary_label = create_label(role="muted")
        self._error_label = create_label(role="error", word_wrap=True)
        self._create_layout(help_text)
        self._appearance: _Appearance | None = None
        self.update_widgets()

    def _create_layout(self, help_text: str) -> None:
        name_label = create_label(self._setting.name.replace("_", " "))
        help_label = create_label(format_docstring(help_text), "help", word_wrap=True)
        buttons = create_row(
            self.reset_button,
            self.keyframe_button,
            self.expose_button,
            self._menu_button,
            spacing=0,
        )
        header = create_row(name_label, self._option_label, None, buttons)
        body = create_row(self._summary_label, self.tool_button)
        (header if isinstance(self.field, BooleanField) else body).insertWidget(0, self.field)
        self.setLayout(create_column(header, body, self._error_label, help_label, spacing=2))
        self.tool_button.setVisible(bool(self._tool_class))
        self.expose_button.setVisible(bool(self._node_name))
        help_label.setVisible(bool(help_text))

    @property
    def binding(self) -> SettingBinding:
        return SettingBinding(self._editor.workspace.scope, self._node_name, self._setting)

    def update_widgets(self) -> None:
        binding, planner = self.binding, self._editor.planner
        frame_index = self._editor.player.frame
        summary, error_message = None, ""
        try:
            value = binding.get_value(frame_index)
            if self._tool_class and value is not None:
                summary = self._tool_class.summarize_value(value)
            if summary is None:
                self.field.display_value(value)
        except InputError as error:
            self.field.display_text(format_value(binding.raw_value or ""))
            error_message = str(error)
        self._show_error(error_message)
        self._summary_label.setText(summary or "")
        keyframes, tool_binding = binding.keyframes, self._editor.tool_controller.binding
        can_animate = bool(self._node_name) and summary is None and not self._setting.access
        self.keyframe_button.setVisible(can_animate or bool(keyframes))
        is_tool_active = bool(tool_binding and tool_binding.identity == binding.identity)
        self.tool_button.setChecked(is_tool_active)
        appearance = _Appearance(
            is_animated=bool(keyframes),
            is_on_keyframe=bool(keyframes and frame_index in keyframes.frames),
            parameter=binding.parameter,
            is_set=binding.is_set,
            sample_path=planner.sample_inputs.get(binding.parameter or ""),
            has_summary=summary is not None,
        )
        if appearance != self._appearance:
            self._appearance = appearance
            self._apply_appearance(appearance)

    def _apply_appearance(self, appearance: _Appearance) -> None:
        parameter, setting = appearance.parameter, self._setting
        keyframe_icon = "diamond-fill" if appearance.is_on_keyframe else "diamond"
        keyframe_colour = theme.KEYFRAME if appearance.is_animated else theme.MUTED
        self.keyframe_button.setIcon(theme.get_icon(keyframe_icon, keyframe_colour))
        self.expose_button.setIcon(
            theme.get_icon("arrow-square-out", theme.ACCENT if parameter else theme.MUTED)
        )
        self._option_label.setText(format_option_name(parameter) if parameter else "")
        self.reset_button.setVisible(appearance.is_set)
        self._menu_button.setVisible(appearance.is_animated or not self._node_name)
        self.field.setVisible(not appearance.has_summary)
        self._summary_label.setVisible(appearance.has_summary)
        if appearance.sample_path:
            placeholder = f"demo: {Path(appearance.sample_path).name}"
        elif parameter and setting.required and setting.access is Access.WRITE:
            placeholder = "set in the Render dialog"
        else:
            placeholder = "required" if setting.required else "none"
        self.field.set_placeholder(placeholder)

    def _set_value_from_text(self, text: str) -> None:
        """Validates and applies `text`. Empty text resets any setting except a plain string."""
        setting, editor = self._setting, self._editor
        is_text = setting.base is str or setting.access
        if not text and (setting.access or not is_text):
            self._reset_value()
            return
        try:
            if setting.access and Path(text).is_absolute():
                text = relativize_path(text, editor.workspace.document.graph)
            raw = escape_references(text) if is_text else parse_value(text)
            setting.parse_value(text if is_text else raw)
        except InputError as error:
            self.update_widgets()
            self._show_error(str(error))
            return
        self._apply_edit(
            f"Set {setting.name}", lambda binding: binding.set_value(raw, editor.player.frame)
        )

    def _show_error(self, message: str) -> None:
        self._error_label.setText(message)
        self._error_label.setVisible(bool(message))

    def _apply_edit(self, undo_label: str, edit: Callable[[SettingBinding], object]) -> None:
        self._editor.workspace.edit_setting(undo_label, self.binding, edit, self.field.gesture)

    def _reset_value(self) -> None:
        self._apply_edit(f"Reset {self._setting.name}", SettingBinding.reset_value)

    def _toggle_keyframe(self) -> None:
        binding = self.binding
        step = self._editor.planner.plan.steps.get(binding.scope.qualify_name(self._node_name))
        if step and not step.timeline and not binding.keyframes:
            self._show_error(_format_static_reason(step))
            return
        self._apply_edit(
            "Keyframe", lambda binding: binding.toggle_keyframe(self._editor.player.frame)
        )

    def _toggle_exposed(self) -> None:
        if self.binding.parameter:
            self._apply_edit(f"Stop exposing {self._setting.name}", SettingBinding.inline_parameter)
        else:
            self._apply_edit(f"Expose {self._setting.name}", SettingBinding.expose_as_parameter)

    def _toggle_tool(self) -> None:
        if self.tool_button.isChecked():
            self._editor.tool_controller.activate_tool(self.binding)
        else:
            self._editor.tool_controller.deactivate_tool()

    def _populate_menu(self, menu: QMenu) -> None:
        if keyframes := self.binding.keyframes:
            for ease in get_args(EaseName.__value__):
                edit = partial(SettingBinding.set_ease, ease=ease)
                action = add_action(menu, f"Ease: {ease}", partial(self._apply_edit, "Ease", edit))
                action.setCheckable(True)
                action.setChecked(set(keyframes.eases) == {ease})
        if not self._node_name:
            add_action(menu, "Rename…", self._prompt_parameter_name)
            add_action(menu, "Remove parameter", partial(self._rename_parameter, None))

    def _prompt_parameter_name(self) -> None:
        name, is_accepted = QInputDialog.getText(self, "Rename", "Name:", text=self._setting.name)
        if is_accepted:
            self._rename_parameter(name.strip())

    def _rename_parameter(self, new_name: str | None) -> None:
        """Renames the parameter, or removes it if `new_name` is None."""
        old_name = self._setting.name
        self._editor.workspace.apply_graph_edit(
            "Rename parameter" if new_name else "Remove parameter",
            lambda scope: subgraph_edits.rename_port(scope.root, "parameters", old_name, new_name),
        )


def _format_static_reason(step: Step) -> str:
    """Explains why the settings of the run-once `step` cannot have keyframes."""
    if any(
        port.mode == "clip" for port in (*step.spec.inputs.values(), *step.spec.outputs.values())
    ):
        return f"'{step.name}' runs once for the whole clip, so it cannot have keyframes."
    free_inputs = (
        f"{source.name}.{name}"
        for source in find_upstream_steps([step])
        for name, port in source.spec.inputs.items()
        if not source.inputs and port.mode == "value"
    )
    hint = f" Connect a clip to '{name}'." if (name := next(free_inputs, None)) else ""
    return f"'{step.name}' cannot have keyframes, because no clip supplies its frames.{hint}"
