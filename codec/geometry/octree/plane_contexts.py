"""What a level's coded children show along whole planes and columns, at any distance.

Lattices favour some planes, walls repeat a column, and a height field fills each upright column once.
"""

import numpy as np

from viewpcgc.codec.geometry.octree.neighbour_contexts import NEIGHBOUR_CONTEXTS
from viewpcgc.codec.runtime.jit import kernel, subkernel

PLANES = 1 << 15
AXIS_CONTEXTS = NEIGHBOUR_CONTEXTS + 3
"""The last is the parent's plane, below PLANES."""
UNCODED_PARENT = 1 << 8
"""A column holds the octants that its coded children shade, plus this much for each uncoded parent."""
PLANE, COLUMN, PLANE_BIAS, AROUND, _FEATURES = 0, 3, 6, 7, 16
"""Where a parent's features start: its 3 planes, its 3 columns, how its planes lean, the 3×3 upright columns."""
_MAX_WAITING, _HASH_FACTOR = 127, 0x9E3779B97F
_SPARE_BITS, _MAX_BITS = 4, 24
"""The columns' hash table has this many bits more than the level's count, up to a limit."""
_LEANS = (2, 1), (8, 3), (60, 12)
"""A plane leans a step more for each (factor, margin) by which one half outnumbers the other."""

_MASKS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").reshape(-1, 2, 2, 2)
_HALVES = np.stack([np.dot(_MASKS.any(across), (1, 2)) for across in ((2, 3), (1, 3), (1, 2))], 1)
AXIS_PROJECTIONS = np.stack(
    [(_MASKS | np.flip(_MASKS, axis)).reshape(-1, 8) @ (1 << np.arange(8)) for axis in (1, 2, 3)], 1
)
"""For (occupancy byte, axis): the octants in line with an occupied one."""


@kernel
def _find_columns(coordinates: np.ndarray, columns: np.ndarray, slots: np.ndarray) -> None:
    for row in range(len(coordinates)):
        for axis in range(3):
            line = 3 * coordinates[row, (axis + 1) % 3] + axis
            slot = _slot(line, coordinates[row, (axis + 2) % 3]) & (len(columns) - 1)
            slots[row, axis], columns[slot] = slot, min(columns[slot] + UNCODED_PARENT, _MAX_WAITING * UNCODED_PARENT)


@subkernel
def _slot(line: int, step: int) -> int:
    """A hash that keeps a line's columns side by side in memory."""
    return ((line * _HASH_FACTOR) >> 16) + step


@kernel
def _describe(
    rows: np.ndarray, coordinates: np.ndarray, slots: np.ndarray, planes: np.ndarray, columns: np.ndarray,
    features: np.ndarray, contexts: np.ndarray, leans: np.ndarray,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        row, leaning = rows[index], 0
        for axis in range(3):
            plane = axis * PLANES + (coordinates[row, axis] & (PLANES - 1))
            low, high = planes[plane, 0], planes[plane, 1]
            more, fewer = max(low, high), min(low, high)
            strength = 0
            for factor, margin in _LEANS:
                strength += more > factor * fewer + margin
            leans[axis] = strength if high > low else -strength
            leaning = 7 * leaning + 3 + leans[axis]
            features[index, PLANE + axis], features[index, COLUMN + axis] = plane, columns[slots[row, axis]]
            contexts[index, axis, NEIGHBOUR_CONTEXTS + 2] = plane & (PLANES - 1)
            for step in range(3):
                slot = _slot(3 * (coordinates[row, 0] + axis - 1) + 2, coordinates[row, 1] + step - 1)
                features[index, AROUND + 3 * axis + step] = columns[slot & (len(columns) - 1)]
        features[index, PLANE_BIAS] = leaning
        for axis in range(3):
            second, third, lean = (axis + 1) % 3, (axis + 2) % 3, 16 * (leans[axis] + 3)
            # A marching-cubes vertex is free on an axis only if it is on the lattice on the other two.
            contexts[index, axis, NEIGHBOUR_CONTEXTS] = lean + 4 * abs(leans[second]) + abs(leans[third])
            one, other = features[index, COLUMN + second] & 255, features[index, COLUMN + third] & 255
            contexts[index, axis, NEIGHBOUR_CONTEXTS + 1] = lean + 4 * _HALVES[one, axis] + _HALVES[other, axis]


@kernel
def _record(
    rows: np.ndarray, occupancy: np.ndarray, features: np.ndarray, slots: np.ndarray, planes: np.ndarray,
    columns: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        row, children = rows[index], occupancy[index]
        places[row, 3] = 1
        for axis in range(3):
            low, high, slot = _HALVES[children, axis] & 1, _HALVES[children, axis] >> 1, slots[row, axis]
            places[row, axis] += high - low
            planes[features[index, PLANE + axis], 0] += low
            planes[features[index, PLANE + axis], 1] += high
            columns[slot] = (columns[slot] - UNCODED_PARENT * (columns[slot] >= UNCODED_PARENT)) | AXIS_PROJECTIONS[
                children, axis
            ]


class PlaneCounts:
    """One level's tallies. coordinates: (N, 3) int32. places: as the contexts read them."""

    def __init__(self, coordinates: np.ndarray) -> None:
        self.coordinates, self.slots = coordinates, np.empty_like(coordinates)
        self.positions = np.pad(4 * coordinates, ((0, 0), (0, 1)))
        self.planes = np.zeros((3 * PLANES, 2), np.int32)
        self.columns = np.zeros(1 << min(len(coordinates).bit_length() + _SPARE_BITS, _MAX_BITS), np.int16)
        _find_columns(coordinates, self.columns, self.slots)

    def describe(self, rows: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """Fills in the last contexts of some uncoded parents, and returns their features."""
        features = np.empty((len(rows), _FEATURES), np.int32)
        _describe(rows, self.coordinates, self.slots, self.planes, self.columns, features, contexts, np.empty(3, int))
        return features

    def record(self, rows: np.ndarray, features: np.ndarray, occupancy: np.ndarray) -> None:
        _record(rows, occupancy, features, self.slots, self.planes, self.columns, self.positions)
