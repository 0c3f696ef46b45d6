"""A frame's luma at several resolutions, as samples and as volumes that the motion search reads in constant time."""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.runtime.jit import float32, int64, kernel, subkernel, uint64
from viewpcgc.codec.sparse.morton import SIDE, find_run_starts, to_keys

BAND = 4
"""A volume extends this many cells from the surface."""
_LEVELS, _MAX_CELLS = 3, 1 << 25


class Samples(NamedTuple):
    """One row for each occupied cell. keys: the cells' Morton keys. rows: (N, 5) centroid, luma and point count."""

    keys: np.ndarray
    rows: np.ndarray


class Volume(NamedTuple):
    """cells: (proximity << 8 | luma), with proximity BAND + 1 on the surface and 0 outside the band.

    Indices wrap around, so a frame too large for the array aliases, which only weakens the search.
    """

    cells: np.ndarray
    x_stride: int
    y_stride: int
    scale: float


class LumaPyramid:
    """`samples[k]` has the cells of side 2 << k. points: (N, 3) voxel coordinates, best in Morton order."""

    def __init__(self, points: np.ndarray, luma: np.ndarray) -> None:
        self.samples: list[Samples] = []
        keys = to_keys(points.astype(np.int64) & SIDE - 1) >> 3
        self._cell_starts = starts = find_run_starts(keys)
        sums = np.zeros((len(starts), 5))
        _sum_cells(points, luma, np.append(starts, len(keys)), sums)
        for level in range(_LEVELS):
            if level:
                keys = keys >> 3
                sums = np.add.reduceat(sums, starts := find_run_starts(keys))
            keys, rows = keys[starts], (sums / sums[:, 4:]).astype(np.float32)
            rows[:, 4] = sums[:, 4]
            self.samples.append(Samples(keys, rows))

    def average_cells(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of the points' `values` in each of the finest cells."""
        return np.add.reduceat(values, self._cell_starts) / self.samples[0].rows[:, 4]

    def build_volumes(self) -> list[Volume]:
        return [_build_volume(samples.rows, 2 << level) for level, samples in enumerate(self.samples)]


@kernel
def _sum_cells(points: np.ndarray, luma: np.ndarray, starts: np.ndarray, sums: np.ndarray) -> None:
    for cell in range(len(sums)):
        for row in range(starts[cell], starts[cell + 1]):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            for column, value in enumerate((x, y, z, np.float64(luma[row]), 1.0)):
                sums[cell, column] += value


def _build_volume(rows: np.ndarray, side: int) -> Volume:
    cells = np.floor((rows[:, :3] + 0.5) / side).astype(np.int64)
    x_size, y_size, z_size = (int(np.ptp(column)) + 4 * BAND | 1 for column in cells.T)
    size = min(1 << (x_size * y_size * z_size).bit_length(), _MAX_CELLS)
    volume = Volume(np.zeros(size, np.uint16), y_size * z_size, z_size, float32(1 / side))
    queue = np.empty(min(len(rows) * 40, size) + len(rows), np.int32)
    queue[: len(rows)] = cells @ (volume.x_stride, volume.y_stride, 1) & size - 1
    volume.cells[queue[: len(rows)]] = BAND + 1 << 8 | np.rint(rows[:, 3]).clip(0, 255).astype(np.uint16)
    _dilate(volume, queue, len(rows))
    return volume


@kernel
def _dilate(volume: Volume, queue: np.ndarray, end: int) -> None:
    """Breadth-first: a new cell takes the mean luma of its face neighbours in the previous layer."""
    cells, mask, start = volume.cells, len(volume.cells) - 1, 0
    steps = (1, -1, volume.y_stride, -volume.y_stride, volume.x_stride, -volume.x_stride)
    for proximity in range(BAND, 0, -1):
        last = end
        for entry in range(start, last):
            for step in steps:
                index = uint64(queue[entry] + step & mask)
                if cells[index] == 0 and end < len(queue):
                    total = count = 0
                    for other in steps:
                        cell = int64(cells[uint64(int64(index) + other & mask)])
                        is_previous = cell >> 8 > proximity
                        total, count = total + (cell & 255) * is_previous, count + is_previous
                    cells[index], queue[end] = proximity << 8 | int64(float32(total) / float32(count) + 0.5), index
                    end += 1
        start = last


@subkernel
def read_nearest(volume: Volume, x: float, y: float, z: float) -> int:
    half, scale = float32(0.5), volume.scale
    i, j, k = (
        int64(np.floor((x + half) * scale)),
        int64(np.floor((y + half) * scale)),
        int64(np.floor((z + half) * scale)),
    )
    return int64(volume.cells[uint64(i * volume.x_stride + j * volume.y_stride + k & len(volume.cells) - 1)])


@subkernel
def read_trilinear(volume: Volume, x: float, y: float, z: float, result: np.ndarray) -> bool:
    """Fill (2, 4) `result` with luma and minus the distance in cells, and their gradients. False outside the band."""
    half, scale, mask = float32(0.5), volume.scale, len(volume.cells) - 1
    x, y, z = (x + half) * scale - half, (y + half) * scale - half, (z + half) * scale - half
    i, j, k = np.floor(x), np.floor(y), np.floor(z)
    x, y, z = x - i, y - j, z - k
    first, cells, dx, dy = (
        int64(i) * volume.x_stride + int64(j) * volume.y_stride + int64(k),
        volume.cells,
        volume.x_stride,
        volume.y_stride,
    )
    corners = (
        cells[uint64(first & mask)], cells[uint64(first + 1 & mask)],
        cells[uint64(first + dy & mask)], cells[uint64(first + dy + 1 & mask)],
        cells[uint64(first + dx & mask)], cells[uint64(first + dx + 1 & mask)],
        cells[uint64(first + dx + dy & mask)], cells[uint64(first + dx + dy + 1 & mask)],
    )  # fmt: skip
    if min(corners) == 0:
        return False
    for byte in range(2):
        shift = 8 * byte
        a, b = float32(corners[0] >> shift & 255), float32(corners[1] >> shift & 255)
        c, d = float32(corners[2] >> shift & 255), float32(corners[3] >> shift & 255)
        e, f = float32(corners[4] >> shift & 255), float32(corners[5] >> shift & 255)
        g, h = float32(corners[6] >> shift & 255), float32(corners[7] >> shift & 255)
        ab, cd, ef, gh = a + (b - a) * z, c + (d - c) * z, e + (f - e) * z, g + (h - g) * z
        low, high = ab + (cd - ab) * y, ef + (gh - ef) * y
        low_z, high_z = b - a + (d - c - b + a) * y, f - e + (h - g - f + e) * y
        result[byte, 0], result[byte, 1] = low + (high - low) * x, (high - low) * scale
        result[byte, 2] = (cd - ab + (gh - ef - cd + ab) * x) * scale
        result[byte, 3] = (low_z + (high_z - low_z) * x) * scale
    result[1, 0] -= BAND + 1
    return True
