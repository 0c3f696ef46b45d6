"""Long work, off the UI thread."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from viewpcgc.app.failures import format_error
from viewpcgc.codec.runtime.progress import Progress


class Cancelled(BaseException):
    """Raised through a job's progress callback. Not an Exception, so that nothing on the way swallows it."""


@dataclass(eq=False)
class Job:
    """`work` runs on the worker's thread, and `done` gets its result on the UI thread.

    A job that `writes` a file is not replaced by a newer one, and closing the window waits for it.
    """

    name: str
    work: Callable[[Progress], Any]
    done: Callable[[Any], None] = lambda _: None
    writes: bool = False
    expected_seconds: float = 0.0
    fraction: float = 0.0
    started: float | None = None
    cancelled: bool = False

    @property
    def seconds_left(self) -> float:
        """The estimate at first, and then more and more the pace so far."""
        if self.started is None:
            return self.expected_seconds
        spent = time.monotonic() - self.started
        if not self.expected_seconds:
            return spent * (1 / self.fraction - 1) if self.fraction > 0.05 and spent > 2 else 0.0
        expected = max(self.expected_seconds - spent, self.expected_seconds * (1 - self.fraction) / 4)
        # The pace so far, spent * (1 - share) / share, weighed by the share.
        return (1 - self.fraction) * (spent + expected) if self.fraction else expected


class Worker(QObject):
    """Runs jobs in order on one thread."""

    changed = Signal()
    failed = Signal(str)
    _ended = Signal(object, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="viewpcgc-window")
        self._jobs: list[Job] = []
        self._closed = False
        self._ended.connect(self._finish, Qt.ConnectionType.QueuedConnection)

    @property
    def current(self) -> Job | None:
        return next((job for job in self._jobs if not job.cancelled), None)

    @property
    def seconds_left(self) -> float:
        return sum(job.seconds_left for job in self._jobs if not job.cancelled)

    @property
    def is_idle(self) -> bool:
        """Unlike `current`, this waits for a cancelled job to notice."""
        return not self._jobs

    def submit(self, job: Job) -> None:
        if not self._closed:
            self._jobs.append(job)
            self._thread.submit(self._run, job)
            self.changed.emit()

    def replace(self, job: Job) -> None:
        """A newer request takes the place of those running and waiting."""
        self._cancel(writing_too=False)
        self.submit(job)

    def cancel(self, *, writing_too: bool = False) -> None:
        self._cancel(writing_too)
        self.changed.emit()

    def close(self) -> None:
        """Returns when the thread has ended."""
        self._closed = True
        self._cancel(writing_too=False)
        self._thread.shutdown()

    def _cancel(self, writing_too: bool) -> None:
        for job in self._jobs:
            job.cancelled |= writing_too or not job.writes

    def _run(self, job: Job) -> None:
        def progress(share: float) -> None:
            if job.cancelled:
                raise Cancelled
            job.fraction = share

        job.started = time.monotonic()
        try:
            progress(0.0)
            self._ended.emit(job, job.work(progress), None)
        except Cancelled:
            self._ended.emit(job, None, "")
        except Exception as error:
            self._ended.emit(job, None, f"{job.name or 'Preparing'} failed: {format_error(error)}")

    def _finish(self, job: Job, result: Any, failure: str | None) -> None:
        self._jobs.remove(job)
        if self._closed:
            return
        # A file that was written before the cancel was noticed is there, so it is announced.
        if failure is None and (job.writes or not job.cancelled):
            job.done(result)
        elif failure and not job.cancelled:
            self.failed.emit(failure)
        self.changed.emit()
