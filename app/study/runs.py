"""One codec's result on the open cloud: its size, its quality and its points."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.app.study.document import Document, open_document
from viewpcgc.app.study.formatting import compute_unit_scale, format_rate
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.settings import Settings
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.legend import choose_error_scale

if TYPE_CHECKING:
    from viewpcgc.codec.container.info import FileInfo
    from viewpcgc.codec.results import Compressed

OURS = "ViewPCGC"
HISTOGRAM_BINS = 24
SWEEP_ALPHAS = (0.5, 1.0, 2.0, 3.5, 6.0, 10.0)


@dataclass(frozen=True)
class Quality:
    """Each figure is that of the worse direction. The last four take longer, and come later or not at all."""

    d1_psnr: float
    peak: float
    max_error: float
    rms_error: float
    p99_error: float
    d2_psnr: float | None = None
    luma_psnr: float | None = None
    view_psnr: float | None = None
    yuv_psnr: float | None = None


@dataclass(eq=False)
class Run:
    """The figures of one result. They stay on the plot after its points have left the memory.

    Ours has `settings`. Any other has the `path` of its decoded cloud, and one that is only compared has no `codec`.
    Bitrates are over the original's points. `measured` says that the quality is complete.
    `property_size` is the part of `size` that a .vpc file spends on normals and other properties.
    """

    codec: str
    label: str
    quality: Quality
    size: int | None = None
    bpp: float | None = None
    geometry_bpp: float | None = None
    info: FileInfo | None = None
    settings: Settings | None = None
    path: Path | None = None
    device: str = ""
    encode_seconds: float = 0.0
    decode_seconds: float | None = None
    recoloured: bool = False
    measured: bool = False
    geometry_only: bool = False
    property_size: int = 0

    @property
    def values(self) -> dict[str, float]:
        """The rates and metrics that codecs are compared by, under their CSV column.

        The rates exclude `property_size`, because no metric measures normals or other properties.
        """
        size, bpp = self.size, self.bpp
        if size and bpp and self.property_size:
            size, bpp = size - self.property_size, bpp * (size - self.property_size) / size
        values = {"bytes": size, "bpp": bpp, "geometry_bpp": self.geometry_bpp} | vars(self.quality)
        return {name: value for name, value in values.items() if value is not None}

    @property
    def name(self) -> str:
        return f"{self.codec}, {self.label}" if self.codec else self.label


@dataclass(eq=False)
class RunResult:
    """A run with its points. `original` and `layer` each have their errors against the other.

    histogram: both clouds' errors, in equal bins up to `error_top`.
    """

    run: Run
    cloud: PointCloud
    original: Layer
    layer: Layer
    error_top: float
    histogram: tuple[int, ...]
    compressed: Compressed | None = None
    view: np.ndarray | None = None
    colour_error_top: float = 1.0

    @property
    def has_colour(self) -> bool:
        return self.original.colours is not None and self.layer.colours is not None


@dataclass(frozen=True)
class CodecOutput:
    """Another codec's decoded cloud, with the bytes of its file and of the geometry in it, where they are known."""

    codec: str
    path: Path
    size: int | None = None
    geometry_size: int | None = None


def compress_document(
    subject: Document, settings: Settings, progress: Progress, like: RunResult | None = None
) -> RunResult:
    """`like` is a result that differs only in colour, and lends its geometry."""
    from viewpcgc.codec import compress

    start = time.perf_counter()
    work = scale_progress(progress, 0, 0.8)
    recoloured = like.compressed.recoloured(settings, work) if like and like.compressed else None
    compressed = recoloured or compress(subject.cloud, settings, work)
    seconds = time.perf_counter() - start
    progress(0.8)
    outcome = build_run_result(subject, compressed, settings, like)
    outcome.run.encode_seconds, outcome.run.recoloured = seconds, recoloured is not None
    return outcome


def build_run_result(
    subject: Document, compressed: Compressed, settings: Settings | None = None, like: RunResult | None = None
) -> RunResult:
    info, decoded = compressed.info, compressed.decoded
    layer = subject.build_layer(decoded, related=True)
    if like and np.array_equal(like.cloud.points, decoded.points):
        run = Run(OURS, "", replace(like.run.quality, luma_psnr=None, yuv_psnr=None, view_psnr=None))
        original, layer = replace(like.original, colour_errors=None), replace(layer, errors=like.layer.errors)
        outcome = replace(like, run=run, cloud=decoded, original=original, layer=layer)
    else:
        label_scale = compute_unit_scale(subject.get_unit_name(settings.units), settings.typed_unit) if settings else 1
        outcome = compare_with_original(subject, OURS, decoded, layer, label_scale)
    sizes = info.size, info.bpp, info.geometry_bpp
    label = format_rate(info, settings)
    run = Run(OURS, label, outcome.run.quality, *sizes, info, settings, device=compressed.device)
    _set_rate_scope(run, decoded)
    return replace(outcome, run=run, compressed=compressed, view=compressed.decoded_view)


def open_codec_output(
    subject: Document, entry: CodecOutput, runtime: Mapping[str, Any], progress: Progress
) -> RunResult:
    other = open_document(entry.path, runtime, scale_progress(progress, 0, 0.6))
    progress(0.6)
    size, geometry_size = entry.size, entry.geometry_size
    if other.info:
        size, geometry_size = other.info.size, round(other.info.geometry_bpp * other.info.points / 8)
    elif geometry_size is None and _is_geometry_only(other.cloud):
        geometry_size = size
    same_axes = np.array_equal(other.axis_scale, subject.axis_scale)
    layer = other.layer if same_axes else subject.build_layer(other.cloud, related=False)
    outcome = compare_with_original(subject, entry.codec, other.cloud, layer)
    bpp, geometry_bpp = (part and 8 * part / len(subject.cloud) for part in (size, geometry_size))
    run = Run(entry.codec, other.name, outcome.run.quality, size, bpp, geometry_bpp, other.info, path=entry.path)
    _set_rate_scope(run, other.cloud)
    return replace(outcome, run=run, view=other.view)


def complete_metrics(subject: Document, outcome: RunResult, progress: Progress) -> RunResult:
    """Adds D2, and luma, YUV and view PSNR where both clouds have colour."""
    from viewpcgc.codec.metrics import colour_psnr, compare, view_psnr

    run = outcome.run
    pair = (
        PointCloud(subject.layer.points, subject.cloud.colours),
        PointCloud(outcome.layer.points, outcome.cloud.colours),
    )
    if run.quality.max_error == 0:
        run.quality = replace(run.quality, d2_psnr=math.inf)
    elif run.quality.d2_psnr is None:
        normals = subject.normals
        progress(0.3)
        run.quality = replace(run.quality, d2_psnr=compare(pair[0].points, pair[1].points, normals=normals).d2_psnr)
    if outcome.has_colour and run.quality.luma_psnr is None:
        progress(0.6)
        colour = colour_psnr(*pair)
        run.quality = replace(run.quality, luma_psnr=colour.luma, yuv_psnr=colour.yuv)
    if outcome.has_colour and run.quality.view_psnr is None:
        progress(0.85)
        exact = run.quality.max_error == 0 and run.quality.luma_psnr == math.inf
        run.quality = replace(run.quality, view_psnr=math.inf if exact else view_psnr(*pair))
    run.measured = True
    return outcome


def find_colour_errors(outcome: RunResult, progress: Progress) -> None:
    """Each point's RMS difference in red, green and blue from the mean of its nearest points in the other cloud."""
    from viewpcgc.codec.metrics.neighbours import DistinctPoints, find_nearest_ties, map_parallel

    if not outcome.has_colour or outcome.layer.colour_errors is not None:
        return
    layers = outcome.original, outcome.layer
    clouds = map_parallel(DistinctPoints, [layer.points for layer in layers])
    colours = [cloud.average_duplicates(np.asarray(layer.colours)) for cloud, layer in zip(clouds, layers, strict=True)]
    errors = []
    for own, other in ((0, 1), (1, 0)):
        progress((1 + own) / 3)
        ties = find_nearest_ties(clouds[own], clouds[other])
        squared = np.square(colours[own] - ties.mean(colours[other][ties.targets])).mean(axis=1)
        errors.append(np.sqrt(squared, dtype=np.float32)[clouds[own].rows])
    outcome.colour_error_top = choose_error_scale(*errors)
    outcome.original, outcome.layer = (replace(layer, colour_errors=each) for layer, each in zip(layers, errors))


def _set_rate_scope(run: Run, decoded: PointCloud) -> None:
    """Record what `run.values` counts. Only a .vpc file states the size of its properties."""
    if run.info:
        run.property_size, run.geometry_only = run.info.section_bytes["properties"], decoded.colours is None
    else:
        run.geometry_only = _is_geometry_only(decoded)


def _is_geometry_only(cloud: PointCloud) -> bool:
    return cloud.colours is None and not cloud.measurement_names


def compare_with_original(
    subject: Document, codec: str, cloud: PointCloud, layer: Layer, label_scale: float = 1
) -> RunResult:
    from viewpcgc.codec.metrics import compare

    found = compare(subject.layer.points, layer.points, d2=False)
    errors = found.errors_a, found.errors_b
    rms = max(math.sqrt(np.mean(np.square(each))) for each in errors)
    p99 = max(float(np.quantile(each, 0.99)) for each in errors)
    run, top = (
        Run(codec, "", Quality(found.d1_psnr, found.peak, found.max_error, rms, p99)),
        choose_error_scale(*errors, label_scale=label_scale),
    )
    counts = np.sum([np.histogram(np.minimum(each, top), HISTOGRAM_BINS, (0, top))[0] for each in errors], axis=0)
    original = subject.layer.with_errors(found.errors_a)
    return RunResult(run, cloud, original, layer.with_errors(found.errors_b), top, tuple(counts.tolist()))
