"""Motion compensation: from a frame's motion stream and its references to a prediction of its colours.

Each reference has one motion field. It is coded as a correction to what the references' own motion implies.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from viewpcgc.codec.colour.prediction import ColourPrediction, blend_references
from viewpcgc.codec.entropy.binary import HALF, BinaryCoder, code_bit, code_signed, create_models
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.motion.coefficients import code_coefficients
from viewpcgc.codec.motion.grid import BLOCK_BITS, MotionGrid
from viewpcgc.codec.motion.interpolation import ScatteredSamples
from viewpcgc.codec.runtime.jit import int64, kernel
from viewpcgc.codec.runtime.threads import map_parallel, run_concurrently
from viewpcgc.codec.sparse.morton import SIDE, spread_bits

SQUARED_RADII = (3.0, 0.75)
"""Of the smooth and the sharp interpolation of colour. The sharp one copies a reference point that it hits."""
STEP_UNIT = 1 / 8
"""A field's quantiser step is a multiple of this, in voxels."""
_VECTOR_SCALE, _VECTOR_SQUARED_RADIUS = 1 / 8, 2.0
_MAX_STEP = 255
_MAX_VECTOR = 1 << 20


class MotionField(NamedTuple):
    """Vectors from (B, 3) `origins` on a frame's surface to the frame that is `time_offset` frames later."""

    time_offset: int
    origins: np.ndarray
    vectors: np.ndarray


class Reference(NamedTuple):
    """A decoded frame, with its points and its own fields in the predicted frame's voxel coordinates.

    time_offset: its frame index less the predicted frame's.
    """

    time_offset: int
    points: np.ndarray
    colours: np.ndarray | None
    fields: Sequence[MotionField]


class MotionEstimator(Protocol):
    """The encoder's choices."""

    def estimate(
        self, reference: Reference, predicted: np.ndarray, first_samples: np.ndarray | None
    ) -> tuple[int, list[np.ndarray]]:
        """Return a field's step in STEP_UNITs and its coefficients.

        predicted: the blocks' vectors if all coefficients are zero. first_samples: the other reference's colours at
        the points, if its field is already coded.
        """

    def prefers_sharp(self, surface: ScatteredSamples, displaced: np.ndarray) -> bool:
        """Return whether to interpolate the reference's `surface` sharply at the `displaced` points."""


def code_motion(
    coder: BinaryCoder, grid: MotionGrid, references: Sequence[Reference], estimator: MotionEstimator | None = None
) -> tuple[ColourPrediction, list[MotionField]]:
    """Write the fields to one or two references, or read them if there is no `estimator`.

    Return the prediction of the colours of `grid.points`, and the fields.
    """
    step_model = create_models(1)[0]
    references, link = _find_link(references)
    fields, samples = list[MotionField](), list[np.ndarray]()
    vectors = np.zeros_like(grid.vertex_positions)
    for reference in references:
        time_offset = reference.time_offset
        if not fields and link is not None:
            fraction = -time_offset / link.time_offset
            positions = link.origins + fraction * link.vectors
            vectors = -fraction * _interpolate_vectors(positions, link.vectors, grid.vertex_positions)
        elif fields and link is not None:
            onward = _interpolate_vectors(link.origins, link.vectors, grid.centroids + fields[0].vectors)
            onward *= (time_offset - fields[0].time_offset) / link.time_offset
            vectors = vectors + _interpolate_vectors(grid.centroids, onward, grid.vertex_positions)
        elif fields:
            vectors = vectors * (time_offset / fields[0].time_offset)
        step, coefficients = 0, None
        if estimator:
            predicted = grid.compute_block_vectors(vectors)
            step, coefficients = estimator.estimate(reference, predicted, samples[0] if samples else None)
        if not 0 < (step := code_signed(*coder, step_model, 2, step)) <= _MAX_STEP:
            raise CorruptFileError(f"a motion field has the step {step}, expected 1 to {_MAX_STEP}")
        correction = grid.synthesise_field(code_coefficients(coder, grid, coefficients)) * (step * STEP_UNIT)
        vectors = (vectors + correction).clip(-_MAX_VECTOR, _MAX_VECTOR)
        fields.append(MotionField(time_offset, grid.centroids, grid.compute_block_vectors(vectors)))
        tasks: list[Callable[[], Any]] = [
            partial(ScatteredSamples, reference.points, np.asarray(reference.colours)),
            partial(grid.displace_points, vectors),
        ]
        surface, displaced = run_concurrently(*tasks)
        is_sharp = code_bit(*coder, HALF, bool(estimator and estimator.prefers_sharp(surface, displaced)))
        samples.append(surface.interpolate(displaced, SQUARED_RADII[is_sharp]))
    return blend_references(samples, np.asarray(references[0].colours).dtype), fields


def extrapolate_keys(references: Sequence[Reference]) -> list[np.ndarray]:
    """Return each reference's sorted voxel keys, moved to where steady motion along the link puts them in this frame.

    A point outside the grid wraps around, which only makes it useless as context.
    """
    references, link = _find_link(references)

    def extrapolate(reference: Reference) -> np.ndarray:
        time_offset, points, *_ = reference
        keys = np.empty(len(points), np.int64)
        starts, vectors = np.zeros(1, np.int64), np.zeros((1, 3))
        if link is not None:
            velocities = link.vectors / link.time_offset
            origins = link.origins + velocities * (time_offset - references[0].time_offset)
            starts = keys[: _find_block_starts(points, keys)].copy()
            middles = starts + np.diff(starts, append=len(points)) // 2
            vectors = -time_offset * _interpolate_vectors(origins, velocities, points[middles])
        _compute_moved_keys(points, np.append(starts, len(points)), vectors, keys)
        keys.sort()
        return keys

    return map_parallel(extrapolate, references)


def _find_link(references: Sequence[Reference]) -> tuple[Sequence[Reference], MotionField | None]:
    """Return the references in coding order, and the field of the first one that predicts this frame's motion.

    That is a field from one reference to the other, or a lone reference's shortest field.
    """
    if len(references) == 1:
        return references, min(references[0].fields, key=lambda field: abs(field.time_offset), default=None)
    for first, second in (references, references[::-1]):
        for field in first.fields:
            if first.time_offset + field.time_offset == second.time_offset:
                return [first, second], field
    return references, None


def _interpolate_vectors(origins: np.ndarray, vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    samples = ScatteredSamples(origins * _VECTOR_SCALE, vectors)
    return samples.interpolate(queries * _VECTOR_SCALE, _VECTOR_SQUARED_RADIUS)[:, :3].astype(np.float64)


@kernel
def _find_block_starts(points: np.ndarray, starts: np.ndarray) -> int:
    """Fill `starts` with the first row of each run of points in one block, and return their count."""
    count, previous = 0, (int64(-1), int64(-1), int64(-1))
    for row in range(len(points)):
        x, y, z = int64(points[row, 0]), int64(points[row, 1]), int64(points[row, 2])
        block = x >> BLOCK_BITS & SIDE - 1, y >> BLOCK_BITS & SIDE - 1, z >> BLOCK_BITS & SIDE - 1
        starts[count] = row
        count, previous = count + (block != previous), block
    return count


@kernel
def _compute_moved_keys(points: np.ndarray, starts: np.ndarray, vectors: np.ndarray, keys: np.ndarray) -> None:
    for block in range(len(vectors)):
        for row in range(starts[block], starts[block + 1]):
            key = 0
            for axis in range(3):
                key = key << 1 | spread_bits(int64(np.rint(points[row, axis] + vectors[block, axis])) & SIDE - 1)
            keys[row] = key
