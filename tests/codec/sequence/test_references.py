"""The coding order, and the lifetime of reference frames on both sides."""

import io
import weakref
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec import encode, encode_sequence, open_sequence
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.container.sequence import FrameRecord, write_sequence
from viewpcgc.codec.decoder import frame as frame_decoder
from viewpcgc.codec.encoder.sequence import group
from viewpcgc.codec.encoder.sequence.structure import LAYER_OFFSETS, build_coding_order

FRAME_COUNT = 70


class StubFrame:
    def __init__(self, index):
        self.index = index

    def build_cloud(self):
        return self.index


@given(st.integers(1, 100))
def test_each_frame_is_coded_once_and_after_its_references(frame_count):
    coded = []
    for step in build_coding_order(frame_count):
        assert set(step.references) <= set(coded)
        assert 0 <= step.layer < len(LAYER_OFFSETS)
        coded.append(step.index)
    assert sorted(coded) == [*range(frame_count)]


def pack_stub_file(intra_indices=()):
    """Return one group, in which the error bound holds each frame's index."""
    contents, stream = unpack_contents(encode([[0, 0, 0]])), io.BytesIO()
    steps = sorted(build_coding_order(FRAME_COUNT))
    records = [
        FrameRecord(replace(contents, error_bound=step.index), () if step.index in intra_indices else step.references)
        for step in steps
    ]
    write_sequence(stream, records, [str(step.index) for step in steps], 30)
    return stream.getvalue()


@pytest.fixture(scope="module")
def stub_file():
    return pack_stub_file()


def trace_decoding(data, indices):
    """Return the frames that are decoded to read `indices`, and the most that are alive at once."""
    reader, decoded, alive, peaks = open_sequence(data), [], weakref.WeakSet(), [0]

    def decode_frame(contents, references, progress, **runtime):
        frame = StubFrame(int(contents.error_bound))
        assert tuple(reference.index for reference in references.values()) == reader.references[frame.index]
        decoded.append(frame.index)
        alive.add(frame)
        peaks.append(len(alive))
        return frame

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(frame_decoder, "decode_frame", decode_frame)
        assert [reader[index] for index in indices] == [*indices]
    return decoded, max(peaks)


@settings(max_examples=10)
@given(st.sets(st.integers(0, FRAME_COUNT - 1)))
def test_reading_in_order_decodes_each_frame_once(intra_indices):
    assert sorted(trace_decoding(pack_stub_file(intra_indices), range(FRAME_COUNT))[0]) == [*range(FRAME_COUNT)]


def test_random_access_decodes_only_the_dependencies(stub_file):
    steps = {step.index: step for step in build_coding_order(FRAME_COUNT)}
    assert trace_decoding(stub_file, [*steps][1:2])[0] == [*steps][:2]


@given(st.lists(st.integers(0, FRAME_COUNT - 1), max_size=12))
def test_any_order_of_access_holds_few_frames(stub_file, indices):
    assert trace_decoding(stub_file, indices)[1] <= len(LAYER_OFFSETS) + 3


def test_the_encoder_offers_decoded_references_and_releases_them(make_frames, monkeypatch, tmp_path):
    alive, peaks, encode_frame = weakref.WeakValueDictionary(), [], group.encode_frame

    def use_all_references(cloud, settings, base, offset, references, progress):
        encoded = encode_frame(cloud, settings, base, offset, references, progress)
        alive[len(peaks)] = encoded.decoded
        peaks.append(len(alive))
        return replace(encoded, used_references=[*references])

    monkeypatch.setattr(group, "encode_frame", use_all_references)
    info = encode_sequence(make_frames(25, radius=3), tmp_path / "clip.vpc", lossless=True).info
    assert [frame.references for frame in info.frames] == [step.references for step in sorted(build_coding_order(25))]
    assert max(peaks) <= len(LAYER_OFFSETS) + 1
