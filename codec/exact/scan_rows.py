"""Three more octree levels for points that were sampled in rows, as a depth map's are.

Such a point completes a parallelogram with three of its neighbours. The voxels are too far apart by then
for the network's convolutions to see that.
"""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import INITIAL_MODEL, BinaryCoder, code_flag, finish_encoding, start_encoding
from viewpcgc.codec.entropy.integers import check_counts, code_integers
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.sparse.morton import MAX_BITS, find_run_starts, to_keys, to_voxels

LEVELS = 3
_SIDE = 1 << LEVELS
_WINDOW, _NEAREST = 96, 6  # The neighbours are the nearest few of the points coded last.
_GUESSES = 2 * (_SIDE + 2)  # Half voxels, over the cell and one voxel each side.
_TRUSTS = 4


def encode_raster(coder: BinaryCoder, keys: np.ndarray) -> None:
    """Writes sorted, distinct keys, given their cells."""
    code_integers(coder, np.diff(find_run_starts(keys >> (3 * LEVELS)), append=len(keys)) - 1)
    _run(coder, to_voxels(keys))


def measure_raster_size(keys: np.ndarray) -> int:
    coder = start_encoding(64 + 16 * len(keys))
    encode_raster(coder, keys)
    return len(finish_encoding(coder))


def decode_raster(coder: BinaryCoder, cells: np.ndarray, most: int) -> np.ndarray:
    if cells[-1] >> (3 * (MAX_BITS - LEVELS)):
        raise make_corrupt_error(f"{LEVELS} raster levels below Morton key {cells[-1]} exceed {MAX_BITS} levels")
    voxels = to_voxels(cells.repeat(check_counts(code_integers(coder, len(cells)) + 1, most))) << LEVELS
    _run(coder, voxels)
    keys = to_keys(voxels)
    if (unsorted := keys[1:] <= keys[:-1]).any():
        raise make_corrupt_error(f"raster voxel {unsorted.argmax() + 1} is out of Morton order")
    return keys


def _run(coder: BinaryCoder, voxels: np.ndarray) -> None:
    models = np.full((3, _TRUSTS, _GUESSES, _SIDE), INITIAL_MODEL, np.int32)
    _code_places(*coder, models, voxels, np.empty((_NEAREST, 4), np.int64), np.empty(3, np.int64))


@kernel
def _code_places(
    state: np.ndarray,
    stream: np.ndarray,
    models: np.ndarray,
    voxels: np.ndarray,
    near: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(voxels)):
        x, y, z = voxels[row, 0] & -_SIDE, voxels[row, 1] & -_SIDE, voxels[row, 2] & -_SIDE
        # Each row of `near` is a neighbour's place from one voxel before the cell, and its squared distance.
        found = 0
        for other in range(row - 1, max(row - _WINDOW, 0) - 1, -1):
            i, j, k = voxels[other, 0] - x + 1, voxels[other, 1] - y + 1, voxels[other, 2] - z + 1
            distance = (2 * i - _SIDE - 1) ** 2 + (2 * j - _SIDE - 1) ** 2 + (2 * k - _SIDE - 1) ** 2
            if found < _NEAREST or distance < near[found - 1, 3]:
                found = min(found + 1, _NEAREST)
                slot = found - 1
                while slot and near[slot - 1, 3] > distance:
                    for column in range(4):
                        near[slot, column] = near[slot - 1, column]
                    slot -= 1
                near[slot, 0], near[slot, 1], near[slot, 2], near[slot, 3] = i, j, k, distance
        total = sums[0] = sums[1] = sums[2] = 0
        for a in range(found):
            for b in range(a, found):
                for c in range(found):
                    i = near[a, 0] + near[b, 0] - near[c, 0]
                    j = near[a, 1] + near[b, 1] - near[c, 1]
                    k = near[a, 2] + near[b, 2] - near[c, 2]
                    if c != a and c != b and min(i, j, k) >= 0 and max(i, j, k) < _SIDE + 2:
                        weight = ((1 << 18) // (near[a, 3] + near[b, 3] + 256)) ** 3 // 4096 + 1
                        total += weight
                        sums[0] += weight * i
                        sums[1] += weight * j
                        sums[2] += weight * k
        trust = (total > 0) + (total > 200) + (total > 1000)
        for axis in range(3):
            model = models[axis, trust, (4 * sums[axis] + total) // max(2 * total, 1)]
            node = 1
            for place in range(LEVELS - 1, -1, -1):
                node = 2 * node + code_flag(state, stream, model, node, ((voxels[row, axis] >> place) & 1) == 1)
            voxels[row, axis] = (voxels[row, axis] & -_SIDE) | (node - _SIDE)
