"""A tile's record: its kind, its counts and its streams."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from viewpcgc.codec.cloud import MAX_POINTS
from viewpcgc.codec.container.contents import (
    CELL_KEY_BITS,
    MAX_TILE_POINTS,
    STREAM_SECTIONS,
    Contents,
    Tile,
    TileKind,
)
from viewpcgc.codec.container.fields import FieldReader, make_corrupt_error, pack_sized, pack_unsigned

_KIND_BITS = 2
_OVERLAPPING = 3  # The kind code of a VOXELS tile that has a span.
_LAST_CELL = (1 << 63 - CELL_KEY_BITS) - 1
_LEGACY_STREAMS = ("coordinates", "features", "view", "refinement", "colour", "properties")
_LEARNED_STREAMS = frozenset({"features", "view", "patches"})
_EXACT_STREAMS = frozenset({"exact_values", "sparse_levels", "predictive", "refinement"})


def pack_tile(tile: Tile) -> bytes:
    """Return the record. Its size, which the caller stores, implies that of its last stream."""
    streams = tile.streams
    assert "refinement" not in streams, "a refinement stream of version 1 or 2 cannot be written"
    mask = sum(1 << bit for bit, name in enumerate(STREAM_SECTIONS) if name in streams)
    descriptor = mask << _KIND_BITS | (_OVERLAPPING if tile.span else tile.kind)
    counts = [tile.voxels, tile.points] if tile.points else [tile.voxels]
    return b"".join(map(pack_unsigned, [descriptor, *counts, *(tile.span or ())])) + _pack_list([*streams.values()])


def unpack_tile(record: bytes | memoryview) -> Tile:
    reader = FieldReader(record)
    descriptor = reader.read_unsigned("a tile's descriptor", 0, (1 << len(STREAM_SECTIONS) + _KIND_BITS) - 1)
    mask, kind = divmod(descriptor, 1 << _KIND_BITS)
    tile, names = _read_counts(reader, kind), _list_streams(mask, [*STREAM_SECTIONS])
    return _add_streams(tile, dict(zip(names, _read_list(reader, len(names), "a stream"))))


def pack_tiles(tiles: Sequence[Tile]) -> bytes:
    return _pack_list([*map(pack_tile, tiles)])


def read_tiles(reader: FieldReader, tile_count: int) -> list[Tile]:
    """Read the inverse of `pack_tiles`, which extends to the end of `reader`."""
    return [*map(unpack_tile, _read_list(reader, tile_count, "a tile"))]


def read_legacy_tiles(reader: FieldReader, tile_count: int) -> list[Tile]:
    """Read the tiles of version 1 or 2, which extend to the end of `reader`."""
    tiles = []
    for _ in range(tile_count):
        kind, mask = divmod(reader.read_bytes(1)[0], 1 << len(_LEGACY_STREAMS))
        tile = _read_counts(reader, kind)
        streams = {name: reader.read_sized("a stream") for name in _list_streams(mask, _LEGACY_STREAMS)}
        if tile.kind == TileKind.VOXELS:
            streams["patches"] = streams.pop("refinement", b"")
        tiles.append(_add_streams(tile, streams))
    reader.check_end("the last tile")
    return tiles


def attach_tiles(header: Contents, tiles: Sequence[Tile]) -> Contents:
    """Return the result of `read_header` with `tiles`, after checking that they are consistent with it."""
    points = header.points + sum(tile.rows for tile in tiles)
    if points > MAX_POINTS:
        raise make_corrupt_error(f"it claims {points:,} points, and the limit is {MAX_POINTS:,}")
    for index, tile in enumerate(tiles):
        if tile.kind != TileKind.POINTS and header.transform is None:
            raise make_corrupt_error(f"tile {index} has voxels, and the header has no grid")
        if not _has_valid_streams(tile, lossy=header.rate is not None):
            raise make_corrupt_error(
                f"tile {index} has the streams {', '.join(tile.streams)}, which do not suit its kind, {tile.kind.name}"
            )
        if bool(tile.normals) != (header.normal_error is not None):
            raise make_corrupt_error(
                f"tile {index} has {len(tile.normals)} bytes of normals, and the normal error is {header.normal_error}"
            )
        if any((name in tile.streams) != (name in tiles[0].streams) for name in ("colour", "properties", "order")):
            raise make_corrupt_error(f"tiles 0 and {index} differ in their attributes")
    return replace(header, points=points, tiles=tuple(tiles))


def _has_valid_streams(tile: Tile, lossy: bool) -> bool:
    exact, learned = _EXACT_STREAMS.intersection(tile.streams), _LEARNED_STREAMS.intersection(tile.streams)
    if tile.kind == TileKind.VOXELS:
        return not exact and (lossy or not (learned or tile.span))
    if exact == {"predictive"}:
        return not learned and tile.kind == TileKind.POINTS
    return not learned and exact in ({"refinement"}, {"exact_values"}, {"exact_values", "sparse_levels"})


def _read_counts(reader: FieldReader, kind: int) -> Tile:
    voxels = reader.read_unsigned("a tile's voxel count", 1, MAX_TILE_POINTS)
    if kind == TileKind.VOXELS:
        return Tile(TileKind.VOXELS, voxels)
    if kind != _OVERLAPPING:
        return Tile(TileKind(kind), voxels, reader.read_unsigned("a tile's point count", voxels, MAX_TILE_POINTS))
    points = reader.read_unsigned("a tile's own voxel count", 1, voxels)
    first = reader.read_unsigned("a tile's first cell", 0, _LAST_CELL)
    return Tile(TileKind.VOXELS, voxels, points, span=(first, reader.read_unsigned("its last cell", first, _LAST_CELL)))


def _add_streams(tile: Tile, streams: dict[str, Any]) -> Tile:
    return replace(tile, **streams)


def _list_streams(mask: int, names: Sequence[str]) -> list[str]:
    return [name for bit, name in enumerate(names) if mask >> bit & 1]


def _pack_list(items: list[bytes]) -> bytes:
    """Prefix each item except the last with its size."""
    return b"".join([*map(pack_sized, items[:-1]), *items[-1:]])


def _read_list(reader: FieldReader, count: int, name: str) -> list[bytes]:
    items = [reader.read_sized(name) for _ in range(count - 1)]
    if count:
        items.append(reader.read_bytes(max(reader.remaining, 1)))
    reader.check_end(name)
    return items
