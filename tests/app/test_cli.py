import io
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.app.cli import COMMANDS
from viewpcgc.app.commands.console import format_json
from viewpcgc.codec.files import read_cloud

ROOT = Path(__file__).resolve().parents[2]


def strict_json(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def rows_of(cloud):
    rows = np.column_stack([cloud.points, cloud.colours])
    return rows[np.lexsort(rows.T)]


@pytest.fixture
def source(tmp_path, write_shell):
    return write_shell(tmp_path / "shell.ply")


@pytest.fixture
def coded(cli, source):
    assert cli("encode", source)[0] == 0
    return source.with_suffix(".vpc")


def test_lossless_round_trip_has_infinite_psnr_in_valid_json(cli, source, tmp_path):
    assert cli("encode", source, "-o", tmp_path / "a.vpc", "--lossless")[0] == 0
    assert cli("decode", tmp_path / "a.vpc", "-o", tmp_path / "back.ply")[0] == 0
    assert np.array_equal(rows_of(read_cloud(tmp_path / "back.ply")), rows_of(read_cloud(source)))
    result = strict_json(cli("compare", source, tmp_path / "back.ply", "--json")[1])
    assert (result["d1_psnr"], result["d2_psnr"], result["max_error"]) == (math.inf, math.inf, 0)
    assert result["view_psnr"] == result["yuv_psnr"] == math.inf


def test_encode_and_info_report_the_real_file(cli, source, tmp_path):
    output = tmp_path / "a.vpc"
    encoded = strict_json(cli("encode", source, "-o", output, "--alpha", 2, "--json")[1])
    info = strict_json(cli("info", output, "--json")[1])
    assert encoded["size"] == info["size"] == output.stat().st_size == sum(info["section_bytes"].values())
    assert info["bpp"] == pytest.approx(8 * output.stat().st_size / len(read_cloud(source)))
    assert info["alpha"] == pytest.approx(2)
    assert info["section_bytes"]["view"] > 0
    text = cli("info", output)[1]
    assert all(word in text for word in ("view", "error bound", "geometry", info["model"]))


def test_options_reach_the_codec(cli, source):
    arguments = ["--geometry-only", "--no-view", "--voxel-size", 2, "--alpha", 10, "--json"]
    result = strict_json(cli("encode", source, *arguments)[1])
    assert (result["section_bytes"]["colour"], result["section_bytes"]["view"]) == (0, 0)
    assert result["voxel_size"] == 2
    assert "colour" in " ".join(result["left_out"])


def test_a_target_out_of_reach_is_said(cli, source):
    assert "out of reach" in cli("encode", source, "--bpp", 1e-6)[1]
    assert strict_json(cli("encode", source, "--bpp", 1e-6, "-f", "--json")[1])["target_met"] is False


def test_compare_uses_the_peak(cli, tmp_path):
    (tmp_path / "a.xyz").write_text("0 0 0\n10 0 0\n0 10 0\n")
    (tmp_path / "b.xyz").write_text("0 0 1\n10 0 1\n0 10 1\n")
    result = strict_json(cli("compare", tmp_path / "a.xyz", tmp_path / "b.xyz", "--peak", 1023, "--json")[1])
    assert result["d1_psnr"] == pytest.approx(10 * math.log10(3 * 1023**2))
    assert result["d2_psnr"] == pytest.approx(result["d1_psnr"])


def test_compare_takes_a_vpc_file_as_its_decoding(cli, source, coded):
    decoded = strict_json(cli("decode", coded, "--json")[1])["output"]
    assert decoded != str(source)
    assert cli("compare", source, coded) == cli("compare", source, decoded)


def test_an_output_is_overwritten_only_with_force(cli, source, tmp_path):
    output = tmp_path / "a.vpc"
    output.write_bytes(b"precious")
    assert cli("encode", source, "-o", output)[0] == 1
    assert output.read_bytes() == b"precious"
    assert cli("encode", source, "-o", output, "-f")[0] == 0
    assert cli("info", output)[0] == 0


@pytest.mark.parametrize("link", [None, "symlink_to", "hardlink_to"])
def test_a_source_is_never_overwritten(cli, source, link):
    before, output = source.read_bytes(), source.with_name("link.vpc") if link else source
    if link:
        getattr(output, link)(source)
    assert cli("encode", source, "-o", output, "-f")[0] == 1
    assert source.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("encode missing.ply", ["missing.ply", "No such file"]),
        ("encode junk.ply", ["junk.ply", "PLY"]),
        ("encode shell.vpc -o again.vpc", ["shell.vpc", "already"]),
        ("encode shell.ply -o nowhere/a.vpc", ["nowhere", "does not exist"]),
        ("encode shell.ply -o .", ["folder"]),
        ("encode shell.ply -o a.ply", ["a.ply", ".vpc"]),
        ("encode shell.ply -o a.vpc --alpha 11", ["alpha", "11"]),
        ("encode shell.ply -o a.vpc --alpha nan", ["alpha"]),
        ("encode shell.ply -o a.vpc --alpha 1 --lossless", ["--lossless"]),
        ("encode shell.ply -o a.vpc --size 5furlongs", ["--size", "50k"]),
        ("encode shell.ply -o a.vpc --model junk.ply", ["junk.ply"]),
        ("encode shell.ply -o a.vpc --device abacus", ["abacus"]),
        ("decode cut.vpc", ["cut.vpc"]),
        ("decode shell.vpc -o a.docx", ["a.docx", ".ply"]),
        ("info cut.vpc", ["cut.vpc", "checksum"]),
        ("info missing.vpc", ["missing.vpc", "No such file"]),
        ("compare shell.ply cut.vpc", ["cut.vpc"]),
        ("compare shell.ply shell.ply --peak 0", ["peak"]),
        ("batch missing -o out", ["missing"]),
        ("bench missing", ["missing"]),
        ("encod shell.ply", ["did you mean encode"]),
        ("missing.ply", ["missing.ply"]),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(cli, coded, tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    Path("junk.ply").write_text("no cloud")
    Path("cut.vpc").write_bytes(coded.read_bytes()[:-5])
    before = set(tmp_path.iterdir())
    status, output, error = cli(*arguments.split())
    assert status != 0 and output == ""
    assert error.count("\n") == 1 and "unexpected" not in error
    assert all(word in error for word in words), error
    assert set(tmp_path.iterdir()) == before


def test_a_file_or_nothing_opens_the_window(cli, source, monkeypatch):
    opened = []
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("viewpcgc.app.window.launch.launch_window", lambda *a, **k: opened.append((a, k)) or 0)
    assert cli()[0] == cli(source, "--device", "cpu")[0] == 0
    assert [(arguments, options["device"]) for arguments, options in opened] == [
        ((None,), None),
        ((source,), "cpu"),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_the_window_without_a_display_is_an_error_not_a_crash(cli, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    status, _, error = cli()
    assert status == 1 and "display" in error


@pytest.mark.parametrize("arguments", [["--help"], ["info", "shell.vpc"]])
def test_quick_commands_load_nothing_heavy(coded, arguments):
    command = [sys.executable, "-X", "importtime", ROOT / "main.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=coded.parent, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & {"torch", "numba", "scipy", "PySide6", "vtkmodules", "matplotlib"}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_and_the_common_options(cli, name):
    status, text, _ = cli(name, "--help")
    assert status == 0 and "--json" in text
    assert name in cli("--help")[1]


@given(st.dictionaries(st.text(), st.floats(allow_nan=False) | st.text() | st.sampled_from(['"Infinity', "NaN"])))
def test_json_reads_back_as_it_was(value):
    assert strict_json(format_json(value)) == value


def test_a_pipe_that_cannot_hold_a_letter_stops_nothing(cli, write_shell, tmp_path, monkeypatch):
    source = write_shell(tmp_path / "in" / "点群.ply", 6)
    for arguments in (["encode", source, "-o", tmp_path / "点群.vpc"], ["batch", source, "-o", tmp_path / "out"]):
        monkeypatch.setattr(sys, "stdout", pipe := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
        assert cli(*arguments)[0] == 0
        assert rb"\u70b9\u7fa4" in pipe.buffer.getvalue()
    assert (tmp_path / "out" / "report.csv").exists()
