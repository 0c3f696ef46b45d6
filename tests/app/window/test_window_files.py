"""Opening, saving and remembering."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from viewpcgc.app.bench.window import measure_window
from viewpcgc.app.cli import main
from viewpcgc.app.study.formatting import format_size
from viewpcgc.codec import encode
from viewpcgc.codec.files import read_cloud

STARTING = """
import sys
from PySide6.QtCore import QSettings
from viewpcgc.app.window import launch, main_window

def start(window, path):
    print(window.isVisible(), path, [name for name in ("torch", "numba", "pyvista") if name in sys.modules])
    window.close()

main_window.MainWindow.start = start
stored = launch.Preferences
launch.Preferences = lambda: stored(QSettings(sys.argv[1], QSettings.Format.IniFormat))
sys.exit(launch.launch_window("cloud.ply"))
"""


def test_the_window_appears_before_torch_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    command = [sys.executable, "-c", STARTING, str(tmp_path / "preferences.ini")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "True cloud.ply []\n"


def test_an_empty_window_offers_the_sample(start, gate):
    user = start()
    user.window.start(None)
    user.wait()
    assert user.see(user.window.welcome.preview).std() > 30
    user.window.welcome.sample_button.click()
    user.wait(lambda: bool(gate.started) and user.views.is_settled())
    assert user.see_cloud(user.views.left).std() > 30
    assert user.views.right.side.detail == "Compressing…"


def test_settings_and_recent_files_are_remembered(start, frames):
    first = start()
    first.choose_file(first.commands.open, frames[1])
    first.set_alpha(6)
    first.press(Qt.Key.Key_1)
    first.window.close()
    second = start()
    second.click(second.window.welcome.recent[0])
    assert (second.session.document.path, second.session.result.run.info.alpha) == (frames[1], 6)
    assert second.views.render_style.mode == "plain"
    second.drop(frames[2])
    second.commands.recent.actions()[1].trigger()
    second.wait()
    assert second.window.windowTitle() == "ball2.ply – ViewPCGC"


def test_a_bad_file_is_named_and_the_open_work_stays(user, frames, tmp_path):
    kept, picture = user.session.outcome, user.views.right.side.layer
    (tmp_path / "<b>cut.ply").write_bytes(frames[0].read_bytes()[:-40])
    (tmp_path / "cut.vpc").write_bytes(kept.compressed.data[:-40])
    for name in ("<b>cut.ply", "cut.vpc", "missing.ply"):
        user.drop(tmp_path / name)
        assert name in user.message and user.window.banner.objectName() == "error"
        assert user.session.outcome is kept and user.views.right.side.layer is picture


def test_stepping_keeps_the_camera_and_passes_a_bad_frame(user, frames):
    frames[0].with_name("ball3.ply").write_text("not a cloud")
    user.drag(user.views.left, QPoint(40, 20))
    user.click(user.views.left)
    pose, regions, names = user.views.pose, user.views.regions, []
    for key in (Qt.Key.Key_PageDown,) * 4 + (Qt.Key.Key_PageUp,) * 2:
        user.press(key)
        names.append(user.session.document.path.stem)
    assert names == ["ball2", "ball2", "ball10", "ball10", "ball10", "ball2"]
    assert (user.views.pose, user.views.regions) == (pose, regions) and user.session.outcome


def test_a_vpc_file_is_viewed_and_exported(user, tmp_path):
    shown = user.session.outcome.cloud
    user.choose_file(user.commands.save, tmp_path / "ball.vpc")
    user.drop(tmp_path / "ball.vpc")
    assert not user.views.right.isVisible() and not user.commands.save.isEnabled()
    assert user.see_cloud(user.views.left).std() > 20
    user.choose_file(user.commands.export, tmp_path / "decoded.ply")
    assert np.array_equal(read_cloud(tmp_path / "decoded.ply").points, shown.points)
    user.choose_file(user.commands.figure, tmp_path / "alone.pdf")
    assert (tmp_path / "alone.pdf").read_bytes().startswith(b"%PDF")


def test_the_source_is_never_overwritten_and_closing_finishes_a_save(user, frames, tmp_path):
    before = frames[0].read_bytes()
    user.choose_file(user.commands.export, frames[0])
    assert "never overwritten" in user.message and frames[0].read_bytes() == before
    user.choose_file(user.commands.export, tmp_path / "last.xyz", wait=False)
    user.window.close()
    assert len(read_cloud(tmp_path / "last.xyz")) == len(user.session.outcome.cloud)


def test_the_command_draws_the_windows_figure_from_its_saved_camera(user, frames, tmp_path):
    user.drag(user.views.left, QPoint(60, 40))
    user.click(user.views.left)
    shot = user.window.display.get_camera_state()
    user.choose_file(user.commands.figure, tmp_path / "window.png")
    user.choose_file(user.commands.save_viewpoint, tmp_path / "camera.json")
    options = ["-o", str(tmp_path / "command.png"), "--camera", str(tmp_path / "camera.json")]
    assert main(["figure", str(frames[0]), *options]) == 0
    assert np.array_equal(Image.open(tmp_path / "window.png"), Image.open(tmp_path / "command.png"))
    user.press(Qt.Key.Key_R)
    user.press(Qt.Key.Key_Delete)
    user.choose_file(user.commands.load_viewpoint, tmp_path / "camera.json")
    assert user.window.display.get_camera_state() == shot


@pytest.mark.parametrize("route", ["drop", "menu"])
def test_a_vpc_file_compared_with_its_source_keeps_its_size(start, survey, tmp_path, route):
    size = (compressed := tmp_path / "survey.vpc").write_bytes(encode(read_cloud(survey)))
    user = start()
    if route == "drop":
        user.drop(compressed, survey)
    else:
        user.drop(compressed)
        user.choose_file(user.commands.compare, survey)
    assert (user.views.left.side.title, user.views.right.side.title) == ("Original", "survey.vpc")
    assert user.bench.result.headline.text() == format_size(size)
    assert float(user.bench.result.get_metrics()["Bits per point"]) == pytest.approx(8 * size / 2400, rel=0.01)


def test_the_benchmark_measures_a_window(qapp, frames, monkeypatch):
    monkeypatch.setattr("viewpcgc.app.bench.window.DRAG_FRAMES", 3)
    monkeypatch.setattr("viewpcgc.app.bench.window.NEW_ALPHAS", (1.0,))
    monkeypatch.setattr("viewpcgc.app.bench.window.NEW_QUALITIES", (70,))
    figures = measure_window(frames[2])
    changes = [f"a new {setting} until its result shows, s" for setting in ("α", "colour quality")]
    assert list(figures) == ["a drag, frames a second", *changes, "the longest stall, s"]
    assert all(0 < value < np.inf for value in figures.values())
    with pytest.raises(ValueError, match="absent.ply"):
        measure_window(frames[2].with_name("absent.ply"))
