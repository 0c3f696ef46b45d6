"""What a scan or a survey gets from the command line: with no setting, and when it asks for an accuracy."""

import json
import re
from dataclasses import replace

import laspy
import numpy as np
import pytest
from pyproj import CRS
from scipy.spatial import cKDTree

from viewpcgc.codec import PointCloud, encode
from viewpcgc.codec.container.layout import pack_contents, unpack_contents
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.runtime import memory

FOOT = 0.3048
METRES_A_DEGREE = np.array([111_320 * np.cos(np.radians(47.4)), 111_200, 1])


def hills(count, seed=0):
    """A surface 30 wide, with a thin mast."""
    random = np.random.default_rng(seed)
    x, y = random.uniform(0, 30, (2, count))
    z = np.sin(x / 2) * np.cos(y / 3) + random.normal(0, 0.02, count)
    x[:30], y[:30], z[:30] = 9, 9, np.linspace(0, 8, 30)
    return np.stack([x, y, z], axis=1)


def largest_error(a, b):
    return max(cKDTree(a).query(b)[0].max(), cKDTree(b).query(a)[0].max())


def spacing(points):
    return np.median(cKDTree(points).query(points, 2)[0][:, 1])


def write_survey(path, points, crs=None, scales=(0.01, 0.01, 0.01)):
    """Each point's time is its row."""
    header, random = laspy.LasHeader(version="1.4", point_format=7), np.random.default_rng(1)
    header.scales, header.offsets = scales, np.floor(points.min(axis=0))
    if crs:
        header.add_crs(CRS(crs))
    survey = laspy.LasData(header)
    survey.x, survey.y, survey.z = points.T
    survey.gps_time, survey.classification = np.arange(len(points)), random.integers(9, size=len(points))
    survey.intensity, survey.red, survey.green, survey.blue = random.integers(65536, size=(4, len(points)))
    survey.write(path)
    return path


@pytest.fixture
def trip(cli, tmp_path):
    """Encodes a file and decodes it. Gives encode's report and the cloud."""

    def run(source, *options, suffix=".ply"):
        status, output, error = cli("encode", source, "-o", tmp_path / "a.vpc", "-f", "--json", *options)
        assert status == 0, error
        assert cli("decode", tmp_path / "a.vpc", "-o", tmp_path / f"back{suffix}", "-f")[0] == 0
        return json.loads(output), read_cloud(tmp_path / f"back{suffix}")

    return run


@pytest.fixture
def saved(tmp_path):
    def save(points, name="scan.ply", **properties):
        write_cloud(tmp_path / name, PointCloud(points, properties=properties))
        return tmp_path / name

    return save


@pytest.fixture
def survey(tmp_path):
    (tmp_path / "in").mkdir()
    return write_survey(tmp_path / "in" / "survey.las", hills(3000) + (6e5, 8e5, 400), "EPSG:2992")  # In feet.


SCANS = {
    "surface": hills(6000),
    "uneven": hills(3000) ** 2,
    "volume": np.random.default_rng(0).random((2000, 3)),
    "millimetres": np.rint(hills(3000) * 20),
    "two decimals": np.unique((hills(6000) / 15).round(2), axis=0),
}


@pytest.mark.parametrize("name", SCANS)
def test_by_default_a_scan_stays_within_two_spacings(trip, saved, name):
    points = np.unique(SCANS[name], axis=0)
    report, back = trip(saved(points))
    assert report["mode"] == "lossy"
    assert largest_error(points, back.points) <= report["error_bound"] <= 2 * spacing(points)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("surface", ""),
        ("surface", "--alpha 3"),
        ("surface", "--max-error 0.5"),
        ("uneven", "--alpha 3"),
    ],
)
def test_coding_a_decoded_scan_again_does_not_thin_it(trip, saved, name, options):
    counts, points = [], SCANS[name]
    for _ in range(5):
        points = trip(saved(points), *options.split())[1].points
        counts.append(len(points))
    assert counts[-1] >= 0.9 * counts[0]


@pytest.mark.parametrize("shown_by", ["names", "crs", "numbers"])
def test_longitude_and_latitude_keep_their_places(trip, saved, tmp_path, shown_by):
    points = (hills(1500) * (3, 3, 1) / METRES_A_DEGREE + (8.54, 47.37, 400)).round(7)
    source, suffix = saved(points), ".ply"
    if shown_by == "names":
        np.savetxt(source := tmp_path / "a.csv", points, "%.7f", ",", header="lon,lat,alt", comments="")
    elif shown_by == "crs":
        source, suffix = write_survey(tmp_path / "a.las", points, "EPSG:4326", (1e-7, 1e-7, 0.001)), ".las"
    metres = read_cloud(source).points * METRES_A_DEGREE

    def error(*options):
        return largest_error(metres, trip(source, *options, suffix=suffix)[1].points * METRES_A_DEGREE)

    assert error() == 0
    assert error("--alpha", 10) < error("--alpha", 0.5) < 8
    assert 0.05 < error("--max-error", "20cm", *["--units", "m"] * (shown_by == "numbers")) <= 0.2


def test_a_densely_scanned_mast_is_not_taken_for_degrees(trip, saved):
    angles, heights = np.random.default_rng(0).uniform(0, 2 * np.pi, (2, 20_000))
    report, _ = trip(saved(np.stack([np.cos(angles), np.sin(angles), 1.5 * heights], axis=1) + 20))
    assert report["mode"] == "lossy" and not any("unit" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("options", "mode"),
    [
        ("", "lossless"),
        ("--lossless --voxel-size 0.5", "exact on a grid"),
        ("--bits 20", "exact on a grid"),
        ("--keep intensity", "exact points"),
        ("--geometry-only", "exact points"),
        ("--colour-quality 50", "exact points"),
    ],
)
def test_lossless_is_said_only_where_everything_comes_back(cli, survey, options, mode):
    said = cli("encode", survey, *options.split())[1] + cli("info", survey.with_suffix(".vpc"))[1]
    info = json.loads(cli("info", survey.with_suffix(".vpc"), "--json")[1])
    assert info["mode"] == mode
    assert info["lossless"] == (mode == "lossless") == bool(re.search(r"\blossless", said))


@pytest.mark.parametrize("options", ["", "--lossless"])
def test_a_shared_grid_leaves_a_survey_whole(cli, survey, tmp_path, options):
    cli("batch", survey, "-o", tmp_path / "out", "--shared-grid", "--outputs", "ply", *options.split())
    rows = (np.unique(read_cloud(path).points, axis=0) for path in (survey, tmp_path / "out" / "survey.ply"))
    assert np.array_equal(*rows)


def test_a_shared_grid_of_a_given_size_names_the_points_that_it_merges(cli, survey, tmp_path):
    output = cli("batch", survey, "-o", tmp_path / "out", "--shared-grid", "--bits", 5, "--json")[1]
    message = json.loads(output)["rows"][0]["message"]
    assert "shared a voxel" in message and "lossless" not in message


def test_a_shared_grid_keeps_a_fine_frame_within_two_spacings(cli, saved, tmp_path):
    frames = [hills(1500, seed) * scale for seed, scale in enumerate((1, 1, 0.2))]
    paths = [saved(points, f"{number}.ply") for number, points in enumerate(frames)]
    assert cli("batch", *paths, "-o", tmp_path / "out", "--shared-grid", "--outputs", "ply", "-j", 1)[0] == 0
    for points, path in zip(frames, paths):
        assert largest_error(points, read_cloud(tmp_path / "out" / path.name).points) <= 2 * spacing(points)


@pytest.mark.parametrize(
    ("crs", "options", "metres", "limit"),
    [
        ("EPSG:2992", "2cm", FOOT, 0.02),
        ("EPSG:32632", "0.3ft", 1, 0.3 * FOOT),
        ("EPSG:2992", "0.2", 1, 0.2),
        ("EPSG:2992+5703", "5cm", (FOOT, FOOT, 1), 0.05),
        ("EPSG:32632+8228", "5cm --alpha 10", (1, 1, FOOT), 0.05),
        (None, "5cm --units ft", FOOT, 0.05),
    ],
)
def test_an_accuracy_is_converted_by_the_files_units(trip, tmp_path, crs, options, metres, limit):
    source = write_survey(tmp_path / "a.las", hills(1500) + (6e5, 8e5, 400), crs)
    _, back = trip(source, "--max-error", *options.split(), suffix=".laz")
    assert 0.7 * limit < largest_error(read_cloud(source).points * metres, back.points * metres) <= limit


def test_an_accuracy_with_a_unit_asks_for_unknown_units(cli, saved):
    status, _, error = cli("encode", source := saved(hills(500)), "--max-error", "2cm")
    assert status == 1 and "--units" in error and source.name in error
    assert not source.with_suffix(".vpc").exists()


@pytest.mark.parametrize("options", ["", "--alpha 4", "--psnr 40"])
def test_within_a_bound_each_point_has_a_near_source_points_properties(trip, survey, options):
    report, back = trip(survey, "--max-error", 0.8, *options.split(), suffix=".las")
    source, rows = read_cloud(survey), back.properties["gps_time"].astype(int)
    assert np.linalg.norm(source.points[rows] - back.points, axis=1).max() <= 0.8
    assert largest_error(source.points, back.points) <= 0.8
    assert all(np.array_equal(values[rows], back.properties[name]) for name, values in source.properties.items())
    assert np.array_equal(source.colours[rows], back.colours) == (options == "")
    assert all("shared a voxel" in item for item in report["left_out"])


@pytest.mark.parametrize("mode", ["", "--lossless", "--alpha 3", "--max-error 2cm", "--psnr 50"])
def test_keep_chooses_the_properties_in_any_mode(trip, survey, mode):
    report, back = trip(survey, *mode.split(), "--keep", "Classification", "intensity")
    assert sorted(back.properties) == ["classification", "intensity"] and back.colours is None
    assert report["left_out"][0] == "colour" and "gps_time" in " ".join(report["left_out"])


def test_keep_takes_colour_and_normals_and_refuses_a_typo(cli, trip, saved, survey):
    back = trip(survey, "--keep", "colour")[1]
    assert back.properties == {} and back.colours is not None
    normals = dict.fromkeys(("nx", "ny", "nz"), np.ones(3000, np.float32))
    assert trip(saved(hills(3000), **normals), "--keep", "normals")[1].normals.all()
    status, _, error = cli("encode", survey, "--keep", "intensty")
    assert status == 1 and "'intensty'" in error and "classification" in error


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Sets the memory limit of the group above this process's."""

    def limit(size, line="0::/pod/job", file="pod/memory.max"):
        for name, text in {"own": line, "pod/job/memory.max": "max", file: str(size)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
        monkeypatch.setattr(memory, "_CGROUPS", tmp_path)

    if not memory._OWN_CGROUPS.exists():
        pytest.skip("needs Linux")
    return limit


@pytest.mark.parametrize("version_1", [(), ("4:memory:/pod/job", "memory/pod/memory.limit_in_bytes")])
def test_a_small_file_of_too_many_points_is_refused_before_decoding(cli, container, tmp_path, version_1):
    contents = unpack_contents(encode(np.zeros((200_000, 3)), lossless=True))
    (tmp_path / "a.vpc").write_bytes(pack_contents(replace(contents, tiles=contents.tiles * 500, points=10**8)))
    container(4 * 10**9, *version_1)
    status, _, error = cli("decode", tmp_path / "a.vpc")
    needed, free = map(float, re.findall(r"([\d.]+) GB", error))
    assert status == 1 and "a.vpc" in error and "100,000,000 points" in error
    assert free < 4 < 5.6 < needed < 12


def test_a_cloud_too_large_to_encode_is_refused(cli, container, saved):
    source = saved(np.zeros((300_000, 3)))
    container(10**6)
    status, _, error = cli("encode", source)
    assert status == 1 and source.name in error and "needs about 0.2 GB" in error


def test_lengths_are_printed_in_the_unit_that_was_typed_or_else_the_files(cli, survey):
    encoded = cli("encode", survey, "--max-error", "2cm")[1]
    described = cli("info", survey.with_suffix(".vpc"))[1]
    centimetres = float(re.search(r"error bound +([\d.]+) cm", encoded)[1])
    feet = float(re.search(r"error bound +([\d.]+) ft", described)[1])
    assert centimetres == pytest.approx(100 * FOOT * feet, rel=1e-3)


def test_reports_name_the_unit_and_the_decoded_count(cli, trip, survey, tmp_path):
    report, back = trip(survey, "--max-error", "1m")
    row = json.loads(cli("batch", survey, "-o", tmp_path / "out", "--max-error", "1m", "--json")[1])["rows"][0]
    assert (report["length_unit"], report["decoded_points"]) == ("ft", len(back))
    assert (row["length_unit"], row["decoded_points"]) == ("ft", len(back))


def test_a_file_on_a_grid_prints_its_step_and_no_alpha(cli, tmp_path):
    write_cloud(tmp_path / "a.ply", PointCloud(hills(3000)))
    output = cli("encode", tmp_path / "a.ply", "--max-error", "0.5")[1]
    assert re.search(r"^quantised to +0\.5", output, re.MULTILINE)
    assert not re.search(r"^alpha", output, re.MULTILINE)
