"""Many files at once, for the command line and the window alike."""

from collections.abc import Callable

from viewpcgc.app.batch.request import (
    OUTPUT_KINDS,
    REPORT_NAME,
    Advanced,
    BatchRequest,
    Event,
    Finished,
    Planned,
    Row,
)

__all__ = [
    "OUTPUT_KINDS",
    "REPORT_NAME",
    "Advanced",
    "BatchRequest",
    "Event",
    "Finished",
    "Planned",
    "Row",
    "run_batch",
]


def run_batch(request: BatchRequest, on_event: Callable[[Event], None], cancelled: Callable[[], bool]) -> list[Row]:
    """Run to the end, and return the rows of report.csv. The same request, run again, resumes.

    Both callbacks are called on the caller's thread. A bad file gives a failed row; ValueError or OSError
    means that the batch as a whole cannot run. Workers are spawned, so a script needs the `__main__` guard.
    """
    from viewpcgc.app.batch.runner import Batch  # not needed for --help

    return Batch(request, on_event, cancelled).run()
