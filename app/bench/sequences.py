"""Sequence files: against V-PCC, and against ViewPCGC's own all-intra coding."""

import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from viewpcgc import codec
from viewpcgc.app.anchors import VPCC_FRAME_COUNT, Curve, get_sequence_curves
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped, extract_warm_up_patch, memoise, time_call
from viewpcgc.app.bench.plots import save_curves
from viewpcgc.app.bench.rates import OURS
from viewpcgc.app.bench.table import DECODE, ENCODE, Record, Table
from viewpcgc.app.failures import annotate_errors
from viewpcgc.app.sample import generate_sample_cloud
from viewpcgc.codec.files.frames import find_frames
from viewpcgc.codec.metrics import bd_rate, get_default_peak
from viewpcgc.codec.metrics.frame import measure_frame

ALPHAS = (2.0, 3.5, 6.0)
FPS = 30
METRICS = {"luma": "luma_psnr", "D1": "d1_psnr"}
ALL_INTRA = f"{OURS} all-intra"
MAX_ALL_INTRA_POINTS, ALL_INTRA_SAMPLE_COUNT = 10_000_000, 4
"""All-intra frames are independent, so above this many points their means come from evenly spaced frames."""
STILL_POINTS, STILL_FRAME_COUNT = 60_000, 16
DEPTH_NOISE, COLOUR_NOISE = 0.3, 2.0
"""Standard deviations: along z in voxels, and of each 8-bit channel."""


@dataclass(frozen=True)
class SequencePoint:
    """One sequence file. Each value is a mean over its frames."""

    mbps: float
    d1_psnr: float
    luma_psnr: float
    encode_seconds: float
    decode_seconds: float


def run_sequences(context: BenchContext) -> Iterator[Table]:
    """Yields its tables again after each sequence, so that a run that is cut short keeps the finished ones."""
    if not context.sequences:
        raise PartSkipped("it needs --sequences DIR...")
    anchor_rows: list[Record] = []
    gain_rows: list[Record] = []
    point_rows: list[Record] = []
    for remaining, (name, frames) in zip(range(len(context.sequences), -1, -1), _load_sequences(context)):
        intra_frames = frames
        if sum(map(len, frames)) > MAX_ALL_INTRA_POINTS:
            step = max(1, len(frames) // ALL_INTRA_SAMPLE_COUNT)
            intra_frames = frames[step // 2 :: step]
        points = {
            OURS: _measure_curve(context, name, frames),
            ALL_INTRA: _measure_curve(context, name, intra_frames, intra_period=1),
        }
        has_colour = frames[0].colours is not None
        panels = {
            label: {coding: _get_curve(own, metric) for coding, own in points.items()}
            | (
                get_sequence_curves(name, metric, FPS, geometry_only=not has_colour)
                if len(frames) == VPCC_FRAME_COUNT
                else {}
            )
            for label, metric in METRICS.items()
            if has_colour or label == "D1"
        }
        path = context.output_directory / f"sequence_{name.replace(' ', '_')}.png"
        save_curves(path, f"{name}, {len(frames)} frames", panels, f"Mbit/s at {FPS} frames a second")
        anchor_rows += [
            {"sequence": name, "coding": coding, "against": anchor} | _compute_bd_rates(panels, anchor, coding)
            for anchor in panels["D1"]
            if anchor not in points
            for coding in (points if "intra" in anchor else [OURS])
        ]
        gain_rows.append(
            {"sequence": name, "frames": len(frames), "all-intra frames": len(intra_frames)}
            | _compute_bd_rates(panels, ALL_INTRA, OURS)
            | _compute_time_ratios(points[OURS], points[ALL_INTRA])
        )
        point_rows += [
            _format_point(name, coding, alpha, point)
            for coding, own in points.items()
            for alpha, point in zip(ALPHAS, own, strict=True)
        ]
        yield Table("sequences", "Sequence files against V-PCC", anchor_rows, printed=not remaining)
        yield Table("sequences_inter", "Inter prediction against all-intra coding", gain_rows, printed=not remaining)
        yield Table("sequences_curves", "Sequence files at each α, per frame", point_rows, printed=not remaining)


def generate_still_scene(cloud: codec.PointCloud, point_count: int, frame_count: int) -> list[codec.PointCloud]:
    """Frames of a compact part of a voxelised cloud, each with new sensor noise in depth and colour."""
    assert cloud.colours is not None
    rows = np.argsort(np.abs(cloud.points - cloud.points[len(cloud) // 2]).max(axis=1), kind="stable")[:point_count]
    random, frames = np.random.default_rng(0), []
    for _ in range(frame_count):
        points = cloud.points[rows]
        points[:, 2] = np.abs(np.rint(points[:, 2] + random.normal(0, DEPTH_NOISE, len(rows))))
        colours = np.rint(cloud.colours[rows] + random.normal(0, COLOUR_NOISE, (len(rows), 3))).clip(0, 255)
        points, first_rows = np.unique(points, axis=0, return_index=True)
        frames.append(codec.PointCloud(points, colours[first_rows].astype(np.uint8)))
    return frames


def find_sequences(directories: Sequence[Path]) -> dict[str, list[Path]]:
    """The first VPCC_FRAME_COUNT frames of each directory, by the sequence's name."""
    sequences = {}
    for directory in directories:
        paths = find_frames(directory)[0][:VPCC_FRAME_COUNT]
        if len(paths) < 2:
            raise ValueError(f"{directory}: has {len(paths)} frame, and a sequence needs 2 or more")
        subject, is_standard, _ = paths[0].stem.partition("_vox")
        name = subject if is_standard and subject not in sequences else directory.resolve().name
        sequences[str(directory) if name in sequences else name] = paths
    return sequences


def _load_sequences(context: BenchContext) -> Iterator[tuple[str, list[codec.PointCloud]]]:
    for name, paths in context.sequences.items():
        context.announce(f"reading {name}")
        yield name.replace("/", " "), [BenchCloud(path).without_properties for path in paths]
    cloud = context.reference.cloud
    if cloud.colours is None or cloud.colours.dtype != np.uint8:
        cloud = generate_sample_cloud()
    yield "still scene", generate_still_scene(cloud, STILL_POINTS, STILL_FRAME_COUNT)


def _measure_curve(
    context: BenchContext, name: str, frames: Sequence[codec.PointCloud], **settings: Any
) -> list[SequencePoint]:
    peak, points = get_default_peak(frames[0].points), []
    with tempfile.TemporaryDirectory() as directory, annotate_errors(Path(name)):
        path = Path(directory, "sequence.vpc")
        for alpha in ALPHAS:
            context.announce(f"{name}, {len(frames)} frames at alpha {alpha:g}")
            _warm_up(context, alpha)
            encode = partial(codec.encode_sequence, frames, path, fps=FPS, alpha=alpha, **context.settings, **settings)
            encode_seconds, decode_seconds, qualities = time_call(encode)[0], 0.0, []
            with codec.open_sequence(path, **context.runtime) as reader:
                for index, frame in enumerate(frames):
                    seconds, decoded = time_call(partial(reader.read_frame, index))
                    decode_seconds += seconds
                    qualities.append(measure_frame(frame, decoded, peak))
            point = SequencePoint(
                mbps=8e-6 * FPS * path.stat().st_size / len(frames),
                d1_psnr=fmean(quality.d1_psnr for quality in qualities),
                luma_psnr=fmean(quality.luma_psnr or math.nan for quality in qualities),
                encode_seconds=encode_seconds / len(frames),
                decode_seconds=decode_seconds / len(frames),
            )
            points.append(point)
    return points


@memoise
def _warm_up(context: BenchContext, alpha: float) -> None:
    """Loads the weights and kernels of intra and inter frames, so that no timing includes that."""
    with tempfile.TemporaryDirectory() as directory:
        path, patch = Path(directory, "sequence.vpc"), extract_warm_up_patch(context.reference.cloud.points)
        codec.encode_sequence([patch] * 3, path, alpha=alpha, **context.settings)
        with codec.open_sequence(path, **context.runtime) as reader:
            reader.read_frame(1)


def _get_curve(points: Sequence[SequencePoint], metric: str) -> Curve:
    return [(point.mbps, getattr(point, metric)) for point in points]


def _compute_bd_rates(panels: dict[str, dict[str, Curve]], anchor: str, test: str) -> Record:
    """With the width of the PSNR range that each covers, as V-PCC's D1 ends about where ViewPCGC's begins."""
    row: Record = {}
    for label, curves in panels.items():
        psnrs = [[psnr for _, psnr in curves[name]] for name in (anchor, test)]
        percent = 100 * bd_rate(curves[anchor], curves[test])
        row[f"{label} BD-rate, %"] = "no overlap" if math.isnan(percent) else percent
        row[f"{label} overlap, dB"] = max(0.0, min(map(max, psnrs)) - max(map(min, psnrs)))
    return row


def _compute_time_ratios(inter: Sequence[SequencePoint], intra: Sequence[SequencePoint]) -> Record:
    return {
        f"{step} time, ratio to all-intra": fmean(getattr(point, f"{step}_seconds") for point in inter)
        / fmean(getattr(point, f"{step}_seconds") for point in intra)
        for step in ("encode", "decode")
    }


def _format_point(name: str, coding: str, alpha: float, point: SequencePoint) -> Record:
    return {
        "sequence": name,
        "coding": coding,
        "α": alpha,
        "Mbit/s": point.mbps,
        "D1, dB": point.d1_psnr,
        "luma, dB": point.luma_psnr,
        ENCODE: point.encode_seconds,
        DECODE: point.decode_seconds,
    }
