"""The settings that most people never need."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QFrame, QGridLayout

from viewpcgc.widgets.common import TextField, create_widget, make_column, make_combo_box, make_label

CHOOSE_MODEL = "choose"
COLUMN_COUNT = 5
TITLES = {
    "voxel_size": "Voxel size",
    "max_error": "Error bound",
    "units": "The file's units",
    "degrees": "x and y are",
    "offsets": "Off-grid offsets",
    "preset": "Preset",
    "device": "Device",
    "engine": "Engine",
    "model": "Model",
}


class OptionsPanel(QFrame):
    """`get_values` and `set_values` use the names of the encoder's settings. None is automatic.

    Lengths are text as it was typed, so that a unit in it is never lost.
    """

    changed = Signal()
    model_requested = Signal()

    def __init__(self, engines: Sequence[str], units: Sequence[str], presets: Sequence[str]) -> None:
        """The first of `presets` is the default."""
        super().__init__()
        self.setObjectName("card")
        self.lengths = {
            "voxel_size": TextField("Automatic", "The grid's step, such as 0.5 or 2 cm"),
            "max_error": TextField("Automatic", "No point moves farther than this, such as 0.5 or 2 cm"),
        }
        self.choices = {
            "units": make_combo_box(
                "For a file that does not name its own", {"As it says": None} | {u: u for u in units}
            ),
            "degrees": make_combo_box(
                "Whether x and y are longitude and latitude", {"As it says": None, "Degrees": True, "Lengths": False}
            ),
            "offsets": make_combo_box(
                "Moves decoded points off the grid", {"Automatic": None, "On": True, "Off": False}
            ),
            "preset": make_combo_box(
                "Fast takes less time, and Best writes smaller files",
                {name.capitalize(): name if index else None for index, name in enumerate(presets)},
            ),
            "device": make_combo_box("Automatic takes a GPU where there is one", {"Automatic": None, "CPU": "cpu"}),
            "engine": make_combo_box("The sparse convolution engine", {name: name for name in engines}),
            "model": make_combo_box("The network's weights", {"Shipped": None, "Choose a file…": CHOOSE_MODEL}),
        }
        self.switches = {
            name: create_widget(QCheckBox, text, toolTip=tooltip)
            for name, text, tooltip in (
                (
                    "keep_order",
                    "Keep order",
                    "Every point comes back in its source row. For Auto, Accuracy and Lossless.",
                ),
                ("geometry_only", "Geometry only", "Leave out colour and every property"),
                ("high_effort", "High effort", "Encode slowly for a better result"),
            )
        }
        self._model: str | None = None

        layout, fields = QGridLayout(), self.lengths | self.choices
        layout.setVerticalSpacing(4)
        for index, (name, title) in enumerate(TITLES.items()):
            fields[name].setMinimumWidth(60)
            cell = make_column(make_label(title, "small"), fields[name], spacing=2)
            layout.addLayout(cell, *divmod(index, COLUMN_COUNT))
            layout.setColumnStretch(index % COLUMN_COUNT, 1)
        layout.addLayout(make_column(*self.switches.values(), spacing=4), 0, COLUMN_COUNT, 2, 1)
        layout.setContentsMargins(12, 6, 12, 8)
        self.setLayout(layout)
        for length in self.lengths.values():
            length.entered.connect(self.changed)
        for box in self.choices.values():
            box.activated.connect(self._activated)
        for switch in self.switches.values():
            switch.clicked.connect(self.changed)

    def get_values(self) -> dict[str, Any]:
        return (
            {name: field.text().strip() or None for name, field in self.lengths.items()}
            | {name: box.currentData() for name, box in self.choices.items()}
            | {name: switch.isChecked() for name, switch in self.switches.items()}
        )

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Does not emit `changed`. Names that this panel lacks are ignored."""
        for name, value in values.items():
            if name in self.lengths:
                self.lengths[name].setText(value or "")
            elif name in self.switches:
                self.switches[name].setChecked(value)
            elif name in self.choices:
                box = self.choices[name]
                if isinstance(value, str) and box.findData(value) < 0:
                    box.insertItem(1, Path(value).name, value)
                box.setCurrentIndex(0 if value is None else box.findData(value))
        self._model = self.choices["model"].currentData()

    def count_non_default(self) -> int:
        """How many options are not at their default."""
        lengths = [field.isEnabled() and bool(field.text().strip()) for field in self.lengths.values()]
        choices = [box.isEnabled() and box.currentIndex() > 0 for box in self.choices.values()]
        return sum(lengths + choices + [switch.isChecked() for switch in self.switches.values()])

    def add_devices(self, names: Mapping[str, str]) -> None:
        """From a device to its name."""
        for device, name in names.items():
            if self.choices["device"].findData(device) < 0:
                self.choices["device"].addItem(name, device)

    def show_applicable(self, mode: str) -> None:
        self.lengths["max_error"].setEnabled(mode not in ("lossless", "max_error"))
        self.choices["offsets"].setEnabled(mode != "lossless")

    def _activated(self) -> None:
        if self.choices["model"].currentData() == CHOOSE_MODEL:
            self.set_values({"model": self._model})
            self.model_requested.emit()
        else:
            self._model = self.choices["model"].currentData()
            self.changed.emit()
