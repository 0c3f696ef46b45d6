"""What the parts of one benchmark run share: its clouds, and measurements that are made only once."""

import tempfile
import time
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from statistics import median
from typing import Any, cast

import numpy as np

from viewpcgc import codec
from viewpcgc.app.anchors import Curve, get_anchor_rows, get_lossless_rates, get_standard_name
from viewpcgc.app.batch.discovery import discover_sources
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import compare, estimate_normals

MAX_CLOUDS = 20
"""A directory with more holds whole sequences."""
WARM_UP_POINTS = 10_000


class PartSkipped(Exception):
    """A part lacks what it needs. That is no failure."""


@dataclass
class BenchCloud:
    """A test cloud, read when first needed."""

    path: Path

    @cached_property
    def name(self) -> str:
        return get_standard_name(self.path)

    @cached_property
    def cloud(self) -> codec.PointCloud:
        if self.path.suffix.lower() != ".vpc":
            return read_cloud(self.path)
        with annotate_errors(self.path):
            return codec.decode(self.path)

    @property
    def without_properties(self) -> codec.PointCloud:
        """Geometry and colour alone. No other codec's rate includes normals or other properties."""
        return codec.PointCloud(self.cloud.points, self.cloud.colours)

    @cached_property
    def normals(self) -> np.ndarray:
        own = self.cloud.normals
        return estimate_normals(self.cloud.points) if own is None else own


@dataclass(frozen=True)
class RoundTrip:
    """One encoding, written to a file, and the decoding of that file."""

    size: int
    info: codec.FileInfo
    decoded: codec.PointCloud
    encode_s: float
    decode_s: float


@dataclass(frozen=True)
class RatePoint:
    alpha: float
    bytes: int
    view_bytes: int
    bpp: float
    d1_psnr: float
    d2_psnr: float
    point_ratio: float
    encode_s: float
    decode_s: float


def get_curve(points: Sequence[RatePoint], metric: str) -> Curve:
    return [(point.bpp, getattr(point, metric)) for point in points]


def memoise[**P, R](measure: Callable[P, R]) -> Callable[P, R]:
    """Makes a measurement once for each preset and arguments. The first argument is the BenchContext."""

    @wraps(measure)
    def measure_once(*args: P.args, **kwargs: P.kwargs) -> R:
        context = cast(BenchContext, args[0])
        key = measure, repr((context.preset, args[1:], kwargs))
        if key not in context.measurements:
            context.measurements[key] = measure(*args, **kwargs)
        return context.measurements[key]

    return measure_once


@dataclass
class BenchContext:
    """runtime: the model, device and engine. announce: called with each step's name before it starts."""

    clouds: list[BenchCloud]
    scans: list[BenchCloud]
    sequences: dict[str, list[Path]]
    output_directory: Path
    alphas: Sequence[float]
    sizes: Sequence[int]
    repeats: int
    preset: str
    runtime: dict[str, Any]
    announce: Callable[[str], None]
    measurements: dict[tuple[object, str], Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of every encode."""
        return self.runtime | {"preset": self.preset}

    @property
    def reference(self) -> BenchCloud:
        """The cloud that is timed: one that G-PCC was timed on, if there is one."""
        return next((each for each in self.clouds if get_anchor_rows("gpcc_speed", each.name)), self.clouds[0])

    @property
    def reported(self) -> list[BenchCloud]:
        """The clouds for the costlier studies: those that papers report, or else the first."""
        return [each for each in self.clouds if get_anchor_rows("published_rd", each.name)] or self.clouds[:1]

    def run_round_trip(self, source: np.ndarray | codec.PointCloud, **settings: Any) -> RoundTrip:
        return run_round_trip(source, self.runtime, preset=self.preset, **settings)

    @memoise
    def warm_up(self, **settings: Any) -> None:
        """Loads the weights and kernels that these settings use, so that no timing includes that."""
        self.run_round_trip(extract_warm_up_patch(self.reference.cloud.points), **settings)

    @memoise
    def measure_curve(self, test_cloud: BenchCloud, **settings: Any) -> list[RatePoint]:
        """Geometry alone, at each α."""
        with annotate_errors(test_cloud.path):
            return [self._rate_point(test_cloud, alpha, settings) for alpha in self.alphas]

    def measure_seconds(self, work: Callable[[], object]) -> float:
        """The median of several runs."""
        return median(time_call(work)[0] for _ in range(self.repeats))

    def measure_yardstick(self) -> float:
        """What carries G-PCC's recorded times over to this machine."""
        return self.measure_seconds(lambda: zlib.compress(self.reference.cloud.points.astype("<f4").tobytes(), 6))

    def _rate_point(self, test_cloud: BenchCloud, alpha: float, settings: dict[str, Any]) -> RatePoint:
        self.announce(f"{test_cloud.name} at alpha {alpha:g}")
        points = test_cloud.cloud.points
        if not settings:
            self.warm_up(alpha=alpha)
        trip = self.run_round_trip(points, alpha=alpha, **settings)
        quality = compare(points, trip.decoded.points, normals=test_cloud.normals)
        assert quality.d2_psnr is not None
        return RatePoint(
            alpha=alpha,
            bytes=trip.size,
            view_bytes=trip.info.section_bytes["view"],
            bpp=8 * trip.size / len(points),
            d1_psnr=quality.d1_psnr,
            d2_psnr=quality.d2_psnr,
            point_ratio=len(trip.decoded) / len(points),
            encode_s=trip.encode_s,
            decode_s=trip.decode_s,
        )


def run_round_trip(source: np.ndarray | codec.PointCloud, runtime: dict[str, Any], **settings: Any) -> RoundTrip:
    """The times are the API's, from memory to memory."""
    encode_s, data = time_call(lambda: codec.encode(source, **runtime, **settings))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "cloud.vpc")
        path.write_bytes(data)
        size, stored = path.stat().st_size, path.read_bytes()
    decode_s, decoded = time_call(lambda: codec.decode(stored, **runtime))
    return RoundTrip(size, codec.inspect(stored), decoded, encode_s, decode_s)


def extract_warm_up_patch(points: np.ndarray, point_count: int = WARM_UP_POINTS) -> codec.PointCloud:
    """A compact piece with colour. Scattered points would take the path for sparse clouds instead."""
    points = points[: 100 * WARM_UP_POINTS]
    nearest = np.argsort(np.abs(points - points[len(points) // 2]).max(axis=1))[:point_count]
    return codec.PointCloud(points[nearest], np.zeros((len(nearest), 3), np.uint8))


def time_call(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def require_same_points(original: np.ndarray, decoded: np.ndarray) -> None:
    """A lossless rate counts only if the points came back, in any order."""
    if not np.array_equal(original[np.lexsort(original.T)], decoded[np.lexsort(decoded.T)]):
        raise RuntimeError(f"a lossless file of {len(original):,} points decoded to {len(decoded):,} other points")


def find_clouds(paths: Sequence[Path], output: Path, words: Sequence[str] = ()) -> list[BenchCloud]:
    """The clouds whose name has one of `words`. Of whole sequences, only the frames that papers report."""
    clouds: dict[str, BenchCloud] = {}
    for path in paths:
        if not path.exists():
            raise CloudError(f"{path}: no such file or directory")
        # A .vpc file in a directory is taken for an output. One that is named is a test cloud.
        files = [source.path for source in discover_sources([path], output)[0] if not source.is_coded or path.is_file()]
        found = [BenchCloud(file) for file in files]
        found = [cloud for cloud in found if not words or any(word in cloud.name for word in words)]
        if len(found) > MAX_CLOUDS:
            found = [cloud for cloud in found if get_lossless_rates(cloud.name)] or found
        if len({cloud.name for cloud in found}) < len(found):
            for cloud in found:
                if not get_lossless_rates(cloud.name):
                    cloud.name = cloud.path.relative_to(path).as_posix()
        clouds |= {cloud.name: cloud for cloud in found}
    if not clouds:
        names = f" named like {' or '.join(words)}" * bool(words)
        raise CloudError(f"{', '.join(map(str, paths))}: holds no point cloud{names}")
    return list(clouds.values())
