"""Draws images, and the line overlays and captions on top of them."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QBrush, QColor, QImage, QPainter, QPen, QPolygonF, QTransform

from nodeflow.editor.qt import theme
from nodeflow.sdk.views import Line

_BGRA_CONVERSIONS = {1: cv2.COLOR_GRAY2BGRA, 3: cv2.COLOR_RGB2BGRA, 4: cv2.COLOR_RGBA2BGRA}
_HALO_COLOUR = QColor(0, 0, 0, 170)  # Drawn under thin lines, to make them visible on any image.
_OVERLAY_COLOURS = [QColor(200, 20, 60, (255 - value) // 2).rgba() for value in range(256)]


def convert_to_qimage(array: np.ndarray) -> QImage:
    """Copies a uint8 grey, RGB or RGBA array to the 32-bit format that Qt draws natively."""
    height, width = array.shape[:2]
    channel_count = array.size // (height * width)
    pixel_format = QImage.Format.Format_ARGB32 if channel_count == 4 else QImage.Format.Format_RGB32
    image = QImage(width, height, pixel_format)
    pixels = np.frombuffer(image.bits(), np.uint8).reshape(height, width, 4)
    cv2.cvtColor(array, _BGRA_CONVERSIONS[channel_count], dst=pixels)
    return image


def convert_to_overlay(matte: np.ndarray) -> QImage:
    """Returns an image that is transparent where `matte` is opaque, and tints the background."""
    height, width = matte.shape
    pixels = np.ascontiguousarray(matte)
    overlay = QImage(pixels.data, width, height, width, QImage.Format.Format_Indexed8).copy()
    overlay.setColorTable(_OVERLAY_COLOURS)
    return overlay


def fit_rect(size: QSizeF, bounds: QRectF) -> QRectF:
    """Returns the largest rectangle with the aspect ratio of `size`, centred in `bounds`."""
    rect = QRectF(QPointF(), size.scaled(bounds.size(), Qt.AspectRatioMode.KeepAspectRatio))
    rect.moveCenter(bounds.center())
    return rect


def draw_image(painter: QPainter, image: QImage, rect: QRectF) -> None:
    if image.hasAlphaChannel():
        painter.fillRect(rect, QBrush(_create_checkerboard()))
    painter.drawImage(rect, image)


def draw_lines(
    painter: QPainter,
    lines: Iterable[Line],
    image_rect: QRectF,
    image_width: int,
    pen_width: float = 1.6,
) -> None:
    """Draws `lines` over an image that is `image_width` pixels wide and occupies `image_rect`."""
    scale = image_rect.width() / image_width
    transform = QTransform().translate(image_rect.x(), image_rect.y())
    transform.scale(scale, scale).translate(0.5, 0.5)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    for line in lines:
        points = np.asarray(line.points, float).reshape(-1, 2)
        colour = QColor(*map(int, line.colour))
        colour.setAlpha(150 if line.width else 255)
        thickness = line.width * scale or pen_width * (2.5 if line.dots else 1)
        polylines = [transform.map(polyline) for polyline in split_polylines(points)]
        halo = [] if line.width else [(_HALO_COLOUR, thickness + pen_width)]
        cap, join = Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
        for stroke_colour, stroke_width in *halo, (colour, thickness):
            painter.setPen(QPen(stroke_colour, stroke_width, c=cap, j=join))
            for polyline in polylines:
                is_dotted = line.dots or polyline.size() == 1
                (painter.drawPoints if is_dotted else painter.drawPolyline)(polyline)


def draw_caption(painter: QPainter, text: str, bounds: QRectF) -> None:
    """Draws one line of text on a dark background, at the bottom of `bounds`."""
    if text:
        metrics = painter.fontMetrics()
        text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, int(bounds.width()) - 50)
        rect = QRectF(0, 0, metrics.horizontalAdvance(text) + 24, metrics.height() + 8)
        rect.moveCenter(QPointF(bounds.center().x(), bounds.bottom() - rect.height()))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(20, 22, 26, 205))
        painter.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2)
        painter.setPen(QColor(theme.TEXT))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, text)


def split_polylines(points: np.ndarray) -> list[QPolygonF]:
    """Splits an (N, 2) array into polylines at its non-finite points."""
    is_finite = np.isfinite(points).all(1)
    runs = np.flatnonzero(np.diff(is_finite, prepend=False, append=False)).reshape(-1, 2)
    return [
        QPolygonF([QPointF(x, y) for x, y in points[start:stop].tolist()]) for start, stop in runs
    ]


@cache
def _create_checkerboard() -> QImage:
    return convert_to_qimage(np.kron([[58, 84], [84, 58]], np.ones((8, 8))).astype(np.uint8))
