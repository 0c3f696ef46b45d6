"""The virtual camera's depth image, before and after coding."""

import numpy as np
from PySide6.QtCore import QBuffer, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QAction, QColor, QImage, QImageWriter, QPainter, QPaintEvent
from PySide6.QtWidgets import QCheckBox, QFrame, QSizePolicy, QToolButton, QWidget

from viewpcgc.widgets.common import (
    STRETCH,
    SegmentedControl,
    create_widget,
    make_action_button,
    make_column,
    make_label,
    make_row,
    make_tool_button,
    to_qimage,
)
from viewpcgc.widgets.theme import load_icon
from viewpcgc.widgets.viewport.overlay import draw_caption

IMAGE_CHOICES = {
    "both": ("Both", "The two images together"),
    "captured": ("Captured", "What the camera sees of the original. Brighter is nearer."),
    "decoded": ("Decoded", "The image that the decoder reconstructs from the file"),
}
CAPTION_HEIGHT, GAP = 40, 6
SAVED_SIDE = 1024


class DepthImages(QWidget):
    """Draws captioned images of one size, side by side or stacked, whichever makes them larger."""

    def __init__(self) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.cells: list[tuple[str, str, QImage]] = []
        """The title, the detail and the image of each cell."""

    def compute_cell_rects(self) -> list[QRectF]:
        count, area = len(self.cells), QRectF(self.rect())
        width, height = ((length + GAP) / max(count, 1) - GAP for length in (area.width(), area.height()))
        layouts = (
            [QRectF(index * (width + GAP), 0, width, area.height()) for index in range(count)],
            [QRectF(0, index * (height + GAP), area.width(), height) for index in range(count)],
        )
        return max(layouts, key=lambda rects: self.compute_image_rect(rects[0]).width()) if count else []

    def compute_image_rect(self, cell: QRectF) -> QRectF:
        area = cell.adjusted(GAP, CAPTION_HEIGHT, -GAP, -GAP)
        rect = QRectF()
        rect.setSize(QSizeF(self.cells[0][2].size()).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
        rect.moveCenter(area.center())
        return rect

    def encode_png(self) -> bytes:
        """Return the shown images side by side, each enlarged by a whole factor to about SAVED_SIDE pixels."""
        size = self.cells[0][2].size()
        size *= max(SAVED_SIDE // max(size.width(), size.height()), 1)
        sheet = QImage(size.width() * len(self.cells), size.height(), QImage.Format.Format_RGB32)
        with QPainter(sheet) as painter:
            for index, (_, _, image) in enumerate(self.cells):
                painter.drawImage(index * size.width(), 0, image.scaled(size))
        buffer = QBuffer()
        QImageWriter(buffer, b"png").write(sheet)
        return bytes(buffer.data().data())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for cell, (title, detail, image) in zip(self.compute_cell_rects(), self.cells, strict=True):
                painter.setPen(Qt.PenStyle.NoPen)
                painter.setBrush(QColor("black"))
                painter.drawRoundedRect(cell, 8, 8)
                painter.drawImage(self.compute_image_rect(cell), image)
                painter.save()
                painter.translate(cell.topLeft())
                draw_caption(painter, cell, title, detail, menu=False)
                painter.restore()


class CameraPanel(QFrame):
    changed = Signal()

    def __init__(self, toggle: QAction, aim: QAction, reset: QAction, save: QAction) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.in_use = create_widget(QCheckBox, "Guide the shape with this image", checked=True)
        self.in_use.setToolTip("The image is coded in the file, and helps the decoder to rebuild the surface")
        self.favoured = QCheckBox("Favour the colour that it sees")
        self.favoured.setToolTip("The hidden side's colour is coded more coarsely, for a smaller file")
        for switch in (self.in_use, self.favoured):
            switch.clicked.connect(self.changed)
        self.choices, self.images = SegmentedControl(IMAGE_CHOICES), DepthImages()
        self.remark = make_label("", "small", wrap=True)
        close_button = create_widget(QToolButton, icon=load_icon("close"), toolTip="Return to the two clouds")
        close_button.clicked.connect(toggle.trigger)
        self.aim_buttons = make_tool_button(aim), make_tool_button(reset)
        header = make_row(self.choices, STRETCH, *self.aim_buttons, close_button, spacing=2)
        footer = make_row(make_column(self.in_use, self.favoured, spacing=4), STRETCH, make_action_button(save))
        layout = make_column(header, self.images, self.remark, footer, spacing=8, margin=10)
        layout.setStretchFactor(self.images, 1)
        self.setLayout(layout)
        self._cells: dict[str, tuple[str, str, QImage]] = {}
        self.choices.chosen.connect(self._show_choice)
        self.hide()

    def show_images(self, depths: dict[str, tuple[np.ndarray, str]], remark: str) -> None:
        """`depths` maps "captured" and "decoded" to a uint8 depth image and its caption's detail."""
        stack = np.array([depth for depth, _ in depths.values()])
        self._cells = {
            key: (IMAGE_CHOICES[key][0], depths[key][1], to_qimage(pixels))
            for key, pixels in zip(depths, _convert_to_grey(_crop_to_content(stack)) if depths else (), strict=True)
        }
        self.remark.setText(remark)
        self.remark.setVisible(bool(remark))
        for key, button in self.choices.buttons.items():
            button.setEnabled(key == "both" or key in depths)
        if self.choices.current() not in depths:
            self.choices.select("both")
        self._show_choice()

    def _show_choice(self) -> None:
        self.images.cells = [cell for key, cell in self._cells.items() if self.choices.current() in (key, "both")]
        self.images.update()


def _crop_to_content(stack: np.ndarray) -> np.ndarray:
    covered = np.argwhere(stack.any(axis=0))
    if not len(covered):
        return stack
    (top, left), (bottom, right) = np.maximum(covered.min(axis=0) - 2, 0), covered.max(axis=0) + 3
    return stack[:, top:bottom, left:right]


def _convert_to_grey(stack: np.ndarray) -> np.ndarray:
    """Return RGBA images on one scale, stretched over the depths in use so that shallow relief is visible."""
    grey = stack
    if (covered := stack[stack > 0]).size:
        grey = np.interp(stack, np.quantile(covered, (0.01, 1)), (70, 255)).astype(np.uint8) * (stack > 0)
    return np.stack((grey, grey, grey, np.full_like(grey, 255)), axis=-1)
