"""Rows of numbers in text, as ASCII PLY, ASCII PCD, XYZ and CSV hold them.

Blocks of regular rows go through numpy. Only a block with an irregular row is read cell by cell.
"""

import csv
import re
import warnings
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from viewpcgc.codec.cloud import MAX_POINTS
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.columns import Columns, cast_exactly, check_point_count
from viewpcgc.codec.files.names import find_axes

Row = list[str]

BLOCK_ROWS = 16384
_MAX_WIDTH = 256
_NO_VALUE = ("", "na", "n/a", "#n/a", "null", "none")
_GROUPED_NUMBER = re.compile(r"[-+\u2212]?\d*([.,'\u00a0\u202f]\d+)+([eE][-+]?\d+)?")


def split_cells(line: str, delimiter: str | None) -> Row:
    """A row's cells without the empty ones at its end. No delimiter means any white space."""
    line = line.strip("\ufeff\x1a\r\n")
    if '"' in line:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter or " ", skipinitialspace=True))
        except csv.Error as error:
            raise CloudError(f"this is not a table of points: {error}, in the line {line[:40]!r}") from error
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_comment(cells: Row) -> bool:
    """A spreadsheet's errors, such as #VALUE! and #N/A, begin with a hash too, but stand in a point's row."""
    if not cells or not cells[0].startswith(("#", "//")):
        return False
    return not (
        len(cells) >= 3 and re.fullmatch(r"#(N/A|[A-Z/0]+[!?]|#{3,})", cells[0]) and parse_number(cells[1]) is not None
    )


def parse_number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        pass
    # How Microsoft's C library prints numbers that are not finite.
    if any(mark in cell.lower() for mark in ("1.#ind", "1.#inf", "1.#qnan", "nan(")):
        return float("nan")
    return parse_number(cell.replace("\u2212", "-")) if "\u2212" in cell else None


def is_number(cell: str) -> bool:
    # Numbers with thousands separators count too, so that their row is refused, not skipped as a title.
    return parse_number(cell) is not None or bool(_GROUPED_NUMBER.fullmatch(cell))


def find_number_indices(cells: Row) -> tuple[int, ...]:
    """Where a row's first three numbers stand."""
    indices = (index for index, cell in enumerate(cells) if is_number(cell))
    return () if is_comment(cells) else tuple(islice(indices, 3))


@dataclass
class TableReader:
    """names: of the columns.
    delimiter: None for any white space.
    decimal_comma: whether a comma within a cell is the decimal mark.
    select: picks the named cells from a row that holds others too.
    axes: the columns that every row must have. By default those named like x, y and z.
    header: a row to pass over, as files that were joined repeat it.
    line_of: a line's number in the file, where the lines given are only some of it.
    name_columns: the names for a given width, where a row that is longer than `names` adds columns.
    """

    names: list[str]
    delimiter: str | None = None
    decimal_comma: bool = False
    select: Callable[[Row], Row] | None = None
    axes: list[str] = field(default_factory=list)
    header: Row = field(default_factory=list)
    line_of: Callable[[int], int] = int
    name_columns: Callable[[int], list[str]] | None = None
    row_count: int = field(default=0, init=False)
    line_count: int = field(default=0, init=False)
    has_surplus: bool = field(default=False, init=False)
    _unusable: dict[str, str] = field(default_factory=dict)
    _first_gaps: dict[str, int] = field(default_factory=dict)
    _remarks: list[str] = field(default_factory=list)
    _long_integers: dict[int, list[tuple[int, np.ndarray | None]]] = field(default_factory=dict)

    def skip(self, names: list[str]) -> None:
        self._unusable |= dict.fromkeys(names, "--columns skips")

    def read(
        self, lines: Iterator[str], line_number: int, rows: int = MAX_POINTS + 1, *, drop_origin: bool = False
    ) -> Columns:
        """Up to `rows` rows as float64 columns, with NaN in their gaps. `left_out` then names the rest.

        A column with integers beyond 2^53 gets a 64-bit integer type. `drop_origin` drops rows that begin 0 0 0.
        """
        arrays, row_count = [array("d") for _ in self.names], 0
        while block := list(islice(lines, min(BLOCK_ROWS, rows - row_count))):
            first_line = line_number + self.line_count
            values = self._read_regular(block, first_line)
            if values is None:
                values = self._read_cells(block, first_line, row_count)
            for name in self.names[len(arrays) :]:
                arrays.append(array("d", [np.nan]) * row_count)
                self._first_gaps |= {name: self.line_of(line_number)} if row_count else {}
            for column, block_values in zip(arrays, values.T, strict=True):
                column.frombytes(block_values.tobytes())
            self._collect_long_integers(block, values, row_count)
            row_count += len(values)
            self.line_count += len(block)
        check_point_count(max(row_count, 1))
        columns = {name: np.frombuffer(column) for name, column in zip(self.names, arrays, strict=True)}
        self._restore_long_integers(columns)
        self.row_count = row_count
        if drop_origin:
            is_kept = np.any([values != 0 for values in list(columns.values())[:3]], axis=0)
            columns = {name: values[is_kept] for name, values in columns.items()}
        self._describe_gaps(columns)
        return {name: values for name, values in columns.items() if name not in self._unusable}

    @property
    def left_out(self) -> list[str]:
        notes = [f"property {name}, which {reason}" for name, reason in self._unusable.items()] + self._remarks
        if self.has_surplus:
            notes.append(f"the values after column {len(self.names)}, which have no name")
        return notes

    def _describe_gaps(self, columns: Columns) -> None:
        gaps = {name: np.isnan(columns[name]) for name in self._first_gaps if name not in self._unusable}
        gaps = {name: is_gap for name, is_gap in gaps.items() if is_gap.any()}
        self._unusable |= {name: "holds no numbers" for name in gaps if gaps[name].all()}
        if names := [name for name in gaps if name not in self._unusable]:
            more = np.count_nonzero(np.any([gaps[name] for name in names], axis=0)) - 1
            lines = f"line {min(map(self._first_gaps.__getitem__, names))}" + f" and {more:,} more" * bool(more)
            self._remarks.append(f"the blank or unreadable values of {', '.join(names)} on {lines}")

    def _collect_long_integers(self, block: list[str], values: np.ndarray, first_row: int) -> None:
        """Parse again, as integers, the cells of each column in which float64 has dropped digits."""
        magnitudes = np.abs(values)
        are_long = ((magnitudes >= 2**53) & (magnitudes <= 2**64)).any(axis=0)
        rows = [cells for _, _, cells in self._split_rows(block, 0)] if are_long.any() else []
        for index in np.flatnonzero(are_long).tolist():
            try:
                exact = np.array(
                    [int(cells[index]) for cells in rows], "i8" if values[:, index].max() < 2**63 else "u8"
                )
            except ValueError, IndexError, OverflowError:
                exact = None
            self._long_integers.setdefault(index, []).append((first_row, exact))

    def _restore_long_integers(self, columns: Columns) -> None:
        for index, blocks in self._long_integers.items():
            name = self.names[index]
            if name in self._unusable:
                continue
            exact_blocks = [(first_row, exact) for first_row, exact in blocks if exact is not None]
            others = columns[name].copy()
            for first_row, exact in exact_blocks:
                others[first_row : first_row + len(exact)] = 0
            dtype = np.uint64 if columns[name].max() >= 2**63 else np.int64
            is_valid = len(exact_blocks) == len(blocks) and (dtype is np.int64 or columns[name].min() >= 0)
            restored = cast_exactly(others, dtype) if is_valid else None
            if restored is None or name in (self.axes or find_axes(self.names) or []):
                self._remarks.append(f"the digits of {name} after the 16th")
                continue
            for first_row, exact in exact_blocks:
                restored[first_row : first_row + len(exact)] = exact
            columns[name] = restored

    def _widen(self, width: int) -> None:
        """Add columns up to `width`, if `name_columns` allows it. That may rename the earlier ones."""
        if self.name_columns is not None and len(self.names) < width <= _MAX_WIDTH:
            names = self.name_columns(width)
            renamed = dict(zip(self.names, names))
            self._first_gaps = {renamed[name]: line for name, line in self._first_gaps.items()}
            self._unusable = {renamed[name]: reason for name, reason in self._unusable.items()}
            self.names = names

    def _read_regular(self, block: list[str], line_number: int) -> np.ndarray | None:
        """The block through numpy, or None if a row is irregular."""
        if self.select is not None:
            return None
        if self.decimal_comma:
            if self.delimiter == "," or any("." in line for line in block):
                return None
            block = [line.replace(",", ".") for line in block]
        if (values := self._load_rows(block, lenient=False)) is not None:
            return values
        if self.delimiter is None and (values := self._load_short_rows(block, line_number)) is not None:
            return values
        return self._load_rows(block, lenient=True) if self._first_gaps else None

    def _load_short_rows(self, block: list[str], line_number: int) -> np.ndarray | None:
        """Rows that lack their last cells, as those of a scan's missing returns do."""
        widths = [len(line.split()) for line in block]
        min_width, max_width = min(filter(None, widths), default=0), max(widths)
        axes = self.axes or find_axes(self.names) or self.names
        if min_width == max_width or min_width <= max(map(self.names.index, axes)):
            return None
        padded = [line.rstrip() + " nan" * (max_width - width) for line, width in zip(block, widths) if width]
        values = self._load_rows(padded, lenient=False)
        for index in range(min_width, max_width) if values is not None else ():
            if self.names[index] not in self._first_gaps:
                offset = next(offset for offset, width in enumerate(widths) if 0 < width <= index)
                self._first_gaps[self.names[index]] = self.line_of(line_number + offset)
        return values

    def _load_rows(self, block: list[str], *, lenient: bool) -> np.ndarray | None:
        """`lenient` reads the columns that are known to have gaps through a slower converter that cannot fail."""
        converters: dict[int | str, Callable[[str], float]] = {
            index: len if name in self._unusable else _parse_number_or_nan
            for index, name in enumerate(self.names)
            if name in self._unusable or (lenient and name in self._first_gaps)
        }
        if 0 in converters and any(line.lstrip().startswith(("#", "//")) for line in block):
            return None
        # Integers, as voxels are, parse five times as fast. They have no -0.
        may_be_whole = not converters and "." not in block[0] and "-0" not in "".join(block)
        for dtype in (np.int64, np.float64) if may_be_whole else (np.float64,):
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                values = np.loadtxt(
                    block, dtype, delimiter=self.delimiter, comments=None, converters=converters, quotechar='"', ndmin=2
                )
                self._widen(values.shape[1])
                return values.astype(np.float64, copy=False) if values.shape[1] == len(self.names) else None
        return None

    def _split_rows(self, block: list[str], line_number: int) -> Iterator[tuple[int, str, Row]]:
        """The index, text and cells of each line that holds a point. The first line has the index `line_number`."""
        for index, line in enumerate(block, line_number):
            cells = split_cells(line, self.delimiter)
            if cells and not is_comment(cells) and cells not in (self.names, self.header):
                yield index, line, cells if self.select is None else self.select(cells)

    def _read_cells(self, block: list[str], line_number: int, rows_before: int) -> np.ndarray:
        split_rows = list(self._split_rows(block, line_number))
        self._widen(max((len(cells) for _, _, cells in split_rows), default=0))
        axes, width = self.axes or find_axes(self.names) or [], len(self.names)
        rows, texts = [], [0] * width
        for line_index, line, cells in split_rows:
            number = self.line_of(line_index)
            if self.delimiter == "," and len(cells) > width:
                raise CloudError(
                    f"line {number} has {len(cells)} cells where {width} are expected; "
                    "numbers must not contain commas in a comma-separated file"
                )
            self.has_surplus |= len(cells) > width
            present = len(cells) if self.delimiter is None else line.count(self.delimiter) + 1
            cells += [""] * (width - len(cells))
            row = [self._to_number(cell) for cell in cells[:width]]
            if present < width and not line.rstrip().replace("\t", "").isprintable() and None in row[:present]:
                # A stray byte has taken the position of a separator, and moved the cells after it.
                row[row.index(None) :] = [None] * (width - row.index(None))
            for index in [index for index, value in enumerate(row) if value is None]:
                name, is_blank = self.names[index], cells[index].lower() in _NO_VALUE
                if name not in axes:
                    self._first_gaps.setdefault(name, number)
                    texts[index] += not is_blank
                elif not (is_blank and index < present):
                    raise CloudError(f"line {number} {self._describe_fault(name, cells[index])}")
            rows.append(row)
        # None becomes NaN, so a point with a blank coordinate is dropped and counted with the non-finite.
        values = np.array(rows, np.float64).reshape(-1, width)
        for name, text_count, column in zip(self.names, texts, values.T, strict=True):
            if text_count and text_count >= rows_before + np.count_nonzero(~np.isnan(column)):
                self._unusable.setdefault(name, "holds text")
        return values

    def _to_number(self, cell: str) -> float | None:
        if self.decimal_comma:
            return None if "." in cell else parse_number(cell.replace(",", "."))
        return parse_number(cell)

    def _describe_fault(self, name: str, cell: str) -> str:
        if not cell:
            return f"has no {name}: the row is incomplete or the file is truncated"
        if re.search(r"\d[,.'\s]\d{3}[,.]\d", cell):
            return f"has {name} = {cell[:40]!r}; save the numbers without thousands separators"
        if self.decimal_comma and "." in cell:
            return f"has {name} = {cell[:40]!r}, but other rows have decimal commas"
        if "," in cell:
            return f"has a decimal comma in {cell[:40]!r}; save the file with decimal points"
        return f"has {name} = {cell[:40]!r}, which is not a number"


def _parse_number_or_nan(cell: str) -> float:
    number = parse_number(cell)
    return np.nan if number is None else number


def cast_to_declared_types(columns: Columns, types: dict[str, np.dtype]) -> Columns:
    """Properties in the types that a header declares, unless the text holds more than the type can.

    Coordinates keep every digit: programs declare survey coordinates as float and print doubles.
    """
    axes = find_axes(columns) or []
    for name, values in columns.items():
        if name in axes:
            continue
        if types[name].kind != "f":
            exact = cast_exactly(values, types[name])
            columns[name] = values if exact is None else exact
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = values.astype(types[name])
            columns[name] = values if (np.abs(rounded - values) > 1e-6).any() else rounded
    return columns
