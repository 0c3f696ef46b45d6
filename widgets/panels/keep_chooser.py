"""Which of a cloud's fields go into the file."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QPushButton, QSizePolicy, QWidgetAction

from viewpcgc.widgets.common import make_button, make_column, make_frame, make_row

MAX_ROWS = 16
CHECKED, UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class KeepChooser(QPushButton):
    """Its list stays open for several ticks, and reports them when it closes."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("chooser")
        self.setToolTip("The fields that go into the file")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.list, self.all, self.none = QListWidget(), make_button("All"), make_button("None")
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self.popup = QMenu(self)
        holder = QWidgetAction(self.popup)
        holder.setDefaultWidget(make_frame(make_column(self.list, make_row(self.all, self.none), margin=4)))
        self.popup.addAction(holder)
        self.setMenu(self.popup)
        self._shown: tuple[str, ...] = ()
        self.list.itemClicked.connect(self._toggle)
        self.all.clicked.connect(lambda: self._tick(self._names()))
        self.none.clicked.connect(lambda: self._tick(()))
        self.popup.aboutToShow.connect(self._fit)
        self.popup.aboutToHide.connect(self._close)

    def get_kept_fields(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self._items() if item.checkState() == CHECKED)

    def show_fields(self, names: Sequence[str], kept: Collection[str]) -> None:
        if self.popup.isVisible():
            return
        if list(names) != self._names():
            self.list.clear()
            self.list.addItems(names)
            for item in self._items():
                item.setFlags(Qt.ItemFlag.ItemIsEnabled)
        self._tick(kept)
        self._shown = ticked = self.get_kept_fields()
        words = ", ".join(ticked) if len(ticked) < 3 else f"{len(ticked)} of {len(names)} fields"
        words = "Every field" if len(ticked) == len(names) else words or "Positions only"
        self.setText(f" {words.replace('&', '&&')}  ▾")

    def _items(self) -> list[QListWidgetItem]:
        return [self.list.item(index) for index in range(self.list.count())]

    def _names(self) -> list[str]:
        return [item.text() for item in self._items()]

    def _tick(self, names: Collection[str]) -> None:
        for item in self._items():
            item.setCheckState(CHECKED if item.text() in names else UNCHECKED)

    def _toggle(self, item: QListWidgetItem) -> None:
        item.setCheckState(UNCHECKED if item.checkState() == CHECKED else CHECKED)

    def _fit(self) -> None:
        self.list.ensurePolished()
        self.list.setFixedHeight(min(self.list.count(), MAX_ROWS) * self.list.sizeHintForRow(0) + 4)

    def _close(self) -> None:
        if self.get_kept_fields() != self._shown:
            self._shown = self.get_kept_fields()
            self.changed.emit()
