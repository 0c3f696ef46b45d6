"""One column of numbers, bit for bit, through whichever general-purpose compressor suits it.

pcodec finds deltas, common factors and skewed distributions. LZMA finds runs and repeats.
"""

import lzma
from enum import IntEnum

import numpy as np
from pcodec import ChunkConfig, DeltaSpec, standalone

TRIAL_RUNS, TRIAL_RUN = 4, 4096
LZMA_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 4, "dict_size": 1 << 16, "lc": 4, "pb": 0}]
LZMA_HANDICAP = 1.03  # It is the slower one.
MAX_PALETTE = 256
PREDICTOR_ORDER = 8


class ColumnMethod(IntEnum):
    CONSTANT = 0
    PCODEC = 1
    BYTE_PLANES = 2
    PALETTE = 3
    KNN_PREDICTION = 4  # It needs the points, so the table codes it.


def as_bits(column: np.ndarray) -> np.ndarray:
    """Unsigned integers with the same bits, which tell -0 from 0 and one NaN from another."""
    return column.view(f"u{column.itemsize}")


def choose_method(column: np.ndarray) -> tuple[ColumnMethod, float]:
    """The method that packs a sample of the column smallest, and the bytes it should take for the whole."""
    bits = as_bits(column)
    if len(column) == 0 or (bits == bits[0]).all():
        return ColumnMethod.CONSTANT, column.itemsize
    sample = column
    if len(column) > TRIAL_RUNS * TRIAL_RUN:
        sample = np.concatenate([part[:TRIAL_RUN] for part in np.array_split(column, TRIAL_RUNS)])
    few = column.itemsize > 1 and all(len(np.unique(as_bits(part))) <= MAX_PALETTE for part in (sample, column))
    rival = ColumnMethod.PALETTE if few else ColumnMethod.BYTE_PLANES
    sizes = {
        ColumnMethod.PCODEC: len(pack_column(sample, ColumnMethod.PCODEC)),
        rival: len(pack_column(sample, rival)) * LZMA_HANDICAP,
    }
    best = min(sizes, key=sizes.__getitem__)
    return best, sizes[best] * len(column) / len(sample)


def pack_column(column: np.ndarray, method: ColumnMethod) -> bytes:
    """`column` is contiguous, little-endian, and of integers or floats."""
    if method == ColumnMethod.CONSTANT:
        return bytes([method]) + column[:1].tobytes()
    if method == ColumnMethod.PCODEC:
        # A mean of several earlier values predicts a noisy one, such as intensity, better than the last one does.
        # Trials go without it: they already flatter pcodec, as LZMA gains more from a whole column.
        deltas = [DeltaSpec.auto(), DeltaSpec.try_conv1(PREDICTOR_ORDER)]
        noisy = column.dtype.kind != "f" and column.itemsize <= 2 and len(column) > TRIAL_RUNS * TRIAL_RUN
        configs = [ChunkConfig(delta_spec=delta, enable_8_bit=True) for delta in deltas[: 1 + noisy]]
        return bytes([method]) + min((standalone.simple_compress(column, config) for config in configs), key=len)
    if method == ColumnMethod.PALETTE:
        palette = np.unique(as_bits(column))
        plain = np.searchsorted(palette, as_bits(column)).astype(np.uint8).tobytes() + palette.tobytes()
    else:
        plain = column.view(np.uint8).reshape(len(column), -1).T.tobytes()
    return bytes([method]) + lzma.compress(plain, lzma.FORMAT_RAW, filters=LZMA_FILTERS)


def unpack_column(data: bytes, dtype: np.dtype, count: int) -> np.ndarray:
    """The column again. Nonsense raises ValueError, IndexError, RuntimeError or LZMAError."""
    method, body = ColumnMethod(data[0]), data[1:]
    if method == ColumnMethod.CONSTANT:
        return np.frombuffer(body, dtype).reshape(min(count, 1)).repeat(count)
    if method == ColumnMethod.PCODEC:
        column = np.empty(count, dtype)
        progress = standalone.simple_decompress_into(body, column)
        if progress.n_processed != count or not progress.finished:
            raise ValueError(f"a pcodec column does not end after {count} values; {progress.n_processed} were read")
        return column
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=LZMA_FILTERS)
    plain = decompressor.decompress(body, (count + MAX_PALETTE) * dtype.itemsize + 1)
    if not decompressor.eof:
        raise ValueError(f"an LZMA column of {count} values does not end after {len(plain)} bytes")
    if method == ColumnMethod.PALETTE:
        return np.frombuffer(plain, dtype, offset=count)[np.frombuffer(plain, np.uint8, count)]
    return np.frombuffer(plain, np.uint8).reshape(dtype.itemsize, count).T.copy().view(dtype).ravel()
