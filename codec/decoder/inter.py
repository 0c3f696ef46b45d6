"""Inter prediction: context for a frame's octree, and its predicted colours. The encoder shares this.

References are keyed by their time offset: their frame index less the predicted frame's.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.prediction import ColourPrediction
from viewpcgc.codec.container.contents import Contents, VoxelTransform
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.decoder.assembly import DecodedFrame, TilePoints, compute_voxels, limit_coordinates
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.motion.compensation import MotionEstimator, MotionField, Reference, code_motion, extrapolate_keys
from viewpcgc.codec.motion.grid import MAX_COORDINATE, MotionGrid
from viewpcgc.codec.sparse.morton import to_keys


class FramePrediction(NamedTuple):
    """tiles: the prediction of each tile's colours. fields: the frame's motion, in its voxel coordinates."""

    tiles: list[ColourPrediction]
    fields: list[MotionField]


def project_references(references: Mapping[int, DecodedFrame], transform: VoxelTransform | None) -> list[np.ndarray]:
    """Return each reference's sorted voxel keys on the grid of `transform`, moved as the references' motion implies."""
    if transform is None:
        return []
    return extrapolate_keys(_convert_references(references, transform, with_colours=False))


def select_coloured(references: Mapping[int, DecodedFrame]) -> dict[int, DecodedFrame]:
    return {time_offset: frame for time_offset, frame in references.items() if frame.parts[0].colours is not None}


def get_colour_types(references: Mapping[int, DecodedFrame]) -> set[str]:
    """Return the names of the dtypes of the references that have colour."""
    return {colours.dtype.name for frame in references.values() if (colours := frame.parts[0].colours) is not None}


class FramePredictor:
    """The points of all of a frame's tiles as one `grid`, in Morton order."""

    def __init__(self, transform: VoxelTransform, parts: Sequence[TilePoints]) -> None:
        self._transform, self._edges = transform, np.cumsum([0, *(len(part.keys) for part in parts)]).tolist()
        points, keys = compute_voxels(transform, parts), parts[0].keys
        if len(parts) > 1 or parts[0].exact is not None or keys[-1] >> 3 * MAX_COORDINATE.bit_length():
            points = np.rint(points).clip(0, MAX_COORDINATE)
            keys = to_keys(points)
        self._order = np.argsort(keys, kind="stable") if (keys[1:] < keys[:-1]).any() else None
        self.grid = MotionGrid(self.sort_rows(points), self.sort_rows(keys))

    def sort_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the tiles' concatenated rows in the order of the grid's points."""
        return rows if self._order is None else rows[self._order]

    def code(
        self,
        coder: binary.BinaryCoder,
        references: Mapping[int, DecodedFrame],
        estimator: MotionEstimator | None = None,
    ) -> FramePrediction:
        """Write the motion stream, or read it if there is no `estimator`."""
        converted = _convert_references(references, self._transform, with_colours=True)
        prediction, fields = code_motion(coder, self.grid, converted, estimator)
        if self._order is not None:
            prediction = prediction.select_rows(np.argsort(self._order))
        return FramePrediction([prediction.select_rows(slice(*edges)) for edges in pairwise(self._edges)], fields)


def decode_motion(
    contents: Contents, parts: Sequence[TilePoints], references: Mapping[int, DecodedFrame]
) -> FramePrediction:
    """Return the prediction that the first tile's motion stream describes."""
    dtypes = get_colour_types(references)
    if contents.transform is None or len(dtypes) != 1:
        raise make_corrupt_error(f"a frame has motion, but no grid, or references with colour types {sorted(dtypes)}")
    coder = binary.start_decoding(contents.tiles[0].motion)
    prediction = FramePredictor(contents.transform, parts).code(coder, select_coloured(references))
    binary.finish_decoding(coder)
    return prediction


def _convert_references(
    references: Mapping[int, DecodedFrame], target: VoxelTransform, with_colours: bool
) -> list[Reference]:
    """Return the references in the voxel coordinates of `target`."""
    converted = []
    for time_offset, frame in references.items():
        if (source := frame.contents.transform) is None:
            raise make_corrupt_error(f"the reference at a distance of {time_offset} frames has no grid")
        points, fields = frame.voxels, frame.motion
        if source != target:
            scale = min(source.step / target.step, MAX_COORDINATE)
            origin_shift = np.subtract(source.grid.origin, target.grid.origin) / target.step
            shift = limit_coordinates(origin_shift + np.multiply(source.corner, scale) - target.corner)
            points = limit_coordinates(points * scale + shift)
            fields = [
                MotionField(
                    field.time_offset,
                    limit_coordinates(field.origins * scale + shift),
                    limit_coordinates(field.vectors * scale),
                )
                for field in fields
            ]
        colours = np.concatenate([np.asarray(part.colours) for part in frame.parts]) if with_colours else None
        converted.append(Reference(time_offset, points, colours, fields))
    return converted
