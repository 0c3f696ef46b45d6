"""Each node's neighbours, and the frame in which its surface faces along z and leans one way.

Turning every neighbourhood into that frame lets one set of weights serve all 48 of the cube's symmetries.
"""

import itertools
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.stage import UNSPLIT
from viewpcgc.codec.colour.tree import Level, build_levels, build_sibling_table, find_neighbours
from viewpcgc.codec.networks.octree import assign_wavefronts
from viewpcgc.codec.runtime.jit import int64, kernel, subkernel, uint64
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.level import OCTANTS, TAPS
from viewpcgc.codec.sparse.morton import to_voxels

WAVES = 8
CENTRE = 13
_CORNERS = 2 * OCTANTS - 1
_ORDERS = list(itertools.permutations(range(3)))
# A frame is 8 × its order of the axes, plus a bit for each that it flips.
_FRAMES = np.array([-flips[:, None] * np.eye(3, dtype=int)[list(order)] for order in _ORDERS for flips in _CORNERS])

# A row of the networks has a slot for each neighbour, each of their children that touches the node's along a face or
# an edge, and each of the node's own.
OWN_SLOTS = 26 + 48
SLOTS = OWN_SLOTS + 8
_CELLS = 4 * TAPS[:, None] + _CORNERS  # The children's centres, in halves of a child.
_REACH = np.abs(_CELLS)
_TOUCHES = (_REACH.max(axis=2) <= 3) & (_REACH.min(axis=2) == 1)
TOUCHING = _TOUCHES @ (1 << np.arange(8))
"""By tap, a mask of the children that have a slot."""


def _slot_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    taps = (TAPS @ _FRAMES.transpose(0, 2, 1) + 1) @ (9, 3, 1)
    octants = (_CORNERS @ _FRAMES.transpose(0, 2, 1) > 0) @ np.array([4, 2, 1])
    around = _TOUCHES & (np.arange(27) != CENTRE)[:, None]
    cells = 25 + around.cumsum().reshape(27, 8)
    cells[CENTRE] = OWN_SLOTS + np.arange(8)
    tables = taps - (taps > CENTRE), cells[taps[:, :, None], octants[:, None]], octants
    parents, children, own = (np.ascontiguousarray(table, np.uint8) for table in tables)
    return parents, children, own


PARENT_SLOTS, CELL_SLOTS, TURNED_OCTANTS = _slot_tables()
"""By frame: each tap's slot, the slot of each tap's children, and where each octant lies in the frame."""
# The neighbours' moments: along each axis, their squares, the products of the other two axes, and the mass.
_MEANS, _SQUARES, _PRODUCTS, _MASS, _MOMENT_COUNT = 0, 3, 6, 9, 10
_NODES_PER_TASK = 1 << 15


class LevelNeighbourhood(NamedTuple):
    """A level of the tree, with all that follows from the geometry. No two nodes of a wave are neighbours."""

    level: Level
    masses: np.ndarray
    table: np.ndarray
    frames: np.ndarray
    waves: np.ndarray


def build_neighbourhoods(keys: np.ndarray) -> list[LevelNeighbourhood]:
    """From the points' parents up to the root."""
    levels = build_levels(keys)
    masses = [*(above.child_weights for above in levels[1:]), np.array([len(keys)], np.int32)]
    return map_parallel(lambda pair: _survey(*pair), zip(levels, masses))


def _survey(level: Level, masses: np.ndarray) -> LevelNeighbourhood:
    count = len(masses)
    table, frames, waves = np.empty((count, 27), np.int32), np.zeros(count, np.uint8), np.zeros(count, np.int8)
    if len(level.keys):
        siblings = build_sibling_table(level.keys)

        def survey_from(start: int) -> None:
            nodes, scratch = slice(start, start + _NODES_PER_TASK), np.empty((2, _MOMENT_COUNT), np.int64)
            _find_frames(siblings, level.keys[nodes], masses, table[nodes], frames[nodes], *scratch)
            waves[nodes] = assign_wavefronts(to_voxels(level.keys[nodes]), WAVES)

        map_parallel(survey_from, range(0, count, _NODES_PER_TASK))
    else:
        # The repeats of keys have no places of their own, so they stand in a line.
        table.fill(-1)
        table[:, CENTRE - 1 : CENTRE + 2] = np.arange(count)[:, None] + (-1, 0, 1)
        table[-1, CENTRE + 1], waves[1::2] = -1, 1
    waves[(level.masks & (level.masks - 1)) == 0] = UNSPLIT
    return LevelNeighbourhood(level, masses, table, frames, waves)


@subkernel
def _mass(masses: np.ndarray, node: int) -> int:
    return int64(masses[uint64(max(node, 0))]) * (node >= 0)


@kernel
def _find_frames(
    siblings: np.ndarray, keys: np.ndarray, masses: np.ndarray, table: np.ndarray, frames: np.ndarray,
    groups: np.ndarray, moments: np.ndarray,
) -> None:  # fmt: skip
    """Fills each key's 27 neighbours and its frame.

    siblings: the level's `build_sibling_table`. The last two are scratch.
    """
    for node in range(len(keys)):
        find_neighbours(siblings, keys[node], groups, table[node])
        for moment in range(_MOMENT_COUNT):
            moments[moment] = 0
        for column in range(9):
            i, j = column // 3 - 1, column % 3 - 1
            below, above = _mass(masses, table[node, 3 * column]), _mass(masses, table[node, 3 * column + 2])
            mass, rise = below + _mass(masses, table[node, 3 * column + 1]) + above, above - below
            for moment, term in enumerate(
                (
                    mass * i,
                    mass * j,
                    rise,
                    mass * i * i,
                    mass * j * j,
                    above + below,
                    rise * j,
                    rise * i,
                    mass * i * j,
                    mass,
                )
            ):
                moments[moment] += term
        for axis in range(3):
            groups[axis] = moments[_MASS] * moments[_SQUARES + axis] - moments[_MEANS + axis] ** 2
        x = 0 if groups[0] >= max(groups[1], groups[2]) else 1 if groups[1] >= groups[2] else 2
        y, z = 1 if x == 0 else 0, 1 if x == 2 else 2
        swapped = groups[y] < groups[z]
        y, z = (z, y) if swapped else (y, z)
        flip_z = moments[_MEANS + z] < 0
        flip_x = (moments[_MASS] * moments[_PRODUCTS + y] < moments[_MEANS + x] * moments[_MEANS + z]) != flip_z
        flip_y = (moments[_MASS] * moments[_PRODUCTS + x] < moments[_MEANS + y] * moments[_MEANS + z]) != flip_z
        frames[node] = 8 * (2 * x + swapped) + 4 * flip_x + 2 * flip_y + flip_z
