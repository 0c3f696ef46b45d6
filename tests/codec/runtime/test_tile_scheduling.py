import threading
from itertools import count

import pytest

from viewpcgc.codec.runtime import threads
from viewpcgc.codec.runtime.tile_scheduling import map_tiles


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setattr(threads, "get_thread_count", lambda: 3)


def test_tiles_run_together_and_only_the_caller_hears_of_progress():
    meeting, heard = threading.Barrier(3, timeout=60), []

    def work(tile, progress):
        meeting.wait()
        progress(0.5)
        return 2 * tile

    results = map_tiles(work, [1, 2, 3], [10, 20, 30], lambda share: heard.append((threading.get_ident(), share)))
    assert results == [2, 4, 6]
    assert heard == sorted(heard) and {thread for thread, _ in heard} == {threading.get_ident()}


def test_large_tiles_run_one_at_a_time():
    assert set(map_tiles(lambda *_: threading.get_ident(), range(50), [2_000_000] * 50, float)) == {
        threading.get_ident()
    }


def test_cancelling_stops_the_tiles_on_other_threads():
    meeting = threading.Barrier(3, timeout=60)

    def endless(tile, progress):
        meeting.wait()
        for _ in count():
            progress(1.0)

    def cancel(share):
        if share > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_tiles(endless, range(9), [1] * 9, cancel)
