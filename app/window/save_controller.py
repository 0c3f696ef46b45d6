"""Saving what the window shows. Each save takes the state of the moment it was asked for."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from pathlib import Path

from viewpcgc.app.accuracy import REPORT_SUFFIXES, write_accuracy_report
from viewpcgc.app.figure.camera_state import write_camera_state
from viewpcgc.app.figure.export import draw_figure
from viewpcgc.app.figure.panels import FIGURE_SUFFIXES, check_figure_path
from viewpcgc.app.study.document import Document
from viewpcgc.app.study.formatting import format_size
from viewpcgc.app.study.runs import Run
from viewpcgc.app.study.tables import write_points
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.accuracy_controller import AccuracyController
from viewpcgc.app.window.comparison_controller import ComparisonController, sort_runs
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.display_controller import DisplayController
from viewpcgc.app.window.worker import Job
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files import WRITE_SUFFIXES, check_output_format, write_cloud
from viewpcgc.codec.files.atomic import create_atomic_path, write_atomically
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.widgets.panels.run_forms import ColumnsForm

Writer = Callable[[Path, Progress], list[str] | None]
"""Returns what the file left out."""


class SaveController:
    def __init__(
        self,
        context: WindowContext,
        display: DisplayController,
        comparison: ComparisonController,
        accuracy: AccuracyController,
    ) -> None:
        self._context, self._session, self._display, self._comparison = context, context.session, display, comparison
        context.commands.save.triggered.connect(self._save_compressed)
        context.commands.export.triggered.connect(self._save_reconstruction)
        context.commands.save_crop.triggered.connect(self._save_crop)
        context.commands.save_camera_image.triggered.connect(self._save_camera_image)
        self._accuracy = accuracy
        context.commands.save_report.triggered.connect(self._save_report)
        context.commands.figure.triggered.connect(self._choose_columns)
        context.commands.save_viewpoint.triggered.connect(self._save_viewpoint)
        context.commands.save_plot.triggered.connect(self._save_plot)
        context.commands.save_table.triggered.connect(self._save_table)

    @property
    def _document(self) -> Document:
        assert self._session.document is not None
        return self._session.document

    def _save_compressed(self) -> None:
        assert self._session.outcome is not None and self._session.outcome.compressed is not None
        data = self._session.outcome.compressed.data
        self._save_bytes("Save the compressed file", ".vpc", data)

    def _save_reconstruction(self) -> None:
        cloud = (self._session.outcome or self._document).cloud
        self._save_points("Save the reconstruction", "_decoded", lambda: cloud)

    def _save_crop(self) -> None:
        document, point_filter = self._document, self._context.central.views.render_style.point_filter
        self._save_points(
            "Save the cropped points",
            "_crop",
            lambda: document.cloud.select_rows(point_filter.compute_mask(document.layer)),
        )

    def _save_points(self, title: str, stem_ending: str, get_cloud: Callable[[], PointCloud]) -> None:
        def write(path: Path, progress: Progress) -> list[str]:
            check_output_format(path)
            with create_atomic_path(path) as draft:
                left_out = write_cloud(draft, get_cloud())
                progress(0.9)
            return left_out

        metadata = self._document.cloud.metadata
        suffix = ".laz" if "las" in metadata else ".e57" if "scans" in metadata else ".ply"
        self._ask(title, stem_ending + suffix, WRITE_SUFFIXES, write)

    def _save_report(self) -> None:
        report, result = self._accuracy.report, self._session.outcome
        assert report is not None and result is not None
        names = self._document.name, result.run.name
        self._ask(
            "Save the accuracy report",
            "_accuracy.txt",
            REPORT_SUFFIXES,
            lambda path, _: write_accuracy_report(path, report, *names),
        )

    def _save_camera_image(self) -> None:
        self._save_bytes("Save the camera image", "_camera.png", self._context.central.camera.images.encode_png())

    def _save_bytes(self, title: str, ending: str, data: bytes) -> None:
        suffix = ending[ending.rindex(".") :]

        def write(path: Path, _: Progress) -> None:
            if path.suffix.lower() != suffix:
                raise ValueError(f"{path}: the name must end in {suffix}")
            write_atomically(path, data)

        self._ask(title, ending, (), write)

    def _choose_columns(self) -> None:
        runs, shown = sort_runs(self._session.runs), [outcome.run for outcome in self._session.shown_results]
        if len(runs) < 2:
            self._save_figure([(run.name, run) for run in runs])
            return
        lines = [(run.name, format_size(run.size) if run.size else "", run in shown) for run in runs]
        form = ColumnsForm(self._context.window, lines)
        form.accepted.connect(lambda: self._save_figure([(label, runs[index]) for index, label in form.get_columns()]))
        form.open()

    def _save_figure(self, runs: Sequence[tuple[str, Run]]) -> None:
        document, state, controls = self._document, self._display.get_camera_state(), self._context.controls
        unit, fetches = controls.unit, [self._session.make_result_loader(run, controls.runtime) for _, run in runs]

        def write(path: Path, progress: Progress) -> None:
            check_figure_path(path)
            columns = [
                (label, fetch(scale_progress(progress, 0, 0))) for (label, _), fetch in zip(runs, fetches, strict=True)
            ]
            title = "" if runs and not runs[0][1].codec else document.name
            draw_figure(path, title, document, columns, state, unit, progress)

        self._ask("Save the figure", "_figure.png", FIGURE_SUFFIXES, write)

    def _save_plot(self) -> None:
        title, series, axes = self._comparison.plotted_cloud.name, self._comparison.curves, self._comparison.axes

        def write(path: Path, progress: Progress) -> None:
            from viewpcgc.app.figure.plot import write_plot

            write_plot(path, title, series, axes, progress)

        self._ask("Save the plot", f"_{axes.metric}.png", FIGURE_SUFFIXES, write)

    def _save_table(self) -> None:
        study, clouds = deepcopy((self._session.study, [self._comparison.plotted_cloud]))
        self._ask("Save the plot's numbers", "_runs.csv", (), lambda path, _: write_points(path, study, clouds))

    def _save_viewpoint(self) -> None:
        state = self._display.get_camera_state()
        self._ask("Save the viewpoint", "_viewpoint.json", (), lambda path, _: write_camera_state(path, state))

    def _ask(self, title: str, ending: str, suffixes: Sequence[str], write: Writer) -> None:
        document, context = self._document, self._context
        sources = [path for path in (document.source_path, *(run.path for run in self._session.runs)) if path]

        def work(path: Path, progress: Progress) -> tuple[str, list[str] | None]:
            if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
                raise ValueError(f"{path}: is open here, and sources are never overwritten")
            left_out = write(path, progress)
            return f"Saved {path} ({format_size(path.stat().st_size)}).", left_out

        def done(result: tuple[str, list[str] | None]) -> None:
            saved, left_out = result
            if left_out:
                context.banner.show_notice(f"{saved} Left out: {'; '.join(left_out)}.")
            else:
                context.show_status(saved)

        def chosen(path: Path) -> None:
            context.banner.hide()
            job = Job("Saving", lambda progress: work(path, progress), done, writes=True)
            self._session.files.submit(job)

        stem = (document.source_path.stem if document.source_path else "sample") + "_crop" * bool(document.parent)
        proposal = Path(context.start_directory) / f"{stem}{ending}"
        dialogs.ask_output(self._comparison.dialog_parent, title, proposal, suffixes, chosen)
