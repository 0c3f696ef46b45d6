"""Biasing the network's odds towards one half of a parent, on each axis.

A bias of t multiplies by e^t the chance that the first child lies in the upper half. Children are coded as eight
decisions in turn, so each decision's logit moves by its own octant's bias less that of the octants still to come.
"""

import numpy as np

from viewpcgc.codec.entropy.tables import MAX_LOGIT, ONE
from viewpcgc.codec.geometry.octree.logit_shifts import FINE, LogitShifts
from viewpcgc.codec.geometry.octree.neighbour_contexts import CONTEXT_VALUES
from viewpcgc.codec.geometry.octree.plane_contexts import AXIS_CONTEXTS, PLANES
from viewpcgc.codec.runtime.jit import kernel, subkernel

_LASTING = 3 * (AXIS_CONTEXTS - 1) * CONTEXT_VALUES
_STARTS = np.array(
    [[*range(axis * CONTEXT_VALUES, _LASTING, 3 * CONTEXT_VALUES), _LASTING + axis * PLANES] for axis in range(3)]
)
_WHOLE = 256
"""Shares and slopes are in this many parts."""


@subkernel
def clamp_logit(logit: int) -> int:
    return min(max(logit, -MAX_LOGIT), MAX_LOGIT)


@kernel
def _apply_biases(
    logits: np.ndarray, contexts: np.ndarray, table: np.ndarray, sigmoid: np.ndarray, softplus: np.ndarray,
    biases: np.ndarray, corrections: np.ndarray,
) -> None:  # fmt: skip
    for row in range(len(contexts)):
        for axis in range(3):
            total = 0
            for context in range(AXIS_CONTEXTS):
                total += table[contexts[row, axis, context]].shift
            biases[row, axis] = total
        x, y = clamp_logit(biases[row, 0] // FINE), clamp_logit(biases[row, 1] // FINE)
        z = clamp_logit(biases[row, 2] // FINE)
        # Of the octants to come: their joint bias, and their share in each upper half.
        rest, upper_x, upper_y, upper_z = x + y + z - (x + y + z) // 2, _WHOLE, _WHOLE, _WHOLE
        for octant in range(7, -1, -1):
            in_x, in_y, in_z = octant >> 2, (octant >> 1) & 1, octant & 1
            own, old = in_x * x + in_y * y + in_z * z - (x + y + z) // 2, logits[octant, row]
            by_x, by_y, by_z = _WHOLE * in_x - upper_x, _WHOLE * in_y - upper_y, _WHOLE * in_z - upper_z
            corrections[octant, row, 0], corrections[octant, row, 1] = own, own - rest
            corrections[octant, row, 2], corrections[octant, row, 3], corrections[octant, row, 4] = by_x, by_y, by_z
            new = old + own - rest
            entry = np.uint64(clamp_logit(new) + MAX_LOGIT)
            rest += softplus[entry] + max(new - MAX_LOGIT, 0) - softplus[np.uint64(old + MAX_LOGIT)]
            upper_x += (by_x * sigmoid[entry] + ONE // 2) // ONE
            upper_y += (by_y * sigmoid[entry] + ONE // 2) // ONE
            upper_z += (by_z * sigmoid[entry] + ONE // 2) // ONE


@kernel
def _bias_gradients(
    occupancy: np.ndarray, corrections: np.ndarray, bit_gradients: np.ndarray, gradients: np.ndarray
) -> None:
    for octant in range(8):
        for row in range(len(occupancy)):
            first = (occupancy[row] & ((1 << octant) - 1)) == 0
            for axis in range(3):
                upper = (octant >> (2 - axis)) & 1
                slope = corrections[octant, row, 2 + axis] if first else _WHOLE * upper - _WHOLE // 2
                gradients[row, axis, 0] += bit_gradients[octant, row, 0] * slope // _WHOLE
                gradients[row, axis, 1] += bit_gradients[octant, row, 1] * slope * slope // (_WHOLE * _WHOLE)


class HalfBias:
    def __init__(self, sigmoid: np.ndarray) -> None:
        self.shifts, self.sigmoid = LogitShifts(_LASTING, 3 * PLANES), sigmoid
        # log(1 + e^x) is the sigmoid's integral.
        self.softplus = (sigmoid.cumsum(dtype=np.int64) - sigmoid // 2 + ONE // 2) // ONE

    def predict(self, logits: np.ndarray, contexts: np.ndarray) -> np.ndarray:
        """logits: (8, N), each given no earlier sibling. contexts: (N, 3, AXIS_CONTEXTS).

        Returns (8, N, 5): a logit's move after a sibling, its move before any, and that move's slope in each bias.
        """
        self.contexts = contexts + _STARTS.astype(np.uint32)
        self.biases, self.corrections = (
            np.empty((len(contexts), 3), np.int32),
            np.empty((8, len(contexts), 5), np.int32),
        )
        _apply_biases(
            logits, self.contexts, self.shifts.table, self.sigmoid, self.softplus, self.biases, self.corrections
        )
        return self.corrections

    def learn(self, occupancy: np.ndarray, bit_gradients: np.ndarray) -> None:
        """bit_gradients: (8, N, 2), the error and curvature of the odds that were used."""
        gradients = np.zeros((len(occupancy), 3, 2), np.int32)
        _bias_gradients(occupancy, self.corrections, bit_gradients, gradients)
        self.shifts.learn(self.contexts.reshape(-1, AXIS_CONTEXTS), self.biases.ravel(), gradients.reshape(-1, 2))
