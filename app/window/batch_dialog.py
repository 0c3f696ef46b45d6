"""The Batch export dialog, on the same engine as `viewpcgc batch`."""

import json
import os
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from viewpcgc.app.batch import Advanced, BatchRequest, Event, Planned, Row, run_batch
from viewpcgc.app.study.formatting import format_number, format_psnr, format_size
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.app.window.worker import Job, Worker
from viewpcgc.codec.camera import Camera
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.common import make_button, make_column, make_label, make_row
from viewpcgc.widgets.panels.batch_form import BatchForm
from viewpcgc.widgets.panels.batch_table import BatchTable
from viewpcgc.widgets.panels.status import Banner

STATUS_LABELS = {"done": "Done", "skipped": "Already done", "failed": "Failed", "cancelled": "Cancelled"}


class BatchDialog(QDialog):
    """Not modal: the window stays usable, and a batch goes on while the dialog is closed."""

    status_changed = Signal(str)
    comparison_requested = Signal(Path, Path)
    """A finished job's source, and its output."""
    _reported = Signal(object)

    def __init__(self, parent: QWidget, preferences: Preferences) -> None:
        super().__init__(parent)
        self.setWindowTitle("Batch export")
        self._preferences, self._settings, self._stop = preferences, Settings(), threading.Event()
        self._follows_window = False
        self._comparisons: dict[int, tuple[Path, Path]] = {}
        self._sources: list[Path] = []
        self._started_output = Path()
        self.worker = Worker(self)
        self.compare_button = make_button("Compare with its source", "Or double-click a finished row")
        self.form, self.table, self.banner = BatchForm(), BatchTable(), Banner()
        self.summary, self.bar = make_label("", "muted", wrap=True), QProgressBar(textVisible=False)
        self.show_folder, self.cancel_button = (
            make_button("Show the folder"),
            make_button("Cancel", "Finished files stay"),
        )
        self.start_button = make_button("Start", "Files that an earlier run finished are skipped", "primary")
        foot = make_row(self.summary, self.compare_button, self.show_folder, self.cancel_button, self.start_button)
        foot.setStretchFactor(self.summary, 1)
        self.setLayout(make_column(self.form, self.banner, self.table, self.bar, foot, spacing=8, margin=12))
        self.resize(860, 620)

        form = self.form
        form.add_files.clicked.connect(lambda: dialogs.ask_clouds(self, "Add files", "", form.add_inputs, many=True))
        form.add_directory.clicked.connect(
            lambda: dialogs.ask_directory(self, "Add a folder", "", lambda path: form.add_inputs([path]))
        )
        form.browse.clicked.connect(
            lambda: dialogs.ask_directory(self, "Output folder", "", lambda path: form.output.setText(str(path)))
        )
        self.show_folder.clicked.connect(lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._output))))
        self.start_button.clicked.connect(self._start)
        self.cancel_button.clicked.connect(self._cancel)
        form.alphas.textChanged.connect(self._show_settings)
        self.table.itemActivated.connect(self._request_comparison)
        self.table.currentItemChanged.connect(self._show_state)
        self.compare_button.clicked.connect(self._request_comparison)
        self._reported.connect(self._show_event)
        self.worker.changed.connect(self._show_state)
        self.worker.failed.connect(self.banner.show_error)
        self._show_state()

    @property
    def _output(self) -> Path:
        return Path(self.form.output.text().strip()).expanduser().absolute()

    @property
    def has_last_batch(self) -> bool:
        return bool(self._preferences.get("batch", ""))

    def follow_settings(self, settings: Settings) -> None:
        """Take the window's new settings. A batch that has started keeps its own, so that it can resume."""
        if self._follows_window:
            self._set_settings(settings)

    def show_inputs(self, inputs: Sequence[Path], settings: Settings) -> None:
        if self.worker.is_idle:
            folder = inputs[0].absolute() if inputs[0].is_dir() else inputs[0].absolute().parent
            self._fill(inputs, folder.parent / f"{folder.name}_export", settings, "Start")
            self._follows_window = True
        self._bring_to_front()

    def show_last_batch(self) -> None:
        if self.worker.is_idle and (saved := self._preferences.get("batch", "")):
            last = json.loads(saved)
            camera = Camera(**{name: tuple(vector) for name, vector in last["settings"].pop("camera").items()})
            settings = Settings(camera=camera, **last["settings"])
            self._fill([Path(name) for name in last["inputs"]], Path(last["output"]), settings, "Resume")
            self._follows_window = False
            if _accepts_alphas(settings):
                self.form.alphas.setText(" ".join(f"{alpha:g}" for alpha in last["alphas"]))
            self.form.shared_grid.setChecked(last["shared_grid"])
            self.form.scheduler.setText(last["scheduler"] or "")
            for kind, box in self.form.outputs.items():
                box.setChecked(kind in last["outputs"])
        self._bring_to_front()

    def stop(self) -> None:
        self._stop.set()
        self.hide()

    def _bring_to_front(self) -> None:
        self.show()
        self.raise_()
        self.activateWindow()

    def _fill(self, inputs: Sequence[Path], output: Path, settings: Settings, verb: str) -> None:
        self.form.alphas.clear()
        self._set_settings(settings)
        self.form.sources.clear()
        self.form.add_inputs(inputs)
        self.form.output.setText(str(output))
        self.form.overwrite.setChecked(False)
        self.start_button.setText(verb)
        self._clear()

    def _set_settings(self, settings: Settings) -> None:
        self._settings = settings
        self.form.set_alphas_enabled(_accepts_alphas(settings))
        self._show_settings()

    def _show_settings(self) -> None:
        """Describe the request that Start would run."""
        try:
            text = _describe_request(BatchRequest((), Path(), self._settings, self.form.get_alphas()))
        except ValueError as error:
            text = str(error)
        self.form.settings.setText(text[0].upper() + text[1:] if text[0] != "α" else text)

    def _request_comparison(self) -> None:
        if paths := self._comparisons.get(self.table.currentIndex().row()):
            self.comparison_requested.emit(*paths)

    def _clear(self) -> None:
        self._comparisons = {}
        self.banner.hide()
        self.table.list_jobs([])
        self.summary.clear()
        self.bar.reset()

    def _build_request(self) -> BatchRequest:
        form = self.form
        if not form.get_inputs():
            raise ValueError("Inputs is empty: add a file or a folder.")
        if not form.output.text().strip():
            raise ValueError("Output folder is empty: choose one.")
        return BatchRequest(
            inputs=form.get_inputs(),
            output=self._output,
            settings=self._settings,
            alphas=form.get_alphas(),
            outputs=tuple(kind for kind, box in form.outputs.items() if box.isChecked()),
            shared_grid=form.shared_grid.isChecked(),
            overwrite=form.overwrite.isChecked(),
            scheduler=form.scheduler.text().strip() or None,
        )

    def _start(self) -> None:
        try:
            request = self._build_request()
        except ValueError as error:
            self.banner.show_error(str(error))
            return
        self._preferences.set("batch", json.dumps(asdict(request), default=str))
        self._clear()
        self._stop.clear()
        self._follows_window, self._started_output = False, request.output
        self.summary.setText("Listing the files…")
        self.worker.submit(
            Job("The batch", lambda _: run_batch(request, self._reported.emit, self._stop.is_set), self._show_summary)
        )

    def _cancel(self) -> None:
        self._stop.set()
        self.summary.setText("Stopping…")

    def _show_state(self) -> None:
        idle = self.worker.is_idle
        self.form.setEnabled(idle)
        self.start_button.setVisible(idle)
        self.cancel_button.setVisible(not idle)
        self.show_folder.setVisible(bool(self.table.rows))
        self.compare_button.setVisible(bool(self._comparisons))
        self.compare_button.setEnabled(self.table.currentIndex().row() in self._comparisons)
        if idle and not self.table.rows:
            self.summary.clear()

    def _show_event(self, event: Event) -> None:
        if isinstance(event, Planned):
            self._sources = [path.absolute() for path, _ in event.jobs]
            root = os.path.commonprefix([path.parent.parts for path, _ in event.jobs])
            self.table.list_jobs(
                [(str(Path(*path.parts[len(root) :])), f"{alpha:g}" if alpha else "") for path, alpha in event.jobs]
            )
            self.bar.setMaximum(max(len(event.jobs), 1))
            self.bar.setValue(0)
            if event.ignored:
                names = ", ".join(path.name for path in event.ignored[:4]) + "…" * (len(event.ignored) > 4)
                self.banner.show_notice(f"Not point clouds, and so left alone: {names}")
        elif isinstance(event, Advanced):
            self.table.show_progress(event.index, event.share)
        else:
            self.table.show_result(event.index, _format_cells(event.row), failed=event.row.status == "failed")
            outputs = [name for name in event.row.outputs if not name.endswith(".png")]
            if outputs and event.row.status in ("done", "skipped"):
                output = self._started_output / min(outputs, key=lambda name: not name.endswith(".vpc"))
                self._comparisons[event.index] = self._sources[event.index], output
                self._show_state()
            self.bar.setValue(self.bar.value() + (event.row.status != "cancelled"))
        if not self._stop.is_set():
            self.summary.setText(f"{self.bar.value()} of {len(self.table.rows)}")
            if self.isHidden():
                self.status_changed.emit(f"Batch export: {self.summary.text()}")

    def _show_summary(self, rows: list[Row]) -> None:
        counts: Counter[str] = Counter(row.status for row in rows)
        parts = [f"{counts[status]} {word.lower()}" for status, word in STATUS_LABELS.items() if status in counts]
        self.summary.setText(f"{', '.join(parts)}. The details are in report.csv.")
        self.start_button.setText("Resume" if counts["cancelled"] else "Start")
        self.show()


def _format_cells(row: Row) -> list[str]:
    return [
        format_number(row.alpha) if row.alpha else "" if row.bytes is None else "grid" if row.error_bound else "exact",
        STATUS_LABELS[row.status],
        "" if row.bytes is None else format_size(row.bytes),
        "" if row.bpp is None else format_number(row.bpp),
        "" if row.d1_psnr is None else format_psnr(row.d1_psnr),
        row.message.removeprefix(f"{row.input}: "),
    ]


def _accepts_alphas(settings: Settings) -> bool:
    """A list of α replaces an α or no rate. It must never replace Lossless, a target or an accuracy."""
    has_other_rate = settings.lossless or settings.size or settings.bpp or settings.psnr or settings.max_error
    return settings.alpha is not None or not has_other_rate


def _describe_request(request: BatchRequest) -> str:
    settings, parts = request.settings, []
    if request.alphas:
        settings = replace(settings, alpha=None)
        parts.append(f"α = {' and '.join(f'{alpha:g}' for alpha in dict.fromkeys(request.alphas))} (lossy)")
    elif not (settings.lossless or settings.asks_for_loss):
        parts.append("automatic, which the encoder chooses for each file")
    for field in fields(settings):
        value, name = getattr(settings, field.name), field.name.replace("_", " ").replace("alpha", "α")
        if value == field.default:
            continue
        if isinstance(value, Camera):
            parts.append("your virtual camera")
        elif isinstance(value, tuple):
            parts.append(f"{name} {' + '.join(value) or 'positions only'}")
        elif field.name == "size":
            parts.append(f"at most {format_size(value)} each")
        elif isinstance(value, bool):
            parts.append(name if value else f"no {name}")
        else:
            parts.append(f"{name} = {value:g}" if isinstance(value, float) else f"{name} = {value}")
    return ", ".join(parts)
