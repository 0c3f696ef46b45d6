"""How many voxels the decoder should output. D1 is the worse of two directions, so the best count balances them."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from viewpcgc.codec.networks.pruning import Ranking
from viewpcgc.codec.runtime.arrays import to_numpy
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.threads import run_concurrently
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.morton import list_offsets_within, to_keys, to_voxels
from viewpcgc.codec.sparse.octree import compute_keys

CHOICES = 2048
# Measuring takes 9 bytes a cell. Only a tile of scattered points has more, and it keeps its count.
_MAX_CELLS = 1 << 25
_STEPS = list_offsets_within(3)
# What lies beyond the last step counts as twice its squared distance.
_SQUARED = np.append((_STEPS**2).sum(1), 18)
_LOWEST_BIT = np.array([(byte & -byte).bit_length() - 1 for byte in range(256)])


class TargetVoxels(NamedTuple):
    """The true voxels. levels: from the base to their parents. occupancy: those parents' bytes."""

    levels: list[VoxelLevel]
    occupancy: np.ndarray
    keep_count: bool = False


def compute_output_count(choice: int | np.ndarray, original: int) -> int | np.ndarray:
    """The choices run from 0.8 to 1.25 times the original's count."""
    fewest, most = -(-4 * original // 5), 5 * original // 4
    return fewest + (most - fewest) * choice // (CHOICES - 1)


@cache
def _reach(bits: int) -> np.ndarray:
    """(voxel of a base cell, step): the tap of the cell that the step lands in × 4096 + the voxel there."""
    reached = to_voxels(np.arange(8**bits))[:, None] + _STEPS
    within = to_keys((reached & ((1 << bits) - 1)).reshape(-1, 3)).reshape(reached.shape[:2])
    return (((((reached >> bits) + 1) @ (9, 3, 1)) << 12) | within).astype(np.int32)


@numba.njit(inline="always")
def _reached(table: np.ndarray, reach: np.ndarray, base: int, voxel: int, step: int) -> int:
    """The address of the voxel that a step from a base cell's voxel lands on."""
    there = reach[voxel, step]
    return table[base, np.uint64(there >> 12)] * len(reach) + (there & 4095)


@kernel
def _missed_by_rank(
    table: np.ndarray, reach: np.ndarray, address: np.ndarray, occupancy: np.ndarray, ranks: np.ndarray, highest: int,
    errors: np.ndarray,
) -> None:  # fmt: skip
    """By rank, what admitting it adds to the true voxels' error. ranks: by address, 0 where there is no candidate."""
    size = len(reach)
    for row in range(len(address)):
        base, first = divmod(8 * address[row], size)
        doubtful = 0
        for octant in range(8):
            doubtful |= (ranks[np.uint64(8 * address[row] + octant)] < highest) << octant
        doubtful &= occupancy[row]
        while doubtful:
            voxel, step, best = first + _LOWEST_BIT[doubtful], 0, 0
            doubtful &= doubtful - 1
            # Until a voxel that every choice keeps, each step out adds to the error of bars above the best so far.
            while step < len(_STEPS):
                best = max(best, ranks[np.uint64(_reached(table, reach, base, voxel, step))])
                if best >= highest:
                    break
                errors[best] -= _SQUARED[step + 1] - _SQUARED[step]
                step += 1
            errors[255] += _SQUARED[step]


@kernel
def _stray_by_rank(
    table: np.ndarray, reach: np.ndarray, address: np.ndarray, ranks: np.ndarray, truth: np.ndarray, lowest: int,
    errors: np.ndarray,
) -> None:  # fmt: skip
    """By rank, the squared distances from its candidates to the truth. truth: occupancy bytes by address."""
    size = len(reach)
    for row in range(len(address)):
        base, first = divmod(8 * address[row], size)
        wrong = 0
        for octant in range(8):
            wrong |= (ranks[row, octant] >= lowest) << octant
        wrong &= 255 ^ truth[address[row]]
        while wrong:
            octant, step = _LOWEST_BIT[wrong], 1
            wrong &= wrong - 1
            while step < len(_STEPS):
                there = _reached(table, reach, base, first + octant, step)
                if (truth[np.uint64(there >> 3)] >> (there & 7)) & 1:
                    break
                step += 1
            errors[ranks[row, octant]] += _SQUARED[step]


def _by_address(rows: np.ndarray, address: np.ndarray, cells: int) -> np.ndarray:
    spread = np.zeros(cells, rows.dtype)
    spread[address] = rows
    return spread.view(np.uint8)


def _addresses(level: VoxelLevel, depth: int) -> np.ndarray:
    """Each voxel's ancestor's row, `depth` levels up, followed by the path down from it."""
    ancestor = level
    for _ in range(depth):
        ancestor = ancestor.parent
    return to_numpy(compute_keys(level, ancestor))


def choose_output_count(goal: TargetVoxels, level: VoxelLevel, ranking: Ranking, original: int) -> int:
    """level: the candidates' parents, under the same base voxels as the goal's. original: the goal's count."""
    counts, depth = np.asarray(compute_output_count(np.arange(CHOICES), original)), len(goal.levels) - 1
    # One base voxel more stands for every missing neighbour.
    cells, off_count = (len(goal.levels[0]) + 1) * 8**depth, np.abs(counts / original - 1)
    if cells > _MAX_CELLS:
        return int(np.argmin(off_count))
    highest, lowest = map(ranking.get_cutoff_rank, counts[[0, -1]])
    table, reach = to_numpy(goal.levels[0].table), _reach(depth + 1)
    address, true_address = _addresses(level, depth), _addresses(goal.levels[-1], depth)
    ranks = _by_address(ranking.ranks.view(np.uint64).ravel(), address, cells)
    truth = _by_address(goal.occupancy, true_address, cells)
    missed, stray = np.zeros((2, 256), np.int64)
    run_concurrently(
        lambda: _missed_by_rank(table, reach, true_address, goal.occupancy, ranks, min(highest + 1, 255), missed),
        lambda: _stray_by_rank(table, reach, address, ranking.ranks, truth, lowest, stray),
    )
    kept = ranking.at_least[::-1]
    means = missed[::-1].cumsum() / original, stray[::-1].cumsum() / kept
    errors = [np.interp(counts, kept, mean) for mean in means]
    if goal.keep_count:
        errors[0][counts < original] = np.inf
    # Among equals, the count nearest the original's.
    return int(np.argmin(np.maximum(*errors) + 1e-6 * off_count))
