"""Draws a frame where there is no OpenGL, as over some remote desktops."""

from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QLabel, QSizePolicy, QWidget

from viewpcgc.widgets.common import to_qimage
from viewpcgc.widgets.scene.frame import Frame
from viewpcgc.widgets.theme import get_theme


class ImageCanvas:
    def __init__(self, parent: QWidget) -> None:
        self.widget = QLabel(parent)
        self.widget.setScaledContents(True)
        self.widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def show_frame(self, frame: Frame, magnification: int) -> None:
        self.widget.setStyleSheet(f"background: {get_theme().viewport}")
        self.widget.setPixmap(QPixmap.fromImage(to_qimage(frame.to_image())))
