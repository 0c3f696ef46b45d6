"""How quick the window feels, for the benchmark."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEventLoop, QPoint, QSettings, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from viewpcgc.app.window.launch import make_application
from viewpcgc.app.window.main_window import MainWindow
from viewpcgc.app.window.preferences import Preferences
from viewpcgc.widgets.panels.quality_panel import Rate

DRAG_FRAMES = 40
NEW_ALPHAS = (1.0, 6.0, 2.0)
NEW_QUALITIES = (30, 50, 40)


@contextmanager
def open_fresh_window(path: Path | None) -> Iterator[MainWindow]:
    """A window that has compressed `path`, or the sample, and leaves the user's preferences alone."""
    make_application()
    with tempfile.TemporaryDirectory() as folder:
        store = QSettings(str(Path(folder) / "window.ini"), QSettings.Format.IniFormat)
        window = MainWindow(Preferences(store))
        try:
            window.show()
            if path:
                window.opener.open_paths([path])
            else:
                window.commands.sample.trigger()
            wait_until(window.is_settled)
            if window.session.waiting_seconds:
                window.commands.compress.trigger()
                wait_until(window.is_settled)
            if window.session.outcome is None:
                raise ValueError(window.banner.text.text())
            yield window
        finally:
            window.force_close()
            store.sync()


def wait_until(condition: Callable[[], bool]) -> float:
    """Runs the event loop, and returns the longest time in seconds for which it did not turn."""
    loop, beats = QEventLoop(), [time.perf_counter()]

    def beat() -> None:
        beats.append(time.perf_counter())
        if condition():
            loop.quit()

    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(beat)
    timer.start()
    loop.exec()
    timer.stop()
    QApplication.processEvents()
    beats.append(time.perf_counter())
    return max(later - earlier for earlier, later in zip(beats, beats[1:]))


def measure_window(path: str | Path) -> dict[str, float]:
    """At 1280×720, once the cloud is open and compressed. Needs a display.

    A drag turns both views. A new setting's time is the median until its reconstruction, bitrate and D1 are drawn.
    The stall is the longest pause of the event loop in those runs, their D2 and Find worst.
    """
    with open_fresh_window(Path(path)) as window:
        figures, panel = {"a drag, frames a second": _drag_rate(window)}, window.central.quality
        window.commands.worst.trigger()
        stalls = [wait_until(window.is_settled)]

        def latency(set_value: Callable[[Any], None], value: float) -> float:
            start = time.perf_counter()
            set_value(value)
            window.commands.compress.trigger()
            stalls.append(time.perf_counter() - start)
            stalls.append(wait_until(lambda: not window.session.is_compressing and window.central.views.is_settled()))
            seconds = time.perf_counter() - start
            stalls.append(wait_until(window.is_settled))
            if window.banner.isVisible():
                raise ValueError(window.banner.text.text())
            return seconds

        panel.set_rate(Rate("alpha"))
        figures["a new α until its result shows, s"] = statistics.median(
            latency(panel.fields["alpha"].setValue, alpha) for alpha in NEW_ALPHAS
        )
        if window.session.document and window.session.document.cloud.colours is not None:
            figures["a new colour quality until its result shows, s"] = statistics.median(
                latency(panel.colour.slider.setValue, quality) for quality in NEW_QUALITIES
            )
    return figures | {"the longest stall, s": max(stalls)}


def _drag_rate(window: MainWindow) -> float:
    views = window.central.views
    position = views.left.rect().center()
    QTest.mousePress(views.left, Qt.MouseButton.LeftButton, pos=position)
    start = time.perf_counter()
    for _ in range(DRAG_FRAMES):
        position += QPoint(6, 0)
        QTest.mouseMove(views.left, position)
        # The first turn of the loop finds the seen points, and the second paints them.
        QApplication.processEvents()
        QApplication.processEvents()
    seconds = time.perf_counter() - start
    QTest.mouseRelease(views.left, Qt.MouseButton.LeftButton, pos=position)
    wait_until(window.is_settled)
    return DRAG_FRAMES / seconds
