"""One editor widget per setting type. A field displays a value and emits new values as text."""

import math
from functools import partial
from typing import Any

from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QColorDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
    QSizePolicy,
    QWidget,
)

from nodeflow.editor.document.value_text import format_value
from nodeflow.editor.qt.inspector.controls import MultilineEdit, Slider
from nodeflow.editor.qt.widgets import (
    FlatComboBox,
    add_action,
    create_button,
    create_menu_button,
    create_row,
    create_tool_button,
    format_tooltip,
)
from nodeflow.graph.model import convert_to_raw
from nodeflow.plugins.registry import get_installed_registry
from nodeflow.sdk.locations import Access
from nodeflow.sdk.ports import Named
from nodeflow.sdk.settings import Range, Setting

_SLIDER_STEP_COUNT = 1000
# If the default is within this fraction of the range above its minimum, the slider is cubic.
_CUBIC_SLIDER_THRESHOLD = 0.03
_MAX_ROUNDED_VALUE = 999  # Larger values are displayed with 12 significant digits instead of 4.


class Field(QWidget):
    """The base field: a line edit, which supports any setting type.

    Attributes:
        gesture: Identifies the current drag or dialog, if any. Its edits merge into one undo step.
    """

    edited = Signal(str)

    def __init__(self, setting: Setting) -> None:
        super().__init__()
        self.setting = setting
        self.gesture: object = None
        self.line_edit = QLineEdit(accessibleName=setting.name)
        self.line_edit.editingFinished.connect(self._commit_text)
        self.line_edit.returnPressed.connect(self.line_edit.clearFocus)
        self.setLayout(create_row(*self._create_widgets()))
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def _create_widgets(self) -> list[QWidget]:
        return [self.line_edit]

    def display_value(self, value: Any) -> None:
        self.display_text(
            ""
            if value is None
            else format_value(convert_to_raw(self.setting.serialize_value(value)))
        )

    def display_text(self, text: str) -> None:
        """Displays `text`, unless the field has uncommitted input."""
        if not self.line_edit.isModified() and text != self.line_edit.text():
            self.line_edit.setText(text)

    def set_placeholder(self, text: str) -> None:
        self.line_edit.setPlaceholderText(text)

    def _commit_text(self) -> None:
        if self.line_edit.isModified():
            self.line_edit.setModified(False)
            self.edited.emit(self.line_edit.text())


class TextField(Field):
    def _create_widgets(self) -> list[QWidget]:
        self.text_edit = MultilineEdit(self.setting.name)
        self.text_edit.editing_finished.connect(
            lambda: self.edited.emit(self.text_edit.toPlainText())
        )
        return [self.text_edit]

    def display_text(self, text: str) -> None:
        if not self.text_edit.document().isModified() and text != self.text_edit.toPlainText():
            self.text_edit.setPlainText(text)

    def set_placeholder(self, text: str) -> None:
        self.text_edit.setPlaceholderText(text)


class NumberField(Field):
    """A slider and a line edit.

    If the range spans several orders of magnitude, a cubic mapping improves low-end resolution.
    """

    def _create_widgets(self) -> list[QWidget]:
        limits = self.setting.get_annotation(Range)
        assert limits
        self._minimum, self._span = limits.low, limits.high - limits.low
        default = self.setting.default
        fraction = (default - limits.low) / self._span if isinstance(default, int | float) else 0
        self._exponent = 3 if 0 < fraction < _CUBIC_SLIDER_THRESHOLD else 1
        self.slider = Slider(Qt.Orientation.Horizontal, maximum=_SLIDER_STEP_COUNT)
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.setToolTip(self.setting.label)
        self.slider.sliderPressed.connect(lambda: setattr(self, "gesture", object()))
        self.slider.sliderReleased.connect(lambda: setattr(self, "gesture", None))
        self.slider.valueChanged.connect(self._emit_slider_value)
        self.line_edit.setFixedWidth(68)
        self.line_edit.setAlignment(Qt.AlignmentFlag.AlignRight)
        return [self.slider, self.line_edit]

    def display_value(self, value: Any) -> None:
        if value is None:
            self.display_text("")
            return
        self.display_text(f"{value:.12g}" if value > _MAX_ROUNDED_VALUE else f"{value:.4g}")
        if not self.slider.isSliderDown():
            with QSignalBlocker(self.slider):
                fraction = (value - self._minimum) / self._span
                self.slider.setValue(round(fraction ** (1 / self._exponent) * _SLIDER_STEP_COUNT))

    def _emit_slider_value(self, position: int) -> None:
        offset = (position / _SLIDER_STEP_COUNT) ** self._exponent * self._span
        # Round to three significant digits of the span (linear slider) or of the offset (cubic).
        magnitude = self._span if self._exponent == 1 else offset or 1
        decimals = 2 - math.floor(math.log10(magnitude) - 1e-9)
        value = round(self._minimum + offset, 0 if self.setting.base is int else max(0, decimals))
        value = min(max(value, self._minimum), self._minimum + self._span)
        self.edited.emit(format_value(convert_to_raw(float(value))))


class BooleanField(Field):
    def _create_widgets(self) -> list[QWidget]:
        self.check_box = QCheckBox(
            accessibleName=self.setting.name, focusPolicy=Qt.FocusPolicy.TabFocus
        )
        self.check_box.clicked.connect(
            lambda: self.edited.emit(format_value(convert_to_raw(self.check_box.isChecked())))
        )
        return [self.check_box]

    def display_value(self, value: Any) -> None:
        self.check_box.setChecked(bool(value))


class ChoiceField(Field):
    def _create_widgets(self) -> list[QWidget]:
        self.combo_box = FlatComboBox(
            accessibleName=self.setting.name, focusPolicy=Qt.FocusPolicy.TabFocus
        )
        self.combo_box.addItems([str(choice) for choice in self.setting.choices])
        self.combo_box.textActivated.connect(self.edited)
        return [self.combo_box]

    def display_value(self, value: Any) -> None:
        self.combo_box.setCurrentIndex(self.combo_box.findText(str(value)))


class ColourField(Field):
    def _create_widgets(self) -> list[QWidget]:
        self._colour = QColor()
        self._swatch = create_button("", self._open_colour_dialog)
        self._swatch.setFixedWidth(56)
        return [self._swatch, self.line_edit]

    def display_value(self, value: Any) -> None:
        self._colour = QColor(*value) if value else QColor()
        self._swatch.setStyleSheet(f"background: {self._colour.name()}" if value else "")
        alpha = f"{self._colour.alpha():02x}" if self._colour.alpha() < 255 else ""
        self.display_text(self._colour.name() + alpha if value else "")

    def _open_colour_dialog(self) -> None:
        """Applies every colour change immediately. Cancelling restores the original colour."""
        original_text, self.gesture = self.line_edit.text(), object()
        dialog = QColorDialog(self._colour, self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.currentColorChanged.connect(lambda colour: self.edited.emit(colour.name()))
        dialog.rejected.connect(lambda: self.edited.emit(original_text))
        dialog.destroyed.connect(lambda: setattr(self, "gesture", None))
        dialog.open()


class LocationField(Field):
    def _create_widgets(self) -> list[QWidget]:
        return [
            self.line_edit,
            create_tool_button("folder-open", "Choose file", self._browse_location),
            create_menu_button("caret-down", "Other locations", self._populate_location_menu),
        ]

    def _populate_location_menu(self, menu: QMenu) -> None:
        locations = [("window", "Window"), ("virtual-camera", "Virtual camera")]
        if self.setting.access is Access.READ:
            add_action(menu, "Directory…", partial(self._browse_location, is_directory=True))
            locations = get_installed_registry().collect_hook_results("nodeflow_cameras")
        for location, name in locations:
            add_action(menu, name, partial(self.edited.emit, location))
        if not locations:
            menu.addAction("No cameras found").setEnabled(False)

    def display_text(self, text: str) -> None:
        super().display_text(text)
        self.line_edit.setToolTip(format_tooltip(text))

    def _browse_location(self, *, is_directory: bool = False) -> None:
        title, initial_path = f"Choose '{self.setting.name}'", self.line_edit.text()
        if is_directory:
            path = QFileDialog.getExistingDirectory(self, title, initial_path)
        elif self.setting.access is Access.WRITE:
            options = QFileDialog.Option.DontConfirmOverwrite  # Only a render writes the file.
            path, _ = QFileDialog.getSaveFileName(self, title, initial_path, options=options)
        else:
            path, _ = QFileDialog.getOpenFileName(self, title, initial_path)
        if path:
            self.edited.emit(path)


def create_field(setting: Setting) -> Field:
    limits = setting.get_annotation(Range)
    if setting.choices:
        return ChoiceField(setting)
    if setting.base is bool:
        return BooleanField(setting)
    if setting.base in (int, float) and limits and 0 < limits.high - limits.low < math.inf:
        return NumberField(setting)
    if setting.get_annotation(Named) == Named("Colour"):
        return ColourField(setting)
    if setting.access:
        return LocationField(setting)
    return TextField(setting) if setting.base is str else Field(setting)
