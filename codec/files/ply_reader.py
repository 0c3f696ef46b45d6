"""The vertices of a PLY file. Elements after them, such as faces, are named and never parsed."""

import io
import struct
from array import array
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES, SPLAT_COLOUR_NAMES, has_exact_colours
from viewpcgc.codec.files.columns import Columns, assemble_cloud, check_point_count, format_count, make_truncation_error
from viewpcgc.codec.files.crs_units import parse_unit_comments
from viewpcgc.codec.files.names import deduplicate_names, find_axes
from viewpcgc.codec.files.ply_header import (
    HIGH_WORD_SUFFIX,
    LOW_WORD_SUFFIX,
    MAX_HEADER_BYTES,
    Y_UP_COMMENT,
    PlyElementHeader,
    PlyHeader,
    parse_header,
)
from viewpcgc.codec.files.table import TableReader, cast_to_declared_types


def read(path: Path) -> PointCloud:
    with path.open("rb") as stream:
        header = parse_header(stream.read(MAX_HEADER_BYTES))
    vertices = _find_vertices(header)
    check_point_count(vertices.count)
    for each, name in zip(vertices.properties, deduplicate_names(p.name for p in vertices.properties), strict=True):
        each.name = name

    left_out = [_describe(each) for each in header.elements if each is not vertices and each.count]
    left_out += [f"list property {each.name}" for each in vertices.properties if each.length_dtype is not None]
    read_body = _read_ascii if header.format == "ascii" else _read_binary
    columns = _join_words(read_body(path, header, vertices, left_out))
    metadata: dict[str, Any] = {
        "comments": header.comments,
        "obj_info": header.obj_info,
        **parse_unit_comments(header.comments),
    }
    if Y_UP_COMMENT in header.comments:
        metadata["up_axis"] = "y"
    if all(name in columns for name in SPLAT_COLOUR_NAMES):
        metadata["ply_columns"] = {scalar.name: scalar.dtype.name for scalar in vertices.scalars}
    has_bytes = EXACT_COLOUR_NAMES[0] in columns
    cloud = assemble_cloud(columns, {key: lines for key, lines in metadata.items() if lines}, left_out)
    if has_exact_colours(cloud) and not has_bytes:
        cloud.metadata["ply_float_colours"] = True
    return cloud


def _join_words(columns: Columns) -> Columns:
    """Rebuild each 64-bit integer property that the writer split into its high and low 32 bits."""
    joined, low_names = {}, []
    for name, high in columns.items():
        stem = name.removesuffix(HIGH_WORD_SUFFIX)
        low = columns.get(stem + LOW_WORD_SUFFIX)
        if stem not in columns and low is not None and low.dtype.str[1:] == "u4" and high.dtype.str[1:] in ("i4", "u4"):
            joined[stem] = high.astype(f"{high.dtype.kind}8") << 32 | low
            low_names.append(stem + LOW_WORD_SUFFIX)
        else:
            joined[name] = high
    return {name: values for name, values in joined.items() if name not in low_names}


def _find_vertices(header: PlyHeader) -> PlyElementHeader:
    candidates = sorted(header.elements, key=lambda each: each.name.lower() != "vertex")
    if not candidates or candidates[0].name.lower() not in ("vertex", "vertices", "point", "points"):
        found = ", ".join(element.name for element in candidates) or "none"
        raise CloudError(f"the PLY file has no vertex element, so no points; its elements are: {found}")
    names = [each.name for each in candidates[0].scalars]
    if "packed_position" in names:
        raise CloudError(
            "the vertices have no x, y, z, only packed_position: this is a compressed Gaussian splat; "
            "export it as an uncompressed PLY"
        )
    if find_axes(names) is None:
        raise CloudError(f"the vertices have no x, y, z, only: {', '.join(names[:8]) or 'nothing'}")
    return candidates[0]


def _describe(element: PlyElementHeader) -> str:
    if element.name == "face":
        return format_count(element.count, "face")
    return f"the {element.name} element"


def _before(header: PlyHeader, vertices: PlyElementHeader) -> list[PlyElementHeader]:
    return [each for each in header.elements[: header.elements.index(vertices)] if each.properties]


def _rows_after(header: PlyHeader, vertices: PlyElementHeader) -> int:
    return sum(each.count for each in header.elements[header.elements.index(vertices) + 1 :])


def _read_ascii(path: Path, header: PlyHeader, vertices: PlyElementHeader, left_out: list[str]) -> Columns:
    select = partial(_without_lists, vertices) if vertices.has_lists else None
    table = TableReader([each.name for each in vertices.scalars], select=select)
    with path.open("rb") as stream:
        stream.seek(header.byte_count)
        lines = io.TextIOWrapper(stream, "utf-8-sig", "replace")
        skipped = min(sum(each.count for each in _before(header, vertices)), path.stat().st_size)
        rows = (number for number, line in enumerate(lines, 1) if line.strip())
        lines_before = max(islice(rows, skipped), default=0)
        columns = table.read(lines, header.line_count + lines_before + 1, vertices.count)
        expected = _rows_after(header, vertices)
        if table.has_surplus and sum(1 for _ in rows) < expected:
            raise CloudError(f"the header says {vertices.count:,} points, but faces or other rows begin sooner")
        if not expected and (surplus := sum(len(line.split()) >= 3 for line in lines)):
            raise CloudError(f"the header says {vertices.count:,} points, but {surplus:,} more rows follow")
    found = len(next(iter(columns.values())))
    if found < vertices.count:
        raise make_truncation_error(found, vertices.count)
    left_out += table.left_out
    return cast_to_declared_types(columns, {each.name: each.dtype for each in vertices.scalars})


def _without_lists(vertices: PlyElementHeader, cells: list[str]) -> list[str]:
    scalars, position = [], 0
    for each in vertices.properties:
        if position >= len(cells):
            break
        if each.length_dtype is None:
            scalars.append(cells[position])
        elif cells[position].isdecimal():
            position += int(cells[position])
        else:
            raise CloudError(f"the list {each.name} has {cells[position][:40]!r} for its length")
        position += 1
    return scalars


def _read_binary(path: Path, header: PlyHeader, vertices: PlyElementHeader, left_out: list[str]) -> Columns:
    body = np.asarray(np.memmap(path, np.uint8, "r"))[header.byte_count :]
    for element in _before(header, vertices):
        size = _walk_rows(body, element)[1] if element.has_lists else element.count * _row_type(element).itemsize
        body = body[min(size, len(body)) :]

    if not vertices.has_lists:
        row_type = _row_type(vertices)
        if len(body) < vertices.count * row_type.itemsize:
            raise make_truncation_error(len(body) // row_type.itemsize, vertices.count)
        rows = body[: vertices.count * row_type.itemsize].view(row_type)
        if not _rows_after(header, vertices) and len(body) - rows.nbytes >= row_type.itemsize:
            left_out.append(f"{len(body) - rows.nbytes:,} bytes after the last point that the header declares")
        return {each.name: rows[f"f{index}"] for index, each in enumerate(vertices.properties)}

    positions, _ = _walk_rows(body, vertices)
    columns = {}
    for each in vertices.properties:
        dtype = each.dtype if each.length_dtype is None else each.length_dtype
        values = sliding_window_view(body, dtype.itemsize)[positions].view(dtype)[:, 0]
        positions += dtype.itemsize
        if each.length_dtype is None:
            columns[each.name] = values
        else:
            positions += values.astype(np.int64) * each.dtype.itemsize
    return columns


def _row_type(element: PlyElementHeader) -> np.dtype:
    return np.dtype([("", each.dtype) for each in element.properties])


def _walk_rows(body: np.ndarray, element: PlyElementHeader) -> tuple[np.ndarray, int]:
    """Where each row starts and the last one ends, when lists give the rows different lengths."""
    lists, fixed = [], 0
    for each in element.properties:
        if each.length_dtype is None:
            fixed += each.dtype.itemsize
            continue
        order = ">" if each.length_dtype.str[0] == ">" else "<"
        length = struct.Struct(order + {1: "B", 2: "H", 4: "I", 8: "Q"}[each.length_dtype.itemsize])
        lists.append((fixed, length.unpack_from, fixed + length.size, each.dtype.itemsize))
        fixed = 0

    truncated = CloudError(f"the file is truncated: it ends within its {element.count:,} {element.name} rows")
    if element.count * (fixed + sum(step[2] for step in lists)) > len(body):
        raise truncated
    starts, position, data = array("q"), 0, body.data
    try:
        for _ in range(element.count):
            starts.append(position)
            for offset, read_length, size, item_size in lists:
                position += size + read_length(data, position + offset)[0] * item_size
            position += fixed
    except (struct.error, OverflowError) as error:
        raise truncated from error
    if position > len(body):
        raise truncated
    return np.array(starts), position
