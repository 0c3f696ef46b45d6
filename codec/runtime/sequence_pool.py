"""The choice of pool for a sequence's groups."""

from numbers import Integral

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime.cluster import ClusterPool
from viewpcgc.codec.runtime.pools import Pool, create_local_pool

_MIN_FRAMES_PER_WORKER = 16  # Fewer do not repay the start of a process.


def create_sequence_pool(jobs: int | None, scheduler: str | None, task_count: int, frame_count: int) -> Pool:
    """jobs: the number of worker processes, or None to derive it from the cores and the frames."""
    if jobs is not None and not (isinstance(jobs, Integral) and jobs >= 1):
        raise SettingsError(f"jobs must be an integer of at least 1, not {jobs!r}")
    if scheduler:
        return ClusterPool(scheduler)
    return create_local_pool(jobs, task_count if jobs else min(task_count, frame_count // _MIN_FRAMES_PER_WORKER))
