import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from viewpcgc.app.cli import main
from viewpcgc.app.study.formatting import format_number, format_size
from viewpcgc.codec import encode
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.widgets.scene.region import REGION_COLOURS

WITHOUT_GRAPHICS = """
import sys
from viewpcgc.app.cli import main
status = main(sys.argv[1:])
assert not [name for name in sys.modules if name.startswith(("vtk", "PySide6", "pyvista"))]
sys.exit(status)
"""
CAMERA = {"centre": [0, 0, 0], "direction": [0, 0, -1], "up": [0, 1, 0], "half_height": 30}


@pytest.fixture
def hills(tmp_path):
    x, y = np.indices((70, 70)).reshape(2, -1)
    np.save(tmp_path / "hills $x^$.npy", np.stack([x, y, np.rint(9 + 4 * np.sin(x / 4) * np.cos(y / 5))], axis=1))
    return tmp_path / "hills $x^$.npy"


def test_a_figure_needs_neither_a_display_nor_opengl(hills, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    arguments = ["figure", str(hills), "-o", str(tmp_path / "out.png"), "--alpha", "1", "--json"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_GRAPHICS, *arguments], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["bytes"] == len(encode(np.load(hills), alpha=1))
    pixels = np.array(Image.open(tmp_path / "out.png").convert("RGB"))
    for column in np.array_split(pixels, 3, axis=1):
        assert (column < 250).any(axis=2).mean() > 0.15
        assert (column == list(bytes.fromhex(REGION_COLOURS[0][1:]))).all(axis=2).any()


def test_any_number_of_runs_become_labelled_columns_with_one_error_scale(hills, tmp_path, cli):
    np.save(tmp_path / "coarse.npy", np.load(hills) // 4 * 4)
    (tmp_path / "coarse.drc").write_bytes(bytes(700))
    added = ["--add", "Octree $1$", tmp_path / "coarse.npy", tmp_path / "coarse.drc"]
    added += ["--add", "Same", hills, "1.5kB"]
    status, output, _ = cli("figure", hills, "-o", tmp_path / "out.svg", "--alphas", 1, 6, *added, "--json")
    runs, page = json.loads(output)["runs"], (tmp_path / "out.svg").read_text()
    assert status == 0 and [run["bytes"] for run in runs] == [
        700,
        1500,
        *(len(encode(np.load(hills), alpha=a)) for a in (1, 6)),
    ]
    assert all(f"<!-- {label} -->" in page for label in ("Original", "Octree $1$", "Same", "ViewPCGC, α = 6"))
    assert page.count("<!-- Error, in the file") == 1
    status, _, error = cli("figure", hills, "-o", tmp_path / "bad.png", "--add", "Octree", hills, "soon")
    assert status and "neither a file nor a size" in error


def test_an_inset_shows_its_box_after_the_camera_has_turned(tmp_path, cli):
    plate = np.c_[np.indices((60, 60)).reshape(2, -1).T - 30, np.zeros(3600)]
    colours = np.repeat(np.array([[255, 0, 0], [0, 0, 255]], np.uint8), 3600, axis=0)
    data = encode(PointCloud(np.vstack([plate + (0, 0, 9), plate - (0, 0, 9)]), colours), lossless=True)
    (tmp_path / "plates.vpc").write_bytes(data)
    marked_from_the_red_side = CAMERA | {"centre": [0, 0, 9], "half_height": 10}
    camera = CAMERA | {"direction": [0, 0, 1], "mode": "colour", "regions": [marked_from_the_red_side]}
    (tmp_path / "camera.json").write_text(json.dumps(camera))
    assert (
        cli("figure", tmp_path / "plates.vpc", "-o", tmp_path / "out.png", "--camera", tmp_path / "camera.json")[0] == 0
    )
    red, green, blue = np.array(Image.open(tmp_path / "out.png").convert("RGB")).transpose(2, 0, 1)
    assert not ((red > 150) & (green < 30)).any() and ((blue > 150) & (green < 30))[-500:].mean() > 0.1


@pytest.mark.parametrize("points", [[[1.5, 2, 3]], [[0, 0, 0]] * 50, [[0, 0, z] for z in range(200)]])
def test_degenerate_clouds_and_stored_files_draw(points, tmp_path):
    np.save(tmp_path / "in.npy", np.array(points, float))
    (tmp_path / "in.vpc").write_bytes(encode(np.array(points, float)))
    for name in ("in.npy", "in.vpc"):
        assert main(["figure", str(tmp_path / name), "-o", str(tmp_path / f"{name}.svg")]) == 0
        assert "<image" in (tmp_path / f"{name}.svg").read_text()


@pytest.mark.parametrize(
    "camera",
    [
        "{",
        "[]",
        "{}",
        CAMERA | {"up": [0, 0, 0]},
        CAMERA | {"half_height": 0},
        CAMERA | {"mode": "x"},
        CAMERA | {"regions": [1]},
    ],
)
def test_a_bad_camera_is_named(camera, hills, tmp_path, capsys):
    (tmp_path / "camera.json").write_text(camera if isinstance(camera, str) else json.dumps(camera))
    assert main(["figure", str(hills), "-o", str(tmp_path / "out.png"), "--camera", str(tmp_path / "camera.json")])
    assert "camera.json: is not a saved viewpoint" in capsys.readouterr().err
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize(("name", "cause"), [("old.png", "exists"), ("out.doc", "must end in")])
def test_a_bad_output_is_refused(name, cause, hills, tmp_path, capsys):
    (tmp_path / "old.png").write_text("mine")
    assert main(["figure", str(hills), "-o", str(tmp_path / name)])
    assert cause in capsys.readouterr().err and (tmp_path / "old.png").read_text() == "mine"


@given(st.floats(1e-12, 1e12), st.integers(0, 10**12))
def test_written_numbers_keep_three_digits(value, size):
    assert float(format_number(value)) == pytest.approx(value, rel=0.0051)
    number, unit = format_size(size).split()
    assert float(number) * 1000 ** ["B", "kB", "MB", "GB"].index(unit) == pytest.approx(size, rel=0.0051)
