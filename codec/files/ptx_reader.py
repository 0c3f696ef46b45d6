"""Leica's PTX: scans as grids of text rows, each under its size and pose."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import complete_names
from viewpcgc.codec.files.columns import (
    assemble_cloud,
    cast_exactly,
    check_point_count,
    describe_lost_grid,
    format_count,
    make_truncation_error,
)
from viewpcgc.codec.files.scans import apply_pose, join_scans, make_pose_element
from viewpcgc.codec.files.table import TableReader

_HEADER_WIDTHS = (1, 1, 3, 3, 3, 3, 4, 4, 4, 4)
_LATER_NAMES = {1: ("intensity",), 3: COLOUR_NAMES, 4: ("intensity", *COLOUR_NAMES)}
_LATER_NAMES[7] = (*_LATER_NAMES[4], *NORMAL_NAMES)


def read(path: Path) -> PointCloud:
    scans, headers, left_out, missing_count, line_count = [], [], list[str](), 0, 0
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        while header_lines := list(islice(_number_lines(stream, line_count + 1), len(_HEADER_WIDTHS))):
            grid, pose = _parse_header(header_lines)
            expected_count = grid[0] * grid[1]
            check_point_count(expected_count or 1)
            # Rows without a return may be shorter than the others.
            table = TableReader(list(AXIS_NAMES), name_columns=_name_columns)
            columns = table.read(stream, header_lines[-1][0] + 1, expected_count, drop_origin=True)
            if table.row_count < expected_count:
                raise make_truncation_error(table.row_count, expected_count)
            line_count = header_lines[-1][0] + table.line_count

            for name in columns.keys() & COLOUR_NAMES:
                columns[name] = columns[name] if (whole := cast_exactly(columns[name], "u1")) is None else whole
            scans.append(apply_pose(columns, pose))
            headers.append({} if np.array_equal(pose, np.eye(4)) else {"pose": make_pose_element(pose)})
            missing_count += expected_count - len(columns["x"])
            left_out += describe_lost_grid(*grid) + table.left_out
    columns = join_scans(scans, left_out, indexed=True)
    dropped = [f"{format_count(missing_count, 'point')} without a return"] if missing_count else []
    return assemble_cloud(columns, {"scans": headers}, [*dropped, *dict.fromkeys(left_out)])


def _number_lines(lines: Iterator[str], first_number: int) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    return ((number, line) for number, line in enumerate(lines, first_number) if line.strip())


def _name_columns(width: int) -> list[str]:
    return complete_names([*AXIS_NAMES, *_LATER_NAMES.get(width - 3, ())], width)


def _parse_header(lines: list[tuple[int, str]]) -> tuple[tuple[int, int], np.ndarray]:
    """The grid's sides and the pose. The scanner's position and axes before it only repeat it."""
    rows = []
    for (number, line), width in zip(lines, _HEADER_WIDTHS):
        try:
            rows.append([float(cell) for cell in line.split()])
            if (
                not np.isfinite(rows[-1]).all()
                or len(rows[-1]) != width
                or (width == 1 and not line.strip().isdecimal())
            ):
                raise ValueError
        except ValueError:
            expected = "its number of columns or rows" if width == 1 else f"{width} numbers of its pose"
            raise CloudError(
                f"line {number} has {line.strip()[:40]!r} where a PTX scan's header has {expected}"
            ) from None
    if len(rows) < len(_HEADER_WIDTHS):
        raise CloudError(f"the file is truncated: it ends on line {lines[-1][0]}, within a scan's header")
    return (int(lines[0][1]), int(lines[1][1])), np.array(rows[6:]).T
