"""A table of results, as Markdown and as CSV."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from viewpcgc.app.spreadsheet import write_csv

Record = dict[str, Any]

ENCODE, DECODE, BPP, PEAK = "encode, s", "decode, s", "bits per point", "peak memory, GB"
"""The columns that several tables share."""


@dataclass(frozen=True)
class Table:
    """Rows may lack columns. `name` is the CSV file's, and `printed` is off for long tables of raw points."""

    name: str
    title: str
    rows: list[Record]
    printed: bool = True

    @property
    def columns(self) -> list[str]:
        named = dict.fromkeys(column for row in self.rows for column in row)
        return [column for column in named if any(_known(row.get(column)) is not None for row in self.rows)]

    def get_cells(self) -> list[list[Any]]:
        columns = self.columns
        return [[_known(row.get(column)) for column in columns] for row in self.rows]

    def format_markdown(self) -> str:
        lines = [self.columns, ["---"] * len(self.columns), *(map(_text, row) for row in self.get_cells())]
        return "\n".join([f"### {self.title}", "", *(f"| {' | '.join(line)} |" for line in lines), ""])


class Results:
    """Saves and shows each table as it comes, so that a run that is cut short keeps what it has."""

    def __init__(self, directory: Path, echo: bool) -> None:
        self.rows: dict[str, list[Record]] = {}
        self._directory, self._echo = directory, echo

    def add(self, table: Table) -> None:
        if not table.rows:
            return
        self.rows[table.name] = table.rows
        self._directory.mkdir(parents=True, exist_ok=True)
        write_csv(self._directory / f"{table.name}.csv", table.columns, table.get_cells())
        if self._echo and table.printed:
            print(table.format_markdown(), flush=True)


def average_known(values: Iterable[float | None]) -> float | None:
    """Of the values that are known."""
    known = [value for value in map(_known, values) if value is not None]
    return fmean(known) if known else None


def _known(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int) or (isinstance(value, float) and abs(value) >= 1000):
        return f"{value:,.0f}"
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", "\\|")
