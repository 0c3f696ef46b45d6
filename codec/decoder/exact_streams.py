"""An exact tile's streams. Versions 1 and 2 have one refinement stream, whose first integer tells its kind."""

import numpy as np

from viewpcgc.codec.container.contents import Tile, TileKind
from viewpcgc.codec.entropy.binary import BinaryCoder, finish_decoding, finish_decoding_prefix, start_decoding
from viewpcgc.codec.entropy.integers import code_integers
from viewpcgc.codec.exact.sparse_levels import decode_sparse_levels
from viewpcgc.codec.runtime.progress import Progress

_LEGACY_MAX_SHAPE = 2  # A first integer of 2 + k announces k sparse levels.
_LEGACY_PREDICTIVE = 64


def open_predictive_stream(tile: Tile) -> BinaryCoder | None:
    """Return a decoder at the start of the tile's predictive geometry, or None if the tile has an octree."""
    if tile.predictive:
        return start_decoding(tile.predictive)
    if tile.refinement and tile.kind == TileKind.POINTS:
        coder = start_decoding(tile.refinement)
        return coder if code_integers(coder, 1)[0] == _LEGACY_PREDICTIVE else None
    return None


def decode_last_levels(
    tile: Tile, keys: np.ndarray, sigmoid: np.ndarray, progress: Progress
) -> tuple[np.ndarray, bytes]:
    """Return the keys below any sparse levels, given those above them, and the stream of exact values."""
    if tile.refinement:
        coder = start_decoding(tile.refinement)
        level_count = int(code_integers(coder, 1)[0]) - _LEGACY_MAX_SHAPE
        if level_count <= 0:
            return keys, tile.refinement
        keys = decode_sparse_levels(coder, level_count, keys, tile.points, sigmoid, progress)
        return keys, finish_decoding_prefix(coder)
    if tile.sparse_levels:
        coder = start_decoding(tile.sparse_levels[1:])
        keys = decode_sparse_levels(coder, tile.sparse_levels[0], keys, tile.points, sigmoid, progress)
        finish_decoding(coder)
    return keys, tile.exact_values
