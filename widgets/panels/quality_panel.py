"""How hard to compress."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSlider, QStackedWidget

from viewpcgc.widgets.common import (
    STRETCH,
    Card,
    SegmentedControl,
    TextField,
    create_widget,
    make_caption,
    make_column,
    make_combo_box,
    make_frame,
    make_label,
    make_number_field,
    make_row,
)
from viewpcgc.widgets.panels.colour_slider import ColourSlider
from viewpcgc.widgets.panels.keep_chooser import KeepChooser

SLIDER_STEPS = 100
PAGES = {
    "auto": ("Auto", "The encoder chooses what suits this cloud"),
    "alpha": ("Quality", "Choose α, which trades size against detail"),
    "target": ("Target", "Aim at a file size, a bitrate or a PSNR"),
    "max_error": ("Accuracy", "The smallest file in which no point moves farther than you say"),
    "lossless": ("Lossless", "Keep the points exactly"),
}
TARGETS = {"File size": "size", "Bitrate": "bpp", "D1 PSNR": "psnr"}


class Rate(NamedTuple):
    """`mode` is "auto", or the name of a setting. A size is in kB, and an accuracy is text with its unit."""

    mode: str
    value: Any = None


class QualityPanel(Card):
    changed = Signal()
    """The user has settled on another rate: a slider was released, or a number entered."""

    def __init__(self, lowest: float, default: float, highest: float) -> None:
        super().__init__("Compression")
        self._lowest, self._span = lowest, math.log(highest / lowest)
        self.initial_values: Mapping[str, Any] = {}
        """The value that each mode takes when it is chosen."""
        self.modes = SegmentedControl(PAGES)
        for segment in self.modes.buttons.values():
            segment.setMinimumWidth(segment.fontMetrics().horizontalAdvance(segment.text()) + 8)
        self.modes.setProperty("tight", True)
        self.target = make_combo_box("What to aim at", TARGETS)
        self.fields = {
            "alpha": make_number_field(lowest, highest, 2, 0.25, f"α, from {lowest:g} to {highest:g}"),
            "size": make_number_field(0.01, 1e8, 2, 5, "The file is at most this large", " kB"),
            "bpp": make_number_field(0.001, 2000, 3, 0.01, "The whole file's bits per point", " bpp"),
            "psnr": make_number_field(10, 300, 1, 0.5, "The D1 PSNR to aim at", " dB"),
        }
        self.accuracy = TextField(
            "such as 2 cm", "A length such as 2 cm or 0.1 ft. A bare number is in the file's units."
        )
        self.accuracy.setFixedWidth(96)
        self.slider = create_widget(
            QSlider, Qt.Orientation.Horizontal, maximum=SLIDER_STEPS, singleStep=2, tracking=False
        )
        self.slider.setToolTip("α: compression starts when you let go")
        self.slider.setAccessibleName("Quality α")
        self.fields["alpha"].setFixedWidth(58)
        self.remarks = {page: make_label("", "small", wrap=True) for page in ("auto", "max_error", "lossless")}
        ends = make_row(make_label("Smaller file", "small"), STRETCH, make_label("Finer detail", "small"))
        self._pages = QStackedWidget()
        for page in (
            make_row(self.remarks["auto"]),
            make_row(
                make_label("α", "figure"), make_column(self.slider, ends, spacing=0), self.fields["alpha"], spacing=10
            ),
            make_row(self.target, *(self.fields[name] for name in TARGETS.values())),
            make_row(make_caption("Within"), self.accuracy, self.remarks["max_error"]),
            make_row(self.remarks["lossless"]),
        ):
            self._pages.addWidget(make_frame(page))
        self._pages.setFixedHeight(36)
        self.colour, self.keep = ColourSlider(), KeepChooser()
        self.keep_row = make_frame(make_row(make_caption("Keep"), self.keep))
        for part in (self.modes, self._pages, self.colour, self.keep_row):
            self.body.addWidget(part)
        self.set_rate(Rate("alpha", default))
        self.set_rate(Rate("auto"))

        self.modes.chosen.connect(self._switch)
        self.target.activated.connect(self._switch)
        self.slider.sliderMoved.connect(self._preview)
        self.slider.valueChanged.connect(self._slide)
        self.slider.sliderReleased.connect(self._settle)
        self.accuracy.entered.connect(self.changed)
        self.colour.changed.connect(self.changed)
        for field in self.fields.values():
            field.valueChanged.connect(self._settle)

    def get_rate(self) -> Rate:
        mode = self.target.currentData() if self.modes.current() == "target" else self.modes.current()
        if mode == "max_error":
            return Rate(mode, self.accuracy.text().strip())
        return Rate(mode, self.fields[mode].value() if mode in self.fields else None)

    def set_rate(self, rate: Rate) -> None:
        """Does not emit `changed`."""
        self._mode = rate.mode
        page = rate.mode if rate.mode in PAGES else "target"
        self.modes.select(page)
        self._pages.setCurrentIndex(list(PAGES).index(page))
        if page == "target":
            self.target.setCurrentIndex(self.target.findData(rate.mode))
        for name in TARGETS.values():
            self.fields[name].setVisible(name == self.target.currentData())
        if rate.value is not None:
            self._fill(rate.mode, rate.value)
        self.slider.blockSignals(True)
        share = math.log(self.fields["alpha"].value() / self._lowest) / self._span
        self.slider.setValue(round(SLIDER_STEPS * share))
        self.slider.blockSignals(False)

    def _fill(self, mode: str, value: Any) -> None:
        if mode == "max_error":
            self.accuracy.setText(value)
            return
        self.fields[mode].blockSignals(True)
        self.fields[mode].setValue(value)
        self.fields[mode].blockSignals(False)

    def _switch(self) -> None:
        if (mode := self.get_rate().mode) != self._mode:
            self.set_rate(Rate(mode, self.initial_values.get(mode)))
        self.changed.emit()

    def _preview(self, position: int) -> None:
        self._fill("alpha", self._lowest * math.exp(self._span * position / SLIDER_STEPS))

    def _slide(self, position: int) -> None:
        self._preview(position)
        self.changed.emit()

    def _settle(self) -> None:
        self.set_rate(self.get_rate())
        self.changed.emit()
