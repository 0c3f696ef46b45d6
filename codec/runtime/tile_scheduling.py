"""Work on a cloud's tiles, several at a time, within a bound on memory."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.runtime.threads import map_parallel

_MAX_CONCURRENT_POINTS = 2_500_000


def map_tiles[Item, Result](
    work: Callable[[Item, Progress], Result],
    tiles: Sequence[Item],
    sizes: Sequence[int],
    progress: Progress,
    *,
    together: bool = True,
) -> list[Result]:
    """`work` on each tile. sizes: their points. Only the calling thread reports progress, and a failure stops all."""
    waiting, results, failures = iter(range(len(tiles))), dict[int, Result](), list[BaseException]()
    caller, total, done = threading.get_ident(), sum(sizes), dict[int, float]()

    def report(number: int, share: float) -> None:
        if failures:
            raise failures[0]
        done[number] = share * sizes[number]
        if threading.get_ident() == caller:
            progress(min(sum(done.copy().values()) / total, 1.0))

    def take_tiles(_: int) -> None:
        try:
            for number in waiting:
                report(number, 0.0)
                results[number] = work(tiles[number], partial(report, number))
                report(number, 1.0)
        except BaseException as error:
            failures.append(error)
            raise

    lanes = _MAX_CONCURRENT_POINTS // max(sizes, default=1) if together else 1
    map_parallel(take_tiles, range(min(max(lanes, 1), len(tiles))))
    return [results[number] for number in range(len(tiles))]
