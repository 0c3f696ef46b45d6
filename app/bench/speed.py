"""Warm times in this process: against G-PCC, by setting, of the metrics, and of the two engines."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from viewpcgc import codec
from viewpcgc.app.anchors import get_anchor_rows
from viewpcgc.app.bench.context import BenchContext, PartSkipped, memoise
from viewpcgc.app.bench.table import DECODE, ENCODE, Record, Table
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import compare
from viewpcgc.codec.settings import ENGINES
from viewpcgc.codec.sparse.morton import to_keys

ASCII_POINTS = 1_000_000
TARGETS = {"half": 0.5, "twice": 2}
"""Size targets, as multiples of the plain encode's size."""
RECOLOUR_ALPHA, FIRST_QUALITY, NEW_QUALITY = 8.5, 40, 50


def run_speed(context: BenchContext) -> Iterator[Table]:
    rows, on_cpu = [], _runs_on_cpu(context)
    for lossless in (False, True):
        fractions = _measure_matmul_fractions(context, lossless) if on_cpu else {}
        rows.append(measure_geometry_times(context, lossless) | fractions)
    yield Table("speed", f"Geometry of {context.reference.name}, warm", rows)


def run_targets(context: BenchContext) -> Iterator[Table]:
    clouds = {"geometry only": codec.PointCloud(context.reference.cloud.points)}
    if context.reference.cloud.colours is not None:
        clouds["with colour"] = context.reference.without_properties
    rows = [{"cloud": name} | row for name, cloud in clouds.items() for row in _target_rows(context, cloud)]
    yield Table("speed_targets", "Size targets, against a plain encode", rows)
    if "with colour" in clouds:
        yield Table("speed_recolour", "A change of colour quality", [_recolour_row(context, clouds["with colour"])])


@memoise
def measure_geometry_times(context: BenchContext, lossless: bool) -> Record:
    """Warm times for the reference cloud's geometry, and their ratios to G-PCC's."""
    case = "warm, lossless geometry" if lossless else "warm, geometry at the default α"
    context.announce(case)
    context.warm_up(lossless=lossless)
    trips = (context.run_round_trip(context.reference.cloud.points, lossless=lossless) for _ in range(context.repeats))
    encode_seconds, decode_seconds = map(median, zip(*((trip.encode_s, trip.decode_s) for trip in trips)))
    row = {"case": case, ENCODE: encode_seconds, DECODE: decode_seconds}
    anchors = {row["setting"] == "lossless": row for row in get_anchor_rows("gpcc_speed", context.reference.name)}
    return row | compare_with_gpcc(row, anchors.get(lossless), context.measure_yardstick())


def run_metrics(context: BenchContext) -> Iterator[Table]:
    points = context.reference.cloud.points
    decoded = context.run_round_trip(points).decoded.points
    compare(points[:100], decoded[:100])
    with tempfile.TemporaryDirectory() as directory:
        path = _write_ascii(Path(directory, "ascii.ply"), np.resize(points, (ASCII_POINTS, 3)))
        work = {
            "D1": lambda: compare(points, decoded, d2=False),
            "D1 and D2, with estimated normals": lambda: compare(points, decoded),
            f"reading {ASCII_POINTS:,} points of ASCII PLY": lambda: read_cloud(path),
        }
        rows = [{"work": name, "seconds": context.measure_seconds(run)} for name, run in work.items()]
    yield Table("metrics", f"Measuring and reading {context.reference.name}", rows)


def run_engines(context: BenchContext) -> Iterator[Table]:
    from viewpcgc.app.bench.engines import time_convolution

    points = context.reference.cloud.points
    step = codec.shared_grid([context.reference.cloud], codec.Settings()).step
    keys = np.unique(to_keys(np.rint((points - points.min(axis=0)) / step)) >> 3)
    try:
        times = {name: median(time_convolution(keys, name) for _ in range(context.repeats)) for name in ENGINES}
    except SettingsError as error:
        raise PartSkipped(str(error)) from error
    rows = [
        {"engine": name, "seconds": time, "ratio to builtin": time / times["builtin"]} for name, time in times.items()
    ]
    yield Table("engines", f"One sparse convolution over {len(keys):,} voxels", rows)


def _runs_on_cpu(context: BenchContext) -> bool:
    from viewpcgc.codec.models.registry import load_model

    return load_model(**context.runtime, points=len(context.reference.cloud)).device == "cpu"


def _target_rows(context: BenchContext, cloud: codec.PointCloud) -> list[Record]:
    def row(case: str, **settings: Any) -> Record:
        context.announce(case)
        encode = partial(codec.encode, cloud, **context.settings, **settings)
        size = len(encode())  # This also loads the kernels.
        return {"case": case, "bytes": size, ENCODE: context.measure_seconds(encode)}

    rows = [plain := row("no setting")]
    for name, multiple in TARGETS.items():
        with suppress(SettingsError):  # Half of a tiny file may be too few bytes.
            rows.append(row(f"a target of {name} that size", size=round(multiple * plain["bytes"])))
    return [each | {"time, ratio to no setting": each[ENCODE] / plain[ENCODE]} for each in rows]


def _recolour_row(context: BenchContext, cloud: codec.PointCloud) -> Record:
    """The colour's own time is what it adds to an encode of the same geometry."""
    context.announce("a change of colour quality")
    geometry = codec.Settings(**context.settings, alpha=RECOLOUR_ALPHA)
    first, new = (replace(geometry, colour_quality=quality) for quality in (FIRST_QUALITY, NEW_QUALITY))
    file = codec.compress(cloud, first)
    whole = context.measure_seconds(lambda: codec.compress(cloud, new))
    own = whole - context.measure_seconds(lambda: codec.compress(codec.PointCloud(cloud.points), geometry))
    change = context.measure_seconds(lambda: file.recoloured(new))
    return {
        "a whole encode, s": whole,
        "the colour's own time, s": own,
        "a change of quality, s": change,
        "ratio to the colour's own time": change / own,
    }


def compute_time_ratios(times: Record, others: Record, name: str) -> Record:
    return {
        f"encode, ratio to {name}": times[ENCODE] / others[ENCODE],
        f"decode, ratio to {name}": times[DECODE] / others[DECODE],
    }


def compare_with_gpcc(times: Record, anchor: dict[str, str] | None, yardstick: float) -> Record:
    """G-PCC's time here is estimated as its time in yardsticks, times the yardstick of this run."""
    if anchor is None:
        return {}
    theirs = {ENCODE: float(anchor["enc_yardsticks"]) * yardstick, DECODE: float(anchor["dec_yardsticks"]) * yardstick}
    return {"against": anchor["codec"], **compute_time_ratios(times, theirs, "G-PCC"), "yardstick, s": yardstick}


def _measure_matmul_fractions(context: BenchContext, lossless: bool) -> Record:
    from viewpcgc.app.bench.engines import measure_matmul_fraction

    encode = partial(codec.encode, context.reference.cloud.points, **context.settings, lossless=lossless)
    decode = partial(codec.decode, encode(), **context.runtime)
    return {
        "matrix products, % of encode": 100 * measure_matmul_fraction(encode),
        "matrix products, % of decode": 100 * measure_matmul_fraction(decode),
    }


def _write_ascii(path: Path, points: np.ndarray) -> Path:
    """As the standard test sets are written: three coordinates and three colour values to a line."""
    properties = [f"float {axis}" for axis in "xyz"] + [f"uchar {name}" for name in ("red", "green", "blue")]
    header = [
        "ply",
        "format ascii 1.0",
        f"element vertex {len(points)}",
        *(f"property {p}" for p in properties),
    ]
    lines = "%g %g %g 128 104 96\n" * len(points) % tuple(points.ravel().tolist())
    path.write_text("\n".join([*header, "end_header", lines]), encoding="ascii")
    return path
