"""One node's children: RAHT as integer lifting, and the coding of its seven differences.

Two nodes merge into their weighted mean and their difference. The orthonormal transform's scale is folded
into the quantiser's step, so that with no quantiser the lifting inverts exactly.
"""

import math

import numpy as np

from viewpcgc.codec.colour.linear.prediction import FEATURE_BITS, WEIGHT_BITS
from viewpcgc.codec.colour.spaces import EXACT
from viewpcgc.codec.entropy.binary import DECODING, ZERO, code_signed
from viewpcgc.codec.runtime.jit import kernel

# A block has a row for each of the 8 slots: the colour, the predicted colour, and the number of points.
PREDICTED, WEIGHT, BLOCK_COLUMNS = 3, 6, 7
PREDICTION_BITS = WEIGHT_BITS + FEATURE_BITS
# Merges as (low slot, high slot): along z, then y, then x. The mean stays in the low slot.
MERGES = np.array([(0, 1), (2, 3), (4, 5), (6, 7), (0, 2), (4, 6), (0, 4)])
# For each merge: the high side's share of the points in 16 bits, and the product and sum of the sides'.
FRACTION, PRODUCT, TOTAL = range(3)
# By channel: the residuals' size around this block and their sum inside it, both in 1/64 steps, and the
# running moments from which chroma's residual is predicted by luma's.
NEIGHBOURHOOD, SUM, COVARIANCE, VARIANCE = range(4)
LIMIT = 1 << 20  # No difference is larger. Clamping keeps a damaged stream from overflowing.

SCALES = 64
CONTEXTS = 3 * 3 * SCALES
NEARBY_SAY = 5
_INVERSES = 65536 // (NEARBY_SAY + np.arange(8))
_LOGS = np.array([((value + 1) ** 3).bit_length() - 1 for value in range(4096)], np.int8)

ROUNDING = 0.40
RATE_WEIGHT = 0.16
# The bits that a 1 takes beyond a 0, by the chance of a value other than 0. Only the encoder uses it.
_COST_OF_ONE = np.round(np.log2((255.5 - np.arange(256)) / (np.arange(256) + 0.5)) + 1.5, 2)


@kernel
def lift(block: np.ndarray, merges: np.ndarray) -> None:
    """Leave the block's mean in slot 0, and each merge's difference in its high slot."""
    for merge in range(7):
        low, high = MERGES[merge, 0], MERGES[merge, 1]
        left, right = block[low, WEIGHT], block[high, WEIGHT]
        share = 0 if right == 0 else 65536 if left == 0 else 1 + int(65534.99 * right / (left + right))
        for column in range(WEIGHT):
            block[high, column] -= block[low, column]
            block[low, column] += (block[high, column] * share + 32767) >> 16
        block[low, WEIGHT] = left + right
        merges[merge, FRACTION], merges[merge, PRODUCT], merges[merge, TOTAL] = share, left * right, left + right


@kernel
def code_block(
    state: np.ndarray,
    stream: np.ndarray,
    models: np.ndarray,
    step: int,
    block: np.ndarray,
    merges: np.ndarray,
    history: np.ndarray,
) -> int:
    """Code a lifted block's differences, coarsest first, and undo the lifting. Returns their number."""
    coded = 0
    history[SUM, 0] = history[SUM, 1] = history[SUM, 2] = 0
    for merge in range(6, -1, -1):
        low, high, branches = MERGES[merge, 0], MERGES[merge, 1], merges[merge, PRODUCT] > 0
        if branches:
            unit = max(1.0, step * math.sqrt(merges[merge, TOTAL] / merges[merge, PRODUCT]))
            inverse = 1 / unit
            luma, earlier, earlier_expected = 0, 0, 0
            for channel in range(3):
                plain = _clamp((block[high, PREDICTED + channel] + (1 << (PREDICTION_BITS - 1))) >> PREDICTION_BITS)
                guess = plain
                expected = (
                    (history[NEIGHBOURHOOD, channel] * NEARBY_SAY + history[SUM, channel]) * _INVERSES[coded]
                ) >> 16
                if channel:
                    expected = (2 * expected + expected * (earlier + 32) // (earlier_expected + 32)) // 3
                if luma:
                    slope = history[COVARIANCE, channel] / (history[VARIANCE, channel] + 8 * unit * unit)
                    guess = _clamp(plain + int(math.floor(luma * slope + 0.5)))
                kind = (merge >= 4) + (merge == 6) if step == EXACT else min(2, int(abs(guess) * inverse * 5))
                scale = _log_scale(expected)
                model = models[(channel * 3 + kind) * SCALES + scale]
                sign = -1 if guess < 0 else 1
                index = np.int64(0)
                if not state[DECODING]:
                    index = _quantise((block[high, channel] - guess) * sign * inverse, model[ZERO])
                index = code_signed(state, stream, model, max(0, (scale - 21) // 3), index)
                block[high, channel] = _clamp(guess + sign * int(math.floor(index * unit + 0.5)))
                residual = block[high, channel] - plain
                if channel == 0:
                    luma = residual
                elif luma:
                    history[COVARIANCE, channel] += luma * residual - (history[COVARIANCE, channel] >> 5)
                    history[VARIANCE, channel] += luma * luma - (history[VARIANCE, channel] >> 5)
                earlier, earlier_expected = min(abs(index), LIMIT) << 6, expected
                history[SUM, channel] += earlier
            coded += 1
        for channel in range(3):
            difference = block[high, channel] if branches else 0
            block[low, channel] -= (difference * merges[merge, FRACTION] + 32767) >> 16
            block[high, channel] = block[low, channel] + difference
    return coded


@kernel
def _clamp(value: int) -> int:
    return max(-LIMIT, min(value, LIMIT))


@kernel
def _log_scale(expected: int) -> int:
    """Three steps to an octave."""
    if expected < len(_LOGS):
        return _LOGS[expected]
    return min(_LOGS[min(expected >> 10, len(_LOGS) - 1)] + 30, SCALES - 1)


@kernel
def _quantise(value: float, model: int) -> int:
    """Round towards zero where the bits saved outweigh the error. Whole numbers stay as they are."""
    size = abs(value)
    index = int(size + ROUNDING)
    if index == 1 and size != 1 and 2 * size - 1 < RATE_WEIGHT * _COST_OF_ONE[model >> 22]:
        index = 0
    return -index if value < 0 else index
