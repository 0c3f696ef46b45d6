"""XYZ and CSV text as people save it. The first lines tell the separator, the decimal mark and the header."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import annotate_inferred_columns, complete_names, infer_attribute_names
from viewpcgc.codec.files.columns import Columns, assemble_cloud, cast_exactly, make_truncation_error
from viewpcgc.codec.files.crs_units import parse_unit_comments
from viewpcgc.codec.files.names import find_colours
from viewpcgc.codec.files.table import Row, TableReader, find_number_indices, is_number, split_cells
from viewpcgc.codec.files.text_header import find_header, find_header_axes, name_columns

_SAMPLE_LINES = 200
# Where two fit equally the first is taken: "1,5 2,5 3,5" is three numbers, not four.
_DELIMITERS = (";", "\t", "|", None, ",")
_UNCLOSED_CELL = re.compile(r'(?:^|[,;\t])"(?:[^"]|"")*$')
_MAX_CELL_LINES = 50


def read(path: Path, user_names: Sequence[str] = ()) -> PointCloud:
    suffix, claims = path.suffix.lower(), list[int]()
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        lines = _without_counts(stream, claims) if suffix == ".pts" else stream
        lines = _join_multiline_cells(lines) if suffix in (".csv", ".tsv") else lines
        sample = list(islice(lines, _SAMPLE_LINES))
        if 2 * sum("\0" in line for line in sample) > len(sample):
            raise CloudError(f"this is not plain text: it begins with {sample[0][:12]!r}; save it as UTF-8")
        # CloudCompare puts the number of points under its header.
        if len(sample) > 1 and sample[0].startswith("//"):
            sample[1:2] = _without_counts(iter(sample[1:2]), claims)
        delimiter = _find_delimiter(sample)
        rows = [split_cells(line, delimiter) for line in sample]
        start, points = _find_points(rows, delimiter)
        header_line, header = find_header(sample[:start], delimiter, points)
        naming = name_columns(header, points, user_names, suffix)
        table = TableReader(
            naming.names, delimiter, _has_decimal_comma(points, delimiter), axes=naming.axes, header=header
        )
        if naming.is_guess and delimiter != ",":
            table.name_columns = partial(complete_names, naming.names)
        table.skip(naming.skipped)
        columns = table.read(chain(sample[start:], lines), start + 1)
    if (found := len(columns[naming.axes[0]])) < sum(claims):
        raise make_truncation_error(found, sum(claims))

    names = table.names
    if naming.is_guess:
        later = names[names.index("z") :]
        renamed = infer_attribute_names(
            {name: columns[name] for name in later if name in columns and name.startswith("column_")}
        )
        renamed = {old: new for old, new in renamed.items() if new not in columns}
        names = [renamed.get(name, name) for name in names]
        columns = {renamed.get(name, name): values for name, values in columns.items()}
    _make_whole(columns, naming.axes, dict(zip(names, points[0])))
    titles = [" ".join(cells).lstrip("#/ ") for line, cells in enumerate(rows[:start]) if line != header_line]
    metadata = {"comments": list(filter(None, titles))} | parse_unit_comments(titles) if any(titles) else {}
    cloud = assemble_cloud(columns, metadata, table.left_out, naming.axes)
    cloud.notes[:0] = naming.notes
    if naming.is_guess:
        annotate_inferred_columns(cloud, names, has_inferred_colour="red" in renamed.values())
    return cloud


def _without_counts(lines: Iterator[str], counts: list[int]) -> Iterator[str]:
    """In a PTS file, each scan begins with its number of points."""
    for line in lines:
        if len(line) < 20 and line.strip().isdecimal():
            counts.append(int(line))
            line = "\n"
        yield line


def _join_multiline_cells(lines: Iterator[str]) -> Iterator[str]:
    """Join the lines of a quoted cell that holds line breaks. Blank lines follow, so that line numbers stay right."""
    for line in lines:
        if '"' not in line or line.count('"') % 2 == 0 or not _UNCLOSED_CELL.search(line):
            yield line
            continue
        parts = [line]
        for part in islice(lines, _MAX_CELL_LINES):
            parts.append(part)
            if part.count('"') % 2:
                break
        # A stray quote must not swallow the points after it, so a line with the row's own delimiters cancels this.
        delimiter_count = max(map(line.count, ",;\t"))
        holds_rows = any(
            max(map(part.partition('"')[0].count, ",;\t")) >= max(delimiter_count - 1, 2) for part in parts[1:]
        )
        if holds_rows or not parts[-1].count('"') % 2:
            yield from parts
        else:
            yield from [" ".join(part.rstrip("\n") for part in parts) + "\n", *["\n"] * (len(parts) - 1)]


def _make_whole(columns: Columns, axes: list[str], first_row: dict[str, str]) -> None:
    """Gives integer types to the columns of whole numbers. Colour written as "1.0 0.0 0.0" is still a fraction."""
    colours = find_colours(columns) or []
    are_fractions = not all(first_row.get(name, "0").isdecimal() for name in colours)
    for name in columns.keys() - {*axes, *(colours if are_fractions else ())}:
        whole = cast_exactly(columns[name], np.uint8, np.uint16, np.int32)
        columns[name] = columns[name] if whole is None else whole


def _find_delimiter(lines: list[str]) -> str | None:
    scores = {each: [_score(split_cells(line, each)) for line in lines] for each in _DELIMITERS}
    delimiter = max(scores, key=lambda each: sum(scores[each]))
    if delimiter is None and 2 * sum(scores["\t"]) > sum(scores[None]):
        # White space would close the gap of a blank cell. Tabs that only align the numbers vary in count instead.
        rows = [line for line, score in zip(lines, scores[None]) if score]
        tabs, words = {line.count("\t") for line in rows}, {len(line.split()) for line in rows}
        if len(tabs) <= len(words) > 1:
            return "\t"
    return delimiter


def _score(cells: Row) -> int:
    places = find_number_indices(cells)
    return 0 if len(places) < 3 else 2 if places[2] - places[0] == 2 else 1


def _find_points(rows: list[Row], delimiter: str | None) -> tuple[int, list[Row]]:
    """The line at which the points start, and the rows that look like the typical one."""
    places = [find_number_indices(cells) for cells in rows]
    if not any(len(each) == 3 for each in places):
        first_row = " ".join(next(filter(None, rows), []))[:40]
        raise CloudError(f"the file has no points: no row holds three numbers, and the first is {first_row!r}")
    # The last rows settle a draw, as titles come first.
    typical = mode(each for each in reversed(places) if len(each) == 3)
    points = [cells for cells, each in zip(rows, places, strict=True) if each == typical]
    first = places.index(typical)
    header = max((line for line in range(first) if find_header_axes(rows[line])), default=-1)
    for line in range(header + 1, first):
        # A corrupt first point must not pass for a title.
        if len(places[line]) >= 2 and len(rows[line]) <= max(map(len, points)):
            fractions = [place for place in places[line] if not rows[line][place].isdecimal()]
            if delimiter is not None or fractions or header >= 0:
                return line, points
    return first, points


def _has_decimal_comma(points: list[Row], delimiter: str | None) -> bool:
    numbers = [cell for cells in points for cell in cells if is_number(cell)]
    with_comma = [cell for cell in numbers if "," in cell]
    # A date such as 31.12.2024 has two points, and says nothing about the decimal mark.
    if not with_comma or any(cell.count(".") == 1 for cell in numbers):
        return False
    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    if delimiter != ";" and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in with_comma):
        raise CloudError(
            f"the comma in {with_comma[0]!r} may mark decimals or thousands; "
            "save the file with decimal points and no thousands separators"
        )
    return True
