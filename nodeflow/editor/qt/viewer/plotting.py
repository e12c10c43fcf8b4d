"""Draws a plot: its curves, markers, legend and axes."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from nodeflow.editor.qt import theme
from nodeflow.editor.qt.viewer.painting import split_polylines
from nodeflow.sdk.views import Plot

_PALETTE = ("#5b9dff", "#f2c14e", "#5fd6a4", "#ff7a90", "#b18cff", "#ff9d5c", "#6fdce8", "#c9d167")
_MAX_CURVE_POINTS = 2000  # More points would add no visible detail, and would stall the UI.
_MIN_X_TICK_SPACING, _MIN_Y_TICK_SPACING = 70, 45  # The minimum axis tick distances, in pixels.


def get_sample_count(plot: Plot) -> int:
    """Returns the length of the longest curve."""
    return max((len(curve.values) for curve in plot.curves), default=0)


def draw_plot(painter: QPainter, plot: Plot, rect: QRectF, *, show_labels: bool) -> None:
    """Draws the curves inside `rect`, and any axis labels and legend outside it."""
    series = [np.asarray(curve.values, float) for curve in plot.curves]
    finite_values = np.concatenate([[0.0], *(values[np.isfinite(values)] for values in series)])
    y_min, y_max = float(finite_values.min()), float(finite_values.max())
    y_max = y_max if y_max > y_min else y_min + 1
    x_max = max(1, get_sample_count(plot) - 1)
    transform = QTransform().translate(rect.left(), rect.bottom())
    transform.scale(rect.width() / x_max, -rect.height() / (y_max - y_min)).translate(0, -y_min)
    if show_labels:
        _draw_axes(painter, plot, rect, (y_min, y_max), x_max)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    legend_x = rect.left()
    for index, (curve, values) in enumerate(zip(plot.curves, series, strict=True)):
        colour = QColor(*curve.colour) if curve.colour else QColor(_PALETTE[index % len(_PALETTE)])
        points = np.column_stack([np.arange(len(values)), values])
        painter.setPen(QPen(colour, 1))
        for polyline in split_polylines(points[:: 1 + len(points) // _MAX_CURVE_POINTS]):
            painter.drawPolyline(transform.map(polyline))
        marks = [mark for mark in curve.marks if 0 <= mark < len(points)] if show_labels else []
        painter.setPen(QPen(colour, 5, c=Qt.PenCapStyle.RoundCap))
        for polyline in split_polylines(points[marks[:: 1 + len(marks) // _MAX_CURVE_POINTS]]):
            painter.drawPoints(transform.map(polyline))
        if show_labels:
            painter.drawText(QPointF(legend_x, rect.top() - 12), f"● {curve.name}")
            legend_x += painter.fontMetrics().horizontalAdvance(f"● {curve.name}") + 18


def compute_tick_step(span: float, max_interval_count: float) -> float:
    """Returns the smallest step that divides `span` into at most `max_interval_count` intervals.

    The step is 1, 2 or 5 times a power of ten.
    """
    max_count = max(1, max_interval_count)
    magnitude = 10 ** np.floor(np.log10(span / max_count))
    steps = (multiplier * magnitude for multiplier in (1, 2, 5, 10))
    return float(next(step for step in steps if span / step <= max_count))


def _draw_axes(
    painter: QPainter, plot: Plot, rect: QRectF, y_range: tuple[float, float], x_max: int
) -> None:
    y_min, y_max = y_range
    right, centre = Qt.AlignmentFlag.AlignRight, Qt.AlignmentFlag.AlignHCenter
    y_step = compute_tick_step(y_max - y_min, rect.height() / _MIN_Y_TICK_SPACING)
    for value in np.arange(np.ceil(y_min / y_step), np.floor(y_max / y_step) + 1) * y_step:
        y = rect.bottom() - (value - y_min) / (y_max - y_min) * rect.height()
        painter.setPen(QColor(theme.RAISED))
        painter.drawLine(QPointF(rect.left(), y), QPointF(rect.right(), y))
        painter.setPen(QColor(theme.MUTED))
        text = f"{value + 0:.4g}"  # Adding 0 converts -0.0 to 0.0.
        painter.drawText(QRectF(rect.left() - 66, y - 8, 60, 16), right, text)
    painter.setPen(QColor(theme.MUTED))
    x_step = max(1, round(compute_tick_step(x_max, rect.width() / _MIN_X_TICK_SPACING)))
    for index in range(0, x_max + 1, x_step):
        x = rect.left() + index / x_max * rect.width()
        painter.drawText(QRectF(x - 30, rect.bottom() + 4, 60, 16), centre, str(index))
    left, width = rect.left(), rect.width()
    painter.drawText(QRectF(left, rect.bottom() + 20, width, 18), centre, plot.x_label)
    painter.drawText(QRectF(left, rect.top() - 26, width, 18), right, plot.y_label)
