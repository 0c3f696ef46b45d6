"""The size, what is left out, and the quality."""

from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtWidgets import QFrame, QGridLayout

from viewpcgc.widgets.common import STRETCH, make_button, make_column, make_label, make_row

COLUMNS, FIGURES = 3, 9


class MetricCell(NamedTuple):
    name: str
    value: str
    tooltip: str = ""


@dataclass(frozen=True)
class ResultSummary:
    """`left_out` is a short text and its full form. `offer` is a link to the figures that wait to be asked for."""

    headline: str = ""
    badge: str = ""
    metrics: list[MetricCell] = field(default_factory=list)
    left_out: tuple[str, str] = ("", "")
    offer: str = ""


class ResultPanel(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.headline, self.badge = make_label("", "headline"), make_label("", "badge")
        self.badge.setFixedHeight(22)
        self.left_out, self.offer = make_label("", "warning", wrap=True), make_button("", style="link")
        self._cells = [(make_label("", "small"), make_label("", "figure")) for _ in range(FIGURES)]
        grid = QGridLayout()
        grid.setVerticalSpacing(5)
        grid.setHorizontalSpacing(4)
        for index, cell in enumerate(self._cells):
            grid.addLayout(make_column(*cell, spacing=0), *divmod(index, COLUMNS))
            grid.setColumnStretch(index % COLUMNS, 1)
        body = make_column(make_row(self.headline, STRETCH, self.badge), self.left_out, grid, self.offer, spacing=4)
        body.setContentsMargins(12, 8, 12, 10)
        self.setLayout(body)
        self.show_summary(ResultSummary())

    def get_metrics(self) -> dict[str, str]:
        return {name.text(): value.text() for name, value in self._cells if name.text()}

    def show_summary(self, readout: ResultSummary, *, stale: bool = False) -> None:
        """Stale numbers, which are not those of the controls, are greyed out."""
        for part in (self.headline, self.badge, *(value for _, value in self._cells)):
            part.setEnabled(not stale)
        self.headline.setText(readout.headline)
        self.badge.setText(readout.badge)
        self.badge.setVisible(bool(readout.badge))
        for index, cell in enumerate(self._cells):
            figure = readout.metrics[index] if index < len(readout.metrics) else MetricCell("", "")
            for widget, text in zip(cell, (figure.name, figure.value), strict=True):
                widget.setText(text)
                widget.setToolTip(figure.tooltip)
                widget.setVisible(bool(text))
        self.left_out.setText(readout.left_out[0])
        self.left_out.setToolTip(readout.left_out[1])
        self.offer.setText(readout.offer)
        self.left_out.setVisible(bool(readout.left_out[0]))
        self.offer.setVisible(bool(readout.offer))
