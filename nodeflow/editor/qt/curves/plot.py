"""Draws the curves of one setting, and lets the user drag their keyframes and handles."""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QPolygonF, QTransform
from PySide6.QtWidgets import QApplication, QWidget

from nodeflow.editor.document.animation_curves import AnimationCurve, CurvePoint, get_curves
from nodeflow.editor.document.setting_binding import SettingBinding
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.viewer.plotting import compute_tick_step
from nodeflow.editor.qt.viewer.timeline import KEYFRAME_MARKER, TRACK_MARGIN

# The dimensions of the plot and its controls, in pixels.
_HEIGHT = 190
_VERTICAL_MARGIN = 22
_HIT_TOLERANCE = 10  # The maximum Manhattan distance of a press that selects a control point.
_HANDLE_RADIUS = 3.5
_MIN_TICK_SPACING = 26
_LEGEND_SPACING = 44

# The number of samples per curve, in addition to the samples at and just before every keyframe.
_SAMPLE_COUNT = 300
_STEP_WIDTH_FRAMES = 1e-3  # The offset of the sample before a keyframe, which draws a hold's step.
_COMPONENT_COLOURS = "#ff7a90", "#5fd6a4", "#5b9dff", theme.TEXT  # Red, green, blue, neutral.
_DELETE_KEYS = Qt.Key.Key_Delete, Qt.Key.Key_Backspace, Qt.Key.Key_X
_EMPTY_TEXT = "To animate a number, a point or a colour, click its diamond in the inspector."


class _Control(NamedTuple):
    """Keyframe `index` of a curve, or one of the two handles of the segment that follows it."""

    component: int
    index_in_curve: int
    handle_index: int | None = None


class CurvePlot(QWidget):
    """An interactive plot of the animation curves of one setting.

    The x axis is aligned with the timeline. The y axis fits the curves, except during a drag.
    """

    selection_changed = Signal()

    def __init__(self, editor: Editor) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.setFixedHeight(_HEIGHT)
        self._editor = editor
        self.binding: SettingBinding | None = None
        self.curves: list[AnimationCurve] = []
        self.selected_index: int | None = None
        self._polylines: list[QPolygonF] = []
        self._value_range, self._last_frame = (0.0, 1.0), 1
        self._dragged: _Control | None = None
        self._gesture: Hashable = None  # Identifies a drag once it exceeds the drag threshold.
        self._press_position = self._press_offset = QPointF()
        editor.player.frame_ready.connect(self._handle_frame_change)
        editor.player.position_changed.connect(self._handle_frame_change)

    def set_binding(self, binding: SettingBinding | None) -> None:
        """Displays `binding`. The selection is kept if the same keyframes were only modified."""
        old_identity, old_count = self.binding and self.binding.identity, self._keyframe_count
        self.binding, self.curves = binding, get_curves(binding) if binding else []
        if not binding or (binding.identity, self._keyframe_count) != (old_identity, old_count):
            self.selected_index = self._dragged = None
        self._sample_curves()
        self.selection_changed.emit()

    def apply_edit(self, label: str, operation: Callable[[SettingBinding], object]) -> None:
        if self.binding:
            self._editor.workspace.edit_setting(label, self.binding, operation, self._gesture)

    def delete_keyframe(self) -> None:
        if self.selected_index is not None:
            frame = self.curves[0].keyframes.frames[self.selected_index]
            self.apply_edit("Delete keyframe", partial(SettingBinding.toggle_keyframe, frame=frame))

    def map_point(self, point: CurvePoint) -> QPointF:
        """Returns the position of `point` in widget pixels."""
        return self._get_transform().map(QPointF(*point))

    @property
    def _keyframe_count(self) -> int:
        return len(self.curves[0].keyframes.frames) if self.curves else 0

    def _get_last_frame(self) -> int:
        timeline = self._editor.player.timeline
        last_keyframe = self.curves[0].keyframes.frames[-1] if self.curves else 0
        return max(((timeline and timeline.length) or 0) - 1, last_keyframe, 1)

    def _get_transform(self) -> QTransform:
        low, high = self._value_range
        x_scale = (self.width() - 2 * TRACK_MARGIN) / self._last_frame
        y_scale = (self.height() - 2 * _VERTICAL_MARGIN) / (high - low)
        return QTransform(x_scale, 0, 0, -y_scale, TRACK_MARGIN, _VERTICAL_MARGIN + high * y_scale)

    def _unmap_position(self, position: QPointF) -> CurvePoint:
        """Inverts `map_point`, and rounds the value to the decimal precision of one pixel."""
        transform = self._get_transform()
        frame = (position.x() - transform.dx()) / transform.m11()
        value = (position.y() - transform.dy()) / transform.m22()
        return CurvePoint(frame, round(value, math.ceil(math.log10(-transform.m22()))))

    def _handle_frame_change(self) -> None:
        if not self._dragged and self._last_frame != self._get_last_frame():
            self._sample_curves()
        self.update()

    def _sample_curves(self) -> None:
        if not self._dragged:
            self._last_frame = self._get_last_frame()
        keyframes = np.array(self.curves[0].keyframes.frames if self.curves else ())
        regular_frames = np.linspace(0, self._last_frame, _SAMPLE_COUNT)
        frames = sorted(map(float, {*regular_frames, *keyframes, *keyframes - _STEP_WIDTH_FRAMES}))
        rows = [[curve.get_value(frame) for frame in frames] for curve in self.curves]
        self._polylines = [QPolygonF(list(map(QPointF, frames, row, strict=True))) for row in rows]
        if rows and not self._dragged:
            values = [value for row in rows for value in row]
            values += [point.value for _, point in self._iterate_controls()]
            low, high = min(values), max(values)
            padding = 0 if low < high else abs(low) or 1
            self._value_range = low - padding, high + padding
        self.update()

    def _iterate_controls(self) -> Iterator[tuple[_Control, CurvePoint]]:
        """Yields the handles of the segments beside the selected keyframe, then all keyframes."""
        selected, count = self.selected_index, self._keyframe_count
        segments = (
            [] if selected is None else range(max(selected - 1, 0), min(selected + 1, count - 1))
        )
        for curve in self.curves:
            for index in segments:
                for handle_index, point in enumerate(curve.get_handle_points(index)):
                    yield _Control(curve.component, index, handle_index), point
        for curve in self.curves:
            for index in range(count):
                yield _Control(curve.component, index), curve.get_point(index)

    def _find_control(self, position: QPointF) -> tuple[_Control, QPointF] | None:
        """Returns the nearest control point within the tolerance, and its offset to `position`."""
        offsets = (
            (control, self.map_point(point) - position)
            for control, point in self._iterate_controls()
        )
        # Handles have priority, so that one that coincides with a keyframe remains selectable.
        hits = (item for item in offsets if item[1].manhattanLength() <= _HIT_TOLERANCE)
        return min(hits, key=lambda item: item[1].manhattanLength(), default=None)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in _DELETE_KEYS and not event.modifiers():
            if event.type() == QEvent.Type.KeyPress:
                self.delete_keyframe()
            event.accept()  # Overrides the shortcut that would delete the selected node.
            return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        self._press_position = event.position()
        if not (hit := self._find_control(event.position())):
            self.selected_index = None
        else:
            self._dragged, self._press_offset = hit
            if self._dragged.handle_index is None:
                self.selected_index = self._dragged.index_in_curve
        self.selection_changed.emit()
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        movement = event.position() - self._press_position
        is_click = (
            not self._gesture and movement.manhattanLength() < QApplication.startDragDistance()
        )
        if not self._dragged or is_click:
            return
        self._gesture = self._gesture or object()
        component, index, handle_index = self._dragged
        curve = self.curves[component]
        point = self._unmap_position(event.position() + self._press_offset)
        if handle_index is not None:
            edit = partial(curve.move_handle, index=index, handle_index=handle_index, point=point)
            self.apply_edit("Move handle", edit)
            return
        point = point._replace(frame=min(point.frame, self._last_frame))
        self.apply_edit("Move keyframe", partial(curve.move_keyframe, index=index, point=point))

    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        self._dragged = self._gesture = None
        self._sample_curves()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not self.curves or self._find_control(event.position()):
            return
        frame = min(max(round(self._unmap_position(event.position()).frame), 0), self._last_frame)
        if frame not in self.curves[0].keyframes.frames:
            self.apply_edit("Add keyframe", partial(SettingBinding.toggle_keyframe, frame=frame))

    def paintEvent(self, _: object) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.BACKGROUND))
            if not self.curves:
                painter.setPen(QColor(theme.MUTED))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, _EMPTY_TEXT)
                return
            self._paint_grid(painter)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for curve, polyline in zip(self.curves, self._polylines, strict=True):
                painter.setPen(QPen(self._get_colour(curve.component), 1.5))
                painter.drawPolyline(self._get_transform().map(polyline))
                legend_x = self.width() - (len(self.curves) - curve.component) * _LEGEND_SPACING
                painter.drawText(legend_x, painter.fontMetrics().ascent(), curve.name)
            for control, point in self._iterate_controls():
                self._paint_control(painter, control, self.map_point(point))

    def _get_colour(self, component: int) -> QColor:
        colours = _COMPONENT_COLOURS if len(self.curves) > 1 else (theme.KEYFRAME,)
        return QColor(colours[component % len(colours)])

    def _paint_grid(self, painter: QPainter) -> None:
        low, high = self._value_range
        step = compute_tick_step(high - low, self.height() / _MIN_TICK_SPACING)
        for tick in range(math.ceil(low / step), math.floor(high / step) + 1):
            y = self.map_point(CurvePoint(0, tick * step)).y()
            painter.setPen(QColor(theme.RAISED))
            painter.drawLine(QLineF(0, y, self.width(), y))
            painter.setPen(QColor(theme.MUTED))
            painter.drawText(QRectF(TRACK_MARGIN + 8, y, 90, 18), f"{tick * step:g}")
        x = self.map_point(CurvePoint(self._editor.player.frame, 0)).x()
        painter.setPen(QColor(theme.ACCENT))
        painter.drawLine(QLineF(x, 0, x, self.height()))

    def _paint_control(self, painter: QPainter, control: _Control, position: QPointF) -> None:
        component, index, handle_index = control
        painter.setPen(colour := self._get_colour(component))
        if handle_index is None:
            painter.setBrush(QColor("white") if index == self.selected_index else colour)
            painter.drawPolygon(KEYFRAME_MARKER.translated(position))
        else:
            keyframe = self.curves[component].get_point(index + handle_index)
            painter.setPen(QColor(theme.MUTED))
            painter.drawLine(self.map_point(keyframe), position)
            painter.setBrush(QColor(theme.BACKGROUND))
            painter.drawEllipse(position, _HANDLE_RADIUS, _HANDLE_RADIUS)
