"""The odds of quantised coefficients, from the network's head, and their coding.

An index is coded as yes-or-no decisions: not zero; its sign; its size in unary. A wide one sheds its low bits first.
"""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.entropy.binary import HALF, code_bit, code_flag, code_magnitude
from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT
from viewpcgc.codec.networks.colour import DECISIONS, HEAD_FEATURES, HEAD_HIDDEN, LOGITS, SIGN_LOGIT, TAIL_RAMP
from viewpcgc.codec.runtime.jit import float32, int64, subkernel, uint64

OUTPUTS = HEAD_FEATURES + HEAD_HIDDEN
"""The head works on a column for each index: its features, then the hidden layer, then from here the logits."""
SCALE_CLASSES = 10
ZERO_BLOCK_CONTEXTS = 3 * SCALE_CLASSES * 3
"""The contexts are by channel, scale class and quantiser; and from here, by channel, those of quiet nodes' flags."""
_LEARNING_RATE = float32(0.012 / 65536)
_RAMP = np.array(TAIL_RAMP, np.float32)


class ProbabilityModel(NamedTuple):
    probabilities: np.ndarray  # Out of 65536, by logit.
    biases: np.ndarray  # (contexts, DECISIONS): what this file has taught, in nats.
    models: np.ndarray  # For what the head does not predict: the first low bit, and sizes past the last decision.


class Run(NamedTuple):
    """The indices of one coefficient and channel in a chunk of nodes."""

    head: np.ndarray
    contexts: np.ndarray  # The row of `biases` for the even quantiser. The odd one's is the next.
    shifts: np.ndarray
    in_trellis: np.ndarray
    targets: np.ndarray  # The encoder's residuals, in steps.
    indices: np.ndarray


@subkernel
def apply_layer(weights: np.ndarray, head: np.ndarray, source: int, count: int, floor: float) -> None:
    """weights: (outputs, inputs + 1), the bias last. The outputs follow the inputs, which begin at row `source`."""
    inputs = weights.shape[1] - 1
    for output in range(len(weights)):
        sums = head[source + inputs + output]
        for column in range(count):
            sums[column] = weights[output, inputs]
        for start in range(0, inputs, 4):
            four, row = weights[output, start:], source + start
            a, b, c, d = four[0], four[1], four[2], four[3]
            p, q, r, s = head[row], head[row + 1], head[row + 2], head[row + 3]
            lowest = float32(floor if start + 4 == inputs else -np.inf)
            for column in range(count):
                total = sums[column] + ((a * p[column] + b * q[column]) + (c * r[column] + d * s[column]))
                sums[column] = total if total > lowest else lowest


@subkernel
def get_logit_index(logit: float) -> int:
    reach = float32(MAX_LOGIT)
    return uint64(int64(min(max(logit * float32(LOGIT_STEPS), -reach), reach) + reach + float32(0.5)))


@subkernel
def compute_decision_logit(odds: ProbabilityModel, run: Run, column: int, odd: int, decision: int) -> float:
    """That the size passes `decision`, given that it reaches it."""
    row = uint64(OUTPUTS + LOGITS * odd)
    logit = run.head[row + uint64(min(decision, LOGITS - 2)), column]
    if decision >= LOGITS - 1:
        logit += _RAMP[decision] * run.head[row + uint64(LOGITS - 1), column]
    return logit + odds.biases[uint64(run.contexts[column] + odd), uint64(decision)]


@subkernel
def code_decision(
    state: np.ndarray, stream: np.ndarray, odds: ProbabilityModel, logit: float, context: int, decision: int, yes: bool
) -> bool:
    """The logit includes the context's bias, which then learns from the outcome."""
    chance = odds.probabilities[get_logit_index(logit)]
    yes = code_bit(state, stream, chance, yes)
    odds.biases[uint64(context), uint64(decision)] += _LEARNING_RATE * float32(65536 * yes - chance)
    return yes


@subkernel
def code_index(
    state: np.ndarray, stream: np.ndarray, odds: ProbabilityModel, run: Run, column: int, odd: int, exact: bool
) -> int:
    index, shift, context = run.indices[column], run.shifts[column], run.contexts[column] + odd
    size, passed = (abs(index) + (1 << shift) - 1) >> shift, int64(0)
    while passed < DECISIONS:
        logit = compute_decision_logit(odds, run, column, odd, passed)
        if not code_decision(state, stream, odds, logit, context, passed, size > passed):
            break
        passed += 1
    if passed == 0:
        return 0
    result = passed - 1
    if passed == DECISIONS:
        result += code_magnitude(state, stream, odds.models[0], int64(2), size - DECISIONS)
    for place in range(shift - 1, -1, -1):
        bit = (abs(index) - 1) >> place & 1 == 1
        if place == shift - 1:
            result = 2 * result + code_flag(state, stream, odds.models[1], passed, bit)
        else:
            result = 2 * result + code_bit(state, stream, HALF, bit)
    # An exact guess is rounded, and the sign tends to follow what was rounded off.
    chance = odds.probabilities[get_logit_index(run.head[OUTPUTS + SIGN_LOGIT, column])] if exact else HALF
    return -result - 1 if code_bit(state, stream, chance, index < 0) else result + 1
