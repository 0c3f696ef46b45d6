"""The point spacing, found by counting occupied voxels. Outliers and duplicates do not move it."""

import math

import numpy as np

from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.grid.quantise import quantise
from viewpcgc.codec.settings import Grid
from viewpcgc.codec.sparse.morton import MAX_BITS, to_keys

KEPT_FRACTION = 0.75
LARGEST, SMALLEST = 1e100, 1e-100
_SAMPLE_POINTS = 30_000
_OUTLIER_FRACTION = 0.01
_FIRST_BITS, _ZOOM_BITS, _MAX_ZOOMS = 18, 10, 3
_CHUNK_POINTS = 1 << 18
_HASH_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def sample_points(points: np.ndarray) -> np.ndarray:
    """Some of the points, the same on every call. A fixed stride would alias with a raster's rows."""
    if len(points) <= _SAMPLE_POINTS:
        return points
    return points[np.random.default_rng(0).integers(len(points), size=_SAMPLE_POINTS)]


def sample_inliers(points: np.ndarray) -> np.ndarray:
    """A sample without the few points that lie far from the rest."""
    sample = sample_points(points).clip(-LARGEST, LARGEST)
    low, high = np.quantile(sample, [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION], axis=0, method="nearest")
    reach = (high - low).max() or np.inf
    return sample[((sample >= low - reach) & (sample <= high + reach)).all(axis=1)]


def count_occupied_cells(sorted_keys: np.ndarray, level: int) -> int:
    """How many cells of side 2**level hold a key."""
    return 1 + int(np.count_nonzero(sorted_keys[1:] ^ sorted_keys[:-1] >= 8**level))


def estimate_point_spacing(points: np.ndarray, core: np.ndarray) -> float:
    """The voxel size at which KEPT_SHARE of the distinct points still have a voxel each."""
    extent = float(np.ptp(core, axis=0).max())
    if extent < SMALLEST:
        return 1.0
    origin, step = core.min(axis=0), extent / 2**_FIRST_BITS
    distinct = count_distinct_points(points)
    for zoom in range(_MAX_ZOOMS + 1):
        keys = _wrapped_keys(points, origin, step)
        finest = count_occupied_cells(keys, 0)
        resolved = 16 * finest >= distinct and finest <= 1.1 * count_occupied_cells(keys, 1)
        if resolved or zoom == _MAX_ZOOMS:
            break
        step /= 2**_ZOOM_BITS
    wanted = KEPT_FRACTION * finest
    level = next((n for n in range(1, _FIRST_BITS) if count_occupied_cells(keys, n) < wanted), _FIRST_BITS)
    low, high = step * 2 ** (level - 1), step * 2**level
    for _ in range(2):
        middle = math.sqrt(low * high)
        enough = count_occupied_cells(_wrapped_keys(points, origin, middle), 0) >= wanted
        low, high = (middle, high) if enough else (low, middle)
    return math.sqrt(low * high)


def _wrapped_keys(points: np.ndarray, origin: np.ndarray, step: float) -> np.ndarray:
    """Sorted keys of indices modulo 2**21: distant parts of a cloud fold together, and seldom collide."""
    transform = VoxelTransform(Grid(tuple(origin), step))
    keys = np.empty(len(points), np.int64)
    for start in range(0, len(points), _CHUNK_POINTS):
        voxels, _ = quantise(points[start : start + _CHUNK_POINTS], transform)
        voxels &= (1 << MAX_BITS) - 1
        keys[start : start + _CHUNK_POINTS] = to_keys(voxels)
    keys.sort()
    return keys


def count_distinct_points(points: np.ndarray) -> int:
    hashes = np.zeros(len(points), np.uint64)
    for bits, factor in zip(points.view(np.uint64).T, _HASH_FACTORS, strict=True):
        hashes ^= bits
        hashes ^= hashes >> 32
        hashes *= factor
    hashes.sort()
    return 1 + int(np.count_nonzero(hashes[1:] != hashes[:-1]))
