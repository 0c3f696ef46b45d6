"""Keeping the best candidates of a level. It runs on the host, so every device keeps the same ones."""

import numpy as np

from viewpcgc.codec.engines.quantised_linear import MAX_ACTIVATION
from viewpcgc.codec.networks.layer import LOGIT_UNIT
from viewpcgc.codec.runtime.arrays import Array, astype, from_numpy, get_namespace, to_numpy
from viewpcgc.codec.runtime.jit import kernel

_MAX_SURPLUS_RATIO = 1.5
_TOP = 255


@kernel
def _rank(scores: np.ndarray, owners: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> None:
    best, best_rank = np.uint64(0), np.uint8(0)
    for row in range(len(owners)):
        for octant in range(8):
            slot = np.uint64(8 * row + octant)
            ranks[slot] = rank = np.uint8(scores[slot] + MAX_ACTIVATION)
            # A count for each octant, or runs of one rank would wait on each other.
            counts[octant, rank] += 1
            if rank > best_rank:
                best, best_rank = slot, rank
        if row + 1 == len(owners) or owners[row + 1] != owners[row]:
            ranks[best] = _TOP
            counts[0, best_rank] -= 1
            counts[0, _TOP] += 1
            best, best_rank = np.uint64(8 * row + 8), np.uint8(0)


@kernel
def _select(ranks: np.ndarray, lowest: int, ties: int, slots: np.ndarray) -> None:
    kept = np.uint64(0)
    for slot in range(len(ranks)):
        slots[kept] = slot
        kept += np.uint64(ranks[slot] > lowest)
        if ranks[slot] == lowest and ties:
            kept += np.uint64(1)
            ties -= 1


class Ranking:
    """A level's (N, 8) logits in order. owners: (N,) rising; each one's best candidate is always kept.

    ranks: (N, 8) uint8, 255 for those. at_least: (256,), how many candidates have each rank or a higher one.
    """

    def __init__(self, logits: Array, owners: Array) -> None:
        self.device = logits.device
        if logits.dtype != get_namespace(self.device).int8:
            logits = astype(logits.detach().round().clip(-MAX_ACTIVATION, MAX_ACTIVATION), "int8")
        scores = to_numpy(logits)
        self.ranks, counts = np.empty(scores.shape, np.uint8), np.zeros((8, _TOP + 1), np.int64)
        _rank(scores.ravel(), to_numpy(owners), self.ranks.ravel(), counts)
        self.at_least = counts.sum(0)[::-1].cumsum()[::-1]

    def get_cutoff_rank(self, count: int) -> int:
        """The rank of the last of the `count` best."""
        return max(int((self.at_least >= count).sum()) - 1, 0)

    def select_best(self, count: int) -> Array:
        """The slots of the `count` best candidates, and never fewer than one an owner. Ties go by Morton order."""
        count = min(max(count, int(self.at_least[_TOP])), self.ranks.size)
        lowest, slots = self.get_cutoff_rank(count), np.empty(count + 1, np.int64)
        _select(self.ranks.ravel(), lowest, count - int(np.append(self.at_least, 0)[lowest + 1]), slots)
        return from_numpy(slots[:count], self.device)

    def count_plausible(self, true_count: int, lowest_logit: float) -> int:
        """Between levels, surplus candidates let the next level correct this one's mistakes."""
        plausible = int(self.at_least[MAX_ACTIVATION + round(lowest_logit * LOGIT_UNIT)])
        return min(max(plausible, true_count), int(_MAX_SURPLUS_RATIO * true_count))
