"""The grid that a cloud lies on, or that suits its spacing."""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.grid.lattice import estimate_lattice_pitch, find_jittered_lattice
from viewpcgc.codec.grid.quantise import BoundingBox, quantise
from viewpcgc.codec.grid.spacing import SMALLEST, estimate_point_spacing, sample_inliers
from viewpcgc.codec.settings import Grid

ON_GRID = 0.05  # The farthest, in voxels, that a point may lie from a grid that it counts as being on.
UNIT_GRID = Grid((0.0, 0.0, 0.0), 1.0)
_MIN_VOXELS_ACROSS = 64
_FINEST_LATTICE = 3  # Steps to a point spacing. A finer lattice is only the coordinates' precision.


class NativeGrid(NamedTuple):
    """lattice: whether the points were put on this grid before, perhaps with offsets."""

    grid: Grid
    lattice: bool


def round_significant(value: float, digits: int = 3) -> float:
    """Short decimals read well and pack small."""
    return float(f"{value:.{digits}g}")


def find_native_grid(points: np.ndarray, survey: BoundingBox) -> NativeGrid:
    if not survey.integral:
        return _spacing_grid(points)
    whole = find_integer_grid(points, survey.low)
    # Voxels fill a fair share of their box's largest face. Integers that do not may be a scan in millimetres.
    _, middle, longest = sorted(((survey.high - survey.low) / whole.step).tolist())
    if _FINEST_LATTICE**2 * len(points) < middle * longest:
        spaced = _spacing_grid(points)
        if spaced.grid.step > _FINEST_LATTICE * whole.step:
            return spaced
    return NativeGrid(whole, True)


def make_grid(origin: np.ndarray, step: float) -> Grid:
    x, y, z = origin.tolist()
    return Grid((x, y, z), float(step))


def find_integer_grid(points: np.ndarray, low: np.ndarray) -> Grid:
    """The unit grid, or a multiple of it where that holds every point."""
    for rows in (points[:: len(points) // 100 + 1], points):
        pitch = int(np.gcd.reduce((rows - low).astype(np.int64), axis=None))
        if pitch == 1:
            return UNIT_GRID
    return make_grid(low % pitch, pitch) if pitch else UNIT_GRID


def _spacing_grid(points: np.ndarray) -> NativeGrid:
    core = sample_inliers(points)
    low, extent = core.min(axis=0), float(np.ptp(core, axis=0).max())
    spacing = estimate_point_spacing(points, core)
    if extent >= SMALLEST:
        # A handful of points has a spacing as wide as itself, and such a grid would lose its shape.
        spacing = min(spacing, extent / _MIN_VOXELS_ACROSS)
    spacing = max(spacing, SMALLEST)
    pitch = round_significant(estimate_lattice_pitch(core), 9)
    if pitch >= spacing / _FINEST_LATTICE and quantise(core, VoxelTransform(make_grid(low, pitch)))[1] <= ON_GRID:
        return NativeGrid(make_grid(low, pitch), True)
    if found := find_jittered_lattice(core, spacing / _FINEST_LATTICE, spacing * 2):
        return NativeGrid(make_grid(*found), True)
    return NativeGrid(make_grid(low, round_significant(spacing)), False)
