"""Trellis-coded quantisation. The parities of the indices so far choose between two interleaved quantisers.

The even one has the even multiples of SPACING, and the odd one has the odd multiples and zero. The search for the
best path is the encoder's own affair.
"""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.indices import ProbabilityModel, Run, compute_decision_logit, get_logit_index
from viewpcgc.codec.networks.colour import DECISIONS
from viewpcgc.codec.runtime.jit import float32, int64, subkernel, uint64

SPACING = 0.6
NEXT_STATE = np.array([(0, 2), (7, 5), (1, 3), (6, 4), (2, 0), (5, 7), (3, 1), (4, 6)], np.uint8)
"""By state and parity. An odd state takes the odd quantiser."""
STATES = len(NEXT_STATE)
_WAYS_IN = np.array([np.argwhere(state == NEXT_STATE) for state in range(STATES)], np.uint8)
RATE_WEIGHT = 0.135
"""The squared error, in steps, that a bit is worth."""
_FIRST_INDEX_BITS = 4
_NEVER = float32(1e30)


class TrellisSearch(NamedTuple):
    bit_costs: np.ndarray  # What a yes costs, in squared steps, by the logit's place in the table.
    sizes: np.ndarray  # (columns, 4): the best size for each quantiser and parity.
    ways: np.ndarray  # (columns,): a bit for the way into each state.
    costs: np.ndarray  # (3, STATES) scratch


def create_search(chances: np.ndarray, columns: int) -> TrellisSearch:
    bit_costs = (-RATE_WEIGHT * np.log2(chances / 65536).round(4)).astype(np.float32)
    return TrellisSearch(
        bit_costs, np.empty((columns, 4), np.int32), np.empty(columns, np.uint8), np.empty((3, STATES), "f4")
    )


@subkernel
def dequantise(index: int, odd: int) -> float:
    return SPACING * (2 * index - odd * ((index > 0) - (index < 0)))


@subkernel
def _rate(odds: ProbabilityModel, run: Run, search: TrellisSearch, column: int, odd: int, size: int) -> float:
    shift, last = run.shifts[column], uint64(len(search.bit_costs) - 1)
    passed = min((size + (1 << shift) - 1) >> shift, DECISIONS - 1)
    rate = search.bit_costs[last - get_logit_index(compute_decision_logit(odds, run, column, odd, passed))]
    for decision in range(passed):
        rate += search.bit_costs[get_logit_index(compute_decision_logit(odds, run, column, odd, decision))]
    return rate + (size > 0) * (1 + shift) * search.bit_costs[last >> uint64(1)]


@subkernel
def is_worth_coding(search: TrellisSearch, residuals: np.ndarray, logit: float) -> bool:
    """Whether a quiet node's seven residuals, in steps, would gain more than its flag and indices cost."""
    place, gain = get_logit_index(logit), 0.0
    for residual in residuals:
        gain += max(residual**2 - (residual - np.rint(residual)) ** 2 - RATE_WEIGHT * _FIRST_INDEX_BITS, 0)
    return gain > search.bit_costs[place] - search.bit_costs[uint64(len(search.bit_costs) - 1) - place]


@subkernel
def choose_indices(odds: ProbabilityModel, run: Run, search: TrellisSearch, count: int, state: int) -> None:
    """The indices with the least squared error plus weighted bits, from this state of the trellis on."""
    costs, branches = search.costs, search.costs[2]
    for each in range(STATES):
        costs[0, each] = 0 if each == state else _NEVER
    for column in range(count):
        wanted = abs(run.targets[column])
        if not run.in_trellis[column]:
            size = int64(wanted + 0.5)
            if size:
                best, choice = wanted * wanted + _rate(odds, run, search, column, int64(0), int64(0)), 0
                for each in range(max(size - 1, 1), size + 1):
                    cost = (wanted - each) ** 2 + _rate(odds, run, search, column, int64(0), each)
                    if cost < best:
                        best, choice = cost, each
                size = choice
            run.indices[column] = -size if run.targets[column] < 0 else size
            continue
        for odd in range(2):
            below = int64((wanted / SPACING + odd) / 2)
            for size in range(below, below + 2):
                error = wanted - dequantise(size, odd)
                branches[2 * odd + (size & 1)] = error * error + _rate(odds, run, search, column, odd, size)
                search.sizes[column, 2 * odd + (size & 1)] = size
            if below == 1:
                to_zero = wanted * wanted + _rate(odds, run, search, column, odd, int64(0))
                if to_zero < branches[2 * odd]:
                    branches[2 * odd], search.sizes[column, 2 * odd] = to_zero, 0
        ways = 0
        for each in range(STATES):
            a, b = _WAYS_IN[each, 0, 0], _WAYS_IN[each, 1, 0]
            by_a = costs[0, a] + branches[2 * (a & 1) + _WAYS_IN[each, 0, 1]]
            by_b = costs[0, b] + branches[2 * (b & 1) + _WAYS_IN[each, 1, 1]]
            costs[1, each] = min(by_a, by_b)
            ways |= (by_b < by_a) << each
        search.ways[column] = ways
        for each in range(STATES):
            costs[0, each] = costs[1, each]
    for each in range(STATES):
        state = each if costs[0, each] < costs[0, state] else state
    for column in range(count - 1, -1, -1):
        if run.in_trellis[column]:
            way = search.ways[column] >> state & 1
            state, parity = int64(_WAYS_IN[state, way, 0]), _WAYS_IN[state, way, 1]
            size = search.sizes[column, 2 * (state & 1) + parity]
            run.indices[column] = -size if run.targets[column] < 0 else size
