"""Small pieces that the panels share."""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QAction, QColor, QImage, QPainter, QPainterPath, QPaintEvent, QPen
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QComboBox,
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from viewpcgc.widgets.theme import get_theme

STRETCH = None
Item = QWidget | QLayout | None


def _filled(box: QBoxLayout, items: tuple[Item, ...], spacing: int, margin: int) -> QBoxLayout:
    box.setSpacing(spacing)
    box.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item)
        else:
            box.addWidget(item)
    return box


def create_widget[Widget: QWidget](kind: type[Widget], *arguments: Any, **properties: Any) -> Widget:
    """Qt's constructors take any property as a keyword, but their type stubs omit the inherited ones."""
    return kind(*arguments, **properties)


def make_row(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margin)


def make_column(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def make_frame(layout: QLayout, style: str = "") -> QFrame:
    frame = QFrame()
    frame.setObjectName(style)
    frame.setLayout(layout)
    return frame


def make_label(text: str = "", style: str = "", *, wrap: bool = False) -> QLabel:
    """Always plain text: file names and messages must not be read as markup."""
    widget = QLabel(text)
    widget.setTextFormat(Qt.TextFormat.PlainText)
    widget.setObjectName(style)
    widget.setWordWrap(wrap)
    if wrap:
        # A long path must not widen the window.
        widget.setMinimumWidth(1)
    return widget


def make_caption(text: str) -> QLabel:
    """Starts a row of controls, in line with the rows around it."""
    widget = make_label(text)
    widget.setFixedWidth(44)
    return widget


def make_button(text: str, tip: str = "", style: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setToolTip(tip)
    widget.setObjectName(style)
    widget.setAutoDefault(False)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    return widget


def make_action_button(action: QAction, text: str = "", style: str = "") -> QPushButton:
    widget = make_button(text or action.iconText(), action.toolTip(), style)
    widget.clicked.connect(action.trigger)
    widget.setEnabled(action.isEnabled())
    action.enabledChanged.connect(widget.setEnabled)
    return widget


def make_tool_button(action: QAction, *, with_text: bool = True) -> QToolButton:
    widget = QToolButton()
    widget.setDefaultAction(action)
    widget.setIconSize(QSize(16, 16))
    if with_text:
        widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return widget


def make_number_field(
    low: float, high: float, decimals: int, step: float, tip: str, suffix: str = ""
) -> QDoubleSpinBox:
    """Reports a typed value when it is entered, not at each key."""
    field = QDoubleSpinBox()
    field.setDecimals(decimals)
    field.setRange(low, high)
    field.setSingleStep(step)
    field.setSuffix(suffix)
    field.setToolTip(tip)
    field.setKeyboardTracking(False)
    field.setButtonSymbols(QDoubleSpinBox.ButtonSymbols.NoButtons)
    field.setAlignment(Qt.AlignmentFlag.AlignRight)
    field.editingFinished.connect(field.clearFocus)
    return field


def make_combo_box(tip: str, items: Mapping[str, Any]) -> QComboBox:
    """`items` maps a text to its value."""
    box = create_widget(QComboBox, toolTip=tip, focusPolicy=Qt.FocusPolicy.TabFocus, minimumContentsLength=6)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for text, value in items.items():
        box.addItem(text, value)
    return box


def make_scroll_area(widget: QWidget) -> QScrollArea:
    area = create_widget(QScrollArea, widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(widget)
    return area


def to_qimage(pixels: np.ndarray) -> QImage:
    """From (H, W, 4) RGBA."""
    height, width, _ = pixels.shape
    return QImage(pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()


class TextField(QLineEdit):
    """Enter gives the keyboard back to the window, whose single keys would otherwise be typed here."""

    entered = Signal()

    def __init__(self, placeholder: str, tip: str) -> None:
        super().__init__(placeholderText=placeholder)
        self.setToolTip(tip)
        self.editingFinished.connect(self._finish)

    def _finish(self) -> None:
        modified = self.isModified()
        self.setModified(False)
        self.clearFocus()
        if modified:
            self.entered.emit()


class KeyValueLabel(QLabel):
    """Names and values in two columns."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumWidth(1)
        self.items: dict[str, str] = {}

    def show_items(self, facts: Sequence[tuple[str, str]]) -> None:
        self.items = dict(facts)
        lines = "".join(
            f"<tr><td style='color: #7f8a9b; padding: 1px 10px 1px 0; white-space: pre'>{html.escape(name)}</td>"
            f"<td style='padding: 1px 0; white-space: pre-wrap'>{html.escape(_breakable(value))}</td></tr>"
            for name, value in facts
        )
        self.setText(f"<table cellspacing=0>{lines}</table>")


def _breakable(words: str) -> str:
    """A CRS's name can be one word, wider than the panel."""
    return re.sub(r"\S{26,}", lambda word: word[0].replace("_", "_\N{ZERO WIDTH SPACE}"), words)


class ElidedLabel(QLabel):
    """Takes the room that is left, and shortens its text to fit."""

    def __init__(self, style: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setObjectName(style)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            words = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, self.width() - 8)
            painter.drawText(self.rect().adjusted(4, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, words)


class Card(QFrame):
    """A titled panel. `header` takes buttons and `body` the content."""

    def __init__(self, title: str) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = make_label(title, "heading")
        self.title.setMinimumHeight(24)
        self.header = make_row(self.title, STRETCH, spacing=2)
        self.body = make_column(self.header)
        self.body.setContentsMargins(12, 6, 12, 10)
        self.setLayout(self.body)


class SegmentedControl(QFrame):
    """One choice of a few, all in sight. `choices` maps a key to a text and a tooltip."""

    chosen = Signal(str)

    def __init__(self, choices: Mapping[str, tuple[str, str]]) -> None:
        super().__init__()
        self.setObjectName("segments")
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.buttons = {key: make_button(text, tip) for key, (text, tip) in choices.items()}
        self.setLayout(make_row(*self.buttons.values(), spacing=0, margin=2))
        self._group = QButtonGroup(self)
        for index, segment in enumerate(self.buttons.values()):
            segment.setCheckable(True)
            self._group.addButton(segment, index)
        self._group.idClicked.connect(self._announce)
        self.select(next(iter(choices)))

    def current(self) -> str:
        return list(self.buttons)[self._group.checkedId()]

    def select(self, key: str) -> None:
        self.buttons[key].setChecked(True)

    def _announce(self) -> None:
        self.chosen.emit(self.current())


class ImageLabel(QWidget):
    """An image with rounded corners, or a few words in its place."""

    def __init__(self, side: int = 112) -> None:
        super().__init__()
        self.setFixedSize(side, side)
        self.image: QImage | None = None
        self.border: str | None = None
        self._words = ""

    def show_pixels(self, pixels: np.ndarray | None, otherwise: str = "") -> None:
        self.image = None if pixels is None else to_qimage(pixels)
        self._words = otherwise
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        outline = QPainterPath()
        outline.addRoundedRect(QRectF(self.rect()), 6, 6)
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillPath(outline, QColor(get_theme().field))
            painter.setClipPath(outline)
            if self.image is not None:
                painter.drawImage(self.rect(), self.image)
            else:
                painter.setPen(QColor(get_theme().muted))
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._words)
            if self.border:
                painter.strokePath(outline, QPen(QColor(self.border), 4))
