"""viewpcgc study"""

import json

import numpy as np
import pytest

from viewpcgc.app.anchors import get_geometry_curves
from viewpcgc.codec import decode, encode, inspect
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.metrics import bd_rate, compare

SIZES = {"r1": (2.0, 300), "r2": (0.1, 4000)}


@pytest.fixture
def run_study(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("viewpcgc.app.figure.layout.DPI", 30)

    def run(*arguments, output="out"):
        status, text, error = cli("study", *arguments, "-o", tmp_path / output, "--json")
        assert status == 0, error
        return json.loads(text)

    return run


@pytest.fixture
def curves(tmp_path):
    """B needs half of A's bits on one cloud and a quarter on the other."""
    rows = [
        f"{codec},{cloud},{rate * factor},{psnr}"
        for codec, cloud, factor in (("A", "loot", 1), ("B", "loot", 0.5), ("A", "=queen", 1), ("B", "=queen", 0.25))
        for rate, psnr in ((1, 60), (2, 70))
    ]
    (path := tmp_path / "curves.csv").write_text("\n".join(["codec,cloud,bpp,d1", *rows]))
    return path


@pytest.fixture
def clouds(tmp_path, write_shell):
    """Two originals, and a geometry-only codec's outputs for each in noise/NAME."""
    paths = [
        write_shell(tmp_path / "clouds" / f"{name}_vox5_1.ply", size) for name, size in (("ball", 12), ("egg", 14))
    ]
    for path in paths:
        points = read_cloud(path).points
        (directory := tmp_path / "noise" / path.stem.split("_")[0]).mkdir(parents=True)
        for name, (spread, size) in SIZES.items():
            noise = spread * np.random.default_rng(0).normal(size=points.shape)
            write_cloud(directory / f"{name}_dec.ply", PointCloud(points + noise))
            (directory / f"{name}.bin").write_bytes(bytes(size))
    return paths


def get_d1_rates(result):
    return {(row["codec"], row["anchor"], row["cloud"]): row["d1"] for row in result["bd_rates"]}


def test_curves_give_each_clouds_bd_rate_and_their_mean(run_study, curves):
    expected = {("B", "A", "loot"): -50, ("B", "A", "=queen"): -75, ("B", "A", "mean"): -62.5}
    assert get_d1_rates(run_study("--curves", curves)) == pytest.approx(expected)


def test_the_anchor_can_be_chosen(run_study, curves):
    assert get_d1_rates(run_study("--curves", curves, "--anchor", "b"))["A", "B", "mean"] == pytest.approx(200)


@pytest.mark.parametrize("arguments", [["out/study.vpcstudy"], ["--curves", "out/points.csv"]])
def test_results_are_read_back(run_study, curves, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = run_study("--curves", curves)
    assert run_study(*arguments, output="again")["bd_rates"] == first["bd_rates"]


def test_outputs_are_measured_against_real_files(run_study, clouds, tmp_path):
    result = run_study(clouds[0].parent, "--add", "Noise", tmp_path / "noise", "--alpha", 0.5, 6)
    cloud = read_cloud(clouds[1])
    files = [encode(cloud, alpha=alpha) for alpha in (0.5, 6)]
    ours = [(inspect(data).geometry_bpp, compare(cloud.points, decode(data).points).d1_psnr) for data in files]
    theirs = [
        (
            8 * size / len(cloud),
            compare(cloud.points, read_cloud(tmp_path / f"noise/egg/{name}_dec.ply").points).d1_psnr,
        )
        for name, (_, size) in SIZES.items()
    ]
    assert get_d1_rates(result)["ViewPCGC", "Noise", "egg_vox5_1"] == pytest.approx(100 * bd_rate(theirs, ours))
    assert list(result["bd_rates"][0])[3:] == ["d1", "d2"], "a geometry-only codec has no whole-file BD-rate"
    assert (tmp_path / "out" / "ball_vox5_1_luma.png").read_bytes().startswith(b"\x89PNG")


def test_a_csv_can_list_the_files_to_measure(run_study, clouds, tmp_path):
    rows = [f"Listed,ball,noise/ball/{name}_dec.ply,{2 * size}" for name, (_, size) in SIZES.items()]
    (tmp_path / "list.csv").write_text("\n".join(["codec,cloud,decoded,bytes", *rows]))
    added = "--add", "Noise", tmp_path / "noise", "--curves", tmp_path / "list.csv"
    result = run_study(clouds[0], *added, "--only-added", "--anchor", "Noise")
    assert get_d1_rates(result) == pytest.approx({("Listed", "Noise", "ball_vox5_1"): 100})


def test_a_stored_curve_can_be_the_anchor(run_study, tmp_path):
    anchor = get_geometry_curves("loot_vox10_1200", "d1_psnr")["SparsePCGC"]
    rows = [f"loot_vox10_1200.ply,{0.8 * bpp},{psnr}" for bpp, psnr in anchor]
    (tmp_path / "Mine.csv").write_text("\n".join(["file,bpp,d1", *rows]))
    result = run_study("--curves", tmp_path / "Mine.csv", "--anchor", "SparsePCGC")
    assert list(get_d1_rates(result).values()) == pytest.approx([-20])


def test_an_unknown_anchor_is_refused_with_the_choices(cli, curves, tmp_path):
    _, _, error = cli("study", "--curves", curves, "--anchor", "C", "-o", tmp_path / "out")
    assert "'C' is none of the codecs: A, B" in error
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(cli, curves, tmp_path):
    points = curves.rename(tmp_path / "points.csv")
    assert "is also an input" in cli("study", "--curves", points, "-o", tmp_path, "-f")[2]


@pytest.mark.parametrize(
    ("text", "cause"), [("{}", "no 'version'"), ('{"version": 9}', "version is 9"), ("[", "line 1")]
)
def test_a_bad_study_file_is_refused(cli, tmp_path, text, cause):
    (tmp_path / "bad.vpcstudy").write_text(text)
    assert cause in cli("study", tmp_path / "bad.vpcstudy", "-o", tmp_path / "out")[2]
