"""A study of several clouds: it outlives the open file, is saved, and is reopened."""

import pytest

from viewpcgc.app.study.curves import ADDED_COLOURS
from viewpcgc.codec.metrics import bd_rate


@pytest.fixture
def researcher(user, tmp_path):
    """Has two runs of the first frame, and has imported a curve for each of two frames."""
    user.set_alpha(0.5)
    rows = [f"Other;{cloud};{rate};{psnr}" for cloud in ("ball1", "ball2") for rate, psnr in (("0,5", 20), ("8", 60))]
    (tmp_path / "curves.csv").write_text("\n".join(["codec;cloud;bpp;D1 PSNR", *rows]))
    user.choose_file(user.commands.import_curves, tmp_path / "curves.csv")
    return user


def read_table(user):
    dialog = user.window.comparison.large
    dialog.tabs.setCurrentIndex(1)
    items = map(dialog.table.topLevelItem, range(dialog.table.topLevelItemCount()))
    return [[item.text(column) for column in range(4)] for item in items]


def compute_bd_rate(user):
    return bd_rate([(0.5, 20), (8, 60)], [(run.geometry_bpp, run.quality.d1_psnr) for run in user.session.runs])


def test_imported_curves_are_drawn_and_either_codec_can_be_the_anchor(researcher):
    dialog, rate = researcher.window.comparison.large, compute_bd_rate(researcher)
    assert researcher.share(dialog.plot.plot, ADDED_COLOURS[0]) > 0.0005
    assert read_table(researcher)[0] == ["ViewPCGC", "Other", "ball1", f"−{-rate:.1%}"]
    researcher.choose(dialog.anchor_box, "ViewPCGC")
    assert read_table(researcher)[0] == ["Other", "ViewPCGC", "ball1", f"+{1 / (1 + rate) - 1:.1%}"]


def test_opening_another_file_keeps_the_study(researcher, frames):
    first_rate = compute_bd_rate(researcher)
    researcher.drop(frames[1])
    researcher.set_alpha(6)
    mean = (first_rate + compute_bd_rate(researcher)) / 2
    assert read_table(researcher)[2][2:] == ["mean", f"−{-mean:.1%}"]
    researcher.choose(researcher.window.comparison.large.cloud_box, "ball1")
    assert researcher.session.document.path == frames[0]
    assert compute_bd_rate(researcher) == first_rate


def test_a_saved_study_reopens_after_its_directory_moved(researcher, start, frames, tmp_path):
    table = read_table(researcher)
    researcher.choose_file(researcher.commands.save_study, frames[0].parent / "work.vpcstudy")
    assert researcher.window.close()
    moved = frames[0].parent.rename(tmp_path / "moved")
    user = start()
    user.drop(moved / "work.vpcstudy")
    assert read_table(user) == table
    assert user.session.document.path == moved / "ball1.ply"
    assert user.session.result.run.settings.alpha == 0.5


def test_results_are_exported_and_not_overwritten(researcher, tmp_path, monkeypatch):
    monkeypatch.setattr("viewpcgc.app.figure.layout.DPI", 30)
    researcher.choose_file(researcher.commands.export_study, tmp_path)
    assert f"{100 * compute_bd_rate(researcher):.3f}"[:-1] in (tmp_path / "bd_rates.csv").read_text()
    researcher.choose_file(researcher.commands.export_study, tmp_path)
    assert "exists" in researcher.message


def test_unsaved_curves_are_discarded_only_when_confirmed(researcher):
    researcher.commands.new_study.trigger()
    assert researcher.session.study.points
    researcher.answer_prompt("Discard")
    researcher.wait()
    assert read_table(researcher) == []
