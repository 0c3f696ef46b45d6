"""Which column of a text file is which: by its header, as the user says, or by a guess that is reported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import mode

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.column_inference import apply_user_names, complete_names, has_leading_label
from viewpcgc.codec.files.names import find_axes, find_colours, infer_axes, is_other_quantity, normalise_name
from viewpcgc.codec.files.table import Row, find_number_indices, is_number, parse_number, split_cells

_ROW_LABEL = re.compile(r"(point|pt|p|pnt|station)?\W*", re.IGNORECASE)
_AFTER_AXES = {".pts": ("intensity",), ".xyzrgb": COLOUR_NAMES, ".xyzn": NORMAL_NAMES}


@dataclass
class ColumnNaming:
    """is_guess: whether nothing names the columns, so that their values must tell colour and normals."""

    names: list[str]
    axes: list[str]
    skipped: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_guess: bool = False


def find_header_axes(cells: Row) -> list[str] | None:
    return find_axes(cells) or (axes if len(axes := infer_axes(cells)) == 3 else None)


def find_header(lines: list[str], delimiter: str | None, points: list[Row]) -> tuple[int | None, Row]:
    """Which of the lines above the points names their columns, if any does, and its cells."""
    width = mode(map(len, points))
    candidates = []
    for number, line in reversed(list(enumerate(lines))):
        line = line.lstrip("#/% ")
        if delimiter is None:
            line = re.sub(r"\s+(?=[(\[])", "", line)  # "X (m)" is one name.
        if line.strip():
            candidates += [(number, split_cells(line, delimiter)), (number, line.replace(",", " ").split())]

    for number, cells in candidates:
        axes = find_header_axes(cells)
        if axes is None or max(map(cells.index, axes)) >= width:
            continue
        if delimiter == "," and width > len(cells):
            raise CloudError(
                f"the header on line {number + 1} names {len(cells)} columns and the rows have {width}; "
                "name them all, and use no commas within numbers"
            )
        return number, cells

    for number, cells in candidates[:1]:
        # Between spaces, a title can have as many words as there are columns.
        has_known_name = width > 3 and any(is_other_quantity(cell) or "_" in cell for cell in cells)
        fits = len(cells) == width or (delimiter is not None and len(cells) > width)
        if fits and not any(map(is_number, cells)) and (delimiter is not None or has_known_name):
            return number, cells
    return None, []


def name_columns(header: Row, points: list[Row], given: Sequence[str], suffix: str) -> ColumnNaming:
    width = max(mode(map(len, points)), len(header)) if header else max(map(len, points))
    if len(set(given)) == len(given) == 3 and set(given) <= set(header):
        return ColumnNaming(complete_names(header, width), list(given))
    if given:
        names, skipped = apply_user_names(given, width, header)
        return ColumnNaming(names, find_axes(names[: len(given)]) or [], skipped)
    if not header:
        first = find_number_indices(points[0])[0]
        first += _has_leading_label([cells[first : first + 4] for cells in points])
        after = _AFTER_AXES.get(suffix, ())
        if width - first - 3 < len(after) or (suffix == ".pts" and width - first - 3 not in (1, 4, 7)):
            after = ()
        return ColumnNaming(
            complete_names([*[""] * first, *AXIS_NAMES, *after], width), list(AXIS_NAMES), is_guess=True
        )

    names = complete_names(header, width)
    axes = find_header_axes(names) or _find_axes_by_elimination(names, header, points[0])
    is_plain = tuple(map(normalise_name, axes)) == AXIS_NAMES
    return ColumnNaming(names, axes, notes=[] if is_plain else [f"{', '.join(axes)} were taken as x, y, z."])


def _find_axes_by_elimination(names: list[str], header: Row, row: Row) -> list[str]:
    """Unknown names are the axes only where no other column could be one."""
    colours = find_colours(names) or []
    free = [
        name
        for name, title, cell in zip(names, [*header, *names[len(header) :]], row)
        if is_number(cell) and not (is_other_quantity(name) or _ROW_LABEL.fullmatch(title) or name in colours)
    ]
    if len(free) != 3:
        raise CloudError(
            f"x, y and z cannot be told among the columns {', '.join(names)}; "
            "give their three names with --columns, or rename them"
        )
    plane = infer_axes(free)
    return [*plane, *(name for name in free if name not in plane)]


def _has_leading_label(rows: list[Row]) -> bool:
    rows = [cells for cells in rows if len(cells) == 4 and all(map(is_number, cells))]
    values = np.array([[parse_number(cell.replace(",", ".")) for cell in cells] for cells in rows], float).reshape(
        -1, 4
    )
    values = values[np.isfinite(values).all(axis=1)]
    # In "7 100.000 200.000 10.000", only the spelling shows which are measurements.
    if all(cells[0].isdecimal() and not cells[1].lstrip("-").isdecimal() for cells in rows):
        values[:, 1] += 0.5 * (values[:, 1] == np.rint(values[:, 1]))
    return has_leading_label(values)
