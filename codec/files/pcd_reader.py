"""The Point Cloud Library's PCD: ascii, binary and binary_compressed."""

import io
import struct
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.columns import (
    Columns,
    assemble_cloud,
    check_point_count,
    describe_lost_grid,
    format_count,
    make_truncation_error,
)
from viewpcgc.codec.files.names import deduplicate_names, find_axes, make_element_names
from viewpcgc.codec.files.table import TableReader, cast_to_declared_types

_MAX_HEADER_LINES = 1000
_MAX_COLUMNS = 4096
_MAX_LZF_RATIO = 100
_SAMPLE_LINES = 200
_PADDING = "_"
_NO_VIEWPOINT = [0, 0, 0, 1, 0, 0, 0]


class PcdField(NamedTuple):
    """A name for each of its values."""

    names: list[str]
    dtype: np.dtype
    is_padding: bool


@dataclass
class PcdHeader:
    fields: list[PcdField]
    points: int
    grid: tuple[int, int]
    viewpoint: list[float]
    encoding: str
    line_count: int

    def row_type(self, *, padded: bool = True) -> np.dtype:
        fields = [each for each in self.fields if padded or not each.is_padding]
        return np.dtype([(name, each.dtype) for each in fields for name in each.names])


def read(path: Path) -> PointCloud:
    with path.open("rb") as stream:
        header = _read_header(stream)
        check_point_count(header.points)
        names = header.row_type(padded=False).names or ()
        if find_axes(names) is None:
            raise CloudError(f"the points have no x, y and z, only: {', '.join(names[:8])}")
        left_out = describe_lost_grid(*header.grid)
        if header.encoding == "ascii":
            columns = _read_ascii(stream, header, left_out)
        elif header.encoding == "binary":
            row_type = header.row_type()
            if (room := (path.stat().st_size - stream.tell()) // row_type.itemsize) < header.points:
                raise make_truncation_error(room, header.points)
            rows = np.fromfile(stream, row_type, header.points)
            columns = {name: rows[name] for name in names}
        else:
            columns = _read_compressed(stream.read(), header)

    columns = {name: columns[name] for name in names if name in columns}
    _unpack_colours(columns)
    viewpoint = "VIEWPOINT " + " ".join(map(str, header.viewpoint))
    return assemble_cloud(columns, {} if header.viewpoint == _NO_VIEWPOINT else {"comments": [viewpoint]}, left_out)


def _read_header(stream: BinaryIO) -> PcdHeader:
    entries: dict[str, list[str]] = {}
    line_count = 0
    while "DATA" not in entries:
        line_count += 1
        if line_count > _MAX_HEADER_LINES:
            raise CloudError(
                f"this is not a PCD file, or it is truncated: its first {_MAX_HEADER_LINES:,} lines have no DATA line"
            )
        key, *words = stream.readline(1 << 16).decode("utf-8-sig", "replace").split() or [""]
        entries[key.upper()] = words
    try:
        # Versions before 0.7 differ only in what they may omit.
        titles, encoding = entries["FIELDS"], entries["DATA"][0].lower()
        counts = [int(count) for count in entries.get("COUNT", ["1"] * len(titles))]
        if min(counts) < 1 or sum(counts) > _MAX_COLUMNS or encoding not in ("ascii", "binary", "binary_compressed"):
            raise ValueError
        fields = [
            PcdField(make_element_names(name, count), np.dtype(f"<{kind.lower()}{int(size)}"), title == _PADDING)
            for title, name, kind, size, count in zip(
                titles, deduplicate_names(titles), entries["TYPE"], entries["SIZE"], counts, strict=True
            )
        ]
        width, height = int((entries.get("WIDTH") or entries["POINTS"])[0]), int(entries.get("HEIGHT", ["1"])[0])
        points = int(entries["POINTS"][0]) if "POINTS" in entries else width * height
        viewpoint = [float(value) for value in entries.get("VIEWPOINT", _NO_VIEWPOINT)]
        header = PcdHeader(fields, points, (width, height), viewpoint, encoding, line_count)
        if not header.row_type().itemsize or any(each.dtype.kind not in "iuf" for each in fields):
            raise ValueError
    except (ValueError, LookupError, TypeError) as error:
        keys = ("FIELDS", "SIZE", "TYPE", "COUNT", "POINTS", "DATA")
        found = "; ".join(f"{key} {' '.join(entries.get(key, ['(absent)']))[:60]}" for key in keys)
        raise CloudError(f"the PCD header is not valid: {found}") from error
    return header


def _read_ascii(stream: BinaryIO, header: PcdHeader, left_out: list[str]) -> Columns:
    lines = io.TextIOWrapper(stream, "utf-8-sig", "replace")
    sample = list(islice(lines, _SAMPLE_LINES))
    rows = [line.split() for line in sample]
    # Some writers print the padding and others omit it.
    row_type = header.row_type(padded=max(map(len, rows), default=0) >= len(header.row_type().names or ()))
    names = list(row_type.names or ())
    table = TableReader(names)
    columns = table.read(chain(sample, lines), header.line_count + 1)
    if (found := len(next(iter(columns.values())))) < header.points:
        raise make_truncation_error(found, header.points)
    left_out += table.left_out

    types = {name: row_type[name] for name in columns}
    if name := _packed_colour_name(columns):
        # Packed colour is printed as the integer, or as the float that has the integer's bits.
        values, place = columns[name], names.index(name)
        if unknown := np.count_nonzero(np.isnan(values)):
            left_out.append(f"the colour of {format_count(unknown, 'point')}, which the file gives as NaN")
        values = np.nan_to_num(values)
        are_integers = (values == np.rint(values)).all() and np.abs(values).max() < 2**32
        has_exponents = any("e" in cell.lower() for cells in rows for cell in cells[place : place + 1])
        with np.errstate(invalid="ignore", over="ignore"):
            if types[name].kind == "f" and (has_exponents or not are_integers):
                columns[name] = values.astype(np.float32).view(np.uint32)
            else:
                columns[name] = values.astype(np.int64).astype(np.uint32)
        types[name] = np.dtype(np.uint32)
    return cast_to_declared_types(columns, types)


def _read_compressed(body: bytes, header: PcdHeader) -> Columns:
    import lzf

    corruption_error = CloudError(
        f"the {len(body):,} bytes of {header.points:,} compressed points are truncated or corrupt"
    )
    try:
        packed_size, size = struct.unpack_from("<II", body)
        padded = size == header.points * header.row_type().itemsize
        if size != header.points * header.row_type(padded=padded).itemsize or size > _MAX_LZF_RATIO * len(body):
            raise corruption_error
        data = lzf.decompress(body[8 : 8 + packed_size], size)
    except (struct.error, ValueError) as error:
        raise corruption_error from error
    if data is None or len(data) != size:
        raise corruption_error

    # Each field's values for all points lie together.
    columns: Columns = {}
    offset = 0
    for names, dtype, is_padding in header.fields:
        if padded or not is_padding:
            values = np.frombuffer(data, dtype, header.points * len(names), offset)
            columns.update(zip(names, values.reshape(-1, len(names)).T, strict=True))
            offset += values.nbytes
    return columns


def _packed_colour_name(columns: Columns) -> str | None:
    return next((name for name in columns if name.lower() in ("rgb", "rgba")), None)


def _unpack_colours(columns: Columns) -> None:
    name = _packed_colour_name(columns)
    if name is None or columns[name].itemsize != 4:
        return
    blue, green, red, alpha = np.ascontiguousarray(columns.pop(name)).view(np.uint8).reshape(-1, 4).T
    columns.update(zip(COLOUR_NAMES, (red, green, blue), strict=True))
    # Writers that have no opacity leave the byte at 0 or 255.
    if name.lower() == "rgba" and alpha.any() and (alpha != 255).any():
        columns["alpha"] = alpha
