"""Which grid a cloud is voxelised on."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from viewpcgc.codec.container.contents import MAX_STEP
from viewpcgc.codec.encoder.preprocess.axis_units import unify_axis_units
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.errors import CloudError, SettingsError
from viewpcgc.codec.grid.native_grid import UNIT_GRID, find_integer_grid, make_grid
from viewpcgc.codec.grid.spacing import SMALLEST
from viewpcgc.codec.settings import Grid, Settings
from viewpcgc.codec.units import format_length


def select_grid(source: Source, settings: Settings) -> Grid:
    if settings.sets_grid:
        return _make_requested_grid(source.isotropic.bounding_box.low, source.isotropic.bounding_box.high, settings)
    return source.native_grid.grid


def voxelise_lossless(source: Source, settings: Settings, max_error: float | None) -> VoxelCloud | None:
    """Return the cloud on the grid that the user gave, or on its integers. None where neither holds every point."""
    if settings.sets_step:
        return _voxelise_requested(source, settings, max_error)
    if not source.bounding_box.integral or source.bounding_box.negative_zero or source.axis_scale:
        return None
    voxels = VoxelCloud(source, find_integer_grid(source.points, source.bounding_box.low))
    return None if voxels.merged_count or len(voxels.outliers) else voxels


def voxelise_lossy(source: Source, settings: Settings, max_error: float | None) -> VoxelCloud:
    """Return the cloud on its base grid."""
    if settings.sets_step:
        return _voxelise_requested(source, settings, max_error)
    voxels = VoxelCloud(source, grid := select_grid(source, settings))
    if settings.grid and not voxels.is_within(max_error) and (max_scale := voxels.compute_max_scale(max_error)):
        # A whole fraction of a shared grid's step, so that the still parts of a sequence do not shimmer.
        return VoxelCloud(source, replace(grid, step=grid.step / math.ceil(1 / max_scale)))
    return voxels


def _voxelise_requested(source: Source, settings: Settings, max_error: float | None) -> VoxelCloud:
    voxels = VoxelCloud(source, select_grid(source, settings))
    if max_error and not voxels.is_within(max_error):
        step, error, limit = (
            format_length(length, source.length_unit, settings.typed_unit)
            for length in (voxels.transform.step, voxels.max_error, max_error)
        )
        raise SettingsError(
            f"a voxel size of {step} alone moves points by up to {error}, which is more than the max error of "
            f"{limit}: use a finer grid, or leave the grid to the encoder"
        )
    return voxels


def select_shared_grid(sources: Iterable[Source], settings: Settings) -> Grid:
    """One grid for many clouds, each seen once."""
    boxes, grids, integral = [], [], True
    for source in sources:
        source = unify_axis_units(source, settings)
        box = source.isotropic.bounding_box
        boxes += [box.low, box.high]
        integral &= box.integral
        if not settings.sets_grid:
            grids.append(select_grid(source, settings))
    if not boxes:
        raise CloudError("a shared grid needs at least one cloud, and was given 0")
    if settings.grid:
        return settings.grid
    if settings.sets_grid:
        return _make_requested_grid(np.min(boxes, axis=0), np.max(boxes, axis=0), settings)
    if integral and len(set(grids)) > 1:
        return replace(UNIT_GRID, automatic=True)
    return Grid(grids[0].origin, statistics.median_low(grid.step for grid in grids), automatic=True)


def _make_requested_grid(low: np.ndarray, high: np.ndarray, settings: Settings) -> Grid:
    if settings.grid:
        low, step = np.array(settings.grid.origin, float), settings.grid.step
    elif settings.bits:
        longest = max(top - bottom for bottom, top in zip(low.tolist(), high.tolist(), strict=True))
        step = longest / (2 ** int(settings.bits) - 1) or 1.0
    else:
        step = settings.voxel_size or 1.0
    if not SMALLEST <= step <= MAX_STEP:
        raise SettingsError(f"the voxel size must be from {SMALLEST:g} to {MAX_STEP:g}, not {step:g}")
    return make_grid(low, step)
