"""Overlap between lossy tiles. The network wears away a surface's edge, which would show as a crack.

So a tile is coded with one layer of its neighbours' cells, and that layer is dropped after decoding.
"""

from itertools import product

import numpy as np

from viewpcgc.codec.container.contents import CELL_KEY_BITS, MAX_TILE_POINTS
from viewpcgc.codec.geometry.tile import DecodedTile
from viewpcgc.codec.sparse.morton import SIDE, deduplicate_sorted, to_keys, to_voxels


def add_halo(own: np.ndarray, keys: np.ndarray, stride: int) -> np.ndarray:
    """`own`, a run of the cloud's `keys`, with the keys of all the cells that touch its cells."""
    if len(own) == len(keys):
        return own
    shift = max(CELL_KEY_BITS, 3 * (stride.bit_length() - 1))
    cells = to_voxels(deduplicate_sorted(own >> shift))
    touching = []
    for step in product((-1, 0, 1), repeat=3):
        # An index that leaves the octree comes out as a key beyond it.
        moved = to_keys((cells + step) & (SIDE - 1))
        touching.append(
            moved[((moved < own[0] >> shift) | (moved > own[-1] >> shift)) & ((moved >> (63 - shift)) == 0)]
        )
    firsts = np.unique(np.concatenate(touching)) << shift
    starts, ends = (
        np.searchsorted(keys, firsts),
        np.searchsorted(keys, firsts + ((1 << shift) - 1), side="right"),
    )
    sizes = ends - starts
    if len(own) + sizes.sum() > MAX_TILE_POINTS:
        return own
    halo = keys[np.repeat(ends - np.cumsum(sizes), sizes) + np.arange(sizes.sum())]
    before = np.searchsorted(halo, own[0])
    return np.concatenate([halo[:before], own, halo[before:]])


def compute_cell_span(own: np.ndarray, stride: int) -> tuple[int, int]:
    """The keys of the first and the last cell of side 8 in which the tile's own output can lie."""
    within = max((stride**3) >> CELL_KEY_BITS, 1) - 1
    return int(own[0] >> CELL_KEY_BITS) & ~within, int(own[-1] >> CELL_KEY_BITS) | within


def remove_halo(decoded: DecodedTile, span: tuple[int, int] | None) -> DecodedTile:
    if span is None:
        return decoded
    start, end = np.searchsorted(decoded.keys >> CELL_KEY_BITS, [span[0], span[1] + 1])
    offsets = None if decoded.offsets is None else decoded.offsets[start:end]
    return DecodedTile(decoded.keys[start:end], offsets, decoded.view)
