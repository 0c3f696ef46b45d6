"""An exact tile as the pulses of an airborne scanner, in the order that they were fired.

Seen along the beam, each pulse lands one even stride from the last, and its returns all lie on that beam. So a point
is its change in height, a number of strides, and little else. An octree's cells are too far apart to see that.
"""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import (
    DECODING,
    BinaryCoder,
    code_signed,
    create_models,
    finish_decoding,
    finish_encoding,
    start_encoding,
)
from viewpcgc.codec.entropy.integers import code_integers
from viewpcgc.codec.exact.number_formats import NumberFormat, NumberKind
from viewpcgc.codec.runtime.arrays import invert_permutation
from viewpcgc.codec.runtime.jit import int64, kernel, subkernel
from viewpcgc.codec.sparse.morton import MAX_BITS, to_keys

MAX_CODE_BITS = 32
_MAX_BYTES_PER_POINT = 64
_SIZES = 48  # Classes of a value's expected size, two to an octave.
_RISE, _FALL, _STRIDES, _X, _Y = range(5)
_MAX_STRIDES = 8
_RECENT = 5


def encode_predictive(codes: np.ndarray, formats: list[NumberFormat], firsts: np.ndarray, shifts: np.ndarray) -> bytes:
    """codes: (N, 3), from 0 and below 2**32. An axis's value is its scaled format's at `firsts + codes`.

    shifts: the low bits of each axis's codes that lie within a voxel.
    """
    coder = start_encoding(256 + _MAX_BYTES_PER_POINT * len(codes))
    code_integers(coder, np.array([(each.scale, each.offset) for each in formats]).ravel().view(np.int64))
    code_integers(coder, np.concatenate([firsts, shifts]))
    _run(coder, codes)
    return finish_encoding(coder)


def decode_predictive(coder: BinaryCoder, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points in the order of their voxels, the key of each, and their rows in the order that they were fired."""
    codes = np.zeros((count, 3), np.int64)
    scaling = code_integers(coder, 6).view(np.float64).reshape(3, 2).tolist()
    firsts, shifts = code_integers(coder, 6).reshape(2, 3)
    in_range = shifts.min() >= 0 and shifts.max() <= MAX_CODE_BITS and _run(coder, codes)
    if not in_range or ((codes >> shifts) >> MAX_BITS).any():
        raise make_corrupt_error(f"a predictive tile with shifts {shifts.tolist()} has voxels beyond {MAX_BITS} bits")
    finish_decoding(coder)
    order, keys = sort_by_voxel(codes, shifts)
    formats = [NumberFormat(NumberKind.SCALED, scale=scale, offset=offset) for scale, offset in scaling]
    points = np.stack([each.to_values(column) for each, column in zip(formats, (codes[order] + firsts).T)], axis=1)
    if not np.isfinite(points).all():
        raise make_corrupt_error(f"the scales and offsets {scaling} give coordinates that are not finite")
    return points, keys, invert_permutation(order)


def sort_by_voxel(codes: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order in which points are output, and their keys then."""
    keys = to_keys(codes >> shifts)
    order = np.argsort(keys, kind="stable")
    return order, keys[order]


def _run(coder: BinaryCoder, codes: np.ndarray) -> bool:
    models = create_models(5 * _SIZES).reshape(5, _SIZES, -1)
    return _code_pulses(*coder, models, np.zeros((_RECENT, 2)), codes)


@subkernel
def _size_class(size: float) -> int:
    number, top = 0, 1.4142
    while top <= 2 * size + 1 and number < _SIZES - 1:
        number, top = number + 1, top * 1.4142
    return number


@subkernel
def _code_near(state: np.ndarray, stream: np.ndarray, models: np.ndarray, size: float, value: int) -> int:
    """A value whose magnitude is expected to be about `size`."""
    number = _size_class(size)
    return code_signed(state, stream, models[number], max(number // 2 - 2, 0), value)


@subkernel
def _medoid(moves: np.ndarray) -> int:
    best, least = 0, np.inf
    for one in range(len(moves)):
        total = 0.0
        for other in range(len(moves)):
            total += abs(moves[one, 0] - moves[other, 0]) + abs(moves[one, 1] - moves[other, 1])
        if total < least:
            best, least = one, total
    return best


@kernel
def _code_pulses(
    state: np.ndarray, stream: np.ndarray, models: np.ndarray, moves: np.ndarray, codes: np.ndarray
) -> bool:
    """A move is the change in x and y with the beam's lean taken out. False where a point is out of range."""
    stride_x = stride_y = lean_x = lean_y = lag_x = lag_y = 0.0
    size_x = size_y = size_z = 1.0
    x = y = z = last_dz = last_strides = moved = int64(0)
    for row in range(len(codes)):
        size = (5 * size_z + 3 * abs(last_dz)) / 8
        dz = _code_near(state, stream, models[_RISE if last_dz > 0 else _FALL], size, codes[row, 2] - z)
        shift_x, shift_y = lean_x * dz - lag_x, lean_y * dz - lag_y
        squared = stride_x * stride_x + stride_y * stride_y
        strides = int64(1)
        if squared and not state[DECODING]:
            along = (codes[row, 0] - x - shift_x) * stride_x + (codes[row, 1] - y - shift_y) * stride_y
            if abs(along) < _MAX_STRIDES * squared:
                strides = int64(np.rint(along / squared))
        context = 3 * (2 * min(_size_class(float(abs(dz))) // 3, 5) + (dz < 0)) + min(abs(last_strides - 1), 2)
        strides = 1 + code_signed(state, stream, models[_STRIDES, context], int64(0), strides - 1)
        if abs(strides) > _MAX_STRIDES or abs(dz) >> MAX_CODE_BITS:
            return False

        guess_x = int64(np.rint(strides * stride_x + shift_x))
        guess_y = int64(np.rint(strides * stride_y + shift_y))
        doubt = abs(dz) / 256 + abs(strides - 1) / 8
        miss_x = _code_near(state, stream, models[_X], size_x + doubt, codes[row, 0] - x - guess_x)
        miss_y = _code_near(state, stream, models[_Y], size_y + doubt + abs(miss_x) / 4, codes[row, 1] - y - guess_y)
        dx, dy = guess_x + miss_x, guess_y + miss_y
        x, y, z = x + dx, y + dy, z + dz
        if (x | y | z) >> MAX_CODE_BITS:
            return False
        codes[row, 0], codes[row, 1], codes[row, 2] = x, y, z

        move_x, move_y = dx - shift_x, dy - shift_y
        off_x, off_y = move_x - strides * stride_x, move_y - strides * stride_y
        near = max(squared / 16, 4.0)
        hit = off_x * off_x + off_y * off_y <= near
        # Part of a small miss is the point's own noise, which the next one will not share.
        lag_x, lag_y = (off_x / 2, off_y / 2) if hit else (0.0, 0.0)
        height = float(dz) * dz
        if abs(dz) > 2 * max(abs(dx), abs(dy)):
            gain = dz / (2 * height + 32 * squared + 256)
            lean_x, lean_y = min(max(lean_x + gain * off_x, -1.0), 1.0), min(max(lean_y + gain * off_y, -1.0), 1.0)
        if strides or height <= squared:  # Otherwise it is a further return of the last pulse.
            moves[moved % _RECENT, 0], moves[moved % _RECENT, 1] = move_x, move_y
            moved += 1
            usual = moves[_medoid(moves)]
            gap_x, gap_y = usual[0] - stride_x, usual[1] - stride_y
            if gap_x * gap_x + gap_y * gap_y > near:
                stride_x, stride_y = usual[0], usual[1]
            elif hit and strides:
                stride_x, stride_y = stride_x + off_x / (8 * strides), stride_y + off_y / (8 * strides)
        size_x += (min(abs(miss_x), 4 * size_x + 2) - size_x) / 8
        size_y += (min(abs(miss_y), 4 * size_y + 2) - size_y) / 8
        size_z += (abs(dz) - size_z) / 4
        last_dz, last_strides = dz, strides
    return True
