"""Adaptive models for lists of integers. Like the coder beneath, each both writes and reads."""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import DECODING, INITIAL_MODEL, BinaryCoder, code_bit, code_flag
from viewpcgc.codec.runtime.jit import kernel

_LENGTH_BITS = 6
_LENGTHS = 1 << _LENGTH_BITS
_MODELLED_BITS = 3
_CONTEXTS = 19 + _LENGTHS
_EVEN = 1 << 15


@kernel
def _code_integers(
    state: np.ndarray,
    stream: np.ndarray,
    lengths: np.ndarray,
    mantissas: np.ndarray,
    patterned: bool,
    values: np.ndarray,
) -> None:
    """Zero or not, then the bit length, then the bits below the leading one."""
    recent = 0  # A running mean of the bit length, in 256ths.
    history = 0  # The last three values, each up to 3.
    for row in range(len(values)):
        value = values[row]
        length = _LENGTHS if value < 0 else 0
        while length < _LENGTHS and value >> length:
            length += 1
        context = history if patterned else min(recent >> 6, 18 + (recent >> 8))
        model = lengths[context]
        result = 0
        if code_flag(state, stream, model, 0, value != 0):
            node = 1
            for place in range(_LENGTH_BITS - 1, -1, -1):
                node = 2 * node + code_flag(state, stream, model, node, (((length - 1) >> place) & 1) == 1)
            length, result = node - _LENGTHS + 1, 1
            for place in range(length - 2, -1, -1):
                bit = ((value >> place) & 1) == 1
                if length - 2 - place < _MODELLED_BITS:
                    result = 2 * result + code_flag(state, stream, mantissas[context, length], result, bit)
                else:
                    result = 2 * result + code_bit(state, stream, _EVEN, bit)
        else:
            length = 0
        values[row] = result
        history = (4 * history + (result if 0 <= result < 3 else 3)) % 64
        recent += (256 * length - recent) >> 4


@kernel
def _code_draws(
    state: np.ndarray,
    stream: np.ndarray,
    counts: np.ndarray,
    edges: np.ndarray,
    urns: np.ndarray,
    trees: np.ndarray,
    draws: np.ndarray,
) -> None:
    """Each urn is a heap of sums over its items' remaining counts, and a draw is a walk down it."""
    for urn in range(len(edges) - 1):
        base, size = 2 * edges[urn], edges[urn + 1] - edges[urn]
        for node in range(2 * size - 1, 0, -1):
            if node >= size:
                trees[base + node] = counts[edges[urn] + node - size]
            else:
                trees[base + node] = trees[base + 2 * node] + trees[base + 2 * node + 1]
    for row in range(len(draws)):
        first = edges[urns[row]]
        base, size = 2 * first, edges[urns[row] + 1] - first
        leaf, depth, node = size + draws[row] - first, 0, 1
        while not state[DECODING] and (leaf >> depth) > 1:
            depth += 1
        while node < size:
            left, right = trees[base + 2 * node], trees[base + 2 * node + 1]
            depth = max(depth - 1, 0)
            turn = left == 0
            if left and right:
                chance = min(max((right << 16) // (left + right), 2), 65534)
                turn = code_bit(state, stream, chance, ((leaf >> depth) & 1) == 1)
            node = 2 * node + turn
            trees[base + node] -= 1
        draws[row] = first + node - size


def code_integers(coder: BinaryCoder, values: np.ndarray | int, patterned: bool = False) -> np.ndarray:
    """Writes these integers, or reads this many. Negative ones cost 64 bits.

    Each is modelled on the size of the recent ones or, if `patterned`, on the very values of the last three.
    """
    values = np.zeros(values, np.int64) if isinstance(values, int) else values.astype(np.int64)
    if len(values) and code_bit(*coder, _EVEN, bool(values.any())):
        lengths = np.full((_CONTEXTS, _LENGTHS), INITIAL_MODEL, np.int32)
        mantissas = np.full((_CONTEXTS, _LENGTHS + 1, 1 << _MODELLED_BITS), INITIAL_MODEL, np.int32)
        _code_integers(*coder, lengths, mantissas, patterned, values)
    return values


def code_draws(
    coder: BinaryCoder, counts: np.ndarray, edges: np.ndarray, urns: np.ndarray, draws: np.ndarray | None = None
) -> np.ndarray:
    """Writes or reads draws without replacement, at their exact odds.

    Urn u holds the items edges[u] to edges[u + 1], item i `counts[i]` times. Row r draws from `urns[r]`.
    """
    draws = np.zeros(len(urns), np.int64) if draws is None else draws.astype(np.int64)
    _code_draws(*coder, counts, edges, urns, np.zeros(2 * len(counts), np.int64), draws)
    return draws


def check_counts(counts: np.ndarray, total: int) -> np.ndarray:
    if len(counts) and (counts.min() < 1 or counts.max() > total or counts.sum() > total):
        raise make_corrupt_error(
            f"point counts from {counts.min()} to {counts.max()} sum to {counts.sum()}, "
            f"expected counts of at least 1 and a sum of at most {total}"
        )
    return counts


def fold_signs(values: np.ndarray) -> np.ndarray:
    """0, -1, 1, -2 ... as 0, 1, 2, 3 ..."""
    return (values << 1) ^ (values >> 63)


def unfold_signs(values: np.ndarray) -> np.ndarray:
    return (values.view(np.uint64) >> 1).view(np.int64) ^ -(values & 1)
