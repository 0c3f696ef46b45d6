"""E57 in metres. A cloud that has scans gets them back, each in its own frame and under its own header."""

import json
import os
import re
import shutil
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pye57 import libe57

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, SCAN_INDEX_NAME, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES, has_exact_colours
from viewpcgc.codec.files.columns import Columns, cast_exactly, flatten_properties, format_count
from viewpcgc.codec.files.crs import get_crs
from viewpcgc.codec.files.crs_units import convert_crs_units, get_metre_factors, get_units, make_units_metadata
from viewpcgc.codec.files.e57 import nodes
from viewpcgc.codec.files.metadata import describe_unwritten_metadata
from viewpcgc.codec.files.names import deduplicate_names, normalise_name
from viewpcgc.codec.files.scans import (
    ScanHeader,
    apply_pose,
    get_scan_headers,
    get_scan_indices,
    get_scan_pose,
    make_pose_element,
    scale_scan_pose,
)
from viewpcgc.codec.units import UNITS, Units

_STANDARD_FIELDS = (
    *("intensity", "timeStamp", "rowIndex", "columnIndex", "returnIndex", "returnCount"),
    *nodes.SPHERICAL_FIELDS,
    *nodes.INVALID_FLAGS,
)
_FIELD_NAMES = {column: field for field, column in nodes.COLUMN_NAMES.items()}
_POSE_ROUNDING = 16 * np.finfo(np.float64).eps


def write(stream: BinaryIO, cloud: PointCloud, suffix: str) -> list[str]:
    left_out: list[str] = []
    root, written = _build_file_header(cloud.metadata)
    headers, indices = get_scan_headers(cloud.metadata), get_scan_indices(cloud)
    if indices is None:
        left_out += [f"the division into {len(headers):,} scans"] if headers else []
        headers, indices = [{}], np.zeros(len(cloud), np.uint8)
    else:
        written["scans"] = headers
    units = get_units(cloud.metadata)
    if (factors := get_metre_factors(units)) is not None:
        cloud = replace(cloud, points=cloud.points * factors)
        headers = [scale_scan_pose(header, factors) for header in headers]
    if units and units.degrees:
        left_out.append("E57's metric frame: x and y stay in degrees")

    namespaces = nodes.NAMESPACES | root.pop("namespaces", {})
    columns, colour_limits = _collect_columns(cloud, headers, left_out)
    field_names = _choose_field_names(list(columns), namespaces, left_out)
    source_fields = {name for header in headers for name in header.get("points", {})}
    order = np.argsort(indices, kind="stable")
    scan_rows = np.split(order, np.cumsum(np.bincount(indices, minlength=len(headers)))[:-1])
    if empty_count := sum(not len(rows) for rows in scan_rows):
        left_out.append(f"{format_count(empty_count, 'scan')} with no remaining point")

    # The library writes only to a named file, in which it seeks.
    with tempfile.TemporaryDirectory(prefix="viewpcgc-") as directory:
        path = Path(directory) / "cloud.e57"
        try:
            file = _create_file(path, root, namespaces)
            try:
                for header, rows in zip(headers, scan_rows, strict=True):
                    if len(rows):
                        world = {name: values[rows] for name, values in columns.items()}
                        absent_fields = source_fields - set(header.get("points", source_fields))
                        _write_scan(file, header | colour_limits, world, field_names, absent_fields)
                file.close()
            finally:
                file.cancel()
        except (libe57.E57Exception, TypeError, LookupError) as error:
            raise CloudError(f"the E57 file cannot be written ({str(error).partition('\n')[0]})") from error
        with path.open("rb") as source:
            shutil.copyfileobj(source, stream)
    return left_out + describe_unwritten_metadata(
        cloud.metadata, written, has_original_colours=has_exact_colours(cloud)
    )


def _build_file_header(metadata: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The root's elements, and the metadata that the reader will take from them."""
    units, crs = get_units(metadata), get_crs(metadata)
    crs_text = metadata.get("crs") or (crs.to_wkt() if crs else None)
    source = {key: metadata[key] for key in ("comments", "obj_info") if metadata.get(key)}
    source |= make_units_metadata(units) | ({"crs": crs_text} if crs_text else {})
    root = {"formatName": "ASTM E57 3D Imaging Data File", "guid": _create_guid(), "versionMajor": 1, "versionMinor": 0}
    root |= metadata.get("e57", {})
    if crs:
        metric_crs = convert_crs_units(crs, Units(UNITS["m"], UNITS["m"]))
        crs_text = crs_text if metric_crs is crs else metric_crs.to_wkt()
    root |= {"coordinateMetadata": crs_text or "", f"{nodes.OWN_PREFIX}:source": json.dumps(source)}
    return root | {"data3D": [], "images2D": []}, source | {"e57": metadata.get("e57")}


def _collect_columns(
    cloud: PointCloud, headers: list[ScanHeader], left_out: list[str]
) -> tuple[Columns, dict[str, Any]]:
    """All columns in the cloud's frame, and the colour limits that replace those of `headers`, if any do."""
    columns, properties = dict(zip(AXIS_NAMES, cloud.points.T, strict=True)), flatten_properties(cloud)
    if len(headers) > 1:
        del properties[SCAN_INDEX_NAME]
    colour_limits = {}
    if cloud.colours is not None:
        is_exact = has_exact_colours(cloud)
        originals = [properties.pop(name) for name in COLOUR_NAMES] if is_exact else []
        full_scale, rescales = nodes.choose_colour_scale(headers)
        if full_scale and is_exact:
            columns |= zip(COLOUR_NAMES, originals, strict=True)
        else:
            columns |= zip(COLOUR_NAMES, cloud.colours.T, strict=True)
            properties |= zip(EXACT_COLOUR_NAMES, originals)
            white = int(np.iinfo(cloud.colours.dtype).max)
            if rescales or full_scale != white:
                ends = {"Minimum": 0, "Maximum": white}
                colour_limits["colorLimits"] = {name + end: ends[end] for name in nodes.COLOUR_FIELDS for end in ends}

    names = deduplicate_names([*columns, *properties])[len(columns) :]
    for name, values in zip(names, properties.values(), strict=True):
        if values.dtype == np.uint64 and values.max() >= 2**63:
            left_out.append(f"property {name}, whose value {values.max()} exceeds E57's signed 64-bit integers")
        else:
            columns[name] = values
    return columns, colour_limits


def _choose_field_names(names: list[str], namespaces: dict[str, str], left_out: list[str]) -> dict[str, str]:
    """The standard field of each column that has one. Others go into an extension, under a valid XML name."""
    field_names = {}
    intensity = next(
        (name for name in ("intensity", *names) if name in names and normalise_name(name) == "intensity"), ""
    )
    for name in names:
        prefix, colon, _ = name.partition(":")
        if name in _FIELD_NAMES or name == intensity:
            field_names[name] = _FIELD_NAMES.get(name, "intensity")
        elif name in _STANDARD_FIELDS or (colon and prefix in namespaces):
            field_names[name] = name
        else:
            local_name = re.sub(r"^(?![A-Za-z_])|[^\w.-]", "_", name, flags=re.ASCII)
            field_names[name] = f"{nodes.OWN_PREFIX}:{local_name}"
    field_names = dict(zip(names, deduplicate_names(field_names.values()), strict=True))
    for name, field in field_names.items():
        if name not in _FIELD_NAMES and name != field.removeprefix(f"{nodes.OWN_PREFIX}:"):
            left_out.append(f"the name of property {name}, which is stored as {field}")
    return field_names


def _create_file(path: Path, root: dict[str, Any], namespaces: dict[str, str]) -> Any:
    file = libe57.ImageFile(os.fsencode(path), "w")
    for prefix, uri in ({"": libe57.E57_V1_0_URI} | namespaces).items():
        file.extensionsAdd(prefix, uri)
    for name, value in root.items():
        file.root().set(name, nodes.create_node(file, value))
    return file


def _write_scan(
    file: Any, header: ScanHeader, world: Columns, field_names: dict[str, str], absent_fields: set[str]
) -> None:
    """absent_fields: those that only other scans had, and for which this one holds NaN or 0."""
    source_types, pose = header.get("points", {}), get_scan_pose(header)
    local = apply_pose(world, np.linalg.inv(pose))
    # Undoing a pose gives the source's coordinates only to within float64's rounding.
    is_posed = not np.array_equal(pose, np.eye(4))
    tolerance = _POSE_ROUNDING * sum(np.abs(world[name]).max() + np.abs(local[name]).max() for name in AXIS_NAMES)
    raw_values, field_types = {}, {}
    for name, values in local.items():
        field = field_names[name]
        if field not in absent_fields or name in AXIS_NAMES or np.nan_to_num(values).any():
            field_types[field], raw_values[field] = _encode_field(
                values, source_types.get(field), tolerance if is_posed and name in AXIS_NAMES else 0
            )
    # pye57's reader requires this field.
    count = len(local["x"])
    field_types["cartesianInvalidState"] = {"minimum": 0, "maximum": 2}
    raw_values["cartesianInvalidState"] = np.zeros(count, np.uint8)

    defaults: ScanHeader = {"guid": _create_guid(), "pose": make_pose_element(np.eye(4))}
    if "intensity" in field_types and not source_types:
        intensities = np.nan_to_num(nodes.convert_raw_values(raw_values["intensity"], field_types["intensity"]))
        low, high = min(intensities.min().item(), 0), max(intensities.max().item(), 1)
        defaults["intensityLimits"] = {"intensityMinimum": low, "intensityMaximum": high}
    bounds = {f"{name}Minimum": float(local[name].min()) for name in AXIS_NAMES}
    bounds |= {f"{name}Maximum": float(local[name].max()) for name in AXIS_NAMES}
    elements = {name: value for name, value in (defaults | header).items() if name != "points"}
    scan, prototype = nodes.create_node(file, elements | {"cartesianBounds": bounds}), libe57.StructureNode(file)
    for field, field_type in field_types.items():
        prototype.set(field, nodes.create_field_node(file, field_type))
    scan.set("points", libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True)))
    file.root()["data3D"].append(scan)

    arrays, buffers = nodes.create_buffers(file, field_types, min(count, nodes.BLOCK_POINTS))
    writer = scan["points"].writer(buffers)
    try:
        for start in range(0, count, nodes.BLOCK_POINTS):
            size = min(nodes.BLOCK_POINTS, count - start)
            for field, array in arrays.items():
                array[:size] = raw_values[field][start : start + size]
            writer.write(size)
    finally:
        writer.close()


@np.errstate(all="ignore")
def _encode_field(
    values: np.ndarray, source_type: nodes.FieldType | None, tolerance: float
) -> tuple[nodes.FieldType, np.ndarray]:
    """The field's type and raw values: `source_type` if it holds `values` within `tolerance`, else an exact one."""
    raw: np.ndarray
    if source_type is not None:
        if "precision" in source_type:
            raw = values.astype(np.float32 if source_type["precision"] == "single" else np.float64)
        elif "scale" in source_type or values.dtype.kind == "f":
            raw = np.rint((values - np.float64(source_type.get("offset", 0))) / source_type.get("scale", 1))
        else:
            raw = values
        if "precision" in source_type or source_type["minimum"] <= raw.min() <= raw.max() <= source_type["maximum"]:
            restored = nodes.convert_raw_values(raw, source_type)
            if np.allclose(restored, values, 0, tolerance) if tolerance else _are_equal(restored, values):
                return source_type, raw
    if values.dtype.kind == "f":
        return {"precision": "single" if values.itemsize <= 4 else "double"}, values
    limits = np.iinfo(np.uint8 if values.dtype == bool else values.dtype)
    return {"minimum": int(limits.min), "maximum": min(int(limits.max), 2**63 - 1)}, values


def _are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    cast = cast_exactly(first, second.dtype)
    return cast is not None and np.array_equal(cast, second, equal_nan=True)


def _create_guid() -> str:
    return f"{{{uuid.uuid4()}}}"
