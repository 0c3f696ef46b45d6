"""Plans a batch, feeds its jobs to a pool, and keeps the journal and the report."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from viewpcgc import codec
from viewpcgc.app.batch.discovery import Source, discover_sources
from viewpcgc.app.batch.journal import Journal, hash_weights
from viewpcgc.app.batch.naming import Job, name_jobs
from viewpcgc.app.batch.report import is_report, write_report
from viewpcgc.app.batch.request import REPORT_NAME, Advanced, BatchRequest, Event, Finished, Planned, Row
from viewpcgc.app.batch.task import Task, TaskResult, run_task
from viewpcgc.app.failures import format_error
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.runtime.cluster import ClusterPool
from viewpcgc.codec.runtime.pools import REPORT_SECONDS, WORKER_KILLED, Pool, create_local_pool


class Batch:
    def __init__(self, request: BatchRequest, on_event: Callable[[Event], None], cancelled: Callable[[], bool]) -> None:
        self._request, self._on_event, self._cancelled = request, on_event, cancelled
        self._journal = Journal(request.output)
        self._report = request.output / REPORT_NAME
        self._weights = hash_weights(request.settings)
        self._sources, self._ignored = self._find_sources()
        self._jobs = name_jobs(self._sources, request)
        self._rows: dict[int, Row] = {}

    def run(self) -> list[Row]:
        request = self._request
        self._check_report()
        pool = ClusterPool(request.scheduler) if request.scheduler else create_local_pool(request.jobs, len(self._jobs))
        with closing(pool):
            request.output.mkdir(parents=True, exist_ok=True)
            self._on_event(Planned(tuple((job.source.path, job.alpha) for job in self._jobs), self._ignored))
            if request.shared_grid:
                self._share_grid()
            try:
                self._feed(pool)
            except BaseException:
                pool.stop()
                raise
        rows = [self._rows[index] for index in range(len(self._jobs))]
        write_report(self._report, rows)
        return rows

    def _find_sources(self) -> tuple[list[Source], tuple[Path, ...]]:
        inputs = self._request.inputs
        found, ignored = discover_sources(inputs, self._request.output)
        products = self._journal.find_outputs({source.path.resolve() for source in found})
        sources = [source for source in found if source.path in inputs or source.path.resolve() not in products]
        if not any(source.path.exists() for source in sources):
            cause = "holds no point cloud or .vpc file" if any(map(Path.exists, inputs)) else "no such file or folder"
            raise CloudError(f"{', '.join(map(str, inputs))}: {cause}")
        return sources, tuple(ignored)

    def _check_report(self) -> None:
        if self._report.resolve() in {source.path.resolve() for source in self._sources}:
            raise FileExistsError(f"{self._report}: is an input, where the report would go; choose another folder")
        if self._report.exists() and not is_report(self._report) and not self._request.overwrite:
            raise FileExistsError(f"{self._report}: is not a batch's report; overwrite it (-f) or move it")

    def _share_grid(self) -> None:
        clouds, settings = self._readable_clouds(), self._request.settings
        if (first := next(clouds, None)) is not None:
            grid = codec.shared_grid(chain([first], clouds), settings)
            self._request = replace(self._request, settings=replace(settings, grid=grid, voxel_size=None, bits=None))

    def _readable_clouds(self) -> Iterator[codec.PointCloud]:
        """A file that cannot be read fails later, in its own row."""
        for source in self._sources:
            if not source.is_coded and not self._cancelled():
                with suppress(ValueError, OSError):
                    yield read_cloud(source.path, self._request.columns)

    def _feed(self, pool: Pool) -> None:
        waiting = deque(range(len(self._jobs)))
        running: dict[Future[TaskResult], int] = {}
        while waiting or running:
            if self._cancelled():
                pool.stop()
                while waiting:
                    self._finish(waiting.popleft(), TaskResult("cancelled"))
            for _ in range(min(len(waiting), pool.get_capacity() - len(running))):
                index = waiting.popleft()
                running[pool.submit(index, partial(run_task, self._task(self._jobs[index])))] = index
            finished, _ = wait(running, REPORT_SECONDS, FIRST_COMPLETED)
            for index, share in pool.drain_progress():
                if index not in self._rows:
                    self._on_event(Advanced(index, share))
            for future in finished:
                index = running.pop(future)
                self._finish(index, _outcome(future, self._jobs[index]))

    def _task(self, job: Job) -> Task:
        request, known = self._request, self._journal.entries
        settings = request.get_settings(job.alpha)
        return Task(
            job=job,
            source=job.source.path.absolute(),
            output_directory=request.output.absolute(),
            settings=replace(settings, model=settings.model and Path(settings.model).absolute()),
            weights=self._weights,
            journal_entries={name: known[name] for name in job.outputs.values() if name in known},
            overwrite=request.overwrite,
            columns=request.columns,
        )

    def _finish(self, index: int, outcome: TaskResult) -> None:
        job = self._jobs[index]
        for receipt in outcome.journal_entries:
            self._journal.append_entry(receipt)
        outputs = tuple(job.outputs.values()) if outcome.status in ("done", "skipped") else ()
        row = replace(Row(str(job.source.path), job.alpha, outcome.status, outputs), **outcome.metrics)
        self._rows[index] = row if job.alpha is None else replace(row, alpha=job.alpha)
        self._on_event(Finished(index, self._rows[index]))


def _outcome(future: Future[TaskResult], job: Job) -> TaskResult:
    """A task reports its own failures, so an error here means that its worker was lost."""
    try:
        return future.result()
    except CancelledError:
        return TaskResult("cancelled")
    except Exception as error:
        cause = f"its {WORKER_KILLED}" if isinstance(error, BrokenExecutor) else format_error(error)
        return TaskResult("failed", {"message": f"{job.source.path}: {cause}"})
