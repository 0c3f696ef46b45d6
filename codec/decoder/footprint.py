"""The memory that decoding takes, which a file's size says nothing about: repeated points cost no bytes."""

from viewpcgc.codec.container.contents import Contents, TileKind
from viewpcgc.codec.runtime.memory import TILE_BYTES_PER_POINT, require_memory

_KEY_BYTES, _POINT_BYTES, _COLOUR_BYTES = 8, 24, 6


def check_decoding_fits(contents: Contents) -> None:
    """The tiles' points, the cloud that they are joined into, and a copy of it for whoever writes it."""
    needed = TILE_BYTES_PER_POINT * max(tile.rows for tile in contents.tiles)
    for tile in contents.tiles:
        row = _POINT_BYTES + _COLOUR_BYTES * bool(tile.colour) + _POINT_BYTES * bool(tile.normals)
        if tile.properties:
            from viewpcgc.codec.properties.table import read_row_size

            row += read_row_size(tile.properties)
        has_floats = tile.kind != TileKind.VOXELS or contents.offsets is not None
        needed += tile.rows * (_KEY_BYTES + _POINT_BYTES * has_floats + 2 * row)
    require_memory(needed, f"decoding {sum(tile.rows for tile in contents.tiles):,} points")
