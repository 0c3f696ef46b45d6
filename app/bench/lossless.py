"""Lossless geometry on the standard clouds and on scans' grids. Every rate is checked by decoding."""

from collections.abc import Iterator
from statistics import median

import numpy as np

from viewpcgc.app.anchors import get_lossless_rates, read_anchor_table
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped, memoise, require_same_points
from viewpcgc.app.bench.table import BPP, DECODE, ENCODE, Record, Table, average_known
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.metrics import compare


@memoise
def measure_lossless(context: BenchContext, test_cloud: BenchCloud) -> Record:
    context.announce(test_cloud.name)
    with annotate_errors(test_cloud.path):
        points = test_cloud.cloud.points
        context.warm_up(lossless=True)
        trip = context.run_round_trip(points, lossless=True)
        require_same_points(points, trip.decoded.points)
    sizes = {"points": len(points), "bytes": trip.size, BPP: 8 * trip.size / len(points)}
    return {"cloud": test_cloud.name, **sizes, ENCODE: trip.encode_s, DECODE: trip.decode_s}


def run_lossless(context: BenchContext) -> Iterator[Table]:
    rows = [measure_lossless(context, test_cloud) for test_cloud in context.clouds]
    ratios: dict[str, Record] = {}
    for row in rows:
        for anchor, anchor_bpp in get_lossless_rates(row["cloud"]).items():
            ratios.setdefault(anchor, {})[row["cloud"]] = row[BPP] / anchor_bpp
    yield Table("lossless", "Lossless geometry", rows)
    yield Table(
        "lossless_ratios",
        "Lossless size as a ratio to each anchor's (published, unless marked as measured)",
        [{"codec": anchor, "mean": average_known(row.values()), **row} for anchor, row in ratios.items()],
    )


def run_grids(context: BenchContext) -> Iterator[Table]:
    by_name = {scan.path.name: scan for scan in context.scans}
    rows = [
        _grid_row(context, by_name[row["file"]], row)
        for row in read_anchor_table("gpcc_scans")
        if row["file"] in by_name
    ]
    if not rows:
        raise PartSkipped("it needs --scans DIR, with scans that G-PCC was measured on")
    ratios = [row["ratio to G-PCC"] for row in rows]
    summary = [{"file": "median", "ratio to G-PCC": median(ratios)}, {"file": "worst", "ratio to G-PCC": max(ratios)}]
    yield Table("scan_grids", "Lossless geometry on the scans' grids, against G-PCC (measured)", rows + summary)


def _grid_row(context: BenchContext, scan: BenchCloud, anchor: dict[str, str]) -> Record:
    context.announce(f"{scan.path.name} at {anchor['bits']} bits")
    points, bits = scan.cloud.points, int(anchor["bits"])
    trip = context.run_round_trip(points, lossless=True, bits=bits)
    low, step = points.min(axis=0), np.ptp(points, axis=0).max() / (2**bits - 1)
    with annotate_errors(scan.path):
        if len(trip.decoded) != int(anchor["voxels"]):
            raise RuntimeError(f"{len(trip.decoded):,} voxels at {bits} bits, where G-PCC had {anchor['voxels']}")
        if (error := compare((points - low) / step, (trip.decoded.points - low) / step, d2=False).max_error) > 0.87:
            raise RuntimeError(f"a point moved by {error:.3g} voxels at {bits} bits, over half a voxel's diagonal")
    return {
        "file": scan.path.name,
        "bits": bits,
        "voxels": len(trip.decoded),
        "bytes": trip.size,
        "G-PCC's bytes": int(anchor["bytes"]),
        "ratio to G-PCC": trip.size / int(anchor["bytes"]),
    }
