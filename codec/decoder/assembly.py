"""Decoded tiles to a cloud. The encoder shares this, so its preview is the decoder's result."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.container.contents import Contents, Tile, VoxelTransform
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.container.info import list_left_out
from viewpcgc.codec.grid.quantise import dequantise
from viewpcgc.codec.models.registry import find_weights
from viewpcgc.codec.results import DecodedCloud
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.runtime.tile_scheduling import map_tiles
from viewpcgc.codec.sparse.morton import MAX_BITS, SIDE, to_keys, to_voxels

if TYPE_CHECKING:
    from viewpcgc.codec.colour.prediction import ColourPrediction
    from viewpcgc.codec.motion.compensation import MotionField

_BLOCK = 1 << 13


@dataclass(frozen=True)
class TilePoints:
    """A tile's geometry: a sorted key for each point, and either its exact points or its voxels' offsets.

    scan_order: its rows as a scanner took them, where the geometry was coded in that order.
    """

    keys: np.ndarray
    offsets: np.ndarray | None = None
    exact: np.ndarray | None = None
    view: np.ndarray | None = None
    colours: np.ndarray | None = None
    scan_order: np.ndarray | None = None

    def compute_points(self, transform: VoxelTransform | None, out: np.ndarray | None = None) -> np.ndarray:
        points = np.empty((len(self.keys), 3)) if out is None else out
        if self.exact is not None:
            points[:] = self.exact
            return points
        assert transform is not None
        # In blocks that stay in cache.
        for start in range(0, len(points), _BLOCK):
            rows = slice(start, start + _BLOCK)
            offsets = None if self.offsets is None else self.offsets[rows]
            points[rows] = dequantise(to_voxels(self.keys[rows]), transform, offsets)
        return points

    def compute_fine_keys(self) -> np.ndarray:
        """Keys that place the points as closely as 21 bits can, though not in sorted order."""
        if self.exact is None:
            return self.keys
        from_corner = self.exact / 2 - self.exact.min(axis=0) / 2  # Halves, so that no difference overflows.
        return to_keys(from_corner / (from_corner.max() or 1.0) * (2**MAX_BITS - 1))


@dataclass(frozen=True)
class DecodedFrame:
    """A still cloud or a frame of a sequence. The encoder and the decoder hold identical ones.

    parts: each tile's keys, points and colours. motion: a predicted frame's fields, which predict those of others.
    """

    contents: Contents
    parts: Sequence[TilePoints]
    motion: Sequence[MotionField] = ()

    @cached_property
    def voxels(self) -> np.ndarray:
        """`compute_voxels` of a frame on a grid, which up to three other frames are predicted from."""
        assert self.contents.transform is not None
        return compute_voxels(self.contents.transform, self.parts)

    def build_cloud(self) -> DecodedCloud:
        return assemble_cloud(self.contents, self.parts)


def compute_voxels(transform: VoxelTransform, parts: Sequence[TilePoints]) -> np.ndarray:
    """Return the float64 voxel coordinates of the tiles' points, without their offsets."""
    voxels = [
        to_voxels(part.keys)
        if part.exact is None
        else limit_coordinates((part.exact - transform.grid.origin) / transform.step - transform.corner)
        for part in parts
    ]
    return np.concatenate(voxels, dtype=np.float64)


def limit_coordinates(coordinates: np.ndarray) -> np.ndarray:
    """Clip voxel coordinates well outside any octree, so that they convert to integers alike on every machine."""
    return coordinates.clip(-2 * SIDE, 2 * SIDE)


def find_main_tile(contents: Contents) -> int:
    """The tile whose view stands for the file's: the largest that has one."""
    tiles = contents.tiles
    return max(range(len(tiles)), key=lambda number: (bool(tiles[number].view), tiles[number].voxels))


def compute_tile_importance(contents: Contents, parts: Sequence[TilePoints]) -> Sequence[np.ndarray | None]:
    """How much each point's colour counts, tile by tile. One tile can hide another."""
    if contents.favoured_view is None:
        return [None] * len(parts)
    from viewpcgc.codec.colour.visibility import compute_importance

    importance = compute_importance(
        np.concatenate([part.compute_points(contents.transform) for part in parts]), contents.favoured_view
    )
    return np.split(importance, np.cumsum([len(part.keys) for part in parts[:-1]], dtype=int))


def decode_colours(
    contents: Contents, parts: Sequence[TilePoints], model: str | Path | None, progress: Progress,
    predictions: Sequence[ColourPrediction] | None = None,
) -> Sequence[TilePoints]:  # fmt: skip
    """model: where to look for colour's weights, before the shipped ones. predictions: an inter frame's."""
    if not contents.tiles[0].colour:
        return parts
    from viewpcgc.codec.colour.stream import ColourCoder

    network, importance = None, compute_tile_importance(contents, parts)
    if contents.colour_model:
        from viewpcgc.codec.colour.learned.levels import ColourModel

        network = ColourModel.from_weights(find_weights(contents.colour_model, model), inter=bool(predictions))

    def decode(number: int, progress: Progress) -> TilePoints:
        coder = ColourCoder(
            parts[number].keys, network, importance[number], predictions[number] if predictions else None
        )
        return replace(parts[number], colours=coder.decode(contents.tiles[number].colour, progress))

    return map_tiles(decode, range(len(parts)), [len(part.keys) for part in parts], progress)


def assemble_cloud(contents: Contents, parts: Sequence[TilePoints]) -> DecodedCloud:
    sizes, colours = [len(part.keys) for part in parts], [part.colours for part in parts if part.colours is not None]
    points, edges = np.empty((sum(sizes), 3)), np.cumsum([0, *sizes])
    rows = np.empty(len(points), np.int64) if contents.tiles[0].order else None

    def finish(number: int, _: Progress) -> dict[str, np.ndarray]:
        tile, part, span = contents.tiles[number], parts[number], slice(edges[number], edges[number + 1])
        part.compute_points(contents.transform, points[span])
        columns = _decode_normals(tile, part, contents.normal_error) | _properties(tile, part)
        if rows is not None:
            from viewpcgc.codec.properties.point_order import OrderContext, decode_point_order

            context = OrderContext(points[span], part.compute_fine_keys(), columns, part.scan_order)
            rows[span] = decode_point_order(tile.order, context)
        return columns

    properties = map_tiles(finish, range(len(parts)), sizes, ignore_progress)
    if any(list(columns) != list(properties[0]) for columns in properties):
        raise make_corrupt_error(f"its tiles differ in their properties; the first has {[*properties[0]]}")
    cloud = DecodedCloud(
        points=points,
        colours=_joined(colours) if colours else None,
        properties={name: _joined([columns.pop(name) for columns in properties]) for name in list(properties[0])},
        metadata=deepcopy(contents.metadata),
        left_out=list_left_out(contents),
        view=parts[find_main_tile(contents)].view,
        source_rows=rows,
    )
    return cloud if rows is None else cloud.select_rows(_sort_source_rows(rows))


def _sort_source_rows(rows: np.ndarray) -> np.ndarray:
    order = np.argsort(rows)
    if (repeated := np.diff(rows[order]) == 0).any():
        raise make_corrupt_error(f"two points have the source row {rows[order[repeated.argmax()]]}")
    return order


def _decode_normals(tile: Tile, part: TilePoints, normal_error: float | None) -> dict[str, np.ndarray]:
    if normal_error is None:
        return {}
    from viewpcgc.codec.properties.normals.stream import decode_normals

    return dict(zip(NORMAL_NAMES, decode_normals(tile.normals, part.compute_fine_keys(), normal_error).T.copy()))


def _properties(tile: Tile, part: TilePoints) -> dict[str, np.ndarray]:
    if not tile.properties:
        return {}
    from viewpcgc.codec.properties.table import decode_properties

    return decode_properties(tile.properties, len(part.keys), part.compute_fine_keys(), part.scan_order)


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    if len(types := {f"{array.dtype}{[*array.shape[1:]]}" for array in arrays}) > 1:
        raise make_corrupt_error(f"its tiles differ in their attributes' types: {', '.join(sorted(types))}")
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
