"""The main window's status bar."""

from collections import deque

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import (
    QMenu,
    QPlainTextEdit,
    QProgressBar,
    QSizePolicy,
    QStatusBar,
    QWidgetAction,
)

from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.widgets import (
    create_label,
    create_menu_button,
    create_panel,
    create_row,
    format_tooltip,
)

_MESSAGE_TIMEOUT_MILLISECONDS = 12_000
_MAX_HISTORY_LENGTH = 100


class StatusBar(QStatusBar):
    """Shows the latest message from the editor or a node, the message history, and progress."""

    def __init__(self, editor: Editor) -> None:
        super().__init__(sizeGripEnabled=False)
        self._player = editor.player
        self.history: deque[str] = deque(maxlen=_MAX_HISTORY_LENGTH)
        self.message_label, self._progress_label = create_label(), create_label(role="muted")
        self.message_label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.message_label.setIndent(8)
        self._progress_bar = QProgressBar(textVisible=False, maximumWidth=140)
        history_button = create_menu_button(
            "list-bullets", "Message history", self._populate_history_menu
        )
        self.addWidget(self.message_label, 1)
        self.addPermanentWidget(
            create_panel(create_row(self._progress_label, self._progress_bar, history_button))
        )
        self._clear_timer = QTimer(self, singleShot=True, interval=_MESSAGE_TIMEOUT_MILLISECONDS)
        self._clear_timer.timeout.connect(self.message_label.clear)
        editor.workspace.message_posted.connect(self._show_message)
        editor.workspace.error_posted.connect(self._show_error)
        editor.workspace.opened.connect(self._reset_status)
        editor.player.progress_changed.connect(self._update_progress)
        self._progress_bar.hide()

    def _show_message(self, text: str, colour: str = theme.TEXT) -> None:
        self.history.append(text)
        self.message_label.setText(" ".join(text.split()))
        self.message_label.setToolTip(format_tooltip(text))
        self.message_label.setStyleSheet(f"color: {colour}")
        self._clear_timer.start()

    def _show_error(self, text: str) -> None:
        self._show_message(text, theme.ERROR)

    def _reset_status(self) -> None:
        self.message_label.clear()
        self._update_progress()

    def _update_progress(self) -> None:
        progress = self._player.progress
        self._progress_label.setText(str(progress or ""))
        self._progress_bar.setVisible(progress is not None)
        if progress:
            self._progress_bar.setRange(0, progress.total)
            self._progress_bar.setValue(progress.done)

    def _populate_history_menu(self, menu: QMenu) -> None:
        text_edit = QPlainTextEdit("\n\n".join(reversed(self.history)), readOnly=True)
        text_edit.setPlaceholderText("No messages yet.")
        text_edit.setFixedSize(560, 280)
        action = QWidgetAction(menu)
        action.setDefaultWidget(text_edit)
        menu.addAction(action)
