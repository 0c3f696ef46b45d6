"""Messages and progress, which never block the window."""

import time

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFrame, QProgressBar, QToolButton, QWidget

from viewpcgc.widgets.common import STRETCH, create_widget, make_label, make_row, make_tool_button
from viewpcgc.widgets.theme import load_icon

PROGRESS_STEPS = 1000
SILENT_SECONDS = 1.0
WIDEST_BANNER = 760


class Banner(QFrame):
    """Stays until it is dismissed or replaced."""

    def __init__(self) -> None:
        super().__init__()
        self.text = make_label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        dismiss = create_widget(QToolButton, icon=load_icon("close"), toolTip="Dismiss")
        dismiss.clicked.connect(self.hide)
        layout = make_row(self.text, dismiss)
        layout.setContentsMargins(12, 5, 6, 5)
        self.setLayout(layout)
        self.hide()

    def show_error(self, message: str) -> None:
        self._show(message, "error")

    def show_notice(self, message: str) -> None:
        self._show(message, "notice")

    def _show(self, message: str, style: str) -> None:
        self.text.setText(message)
        self.setObjectName(style)
        for widget in (self, self.text):
            widget.style().unpolish(widget)
            widget.style().polish(widget)
        self.show()


class FloatingBanner(Banner):
    """Lies over the top of another widget, so that nothing moves when it appears."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__()
        self.setParent(parent)
        self.hide()
        self._under = parent

    def float_over(self, widget: QWidget) -> None:
        self._under = widget
        widget.installEventFilter(self)
        self._place()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.Move):
            self._place()
        return False

    def _show(self, message: str, style: str) -> None:
        super()._show(message, style)
        self._place()
        self.raise_()

    def _place(self) -> None:
        parent, room = self.parentWidget(), self._under.width()
        assert parent is not None
        width = min(self.text.fontMetrics().horizontalAdvance(self.text.text()) + 64, room - 40, WIDEST_BANNER)
        corner = parent.mapFromGlobal(self._under.mapToGlobal(self._under.rect().topLeft()))
        self.setGeometry(corner.x() + (room - width) // 2, corner.y() + 42, width, self.heightForWidth(width))


class JobBar(QFrame):
    def __init__(self, cancel: QAction) -> None:
        super().__init__()
        self.text, self.time_left, self.hint = make_label(), make_label("", "muted"), make_label("", "small")
        self._since = 0.0
        self.hint.setIndent(8)
        self.bar = QProgressBar(textVisible=False, maximum=PROGRESS_STEPS)
        self.bar.setFixedWidth(140)
        self.setLayout(make_row(STRETCH, self.text, self.time_left, self.bar, make_tool_button(cancel), spacing=8))
        self.hide()

    def show_job(self, name: str, share: float, time_left: str) -> None:
        """No name means no job. One that has long reported nothing shows as busy.

        Not at once: on software OpenGL each step of that animation takes time from the job.
        """
        if name != self.text.text():
            self._since = time.monotonic()
        silent = share == 0 and time.monotonic() - self._since > SILENT_SECONDS
        self.setVisible(bool(name))
        self.text.setText(name)
        self.time_left.setText(time_left)
        self.bar.setMaximum(0 if silent else PROGRESS_STEPS)
        self.bar.setValue(round(share * PROGRESS_STEPS))
