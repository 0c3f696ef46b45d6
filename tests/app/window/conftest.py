"""A window with the real codec, small clouds to open in it, and a user's hands and eyes."""

import threading
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, QSettings, Qt, QUrl
from PySide6.QtGui import QColor, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from viewpcgc.app.desktop import has_display
from viewpcgc.app.window.main_window import MainWindow
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files import write_cloud
from viewpcgc.widgets.panels.quality_panel import Rate
from viewpcgc.widgets.theme import get_theme

PATIENCE_MS = 180_000
LEFT, NO_KEY = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


def ball(radius: float = 24) -> PointCloud:
    """A bumpy voxelised ball: red above, blue below."""
    voxels = np.indices((64, 64, 64)).reshape(3, -1).T
    surface = radius + 1.5 * np.sin(voxels / 2.5).prod(axis=1)
    points = voxels[np.abs(np.linalg.norm(voxels - 31.5, axis=1) - surface) < 0.6].astype(float)
    return PointCloud(points, np.where(points[:, 1:2] > 31.5, (220, 30, 30), (30, 30, 220)).astype(np.uint8))


class User:
    def __init__(self, qtbot, store: Path, **runtime) -> None:
        self.qtbot = qtbot
        self.window = MainWindow(Preferences(QSettings(str(store), QSettings.Format.IniFormat)), **runtime)
        self.session, self.bench, self.commands = self.window.session, self.window.central, self.window.commands
        self.views = self.bench.views
        self.window.show()
        self.window.activateWindow()
        qtbot.waitUntil(self.window.isActiveWindow)

    def wait(self, condition=None) -> None:
        self.qtbot.waitUntil(condition or self.window.is_settled, timeout=PATIENCE_MS)

    def drop(self, *paths: Path, wait: bool = True) -> None:
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        details = (Qt.DropAction.CopyAction, data, LEFT, NO_KEY)
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(200, 200), *details))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(200, 200), *details))
        if wait:
            self.wait()

    def press(self, key, modifier=NO_KEY) -> None:
        self.views.left.setFocus()
        self.qtbot.keyClick(self.views.left, key, modifier)
        self.wait()

    def click(self, widget, position: QPoint | None = None) -> None:
        self.qtbot.mouseClick(widget, LEFT, pos=position or widget.rect().center())
        self.wait()

    def drag(self, widget, shift: QPoint, button=LEFT, position: QPoint | None = None) -> None:
        """Through the window, so that whatever lies on top gets the mouse."""
        start, screen = widget.mapTo(self.window, position or widget.rect().center()), self.window.windowHandle()
        QTest.mousePress(screen, button, pos=start)
        QTest.mouseMove(screen, start + shift)
        QTest.mouseRelease(screen, button, pos=start + shift)
        self.wait()

    def enter(self, field, text: str) -> None:
        field.setFocus()
        field.selectAll()
        self.qtbot.keyClicks(field, text)
        self.qtbot.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    def choose(self, box, text: str) -> None:
        box.setCurrentText(text)
        assert box.currentText() == text
        box.activated.emit(box.currentIndex())
        self.wait()

    def pick(self, menu, start: str) -> None:
        menu.aboutToShow.emit()
        next(action for action in menu.actions() if action.text().startswith(start)).trigger()
        self.wait()

    def open_tab(self, title: str) -> None:
        tabs = self.bench.tabs
        index = [tabs.tabText(index) for index in range(tabs.count())].index(title)
        self.click(tabs.tabBar(), tabs.tabBar().tabRect(index).center())

    def set_alpha(self, alpha: float) -> None:
        if self.bench.quality.get_rate().mode != "alpha":
            self.bench.quality.set_rate(Rate("alpha", 9.99))
        self.enter(self.bench.quality.fields["alpha"], self.window.locale().toString(float(alpha)))

    def choose_file(self, action, path: Path, wait: bool = True) -> None:
        action.trigger()
        self.answer(path, wait)

    def answer(self, path: Path | str, wait: bool = True) -> None:
        (dialog,) = (dialog for dialog in self.window.findChildren(QFileDialog) if dialog.isVisible())
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()
        if wait:
            self.wait()
            if not QApplication.activeModalWidget():
                self.window.activateWindow()
                self.wait(self.window.isActiveWindow)

    def answer_prompt(self, button_name: str) -> str:
        """Click a button of the one visible message box, and return the box's text."""
        (prompt,) = (box for box in self.window.findChildren(QMessageBox) if box.isVisible())
        prompt.button(QMessageBox.StandardButton[button_name]).click()
        return prompt.text()

    def see(self, widget) -> np.ndarray:
        """(H, W, 3), as it is on the screen."""
        QApplication.processEvents()
        image = widget.grab().toImage().convertToFormat(QImage.Format.Format_RGBA8888)
        return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3].astype(int)

    def see_cloud(self, view) -> np.ndarray:
        """The view between its caption and its scales."""
        return self.see(view)[40:-66, 12:-12]

    def project_point(self, view, point) -> QPoint:
        return QPoint(*map(round, view.pose.to_screen(point, view.width(), view.height())))

    def click_point(self, view, point) -> None:
        self.click(view, self.project_point(view, point))

    def get_colour(self, view, point) -> np.ndarray:
        """Return the mean RGB of the 6×6 pixels around a 3D point."""
        pixel = self.project_point(view, point)
        return self.see(view)[pixel.y() - 3 : pixel.y() + 3, pixel.x() - 3 : pixel.x() + 3].mean(axis=(0, 1))

    def is_drawn(self, view, point) -> bool:
        return np.abs(self.get_colour(view, point) - QColor(get_theme().viewport).getRgb()[:3]).max() > 20

    def run_batch(self) -> None:
        self.window.batch.start_button.click()
        self.wait(lambda: self.window.batch.worker.is_idle)

    def share(self, view, colour: str, tolerance: int = 0) -> float:
        return (np.abs(self.see(view) - QColor(colour).getRgb()[:3]).max(axis=-1) <= tolerance).mean()

    @property
    def message(self) -> str:
        return self.window.banner.text.text() if self.window.banner.isVisible() else ""


@pytest.fixture(scope="session")
def qapp_args() -> list[str]:
    """With no display the views draw without OpenGL, so the flows are tested all the same."""
    return ["viewpcgc", "-style", "Fusion", *([] if has_display() else ["-platform", "offscreen"])]


@pytest.fixture
def start(qtbot, tmp_path):
    """Opens a window. Windows of one test share their preferences, and none may leave a thread behind."""
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    users = []

    def start(**runtime) -> User:
        users.append(User(qtbot, tmp_path / "preferences.ini", **runtime))
        return users[-1]

    yield start
    for user in users:
        user.window.force_close()
        user.window.deleteLater()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("viewpcgc-window")]


@pytest.fixture
def frames(tmp_path) -> list[Path]:
    """Three frames of a shrinking ball, whose names sort differently as text and as numbers."""
    (tmp_path / "frames").mkdir()
    paths = [tmp_path / "frames" / f"ball{number}.ply" for number in (1, 2, 10)]
    for path, radius in zip(paths, (24, 21, 18)):
        write_cloud(path, ball(radius))
    return paths


@pytest.fixture
def survey(tmp_path) -> Path:
    """A LAS file in feet with no colour: sloping ground, with a building 6 ft high in the middle."""
    import laspy
    import pyproj

    x, y = np.indices((60, 40)).reshape(2, -1) * 0.5 + np.random.default_rng(0).uniform(0, 0.1, (2, 2400))
    roof = (np.abs(x - 15) < 4) & (np.abs(y - 10) < 4)
    header = laspy.LasHeader(point_format=0)
    header.scales, header.offsets = (0.001,) * 3, (636000, 849000, 0)
    header.add_crs(pyproj.CRS.from_epsg(2992))
    las = laspy.LasData(header)
    las.x, las.y, las.z = x + 636000, y + 849000, 400 + 0.05 * x + 6 * roof
    las.classification, las.intensity = np.where(roof, 6, 2), (100 * y).astype(np.uint16)
    las.write(tmp_path / "survey.las")
    return tmp_path / "survey.las"


@pytest.fixture
def user(start, frames) -> User:
    """A user who has opened the first frame."""
    user = start()
    user.drop(frames[0])
    assert user.message == ""
    return user


@pytest.fixture
def gate(monkeypatch):
    """Holds each compression at its start while the event is clear, and lists the α of those that began."""
    from viewpcgc.app.window import tasks

    opened, compress = threading.Event(), tasks.run_compression
    opened.started = []

    def held(subject, settings, like, progress):
        opened.started.append(settings.alpha)
        while not opened.wait(0.005):
            progress(0.25)
        return compress(subject, settings, like, progress)

    monkeypatch.setattr(tasks, "run_compression", held)
    return opened


@pytest.fixture
def surveyor(start, survey) -> User:
    """A user who has opened the survey."""
    user = start()
    user.drop(survey)
    return user
