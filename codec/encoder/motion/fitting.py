"""The rate-distortion fit of a motion field's coefficients.

Each round models every block's prediction error as a quadratic in its vector. Coordinate descent then changes the
coefficients whose gain under those quadratics exceeds their cost in bits.
"""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.encoder.motion.volume import Samples, Volume, read_trilinear
from viewpcgc.codec.motion.grid import BLOCK_BITS, GridLevel, MotionGrid
from viewpcgc.codec.runtime.jit import float32, kernel
from viewpcgc.codec.sparse.morton import find_run_starts

_ROUNDS, _SWEEPS = 5, 3
_ROBUST_FROM = float32(300)
"""The squared luma error above which the cost grows linearly, as coding the residual then bounds the loss."""
_DISTANCE_COST, _DISTANCE_TOLERANCE = float32(10), float32(0.25)
_OUTSIDE_COST = 3 * _ROBUST_FROM + 9 * _DISTANCE_COST
_DAMPING = 0.2
"""Added to the curvature for each point, so that a block without texture does not drift."""
_JUMP_COST_RATIO, _JUMP_SQUARED_DISTANCE = 0.9, 4.0
_VERTEX_BITS, _BITS_PER_ROOT = 5.0, 2.0
"""A vertex that is not zero takes about _VERTEX_BITS, plus _BITS_PER_ROOT × √|value| for each axis."""


class _Quadratics(NamedTuple):
    """Each block's cost after a change d of its vector is about costs + 2 gradients · d + d · hessians · d."""

    costs: np.ndarray
    gradients: np.ndarray
    hessians: np.ndarray


class _Supports(NamedTuple):
    """For each vertex of a level, from starts[vertex] on: the blocks that it moves, and by how much a unit."""

    starts: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray


def fit_coefficients(
    grid: MotionGrid, samples: Samples, volume: Volume, predicted: np.ndarray, matched: np.ndarray, step: float,
    bit_cost: float,
) -> list[np.ndarray]:  # fmt: skip
    """Return each level's coefficients, in units of `step` voxels.

    samples, volume: the finest of the frame and of its reference. predicted, matched: the blocks' vectors with no
    coefficients, and from block matching. bit_cost: the squared luma error that one bit is worth.
    """
    starts = np.append(find_run_starts(samples.keys >> 3 * (BLOCK_BITS - 1)), len(samples.rows))

    def model_blocks(vectors: np.ndarray) -> _Quadratics:
        count = len(vectors)
        quadratics = _Quadratics(np.empty(count), np.empty((count, 3)), np.empty((count, 3, 3)))
        _model_blocks(volume, samples.rows, starts, vectors, quadratics, np.empty((2, 4), np.float32))
        return quadratics

    coefficients = [np.zeros((len(level.vertices), 3), np.int64) for level in grid.levels]
    supports = [_list_supports(level, step) for level in grid.levels]
    vectors, at_match = predicted.copy(), model_blocks(matched)
    for round_index in range(_ROUNDS):
        quadratics = model_blocks(vectors)
        if round_index < _ROUNDS - 1:
            _redirect_to_matches(quadratics, at_match, vectors - matched)
        # The two finest levels join late, so that the coarse ones take all that they can.
        level_count = len(supports) - max(2 - round_index, 0)
        for _ in range(_SWEEPS):
            for level_supports, level_coefficients in zip(supports[:level_count], coefficients):
                _descend(level_supports, quadratics, vectors, bit_cost, level_coefficients)
    return coefficients


def _list_supports(level: GridLevel, step: float) -> _Supports:
    vertices = level.corners.ravel()
    order = np.argsort(vertices.astype(np.min_scalar_type(len(level.vertices))), kind="stable")
    return _Supports(np.append(0, np.bincount(vertices).cumsum()), order >> 3, level.weights.ravel()[order] * step)


def _redirect_to_matches(current: _Quadratics, at_match: _Quadratics, offsets: np.ndarray) -> None:
    """Where the match is better and too far for a gradient to find, replace a block's quadratic by one around it.

    Its depth is the real difference in cost, so a wrong match has little influence. offsets: vectors less matches.
    """
    is_far = np.square(offsets).sum(axis=1) > _JUMP_SQUARED_DISTANCE
    blocks = np.flatnonzero(is_far & (at_match.costs < _JUMP_COST_RATIO * current.costs))
    hessians, offsets = at_match.hessians[blocks], offsets[blocks]
    hessians += 0.15 * np.trace(hessians, axis1=1, axis2=2)[:, None, None] * np.eye(3)
    gradients = np.einsum("bij,bj->bi", hessians, offsets)
    scales = np.minimum((current.costs - at_match.costs)[blocks] / (gradients * offsets).sum(axis=1), 1)
    current.gradients[blocks], current.hessians[blocks] = gradients * scales[:, None], hessians * scales[:, None, None]


@kernel
def _model_blocks(
    volume: Volume, rows: np.ndarray, starts: np.ndarray, vectors: np.ndarray, quadratics: _Quadratics, read: np.ndarray
) -> None:
    """Gauss-Newton terms of the robust luma error and of the distance from the reference's surface."""
    for block in range(len(vectors)):
        x, y, z = float32(vectors[block, 0]), float32(vectors[block, 1]), float32(vectors[block, 2])
        cost = gx = gy = gz = xx = xy = xz = yy = yz = zz = damping = float32(0)
        for row in range(starts[block], starts[block + 1]):
            count = rows[row, 4]
            damping += count * float32(_DAMPING)
            if not read_trilinear(volume, rows[row, 0] + x, rows[row, 1] + y, rows[row, 2] + z, read):
                cost += count * _OUTSIDE_COST
                continue
            luma_error, distance_error = read[0, 0] - rows[row, 3], min(read[1, 0] + _DISTANCE_TOLERANCE, float32(0))
            root = np.sqrt(float32(1) + luma_error * luma_error / _ROBUST_FROM)
            distance_weight = count * _DISTANCE_COST * float32(distance_error < 0)
            cost += count * float32(2) * _ROBUST_FROM * (root - float32(1)) + distance_weight * distance_error**2
            for term, (error, weight) in enumerate(((luma_error, count / root), (distance_error, distance_weight))):
                a, b, c = read[term, 1], read[term, 2], read[term, 3]
                gx, gy, gz = gx + weight * error * a, gy + weight * error * b, gz + weight * error * c
                xx, xy, xz = xx + weight * a * a, xy + weight * a * b, xz + weight * a * c
                yy, yz, zz = yy + weight * b * b, yz + weight * b * c, zz + weight * c * c
        quadratics.costs[block] = cost
        for axis, value in enumerate((gx, gy, gz)):
            quadratics.gradients[block, axis] = value
        for entry, value in enumerate((xx + damping, xy, xz, xy, yy + damping, yz, xz, yz, zz + damping)):
            quadratics.hessians[block, entry // 3, entry % 3] = value


@kernel
def _descend(
    supports: _Supports, quadratics: _Quadratics, vectors: np.ndarray, bit_cost: float, coefficients: np.ndarray
) -> None:
    """Give each vertex in turn its cheapest coefficients, and keep `vectors` and the gradients up to date."""
    starts, blocks, weights = supports
    _, gradients, hessians = quadratics
    ridge = 0.05 * bit_cost
    for vertex in range(len(coefficients)):
        xx = xy = xz = yy = yz = zz = gx = gy = gz = 0.0
        for entry in range(starts[vertex], starts[vertex + 1]):
            block, weight = blocks[entry], weights[entry]
            gradient, hessian, square = gradients[block], hessians[block], weight * weight
            gx, gy, gz = gx + weight * gradient[0], gy + weight * gradient[1], gz + weight * gradient[2]
            xx, xy, xz = xx + square * hessian[0, 0], xy + square * hessian[0, 1], xz + square * hessian[0, 2]
            yy, yz, zz = yy + square * hessian[1, 1], yz + square * hessian[1, 2], zz + square * hessian[2, 2]
        own = coefficients[vertex]
        # From here on, the gradient is that with this vertex at zero.
        gx -= xx * own[0] + xy * own[1] + xz * own[2]
        gy -= xy * own[0] + yy * own[1] + yz * own[2]
        gz -= xz * own[0] + yz * own[1] + zz * own[2]
        is_zero = (own[0] | own[1] | own[2]) == 0
        if is_zero and gx * gx / (xx + ridge) + gy * gy / (yy + ridge) + gz * gz / (zz + ridge) < 3 * bit_cost:
            continue
        lowest = best_x = best_y = best_z = 0.0
        for axes in range(8):  # A mask of the axes that may differ from zero. 0 tries the present values.
            x, y, z = float(own[0] * (axes == 0)), float(own[1] * (axes == 0)), float(own[2] * (axes == 0))
            for _ in range(4 if axes & (axes - 1) else 1):
                x = -(gx + xy * y + xz * z) / (xx + ridge) if axes & 1 else x
                y = -(gy + xy * x + yz * z) / (yy + ridge) if axes & 2 else y
                z = -(gz + xz * x + yz * y) / (zz + ridge) if axes & 4 else z
            x, y, z = np.rint(x), np.rint(y), np.rint(z)
            cost = 2 * (gx * x + gy * y + gz * z + xy * x * y + xz * x * z + yz * y * z)
            cost += xx * x * x + yy * y * y + zz * z * z
            cost += bit_cost * (_VERTEX_BITS + _BITS_PER_ROOT * (np.sqrt(abs(x)) + np.sqrt(abs(y)) + np.sqrt(abs(z))))
            if cost < lowest:
                lowest, best_x, best_y, best_z = cost, x, y, z
        dx, dy, dz = best_x - own[0], best_y - own[1], best_z - own[2]
        if dx or dy or dz:
            own[0], own[1], own[2] = best_x, best_y, best_z
            for entry in range(starts[vertex], starts[vertex + 1]):
                block, weight = blocks[entry], weights[entry]
                for axis, change in enumerate((dx, dy, dz)):
                    row = hessians[block, axis]
                    vectors[block, axis] += weight * change
                    gradients[block, axis] += weight * (row[0] * dx + row[1] * dy + row[2] * dz)
