import subprocess
import sys

import pytest

from viewpcgc.app.desktop import has_display

RENDER = """
import numpy, pyvista
plotter = pyvista.Plotter(off_screen=True, window_size=(32, 32))
plotter.add_mesh(pyvista.Sphere())
plotter.screenshot()
"""
HIGH_EFFORT = """
from viewpcgc.codec import encode
from viewpcgc.codec.encoder.geometry import high_effort
high_effort._STEPS = 2
encode(numpy.indices((40, 40, 1)).reshape(3, -1).T, alpha=2, high_effort=True)
"""
GPU_ENGINE = "import viewpcgc.codec.engines.cuda"


@pytest.mark.skipif(not has_display(), reason="needs a display")
@pytest.mark.parametrize("job", [HIGH_EFFORT, GPU_ENGINE], ids=["high effort", "GPU engine"])
def test_triton_loads_after_mesa_has_rendered(job):
    script = f"{RENDER}\n{job}\nimport importlib.util\nimportlib.util.find_spec('triton') and __import__('triton')"
    result = subprocess.run([sys.executable, "-X", "faulthandler", "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
