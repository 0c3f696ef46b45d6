"""Predicts a node's children from the nodes around it, as a weighted sum of a few colour differences.

The encoder fits the weights to each level by least squares, and writes them into the stream.
"""

import numpy as np

from viewpcgc.codec.colour.tree import RANKS, Level
from viewpcgc.codec.runtime.jit import kernel

SMOOTH, FACES, FAR_FACES, TOUCHING, TOUCHING_PARENTS = range(5)
FEATURES = 5
FEATURE_BITS = 2  # Features and predictions are finer than values by this much.
WEIGHT_BITS = 5
BITS_PER_FIT = 30
STRIDES = (1, 3, 9)  # Of z, y and x among the 27 neighbours.
CENTRE = 13

# The eight nodes round each child's corner, with their trilinear weights.
_SIDES = np.array([[((slot >> axis) & 1) * 2 - 1 for axis in range(3)] for slot in range(8)])
_CORNER = CENTRE + (_SIDES * STRIDES) @ (_SIDES > 0).T
_TRILINEAR = 3 ** (_SIDES < 0).sum(axis=1)
_RECIPROCALS = (1 << (16 + FEATURE_BITS)) // np.maximum(np.arange(65), 1)


def create_initial_weights() -> np.ndarray:
    """(3, FEATURES): plain trilinear interpolation."""
    weights = np.zeros((3, FEATURES), np.int64)
    weights[:, SMOOTH] = 1 << WEIGHT_BITS
    return weights


@kernel
def gather_features(
    level: Level,
    slot: int,
    neighbours: np.ndarray,
    around: np.ndarray,
    children: np.ndarray,
    first_known: int,
    out: np.ndarray,
) -> None:
    """`out` (FEATURES, 3) for one child.

    around: (28, 4), each neighbour's colour less the node's and then 1, or zeros; last, the node's colour.
    first_known: the children of nodes before this one may not be decoded yet.
    """
    a, b, c, total = 0, 0, 0, 0
    for corner in range(8):
        place, weight = _CORNER[slot, corner], _TRILINEAR[corner]
        a, b = a + around[place, 0] * weight, b + around[place, 1] * weight
        c, total = c + around[place, 2] * weight, total + around[place, 3] * weight
    scale = _RECIPROCALS[total]
    out[SMOOTH, 0], out[SMOOTH, 1], out[SMOOTH, 2] = (a * scale) >> 16, (b * scale) >> 16, (c * scale) >> 16
    z, y, x = _CORNER[slot, 1], _CORNER[slot, 2], _CORNER[slot, 4]
    for channel in range(3):
        out[FACES, channel] = around[x, channel] + around[y, channel] + around[z, channel]
        out[FAR_FACES, channel] = around[26 - x, channel] + around[26 - y, channel] + around[26 - z, channel]
        out[TOUCHING, channel] = out[TOUCHING_PARENTS, channel] = 0
    for axis in range(3):
        place = CENTRE - STRIDES[axis]
        other = neighbours[place]
        # Nodes on the low side come earlier in Morton order, so their children are known.
        if ((slot >> axis) & 1) == 0 and other >= first_known:
            rank = RANKS[level.masks[other], slot | (1 << axis)]
            if rank >= 0:
                for channel in range(3):
                    difference = children[level.first[other] + rank, channel] - around[27, channel]
                    out[TOUCHING, channel] += difference << 1
                    out[TOUCHING_PARENTS, channel] += around[place, channel] << 1


def fit_weights(
    level: Level, rows: np.ndarray, truth: np.ndarray, weights: np.ndarray, share: float, step: float
) -> np.ndarray:
    """Better weights for the channels where they pay for their bits.

    rows: (M, 2 + 3 FEATURES), a sampled child's node, number and features; `share` of the level's children.
    """
    starts = np.flatnonzero(np.diff(rows[:, 0], prepend=-1))
    sizes = np.diff(starts, append=len(rows))
    mass = level.child_weights[rows[:, 1], None].astype(np.float64)
    table = np.hstack([rows[:, 2:], truth[rows[:, 1]] << FEATURE_BITS]).astype(np.float64)
    means = np.add.reduceat(table * mass, starts) / np.add.reduceat(mass, starts)
    table = (table - np.repeat(means, sizes, axis=0)) * np.sqrt(mass)
    fitted = weights.copy()
    for channel in range(3):
        features = table[:, channel : 3 * FEATURES : 3] / (1 << WEIGHT_BITS)
        errors = table[:, 3 * FEATURES + channel] - features @ weights[channel]
        # Bits grow with the log of the error, down to the step, so noisy blocks count for less.
        noise = (step * (1 << FEATURE_BITS)) ** 2 / 4
        variances = noise + np.repeat(np.add.reduceat(errors**2, starts) / sizes, sizes)
        gram = np.einsum("nf,ng->fg", features / variances[:, None], features)
        pull = np.einsum("nf,n->f", features, errors / variances)
        change = np.rint(np.linalg.solve(gram + 0.02 * np.eye(FEATURES), pull)).clip(-64, 64)
        bits_saved = (2 * change @ pull - change @ gram @ change) / (2 * np.log(2) * share)
        if bits_saved > BITS_PER_FIT:
            fitted[channel] += change.astype(np.int64)
    return fitted
