"""The controls of the crop box and the slab."""

import math
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QDoubleSpinBox, QFrame, QSlider, QStackedWidget, QToolButton, QWidget

from viewpcgc.widgets.common import (
    ElidedLabel,
    SegmentedControl,
    create_widget,
    make_action_button,
    make_column,
    make_combo_box,
    make_frame,
    make_label,
    make_number_field,
    make_row,
    make_tool_button,
)
from viewpcgc.widgets.panels.range_slider import RangeSlider
from viewpcgc.widgets.theme import load_icon

SHAPES = {"box": ("Box", "Limits in x, y and z"), "slab": ("Slab", "A section of a chosen thickness")}
SLAB_STEPS = 1000
MAX_COORDINATE = 1e15


def count_decimals(extent: float) -> int:
    """Return the number of decimals that resolves a thousandth of `extent`, and at least two."""
    return min(max(2, 3 - math.floor(math.log10(extent or 1))), 12)


def set_silently(field: QDoubleSpinBox | QSlider, value: float) -> None:
    field.blockSignals(True)
    field.setValue(round(value) if isinstance(field, QSlider) else value)  # type: ignore[arg-type]
    field.blockSignals(False)


class AxisRange(QWidget):
    """The limits on one axis. A limit at or beyond the cloud's own is infinite."""

    changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.limits = [-math.inf, math.inf]
        self._bounds = (0.0, 1.0)
        self.slider = RangeSlider()
        self.fields = [
            make_number_field(-MAX_COORDINATE, MAX_COORDINATE, 2, 1, f"The {side} {name} to keep")
            for side in ("smallest", "largest")
        ]
        for index, field in enumerate(self.fields):
            field.setMinimumWidth(60)
            field.valueChanged.connect(partial(self._set_limit, index))
        row = make_row(make_label(name, "heading"), self.fields[0], make_label("to", "muted"), self.fields[1])
        for field in self.fields:
            row.setStretchFactor(field, 1)
        self.setLayout(make_column(row, self.slider, spacing=2))
        self.slider.handle_moved.connect(self._move_handle)

    def set_bounds(self, low: float, high: float) -> None:
        self._bounds = low, high
        for field in self.fields:
            field.blockSignals(True)
            field.setDecimals(count_decimals(high - low))
            field.setSingleStep((high - low) / 100)
            field.blockSignals(False)
        self.set_limits(*self.limits)

    def set_limits(self, low: float, high: float) -> None:
        """Does not emit `changed`."""
        start, end = self._bounds
        self.limits = [low if low > start else -math.inf, high if high < end else math.inf]
        shown = [max(low, start), min(high, end)]
        for field, value in zip(self.fields, shown, strict=True):
            set_silently(field, value)
        fractions = [(value - start) / (end - start) for value in shown] if end > start else [0, 1]
        self.slider.set_fractions(*(min(max(fraction, 0), 1) for fraction in fractions))

    def _move_handle(self, index: int, fraction: float) -> None:
        start, end = self._bounds
        value = round(start + fraction * (end - start), self.fields[index].decimals())
        self._set_limit(index, {0.0: start, 1.0: end}.get(fraction, value))

    def _set_limit(self, index: int, value: float) -> None:
        """The other limit follows if `value` crosses it."""
        low, high = self.limits
        self.set_limits(*((value, max(value, high)) if index == 0 else (min(low, value), value)))
        self.changed.emit()


class CropPanel(QFrame):
    def __init__(self, toggle: QAction, save: QAction, compress: QAction, restore: QAction) -> None:
        super().__init__()
        self.setObjectName("card")
        self.shapes, self.status = SegmentedControl(SHAPES), ElidedLabel("muted")
        self.pick = create_widget(QToolButton, text="Pick two points", checkable=True)
        self.pick.setToolTip("Click two opposite corners of the box, or two points on the section's line")
        self.reset = create_widget(QToolButton, text="Reset")
        self.close_button = create_widget(QToolButton, icon=load_icon("close"), toolTip="Stop cropping")
        self.close_button.clicked.connect(toggle.trigger)
        self.restore_button = make_tool_button(restore)
        self.ranges = [AxisRange(name) for name in "xyz"]

        self.slab_axis = make_combo_box("The slab's normal", {f"Across {name}": name for name in "xyz"})
        self.slab_axis.addItem("Along the picks", "picked")
        self.slab_axis.setFixedWidth(130)
        self.slab_position = create_widget(QSlider, Qt.Orientation.Horizontal, maximum=SLAB_STEPS, pageStep=20)
        self.slab_position.setAccessibleName("Slab position")
        self.slab_thickness = make_number_field(0, MAX_COORDINATE, 2, 1, "The slab's whole thickness")
        self.slab_thickness.setFixedWidth(100)
        slab_row = make_row(
            self.slab_axis, self.slab_position, make_label("Thickness"), self.slab_thickness, spacing=12
        )

        self._pages = QStackedWidget()
        self._pages.addWidget(make_frame(make_row(*self.ranges, spacing=20)))
        self._pages.addWidget(make_frame(slab_row))
        self._pages.setFixedHeight(48)
        self.save_button, self.compress_button = make_action_button(save), make_action_button(compress)
        buttons = self.restore_button, self.save_button, self.compress_button, self.close_button
        header = make_row(self.shapes, self.pick, self.reset, self.status, *buttons)
        header.setStretchFactor(self.status, 1)
        layout = make_column(header, self._pages)
        layout.setContentsMargins(12, 8, 12, 6)
        self.setLayout(layout)
        self.shapes.chosen.connect(lambda shape: self._pages.setCurrentIndex(list(SHAPES).index(shape)))
        self.hide()
