"""The values of a picked point, or the distance between two."""

import html
from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QLabel

from viewpcgc.widgets.common import create_widget, make_column, make_scroll_area

HEIGHT = 66


class MeasurePanel(QFrame):
    """Lies beneath the views at a fixed height, so that it covers no point and a new reading moves nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.items: dict[str, str] = {}
        self._label = create_widget(QLabel, textFormat=Qt.TextFormat.RichText, wordWrap=True, minimumWidth=1)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = make_column(make_scroll_area(self._label))
        layout.setContentsMargins(12, 4, 6, 4)
        self.setLayout(layout)
        self.setFixedHeight(HEIGHT)
        self.hide()

    def show_items(self, items: Sequence[tuple[str, str]]) -> None:
        self.items = dict(items)
        cells = (
            f"<nobr><span style='color: #7f8a9b'>{html.escape(name)}</span> {html.escape(value)}</nobr>"
            for name, value in items
        )
        self._label.setText("&nbsp;&nbsp;&nbsp;&nbsp; ".join(cells))
