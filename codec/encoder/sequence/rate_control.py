"""Rate control for sequences: one rate level for all frames, and a small closed-loop correction within a task.

A level is the natural logarithm of α. The colour quality follows it linearly, also beyond the ends of α's range.
"""

import math
from dataclasses import dataclass, field

from viewpcgc.codec.rate import MAX_ALPHA, MIN_ALPHA

QUALITY_PER_LEVEL = 20.0
"""The colour quality that one unit of level adds, as in the default allocation between α = 3.5 and 6."""
MIN_LEVEL, MAX_LEVEL = math.log(MIN_ALPHA) - 2.5, math.log(MAX_ALPHA) + 3
MAX_CORRECTION = 0.15
"""In units of level: 16% of α and 3 of colour quality."""
TYPICAL_SLOPE = 1.2
"""The derivative of log(size) by level. It only sets step sizes, until a search has measured it."""
_MIN_SLOPE, _MAX_SLOPE = 0.2, 3.0
_MIN_BRACKET_FRACTION = 0.1
_DECAY = 0.8  # Per frame, of the ratio of measured to expected sizes, so that it follows a change of scene.


def clip_alpha(alpha: float) -> float:
    return min(max(float(f"{alpha:.6g}"), MIN_ALPHA), MAX_ALPHA)


def clip_level(level: float) -> float:
    """Return the nearest level that lies within α's range."""
    return min(max(level, math.log(MIN_ALPHA)), math.log(MAX_ALPHA))


@dataclass(frozen=True)
class RateTarget:
    """level: for all frames. anchor_level: the level at which the colour quality equals the base quality.

    expected_sizes: by frame index, the bytes that each frame should take at `level`. Empty means open loop.
    scales_grid: whether the level divides the grid's step, from `anchor_level` on, and does not set α. The voxels are
        then coded losslessly.
    """

    level: float
    anchor_level: float
    expected_sizes: dict[int, float] = field(default_factory=dict)
    max_correction: float = 0.0
    scales_grid: bool = False


class RateCorrector:
    """Steers the frames of one task towards the sum of their expected sizes."""

    def __init__(self, rate: RateTarget | None) -> None:
        expected_sizes, self._max_correction = (rate.expected_sizes, rate.max_correction) if rate else ({}, 0.0)
        self._pending = dict(expected_sizes)
        self._budget = sum(expected_sizes.values())
        # The prior of two mean frames keeps one atypical frame from rescaling all expectations.
        self._measured = self._expected = 2 * self._budget / max(len(expected_sizes), 1)

    def compute_correction(self) -> float:
        """Return the change of level at which the pending frames should use the remaining budget."""
        if not self._pending:
            return 0.0
        forecast = sum(self._pending.values()) * self._measured / self._expected
        correction = math.log(max(self._budget, 1) / forecast) / TYPICAL_SLOPE
        return min(max(correction, -self._max_correction), self._max_correction)

    def record_frame(self, index: int, size: int, correction: float) -> None:
        if index in self._pending:
            self._budget -= size
            self._measured = _DECAY * self._measured + remove_correction(size, correction)
            self._expected = _DECAY * self._expected + self._pending.pop(index)


def remove_correction(size: float, correction: float) -> float:
    """Estimate the size that a frame coded with `correction` would have without it."""
    return size * math.exp(-TYPICAL_SLOPE * correction)


class LevelSearch:
    """A secant search in log(size) for the level that gives `target_size`, which interpolates once it is bracketed."""

    def __init__(self, target_size: float) -> None:
        self._log_target = math.log(target_size)
        self._samples: list[tuple[float, float]] = []

    def propose_level(self, level: float, size: float) -> float:
        """Record that `level` gave `size`, and return the next level to try."""
        error = math.log(size) - self._log_target
        opposite = [sample for sample in self._samples if (sample[1] > 0) != (error > 0)]
        previous = self._samples[-1:]
        self._samples.append((level, error))
        if opposite:
            other_level, other_error = opposite[-1]
            fraction = error / (error - other_error)
            return level + min(fraction, 1 - _MIN_BRACKET_FRACTION) * (other_level - level)
        slope = next(((error - old) / (level - start) for start, old in previous if start != level), TYPICAL_SLOPE)
        return min(max(level - error / min(max(slope, _MIN_SLOPE), _MAX_SLOPE), MIN_LEVEL), MAX_LEVEL)
