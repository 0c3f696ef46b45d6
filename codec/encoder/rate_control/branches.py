"""The branches along which a search moves, with the errors that a typical cloud would have on them."""

from collections.abc import Callable

import numpy as np

from viewpcgc.codec.encoder.rate_control.curve import Branch
from viewpcgc.codec.encoder.rate_control.estimates import RateEstimator, sum_level_bits
from viewpcgc.codec.encoder.rate_control.space import OperatingPoint
from viewpcgc.codec.encoder.rate_control.target import Target
from viewpcgc.codec.models.profiles import StrideProfile
from viewpcgc.codec.networks.viewpcgc import compute_latent_step
from viewpcgc.codec.rate import MAX_QUALITY_INDEX, MIN_ALPHA, RatePoint

_JUMP_FRACTION = 0.4  # Of the rise in rate within a stride.
# In tolerances: for a quality at which the adjacent stride does better, for a coarser grid, and for no network.
_OVERLAP_PENALTY, _COARSENING_PENALTY, _GRID_PENALTY = 0.7, 0.8, 0.95
_COARSER_SCALES = np.geomspace(64, 1, 2000, endpoint=False)
_SIZE_EXPONENT, _ERROR_EXPONENT = -1.8, 1.4  # Of a learned point's scale.


def build_stride_branch(estimator: RateEstimator, target: Target, profile: StrideProfile) -> Branch[OperatingPoint]:
    """Return a stride's lowest quality on coarser grids, where the grid is free, and then all its qualities.

    Latents are integers. So wherever half their step falls below one, many round up at once, and the rate jumps.
    """
    plan, lowest = target.plan, profile.get_rate(MIN_ALPHA)

    def predict(quality: float, scale: float = 1.0) -> float:
        if target.is_psnr:
            squared_error = profile.interpolate(profile.squared_errors, quality) * target.base.transform.step**2
            return target.compare_error((squared_error + estimator.base_error) * scale**_ERROR_EXPONENT)
        ratio = profile.interpolate(profile.bits_per_voxel, quality) / plan.model.profile.lossless_bits_per_voxel
        factor = scale**_SIZE_EXPONENT
        return target.predict(ratio * estimator.base_size * factor, factor, RatePoint(profile.stride, round(quality)))

    qualities = np.arange(lowest.quality, MAX_QUALITY_INDEX + 1)
    half_steps = compute_latent_step(qualities) / 2
    jump_offsets = (np.floor(half_steps) + 0.5 - half_steps) / (half_steps[0] - half_steps[-1])
    positions = qualities - _JUMP_FRACTION * len(qualities) * jump_offsets
    scales = _COARSER_SCALES[: 0 if plan.keeps_grid or plan.max_error else None]
    coarser = _interpolate(lambda level: predict(positions[0], 2**level), np.log2(scales), 7)
    overlaps = (qualities < profile.qualities[0]) | (qualities > profile.qualities[1])

    def get_point(index: int) -> OperatingPoint:
        if index < len(scales):
            return OperatingPoint(scales.item(index), lowest)
        return OperatingPoint(1.0, RatePoint(profile.stride, qualities.item(index - len(scales))))

    penalties = np.append(_COARSENING_PENALTY + np.log2(scales) / 50, _OVERLAP_PENALTY * overlaps)
    coupling = 0.5 if target.is_psnr and not target.base.is_dense else 1.0
    return Branch(get_point, np.append(coarser, _interpolate(predict, positions, 5)), penalties, coupling)


def build_grid_branch(estimator: RateEstimator, target: Target, preferred: bool) -> Branch[OperatingPoint]:
    """Return the losslessly coded grids. Each level below the base's costs three bits a point."""
    base, scales = estimator.base, estimator.space.list_scales()
    bits = sum_level_bits(base.keys)[::-1]
    log_ratios = np.log(bits / bits[0]), -np.log([base.compute_density(level) for level in range(len(bits))])

    def predict(level: float) -> float:
        if target.is_psnr:  # Rounding to a step s has a mean squared error of s² / 4.
            return target.compare_error((base.transform.step * 2**level) ** 2 / 4)
        size_ratio, count_ratio = (np.exp(np.interp(level, np.arange(len(bits)), values)) for values in log_ratios)
        size = estimator.base_size * size_ratio + 3 / 8 * len(target.plan.source.points) * max(-level, 0)
        return target.predict(size * (1 - level / 1000), count_ratio, None)  # It rises even where the levels end.

    priors, penalty = _interpolate(predict, np.log2(scales), 37), -_GRID_PENALTY if preferred else _GRID_PENALTY
    return Branch(lambda index: OperatingPoint(scales.item(index)), priors, penalty)


def _interpolate(function: Callable[[float], float], positions: np.ndarray, knot_count: int) -> np.ndarray:
    if len(positions) == 0:
        return positions
    knots = np.linspace(positions.min(), positions.max(), min(knot_count, len(positions)))
    return np.interp(positions, knots, [function(knot) for knot in knots.tolist()])
