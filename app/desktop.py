"""Whether a window can be opened, found without Qt."""

import os
import sys


def has_display() -> bool:
    """Without one, Qt aborts the process."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")))
