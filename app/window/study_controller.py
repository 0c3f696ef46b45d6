"""The study's commands: open, save, import curves, export results, and its anchor and table."""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer

from viewpcgc.app.failures import format_error
from viewpcgc.app.study.curves import list_stored_codecs
from viewpcgc.app.study.model import Study, StudyCloud
from viewpcgc.app.study.runs import OURS, CodecOutput, Run, complete_metrics, open_codec_output
from viewpcgc.app.study.study_file import STUDY_SUFFIX, read_study, write_study
from viewpcgc.app.study.tables import BD_COLUMNS, LEGEND, build_bd_table
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.comparison_controller import ComparisonController
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.session import Runtime
from viewpcgc.app.window.worker import Job
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.panels.large_plot import TableRow, fill_combo_box

NO_ANCHOR = f"{OURS} against each codec"
EMPTY_TABLE = "A BD-rate needs two rate points of each of two codecs. Use Sweep, then add a codec or import curves."


class StudyController:
    def __init__(self, context: WindowContext, comparison: ComparisonController) -> None:
        self._context, self._session, self._comparison = context, context.session, comparison
        self._dialog = dialog = comparison.large
        self._path: Path | None = None
        self._saved_results: set[str] = set()
        self._clouds: list[StudyCloud] = []
        self._opening: StudyCloud | None = None
        commands = context.commands
        context.guard.register("study", self._describe_unsaved)
        commands.new_study.triggered.connect(lambda: self._confirm_replace(Study(), None))
        commands.open_study.triggered.connect(self._ask_study)
        commands.save_study.triggered.connect(self._ask_save)
        commands.import_curves.triggered.connect(self._ask_curves)
        commands.export_study.triggered.connect(self._ask_export)
        dialog.anchor_box.activated.connect(self._choose_anchor)
        dialog.cloud_box.activated.connect(lambda index: self._select_cloud(self._clouds[index]))
        dialog.published.clicked.connect(self._set_published)
        dialog.tabs.currentChanged.connect(self._refresh)
        comparison.refreshed.connect(self._refresh)
        self._session.opened.connect(self._restore_settings)
        self._refresh()

    def open_file(self, path: Path) -> None:
        try:
            study = read_study(path)
        except (ValueError, OSError) as error:
            self._show_error(error)
        else:
            self._confirm_replace(study, path)

    def _replace(self, study: Study, path: Path | None) -> None:
        self._session.set_study(study)
        self._path, self._saved_results = path, self._list_added_results()
        self._comparison.select_cloud(None)
        if path:
            self._context.preferences.add_recent(path)
            self._comparison.enlarge()
            if clouds := study.list_clouds():
                self._select_cloud(self._session.study_cloud if self._session.study_cloud in clouds else clouds[0])

    def _list_added_results(self) -> set[str]:
        study = self._session.study
        runs = (run for cloud in study.clouds for run in cloud.runs if run.codec and run.path)
        return {f"{run.codec} {run.path}" for run in runs} | set(map(repr, study.points))

    def _describe_unsaved(self) -> str:
        count = len(self._list_added_results() - self._saved_results)
        return f"The study has {count} unsaved rate point{'s' * (count > 1)} of other codecs." if count else ""

    def _confirm_replace(self, study: Study, path: Path | None) -> None:
        self._context.guard.confirm_discard(partial(self._replace, study, path), "study", "sequence")

    def _select_cloud(self, cloud: StudyCloud) -> None:
        """Plots `cloud` at once, and opens its file if there is one."""
        self._comparison.select_cloud(cloud)
        self._dialog.banner.hide()
        if cloud is self._session.study_cloud or not cloud.fingerprint:
            return
        if cloud.path and not cloud.path.is_file():
            self._dialog.banner.show_notice(f"{cloud.path} is missing. Open it where it is now to see its runs in 3D.")
            return

        def open_cloud() -> None:
            self._opening = cloud
            self._session.open([cloud.path], self._context.controls.runtime)

        self._context.confirm_leave_sequence(open_cloud)

    def _restore_settings(self) -> None:
        """A cloud that the study opens gets the settings of its curve, once the window has reset the controls."""
        cloud, self._opening = self._opening, None
        self._comparison.select_cloud(None)
        if cloud and self._session.document and self._session.document.path != cloud.path:
            return
        if cloud and cloud is not self._session.study_cloud:
            self._dialog.banner.show_notice(f"{cloud.path} has changed since the study measured it, so it has no runs.")
        elif cloud and cloud.settings:
            runtime = self._context.controls.runtime
            settings = replace(cloud.settings, device=runtime["device"], engine=runtime["engine"])
            QTimer.singleShot(0, self._context.window, partial(self._apply_settings, settings))

    def _apply_settings(self, settings: Settings) -> None:
        self._context.controls.show_settings(settings)
        self._session.compress(settings)

    def _choose_anchor(self, index: int) -> None:
        self._session.study.anchor = self._dialog.anchor_box.itemText(index) if index else None
        self._comparison.refresh()

    def _set_published(self, checked: bool) -> None:
        self._session.study.published = checked
        self._comparison.refresh()

    def _refresh(self) -> None:
        study, dialog, commands = self._session.study, self._dialog, self._context.commands
        compared = study.list_clouds()
        for action in (commands.save_study, commands.export_study):
            action.setEnabled(bool(compared))
        if not dialog.isVisible():
            return
        plotted = self._comparison.selected_cloud or self._session.study_cloud
        self._clouds = compared + [plotted] if plotted and plotted not in compared else compared
        fill_combo_box(
            dialog.cloud_box, [cloud.name for cloud in self._clouds], self._clouds.index(plotted) if plotted else -1
        )
        stored = [name for cloud in self._clouds for name in list_stored_codecs(cloud)]
        anchors = list(dict.fromkeys([OURS, *study.list_codecs(), *stored, *filter(None, [study.anchor])]))
        fill_combo_box(dialog.anchor_box, [NO_ANCHOR, *anchors], anchors.index(study.anchor) + 1 if study.anchor else 0)
        dialog.published.setChecked(study.published)
        dialog.published.setVisible(bool(stored))
        dialog.setWindowTitle(f"{self._path.name} – Study" if self._path else "Study")
        if dialog.table.isVisible():
            table = build_bd_table(study)
            rows = [
                TableRow(
                    row.get_labels(),
                    [(rate.format_percent(), rate.format_sentence()) for rate in map(row.get_rate, table.columns)],
                    row.cloud is None,
                )
                for row in table.rows
            ]
            note = f"{LEGEND} Point at a cell for its meaning." if table.columns else EMPTY_TABLE
            dialog.show_table([BD_COLUMNS[axes] for axes in table.columns], rows, note)

    def _ask_study(self) -> None:
        parent, directory = self._comparison.dialog_parent, self._context.start_directory
        dialogs.ask_file(parent, "Open a study", directory, f"Studies (*{STUDY_SUFFIX})", self.open_file)

    def _ask_save(self) -> None:
        def save(path: Path) -> None:
            try:
                write_study(path, self._session.study)
            except (ValueError, OSError) as error:
                self._show_error(error)
                return
            self._path, self._saved_results = path, self._list_added_results()
            self._context.preferences.add_recent(path)
            self._context.show_status(f"Saved {path}.")
            self._refresh()

        proposal = self._path or Path(self._context.start_directory) / f"study{STUDY_SUFFIX}"
        dialogs.ask_output(self._comparison.dialog_parent, "Save the study", proposal, (), save)

    def _ask_curves(self) -> None:
        parent, directory = self._comparison.dialog_parent, self._context.start_directory
        dialogs.ask_file(parent, "Import curves", directory, "Tables (*.csv *.tsv *.txt)", self._import_curves)

    def _import_curves(self, path: Path) -> None:
        session = self._session
        try:
            outputs = session.study.import_curves(path, session.study_cloud)
        except (ValueError, OSError) as error:
            self._show_error(error)
            return
        self._dialog.banner.hide()
        for cloud, output in outputs:
            work = partial(self._measure_output, cloud, output, self._context.controls.runtime)
            session.files.submit(Job(f"Measuring {output.path.name}", work, cloud.add_run))
        if session.study_cloud is None:
            self._comparison.select_cloud(next(iter(session.study.list_clouds()), None))
        self._comparison.enlarge()

    @staticmethod
    def _measure_output(cloud: StudyCloud, output: CodecOutput, runtime: Runtime, progress: Progress) -> Run:
        document = cloud.open_document(runtime)
        return complete_metrics(document, open_codec_output(document, output, runtime, ignore_progress), progress).run

    def _ask_export(self) -> None:
        def export(directory: Path) -> None:
            study = deepcopy(self._session.study)

            def work(progress: Progress) -> int:
                from viewpcgc.app.figure.study_report import write_report

                return len(write_report(directory, study, ".png", progress, overwrite=False))

            def done(file_count: int) -> None:
                self._context.show_status(f"Saved {file_count} files in {directory}.")

            self._session.files.submit(Job("Exporting the study", work, done, writes=True))

        parent, directory = self._comparison.dialog_parent, self._context.start_directory
        dialogs.ask_directory(parent, "A directory for the tables and plots", directory, export)

    def _show_error(self, error: Exception) -> None:
        (self._dialog.banner if self._dialog.isVisible() else self._context.banner).show_error(format_error(error))
