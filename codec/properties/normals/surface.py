"""The decoded surface around each point: its fitted normal, and the nearest points that precede it.

This is part of the format. It uses integers and single IEEE operations in a fixed order.
"""

import math
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.runtime.jit import compile_kernel, int64, subkernel, uint64
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.morton import AXIS_MASK, MAX_BITS, to_voxels

NEIGHBOUR_COUNT = 4
MAX_SUPPORT_SIZE = 64
_MAX_LEAF_POINTS = 48
_MAX_CANDIDATES = 27 * _MAX_LEAF_POINTS
_LEAVES_PER_TASK = 2048
_ROW_BITS = 21
_NO_NEIGHBOUR = 1 << 62
_MAX_SQUARED_DISTANCE = 1 << 40


class Surface(NamedTuple):
    """normals: (N, 3) float32 unit vectors of arbitrary sign. neighbours: (N, 4) earlier rows, nearest first, or -1."""

    normals: np.ndarray
    neighbours: np.ndarray


def fit_surface(keys: np.ndarray, support_size: int) -> Surface:
    """Fit a plane to about `support_size` points around each of at most 2**21 sorted Morton `keys`."""
    surface = Surface(np.empty((len(keys), 3), np.float32), np.empty((len(keys), NEIGHBOUR_COUNT), np.int32))
    leaves, voxels = _find_leaves(keys), to_voxels(keys)
    tasks = [leaves[start : start + _LEAVES_PER_TASK] for start in range(0, len(leaves), _LEAVES_PER_TASK)]
    map_parallel(lambda task: _fit_leaves(keys, voxels, task, support_size, *surface), tasks)
    return surface


@compile_kernel(error_model="numpy")
def _find_leaves(keys: np.ndarray) -> np.ndarray:
    """(start, end, level) of each largest octree cell with at most _MAX_LEAF_POINTS. Full voxels are split in runs."""
    leaves = np.empty((len(keys), 3), np.int32)
    count = start = 0
    while start < len(keys):
        # The bits that distinguish this key from the previous leaf, and from the first key that cannot be included.
        difference = int64(1) << (3 * MAX_BITS - 1)
        if start > 0:
            difference = keys[start] ^ keys[start - 1]
        if start + _MAX_LEAF_POINTS < len(keys):
            difference = min(difference, keys[start] ^ keys[start + _MAX_LEAF_POINTS])
        level, end = 0, start + 1
        while difference >> (3 * level + 3):
            level += 1
        while end < min(len(keys), start + _MAX_LEAF_POINTS) and (keys[end] ^ keys[start]) >> (3 * level) == 0:
            end += 1
        leaves[count, 0], leaves[count, 1], leaves[count, 2] = start, end, level
        count, start = count + 1, end
    return leaves[:count].copy()


@subkernel
def _search_from(keys: np.ndarray, key: int, row: int) -> int:
    """The first row whose key is at least `key`, by exponential search from `row`."""
    low, high, step = row, row, 16
    while low > 0 and keys[low - 1] >= key:
        low, high, step = max(low - step, 0), low, 4 * step
    while high < len(keys) and keys[high] < key:
        low, high, step = high, min(high + step, len(keys)), 4 * step
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return low


@subkernel
def _offset_cell(cell: int, axis_mask: int, offset: int) -> int:
    """One axis's bits of the Morton key `cell`, moved by -1, 0 or 1. They wrap around."""
    return ((cell | ~axis_mask) + offset if offset > 0 else (cell & axis_mask) + offset) & axis_mask


@subkernel
def _gather_candidates(keys: np.ndarray, start: int, end: int, level: int, rows: np.ndarray) -> int:
    """Fill `rows` from the leaf and the 26 cells around it, subsampling denser cells. Return the count."""
    shift, count = 3 * level, 0
    cell, mask = keys[start] >> shift, AXIS_MASK >> shift
    for index in range(27):
        first, last, stride = start, end, 1
        if index != 13 or level == 0:
            other = _offset_cell(cell, mask << 2, index // 9 - 1) | _offset_cell(cell, mask << 1, index // 3 % 3 - 1)
            other |= _offset_cell(cell, mask, index % 3 - 1)
            first = last = _search_from(keys, other << shift, start)
            if first < len(keys) and keys[first] >> shift == other:
                last_key = (other << shift) | ((1 << shift) - 1)
                last = len(keys) if keys[-1] <= last_key else _search_from(keys, last_key + 1, first)
                stride = (last - first - 1) // _MAX_LEAF_POINTS + 1
        for row in range(first, last, stride):
            rows[count] = row
            count += 1
    return count


@compile_kernel(error_model="numpy")
def _fit_leaves(
    keys: np.ndarray, voxels: np.ndarray, leaves: np.ndarray, support_size: int, normals: np.ndarray,
    neighbours: np.ndarray,
) -> None:  # fmt: skip
    rows, distances = np.empty(_MAX_CANDIDATES, np.int64), np.empty(_MAX_CANDIDATES, np.int64)
    positions, inside = np.empty((3, _MAX_CANDIDATES)), np.empty(_MAX_CANDIDATES, np.int64)
    squared, box = np.empty(_MAX_CANDIDATES), np.empty((2, 3), np.int64)
    for leaf in range(len(leaves)):
        start, end, level = int64(leaves[leaf, 0]), int64(leaves[leaf, 1]), int64(leaves[leaf, 2])
        gathered_count = _gather_candidates(keys, start, end, level, rows)
        middle = (start + end) >> 1
        for index in range(gathered_count):
            distances[index] = 0
            for axis in range(3):
                distances[index] += (voxels[rows[index], axis] - voxels[middle, axis]) ** 2
        squared_radius = _select_radius(distances[:gathered_count], support_size)

        for axis in range(3):
            box[0, axis] = box[1, axis] = voxels[start, axis]
            for row in range(start, end):
                box[0, axis], box[1, axis] = min(box[0, axis], voxels[row, axis]), max(box[1, axis], voxels[row, axis])
        count = 0
        for index in range(gathered_count):
            row, distance = rows[index], 0
            for axis in range(3):
                positions[axis, count] = value = voxels[row, axis]
                distance += max(box[0, axis] - value, value - box[1, axis], 0) ** 2
            rows[count] = row
            count += distance < squared_radius

        for row in range(start, end):
            x, y, z = float(voxels[row, 0]), float(voxels[row, 1]), float(voxels[row, 2])
            for index in range(count):
                dx, dy, dz = positions[0, index] - x, positions[1, index] - y, positions[2, index] - z
                squared[index] = dx * dx + dy * dy + dz * dz
            inside_count = 0
            for index in range(count):
                inside[uint64(inside_count)] = index
                inside_count += squared[index] < squared_radius

            total = sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
            first = second = third = fourth = int64(_NO_NEIGHBOUR)
            for rank in range(inside_count):
                index = uint64(inside[rank])
                dx, dy, dz = positions[0, index] - x, positions[1, index] - y, positions[2, index] - z
                weight = squared_radius - squared[index]
                wx, wy, wz = weight * dx, weight * dy, weight * dz
                total, sx, sy, sz = total + weight, sx + wx, sy + wy, sz + wz
                xx, yy, zz = xx + wx * dx, yy + wy * dy, zz + wz * dz
                xy, xz, yz = xy + wx * dy, xz + wx * dz, yz + wy * dz
                back = row - rows[index]
                entry = (int64(squared[index]) << _ROW_BITS) | back if back > 0 else _NO_NEIGHBOUR
                first, entry = min(first, entry), max(first, entry)
                second, entry = min(second, entry), max(second, entry)
                third, entry = min(third, entry), max(third, entry)
                fourth = min(fourth, entry)
            for rank, entry in enumerate((first, second, third, fourth)):
                neighbours[row, rank] = -1 if entry == _NO_NEIGHBOUR else row - (entry & ((1 << _ROW_BITS) - 1))
            if first == _NO_NEIGHBOUR:
                neighbours[row, 0] = row - 1
            normals[row, 0], normals[row, 1], normals[row, 2] = _find_least_eigenvector(
                xx * total - sx * sx, yy * total - sy * sy, zz * total - sz * sz,
                xy * total - sx * sy, xz * total - sx * sz, yz * total - sy * sz,
            )  # fmt: skip


@subkernel
def _select_radius(squared_distances: np.ndarray, support_size: int) -> int:
    """A squared radius within which lie at least `support_size` of the distances, or all of them."""
    radius = int64(2)
    while radius < _MAX_SQUARED_DISTANCE:
        count = 0
        for index in range(len(squared_distances)):
            count += squared_distances[index] < radius
        if count >= min(support_size, len(squared_distances)):
            break
        radius = 2 * radius if 3 * count < support_size else radius + (radius >> 2) + 1
    return min(radius, _MAX_SQUARED_DISTANCE)


@subkernel
def _find_least_eigenvector(
    xx: float, yy: float, zz: float, xy: float, xz: float, yz: float
) -> tuple[float, float, float]:
    """The dominant eigenvector of the adjugate, by squaring it three times. +z if the points span no plane."""
    xx, yy, zz, xy, xz, yz = (
        yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy, xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx
    )  # fmt: skip
    if not xx + yy + zz > 0:
        return 0.0, 0.0, 1.0
    scale = 1 / max(abs(xx), abs(yy), abs(zz), abs(xy), abs(xz), abs(yz))
    xx, yy, zz, xy, xz, yz = xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
    for _ in range(3):
        xx, yy, zz, xy, xz, yz = (
            xx * xx + xy * xy + xz * xz, xy * xy + yy * yy + yz * yz, xz * xz + yz * yz + zz * zz,
            xx * xy + xy * yy + xz * yz, xx * xz + xy * yz + xz * zz, xy * xz + yy * yz + yz * zz,
        )  # fmt: skip
    x, y, z = (xx, xy, xz) if xx >= max(yy, zz) else (xy, yy, yz) if yy >= zz else (xz, yz, zz)
    scale = 1 / math.sqrt(x * x + y * y + z * z)
    return x * scale, y * scale, z * scale
