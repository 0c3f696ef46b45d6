import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.codec import Grid, decode, inspect, open_sequence
from viewpcgc.codec.container.contents import Contents, Tile, TileKind, VoxelTransform
from viewpcgc.codec.container.layout import pack_contents
from viewpcgc.codec.container.sequence import FrameIndex, FrameRecord, write_sequence
from viewpcgc.codec.container.source import ByteSource
from viewpcgc.codec.errors import CloudError, CorruptFileError

FRAME = Contents(
    model=b"hash",
    points=10,
    tiles=(Tile(TileKind.VOXELS, 10, 0, b"octree"),),
    transform=VoxelTransform(Grid((0.0, 0.0, 0.0), 1.0)),
    metadata={"comments": ["a comment that every frame repeats"]},
)
CONTENTS = st.none() | st.builds(
    replace,
    st.just(FRAME),
    model=st.sampled_from([b"hash", b"more"]),
    points=st.integers(10, 12),
    colour_quality=st.none() | st.floats(0, 100),
    metadata=st.sampled_from([{}, FRAME.metadata]),
    left_out=st.sampled_from([(), ("colour",)]),
)
NAMES = st.text(min_size=1) | st.sampled_from(["f08", "f09", "f10", "f9", "9_1a", "9_2a", "\udc80"])


def pack_sequence(records, names=None):
    stream = io.BytesIO()
    size = write_sequence(stream, records, names or [f"f{index}" for index in range(len(records))], 29.97)
    assert size == stream.tell()
    return stream.getvalue()


def read_index(data):
    return FrameIndex(ByteSource(io.BytesIO(data)))


@given(st.lists(st.tuples(CONTENTS, NAMES), min_size=1, max_size=6))
def test_frames_and_names_round_trip(frames):
    contents, names = map(list, zip(*frames))
    index = read_index(pack_sequence([*map(FrameRecord, contents)], names))
    assert (index.fps, index.names) == (29.97, names)
    assert [index.read_contents(number) for number in range(len(names))] == contents


def test_a_further_frame_costs_its_streams_and_a_few_bytes():
    short, long = (len(pack_sequence([FrameRecord(FRAME)] * count)) for count in (1, 101))
    assert (long - short) / 100 < FRAME.tiles[0].size + 10


def test_a_flipped_byte_after_the_preamble_costs_at_most_one_frame():
    data = pack_sequence([FrameRecord(FRAME)] * 3)
    errors = []
    for offset in range(5, len(data)):
        try:
            assert len(open_sequence(data[:offset] + bytes([data[offset] ^ 255]) + data[offset + 1 :]).info.frames) == 3
        except CorruptFileError as error:
            errors.append(str(error).partition(" cannot")[0])
    assert errors == [f"frame {index} ('f{index}')" for index in range(3) for _ in range(read_index(data).sizes[0])]


def test_the_error_names_every_frame_that_depends_on_a_corrupt_one():
    references = [(), (0, 2), (0,), (2,), (), (4,)]
    marked = replace(FRAME, tiles=(Tile(TileKind.VOXELS, 10, 0, b"marked"),))
    data = pack_sequence([FrameRecord(marked if index == 2 else FRAME, references[index]) for index in range(6)])
    with pytest.raises(CorruptFileError, match=r"frames 1-3 \('f1' to 'f3'\) cannot be decoded"):
        _ = open_sequence(data.replace(b"marked", b"wrong!")).info


@pytest.mark.parametrize(
    ("references", "cause"), [([(1,), (0,)], "cycle"), ([(0,), ()], "cycle"), ([(), (2,)], "references frames")]
)
def test_invalid_references_are_refused(references, cause):
    with pytest.raises(CorruptFileError, match=cause):
        open_sequence(pack_sequence([FrameRecord(FRAME, pair) for pair in references]))


@pytest.mark.parametrize("read", [decode, inspect])
def test_reading_a_sequence_as_a_still_file_names_the_right_function(read):
    with pytest.raises(CloudError, match="open_sequence"):
        read(pack_sequence([FrameRecord(FRAME)]))


def test_opening_a_still_file_as_a_sequence_says_so():
    with pytest.raises(CloudError, match="single cloud"):
        open_sequence(pack_contents(FRAME))
