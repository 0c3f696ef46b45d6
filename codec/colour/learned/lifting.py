"""One node's RAHT, in its frame. Two nodes merge into their weighted mean and their difference."""

import numpy as np

from viewpcgc.codec.colour.learned.frames import TURNED_OCTANTS
from viewpcgc.codec.runtime.jit import float32, subkernel

PAIRS = np.array([(0, 4), (0, 2), (4, 6), (0, 1), (2, 3), (4, 5), (6, 7)], np.uint8)
"""The low and the high slot of each coefficient, coarsest first. The last four merge across the surface."""
FRACTION, WEIGHT = 0, 1


@subkernel
def index_children(mask: int, frame: int, first: int, children: np.ndarray) -> None:
    """The row of the child in each slot, or -1."""
    for octant in range(8):
        present = mask >> octant & 1
        children[TURNED_OCTANTS[frame, octant]] = first if present else -1
        first += present


@subkernel
def compute_merge_weights(masses: np.ndarray, merges: np.ndarray) -> None:
    """merges: (2, 7), the high side's share, and what makes the difference orthonormal. That is 0 with one side."""
    for coefficient in range(6, -1, -1):
        low, high = masses[PAIRS[coefficient, 0]], masses[PAIRS[coefficient, 1]]
        merges[FRACTION, coefficient] = share = high / max(low + high, float32(1))
        merges[WEIGHT, coefficient] = np.sqrt(low * share)
        masses[PAIRS[coefficient, 0]] = low + high


@subkernel
def lift(block: np.ndarray, merges: np.ndarray) -> None:
    """Leaves the mean of (8, 3) colours in slot 0, and each difference in its high slot."""
    for coefficient in range(6, -1, -1):
        low, high = PAIRS[coefficient, 0], PAIRS[coefficient, 1]
        for channel in range(3):
            block[high, channel] = difference = block[high, channel] - block[low, channel]
            block[low, channel] += difference * merges[FRACTION, coefficient]


@subkernel
def unlift(block: np.ndarray, merges: np.ndarray) -> None:
    """The inverse of `lift`. The difference of a merge with one side must be 0."""
    for coefficient in range(7):
        low, high = PAIRS[coefficient, 0], PAIRS[coefficient, 1]
        for channel in range(3):
            block[low, channel] -= block[high, channel] * merges[FRACTION, coefficient]
            block[high, channel] += block[low, channel]
