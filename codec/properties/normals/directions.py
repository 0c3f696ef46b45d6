"""Closed-loop predictive coding of unit vectors. One kernel both encodes and decodes.

A direction is projected stereographically onto the plane tangent to its prediction, and rounded to a square lattice.
The projection never shrinks a distance to less than half its angle, which bounds the error on the whole hemisphere.
"""

import math

import numpy as np

from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.binary import DECODING, code_flag, code_signed
from viewpcgc.codec.properties.normals.surface import NEIGHBOUR_COUNT, Surface
from viewpcgc.codec.runtime.jit import int64, kernel, subkernel

WEIGHT_UNIT = 8
_RADIANS_PER_DEGREE = 0.01744
"""Rounded down, which leaves a margin for the float32 output."""
_ACTIVITY_CLASSES, _DISAGREEMENT_CLASSES, _FIRST_INDEX_CLASSES = 12, 6, 3
_FLIP, _NONZERO = np.arange(2)


def code_directions(
    coder: binary.BinaryCoder, surface: Surface, max_angle: float, weights: tuple[int, int], directions: np.ndarray
) -> None:
    """Write or read (N, 3) float64 unit `directions`, and replace them with their reconstructions.

    max_angle: in degrees. weights: of the surface's gradient and of its normal in the prediction, in 1 / WEIGHT_UNIT.
    """
    context_count = _ACTIVITY_CLASSES * _DISAGREEMENT_CLASSES
    flags, models = (
        binary.create_models(context_count),
        binary.create_models(context_count * (1 + _FIRST_INDEX_CLASSES)),
    )
    gradient_weight, surface_weight = (weight / WEIGHT_UNIT for weight in weights)
    magnitudes = np.zeros(len(directions), np.int32)
    angle = max_angle * _RADIANS_PER_DEGREE
    _code_directions(*coder, flags, models, *surface, angle, gradient_weight, surface_weight, magnitudes, directions)


@subkernel
def _classify(value: float, class_count: int) -> int:
    """0 below 1, then one class for each doubling."""
    index = 0
    while value >= 1 and index < class_count - 1:
        value, index = value / 2, index + 1
    return index


@kernel
def _code_directions(
    state: np.ndarray, stream: np.ndarray, flags: np.ndarray, models: np.ndarray, fitted: np.ndarray,
    neighbours: np.ndarray, angle: float, gradient_weight: float, surface_weight: float, magnitudes: np.ndarray,
    directions: np.ndarray,
) -> None:  # fmt: skip
    step = angle * math.sqrt(0.5)
    for row in range(len(directions)):
        gx, gy, gz = np.float64(fitted[row, 0]), np.float64(fitted[row, 1]), np.float64(fitted[row, 2])
        ax, ay, az = gx, gy, gz  # All signs are aligned with this vector, as normals may be unoriented.
        nearest = neighbours[row, 0]
        if nearest >= 0:
            ax, ay, az = directions[nearest, 0], directions[nearest, 1], directions[nearest, 2]
        if gx * ax + gy * ay + gz * az < 0:
            gx, gy, gz = -gx, -gy, -gz
        # Sums over the neighbours of their decoded (m) and fitted (f) normals.
        mx = my = mz = fx = fy = fz = count = vote = 0.0
        activity = 0
        for rank in range(NEIGHBOUR_COUNT):
            other = neighbours[row, rank]
            if other < 0:
                break
            x, y, z = directions[other, 0], directions[other, 1], directions[other, 2]
            sign = 1.0 if x * ax + y * ay + z * az >= 0 else -1.0
            mx, my, mz, count, vote = mx + sign * x, my + sign * y, mz + sign * z, count + 1, vote + sign
            x, y, z = np.float64(fitted[other, 0]), np.float64(fitted[other, 1]), np.float64(fitted[other, 2])
            sign = 1.0 if x * gx + y * gy + z * gz >= 0 else -1.0
            fx, fy, fz = fx + sign * x, fy + sign * y, fz + sign * z
            activity += magnitudes[other]
        px, py, pz, spread, disagreement = gx, gy, gz, 1.0, 0.0
        if count:
            mx, my, mz, fx, fy, fz = mx / count, my / count, mz / count, fx / count, fy / count, fz / count
            px = mx + gradient_weight * (gx - fx) + surface_weight * (gx - mx)
            py = my + gradient_weight * (gy - fy) + surface_weight * (gy - my)
            pz = mz + gradient_weight * (gz - fz) + surface_weight * (gz - mz)
            spread = max(1 - (mx * mx + my * my + mz * mz), 0.0)
            disagreement = (gx - mx) * (gx - mx) + (gy - my) * (gy - my) + (gz - mz) * (gz - mz)
            activity = activity * NEIGHBOUR_COUNT // int64(count)
        length = math.sqrt(px * px + py * py + pz * pz)
        if length < 1e-3:
            px, py, pz, length = gx, gy, gz, math.sqrt(gx * gx + gy * gy + gz * gz)
        px, py, pz = px / length, py / length, pz / length
        activity_class = _classify((2 * spread / (angle * angle) + 0.25 * activity) * 4, _ACTIVITY_CLASSES)
        context = activity_class * _DISAGREEMENT_CLASSES + _classify(
            2 * math.sqrt(disagreement) / angle, _DISAGREEMENT_CLASSES
        )

        x, y, z = directions[row, 0], directions[row, 1], directions[row, 2]
        flip_model = flags[int64(count - vote) // 2 * _ACTIVITY_CLASSES + activity_class]
        if code_flag(state, stream, flip_model, _FLIP, x * px + y * py + z * pz < 0):
            px, py, pz = -px, -py, -pz
        # An orthonormal basis (s, t) of the tangent plane.
        sign = 1.0 if pz >= 0 else -1.0
        factor = -1 / (sign + pz)
        cross = px * py * factor
        sx, sy, sz = 1 + sign * px * px * factor, sign * cross, -sign * px
        tx, ty, tz = cross, sign + py * py * factor, -py
        first = second = int64(0)
        if not state[DECODING]:
            scale = 1 / (step * (1 + x * px + y * py + z * pz))
            u, v = (x * sx + y * sy + z * sz) * scale, (x * tx + y * ty + z * tz) * scale
            if u * u + v * v > 0.5:  # The zero cell is the whole disc of the error bound.
                first, second = int64(np.rint(u)), int64(np.rint(v))
        shift = max(activity_class // 2 - 3, 0)
        if code_flag(state, stream, flags[context], _NONZERO, (first | second) != 0):
            context *= 1 + _FIRST_INDEX_CLASSES
            first = code_signed(state, stream, models[context], shift, first)
            context += 1 + min(abs(first), _FIRST_INDEX_CLASSES - 1)
            second = code_signed(state, stream, models[context], shift, second)
        magnitudes[row] = min(abs(first), 1 << 10) ** 2 + min(abs(second), 1 << 10) ** 2
        u, v = first * step, second * step
        squared = u * u + v * v
        u, v, w = 2 * u / (1 + squared), 2 * v / (1 + squared), (1 - squared) / (1 + squared)
        directions[row, 0] = u * sx + v * tx + w * px
        directions[row, 1] = u * sy + v * ty + w * py
        directions[row, 2] = u * sz + v * tz + w * pz
