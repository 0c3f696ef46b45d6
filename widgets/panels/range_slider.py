"""A horizontal slider with two handles."""

from PySide6.QtCore import QPointF, QRectF, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from viewpcgc.widgets.theme import get_theme

HANDLE_RADIUS = 7


class RangeSlider(QWidget):
    """`fractions` are the positions of the low and the high handle, from 0 to 1."""

    handle_moved = Signal(int, float)
    """The index of the dragged handle, and its requested fraction."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(20)
        self.fractions = (0.0, 1.0)
        self._dragged_index = 0

    def set_fractions(self, low: float, high: float) -> None:
        self.fractions = (low, high)
        self.update()

    def get_position(self, fraction: float) -> QPointF:
        return QPointF(HANDLE_RADIUS + 1 + fraction * self._track_width, self.height() / 2)

    @property
    def _track_width(self) -> int:
        return self.width() - 2 * HANDLE_RADIUS - 2

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_index = int(event.position().x() > self.get_position(sum(self.fractions) / 2).x())
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        fraction = (event.position().x() - self.get_position(0).x()) / self._track_width
        self.handle_moved.emit(self._dragged_index, min(max(fraction, 0), 1))

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, half_height = get_theme(), QPointF(0, 2)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for (low, high), colour in (((0, 1), theme.line), (self.fractions, theme.accent)):
                track = QRectF(self.get_position(low) - half_height, self.get_position(high) + half_height)
                painter.fillRect(track, QColor(colour))
            painter.setPen(QPen(QColor(theme.accent), 2))
            painter.setBrush(QColor("white"))
            for fraction in self.fractions:
                painter.drawEllipse(self.get_position(fraction), HANDLE_RADIUS - 1, HANDLE_RADIUS - 1)
