"""Coding a chunk's coefficients. Each of a channel's seven is one run over the nodes that have it.

So the head can work on a whole run at once, and the trellis knows what every index would really cost.
"""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.blocks import (
    DECODED,
    DEVIATION,
    EXPECTED,
    LOG_SCALE,
    PREDICTED,
    RESIDUAL,
    SIZE,
    SPAN,
    TRUE,
    Blocks,
)
from viewpcgc.codec.colour.learned.indices import (
    OUTPUTS,
    SCALE_CLASSES,
    ZERO_BLOCK_CONTEXTS,
    ProbabilityModel,
    Run,
    apply_layer,
    code_decision,
    code_index,
)
from viewpcgc.codec.colour.learned.lifting import FRACTION, PAIRS
from viewpcgc.codec.colour.learned.rows import log2
from viewpcgc.codec.colour.learned.trellis import (
    NEXT_STATE,
    TrellisSearch,
    choose_indices,
    create_search,
    dequantise,
    is_worth_coding,
)
from viewpcgc.codec.entropy.binary import DECODING, BinaryCoder, create_models
from viewpcgc.codec.networks.colour import (
    ANY_LOGITS,
    COUPLING_UNIT,
    COUPLINGS,
    DECISIONS,
    HEAD_FEATURES,
    HEAD_OUTPUTS,
    OCTAVE,
    SHAPES,
    SLOPES,
)
from viewpcgc.codec.networks.layer import LOGIT_UNIT
from viewpcgc.codec.runtime.jit import float32, int64, kernel, subkernel, uint64

CHUNK = 2048
INDEX, SHIFT, ODD, RECORD = range(HEAD_FEATURES, HEAD_FEATURES + 4)
"""What training is told of an index, after the head's features."""
_TRELLIS_FROM = -1.75  # In octaves of a step. Narrower coefficients are nearly all zero, and have a plain quantiser.
_QUIET_BELOW = -3 * LOGIT_UNIT  # A node that is this unlikely to have an index says in one flag whether it has.
_LIMIT = 4096.0  # No difference is larger. Clamping keeps a damaged stream from overflowing.
_POWERS = np.sqrt(np.sqrt(np.sqrt(np.sqrt(np.ldexp(1.0, np.arange(-128, 128)))))).astype(np.float32)
"""2^(n / OCTAVE), by roots alone."""
# A node's channel so far: its indices' sizes, what they were expected to be, and how the last one compared. A quiet
# node that has an index counts down the coefficients among which its first must be.
_SIZES, _EXPECTATIONS, _LAST_EXCESS, _CHANCES_LEFT = range(4)


class Chunk(NamedTuple):
    blocks: Blocks
    statistics: np.ndarray
    tallies: np.ndarray  # (R, 3, 4)
    rows: np.ndarray  # (7, R): each run's.
    counts: np.ndarray
    exact: bool


class ChunkCoder:
    """Chunks must come in order. layers: the head's two, by channel and coefficient."""

    def __init__(
        self, coder: BinaryCoder, chances: np.ndarray, layers: list[np.ndarray], channels: int, exact: bool
    ) -> None:
        self.coder, self.layers, self.channels, self.exact = coder, layers, channels, exact
        self.odds = ProbabilityModel(
            chances, np.zeros((ZERO_BLOCK_CONTEXTS + 3, DECISIONS), np.float32), create_models(2)
        )
        self.search = create_search(chances, CHUNK)
        # Rows a power of two apart would share the cache's sets.
        head = np.empty((OUTPUTS + HEAD_OUTPUTS, CHUNK + 16), np.float32)
        self.run = Run(head, *(np.zeros(CHUNK, kind) for kind in (np.int64, np.int64, bool, np.float32, np.int64)))

    def code(self, blocks: Blocks, statistics: np.ndarray, record: np.ndarray | None = None) -> None:
        """record: (R, 3, 7, RECORD), to be filled for training."""
        count = len(statistics)
        tallies, rows = np.zeros((count, 3, 4), np.float32), np.empty((7, count + 1), np.uint32)
        chunk = Chunk(blocks, statistics, tallies, rows, np.empty(7, np.int64), self.exact)
        record = np.empty((0, 3, 7, RECORD), np.float32) if record is None else record
        _code_chunk(*self.coder, self.odds, self.search, self.run, *self.layers, chunk, self.channels, record)


@kernel
def _code_chunk(
    state: np.ndarray, stream: np.ndarray, odds: ProbabilityModel, search: TrellisSearch, run: Run,
    hidden_layers: np.ndarray,
    output_layers: np.ndarray, chunk: Chunk, channels: int, record: np.ndarray,
) -> None:  # fmt: skip
    trellis = int64(0)
    for channel in range(channels):
        _list_runs(state, stream, odds, search, chunk, channel, run.targets[:7])
        for coefficient in range(7):
            count = chunk.counts[coefficient]
            _describe_run(run, chunk, channel, coefficient)
            apply_layer(hidden_layers[channel, coefficient], run.head, int64(0), count, float32(0))
            apply_layer(output_layers[channel, coefficient], run.head, int64(HEAD_FEATURES), count, float32(-1e3))
            if not (chunk.exact or state[DECODING]):
                choose_indices(odds, run, search, count, trellis)
            trellis = _code_run(state, stream, odds, run, chunk, channel, coefficient, trellis, record)


@subkernel
def _list_runs(
    state: np.ndarray,
    stream: np.ndarray,
    odds: ProbabilityModel,
    search: TrellisSearch,
    chunk: Chunk,
    channel: int,
    residuals: np.ndarray,
) -> None:
    """Codes the quiet nodes' flags, and lists the others under their coefficients."""
    blocks, statistics, tallies, rows, counts, exact = chunk
    for coefficient in range(7):
        counts[coefficient] = 0
    for row in range(len(statistics)):
        units, own = blocks.units[row], blocks.coefficients[row, channel]
        quiet = statistics[row, ANY_LOGITS + channel] < _QUIET_BELOW and not exact
        quiet &= tallies[row, 0, _SIZES] + tallies[row, 1, _SIZES] == 0
        if quiet:
            context, worth = ZERO_BLOCK_CONTEXTS + channel, False
            logit = float32(statistics[row, ANY_LOGITS + channel]) / float32(LOGIT_UNIT) + odds.biases[context, 0]
            if not state[DECODING]:
                for coefficient in range(7):
                    error = own[TRUE, coefficient] - own[PREDICTED, coefficient]
                    residuals[coefficient] = error / max(units[coefficient], float32(1e-9))
                worth = is_worth_coding(search, residuals, logit)
            if not code_decision(state, stream, odds, logit, context, int64(0), worth):
                continue
        blocks.coded[row, channel] = True
        for coefficient in range(7):
            rows[coefficient, counts[coefficient]] = row
            counts[coefficient] += units[coefficient] > 0
            tallies[row, channel, _CHANCES_LEFT] += quiet & (units[coefficient] > 0)
            blocks.outcomes[row, channel, RESIDUAL, coefficient] = 0


@subkernel
def _excess(size: float, expected: float) -> float:
    """How much larger indices were than expected, within ±2."""
    return float32(2) * (size - expected) / (size + expected + float32(0.3))


@subkernel
def _high_sum(blocks: Blocks, row: int, channel: int, coefficient: int) -> float:
    """What the guess at an exact merge's difference makes of its high side's sum."""
    total, share = blocks.sums[row, PAIRS[coefficient, 0], channel], blocks.merges[row, FRACTION, coefficient]
    return (
        total * np.float64(share)
        + blocks.coefficients[row, channel, DECODED, coefficient] / blocks.units[row, coefficient]
    )


@subkernel
def _describe_run(run: Run, chunk: Chunk, channel: int, coefficient: int) -> None:
    """Leaves the final guesses as DECODED, and fills the run with the head's features and the encoder's wishes."""
    blocks, statistics, tallies, rows, counts, exact = chunk
    head, zero, one = run.head, float32(0), float32(1)
    channel, coefficient = uint64(channel), uint64(coefficient)
    couplings = COUPLINGS + int64(coefficient) * (int64(coefficient) - 1) // 2
    scales, shapes = 7 * int64(channel) + int64(coefficient), SHAPES + 7 * (channel > 0) + int64(coefficient)
    for column in range(counts[coefficient]):
        row = rows[coefficient, column]
        own, outcomes, tally = blocks.coefficients[row, channel], blocks.outcomes[row], tallies[row, channel]
        pull = sizes_before = expectations_before = zero
        for earlier in range(coefficient):
            pull += float32(statistics[row, uint64(couplings + int64(earlier))]) * outcomes[channel, RESIDUAL, earlier]
        head[6, column] = head[7, column] = zero
        for earlier in range(int64(channel)):
            if blocks.coded[row, earlier]:
                slope = float32(statistics[row, SLOPES + int64(channel) - 1 + earlier])
                pull += slope * outcomes[earlier, DEVIATION, coefficient]
                head[6 + earlier, column] = _excess(
                    outcomes[earlier, SIZE, coefficient], outcomes[earlier, EXPECTED, coefficient]
                )
                sizes_before += tallies[row, earlier, _SIZES]
                expectations_before += tallies[row, earlier, _EXPECTATIONS]
        span, per_unit = own[SPAN, coefficient], one / blocks.units[row, coefficient]
        guess = own[PREDICTED, coefficient] + pull * float32(1 / COUPLING_UNIT) * span
        own[DECODED, coefficient] = guess = min(max(guess, float32(-_LIMIT)), float32(_LIMIT))
        scale = _POWERS[uint64(statistics[row, uint64(scales)] + 128)] * abs(span) * per_unit
        outcomes[channel, LOG_SCALE, coefficient] = octaves = float32(log2(scale))
        outcomes[channel, EXPECTED, coefficient] = scale * (scale / (scale + float32(0.5)))
        run.shifts[column] = shift = min(max(int64(octaves) - 1, 0), 24)
        run.in_trellis[column] = in_trellis = (octaves >= _TRELLIS_FROM) & (not exact)
        scale_class = min(max(int64(octaves + 5), 0), SCALE_CLASSES - 1)
        run.contexts[column] = 3 * (SCALE_CLASSES * int64(channel) + scale_class) + in_trellis
        head[0, column] = min(max(octaves, float32(-8)), float32(6)) * float32(0.5)
        head[1, column] = float32(statistics[row, uint64(shapes)]) * float32(1 / OCTAVE)
        head[2, column] = _excess(tally[_SIZES], tally[_EXPECTATIONS])
        head[3, column] = tally[_EXPECTATIONS] / (tally[_EXPECTATIONS] + one)
        head[4, column] = _excess(sizes_before, expectations_before)
        head[5, column] = expectations_before / (expectations_before + one)
        head[8, column] = tally[_LAST_EXCESS]
        head[11, column] = max(octaves - float32(shift), -one)
        if exact:
            high_sum = _high_sum(blocks, row, channel, coefficient)
            rest = high_sum - np.rint(high_sum)
            head[9, column], head[10, column] = 4 * abs(rest), 8 * rest * rest
            index = blocks.sums[row, PAIRS[coefficient, 1], channel] - int64(np.rint(high_sum))
            run.indices[column] = -index if rest < 0 else index
        else:
            head[9, column] = float32(2) / tally[_CHANCES_LEFT] if tally[_CHANCES_LEFT] else zero
            head[10, column] = in_trellis
            run.targets[column] = (own[TRUE, coefficient] - guess) * per_unit


@subkernel
def _code_run(
    state: np.ndarray, stream: np.ndarray, odds: ProbabilityModel, run: Run, chunk: Chunk, channel: int,
    coefficient: int,
    trellis: int, record: np.ndarray,
) -> int:  # fmt: skip
    """Returns the trellis's state after it."""
    blocks, _, tallies, rows, counts, exact = chunk
    channel, coefficient = uint64(channel), uint64(coefficient)
    low, high = PAIRS[coefficient, 0], PAIRS[coefficient, 1]
    for column in range(counts[coefficient]):
        row, in_trellis = rows[coefficient, column], run.in_trellis[column]
        own, outcome, tally = blocks.coefficients[row, channel], blocks.outcomes[row, channel], tallies[row, channel]
        odd = trellis & in_trellis
        index = code_index(state, stream, odds, run, column, odd, exact)
        value, guess = float32(index), own[DECODED, coefficient]
        if in_trellis:
            value, trellis = float32(dequantise(index, odd)), int64(NEXT_STATE[trellis, index & 1])
        if exact:
            high_sum = _high_sum(blocks, row, channel, coefficient)
            whole = int64(np.rint(high_sum)) + (-index if high_sum < np.rint(high_sum) else index)
            blocks.sums[row, high, channel] = whole
            blocks.sums[row, low, channel] -= whole
            value = float32(whole - high_sum)
        decoded = guess + value * blocks.units[row, coefficient]
        own[DECODED, coefficient] = decoded = min(max(decoded, float32(-_LIMIT)), float32(_LIMIT))
        per_span, size = float32(1) / own[SPAN, coefficient], abs(value)
        outcome[RESIDUAL, coefficient] = (decoded - guess) * per_span
        outcome[DEVIATION, coefficient] = (decoded - own[PREDICTED, coefficient]) * per_span
        outcome[SIZE, coefficient] = size
        tally[_SIZES] += size
        tally[_EXPECTATIONS] += outcome[EXPECTED, coefficient]
        tally[_LAST_EXCESS] = _excess(size, outcome[EXPECTED, coefficient])
        tally[_CHANCES_LEFT] = max(tally[_CHANCES_LEFT] - float32(1), float32(0)) * float32(index == 0)
        if len(record):
            told = record[row, channel, coefficient]
            for feature in range(HEAD_FEATURES):
                told[feature] = run.head[feature, column]
            told[INDEX], told[SHIFT], told[ODD] = index, run.shifts[column], odd
    if exact:
        # A merge with only its high side hands that the whole sum.
        for row in range(len(tallies)):
            if blocks.units[row, coefficient] == 0 and blocks.merges[row, FRACTION, coefficient]:
                blocks.sums[row, high, channel], blocks.sums[row, low, channel] = blocks.sums[row, low, channel], 0
    return trellis
