"""A batch's progress, with a row for each job."""

from collections.abc import Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

from viewpcgc.widgets.theme import get_theme

WIDTHS = {"File": 170, "α": 62, "Status": 92, "Size": 68, "bpp": 54, "D1": 72, "Note": 120}
ALPHA, STATUS, NOTE = 1, 2, 6
FAILED_COLOUR = "#e5484d"
PROGRESS_ROLE = Qt.ItemDataRole.UserRole


class BatchTable(QTreeWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setRootIsDecorated(False)
        self.setWordWrap(True)
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.setHeaderLabels(list(WIDTHS))
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setItemDelegateForColumn(STATUS, _ProgressDelegate(self))
        self.setItemDelegateForColumn(NOTE, _WrappingDelegate(self))
        for index, width in enumerate(WIDTHS.values()):
            self.setColumnWidth(index, width)
        self.header().sectionResized.connect(self.scheduleDelayedItemsLayout)
        self.rows: list[QTreeWidgetItem] = []

    def list_jobs(self, jobs: Sequence[tuple[str, str]]) -> None:
        """Each job is a file's name and its α."""
        self.clear()
        self.rows = [QTreeWidgetItem([name, alpha, "Waiting"]) for name, alpha in jobs]
        self.addTopLevelItems(self.rows)

    def show_progress(self, index: int, fraction: float) -> None:
        self.rows[index].setData(STATUS, PROGRESS_ROLE, fraction)

    def show_result(self, index: int, cells: Sequence[str], *, failed: bool) -> None:
        """`cells` fill the columns from α on."""
        row = self.rows[index]
        row.setData(STATUS, PROGRESS_ROLE, None)
        for column, text in enumerate(cells, ALPHA):
            row.setText(column, text)
            if failed:
                row.setForeground(column, QColor(FAILED_COLOUR))


class _WrappingDelegate(QStyledItemDelegate):
    """Makes a row as tall as its wrapped text, which a tree view does not do by itself."""

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        table = self.parent()
        assert isinstance(table, QTreeWidget)
        area = QRect(0, 0, table.columnWidth(index.column()) - 16, 0)
        text_rect = option.fontMetrics.boundingRect(area, Qt.TextFlag.TextWordWrap, index.data() or "")
        return QSize(area.width(), text_rect.height() + 8)


class _ProgressDelegate(QStyledItemDelegate):
    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        if (fraction := index.data(PROGRESS_ROLE)) is None:
            super().paint(painter, option, index)
            return
        cell = option.rect
        track = QRectF(cell.left() + 6, cell.center().y() - 2, cell.width() - 16, 6)
        painter.fillRect(track, QColor(get_theme().line))
        track.setWidth(track.width() * fraction)
        painter.fillRect(track, QColor(get_theme().accent))
