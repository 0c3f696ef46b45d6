"""Estimates of an operating point's size and error, in a fraction of the time that coding it takes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.encoder.geometry.candidates import Candidate
from viewpcgc.codec.encoder.geometry.coder import GeometryEncoder
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.encoder.rate_control.space import CandidateSpace, OperatingPoint
from viewpcgc.codec.encoder.rate_control.step_schedule import measure_rounding_error
from viewpcgc.codec.grid.spacing import sample_points
from viewpcgc.codec.sparse.octree import compute_occupancy

MIN_SAMPLED_VOXELS = 40_000  # Below this, coding the cloud takes little longer than coding its sample.
_SAMPLE_FRACTION, _MIN_SAMPLE_VOXELS, _MIN_SAMPLE_CELLS = 1 / 16, 12_000, 12
# What a sample's borders add to its lossless and its learned bits, on the training scans.
_LOSSLESS_BIAS, _LEARNED_BIAS = 1.07, 1.18
_PATTERN_COUNTS = np.array([math.comb(8, child_count) for child_count in range(9)])


class RateEstimate(NamedTuple):
    """What coding `point` would give. It holds no streams, so it cannot be written.

    size: the geometry's bytes. patch_fraction: the patches' part of them.
    count_ratio: the output's points over the base's. measure_error: gives D1's mean squared error.
    """

    point: OperatingPoint
    size: float
    patch_fraction: float
    count_ratio: float
    measure_error: Callable[[], float]


class RateEstimator:
    def __init__(self, space: CandidateSpace, min_sampled_voxels: float) -> None:
        self.space, self.plan, self.base, self.min_sampled_voxels = space, space.plan, space.base, min_sampled_voxels
        self._sampled: dict[OperatingPoint, RateEstimate] = {}

    def estimate(self, point: OperatingPoint) -> RateEstimate:
        """Code a sample of a cloud that has over `min_sampled_voxels`, and all of a smaller one."""
        cloud = self.space.voxelise(point)
        if min(len(self.base.keys), len((cloud or self.base).keys)) <= self.min_sampled_voxels:
            return _extrapolate(point, self.space.encode(point), 1.0, 1 / self.base.count)
        if point not in self._sampled:
            source = self._sample_encoder.source
            sample = cloud and VoxelCloud(source, cloud.transform.grid, cloud.transform.coarsening)
            size_factor = count_factor = len(self.plan.source.points) / len(source.points)
            if cloud and sample:
                size_factor = sum_level_bits(cloud.keys)[-1] / sum_level_bits(sample.keys)[-1]
                count_factor = cloud.count / sample.count
            size_factor /= _LEARNED_BIAS if point.rate else _LOSSLESS_BIAS
            coded = self._sample_encoder.encode(sample, point.rate)
            self._sampled[point] = _extrapolate(point, coded, size_factor, count_factor / self.base.count)
        return self._sampled[point]

    def estimate_size(self, point: OperatingPoint) -> RateEstimate:
        """Like `estimate`, but a learned point without patches is coded up to its latents, which gives its size."""
        cloud = self.space.voxelise(point)
        if cloud is None or point.rate is None or self.plan.max_error:
            return self.estimate(point)
        size, count_ratio = self.space.encoder.measure_learned_size(cloud, point.rate), cloud.count / self.base.count
        return RateEstimate(point, size, 0.0, count_ratio, lambda: self.estimate(point).measure_error())

    def estimate_grid_error(self, point: OperatingPoint) -> float:
        """Return about the mean squared error of a losslessly coded grid, without coding it."""
        cloud = self.space.voxelise(point)
        return measure_rounding_error(sample_points(self.plan.source.isotropic.points), cloud.transform) if cloud else 0

    @cached_property
    def base_error(self) -> float:
        return self.estimate_grid_error(OperatingPoint(1.0))

    @cached_property
    def base_size(self) -> float:
        """Of the base's voxels, coded losslessly. A scan's noise and gaps cost far more than a typical mesh does."""
        if self.base.is_dense and self.base.on_grid:
            return self.plan.model.profile.lossless_bits_per_voxel * self.base.count / 8
        return self.estimate(OperatingPoint(1.0)).size

    @cached_property
    def _sample_encoder(self) -> GeometryEncoder:
        """Codes evenly spread octree cells. They are the same at every scale, so estimates differ as real sizes do."""
        keys = self.base.keys
        fraction = max(_SAMPLE_FRACTION, _MIN_SAMPLE_VOXELS / len(keys))
        max_cell_voxels = fraction * len(keys) / _MIN_SAMPLE_CELLS
        level = max((n for n in range(3, 21) if self.base.compute_density(n) <= max_cell_voxels), default=3)
        cells = np.split(keys, np.flatnonzero(np.diff(keys >> 3 * level)) + 1)
        period = max(round(1 / fraction), 1)
        rows = np.concatenate([self.base.find_rows(cell)[0] for cell in cells[period // 2 :: period]])
        plan = replace(self.plan, source=self.plan.source.select_points(rows))
        return GeometryEncoder(plan, self.space.encoder.passes)


def _extrapolate(point: OperatingPoint, coded: Candidate, size_factor: float, count_factor: float) -> RateEstimate:
    size, count_ratio = size_factor * coded.size, count_factor * coded.output_count
    return RateEstimate(point, size, coded.patch_size / coded.size, count_ratio, lambda: coded.squared_error)


def sum_level_bits(keys: np.ndarray) -> np.ndarray:
    """Return the octree's bits down to each level, by the entropy of its child counts and with no other context."""
    bits = [1.0]
    for occupancy in compute_occupancy(keys):
        parent_counts = np.bincount(np.bitwise_count(occupancy), minlength=9)
        bits.append(float(parent_counts @ np.log2(_PATTERN_COUNTS * len(occupancy) / np.maximum(parent_counts, 1))))
    return np.cumsum(bits)
