"""The plot, other codecs' runs, and which two clouds stand side by side."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from viewpcgc.app.failures import format_error
from viewpcgc.app.study.curves import COLOUR_METRICS, METRICS, RATES, CodecCurve, PlotAxes, build_curves
from viewpcgc.app.study.entries import find_bitstream, make_codec_output
from viewpcgc.app.study.formatting import format_size
from viewpcgc.app.study.model import StudyCloud, is_on_curve
from viewpcgc.app.study.runs import OURS, Run
from viewpcgc.app.window import dialogs
from viewpcgc.app.window.context import WindowContext
from viewpcgc.widgets.panels.large_plot import LargePlot
from viewpcgc.widgets.panels.rate_plot import PlotLine, PlotPoint, RatePlot
from viewpcgc.widgets.panels.run_forms import CodecForm


class ComparisonController(QObject):
    """selected_cloud: the cloud of the large plot, where that is not the open one."""

    refreshed = Signal()

    def __init__(self, context: WindowContext) -> None:
        super().__init__(context.window)
        self._context, self._session, commands = context, context.session, context.commands
        self.axes = PlotAxes()
        self.selected_cloud: StudyCloud | None = None
        self._plotted_runs: dict[RatePlot, list[Run | None]] = {}
        self._drawn_state: object = None
        self._added_codec: str | None = None
        study_actions = commands.add_codec, commands.import_curves, commands.open_study, commands.save_study
        plot_actions = commands.sweep, commands.save_plot, commands.save_table
        self.large = LargePlot(context.window, METRICS, RATES, (*study_actions, commands.export_study), plot_actions)
        self.form = CodecForm(context.window)
        for plot in (context.central.plot, self.large.plot):
            plot.chosen.connect(partial(self._show_plotted_run, plot))
            plot.axes_chosen.connect(self._choose_axes)
        commands.enlarge.triggered.connect(self.enlarge)
        commands.compare.triggered.connect(self._ask_other)
        commands.add_codec.triggered.connect(self._ask_codec)
        for menu, left in ((commands.on_left, True), (commands.on_right, False)):
            menu.aboutToShow.connect(partial(self._list_runs, menu, left))
        commands.remove_codec.aboutToShow.connect(self._list_codecs)
        context.central.views.menu_requested.connect(
            lambda side, at: (commands.on_left, commands.on_right)[side].popup(at)
        )
        self.form.add_clouds.clicked.connect(self._ask_decoded)
        self.form.browse.clicked.connect(self._ask_compressed)
        self.form.add.clicked.connect(self._add_codec)

    @property
    def plotted_cloud(self) -> StudyCloud:
        return (self.large.isVisible() and self.selected_cloud) or self._session.study_cloud or StudyCloud("")

    @property
    def curves(self) -> list[CodecCurve]:
        return build_curves(self._session.study, self.plotted_cloud, self.axes)

    @property
    def dialog_parent(self) -> QWidget:
        return self.large if self.large.isActiveWindow() else self._context.window

    def select_cloud(self, cloud: StudyCloud | None) -> None:
        self.selected_cloud = cloud
        if self.large.isVisible():
            self.refresh()

    def enlarge(self) -> None:
        self.large.show()
        self.large.raise_()
        self._drawn_state = None
        self.refresh()

    def refresh(self) -> None:
        session, commands, study = self._session, self._context.commands, self._session.study
        for menu in (commands.on_left, commands.on_right):
            menu.setEnabled(bool(session.runs))
        commands.remove_codec.setEnabled(bool(study.list_codecs()))
        if first := next((run for run in session.runs if run.codec == self._added_codec), None):
            # A new codec must appear, also where its geometry's size is unknown.
            self._added_codec, self.axes = None, self.axes if first.geometry_bpp else PlotAxes(self.axes.metric, "bpp")
        state = (
            [(run, run.quality, run.measured, cloud.settings) for cloud in study.clouds for run in cloud.runs],
            [result.run for result in session.shown_results],
            (study.points, study.anchor, study.published, self.axes),
            (session.study_cloud, self.plotted_cloud, self.plotted_cloud.name, self.large.isVisible()),
        )
        if state == self._drawn_state:
            return
        self._drawn_state = state
        if session.study_cloud:
            self._draw_plot(self._context.central.plot, session.study_cloud)
        if self.large.isVisible():
            curves = self._draw_plot(self.large.plot, self.plotted_cloud)
            self.large.show_verdicts(
                [
                    (curve.name, curve.colour, _describe_curve(curve, study.anchor))
                    for curve in curves
                    if curve.sources or curve.curve
                ]
            )
        self.refreshed.emit()

    def show_run(self, run: Run | None, left: bool) -> None:
        """A ViewPCGC run on the right also restores its settings."""
        controls = self._context.controls
        if run and run.settings and not left:
            controls.show_settings(run.settings)
            self._session.compress(run.settings, asked=True)
        else:
            self._session.show_run(run, controls.runtime, left=left)

    def _show_plotted_run(self, plot: RatePlot, index: int) -> None:
        if run := self._plotted_runs[plot][index]:
            self.show_run(run, False)

    def _draw_plot(self, plot: RatePlot, cloud: StudyCloud) -> list[CodecCurve]:
        curves = build_curves(self._session.study, cloud, self.axes)
        shown = [result.run for result in self._session.shown_results]
        points, self._plotted_runs[plot] = [], []
        for curve in curves:
            for source in curve.sources:
                if position := self.axes.get_point(source):
                    on_curve = not isinstance(source, Run) or is_on_curve(source, cloud.settings)
                    run = source if isinstance(source, Run) and cloud is self._session.study_cloud else None
                    name = ", ".join(filter(None, (source.codec, source.label)))
                    points.append(PlotPoint(*position, name, curve.colour, on_curve, run in shown, run is not None))
                    self._plotted_runs[plot].append(run)
        lines = [
            PlotLine(curve.format_label() if curve.sources else curve.name, curve.colour, curve.role, curve.curve)
            for curve in curves
        ]
        plot.show_axes(self.axes.metric, self.axes.rate)
        plot.show_runs(points, lines, self._explain_omissions(curves))
        return curves

    def _explain_omissions(self, curves: Sequence[CodecCurve]) -> str:
        """Why runs are not on these axes, or a geometry-only codec has no BD-rate."""
        has_whole_files = any(curve.curve and not curve.geometry_only for curve in curves)
        omitted: dict[str, dict[str, None]] = {}
        for curve in curves:
            for source in curve.sources:
                if (not isinstance(source, Run) or source.measured) and not self.axes.get_point(source):
                    has_rate = self.axes.rate in source.values
                    missing = METRICS[self.axes.metric] if has_rate else f"{RATES[self.axes.rate].lower()} size"
                    omitted.setdefault(f"Not plotted, with no {missing}", {})[curve.name] = None
                elif self.axes.rate == "bpp" and curve.geometry_only and has_whole_files:
                    omitted.setdefault("Geometry only, so no whole-file BD-rate", {})[curve.name] = None
        return ". ".join(f"{cause}: {', '.join(codecs)}" for cause, codecs in omitted.items())

    def _choose_axes(self, metric: str, rate: str) -> None:
        """A colour metric selects the whole file's bits, until the user chooses otherwise."""
        if metric in COLOUR_METRICS and self.axes.metric not in COLOUR_METRICS:
            rate = "bpp"
        self.axes = PlotAxes(metric, rate)
        self.refresh()

    def _list_runs(self, menu: QMenu, left: bool) -> None:
        shown = self._session.left_result if left else self._session.outcome
        menu.clear()
        for run in [*[None] * left, *sort_runs(self._session.runs)]:
            size = f"\t{format_size(run.size)}" if run and run.size else ""
            action = menu.addAction((run.name.replace("&", "&&") if run else "Original") + size)
            action.triggered.connect(lambda _, run=run: self.show_run(run, left))
            action.setCheckable(True)
            action.setChecked(run is (shown and shown.run))

    def _list_codecs(self) -> None:
        menu = self._context.commands.remove_codec
        menu.clear()
        for codec in self._session.study.list_codecs():
            menu.addAction(codec.replace("&", "&&"), partial(self._session.remove_codec, codec))

    def _ask_other(self) -> None:
        context = self._context

        def chosen(paths: list[Path]) -> None:
            context.banner.hide()
            compare = partial(self._session.compare_with, paths[0], context.controls.runtime)
            if self._session.is_new_reference(paths[0]):
                context.confirm_leave_sequence(compare)
            else:
                compare()

        dialogs.ask_clouds(context.window, "Compare with", context.start_directory, chosen, many=False)

    def _ask_codec(self) -> None:
        self.form.name.clear()
        self.form.table.setRowCount(0)
        self.form.banner.hide()
        self.form.open()
        self.form.name.setFocus()

    def _ask_decoded(self) -> None:
        def chosen(paths: list[Path]) -> None:
            for path in paths:
                stream = None if path.suffix.lower() == ".vpc" else find_bitstream(path)
                self.form.add_row(path, stream.name if stream else "")
            self.form.name.setText(self.form.name.text() or paths[0].parent.name)

        dialogs.ask_clouds(
            self.form, "Another codec's decoded clouds", self._context.start_directory, chosen, many=True
        )

    def _ask_compressed(self) -> None:
        line = self.form.table.currentRow()
        cell, directory = self.form.get_cell(line, 1), str(self.form.get_rows()[line][0].parent)
        dialogs.ask_file(self.form, "The compressed file", directory, "", lambda path: cell.setText(str(path)))

    def _add_codec(self) -> None:
        codec, lines = self.form.name.text().strip(), self.form.get_rows()
        try:
            if not lines:
                raise ValueError("Add at least one decoded cloud.")
            if codec in ("", OURS):
                raise ValueError(f"The codec needs a name other than {codec!r}.")
            entries = [make_codec_output(codec, path, whole, part, path.parent) for path, whole, part in lines]
        except (ValueError, OSError) as error:
            self.form.banner.show_error(format_error(error))
            return
        self.form.accept()
        self._added_codec = codec
        self._context.central.select_tab(self._context.central.plot)
        self._session.add_entries(entries, self._context.controls.runtime)


def _describe_curve(curve: CodecCurve, anchor: str | None) -> str:
    if (rate := curve.bd_rate) is None:
        return "The anchor" * (curve.name == anchor)
    if rate.reason:
        return f"No BD-rate: {rate.reason}"
    change = rate.format_change()
    return f"needs {change} than {anchor}" if anchor else f"{rate.codec} needs {change}"


def sort_runs(runs: Sequence[Run]) -> list[Run]:
    """Codec by codec with ours last, as papers have it, and each by size."""
    codecs = list(dict.fromkeys(run.codec for run in runs))
    return sorted(runs, key=lambda run: (run.settings is not None, codecs.index(run.codec), run.size or 0))
