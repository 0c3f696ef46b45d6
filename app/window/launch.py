"""Opens the window."""

import signal
import sys
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from viewpcgc.app.desktop import has_display
from viewpcgc.app.window.main_window import MainWindow
from viewpcgc.app.window.preferences import Preferences


def make_application() -> QApplication:
    """Raises OSError where there is no display, at which Qt would abort the process."""
    if isinstance(existing := QApplication.instance(), QApplication):
        return existing
    if not has_display():
        raise OSError("the window needs a display, but DISPLAY and WAYLAND_DISPLAY are unset")
    # A paint passes between Qt and Python many times, and each time waits this long for a busy worker.
    sys.setswitchinterval(0.0005)
    application = QApplication(["viewpcgc"])
    application.setStyle("Fusion")
    return application


def launch_window(
    path: str | Path | None,
    model: str | Path | None = None,
    device: str | None = None,
    engine: str = "builtin",
) -> int:
    application = make_application()
    window = MainWindow(Preferences(), model, device, engine)
    window.show()
    QTimer.singleShot(0, lambda: window.start(Path(path) if path else None))
    # Python sees Ctrl+C only while it runs, so a timer wakes it.
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.force_close))
    waking = QTimer(window)
    waking.timeout.connect(lambda: None)
    waking.start(250)
    window.closed.connect(application.quit)
    return application.exec()
