"""Contexts, for each axis, to the half of a parent that holds its children, read from its nearest neighbours.

Places are in quarters of a parent. A parent stands at its centre until it is coded, and then among its children.
Each context is a number below CONTEXT_VALUES, whose meaning is learned from the file.
The inner loops run over rows, and each writes few arrays, so that they compile to vectors.
"""

import numpy as np

from viewpcgc.codec.engines.intrinsics import prefetch_row
from viewpcgc.codec.geometry.octree.nearest import NEAREST
from viewpcgc.codec.runtime.jit import float32, int32, int64, kernel, subkernel, uint64

_MIDPOINTS, _NEAREST_PAIR, _PLANE_FIT, _LEVEL_PULL, _HALVES_TAKEN = 0, 2, 3, 4, 5
_FIRST_STEP, _SECOND_STEP, _BOTH_STEPS, _BALANCE, NEIGHBOUR_CONTEXTS = 6, 7, 8, 9, 10
CONTEXT_VALUES = 1 << 12
_FAR = 511
"""Longer offsets are cut, which keeps the plane fit within 64 bits."""
_BIT_LENGTH = np.searchsorted(2 ** np.arange(12), np.arange(4096), "right").astype(np.int8)
_STEPS = [-40, -24, -15, -10, -6, -3, -1, 0, 1, 2, 4, 7, 11, 16, 25, 41]
_GRADE, _GRADES = np.searchsorted(_STEPS, np.arange(-64, 65), "right"), len(_STEPS) + 1
_MAX_MISFIT, _LEAST_MISFIT, _UNCODED_PENALTY = 1023, 12, 3
SUMS = 14
"""Rows of scratch: ten moments, each in its place by its two axes, and four tallies."""
_MOMENT = np.array([[0, 1, 3, 6], [1, 2, 4, 7], [3, 4, 5, 8], [6, 7, 8, 9]], np.uint8)
_NEARLY_LEVEL, _MAX_PULL = 5, 2
_HASH_ALONG, _HASH_SECOND, _HASH_THIRD = 1237, 71, 523


@subkernel
def _grade(sixteenths: int) -> int:
    return _GRADE[np.uint64(min(max(sixteenths, -64), 64) + 64)]


@subkernel
def _prediction_context(sixteenths: int, variance: int) -> int:
    """A predicted place and the size of its likely error, as one context."""
    return _GRADES * _BIT_LENGTH[np.uint64(min(variance, 4095))] + _grade(sixteenths)


@kernel
def find_offsets(rows: np.ndarray, nearest: np.ndarray, places: np.ndarray, offsets: np.ndarray) -> None:
    """places: (N, 4), the last being 1 once coded. offsets: (4, NEAREST, rows), the neighbours' less one's own."""
    for index in range(len(rows)):
        row = uint64(rows[index])
        prefetch_row(nearest, rows[min(index + 8, len(rows) - 1)])
        prefetch_row(places, rows[min(index + 8, len(rows) - 1)])
        for rank in range(NEAREST):
            other = uint64(nearest[row, rank + 1])
            for axis in range(4):
                offsets[axis, rank, index] = min(max(places[other, axis] - places[row, axis], -_FAR), _FAR)


@subkernel
def _pair_sum(offsets: np.ndarray, i: int, j: int, row: int) -> float:
    return float32(offsets[i, row]) + float32(offsets[j, row])


@subkernel
def _add_pair(offsets: np.ndarray, i: int, j: int, view: int, sums: np.ndarray) -> None:
    """Adds two neighbours to the sums on each axis and to the total weight, the more the nearer opposite they are."""
    weights = sums[4]
    for row in range(len(weights)):
        # These floats hold small whole numbers, exactly.
        x, y = _pair_sum(offsets[0], i, j, row), _pair_sum(offsets[1], i, j, row)
        z, uncoded = _pair_sum(offsets[2], i, j, row), float32(2) - _pair_sum(offsets[3], i, j, row)
        # In the second view, rough heights do not hide a regular ground plan.
        misfit = float32(1 + view) * (x * x + y * y) + float32(1 - view) * z * z
        misfit = min(misfit + float32(_UNCODED_PENALTY) * uncoded + float32(i + j), float32(_MAX_MISFIT))
        misfit += float32(_LEAST_MISFIT)
        # For each misfit that there is, the rounded quotient has the true one's floor.
        weights[row] = int32(float32(1 << 24) / (misfit * misfit))
    for axis in range(3):
        for row in range(len(weights)):
            sums[axis, row] += weights[row] * (offsets[axis, i, row] + offsets[axis, j, row])
    for row in range(len(weights)):
        sums[3, row] += weights[row]


@kernel
def find_midpoint_contexts(offsets: np.ndarray, contexts: np.ndarray, sums: np.ndarray) -> None:
    """The first three. In rasters and scan lines, a point lies midway between opposite neighbours.

    sums: (SUMS, rows) int32 scratch, which no sum outgrows.
    """
    count, ranks = len(contexts), offsets.shape[1]  # Not the constant, which the compiler would unroll for seconds.
    xs, ys, zs, coded = offsets[0], offsets[1], offsets[2], offsets[3]
    for view in range(2):
        for place in range(4):
            for row in range(sums.shape[1]):
                sums[place, row] = 0
        for i in range(1, ranks):
            for j in range(i):
                _add_pair(offsets, uint64(i), uint64(j), view, sums)
        for row in range(count):
            total = sums[3, row]
            for axis in range(3):
                mean = _floor(4 * sums[axis, row] + total, 2 * total)
                contexts[row, axis, _MIDPOINTS + view] = _prediction_context(mean, total >> 7)
    for row in range(count):
        least = 1 << 40
        for i in range(1, NEAREST):
            x, y, z = xs[i, row] + xs[0, row], ys[i, row] + ys[0, row], zs[i, row] + zs[0, row]
            least = min(least, NEAREST * (x * x + y * y + z * z) + i)
        opposite = uint64(least % NEAREST)
        for axis in range(3):
            midpoint = _prediction_context(
                2 * (offsets[axis, 0, row] + offsets[axis, opposite, row]), least // NEAREST >> 2
            )
            contexts[row, axis, _NEAREST_PAIR] = 3 * midpoint + coded[0, row] + coded[opposite, row]


@subkernel
def _floor(numerator: int, denominator: int) -> int:
    """Over a positive number. numba's `//` branches on the signs, which are anyone's guess here."""
    sign = numerator >> 63
    return int64(uint64(numerator ^ sign) // uint64(denominator)) ^ sign


@subkernel
def _sum_over_ranks(offsets: np.ndarray, one: int, other: int, sums: np.ndarray) -> None:
    """The weighted products of two axes' offsets. Axis 3 stands for 1."""
    for row in range(len(sums)):
        total = 0
        for rank in range(NEAREST):
            weight = (1 + offsets[3, rank, row]) * (2 - rank // 4)
            total += (
                weight * (offsets[one, rank, row] if one < 3 else 1) * (offsets[other, rank, row] if other < 3 else 1)
            )
        sums[row] = total


@kernel
def find_surface_contexts(offsets: np.ndarray, contexts: np.ndarray, sums: np.ndarray) -> None:
    """The other seven. For each axis, p is the offset along it, and q and r those across."""
    count = len(contexts)
    for one in range(4):
        for other in range(one + 1):
            _sum_over_ranks(offsets, one, other, sums[_MOMENT[one, other]])
    pulls, levels, balances, taken = sums[10], sums[11], sums[12], sums[13]
    for axis in range(3):
        second, third = uint64((axis + 1) % 3), uint64((axis + 2) % 3)
        ps, qs, rs = offsets[axis], offsets[second], offsets[third]
        for row in range(count):
            pulls[row] = levels[row] = balances[row] = taken[row] = 0
        for rank in range(offsets.shape[1]):
            for row in range(count):
                p, weight = ps[rank, row], (1 + offsets[3, rank, row]) * (2 - rank // 4)
                is_level = abs(p) <= int32(_NEARLY_LEVEL)
                pulls[row] += is_level * weight * min(max(p, int32(-_MAX_PULL)), int32(_MAX_PULL))
                levels[row] += is_level
            for row in range(count):
                p, halves = ps[rank, row], taken[row]
                balances[row] += (NEAREST + 1) * (p < -1) + (p > 1)
                longer = 5 * halves + 1 + (p > 0) + 2 * (min(abs(qs[rank, row]), abs(rs[rank, row])) < 2)
                taken[row] = longer if (abs(p) == 1) & (halves < 25) else halves
        for row in range(count):
            n, sp = sums[_MOMENT[3, 3], row], sums[_MOMENT[3, axis], row]
            sq, sr = sums[_MOMENT[3, second], row], sums[_MOMENT[3, third], row]
            # A least-squares plane, with slopes in 256ths.
            pp, pq = n * sums[_MOMENT[axis, axis], row] - sp * sp, n * sums[_MOMENT[axis, second], row] - sp * sq
            pr, qr = n * sums[_MOMENT[axis, third], row] - sp * sr, n * sums[_MOMENT[second, third], row] - sq * sr
            qq = n * (sums[_MOMENT[second, second], row] + n) - sq * sq
            rr = n * (sums[_MOMENT[third, third], row] + n) - sr * sr
            unit = ((qq * rr - qr * qr) >> 8) + 1
            u, v = _floor(pq * rr - pr * qr, unit), _floor(pr * qq - pq * qr, unit)
            variance = _floor(max(256 * pp - u * pq - v * pr, 0), 64 * n * n) + ((u * u + v * v) >> 14)
            fitted = _floor(256 * sp - u * sq - v * sr + 32 * n, 64 * n)
            contexts[row, axis, _PLANE_FIT] = _prediction_context(fitted, variance)
            # Where the nearly level neighbours lie, and the halves that the nearest three in the same plane took.
            contexts[row, axis, _LEVEL_PULL] = _prediction_context(int64(pulls[row]), (1 << levels[row]) - 1)
            contexts[row, axis, _HALVES_TAKEN] = taken[row]
            # The steps to the nearest two, which repeat on a lattice.
            p, q, r, next_p = ps[0, row], qs[0, row], rs[0, row], ps[1, row]
            hashed = _HASH_ALONG * p + _HASH_SECOND * ((q + 4) >> 3) + _HASH_THIRD * ((r + 4) >> 3)
            contexts[row, axis, _FIRST_STEP] = hashed & (CONTEXT_VALUES - 1)
            contexts[row, axis, _SECOND_STEP] = next_p + _FAR
            contexts[row, axis, _BOTH_STEPS] = _GRADES * _grade(2 * p) + _grade(2 * next_p)
            contexts[row, axis, _BALANCE] = 16 * balances[row] + _BIT_LENGTH[uint64((abs(p) + abs(q) + abs(r)) >> 2)]


def classify_spacing(contexts: np.ndarray) -> np.ndarray:
    """How far each parent's nearest neighbour is, from 0 to 3."""
    return np.minimum(contexts[:, 0, _BALANCE] % 16, 3)
