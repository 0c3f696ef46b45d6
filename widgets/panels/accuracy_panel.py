"""Horizontal and vertical errors against a tolerance, above their histogram."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from viewpcgc.widgets.common import STRETCH, TextField, make_column, make_label, make_row, make_tool_button
from viewpcgc.widgets.panels.histogram import Histogram

HEADINGS = ("", "Largest", "RMS", "95% within", "")
ROW_COUNT = 3
VERDICTS = {True: "Pass", False: "Fail", None: ""}


class AccuracyPanel(QWidget):
    tolerance_changed = Signal()

    def __init__(self, find_worst: QAction, save: QAction) -> None:
        super().__init__()
        self.tolerance = TextField("", "The largest error that passes, such as 2 cm. By default, the accuracy.")
        self.vertical_tolerance = TextField("the same", "A separate limit on z. The first then limits x and y.")
        for field in (self.tolerance, self.vertical_tolerance):
            field.entered.connect(self.tolerance_changed)
        self.histogram, self.remark = Histogram(), make_label("", "warning", wrap=True)
        self._cells: list[list[QLabel]] = [[make_label() for _ in HEADINGS] for _ in range(ROW_COUNT)]
        grid = QGridLayout()
        grid.setVerticalSpacing(1)
        for row, labels in enumerate([[make_label(text, "small") for text in HEADINGS], *self._cells]):
            for column, label in enumerate(labels):
                grid.addWidget(
                    label, row, column, Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
                )
        for column, stretch in enumerate((0, 1, 1, 1, 0)):
            grid.setColumnStretch(column, stretch)
        grid.setColumnMinimumWidth(len(HEADINGS) - 1, 34)
        limits = make_row(make_label("Tolerance"), self.tolerance, make_label("in z"), self.vertical_tolerance)
        buttons = make_row(make_tool_button(find_worst), STRETCH, make_tool_button(save))
        layout = make_column(grid, limits, self.remark, self.histogram, STRETCH, buttons, spacing=4)
        layout.setStretchFactor(self.histogram, 100)
        self.setLayout(layout)

    def get_rows(self) -> dict[str, list[str]]:
        return {name.text(): [label.text() for label in labels] for name, *labels in self._cells}

    def show_rows(self, rows: Sequence[tuple[Sequence[str], bool | None]], remark: str = "") -> None:
        """Each row is a name with three lengths, and whether it passed. None means that it has no tolerance."""
        for labels, (texts, passed) in zip(self._cells, rows, strict=True):
            for label, text in zip(labels, (*texts, VERDICTS[passed]), strict=True):
                label.setText(text)
            labels[-1].setObjectName("passed" if passed else "failed")
            labels[-1].style().unpolish(labels[-1])
            labels[-1].style().polish(labels[-1])
        self.remark.setText(remark)
        self.remark.setVisible(bool(remark))
