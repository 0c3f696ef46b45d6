"""The control grid of a motion field: nested cubic grids over a frame's points, interpolated trilinearly."""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.sparse.level import OCTANTS
from viewpcgc.codec.sparse.morton import find_run_starts, mark_run_starts, to_keys, to_voxels

BLOCK_BITS = 3
"""A block is an occupied cell of side 8."""
MAX_COORDINATE = (1 << 20) - 1
_FINEST_BITS, _COARSEST_BITS = 4, 8


class GridLevel(NamedTuple):
    """vertices: (V, 3) in cells of side 2**bits.

    corners, weights: (B, 8), the vertices of each block's cell, and their trilinear weights at its centroid.
    parents: (V, 8), the vertices of the next coarser level whose mean lies at each vertex.
    """

    bits: int
    vertices: np.ndarray
    corners: np.ndarray
    weights: np.ndarray
    parents: np.ndarray


class MotionGrid:
    """points: (N, 3) whole float64 voxel coordinates up to MAX_COORDINATE, in Morton order. keys: their Morton keys.

    `levels` runs from the coarsest to the finest. A field is a (V, 3) array of vectors at the finest vertices.
    """

    def __init__(self, points: np.ndarray, keys: np.ndarray) -> None:
        starts = find_run_starts(keys >> 3 * BLOCK_BITS)
        self.points, self.block_keys = points, keys[starts] >> 3 * BLOCK_BITS
        self.block_starts = np.append(starts, len(points))
        self.block_sizes = np.diff(self.block_starts)
        self.centroids = np.add.reduceat(points, starts) / self.block_sizes[:, None]
        self.levels: list[GridLevel] = []
        parent_keys = np.zeros(1, np.int64)
        for bits in range(_COARSEST_BITS, _FINEST_BITS - 1, -1):
            cell_keys = self.block_keys >> 3 * (bits - BLOCK_BITS)
            is_first = mark_run_starts(cell_keys)
            corner_keys = to_keys((to_voxels(cell_keys[is_first])[:, None] + OCTANTS).reshape(-1, 3))
            vertex_keys, corners = np.unique(corner_keys, return_inverse=True)
            vertices, corners = to_voxels(vertex_keys), corners.reshape(-1, 8)[is_first.cumsum() - 1]
            parents = np.searchsorted(parent_keys, to_keys(((vertices[:, None] + OCTANTS) >> 1).reshape(-1, 3)))
            x, y, z = (np.stack([1 - fraction, fraction], 1) for fraction in (self.centroids / (1 << bits) % 1).T)
            weights = x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]
            self.levels.append(GridLevel(bits, vertices, corners, weights.reshape(-1, 8), parents.reshape(-1, 8)))
            parent_keys = vertex_keys
        self.vertex_positions = vertices * float(1 << _FINEST_BITS)

    def synthesise_field(self, coefficients: list[np.ndarray]) -> np.ndarray:
        """Return the sum of every level's (V, 3) integer coefficients at the finest vertices. It is exact."""
        field = coefficients[0].astype(np.float64)
        for level, own in zip(self.levels[1:], coefficients[1:], strict=True):
            field = field[level.parents].sum(axis=1) / 8 + own
        return field

    def displace_points(self, field: np.ndarray) -> np.ndarray:
        """Return the points moved by the (V, 3) vectors at the finest vertices."""
        return self._displace(self.points, self.block_starts, field)

    def compute_block_vectors(self, field: np.ndarray) -> np.ndarray:
        return self._displace(self.centroids, np.arange(len(self.block_starts)), field) - self.centroids

    def _displace(self, points: np.ndarray, starts: np.ndarray, field: np.ndarray) -> np.ndarray:
        moved = np.empty_like(points)
        _displace_blocks(points, starts, self.levels[-1].corners, field, moved)
        return moved


@kernel
def _displace_blocks(
    points: np.ndarray, starts: np.ndarray, corners: np.ndarray, field: np.ndarray, moved: np.ndarray
) -> None:
    for block in range(len(corners)):
        for axis in range(3):
            vertices = corners[block]
            a, b, c, d = (
                field[vertices[0], axis],
                field[vertices[1], axis],
                field[vertices[2], axis],
                field[vertices[3], axis],
            )
            e, f, g, h = (
                field[vertices[4], axis],
                field[vertices[5], axis],
                field[vertices[6], axis],
                field[vertices[7], axis],
            )
            for row in range(starts[block], starts[block + 1]):
                x, y, z = (
                    points[row, 0] / (1 << _FINEST_BITS),
                    points[row, 1] / (1 << _FINEST_BITS),
                    points[row, 2] / (1 << _FINEST_BITS),
                )
                x, y, z = x - np.floor(x), y - np.floor(y), z - np.floor(z)
                ab, cd, ef, gh = a + (b - a) * z, c + (d - c) * z, e + (f - e) * z, g + (h - g) * z
                low, high = ab + (cd - ab) * y, ef + (gh - ef) * y
                moved[row, axis] = points[row, axis] + (low + (high - low) * x)
