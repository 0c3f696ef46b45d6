"""Infers from a cloud's numbers whether x and y may be longitude and latitude.

A wrong "yes" costs bytes, and a wrong "no" moves points by kilometres. So any one sign is enough.
"""

import numpy as np

from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.grid.spacing import sample_inliers

_MAX_LONGITUDE, _MAX_LATITUDE = 360, 90
_OPEN_OCEAN = 4  # No land lies within this many degrees of (0, 0), where most objects in local coordinates do.
_MIN_TALLNESS, _CERTAIN_TALLNESS = 4, 500
_MIN_OBJECT_WIDTH, _MAX_OBJECT_TALLNESS = 0.5, 30  # In degrees, these would be over 50 km wide and nearly flat.
_MIN_VOXELS_ACROSS = 64  # A grid that gives the width so many keeps its shape, whatever its unit.
_MAX_DECIMALS, _MIN_DEGREE_DECIMALS, _MIN_EXTRA_DECIMALS = 9, 5, 2
_MAX_TILE_DEGREES, _MIN_TILE_DISTANCE = 10, 4  # The distance from the origin is in the tile's widths.
_COVERAGE_CELLS = 8  # A side.
_MIN_COVERAGE, _MAX_COVERAGE = 0.25, 1.8  # Of a cell's point count over the mean. A room's walls exceed the maximum.
_POINTS_PER_COLUMN, _MAX_COLUMN_SPREAD = 8, 0.25


def is_within_degree_range(sample: np.ndarray) -> bool:
    smaller, larger = sorted(np.abs(np.median(sample[:, :2], axis=0)))
    return bool(smaller <= _MAX_LATITUDE and larger <= _MAX_LONGITUDE)


def measure_tallness(points: np.ndarray) -> float:
    """Return the bounding box's height over its width."""
    x, y, z = np.ptp(points, axis=0).tolist()
    return z / max(x, y) if x or y else 0.0


def may_be_degrees(source: Source) -> bool:
    """Return whether the cloud is implausibly tall, or is a tile away from the origin that looks like a map's."""
    if source.bounding_box.integral or "e57" in source.metadata:  # E57 is Cartesian by its standard.
        return False
    sample = sample_inliers(source.points)
    low, high = sample[:, :2].min(axis=0), sample[:, :2].max(axis=0)
    width, tallness = float((high - low).max()), measure_tallness(sample)
    if width == 0 or not is_within_degree_range(sample):
        return False
    if tallness >= _CERTAIN_TALLNESS:
        return True
    distance = float(np.maximum(low, -high).max())
    if distance > width and _has_degree_decimals(sample):
        return True
    if np.abs([low, high]).max() <= _OPEN_OCEAN:
        return False
    # A mast is tall too, but a scan of one has many points across it.
    is_object = _MIN_OBJECT_WIDTH <= width <= _MAX_TILE_DEGREES and tallness <= _MAX_OBJECT_TALLNESS
    is_tall = tallness >= _MIN_TALLNESS and not is_object
    if is_tall and width / source.native_grid.grid.step < min(_MIN_VOXELS_ACROSS, 3 * tallness):
        return True
    is_remote = distance >= _MIN_TILE_DISTANCE * width or (distance > width and tallness >= _MIN_TALLNESS)
    if not is_remote or width > _MAX_TILE_DEGREES:
        return False
    return _is_height_field(sample, width) or _fills_rectangle(sample)


def _has_degree_decimals(points: np.ndarray) -> bool:
    min_decimals = max(_MIN_DEGREE_DECIMALS, _count_decimals(points[:, 2]) + _MIN_EXTRA_DECIMALS)
    return _count_decimals(points[:, :2]) >= min_decimals


def _fills_rectangle(points: np.ndarray) -> bool:
    """Return whether x and y cover their bounding box evenly, as a map tile does whatever its heights."""
    counts = np.histogram2d(points[:, 0], points[:, 1], _COVERAGE_CELLS)[0]
    return bool(counts.min() / counts.mean() > _MIN_COVERAGE and counts.max() / counts.mean() < _MAX_COVERAGE)


def _count_decimals(values: np.ndarray) -> int:
    """Return the decimals that the values were written with."""
    for decimals in range(_MAX_DECIMALS):
        if (np.abs(values.round(decimals) - values) <= 1e-3 * 10.0**-decimals).all():
            return decimals
    return _MAX_DECIMALS


def _is_height_field(points: np.ndarray, width: float) -> bool:
    """Return whether points that are near in x and y are near in z too, as those of a terrain are."""
    side = int(np.sqrt(len(points) / _POINTS_PER_COLUMN)) + 1
    x, y = ((points[:, :2] - points[:, :2].min(axis=0)) / width * side).astype(np.int64).T
    order = np.argsort(columns := x * (side + 1) + y)
    heights, starts = points[order, 2], np.flatnonzero(np.diff(columns[order], prepend=-1))
    spreads = np.maximum.reduceat(heights, starts) - np.minimum.reduceat(heights, starts)
    return bool(np.median(spreads.repeat(np.diff(starts, append=len(heights)))) <= _MAX_COLUMN_SPREAD * np.ptp(heights))
