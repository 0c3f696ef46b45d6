"""Point-to-point (D1) and point-to-plane (D2) distortion, as MPEG's pc_error 0.14.2 computes them."""

import math
from dataclasses import dataclass

import numpy as np

from viewpcgc.codec.errors import CloudError, SettingsError
from viewpcgc.codec.metrics.neighbours import (
    DistinctPoints,
    Ties,
    average_by_row,
    compute_squared_distances,
    find_nearest_ties,
    validate_points,
)
from viewpcgc.codec.metrics.normals import fit_normals
from viewpcgc.codec.runtime.threads import map_parallel

_MAX_VOXEL_BITS = 21


@dataclass(frozen=True)
class Comparison:
    """d1_psnr, d2_psnr: in dB, and infinite where there is no error.
    max_error: the largest distance from a point of either cloud to the other cloud.
    errors_a, errors_b: each input point's distance to the other cloud, in the input's order.
    """

    d1_psnr: float
    d2_psnr: float | None
    peak: float
    max_error: float
    errors_a: np.ndarray
    errors_b: np.ndarray


def get_default_peak(points: np.ndarray) -> float:
    """2^bits - 1 for a voxelised cloud, and the longest side of the box for any other."""
    points = validate_points(points)
    if points.min() >= 0 and points.max() < 2**_MAX_VOXEL_BITS and (points == np.rint(points)).all():
        return float(2 ** max(1, int(points.max()).bit_length()) - 1)
    return float(max(np.ptp(values) for values in points.T)) or 1.0


def compute_psnr(peak_energy: float, mean_squared_error: float) -> float:
    return 10 * (math.log10(peak_energy) - math.log10(mean_squared_error)) if mean_squared_error else math.inf


def compare(
    a_points: np.ndarray,
    b_points: np.ndarray,
    *,
    peak: float | None = None,
    normals: np.ndarray | None = None,
    d2: bool = True,
) -> Comparison:
    """Measures B against the original A. `normals` are A's, and are estimated if D2 needs them."""
    if peak is None:
        peak = get_default_peak(a_points)
    if not 1e-150 < peak < 1e150:
        raise SettingsError(f"the peak must be a positive number, not {peak}")
    a, b = map_parallel(DistinctPoints, (a_points, b_points))
    d2_psnr = None
    if d2:
        forward, backward = find_nearest_ties(a, b), find_nearest_ties(b, a)
        squared_a, squared_b = forward.squared, backward.squared
        d2_psnr = compute_psnr(3 * peak**2, _plane_error(a, b, forward, backward, _original_normals(a, normals)))
    else:
        squared_a, squared_b = compute_squared_distances(a, b), compute_squared_distances(b, a)
    return Comparison(
        d1_psnr=compute_psnr(3 * peak**2, max(squared_a.mean(), squared_b.mean())),
        d2_psnr=d2_psnr,
        peak=float(peak),
        max_error=math.sqrt(max(squared_a.max(), squared_b.max())),
        errors_a=np.sqrt(squared_a)[a.rows],
        errors_b=np.sqrt(squared_b)[b.rows],
    )


def _original_normals(a: DistinctPoints, given: np.ndarray | None) -> np.ndarray:
    if given is None:
        return fit_normals(a)
    if np.shape(given) != (len(a.rows), 3):
        raise CloudError(f"the normals must be {len(a.rows)}×3, one for each point, not {np.shape(given)}")
    normals = np.empty((len(a), 3))
    normals[a.rows[::-1]] = given[::-1]
    # Programs write zeros or NaN where they have no normal, and a zero would hide that point's error.
    missing = ~(np.einsum("ij,ij->i", normals, normals) > 0) | ~np.isfinite(normals).all(axis=1)
    if missing.any():
        normals[missing] = fit_normals(a)[missing]
    return normals


def _plane_error(a: DistinctPoints, b: DistinctPoints, forward: Ties, backward: Ties, normals: np.ndarray) -> float:
    normals_b = average_by_row(forward.targets, normals.take(forward.sources, axis=0), len(b))
    unreached = np.bincount(forward.targets, minlength=len(b)) == 0
    pairs = unreached[backward.sources]
    normals_b += average_by_row(backward.sources[pairs], normals[backward.targets[pairs]], len(b))

    def one_way(source: DistinctPoints, target: DistinctPoints, ties: Ties, planes: np.ndarray) -> float:
        heights = np.zeros(len(ties.sources))
        for axis in range(3):
            offsets = source.points[ties.sources, axis] - target.points[ties.targets, axis]
            heights += offsets * planes[ties.targets, axis]
        return float(ties.mean(heights**2).mean())

    return max(map_parallel(lambda side: one_way(*side), [(a, b, forward, normals_b), (b, a, backward, normals)]))
