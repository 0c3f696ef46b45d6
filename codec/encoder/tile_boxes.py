"""The boxes of a file's tile index."""

from collections.abc import Sequence
from dataclasses import replace

from viewpcgc.codec.container.contents import Box, Contents
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.grid.quantise import compute_bounding_box

_MIN_SKIPPABLE_FRACTION = 0.01


def add_tile_boxes(contents: Contents, parts: Sequence[TilePoints]) -> Contents:
    """Give each tile the bounds of its decoded points, unless all tiles but one hold only a few outliers."""
    rows = [tile.rows for tile in contents.tiles]
    if sum(rows) - max(rows) < _MIN_SKIPPABLE_FRACTION * sum(rows):
        return contents
    tiles = []
    for tile, part in zip(contents.tiles, parts, strict=True):
        bounds = compute_bounding_box(part.compute_points(contents.transform))
        tiles.append(replace(tile, box=Box(tuple(bounds.low.tolist()), tuple(bounds.high.tolist()))))
    return replace(contents, tiles=tuple(tiles))
