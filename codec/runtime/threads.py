"""The one thread policy: how many the codec uses, and the pool that they come from.

There is no OpenMP in it, which does not survive a fork. A caller always works too and never waits for a task that has
not begun, so calls may nest, and may come from several threads.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache, partial
from typing import Any

_MAX_THREADS = 16
_forked_with_torch = False


def count_cores() -> int:
    """Those that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_thread_count() -> int:
    """One a core, unless the host has told torch, OpenMP or numba to use fewer."""
    limits = [os.environ.get(name, "").partition(",")[0] for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS")]
    counts = [int(limit) for limit in limits if limit.isdecimal()]
    if torchs := getattr(sys.modules.get("torch"), "get_num_threads", None):
        counts.append(torchs())
    return max(min(count_cores(), _MAX_THREADS, *counts), 1)


@cache
def _get_pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="viewpcgc")


def _after_fork() -> None:
    global _forked_with_torch
    _forked_with_torch = "torch" in sys.modules
    _get_pool.cache_clear()


def was_forked_with_torch() -> bool:
    """Whether torch's own threads may have been left behind in a parent. A fork before this import goes unseen."""
    return _forked_with_torch


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def submit_to_workers(count: int, work: Callable[..., None], *arguments: Any) -> None:
    """Has up to `count` other threads join work that the caller would finish alone. They may come late, or never."""
    size = get_thread_count() - 1
    with suppress(RuntimeError):  # Python is shutting down, or the system has no thread to give.
        for _ in range(min(count, size)):
            _get_pool(size).submit(work, *arguments)


def map_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` on each item. No call may wait for another: with one thread they run in turn."""
    # `drain` reaches the work only through this queue: a helper that comes late would keep its data alive till then.
    waiting = deque((partial(work, item), Future[Result]()) for item in items)
    futures, failures = [future for _, future in waiting], list[BaseException]()

    def drain() -> None:
        with suppress(IndexError):
            while True:
                task, future = waiting.popleft()
                try:
                    future.set_result(None if failures else task())  # type: ignore[arg-type]
                except BaseException as error:
                    failures.append(error)
                    future.set_exception(error)

    if len(futures) > 1:
        submit_to_workers(len(futures) - 1, drain)
    drain()
    wait(futures)
    if failures:
        raise failures[0]
    return [future.result() for future in futures]


def run_concurrently[Result](*tasks: Callable[[], Result]) -> list[Result]:
    return map_parallel(lambda task: task(), tasks)
