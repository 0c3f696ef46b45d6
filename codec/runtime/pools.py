"""Pools that run cancellable tasks on a thread of this process or in worker processes. cluster.py adds Dask."""

import multiprocessing
import os
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.runtime.threads import count_cores

MAX_DEFAULT_JOBS = 4
"""A job may hold over a gigabyte, so further cores go to each job's threads."""
REPORT_SECONDS = 0.1
WORKER_KILLED = "worker was killed, perhaps for lack of memory"

type PoolTask[Result] = Callable[[Progress], Result]
"""A picklable callable that reports its progress."""


class Cancelled(Exception):
    """Raised in a task by its progress callback, after `Pool.stop`."""


@dataclass(frozen=True)
class ProgressChannel:
    """A queue for progress and an event that cancels. Threads, processes and Dask each have such a pair."""

    fractions: Any
    stop: Any

    def run[Result](self, index: int, task: PoolTask[Result]) -> Result:
        last_report = -REPORT_SECONDS

        def progress(fraction: float) -> None:
            nonlocal last_report
            if time.monotonic() - last_report < REPORT_SECONDS:
                return
            if self.stop.is_set():
                raise Cancelled
            self.fractions.put((index, float(fraction)))
            last_report = time.monotonic()

        return task(progress)


class Pool:
    """One task at a time, on a thread of this process: nothing has to load again."""

    def __init__(self) -> None:
        self.channel = ProgressChannel(queue.SimpleQueue(), threading.Event())
        self._thread = ThreadPoolExecutor(1)

    def get_capacity(self) -> int:
        """How many tasks may be under way."""
        return 1

    def submit[Result](self, index: int, task: PoolTask[Result]) -> Future[Result]:
        return self._thread.submit(self.channel.run, index, task)

    def drain_progress(self) -> list[tuple[int, float]]:
        reports = []
        while not self.channel.fractions.empty():
            reports.append(self.channel.fractions.get())
        return reports

    def stop(self) -> None:
        self.channel.stop.set()

    def close(self) -> None:
        self._thread.shutdown()


class ProcessPool(Pool):
    """Each worker has an executor of its own, so that one killed for its memory takes no other job along."""

    def __init__(self, size: int) -> None:
        self._context = multiprocessing.get_context("spawn")
        self.channel = ProgressChannel(self._context.Queue(), self._context.Event())
        self._size = size
        self._workers: dict[ProcessPoolExecutor, Future[Any]] = {}

    def get_capacity(self) -> int:
        return self._size

    def submit[Result](self, index: int, task: PoolTask[Result]) -> Future[Result]:
        worker = next((worker for worker, last in self._workers.items() if last.done()), None)
        if worker is not None and self._workers.pop(worker).exception():
            worker.shutdown()
            worker = None
        if worker is None:
            threads = max(1, count_cores() // self._size)
            worker = ProcessPoolExecutor(1, self._context, _start_worker, (self.channel, threads))
        self._workers[worker] = worker.submit(_run_in_worker, index, task)
        return self._workers[worker]

    def close(self) -> None:
        with ThreadPoolExecutor(self._size) as closers:  # unloading torch takes each a moment
            closers.map(ProcessPoolExecutor.shutdown, self._workers)


def create_local_pool(jobs: int | None, tasks: int) -> Pool:
    size = min(jobs or min(count_cores(), MAX_DEFAULT_JOBS), tasks)
    return ProcessPool(size) if size > 1 else Pool()


def map_tasks[Result](
    pool: Pool, tasks: Sequence[PoolTask[Result]], progress: Progress
) -> Generator[tuple[int, Result]]:
    """Yield each task's index and result as it finishes. An error, or closing the generator early, stops the pool."""
    waiting, running, fractions = deque(enumerate(tasks)), dict[Future[Result], int](), dict[int, float]()
    try:
        while waiting or running:
            while waiting and len(running) < pool.get_capacity():
                index, task = waiting.popleft()
                running[pool.submit(index, task)] = index
            finished, _ = wait(running, REPORT_SECONDS, FIRST_COMPLETED)
            for future in finished:
                yield running.pop(future), future.result()
            fractions |= pool.drain_progress()
            fractions = {index: fractions.get(index, 0.0) for index in running.values()}
            progress((len(tasks) - len(waiting) - len(running) + sum(fractions.values())) / len(tasks))
    except BaseException as error:
        pool.stop()
        if isinstance(error, BrokenExecutor):
            raise OSError(f"a {WORKER_KILLED}") from error
        raise


_worker_channel: ProgressChannel


def _start_worker(channel: ProgressChannel, threads: int) -> None:
    global _worker_channel
    _worker_channel = channel
    channel.fractions.cancel_join_thread()  # unread progress must not keep the worker from exiting
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _run_in_worker[Result](index: int, task: PoolTask[Result]) -> Result:
    return _worker_channel.run(index, task)
