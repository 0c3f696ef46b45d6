import threading
import weakref

import pytest
import torch

from viewpcgc.codec.runtime import threads
from viewpcgc.codec.runtime.threads import get_thread_count, map_parallel, run_concurrently


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(threads, "count_cores", lambda: 4)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


def test_the_lowest_limit_holds(four_cores, monkeypatch):
    assert get_thread_count() == 4
    monkeypatch.setenv("OMP_NUM_THREADS", "3,1")
    assert get_thread_count() == 3
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    assert set(map_parallel(lambda _: threading.get_ident(), range(50))) == {threading.get_ident()}


def test_tasks_run_at_once(four_cores):
    meeting = threading.Barrier(4, timeout=30)
    assert sorted(run_concurrently(*[meeting.wait] * 4)) == [0, 1, 2, 3]


def test_nested_calls_keep_their_order(four_cores):
    rows = map_parallel(lambda row: map_parallel(lambda column: 9 * row + column, range(9)), range(9))
    assert sum(rows, []) == list(range(81))


def test_a_failure_reaches_the_caller(four_cores):
    with pytest.raises(IndexError):
        map_parallel([1, 2, 3].__getitem__, range(9))


def test_a_helper_that_has_not_come_keeps_no_data_alive(monkeypatch):
    late, data = [], {"a set, which can be watched"}
    monkeypatch.setattr(threads, "submit_to_workers", lambda count, work: late.append(work))
    watched = weakref.ref(data)
    assert map_parallel(data.isdisjoint, ["x", "y"]) == [True, True]
    del data
    assert late and watched() is None
