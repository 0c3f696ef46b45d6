"""How long work reports to its caller. A callback cancels the work by raising."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called with the finished share of the work, from 0 to 1."""


def ignore_progress(share: float) -> None:
    """The callback of a caller that does not watch."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """The callback for a step that spans `start` to `end` of the whole."""
    return lambda share: progress(start + share * (end - start))


class PassProgress:
    """Divides a job's progress among passes over a cloud of `point_count` points, whose number is not known."""

    def __init__(self, progress: Progress, point_count: int) -> None:
        self._progress, self._point_count, self._done = progress, point_count, 0.0

    def start_pass(self, point_count: int | None = None) -> Progress:
        """Return the callback of one more pass, over the whole cloud or over this many points."""
        start, weight = self._done, 1 if point_count is None else min(1, 4 * point_count / self._point_count)
        self._done += (1 - start) * 0.6 * weight
        return scale_progress(self._progress, start, self._done)


def make_monotonic(progress: Progress) -> Progress:
    """Return a callback that never reports less than before, for work that may restart a step."""
    max_fraction = 0.0

    def report(fraction: float) -> None:
        nonlocal max_fraction
        max_fraction = min(max(max_fraction, fraction), 1.0)
        progress(max_fraction)

    return report
