"""Raw scans with all their properties: lossless files, defaults, and error bounds."""

import io
import math
from collections.abc import Iterator

import numpy as np

from viewpcgc import codec
from viewpcgc.app.bench.context import BenchCloud, BenchContext, PartSkipped, require_same_points
from viewpcgc.app.bench.table import DECODE, ENCODE, Record, Table
from viewpcgc.app.failures import annotate_errors
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.metrics import compare
from viewpcgc.codec.metrics.neighbours import sample_neighbour_distances

SURVEY_ERROR_METRES = 0.02
SURVEY_PROPERTIES = ("classification", "intensity")


def run_scans(context: BenchContext) -> Iterator[Table]:
    if not context.scans:
        raise PartSkipped("it needs --scans DIR")
    scan_rows, property_rows, bound_rows, survey_rows = [], [], [], []
    for scan in context.scans:
        context.announce(scan.path.name)
        with annotate_errors(scan.path):
            scan_row, info = _measure_scan(context, scan)
            scan_rows.append(scan_row)
            if varying := _list_varying_properties(scan.cloud):
                bpp = 8 * info.section_bytes["properties"] / len(scan.cloud)
                property_rows.append(
                    {"scan": scan.name, "properties that vary": ", ".join(varying), "bits per point": bpp}
                )
            if "las" in scan.cloud.metadata:
                survey_rows.append(_compare_with_laz(context, scan))
            elif not scan.cloud.measurement_names:
                bound_rows.append(_measure_default_bound(context, scan))
    yield Table("scans", "Scans, beside their source's size", scan_rows)
    yield Table("scan_properties", "The properties' part of a lossless file", property_rows)
    yield Table("scan_bounds", "Geometry with the default error bound, and without it", bound_rows)
    yield Table("scan_surveys", f"Surveys within {100 * SURVEY_ERROR_METRES:g} cm, against LAZ", survey_rows)


def _measure_scan(context: BenchContext, scan: BenchCloud) -> tuple[Record, codec.FileInfo]:
    """The scan's row, and the description of its lossless file."""
    cloud, source_bytes = scan.cloud, scan.path.stat().st_size
    default = context.run_round_trip(cloud)
    if not default.info.lossless:
        context.run_round_trip(cloud, lossless=True)  # Each kind of scan loads kernels of its own.
    exact = context.run_round_trip(cloud, lossless=True)
    require_same_points(cloud.points, exact.decoded.points)
    row = {
        "file": scan.path.name,
        "points": len(cloud),
        "source, bytes": source_bytes,
        "lossless, bytes": exact.size,
        "lossless, ratio to the source": exact.size / source_bytes,
        f"lossless {ENCODE}": exact.encode_s,
        f"lossless {DECODE}": exact.decode_s,
        "no setting, mode": default.info.mode,
        "no setting, bytes": default.size,
    }
    return row, exact.info


def _list_varying_properties(cloud: codec.PointCloud) -> list[str]:
    return [name for name in cloud.measurement_names if (cloud.properties[name] != cloud.properties[name][0]).any()]


def _measure_default_bound(context: BenchContext, scan: BenchCloud) -> Record:
    spacing = float(np.median(sample_neighbour_distances(scan.cloud.points)))
    row: Record = {"scan": scan.name}
    for label, alpha in (("no setting", None), ("α = 3", 3.0)):
        trip = context.run_round_trip(scan.cloud, geometry_only=True, alpha=alpha)
        max_error = compare(scan.cloud.points, trip.decoded.points, d2=False).max_error
        row |= {f"{label}, bytes": trip.size, f"{label}, largest error in spacings": max_error / spacing}
    return row


def _compare_with_laz(context: BenchContext, scan: BenchCloud) -> Record:
    """The LAZ file has the same properties, in the source's order, at the coarsest scale that keeps the bound."""
    import laspy

    cloud, units = scan.cloud, get_units(scan.cloud.metadata)
    bound = SURVEY_ERROR_METRES / (units.vertical.metres if units else 1)
    trip = context.run_round_trip(cloud, max_error=bound, keep=SURVEY_PROPERTIES)
    if (max_error := compare(cloud.points, trip.decoded.points, d2=False).max_error) > bound:
        raise RuntimeError(f"a point moved by {max_error:g}, and the bound is {bound:g}")
    header = laspy.LasHeader(point_format=0)
    header.scales, header.offsets = np.full(3, 2 * bound / math.sqrt(3)), cloud.points.min(axis=0)
    las, laz = laspy.LasData(header), io.BytesIO()
    las.x, las.y, las.z = cloud.points.T
    las.classification, las.intensity = cloud.properties["classification"] & 31, cloud.properties["intensity"]
    las.write(laz, do_compress=True)
    laz_bytes = len(laz.getvalue())
    counts = {"points": len(cloud), "decoded points": len(trip.decoded)}
    return {"scan": scan.name, **counts, "bytes": trip.size, "LAZ, bytes": laz_bytes, "ratio": trip.size / laz_bytes}
