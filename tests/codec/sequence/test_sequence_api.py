import numpy as np
import pytest
from scipy.spatial import KDTree

from viewpcgc.codec import PointCloud, decode, encode, encode_sequence, open_sequence
from viewpcgc.codec.encoder.sequence import group
from viewpcgc.codec.errors import CloudError, SettingsError


@pytest.fixture
def output(tmp_path):
    return tmp_path / "clip.vpc"


def list_rows(cloud):
    return sorted(np.column_stack([cloud.points, cloud.colours, *cloud.properties.values()]).tolist())


def test_lossless_frames_from_a_generator_come_back_exactly(make_frames, output):
    frames = make_frames(5, radius=5)
    encode_sequence(iter(frames), output, lossless=True, fps=25, intra_period=3)
    with open_sequence(output) as reader:
        assert (reader.fps, reader.names[-1]) == (25, "frame_000004")
        assert [*map(list_rows, reader)] == [*map(list_rows, frames)]


def test_the_error_bound_holds_for_each_frame(output):
    frames = np.random.default_rng(0).normal(size=(3, 800, 3)) * [[[1]], [[0.1]], [[30]]]
    encode_sequence(frames, output, max_error=0.05)
    for points, decoded in zip(frames, open_sequence(output.read_bytes()), strict=True):
        assert KDTree(points).query(decoded.points)[0].max() <= 0.05
        assert KDTree(decoded.points).query(points)[0].max() <= 0.05


def test_an_intra_period_of_1_gives_the_frames_of_still_files(make_frames, output):
    frames = make_frames(2)
    encode_sequence(frames, output, alpha=4, intra_period=1)
    assert list_rows(open_sequence(output.read_bytes())[-1]) == list_rows(decode(encode(frames[1], alpha=4)))


def test_frames_share_one_grid(make_frames, output):
    frames = [frame.points * 0.37 + 0.013 * time for time, frame in enumerate(make_frames(3))]
    encode_sequence(frames, output, lossless=True, bits=5)
    points, source = np.vstack([cloud.points for cloud in open_sequence(output.read_bytes())]), np.vstack(frames)
    indices = (points - source.min(axis=0)) / np.ptp(source, axis=0).max() * 31
    assert np.allclose(indices, indices.round())


def test_an_empty_frame_keeps_its_position(make_frames, output):
    first, second = make_frames(2, radius=4)
    result = encode_sequence([np.empty((0, 3)), first, np.full((2, 3), np.nan), second], output, lossless=True)
    assert [*map(len, open_sequence(output.read_bytes()))] == [0, len(first), 0, len(second)]
    assert "frames 0, 2 " in result.notes[0]


def test_frames_keep_their_own_fields(make_frames, output):
    frames = make_frames(4, radius=4)
    frames[1].colours = None
    frames[2].properties["label"] = np.arange(len(frames[2]))
    result = encode_sequence(frames, output)
    reader = open_sequence(output.read_bytes())
    assert reader[1].colours is None
    assert list_rows(reader[2]) == list_rows(frames[2])
    assert "In frame 2 ('frame_000002'): These fields differ from most frames': label." in result.notes


def test_a_bad_frame_is_named_before_any_is_coded(make_frames, output, monkeypatch):
    monkeypatch.delattr(group, "encode_frame")
    with pytest.raises(CloudError, match=r"frame 2 \('frame_000002'\): the points must be"):
        encode_sequence([*make_frames(2), np.zeros((4, 2))], output)
    assert not [*output.parent.iterdir()]


@pytest.mark.parametrize(
    "keywords",
    [{"fps": 0}, {"fps": np.nan}, {"intra_period": 0}, {"intra_period": 1.5}, {"mbps": -1}, {"mbps": 1, "alpha": 2},
     {"names": ["a", "b"]}, {"names": [""]}, {"jobs": 0}],
    ids=str,
)  # fmt: skip
def test_invalid_settings_are_refused(output, keywords):
    with pytest.raises(SettingsError):
        encode_sequence([np.eye(3)], output, **keywords)


@pytest.mark.parametrize("frames", [[], np.eye(3), PointCloud(np.eye(3)), [np.empty((0, 3))]], ids=type)
def test_input_without_frames_is_refused(output, frames):
    with pytest.raises(CloudError):
        encode_sequence(frames, output)


def interrupt_after_one_group(frames, output, monkeypatch):
    """Return the list that records each later call of the frame encoder."""
    calls, encode_frame = [], group.encode_frame

    def record_call(cloud, *arguments):
        calls.append(cloud)
        if len(calls) == 3 and cloud is frames[2]:
            raise KeyboardInterrupt
        return encode_frame(cloud, *arguments)

    monkeypatch.setattr(group, "encode_frame", record_call)
    with pytest.raises(KeyboardInterrupt):
        encode_sequence(frames, output, alpha=2, intra_period=2)
    assert not output.exists()
    return calls


def test_an_interrupted_encode_resumes_to_the_same_file(make_frames, output, monkeypatch):
    frames, reference = make_frames(4), output.with_name("reference.vpc")
    encode_sequence(frames, reference, alpha=2, intra_period=2)
    calls = interrupt_after_one_group(frames, output, monkeypatch)
    encode_sequence(frames, output, alpha=2, intra_period=2)
    assert len(calls) == 3 + 2
    assert output.read_bytes() == reference.read_bytes()
    assert sorted(output.parent.iterdir()) == [output, reference]


@pytest.mark.parametrize("change", ["frame", "setting", "checkpoint"])
def test_a_stale_or_corrupt_checkpoint_is_not_used(make_frames, output, monkeypatch, change):
    frames = make_frames(4, radius=5)
    calls = interrupt_after_one_group(frames, output, monkeypatch)
    frames[1].colours[0] += change == "frame"
    if change == "checkpoint":
        (path,) = output.parent.glob(".*/*")
        path.write_bytes(path.read_bytes().replace(b"VPC", b"vpc"))
    encode_sequence(frames, output, alpha=2 + (change == "setting"), intra_period=2)
    assert len(calls) == 3 + 4
