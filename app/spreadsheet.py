"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from viewpcgc.codec.files.atomic import write_atomically

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]], *, overwrite: bool = True) -> None:
    text = io.StringIO()
    csv.writer(text).writerow(columns)
    # Quoted, a semicolon or tab in a name starts no new cell where those are taken as separators.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_escape_formula, row) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="backslashreplace"), overwrite=overwrite)


def _escape_formula(cell: object) -> object:
    """A leading apostrophe makes a spreadsheet show text that it would otherwise evaluate."""
    if isinstance(cell, str) and (cell.startswith(_FORMULA_STARTS) or cell[:1].isspace()):
        return f"'{cell}"
    return float(f"{cell:.8g}") if isinstance(cell, float) else cell
