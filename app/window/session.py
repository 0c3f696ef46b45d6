"""What is open, what has been computed from it, and what is under way."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from viewpcgc.app.study import time_estimates
from viewpcgc.app.study.document import Document
from viewpcgc.app.study.history import RunHistory
from viewpcgc.app.study.model import Study, StudyCloud
from viewpcgc.app.study.runs import (
    SWEEP_ALPHAS,
    CodecOutput,
    Run,
    RunResult,
    complete_metrics,
    find_colour_errors,
    open_codec_output,
)
from viewpcgc.app.window import tasks
from viewpcgc.app.window.worker import Job, Worker
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Settings

if TYPE_CHECKING:
    from viewpcgc.codec.files.summary import CloudSummary

Runtime = Mapping[str, Any]


class Session(QObject):
    """`outcome` stands on the right, and on the left `beside`, or else the original.

    requested: the settings of the controls, or None if they cannot be used.
    waiting_seconds: how long those would take, while they wait to be asked for.
    """

    opened = Signal(bool)
    """A new document, and whether it was reached by stepping through a folder."""
    shown = Signal(RunResult)
    changed = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.document: Document | None = None
        self.study = Study()
        self.wants_colour_errors = False
        self._awaited: Job | None = None
        self.outcome: RunResult | None = None
        self.left_result: RunResult | None = None
        self.summary: CloudSummary | None = None
        self.requested: Settings | None = None
        self._history, self.waiting_seconds, self._thorough = RunHistory(StudyCloud("")), 0.0, False
        # Separate threads, so that neither a slow D2 nor a file holds up a new α.
        self.files, self.coder, self.checker = self.workers = tuple(Worker(self) for _ in range(3))
        for worker in self.workers:
            worker.changed.connect(self.changed)
            worker.failed.connect(self.failed)

    @property
    def job(self) -> Job | None:
        """The job to show progress for. Jobs with no name go unannounced."""
        return next((job for worker in self.workers if (job := worker.current) and job.name), None)

    @property
    def runs(self) -> list[Run]:
        return self._history.cloud.runs

    @property
    def study_cloud(self) -> StudyCloud | None:
        """The open document's entry in the study."""
        return self._history.cloud if self.document else None

    @property
    def shown_results(self) -> list[RunResult]:
        return [outcome for outcome in (self.left_result, self.outcome) if outcome]

    @property
    def is_compressing(self) -> bool:
        """Whether a newer result is about to replace the one shown."""
        return self._awaited is not None and self._awaited is self.coder.current

    @property
    def result(self) -> RunResult | None:
        """The outcome on show, if it is that of the controls."""
        return self.outcome if self.outcome and self.requested and self.outcome.run.settings == self.requested else None

    @property
    def is_stale(self) -> bool:
        return bool(self.is_compressing or (self.outcome and self.outcome.run.settings and not self.result))

    @property
    def measuring_seconds(self) -> float:
        """How long the remaining figures would take, while they wait to be asked for."""
        seconds = time_estimates.estimate_metrics_seconds(self.document) if self.document else 0
        return seconds if seconds > time_estimates.MAX_AUTOMATIC_SECONDS and not self._thorough else 0

    def open(self, paths: Sequence[Path | None], runtime: Runtime, *, stepping: bool = False) -> None:
        """Open one cloud, or two to compare. None is the sample. If it fails, the open document stays.

        Of a .vpc file and a cloud in another format, the cloud is the reference.
        """
        paths = sorted(paths, key=_is_compressed)

        def work(progress: Progress) -> tuple[Document, RunResult | None]:
            document = tasks.load_document(paths[0], runtime, scale_progress(progress, 0, 1 / len(paths)))
            if len(paths) == 1 or paths[1] is None:
                return document, None
            return document, open_codec_output(
                document, CodecOutput("", paths[1]), runtime, scale_progress(progress, 0.5, 1)
            )

        self.files.replace(Job("Opening", work, lambda loaded: self.set_document(*loaded, stepping=stepping)))

    def set_document(self, document: Document, outcome: RunResult | None = None, *, stepping: bool) -> None:
        self.coder.cancel()
        self.checker.cancel()
        self.document, self.outcome = document, outcome
        self.left_result = self.summary = self.requested = None
        self._history, self.waiting_seconds, self._thorough = RunHistory(self.study.add_cloud(document)), 0.0, False
        self.opened.emit(stepping)
        if outcome:
            self._show(outcome)

    def set_study(self, study: Study) -> None:
        self.study = study
        if self.document:
            self.set_document(self.document, stepping=False)

    def is_new_reference(self, path: Path) -> bool:
        """Return whether comparing with `path` opens it as the document, in place of the open .vpc file."""
        return bool(self.document and self.document.info) and not _is_compressed(path)

    def compare_with(self, path: Path, runtime: Runtime) -> None:
        def done(outcome: RunResult) -> None:
            self._drop_awaited()
            self._show(outcome)

        document = self.document
        if document and self.is_new_reference(path):
            self.open([path, document.path], runtime)
        elif document:
            work = partial(open_codec_output, document, CodecOutput("", path), runtime)
            self.files.replace(Job("Comparing", work, self._while_open(done)))

    def add_entries(self, entries: Sequence[CodecOutput], runtime: Runtime) -> None:
        """Another codec's runs join the plot. The result on show stays."""
        assert self.document is not None
        for entry in entries:
            work = partial(
                tasks.run_and_measure, self.document, partial(open_codec_output, self.document, entry, runtime)
            )
            self.files.submit(Job(f"Measuring {entry.path.name}", work, self._while_open(self._keep)))

    def remove_codec(self, codec: str) -> None:
        self.study.remove_codec(codec)
        self._history.discard_removed()
        if self.left_result and self.left_result.run.codec == codec:
            self.left_result = None
        if self.outcome and self.outcome.run.codec == codec:
            self.outcome = None
            self.compress(self.requested)
        self.changed.emit()

    def compress(self, settings: Settings | None, *, asked: bool = False) -> None:
        document = self.document
        if document is None or document.info or (self.is_compressing and settings == self.requested):
            return
        self.requested, self.waiting_seconds = settings, 0.0
        kept = settings and self._history.find_result(settings)
        like = self._history.find_same_geometry(settings) if settings else None
        seconds = time_estimates.estimate_compression_seconds(document, settings, self.runs) if settings else 0
        if settings and like and not (settings.size or settings.bpp):
            seconds = min(seconds, time_estimates.estimate_recolouring_seconds(document))
        self._drop_awaited()
        if kept:
            self._show(kept)
        elif settings is None or (seconds > time_estimates.MAX_AUTOMATIC_SECONDS and not asked):
            self.waiting_seconds = seconds
            self.changed.emit()
        else:
            work = partial(tasks.run_compression, document, settings, like)
            self._awaited = Job("Compressing", work, self._show, expected_seconds=seconds)
            self.coder.replace(self._awaited)
            self.checker.cancel()

    def sweep(self, settings: Settings) -> None:
        """Adds a run for each standard α. The result on show stays."""
        if (document := self.document) is None or (self.coder.current and not self.is_compressing):
            return
        seconds = time_estimates.estimate_compression_seconds(
            document, settings, self.runs
        ) + time_estimates.estimate_metrics_seconds(document)
        for alpha in SWEEP_ALPHAS:
            if (wanted := replace(settings, alpha=alpha)) not in (run.settings for run in self.runs):
                work = partial(tasks.run_and_measure, document, partial(tasks.run_compression, document, wanted, None))
                self.coder.submit(Job(f"Sweeping: α = {alpha:g}", work, self._keep, expected_seconds=seconds))

    def show_run(self, run: Run | None, runtime: Runtime, *, left: bool) -> None:
        """No run is the original, which stands only on the left."""

        def done(outcome: RunResult | None) -> None:
            if left:
                self.left_result = outcome
                if outcome:
                    self._keep(outcome)
                self.schedule_measurements()
            elif outcome:
                self._show(outcome)

        if not left:
            self._drop_awaited()
        if run is None or run in self._history.cached:
            done(self._history.cached[run] if run else None)
        else:
            self.files.submit(Job("Bringing a run back", self.make_result_loader(run, runtime), self._while_open(done)))

    def make_result_loader(self, run: Run, runtime: Runtime) -> Callable[[Progress], RunResult]:
        """The work that gives a run's points, which may have left the memory."""
        assert self.document is not None
        if kept := self._history.cached.get(run):
            return lambda _: kept
        return partial(tasks.recompute_result, self.document, run, runtime)

    def measure_in_full(self) -> None:
        self._thorough = True
        self.schedule_measurements()

    def schedule_measurements(self) -> None:
        """Starts on all that is still unknown, that on show first."""
        assert self.document is not None
        jobs, others = [], [outcome for outcome in self._history.cached.values() if outcome not in self.shown_results]
        if self.runs:
            jobs.append(Job("", tasks.load_bd_rate))
        for outcome in self.shown_results if self.wants_colour_errors else ():
            if outcome.has_colour and outcome.layer.colour_errors is None:
                jobs.append(Job("Comparing colours", partial(find_colour_errors, outcome)))
        for outcome in [] if self.measuring_seconds else self.shown_results[::-1] + others:
            run, seconds = outcome.run, time_estimates.estimate_metrics_seconds(self.document) / 2
            if not run.measured:
                jobs.append(
                    Job("Measuring", partial(complete_metrics, self.document, outcome), expected_seconds=seconds)
                )
            if outcome is self.outcome and run.settings and run.decode_seconds is None:
                jobs.append(Job("Checking the file", partial(tasks.check_file, outcome), expected_seconds=seconds))
                jobs.append(Job("", partial(tasks.build_networks, run.settings)))
        self.checker.cancel()
        for job in jobs:
            self.checker.submit(job)

    def schedule_summary(self) -> None:
        """Finds the source's summary, once."""

        def done(summary: CloudSummary) -> None:
            self.summary = summary

        if self.document and not self.summary and not (self.files.current and self.files.current.name == "Describing"):
            self.files.submit(
                Job("Describing", partial(tasks.summarise_document, self.document), self._while_open(done))
            )

    def cancel(self) -> None:
        for worker in self.workers:
            worker.cancel(writing_too=True)

    def close(self) -> None:
        for worker in self.workers:
            worker.cancel()
        for worker in self.workers:
            worker.close()

    def _drop_awaited(self) -> None:
        """A sweep goes on."""
        if self._awaited:
            self._awaited.cancelled = True

    def _while_open(self, done: Callable[[Any], None]) -> Callable[[Any], None]:
        """A result is dropped if another cloud has been opened since it was asked for."""
        document = self.document
        return lambda result: done(result) if self.document is document else None

    def _keep(self, outcome: RunResult) -> None:
        self._history.add(outcome, self.shown_results)
        self.changed.emit()

    def _show(self, outcome: RunResult) -> None:
        self.outcome = outcome
        self._history.cloud.settings = outcome.run.settings or self._history.cloud.settings
        self._keep(outcome)
        self.schedule_measurements()
        self.shown.emit(outcome)


def _is_compressed(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".vpc"
