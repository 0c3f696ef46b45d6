"""A checked file's tiles to geometry."""

from dataclasses import replace
from functools import partial

import numpy as np

from viewpcgc.codec.container.contents import MAX_INDEX, Contents, Tile, TileKind
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.decoder.exact_streams import decode_last_levels, open_predictive_stream
from viewpcgc.codec.exact.coordinates import decode_exact_values
from viewpcgc.codec.exact.predictive import decode_predictive
from viewpcgc.codec.geometry.halo import remove_halo
from viewpcgc.codec.geometry.patches import apply_patch
from viewpcgc.codec.geometry.tile import References, TileStreams, decode_tile
from viewpcgc.codec.grid.quantise import dequantise
from viewpcgc.codec.models.registry import Model
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles


def decode_geometry(
    contents: Contents, model: Model, progress: Progress, references: References = ()
) -> list[TilePoints]:
    """A lossy tile keeps every core busy by itself, and needs much memory."""
    work, sizes = partial(_decode_tile_geometry, contents, model, references), [tile.rows for tile in contents.tiles]
    return map_tiles(work, contents.tiles, sizes, progress, together=contents.rate is None)


def _decode_tile_geometry(
    contents: Contents, model: Model, references: References, tile: Tile, progress: Progress
) -> TilePoints:
    if coder := open_predictive_stream(tile):
        values, keys, scan_order = decode_predictive(coder, tile.points)
        return TilePoints(keys, exact=values, scan_order=scan_order)
    fraction = 1 if tile.kind == TileKind.VOXELS else tile.voxels / tile.points
    rate = contents.rate if tile.kind == TileKind.VOXELS else None
    streams = TileStreams(tile.coordinates, tile.features, tile.view)
    offsets = contents.offsets if rate else None
    decoded = decode_tile(
        model,
        streams,
        rate,
        tile.voxels,
        offsets=offsets,
        references=references if tile.kind == TileKind.VOXELS else (),
        progress=scale_progress(progress, 0, fraction),
    )
    if rate:
        decoded = remove_halo(decoded, tile.span)
        if len(decoded.keys) == 0:
            raise make_corrupt_error(f"a tile decoded to no voxels within its span {tile.span}")
        decoded = apply_patch(decoded, tile.patches, tile.voxels)
    elif len(decoded.keys) != tile.voxels:
        raise make_corrupt_error(f"a tile decoded to {len(decoded.keys):,} voxels, expected {tile.voxels:,}")
    if tile.kind == TileKind.VOXELS:
        return TilePoints(decoded.keys, decoded.offsets, view=decoded.view)
    keys, stream = decode_last_levels(tile, decoded.keys, model.weights.sigmoid, scale_progress(progress, fraction, 1))
    values, keys = decode_exact_values(keys, tile.points, stream)
    if tile.kind == TileKind.POINTS:
        return TilePoints(keys, exact=values)
    assert contents.transform is not None
    if np.abs(values).max() > MAX_INDEX:
        raise make_corrupt_error(f"a tile has the grid index {np.abs(values).max():g}, and the limit is {MAX_INDEX}")
    return TilePoints(keys, exact=dequantise(values.astype(np.int64), replace(contents.transform, corner=(0, 0, 0))))
