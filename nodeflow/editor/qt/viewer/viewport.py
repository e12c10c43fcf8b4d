"""The viewer's display area: an image with zoom, pan, wipe and drawing tools, a plot, or text."""

from functools import partial
from typing import Literal, NamedTuple

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QEnterEvent, QImage, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from nodeflow.data.setting_types import Point
from nodeflow.editor.editor_model import Editor
from nodeflow.editor.preview.messages import Content
from nodeflow.editor.qt import theme
from nodeflow.editor.qt.viewer import painting, plotting
from nodeflow.editor.tools.base import Pointer
from nodeflow.sdk.views import Drawing, Plot

_CENTRED_TEXT = int(Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap)
_BUSY_DELAY_MILLISECONDS = 400  # The delay before a pending frame shows a "Computing…" caption.
_WIPE_HIT_TOLERANCE_PIXELS = 16  # A press closer than this to the wipe line drags it.
_DRAG_THRESHOLD_PIXELS = 4  # A longer movement (Manhattan distance) starts a pan, not a click.
_MIN_ZOOM, _MAX_ZOOM = 0.02, 64
_NEAREST_NEIGHBOUR_ZOOM = 3  # From this zoom factor up, pixels are not interpolated.
_WHEEL_ZOOM_FACTOR = 1.0015  # The zoom multiplier per eighth of a degree of wheel rotation.


class _CachedImage(NamedTuple):
    source: np.ndarray
    mip_level: int
    image: QImage


class Viewport(QWidget):
    """Displays the player's latest frame.

    Attributes:
        wipe_fraction: The fraction of the image's width that shows output A in a comparison.
    """

    readout_changed = Signal(str)  # The coordinates and values of the pixel under the cursor.
    zoom_changed = Signal()

    def __init__(self, editor: Editor) -> None:
        super().__init__(mouseTracking=True, focusPolicy=Qt.FocusPolicy.ClickFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 135)
        self._player, self._tool_controller = editor.player, editor.tool_controller
        self.wipe_fraction = 0.5
        # The scale and the normalized image point at the widget's centre. None fits the image.
        self._scale_and_centre: tuple[float, QPointF] | None = None
        self._image_cache: dict[str, _CachedImage] = {}
        self._gesture: Literal["click", "draw", "pan", "wipe"] | None = None
        self._press_position, self._cursor_position = QPointF(), QPointF()
        for signal in (
            editor.player.frame_ready,
            editor.tool_controller.changed,
            editor.planner.plan_changed,
        ):
            signal.connect(self._update_display)
        editor.workspace.opened.connect(self.fit_image)
        self._busy_timer = QTimer(self, singleShot=True, interval=_BUSY_DELAY_MILLISECONDS)
        self._busy_timer.timeout.connect(self._update_display)
        editor.player.position_changed.connect(self._start_busy_timer)
        editor.player.progress_changed.connect(self._update_display)

    @property
    def content(self) -> Content | None:
        return self._player.displayed_response.content if self._player.displayed_response else None

    @property
    def content_rect(self) -> QRectF:
        """The rectangle of the image or plot, in widget coordinates."""
        if not isinstance(self.content, Drawing):
            return QRectF(self.rect()).adjusted(70, 40, -30, -46)
        size = QSizeF(*self.content.image.shape[1::-1])
        if self._scale_and_centre is None:
            return painting.fit_rect(size, QRectF(self.rect()).adjusted(6, 6, -6, -6))
        scale, centre = self._scale_and_centre
        offset = QPointF(centre.x() * size.width(), centre.y() * size.height()) * scale
        return QRectF(QRectF(self.rect()).center() - offset, size * scale)

    @property
    def zoom(self) -> float:
        """Device pixels per image pixel."""
        width = self.content.image.shape[1] if isinstance(self.content, Drawing) else None
        return self.content_rect.width() / width * self.devicePixelRatioF() if width else 1

    @property
    def caption(self) -> str:
        """The status text that is overlaid at the bottom of the viewport."""
        player, controller = self._player, self._tool_controller
        if player.is_busy and not self._busy_timer.isActive():
            return f"{player.progress or 'Computing'}…"
        if player.preview_warning and not player.message:
            return player.preview_warning
        if controller.tool and not controller.is_user_activated:
            return controller.tool.hint
        return "" if player.message else getattr(self.content, "caption", "")

    def fit_image(self) -> None:
        self._scale_and_centre = None
        self._update_display()

    def set_zoom(self, zoom: float, anchor: QPointF | None = None) -> None:
        """Zooms about `anchor`, a position in widget coordinates that defaults to the centre."""
        widget_centre = QRectF(self.rect()).center()
        anchor, zoom = anchor or widget_centre, min(max(zoom, _MIN_ZOOM), _MAX_ZOOM)
        centre = self._normalize_position(anchor + (widget_centre - anchor) * (self.zoom / zoom))
        self._scale_and_centre = zoom / self.devicePixelRatioF(), centre
        self._update_display()

    def _start_busy_timer(self) -> None:
        if self._player.is_busy and not self._player.progress:
            self._busy_timer.start()

    def _update_display(self) -> None:
        if self._tool_controller.tool:
            self.setCursor(Qt.CursorShape.CrossCursor)
        elif getattr(self.content, "click", None):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.setCursor(Qt.CursorShape.ArrowCursor)
        self.zoom_changed.emit()
        if self.underMouse():
            self._update_readout(self._cursor_position)
        self.update()

    def resizeEvent(self, _: object) -> None:
        self.zoom_changed.emit()

    def paintEvent(self, _: object) -> None:
        content, bounds = self.content, QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(bounds, QColor(theme.BACKGROUND))
            if isinstance(content, Drawing):
                self._paint_drawing(painter, content)
            elif isinstance(content, Plot):
                plotting.draw_plot(painter, content, self.content_rect, show_labels=True)
            text = self._player.message or (content if isinstance(content, str) else "")
            if self._player.message:
                painter.fillRect(bounds, QColor(20, 22, 26, 215))
            painter.setPen(QColor(theme.TEXT))
            painter.drawText(bounds.adjusted(40, 10, -40, -10), _CENTRED_TEXT, text)
            painting.draw_caption(painter, self.caption, bounds)

    def _paint_drawing(self, painter: QPainter, drawing: Drawing) -> None:
        rect, response = self.content_rect, self._player.displayed_response
        is_smooth = self.zoom < _NEAREST_NEIGHBOUR_ZOOM
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
        painting.draw_image(painter, self._get_display_image("a", drawing, rect), rect)
        if (matte := self._tool_controller.get_overlay_matte()) is not None:
            painter.drawImage(rect, painting.convert_to_overlay(matte))
        if response and response.comparison:
            self._paint_wipe(painter, response.comparison, rect)
        lines = [*drawing.lines, *self._tool_controller.get_overlay_lines()]
        painting.draw_lines(painter, lines, rect, drawing.image.shape[1])
        if response and response.is_placeholder:
            painter.fillRect(rect, QColor(20, 22, 26, 130))

    def _paint_wipe(self, painter: QPainter, comparison: Drawing, rect: QRectF) -> None:
        x = rect.left() + self.wipe_fraction * rect.width()
        clip_rect = QRectF(QPointF(x, rect.top()), rect.bottomRight())
        image_rect = painting.fit_rect(QSizeF(*comparison.image.shape[1::-1]), rect)
        painter.setClipRect(clip_rect)
        painter.fillRect(clip_rect, QColor(theme.BACKGROUND))
        image = self._get_display_image("b", comparison, image_rect)
        painting.draw_image(painter, image, image_rect)
        painter.setClipping(False)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(theme.TEXT), 1.5))
        painter.drawLine(clip_rect.topLeft(), clip_rect.bottomLeft())
        handle = QRectF(x - 22, (rect & QRectF(self.rect())).center().y() - 10, 44, 20)
        painter.setBrush(QColor(theme.PANEL))
        painter.drawRoundedRect(handle, 10, 10)
        painter.drawText(handle, Qt.AlignmentFlag.AlignCenter, "A | B")

    def _get_display_image(self, cache_key: str, drawing: Drawing, rect: QRectF) -> QImage:
        """Returns the first mip level under twice the size of `rect`, to avoid aliasing in Qt."""
        array = drawing.image
        downscale_factor = array.shape[1] / (rect.width() * self.devicePixelRatioF())
        mip_level = min(int(max(downscale_factor, 1)), *array.shape[:2]).bit_length() - 1
        cached = self._image_cache.get(cache_key)
        if not cached or cached.source is not array or cached.mip_level != mip_level:
            for _ in range(mip_level):
                array = cv2.resize(array, (array.shape[1] // 2, array.shape[0] // 2))
            cached = _CachedImage(drawing.image, mip_level, painting.convert_to_qimage(array))
            self._image_cache[cache_key] = cached
        return cached.image

    def wheelEvent(self, event: QWheelEvent) -> None:
        if isinstance(self.content, Drawing):
            factor = _WHEEL_ZOOM_FACTOR ** event.angleDelta().y()
            self.set_zoom(self.zoom * factor, event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_position = self._cursor_position = event.position()
        rect, response = self.content_rect, self._player.displayed_response
        wipe_distance = abs(event.position().x() - rect.left() - self.wipe_fraction * rect.width())
        if event.button() == Qt.MouseButton.MiddleButton:
            self._gesture = "pan"
        elif self._tool_controller.tool:
            self._gesture = "draw"
            self._tool_controller.handle_press(self._create_pointer(event))
        elif response and response.comparison and wipe_distance < _WIPE_HIT_TOLERANCE_PIXELS:
            self._gesture = "wipe"
        else:
            self._gesture = "click"
        self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position()
        drag_distance = (position - self._press_position).manhattanLength()
        if self._gesture == "click" and drag_distance > _DRAG_THRESHOLD_PIXELS:
            self._gesture = "pan"
        if self._gesture == "draw":
            self._tool_controller.handle_drag(self._create_pointer(event))
        elif self._gesture == "wipe":
            self.wipe_fraction = min(max(self._normalize_position(position).x(), 0), 1)
        elif self._gesture == "pan" and isinstance(self.content, Drawing):
            delta = position - self._cursor_position
            centre = self._normalize_position(QRectF(self.rect()).center() - delta)
            self._scale_and_centre = self.zoom / self.devicePixelRatioF(), centre
        self._cursor_position = position
        self._update_readout(position)
        if self._gesture:
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        gesture, self._gesture, content = self._gesture, None, self.content
        index = self._get_content_index(event.position())
        if gesture == "draw":
            self._tool_controller.handle_release(self._create_pointer(event))
        elif gesture == "click" and index and isinstance(content, Drawing | Plot) and content.click:
            self._player.handle_click(partial(content.click, *index))
        self.update()

    def enterEvent(self, event: QEnterEvent) -> None:
        # No move event follows if the widget has moved under a stationary cursor.
        self._cursor_position = event.position()

    def leaveEvent(self, _: object) -> None:
        self.readout_changed.emit("")

    def _update_readout(self, position: QPointF) -> None:
        content, index, text = self.content, self._get_content_index(position), ""
        if index and isinstance(content, Drawing):
            pixels = content.image if content.numbers is None else content.numbers
            x = index[0] * pixels.shape[1] // content.image.shape[1]
            y = index[1] * pixels.shape[0] // content.image.shape[0]
            text = f"x {x}  y {y}:  " + "  ".join(
                f"{value:.4g}" for value in np.ravel(pixels[y, x])
            )
        elif index and isinstance(content, Plot):
            x = index[0]
            values = (curve.values[x] for curve in content.curves if x < len(curve.values))
            text = f"{content.x_label} {x}:  " + "  ".join(f"{value:.4g}" for value in values)
        self.readout_changed.emit(text)

    def _get_content_index(self, position: QPointF) -> tuple[int, ...]:
        """Returns (column, row) in an image, (sample index,) in a plot, or () outside them."""
        point, content = self._normalize_position(position), self.content
        if not (0 <= point.x() < 1 and 0 <= point.y() < 1):
            return ()
        if isinstance(content, Drawing):
            return int(point.x() * content.image.shape[1]), int(point.y() * content.image.shape[0])
        sample_count = plotting.get_sample_count(content) if isinstance(content, Plot) else 0
        return (round(point.x() * (sample_count - 1)),) if sample_count else ()

    def _create_pointer(self, event: QMouseEvent) -> Pointer:
        point = self._normalize_position(event.position())
        is_erasing = Qt.MouseButton.RightButton in event.buttons() | event.button()
        is_shift_pressed = Qt.KeyboardModifier.ShiftModifier in event.modifiers()
        x, y = (round(min(max(value, 0), 1), 4) for value in (point.x(), point.y()))
        return Pointer(Point(x, y), is_erasing, is_shift_pressed)

    def _normalize_position(self, position: QPointF) -> QPointF:
        """Converts widget coordinates to fractions of the width and height of `content_rect`."""
        rect = self.content_rect
        offset = position - rect.topLeft()
        return QPointF(offset.x() / rect.width(), offset.y() / rect.height())
