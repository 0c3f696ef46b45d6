"""How many points have each size of error."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from viewpcgc.widgets.scene.legend import Ramp, interpolate_ramp
from viewpcgc.widgets.theme import get_theme

LABELS = 18


class Histogram(QWidget):
    """The bars take the error map's colours."""

    def __init__(self) -> None:
        super().__init__()
        self.setMinimumHeight(52)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.setToolTip("Every point of both clouds, by its distance to the other cloud")
        self.counts: Sequence[int] = ()
        self._ramp = Ramp("", 0, 1)

    def show_counts(self, counts: Sequence[int], ramp: Ramp) -> None:
        """Equal bins from one end of the ramp to the other."""
        self.counts, self._ramp = counts, ramp
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.counts:
            return
        floor, pitch = self.height() - LABELS, self.width() / len(self.counts)
        with QPainter(self) as painter:
            for index, count in enumerate(self.counts):
                height = max((floor - LABELS) * count / max(self.counts), 1.0 if count else 0.0)
                colour = interpolate_ramp(self._ramp.stops)[255 * index // (len(self.counts) - 1)].astype(int).tolist()
                painter.fillRect(QRectF(index * pitch, floor - height, pitch - 1, height), QColor(*colour))
            painter.fillRect(QRectF(0, floor, self.width(), 1), QColor(get_theme().line))
            painter.setPen(QColor(get_theme().muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignLeft, self._ramp.title)
            tallest = f"tallest bar: {max(self.counts) / sum(self.counts):.0%}"
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignRight, tallest)
            places = (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignHCenter, Qt.AlignmentFlag.AlignRight)
            for place, words in zip(places, self._ramp.format_labels(), strict=True):
                painter.drawText(self.rect(), place | Qt.AlignmentFlag.AlignBottom, words)
