"""Colour quality, which is automatic until the slider is moved."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QSlider, QWidget

from viewpcgc.widgets.common import create_widget, make_caption, make_label, make_row


class ColourSlider(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.slider = create_widget(QSlider, Qt.Orientation.Horizontal, maximum=100, pageStep=5, tracking=False)
        self.slider.setToolTip("Colour quality, from 0 to 100")
        self.slider.setAccessibleName("Colour quality")
        self.automatic = create_widget(
            QCheckBox, "Auto", checked=True, toolTip="The colour quality that suits the geometry"
        )
        self.number = make_label()
        self.number.setFixedWidth(36)
        self.number.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setLayout(make_row(make_caption("Colour"), self.slider, self.number, self.automatic))
        self._place(50, "–")
        self.slider.sliderMoved.connect(self.number.setNum)
        self.slider.valueChanged.connect(self._slide)
        self.automatic.clicked.connect(self._switch)

    def get_quality(self) -> float | None:
        return None if self.automatic.isChecked() else float(self.slider.value())

    def set_quality(self, quality: float | None) -> None:
        """Does not emit `changed`."""
        self.automatic.setChecked(quality is None)
        if quality is not None:
            self._place(quality, f"{quality:.0f}")

    def show_automatic(self, quality: float | None, otherwise: str) -> None:
        """The quality that the encoder chose. With none, the slider is at its top, beside `otherwise`."""
        if self.automatic.isChecked() and not self.slider.isSliderDown():
            self._place(100 if quality is None else quality, otherwise if quality is None else f"{quality:.0f}")

    def _place(self, quality: float, words: str) -> None:
        self.slider.blockSignals(True)
        self.slider.setValue(round(quality))
        self.slider.blockSignals(False)
        self.number.setText(words)

    def _slide(self, quality: int) -> None:
        self.set_quality(quality)
        self.changed.emit()

    def _switch(self) -> None:
        self.set_quality(self.get_quality())
        self.changed.emit()
