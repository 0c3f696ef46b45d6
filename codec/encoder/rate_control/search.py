"""The rate search: chooses the operating point for an α, an error bound, a size, a bitrate or a PSNR.

It compares estimates, and codes the best point. It never rejects a point that is both smaller and better.
"""

import math
from dataclasses import replace
from functools import cache, partial

import numpy as np

from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.encoder.attribute_sizes import AttributeSizes
from viewpcgc.codec.encoder.geometry.candidates import Candidate
from viewpcgc.codec.encoder.geometry.las_lattice import encode_on_las_lattice
from viewpcgc.codec.encoder.notes import describe_missed_target
from viewpcgc.codec.encoder.plan import EncodePlan, Mode
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.encoder.rate_control.branches import build_grid_branch, build_stride_branch
from viewpcgc.codec.encoder.rate_control.curve import Branch, search_curve
from viewpcgc.codec.encoder.rate_control.estimates import MIN_SAMPLED_VOXELS, RateEstimate, RateEstimator
from viewpcgc.codec.encoder.rate_control.space import CandidateSpace, OperatingPoint
from viewpcgc.codec.encoder.rate_control.step_schedule import compute_grid_scale, iterate_step_schedule
from viewpcgc.codec.encoder.rate_control.target import RateSample, Target
from viewpcgc.codec.encoder.writer import FileWriter
from viewpcgc.codec.rate import MIN_ALPHA, RatePoint
from viewpcgc.codec.runtime.progress import PassProgress

_SMALL_VOXEL_COUNT, _LARGE_VOXEL_COUNT = 50_000, 150_000  # A large cloud's alternatives are compared on a sample.
_SURFACE_DENSITY = 4.0  # Voxels per cell of side 4, below which a free grid does as well as the network.
_MAX_STRIDE_RATIO = 3.5  # To the widest grid within the bound. A wider stride's bytes are mostly patches.
_MIN_PATCH_FRACTION, _TRIAL_ALPHAS = 0.15, [MIN_ALPHA * 2.56**power for power in range(4)]
_MAX_KEPT_SAMPLES = 3  # Of a large cloud, as each holds its decoded points.
_COLOUR_SLOPE = 1.12  # Colour's bytes rise a little faster with its quality than their estimate does.
_COLOUR_QUALITIES = np.arange(0, 10_001) / 100


class RateSearch:
    """base: the cloud on the plan's grid."""

    def __init__(self, plan: EncodePlan, base: VoxelCloud, passes: PassProgress) -> None:
        self.plan, self.base, self.passes, self.profile = plan, base, passes, plan.model.profile
        self.space = CandidateSpace(plan, base, passes)
        self.estimator = RateEstimator(self.space, MIN_SAMPLED_VOXELS if plan.target else _LARGE_VOXEL_COUNT)

    def select_candidate(self) -> Candidate:
        """Return the geometry for the plan's α or error bound."""
        if self.plan.mode == Mode.MAX_ERROR and self.plan.has_exact_attributes:
            on_lattice = None if self.plan.settings.sets_grid else encode_on_las_lattice(self.space.encoder)
            return on_lattice or self.space.encode(OperatingPoint(self.space.max_scale))
        point = self._select_for_alpha() if self.plan.mode == Mode.ALPHA else self._select_smallest()
        candidate = self.space.encode(point)
        # A sample's patches may keep the point count where the whole cloud's do not.
        breaks_count = candidate.patch_size and not self.space.allows_count(candidate.output_count / self.base.count)
        if breaks_count and len(self.base.keys) > self.estimator.min_sampled_voxels:
            self.estimator = RateEstimator(self.space, math.inf)
            return self.select_candidate()
        return candidate

    def _select_for_alpha(self) -> OperatingPoint:
        plan, base, rate = self.plan, self.base, self.profile.get_rate(self.plan.alpha)
        if not plan.is_learnable or not (plan.keeps_grid or base.compute_density(2) >= _SURFACE_DENSITY):
            if plan.keeps_grid or self.space.max_scale <= compute_grid_scale(plan.alpha):
                return OperatingPoint(compute_grid_scale(plan.alpha))
            *_, step = iterate_step_schedule(plan.source.isotropic.points, base.transform.grid, plan.alpha)
            return OperatingPoint(step.scale)
        if base.is_dense and not plan.max_error:
            return OperatingPoint(1.0, rate)
        if (best := self._select_stride(rate)) is None:
            return OperatingPoint(self.space.max_scale)
        if not plan.max_error and len(base.keys) <= _SMALL_VOXEL_COUNT:
            # A few holes decide a small cloud's error, and a lower α of the same stride may leave fewer.
            lower = {self.profile.get_rate(alpha) for alpha in range(1, math.ceil(plan.alpha))} - {rate}
            points = [best.point, *(OperatingPoint(1.0, other) for other in lower if other.stride == rate.stride)]
            best = min(map(self.estimator.estimate, points), key=lambda other: (other.measure_error(), other.size))
        if base.is_dense and best.patch_fraction <= 0.5:
            return best.point
        return self._find_smaller_grid(best) or best.point

    def _select_stride(self, rate: RatePoint) -> RateEstimate | None:
        """Return `rate`, or a finer stride where that costs less than the patches that it saves."""
        finer = [profile for profile in self.profile.strides if profile.stride < rate.stride]
        rates, best = [rate, *(profile.get_rate(profile.fallback_alpha) for profile in finer)], None
        for rate in [rate for rate in rates if self._allows_stride(rate.stride)] or rates[-1:]:
            estimate = self.estimator.estimate(OperatingPoint(1.0, rate))
            if estimate.patch_fraction and not self.space.allows_count(estimate.count_ratio):
                continue
            if best and estimate.size >= best.size:
                break
            if (best := estimate).patch_fraction <= 0.5:
                break
        return best

    def _select_smallest(self) -> OperatingPoint:
        best = self.estimator.estimate(OperatingPoint(self.space.max_scale))
        for profile in self.profile.strides if self.plan.is_learnable else ():
            last_size, max_alpha = math.inf, profile.alphas[1]
            alphas = [*(alpha for alpha in _TRIAL_ALPHAS if alpha < max_alpha), max_alpha]
            for alpha in alphas if self._allows_stride(profile.stride) else ():
                estimate = self.estimator.estimate(OperatingPoint(1.0, profile.get_rate(alpha)))
                if estimate.size < best.size and self.space.allows_count(estimate.count_ratio):
                    best = estimate
                # A higher α or a finer stride saves only patches.
                if alpha == MIN_ALPHA and estimate.size * (1 - estimate.patch_fraction) >= best.size:
                    return best.point
                if estimate.size >= last_size or estimate.patch_fraction <= _MIN_PATCH_FRACTION:
                    break
                last_size = estimate.size
        return best.point

    def _find_smaller_grid(self, learned: RateEstimate) -> OperatingPoint | None:
        """Return a losslessly coded grid that is smaller and no worse. Under a bound, keeping that is enough."""
        assert learned.point.rate is not None
        squared_error = learned.measure_error()
        scale = 2 * math.sqrt(squared_error) / self.base.transform.step  # A step s has a squared error of s² / 4.
        if scale <= learned.point.scale * learned.point.rate.stride / 4 and not learned.patch_fraction:
            return None  # Two more exact levels cost more than any features.
        if self.plan.keeps_grid:
            scale = max(scale - 1, 1)
        elif self.plan.mode == Mode.ALPHA:
            schedule = iterate_step_schedule(self.plan.source.points, self.base.transform.grid)
            scale = next((step.scale for step in schedule if step.squared_error <= squared_error), 1)
        grid = self.estimator.estimate(OperatingPoint(scale))
        no_worse = self.plan.max_error or self.plan.mode != Mode.ALPHA
        return grid.point if grid.size < learned.size and (no_worse or grid.measure_error() <= squared_error) else None

    def _allows_stride(self, stride: int) -> bool:
        return stride <= _MAX_STRIDE_RATIO * self.space.max_scale

    def solve_target(self) -> FileWriter:
        """Return the file nearest to the plan's size, bitrate or PSNR."""
        plan, quality = self.plan, self.plan.colour.quality if self.plan.colour else None
        allocates = plan.mode != Mode.PSNR and plan.colour is not None and not plan.colour.exact and quality is None
        target = Target(plan, self.base, AttributeSizes(plan, self.base), quality, allocates)
        best = self._solve_geometry(target)
        if allocates:
            best = _solve_colour(target := replace(target, allocates=False), best.writer)
            if abs(best.error) > 1 and best.quality in (0, 100):  # Colour is at its limit, so adjust geometry.
                other = self._solve_geometry(replace(target, quality=best.quality))
                refits_colour = abs(other.error) > 1 and (other.error < 0) == (best.quality == 0)
                best = min(best, _solve_colour(target, other.writer) if refits_colour else other, key=target.get_cost)
            if target.is_capped and best.quality == 100 and best.error < -1:
                best = exact if (exact := target.measure(best.writer)).error <= 1 else best
        if not target.is_psnr:
            best.writer.colour_quality = best.quality
        best.writer.target_met = abs(best.error) <= 1 or plan.mode == Mode.SIZE
        if abs(best.error) > 1:
            best.writer.notes.append(describe_missed_target(plan, best.size, best.writer.candidate))
        return best.writer

    def _solve_geometry(self, target: Target) -> RateSample:
        samples, strides = list[RateSample](), self.profile.strides if self.plan.is_learnable else ()
        learned = [build_stride_branch(self.estimator, target, profile) for profile in strides]
        grid = build_grid_branch(self.estimator, target, preferred=self._prefers_grid(learned))

        def measure(point: OperatingPoint) -> float:
            samples.append(sample := target.measure(FileWriter(self.plan, self.space.encode(point), self.passes)))
            samples.sort(key=target.get_cost)
            del samples[_MAX_KEPT_SAMPLES if len(self.base.keys) > _LARGE_VOXEL_COUNT else len(samples) :]
            return sample.error

        estimate, tolerance = partial(self._estimate_error, target), 0.25 if target.allocates else 1
        max_measured = 20 if len(self.base.keys) <= _SMALL_VOXEL_COUNT else 8
        search_curve([*learned, grid], estimate, measure, target.is_capped, tolerance, max_measured)
        if self.space.may_prefer_exact(samples[0].writer.candidate, samples[0].error < -1):
            measure(OperatingPoint(0.0))
        return target.select_best(samples)

    def _prefers_grid(self, learned: list[Branch[OperatingPoint]]) -> bool:
        """Return whether a grid is smaller than the learned point whose prior meets the target, on a sparse cloud."""
        if not learned or self.base.is_dense:
            return False
        branch = min(learned, key=lambda branch: (abs(branch.priors) + branch.penalties).min())
        point = branch.get_point(int(abs(branch.priors).argmin()))
        return bool(abs(branch.priors).min() <= 1 and self._find_smaller_grid(self.estimator.estimate(point)))

    def _estimate_error(self, target: Target, point: OperatingPoint) -> float | None:
        """Return None where an estimate would not save time, as where a closed surface's prior is accurate enough."""
        if target.is_psnr:
            return None if point.rate else target.compare_error(self.estimator.estimate_grid_error(point))
        if point.rate and target.allocates and self.base.is_dense and self.base.on_grid:
            return None
        estimate = self.estimator.estimate(point) if target.allocates else self.estimator.estimate_size(point)
        return target.predict(estimate.size, estimate.count_ratio, point.rate)


def _solve_colour(target: Target, writer: FileWriter) -> RateSample:
    """Return the file whose colour quality meets `target` beside the writer's geometry."""
    assert writer.colour_encoder is not None
    sizes = len(pack_contents(writer.contents)) + writer.colour_encoder.estimate_sizes(_COLOUR_QUALITIES[::100])
    priors = np.interp(_COLOUR_QUALITIES, _COLOUR_QUALITIES[::100], [*map(target.compare_size, sizes)])
    measure = cache(lambda quality: replace(target, quality=quality).measure(writer))
    branch = Branch(_COLOUR_QUALITIES.item, _COLOUR_SLOPE * priors)
    return measure(search_curve([branch], lambda _: None, lambda quality: measure(quality).error, target.is_capped))
