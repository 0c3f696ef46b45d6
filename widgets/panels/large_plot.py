"""A study in a window of its own: one cloud's plot beside its BD-rates, and the table for all clouds."""

import html
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QColor
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from viewpcgc.widgets.common import (
    STRETCH,
    create_widget,
    make_column,
    make_combo_box,
    make_frame,
    make_label,
    make_row,
    make_tool_button,
)
from viewpcgc.widgets.panels.rate_plot import RatePlot
from viewpcgc.widgets.panels.status import Banner

LABEL_COLUMNS = ("Codec", "Anchor", "Cloud")


class TableRow(NamedTuple):
    """`cells` has a text and a tooltip for each metric."""

    labels: Sequence[str]
    cells: Sequence[tuple[str, str]]
    is_mean: bool


class LargePlot(QDialog):
    def __init__(
        self,
        parent: QWidget,
        metrics: Mapping[str, str],
        rates: Mapping[str, str],
        study_actions: Sequence[QAction],
        plot_actions: Sequence[QAction],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Study")
        self.banner = Banner()
        self.anchor_box = make_combo_box("Every other codec's BD-rate is against this one", {})
        self.cloud_box = make_combo_box("The cloud to plot", {})
        for box in (self.anchor_box, self.cloud_box):
            box.setFixedWidth(230)
        self.published = create_widget(
            QCheckBox, text="Stored curves", toolTip="Include the figures that ViewPCGC ships for standard clouds"
        )
        header = make_row(make_label("Anchor"), self.anchor_box, self.published, STRETCH, spacing=8)
        for action in study_actions:
            header.addWidget(make_tool_button(action))

        self.plot = RatePlot(metrics, rates, font_size=12, has_legend=False)
        self.plot.header.insertWidget(0, self.cloud_box)
        for action in plot_actions:
            self.plot.header.addWidget(make_tool_button(action))
        self.verdicts = create_widget(QListWidget, wordWrap=True, spacing=3, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.verdicts.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.verdicts.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verdicts.setIconSize(QSize(10, 10))
        self.verdicts.setFixedWidth(300)

        self.table = create_widget(QTreeWidget, rootIsDecorated=False, uniformRowHeights=True)
        self.table.setSelectionMode(QTreeWidget.SelectionMode.NoSelection)
        self.table.header().setStretchLastSection(False)
        self.table_note = make_label("", "small", wrap=True)

        self.tabs = QTabWidget()
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.addTab(make_frame(make_row(self.plot, self.verdicts, spacing=10)), "Plot")
        self.tabs.addTab(make_frame(make_column(self.table, self.table_note)), "BD-rates of all clouds")
        card = make_column(self.tabs)
        card.setContentsMargins(12, 2, 12, 10)
        self.setLayout(make_column(header, self.banner, make_frame(card, "card"), spacing=8, margin=10))
        self.resize(1160, 620)

    def show_verdicts(self, lines: Sequence[tuple[str, str, str]]) -> None:
        """Each codec's name, its colour, and a sentence on its BD-rate."""
        self.verdicts.clear()
        for name, colour, sentence in lines:
            item = QListWidgetItem(f"{name}\n{sentence}".strip(), self.verdicts)
            item.setData(Qt.ItemDataRole.DecorationRole, QColor(colour))

    def show_table(self, metric_titles: Sequence[str], rows: Sequence[TableRow], note: str) -> None:
        self.table.clear()
        self.table.setColumnCount(len(LABEL_COLUMNS) + len(metric_titles))
        self.table.setHeaderLabels([*LABEL_COLUMNS, *metric_titles])
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for column in range(self.table.columnCount()):
            if column < len(LABEL_COLUMNS):
                self.table.header().setSectionResizeMode(column, QHeaderView.ResizeMode.Stretch)
            else:
                self.table.setColumnWidth(column, 80)
                self.table.headerItem().setTextAlignment(column, right)
        bold = self.table.font()
        bold.setBold(True)
        for row in rows:
            item = QTreeWidgetItem(self.table, [*row.labels, *(text for text, _ in row.cells)])
            for column, (_, tooltip) in enumerate(row.cells, len(LABEL_COLUMNS)):
                item.setTextAlignment(column, right)
                item.setToolTip(column, f"<p>{html.escape(tooltip)}</p>")
            for column in range(self.table.columnCount()) if row.is_mean else ():
                item.setFont(column, bold)
        self.table_note.setText(note)


def fill_combo_box(box: QComboBox, texts: Sequence[str], current_index: int) -> None:
    """Leaves an unchanged list alone, as its popup may be open."""
    if list(texts) != [box.itemText(index) for index in range(box.count())]:
        box.clear()
        box.addItems(texts)
    box.setCurrentIndex(current_index)
