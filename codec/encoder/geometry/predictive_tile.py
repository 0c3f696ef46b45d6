"""An exact tile coded in the source's order, where that is a scan order and the result is smaller than an octree."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewpcgc.codec.container.contents import Tile, TileKind
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.encoder.geometry.candidates import CandidateTile
from viewpcgc.codec.exact.number_formats import NumberFormat
from viewpcgc.codec.exact.predictive import (
    MAX_CODE_BITS,
    encode_predictive,
    invert_permutation,
    sort_by_voxel,
)
from viewpcgc.codec.grid.spacing import estimate_point_spacing, sample_inliers
from viewpcgc.codec.sparse.morton import MAX_BITS

_MIN_POINTS, _SAMPLE_RUNS, _SAMPLE_RUN_POINTS = 4096, 8, 1024
# Over the octree's bytes, for the estimate and for the coded tile. Colour costs slightly less on the octree's voxels.
_MAX_ESTIMATE_RATIO, _MAX_SIZE_RATIO = 1.15, 0.99
_SIMILAR_SIZE_RATIO = 1.1


@dataclass(frozen=True)
class PredictiveTileEncoder:
    """rows: the points' rows in the source. formats: the scaled format of each axis that has one."""

    points: np.ndarray
    rows: np.ndarray
    formats: list[NumberFormat]
    axis_scale: tuple[float, ...]

    @property
    def is_possible(self) -> bool:
        return math.isfinite(self._estimated_bytes)

    def encode_if_smaller(self, alternative_bytes: float) -> CandidateTile | None:
        """Return None unless the formats represent the points exactly, in fewer bytes than `alternative_bytes`."""
        if self._estimated_bytes > _MAX_ESTIMATE_RATIO * alternative_bytes or self._tile is None:
            return None
        return self._tile if self._tile.tile.size <= _MAX_SIZE_RATIO * alternative_bytes else None

    def encode_if_near_size(self, expected_bytes: float) -> CandidateTile | None:
        """Return None unless the size is near `expected_bytes`, a neighbouring tile's, which implies a similar scan."""
        tile = self.encode_if_smaller(_SIMILAR_SIZE_RATIO * expected_bytes)
        return tile if tile and _SIMILAR_SIZE_RATIO * tile.tile.size >= expected_bytes else None

    @cached_property
    def _estimated_bytes(self) -> float:
        if len(self.formats) < 3 or len(self.points) < _MIN_POINTS:
            return math.inf
        runs = np.array_split(self.points, _SAMPLE_RUNS)
        sample = np.concatenate(
            [run[max(len(run) - _SAMPLE_RUN_POINTS, 0) // 2 :][:_SAMPLE_RUN_POINTS] for run in runs]
        )
        if (converted := self._convert_to_codes(sample)) is None:
            return math.inf
        codes, minima = converted
        return len(encode_predictive(codes, self.formats, minima, 0 * minima)) * len(self.points) / len(sample)

    @cached_property
    def _tile(self) -> CandidateTile | None:
        if (converted := self._convert_to_codes(self.points)) is None:
            return None
        (codes, minima), scaled_points = converted, self.points * self.axis_scale
        steps = np.abs([number_format.scale for number_format in self.formats]) * self.axis_scale
        # Voxels of half the spacing, so that few points share one.
        spacing = estimate_point_spacing(scaled_points, sample_inliers(scaled_points))
        shifts = np.rint(np.log2(spacing / 2 / steps)).clip(0, MAX_CODE_BITS)
        shifts = np.maximum(shifts.astype(np.int64), [int(code).bit_length() - MAX_BITS for code in codes.max(axis=0)])
        tile = Tile(TileKind.POINTS, 1, len(codes), predictive=encode_predictive(codes, self.formats, minima, shifts))
        order, keys = sort_by_voxel(codes, shifts)
        source_rows = self.rows[order], np.arange(len(order))
        part = TilePoints(keys, exact=self.points[order], scan_order=invert_permutation(order))
        return CandidateTile(tile, part, lambda: source_rows)

    def _convert_to_codes(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the codes relative to each axis's minimum, and the minima. None if the formats lose a bit."""
        codes = np.stack([axis.to_codes(column) for axis, column in zip(self.formats, points.T)], axis=1)
        values = np.stack([axis.to_values(column) for axis, column in zip(self.formats, codes.T)], axis=1)
        minima = codes.min(axis=0)
        codes -= minima
        return None if (codes >> MAX_CODE_BITS).any() or values.tobytes() != points.tobytes() else (codes, minima)
