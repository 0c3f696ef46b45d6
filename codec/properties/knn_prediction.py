"""A measured column, such as intensity, coded from the values of the nearest points before it. Format 2."""

import numpy as np

from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.binary import code_signed
from viewpcgc.codec.entropy.integers import code_integers
from viewpcgc.codec.runtime.jit import int64, kernel
from viewpcgc.codec.sparse.morton import to_voxels

_WINDOW_BITS, _WEIGHT = 4, 256
_SIZES, _BANDS = 36, 8  # Classes of the expected miss, two to an octave, and of the prediction within the range.
_MAX_BYTES_PER_POINT = 32
_TRIAL_VALUES, _TRIAL_LEVELS = 4096, 32
_MAX_RANGE = 65535


def is_measured(column: np.ndarray) -> bool:
    """Whether these are integers of a small range, with more levels than flags and classes have."""
    if column.ndim != 1 or column.dtype.kind not in "iu":
        return False
    levels = len(np.unique(column[:: len(column) // _TRIAL_VALUES + 1]))
    return levels >= _TRIAL_LEVELS and int(column.max()) - int(column.min()) <= _MAX_RANGE


def encode_knn_column(column: np.ndarray, keys: np.ndarray) -> bytes:
    """keys: each row's place. Sums wrap in 64 bits, which gives every type's values back."""
    lowest = column.min(keepdims=True).astype(np.int64)
    values = column.astype(np.int64) - lowest
    factor = max(int(np.gcd.reduce(np.flatnonzero(np.bincount(values)))), 1)
    values //= factor
    coder = binary.start_encoding(256 + _MAX_BYTES_PER_POINT * len(values))
    code_integers(coder, np.append(lowest, [factor, values.max()]))
    _run(coder, keys, int(values.max()), values)
    return binary.finish_encoding(coder)


def decode_knn_column(data: bytes, dtype: np.dtype, keys: np.ndarray) -> np.ndarray:
    coder, values = binary.start_decoding(data), np.zeros(len(keys), np.int64)
    lowest, factor, top = code_integers(coder, 3).tolist()
    if dtype.kind not in "iu" or not 0 <= top <= _MAX_RANGE or not _run(coder, keys, top, values):
        raise ValueError(f"a k-NN column of type {dtype} does not hold integers from 0 to {min(top, _MAX_RANGE)}")
    binary.finish_decoding(coder)
    return (values * factor + lowest).astype(dtype)


def _run(coder: binary.BinaryCoder, keys: np.ndarray, top: int, values: np.ndarray) -> bool:
    models = binary.create_models(_SIZES * _BANDS)
    return _code_values(*coder, models, to_voxels(keys), top, np.zeros_like(values), np.empty(4, np.int64), values)


@kernel
def _code_values(
    state: np.ndarray, stream: np.ndarray, models: np.ndarray, places: np.ndarray, top: int, misses: np.ndarray,
    near: np.ndarray, values: np.ndarray,
) -> bool:  # fmt: skip
    """False where a value is out of range."""
    for row in range(len(values)):
        guess = size = int64(0)
        if row:
            # The four nearest, each as its squared distance above how far back it is. The first row pads the window.
            first = second = third = fourth = int64(1 << 62)
            for back in range(1 << _WINDOW_BITS):
                other = np.uint64(max(row - 1 - back, 0))
                dx, dy = places[other, 0] - places[row, 0], places[other, 1] - places[row, 1]
                dz = places[other, 2] - places[row, 2]
                entry = ((dx * dx + dy * dy + dz * dz) << _WINDOW_BITS) | back
                first, entry = min(first, entry), max(first, entry)
                second, entry = min(second, entry), max(second, entry)
                third, entry = min(third, entry), max(third, entry)
                fourth = min(fourth, entry)
            near[0], near[1], near[2], near[3] = first, second, third, fourth
            reach, total = (second >> _WINDOW_BITS) + 1, 0
            for rank in range(4):
                weight = _WEIGHT * reach // ((near[rank] >> _WINDOW_BITS) + reach)
                near[rank] = max(row - 1 - near[rank] % (1 << _WINDOW_BITS), 0)
                total, guess = total + weight, guess + weight * values[near[rank]]
            guess = (guess + total // 2) // total
            for rank in range(4):
                size += abs(values[near[rank]] - guess) + misses[near[rank]]
        # `size` is eight times the expected miss.
        number, squared = 0, (size * size) >> 5
        while squared:
            number, squared = number + 1, squared >> 1
        model = models[_BANDS * number + _BANDS * guess // (top + 1)]
        miss = code_signed(state, stream, model, max(number // 2 - 2, 0), values[row] - guess)
        values[row], misses[row] = guess + miss, abs(miss)
        if not 0 <= values[row] <= top:
            return False
    return True
