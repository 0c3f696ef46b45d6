"""The Batch export dialog."""

import csv

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from viewpcgc.codec import inspect
from viewpcgc.widgets.panels.batch_table import NOTE
from viewpcgc.widgets.panels.quality_panel import Rate


def list_statuses(dialog) -> list[str]:
    return [line.text(2) for line in dialog.table.rows]


def test_a_batch_uses_the_windows_settings_and_goes_on_past_a_bad_file(user, frames, tmp_path):
    frames[1].write_text("not a cloud")
    user.set_alpha(3)
    user.enter(user.bench.options.lengths["max_error"], "2")
    user.commands.batch_here.trigger()
    dialog, output = user.window.batch, tmp_path / "frames_export"
    dialog.form.outputs["ply"].click()
    dialog.form.alphas.setText("one")
    dialog.start_button.click()
    assert "not a list of numbers" in dialog.banner.text.text()
    dialog.form.alphas.clear()
    dialog.start_button.click()
    user.wait(lambda: dialog.worker.is_idle)
    assert sorted(list_statuses(dialog)) == ["Done", "Done", "Failed"]
    assert dialog.summary.text().startswith("2 done, 1 failed")
    assert (output / "ball1.vpc").read_bytes() == user.session.result.compressed.data
    assert "α = 3" in dialog.form.settings.text() and len(list(output.glob("*.ply"))) == 2
    assert len(list(csv.DictReader((output / "report.csv").read_text("utf-8-sig").splitlines()))) == 3


def test_a_cancelled_batch_resumes_after_a_restart(start, frames, tmp_path):
    first = start()
    first.drop(frames[0].parent)
    dialog = first.window.batch
    dialog.form.alphas.setText("1, 6")
    dialog.start_button.click()
    dialog.cancel_button.click()
    first.wait(lambda: dialog.worker.is_idle)
    assert "Cancelled" in list_statuses(dialog) and dialog.start_button.text() == "Resume"
    first.window.close()

    second = start()
    second.commands.batch_last.trigger()
    dialog = second.window.batch
    for expected in ({"Done", "Already done"}, {"Already done"}):
        dialog.start_button.click()
        second.wait(lambda: dialog.worker.is_idle)
        assert len(list_statuses(dialog)) == 6 and set(list_statuses(dialog)) <= expected
    assert len(list((tmp_path / "frames_export").rglob("*.vpc"))) == 6


@pytest.mark.parametrize(
    ("rate", "description"),
    [(Rate("lossless"), "Lossless"), (Rate("size", 9), "At most 9 kB each"), (Rate("max_error", "1"), "Max error = 1")],
)
def test_leftover_alphas_never_replace_another_rate(start, frames, rate, description):
    user = start()
    user.drop(*frames)
    form = user.window.batch.form
    form.alphas.setText("1 6")
    assert form.settings.text() == "α = 1 and 6 (lossy)"
    user.bench.quality.set_rate(rate)
    user.bench.quality.changed.emit()
    assert form.settings.text() == description
    assert (form.alphas.text(), form.alphas.isEnabled()) == ("", False)


def test_a_second_batch_is_lossless_and_its_row_opens_the_comparison(start, survey, tmp_path):
    user = start()
    dialog = user.window.batch
    user.choose_file(user.commands.batch_files, survey, wait=False)
    dialog.form.alphas.setText("1 6")
    dialog.close()
    user.bench.quality.set_rate(Rate("lossless"))
    user.choose_file(user.commands.batch_files, survey, wait=False)
    dialog.form.output.setText(str(tmp_path / "coded"))
    assert not user.commands.batch_last.isEnabled()
    user.run_batch()
    assert user.commands.batch_last.isEnabled()
    info = inspect((tmp_path / "coded" / "survey.vpc").read_bytes())
    assert info.lossless

    position = dialog.table.visualItemRect(dialog.table.rows[0]).center()
    user.click(dialog.table.viewport(), position)
    user.qtbot.mouseDClick(dialog.table.viewport(), Qt.MouseButton.LeftButton, pos=position)
    user.wait()
    assert user.session.document.path == survey
    assert user.session.outcome.run.size == info.size


def test_a_batch_figure_has_the_clouds_colours(start, frames, tmp_path):
    user = start()
    user.choose_file(user.commands.batch_files, frames[2], wait=False)
    user.window.batch.form.outputs["figure"].click()
    user.run_batch()
    pixels = np.array(Image.open(tmp_path / "frames_export" / "ball10.png").convert("RGB"), int)
    original = pixels[:, : pixels.shape[1] // 3]
    assert (original @ (1, -1, -1) > 100).mean() > 0.05


def test_a_long_note_wraps(start):
    dialog = start().window.batch
    dialog.show()
    dialog.table.list_jobs([("short", ""), ("long", "")])
    dialog.table.rows[1].setText(NOTE, "left out: a property; " * 12)
    dialog.table.doItemsLayout()
    short, long = (dialog.table.visualItemRect(row).height() for row in dialog.table.rows)
    assert long > 2.5 * short
