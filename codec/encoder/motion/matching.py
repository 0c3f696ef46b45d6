"""Block matching, coarse to fine: a first estimate of the motion, which ignores its cost in bits."""

import numpy as np

from viewpcgc.codec.colour.learned.frames import CENTRE
from viewpcgc.codec.colour.tree import build_sibling_table, find_neighbours
from viewpcgc.codec.encoder.motion.volume import BAND, LumaPyramid, Volume, read_nearest
from viewpcgc.codec.motion.grid import BLOCK_BITS, MotionGrid
from viewpcgc.codec.runtime.jit import float32, kernel
from viewpcgc.codec.sparse.morton import find_run_starts

# (bits of a block's side, pyramid level, the search's first step in cells, samples per block)
_STAGES = ((7, 2, 4, 192), (6, 2, 2, 96), (5, 1, 2, 64), (4, 0, 2, 48))
_MAX_ERROR, _DISTANCE_COST, _SMOOTHNESS = 30, 4.0, 2.0


def match_blocks(current: LumaPyramid, volumes: list[Volume], grid: MotionGrid, predicted: np.ndarray) -> np.ndarray:
    """Return a vector for each of the grid's blocks. predicted: the expected ones, from which the search deviates."""
    deviations = np.zeros((len(predicted), 3), np.float32)
    for bits, level, first_step, max_samples in _STAGES:
        keys, rows = current.samples[level]
        blocks = np.searchsorted(grid.block_keys, keys >> 3 * (BLOCK_BITS - 1 - level))
        rows = rows.copy()
        rows[:, :3] += predicted[blocks]
        parent_keys = keys >> 3 * (bits - 1 - level)
        starts = find_run_starts(parent_keys)
        vectors, parent_keys = deviations[blocks[starts]], parent_keys[starts]
        neighbours = np.empty((len(starts), 27), np.int32)
        _list_neighbours(build_sibling_table(parent_keys), parent_keys, np.empty(8, np.int64), neighbours)
        _search(volumes[level], rows, np.append(starts, len(rows)), neighbours, first_step, max_samples, vectors)
        deviations = vectors[np.searchsorted(parent_keys, grid.block_keys >> 3 * (bits - BLOCK_BITS))]
    return predicted + deviations


@kernel
def _list_neighbours(table: np.ndarray, keys: np.ndarray, scratch: np.ndarray, neighbours: np.ndarray) -> None:
    for row in range(len(keys)):
        find_neighbours(table, keys[row], scratch, neighbours[row])


@kernel
def _measure_cost(
    volume: Volume, rows: np.ndarray, neighbours: np.ndarray, vectors: np.ndarray, x: float, y: float, z: float,
    limit: float,
) -> float:  # fmt: skip
    """The sum of the samples' errors, and of the distances from the neighbours' vectors. It stops at `limit`."""
    cost = float32(0)
    for tap in range(27):
        other = neighbours[tap]
        if other >= 0 and tap != CENTRE:
            distance = abs(vectors[other, 0] - x) + abs(vectors[other, 1] - y) + abs(vectors[other, 2] - z)
            cost += min(distance * volume.scale, float32(8)) * float32(_SMOOTHNESS)
    for row in range(len(rows)):
        cell = read_nearest(volume, rows[row, 0] + x, rows[row, 1] + y, rows[row, 2] + z)
        error = min(abs(float32(cell & 255) - rows[row, 3]), float32(_MAX_ERROR)) if cell else float32(_MAX_ERROR)
        cost += error + float32(_DISTANCE_COST) * float32(BAND + 1 - (cell >> 8))
        if cost >= limit:
            break
    return cost


@kernel
def _search(
    volume: Volume, rows: np.ndarray, starts: np.ndarray, neighbours: np.ndarray, first_step: int, max_samples: int,
    vectors: np.ndarray,
) -> None:  # fmt: skip
    """Two sweeps in opposite directions. A block tries its neighbours' vectors, and then descends along the axes."""
    count = len(vectors)
    for visit in range(2 * count):
        block = visit if visit < count else 2 * count - 1 - visit
        own = rows[starts[block] : starts[block + 1] : (starts[block + 1] - starts[block] - 1) // max_samples + 1]
        around, best = neighbours[block], vectors[block]
        lowest = _measure_cost(volume, own, around, vectors, best[0], best[1], best[2], float32(1e30))
        for tap in range(28):
            if tap < 27 and around[tap] < 0:
                continue
            x = y = z = float32(0)
            if tap < 27:
                x, y, z = vectors[around[tap], 0], vectors[around[tap], 1], vectors[around[tap], 2]
            if (abs(x - best[0]) + abs(y - best[1]) + abs(z - best[2])) * volume.scale > 1:
                cost = _measure_cost(volume, own, around, vectors, x, y, z, lowest)
                if cost < lowest:
                    lowest, best[0], best[1], best[2] = cost, x, y, z
        step = float32(first_step if visit < count else 1) / volume.scale
        while step * volume.scale >= 0.5:
            before = lowest
            for direction in range(6):
                axis, change = direction >> 1, step if direction & 1 else -step
                best[axis] += change
                cost = _measure_cost(volume, own, around, vectors, best[0], best[1], best[2], lowest)
                if cost < lowest:
                    lowest = cost
                else:
                    best[axis] -= change
            if lowest == before:
                step /= float32(2)
