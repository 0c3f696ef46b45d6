"""Logistic regression on contexts, in integers: a sample's logit shifts by the sum of its contexts' shifts."""

import numpy as np

from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT, ONE
from viewpcgc.codec.runtime.jit import kernel

FINE = 1 << 12
"""Shifts are kept in this many parts of a logit step."""
_NAT = LOGIT_STEPS * FINE
_COARSER = 6
_UNIT, _DAMPING, _MAX_CURVATURE = ONE >> _COARSER, 14, 150
_FORGOTTEN_BITS = 5
_RATE = (_NAT // (np.arange(_MAX_CURVATURE + 1) + _DAMPING)).astype(np.int32)
"""The step for a whole error, by a context's curvature so far."""
_NEGLIGIBLE = ONE >> 9
_ENTRY = np.dtype([("shift", np.int32), ("curvature", np.int32)], align=True)


@kernel
def _descend(
    table: np.ndarray, contexts: np.ndarray, used: np.ndarray, gradients: np.ndarray, columns: tuple[int, ...]
) -> None:
    """columns: those of `contexts`. A tuple's length is compiled in, so the loops unroll."""
    for row in range(len(used)):
        error, curvature = gradients[row, 0], gradients[row, 1]
        if abs(error) < _NEGLIGIBLE:
            continue
        moved = -used[row]
        for column in range(len(columns)):
            moved += table[contexts[row, column]].shift
        # Earlier samples of the batch have already corrected part of this error.
        left = min(max(error - curvature * moved // _NAT, -ONE), ONE)
        for column in range(len(columns)):
            entry = table[contexts[row, column]]
            entry.curvature = known = min(entry.curvature + (curvature >> _COARSER), _MAX_CURVATURE * _UNIT)
            shift = entry.shift + left * _RATE[np.uint64(known // _UNIT)] // ONE
            entry.shift = min(max(shift, -MAX_LOGIT * FINE), MAX_LOGIT * FINE)


class LogitShifts:
    """table: each context's (shift, curvature so far). The first `lasting` mean the same on every level."""

    def __init__(self, lasting: int, passing: int) -> None:
        self.table, self.lasting = np.zeros(lasting + passing, _ENTRY), lasting

    def start_level(self) -> None:
        """The last level's shifts are a first guess, and little more."""
        self.table["curvature"][: self.lasting] >>= _FORGOTTEN_BITS
        self.table[self.lasting :].view(np.int32).fill(0)

    def learn(self, contexts: np.ndarray, used: np.ndarray, gradients: np.ndarray) -> None:
        """A damped Newton step for each sample in turn.

        contexts: (N, K) uint32. used: (N,) the sums as coded. gradients: (N, 2) error and curvature, in parts of ONE.
        """
        _descend(self.table, contexts, used, gradients, tuple(range(contexts.shape[1])))
