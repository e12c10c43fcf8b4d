"""Text and slider controls with the input behaviour that the setting fields need."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy, QSlider

_MAX_VISIBLE_LINES = 8
_SLIDER_HANDLE_WIDTH = 12  # The width in pixels, which must match the theme's style sheet.


class MultilineEdit(QPlainTextEdit):
    """A text editor whose height fits its text. Enter commits; Shift+Enter inserts a newline."""

    editing_finished = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name, tabChangesFocus=True)
        self.document().setDocumentMargin(1)
        self.document().setModified(False)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.textChanged.connect(self._update_height)
        self._update_height()

    def _update_height(self) -> None:
        line_count = min(self.blockCount(), _MAX_VISIBLE_LINES)
        self.setFixedHeight(line_count * self.fontMetrics().lineSpacing() + 15)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            super().keyPressEvent(event)
        elif Qt.KeyboardModifier.ShiftModifier in event.modifiers():
            self.insertPlainText("\n")
        else:
            self.clearFocus()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self.document().isModified():
            self.document().setModified(False)
            self.editing_finished.emit()


class Slider(QSlider):
    """A slider whose handle jumps to a click. It ignores wheel events, so the panel scrolls."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setSliderDown(True)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        offset = event.position().x() - _SLIDER_HANDLE_WIDTH / 2
        fraction = offset / (self.width() - _SLIDER_HANDLE_WIDTH)
        self.setValue(round(fraction * self.maximum()))

    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        self.setSliderDown(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()
