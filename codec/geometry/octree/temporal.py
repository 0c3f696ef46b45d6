"""Corrections to the octree network's logits from the voxels of reference frames, learned as the tile is coded.

It is a logistic regression with a recursive Newton update. Sums run in a fixed order, so every machine agrees.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT, ONE
from viewpcgc.codec.runtime.jit import float32, int64, kernel, subkernel, uint64
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.morton import to_keys

_FEATURES_PER_REFERENCE = 8
_INITIAL_VARIANCE, _VARIANCE_PER_LEVEL = 0.2, 0.02
_MIN_ERROR, _ERROR_CURVATURE = 0.01, 0.05
_MAX_WEIGHT = 64.0


class _LevelEvidence(NamedTuple):
    """Arrays by reference and parent. The last two have an extra zero for a missing neighbour.

    children: (R, N, 8), 0.3 to 1 by the density of a reference in the child, −1 if it is empty, 0 if all 8 are.
    mismatches: the children so far in which a reference differs from this frame.
    inherited: the mismatches of the parent's own parent. agreement: from 1 for no mismatch to −1, or 0 until coded.
    """

    neighbours: np.ndarray
    children: np.ndarray
    mismatches: np.ndarray
    inherited: np.ndarray
    agreement: np.ndarray


class TemporalContext:
    """references: each one's sorted voxel keys, repeats allowed.

    For a batch of parents, call `start`, then `correct` and `learn` for each octant, then `finish`.
    """

    def __init__(self, references: Sequence[np.ndarray], sigmoid: np.ndarray) -> None:
        self._references, self._sigmoid = references, sigmoid
        feature_count = 1 + _FEATURES_PER_REFERENCE * len(references)
        self._weights, self._covariance = np.zeros(feature_count), np.eye(feature_count) * _INITIAL_VARIANCE
        self._parent_keys, self._mismatches = np.zeros(1, np.int64), np.zeros((len(references), 1), np.float32)

    def start_level(self, level: VoxelLevel, height: int) -> None:
        """level: the parents, on the host. height: the levels between their children and single voxels."""
        keys, shape = to_keys(level.coordinates), (len(self._references), len(level))
        counts = np.zeros((*shape, 8), np.float32)
        for reference, own_counts in zip(self._references, counts, strict=True):
            _count_voxels(reference, keys, 3 * height, own_counts)
        inherited = np.pad(self._mismatches[:, np.searchsorted(self._parent_keys, keys >> 3)], ((0, 0), (0, 1)))
        self._parent_keys, self._mismatches = keys, np.zeros(shape, np.float32)
        _convert_counts(counts.reshape(-1, 8), float32(0.25**height))
        self._evidence = _LevelEvidence(level.table, counts, self._mismatches, inherited, np.zeros_like(inherited))
        self._covariance[np.diag_indices(len(self._weights))] += _VARIANCE_PER_LEVEL

    def start(self, rows: np.ndarray) -> None:
        self._rows, self._reliability = rows, np.empty((len(rows), len(self._references), 2))
        self._features, self._logits = np.empty((len(rows), len(self._weights))), np.empty(len(rows), np.int32)
        _measure_reliability(self._evidence, rows, self._reliability)

    def correct(self, logits: np.ndarray, octant: int) -> None:
        self._logits[:] = logits
        _correct(
            self._evidence, self._rows, octant, self._reliability, self._sigmoid, self._weights, self._features, logits
        )

    def learn(self, octant: int, bits: np.ndarray, probabilities: np.ndarray) -> None:
        scratch = np.empty(len(self._weights))
        _learn(
            self._features, self._logits, bits, probabilities, self._sigmoid, self._weights, self._covariance, scratch
        )
        self._mismatches[:, self._rows] += (self._evidence.children[:, self._rows, octant] > 0) != bits

    def finish(self) -> None:
        mismatches = self._mismatches[:, self._rows]
        self._evidence.agreement[:, self._rows] = np.where(mismatches, (1 - mismatches.clip(max=3)) / 2, 1)


@kernel
def _count_voxels(voxels: np.ndarray, parents: np.ndarray, shift: int, counts: np.ndarray) -> None:
    row = 0
    for voxel in voxels:
        child = voxel >> shift
        while row < len(parents) - 1 and parents[row] < child >> 3:
            row += 1
        if parents[row] == child >> 3:
            counts[row, child & 7] += 1


@kernel
def _convert_counts(counts: np.ndarray, density_per_voxel: float) -> None:
    for row in range(len(counts)):
        total = float32(0)
        for octant in range(8):
            total += counts[row, octant]
        for octant in range(8 * (total > 0)):
            density = min(counts[row, octant] * density_per_voxel, float32(1))
            counts[row, octant] = float32(0.3) + float32(0.7) * np.sqrt(density) if density else -1


@kernel
def _measure_reliability(evidence: _LevelEvidence, rows: np.ndarray, reliability: np.ndarray) -> None:
    """For each reference: how well it matched around a parent on the level above, and on this one so far."""
    for index in range(len(rows)):
        for reference in range(len(evidence.children)):
            mismatches = agreement = count = 0.0
            for tap in range(27):
                other = uint64(evidence.neighbours[rows[index], tap])
                mismatches += evidence.inherited[reference, other]
                agreement += evidence.agreement[reference, other]
                count += evidence.agreement[reference, other] != 0
            reliability[index, reference, 0] = 1 / (1 + mismatches / 6)
            reliability[index, reference, 1] = agreement / (count + 1)


@subkernel
def _shift_logit(logit: int, features: np.ndarray, weights: np.ndarray) -> int:
    nats = 0.0
    for feature in range(len(weights)):
        nats += features[feature] * weights[feature]
    return min(max(logit + int64(np.rint(nats * LOGIT_STEPS)), -MAX_LOGIT), MAX_LOGIT)


@kernel
def _correct(
    evidence: _LevelEvidence, rows: np.ndarray, octant: int, reliability: np.ndarray, sigmoid: np.ndarray,
    weights: np.ndarray, features: np.ndarray, logits: np.ndarray,
) -> None:  # fmt: skip
    for index in range(len(rows)):
        row, own, probability = rows[index], features[index], sigmoid[logits[index] + MAX_LOGIT] / ONE
        own[0] = logits[index] / (4 * LOGIT_STEPS)
        for reference in range(len(evidence.children)):
            density, first = np.float64(evidence.children[reference, row, octant]), _FEATURES_PER_REFERENCE * reference
            above, nearby = reliability[index, reference, 0], reliability[index, reference, 1]
            siblings, residual = min(evidence.mismatches[reference, row], 2) / 2, (density > 0) - probability
            own[first + 1], own[first + 2], own[first + 3] = density, density * above, density * nearby
            own[first + 4], own[first + 5], own[first + 6] = density * siblings, residual, residual * above
            own[first + 7], own[first + 8] = residual * nearby, ((density > 0) - 0.5) * above
        logits[index] = _shift_logit(logits[index], own, weights)


@kernel
def _learn(
    features: np.ndarray, logits: np.ndarray, bits: np.ndarray, probabilities: np.ndarray, sigmoid: np.ndarray,
    weights: np.ndarray, covariance: np.ndarray, direction: np.ndarray,
) -> None:  # fmt: skip
    """logits: before correction. probabilities: those that coded `bits`."""
    for index in range(len(bits)):
        if abs(bits[index] - probabilities[index]) < _MIN_ERROR:
            continue
        own = features[index]
        probability = sigmoid[_shift_logit(logits[index], own, weights) + MAX_LOGIT] / ONE
        error, variance = bits[index] - probability, 0.0
        curvature = probability * (1 - probability) + _ERROR_CURVATURE * abs(error)
        for i in range(len(own)):
            direction[i] = 0
        for j in range(len(own)):
            for i in range(len(own)):
                direction[i] += covariance[j, i] * own[j]
        for i in range(len(own)):
            variance += direction[i] * own[i]
        gain = 1 / (1 + curvature * max(variance, 0.0))
        for j in range(len(own)):
            weights[j] = min(max(weights[j] + direction[j] * error * gain, -_MAX_WEIGHT), _MAX_WEIGHT)
            for i in range(len(own)):
                covariance[j, i] -= direction[i] * direction[j] * (curvature * gain)
