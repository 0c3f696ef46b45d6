"""Monotonic maps from one axis's distinct values to voxel indices, for exact tiles."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from viewpcgc.codec.grid.spacing import LARGEST
from viewpcgc.codec.sparse.morton import MAX_BITS, find_run_starts

MIN_POINTS_PER_VALUE = 3  # The minimum points per distinct value for an axis to count as a lattice.
_FINER_LEVELS = 4
_MAX_GAP = 256  # In voxels. Wider gaps are clamped to it, which keeps far outliers within the octree.
_FITTED_PLANES = 500
_PLANE_RADIUS = 0.65  # In spacings: the radius within which a plane must be the most frequent value.


@dataclass(frozen=True)
class AxisMap:
    """Each distinct value's index at the finest level, and the levels from there up to the spacing."""

    indices: np.ndarray
    levels: int

    def get_indices(self, depth: int) -> np.ndarray:
        """Return the indices of voxels `depth` levels finer than the spacing."""
        overflow = int(self.indices[-1]).bit_length() - MAX_BITS
        return self.indices >> max(self.levels - depth, overflow, 0)


def estimate_pitch(gaps: np.ndarray) -> float:
    """Return the mean gap between adjacent values, excluding holes."""
    return float(gaps[gaps <= 2.5 * np.median(gaps)].mean()) if len(gaps) else 0.0


def build_axis_map(values: np.ndarray, point_count: int, spacing: float) -> AxisMap:
    values = values.clip(-LARGEST, LARGEST)
    gaps, min_step = np.diff(values), spacing / 2**_FINER_LEVELS
    pitch = estimate_pitch(gaps)
    if point_count >= MIN_POINTS_PER_VALUE * len(values) and pitch > min_step:
        # Counting a lattice's planes avoids aliasing between its pitch and the voxel size.
        levels = max(0, round(np.log2(spacing / pitch)))
        steps = np.floor(gaps / pitch + 0.1).clip(1)
    else:
        levels = _FINER_LEVELS if len(gaps) else 0
        steps = np.diff(np.floor((values - values[len(values) // 2]) / min_step))
    return AxisMap(np.cumsum(np.append(0, steps.clip(0, _MAX_GAP << levels).astype(np.int64))), levels)


def find_plane_indices(axis_map: AxisMap, counts: np.ndarray) -> np.ndarray | None:
    """Return even indices for evenly spaced planes and odd ones between them, if planes hold most of the points.

    Marching cubes produces such points: two coordinates of each lie on its grid, and the third is free.
    """
    if axis_map.levels < 2 or axis_map.indices[-1] >> (MAX_BITS - 1):
        return None
    radius = int(_PLANE_RADIUS * 2**axis_map.levels)
    peaks = np.zeros(axis_map.indices[-1] + 1 + 2 * radius, np.int64)
    np.maximum.at(peaks, axis_map.indices + radius, counts)
    local_maxima = sliding_window_view(peaks, 2 * radius + 1).max(axis=1)[axis_map.indices]
    spikes = np.flatnonzero((counts == local_maxima) & (counts > 1))
    if len(spikes) < 8 or 3 * counts[spikes].sum() < counts.sum():
        return None
    # A wall between two planes has a higher count than both, so a fit to all the spikes locates the planes.
    period, phase = _fit_lattice(axis_map.indices[spikes[:_FITTED_PLANES]])
    positions = (axis_map.indices - phase) / period
    cells = np.rint(positions).astype(np.int64)
    plane_counts = np.where(np.abs(positions - cells) * period <= 1, counts, 0)
    starts = find_run_starts(cells)
    planes = np.lexsort((-plane_counts, cells))[starts].repeat(np.diff(starts, append=len(cells)))
    sides = np.where(plane_counts[planes] > 0, np.sign(np.arange(len(cells)) - planes), np.sign(positions - cells))
    return AxisMap(2 * (cells - cells[0] + 1) + sides.astype(np.int64), 0).get_indices(0)


def _fit_lattice(spikes: np.ndarray) -> tuple[float, float]:
    """Return the period and the phase that best fit the ascending indices `spikes`."""
    periods = max(float(np.median(np.diff(spikes))), 2) * np.geomspace(0.8, 1.25, 4 * len(spikes))
    for _ in range(2):
        spectrum = np.exp(2j * np.pi * spikes / periods[:, None]).sum(axis=1)
        best = np.abs(spectrum).argmax()
        period, width = periods[best], periods[1] - periods[0]
        periods = period + width * np.linspace(-2, 2, 101)
    return period, period * float(np.angle(spectrum[best])) / (2 * np.pi)
