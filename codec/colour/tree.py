"""The octree over sorted Morton keys, as RAHT walks it."""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.runtime.jit import kernel, subkernel
from viewpcgc.codec.sparse.morton import AXIS_MASK, find_run_starts, merge_children

# Where the child in a slot stands among its siblings, by their occupancy byte; -1 if it is absent.
RANKS = np.array(
    [
        [(mask & ((1 << slot) - 1)).bit_count() if (mask >> slot) & 1 else -1 for slot in range(8)]
        for mask in range(256)
    ],
    np.int8,
)
GOLDEN = 0x1E3779B97F4A7C15


class Level(NamedTuple):
    """The nodes of one level, and how they branch into the next finer one."""

    keys: np.ndarray  # Empty on levels that only part the repeats of a key: they have no neighbours.
    first: np.ndarray  # Each node's first child, and then the number of children.
    masks: np.ndarray
    child_weights: np.ndarray  # The points under each child.


def build_levels(keys: np.ndarray) -> list[Level]:
    """From the points' parents up to the root. A single point has none."""
    levels = []
    weights = np.ones(len(keys), np.int32)
    starts = find_run_starts(keys)
    if len(starts) < len(keys):
        repeats = np.diff(starts, append=len(keys))
        depth = (int(repeats.max() - 1).bit_length() + 2) // 3
        # A key's number, followed by the number of the repeat, is itself a key of a deeper tree.
        numbers = np.repeat((np.arange(len(starts)) << (3 * depth)) - starts, repeats) + np.arange(len(keys))
        for _ in range(depth):
            level, weights = _parent_level(numbers, weights)
            levels.append(level._replace(keys=keys[:0]))
            numbers = level.keys
        keys = keys[starts]
    while len(keys) > 1:
        level, weights = _parent_level(keys, weights)
        levels.append(level)
        keys = level.keys
    return levels


def _parent_level(keys: np.ndarray, weights: np.ndarray) -> tuple[Level, np.ndarray]:
    parents, masks = merge_children(keys)
    first = np.zeros(len(masks) + 1, np.int32)
    np.cumsum(np.bitwise_count(masks), dtype=np.int32, out=first[1:])
    return Level(parents, first, masks, weights), np.add.reduceat(weights, first[:-1], dtype=np.int32)


def build_sibling_table(keys: np.ndarray) -> np.ndarray:
    """A hash table of the groups of siblings among `keys`. A row is (parent key + 1, first << 8 | mask)."""
    groups = np.count_nonzero(np.diff(keys >> 3)) + 1
    table = np.zeros((1 << int(2 * groups).bit_length(), 2), np.int64)
    _fill(keys, table)
    return table


@subkernel
def _find(table: np.ndarray, parent: int) -> int:
    row = ((parent * GOLDEN) >> 36) & (len(table) - 1)
    while table[row, 0] != 0 and table[row, 0] != parent + 1:
        row = (row + 1) & (len(table) - 1)
    return row


@kernel
def _fill(keys: np.ndarray, table: np.ndarray) -> None:
    for node in range(len(keys)):
        row = _find(table, keys[node] >> 3)
        if table[row, 0] == 0:
            table[row, 0], table[row, 1] = (keys[node] >> 3) + 1, node << 8
        table[row, 1] |= 1 << (keys[node] & 7)


# For a node in each slot: which of the 8 nearest sibling groups holds each of its 27 neighbours, and where.
_PLACES = np.indices((2, 2, 2)).reshape(3, 8).T[:, None] + np.indices((3, 3, 3)).reshape(3, 27).T - 1
_GROUPS, _SLOTS = ((_PLACES >> 1) != 0) @ np.array([4, 2, 1]), (_PLACES & 1) @ np.array([4, 2, 1])


@subkernel
def find_neighbours(table: np.ndarray, key: int, groups: np.ndarray, neighbours: np.ndarray) -> None:
    """Fill `neighbours` with the nodes at 9 (dx + 1) + 3 (dy + 1) + dz + 1, or -1. `groups` is scratch."""
    groups[0] = key >> 3
    for axis in range(3):
        mask = AXIS_MASK << axis
        part = groups[0] & mask
        part = ((part | ~mask) + 1 if (key >> axis) & 1 else part - 1) & mask
        for group in range(1 << axis):
            groups[group + (1 << axis)] = (groups[group] & ~mask) | part
    for group in range(8):
        groups[group] = table[_find(table, groups[group]), 1]
    for place in range(27):
        entry = groups[_GROUPS[key & 7, place]]
        rank = RANKS[entry & 255, _SLOTS[key & 7, place]]
        neighbours[place] = (entry >> 8) + rank if rank >= 0 else -1
