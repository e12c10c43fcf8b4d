"""Subclasses of NodeGraphQt's view and items, with all workarounds. No other module imports it.

NodeGraphQt's model, loader, clipboard and undo stack are unused. They would duplicate the document
in a form that drops unknown nodes and allows cycles.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from NodeGraphQt.constants import Z_VAL_BACKDROP, PortTypeEnum
from NodeGraphQt.qgraphics.node_abstract import AbstractNodeItem
from NodeGraphQt.qgraphics.pipe import PipeItem
from NodeGraphQt.qgraphics.port import PortItem
from NodeGraphQt.widgets.viewer import NodeViewer
from PySide6.QtCore import QLineF, QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import (
    QColor,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPainterPathStroker,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QFrame, QGraphicsItem, QGraphicsScene, QGraphicsView

from nodeflow.editor.document.graph_scope import PortRef
from nodeflow.editor.layout.auto_layout import NODE_SPACING, ROW_HEIGHT
from nodeflow.editor.layout.edge_routing import Lane
from nodeflow.editor.qt import theme

# The margins that `fit_rect` adds around its rectangle, in scene units.
FIT_MARGINS = QMarginsF(25, 20, 25, 20)
_MIN_ZOOM, _MAX_ZOOM = 0.03, 2.5
_GRID_SPACING = 40  # The distance between grid lines, in scene units.
_COARSE_GRID_ZOOM = 0.4  # At or below this zoom, only every eighth grid line is drawn.
_WIRE_HIT_WIDTH = 6  # The width of a wire's hit area, in scene units.
_DRAG_THRESHOLD_PIXELS = 4  # A shorter mouse movement (Manhattan distance) counts as a click.


class CanvasItem(AbstractNodeItem):
    """A named item that can be selected and moved."""

    def __init__(self, name: str, *, is_backdrop: bool = False) -> None:
        super().__init__(name)
        self.id = name
        if is_backdrop:
            self.setZValue(Z_VAL_BACKDROP)
            self.setCacheMode(QGraphicsItem.CacheMode.NoCache)


class Socket(PortItem):
    """The graphics item for a port."""

    def __init__(
        self, item: CanvasItem, port_ref: PortRef, centre: QPointF, *, is_source: bool
    ) -> None:
        super().__init__(item)
        self.port_ref, self.is_source, self.name = port_ref, is_source, port_ref.port
        self.port_type = (PortTypeEnum.OUT if is_source else PortTypeEnum.IN).value
        self.multi_connection = is_source
        self.colour, self.is_hollow, self.is_clip = QColor(theme.MUTED), False, False
        self.setPos(centre - self.boundingRect().center())

    def boundingRect(self) -> QRectF:
        return QRectF(0, 0, 24, ROW_HEIGHT)

    def paint(self, painter: QPainter, *_: object) -> None:
        """Paints in the type's colour, which the base class does not use for a connected port."""
        radius, centre = 5.5 if self.hovered else 4.2, self.boundingRect().center()
        painter.setPen(QPen(self.colour, 1.5))
        painter.setBrush(QColor(theme.BACKGROUND) if self.is_hollow else self.colour)
        rect = QRectF(centre - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius))
        corner_radius = 1 if self.is_clip else radius
        painter.drawRoundedRect(rect, corner_radius, corner_radius)


class Wire(PipeItem):
    """The graphics item for a connection, in the colour of its type.

    Attributes:
        lane: The horizontal middle segment, or None for a direct curve.
    """

    def __init__(self, source: Socket, target: Socket, *, is_feedback: bool) -> None:
        self.source, self.target, self._is_feedback = source, target, is_feedback
        self.lane: Lane | None = None
        super().__init__()
        self.setCacheMode(QGraphicsItem.CacheMode.NoCache)  # A long wire's pixmap is too large.
        self._dir_pointer.hide()
        self.set_connections(source, target)

    def draw_path(self, *_: object) -> None:
        """Computes the path. The base method has no lanes, and fails for a wire outside a scene."""
        start = self.source.sceneBoundingRect().center()
        end = self.target.sceneBoundingRect().center()
        path = QPainterPath(start)
        lane = self.lane
        if lane and start.x() < lane.left and lane.right < end.x():
            _append_curve(path, QPointF(lane.left, lane.y))
            path.lineTo(lane.right, lane.y)
        elif lane and end.x() < start.x():
            tangent = QPointF(NODE_SPACING / 2, 0)
            lane_start, lane_end = QPointF(start.x(), lane.y), QPointF(end.x(), lane.y)
            path.cubicTo(start + tangent, lane_start + tangent, lane_start)
            path.lineTo(lane_end)
            path.cubicTo(lane_end - tangent, end - tangent, end)
        if path.currentPosition() != end:
            _append_curve(path, end)
        self.setPath(path)

    def set_pipe_styling(self, *_: object, **__: object) -> None:
        is_emphasized = self._active or self._highlight
        colour = QColor(theme.ACCENT if self._highlight else self.source.colour)
        colour.setAlpha(255 if is_emphasized else 170)
        style = Qt.PenStyle.DashLine if self._is_feedback else Qt.PenStyle.SolidLine
        self.setPen(QPen(colour, 3 if is_emphasized else 1.8, style))

    def hoverLeaveEvent(self, _: object) -> None:
        self.reset()
        if self.isSelected():
            self.highlight()

    def shape(self) -> QPainterPath:
        """Returns the stroke only. The base method includes the whole area under the curve."""
        pen = QPen(Qt.GlobalColor.black, _WIRE_HIT_WIDTH)
        return QPainterPathStroker(pen).createStroke(self.path())

    def delete(self) -> None:
        """Hides the wire. `NodeViewer` calls this on detach, but only an edit may delete a wire."""
        self.hide()


def _append_curve(path: QPainterPath, end: QPointF) -> None:
    """Appends a cubic Bézier curve to `end`, with rightward horizontal tangents at both ends."""
    start = path.currentPosition()
    dx = end.x() - start.x()
    length = dx / 2 if dx > NODE_SPACING / 2 else min(NODE_SPACING - dx / 2, 3 * NODE_SPACING)
    tangent = QPointF(length, 0)
    path.cubicTo(start + tangent, end - tangent, end)


class WireDrop(NamedTuple):
    """The result of a drag that started at a port.

    Attributes:
        detached_target: The input port from which an existing wire was detached, if any.
        item: The `Socket` or `CanvasItem` under the cursor, or None.
        position: The release position, in scene coordinates.
    """

    start: Socket
    detached_target: PortRef | None
    item: Any
    position: QPointF
    is_click: bool


class GraphView(NodeViewer):
    """Implements panning, zooming, selection and dragging. A subclass handles finished gestures."""

    _detached_port: Socket | None
    _node_positions: dict[CanvasItem, object]
    _prev_selection_nodes: list[CanvasItem]

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.setMouseTracking(True)
        # The scene's spatial index keeps dangling pointers to items that Python has freed.
        self.scene().setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.acyclic = False  # NodeGraphQt's cycle check would reject feedback ports.
        self.should_fit_on_resize = True
        self._pending_drop: WireDrop | None = None
        self._cut_targets: list[PortRef] = []
        self.connection_sliced.connect(
            lambda pairs: self._cut_targets.extend(pair[0].port_ref for pair in pairs)
        )

    def validate_connection(self, start: Socket, end: Socket) -> str | None:
        """Returns an error message if the sockets cannot be connected, otherwise None."""
        raise NotImplementedError

    def handle_wire_drop(self, drop: WireDrop) -> None:
        raise NotImplementedError

    def handle_mouse_release(self, cut_targets: list[PortRef]) -> None:
        """Ends a gesture other than a port drag. It may move or select items, or cut wires."""
        raise NotImplementedError

    @property
    def zoom(self) -> float:
        return float(self.viewport().width() / self._scene_range.width())

    @property
    def is_dragging_wire(self) -> bool:
        return bool(self._LIVE_PIPE.isVisible())

    def fit_rect(self, rect: QRectF) -> None:
        """Zooms to show `rect`, at 100% or less. NodeGraphQt's version regroups every item."""
        size, padded = self.viewport().size(), rect + FIT_MARGINS
        zoom = min(1, size.width() / padded.width(), size.height() / padded.height())
        self._set_view(rect.center(), max(_MIN_ZOOM, zoom))

    def remove_items(self, items: Iterable[Any]) -> None:
        self._node_positions, self._prev_selection_nodes = {}, []
        for item in items:
            (PipeItem.delete if isinstance(item, Wire) else self.scene().removeItem)(item)

    def get_item_at(self, position: QPointF) -> Any:
        """Returns the topmost socket, node, note or wire at a scene position, or None."""
        return next(iter(self._items_near(position, CanvasItem | Socket | Wire)), None)

    def scale(self, factor: float, _: float, pos: QPointF | None = None) -> None:
        """Clamps the zoom, which the base class does not limit for wheel events."""
        factor = min(max(self.zoom * factor, _MIN_ZOOM), _MAX_ZOOM) / self.zoom
        self.should_fit_on_resize = False
        super().scale(factor, factor, pos)

    def _set_viewer_pan(self, x: float, y: float) -> None:
        self.should_fit_on_resize = False
        super()._set_viewer_pan(x, y)

    def _set_view(self, centre: QPointF, zoom: float) -> None:
        self._scene_range = QRectF(QPointF(), QSizeF(self.viewport().size()) / zoom)
        self._scene_range.moveCenter(centre)
        self._update_scene()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Preserves the zoom, which the base class scales with the widget's size."""
        QGraphicsView.resizeEvent(self, event)
        if event.oldSize().width() > 0 and not event.size().isEmpty():
            old_zoom = event.oldSize().width() / self._scene_range.width()
            self._set_view(self._scene_range.center(), old_zoom)

    def drawBackground(self, painter: QPainter, rect: QRectF) -> None:
        painter.fillRect(rect, QColor(theme.BACKGROUND))
        step = _GRID_SPACING * (1 if self.zoom > _COARSE_GRID_ZOOM else 8)
        left, top, right, bottom = rect.left(), rect.top(), rect.right(), rect.bottom()
        xs = range(int(left // step) * step, int(right) + 1, step)
        ys = range(int(top // step) * step, int(bottom) + 1, step)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(QColor(theme.BACKGROUND).lighter(125), 0))
        painter.drawLines([QLineF(x, top, x, bottom) for x in xs])
        painter.drawLines([QLineF(left, y, right, y) for y in ys])

    def focusNextPrevChild(self, _: bool) -> bool:
        """Disables focus traversal, so that Tab reaches `keyPressEvent` and opens the search."""
        return False

    def keyPressEvent(self, event: Any) -> None:
        """Skips the base class's modifier tracking, which misses the release after a shortcut."""
        event.ignore()

    keyReleaseEvent = keyPressEvent

    def mousePressEvent(self, event: QMouseEvent) -> None:
        modifiers = event.modifiers()
        self.ALT_state = Qt.KeyboardModifier.AltModifier in modifiers
        self.SHIFT_state = Qt.KeyboardModifier.ShiftModifier in modifiers
        self.CTRL_state = Qt.KeyboardModifier.ControlModifier in modifiers
        self._previous_pos = event.position().toPoint()
        # The base class does not start a pan over a node, and detaches a wire with any button.
        if event.button() == Qt.MouseButton.MiddleButton:
            self.MMB_state = True
        elif event.button() == Qt.MouseButton.LeftButton:
            super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Defers edits until the base class's handlers, which reference the items, return."""
        if event.button() != Qt.MouseButton.LeftButton:
            self.MMB_state = False
            return
        super().mouseReleaseEvent(event)
        self.clear_key_state()
        drop, self._pending_drop = self._pending_drop, None
        cut_targets, self._cut_targets = self._cut_targets, []
        if drop:
            self.handle_wire_drop(drop)
        else:
            self.handle_mouse_release(cut_targets)

    def _items_near(self, position: QPointF, item_type: Any = None, *_: float) -> list[Any]:
        """Searches around `position`. The base method searches 20 units up and to the left only."""
        items = self.scene().items(QRectF(position - QPointF(1, 1), QSizeF(2, 2)))
        return [item for item in items if isinstance(item, item_type or CanvasItem | Socket | Wire)]

    def start_live_connection(self, port: Socket) -> None:
        """Keeps a dragged wire attached to its source port, wherever the drag started."""
        if self._detached_port and not port.is_source:
            port, self._detached_port = self._detached_port, port
        super().start_live_connection(port)

    def _validate_accept_connection(self, start: Socket, end: Socket) -> bool:
        return self.validate_connection(start, end) is None

    def _validate_reject_connection(self, *_: Socket) -> bool:
        return False

    def apply_live_connection(self, event: Any) -> None:
        """Records the drop. The base method emits no signal for a rejected or unconnected wire."""
        if self.is_dragging_wire:
            detached_target = self._detached_port.port_ref if self._detached_port else None
            position = event.scenePos()
            drag_distance = (self._previous_pos - self._origin_pos).manhattanLength()
            is_click = drag_distance < _DRAG_THRESHOLD_PIXELS
            item = next(iter(self._items_near(position, CanvasItem | Socket)), None)
            self._pending_drop = WireDrop(
                self._start_port, detached_target, item, position, is_click
            )
            self._start_port.hovered, self._detached_port = False, None
            self.end_live_connection()
