"""Codes points or grid indices exactly, in tiles small enough that a survey uses every core."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from viewpcgc.codec.container.contents import Tile, TileKind
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.encoder.geometry.candidates import CandidateTile
from viewpcgc.codec.encoder.geometry.exact_layout import ExactLayout, RankedPoints, VoxelChoice
from viewpcgc.codec.encoder.geometry.predictive_tile import PredictiveTileEncoder
from viewpcgc.codec.encoder.geometry.tiling import split_rows
from viewpcgc.codec.exact.number_formats import NumberFormat
from viewpcgc.codec.exact.predictive import invert_permutation
from viewpcgc.codec.exact.sparse_levels import encode_sparse_levels
from viewpcgc.codec.geometry.tile import References, encode_tile
from viewpcgc.codec.models.registry import Model
from viewpcgc.codec.properties.knn_prediction import is_measured
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles
from viewpcgc.codec.sparse.morton import deduplicate_sorted

TILE_POINTS = 300_000
LARGE_TILE = 1 << 17  # In points. The network's time matters from this size, and smaller tiles use it for every level.
_TILES_PER_TRIAL, _TRIAL_FRACTION = 4, 0.15
# The bits per point that another octree level must save to justify its time. Merged points cost far fewer in total.
_MIN_GAIN_BITS, _MIN_MERGED_GAIN_BITS = 0.5, 0.1
# The same for a large tile's final level, which offsets the loss of its sparse levels unless a measured column does.
_MIN_LAST_GAIN_BITS = 0.2
# On sparse levels, about: the bits that the network saves for each child after the first, and the bits of a parent.
_NETWORK_BITS, _PARENT_BITS = 0.35, 3
_MIN_PARENTS, _MAX_CHILDREN, _MAX_LOSS = 1000, 2.5, 0.0125
_ATTRIBUTE_BYTES = 4  # About the bytes that a merged point saves. Predictive geometry merges none.
_MIN_TRIAL_RATIO = 0.8  # A whole tile's octree bytes per voxel over its sample's, which is mostly border.


def encode_octree_stream(model: Model, keys: np.ndarray, progress: Progress, references: References = ()) -> bytes:
    return encode_tile(model, keys, None, camera=None, references=references, progress=progress).streams.coordinates


@dataclass(frozen=True)
class _Alternatives:
    """A tile's octree and predictive encodings. The octree takes ten times as long, so it is coded only if needed.

    attribute_overhead: the bytes that the attributes add with the octree.
    predictive_tile: set if it is smaller than the octree's lower bound.
    """

    layout: ExactLayout
    predictive: PredictiveTileEncoder
    attribute_overhead: float
    predictive_tile: CandidateTile | None

    @property
    def predictive_point_bytes(self) -> float:
        """The bytes per point of `predictive_tile`, or 0 without one."""
        return self.predictive_tile.tile.size / len(self.predictive.rows) if self.predictive_tile else 0


@dataclass(frozen=True)
class ExactTileEncoder:
    """values: (N, 3), and rows: (N,) theirs in the source. merge: whether equal values decode as one point.

    properties: the source's, whose cost depends on how the points are coded.
    """

    model: Model
    kind: TileKind
    values: np.ndarray
    rows: np.ndarray
    formats: list[NumberFormat | None]
    merge: bool
    axis_scale: tuple[float, float, float]
    properties: dict[str, np.ndarray]

    def encode_tiles(self, max_points: int, progress: Progress) -> list[CandidateTile]:
        groups = split_rows(self.values, np.arange(len(self.values)), min(max_points, TILE_POINTS))
        trial_groups = groups[::_TILES_PER_TRIAL]
        trials = map_tiles(
            self._run_trial, trial_groups, list(map(len, trial_groups)), scale_progress(progress, 0, _TRIAL_FRACTION)
        )
        trial_results = [(choice, alternatives.predictive_point_bytes) for choice, alternatives in trials]
        pending = {_TILES_PER_TRIAL * index: alternatives for index, (_, alternatives) in enumerate(trials)}
        del trials

        def encode_group(index: int, progress: Progress) -> CandidateTile:
            group, (choice, point_bytes) = groups[index], trial_results[index // _TILES_PER_TRIAL]
            if (alternatives := pending.pop(index, None)) is None:
                predictive = self._build_predictive(group)
                if point_bytes and (tile := predictive.encode_if_near_size(point_bytes * len(group))):
                    return tile
                alternatives = self._build_alternatives(predictive, self._rank_points(group), choice)
            if alternatives.predictive_tile:
                return alternatives.predictive_tile
            octree = self._encode_octree_tile(group, alternatives.layout, scale_progress(progress, 0.2, 1))
            octree_bytes = octree.tile.size + alternatives.attribute_overhead
            return alternatives.predictive.encode_if_smaller(octree_bytes) or octree

        return map_tiles(
            encode_group, range(len(groups)), list(map(len, groups)), scale_progress(progress, _TRIAL_FRACTION, 1)
        )

    @cached_property
    def _times(self) -> np.ndarray | None:
        from viewpcgc.codec.properties.table import find_time_column

        return find_time_column(self.properties)

    @cached_property
    def _has_measured_column(self) -> bool:
        return any(map(is_measured, self.properties.values()))

    def _build_predictive(self, group: np.ndarray) -> PredictiveTileEncoder:
        formats = list(filter(None, self.formats))
        return PredictiveTileEncoder(self.values.take(group, axis=0), self.rows[group], formats, self.axis_scale)

    def _build_alternatives(
        self, predictive: PredictiveTileEncoder, points: RankedPoints, choice: VoxelChoice
    ) -> _Alternatives:
        layout = points.build_layout(choice, self.formats, merge=self.merge)
        merged_count = len(predictive.rows) - len(layout.starts)
        overhead = self._estimate_order_bytes(predictive, layout) - _ATTRIBUTE_BYTES * merged_count
        min_octree_bytes = len(layout.refinement) + _MIN_TRIAL_RATIO * choice.voxel_bytes * len(layout.keys)
        return _Alternatives(layout, predictive, overhead, predictive.encode_if_smaller(min_octree_bytes + overhead))

    def _estimate_order_bytes(self, predictive: PredictiveTileEncoder, layout: ExactLayout) -> float:
        """Return the bytes that timestamps add with an octree, which loses the scan order that prediction keeps."""
        if not self.properties or not predictive.is_possible or (times := self._times) is None:
            return 0
        from viewpcgc.codec.properties.table import estimate_known_order_saving

        keys = TilePoints(layout.point_keys, exact=predictive.points.take(layout.order, axis=0)).compute_fine_keys()
        return estimate_known_order_saving(times[predictive.rows[layout.order]], keys, invert_permutation(layout.order))

    def _rank_points(self, group: np.ndarray) -> RankedPoints:
        return RankedPoints(self.values.take(group, axis=0).astype(float, copy=False), self.axis_scale)

    def _run_trial(self, group: np.ndarray, progress: Progress) -> tuple[VoxelChoice, _Alternatives]:
        def measure_octree_size(keys: np.ndarray) -> int:
            return len(encode_octree_stream(self.model, keys, scale_progress(progress, 0, 0)))

        points = self._rank_points(group)
        min_gain = _MIN_MERGED_GAIN_BITS if self.merge else _MIN_GAIN_BITS
        offsets_loss = len(group) >= LARGE_TILE and not self._has_measured_column
        last_min_gain = _MIN_LAST_GAIN_BITS if offsets_loss else min_gain
        choice = points.select_voxels(measure_octree_size, min_gain, last_min_gain)
        return choice, self._build_alternatives(self._build_predictive(group), points, choice)

    def _encode_octree_tile(self, group: np.ndarray, layout: ExactLayout, progress: Progress) -> CandidateTile:
        levels = _count_sparse_levels(layout) if len(group) >= LARGE_TILE else 0
        upper_keys = deduplicate_sorted(layout.keys >> (3 * levels))
        network_fraction = len(upper_keys) / len(layout.keys) / (1 + levels / 2)
        coordinates = encode_octree_stream(self.model, upper_keys, scale_progress(progress, 0, network_fraction))
        sparse = encode_sparse_levels(
            layout.keys, levels, self.model.weights.sigmoid, scale_progress(progress, network_fraction, 1)
        )
        tile = Tile(
            self.kind,
            len(upper_keys),
            len(layout.starts),
            coordinates,
            sparse_levels=sparse,
            exact_values=layout.refinement,
        )
        exact = self.values.take(group[layout.order[layout.starts]], axis=0).astype(float, copy=False)
        source_rows = self.rows[group[layout.order]], layout.starts
        return CandidateTile(tile, TilePoints(layout.point_keys, exact=exact), lambda: source_rows)


def _count_sparse_levels(layout: ExactLayout) -> int:
    """Return how many of the last levels can skip the network, at a loss of at most _MAX_LOSS of the bits."""
    keys, bits, levels = layout.keys, 8 * len(layout.refinement), 0
    while len(parents := deduplicate_sorted(keys >> 3)) >= max(_MIN_PARENTS, len(keys) / _MAX_CHILDREN):
        bits += _PARENT_BITS * len(parents)
        if _NETWORK_BITS * (len(layout.keys) - len(parents)) > _MAX_LOSS * bits:
            break
        keys, levels = parents, levels + 1
    return levels
