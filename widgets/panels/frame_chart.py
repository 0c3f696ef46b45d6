"""Size and PSNR by frame, under the timeline's slider."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QHelpEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QToolTip, QWidget

from viewpcgc.widgets.theme import get_theme

PSNR_COLOUR = "#f2a114"
HEIGHT, CHART_MARGIN, INSET = 62, 60, 5
MIN_PSNR_SPAN_DB = 1.0
"""A smaller range would magnify differences that nobody can see."""


class FrameChart(QWidget):
    """Bars are sizes, with intra frames in the accent colour. The line is PSNR. A click or drag selects a frame."""

    frame_selected = Signal(int)

    def __init__(self, format_size: Callable[[int], str]) -> None:
        super().__init__()
        self.setFixedHeight(HEIGHT)
        self.setAccessibleName("Size and PSNR by frame")
        self.sizes, self.is_intra, self.psnrs, self.playhead = np.ones(1), np.zeros(1, bool), np.full(1, np.nan), 0
        self._format_size = format_size

    def show_frames(self, sizes: Sequence[int], is_intra: Sequence[bool], psnrs: np.ndarray, playhead: int) -> None:
        """`psnrs` is NaN where unknown, and infinite for an exact frame."""
        self.sizes, self.is_intra, self.psnrs, self.playhead = np.array(sizes), np.array(is_intra), psnrs, playhead
        self.update()

    def get_frame_x(self, index: float) -> float:
        """The centre of a frame's bar."""
        return CHART_MARGIN + (index + 0.5) * self._pitch

    @property
    def _pitch(self) -> float:
        return max(self.width() - 2 * CHART_MARGIN, 1) / len(self.sizes)

    def _find_frame(self, x: float) -> int:
        return min(max(math.floor((x - CHART_MARGIN) / self._pitch), 0), len(self.sizes) - 1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.frame_selected.emit(self._find_frame(event.position().x()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def event(self, event: QEvent) -> bool:
        if not (isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip):
            return super().event(event)
        index = self._find_frame(event.x())
        parts = [
            f"Frame {index + 1}" + " (intra)" * bool(self.is_intra[index]),
            self._format_size(int(self.sizes[index])),
        ]
        if not math.isnan(psnr := self.psnrs[index]):
            parts.append(f"{psnr:.2f} dB" if math.isfinite(psnr) else "exact")
        QToolTip.showText(event.globalPos(), " · ".join(parts), self)
        return True

    def paintEvent(self, event: QPaintEvent) -> None:
        # Where frames outnumber pixels, a column shows the largest size and the lowest PSNR of its frames.
        step = math.ceil(1 / self._pitch)
        starts, theme = np.arange(0, len(self.sizes), step), get_theme()
        centres, width = [self.get_frame_x(float(start) + (step - 1) / 2) for start in starts], step * self._pitch
        largest, plot_height = max(int(self.sizes.max()), 1), HEIGHT - 2 * INSET
        with QPainter(self) as painter:
            font = painter.font()
            font.setPixelSize(10)
            painter.setFont(font)
            highlight = QRectF(self.get_frame_x(self.playhead) - max(width, 2) / 2, 0, max(width, 2), HEIGHT)
            painter.fillRect(highlight, QColor(theme.line))
            bar_width = min(width - 2, 28) if width > 5 else width
            intra_flags = np.logical_or.reduceat(self.is_intra, starts)
            for x, size, is_intra in zip(centres, np.maximum.reduceat(self.sizes, starts), intra_flags, strict=True):
                height, colour = max(1, plot_height * size / largest), QColor(theme.accent if is_intra else theme.muted)
                colour.setAlphaF(0.85 if is_intra else 0.5)
                painter.fillRect(QRectF(x - bar_width / 2, HEIGHT - INSET - height, bar_width, height), colour)
            painter.setPen(QColor(theme.muted))
            area = QRectF(0, 0, CHART_MARGIN - 6, HEIGHT)
            _draw_scale(painter, area, Qt.AlignmentFlag.AlignRight, self._format_size(largest), "0")
            self._draw_psnrs(painter, centres, np.fmin.reduceat(self.psnrs, starts))

    def _draw_psnrs(self, painter: QPainter, centres: Sequence[float], psnrs: np.ndarray) -> None:
        if not len(finite := psnrs[np.isfinite(psnrs)]):
            return
        middle, span = (finite.min() + finite.max()) / 2, max(np.ptp(finite), MIN_PSNR_SPAN_DB)
        heights = HEIGHT / 2 - (HEIGHT - 2 * INSET) * ((psnrs - middle) / span).clip(-0.5, 0.5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(PSNR_COLOUR), 1.6))
        painter.setBrush(QColor(PSNR_COLOUR))
        previous = None
        for x, y in zip(centres, heights, strict=True):
            point = None if math.isnan(y) else QPointF(x, y)
            if point is not None:
                painter.drawLine(point if previous is None else previous, point)
                if self._pitch > 8:
                    painter.drawEllipse(point, 1.6, 1.6)
            previous = point
        area = QRectF(self.width() - CHART_MARGIN + 6, 0, CHART_MARGIN, HEIGHT)
        _draw_scale(
            painter, area, Qt.AlignmentFlag.AlignLeft, f"{middle + span / 2:.1f} dB", f"{middle - span / 2:.1f} dB"
        )


def _draw_scale(painter: QPainter, area: QRectF, side: Qt.AlignmentFlag, top: str, bottom: str) -> None:
    painter.drawText(area, side | Qt.AlignmentFlag.AlignTop, top)
    painter.drawText(area, side | Qt.AlignmentFlag.AlignBottom, bottom)
