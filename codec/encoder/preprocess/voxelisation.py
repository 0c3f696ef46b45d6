"""A cloud on a grid."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from viewpcgc.codec.container.contents import MAX_INDEX, VoxelTransform
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.grid.native_grid import ON_GRID
from viewpcgc.codec.grid.quantise import quantise
from viewpcgc.codec.grid.spacing import count_occupied_cells, sample_points
from viewpcgc.codec.settings import Grid
from viewpcgc.codec.sparse.morton import SIDE, deduplicate_sorted, find_run_starts, to_keys

ALIGNMENT = 8
_SURFACE_DENSITY = 3.0  # Voxels per cell of side 2, from which a cloud is as dense as a closed surface.
_HALF_DIAGONAL = math.sqrt(3) / 2
_OUTLIER_KEY = np.iinfo(np.int64).min


class VoxelCloud:
    """The source's points on a grid.

    keys: the sorted, distinct voxels within a window of 2**21 a side. outliers: the rows outside it.
    max_displacement: the farthest that a point lies from its voxel's centre, in voxels.
    rounding_margin: what rounding adds to an error, in the cloud's units: float64's, and a LAS file's on export.
    """

    def __init__(self, source: Source, grid: Grid, coarsening: float = 1.0) -> None:
        export_error, source = source.export_error, source.isotropic
        corner, fits = _find_window(source, VoxelTransform(grid, coarsening))
        self.transform = VoxelTransform(grid, coarsening, corner)
        voxels, self.max_displacement = quantise(source.points, self.transform)
        self.outliers = np.empty(0, np.intp)
        if not fits:
            self.outliers = np.flatnonzero((voxels.view(np.uint64) >= SIDE).any(axis=1))
            voxels[self.outliers] = 0
        self._point_keys = to_keys(voxels)
        del voxels
        self._point_keys[self.outliers] = _OUTLIER_KEY
        if fits and self._point_keys.max() < 2**31:  # Sorted in half the time.
            self._point_keys = self._point_keys.astype(np.int32)
        self._sorted_keys = np.sort(self._point_keys)[len(self.outliers) :].astype(np.int64, copy=False)
        self.keys = deduplicate_sorted(self._sorted_keys)
        self._densities: dict[int, float] = {}
        step = self.transform.step
        magnitude = max(map(abs, grid.origin)) + (max(map(abs, corner)) + SIDE) * step
        exact = source.bounding_box.integral and self.max_displacement == 0 and float(step).is_integer()
        self.rounding_margin = export_error + (0 if exact else 8 * math.ulp(magnitude))

    @property
    def count(self) -> int:
        """The voxels and the outliers."""
        return len(self.keys) + len(self.outliers)

    @property
    def is_dense(self) -> bool:
        return self.compute_density(1) >= _SURFACE_DENSITY

    @property
    def max_error(self) -> float:
        """The farthest that a point lies from its voxel's centre as exported, in the cloud's units."""
        return self.max_displacement and self.max_displacement * self.transform.step + self.rounding_margin

    def is_within(self, max_error: float | None) -> bool:
        return self.max_error <= (max_error or math.inf)

    def compute_max_scale(self, max_error: float | None) -> float:
        """Return the widest multiple of the step that keeps `max_error` for any points, with a margin to round it."""
        if not max_error:
            return math.inf
        return min(0.999 * max(0.0, max_error - self.rounding_margin) / (_HALF_DIAGONAL * self.transform.step), 1e6)

    @property
    def on_grid(self) -> bool:
        return self.max_displacement <= ON_GRID

    @property
    def merged_count(self) -> int:
        return len(self._sorted_keys) - len(self.keys)

    @property
    def index_transform(self) -> VoxelTransform:
        """The transform of indices, which count from the grid's origin."""
        return replace(self.transform, corner=(0, 0, 0))

    def compute_density(self, level: int) -> float:
        """The mean over occupied cells of side 2**level. A closed surface has nearly 4**level."""
        if level not in self._densities:
            self._densities[level] = len(self.keys) / count_occupied_cells(self.keys, level)
        return self._densities[level]

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self._point_keys)[len(self.outliers) :]

    def find_rows(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For a run of `self.keys`: the source's rows, voxel by voxel, and where each voxel's begin."""
        first = np.searchsorted(self._sorted_keys, keys[0])
        end = np.searchsorted(self._sorted_keys, keys[-1], side="right")
        return self._order[first:end], find_run_starts(self._sorted_keys[first:end])


def _find_window(source: Source, transform: VoxelTransform) -> tuple[tuple[int, int, int], bool]:
    """The corner of the octree's cube, and whether that holds the whole cloud."""
    (low, high), _ = quantise(np.stack([source.bounding_box.low, source.bounding_box.high]), transform)
    extent = int((high - low).max())
    fits = extent < SIDE - ALIGNMENT and max(high.max(), -low.min()) <= MAX_INDEX - SIDE
    if not fits:
        sample, _ = quantise(sample_points(source.points), transform)
        middle = np.sort(sample, axis=0)[len(sample) // 2]
        low = np.maximum(low, middle - SIDE // 2).clip(-MAX_INDEX, MAX_INDEX - SIDE)
    elif low.min() >= 0 and high.max() < min(SIDE, 2 * extent + 64):
        low = np.zeros(3, np.int64)
    x, y, z = (low // ALIGNMENT * ALIGNMENT).tolist()
    return (x, y, z), bool(fits)
