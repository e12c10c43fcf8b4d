"""Themed widgets and layout factories that all panels use."""

import html
import math
from collections.abc import Callable

from PySide6.QtCore import QRect, QSizeF, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QTextEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from nodeflow.editor.qt import theme

_MAX_MESSAGE_LINES = 12

type LayoutItem = QWidget | QLayout | None
"""An element of a row or a column. None adds stretchable space."""


class FlatComboBox(QComboBox):
    """A flat drop-down list. It ignores wheel events, so the enclosing panel scrolls instead."""

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            arrow_rect = QRect(self.width() - 20, (self.height() - 12) // 2, 12, 12)
            theme.get_icon("caret-down", theme.MUTED).paint(painter, arrow_rect)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class ScrollingPanel(QScrollArea):
    """A vertically scrolling area whose content is replaced as a whole."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def set_content(self, layout: QLayout) -> None:
        if old_content := self.takeWidget():
            old_content.deleteLater()  # It may contain the sender of the current signal.
        self.setWidget(create_panel(layout))


class MessageView(QTextEdit):
    """Selectable plain text that wraps inside long paths, and scrolls at its maximum height."""

    def __init__(self, role: str = "") -> None:
        super().__init__(readOnly=True)
        self.setProperty("role", role)
        self.setObjectName("message")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setFixedHeight(self.fontMetrics().lineSpacing())
        self.document().setDocumentMargin(0)
        self.document().documentLayout().documentSizeChanged.connect(self._fit_height)

    def _fit_height(self, size: QSizeF) -> None:
        max_height = _MAX_MESSAGE_LINES * self.fontMetrics().lineSpacing()
        self.setFixedHeight(min(math.ceil(size.height()), max_height))


def create_label(text: str = "", role: str = "", *, word_wrap: bool = False) -> QLabel:
    """Creates a label that never parses `text` as HTML. `role` selects a style sheet rule."""
    label = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=word_wrap)
    label.setProperty("role", role)
    if word_wrap:
        label.setMinimumWidth(1)  # Prevents a long path from widening the panel.
    return label


def format_docstring(text: str) -> str:
    """Replaces the backticks in `text` with single quotes, for display."""
    return text.replace("`", "'")


def format_tooltip(text: str) -> str:
    """Returns HTML that displays `text` verbatim with word wrapping, or "" if `text` is empty."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def create_button(text: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    button = QPushButton(text.replace("&", "&&"), autoDefault=False)
    button.setProperty("role", role)
    button.clicked.connect(lambda: on_click())
    return button


def create_tool_button(icon_name: str, tooltip: str, on_click: Callable[[], object]) -> QToolButton:
    button = QToolButton(
        toolTip=tooltip, accessibleName=tooltip, focusPolicy=Qt.FocusPolicy.NoFocus
    )
    button.setIcon(theme.get_icon(icon_name, theme.MUTED))
    button.clicked.connect(lambda: on_click())
    return button


def create_menu_button(
    icon_name: str, tooltip: str, populate_menu: Callable[[QMenu], object]
) -> QToolButton:
    """Creates a button whose menu is cleared and passed to `populate_menu` whenever it opens."""
    button = create_tool_button(icon_name, tooltip, lambda: None)
    menu = QMenu(button)
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(lambda: populate_menu(menu))
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def add_action(menu: QMenu, text: str, callback: Callable[[], object]) -> QAction:
    action = menu.addAction(text.replace("&", "&&"))
    action.triggered.connect(lambda: callback())  # The lambda discards Qt's `checked` argument.
    return action


def commit_pending_input() -> None:
    """Commits the focused field's text to the document by clearing and restoring its focus."""
    if field := QApplication.focusWidget():
        field.clearFocus()
        field.setFocus()


def create_row(*items: LayoutItem, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _populate_layout(QHBoxLayout(), items, margin, spacing)


def create_column(*items: LayoutItem, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    return _populate_layout(QVBoxLayout(), items, margin, spacing)


def create_panel(layout: QLayout) -> QWidget:
    panel = QWidget()
    panel.setLayout(layout)
    return panel


def _populate_layout(
    layout: QBoxLayout, items: tuple[LayoutItem, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is None:
            layout.addStretch()
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        else:
            layout.addWidget(item)
    return layout
