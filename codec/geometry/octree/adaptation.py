"""Corrections to the octree network's odds, learned from the file as it is coded, in integers.

Scans hold regularities that no training set can teach, or that lie beyond the network's window: lattices, rasters,
scan lines. Far neighbours bias each parent towards one half, and then each child's contexts shift its logit.
"""

import numpy as np

from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT, ONE
from viewpcgc.codec.geometry.octree.half_bias import HalfBias, clamp_logit
from viewpcgc.codec.geometry.octree.logit_shifts import FINE, LogitShifts
from viewpcgc.codec.geometry.octree.nearest import NEAREST, create_root_nearest, inherit_nearest
from viewpcgc.codec.geometry.octree.neighbour_contexts import (
    SUMS,
    classify_spacing,
    find_midpoint_contexts,
    find_offsets,
    find_surface_contexts,
)
from viewpcgc.codec.geometry.octree.plane_contexts import (
    AROUND,
    AXIS_CONTEXTS,
    AXIS_PROJECTIONS,
    COLUMN,
    PLANE,
    PLANE_BIAS,
    PLANES,
    UNCODED_PARENT,
    PlaneCounts,
)
from viewpcgc.codec.runtime.jit import kernel, subkernel

# A child's contexts: its column on each axis; how its parent's planes lean; its node and the points' spacing; the
# network's logit; that logit once biased; the ground plan; and its plane on each axis, which lasts for one level.
_BY_COLUMN, _BY_LEANING, _BY_NODE, _BY_LOGIT, _BY_BIAS, _BY_PLAN, _BY_PLANE, _CONTEXTS = 0, 3, 4, 5, 6, 7, 8, 11
_VALUES = 1 << 13
_LASTING = _BY_PLANE * _VALUES
# Counts of waiting parents and of siblings, and a bias's move in nats, are cut to these.
_MAX_WAITING, _MAX_SIBLINGS, _MAX_MOVE = 3, 3, 7
_COUNT = np.bitwise_count(np.arange(256)).astype(np.int8)


@subkernel
def _bit(mask: int, index: int) -> int:
    return (mask >> index) & 1


@subkernel
def _state(column: int, octant: int) -> int:
    """A child's column is empty for good (0), undecided (1) or taken (2)."""
    return max(2 * _bit(column, octant), min(column // UNCODED_PARENT, 1))


@kernel
def _correct(
    logits: np.ndarray, octant: int, occupancy: np.ndarray, features: np.ndarray, spacing: np.ndarray,
    corrections: np.ndarray, table: np.ndarray, contexts: np.ndarray, used: np.ndarray,
) -> None:  # fmt: skip
    in_x, in_y = octant >> 2, _bit(octant, 1)
    for row in range(len(logits)):
        siblings, raw = occupancy[row], logits[row]
        first = np.int64(siblings == 0)
        biased = clamp_logit(raw + corrections[row, first])
        for axis in range(3):
            column = features[row, COLUMN + axis]
            crowd = 5 * min(max(column // UNCODED_PARENT - 1, 0), _MAX_WAITING) + _COUNT[column & 255] // 2
            shaded = 2 * _bit(column, octant) + _bit(AXIS_PROJECTIONS[siblings & 255, axis], octant)
            value = 16 * crowd + 4 * shaded + min(_COUNT[siblings & 255], _MAX_SIBLINGS)
            contexts[row, _BY_COLUMN + axis] = (_BY_COLUMN + axis) * _VALUES + value
            contexts[row, _BY_PLANE + axis] = _LASTING + 2 * features[row, PLANE + axis] + _bit(octant, 2 - axis)
        contexts[row, _BY_LEANING] = _BY_LEANING * _VALUES + 16 * features[row, PLANE_BIAS] + 2 * octant + first
        contexts[row, _BY_NODE] = _BY_NODE * _VALUES + 256 * spacing[row] + ((1 << octant) | siblings)
        contexts[row, _BY_LOGIT] = _BY_LOGIT * _VALUES + 2 * ((raw + MAX_LOGIT) // LOGIT_STEPS) + first
        move = min(max((biased - raw + LOGIT_STEPS // 2) // LOGIT_STEPS, -_MAX_MOVE), _MAX_MOVE) + _MAX_MOVE
        contexts[row, _BY_BIAS] = _BY_BIAS * _VALUES + 32 * ((biased + MAX_LOGIT) // LOGIT_STEPS) + 16 * first + move
        # The ground plan around the child, seen from above.
        beside_x, beside_y = features[row, AROUND + 1 + 6 * in_x], features[row, AROUND + 3 + 2 * in_y]
        own = features[row, COLUMN + 2] | AXIS_PROJECTIONS[siblings & 255, 2]
        plan = 9 * _state(beside_x, octant ^ 4) + 3 * _state(beside_y, octant ^ 2)
        plan += _state(features[row, AROUND + 6 * in_x + 2 * in_y], octant ^ 6)
        plan = 8 * plan + 4 * _bit(beside_x, octant) + 2 * _bit(beside_y, octant) + _bit(own, octant)
        plan = 4 * plan + 2 * _bit(own, octant ^ 4) + _bit(own, octant ^ 2)
        contexts[row, _BY_PLAN] = _BY_PLAN * _VALUES + 4 * plan + 2 * first + (in_x ^ in_y)
        shift = 0
        for context in range(_CONTEXTS):
            shift += table[contexts[row, context]].shift
        used[row], logits[row] = shift, clamp_logit(biased + (shift + FINE // 2) // FINE)


@kernel
def _bit_gradients(bits: np.ndarray, odds: np.ndarray, gradients: np.ndarray) -> None:
    for row in range(len(bits)):
        chance = np.int64(odds[row] * ONE)
        gradients[row, 0], gradients[row, 1] = bits[row] * ONE - chance, chance * (ONE - chance) // ONE


class Adaptation:
    """What one octree has learned. For a batch of parents: `start`, `correct` and `learn` by octant, `finish`."""

    def __init__(self, sigmoid: np.ndarray) -> None:
        self.half_bias, self.shifts = HalfBias(sigmoid), LogitShifts(_LASTING, 6 * PLANES)
        self.nearest = create_root_nearest()
        self.unsearched: list[np.ndarray] = []

    def skip_level(self, coordinates: np.ndarray) -> None:
        """Its neighbours are found only if a later level needs them."""
        self.unsearched.append(coordinates)

    def start_level(self, coordinates: np.ndarray) -> None:
        for level in [*self.unsearched, coordinates]:
            self.nearest = inherit_nearest(level, self.nearest)
        self.unsearched, self.plane_counts = [], PlaneCounts(coordinates)
        self.half_bias.shifts.start_level()
        self.shifts.start_level()

    def start(self, rows: np.ndarray, first_logits: np.ndarray) -> None:
        """first_logits: (8, N), the network's for each child if it has no earlier sibling."""
        count = len(rows)
        # Rows a power of two apart would share the cache's sets.
        offsets, sums = np.zeros((4, NEAREST, count + 16), np.int32), np.empty((SUMS, count + 16), np.int32)
        axis_contexts = np.empty((count, 3, AXIS_CONTEXTS), np.uint32)
        find_offsets(rows, self.nearest, self.plane_counts.positions, offsets)
        find_midpoint_contexts(offsets, axis_contexts, sums)
        find_surface_contexts(offsets, axis_contexts, sums)
        self.rows, self.features = rows, self.plane_counts.describe(rows, axis_contexts)
        self.spacing = classify_spacing(axis_contexts)
        self.corrections = self.half_bias.predict(first_logits, axis_contexts)
        self.contexts, self.used = np.empty((count, _CONTEXTS), np.uint32), np.empty(count, np.int32)
        self.gradients = np.empty((8, count, 2), np.int32)

    def correct(self, logits: np.ndarray, octant: int, occupancy: np.ndarray) -> None:
        corrections, table = self.corrections[octant], self.shifts.table
        _correct(logits, octant, occupancy, self.features, self.spacing, corrections, table, self.contexts, self.used)

    def learn(self, octant: int, bits: np.ndarray, odds: np.ndarray) -> None:
        _bit_gradients(bits, odds, self.gradients[octant])
        self.shifts.learn(self.contexts, self.used, self.gradients[octant])

    def finish(self, occupancy: np.ndarray) -> None:
        self.half_bias.learn(occupancy, self.gradients)
        self.plane_counts.record(self.rows, self.features, occupancy)
