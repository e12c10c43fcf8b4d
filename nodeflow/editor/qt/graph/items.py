"""The graphics items for nodes, notes and backdrops."""

from typing import Any

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPainterPath, QPen

from nodeflow.editor.document.graph_scope import NEW_PORT, NodeModel, PortRef
from nodeflow.editor.layout.auto_layout import (
    HEADER_HEIGHT,
    ROW_HEIGHT,
    THUMBNAIL_HEIGHT,
    get_node_size,
    get_port_offset,
)
from nodeflow.editor.layout.stored_layout import Note
from nodeflow.editor.preview.messages import Content
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.graph.nodegraphqt_adapter import CanvasItem, Socket
from nodeflow.editor.qt.viewer import painting, plotting
from nodeflow.editor.qt.widgets import format_tooltip
from nodeflow.sdk.spec import NodeSpec
from nodeflow.sdk.views import Drawing, Plot

_ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_WORD_WRAP = int(Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignTop)
_BYPASSED_OPACITY = 0.45

# The dimensions of notes and backdrops, in scene units.
_BACKDROP_TITLE_HEIGHT = 26
_RESIZE_HANDLE_SIZE = 14
_MIN_NOTE_WIDTH, _MIN_NOTE_HEIGHT = 60, 40


class NodeItem(CanvasItem):
    """Draws a node's name, type, timing and ports, and its thumbnail or error message."""

    def __init__(self, model: NodeModel) -> None:
        super().__init__(model.name)
        self.model = model
        self.width, self.height = get_node_size(model)
        self.timing_text = self.error_text = self.badge = ""
        self.thumbnail: Content = ""
        self._image: QImage | None = None
        self.input_sockets = {
            name: self._create_socket(name, row, is_source=False)
            for row, name in enumerate(model.inputs)
        }
        self.output_sockets = {
            name: self._create_socket(name, row, is_source=True)
            for row, name in enumerate(model.outputs)
        }
        self.setOpacity(_BYPASSED_OPACITY if model.is_bypassed else 1)

    @property
    def subtitle(self) -> str:
        """The header's second line. It omits the node type if that equals the node's name."""
        model = self.model
        if model.is_bypassed:
            return "bypassed"
        if model.is_graph:
            return f"▸ {'subgraph' if model.node_type == model.name else model.node_type}"
        return "" if model.node_type == model.name else model.node_type

    def _create_socket(self, name: str, row: int, *, is_source: bool) -> Socket:
        port = (self.model.outputs if is_source else self.model.inputs)[name]
        centre = QPointF(self.width - 1 if is_source else 1, get_port_offset(row))
        socket = Socket(self, PortRef(self.id, name), centre, is_source=is_source)
        socket.colour, socket.is_clip = theme.get_type_colour(port.type), port.mode == "clip"
        socket.is_hollow = name == NEW_PORT or (port.optional and not is_source)
        if name == NEW_PORT:
            tooltip = "Connect a wire here to add a port."
        else:
            help_text = self.model.signature.help.get(name, "") if self.model.signature else ""
            tooltip = f"{name}: {port.label}\n{help_text}"
        socket.setToolTip(format_tooltip(tooltip.strip()))
        return socket

    def set_status(self, thumbnail: Content, timing_text: str, error_text: str, badge: str) -> None:
        """Sets the evaluation results, and repaints if they changed. `badge` is "A", "B" or ""."""
        if thumbnail is not self.thumbnail:
            self._image = None
            if isinstance(thumbnail, Drawing):
                self._image = painting.convert_to_qimage(thumbnail.image)
        elif (timing_text, error_text, badge) == (self.timing_text, self.error_text, self.badge):
            return
        self.thumbnail, self.badge = thumbnail, badge
        self.timing_text, self.error_text = timing_text, error_text
        summary = self.model.signature.summary if self.model.signature else ""
        self.setToolTip(format_tooltip(error_text or summary))
        self.update()

    def paint(self, painter: QPainter, *_: object) -> None:
        rect, model = self.boundingRect().adjusted(1, 1, -1, -1), self.model
        body = QPainterPath()
        body.addRoundedRect(rect, 6, 6)
        header = QPainterPath()
        header.addRect(QRectF(0, 0, self.width, HEADER_HEIGHT))
        category = model.signature.category if isinstance(model.signature, NodeSpec) else ""
        painter.fillPath(body, QColor(theme.RAISED))
        painter.fillPath(
            body & header, theme.get_category_colour("subgraphs" if model.is_graph else category)
        )
        text_rect = rect.adjusted(9, 0, -9, 0)
        self._paint_header_text(painter, text_rect.left(), text_rect.width())
        self._paint_port_names(painter, text_rect.left(), text_rect.width())
        if model.node_type:
            top = self.height - THUMBNAIL_HEIGHT - 5
            self._paint_thumbnail(painter, QRectF(5, top, self.width - 10, THUMBNAIL_HEIGHT))
        if self.isSelected() or self.error_text:
            pen = QPen(QColor(theme.ACCENT if self.isSelected() else theme.ERROR), 2)
        else:
            pen = QPen(QColor(theme.BORDER), 1)
        painter.strokePath(body, pen)

    def _paint_header_text(self, painter: QPainter, left: float, width: float) -> None:
        model = self.model
        title = model.name if model.node_type else model.name[1:].title()
        title_rect = QRectF(left, 3, width, 17 if model.node_type else 31)
        _draw_text(painter, title_rect, title, 13, "white", bold=True)
        rect = QRectF(left, 19, width, 14)
        used_width = _draw_text(painter, rect, self.timing_text, 10, "#e0ffffff", _ALIGN_RIGHT)
        _draw_text(painter, rect.adjusted(0, 0, -used_width - 4, 0), self.subtitle, 10, "#b0ffffff")

    def _paint_port_names(self, painter: QPainter, left: float, width: float) -> None:
        inputs, outputs = list(self.model.inputs), list(self.model.outputs)
        for row in range(max(len(inputs), len(outputs))):
            row_rect = QRectF(
                left + 1, get_port_offset(row) - ROW_HEIGHT / 2, width - 2, ROW_HEIGHT
            )
            used_width = 0
            if row < len(outputs):
                rect = row_rect.adjusted(width * 0.4 if row < len(inputs) else 0, 0, 0, 0)
                used_width = 4 + _draw_text(
                    painter, rect, outputs[row], 11, theme.TEXT, _ALIGN_RIGHT
                )
            if row < len(inputs):
                rect = row_rect.adjusted(0, 0, -used_width, 0)
                _draw_text(painter, rect, inputs[row], 11, theme.MUTED)

    def _paint_thumbnail(self, painter: QPainter, bounds: QRectF) -> None:
        painter.save()
        painter.setClipRect(bounds)
        painter.fillRect(bounds, QColor(theme.BACKGROUND))
        content = self.error_text or self.thumbnail
        if isinstance(content, str):
            painter.setFont(_create_font(9))
            painter.setPen(QColor(theme.ERROR if self.error_text else theme.MUTED))
            painter.drawText(bounds.adjusted(4, 3, -4, -3), _WORD_WRAP, content)
        elif isinstance(content, Plot):
            plotting.draw_plot(painter, content, bounds.adjusted(4, 4, -4, -4), show_labels=False)
        elif self._image:
            rect = painting.fit_rect(QSizeF(self._image.size()), bounds)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painting.draw_image(painter, self._image, rect)
            painting.draw_lines(painter, content.lines, rect, self._image.width(), pen_width=0.8)
        if self.badge:
            rect = QRectF(bounds.right() - 17, bounds.bottom() - 17, 15, 15)
            painter.fillRect(rect, QColor(theme.ACCENT))
            alignment = Qt.AlignmentFlag.AlignCenter
            _draw_text(painter, rect, self.badge, 11, theme.BACKGROUND, alignment, bold=True)
        painter.restore()


class NoteItem(CanvasItem):
    """A note or a backdrop. A backdrop receives mouse events only on its title and handle."""

    def __init__(self, name: str, note: Note) -> None:
        super().__init__(name, is_backdrop=note.is_backdrop)
        self.note = note
        self.setPos(*note.box[:2])
        self._set_size(note.box[2], note.box[3])
        self._is_resizing = False
        self._contained_items: list[CanvasItem] = []

    @property
    def geometry(self) -> tuple[int, ...]:
        """The item's (x, y, width, height), in scene units."""
        return round(self.x()), round(self.y()), round(self.width), round(self.height)

    @property
    def _resize_handle(self) -> QRectF:
        size = _RESIZE_HANDLE_SIZE
        return QRectF(self.width - size, self.height - size, size, size)

    def _set_size(self, width: float, height: float) -> None:
        self.width, self.height = max(width, _MIN_NOTE_WIDTH), max(height, _MIN_NOTE_HEIGHT)

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        if self.note.is_backdrop:
            path.addRect(QRectF(0, 0, self.width, _BACKDROP_TITLE_HEIGHT))
            path.addRect(self._resize_handle)
        else:
            path.addRect(QRectF(0, 0, self.width, self.height))
        return path

    def mousePressEvent(self, event: Any) -> None:
        self._is_resizing = self._resize_handle.contains(event.pos())
        super().mousePressEvent(event)
        bounds = self.sceneBoundingRect()
        # Qt moves the selected items. A backdrop moves the other items that it contains.
        self._contained_items = [
            item
            for item in (self.scene().items() if self.note.is_backdrop else ())
            if isinstance(item, CanvasItem)
            and bounds.contains(item.sceneBoundingRect())
            and not item.isSelected()
        ]

    def mouseMoveEvent(self, event: Any) -> None:
        if self._is_resizing:
            self.prepareGeometryChange()
            self._set_size(event.pos().x(), event.pos().y())
            return
        old_position = self.pos()
        super().mouseMoveEvent(event)
        for item in self._contained_items:
            item.setPos(item.pos() + self.pos() - old_position)

    def paint(self, painter: QPainter, *_: object) -> None:
        note, rect = self.note, self.boundingRect().adjusted(1, 1, -1, -1)
        colour = QColor(note.colour or (theme.ACCENT if note.is_backdrop else theme.KEYFRAME))
        border_colour = QColor(theme.ACCENT if self.isSelected() else colour.darker(220))
        painter.setPen(QPen(border_colour, 2 if self.isSelected() else 1))
        colour.setAlpha(28 if note.is_backdrop else 50)
        painter.setBrush(colour)
        painter.drawRoundedRect(rect, 6, 6)
        handle = self._resize_handle.adjusted(0, 0, -4, -4)
        painter.drawLine(handle.bottomLeft(), handle.topRight())
        if note.is_backdrop:
            painter.fillRect(QRectF(2, 2, self.width - 4, _BACKDROP_TITLE_HEIGHT), colour)
            title_rect = QRectF(10, 2, self.width - 20, _BACKDROP_TITLE_HEIGHT)
            _draw_text(painter, title_rect, note.text, 14, theme.TEXT, bold=True)
        else:
            painter.setFont(_create_font(12))
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(rect.adjusted(9, 7, -9, -7), _WORD_WRAP, note.text)


def _create_font(pixel_size: int, *, bold: bool = False) -> QFont:
    font = QFont()
    font.setPixelSize(pixel_size)
    font.setBold(bold)
    # Hinting is disabled because the text is drawn at arbitrary zoom factors.
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return font


def _draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    pixel_size: int,
    colour: str,
    alignment: Qt.AlignmentFlag = _ALIGN_LEFT,
    *,
    bold: bool = False,
) -> int:
    """Draws one line of text, elided to fit `rect`. Returns the drawn width."""
    painter.setFont(_create_font(pixel_size, bold=bold))
    painter.setPen(QColor(colour))
    text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(rect.width()))
    painter.drawText(rect, alignment, text)
    return painter.fontMetrics().horizontalAdvance(text)
