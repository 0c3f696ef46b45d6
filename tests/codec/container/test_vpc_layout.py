import io
import zlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from viewpcgc.codec import Grid, inspect
from viewpcgc.codec.container.contents import (
    MAX_INDEX,
    MAX_TILE_POINTS,
    Box,
    Contents,
    FavouredView,
    Tile,
    TileKind,
    VoxelTransform,
)
from viewpcgc.codec.container.description import MAX_TEXT_BYTES, unpack_description
from viewpcgc.codec.container.layout import TileReader, pack_contents, unpack_contents
from viewpcgc.codec.container.source import open_source
from viewpcgc.codec.errors import CloudError, CorruptFileError, NewerVersionError
from viewpcgc.codec.rate import RatePoint

FINITE = st.floats(allow_nan=False, allow_infinity=False)
STREAMS = st.binary(max_size=200)
COUNTS = st.integers(1, MAX_TILE_POINTS)
SPANS = st.tuples(st.integers(0, 2**20), st.integers(2**20, 2**54 - 1))
TILES = st.one_of(
    st.builds(Tile, st.just(TileKind.VOXELS), COUNTS, st.just(1), STREAMS, span=SPANS),
    st.builds(Tile, st.just(TileKind.VOXELS), COUNTS, st.just(0), STREAMS, STREAMS, STREAMS, patches=STREAMS),
    st.builds(
        Tile,
        st.sampled_from([TileKind.INDICES, TileKind.POINTS]),
        COUNTS,
        st.just(MAX_TILE_POINTS),
        STREAMS,
        exact_values=st.binary(min_size=1),
        sparse_levels=STREAMS,
    ),
)
TRANSFORMS = st.builds(
    VoxelTransform,
    st.builds(Grid, st.tuples(FINITE, FINITE, FINITE), st.floats(1e-100, 1e100)),
    st.floats(1, 1e6),
    st.tuples(*[st.integers(-MAX_INDEX, MAX_INDEX)] * 3),
)
SIMPLE = Contents(
    model=b"hash",
    points=1000,
    tiles=(Tile(TileKind.VOXELS, 1000, 0, b"octree", b"latents", b"view"),),
    transform=VoxelTransform(Grid((0.0, 0.0, 0.0), 1.0)),
    alpha=3.5,
    rate=RatePoint(4, 200),
    error_bound=5.2,
    left_out=("colour",),
)
INDEXED = replace(
    SIMPLE,
    points=3000,
    tiles=tuple(replace(SIMPLE.tiles[0], view=b"view %d" % x, box=Box((x, 0, 0), (x + 1, 1, 1))) for x in range(3)),
)


@st.composite
def contents(draw):
    tiles = tuple(draw(st.lists(TILES, min_size=1, max_size=3)))
    if draw(st.booleans()):
        corners = st.lists(st.tuples(FINITE, FINITE).map(sorted), min_size=3, max_size=3)
        tiles = tuple(replace(tile, box=Box(*zip(*draw(corners)))) for tile in tiles)
    return Contents(
        model=draw(st.binary(min_size=4, max_size=4)),
        points=sum(tile.rows for tile in tiles) + draw(st.integers(0, 10**6)),
        tiles=tiles,
        transform=draw(TRANSFORMS),
        alpha=draw(st.floats(0.5, 10)),
        rate=RatePoint(draw(st.sampled_from([2, 4, 8])), draw(st.integers(0, 255))),
        offsets=draw(st.sampled_from([None, "surface", "grid"])),
        error_bound=abs(draw(FINITE)),
        colour_quality=draw(st.none() | st.floats(0, 100)),
        metadata=draw(st.just({}) | st.fixed_dictionaries({"comments": st.lists(st.text(), min_size=1)})),
        left_out=tuple(draw(st.lists(st.text(), max_size=2))),
    )


def sealed(body):
    return body + zlib.crc32(body).to_bytes(4, "little")


def test_the_bytes_are_as_documented():
    header = bytes.fromhex("5650430300 68617368 2f 08 9902 01c8 a103")
    assert pack_contents(SIMPLE) == sealed(header + b"\x1c\xe8\x07" + b"\x06octree\x07latentsview")


def test_the_same_contents_are_read_from_version_1_which_is_no_smaller():
    header = bytes.fromhex("56504301 68617368 2f 08 9902 01c8 a103")
    data = sealed(header + b"\x07\xe8\x07" + b"\x06octree\x07latents\x04view")
    assert unpack_contents(data) == SIMPLE
    assert len(pack_contents(SIMPLE)) <= len(data)


def test_a_tile_is_read_without_the_other_tiles_bytes():
    data = pack_contents(INDEXED).replace(b"view 0", b"wrong!").replace(b"view 2", b"wrong!")
    with open_source(io.BytesIO(data)) as file:
        reader = TileReader(file)
        assert reader.boxes == [tile.box for tile in INDEXED.tiles]
        assert reader.read_contents([1]) == replace(INDEXED, points=1000, tiles=INDEXED.tiles[1:2])
        with pytest.raises(CorruptFileError, match="tile 2 "):
            reader.read_contents([2])


@given(contents())
def test_contents_round_trip(original):
    data = pack_contents(original)
    assert unpack_contents(data) == original
    assert sum(inspect(data).section_bytes.values()) == len(data)


@pytest.mark.parametrize("original", [SIMPLE, INDEXED], ids=["compact", "indexed"])
def test_every_cut_every_flipped_bit_and_a_tail_are_refused(original):
    data = pack_contents(original)
    cuts = [data[:size] for size in range(len(data))]
    flips = [(int.from_bytes(data) ^ 1 << bit).to_bytes(len(data)) for bit in range(8 * len(data))]
    for altered in [*cuts, *flips, data + b"\0"]:
        with pytest.raises((CorruptFileError, NewerVersionError, CloudError)):
            unpack_contents(altered)


@given(contents(), st.integers(5, 120), st.integers(0, 12), st.binary(max_size=12))
def test_resealed_damage_is_refused_or_read_consistently(original, start, removed, inserted):
    body = pack_contents(original)[:-4]
    try:
        altered = unpack_contents(sealed(body[:start] + inserted + body[start + removed :]))
    except CorruptFileError:
        return
    assert unpack_contents(pack_contents(altered)) == altered


def test_version_1_may_not_have_later_fields():
    later = pack_contents(replace(SIMPLE, colour_model=b"hash", favoured_view=FavouredView((0, -63, 5), 2.2, 16)))
    with pytest.raises(CorruptFileError, match="the flags field of version 1"):
        unpack_contents(sealed(b"VPC\x01" + later[5:-4]))


def test_a_newer_version_says_so():
    with pytest.raises(NewerVersionError, match="is from a newer version"):
        inspect(sealed(b"VPC\x04 anything"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"points": 10**12}, "merged points"),
        ({"points": 2**40, "tiles": (Tile(TileKind.VOXELS, 2**40),)}, "voxel count"),
        ({"points": 300 * 2**21, "tiles": (Tile(TileKind.VOXELS, 2**21),) * 300}, "the limit is"),
        ({"alpha": 1e9}, "alpha"),
        ({"alpha": None}, "lossless"),
        ({"error_bound": -1.0}, "error bound"),
        ({"transform": None}, "no grid"),
        ({"transform": VoxelTransform(Grid((0, 0, 0), 1e300))}, "voxel size"),
        ({"transform": VoxelTransform(Grid((0, 0, 0), 1), corner=(2**60, 0, 0))}, "corner"),
        ({"rate": None}, "do not suit"),
    ],
)
def test_absurd_fields_under_a_valid_checksum_are_refused(changes, cause):
    with pytest.raises(CorruptFileError, match=cause):
        inspect(pack_contents(replace(SIMPLE, **changes)))


@pytest.mark.parametrize(
    "text", [b"[" * 10**5, b'[{"comments":[1]},[]]', b"[{},[]]" + b" " * 2 * MAX_TEXT_BYTES], ids=len
)
def test_absurd_metadata_is_refused(text):
    with pytest.raises(CorruptFileError):
        unpack_description(zlib.compress(text, wbits=-15))
