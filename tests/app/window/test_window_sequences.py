"""A capture engineer's work: playing a folder, and its bitrate."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from viewpcgc.app.study import frame_cache
from viewpcgc.app.study.formatting import format_number
from viewpcgc.codec import encode, encode_sequence, open_sequence
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import luma_psnr
from viewpcgc.widgets.panels.frame_chart import PSNR_COLOUR
from viewpcgc.widgets.theme import get_theme


def covered_while_playing(user, view, names) -> list[float]:
    """The share of a view that each frame covers, once it has played."""
    shares = {}

    def seen_all() -> bool:
        if user.views.is_drawn():
            name, background = user.bench.name.text(), user.share(view, get_theme().viewport)
            if user.bench.name.text() == name:
                shares[name] = 1 - background
        return set(shares) >= set(names)

    user.wait(seen_all)
    return [shares[name] for name in names]


@pytest.fixture
def clip(frames, tmp_path):
    encode_sequence(frames, tmp_path / "clip.vpc", fps=10, alpha=1)
    return tmp_path / "clip.vpc"


def test_a_bad_frame_is_skipped_and_a_pause_opens_the_frame(user, frames):
    frames[0].with_name("ball3.ply").write_text("not a cloud")
    pose = user.views.pose
    user.press(Qt.Key.Key_Space)
    assert "ball3.ply" in user.message
    user.press(Qt.Key.Key_Space)
    user.bench.timeline.slider.setValue(1)
    user.wait()
    assert user.session.result.compressed.data == encode(read_cloud(frames[1]))
    user.press(Qt.Key.Key_PageDown)
    assert (user.session.document.path, user.views.pose.direction) == (frames[2], pose.direction)
    user.drop(frames[0])
    assert not user.bench.timeline.isVisible()


def test_frames_are_encoded_to_a_bitrate_played_and_saved(user, frames, tmp_path):
    timeline = user.bench.timeline
    user.press(Qt.Key.Key_Space)
    timeline.fps.setValue(10)
    user.enter(timeline.target, "0,05")
    timeline.compress.click()
    user.wait(lambda: len(user.window.playback.cache.qualities) == 3 or user.message != "")
    assert user.message == ""
    large, middle, small = covered_while_playing(user, user.views.right, [path.name for path in frames])
    assert large > 1.15 * middle > 1.3 * small > 0.1
    user.choose_file(user.commands.save_sequence, tmp_path / "saved.vpc", wait=False)
    user.wait((tmp_path / "saved.vpc").exists)
    with open_sequence(tmp_path / "saved.vpc") as saved:
        assert 0.97 * 0.05 <= saved.info.mbps <= 0.05
        assert timeline.bitrate.text().startswith(f"{format_number(saved.info.mbps)} Mbit/s")
        assert [*timeline.chart.sizes] == [frame.size for frame in saved.info.frames]


def test_a_sequence_file_plays_and_the_chart_seeks(start, clip, frames):
    user = start()
    user.drop(clip, wait=False)
    large, _, small = covered_while_playing(user, user.views.left, [f"clip.vpc: {path.stem}" for path in frames])
    assert large > 1.2 * small
    chart = user.bench.timeline.chart
    user.click(chart, QPoint(round(chart.get_frame_x(2)), 20))
    with open_sequence(clip) as reader:
        assert np.array_equal(user.session.document.cloud.points, reader[2].points)
    assert user.bench.timeline.fps.value() == 10


def test_the_chart_has_each_frames_psnr_and_leads_to_the_worst(start, clip, frames):
    user = start()
    user.drop(clip, frames[0].parent, wait=False)
    user.wait(lambda: len(user.window.playback.cache.qualities) == 3)
    with open_sequence(clip) as reader:
        expected = [luma_psnr(read_cloud(path), frame) for path, frame in zip(frames, reader)]
    chart = user.bench.timeline.chart
    assert chart.psnrs == pytest.approx(expected)
    assert user.share(chart, PSNR_COLOUR, 30) > 0.003
    user.commands.worst_frame.trigger()
    user.wait()
    assert user.session.document.path == frames[np.argmin(expected)]
    assert user.bench.result.get_metrics()["Luma PSNR"] == f"{min(expected):.2f} dB"


def test_a_corrupt_frame_is_named_and_the_others_play(start, frames, tmp_path):
    result = encode_sequence(frames, clip := tmp_path / "clip.vpc", alpha=1, intra_period=1)
    data = bytearray(clip.read_bytes())
    data[result.info.size // 2] ^= 1
    clip.write_bytes(data)
    user = start()
    user.drop(clip, wait=False)
    user.wait(lambda: len(user.window.playback.cache.frames) == 2 and "cannot be decoded" in user.message)


def test_vpc_files_play_through_a_cache_too_small_for_them(start, frames, tmp_path, monkeypatch):
    (folder := tmp_path / "coded").mkdir()
    sizes = [(folder / f"{path.stem}.vpc").write_bytes(encode(read_cloud(path), alpha=1)) for path in frames]
    monkeypatch.setattr(frame_cache, "MAX_CACHE_BYTES", 800_000)
    user, held = start(), []
    user.choose_file(user.commands.sequence, tmp_path)
    assert "holds no point cloud files" in user.message
    user.choose_file(user.commands.sequence, folder, wait=False)
    cache = user.window.playback.cache
    user.window.playback.worker.changed.connect(lambda: held.append(sum(each.memory for each in cache.frames.values())))
    large, middle, small = covered_while_playing(user, user.views.left, [f"{path.stem}.vpc" for path in frames])
    assert large > 1.1 * middle > 1.2 * small > 0.1 and not user.views.right.isVisible()
    assert 0 < max(held) <= 800_000 and len(cache.frames) < 3
    assert user.bench.timeline.bitrate.text() == f"{format_number(np.mean(sizes) * 8e-6 * 30)} Mbit/s"
