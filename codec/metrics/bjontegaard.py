"""The Bjøntegaard delta rate."""

from collections.abc import Iterable, Sequence

import numpy as np

Curve = Iterable[Sequence[float]]


def bd_rate(anchor: Curve, test: Curve) -> float:
    """The mean change in rate at equal PSNR, as a fraction: -0.25 is a quarter fewer bits than the anchor.

    A curve is (bpp, PSNR) pairs in any order; lossless points are ignored. The result is NaN where a
    curve has under two points or the curves share no range of PSNR.
    """
    from scipy.interpolate import PchipInterpolator

    curves = [_log_rate_by_psnr(anchor), _log_rate_by_psnr(test)]
    if any(len(psnr) < 2 for psnr, _ in curves):
        return float("nan")
    low, high = max(psnr[0] for psnr, _ in curves), min(psnr[-1] for psnr, _ in curves)
    if low >= high:
        return float("nan")
    anchor_area, test_area = (PchipInterpolator(*curve).integrate(low, high) for curve in curves)
    return float(np.expm1((test_area - anchor_area) / (high - low)))


def _log_rate_by_psnr(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    points = np.array(sorted((point[0], point[1]) for point in curve), float).reshape(-1, 2)
    rates, psnr = points[np.isfinite(points).all(axis=1) & (points[:, 0] > 0)].T
    psnr, cheapest = np.unique(psnr, return_index=True)
    return psnr, np.log(rates[cheapest])
