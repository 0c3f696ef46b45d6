"""A magnified pair of insets for each marked region. With none, the panel is hidden."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QAction, QMouseEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QFrame, QScrollArea, QSizePolicy, QToolButton

from viewpcgc.widgets.common import (
    STRETCH,
    ImageLabel,
    create_widget,
    make_column,
    make_frame,
    make_label,
    make_row,
    make_tool_button,
)
from viewpcgc.widgets.scene.region import REGION_COLOURS
from viewpcgc.widgets.theme import load_icon
from viewpcgc.widgets.viewport.linked_views import LinkedViews

OVERSAMPLING = 2
MARGIN, PAIR_GAP, INSET_GAP, TOOLS_WIDTH, SCROLL_BAR_HEIGHT = 8, 8, 2, 30, 8
MIN_INSET_WIDTH, MIN_HEIGHT = 96, 96
ZOOM_PER_NOTCH = 1.2


class InsetPair(QFrame):
    clicked = Signal(int)
    removed = Signal(int)
    zoomed = Signal(int, float)

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index
        self.cache_key: object = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip("Click to look at this region. Ctrl and the wheel resize it.")
        self.pictures = (ImageLabel(), ImageLabel())
        self.captions = (make_label("", "chip"), make_label("", "chip"))
        for picture, caption in zip(self.pictures, self.captions, strict=True):
            picture.border = REGION_COLOURS[index]
            caption.setParent(picture)
        self.setLayout(make_row(*self.pictures, spacing=INSET_GAP))
        tag = make_label(str(index + 1))
        tag.setParent(self.pictures[0])
        tag.setStyleSheet(f"background: {REGION_COLOURS[index]}; color: white; border-radius: 4px; padding: 1px 2px")
        self.remove = create_widget(QToolButton, self.pictures[0], icon=load_icon("close"), objectName="floating")
        self.remove.setToolTip("Remove this region")
        self.remove.setFixedSize(18, 18)
        self.remove.clicked.connect(lambda: self.removed.emit(self.index))

    def arrange_insets(self, width: int, height: int, titles: list[str]) -> None:
        for picture, caption, title in zip(self.pictures, self.captions, titles, strict=False):
            picture.setFixedSize(width, height)
            caption.setText(caption.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, width - 18))
            caption.adjustSize()
            caption.move(4, height - caption.height() - 4)
        self.pictures[1].setVisible(len(titles) > 1)
        self.remove.setParent(self.pictures[len(titles) - 1])
        self.remove.move(width - 22, 4)
        self.remove.show()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.clicked.emit(self.index)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.setAccepted(bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))
        if event.isAccepted():
            self.zoomed.emit(self.index, ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120))


class DetailsPanel(QFrame):
    """The insets share the strip's width, and the regions' boxes in the views take their aspect ratio."""

    def __init__(self, views: LinkedViews, find_worst: QAction, clear: QAction) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setMinimumHeight(MIN_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self._views, self._inset_size = views, (1, 1)
        self.pairs = [InsetPair(index) for index in range(len(REGION_COLOURS))]
        self._strip = create_widget(QScrollArea, widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
        self._strip.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        row = make_row(*self.pairs, spacing=PAIR_GAP)
        row.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self._strip.setWidget(make_frame(row))
        scroll_bar = self._strip.horizontalScrollBar()
        scroll_bar.rangeChanged.connect(lambda _, maximum: scroll_bar.setValue(maximum))
        buttons = (make_tool_button(action, with_text=False) for action in (clear, find_worst))
        tools = make_frame(make_column(*buttons, STRETCH, spacing=2))
        tools.setFixedWidth(TOOLS_WIDTH)
        self.setLayout(make_row(self._strip, tools, spacing=MARGIN, margin=MARGIN))
        # One pair in each turn of the event loop, so that a large cloud does not block the UI thread.
        self._drawing = QTimer(self, interval=10)
        self._drawing.timeout.connect(self._draw_next_pair)
        for pair in self.pairs:
            pair.clicked.connect(lambda index: views.focus_region(views.regions[index]))
            pair.removed.connect(views.remove_region)
            pair.zoomed.connect(views.zoom_region)
        views.changed.connect(self._refresh)
        self.hide()

    def is_settled(self) -> bool:
        return not self._drawing.isActive()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        count, titles = len(self._views.regions), [side.title for side in self._views.sides]
        self.setVisible(bool(count))
        gaps = 3 * MARGIN + TOOLS_WIDTH + PAIR_GAP * (count - 1) + INSET_GAP * count * (len(titles) - 1)
        width = (self.width() - gaps) // max(count * len(titles), 1)
        height = self.height() - 2 * MARGIN - SCROLL_BAR_HEIGHT * (width < MIN_INSET_WIDTH)
        self._inset_size = width, height = max(width, MIN_INSET_WIDTH), max(height, 1)
        self._views.set_region_aspect(width / height)
        for pair in self.pairs:
            pair.setVisible(pair.index < count)
            if pair.index < count:
                pair.arrange_insets(width, height, titles)
            else:
                pair.cache_key = None
        self._drawing.start()

    def _draw_next_pair(self) -> None:
        sides, style = self._views.sides, self._views.render_style
        width, height = (OVERSAMPLING * length for length in self._inset_size)
        for pair, region in zip(self.pairs, self._views.regions, strict=False):
            if pair.cache_key != (key := (region, sides, style, width, height)):
                pair.cache_key = key
                for side, picture in zip(sides, pair.pictures, strict=False):
                    picture.show_pixels(region.draw_image(side.layer, style, width, height) if side.layer else None)
                return
        self._drawing.stop()
