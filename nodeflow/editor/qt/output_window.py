"""The window that displays frames sent to the `window` output."""

import signal
import threading
from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent, QPainter
from PySide6.QtWidgets import QApplication, QWidget

from nodeflow.editor.qt.application import create_application
from nodeflow.editor.qt.viewer import painting

type Frames = Iterable[tuple[np.ndarray, bool]]
"""Pairs of a uint8 image and a flag that is true for a still image."""

_MAX_SCREEN_FRACTION = 0.9  # Limits the window's initial width and height.


class OutputWindow(QWidget):
    """Shows the latest frame. F or a double-click toggles full screen; Esc or Q closes it."""

    frame_received = Signal()
    stream_ended = Signal()

    def __init__(self) -> None:
        super().__init__(windowTitle="nodeflow")
        self._image = QImage()
        self._is_sized = False
        self.frame_received.connect(self._show_frame)
        self.stream_ended.connect(self._exit_event_loop)

    def display_frames(self, frames: Frames) -> None:
        """Displays `frames`, then exits the event loop. Call it on a worker thread.

        If the last frame is a still image, such as a panorama, the window stays open instead.
        """
        should_stay_open = False
        for frame, is_still in frames:
            self._image, should_stay_open = painting.convert_to_qimage(frame), is_still
            self.frame_received.emit()
        if not should_stay_open:
            self.stream_ended.emit()

    def _show_frame(self) -> None:
        if not self._is_sized:
            self._is_sized, size = True, self._image.size()
            max_size = self.screen().availableSize() * _MAX_SCREEN_FRACTION
            self.resize(size.scaled(max_size.boundedTo(size), Qt.AspectRatioMode.KeepAspectRatio))
            self.show()
        self.update()

    def _exit_event_loop(self) -> None:
        QApplication.exit()

    def paintEvent(self, _: object) -> None:
        image = self._image
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            rect = painting.fit_rect(QSizeF(image.size()), QRectF(self.rect()))
            painting.draw_image(painter, image, rect)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Q):
            self.close()
        elif event.key() == Qt.Key.Key_F:
            self.mouseDoubleClickEvent(event)

    def mouseDoubleClickEvent(self, _: object) -> None:
        self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)


def show_frames(frames: Frames) -> None:
    """Displays `frames` in a window. Blocks until they end or the user closes the window."""
    # The rendering process also receives Ctrl-C, and ends the stream of frames.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    application, window = create_application(), OutputWindow()
    threading.Thread(target=window.display_frames, args=[frames], daemon=True).start()
    application.exec()
