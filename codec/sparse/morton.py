"""Morton keys: the bits of x, y and z interleaved, x highest. `key >> 3` is a voxel's parent."""

import numba
import numpy as np

from viewpcgc.codec.runtime.jit import kernel

MAX_BITS = 21
SIDE = 1 << MAX_BITS
AXIS_MASK = 0x1249249249249249


@numba.njit(inline="always")
def spread_bits(value: int) -> int:
    value = (value | (value << 32)) & 0x1F00000000FFFF
    value = (value | (value << 16)) & 0x1F0000FF0000FF
    value = (value | (value << 8)) & 0x100F00F00F00F00F
    value = (value | (value << 4)) & 0x10C30C30C30C30C3
    return (value | (value << 2)) & AXIS_MASK


@numba.njit(inline="always")
def _compact(value: int) -> int:
    value &= AXIS_MASK
    value = (value | (value >> 2)) & 0x10C30C30C30C30C3
    value = (value | (value >> 4)) & 0x100F00F00F00F00F
    value = (value | (value >> 8)) & 0x1F0000FF0000FF
    value = (value | (value >> 16)) & 0x1F00000000FFFF
    return (value | (value >> 32)) & 0x1FFFFF


@kernel
def _interleave(voxels: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = (
            (spread_bits(voxels[row, 0]) << 2) | (spread_bits(voxels[row, 1]) << 1) | spread_bits(voxels[row, 2])
        )


@kernel
def _separate(keys: np.ndarray, voxels: np.ndarray) -> None:
    for row in range(len(keys)):
        voxels[row, 0] = _compact(keys[row] >> 2)
        voxels[row, 1] = _compact(keys[row] >> 1)
        voxels[row, 2] = _compact(keys[row])


def to_keys(voxels: np.ndarray) -> np.ndarray:
    """(N, 3) integers in [0, 2**21) to (N,) int64 keys, in the same order."""
    keys = np.empty(len(voxels), np.int64)
    _interleave(np.ascontiguousarray(voxels, np.int64), keys)
    return keys


def to_voxels(keys: np.ndarray) -> np.ndarray:
    """(N,) keys to (N, 3) int64 coordinates."""
    voxels = np.empty((len(keys), 3), np.int64)
    _separate(np.ascontiguousarray(keys, np.int64), voxels)
    return voxels


def list_offsets_within(reach: int) -> np.ndarray:
    """(N, 3): every step between voxels that is at most this long, shortest first."""
    steps = np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach
    squared = (steps**2).sum(axis=1)
    return steps[np.argsort(squared, kind="stable")[: np.count_nonzero(squared <= reach**2)]]


def mark_run_starts(ordered: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal values."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def find_run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mark_run_starts(ordered))


def deduplicate_sorted(sorted_keys: np.ndarray) -> np.ndarray:
    """Sorted keys without their repeats."""
    return sorted_keys[mark_run_starts(sorted_keys)]


def merge_children(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parents' keys and their occupancy bytes, where bit i is octant i."""
    parents, occupancy = np.empty(len(keys), np.int64), np.zeros(len(keys), np.uint8)
    count = _merge(keys, parents, occupancy)
    return parents[:count], occupancy[:count]


@kernel
def _merge(keys: np.ndarray, parents: np.ndarray, occupancy: np.ndarray) -> int:
    row, previous = -1, -1
    for key in keys:
        row += (key >> 3) != previous
        previous = key >> 3
        parents[row] = previous
        occupancy[row] |= 1 << (key & 7)
    return row + 1
