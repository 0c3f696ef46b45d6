import json
import math

import numpy as np
import pytest

from viewpcgc.codec import encode, encode_sequence, open_sequence
from viewpcgc.codec.files import read_cloud


@pytest.fixture
def frames(tmp_path, write_shell):
    for number in range(8, 12):
        write_shell(tmp_path / "frames" / f"f{number}.ply", radius=6, shift=number)
    return tmp_path / "frames"


@pytest.fixture
def clip(frames):
    encode_sequence(frames, frames.with_name("clip.vpc"), lossless=True, intra_period=2)
    return frames.with_name("clip.vpc")


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_a_directory_is_encoded_beside_itself_in_natural_order(cli, frames):
    assert cli("encode", frames, "--fps", "30000/1001", "--alpha", 2)[0] == 0
    info = json.loads(cli("info", frames.with_suffix(".vpc"), "--json")[1])
    assert [frame["name"] for frame in info["frames"]] == ["f8", "f9", "f10", "f11"]
    assert info["mbps"] == pytest.approx(frames.with_suffix(".vpc").stat().st_size * 8e-6 / (4 * 1.001 / 30))


def test_coded_frames_give_the_same_clouds_as_their_sources(cli, frames, clip):
    for path in [*frames.iterdir()]:
        path.with_suffix(".vpc").write_bytes(encode(read_cloud(path), lossless=True))
        path.unlink()
    assert cli("encode", frames, "--lossless")[0] == 0
    result = json.loads(cli("compare", clip, frames.with_suffix(".vpc"), "--json")[1])
    assert (result["d1_psnr"], result["luma_psnr"]) == (math.inf, math.inf)


def test_a_range_is_decoded_under_the_source_names_and_compared_by_name(cli, frames, clip, tmp_path):
    assert cli("decode", clip, "-o", tmp_path / "out", "--frames", "1:3")[0] == 0
    assert list_names(tmp_path / "out") == ["f10.ply", "f9.ply"]
    assert json.loads(cli("compare", frames, tmp_path / "out", "--json")[1])["max_error"] == 0


def test_one_frame_is_decoded_to_a_file(cli, clip, tmp_path):
    assert cli("decode", clip, "-o", tmp_path / "last.xyz", "--frames", 3)[0] == 0
    assert read_cloud(tmp_path / "last.xyz").points.min() == 12


def test_info_and_compare_print_each_frame_and_the_mean(cli, frames, clip):
    for arguments in (("info", clip), ("compare", frames, clip)):
        assert [line.split()[0] for line in cli(*arguments)[1].splitlines()[1:6]] == ["0", "1", "2", "3", "mean"]


def test_decoding_never_overwrites_the_sources_unasked(cli, frames, clip):
    (frames / "f8.ply").unlink()
    status, _, error = cli("decode", clip, "-o", frames)
    assert (status, "f9.ply: exists" in error) == (1, True)
    assert "f8.ply" not in list_names(frames)


def test_a_truncated_file_still_gives_its_first_frames(cli, clip, tmp_path):
    data = clip.read_bytes()
    clip.write_bytes(data[: len(data) * 6 // 10])
    status, _, error = cli("decode", clip, "-o", tmp_path / "out")
    assert (status, "frames 2-3 ('f10' to 'f11') cannot be decoded" in error) == (1, True)
    assert list_names(tmp_path / "out") == ["f8.ply", "f9.ply"]


def test_hostile_names_stay_inside_the_output_directory(cli, tmp_path):
    encode_sequence([np.eye(3)] * 3, tmp_path / "clip.vpc", names=["../up", "a\x1b[2J", "A\x1b[2j"])
    assert cli("decode", tmp_path / "clip.vpc")[0] == 0
    assert list_names(tmp_path / "clip_decoded") == ["A_[2j_2.ply", "_._up.ply", "a_[2J.ply"]
    assert "\x1b" not in cli("info", tmp_path / "clip.vpc")[1]


def test_an_empty_frame_survives_a_round_trip_through_files(cli, tmp_path):
    encode_sequence([np.eye(3), np.empty((0, 3))], tmp_path / "clip.vpc")
    assert cli("decode", tmp_path / "clip.vpc", "-o", tmp_path / "out")[0] == 0
    assert cli("encode", tmp_path / "out")[0] == 0
    assert [*map(len, open_sequence((tmp_path / "out.vpc").read_bytes()))] == [3, 0]


def test_an_unreadable_frame_is_named(cli, frames):
    (frames / "f10.ply").write_bytes((frames / "f10.ply").read_bytes()[:500])
    status, _, error = cli("encode", frames)
    assert (status, "frame 2 ('f10.ply'): the file is truncated" in error) == (1, True)
    assert list_names(frames.parent) == ["frames"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("encode frames/f8.ply --mbps 3", "--mbps applies only to a sequence"),
        ("encode frames --mbps 3 --lossless", "mbps and lossless"),
        ("encode frames -o clip.vpc", "exists"),
        ("decode clip.vpc --frames 4:", "selects none"),
        ("decode clip.vpc -o all.ply", "need a directory"),
        ("compare frames/f8.ply clip.vpc", "is a single cloud"),
    ],
)
def test_misuse_is_refused_with_its_cause(cli, clip, monkeypatch, arguments, cause):
    monkeypatch.chdir(clip.parent)
    status, _, error = cli(*arguments.split())
    assert (status, cause in error) == (1, True)


def test_worker_processes_write_the_same_file(cli, frames, clip):
    assert cli("encode", frames, "--lossless", "--intra-period", 2, "-j", 2)[0] == 0
    assert frames.with_suffix(".vpc").read_bytes() == clip.read_bytes()


def test_a_dask_cluster_writes_the_same_file_and_decodes_it(cli, frames, clip, cluster):
    scheduler = "--scheduler", cluster.scheduler_address
    assert cli("encode", frames, "--lossless", "--intra-period", 2, *scheduler)[0] == 0
    assert cli("decode", clip, *scheduler)[0] == 0
    assert frames.with_suffix(".vpc").read_bytes() == clip.read_bytes()
    assert list_names(clip.with_name("clip_decoded")) == list_names(frames)
