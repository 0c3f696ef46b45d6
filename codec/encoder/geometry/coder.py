"""Codes a cloud's geometry tile by tile: exactly, exactly on a grid, or through the lossy network."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from viewpcgc.codec.container.contents import MAX_INDEX, Tile, TileKind, VoxelTransform
from viewpcgc.codec.decoder.assembly import TilePoints
from viewpcgc.codec.encoder.geometry.axis_maps import MIN_POINTS_PER_VALUE, estimate_pitch
from viewpcgc.codec.encoder.geometry.candidates import Candidate, CandidateTile, round_up_bound
from viewpcgc.codec.encoder.geometry.exact_tiles import ExactTileEncoder, encode_octree_stream
from viewpcgc.codec.encoder.geometry.patches import build_patch
from viewpcgc.codec.encoder.geometry.tiling import split_keys
from viewpcgc.codec.encoder.plan import EncodePlan
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.exact.number_formats import NumberFormat, NumberKind
from viewpcgc.codec.geometry.features import Optimise
from viewpcgc.codec.geometry.halo import add_halo, compute_cell_span, remove_halo
from viewpcgc.codec.geometry.patches import apply_patch
from viewpcgc.codec.geometry.tile import BaseLayerCache, References, encode_tile, measure_tile_size
from viewpcgc.codec.grid.quantise import dequantise, quantise, snap_to_lattice
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.progress import PassProgress, Progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles
from viewpcgc.codec.sparse.morton import to_voxels

MIN_COUNT_RATIO, MAX_COUNT_RATIO = 0.8, 1.25  # A voxelised cloud's output points over its input points.
_MIN_OCTREE_DENSITY = 1.2  # Voxels per cell of side 4, below which the last levels hold too little for the network.

Formats = list[NumberFormat | None]


class GeometryEncoder:
    def __init__(self, plan: EncodePlan, passes: PassProgress) -> None:
        self.plan, self.passes, self.source, self.model = plan, passes, plan.source, plan.model
        self._camera = plan.settings.camera if plan.settings.view else None
        self._merges = not plan.settings.keep_order
        self._base_layers = BaseLayerCache()
        self._project_references = lru_cache(1)(partial(_project_references, plan))

    def encode(self, cloud: VoxelCloud | None, rate: RatePoint | None = None) -> Candidate:
        """Code the exact points if there is no `cloud`, and its voxels losslessly if there is no `rate`."""
        if cloud is None:
            return self.encode_exact()
        return self.encode_learned(cloud, rate) if rate else self.encode_on_grid(cloud)

    def encode_exact(self) -> Candidate:
        """Code every point exactly."""
        points = self.source.points
        return Candidate(points, self._encode_point_tiles(points, np.arange(len(points))))

    def encode_on_grid(self, cloud: VoxelCloud) -> Candidate:
        """Code every occupied voxel losslessly."""
        if axis_scale := self.source.axis_scale:
            # A file's grid has one step for all axes, so it holds these voxels' centres as coordinates.
            lattice = np.divide(cloud.transform.grid.origin, axis_scale), np.divide(cloud.transform.step, axis_scale)
            return self.encode_on_lattice(*lattice, cloud.transform, self._compute_grid_bound(cloud))
        if _is_octree_efficient(cloud) and (self._merges or not cloud.merged_count):
            tiles = self._map_key_tiles(partial(self._encode_voxel_tile, cloud), cloud)
            tiles += self._encode_index_tiles(cloud, cloud.outliers)
        else:
            tiles = self._encode_index_tiles(cloud, np.arange(len(self.source.points)))
        return Candidate(self.source.points, tiles, cloud.transform, self._compute_grid_bound(cloud))

    def encode_on_lattice(
        self, origin: np.ndarray, steps: np.ndarray, transform: VoxelTransform, bound: float
    ) -> Candidate:
        """Code the nearest points of a lattice with a step for each axis. `transform` only describes the file."""
        points = snap_to_lattice(self.source.points, origin, steps)
        tiles = self._encode_exact_tiles(
            TileKind.POINTS, points, np.arange(len(points)), _make_scaled_formats(steps, origin), self._merges
        )
        return Candidate(self.source.points, tiles, transform, bound, rounded=True)

    def encode_learned(self, cloud: VoxelCloud, rate: RatePoint) -> Candidate:
        """Code through the lossy network, with patches where it breaks the plan's bound."""
        offsets, max_error = self._select_offsets(cloud), self.plan.max_error
        radius = math.sqrt(3) * (rate.stride - 1 + (0.5 if offsets else 0)) + cloud.max_displacement
        bound = round_up_bound(radius * cloud.transform.step + cloud.rounding_margin)
        patch_error = max_error - cloud.rounding_margin if max_error and max_error < bound else None
        tiles = self._map_key_tiles(partial(self._encode_learned_tile, cloud, rate, patch_error), cloud, together=False)
        tiles += self._encode_index_tiles(cloud, cloud.outliers)
        bound, on_voxels = min(bound, max_error or bound), cloud.max_displacement == 0
        return Candidate(self.source.points, tiles, cloud.transform, bound, rate, offsets, on_voxels=on_voxels)

    def measure_learned_size(self, cloud: VoxelCloud, rate: RatePoint) -> int:
        """Return the size of `encode_learned`'s tiles, less patches, outliers and high effort, with no synthesis."""

        def measure_tile(keys: np.ndarray, progress: Progress) -> int:
            keys = add_halo(keys, cloud.keys, rate.stride)
            return measure_tile_size(
                self.model,
                keys,
                rate,
                self._camera,
                self._base_layers,
                progress,
                self._project_references(cloud.transform),
            )

        return sum(self._map_key_tiles(measure_tile, cloud, together=False))

    def _map_key_tiles[Result](
        self, function: Callable[[np.ndarray, Progress], Result], cloud: VoxelCloud, *, together: bool = True
    ) -> list[Result]:
        tiles = split_keys(cloud.keys, self.plan.tile_voxels)
        return map_tiles(
            function, tiles, list(map(len, tiles)), self.passes.start_pass(len(cloud.keys)), together=together
        )

    def _compute_grid_bound(self, cloud: VoxelCloud) -> float:
        """Return the grid's error, rounded up, but at most the plan's bound if the grid keeps that."""
        bound = round_up_bound(cloud.max_error)
        return min(bound, self.plan.max_error or bound) if cloud.is_within(self.plan.max_error) else bound

    def _load_latent_search(self) -> Optimise | None:
        if not self.plan.settings.high_effort:
            return None
        from viewpcgc.codec.encoder.geometry.high_effort import optimise_latents

        return optimise_latents

    def _select_offsets(self, cloud: VoxelCloud) -> str | None:
        if not cloud.on_grid:
            return None if self.plan.settings.offsets is False else "surface"
        return "grid" if self.plan.settings.offsets else None

    def _encode_voxel_tile(self, cloud: VoxelCloud, keys: np.ndarray, progress: Progress) -> CandidateTile:
        stream = encode_octree_stream(self.model, keys, progress, self._project_references(cloud.transform))
        tile = Tile(TileKind.VOXELS, len(keys), coordinates=stream)
        return CandidateTile(tile, TilePoints(keys), partial(cloud.find_rows, keys))

    def _encode_learned_tile(
        self, cloud: VoxelCloud, rate: RatePoint, max_error: float | None, tile_keys: np.ndarray, progress: Progress
    ) -> CandidateTile:
        for keys in (add_halo(tile_keys, cloud.keys, rate.stride), tile_keys):
            encoded = encode_tile(
                self.model,
                keys,
                rate,
                camera=self._camera,
                offsets=self._select_offsets(cloud),
                optimise=self._load_latent_search(),
                keep_count=self.plan.keeps_count,
                base_layers=self._base_layers,
                references=self._project_references(cloud.transform),
                progress=progress,
            )
            span = compute_cell_span(tile_keys, rate.stride) if len(keys) > len(tile_keys) else None
            decoded = remove_halo(encoded.decoded, span)
            # The network keeps the count of its whole input, but the count within the span may differ.
            count_ratio = len(decoded.keys) / len(tile_keys)
            if span is None or not cloud.on_grid or MIN_COUNT_RATIO <= count_ratio <= MAX_COUNT_RATIO:
                break
        find_rows, patch = partial(cloud.find_rows, tile_keys), b""
        if max_error is not None:
            patch = build_patch(decoded, self.source.points[find_rows()[0]], cloud.transform, max_error)
        decoded = apply_patch(decoded, patch, len(keys))
        streams = encoded.streams.coordinates, encoded.streams.features, encoded.streams.view
        tile = Tile(TileKind.VOXELS, len(keys), len(tile_keys) if span else 0, *streams, patches=patch, span=span)
        part = TilePoints(decoded.keys, decoded.offsets, view=decoded.view)
        return CandidateTile(tile, part, find_rows, encoded.captured_view, tile_keys)

    def _encode_index_tiles(self, cloud: VoxelCloud, rows: np.ndarray) -> list[CandidateTile]:
        """Code voxels that one octree cannot hold. Points whose index exceeds MAX_INDEX are coded exactly."""
        if len(rows) == 0:
            return []
        indices, _ = quantise(self.source.points[rows], cloud.index_transform)
        overflows = ((indices > MAX_INDEX) | (indices < -MAX_INDEX)).any(axis=1)
        tiles = []
        valid = ~overflows
        for tile in self._encode_exact_tiles(TileKind.INDICES, indices[valid], rows[valid], [None] * 3, self._merges):
            exact = dequantise(tile.part.compute_points(None).astype(np.int64), cloud.index_transform)
            tiles.append(replace(tile, part=replace(tile.part, exact=exact)))
        return tiles + self._encode_point_tiles(self.source.points[rows[overflows]], rows[overflows])

    def _encode_point_tiles(self, points: np.ndarray, rows: np.ndarray) -> list[CandidateTile]:
        las = self.source.las_lattice
        formats: Formats = _make_scaled_formats(las.scales, las.offsets) if las else [None] * 3
        return self._encode_exact_tiles(TileKind.POINTS, points, rows, formats, False)

    def _encode_exact_tiles(
        self, kind: TileKind, values: np.ndarray, rows: np.ndarray, formats: Formats, merge: bool
    ) -> list[CandidateTile]:
        axis_scale = self.source.axis_scale or (1, 1, 1)
        encoder = ExactTileEncoder(self.model, kind, values, rows, formats, merge, axis_scale, self.source.properties)
        return encoder.encode_tiles(self.plan.tile_voxels, self.passes.start_pass(len(rows)))


def _project_references(plan: EncodePlan, transform: VoxelTransform) -> References:
    if not plan.references:
        return ()
    from viewpcgc.codec.decoder.inter import project_references

    return project_references(plan.references, transform)


def _make_scaled_formats(scales: np.ndarray, offsets: np.ndarray) -> Formats:
    pairs = zip(scales.tolist(), offsets.tolist(), strict=True)
    return [NumberFormat(NumberKind.SCALED, scale=scale, offset=offset) for scale, offset in pairs]


def _is_octree_efficient(cloud: VoxelCloud) -> bool:
    """Return False where the grid is far finer than the points' spacing, or than a lattice that they lie on."""
    if len(cloud.keys) <= len(cloud.outliers):
        return False
    if len(cloud.keys) < 1000 or cloud.is_dense:
        return True
    if cloud.compute_density(2) < _MIN_OCTREE_DENSITY:
        return False
    for indices in to_voxels(cloud.keys).T:
        planes = np.flatnonzero(np.bincount(indices))
        if len(indices) >= 4 * MIN_POINTS_PER_VALUE * len(planes) and estimate_pitch(np.diff(planes)) > 1.15:
            return False
    return True
