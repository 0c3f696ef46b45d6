"""A tile's normal stream: a header, the irregular rows' mask, lengths, directions, and the irregular rows exactly.

A row is irregular if it is zero, not finite, or of a length outside _LENGTH_RANGE.
"""

from itertools import product

import numpy as np

from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.integers import code_integers, fold_signs, unfold_signs
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.properties.normals.directions import WEIGHT_UNIT, code_directions
from viewpcgc.codec.properties.normals.surface import MAX_SUPPORT_SIZE, fit_surface
from viewpcgc.codec.properties.table import decode_properties, encode_properties

LENGTH_TOLERANCE = 0.02
"""The largest relative error of a normal's length."""
_LENGTH_RANGE = 1e-30, 1e30
_DROPPED_MANTISSA_BITS = 47
_ONE = np.float64(1).view(np.int64)
_DTYPES = {4: np.float32, 8: np.float64}
_SUPPORT_SIZES = 24, 48
_WEIGHTS = (0, 0), (0, 1), (3, 1), (3, 2), (6, 1), (6, 2), (3, 4), (0, 8)
_SAMPLE_RUNS, _SAMPLE_RUN_ROWS = 4, 2048
_MAX_BYTES_PER_POINT = 96


def encode_normals(normals: np.ndarray, keys: np.ndarray, max_angle: float) -> bytes:
    """Code (N, 3) float32 or float64 `normals` within `max_angle` degrees. `keys` are the rows' Morton keys."""
    order = np.argsort(keys, kind="stable")
    normals, keys = normals[order], keys[order]
    with np.errstate(all="ignore"):
        lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals, dtype=np.float64))
    is_regular = (lengths >= _LENGTH_RANGE[0]) & (lengths <= _LENGTH_RANGE[1])
    keys, lengths = keys[is_regular], lengths[is_regular]
    directions = normals[is_regular] / lengths[:, None]
    support_size, weights = _select_predictor(keys, directions, max_angle)
    reference_length, length_indices = _quantise_lengths(lengths)

    coder = binary.start_encoding(1024 + _MAX_BYTES_PER_POINT * len(normals))
    code_integers(coder, np.array([normals.itemsize, support_size, *weights, reference_length.view(np.int64)]))
    code_integers(coder, ~is_regular, patterned=True)
    code_integers(coder, fold_signs(np.diff(length_indices, prepend=0)))
    code_directions(coder, fit_surface(keys, support_size), max_angle, weights, directions)
    irregular = b"" if is_regular.all() else encode_properties(dict(zip(NORMAL_NAMES, normals[~is_regular].T)))
    return binary.finish_encoding(coder) + irregular


def decode_normals(data: bytes, keys: np.ndarray, max_angle: float) -> np.ndarray:
    """The (N, 3) normals of the rows that have these `keys`, in the source's type."""
    coder, order = binary.start_decoding(data), np.argsort(keys, kind="stable")
    header = code_integers(coder, 5)
    item_size, support_size, gradient_weight, surface_weight, _ = header.tolist()
    weights = gradient_weight, surface_weight
    if item_size not in _DTYPES or not 0 < support_size <= MAX_SUPPORT_SIZE or {*weights} - {*range(WEIGHT_UNIT + 1)}:
        raise CorruptFileError(f"normal stream has the invalid header {header.tolist()}")
    is_regular = code_integers(coder, len(keys), patterned=True) == 0
    regular_rows, irregular_rows = order[is_regular], order[~is_regular]
    length_indices = unfold_signs(code_integers(coder, len(regular_rows))).cumsum()
    directions = np.zeros((len(regular_rows), 3))
    code_directions(coder, fit_surface(keys[regular_rows], support_size), max_angle, weights, directions)

    normals = np.empty((len(keys), 3), _DTYPES[item_size])
    with np.errstate(all="ignore"):  # Only corrupt lengths overflow.
        lengths = ((length_indices << _DROPPED_MANTISSA_BITS) + _ONE).view(np.float64) * header.view(np.float64)[4]
        normals[regular_rows] = directions * lengths[:, None]
    if len(irregular_rows) == 0:
        binary.finish_decoding(coder)
        return normals
    columns = decode_properties(binary.finish_decoding_prefix(coder), len(irregular_rows))
    if [(name, column.ndim) for name, column in columns.items()] != [(name, 1) for name in NORMAL_NAMES]:
        raise CorruptFileError(f"normal stream has the columns {list(columns)}, expected {list(NORMAL_NAMES)}")
    normals[irregular_rows] = np.stack(list(columns.values()), axis=1)
    return normals


def _quantise_lengths(lengths: np.ndarray) -> tuple[np.float64, np.ndarray]:
    """A reference length, and each length's ratio to it as a float64 with 5 mantissa bits, counted from 1.0."""
    reference = np.float64(np.median(lengths[:: len(lengths) // 1000 + 1]) if len(lengths) else 1)
    if abs(reference - 1) < LENGTH_TOLERANCE / 2:
        reference = np.float64(1)
    ratios = lengths / reference
    indices = (ratios.view(np.int64) - _ONE + (1 << (_DROPPED_MANTISSA_BITS - 1))) >> _DROPPED_MANTISSA_BITS
    return reference, np.where(abs(ratios - 1) < 0.9 * LENGTH_TOLERANCE, 0, indices)


def _select_predictor(keys: np.ndarray, directions: np.ndarray, max_angle: float) -> tuple[int, tuple[int, int]]:
    """The support size and weights that code a few runs of rows in the fewest bytes."""
    if len(keys) > _SAMPLE_RUNS * _SAMPLE_RUN_ROWS:
        starts = np.linspace(0, len(keys) - _SAMPLE_RUN_ROWS, _SAMPLE_RUNS).astype(int)
        rows = (starts[:, None] + np.arange(_SAMPLE_RUN_ROWS)).ravel()
        keys, directions = keys[rows], directions[rows]
    surfaces = {size: fit_surface(keys, size) for size in _SUPPORT_SIZES}

    def count_bytes(predictor: tuple[int, tuple[int, int]]) -> int:
        coder = binary.start_encoding(_MAX_BYTES_PER_POINT * len(keys))
        code_directions(coder, surfaces[predictor[0]], max_angle, predictor[1], directions.copy())
        return len(binary.finish_encoding(coder))

    return min(product(_SUPPORT_SIZES, _WEIGHTS), key=count_bytes)
