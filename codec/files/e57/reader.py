"""Every scan of an E57 file, in its pose and with its header."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from pye57 import libe57

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES
from viewpcgc.codec.files.columns import (
    Columns,
    assemble_cloud,
    check_point_count,
    format_count,
    make_truncation_error,
)
from viewpcgc.codec.files.crs import get_crs, is_in_area_of_use
from viewpcgc.codec.files.crs_units import get_metre_factors, get_units
from viewpcgc.codec.files.e57 import nodes
from viewpcgc.codec.files.names import deduplicate_names
from viewpcgc.codec.files.scans import ScanHeader, apply_pose, get_scan_pose, join_scans, scale_scan_pose

# Read separately, or set anew by the writer.
_SKIPPED_ROOT_ELEMENTS = ("data3D", "images2D", "formatName", "versionMajor", "versionMinor", "e57LibraryVersion")
_SKIPPED_SCAN_ELEMENTS = ("points", "cartesianBounds", "pointGroupingSchemes")


def read(path: Path) -> PointCloud:
    with path.open("rb") as stream:
        if (signature := stream.read(8)) != b"ASTM-E57":
            raise CloudError(f"this is not an E57 file: it begins with {signature!r}, expected 'ASTM-E57'")
    try:
        file = libe57.ImageFile(os.fsencode(path), "r")
        try:
            return _read_file(file)
        finally:
            file.close()
    except CloudError:
        raise
    except (libe57.E57Exception, AttributeError, TypeError, LookupError, ValueError, RecursionError) as error:
        raise CloudError(f"the E57 file is truncated or corrupt ({str(error).partition('\n')[0]})") from error


def _read_file(file: Any) -> PointCloud:
    root, left_out = file.root(), list[str]()
    all_scan_nodes = list(root["data3D"]) if root.isDefined("data3D") else []
    scan_nodes = [node for node in all_scan_nodes if node["points"].childCount()]
    record_count = sum(node["points"].childCount() for node in scan_nodes)
    check_point_count(record_count)
    headers = [_read_scan_header(node, left_out) for node in scan_nodes]
    full_scale, rescales = nodes.choose_colour_scale(headers)

    scans = []
    for node, header in zip(scan_nodes, headers, strict=True):
        fields = _select_valid_points(_read_fields(file, node["points"], header["points"]))
        if full_scale and rescales:
            _rescale_colours(fields, header, full_scale)
        scans.append(apply_pose(_rename_fields(fields), get_scan_pose(header)))
    columns = join_scans(scans, left_out, indexed=True)

    if invalid_count := record_count - len(columns["x"]):
        left_out.insert(0, f"{format_count(invalid_count, 'point')} that the file marks as invalid")
    if empty_count := len(all_scan_nodes) - len(scan_nodes):
        left_out.append(format_count(empty_count, "empty scan"))
    if root.isDefined("images2D") and len(root["images2D"]):
        left_out.append(format_count(len(root["images2D"]), "image"))
    file_header = nodes.read_children(root, left_out, _SKIPPED_ROOT_ELEMENTS)
    namespaces = {file.extensionsPrefix(index): file.extensionsUri(index) for index in range(file.extensionsCount())}
    if namespaces := {prefix: uri for prefix, uri in namespaces.items() if prefix not in ("", *nodes.NAMESPACES)}:
        file_header["namespaces"] = namespaces
    cloud = assemble_cloud(
        columns, {"scans": headers, "e57": file_header}, list(dict.fromkeys(left_out)), colour_full_scale=full_scale
    )
    _resolve_units(cloud)
    return cloud


def _read_scan_header(node: Any, left_out: list[str]) -> ScanHeader:
    prototype = libe57.StructureNode(node["points"].prototype())
    fields = (prototype[index] for index in range(prototype.childCount()))
    field_types = {field.elementName(): nodes.read_field_type(field) for field in fields}
    left_out += [f"property {name}, which is not a number" for name, kind in field_types.items() if kind is None]
    if node.isDefined("pointGroupingSchemes"):
        left_out.append("the scans' line groups, which index the points' order")
    header = nodes.read_children(node, left_out, _SKIPPED_SCAN_ELEMENTS)
    if np.array_equal(get_scan_pose(header), np.eye(4)):
        header.pop("pose", None)
    return header | {"points": {name: kind for name, kind in field_types.items() if kind is not None}}


def _read_fields(file: Any, points: Any, field_types: dict[str, nodes.FieldType]) -> Columns:
    """Read in blocks, so that a false count fails before much is allocated."""
    expected_count = points.childCount()
    arrays, buffers = nodes.create_buffers(file, field_types, min(expected_count, nodes.BLOCK_POINTS))
    reader, read_count, blocks = points.reader(buffers), 0, []
    try:
        while read_count < expected_count and (size := reader.read()):
            blocks.append({name: nodes.convert_raw_values(arrays[name][:size], field_types[name]) for name in arrays})
            read_count += size
    finally:
        reader.close()
    if read_count < expected_count:
        raise make_truncation_error(read_count, expected_count)
    return {name: np.concatenate([block.pop(name) for block in blocks]) for name in arrays}


def _select_valid_points(fields: Columns) -> Columns:
    """The rows that have a position, in Cartesian coordinates. Invalid flags that are never set are dropped."""
    if all(name in fields for name in nodes.CARTESIAN_FIELDS):
        state = fields.pop("cartesianInvalidState", None)
    elif all(name in fields for name in nodes.SPHERICAL_FIELDS):
        state = fields.pop("sphericalInvalidState", None)
        distance, azimuth, elevation = (fields.pop(name).astype(np.float64) for name in nodes.SPHERICAL_FIELDS)
        radius = distance * np.cos(elevation)
        axes = radius * np.cos(azimuth), radius * np.sin(azimuth), distance * np.sin(elevation)
        fields |= zip(nodes.CARTESIAN_FIELDS, axes, strict=True)
    else:
        raise CloudError(f"a scan has no Cartesian or spherical coordinates, only: {', '.join(fields)}")
    if state is not None and state.any():
        fields = {name: values[state == 0] for name, values in fields.items()}
    return {name: values for name, values in fields.items() if name not in nodes.INVALID_FLAGS or values.any()}


def _rescale_colours(fields: Columns, header: ScanHeader, full_scale: int) -> None:
    """Map the scan's limits to 0 and `full_scale`. The original values stay in columns of their own."""
    limits = nodes.get_colour_limits(header)
    for name, exact_name in zip(nodes.COLOUR_FIELDS, EXACT_COLOUR_NAMES, strict=True):
        if name in fields:
            low, high = limits.get(name, (0, full_scale))
            fields[exact_name] = fields[name]
            fields[name] = (fields[name] - np.float64(low)) * (full_scale / (high - low))


def _rename_fields(fields: Columns) -> Columns:
    standard = {nodes.COLUMN_NAMES[name]: values for name, values in fields.items() if name in nodes.COLUMN_NAMES}
    others = {name: values for name, values in fields.items() if name not in nodes.COLUMN_NAMES}
    names = deduplicate_names([*standard, *(name.removeprefix(f"{nodes.OWN_PREFIX}:") for name in others)])
    return dict(zip(names, [*standard.values(), *others.values()], strict=True))


def _resolve_units(cloud: PointCloud) -> None:
    """E57 is in metres, unless its extension names the source's units or only its CRS's unit fits that CRS's area."""
    metadata, file_header = cloud.metadata, cloud.metadata["e57"]
    crs_text = file_header.pop("coordinateMetadata", "").strip()
    if source_text := file_header.pop(f"{nodes.OWN_PREFIX}:source", None):
        source = json.loads(source_text)
        metadata |= {key: str(source[key]) for key in ("units", "crs") if source.get(key)}
        metadata |= {key: list(map(str, source[key])) for key in ("comments", "obj_info") if source.get(key)}
        metadata |= {"degrees": True} if source.get("degrees") else {}
        if (factors := get_metre_factors(get_units(metadata))) is not None:
            cloud.points /= factors
            metadata["scans"] = [scale_scan_pose(header, 1 / factors) for header in metadata["scans"]]
        return

    metadata |= {"crs": crs_text} if crs_text else {}
    crs, crs_units = get_crs(metadata), get_units(metadata)
    if crs and (factors := get_metre_factors(crs_units)) is not None:
        centre = cloud.points.mean(axis=0)
        if is_in_area_of_use(crs, centre) and not is_in_area_of_use(crs, centre / factors):
            cloud.notes.append(f"E57 specifies metres, but the points lie in their CRS's area only in {crs_units}.")
            return
        cloud.notes.append(f"The CRS is in {crs_units}, but E57 specifies metres. --units overrides that.")
    metadata["units"] = "m"
