"""The forms for another codec's files, and for a figure's columns."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTableWidget,
    QTableWidgetItem,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from viewpcgc.widgets.common import STRETCH, create_widget, make_button, make_column, make_label, make_row
from viewpcgc.widgets.panels.status import Banner

HEADINGS = ("Decoded cloud", "Compressed file, or its size", "Geometry's part (optional)")


class CodecForm(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Add another codec")
        self.name, self.banner = QLineEdit(placeholderText="such as G-PCC"), Banner()
        self.table = QTableWidget(0, len(HEADINGS))
        self.table.setHorizontalHeaderLabels(HEADINGS)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.verticalHeader().hide()
        self.table.setWordWrap(False)
        self.table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        self.add_clouds, self.browse = make_button("Add decoded clouds…"), make_button("Choose its compressed file…")
        self.remove, self.cancel, self.add = (
            make_button("Remove"),
            make_button("Cancel"),
            make_button("Add to the plot", "", "primary"),
        )
        hint = (
            "One line for each rate. Type a size such as 52,310 or 52.3 kB, or a file's name. "
            "A cloud with colour needs geometry's part to be plotted against geometry's bits."
        )
        self.setLayout(
            make_column(
                make_row(make_label("Codec"), self.name, spacing=10),
                self.table,
                make_label(hint, "small", wrap=True),
                self.banner,
                make_row(self.add_clouds, self.browse, self.remove, STRETCH, self.cancel, self.add),
                spacing=8,
                margin=12,
            )
        )
        self.resize(720, 380)
        self.remove.clicked.connect(lambda: self.table.removeRow(self.table.currentRow()))
        self.cancel.clicked.connect(self.reject)
        self.table.currentCellChanged.connect(self._show_state)
        self._show_state()

    def add_row(self, decoded: Path, cost: str) -> None:
        line = self.table.rowCount()
        self.table.insertRow(line)
        for place, text in enumerate((decoded.name, cost, "")):
            self.table.setItem(line, place, QTableWidgetItem(text))
        cloud = self.get_cell(line, 0)
        cloud.setFlags(cloud.flags() & ~Qt.ItemFlag.ItemIsEditable)
        cloud.setData(Qt.ItemDataRole.UserRole, str(decoded))

    def get_cell(self, line: int, place: int) -> QTableWidgetItem:
        item = self.table.item(line, place)
        assert item is not None
        return item

    def get_rows(self) -> list[tuple[Path, str, str]]:
        # A cell that is still being edited gives up its text when the focus leaves it.
        self.name.setFocus()
        return [
            (
                Path(self.get_cell(n, 0).data(Qt.ItemDataRole.UserRole)),
                self.get_cell(n, 1).text(),
                self.get_cell(n, 2).text(),
            )
            for n in range(self.table.rowCount())
        ]

    def _show_state(self) -> None:
        for part in (self.browse, self.remove):
            part.setEnabled(self.table.currentRow() >= 0)


class ColumnsForm(QDialog):
    def __init__(self, parent: QWidget, runs: Sequence[tuple[str, str, bool]]) -> None:
        """Each run's label and size, and whether it is ticked."""
        super().__init__(parent)
        self.setWindowTitle("The figure's columns")
        self.list = create_widget(QTreeWidget, columnCount=2, rootIsDecorated=False, headerHidden=True)
        self.list.setDragDropMode(QTreeWidget.DragDropMode.InternalMove)
        self.list.setEditTriggers(QTreeWidget.EditTrigger.NoEditTriggers)
        self.list.itemDoubleClicked.connect(lambda item, _: self.list.editItem(item, 0))
        self.list.setColumnWidth(0, 280)
        for index, (text, size, tick) in enumerate(runs):
            item = QTreeWidgetItem(self.list, [text, size])
            item.setFlags((item.flags() | Qt.ItemFlag.ItemIsEditable) & ~Qt.ItemFlag.ItemIsDropEnabled)
            item.setCheckState(0, Qt.CheckState.Checked if tick else Qt.CheckState.Unchecked)
            item.setData(0, Qt.ItemDataRole.UserRole, index)
        cancel, self.save = make_button("Cancel"), make_button("Save…", "", "primary")
        hint = make_label(
            "Tick the runs to draw beside the original. Drag to reorder, and double-click to rename.", wrap=True
        )
        self.setLayout(make_column(hint, self.list, make_row(STRETCH, cancel, self.save), spacing=8, margin=12))
        self.resize(420, 380)
        cancel.clicked.connect(self.reject)
        self.save.clicked.connect(self.accept)
        self.finished.connect(self.deleteLater)

    def get_columns(self) -> list[tuple[int, str]]:
        """The index and label of each ticked run, in the order shown."""
        items = [self.list.topLevelItem(index) for index in range(self.list.topLevelItemCount())]
        ticked = [item for item in items if item and item.checkState(0) == Qt.CheckState.Checked]
        return [(item.data(0, Qt.ItemDataRole.UserRole), item.text(0)) for item in ticked]
