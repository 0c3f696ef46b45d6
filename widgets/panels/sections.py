"""Where a file's bytes went."""

from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QWidget

from viewpcgc.widgets.theme import get_theme

BAR_HEIGHT, ROW = 14, 17


class Section(NamedTuple):
    name: str
    colour: str
    size: int
    text: str


class SectionBar(QWidget):
    """The parts of a file as a bar, with a line for each."""

    def __init__(self) -> None:
        super().__init__()
        self.sections: list[Section] = []

    def show_sections(self, sections: list[Section]) -> None:
        self.sections = sections
        self.setFixedHeight(BAR_HEIGHT + ROW * len(sections))
        self.setVisible(bool(sections))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        middle, total = Qt.AlignmentFlag.AlignVCenter, sum(section.size for section in self.sections)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for index, section in enumerate(self.sections):
                line = QRectF(0, BAR_HEIGHT + index * ROW, self.width(), ROW)
                painter.fillRect(QRectF(0, line.center().y() - 4, 8, 8), QColor(section.colour))
                painter.setPen(QColor(get_theme().text))
                painter.drawText(line.adjusted(14, 0, 0, 0), middle, section.name)
                painter.drawText(line.adjusted(0, 0, -50, 0), middle | Qt.AlignmentFlag.AlignRight, section.text)
                painter.setPen(QColor(get_theme().muted))
                painter.drawText(line, middle | Qt.AlignmentFlag.AlignRight, f"{section.size / total:.1%}")
            outline, left = QPainterPath(), 0.0
            outline.addRoundedRect(QRectF(0, 0, self.width(), 8), 4, 4)
            painter.setClipPath(outline)
            for section in self.sections:
                width = self.width() * section.size / total
                painter.fillRect(QRectF(left, 0, width + 1, 8), QColor(section.colour))
                left += width
