"""What the two views and the insets draw."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, QSize, Qt
from PySide6.QtGui import QColor, QScreen, QWheelEvent
from PySide6.QtWidgets import QApplication, QMessageBox

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.widgets.scene.legend import ERROR_STOPS, interpolate_ramp
from viewpcgc.widgets.scene.region import REGION_COLOURS
from viewpcgc.widgets.theme import get_theme
from viewpcgc.widgets.viewport import cloud_view


def share_of(pixels, colour: str) -> float:
    return (pixels == QColor(colour).getRgb()[:3]).all(axis=-1).mean()


def covered(pixels) -> float:
    return 1 - share_of(pixels, get_theme().viewport)


def patch(pixels, down: float, across: float = 0.5):
    row, column = int(down * len(pixels)), int(across * pixels.shape[1])
    return pixels[row - 8 : row + 8, column - 8 : column + 8].mean(axis=(0, 1))


@pytest.mark.parametrize("opengl", [True, False])
def test_both_views_draw_the_cloud_upright_in_each_mode(start, frames, monkeypatch, opengl):
    if not opengl:
        monkeypatch.setattr(cloud_view, "prepare_opengl", lambda: False)
    user = start()
    user.drop(frames[0])
    for view in (user.views.left, user.views.right):
        pixels = user.see_cloud(view)
        assert 0.3 < covered(pixels) < 0.9
        assert patch(pixels, 0.25).argmax() == 0 and patch(pixels, 0.85).argmax() == 2
    user.press(Qt.Key.Key_1)
    plain = user.see_cloud(user.views.right)
    assert np.ptp(patch(plain, 0.25)) < 25
    assert patch(plain, 0.3, 0.3).mean() > patch(plain, 0.8, 0.7).mean() + 20, "lit from the upper left"


def test_opengl_draws_exactly_the_frame(user):
    view = user.views.left
    expected, drawn = view.frame.to_image()[40:-66, 12:-12], user.see_cloud(view)
    inside = expected[..., 3] > 0
    assert (np.abs(drawn[inside] - expected[inside, :3]).max(axis=1) <= 1).mean() > 0.97
    assert share_of(drawn[~inside], get_theme().viewport) == 1


def test_a_drag_turns_both_views_and_a_new_alpha_leaves_the_camera(user):
    user.drag(user.views.left, QPoint(0, 170))
    for view in (user.views.left, user.views.right):
        assert patch(user.see_cloud(view), 0.85).argmax() == 0, "seen from above, it is red all over"
    assert user.views.regions == ()
    pose, before = user.views.pose, user.see_cloud(user.views.left)
    user.set_alpha(0.5)
    assert user.views.pose == pose
    assert np.array_equal(user.see_cloud(user.views.left), before)


def test_pan_zoom_fit_and_up_axis(user):
    view, home = user.views.right, user.views.pose
    user.drag(view, QPoint(150, 0), Qt.MouseButton.RightButton)
    assert covered(user.see_cloud(user.views.left)[:, :150]) == 0
    user.press(Qt.Key.Key_R)
    assert user.views.pose == home
    before, centre = covered(user.see_cloud(view)), QPointF(view.rect().center())
    wheel = (QPoint(), QPoint(0, -360), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(view, QWheelEvent(centre, centre, *wheel, Qt.ScrollPhase.NoScrollPhase, False))
    user.wait()
    assert covered(user.see_cloud(user.views.left)) < before / 2
    user.press(Qt.Key.Key_Y)
    assert patch(user.see_cloud(view), 0.25).argmax() == 2, "choosing the up axis again turns it over"
    user.press(Qt.Key.Key_Z)
    assert user.views.pose.up == (0, 0, 1)


def test_f_flips_two_compared_files_in_place(start, frames):
    user = start()
    user.drop(frames[0], frames[2])
    large, small = (user.see_cloud(view) for view in (user.views.left, user.views.right))
    assert covered(large) > 1.4 * covered(small)
    user.press(Qt.Key.Key_F)
    assert user.views.left.side.title == "B: ball10.ply"
    assert np.array_equal(user.see_cloud(user.views.left), small)
    assert np.array_equal(user.see_cloud(user.views.right), large)
    user.press(Qt.Key.Key_S)
    assert not user.views.right.isVisible() and user.views.left.width() == user.views.width()


def test_the_error_map_and_the_worst_region_find_a_dent(start, frames, tmp_path):
    cloud = read_cloud(frames[0])
    dent = np.linalg.norm(cloud.points - (31.5, 31.5, 56), axis=1) < 7
    write_cloud(tmp_path / "dented.ply", PointCloud(cloud.points - np.outer(dent, (0, 0, 5))))
    user = start()
    user.drop(frames[0])
    user.choose_file(user.commands.compare, tmp_path / "dented.ply")
    user.click(user.bench.modes.buttons["error"])
    whole = user.see(user.views.left)
    assert patch(whole, 0.5).argmax() == 0 and patch(whole, 0.5, 0.25).argmax() == 2
    assert user.views.render_style.legend.high in (4, 6)
    scale = whole[-35]
    assert all(np.abs(scale - end).max(axis=1).min() < 12 for end in interpolate_ramp(ERROR_STOPS)[[0, -1]])
    user.press(Qt.Key.Key_W)
    assert np.linalg.norm(np.subtract(user.views.regions[0].pose.centre, (31.5, 31.5, 54))) < 10
    assert user.views.regions[0].pose.direction == user.views.pose.direction


def test_clicks_place_regions_with_insets(user):
    view, pairs = user.views.left, user.bench.details.pairs
    user.click(view, QPoint(20, 200))
    assert user.views.regions == ()
    user.click(view, view.rect().center() - QPoint(0, 125))
    user.click(user.views.right, view.rect().center() + QPoint(0, 100))
    assert all(region.pose.centre[2] > 32 for region in user.views.regions), "the near side is picked"
    for pair, channel, colour in zip(pairs, (0, 2), REGION_COLOURS):
        assert [patch(user.see(picture), 0.5).argmax() for picture in pair.pictures] == [channel, channel]
        assert share_of(user.see(user.views.right), colour) > 0
    kept = user.views.regions[1]
    user.click(pairs[0].remove)
    assert user.views.regions == (kept,) and not pairs[1].isVisible()
    user.click(pairs[0])
    assert user.views.pose.centre == kept.pose.centre
    user.press(Qt.Key.Key_Delete)
    assert not user.bench.details.isVisible()


def test_find_worst_turns_the_view_to_a_region_on_the_far_side(start, frames, tmp_path):
    cloud = read_cloud(frames[0])
    dent = np.linalg.norm(cloud.points - (31.5, 31.5, 7), axis=1) < 6
    write_cloud(tmp_path / "dented.ply", PointCloud(cloud.points + np.outer(dent, (0, 0, 2))))
    user = start()
    user.drop(frames[0], tmp_path / "dented.ply")
    user.press(Qt.Key.Key_3)
    user.press(Qt.Key.Key_W)
    view, (region,) = user.views.left, user.views.regions
    assert region.pose.direction == view.pose.direction
    assert user.get_colour(view, region.pose.centre).argmax() == 0, "the box is around the error"
    assert patch(user.see(user.bench.details.pairs[0].pictures[0]), 0.5).argmax() == 0
    user.press(Qt.Key.Key_R)
    assert share_of(user.see(view)[70:], REGION_COLOURS[0]) == 0, "the front has no box"
    assert share_of(user.see(view)[:70], REGION_COLOURS[0]) > 0


@pytest.mark.parametrize("region_count", [1, 4])
def test_insets_fill_their_strip_and_magnify_over_three_times(start, frames, region_count):
    user = start()
    user.drop(frames[0], frames[0])
    view, details = user.views.left, user.bench.details
    for index in range(region_count):
        user.click(view, view.rect().center() + QPoint(20 * index, 0))
    insets = [picture for pair in details.pairs[:region_count] for picture in pair.pictures]
    assert sum(inset.width() * inset.height() for inset in insets) > 0.78 * details.width() * details.height()
    assert covered(user.see(insets[-1])) > 0.9
    box_height = 2 * user.views.regions[0].radius * view.pose.get_pixels_per_unit(view.height())
    assert insets[0].height() > 3 * box_height


def test_the_window_fits_a_screen_of_its_default_size(start, monkeypatch):
    monkeypatch.setattr(QScreen, "availableSize", lambda _: QSize(1280, 720))
    window = start().window
    assert window.isMaximized()
    assert window.normalGeometry().height() < 690


def test_the_theme_changes_all_that_is_drawn_and_the_window_fits_a_small_screen(user):
    def brightness():
        return np.array([np.median(user.see(part)[-20:]) for part in (user.views.left, user.bench.plot.plot)])

    before = brightness()
    user.press(Qt.Key.Key_D, Qt.KeyboardModifier.ControlModifier)
    assert (np.abs(brightness() - before) > 150).all()
    assert user.window.minimumSizeHint().width() < 1280 and user.window.minimumSizeHint().height() < 680
    user.commands.help.trigger()
    assert "Flip A and B" in user.window.findChild(QMessageBox).text()
