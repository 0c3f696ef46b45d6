"""Tasks on a Dask cluster whose workers have this package and see the same paths."""

import time
from concurrent.futures import Future

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime.pools import Pool, PoolTask, ProgressChannel

CONNECT_SECONDS = 10
STOP_SECONDS = 10


class ClusterPool(Pool):
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise SettingsError('a scheduler needs Dask: pip install "dask[distributed]"') from error
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(f"{address}: no Dask scheduler answers there") from error
        self._executor = self._client.get_executor(pure=False)
        self._names = f"viewpcgc-fractions-{self._client.id}", f"viewpcgc-stop-{self._client.id}"
        fractions, stop = self._names
        self.channel = ProgressChannel(
            distributed.Queue(fractions, self._client), distributed.Event(stop, self._client)
        )
        self._stopped_at: float | None = None

    def get_capacity(self) -> int:
        """Twice the threads, so that none idles and an adaptive cluster sees that it should grow."""
        return 2 * max(1, sum(self._client.nthreads().values()))

    def submit[Result](self, index: int, task: PoolTask[Result]) -> Future[Result]:
        return self._executor.submit(_run_on_worker, self._names, index, task)

    def drain_progress(self) -> list[tuple[int, float]]:
        return self.channel.fractions.get(batch=True)

    def stop(self) -> None:
        """Tasks end themselves. Those that no worker takes are dropped after a while."""
        if self._stopped_at is None:
            self._stopped_at = time.monotonic()
            super().stop()
        elif time.monotonic() - self._stopped_at > STOP_SECONDS:
            self._executor.shutdown(wait=False)

    def close(self) -> None:
        self._client.close()


def _run_on_worker[Result](names: tuple[str, str], index: int, task: PoolTask[Result]) -> Result:
    import distributed

    client, (fractions, stop) = distributed.get_client(), names
    return ProgressChannel(distributed.Queue(fractions, client), distributed.Event(stop, client)).run(index, task)
