"""The operating points that a plan allows, and the candidates that they give."""

import math
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.container.contents import MAX_COARSENING
from viewpcgc.codec.encoder.geometry.axis_maps import estimate_pitch
from viewpcgc.codec.encoder.geometry.candidates import Candidate
from viewpcgc.codec.encoder.geometry.coder import MAX_COUNT_RATIO, MIN_COUNT_RATIO, GeometryEncoder
from viewpcgc.codec.encoder.plan import EncodePlan
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.grid.native_grid import round_significant
from viewpcgc.codec.grid.spacing import SMALLEST, sample_inliers
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.progress import PassProgress

_MIN_KEPT_RATIO = 0.98  # So that four rounds of coding keep nine tenths of the points.
_EXACT_PITCHES = 3
_MAX_SCALE, _SCALE_RESOLUTION = 4096.0, 0.001


class OperatingPoint(NamedTuple):
    """scale: the voxel size over the base grid's, or 0 for exact points. rate: None codes the voxels losslessly."""

    scale: float
    rate: RatePoint | None = None


class CandidateSpace:
    """Codes one cloud at any operating point. The last few grids and candidates are cached."""

    def __init__(self, plan: EncodePlan, base: VoxelCloud, passes: PassProgress) -> None:
        self.plan, self.base, self.encoder = plan, base, GeometryEncoder(plan, passes)
        self.max_scale = base.compute_max_scale(plan.max_error)
        # Only the odd multiples of a grid's step keep the output on it without a bias.
        self._odd_scales = plan.keeps_grid and base.is_within(plan.max_error)
        self._voxelise = lru_cache(2)(lambda scale: _rescale(base, plan, scale))
        self._encode = lru_cache(3)(self.encoder.encode)

    def encode(self, point: OperatingPoint) -> Candidate:
        return self._encode(self.voxelise(point), point.rate)

    def voxelise(self, point: OperatingPoint) -> VoxelCloud | None:
        """Return the cloud at the point's scale, or at a finer one if the plan needs it. None is for exact points."""
        if point.rate:
            return self._voxelise(point.scale)
        if self._odd_scales:
            return self._voxelise_odd(min(point.scale, self.max_scale + 1))
        scale = min(point.scale, self.max_scale)
        if scale >= 1 or self.plan.settings.sets_step:
            return self._voxelise(max(scale, 1.0))
        cloud = self._voxelise(scale) if scale > self._min_scale else None
        return cloud if cloud and cloud.is_within(self.plan.max_error) else None

    def list_scales(self) -> np.ndarray:
        """Return the scales of the grids that a search may choose from, from coarse to fine."""
        if self._odd_scales:
            return np.arange(self._voxelise_odd(min(_MAX_SCALE, self.max_scale + 1)).transform.coarsening, 0, -2)
        fixed = self.plan.settings.sets_grid or self.plan.keeps_grid
        coarsest = min(_MAX_SCALE, max(self.max_scale, 1 if self.plan.settings.sets_step else SMALLEST))
        finest = min(coarsest, 1 if fixed else max(self._min_scale, _MAX_SCALE**-2))
        return np.geomspace(coarsest, finest, 1 + round(math.log(coarsest / finest) / _SCALE_RESOLUTION))

    def may_prefer_exact(self, candidate: Candidate, is_below_target: bool) -> bool:
        """Return whether exact points may be better than a grid finer than the base's.

        They may be smaller once its step nears the coordinates' own resolution.
        """
        if candidate.rate or not candidate.transform or candidate.transform.step >= self.base.transform.step:
            return False
        inliers = sample_inliers(self.plan.source.isotropic.points)
        pitches = [estimate_pitch(np.diff(np.unique(axis))) for axis in inliers.T]
        return is_below_target or candidate.transform.step <= _EXACT_PITCHES * float(np.median(pitches))

    def allows_count(self, ratio: float) -> bool:
        """Return whether the output may have `ratio` times the base's points."""
        if self.plan.keeps_count:
            return _MIN_KEPT_RATIO <= ratio <= MAX_COUNT_RATIO
        return not self.base.on_grid or MIN_COUNT_RATIO <= ratio <= MAX_COUNT_RATIO

    def _voxelise_odd(self, scale: float) -> VoxelCloud:
        # Cells of side 2**level already leave too few points, so no grid of twice that side needs a trial.
        level = next((n for n in range(1, 12) if not self.allows_count(1 / self.base.compute_density(n))), 20)
        multiple = 2 * math.floor(scale / 2) + 1
        while multiple > 1:
            if multiple < 2 << level:
                cloud = self._voxelise(float(multiple))
                if cloud.is_within(self.plan.max_error) and self.allows_count(cloud.count / self.base.count):
                    return cloud
            multiple = 2 * math.floor(0.4 * (multiple - 1)) + 1
        return self.base

    @cached_property
    def _min_scale(self) -> float:
        """Below this, exact coordinates cost no more than a grid's."""
        resolution = 1024 * math.ulp(float(np.abs(sample_inliers(self.plan.source.isotropic.points)).max()))
        return max(SMALLEST, resolution, self.plan.source.export_error) / self.base.transform.step


def _rescale(base: VoxelCloud, plan: EncodePlan, scale: float) -> VoxelCloud:
    grid = base.transform.grid
    if scale < 1:
        return VoxelCloud(plan.source, replace(grid, step=round_significant(grid.step * scale, 4)))
    coarsening = scale if float(scale).is_integer() else round_significant(scale, 4)
    return base if coarsening == 1 else VoxelCloud(plan.source, grid, min(coarsening, MAX_COARSENING))
