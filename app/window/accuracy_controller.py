"""Measures the accuracy report of the result on show, while the Errors tab is in front."""

from viewpcgc.app.accuracy import AccuracyReport, measure_accuracy
from viewpcgc.app.study.formatting import format_length
from viewpcgc.app.window.context import WindowContext
from viewpcgc.app.window.worker import Job
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime.progress import Progress


class AccuracyController:
    def __init__(self, context: WindowContext) -> None:
        self._context, self._session, self._panel = context, context.session, context.central.accuracy
        self.report: AccuracyReport | None = None
        self._request_key: object = None
        self._job: Job | None = None
        self._panel.tolerance_changed.connect(self.refresh)
        context.central.tabs.currentChanged.connect(self._retry_cancelled)
        context.central.quality.modes.chosen.connect(self._show_for_accuracy_mode)

    def refresh(self) -> None:
        document, result, panel = self._session.document, self._session.outcome, self._panel
        max_error = result.run.settings.max_error if result and result.run.settings else None
        panel.tolerance.setPlaceholderText(f"{max_error or 'such as 2 cm'}")
        typed = [field.text().strip().replace(",", ".") for field in (panel.tolerance, panel.vertical_tolerance)]
        tolerance, options = typed[0] or max_error, self._context.central.options.get_values()
        keywords = {"vertical_tolerance": typed[1] or None, "units": options["units"], "degrees": options["degrees"]}
        is_in_front = self._context.central.tabs.currentWidget() is panel
        key = (result.run, tolerance, keywords) if result and is_in_front else None
        if key == self._request_key:
            return
        self._request_key = key
        if self._job:
            self._job.cancelled = True
        self._show_report(None)
        if not (key and document and result):
            return

        def measure(_: Progress) -> AccuracyReport | str:
            try:
                return measure_accuracy(document.cloud, result.cloud, tolerance, **keywords)
            except SettingsError as error:
                return str(error).replace("with --units (units=)", "in Options")

        self._job = Job("Measuring the accuracy", measure, self._show_report)
        self._session.files.submit(self._job)

    def _retry_cancelled(self) -> None:
        self._request_key = None
        self.refresh()

    def _show_for_accuracy_mode(self, mode: str) -> None:
        if mode == "max_error":
            self._context.central.select_tab(self._panel)

    def _show_report(self, outcome: AccuracyReport | str | None) -> None:
        """Show a report, or the reason that there is none. None means that it is pending."""
        self.report = report = outcome if isinstance(outcome, AccuracyReport) else None
        self._context.commands.save_report.setEnabled(report is not None)
        is_z_up = abs(self._context.central.views.pose.up[2]) > 0.5
        names = ("Horizontal", "Vertical", "3D") if is_z_up else ("x and y", "z", "3D")
        if report is None:
            self._panel.show_rows([((name, "–", "–", "–"), None) for name in names], f"{outcome or ''}")
            return
        rows = []
        for name, errors in zip(names, report.components.values(), strict=True):
            lengths = (format_length(length, report.unit or "") for length in (errors.max, errors.rms, errors.p95))
            rows.append(((name, *lengths), errors.passed))
        self._panel.show_rows(rows)
