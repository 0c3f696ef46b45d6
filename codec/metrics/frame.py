"""D1 and luma PSNR from one neighbour search, for measuring every frame of a sequence."""

from dataclasses import dataclass

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.metrics.colour import LUMA, compute_channel_psnr
from viewpcgc.codec.metrics.geometry import compute_psnr
from viewpcgc.codec.metrics.neighbours import DistinctPoints, find_nearest_ties
from viewpcgc.codec.runtime.threads import map_parallel


@dataclass(frozen=True)
class FrameQuality:
    """In dB, equal to those of `compare` and `luma_psnr`. Luma needs colour in both clouds."""

    d1_psnr: float
    luma_psnr: float | None


def measure_frame(original: PointCloud, decoded: PointCloud, peak: float) -> FrameQuality:
    a, b = map_parallel(DistinctPoints, (original.points, decoded.points))
    forward, backward = find_nearest_ties(a, b), find_nearest_ties(b, a)
    d1_psnr = compute_psnr(3 * peak**2, max(forward.squared.mean(), backward.squared.mean()))
    if original.colours is None or decoded.colours is None:
        return FrameQuality(d1_psnr, None)
    return FrameQuality(d1_psnr, compute_channel_psnr((original, decoded), (a, b), forward, backward, LUMA))
