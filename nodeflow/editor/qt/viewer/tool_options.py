"""The bar above the viewport that shows the active tool's usage hint and options."""

from dataclasses import fields
from typing import Any, get_type_hints

from PySide6.QtWidgets import QWidget

from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt.inspector.fields import Field, create_field
from nodeflow.editor.qt.widgets import (
    LayoutItem,
    create_button,
    create_column,
    create_label,
    create_panel,
    create_row,
)
from nodeflow.errors import InputError
from nodeflow.sdk.settings import Setting


class ToolOptionsBar(QWidget):
    def __init__(self, editor: Editor, viewport: QWidget) -> None:
        super().__init__()
        self._editor, self._viewport = editor, viewport
        self.fields: dict[str, Field] = {}
        self._content = QWidget()
        self._column = create_column(self._content)
        self.setLayout(self._column)
        editor.tool_controller.changed.connect(self._rebuild_content)

    def _rebuild_content(self) -> None:
        controller, content = self._editor.tool_controller, QWidget()
        tool: Any = controller.tool
        if controller.is_user_activated:
            type_hints = get_type_hints(type(tool), include_extras=True)
            self.fields = {
                option.name: self._create_option_field(tool, option.name, type_hints[option.name])
                for option in fields(tool)
                if option.init
            }
            items: list[LayoutItem] = [create_label(tool.hint, "tag", word_wrap=True)]
            for name, field in self.fields.items():
                items += [create_label(name.replace("_", " ")), field]
            row = create_row(*items, create_button("Done", controller.deactivate_tool), margin=6)
            row.setStretch(0, 1)
            content = create_panel(row)
        self._column.replaceWidget(self._content, content)
        self._content.deleteLater()
        self._content = content

    def _create_option_field(self, tool: object, name: str, type_hint: Any) -> Field:
        setting = Setting(name, type_hint, getattr(tool, name))
        field = create_field(setting)
        field.setFixedWidth(170)

        def set_option(text: str) -> None:
            try:
                setattr(tool, name, setting.parse_value(text))
            except InputError as error:
                self._editor.workspace.error_posted.emit(str(error))
            field.display_value(getattr(tool, name))
            self._viewport.update()

        field.edited.connect(set_option)
        field.display_value(setting.default)
        return field
