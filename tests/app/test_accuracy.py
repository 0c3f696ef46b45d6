import csv
import json

import numpy as np
import pytest

from viewpcgc.app.accuracy import measure_accuracy, write_accuracy_report
from viewpcgc.codec import PointCloud
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import write_cloud

POINTS = np.indices((10, 10, 2)).reshape(3, -1).T + (512345.0, 5412345.0, 300.0)
SOURCE = PointCloud(POINTS, metadata={"units": "m"})
SHIFTED = PointCloud(POINTS + (0.03, 0.04, -0.12))


def test_a_shift_is_split_into_horizontal_and_vertical():
    report = measure_accuracy(SOURCE, SHIFTED)
    assert [errors.rms for errors in report.components.values()] == pytest.approx([0.05, 0.12, 0.13])
    assert (report.unit, report.passed) == ("m", None)


def test_each_component_is_checked_in_the_unit_of_the_tolerance():
    report = measure_accuracy(SOURCE, SHIFTED, "6cm")
    assert (report.unit, report.vertical.max) == ("cm", pytest.approx(12))
    assert (report.horizontal.passed, report.vertical.exceeding_count, report.passed) == (True, 200, False)


def test_a_vertical_tolerance_leaves_the_total_unchecked():
    report = measure_accuracy(SOURCE, SHIFTED, 0.06, vertical_tolerance="125mm")
    assert (report.horizontal.tolerance, report.total.passed, report.passed) == (pytest.approx(60), None, True)


def test_an_error_of_exactly_the_tolerance_passes():
    assert measure_accuracy(SOURCE, PointCloud(POINTS + (0, 0.07, 0)), "7cm").passed


@pytest.mark.parametrize("swapped", [False, True])
def test_a_point_that_either_cloud_lacks_fails(swapped):
    clouds = [PointCloud(POINTS), PointCloud(POINTS[1:])]
    total = measure_accuracy(*clouds[:: -1 if swapped else 1], 0.5).total
    assert (total.max, total.p95, total.exceeding_count) == (1, 0, 1)


@pytest.mark.parametrize(("metadata", "expected"), [({"degrees": True}, 5.58), ({"units": "m"}, 11.17)])
def test_degrees_are_measured_as_lengths(metadata, expected):
    points = np.random.default_rng(0).random((3000, 3)) * (0.01, 0.01, 40) + (10, 60, 0)
    report = measure_accuracy(PointCloud(points, metadata=metadata), PointCloud(points + (1e-6, 0, 0)), "5cm")
    assert (report.horizontal.max, report.passed) == (pytest.approx(expected, abs=0.02), False)


@pytest.mark.parametrize(("tolerance", "message"), [("2cm", "in cm.*--units"), (-1, "not -1"), ("wide", "'wide'")])
def test_an_unusable_tolerance_is_refused(tolerance, message):
    with pytest.raises(SettingsError, match=message):
        measure_accuracy(PointCloud(POINTS), SHIFTED, tolerance)


def test_the_report_is_saved_in_each_format(tmp_path):
    for suffix in ("txt", "csv", "json"):
        write_accuracy_report(tmp_path / f"r.{suffix}", measure_accuracy(SOURCE, SHIFTED, "6cm"), "=a.laz", "a.vpc")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [(row["source"], row["result"]) for row in rows[:2]] == [("'=a.laz", "pass"), ("'=a.laz", "FAIL")]
    assert json.loads((tmp_path / "r.json").read_text())["vertical"]["max"] == pytest.approx(12)
    assert "FAIL, 200 over 6 cm" in (tmp_path / "r.txt").read_text()


@pytest.fixture
def cloud_paths(tmp_path):
    write_cloud(tmp_path / "a.ply", PointCloud(POINTS))
    write_cloud(tmp_path / "b.ply", SHIFTED)
    return tmp_path / "a.ply", tmp_path / "b.ply"


@pytest.mark.parametrize(("tolerance", "status", "result"), [("14cm", 0, "pass"), ("6cm", 3, "FAIL")])
def test_compare_checks_the_tolerance_and_saves_the_report(cli, cloud_paths, tmp_path, tolerance, status, result):
    report = tmp_path / "report.txt"
    assert cli("compare", *cloud_paths, "--tolerance", tolerance, "--units", "m", "--report", report)[0] == status
    assert report.read_text().split()[-2:] == ["result", result]


def test_compare_always_splits_the_error(cli, cloud_paths):
    assert json.loads(cli("compare", *cloud_paths, "--json")[1])["accuracy"]["vertical"]["max"] == pytest.approx(0.12)


def test_compare_overwrites_no_report_without_force(cli, cloud_paths, tmp_path):
    (report := tmp_path / "report.csv").write_text("earlier")
    assert "exists" in cli("compare", *cloud_paths, "--report", report)[2]
    assert report.read_text() == "earlier"
