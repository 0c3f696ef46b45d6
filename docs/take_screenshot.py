"""Retakes docs/screenshot.png: xvfb-run -s "-screen 0 1600x1000x24" python docs/take_screenshot.py"""

from pathlib import Path

from PySide6.QtCore import QPointF

from viewpcgc.app.bench.window import open_fresh_window, wait_until
from viewpcgc.widgets.theme import apply_theme

MARKS = ((0.6, 0.29), (0.18, 0.7), (0.8, 0.54))

with open_fresh_window(None) as window:
    apply_theme("dark")
    window.resize(1440, 860)
    window.commands.sweep.trigger()
    wait_until(window.is_settled)
    view = window.central.views.left
    for index in [view.pick_index(QPointF(across * view.width(), down * view.height())) for across, down in MARKS]:
        view.picked.emit(index)
    wait_until(window.is_settled)
    window.grab().save(str(Path(__file__).with_name("screenshot.png")))
