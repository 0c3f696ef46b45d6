import subprocess
import sys

LOAD = """
import sys
from viewpcgc.app.window import tasks
before = set(sys.modules)
tasks.load_drawing(), tasks.load_codec(), tasks.load_bd_rate(print)
print(*set(sys.modules) - before)
"""


def test_what_workers_load_ahead_does_not_touch_qt():
    packages = {name.split(".")[0] for name in subprocess.check_output([sys.executable, "-c", LOAD], text=True).split()}
    assert "pyvista" in packages and not packages & {"PySide6", "pyqtgraph", "pyvistaqt", "qtpy"}
