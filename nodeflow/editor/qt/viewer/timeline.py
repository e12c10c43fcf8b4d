"""The timeline below the viewport: the playhead, in and out points, keyframes and confidence."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.viewer.plotting import compute_tick_step

# The track's margin and the mouse tolerances, in pixels.
TRACK_MARGIN = 14
_KEYFRAME_HIT_TOLERANCE = 8  # The maximum Manhattan distance of a press that selects a keyframe.
_DRAG_THRESHOLD = 2  # Shorter movements are ignored, so that a click does not move a keyframe.
_CONFIDENCE_BAR_HEIGHT = 3
_MIN_TICK_SPACING = 60

KEYFRAME_MARKER = QPolygonF([QPointF(-5, 0), QPointF(0, -5), QPointF(5, 0), QPointF(0, 5)])


class TimelineStrip(QWidget):
    """The timeline widget. Dragging on the track scrubs, and dragging a keyframe moves it."""

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.setFixedHeight(38)
        self._editor, self._player = editor, editor.player
        self.keyframes: list[int] = []
        self._dragged_keyframe: int | None = None
        self._press_position = QPointF()
        self._keyframe_output: object = None  # The output for which `keyframes` is valid.
        editor.player.position_changed.connect(self._handle_position_change)
        editor.player.frame_ready.connect(self._schedule_repaint)
        editor.workspace.changed.connect(self._update_keyframes)
        editor.workspace.selection_changed.connect(self._update_keyframes)

    def get_frame_x(self, frame: float) -> float:
        """Returns the x coordinate of a frame index, in widget pixels."""
        return TRACK_MARGIN + frame / max(1, self._frame_count - 1) * (
            self.width() - 2 * TRACK_MARGIN
        )

    def seek_keyframe(self, direction: int) -> None:
        """Seeks to the next keyframe if `direction` is 1, or to the previous one if it is -1."""
        for frame in self.keyframes[::direction]:
            if (frame - self._player.frame) * direction > 0:
                self._player.seek(frame)
                return

    @property
    def _frame_count(self) -> int:
        return (self._player.timeline and self._player.timeline.length) or 0

    def _update_keyframes(self) -> None:
        self.keyframes, self._keyframe_output = self._editor.get_keyframes(), self._player.ref
        self.update()

    def _handle_position_change(self) -> None:
        if self._player.ref != self._keyframe_output:
            self._update_keyframes()
        self.update()

    def _schedule_repaint(self) -> None:
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._player.set_playing(False)
        position = self._press_position = event.position()
        if (frame := self._find_keyframe_at(position)) is None:
            self._seek_to_position(position)
        else:
            self._dragged_keyframe = frame if self._editor.has_movable_keyframe(frame) else None
            self._player.seek(frame)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if abs(event.position().x() - self._press_position.x()) > _DRAG_THRESHOLD:
            self._press_position.setX(-math.inf)  # Disables the threshold until the next press.
            self._seek_to_position(event.position())

    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        keyframe, self._dragged_keyframe = self._dragged_keyframe, None
        if keyframe is not None and keyframe != self._player.frame:
            self._editor.move_keyframes(keyframe, self._player.frame)
        self.update()

    def _find_keyframe_at(self, position: QPointF) -> int | None:
        for frame in self.keyframes:
            distance = (position - self._get_marker_position(frame)).manhattanLength()
            if distance <= _KEYFRAME_HIT_TOLERANCE:
                return frame
        return None

    def _seek_to_position(self, position: QPointF) -> None:
        if self._frame_count:
            fraction = (position.x() - TRACK_MARGIN) / (self.width() - 2 * TRACK_MARGIN)
            self._player.seek(round(fraction * (self._frame_count - 1)))

    def _get_marker_position(self, frame: int) -> QPointF:
        return QPointF(self.get_frame_x(frame), 26)

    def paintEvent(self, _: object) -> None:
        frame_count, (start, stop) = self._frame_count, self._player.frame_range
        with QPainter(self) as painter:
            track = QRectF(TRACK_MARGIN, 19, self.width() - 2 * TRACK_MARGIN, 14)
            painter.fillRect(track, QColor(theme.BACKGROUND))
            if frame_count < 2:
                return
            track.setLeft(self.get_frame_x(min(start, frame_count - 1)))
            track.setRight(self.get_frame_x(min(stop or frame_count, frame_count) - 1))
            is_full_range = (start, stop) == (0, None)
            painter.fillRect(track, QColor(theme.RAISED if is_full_range else "#33507c"))
            self._paint_confidences(painter, track.bottom())
            self._paint_ticks(painter, frame_count)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            x = self.get_frame_x(self._player.frame)
            painter.setPen(QPen(QColor(theme.ACCENT), 2))
            painter.drawLine(QPointF(x, 15), QPointF(x, 36))
            painter.setPen(QColor(theme.BACKGROUND))
            painter.setBrush(QColor(theme.KEYFRAME))
            for keyframe in self.keyframes:
                frame = self._player.frame if keyframe == self._dragged_keyframe else keyframe
                painter.drawPolygon(KEYFRAME_MARKER.translated(self._get_marker_position(frame)))

    def _paint_confidences(self, painter: QPainter, bottom: float) -> None:
        """Draws one bar per frame: green at confidence 1, and red and taller at 0.5 or less."""
        width = max(1.0, self.get_frame_x(1) - self.get_frame_x(0))
        # The lowest confidence is painted last, because many frames may map to one pixel.
        confidences = sorted(self._player.confidences.items(), key=lambda item: -item[1])
        for frame, confidence in confidences:
            quality = min(max(2 * confidence - 1, 0), 1)
            height = _CONFIDENCE_BAR_HEIGHT * (1 if quality else 3)
            bar = QRectF(self.get_frame_x(frame) - width / 2, bottom - height, width, height)
            painter.fillRect(bar, QColor.fromHsvF(quality / 3, 0.7, 0.85))

    def _paint_ticks(self, painter: QPainter, frame_count: int) -> None:
        font = painter.font()
        font.setPointSizeF(7.5)
        painter.setFont(font)
        painter.setPen(QColor(theme.MUTED))
        step = max(1, round(compute_tick_step(frame_count, self.width() / _MIN_TICK_SPACING)))
        for frame in range(0, frame_count, step):
            x = self.get_frame_x(frame)
            painter.drawLine(QPointF(x, 16), QPointF(x, 19))
            painter.drawText(QRectF(x - 30, 2, 60, 13), Qt.AlignmentFlag.AlignCenter, str(frame))
