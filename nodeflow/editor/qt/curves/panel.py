"""The curve editor's panel: the choice of setting and interpolation, above the plot."""

from functools import partial
from typing import get_args

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from nodeflow.editor.document.animation_curves import get_curves
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt.curves.plot import CurvePlot
from nodeflow.editor.qt.widgets import (
    FlatComboBox,
    create_column,
    create_label,
    create_row,
    create_tool_button,
)
from nodeflow.graph.easing import Bezier, Ease, EaseName

_EASES: dict[str, Ease] = {name.title(): name for name in get_args(EaseName.__value__)} | {
    "Ease in": Bezier(0.42, 0, 1, 1),  # Both eases use the CSS control points.
    "Ease out": Bezier(0, 0, 0.58, 1),
}


class CurveEditor(QWidget):
    """Edits an animated setting of the selected nodes, or of any node if none is selected."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._bindings = editor, list[SettingBinding]()
        self.plot = CurvePlot(editor)
        self.setting_selector, self.ease_selector = (
            FlatComboBox(toolTip=tooltip, focusPolicy=Qt.FocusPolicy.NoFocus, minimumWidth=width)
            for tooltip, width in (("Setting", 190), ("Interpolation to the next keyframe", 110))
        )
        self.ease_selector.addItems(list(_EASES))
        self.ease_selector.setPlaceholderText("Custom")
        self.delete_button = create_tool_button(
            "trash", "Delete keyframe (Del)", self.plot.delete_keyframe
        )
        self._keyframe_label = create_label(role="muted")
        self._keyframe_label.setMinimumWidth(1)  # Prevents the text from widening the panel.
        controls = self.setting_selector, self.ease_selector, self.delete_button
        header = create_row(*controls, self._keyframe_label, None, margin=6)
        self.setLayout(create_column(header, self.plot, spacing=0))
        self.setting_selector.activated.connect(
            lambda index: self.plot.set_binding(self._bindings[index])
        )
        self.ease_selector.textActivated.connect(self._set_ease)
        self.plot.selection_changed.connect(self._update_keyframe_controls)
        editor.workspace.changed.connect(self._update_settings)
        editor.workspace.selection_changed.connect(self._update_settings)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._update_settings()

    def _update_settings(self) -> None:
        if not self.isVisible():
            return
        bindings = self._editor.get_selected_bindings(self._editor.workspace.scope)
        self._bindings = list(filter(get_curves, bindings))
        identities = [binding.identity for binding in self._bindings]
        identity = self.plot.binding.identity if self.plot.binding else ()
        index = identities.index(identity) if identity in identities else 0
        self.setting_selector.clear()
        self.setting_selector.addItems([f"{item.node}: {item.key}" for item in self._bindings])
        self.setting_selector.setCurrentIndex(index)
        self.plot.set_binding(self._bindings[index] if self._bindings else None)

    def _update_keyframe_controls(self) -> None:
        plot, index = self.plot, self.plot.selected_index
        self.delete_button.setEnabled(index is not None)
        self.ease_selector.setEnabled(False)
        self._keyframe_label.clear()
        if index is not None:
            keyframes, eases = plot.curves[0].keyframes, list(_EASES.values())
            ease, frame = keyframes.eases[index], keyframes.frames[index]
            self.ease_selector.setEnabled(index + 1 < len(keyframes.frames))
            self.ease_selector.setCurrentIndex(eases.index(ease) if ease in eases else -1)
            values = ", ".join(f"{curve.get_value(frame):g}" for curve in plot.curves)
            self._keyframe_label.setText(f"Frame {frame}: {values}")

    def _set_ease(self, label: str) -> None:
        if (index := self.plot.selected_index) is not None:
            frame = self.plot.curves[0].keyframes.frames[index]
            set_ease = partial(SettingBinding.set_ease, ease=_EASES[label], frame=frame)
            self.plot.apply_edit("Set interpolation", set_ease)
