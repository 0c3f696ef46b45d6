"""One level of an octree, in Morton order, with each voxel's 27 neighbours.

A level's table follows from its parent's by two look-ups, with no hashing.
"""

import itertools
import weakref
from functools import cache, cached_property

import numpy as np

from viewpcgc.codec.runtime.arrays import (
    HOST,
    Array,
    Device,
    from_numpy,
    get_namespace,
    pad_columns,
    scatter_rows,
    take_rows,
    to_numpy,
)
from viewpcgc.codec.runtime.buffers import allocate_pooled
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.kernel_map import KernelMap

TAPS = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
OCTANTS = np.array(list(itertools.product((0, 1), repeat=3)))
_REACHED = OCTANTS[:, None] + TAPS
# For each (octant, tap): which neighbour of the parent holds that neighbour, and as which octant.
_PARENT_TAP = ((_REACHED >> 1) + 1) @ (9, 3, 1)
_OCTANT_THERE = (_REACHED & 1) @ (4, 2, 1)
_ROWS_PER_TASK = 1 << 14


@cache
def _lookups(device: Device) -> tuple[Array, ...]:
    return tuple(from_numpy(a.astype(np.int32), device) for a in (OCTANTS, _PARENT_TAP, _OCTANT_THERE))


@kernel
def _look_up_twice(parents: np.ndarray, row_of_slot: np.ndarray, slots: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(slots)):
        parent, octant = np.uint64(slots[row] >> 3), np.uint64(slots[row] & 7)
        for tap in range(27):
            there = parents[parent, np.uint64(_PARENT_TAP[octant, tap])]
            table[row, tap] = row_of_slot[np.uint64(8 * there + _OCTANT_THERE[octant, tap])]


class VoxelLevel:
    """slots: (N,) int64, 8 × the parent's row + the octant."""

    def __init__(self, parent: VoxelLevel | None, slots: Array) -> None:
        self._parent, self.slots, self.device = parent, slots, slots.device

    @staticmethod
    def create_root(device: Device = HOST) -> VoxelLevel:
        """The one voxel that holds everything. It has a parent, as the networks look one level up."""
        level = VoxelLevel(None, from_numpy(np.zeros(1, np.int64), device))
        level.coordinates = from_numpy(np.zeros((1, 3), np.int32), device)
        level.table = from_numpy(np.array([[1] * 13 + [0] + [1] * 13], np.int32), device)
        return VoxelLevel(level, level.slots)

    def to(self, device: Device) -> VoxelLevel:
        """Itself if it is there already, or else a copy, with its ancestors."""
        if device == self.device:
            return self
        if self.parent.is_root:
            return VoxelLevel.create_root(device)
        return VoxelLevel(self.parent.to(device), from_numpy(to_numpy(self.slots), device))

    def __len__(self) -> int:
        return self.slots.shape[0]

    @property
    def is_root(self) -> bool:
        return self._parent is None

    @property
    def parent(self) -> VoxelLevel:
        assert self._parent is not None, "the root has no parent"
        return self._parent

    def split(self, occupied: Array) -> VoxelLevel:
        """The children that an (N, 8) mask marks."""
        return VoxelLevel(self, get_namespace(self.device).where(occupied.reshape(-1))[0])

    @cached_property
    def parent_rows(self) -> Array:
        return self.slots >> 3

    def extend_paths(self, parents_paths: Array) -> Array:
        """Each voxel's parent's path down the octree, followed by its own octant."""
        paths = take_rows(parents_paths, self.parent_rows)
        paths <<= 3
        paths |= self.slots & 7
        return paths

    @cached_property
    def coordinates(self) -> Array:
        """(N, 3) int32, in this level's own units."""
        corners = take_rows(_lookups(self.device)[0], self.slots & 7)
        corners += take_rows(2 * self.parent.coordinates, self.parent_rows)
        return corners

    @cached_property
    def table(self) -> Array:
        count, parents, xp = len(self), self.parent.table, get_namespace(self.device)
        row_of_slot = xp.full((8 * len(parents) + 8,), count, dtype=xp.int32, device=self.device)
        row_of_slot[self.slots] = xp.arange(count, dtype=xp.int32, device=self.device)
        if str(self.device) == HOST:
            table = allocate_pooled(count, 27, np.int32)
            above, rows, slots = map(to_numpy, (parents, row_of_slot, self.slots))
            spans = [slice(start, start + _ROWS_PER_TASK) for start in range(0, count, _ROWS_PER_TASK)]
            map_parallel(lambda span: _look_up_twice(above, rows, slots[span], table[span]), spans)
            return from_numpy(table, self.device)
        _, parent_tap, octant_there = _lookups(self.device)
        octants = self.slots & 7
        return row_of_slot[8 * parents[self.parent_rows[:, None], parent_tap[octants]] + octant_there[octants]]

    @cached_property
    def kernel_map(self) -> KernelMap:
        # Weakly, as a cycle would keep the large tables alive until the next collection.
        level = weakref.proxy(self)
        return KernelMap(self.table, self.table, lambda: level.coordinates)

    def compute_neighbour_mask(self) -> Array:
        """(N, 32) bool: which neighbours exist, padded to a width that layers take."""
        return pad_columns(self.table < len(self), 32)

    def from_parent(self, features: Array) -> Array:
        """(parents, 8 × C) to (N, C): each voxel takes its octant's share."""
        shares = features.reshape(-1, features.shape[1] // 8)
        if self.device != HOST:
            return take_rows(shares, self.slots)
        return shares.take(self.slots, 0, allocate_pooled(len(self), shares.shape[1], shares.dtype), "clip")

    def to_parent(self, features: Array) -> Array:
        """(N, C) to (parents, 8 × C), with zeros for missing children."""
        count = len(self.parent)
        return scatter_rows(features, self.slots, 8 * count).reshape(count, -1)
