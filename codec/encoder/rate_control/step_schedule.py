"""What α means where voxels are coded exactly: a schedule of ever finer grids."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.grid.native_grid import round_significant
from viewpcgc.codec.grid.quantise import dequantise, quantise
from viewpcgc.codec.grid.spacing import sample_points
from viewpcgc.codec.settings import Grid

_ALPHAS = (0.5, 0.7, 1, 1.25, 1.5, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8, 9, 10)
_SCALE_FACTORS = (1, 0.99, 0.98, 0.97)


class ScheduledStep(NamedTuple):
    scale: float
    squared_error: float


def compute_grid_scale(alpha: float) -> float:
    """Return the voxel size for `alpha`, as a multiple of the point spacing's."""
    return 4 * alpha**-0.57


def iterate_step_schedule(points: np.ndarray, grid: Grid, max_alpha: float = math.inf) -> Iterator[ScheduledStep]:
    """Yield the steps up to `max_alpha`, each with a smaller error than the last.

    A wall that straddles the face between two voxels costs both bits and accuracy, so each step is the best of a few
    similar steps.
    """
    sample, last_error = sample_points(points), math.inf
    for alpha in (alpha for alpha in _ALPHAS if alpha <= max_alpha):
        scales = [round_significant(factor * compute_grid_scale(alpha), 4) for factor in _SCALE_FACTORS]
        error, scale = min((measure_rounding_error(sample, VoxelTransform(grid, scale)), scale) for scale in scales)
        if error < last_error:
            last_error = error
            yield ScheduledStep(scale, error)


def measure_rounding_error(points: np.ndarray, transform: VoxelTransform) -> float:
    """Return the mean squared distance from `points` to their voxels' centres."""
    errors = (dequantise(quantise(points, transform)[0], transform) - points).clip(-transform.step, transform.step)
    return 3 * float(np.mean(errors**2))
