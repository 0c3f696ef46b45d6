"""How time and memory grow with the number of points, on parts of a cloud or on copies of it side by side."""

import math
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from viewpcgc.app.bench.context import WARM_UP_POINTS, BenchContext, run_round_trip
from viewpcgc.app.bench.memory import get_peak_gigabytes
from viewpcgc.app.bench.processes import call_in_subprocess
from viewpcgc.app.bench.speed import compute_time_ratios
from viewpcgc.app.bench.table import BPP, DECODE, ENCODE, PEAK, Record, Table
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.sparse.morton import to_keys

REPEATED_UP_TO = 2_000_000
TIME = "gps_time"


def run_sizes(context: BenchContext) -> Iterator[Table]:
    name, cloud = context.reference.name, context.reference.cloud
    yield Table("sizes", f"Geometry of {name} by size", _rows(context, PointCloud(cloud.points)))
    if cloud.colours is not None:
        coloured = PointCloud(cloud.points, cloud.colours)
        yield Table("sizes_colour", f"Geometry and colour of {name} by size", _rows(context, coloured))
    if surveys := [scan for scan in context.scans if "las" in scan.cloud.metadata]:
        survey = max(surveys, key=lambda scan: _varying_properties(scan.cloud))
        yield Table("sizes_survey", f"The survey {survey.name} by size", _rows(context, survey.cloud))


def resize_cloud(cloud: PointCloud, count: int) -> PointCloud:
    """`count` points of the same density, in the cloud's order: whole copies side by side, then a compact part."""
    whole, rest = divmod(count, len(cloud))
    sides = np.ptp(cloud.points, axis=0)
    keys = to_keys((cloud.points - cloud.points.min(axis=0)) * (1023 / (sides.max() or 1)))
    part = np.sort(np.argsort(keys, kind="stable")[:rest])
    rows = np.concatenate([np.tile(np.arange(len(cloud)), whole), part])
    copies = np.arange(count) // len(cloud)

    across = math.ceil(math.sqrt(copies[-1] + 1))
    places = np.zeros((count, 3))
    if las := cloud.metadata.get("las"):
        # Moved in the file's own integers, as sums of floats would leave its lattice.
        places[:, 1], places[:, 0] = np.divmod(copies, across)
        codes = np.rint((cloud.points - las["offsets"]) / las["scales"])
        points = (codes[rows] + places * (np.ptp(codes, axis=0) + 1)) * las["scales"] + las["offsets"]
    else:
        places[:, 2], places[:, 0] = np.divmod(copies, across)  # These clouds stand along y.
        points = cloud.points[rows] + places * np.ceil(1.05 * sides + 1)

    properties = {name: values[rows] for name, values in cloud.properties.items()}
    if TIME in properties:
        properties[TIME] += copies * math.ceil(np.ptp(cloud.properties[TIME]) + 1)
    return PointCloud(points, None if cloud.colours is None else cloud.colours[rows], properties, cloud.metadata)


def _varying_properties(cloud: PointCloud) -> int:
    return sum(bool((values != values[0]).any()) for values in cloud.properties.values())


def _rows(context: BenchContext, cloud: PointCloud) -> list[Record]:
    rows: list[Record] = []
    with tempfile.TemporaryDirectory() as directory:
        # Through a file, so that the peak memory holds nothing of making or sending the cloud.
        path = Path(directory, "clouds.pickle")
        for count in context.sizes:
            context.announce(f"{count:,} points")
            with path.open("wb") as file:
                pickle.dump(
                    (resize_cloud(cloud, WARM_UP_POINTS), resize_cloud(cloud, count)), file, pickle.HIGHEST_PROTOCOL
                )
            row = call_in_subprocess(
                _row, path, context.runtime, context.preset, context.repeats if count <= REPEATED_UP_TO else 1
            )
            rows.append(row | (compute_time_ratios(row, rows[-1], "the row above") if rows else {}))
    return rows


def _row(path: Path, runtime: dict[str, Any], preset: str, repeats: int) -> Record:
    with path.open("rb") as file:
        warm_up, cloud = pickle.load(file)
    run_round_trip(warm_up, runtime, preset=preset)
    samples = []
    for _ in range(repeats):
        trip = run_round_trip(cloud, runtime, preset=preset)
        samples.append((trip.encode_s, trip.decode_s, 8 * trip.size / len(cloud)))
        del trip
    encode_s, decode_s, bpp = map(median, zip(*samples))
    return {"points": len(cloud), BPP: bpp, PEAK: get_peak_gigabytes(), ENCODE: encode_s, DECODE: decode_s}
