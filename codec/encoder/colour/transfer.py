"""Colours for the decoded voxels, which differ from the source's."""

import numpy as np

from viewpcgc.codec.colour.tree import build_sibling_table, find_neighbours
from viewpcgc.codec.metrics.neighbours import DistinctPoints
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.morton import find_run_starts, to_voxels

_CELL_BITS = 12
_BY_DISTANCE = np.argsort(abs(np.indices((3, 3, 3)) - 1).sum(axis=0).ravel(), kind="stable")


def transfer_colours(source_keys: np.ndarray, source_colours: np.ndarray, target_keys: np.ndarray) -> np.ndarray:
    """Return each target's colour, in the source's type. Both sets of Morton keys are sorted, with repeats allowed.

    It is the mean of its nearest source and of all the sources whose nearest target it is, which
    minimises the squared colour error summed over both directions.
    """
    if len(source_colours) != len(source_keys):
        raise ValueError(f"{len(source_colours)} source colours, expected {len(source_keys)}")
    pairs = (source_keys, target_keys), (target_keys, source_keys)
    nearest_source, nearest_target = map_parallel(lambda pair: _find_nearest_rows(*pair), pairs)
    # 32 bits are enough unless thousands of sources share a target, and take half the time.
    may_overflow = np.bincount(nearest_target).max() >= 1 << 14
    sums = np.zeros((len(target_keys), 4), np.int64 if may_overflow else np.int32)
    _average_colours(sums, nearest_source, nearest_target, np.ascontiguousarray(source_colours, np.uint16))
    return sums[:, :3].astype(source_colours.dtype)


def _find_nearest_rows(sorted_keys: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the row in `sorted_keys` nearest to each query.

    It is nearly always in the same voxel or an adjacent one, where a lookup is much faster than a k-d tree.
    """
    rows, nearest = find_run_starts(sorted_keys), np.full(len(queries), -1)
    keys = sorted_keys[rows]
    _find_adjacent(keys, build_sibling_table(keys), queries, nearest, np.empty(8, np.int64), np.empty(27, np.int32))
    missing = np.flatnonzero(nearest < 0)
    if len(missing):
        cell_rows = _find_cell_rows(keys, queries[missing])
        tree = DistinctPoints(to_voxels(keys[cell_rows]))
        nearest[missing] = cell_rows[tree.find_nearest(to_voxels(queries[missing]))[1]]
    return rows[nearest]


def _find_cell_rows(keys: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the rows in the queries' cells of side 16, for a smaller k-d tree. All rows if one cell is empty."""
    cells = np.unique(queries >> _CELL_BITS)
    starts, ends = (np.searchsorted(keys >> _CELL_BITS, cells, side) for side in ("left", "right"))
    if (starts == ends).any():
        return np.arange(len(keys))
    return np.concatenate([np.arange(start, end) for start, end in zip(starts, ends)])


@kernel
def _find_adjacent(
    keys: np.ndarray,
    table: np.ndarray,
    queries: np.ndarray,
    nearest: np.ndarray,
    groups: np.ndarray,
    neighbours: np.ndarray,
) -> None:
    cursor = 0
    for query in range(len(queries)):
        while cursor < len(keys) - 1 and keys[cursor] < queries[query]:
            cursor += 1
        if keys[cursor] == queries[query]:
            nearest[query] = cursor
            continue
        find_neighbours(table, queries[query], groups, neighbours)
        for index in _BY_DISTANCE:
            if neighbours[index] >= 0:
                nearest[query] = neighbours[index]
                break


@kernel
def _average_colours(
    sums: np.ndarray, nearest_source: np.ndarray, nearest_target: np.ndarray, colours: np.ndarray
) -> None:
    """Write each target's mean colour to the first three columns of `sums`."""
    for source in range(len(colours)):
        for channel in range(3):
            sums[nearest_target[source], channel] += colours[source, channel]
        sums[nearest_target[source], 3] += 1
    for target in range(len(sums)):
        for channel in range(3):
            total = sums[target, channel] + colours[nearest_source[target], channel]
            sums[target, channel] = np.rint(total / (sums[target, 3] + 1))
