"""A researcher's work: the plot, another codec's runs, and a figure of several."""

import csv
import unicodedata

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt

from viewpcgc.app.study import history
from viewpcgc.app.study.curves import ADDED_COLOURS, PlotAxes, build_curves
from viewpcgc.app.study.model import Study, StudyCloud
from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.metrics import bd_rate, compare
from viewpcgc.widgets.panels.run_forms import ColumnsForm


@pytest.fixture
def rival(frames, tmp_path) -> list:
    """Three noisy copies of the first frame. The first two have a compressed file beside them."""
    cloud, folder = read_cloud(frames[0]), tmp_path / "=Noise"
    folder.mkdir()
    noise = np.random.default_rng(0).normal(size=cloud.points.shape)
    for name, spread in (("r1", 1.5), ("r2", 0.5), ("r3", 0.2)):
        write_cloud(folder / f"{name}_dec.ply", PointCloud(cloud.points + spread * noise, cloud.colours))
    (folder / "r1.bin").write_bytes(bytes(1000))
    (folder / "r2.bin").write_bytes(bytes(3000))
    return sorted(folder.glob("*.ply"))


def test_another_codec_joins_the_plot_stands_beside_ours_and_is_exported(user, frames, rival, tmp_path, monkeypatch):
    user.set_alpha(0.5)
    ours, comparing, plot = user.session.outcome, user.window.comparison, user.bench.plot
    user.commands.add_codec.trigger()
    form = comparing.form
    form.add_clouds.click()
    user.answer(" ".join(f'"{path}"' for path in rival))
    form.add.click()
    assert "r3_dec.ply: needs its compressed file" in form.banner.text.text()
    form.get_cell(2, 1).setText("9 kB")
    form.add.click()
    user.wait()
    assert user.session.outcome is ours and user.views.right.side.layer is ours.layer

    source = read_cloud(frames[0]).points
    sizes = zip((1000, 3000, 9000), rival)
    theirs = [(8 * size / len(source), compare(source, read_cloud(path).points).d1_psnr) for size, path in sizes]
    gain = bd_rate(theirs, [(run.bpp, run.quality.d1_psnr) for run in user.session.runs[:2]])
    assert plot.rate_box.currentText() == "Whole file", "their geometry's part is unknown"
    assert f"ViewPCGC needs {abs(gain):.1%} fewer bits" in unicodedata.normalize("NFKC", plot.legend.text())
    assert user.share(plot.plot, ADDED_COLOURS[0]) > 0.001
    user.choose(plot.metric_box, "View PSNR")
    assert [spot.pos().y() for spot in plot.runs.points()] == [run.quality.view_psnr for run in user.session.runs]
    user.choose(plot.rate_box, "Geometry")
    assert len(plot.runs.points()) == 2 and "=Noise" in plot.remark.text()
    user.choose(plot.metric_box, "D1 PSNR")
    user.choose(plot.rate_box, "Whole file")

    user.commands.enlarge.trigger()
    assert comparing.large.plot.plot.width() > 2 * plot.plot.width() and len(comparing.large.plot.runs.points()) == 5
    assert comparing.large.verdicts.item(1).text().endswith(f"ViewPCGC needs {abs(gain):.1%} fewer bits")
    comparing.large.close()
    user.choose_file(user.commands.save_table, tmp_path / "runs.csv")
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines()))
    assert [row["codec"] for row in rows] == ["ViewPCGC"] * 2 + ["'=Noise"] * 3
    assert np.array([[row["bpp"], row["d1_psnr"]] for row in rows[2:]], float) == pytest.approx(np.array(theirs))
    user.choose_file(user.commands.save_plot, tmp_path / "plot.png")
    pixels = np.array(Image.open(tmp_path / "plot.png").convert("RGB"))
    assert (pixels == list(bytes.fromhex(ADDED_COLOURS[0][1:]))).all(axis=2).mean() > 0.001

    monkeypatch.setattr(history, "MAX_CACHED_POINTS", 0)
    original = user.see_cloud(user.views.left)
    user.click(user.views.left, QPoint(30, 20))
    assert user.commands.on_left.isVisible()
    user.commands.on_left.hide()
    user.pick(user.commands.on_left, "=Noise, r1")
    assert (user.views.left.side.title, user.views.right.side.title) == ("=Noise", "ViewPCGC")
    assert (user.see_cloud(user.views.left) != original).mean() > 0.3
    user.pick(user.commands.on_right, "=Noise, r3")
    assert user.bench.result.headline.text() == "9 kB" and not user.commands.save.isEnabled()

    user.commands.figure.trigger()
    columns = user.window.findChild(ColumnsForm)
    columns.list.topLevelItem(3).setCheckState(0, Qt.CheckState.Checked)
    columns.list.topLevelItem(3).setText(0, "Ours")
    columns.save.click()
    user.answer(tmp_path / "figure.svg")
    page = (tmp_path / "figure.svg").read_text()
    assert all(
        f"<!-- {words} -->" in page for words in ("Original", "=Noise, r1_dec.ply", "=Noise, r3_dec.ply", "Ours")
    )
    assert f"D1 {ours.run.quality.d1_psnr:.2f} dB" in page, "it had left the memory"

    user.pick(user.commands.remove_codec, "=Noise")
    assert len(plot.runs.points()) == 2 and user.views.left.side.title == "Original" and user.session.result


def test_a_standard_cloud_brings_its_peers(user, frames):
    plot = user.bench.plot
    assert not plot.legend.isVisible()
    user.drop(frames[1].rename(frames[1].with_name("longdress_vox10_1300.ply")))
    assert "SparsePCGC" in plot.legend.text()
    assert sum(line.xData is not None and len(line.xData) > 2 for line in plot.curves) > 2
    user.choose(plot.metric_box, "Luma PSNR")
    assert [line.name for line in plot.lines] == ["ViewPCGC", "G-PCC v23 trisoup + RAHT*", "V-PCC R22 all-intra"]


def test_a_stored_codec_has_one_colour_on_every_cloud():
    names = ("longdress_vox10_1300", "andrew_vox9_frame0000", "dancer_vox11_00000001", "soldier_vox10_0536")
    curves = [curve for name in names for curve in build_curves(Study(), StudyCloud(name), PlotAxes())]
    colours = {(curve.name, curve.colour) for curve in curves}
    assert len(colours) == len(dict(colours)) > 5
