"""Between coordinates and grid indices. Each step is one IEEE operation, so every machine agrees."""

import math
from dataclasses import dataclass

import numpy as np

from viewpcgc.codec.container.contents import MAX_INDEX, VoxelTransform
from viewpcgc.codec.runtime.jit import kernel

FAR = 2 * MAX_INDEX


@dataclass(frozen=True)
class BoundingBox:
    """A cloud's box, and whether its coordinates are all finite, and all integers."""

    low: np.ndarray
    high: np.ndarray
    finite: bool
    integral: bool
    negative_zero: bool


@kernel
def _scan_bounds(points: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[bool, bool, bool]:
    finite, integral, negative_zero = True, True, False
    for row in range(len(points)):
        for axis in range(3):
            value = points[row, axis]
            low[axis], high[axis] = min(low[axis], value), max(high[axis], value)
            finite &= abs(value) < math.inf
            integral &= value == np.rint(value)
            negative_zero |= value == 0 and math.copysign(1.0, value) < 0
    return finite, integral, negative_zero


@kernel
def _quantise(points: np.ndarray, origin: np.ndarray, step: float, corner: np.ndarray, out: np.ndarray) -> float:
    worst = 0.0
    for row in range(len(points)):
        squared = 0.0
        for axis in range(3):
            index = np.rint((points[row, axis] - origin[axis]) / step)
            error = index * step + origin[axis] - points[row, axis]
            if error and abs(index) <= MAX_INDEX:
                squared += max((error / step) ** 2, 1e-300)  # No move may underflow to none.
            out[row, axis] = int(min(max(index, -FAR), FAR)) - corner[axis]
        worst = max(worst, squared)
    return math.sqrt(worst)


@kernel
def _dequantise(voxels: np.ndarray, origin: np.ndarray, step: float, corner: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(voxels)):
        for axis in range(3):
            out[row, axis] = (voxels[row, axis] + corner[axis]) * step + origin[axis]


def compute_bounding_box(points: np.ndarray) -> BoundingBox:
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    finite, integral, negative_zero = _scan_bounds(points, low, high)
    return BoundingBox(low, high, finite, integral and max(high.max(), -low.min()) <= MAX_INDEX / 2, negative_zero)


def quantise(points: np.ndarray, transform: VoxelTransform) -> tuple[np.ndarray, float]:
    """The nearest voxels, (N, 3) int64, and the farthest that a point moves, in voxels.

    Indices past MAX_INDEX saturate at FAR, and do not count as moved.
    """
    voxels = np.empty(points.shape, np.int64)
    return voxels, _quantise(points, *_arguments(transform), voxels)


def dequantise(voxels: np.ndarray, transform: VoxelTransform, offsets: np.ndarray | None = None) -> np.ndarray:
    """The coordinates of (N, 3) int64 voxels, moved by `offsets` in voxels."""
    points = np.empty(voxels.shape)
    _dequantise(voxels, *_arguments(transform), points)
    if offsets is not None:
        points += offsets * transform.step
    return points


@np.errstate(over="ignore", invalid="ignore")
def snap_to_lattice(points: np.ndarray, origin: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """With a step for each axis. A coordinate too far out for an index stays as it is."""
    indices = np.rint((points - origin) / steps) + 0.0  # Which turns -0 into 0.
    return np.where(np.abs(indices) <= MAX_INDEX, indices * steps + origin, points)


def _arguments(transform: VoxelTransform) -> tuple[np.ndarray, float, np.ndarray]:
    return np.array(transform.grid.origin, float), float(transform.step), np.array(transform.corner, np.int64)
