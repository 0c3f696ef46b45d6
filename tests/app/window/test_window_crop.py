"""Cropping to a box or a slab, and hiding classes."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from viewpcgc.codec import decode
from viewpcgc.codec.files import read_cloud

ROOF, SOUTH_WEST, NORTH_EAST = (636015, 849010, 406.8), (636003, 849002, 400.2), (636026, 849017, 401.3)


def sort_rows(points: np.ndarray) -> np.ndarray:
    return points[np.lexsort(points.T)]


@pytest.fixture
def cropper(surveyor):
    surveyor.press(Qt.Key.Key_7)
    surveyor.press(Qt.Key.Key_C)
    return surveyor


def test_a_typed_limit_crops_both_views_and_the_saved_points(cropper, survey, tmp_path):
    panel, source = cropper.bench.crop, read_cloud(survey)
    assert not panel.save_button.isEnabled()
    cropper.enter(panel.ranges[0].fields[0], "636010")
    for view in (cropper.views.left, cropper.views.right):
        assert [cropper.is_drawn(view, point) for point in (SOUTH_WEST, ROOF)] == [False, True]
    cropper.choose_file(cropper.commands.save_crop, tmp_path / "crop.laz")
    saved, expected = read_cloud(tmp_path / "crop.laz"), source.select_rows(source.points[:, 0] >= 636010)
    assert np.array_equal(saved.points, expected.points)
    assert np.array_equal(saved.properties["intensity"], expected.properties["intensity"])
    cropper.press(Qt.Key.Key_C)
    assert cropper.is_drawn(cropper.views.left, SOUTH_WEST)


def test_a_dragged_handle_sets_a_limit(cropper):
    axis_range = cropper.bench.crop.ranges[1]
    start, end = (axis_range.slider.get_position(fraction).toPoint() for fraction in (1, 0.5))
    cropper.drag(axis_range.slider, end - start, position=start)
    assert axis_range.fields[1].value() == pytest.approx(849009.8, abs=0.2)
    assert [cropper.is_drawn(cropper.views.left, point) for point in (SOUTH_WEST, NORTH_EAST)] == [True, False]


def test_a_picked_box_is_compressed_and_the_whole_cloud_returns(cropper, survey, tmp_path):
    panel, points = cropper.bench.crop, read_cloud(survey).points
    for corner in (SOUTH_WEST, ROOF):
        cropper.click_point(cropper.views.left, corner)
    low, high = np.array([axis_range.limits for axis_range in panel.ranges]).T
    assert [*low[:2], *high[:2]] == pytest.approx([*SOUTH_WEST[:2], *ROOF[:2]], abs=0.6)
    expected = points[((low <= points) & (points <= high)).all(axis=1)]
    cropper.click(panel.compress_button)
    assert np.array_equal(sort_rows(decode(cropper.session.result.compressed.data).points), sort_rows(expected))
    cropper.choose_file(cropper.commands.export, survey)
    assert "never overwritten" in cropper.message
    cropper.click(panel.restore_button)
    assert cropper.views.left.side.detail == "2,400 points"


def test_a_picked_slab_is_a_section_seen_from_its_side(cropper):
    panel, view = cropper.bench.crop, cropper.views.left
    cropper.click(panel.shapes.buttons["slab"])
    for end in (SOUTH_WEST, NORTH_EAST):
        cropper.click_point(view, end)
    cropper.enter(panel.slab_thickness, "1")
    drawn = view.side.layer.points[view.frame.indices]
    assert view.pose.direction[2] == pytest.approx(0)
    assert 0.5 < np.ptp(drawn @ view.pose.direction) <= 1
    assert np.ptp(drawn[:, 2]) > 6, "the section crosses the roof"
    cropper.choose(panel.slab_axis, "Across z")
    panel.slab_position.setValue(panel.slab_position.maximum())
    cropper.wait()
    assert set(view.side.layer.properties["classification"][view.frame.indices]) == {6}


def test_an_empty_crop_cannot_be_saved(cropper):
    cropper.enter(cropper.bench.crop.ranges[2].fields[0], "900")
    assert len(cropper.views.left.frame.indices) == 0
    assert not cropper.commands.save_crop.isEnabled()
    assert not cropper.commands.compress_crop.isEnabled()


def test_a_click_in_the_legend_hides_a_class_in_every_mode(surveyor):
    left, right = surveyor.views.left, surveyor.views.right
    surveyor.press(Qt.Key.Key_7)
    surveyor.pick(surveyor.commands.colour_by, "classification")
    surveyor.see(left)
    building_entry, _ = left.click_targets[-1]
    surveyor.click(left, building_entry.center().toPoint())
    surveyor.press(Qt.Key.Key_5)
    for view in (left, right):
        assert [surveyor.is_drawn(view, point) for point in (SOUTH_WEST, ROOF)] == [True, False]
    surveyor.click(right, QPoint(40, 52))
    assert surveyor.is_drawn(left, ROOF)


@pytest.mark.parametrize("shape", ["box", "slab"])
def test_a_saved_viewpoint_restores_its_crop(cropper, tmp_path, shape):
    cropper.click(cropper.bench.crop.shapes.buttons[shape])
    for point in (SOUTH_WEST, ROOF):
        cropper.click_point(cropper.views.left, point)
    cropper.views.class_clicked.emit("classification", 6)
    cropper.wait()
    indices = cropper.views.left.frame.indices
    cropper.choose_file(cropper.commands.save_viewpoint, tmp_path / "viewpoint.json")
    cropper.window.crop.clear_filter()
    cropper.choose_file(cropper.commands.load_viewpoint, tmp_path / "viewpoint.json")
    assert cropper.bench.crop.shapes.current() == shape
    assert np.array_equal(cropper.views.left.frame.indices, indices)
