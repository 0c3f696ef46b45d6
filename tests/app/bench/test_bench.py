import csv
import json
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from viewpcgc.app.anchors import get_geometry_curves, get_sequence_curves
from viewpcgc.app.bench import rates, sequences
from viewpcgc.app.bench.context import BenchContext, RatePoint, find_clouds, require_same_points
from viewpcgc.app.bench.sizes import resize_cloud
from viewpcgc.app.bench.table import Results, Table
from viewpcgc.codec import decode, encode, encode_sequence, open_sequence
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.metrics import compare, luma_psnr
from viewpcgc.codec.settings import PRESETS

LONGDRESS = "longdress_vox10_1300"


@pytest.fixture
def source(tmp_path, write_shell):
    """A sphere under a standard name, so that the peers' figures are looked up."""
    return write_shell(tmp_path / "clouds" / f"{LONGDRESS}.ply", 16)


@pytest.fixture
def survey(tmp_path, write_shell):
    path = write_shell(tmp_path / "scans" / "survey.laz", 10, 0.01, 500_000)
    cloud = read_cloud(path)
    cloud.properties["gps_time"] = 1e5 + np.arange(len(cloud)) / 1000
    write_cloud(path, cloud)
    return path


@pytest.fixture
def bench(cli, source, tmp_path):
    def run(options):
        common = ["-o", tmp_path / "out", "--repeats", 1, "--alphas", 1, 6, "--json"]
        status, output, error = cli("bench", source.parent, *common, *options.split())
        assert status == 0, error
        result = json.loads(output)
        columns = {column for rows in result["tables"].values() for row in rows for column in row}
        assert not [column for column in columns if "_" in column.replace(LONGDRESS, "")]
        return result

    return run


def test_rates_are_those_of_real_files(bench, source, tmp_path):
    tables = bench("--only rd lossless")["tables"]
    points = read_cloud(source).points
    for row, alpha in zip(tables["fig5_curves"], (1, 6), strict=True):
        data = encode(points, alpha=alpha)
        quality = compare(points, decode(data).points)
        assert row["bits per point"] == 8 * len(data) / len(points)
        assert (row["D1, dB"], row["D2, dB"]) == pytest.approx((quality.d1_psnr, quality.d2_psnr))
    ratios = {row["codec"]: row[LONGDRESS] for row in tables["lossless_ratios"]}
    assert ratios["Unicorn v3"] == pytest.approx(8 * len(encode(points, lossless=True)) / len(points) / 0.5525)
    with (tmp_path / "out" / "table2_times.csv").open() as file:
        assert {"ViewPCGC", "SparsePCGC", "G-PCC v23 trisoup"} <= {row["codec"] for row in csv.DictReader(file)}
    assert (tmp_path / "out" / f"fig5_{LONGDRESS}.png").read_bytes().startswith(b"\x89PNG")


def test_a_curve_at_half_a_peers_rate_is_fifty_percent_below_it():
    d1_curve, d2_curve = (get_geometry_curves(LONGDRESS, metric)["SparsePCGC"] for metric in ("d1_psnr", "d2_psnr"))
    ours = [RatePoint(1, 1, 0, bpp / 2, d1, d2, 1, 1, 1) for (bpp, d1), (_, d2) in zip(d1_curve, d2_curve)]
    rows = {(row["codec"], row["figures"]): row for row in rates.compute_anchor_bd_rates({LONGDRESS: ours})}
    sparse = rows["SparsePCGC", "published"]
    assert (sparse["longdress D1"], sparse["longdress D2"]) == pytest.approx((-50, -50))
    assert rows["G-PCC v23 trisoup", "measured"]["longdress D2"] is None


def test_studies_use_their_settings(bench):
    tables = bench("--only view offsets colour")["tables"]
    assert [row["the view's bytes"] for row in tables["view_off_curves"]] == [0, 0]
    assert tables["view"][0]["mean view bytes"] > 0
    assert [row["α"] for row in tables["offsets_curves"]] == [1, 6]
    (exact,) = tables["colour_lossless"]
    assert exact["ratio to G-PCC"] == pytest.approx(exact["bits per point"] / 11.554)
    assert [row["codec"] for row in tables["colour"]] == ["G-PCC v21 RAHT", "Unicorn v1"]


def test_whole_files_stand_beside_the_peers(bench, source, tmp_path):
    tables = bench("--only whole")["tables"]
    assert [row["codec"] for row in tables["whole"]] == ["G-PCC v23 trisoup + RAHT", "V-PCC R22 all-intra"]
    assert tables["whole_settings"][0]["bytes"] == len(encode(read_cloud(source)))
    assert tables["whole_settings"][2]["bytes"] <= 15_000
    assert (tmp_path / "out" / f"whole_{LONGDRESS}.png").read_bytes().startswith(b"\x89PNG")


def test_the_effort_study_asks_for_high_effort(bench, monkeypatch):
    asked = []

    def quick_encode(points, *, high_effort=False, **settings):
        asked.append(high_effort)
        return encode(points, **settings)

    monkeypatch.setattr("viewpcgc.codec.encode", quick_encode)
    assert len(bench("--only effort --alphas 3")["tables"]["high_effort_curves"]) == 1
    assert asked[-2:] == [False, True]


def test_scans_stand_beside_their_source(bench, survey):
    result = bench(f"--only scans grids --scans {survey.parent}")
    (row,) = result["tables"]["scans"]
    assert row["source, bytes"] == survey.stat().st_size
    assert row["lossless, bytes"] == len(encode(read_cloud(survey), lossless=True))
    assert result["tables"]["scan_properties"][0]["properties that vary"] == "gps_time"
    assert result["tables"]["scan_surveys"][0]["bytes"] < row["lossless, bytes"]
    assert list(result["not_run"]) == ["grids"]


def test_speed_is_compared_with_gpcc_through_the_yardstick(bench, monkeypatch):
    monkeypatch.setattr("viewpcgc.app.bench.context.time_call", lambda work: (2.0, work()))
    lossy, lossless = bench("--only speed")["tables"]["speed"]
    assert (lossy["against"], lossless["against"]) == ("G-PCC v23 trisoup", "G-PCC v23 octree")
    assert lossy["encode, ratio to G-PCC"] == pytest.approx(1 / 1.69)
    assert 0 < lossy["matrix products, % of decode"] < 100


def test_targets_are_met_and_timed_against_a_plain_encode(bench, source, monkeypatch):
    recolour_seconds = iter([7.0, 3.0, 1.0])

    def measure_seconds(_, work):
        return (3.0 if "size" in work.keywords else 2.0) if isinstance(work, partial) else next(recolour_seconds)

    monkeypatch.setattr(BenchContext, "measure_seconds", measure_seconds)
    tables = bench("--only targets")["tables"]
    plain, half, twice = rows = [row for row in tables["speed_targets"] if row["cloud"] == "with colour"]
    assert plain["bytes"] == len(encode(read_cloud(source)))
    assert half["bytes"] <= round(plain["bytes"] / 2) < plain["bytes"] < twice["bytes"] <= 2 * plain["bytes"]
    assert [row["time, ratio to no setting"] for row in rows] == [1, 1.5, 1.5]
    assert tables["speed_recolour"][0]["ratio to the colour's own time"] == 0.25


def test_a_sequence_stands_beside_vpcc_and_all_intra(bench, write_shell, tmp_path, monkeypatch):
    for name, value in {"VPCC_FRAME_COUNT": 2, "STILL_POINTS": 500, "STILL_FRAME_COUNT": 2, "ALPHAS": (2, 6)}.items():
        monkeypatch.setattr(sequences, name, value)
    paths = [write_shell(tmp_path / "frames" / f"longdress_vox10_{number}.ply", number) for number in (9, 10, 11)]
    tables = bench(f"--only sequences --sequences {paths[0].parent}")["tables"]
    encode_sequence(paths[:2], tmp_path / "clip.vpc", alpha=6, names=["frame_000000", "frame_000001"])
    with open_sequence(tmp_path / "clip.vpc") as clip:
        luma = np.mean([luma_psnr(read_cloud(path), frame) for path, frame in zip(paths, clip)])
        assert [tables["sequences_curves"][1][key] for key in ("Mbit/s", "luma, dB")] == pytest.approx(
            [clip.info.mbps, luma]
        )
    assert tables["sequences"][-1]["against"] == "V-PCC R22 random access"
    assert [row["sequence"] for row in tables["sequences_inter"]] == ["longdress", "still scene"]
    assert (tmp_path / "out" / "sequence_longdress.png").read_bytes().startswith(b"\x89PNG")


def test_presets_share_their_measurements_with_the_other_parts(bench, source, monkeypatch):
    calls = []

    def counting_encode(cloud, **settings):
        calls.append((len(cloud), type(cloud), repr(settings)))
        return encode(cloud, **settings)

    monkeypatch.setattr("viewpcgc.codec.encode", counting_encode)
    monkeypatch.setattr("viewpcgc.app.bench.processes.measure_command", lambda *_: {"seconds": 1.0})
    tables = bench("--only presets rd --alphas 3")["tables"]
    geometry_calls = [call for call in calls if call[1] is np.ndarray and "alpha" in call[2]]
    assert len(geometry_calls) == len(set(geometry_calls)) == len(PRESETS)
    points = read_cloud(source).points
    ratios = [8 * len(encode(points, lossless=True, preset=name)) / len(points) / 0.5525 for name in PRESETS]
    assert [row["lossless geometry, ratio to Unicorn v3"] for row in tables["presets"]] == pytest.approx(ratios)
    assert len(tables["presets_speed"]) == 3 * len(PRESETS)


def test_vpccs_bitrate_is_its_frame_size_times_the_frame_rate():
    curves = get_sequence_curves("longdress", "luma_psnr", 30, geometry_only=False)
    assert curves["V-PCC R22 random access"][0] == pytest.approx((2.04936, 25.93))


def test_sizes_are_timed_for_geometry_colour_and_a_survey(bench, survey, monkeypatch):
    monkeypatch.setattr("viewpcgc.app.bench.sizes.call_in_subprocess", lambda function, *given: function(*given))
    monkeypatch.setattr("viewpcgc.app.bench.sizes.WARM_UP_POINTS", 10)
    tables = bench(f"--only sizes --sizes 500 2000 --scans {survey.parent}")["tables"]
    (_, geometry), (_, coloured), (_, large) = (tables[name] for name in ("sizes", "sizes_colour", "sizes_survey"))
    assert geometry["bits per point"] < coloured["bits per point"]
    assert large["bits per point"] == 8 * len(encode(resize_cloud(read_cloud(survey), 2000), lossless=True)) / 2000


@pytest.fixture
def update_page(tmp_path):
    rows = [{"cloud": LONGDRESS, "bytes": 1234, "D1, dB": 70.126}, {"cloud": "--other", "bytes": 7}]
    Results(tmp_path, echo=False).add(Table("rates", "Rates", rows))
    script = runpy.run_path(str(Path(__file__).parents[3] / "docs" / "update_benchmark.py"))
    return lambda page: script["update_page"](page, tmp_path)


PAGE = "Before.\n\n<!-- rates -->\n| cloud | D1, dB |\n| --- | --- |\n| old | 1 |\n\nAfter.\n"


def test_a_page_takes_its_tables_from_a_run(update_page):
    assert update_page(PAGE) == (PAGE.replace("| old | 1 |", "| longdress | 70.13 |\n| --other |  |"), [])
    assert "other" not in update_page(PAGE.replace("rates", "rates longdress"))[0]


@pytest.mark.parametrize(("old", "new"), [("rates", "speed"), ("D1", "D2")])
def test_a_table_that_the_run_lacks_stays_and_is_listed(update_page, old, new):
    text, (line,) = update_page(PAGE.replace(old, new))
    assert text == PAGE.replace(old, new)
    assert new in line


def test_results_are_overwritten_only_with_force(cli, source, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "lossless.csv").write_text("earlier")
    assert cli("bench", source.parent, "-o", tmp_path / "out", "--only", "lossless")[0] == 1
    assert (tmp_path / "out" / "lossless.csv").read_text() == "earlier"
    status, output, _ = cli("bench", source.parent, "-o", tmp_path / "out", "--only", "lossless", "-f")
    assert status == 0 and f"| {LONGDRESS} |" in output


def test_of_a_whole_sequence_only_the_reported_frame_is_taken(tmp_path):
    for frame in range(1280, 1320):
        (tmp_path / f"longdress_vox10_{frame}.ply").touch()
    assert [subject.name for subject in find_clouds([tmp_path], tmp_path / "out")] == [LONGDRESS]


@pytest.mark.parametrize("count", [1, 500, 20_000])
def test_resized_clouds_have_distinct_voxels(source, count):
    points = resize_cloud(read_cloud(source), count).points
    assert len(np.unique(points, axis=0)) == len(points) == count
    assert np.array_equal(points, np.rint(points))


def test_a_resized_survey_has_distinct_times_and_stays_on_its_lattice(survey, tmp_path):
    cloud = resize_cloud(read_cloud(survey), 5000)
    assert len(np.unique(cloud.properties["gps_time"])) == len(np.unique(cloud.points, axis=0)) == 5000
    write_cloud(tmp_path / "copies.las", cloud)
    require_same_points(cloud.points, read_cloud(tmp_path / "copies.las").points)


def test_a_wrong_lossless_result_is_refused():
    points = np.arange(12.0).reshape(4, 3)
    require_same_points(points, points[::-1])
    with pytest.raises(RuntimeError):
        require_same_points(points, points[[0, 1, 2, 2]])


def test_markdown_leaves_out_unknown_values():
    rows = [{"a": "x|y", "b": float("nan"), "c": 1234}, {"a": "z", "d": 0.012345}]
    assert Table("t", "T", rows).format_markdown().splitlines()[2:] == [
        "| a | c | d |",
        "| --- | --- | --- |",
        "| x\\|y | 1,234 |  |",
        "| z |  | 0.0123 |",
    ]
