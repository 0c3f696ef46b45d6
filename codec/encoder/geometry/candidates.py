"""A candidate is one way of coding a cloud's geometry. The encoder may compare several before it writes a file."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewpcgc.codec.container.contents import Tile, TileKind, VoxelTransform
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.rate import RatePoint


@dataclass(frozen=True)
class CandidateTile:
    """find_rows gives the source's rows in coded order, and where the group of each coded point begins.

    original_keys: the source's voxels, where the part's differ from them. The groups are then theirs.
    """

    tile: Tile
    part: TilePoints
    find_rows: Callable[[], tuple[np.ndarray, np.ndarray]]
    captured_view: np.ndarray | None = None
    original_keys: np.ndarray | None = None


@dataclass(frozen=True)
class Candidate:
    """source_points: the cloud that it codes. bound: an upper bound on the output's Hausdorff distance from it.

    on_voxels: whether the source's points are its voxels' centres, exactly.
    rounded: whether its tiles of coordinates hold rounded ones.
    """

    source_points: np.ndarray
    tiles: list[CandidateTile]
    transform: VoxelTransform | None = None
    bound: float = 0.0
    rate: RatePoint | None = None
    offsets: str | None = None
    rounded: bool = False
    on_voxels: bool = False

    @property
    def size(self) -> int:
        return sum(tile.tile.size for tile in self.tiles)

    @property
    def output_count(self) -> int:
        return sum(len(tile.part.keys) for tile in self.tiles)

    @property
    def patch_size(self) -> int:
        return sum(len(tile.tile.patches) for tile in self.tiles)

    def find_source_rows(self, tile: CandidateTile) -> np.ndarray:
        """Return, for each output point of `tile`, the source row within the bound that supplies its properties."""
        rows, starts = tile.find_rows()
        if tile.original_keys is None:
            # A mean of classes or times would be no real value, so a voxel keeps its first point's.
            return np.minimum.reduceat(rows, starts)
        from viewpcgc.codec.metrics.neighbours import DistinctPoints

        rows = np.sort(rows)
        return rows[DistinctPoints(self.source_points[rows]).find_nearest(tile.part.compute_points(self.transform))[1]]

    @cached_property
    def squared_error(self) -> float:
        """D1's mean squared error. It is measured tile by tile, so that time and memory stay linear."""
        from viewpcgc.codec.metrics.neighbours import (
            DistinctPoints,
            compute_squared_distances,
            compute_squared_voxel_distances,
        )

        sums, counts = np.zeros(2), np.zeros(2)
        for tile in self.tiles:
            if tile.tile.kind == TileKind.POINTS and not self.rounded:
                counts += tile.tile.points
                continue
            if self.on_voxels and self.transform and tile.original_keys is not None and tile.part.offsets is None:
                pairs = (tile.original_keys, tile.part.keys), (tile.part.keys, tile.original_keys)
                sums += [compute_squared_voxel_distances(*pair).sum() * self.transform.step**2 for pair in pairs]
                counts += len(tile.original_keys), len(tile.part.keys)
                continue
            original = DistinctPoints(self.source_points[tile.find_rows()[0]])
            decoded = DistinctPoints(tile.part.compute_points(self.transform))
            sums += (
                compute_squared_distances(original, decoded).sum(),
                compute_squared_distances(decoded, original).sum(),
            )
            counts += len(original), len(decoded)
        return float((sums / counts).max())


def round_up_bound(value: float) -> float:
    """Return `value` rounded up to three significant digits."""
    if value <= 0:
        return 0.0
    exponent = max(math.floor(math.log10(value)) - 2, -300)
    return float(f"{math.floor(value / 10.0**exponent * (1 + 1e-9)) + 1}e{exponent}")
