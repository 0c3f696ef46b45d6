"""From the controls to the numbers."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from viewpcgc.app.study import history, time_estimates
from viewpcgc.app.window import session
from viewpcgc.codec import decode, encode
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import compare, luma_psnr, view_psnr
from viewpcgc.widgets.panels.quality_panel import TARGETS, Rate
from viewpcgc.widgets.scene.legend import ERROR_STOPS
from viewpcgc.widgets.theme import get_theme


def test_the_numbers_are_those_of_the_saved_file(user, frames, tmp_path):
    user.set_alpha(1)
    user.choose_file(user.commands.save, tmp_path / "saved")
    data, original = (tmp_path / "saved.vpc").read_bytes(), read_cloud(frames[0])
    decoded = decode(data)
    measured, panel = compare(original.points, decoded.points), user.bench.result
    figures = panel.get_metrics()
    assert figures["D1 PSNR"] == f"{measured.d1_psnr:.2f} dB"
    assert figures["D2 PSNR"] == f"{measured.d2_psnr:.2f} dB"
    assert float(figures["Largest error"]) == pytest.approx(measured.max_error, rel=0.01)
    assert float(figures["Bits per point"]) == pytest.approx(8 * len(data) / len(original), rel=0.01)
    assert float(figures["Ratio"].split()[0]) == pytest.approx(frames[0].stat().st_size / len(data), rel=0.01)
    assert figures["Luma PSNR"] == f"{luma_psnr(original, decoded):.2f} dB"
    assert figures["View PSNR"] == f"{view_psnr(original, decoded):.2f} dB"
    facts, errors = user.bench.file_facts.items, (measured.errors_a, measured.errors_b)
    assert facts["Size"] == f"{len(data):,} bytes" and facts["Decode"].endswith(" s")
    assert sum(section.size for section in user.bench.sections.sections) == len(data)
    assert sum(user.bench.accuracy.histogram.counts) == len(original) + len(decoded)
    user.open_tab("Errors")
    rms = user.bench.accuracy.get_rows()["3D"][1]
    assert float(rms) == pytest.approx(max(np.sqrt(np.mean(each**2)) for each in errors), rel=0.01)
    assert user.share(user.bench.accuracy.histogram, ERROR_STOPS[0]) > 0.01
    assert np.array_equal(user.views.right.side.layer.points, decoded.points)


def test_the_slider_compresses_on_release(user):
    slider, qtbot = user.bench.quality.slider, user.qtbot
    user.click(user.bench.quality.modes.buttons["alpha"])
    handle = QPoint(round(8 + (slider.width() - 16) * slider.value() / slider.maximum()), slider.height() // 2)
    qtbot.mousePress(slider, Qt.MouseButton.LeftButton, pos=handle)
    qtbot.mouseMove(slider, QPoint(0, handle.y()))
    assert user.bench.quality.fields["alpha"].value() == 0.5 and user.session.job is None
    qtbot.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=QPoint(0, handle.y()))
    user.wait()
    assert user.views.right.side.detail.startswith("α = 0.5 ")
    assert len(user.bench.plot.runs.points()) == 3


def test_lossless_draws_the_same_picture_and_takes_a_colour_quality(user):
    user.click(user.bench.quality.modes.buttons["lossless"])
    assert user.bench.result.get_metrics()["D1 PSNR"] == user.bench.result.get_metrics()["D2 PSNR"] == "exact"
    left, right = (user.see_cloud(view) for view in (user.views.left, user.views.right))
    assert (left == right).mean() > 0.99
    user.press(Qt.Key.Key_W)
    assert user.window.statusBar().currentMessage() == "There is no error."
    colour = user.bench.quality.colour
    assert colour.number.text() == "exact"
    colour.slider.setValue(10)
    user.wait()
    figures = user.bench.result.get_metrics()
    assert figures["D1 PSNR"] == "exact" != figures["Luma PSNR"]
    assert "lossless" not in user.views.right.side.detail


def test_auto_is_the_default_and_each_mode_starts_from_the_result(user, frames, gate):
    quality, first = user.bench.quality, user.session.outcome
    assert quality.modes.current() == "auto" and first.compressed.data == encode(read_cloud(frames[0]))
    assert quality.colour.slider.value() == round(first.run.info.colour_quality)
    started = {}
    for page, target in (("alpha", None), ("max_error", None), *(("target", name) for name in TARGETS)):
        if target:
            quality.target.setCurrentText(target)
        quality.modes.buttons[page].click()
        started[quality.get_rate().mode] = getattr(user.session.requested, quality.get_rate().mode)
    run = first.run
    assert started == pytest.approx(
        {
            "alpha": run.info.alpha,
            "max_error": run.quality.max_error,
            "size": run.size,
            "bpp": run.bpp,
            "psnr": run.quality.d1_psnr,
        },
        rel=0.1,
    )
    gate.set()
    user.wait()
    assert user.session.result.run.quality.d1_psnr == pytest.approx(run.quality.d1_psnr, abs=0.15)
    quality.initial_values = {"size": 0.01}
    user.choose(quality.target, "File size")
    assert "smallest" in user.message and not user.commands.save.isEnabled()
    user.enter(quality.fields["size"], user.window.locale().toString(0.8 * run.size / 1000, "f", 2))
    assert 0.7 * run.size < len(user.session.result.compressed.data) <= 0.81 * run.size


def test_the_colour_slider_leaves_the_geometry_and_the_colour_error_map_shows_its_effect(user, frames):
    colour, first = user.bench.quality.colour, user.session.outcome
    colour.slider.setValue(0)
    user.wait()
    second = user.session.result
    assert second.run.info.colour_quality == 0 and not colour.automatic.isChecked()
    assert second.run.recoloured and second.compressed.data == encode(read_cloud(frames[0]), colour_quality=0)
    assert second.layer.errors is first.layer.errors and second.run.quality.luma_psnr < first.run.quality.luma_psnr
    user.press(Qt.Key.Key_4)
    assert user.views.render_style.legend.title.startswith("Colour error")
    redness = user.see_cloud(user.views.right)[:, 180:-180] @ (1, 0, -1)
    seam = user.views.right.height() // 2 - 40
    assert redness[seam - 8 : seam + 8].mean() > redness[seam - 120 : seam - 90].mean() + 10, "red meets blue there"
    user.click(colour.automatic, QPoint(6, 8))
    assert user.session.result is first and colour.slider.value() == round(first.run.info.colour_quality)


def test_long_work_waits_to_be_asked_for_and_shows_the_time_left(start, frames, gate, monkeypatch):
    monkeypatch.setattr(time_estimates, "ENCODING", 0.01)
    monkeypatch.setattr(time_estimates, "MEASURING", 0.01)
    user = start()
    user.drop(frames[0])
    assert user.see_cloud(user.views.left).std() > 20 and not gate.started
    assert "It will take about" in user.views.right.side.detail
    user.bench.result.offer.click()
    user.wait(lambda: user.window.job_bar.time_left.text().endswith("left"))
    gate.set()
    user.wait()
    assert user.bench.result.get_metrics()["D2 PSNR"] == "–"
    user.click(user.bench.result.offer)
    assert user.bench.result.get_metrics()["D2 PSNR"].endswith("dB")


def test_a_sweep_fills_the_plot_and_a_click_brings_a_run_back(user, gate):
    gate.set()
    user.press(Qt.Key.Key_R, Qt.KeyboardModifier.ControlModifier)
    plot = user.bench.plot
    assert len(plot.runs.points()) == 7 and user.session.outcome.run.settings.alpha is None
    assert gate.started == list(session.SWEEP_ALPHAS)
    spot = plot.plot.mapFromScene(
        plot.runs.mapToScene(min((point.pos() for point in plot.runs.points()), key=lambda place: place.x()))
    )
    user.qtbot.mouseMove(plot.plot.viewport(), spot)
    user.click(plot.plot.viewport(), spot)
    assert user.session.outcome.run.info.alpha == user.bench.quality.fields["alpha"].value() == 0.5
    assert len(gate.started) == 6, "it was not computed again"


def test_a_result_that_left_the_memory_is_computed_again(user, gate, monkeypatch):
    monkeypatch.setattr(history, "MAX_CACHED_POINTS", 0)
    gate.set()
    first = user.session.outcome.compressed.data
    for alpha in (1, 2):
        user.set_alpha(alpha)
    user.click(user.bench.quality.modes.buttons["auto"])
    assert gate.started == [1, 2, None] and user.session.outcome.compressed.data == first


def test_options_reach_the_encoder_and_bad_ones_are_named(user, tmp_path):
    options = user.bench.options
    user.click(user.bench.options_button)
    user.click(options.switches["geometry_only"], QPoint(6, 8))
    assert user.bench.result.left_out.text() == "Left out: colour" and user.bench.options_button.text() == "Options (1)"
    assert not user.bench.cards.verticalScrollBar().isVisible() and user.bench.plot.height() > 150
    user.enter(options.lengths["voxel_size"], "2")
    assert user.session.outcome.run.info.voxel_size == 2
    user.qtbot.keyClick(options.choices["device"], Qt.Key.Key_Down)
    user.wait()
    kept = user.session.outcome
    assert kept.run.settings.device == "cpu"
    (tmp_path / "junk.safetensors").write_bytes(b"junk")
    user.choose_file(user.commands.model, tmp_path / "junk.safetensors")
    assert "junk.safetensors" in user.message
    user.enter(options.lengths["voxel_size"], "0")
    assert "voxel size must be" in user.message and user.session.outcome is kept


def test_typing_gives_the_keys_back_and_a_banner_moves_nothing(user, tmp_path):
    field, panel = user.bench.quality.fields["alpha"], user.bench.result
    user.set_alpha(2)
    user.qtbot.keyClick(QApplication.focusWidget() or user.window, Qt.Key.Key_1)
    field.setFocus()
    user.drag(panel.headline, QPoint(0, 0))
    user.qtbot.keyClick(QApplication.focusWidget() or user.window, Qt.Key.Key_3)
    assert field.value() == 2 and user.views.render_style.mode == "error"

    def places():
        return [(part.mapTo(user.window, QPoint()), part.size()) for part in (user.views, panel, user.bench.modes)]

    before = places()
    user.drop(tmp_path / "absent.ply")
    assert "absent.ply" in user.message and places() == before
    assert user.share(user.window, get_theme().danger_fill) > 0.005


def test_a_newer_request_replaces_older_ones(user, gate):
    field = user.bench.quality.fields["alpha"]
    user.bench.quality.set_rate(Rate("alpha"))
    field.setValue(1)
    user.wait(lambda: user.window.job_bar.bar.value() == 250)
    assert not user.commands.save.isEnabled(), "the result on show is not the one asked for"
    for alpha in (2, 5, 6):
        field.setValue(alpha)
    gate.set()
    user.wait()
    assert [run.settings.alpha for run in user.session.runs] == [None, 6]
    assert not user.window.job_bar.isVisible()


def test_cancel_keeps_the_last_result_and_closing_mid_job_is_clean(user, gate):
    kept = user.session.outcome
    user.bench.quality.set_rate(Rate("alpha"))
    user.bench.quality.fields["alpha"].setValue(1)
    user.wait(lambda: gate.started == [1])
    user.press(Qt.Key.Key_Escape)
    assert user.session.outcome is kept and user.message == ""
    user.commands.compress.trigger()
    user.wait(lambda: gate.started == [1, 1])
    user.window.close()
    user.qtbot.wait(20)
    assert user.session.outcome is kept
