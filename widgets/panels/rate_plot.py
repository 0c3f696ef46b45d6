"""Quality against bitrate, for the runs so far and for other codecs."""

import html
import math
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QLineF, Qt, Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from viewpcgc.widgets.common import STRETCH, create_widget, make_column, make_combo_box, make_label, make_row
from viewpcgc.widgets.theme import get_theme

UNBROKEN = str.maketrans(" -", "\N{NO-BREAK SPACE}\N{NON-BREAKING HYPHEN}")
STORED_SPAN_DB = 15
"""The weakest stored curves' low ends run off the plot, which would otherwise flatten the rest."""


class PlotLine(NamedTuple):
    """`role` is "own", "added", "stored", or "faint" for a stored curve that is named only in the legend's tooltip."""

    name: str
    colour: str
    role: str
    curve: Sequence[tuple[float, float]]


NO_LINE = PlotLine("", "#000000", "faint", ())


class PlotPoint(NamedTuple):
    """A run. One that is not on its codec's curve is hollow, and an exact one has an infinite PSNR."""

    bpp: float
    psnr: float
    name: str
    colour: str
    on_curve: bool
    current: bool
    clickable: bool


class RatePlot(QWidget):
    chosen = Signal(int)
    axes_chosen = Signal(str, str)

    def __init__(
        self, metrics: Mapping[str, str], rates: Mapping[str, str], font_size: int = 10, *, has_legend: bool = True
    ) -> None:
        """`metrics` and `rates` map a key to its name."""
        super().__init__()
        self.metric_box = make_combo_box("The quality to plot", {name: key for key, name in metrics.items()})
        self.rate_box = make_combo_box("The bits to plot it against", {name: key for key, name in rates.items()})
        for box in (self.metric_box, self.rate_box):
            box.setFixedWidth(10 * font_size - 2)
            box.activated.connect(lambda: self.axes_chosen.emit(*self._axes()))
        self.header = make_row(self.metric_box, self.rate_box, STRETCH, spacing=4)
        self.legend = create_widget(QLabel, objectName="small", wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.legend.setMinimumWidth(1)
        self.remark = make_label("", "small", wrap=True)
        self._body = make_column(self.header, self.legend, self.remark, spacing=2)
        self.setLayout(self._body)
        self._font_size, self._has_legend = font_size, has_legend
        self.plot: Any = None
        self.runs: Any = None
        self.points: Sequence[PlotPoint] = ()
        self.lines: Sequence[PlotLine] = ()
        self._drawn_axes = self._axes()

    def show_axes(self, metric: str, rate: str) -> None:
        if (metric, rate) != self._axes():
            self.metric_box.setCurrentIndex(self.metric_box.findData(metric))
            self.rate_box.setCurrentIndex(self.rate_box.findData(rate))

    def show_runs(self, points: Sequence[PlotPoint], lines: Sequence[PlotLine], remark: str) -> None:
        self.remark.setText(remark)
        self.remark.setVisible(bool(remark))
        if self.plot is None or (points, lines, self._axes()) != (self.points, self.lines, self._drawn_axes):
            self.points, self.lines, self._drawn_axes = points, lines, self._axes()
            self._draw()

    def _axes(self) -> tuple[str, str]:
        return self.metric_box.currentData(), self.rate_box.currentData()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.StyleChange and self.plot is not None:
            self._draw()
        super().changeEvent(event)

    def _make_plot(self) -> None:
        import pyqtgraph

        self.plot = pyqtgraph.PlotWidget(enableMenu=False)
        self.plot.setMinimumHeight(120)
        self.plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.plot.setAcceptDrops(False)
        self.plot.setMouseEnabled(False, False)
        self.plot.setAntialiasing(True)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.hideButtons()
        self.runs = pyqtgraph.ScatterPlotItem(hoverable=True, hoverSize=13, tip=self._describe)
        self.runs.sigClicked.connect(self._clicked)
        self.runs.setZValue(3)
        self.curves: list[Any] = []
        self.plot.addItem(self.runs)
        self._body.insertWidget(1, self.plot, 1)

    def _draw(self) -> None:
        import pyqtgraph

        if self.plot is None:
            self._make_plot()
        colours = get_theme()
        self.plot.setBackground(colours.card)
        self._draw_lines()
        finite = [point for point in self.points if math.isfinite(point.psnr)]
        pairs = [(point.bpp, point.psnr) for point in self.points]
        stored = [pair for line in self.lines if line.role in ("stored", "faint") for pair in line.curve]
        floor = max((psnr for _, psnr in stored), default=0) - STORED_SPAN_DB
        pairs += [(bpp, psnr) for bpp, psnr in stored if psnr > floor]
        rates = [math.log10(bpp) for bpp, _ in pairs] or [-1.5, -0.5]
        heights = [psnr for _, psnr in pairs if math.isfinite(psnr)] or [64, 76]
        margin = max(0.15, 0.35 - (max(rates) - min(rates)) / 2)
        left, right, bottom, top = min(rates) - margin, max(rates) + margin, min(heights) - 2, max(heights) + 2
        ticks, exact_height = _linear_ticks(bottom, top), top + 0.12 * (top - bottom)
        if len(finite) < len(self.points):
            ticks.append((exact_height, "exact"))
            top += 0.24 * (top - bottom)
        spots = [
            {
                "pos": (math.log10(point.bpp), min(point.psnr, exact_height)),
                "data": index,
                "symbol": "o" if math.isfinite(point.psnr) else "t1",
                "size": 11 if point.current else 8,
                "brush": point.colour if point.on_curve else colours.card,
                "pen": pyqtgraph.mkPen(colours.text if point.current else point.colour, width=1.5),
            }
            for index, point in enumerate(self.points)
        ]
        self.runs.setData(spots)
        self.plot.setRange(xRange=(left, right), yRange=(bottom, top), padding=0)
        self._style_axis("bottom", f"{self.rate_box.currentText()}, bits per point", _log_ticks(left, right))
        self._style_axis("left", f"{self.metric_box.currentText()}, dB", ticks)

    def _draw_lines(self) -> None:
        import pyqtgraph

        # Items are kept for reuse: discarded ones could be collected on a worker's thread, which Qt does not survive.
        while len(self.curves) < len(self.lines):
            self.curves.append(self.plot.plot(antialias=True))
        for item, line in zip(self.curves, chain(self.lines, repeat(NO_LINE))):
            faint, stored = line.role == "faint", line.role == "stored"
            pen = pyqtgraph.mkPen(line.colour + "55" * faint, width=1 if faint else 1.2 if stored else 2)
            item.setData([math.log10(bpp) for bpp, _ in line.curve], [psnr for _, psnr in line.curve], pen=pen)
            item.setZValue(0 if faint else 1 if stored else 2)
        entries = [(line.name, line.colour) for line in self.lines if line.role != "faint"]
        tip = "A percentage is a BD-rate, at equal PSNR. Stored curves with * were measured, and the rest published."
        if rest := [line for line in self.lines if line.role == "faint"]:
            entries.append((f"{len(rest)} more", rest[0].colour))
            tip += f"\nIn grey: {', '.join(line.name for line in rest)}"
        # A short name stays on one line. One with a BD-rate may be wider than the panel.
        keys = (
            f'<span style="color:{colour}">━</span>&nbsp;'
            + html.escape(name).translate(UNBROKEN if len(name) < 45 else {})
            for name, colour in entries
        )
        self.legend.setText(" ".join(keys))
        self.legend.setToolTip(f"<p style='white-space: pre-wrap'>{html.escape(tip)}</p>")
        self.legend.setVisible(self._has_legend and len(entries) > 1)

    def _style_axis(self, edge: str, title: str, ticks: list[tuple[float, str]]) -> None:
        axis, font = self.plot.getAxis(edge), QFont(self.font())
        font.setPixelSize(self._font_size)
        axis.setTicks([ticks])
        axis.setTickFont(font)
        axis.setPen(get_theme().line)
        axis.setTextPen(get_theme().muted)
        axis.setGrid(110)
        axis.setZValue(-1)
        axis.enableAutoSIPrefix(False)
        axis.setLabel(title, **{"color": get_theme().muted, "font-size": f"{self._font_size}px"})

    def _describe(self, x: float, y: float, data: int) -> str:
        point = self.points[data]
        quality = f"{point.psnr:.2f} dB" if math.isfinite(point.psnr) else "exact"
        return (
            f"<nobr>{html.escape(point.name)}: {point.bpp:.3g} bpp, {quality}</nobr>"
            + "<br>Click to show it" * point.clickable
        )

    def _clicked(self, _: Any, spots: Any, event: Any) -> None:
        """Of points that overlap, the one nearest to the click."""
        nearest = min(spots, key=lambda spot: QLineF(self.runs.mapToScene(spot.pos()), event.scenePos()).length())
        self.chosen.emit(nearest.data())


def _log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    steps = (
        (1,)
        if high - low > 3
        else (1, 3)
        if high - low > 1.9
        else (1, 2, 5)
        if high - low > 0.9
        else (1, 1.5, 2, 3, 5, 7)
    )
    values = [step * 10.0**power for power in range(math.floor(low), math.ceil(high)) for step in steps]
    return [(math.log10(value), f"{value:g}") for value in values]


def _linear_ticks(low: float, high: float) -> list[tuple[float, str]]:
    step = next((step for step in (1, 2, 5, 10, 20) if (high - low) / step < 6), 50)
    return [(value, str(value)) for value in range(math.ceil(low / step) * step, math.ceil(high), step)]
