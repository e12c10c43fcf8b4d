"""The render dialog's controls for one destination: its location and its preset."""

from PySide6.QtWidgets import QWidget

from nodeflow.editor.document.io_node_edits import WRITER_NODE_TYPE
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt.inspector.fields import LocationField
from nodeflow.editor.qt.widgets import FlatComboBox, create_row, format_tooltip
from nodeflow.editor.render_job import find_sink, get_default_destination
from nodeflow.editor.render_presets import PRESETS, RenderPreset
from nodeflow.sdk.settings import Setting


class DestinationRow(QWidget):
    """Edits the parameter `setting`. Presets are offered if a `write` node writes a clip to it."""

    def __init__(self, editor: Editor, setting: Setting, help_text: str, text: str | None) -> None:
        super().__init__()
        document, sink = editor.workspace.document, find_sink(editor, setting.name)
        self._default_name = document.graph.directory / document.title
        has_presets = sink and sink.timeline and sink.spec.name == WRITER_NODE_TYPE
        self._writer_name = sink.name if sink and has_presets else ""
        self.field = field = LocationField(setting)
        field.edited.connect(field.line_edit.setText)
        field.set_placeholder("" if setting.required else "optional")
        field.setToolTip(format_tooltip(help_text))
        field.line_edit.setText(text or get_default_destination(editor, setting, sink))
        field.line_edit.editingFinished.connect(self._clear_mismatched_preset)
        self.preset_selector = FlatComboBox(toolTip="Preset")
        self.preset_selector.addItems(["No preset", *(preset.label for preset in PRESETS)])
        self.preset_selector.activated.connect(self._apply_preset)
        self.setLayout(layout := create_row(field, self.preset_selector))
        layout.setStretchFactor(field, 1)
        self.preset_selector.setVisible(bool(self._writer_name))

    @property
    def text(self) -> str:
        return self.field.line_edit.text().strip()

    def get_overrides(self) -> dict[str, str]:
        """Returns the preset's settings by dotted key."""
        self._clear_mismatched_preset()
        settings = preset.settings if (preset := self._get_preset()) else {}
        return {f"{self._writer_name}.{key}": value for key, value in settings.items()}

    def _get_preset(self) -> RenderPreset | None:
        return (None, *PRESETS)[self.preset_selector.currentIndex()]

    def _apply_preset(self) -> None:
        if preset := self._get_preset():
            self.field.line_edit.setText(preset.convert_destination(self.text, self._default_name))

    def _clear_mismatched_preset(self) -> None:
        if (preset := self._get_preset()) and not preset.matches_destination(self.text):
            self.preset_selector.setCurrentIndex(0)
