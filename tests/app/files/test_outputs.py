import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from viewpcgc import codec

ROWS = "1 2 3\n4 5 6\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/stdout")
def test_a_piped_output_holds_the_file_and_nothing_else(cli, ask):
    Path("scan.xyz").write_text(ROWS)
    ask("encode", "scan.xyz")
    (reading, writing), before = os.pipe(), os.dup(1)
    os.dup2(writing, 1)
    try:
        with open(writing, "w") as pipe, redirect_stdout(pipe):
            status, _, report = cli("encode", "scan.xyz", "-o", "/dev/stdout", "-f")
    finally:
        os.dup2(before, 1)
        os.close(before)
    with open(reading, "rb") as pipe:
        assert pipe.read() == Path("scan.vpc").read_bytes()
    assert status == 0 and "bitrate" in report


@pytest.mark.parametrize(
    ("work", "arguments"),
    [("compress", ["encode", "scan.xyz", "-o", "late.vpc"]), ("decode", ["decode", "scan.vpc", "-o", "late.ply"])],
)
def test_an_output_that_appears_during_the_work_stays(cli, ask, monkeypatch, work, arguments):
    Path("scan.xyz").write_text(ROWS)
    ask("encode", "scan.xyz")
    output, do_work = Path(arguments[-1]), getattr(codec, work)

    def with_a_rival(*given, **named):
        output.write_text("another program's")
        return do_work(*given, **named)

    monkeypatch.setitem(vars(codec), work, with_a_rival)
    assert cli(*arguments) == (1, "", f"viewpcgc: {output}: appeared during the work; use -f to overwrite it\n")
    assert output.read_text() == "another program's"
    assert {path.name for path in Path().iterdir()} == {"scan.xyz", "scan.vpc", output.name}
