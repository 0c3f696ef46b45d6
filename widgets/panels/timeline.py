"""A sequence's position, frame rate and bitrate, and the controls that encode it."""

from collections.abc import Collection

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QAction, QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSlider

from viewpcgc.widgets.common import (
    STRETCH,
    ElidedLabel,
    TextField,
    make_button,
    make_column,
    make_combo_box,
    make_frame,
    make_label,
    make_number_field,
    make_row,
    make_tool_button,
)
from viewpcgc.widgets.panels.frame_chart import CHART_MARGIN, FrameChart
from viewpcgc.widgets.theme import get_theme

HANDLE = 16


class FrameSlider(QSlider):
    """A line beneath it marks the frames that are ready to play."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setAccessibleName("Frame")
        self.setToolTip("The line beneath marks the frames in memory")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setFixedHeight(26)
        self.ready: Collection[int] = ()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        pitch = (self.width() - HANDLE) / (self.maximum() + 1)
        with QPainter(self) as painter:
            for index in self.ready:
                mark = QRectF(HANDLE / 2 + index * pitch, self.height() - 3, pitch + 0.5, 2)
                painter.fillRect(mark, QColor(get_theme().muted))


class Timeline(QFrame):
    def __init__(
        self, play: QAction, close: QAction, worst: QAction, originals: QAction, save: QAction, chart: FrameChart
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.slider, self.position, self.bitrate, self.chart = FrameSlider(), make_label(), ElidedLabel(), chart
        self.position.setMinimumWidth(CHART_MARGIN)
        self.position.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.fps = make_number_field(1, 240, 2, 1, "The frame rate, for playing and for Mbit/s", " fps")
        self.fps.setValue(30)
        self.state, self.progress = make_label("", "muted"), make_label("", "muted")
        self.metric_box = make_combo_box("The PSNR in the chart", {"Luma PSNR": "luma_psnr", "D1 PSNR": "d1_psnr"})
        self.worst, self.originals, self.save = map(make_tool_button, (worst, originals, save))
        self.target = TextField(
            "Target, Mbit/s", "The highest mean bitrate. With no target, the side bar sets the rate."
        )
        self.target.setFixedWidth(110)
        self.compress = make_button("", "Encode all frames into one sequence file, and play it beside the originals")
        # The play button and the position are as wide as the chart's margins, so the slider lies over the bars.
        play_cell = make_frame(make_row(make_tool_button(play, with_text=False), STRETCH))
        play_cell.setFixedWidth(CHART_MARGIN)
        tracks = make_column(make_row(play_cell, self.slider, self.position, spacing=0), chart, spacing=2)
        speed = make_row(self.fps, make_tool_button(close, with_text=False))
        top = make_row(tracks, make_column(speed, self.metric_box, self.worst, STRETCH, spacing=3))
        top.setStretchFactor(tracks, 1)
        bottom = make_row(
            self.bitrate, self.state, self.progress, self.originals, self.target, self.compress, self.save, spacing=8
        )
        bottom.setStretchFactor(self.bitrate, 1)
        bottom.setContentsMargins(4, 0, 2, 0)
        self.setLayout(make_column(top, bottom, spacing=2, margin=6))
        self._has_luma = True
        self.hide()

    def show_metric_controls(self, *, measured: bool, has_luma: bool, needs_originals: bool) -> None:
        """Without luma the metric is D1. Luma returns with the next sequence that has it."""
        if measured and has_luma != self._has_luma:
            self._has_luma = has_luma
            self.metric_box.setCurrentIndex(self.metric_box.findData("luma_psnr" if has_luma else "d1_psnr"))
            self.metric_box.setEnabled(has_luma)
        for widget in (self.metric_box, self.worst):
            widget.setVisible(measured)
        self.originals.setVisible(needs_originals)

    def show_position(self, index: int, count: int, ready: Collection[int]) -> None:
        """Emits nothing."""
        self.slider.blockSignals(True)
        self.slider.setMaximum(count - 1)
        self.slider.setValue(index)
        self.slider.blockSignals(False)
        self.slider.ready = ready
        self.slider.update()
        self.position.setText(f"{index + 1} / {count}")
