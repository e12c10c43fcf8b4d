"""Drives the editor with simulated input events, which are all sent through its window."""

import time

from PySide6.QtCore import QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QCursor, QDragEnterEvent, QDropEvent, QKeySequence, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit, QMessageBox, QPushButton, QWidget

from nodeflow.editor.qt.graph.node_search import SearchPopup
from nodeflow.editor.qt.main_window import MainWindow
from nodeflow.graph.serialization import dumps

LEFT_BUTTON, RIGHT_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
Modifier = Qt.KeyboardModifier

_WHEEL_NOTCH_ANGLE = 120  # In eighths of a degree, as Qt defines it.


class EditorDriver:
    """Opens an editor window and simulates a user's input.

    A `target` is a point in screen coordinates, or a widget, which stands for its centre. The
    `locate_*` methods return screen coordinates. `timeout` limits `wait_until`, in seconds.
    """

    def __init__(self, registry, size=(1400, 1100), timeout=15):
        self.window, self._timeout = MainWindow(registry), timeout
        self.editor, self.editor_page = self.window.editor, self.window.editor_page
        self.workspace, self.player = self.editor.workspace, self.editor.player
        self.canvas, self.viewer = self.editor_page.canvas, self.editor_page.viewer
        self.window.resize(*size)
        self.window.show()
        self.window.show_start_page()
        self.activate_window()
        self._watchdog = QTimer(self.window, interval=1000)
        self._watchdog.timeout.connect(self._fail_on_unexpected_dialog)
        self._watchdog.start()
        self._previous_dialog = None

    def activate_window(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def close_editor(self):
        self.window.file_actions.confirm_close = lambda: True
        self.window.close()
        self.window.deleteLater()

    @property
    def graph(self):
        return self.workspace.document.graph

    @property
    def graph_yaml(self):
        return dumps(self.graph)

    @property
    def status_message(self):
        return self.window.status_bar.message_label.text()

    @property
    def search_popup(self):
        return next(popup for popup in self.window.findChildren(SearchPopup) if popup.isVisible())

    def get_node_values(self, node_name):
        return self.workspace.scope.graph.nodes[node_name].values

    def get_setting_row(self, setting_name):
        """Scrolls the inspector to a setting's row, and returns the row."""
        QApplication.processEvents()
        row = self.editor_page.inspector.rows[setting_name]
        self.editor_page.inspector.ensureWidgetVisible(row)
        return row

    def find_button(self, text, parent=None):
        QApplication.processEvents()
        return next(
            button
            for button in (parent or self.window).findChildren(QPushButton)
            if button.isVisible() and button.text().replace("&", "") == text
        )

    def wait_until(self, condition):
        """Runs the event loop until `condition()` is true, releasing the GIL as the editor does."""
        deadline, loop = time.monotonic() + self._timeout, QEventLoop()
        timer = QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)
        timer.timeout.connect(loop.quit)
        timer.start()
        while not condition():
            assert time.monotonic() < deadline, (
                f"Timed out after {self._timeout} s. Viewer message: {self.player.message!r}"
            )
            loop.exec()

    def wait_for_preview(self):
        """Waits until the viewer is up to date. Returns its image array, plot or message."""
        self.wait_until(
            lambda: not (self.player.is_busy or self.editor.planner.is_generating_samples)
        )
        content = self.player.message or self.viewer.viewport.content
        return getattr(content, "image", content)

    def get_canvas_position(self, x, y):
        """Returns the screen coordinates of the scene position (x, y)."""
        QApplication.processEvents()
        return self.canvas.viewport().mapToGlobal(self.canvas.mapFromScene(QPointF(x, y)))

    def get_node_position(self, name):
        """Returns the screen coordinates of the title of a node or a note."""
        item = (self.canvas.nodes | self.canvas.notes)[name]
        return self.get_canvas_position(item.x() + item.width / 2, item.y() + 12)

    def get_output_position(self, dotted_name):
        node, port = dotted_name.split(".")
        return self._get_item_centre(self.canvas.nodes[node].output_sockets[port])

    def get_input_position(self, dotted_name):
        node, port = dotted_name.split(".")
        return self._get_item_centre(self.canvas.nodes[node].input_sockets[port])

    def get_wire_midpoint(self, input_name):
        """Returns the screen midpoint of the wire that ends at `input_name` ("node.port")."""
        point = self.canvas.wires[tuple(input_name.split("."))].path().pointAtPercent(0.5)
        return self.get_canvas_position(point.x(), point.y())

    def get_image_position(self, x, y):
        """Converts (x, y), normalized to the viewer's image or plot, to screen coordinates."""
        QApplication.processEvents()
        rect = self.viewer.viewport.content_rect
        point = QPointF(rect.x() + x * rect.width(), rect.y() + y * rect.height())
        return self.viewer.viewport.mapToGlobal(point.toPoint())

    def get_timeline_position(self, frame_index):
        timeline = self.viewer.timeline
        return timeline.mapToGlobal(QPoint(round(timeline.get_frame_x(frame_index)), 25))

    @staticmethod
    def get_widget_position(widget, x, y=0.5):
        """Converts (x, y), normalized to the size of `widget`, to screen coordinates."""
        QApplication.processEvents()
        return widget.mapToGlobal(QPoint(round(widget.width() * x), round(widget.height() * y)))

    def move_mouse(self, target):
        QCursor.setPos(self._resolve_target(target))
        QTest.mouseMove(*self._map_to_window(target))

    def click(self, target, button=LEFT_BUTTON, modifiers=Modifier.NoModifier):
        self.drag_mouse(target, button=button, modifiers=modifiers)

    def double_click(self, target):
        self.move_mouse(target)
        window, point = self._map_to_window(target)
        QTest.mouseDClick(window, LEFT_BUTTON, Modifier.NoModifier, point)

    def drag_mouse(self, *targets, button=LEFT_BUTTON, modifiers=Modifier.NoModifier):
        """Presses at the first target, moves through the others, and releases at the last."""
        self.move_mouse(targets[0])
        window, position = self._map_to_window(targets[0])
        QTest.mousePress(window, button, modifiers, position)
        for target in targets[1:]:
            next_position = window.mapFromGlobal(self._resolve_target(target))
            for point in (position + next_position) / 2, next_position:
                QTest.mouseMove(window, point)
            position = next_position
        QCursor.setPos(window.mapToGlobal(position))
        QTest.mouseRelease(window, button, modifiers, position)

    def scroll_wheel(self, target, notch_count):
        self.move_mouse(target)
        position = self._resolve_target(target)
        widget = self.window.childAt(self.window.mapFromGlobal(position))
        event = QWheelEvent(
            QPointF(widget.mapFromGlobal(position)),
            QPointF(position),
            QPoint(),
            QPoint(0, _WHEEL_NOTCH_ANGLE * notch_count),
            Qt.MouseButton.NoButton,
            Modifier.NoModifier,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(widget, event)

    def drop_data(self, target, content):
        """Simulates drag and drop. `content` is a file path or a `QMimeData`."""
        if not isinstance(data := content, QMimeData):
            data = QMimeData()
            data.setUrls([QUrl.fromLocalFile(str(content))])
        window, point = self._map_to_window(target)
        for event_class in QDragEnterEvent, QDropEvent:
            event = event_class(
                QPointF(point), Qt.DropAction.CopyAction, data, LEFT_BUTTON, Modifier.NoModifier
            )
            QApplication.sendEvent(window, event)

    def press_keys(self, *shortcuts):
        for shortcut in shortcuts:
            chord = QKeySequence(shortcut)[0]
            QTest.keyClick(self._get_focus_widget(), chord.key(), chord.keyboardModifiers())

    def type_text(self, text):
        QTest.keyClicks(self._get_focus_widget(), text)

    def fill_field(self, field, text):
        """Replaces the text of `field` and presses Return."""
        self.click(field)
        self.press_keys("Ctrl+A")
        self.type_text(text)
        self.press_keys("Return")

    def select_option(self, combo_box, text):
        self.click(combo_box)
        self.press_keys("Home", *["Down"] * combo_box.findText(text), "Return")
        self.activate_window()

    def add_node(self, query, x, y):
        """Adds the first search result for `query` at the scene position (x, y)."""
        self.move_mouse(self.get_canvas_position(x, y))
        self.press_keys("Tab")
        self.type_text(query)
        self.press_keys("Return")

    def answer_next_dialog(self, reply):
        """Schedules `reply`: a button's text for a message box, or a `Path` for a file dialog.

        Returns a list to which the message box's text is appended when it opens.
        """
        prompts, timer = [], QTimer(self.window, interval=5)

        def send_reply():
            if dialog := QApplication.activeModalWidget():
                timer.stop()
                if isinstance(reply, str):
                    prompts.append(dialog.text())
                    self.click(self.find_button(reply, dialog))
                else:
                    dialog.setDirectory(str(reply.parent))
                    dialog.findChild(QLineEdit, "fileNameEdit").setText(reply.name)
                    dialog.accept()
                self.window.activateWindow()

        timer.timeout.connect(send_reply)
        timer.start()
        return prompts

    def _fail_on_unexpected_dialog(self):
        """Closes a message box that is open for two timer ticks, as no timeout can interrupt it."""
        dialog = QApplication.activeModalWidget()
        if isinstance(dialog, QMessageBox) and dialog is self._previous_dialog:
            text = dialog.text()
            for child_dialog in self.window.findChildren(QDialog):
                child_dialog.done(0)
            raise AssertionError(f"Unexpected message box: {text}")
        self._previous_dialog = dialog

    def _get_top_widget(self):
        QApplication.processEvents()
        return QApplication.activePopupWidget() or QApplication.activeModalWidget() or self.window

    def _get_focus_widget(self):
        # Keep a reference, because PySide frees a child's wrapper together with its parent's.
        self._top_widget = self._get_top_widget()
        return self._top_widget.focusWidget() or self._top_widget

    def _get_item_centre(self, item):
        point = item.sceneBoundingRect().center()
        return self.get_canvas_position(point.x(), point.y())

    def _resolve_target(self, target):
        return self.get_widget_position(target, 0.5) if isinstance(target, QWidget) else target

    def _map_to_window(self, target):
        """Returns the topmost `QWindow`, and the position of `target` in its coordinates."""
        window = self._get_top_widget().windowHandle()
        return window, window.mapFromGlobal(self._resolve_target(target))
