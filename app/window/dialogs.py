"""File choosers and the help box. They return at once, and call back on a choice."""

import html
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from viewpcgc.app.study.directory import CLOUD_SUFFIXES

MOUSE = {
    "Drag": "Turn",
    "Right or Shift drag": "Pan",
    "Wheel": "Zoom at the pointer",
    "Click": "Magnify a region",
    "Click a class": "Hide or show it",
    "Click a caption": "Choose the run on show",
}


def ask_clouds(
    parent: QWidget, title: str, directory: str, on_chosen: Callable[[list[Path]], None], *, many: bool
) -> None:
    patterns = " ".join(f"*{suffix}" for suffix in CLOUD_SUFFIXES)
    dialog = QFileDialog(parent, title, directory, f"Point clouds ({patterns});;All files (*)")
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles if many else QFileDialog.FileMode.ExistingFile)
    _open(dialog, on_chosen)


def ask_file(parent: QWidget, title: str, directory: str, kind: str, on_chosen: Callable[[Path], None]) -> None:
    dialog = QFileDialog(parent, title, directory, f"{kind};;All files (*)".lstrip(";"))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    _open(dialog, lambda paths: on_chosen(paths[0]))


def ask_directory(parent: QWidget, title: str, directory: str, on_chosen: Callable[[Path], None]) -> None:
    dialog = QFileDialog(parent, title, directory)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    _open(dialog, lambda paths: on_chosen(paths[0]))


def ask_output(
    parent: QWidget, title: str, proposal: Path, suffixes: Sequence[str], on_chosen: Callable[[Path], None]
) -> None:
    """The dialog adds the suffix itself, so that its overwrite question is about the right file."""
    filters = {f"{suffix[1:].upper()} (*{suffix})": suffix for suffix in dict.fromkeys((proposal.suffix, *suffixes))}
    dialog = QFileDialog(parent, title, str(proposal.parent), ";;".join(filters))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(proposal.suffix)
    dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(filters[name]))
    dialog.selectFile(proposal.name)
    _open(dialog, lambda paths: on_chosen(paths[0]))


def _open(dialog: QFileDialog, on_chosen: Callable[[list[Path]], None]) -> None:
    dialog.accepted.connect(lambda: on_chosen([Path(name) for name in dialog.selectedFiles()]))
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def show_help(parent: QWidget, actions: Sequence[QAction]) -> None:
    native = QKeySequence.SequenceFormat.NativeText
    keys = {action.shortcut().toString(native): action.text().replace("&", "").rstrip("…") for action in actions}
    cells = [
        f"<td align=right><b>{html.escape(key)}</b></td><td><nobr>{html.escape(text)}</nobr></td>"
        for key, text in (MOUSE | keys).items()
    ]
    height = -(-len(cells) // 2)
    rows = "".join(f"<tr>{''.join(cells[index::height])}</tr>" for index in range(height))
    show_text(parent, "Mouse and keys", f"<table cellpadding=3 style='white-space: nowrap'>{rows}</table>")


def show_text(parent: QWidget, title: str, markup: str) -> None:
    box = QMessageBox(QMessageBox.Icon.NoIcon, title, markup, QMessageBox.StandardButton.Close, parent)
    box.setTextFormat(Qt.TextFormat.RichText)
    box.finished.connect(box.deleteLater)
    box.open()


def show_about(parent: QWidget) -> None:
    show_text(
        parent,
        "About ViewPCGC",
        "<h3>ViewPCGC</h3><p>A visualiser and learned codec for point clouds.</p>"
        "<p>Free software under the GNU GPL, version 3 or later.</p>",
    )
