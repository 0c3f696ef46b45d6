"""Exact tiles: the learned octree locates points to about their spacing, and a refinement adds the rest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from viewpcgc.codec.encoder.geometry.axis_maps import build_axis_map, find_plane_indices
from viewpcgc.codec.exact import scan_rows
from viewpcgc.codec.exact.coordinates import (
    FLAT_LEVELS,
    Axis,
    VoxelShape,
    compute_octree_keys,
    encode_exact_values,
    sort_by_cubic_voxel,
)
from viewpcgc.codec.exact.number_formats import BITS, NumberFormat, find_densest_format
from viewpcgc.codec.grid.spacing import LARGEST, estimate_point_spacing, sample_inliers
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.morton import MAX_BITS, deduplicate_sorted, find_run_starts, mark_run_starts, to_keys

_SAMPLE_RUNS, _SAMPLE_RUN_POINTS = 6, 1500


@dataclass(frozen=True)
class VoxelChoice:
    """depth: levels below the point spacing. on_planes: voxels follow marching cubes' planes, if there are any.

    voxel_bytes: the octree's bytes per voxel on the sample, or 0 if none was coded.
    """

    depth: int = 1
    shape: VoxelShape = VoxelShape.CUBES
    on_planes: bool = False
    voxel_bytes: float = 0.0


@dataclass(frozen=True)
class ExactLayout:
    """keys: the octree's. order: the rows as they decode. starts: where each group of them begins there."""

    keys: np.ndarray
    refinement: bytes
    order: np.ndarray
    starts: np.ndarray
    point_keys: np.ndarray


class RankedPoints:
    """A tile's points as each axis's distinct values, and their ranks among them.

    axis_scale: the factors that convert the axes to one unit.
    """

    def __init__(self, points: np.ndarray, axis_scale: tuple[float, float, float]) -> None:
        tables = [np.unique(BITS.to_codes(column), return_inverse=True) for column in points.T]
        self.values, self.ranks = [BITS.to_values(codes) for codes, _ in tables], [inverse for _, inverse in tables]
        scaled_points = points.clip(-LARGEST, LARGEST) * axis_scale if max(axis_scale) > 1 else points
        spacing = estimate_point_spacing(scaled_points, sample_inliers(scaled_points))
        self.maps = [
            build_axis_map(column, len(points), spacing / scale) for column, scale in zip(self.values, axis_scale)
        ]

    def build_layout(self, choice: VoxelChoice, format_hints: list[NumberFormat | None], *, merge: bool) -> ExactLayout:
        """With `merge`, equal points form one group and decode as one; otherwise each row is a group."""
        keys, shape = _compute_keys(self._get_indices(choice), self.ranks), choice.shape
        order, is_new_point = _sort_rows(keys, self.ranks)
        point_starts = np.flatnonzero(is_new_point)
        rows = order[point_starts]
        voxel_starts = find_run_starts(keys[rows])
        voxel_keys = keys[rows[voxel_starts]]
        duplicate_counts = np.ones(len(point_starts), np.int64) if merge else np.diff(point_starts, append=len(order))
        axes = [
            Axis(find_densest_format(column, hint), column, rank[rows])
            for column, rank, hint in zip(self.values, self.ranks, format_hints, strict=True)
        ]
        refinement = encode_exact_values(
            voxel_keys, shape, np.diff(voxel_starts, append=len(rows)), duplicate_counts, axes
        )
        output_order, row_keys = sort_by_cubic_voxel(keys[order], shape)
        starts = np.flatnonzero(is_new_point[output_order]) if merge else np.arange(len(order))
        return ExactLayout(
            compute_octree_keys(voxel_keys, shape), refinement, order[output_order], starts, row_keys[starts]
        )

    def select_voxels(
        self, measure_octree_size: Callable[[np.ndarray], int], min_gain: float, last_min_gain: float
    ) -> VoxelChoice:
        """Return the voxels that give the fewest bits on a sample of the tile.

        min_gain: the bits per point that another octree level must save. last_min_gain: the same, for one final level.
        """
        max_depth = max(axis_map.levels for axis_map in self.maps)
        if max_depth == 0 or len(self.ranks[0]) < 2 * _SAMPLE_RUNS * _SAMPLE_RUN_POINTS:
            return VoxelChoice()
        runs = np.array_split(np.argsort(_compute_keys(self._get_indices(VoxelChoice(0)), self.ranks)), _SAMPLE_RUNS)
        rows = np.concatenate([run[len(run) // 3 :][:_SAMPLE_RUN_POINTS] for run in runs])
        rows = rows[np.unique(np.stack([rank[rows] for rank in self.ranks]), axis=1, return_index=True)[1]]
        sample_ranks = [rank[rows] for rank in self.ranks]
        # Cached, as a raster's octree usually equals that of cubic voxels at some depth.
        measure_cached_size = cache(lambda keys: measure_octree_size(np.frombuffer(keys, np.int64).copy()))

        @cache
        def estimate_bits(choice: VoxelChoice) -> float:
            indices = self._get_indices(choice)
            keys = np.sort(_compute_keys(indices, sample_ranks))
            size = measure_cached_size(compute_octree_keys(keys, choice.shape).tobytes())
            if choice.shape == VoxelShape.RASTER:
                size += scan_rows.measure_raster_size(deduplicate_sorted(keys))
            value_bits = sum(map(_estimate_value_bits, indices, self.ranks, sample_ranks))
            return (8 * size + value_bits + _estimate_count_bits(keys)) / len(rows)

        def has_gain(depth: int, threshold: float) -> bool:
            if depth >= max_depth:
                return False
            return estimate_bits(VoxelChoice(depth + 1)) < estimate_bits(VoxelChoice(depth)) - threshold

        map_parallel(estimate_bits, [VoxelChoice(0), VoxelChoice(1)])
        depth = 0
        while has_gain(depth, min_gain):
            depth += 1
        if has_gain(depth, last_min_gain):
            depth += 1
        choices = [VoxelChoice(depth)]
        if depth + FLAT_LEVELS <= self.maps[2].levels:  # A survey's heights are smooth far below its point spacing.
            choices.append(VoxelChoice(depth, VoxelShape.FLAT))
        if max_depth >= scan_rows.LEVELS:
            choices.append(VoxelChoice(max_depth, VoxelShape.RASTER))
        if self._plane_indices:
            choices.append(VoxelChoice(depth, on_planes=True))
        best = choices[np.argmin(map_parallel(estimate_bits, choices))]
        keys = compute_octree_keys(np.sort(_compute_keys(self._get_indices(best), sample_ranks)), best.shape)
        return replace(best, voxel_bytes=measure_cached_size(keys.tobytes()) / len(keys))

    @cached_property
    def _plane_indices(self) -> list[np.ndarray] | None:
        planes = [axis for axis in map(find_plane_indices, self.maps, map(np.bincount, self.ranks)) if axis is not None]
        return planes if len(planes) == len(self.maps) else None

    def _get_indices(self, choice: VoxelChoice) -> list[np.ndarray]:
        """Return, for each axis, each distinct value's voxel index."""
        if choice.on_planes and self._plane_indices:
            return self._plane_indices
        depths = choice.depth, choice.depth, choice.depth + FLAT_LEVELS * (choice.shape == VoxelShape.FLAT)
        return [axis_map.get_indices(depth) for axis_map, depth in zip(self.maps, depths, strict=True)]


def _compute_keys(indices: list[np.ndarray], ranks: list[np.ndarray]) -> np.ndarray:
    return to_keys(np.stack([column[rank] for column, rank in zip(indices, ranks, strict=True)], axis=1))


def _estimate_value_bits(slab_of_value: np.ndarray, ranks: np.ndarray, sample_ranks: np.ndarray) -> float:
    """Return the bits of the sample's values within their slabs, less a term that is constant in the depth."""
    slab_points = np.bincount(slab_of_value, np.bincount(ranks))
    return float(np.log2(slab_points[slab_of_value[sample_ranks]]).sum())


def _estimate_count_bits(sorted_keys: np.ndarray) -> float:
    """Return the entropy of the voxels' point counts, in total."""
    histogram = np.bincount(np.diff(find_run_starts(sorted_keys), append=len(sorted_keys)))
    histogram = histogram[histogram > 0]
    return float(-(histogram * np.log2(histogram / histogram.sum())).sum())


def _sort_rows(keys: np.ndarray, ranks: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows sorted by voxel, position and row, and a mask of those whose point differs from the previous."""
    order = np.argsort(keys)
    sorted_keys = keys[order]
    is_new_point = mark_run_starts(sorted_keys)
    colliding = np.flatnonzero(~is_new_point | np.append(~is_new_point[1:], False))
    rows = order[colliding]
    positions = (ranks[0][rows] << (2 * MAX_BITS)) | (ranks[1][rows] << MAX_BITS) | ranks[2][rows]
    inner_order = np.lexsort((rows, positions, sorted_keys[colliding]))
    order[colliding] = rows[inner_order]
    is_new_point[colliding[1:]] = np.diff(positions[inner_order]) != 0
    return order, is_new_point
