"""report.csv: a row for each input and α."""

from dataclasses import asdict, fields
from pathlib import Path

from viewpcgc.app.batch.request import REPORT_NAME, Row
from viewpcgc.app.spreadsheet import write_csv

COLUMNS = [column.name for column in fields(Row)]
# Every release's report starts so: new columns go at the end.
_SIGNATURE = ",".join(COLUMNS[: COLUMNS.index("message") + 1]).encode()


def write_report(path: Path, rows: list[Row]) -> None:
    write_csv(path, COLUMNS, ({**asdict(row), "outputs": " | ".join(row.outputs)}.values() for row in rows))


def is_report(path: Path) -> bool:
    """Whether a batch wrote this file, which is then neither a cloud nor the user's own."""
    if path.name != REPORT_NAME or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE
