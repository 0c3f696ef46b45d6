"""The decoded points of the open cloud's newest runs."""

from collections.abc import Collection
from dataclasses import replace

from viewpcgc.app.study.model import StudyCloud
from viewpcgc.app.study.runs import Run, RunResult
from viewpcgc.codec.settings import Settings

MAX_CACHED_POINTS = 15_000_000
"""About 600 MB. An older result is computed again when it is asked for."""


class RunHistory:
    def __init__(self, cloud: StudyCloud) -> None:
        self.cloud = cloud
        self.cached: dict[Run, RunResult] = {}

    def add(self, result: RunResult, in_use: Collection[RunResult]) -> None:
        self.cloud.add_run(result.run)
        self.discard_removed()
        self.cached[result.run] = result
        evictable = [run for run, cached in self.cached.items() if cached not in in_use and cached is not result]
        evictable = [run for run in evictable if run.settings or run.path]  # Only those can be computed again.
        for run in evictable:
            if len(self.cached) > 2 and sum(len(each.cloud) for each in self.cached.values()) > MAX_CACHED_POINTS:
                del self.cached[run]

    def discard_removed(self) -> None:
        """Frees the points of runs that the cloud no longer has."""
        self.cached = {run: result for run, result in self.cached.items() if run in self.cloud.runs}

    def find_result(self, settings: Settings) -> RunResult | None:
        return next((outcome for run, outcome in self.cached.items() if run.settings == settings), None)

    def find_same_geometry(self, settings: Settings) -> RunResult | None:
        """A result that differs from these settings only in how colour is coded."""
        wanted = _but_for_colour(settings)
        alike = (each for run, each in self.cached.items() if run.settings and _but_for_colour(run.settings) == wanted)
        return next(alike, None)


def _but_for_colour(settings: Settings) -> Settings:
    return replace(settings, colour_quality=None, favour_view=False)
