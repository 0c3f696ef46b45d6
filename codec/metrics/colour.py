"""Colour distortion, point by point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.metrics.geometry import compute_psnr
from viewpcgc.codec.metrics.neighbours import DistinctPoints, Ties, find_nearest_ties
from viewpcgc.codec.runtime.threads import map_parallel

LUMA, _U, _V = (0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458)  # BT.709


@dataclass(frozen=True)
class ColourPsnr:
    """In dB, and infinite where there is no error."""

    luma: float
    u: float
    v: float

    @property
    def yuv(self) -> float:
        return (6 * self.luma + self.u + self.v) / 8


def colour_psnr(a: PointCloud, b: PointCloud) -> ColourPsnr:
    """Each BT.709 channel against the mean of the nearest points, in its worse direction, with peak 255."""
    return ColourPsnr(*_compute_psnrs(a, b, [LUMA, _U, _V]))


def luma_psnr(a: PointCloud, b: PointCloud) -> float:
    """The luma of `colour_psnr`, a little sooner."""
    return _compute_psnrs(a, b, [LUMA])[0]


def compute_channel(cloud: PointCloud, weights: tuple[float, float, float]) -> np.ndarray:
    """A weighted sum of red, green and blue, on the scale of 8 bits."""
    if cloud.colours is None:
        raise CloudError(
            f"a PSNR of colour needs two clouds with colour, and the one of {len(cloud):,} points has none"
        )
    values = np.asarray(sum(primary * weight for primary, weight in zip(cloud.colours.T, weights, strict=True)))
    return values * (255 / np.iinfo(cloud.colours.dtype).max)


def compute_channel_psnr(
    clouds: Sequence[PointCloud],
    distinct: Sequence[DistinctPoints],
    forward: Ties,
    backward: Ties,
    weights: tuple[float, float, float],
) -> float:
    """Of the channel that `weights` give. `forward` has the ties from the first cloud to the second."""
    a, b = (
        each.average_duplicates(compute_channel(cloud, weights)) for cloud, each in zip(clouds, distinct, strict=True)
    )
    errors = a - forward.mean(b[forward.targets]), b - backward.mean(a[backward.targets])
    return compute_psnr(255.0**2, max(float(np.mean(np.square(each))) for each in errors))


def _compute_psnrs(a: PointCloud, b: PointCloud, channels: list[tuple[float, float, float]]) -> list[float]:
    distinct = map_parallel(DistinctPoints, (a.points, b.points))
    forward, backward = find_nearest_ties(*distinct), find_nearest_ties(*distinct[::-1])
    return [compute_channel_psnr((a, b), distinct, forward, backward, weights) for weights in channels]
