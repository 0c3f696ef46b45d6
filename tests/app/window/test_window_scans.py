"""A surveyor's work: reading a scan, measuring it, and compressing it to an accuracy."""

import json

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from scipy.spatial import KDTree

from viewpcgc.app.study.render_styles import LAS_CLASSES
from viewpcgc.codec import decode
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import compare
from viewpcgc.codec.settings import DEFAULT_PRESET, PRESETS, Settings
from viewpcgc.widgets.panels.quality_panel import Rate
from viewpcgc.widgets.theme import get_theme

ROOF, SOUTH, NORTH = (636015, 849010, 406.8), (636003, 849002, 400.2), (636003, 849018, 400.2)


def test_a_scan_opens_whole_by_height_and_can_be_read_and_measured(start, survey):
    user = start()
    user.drop(survey)
    view, seen = user.views.left, user.views.left.frame.owners >= 0
    assert seen.mean() > 0.1 and not seen[:, [0, -1]].any(), "the first file is not cropped"
    assert user.views.render_style.legend.title == "Height, ft" and view.marks.unit == "ft"
    user.press(Qt.Key.Key_7)
    assert view.pose.direction == pytest.approx((0, 0, -1), abs=1e-3)
    assert user.get_colour(view, ROOF).sum() > user.get_colour(view, SOUTH).sum() + 200

    user.pick(user.commands.colour_by, "intensity")
    assert user.get_colour(view, NORTH).sum() > user.get_colour(view, SOUTH).sum() + 200
    user.pick(user.commands.colour_by, "classification")
    assert [code.name for code in user.views.render_style.legend.codes] == ["2 Ground", "6 Building"]
    assert user.get_colour(user.views.right, ROOF)[2] > user.get_colour(user.views.right, SOUTH)[2] + 20
    assert user.share(view, LAS_CLASSES[6][1]) > 0, "the legend's swatch"

    user.press(Qt.Key.Key_M)
    user.click(view, user.project_point(view, ROOF))
    reading = user.bench.reading.items
    assert [float(reading[axis].removesuffix(" ft")) for axis in "xyz"] == pytest.approx(ROOF, abs=0.6)
    assert reading["classification"] == "6 Building" and user.views.regions == ()
    user.click(user.views.right, user.project_point(view, SOUTH))
    distance = user.bench.reading.items["Distance"]
    assert distance == f"{np.linalg.norm(np.subtract(*user.views.probes)):.3f} ft"
    assert float(distance.split()[0]) == pytest.approx(np.linalg.norm(np.subtract(ROOF, SOUTH)), abs=0.8)

    user.open_tab("Source")
    facts = user.bench.source_facts.items
    assert "Oregon" in facts["CRS"] and facts["Spacing"].endswith(" ft") and "intensity" in facts["Fields"]
    user.views.set_pose(view.pose.zoom(8))
    user.wait()
    assert np.abs(np.median(user.see(view)[-38:-14, -40:-14], axis=(0, 1)) - user.see(view)[0, 0]).max() < 30, (
        "the scale bar has a plate over the cloud"
    )


def test_an_accuracy_keeps_its_unit_and_the_chosen_fields(start, survey):
    user = start()
    user.drop(survey)
    quality, source = user.bench.quality, read_cloud(survey)
    user.click(quality.modes.buttons["max_error"])
    user.enter(quality.accuracy, "2 cm")
    assert quality.remarks["max_error"].text() == "= 0.0656 ft" and not user.bench.result.left_out.isVisible()
    keep = quality.keep
    keep.popup.popup(QPoint(600, 100))
    keep.none.click()
    for name in ("intensity", "classification"):
        (item,) = keep.list.findItems(name, Qt.MatchFlag.MatchExactly)
        user.qtbot.mouseClick(
            keep.list.viewport(), Qt.MouseButton.LeftButton, pos=keep.list.visualItemRect(item).center()
        )
    keep.popup.hide()
    user.wait()
    decoded = decode(user.session.result.compressed.data)
    assert 0.01 < compare(source.points, decoded.points, d2=False).max_error <= 0.02 / 0.3048
    assert set(decoded.properties) == {"intensity", "classification"}
    assert user.bench.result.left_out.text().startswith("Left out: return_number")


def test_a_survey_is_not_degraded_unasked_and_what_is_left_out_is_plain(user, survey, tmp_path):
    user.set_alpha(1)
    user.enter(user.bench.options.lengths["max_error"], "2 cm")
    assert "needs the file's units" in user.message and user.bench.options.isVisible()
    user.drop(survey)
    assert user.bench.quality.get_rate().mode == "auto" and user.views.right.side.detail.startswith("lossless")
    user.click(user.bench.options.switches["geometry_only"], QPoint(6, 8))
    user.click(user.bench.options_button)
    user.click(user.bench.quality.modes.buttons["lossless"])
    assert "intensity" in user.bench.result.left_out.text() and "lossless" not in user.views.right.side.detail
    assert "not kept are lost" in user.bench.quality.remarks["lossless"].text()
    assert user.share(user.bench.result, get_theme().warning, tolerance=30) > 0.002


def test_degrees_are_drawn_and_measured_in_metres(start, tmp_path):
    east, north = np.indices((9, 9)).reshape(2, -1) * 1e-4
    rows = np.c_[10 + east, 60 + north, 5 + 1e4 * east]
    np.savetxt(tmp_path / "gps.csv", rows, "%.7f", ",", header="longitude,latitude,height", comments="")
    user = start()
    user.drop(tmp_path / "gps.csv")
    assert np.ptp(user.views.layers[0].points, axis=0) == pytest.approx((44.6, 89.1, 8), rel=0.01)
    user.press(Qt.Key.Key_M)
    user.click(user.views.left, user.project_point(user.views.left, user.views.layers[0].points[40]))
    assert float(user.bench.reading.items["y"].removesuffix(" degree")) == pytest.approx(60.0004, abs=1e-7)


def test_the_measure_panel_covers_no_part_of_the_views(surveyor):
    surveyor.press(Qt.Key.Key_M)
    size = surveyor.views.size()
    surveyor.click_point(surveyor.views.left, ROOF)
    assert surveyor.bench.reading.isVisible()
    assert not surveyor.bench.reading.geometry().intersects(surveyor.views.geometry())
    assert surveyor.views.size() == size


def test_accuracy_and_keep_carry_over_to_the_next_survey(surveyor, survey, tmp_path):
    quality = surveyor.bench.quality
    quality.set_rate(Rate("max_error", "2 cm"))
    quality.keep.popup.popup(QPoint(600, 100))
    quality.keep.list.findItems("intensity", Qt.MatchFlag.MatchExactly)[0].setCheckState(Qt.CheckState.Unchecked)
    quality.keep.popup.hide()
    surveyor.drop(survey.copy(tmp_path / "next.las"))
    result = surveyor.session.result
    assert result.run.settings.max_error == "2 cm"
    assert set(read_cloud(survey).properties) - set(result.cloud.properties) == {"intensity"}


@pytest.mark.parametrize("accuracy", ["2 cm", "0.1"])
def test_an_accuracy_does_not_carry_over_to_a_cloud_of_unknown_units(surveyor, frames, gate, accuracy):
    surveyor.bench.quality.set_rate(Rate("max_error", accuracy))
    surveyor.drop(frames[0], wait=False)
    surveyor.wait(lambda: bool(gate.started))
    assert surveyor.session.requested == Settings()


def test_lengths_are_shown_in_the_unit_that_was_typed(surveyor):
    surveyor.bench.quality.set_rate(Rate("max_error"))
    surveyor.enter(surveyor.bench.quality.accuracy, "2 cm")
    value, unit = surveyor.bench.result.get_metrics()["Largest error"].split()
    assert (float(value), unit) == (pytest.approx(30.48 * surveyor.session.result.run.quality.max_error, 1e-3), "cm")
    value, unit = surveyor.bench.file_facts.items["Error bound"].split()
    assert (float(value), unit) == (pytest.approx(2, abs=0.3), "cm")
    surveyor.press(Qt.Key.Key_3)
    legend = surveyor.views.render_style.legend
    assert (legend.title, legend.format_labels()) == ("Error, cm", ("0", "1", "≥ 2"))


def test_a_surveys_geometry_is_labelled_as_positions(surveyor):
    assert [section.name for section in surveyor.bench.sections.sections] == [
        "Header",
        "Point positions",
        "Other fields",
    ]


def test_errors_pass_the_accuracy_and_fail_a_tighter_tolerance_in_the_saved_report(surveyor, survey, tmp_path):
    panel, source = surveyor.bench.accuracy, read_cloud(survey).points
    surveyor.click(surveyor.bench.quality.modes.buttons["max_error"])
    surveyor.enter(surveyor.bench.quality.accuracy, "2 cm")
    assert [row[-1] for row in panel.get_rows().values()] == ["Pass"] * 3
    decoded = decode(surveyor.session.result.compressed.data).points
    vertical_cm = 30.48 * np.abs(source - decoded[KDTree(decoded).query(source)[1]])[:, 2].max()
    assert float(panel.get_rows()["Vertical"][0].removesuffix(" cm")) == pytest.approx(vertical_cm, rel=0.01)

    surveyor.enter(panel.vertical_tolerance, "1 mm")
    assert [row[-1] for row in panel.get_rows().values()] == ["Pass", "Fail", ""]
    assert surveyor.share(panel, get_theme().danger, tolerance=30) > 0
    surveyor.choose_file(surveyor.commands.save_report, tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["passed"], report["vertical"]["max"]) == (False, pytest.approx(vertical_cm))

    surveyor.enter(panel.tolerance, "two")
    assert "'two'" in panel.remark.text()
    assert not surveyor.commands.save_report.isEnabled()


def test_a_survey_is_exported_as_e57(surveyor, survey, tmp_path):
    surveyor.choose_file(surveyor.commands.export, tmp_path / "survey.e57")
    assert compare(read_cloud(survey).points, read_cloud(tmp_path / "survey.e57").points, d2=False).max_error == 0


def test_keep_order_returns_each_point_in_its_source_row(surveyor, survey):
    surveyor.bench.quality.set_rate(Rate("max_error", "0.1 ft"))
    surveyor.click(surveyor.bench.options_button)
    surveyor.click(surveyor.bench.options.switches["keep_order"], QPoint(6, 8))
    decoded = decode(surveyor.session.result.compressed.data)
    assert 0 < np.linalg.norm(decoded.points - read_cloud(survey).points, axis=1).max() <= 0.1
    surveyor.click(surveyor.bench.quality.modes.buttons["alpha"])
    assert "keep order cannot be used with alpha" in surveyor.message


def test_the_preset_and_degrees_options_reach_the_encoder(surveyor):
    choices = surveyor.bench.options.choices
    surveyor.choose(choices["preset"], choices["preset"].itemText(1))
    surveyor.choose(choices["degrees"], "Lengths")
    (preset,) = set(PRESETS) - {DEFAULT_PRESET}
    assert surveyor.session.result.run.settings == Settings(preset=preset, degrees=False)
