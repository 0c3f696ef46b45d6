"""Corruption in a sequence with predicted frames, with and without a valid checksum."""

import io
import random

import numpy as np
import pytest

from viewpcgc.codec import encode_sequence, open_sequence
from viewpcgc.codec.container.sequence import FrameIndex, FrameRecord, write_sequence
from viewpcgc.codec.container.source import ByteSource, append_checksum
from viewpcgc.codec.decoder import frame as frame_decoder
from viewpcgc.codec.errors import CorruptFileError, ModelError


@pytest.fixture(scope="module")
def data(make_frames, tmp_path_factory):
    """Two groups of four frames."""
    path = tmp_path_factory.mktemp("corruption") / "clip.vpc"
    info = encode_sequence(make_frames(8, radius=8), path, lossless=True, colour_quality=60, intra_period=4).info
    assert info.frames[3].references
    return path.read_bytes()


def find_record(data, frame_index):
    index_size, sizes = int.from_bytes(data[-4:], "little"), open_sequence(data).sizes
    return slice(index_size + sum(sizes[:frame_index]), index_size + sum(sizes[: frame_index + 1]))


def erase_record(data, frame_index):
    record = find_record(data, frame_index)
    return data[: record.start] + b"\xff" * (record.stop - record.start) + data[record.stop :]


def test_a_corrupt_intra_frame_costs_its_group_and_no_other(data):
    reader = open_sequence(erase_record(data, 0))
    with pytest.raises(CorruptFileError, match=r"frames 0-3 \('frame_000000' to 'frame_000003'\)"):
        reader[3]
    assert np.array_equal(reader[7].colours, open_sequence(data)[7].colours)


def test_a_lost_frame_is_refused_before_any_reference_is_decoded(data, monkeypatch):
    monkeypatch.setattr(frame_decoder, "decode_frame", None)
    with pytest.raises(CorruptFileError, match="frame 3 "):
        open_sequence(erase_record(data, 3))[3]


def test_a_predicted_frame_without_its_references_is_refused(data):
    index, stream = FrameIndex(ByteSource(io.BytesIO(data))), io.BytesIO()
    write_sequence(stream, [FrameRecord(None), FrameRecord(index.read_contents(3), (0,))], ["empty", "orphan"], 30)
    with pytest.raises(CorruptFileError, match="'orphan'"):
        open_sequence(stream)[1]


def test_corruption_under_a_valid_checksum_gives_an_error_or_finite_points(data):
    generator, record, outcomes = random.Random(0), find_record(data, 2), []
    for _ in range(40):
        body = bytearray(data[record][:-4])
        body[generator.randrange(len(body))] ^= 1 << generator.randrange(8)
        try:
            cloud = open_sequence(data[: record.start] + append_checksum(bytes(body)) + data[record.stop :])[3]
            outcomes.append(np.isfinite(cloud.points).all())
        except CorruptFileError, ModelError:
            outcomes.append(None)
    assert None in outcomes
    assert False not in outcomes
