"""A still cloud's file, in the compact layout or with a tile index. docs/format.md specifies both."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from viewpcgc.codec.container.contents import VERSION, Box, Contents, Tile
from viewpcgc.codec.container.fields import FieldReader, make_corrupt_error, pack_number, pack_unsigned
from viewpcgc.codec.container.header import pack_header, read_header
from viewpcgc.codec.container.source import (
    CHECKSUM_BYTES,
    MAGIC,
    PREAMBLE_BYTES,
    ByteSource,
    FileSource,
    Layout,
    append_checksum,
    compute_checksum,
    make_checksum_error,
    open_source,
    pack_index,
    pack_preamble,
    strip_checksum,
)
from viewpcgc.codec.container.tile_records import (
    attach_tiles,
    pack_tile,
    pack_tiles,
    read_legacy_tiles,
    read_tiles,
    unpack_tile,
)
from viewpcgc.codec.errors import CloudError

_MAX_RECORD_BYTES = 1 << 40


class _IndexEntry(NamedTuple):
    offset: int
    size: int
    box: Box
    checksum: bytes


def pack_contents(contents: Contents) -> bytes:
    """Return the file. It has a tile index if every tile has a box."""
    index, boxes = [pack_header(contents)], [tile.box for tile in contents.tiles if tile.box]
    if len(boxes) < len(contents.tiles):
        return append_checksum(b"".join([pack_preamble(Layout.COMPACT), *index, pack_tiles(contents.tiles)]))
    records = [*map(pack_tile, contents.tiles)]
    for record, box in zip(records, boxes, strict=True):
        index += [pack_unsigned(len(record)), *map(pack_number, (*box.low, *box.high)), compute_checksum(record)]
    return b"".join([pack_index(Layout.TILE_INDEX, b"".join(index)), *records])


def unpack_contents(source: FileSource) -> Contents:
    """Read and verify a whole still file."""
    with open_source(source) as file:
        return TileReader(file).read_contents()


class TileReader:
    """Reads a still file's header and index, and then tiles on request. A file without an index is read whole.

    header: the contents without tiles.
    boxes: for each tile, the bounds of its decoded points; None in a file without an index.
    """

    def __init__(self, file: ByteSource) -> None:
        if file.layout == Layout.FRAME_INDEX:
            raise CloudError(
                "the .vpc file is a sequence, not a single cloud: viewpcgc decode and open_sequence read it"
            )
        self._file = file
        self._tiles: list[Tile | _IndexEntry] = []
        self.header = self._read_index() if file.layout == Layout.TILE_INDEX else self._read_compact()
        self.boxes = [tile.box for tile in self._tiles]

    def read_contents(self, tile_indices: Iterable[int] | None = None) -> Contents:
        """Return the header with these tiles, by default all. `points` then counts these and all merged points."""
        indices = range(len(self._tiles)) if tile_indices is None else tile_indices
        return attach_tiles(self.header, [*map(self._read_tile, indices)])

    def _read_tile(self, index: int) -> Tile:
        entry = self._tiles[index]
        if isinstance(entry, Tile):
            return entry
        record = self._file.read_range(entry.offset, entry.size)
        if compute_checksum(record) != entry.checksum:
            raise make_checksum_error(f"tile {index} of the .vpc file")
        return replace(unpack_tile(record), box=entry.box)

    def _read_compact(self) -> Contents:
        legacy = self._file.version < VERSION
        body = strip_checksum(self._file.read_range(0, self._file.size), "the .vpc file")
        reader = FieldReader(body[len(MAGIC) + 1 if legacy else PREAMBLE_BYTES :])
        header, tile_count = read_header(reader, self._file.version)
        self._tiles += (read_legacy_tiles if legacy else read_tiles)(reader, tile_count)
        return header

    def _read_index(self) -> Contents:
        index, offset = self._file.read_index()
        reader = FieldReader(index)
        header, tile_count = read_header(reader, self._file.version)
        for _ in range(tile_count):
            size = reader.read_unsigned("a tile's size", 1, _MAX_RECORD_BYTES)
            self._tiles.append(_IndexEntry(offset, size, _read_box(reader), reader.read_bytes(CHECKSUM_BYTES)))
            offset += size
        reader.check_end("the tile index")
        if offset != self._file.size:
            raise make_corrupt_error(f"it is truncated or extended to {self._file.size:,} bytes, expected {offset:,}")
        return header


def _read_box(reader: FieldReader) -> Box:
    low = tuple(reader.read_number("a box's minimum") for _ in range(3))
    return Box(low, tuple(reader.read_number("a box's maximum", minimum) for minimum in low))
