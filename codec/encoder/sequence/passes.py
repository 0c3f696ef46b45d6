"""Passes over a sequence's groups: one for fixed settings, and a search for a size budget."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain

import numpy as np

from viewpcgc.codec.encoder.sequence.group import FrameJob, FrameResult, GroupTask, plan_group
from viewpcgc.codec.encoder.sequence.rate_control import (
    MAX_CORRECTION,
    LevelSearch,
    RateTarget,
    clip_level,
    remove_correction,
)
from viewpcgc.codec.settings import Settings

SIZE_TOLERANCE = 0.03
"""How far below its budget a file may be."""
_START_LEVEL = math.log(3.5)
_MAX_SAMPLE_GROUPS = 3
_SAMPLE_FRAMES = 5  # A frame that is predicted from the intra frame costs less than the later ones of its layer.
_MIN_TASK_FRAMES = 16  # Shorter groups share a task, so that the correction has frames to act on.
_MAX_CALIBRATION_PASSES, _CLOSED_LOOP_PASSES, _MAX_PASSES = 5, 2, 8
_CALIBRATION_TOLERANCE = 0.2  # In units of level. So small a step is extrapolated, and not measured.
_ANCHOR_DISTANCE = 0.5
_SIZE_EXPONENT = 0.7  # Of the point count. It is 1 for a growing surface, and about 0.45 for one depth camera.
_HOPELESS_RATIO = 1.5
_CALIBRATION_PROGRESS = 0.04


@dataclass(frozen=True)
class CodedPass:
    tasks: list[GroupTask]
    results: list[list[FrameResult]]

    @property
    def frames(self) -> list[FrameResult]:
        return [*chain.from_iterable(self.results)]


type PassRunner = Callable[[list[GroupTask], float], CodedPass]
"""Runs tasks, and advances the progress by the given fraction of what remains."""


class BudgetError(Exception):
    """No level fits the budget. `min_size` is the smallest file, in bytes, measured or extrapolated from samples."""

    def __init__(self, min_size: float) -> None:
        self.min_size = min_size


@dataclass(frozen=True)
class _Calibration:
    """rate: has the level to start from, and each frame's size at the last level that was measured."""

    rate: RateTarget
    base_quality: float | None


class BudgetSearch:
    """Finds a pass whose file is at most `budget` bytes, and within SIZE_TOLERANCE of it.

    may_scale_grid: whether the grid's step may set the rate where α cannot.
    measure_file: returns the size of the file that a pass gives.
    """

    def __init__(
        self, groups: list[list[FrameJob]], settings: Settings, budget: int, run_pass: PassRunner,
        measure_file: Callable[[CodedPass], int], may_scale_grid: bool = False,
    ) -> None:  # fmt: skip
        self._groups, self._settings, self._budget = groups, settings, budget
        self._run_pass, self._measure_file = run_pass, measure_file
        self._may_scale_grid = may_scale_grid
        self._target_size = max(budget * (1 - SIZE_TOLERANCE / 2), 1)

    def find_pass(self) -> CodedPass:
        """Return the largest pass within the budget. Raises BudgetError if there is none."""
        calibration, search = (
            self._calibrate(RateTarget(_START_LEVEL, _START_LEVEL), None),
            LevelSearch(self._target_size),
        )
        level, sizes, index_size = calibration.rate.level, calibration.rate.expected_sizes, 0
        batches = [*batched(self._groups, math.ceil(_MIN_TASK_FRAMES / len(self._groups[0])), strict=False)]
        max_correction = 0 if calibration.rate.scales_grid else MAX_CORRECTION  # All frames must keep one grid.
        passes: dict[int, CodedPass] = {}
        for pass_index in range(_MAX_PASSES):
            if pass_index == _CLOSED_LOOP_PASSES and max_correction:
                # The correction can oscillate on noisy sizes. Without it, the size depends on the level alone.
                max_correction, search = 0, LevelSearch(self._target_size)
            scale = max(self._target_size - index_size, 1) / sum(sizes.values())
            tasks = []
            for jobs in ([*chain.from_iterable(batch)] for batch in batches):
                expected_sizes = {job.source.index: scale * sizes[job.source.index] for job in jobs}
                rate = replace(
                    calibration.rate, level=level, expected_sizes=expected_sizes, max_correction=max_correction
                )
                tasks.append(GroupTask(jobs, self._settings, calibration.base_quality, rate))
            coded = self._run_pass(tasks, 0.9)
            file_size = self._measure_file(coded)
            passes[file_size] = coded
            if (1 - SIZE_TOLERANCE) * self._budget <= file_size <= self._budget:
                break
            sizes = {frame.index: remove_correction(frame.size, frame.correction) for frame in coded.frames}
            index_size = file_size - sum(frame.size for frame in coded.frames)
            previous, level = level, search.propose_level(level, index_size + sum(sizes.values()))
            if level == previous:
                break
        if min(passes) > self._budget:
            raise BudgetError(min(passes))
        return passes[max(size for size in passes if size <= self._budget)]

    def _calibrate(self, rate: RateTarget, base_quality: float | None) -> _Calibration:
        """Measure a sample of each of a few groups, at levels that approach the target."""
        count = min(_MAX_SAMPLE_GROUPS, len(self._groups))
        positions = np.linspace(0, len(self._groups), 2 * count + 1)[1::2].astype(int)
        samples = [_sample_group(self._groups[position]) for position in positions]
        search = LevelSearch(self._target_size)
        for _ in range(_MAX_CALIBRATION_PASSES):
            if base_quality is None and not rate.scales_grid:
                rate = replace(rate, anchor_level=clip_level(rate.level))
            tasks = [GroupTask(jobs, self._settings, base_quality, rate) for jobs in samples]
            frames = self._run_pass(tasks, _CALIBRATION_PROGRESS).frames
            sizes = self._extrapolate_sizes([*chain.from_iterable(samples)], frames)
            previous, rate = rate.level, replace(rate, level=search.propose_level(rate.level, sum(sizes.values())))
            qualities = [frame.base_quality for frame in frames if frame.base_quality is not None]
            measured_quality = statistics.median(qualities) if qualities else None
            # Without the lossy network, α selects only among a few multiples of the step.
            beyond_alpha = previous != clip_level(previous) and rate.level != clip_level(rate.level)
            needs_grid = beyond_alpha or not any(frame.is_learned for frame in frames)
            if needs_grid and self._may_scale_grid and not rate.scales_grid:
                return self._calibrate(RateTarget(_START_LEVEL, _START_LEVEL, scales_grid=True), measured_quality)
            if abs(rate.level - previous) < _CALIBRATION_TOLERANCE:
                break
            # The default colour quality jumps where the geometry's size does, so near the target it stays fixed.
            if abs(rate.level - previous) < _ANCHOR_DISTANCE:
                base_quality = measured_quality
        if rate.level == previous and sum(sizes.values()) > _HOPELESS_RATIO * self._budget:
            raise BudgetError(sum(sizes.values()))
        return _Calibration(replace(rate, expected_sizes=sizes), measured_quality)

    def _extrapolate_sizes(self, jobs: list[FrameJob], frames: list[FrameResult]) -> dict[int, float]:
        """Return a size for every frame, from its point count and the sizes of the sampled frames of its layer."""
        totals: dict[int | None, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for job, frame in zip(jobs, frames, strict=True):
            totals[job.layer] += frame.size, job.source.point_count**_SIZE_EXPONENT
        overall = np.sum([*totals.values()], axis=0)
        return {
            job.source.index: float(job.source.point_count**_SIZE_EXPONENT * np.divide(*totals.get(job.layer, overall)))
            for job in chain.from_iterable(self._groups)
        }


def _sample_group(group: Sequence[FrameJob]) -> list[FrameJob]:
    """Return a few frames from the middle of `group`, as a group of their own."""
    frames = sorted((job.source for job in group), key=lambda frame: frame.index)
    return plan_group(frames[max(len(frames) - _SAMPLE_FRAMES, 0) // 2 :][:_SAMPLE_FRAMES])
