import csv

from hypothesis import example, given
from hypothesis import strategies as st

from viewpcgc.app.spreadsheet import write_csv


@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0")))
@example(text="=1+1")
@example(text="\t@SUM(A1)")
@example(text="-2,3\r\n+4")
def test_text_stays_one_cell_of_text(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_csv(path, ["name", "number"], [[text, -1.5]])
    with path.open(encoding="utf-8", newline="") as file:
        _, (cell, number) = csv.reader(file)
    assert cell in (text, f"'{text}")
    assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert number == "-1.5"
