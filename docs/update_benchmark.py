"""Puts a run's tables and plots into the manual: python docs/update_benchmark.py bench-results

A comment above a table names its CSV file, and optionally the first words of the rows to show. The table's header row
selects the columns. A table that the run did not produce is left as it is, and is listed.
"""

import csv
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from viewpcgc.app.bench.table import Table

PLOTS = {
    "whole_longdress_vox10_1300.png": "whole_files.png",
    "fig5_longdress_vox10_1300.png": "rate_distortion.png",
    "sequence_longdress.png": "sequences.png",
}
MARKED_TABLE = re.compile(r"^(<!-- (\w+)(.*) -->\n)\| (.*) \|\n(?:\|.*\n)*", re.MULTILINE)
FRAME_SUFFIX = re.compile(r"_vox\d+_\w+")


def update_page(page: str, results: Path) -> tuple[str, list[str]]:
    """Returns the new text, and a line for each table that was not updated."""
    skipped = []

    def replace_table(match: re.Match[str]) -> str:
        comment, name, row_keys, header = match.groups()
        if not (path := results / f"{name}.csv").exists():
            skipped.append(f"{name}: is not in this run")
            return match[0]
        columns, keys = header.split(" | "), row_keys.split()
        reader = csv.DictReader(FRAME_SUFFIX.sub("", path.read_text(encoding="utf-8-sig")).splitlines())
        rows = [row for row in reader if not keys or row[columns[0]] in keys]
        if missing := [column for column in columns if column not in (reader.fieldnames or ())]:
            skipped.append(f"{name}: this run has no column {', '.join(map(repr, missing))}")
            return match[0]
        table = Table(name, name, [{column: _parse_cell(row[column]) for column in columns} for row in rows])
        return comment + table.format_markdown().partition("\n\n")[2]

    return MARKED_TABLE.sub(replace_table, page), skipped


def _parse_cell(cell: str) -> object:
    for parse in (int, float):
        with suppress(ValueError):
            return parse(cell)
    return cell.removeprefix("'")


def main(results: Path) -> None:
    docs = Path(__file__).parent
    for page in (*sorted(docs.glob("*.md")), docs.parent / "README.md"):
        text, skipped = update_page(page.read_text(encoding="utf-8"), results)
        page.write_text(text, encoding="utf-8")
        for line in skipped:
            print(f"{page.name}: not updated: {line}")
    for source, target in PLOTS.items():
        if (results / source).exists():
            shutil.copyfile(results / source, docs / target)
        else:
            print(f"{target}: not updated: {source} is not in this run")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
