"""Per-point properties (intensity, class, time, normals), exactly, each in spatial order or in time order."""

import json
import lzma
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.properties.columns import ColumnMethod, as_bits, choose_method, pack_column, unpack_column
from viewpcgc.codec.properties.knn_prediction import decode_knn_column, encode_knn_column, is_measured
from viewpcgc.codec.properties.scan_order import decode_scan_order, encode_scan_order

MAX_ROW_BYTES = 4096
MAX_HEADER_BYTES = 1 << 20
MIN_TIMED_POINTS = 256
TRIAL_STEPS = 8192
# The type that each accepted one is stored as.
STORED_TYPES = {
    np.dtype(order + code).str: np.dtype("u1" if code == "b1" else code)
    for order in "<>"
    for code in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}


def encode_properties(
    properties: dict[str, np.ndarray],
    keys: np.ndarray | None = None,
    known_order: np.ndarray | None = None,
) -> bytes:
    """Code arrays of numbers with a row to each point.

    With `keys`, the points' sorted Morton keys, a survey's columns can be coded in the order it was scanned.
    known_order: the scan's, if the decoder has it already.
    """
    columns = _split(properties)
    plans = [choose_method(column) for column in columns]
    predicted = {
        number: bytes([ColumnMethod.KNN_PREDICTION]) + encode_knn_column(column, keys)
        for number, column in enumerate(columns)
        if keys is not None and is_measured(column)
    }
    for number, stream in predicted.items():
        plans[number] = plans[number][0], min(plans[number][1], len(stream))
    clock, order, timed, scan_order = None, known_order, [], b""
    if order is None and keys is not None and len(keys) >= MIN_TIMED_POINTS:
        clock = _find_clock(properties)
    if clock is not None:
        returns = as_bits(properties.get("return_number", columns[clock])).reshape(len(columns[clock]), -1)[:, 0]
        order = np.lexsort((returns, as_bits(columns[clock])))
    if order is not None:
        rivals = [choose_method(column[order]) for column in columns]
        gains = [plan[1] - rival[1] for plan, rival in zip(plans, rivals)]
        timed = [number for number, gain in enumerate(gains) if gain > 0 or number == clock]
        if keys is not None and clock is not None:
            times = columns[clock][order]
            if sum(gains[number] for number in timed) > _scan_order_bytes(keys, times, order):
                scan_order = encode_scan_order(keys, times, order)
            else:
                timed = []
        for number in timed:
            columns[number], plans[number] = columns[number][order], rivals[number]
    streams = [pack_column(column, method) for column, (method, _) in zip(columns, plans)]
    for number in set(predicted) - set(timed):
        streams[number] = min(streams[number], predicted[number], key=len)
    layout = [[name, array.dtype.str, *array.shape[1:]] for name, array in properties.items()]
    header = [layout, [len(stream) for stream in streams], clock if timed else None, timed]
    text = json.dumps(header, separators=(",", ":")).encode()
    return zlib.compress(text, 9) + b"".join(streams) + scan_order


def decode_properties(
    data: bytes, count: int, keys: np.ndarray | None = None, known_order: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The properties of `count` points. `keys` and `known_order` are needed if the encoder was given them."""
    with _convert_decoding_errors():
        return _decode(data, count, keys, known_order)


def find_time_column(properties: dict[str, np.ndarray]) -> np.ndarray | None:
    """The column that would give the scan's order."""
    return next((array for name, array in properties.items() if _is_clock(name, array)), None)


def estimate_known_order_saving(times: np.ndarray, keys: np.ndarray, order: np.ndarray) -> float:
    """Roughly the bytes that these times take less if the decoder knows that order of their rows."""
    (column,) = _split({"time": times})
    gain = choose_method(column)[1] - choose_method(column[order])[1]
    return max(min(gain, _scan_order_bytes(keys, column[order], order)), 0)


def _scan_order_bytes(keys: np.ndarray, times: np.ndarray, order: np.ndarray) -> float:
    steps = min(TRIAL_STEPS, len(keys))
    return len(encode_scan_order(keys, times[:steps], order[:steps])) * len(keys) / steps


def read_row_size(data: bytes) -> int:
    """What the decoded properties take for each point."""
    with _convert_decoding_errors():
        layout = json.loads(zlib.decompressobj().decompress(data, MAX_HEADER_BYTES))[0]
        sizes = (STORED_TYPES[code].itemsize * math.prod(map(int, shape)) for _, code, *shape in layout)
        return min(max(sum(sizes), 0), MAX_ROW_BYTES)


@contextmanager
def _convert_decoding_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, RuntimeError, OverflowError, zlib.error, lzma.LZMAError) as error:
        raise make_corrupt_error(f"a tile's properties do not decode: {error!s:.200}") from error


def _decode(data: bytes, count: int, keys: np.ndarray | None, order: np.ndarray | None) -> dict[str, np.ndarray]:
    inflater = zlib.decompressobj()
    layout, sizes, clock, timed = json.loads(inflater.decompress(data, MAX_HEADER_BYTES))
    body = inflater.unused_data
    dtypes: list[np.dtype] = []
    for name, code, *shape in layout:
        if not isinstance(name, str) or not all(type(side) is int and 0 < side <= MAX_ROW_BYTES for side in shape):
            raise ValueError(f"the property {name!r} has the invalid name or shape {shape}")
        if len(shape) > 8 or len(dtypes) + math.prod(shape) > MAX_ROW_BYTES:
            raise ValueError(f"the property {name!r} of shape {shape} exceeds 8 dimensions or {MAX_ROW_BYTES} columns")
        dtypes += [STORED_TYPES[code]] * math.prod(shape)
    if not inflater.eof or sum(dtype.itemsize for dtype in dtypes) > MAX_ROW_BYTES or sum(sizes) > len(body):
        raise ValueError(f"the header lists {len(dtypes)} columns in {sum(sizes)} bytes, and {len(body)} bytes follow")
    columns, start = [], 0
    for dtype, size in zip(dtypes, sizes, strict=True):
        stream = body[start : start + size]
        if stream[0] != ColumnMethod.KNN_PREDICTION:
            columns.append(unpack_column(stream, dtype, count))
        elif keys is not None and len(keys) == count:
            columns.append(decode_knn_column(stream[1:], dtype, keys))
        else:
            raise ValueError(f"column {len(columns)} uses k-NN prediction, which needs the keys of {count} points")
        start += size
    if clock is not None:
        if keys is None or len(keys) != count or count < MIN_TIMED_POINTS:
            raise ValueError(f"a scan order needs the keys of at least {MIN_TIMED_POINTS} points; the tile has {count}")
        order = decode_scan_order(keys, columns[clock], body[start:])
    elif start != len(body):
        raise ValueError(f"{len(body) - start} bytes follow the last column")
    if timed and order is None:
        raise ValueError(f"columns {timed} are in scan order, and the tile has no scan order")
    for number in set(timed):
        columns[number][order] = columns[number].copy()
    remaining = iter(columns)
    return {
        name: np.stack([next(remaining) for _ in range(math.prod(shape))], axis=1)
        .astype(code, copy=False)
        .reshape(count, *shape)
        for name, code, *shape in layout
    }


def _split(properties: dict[str, np.ndarray]) -> list[np.ndarray]:
    columns: list[np.ndarray] = []
    for name, array in properties.items():
        if array.dtype.str not in STORED_TYPES or 0 in array.shape[1:] or not 1 <= array.ndim <= 9:
            raise CloudError(f"the property {name!r} is not numbers ({array.dtype}), and cannot be stored")
        if columns and len(array) != len(columns[0]):
            raise CloudError(f"the property {name!r} has {len(array)} rows, where others have {len(columns[0])}")
        table = array.reshape(len(array), math.prod(array.shape[1:]))
        columns += list(np.ascontiguousarray(table.T, STORED_TYPES[array.dtype.str]))
    if (row_size := sum(column.itemsize for column in columns)) > MAX_ROW_BYTES:
        raise CloudError(f"the properties take {row_size} bytes a point, and the limit is {MAX_ROW_BYTES}")
    return columns


def _find_clock(properties: dict[str, np.ndarray]) -> int | None:
    """The number of the first clock's column."""
    number = 0
    for name, array in properties.items():
        if _is_clock(name, array):
            return number
        number += math.prod(array.shape[1:])
    return None


def _is_clock(name: str, array: np.ndarray) -> bool:
    """Whether it is named like a time, and varies."""
    return array.ndim == 1 and ("time" in name.lower() or name == "t") and bool((array != array[:1]).any())
