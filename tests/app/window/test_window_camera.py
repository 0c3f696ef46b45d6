"""The virtual camera: its gizmo, its aim and its images."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from viewpcgc.codec import decode
from viewpcgc.codec.camera import Camera
from viewpcgc.widgets.theme import get_theme


def get_captions(user) -> list[tuple[str, str]]:
    return [(title, detail) for title, detail, _ in user.bench.camera.images.cells]


def test_the_camera_is_drawn_beside_its_large_images_until_it_is_closed(user):
    view, images, home = user.views.left, user.bench.camera.images, user.views.pose
    assert user.share(view, get_theme().accent) == 0
    user.press(Qt.Key.Key_K)
    assert user.share(view, get_theme().accent) > 0.002
    view_size = user.session.result.run.info.section_bytes["view"]
    assert get_captions(user) == [("Captured", "from the original"), ("Decoded", f"{view_size} B")]
    assert (user.see(images).min(axis=2) > 60).sum() > 50_000
    user.click(user.bench.camera.choices.buttons["decoded"])
    assert (user.see(images).min(axis=2) > 60).sum() > 100_000
    user.press(Qt.Key.Key_K)
    assert user.views.right.isVisible()
    assert user.views.pose.half_height == pytest.approx(home.half_height)
    assert user.share(view, get_theme().accent) == 0


def test_dragging_the_handle_aims_the_camera_that_is_coded(user):
    user.press(Qt.Key.Key_K)
    view, before = user.views.left, user.session.result
    user.see(view)
    pose, handle = view.pose, view.camera_handle.center().toPoint()
    user.drag(view, QPoint(90, -90), position=handle)
    assert view.pose == pose
    assert (view.camera_handle.center().toPoint() - handle - QPoint(90, -90)).manhattanLength() <= 2
    result = user.session.result
    assert result.run.settings.camera.direction == user.views.camera_gizmo.direction
    assert not np.array_equal(decode(result.compressed.data).view, before.view)
    user.commands.default_capture.trigger()
    assert user.session.requested.camera == Camera()


def test_v_aims_along_the_view_and_the_switches_reach_the_encoder(user):
    panel = user.bench.camera
    user.drag(user.views.left, QPoint(160, 0))
    direction = user.views.pose.direction
    user.press(Qt.Key.Key_V)
    assert user.session.result.run.settings.camera.direction == pytest.approx(direction)
    user.click(panel.favoured, QPoint(6, 8))
    assert user.session.result.run.settings.favour_view
    user.click(panel.in_use, QPoint(6, 8))
    assert user.session.result.run.info.section_bytes["view"] == 0
    assert get_captions(user) == [("Captured", "preview")]
    assert "holds no camera image" in panel.remark.text()


def test_the_saved_image_is_the_one_in_the_vpc_file(user, tmp_path):
    (tmp_path / "ball.vpc").write_bytes(user.session.result.compressed.data)
    silhouette = user.session.result.view > 0
    user.drop(tmp_path / "ball.vpc")
    user.press(Qt.Key.Key_K)
    user.choose_file(user.commands.save_camera_image, tmp_path / "camera.png")
    pixels = np.array(Image.open(tmp_path / "camera.png").convert("L"))
    factor = pixels.shape[1] // user.bench.camera.images.cells[0][2].width()
    assert max(pixels.shape) > 512
    assert np.count_nonzero(pixels) == factor**2 * silhouette.sum()
