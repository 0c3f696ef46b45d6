"""What a batch takes in and writes."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QFormLayout, QFrame, QLineEdit, QListWidget

from viewpcgc.widgets.common import STRETCH, create_widget, make_button, make_column, make_label, make_row

OUTPUTS = {"vpc": "Compressed .vpc", "ply": "Reconstruction as PLY", "figure": "Figure"}


class BatchForm(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.sources = create_widget(QListWidget, selectionMode=QListWidget.SelectionMode.ExtendedSelection)
        self.sources.setFixedHeight(66)
        self.add_files, self.add_directory = make_button("Add files…"), make_button("Add a folder…")
        self.remove, self.browse = (
            make_button("Remove", "Take the selected inputs off the list"),
            make_button("Browse…"),
        )
        self.output = create_widget(QLineEdit, toolTip="Sub-folders are mirrored here, beside report.csv")
        self.settings = make_label(wrap=True)
        self.alphas = QLineEdit()
        self.alphas.setToolTip("Each input is coded at each α. This needs Auto or Quality in the window.")
        self.outputs = {kind: create_widget(QCheckBox, text, checked=kind == "vpc") for kind, text in OUTPUTS.items()}
        self.shared_grid = create_widget(
            QCheckBox, "One grid for all frames", toolTip="So that a sequence does not shimmer"
        )
        self.overwrite = QCheckBox("Overwrite existing files")
        self.scheduler = QLineEdit(placeholderText="Optional: a Dask scheduler's address")
        self.scheduler.setToolTip("Its workers must see the same paths")
        form = QFormLayout(self)
        form.setContentsMargins(14, 12, 14, 12)
        form.setHorizontalSpacing(14)
        form.addRow(
            "Inputs", make_column(self.sources, make_row(self.add_files, self.add_directory, self.remove, STRETCH))
        )
        form.addRow("Output folder", make_row(self.output, self.browse))
        form.addRow("Settings", self.settings)
        form.addRow("Several α", self.alphas)
        form.addRow("Write", make_row(*self.outputs.values(), STRETCH, spacing=16))
        form.addRow("", make_row(self.shared_grid, self.overwrite, STRETCH, spacing=16))
        form.addRow("Cluster", self.scheduler)
        self.remove.clicked.connect(self._remove_selected)

    def get_inputs(self) -> tuple[Path, ...]:
        return tuple(Path(self.sources.item(index).text()) for index in range(self.sources.count()))

    def set_alphas_enabled(self, enabled: bool) -> None:
        """A disabled field is emptied, so that it holds no value that is not used."""
        self.alphas.setEnabled(enabled)
        self.alphas.setPlaceholderText("Optional, such as 1 3.5 10" if enabled else "Only with Auto or Quality")
        if not enabled:
            self.alphas.clear()

    def add_inputs(self, paths: Sequence[Path]) -> None:
        listed = set(self.get_inputs())
        self.sources.addItems([str(path) for path in paths if path not in listed])

    def get_alphas(self) -> tuple[float, ...]:
        texts = self.alphas.text().replace(",", " ").replace(";", " ").split()
        try:
            return tuple(map(float, texts))
        except ValueError:
            raise ValueError(f"“{self.alphas.text()}” is not a list of numbers, such as 1 3.5 10") from None

    def _remove_selected(self) -> None:
        for item in self.sources.selectedItems():
            self.sources.takeItem(self.sources.row(item))
