"""An exact tile's last octree levels, coded by the adaptive context models alone.

Where most voxels have one child, the network's window holds little that those models miss, and it takes twice as long.
"""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import (
    BinaryCoder,
    code_bit,
    finish_encoding,
    start_encoding,
)
from viewpcgc.codec.entropy.tables import MAX_LOGIT, ONE
from viewpcgc.codec.geometry.octree.adaptation import Adaptation
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.sparse.morton import MAX_BITS, deduplicate_sorted, to_voxels
from viewpcgc.codec.sparse.octree import compute_occupancy, unpack_occupancy

# A block of parents stays in cache. Its batches interleave, so that most of a parent's neighbours are in other batches.
_BLOCK, _BATCHES = 1 << 15, 32
_MAX_BYTES_PER_PARENT = 20
# In place of the network's logits, by octant: with no earlier sibling, and after one.
_FIRST_LOGITS, _LATER_LOGIT = np.array([-110, -102, -92, -79, -62, -38, 6, MAX_LOGIT], np.int32), -128


def encode_sparse_levels(keys: np.ndarray, levels: int, sigmoid: np.ndarray, progress: Progress) -> bytes:
    """Return the stream of the last `levels` levels above these sorted, distinct keys. Its first byte is `levels`."""
    if levels == 0:
        return b""
    coder = start_encoding(64 + _MAX_BYTES_PER_PARENT * levels * len(keys))
    truth = compute_occupancy(keys, min_depth=levels)[-levels:]
    _code_levels(coder, sigmoid, deduplicate_sorted(keys >> (3 * levels)), truth, len(keys), progress)
    return bytes([levels]) + finish_encoding(coder)


def decode_sparse_levels(
    coder: BinaryCoder, level_count: int, keys: np.ndarray, max_count: int, sigmoid: np.ndarray, progress: Progress
) -> np.ndarray:
    """Return the keys that lie `level_count` levels below `keys`, of which there are at most `max_count`."""
    if level_count > MAX_BITS or keys[-1] >> (3 * (MAX_BITS - level_count)):
        raise make_corrupt_error(f"{level_count} sparse levels take a tile's octree past its {MAX_BITS} levels")
    return _code_levels(coder, sigmoid, keys, level_count, max_count, progress)


def _code_levels(
    coder: BinaryCoder,
    sigmoid: np.ndarray,
    keys: np.ndarray,
    truth: list[np.ndarray] | int,
    most: int,
    progress: Progress,
) -> np.ndarray:
    """From the keys above these levels, those below. truth: each level's occupancy, or their number when decoding."""
    levels = truth if isinstance(truth, int) else len(truth)
    adaptation, ancestors = Adaptation(sigmoid), [keys]
    while ancestors[-1][-1]:
        ancestors.append(deduplicate_sorted(ancestors[-1] >> 3))
    for above in ancestors[:0:-1]:
        adaptation.skip_level(to_voxels(above).astype(np.int32))
    for level in range(levels):
        coordinates = to_voxels(keys).astype(np.int32)
        adaptation.start_level(coordinates)
        occupancy = np.zeros(len(keys), np.uint8) if isinstance(truth, int) else truth[level].copy()
        for start in range(0, len(keys), _BLOCK):
            end = min(start + _BLOCK, len(keys))
            for first in range(start, min(start + _BATCHES, end)):
                rows = np.arange(first, end, _BATCHES)
                occupancy[rows] = _code_batch(coder, adaptation, sigmoid, rows, occupancy[rows])
            progress((level + end / len(keys)) / levels)
        if (child_count := np.bitwise_count(occupancy).sum()) > most:
            raise make_corrupt_error(f"sparse level {level} has {child_count} children, expected at most {most}")
        slots = np.flatnonzero(unpack_occupancy(occupancy))
        keys = (keys[slots >> 3] << 3) | (slots & 7)
    return keys


def _code_batch(
    coder: BinaryCoder, adaptation: Adaptation, sigmoid: np.ndarray, rows: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    first_logits = _FIRST_LOGITS.repeat(len(rows)).reshape(8, -1)
    adaptation.start(rows, first_logits)
    logits, odds = first_logits[0].copy(), np.empty(len(rows))
    occupancy, bits = np.zeros((2, len(rows)), np.int32)
    for octant in range(8):
        adaptation.correct(logits, octant, occupancy)
        _code_octant(*coder, sigmoid, octant, truth, logits, occupancy, bits, odds)
        adaptation.learn(octant, bits, odds)
    adaptation.finish(occupancy)
    return occupancy


@kernel
def _code_octant(
    state: np.ndarray, stream: np.ndarray, sigmoid: np.ndarray, octant: int, truth: np.ndarray, logits: np.ndarray,
    occupancy: np.ndarray, bits: np.ndarray, odds: np.ndarray,
) -> None:  # fmt: skip
    """Fills `bits` and `odds`, adds to `occupancy`, and leaves the next octant's uncorrected logits."""
    for row in range(len(logits)):
        chance, bit = ONE, True  # After seven empty children, the last is certain.
        if octant < 7 or occupancy[row]:
            chance = sigmoid[logits[row] + MAX_LOGIT]
            bit = code_bit(state, stream, min(max(chance >> 6, 1), 65535), ((truth[row] >> octant) & 1) == 1)
        bits[row], odds[row] = bit, chance / ONE
        occupancy[row] |= bit << octant
        logits[row] = _LATER_LOGIT if occupancy[row] else _FIRST_LOGITS[min(octant + 1, 7)]
