"""LAS and LAZ. A cloud that came from LAS gets its header back; any other gets the scale that it needs."""

import struct
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

import laspy
import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.crs import LAS_CRS_USER, UNITS_ONLY_CRS_NAME, WKT_RECORD, get_explicit_crs
from viewpcgc.codec.files.crs_units import convert_crs_units, get_units, get_wkt_unit_name
from viewpcgc.codec.files.las import laz
from viewpcgc.codec.files.las.fields import PointLayout, build_point_layout
from viewpcgc.codec.files.las.header import (
    COMPRESSED,
    LASZIP,
    STANDARD_GPS_TIME,
    WAVEFORMS_ID,
    LasHeader,
    Record,
    create_record,
    restore_header,
    serialise_record,
)
from viewpcgc.codec.files.metadata import describe_unwritten_metadata

_BLOCK_POINTS = 800_000  # 16 LAZ chunks, which are compressed in parallel.
_SECONDS_PER_WEEK = 604_800
_LARGEST_INTEGER = 2**31 - 1


def write(stream: BinaryIO, cloud: PointCloud, suffix: str) -> list[str]:
    """From start to end without seeking, so that the stream may be a pipe."""
    las, left_out = cloud.metadata.get("las", {}), list[str]()
    try:
        layout = build_point_layout(cloud, left_out)
        header = restore_header(las, layout.point_format.id)
        scales, offsets = _choose_lattice(cloud.points, las)
        _describe_points(header, cloud.points, layout, scales, offsets)
        _describe_times(header, layout.standard.get("gps_time"), is_from_las=bool(las))
        records = _collect_records(cloud.metadata, layout, left_out)
        blocks: Iterable[Any] = _pack_point_blocks(cloud.points, layout, scales, offsets)
        points_size = len(cloud) * header["point_size"]
        if suffix == ".laz":
            method, compressed = laz.compress_points(
                blocks, layout.point_format.id, header["point_size"], layout.extra_bytes
            )
            records["vlrs"].append(create_record(LASZIP, method, "http://laszip.org"))
            header.set(point_format=layout.point_format.id | COMPRESSED)
            points_size = len(compressed)
        before, after = _serialise_header_and_records(header, records, las, points_size)
    except CloudError:
        raise
    except (laspy.LaspyException, ValueError, TypeError, LookupError, OverflowError, struct.error) as error:
        raise CloudError(f"the cloud does not fit a LAS header: {error}") from error

    stream.write(before)
    stream.writelines([laz.shift_chunk_table_offset(compressed, len(before))] if suffix == ".laz" else blocks)
    stream.write(after)
    if error_size := _measure_rounding_error(cloud.points, scales, offsets):
        left_out.append(f"precision finer than the LAS scale: coordinates moved by up to {error_size:.3g}")
    return left_out


def _collect_records(metadata: dict[str, Any], layout: PointLayout, left_out: list[str]) -> dict[str, list[Record]]:
    las = metadata.get("las", {})
    records = {key: list(las.get(key, [])) for key in ("vlrs", "evlrs")}
    if not las and (wkt := _build_wkt(metadata)):
        records["vlrs"].append(create_record((LAS_CRS_USER, WKT_RECORD), f"{wkt}\0".encode(), "OGC WKT"))
    for record in layout.descriptors:
        key, place = record["place"]
        records[key].insert(place, record)
    left_out += describe_unwritten_metadata(metadata, {"las": las | records})
    return records


def _build_wkt(metadata: dict[str, Any]) -> str | None:
    """The cloud's CRS in the cloud's units. Units without a CRS become a local one."""
    crs, units = get_explicit_crs(metadata), get_units(metadata)
    if crs:
        crs = convert_crs_units(crs, units) if units else crs
        # LAS 1.4 asks for the first version of WKT, which some systems do not fit.
        try:
            return crs.to_wkt("WKT1_GDAL")
        except RuntimeError:
            return crs.to_wkt()
    if units and units.horizontal == units.vertical:
        unit = f'UNIT["{get_wkt_unit_name(units.horizontal)}",{units.horizontal.metres!r}]'
        return f'LOCAL_CS["{UNITS_ONLY_CRS_NAME}",LOCAL_DATUM["unknown",32767],{unit},AXIS["X",EAST],AXIS["Y",NORTH]]'
    return None


def _describe_times(header: LasHeader, times: np.ndarray | None, *, is_from_las: bool) -> None:
    if times is None or not len(times := times[np.isfinite(times)]):
        return
    header.set(gps_time_range=(times.max(), times.min()))
    if not is_from_las and not 0 <= times.min() <= times.max() <= _SECONDS_PER_WEEK:
        header.set(global_encoding=header["global_encoding"] | STANDARD_GPS_TIME)


def _describe_points(
    header: LasHeader, points: np.ndarray, layout: PointLayout, scales: np.ndarray, offsets: np.ndarray
) -> None:
    corners = np.stack([points.max(axis=0), points.min(axis=0)])
    bounds = np.rint((corners - offsets) / scales) * scales + offsets
    returns = np.bincount(layout.standard["return_number"], minlength=16)[1:]
    header.set(point_size=layout.point_format.size + layout.extra_bytes, scales=scales, offsets=offsets)
    header.set(bounds=bounds.T, count=len(points), returns=returns)
    if header["minor"] < 4 or header["legacy_count"]:
        header.set(legacy_count=len(points), legacy_returns=returns[:5])


def _serialise_header_and_records(
    header: LasHeader, records: dict[str, list[Record]], las: dict[str, Any], points_size: int
) -> tuple[bytes, bytes]:
    """The file's bytes before and after the points."""
    vlrs = b"".join(serialise_record(each, extended=False) for each in records["vlrs"]) + b64decode(
        las.get("padding", "")
    )
    header.set(points_start=header["size"] + len(vlrs), vlr_count=len(records["vlrs"]))
    end, after = header["points_start"] + points_size, b""
    if records["evlrs"]:
        header.set(evlr_start=end, evlr_count=len(records["evlrs"]))
    for record in records["evlrs"] + ([las["waveforms"]] if "waveforms" in las else []):
        if record["id"] == WAVEFORMS_ID or record is las.get("waveforms"):
            header.set(waveforms_start=end + len(after))
        after += serialise_record(record, extended=True)
    return bytes(header) + vlrs, after


def _pack_point_blocks(
    points: np.ndarray, layout: PointLayout, scales: np.ndarray, offsets: np.ndarray
) -> Iterator[np.ndarray]:
    for start in range(0, len(points), _BLOCK_POINTS):
        block = slice(start, start + _BLOCK_POINTS)
        integers = np.rint((points[block] - offsets) / scales).astype(np.int32)
        records = laspy.PackedPointRecord.zeros(len(integers), layout.point_format)
        records["X"], records["Y"], records["Z"] = integers.T
        for name, values in layout.standard.items():
            records[name] = values[block]
        extras = [each.pack([layout.properties[name][block] for name in each.names]) for each in layout.extras]
        yield np.hstack([records.array.view(np.uint8).reshape(len(integers), -1), *extras]).reshape(-1)


@np.errstate(over="ignore")
def _choose_lattice(points: np.ndarray, las: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The source's scale and offset, or the coarsest exact decimal scale, or else the finest that fits."""
    corners = np.stack([points.min(axis=0), points.max(axis=0)])

    def fits(scales: np.ndarray, offsets: np.ndarray) -> bool:
        integers = np.rint((corners - offsets) / scales)
        return bool(((integers >= -_LARGEST_INTEGER - 1) & (integers <= _LARGEST_INTEGER)).all())

    if "scales" in las and fits(np.array(las["scales"]), np.array(las["offsets"])):
        return np.array(las["scales"], float), np.array(las["offsets"], float)
    centre = corners.mean(axis=0)
    for digits in range(10):
        for offsets in (np.zeros(3), np.rint(centre)):
            scales = np.full(3, 10.0**-digits)
            # The first points rule out most scales at little cost.
            if fits(scales, offsets) and not any(
                _measure_rounding_error(p, scales, offsets) for p in (points[:99], points)
            ):
                return scales, offsets
    # A power of two often holds float32 coordinates exactly.
    reach = np.maximum((corners[1] - corners[0]) / 2 / (_LARGEST_INTEGER - 1), np.spacing(np.abs(centre)))
    scales = 2.0 ** np.ceil(np.log2(np.maximum(reach, 1e-30)))
    return scales, np.rint(centre / scales) * scales


def _measure_rounding_error(points: np.ndarray, scales: np.ndarray, offsets: np.ndarray) -> float:
    """The most that the lattice moves a coordinate; 0 where that is only float64's own rounding."""
    largest = 0.0
    for values, scale, offset in zip(points.T, scales, offsets, strict=True):
        error = np.abs(np.rint((values - offset) / scale) * scale + offset - values).max()
        if error > 2 * np.spacing(max(np.abs(values).max(), abs(offset))):
            largest = max(largest, float(error))
    return largest
