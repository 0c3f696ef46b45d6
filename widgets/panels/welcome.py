"""What the window shows before a cloud is open."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QPushButton, QWidget

from viewpcgc.widgets.common import STRETCH, ImageLabel, make_button, make_column, make_frame, make_label, make_row
from viewpcgc.widgets.theme import load_icon

PREVIEW_SIDE = 320
RECENT_SHOWN = 4


class Welcome(QWidget):
    recent_chosen = Signal(Path)

    def __init__(self, formats: str) -> None:
        super().__init__()
        logo = make_label()
        logo.setPixmap(load_icon("app").pixmap(40, 40))
        self.open_button = make_button("Open a file…", "Ctrl+O", "primary")
        self.sample_button = make_button("Try the sample", "A generated cloud")
        self.preview = ImageLabel(PREVIEW_SIDE)
        self.preview.show_pixels(None, "Generating the sample…")
        self._recent_title = make_label("Recent", "small")
        self.recent: list[QPushButton] = []
        self._recent_list = make_column(self._recent_title, spacing=0)
        words = make_column(
            make_row(logo, make_label("ViewPCGC", "headline"), STRETCH, spacing=12),
            make_label("Compress a point cloud, and see exactly what changed.", "muted"),
            STRETCH,
            make_label("Drop a point cloud here", "figure"),
            make_label(f"{formats}\nDrop two files to compare them.", "muted", wrap=True),
            make_row(self.open_button, self.sample_button, STRETCH, spacing=8),
            STRETCH,
            self._recent_list,
            spacing=10,
        )
        zone = make_frame(make_row(words, self.preview, spacing=40, margin=36), "dropzone")
        zone.setFixedWidth(820)
        self.setLayout(make_column(STRETCH, make_row(STRETCH, zone, STRETCH), STRETCH))

    def show_recent(self, paths: Sequence[Path]) -> None:
        while self.recent:
            self.recent.pop().deleteLater()
        for path in paths[:RECENT_SHOWN]:
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 320)
            entry = make_button(name.replace("&", "&&"), str(path), "link")
            entry.clicked.connect(partial(self._choose, path))
            self.recent.append(entry)
            self._recent_list.addWidget(entry)
        self._recent_title.setVisible(bool(paths))

    def _choose(self, path: Path, checked: bool = False) -> None:
        self.recent_chosen.emit(path)
