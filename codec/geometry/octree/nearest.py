"""Each voxel's nearest few on its level, however far they are, found among the children of its parent's."""

import numpy as np

from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.threads import map_parallel

NEAREST = 8
_NOBODY, _MAX_SQUARED = 1 << 62, (1 << 30) - 1
_PARENTS_PER_TASK = 1 << 13


@kernel
def _inherit(
    coordinates: np.ndarray, above: np.ndarray, first_child: np.ndarray, nearest: np.ndarray, start: int,
    best: np.ndarray,
) -> None:  # fmt: skip
    for parent in range(start, min(start + _PARENTS_PER_TASK, len(above))):
        for row in range(first_child[parent], first_child[parent + 1]):
            x, y, z = coordinates[row, 0], coordinates[row, 1], coordinates[row, 2]
            for rank in range(NEAREST + 1):
                best[rank] = _NOBODY | row
            for place in range(NEAREST + 1):
                uncle = above[parent, place]
                if place and uncle == parent:
                    break
                for other in range(np.uint64(first_child[uncle]), np.uint64(first_child[uncle + 1])):
                    dx, dy, dz = coordinates[other, 0] - x, coordinates[other, 1] - y, coordinates[other, 2] - z
                    # Ties go to the lower row.
                    entry = (min(dx * dx + dy * dy + dz * dz, _MAX_SQUARED) << 32) | np.int64(other)
                    if entry < best[NEAREST]:
                        for rank in range(NEAREST, 0, -1):
                            best[rank] = max(best[rank - 1], min(best[rank], entry))
                        best[0] = min(best[0], entry)
            for rank in range(NEAREST + 1):
                nearest[row, rank] = best[rank] & 0xFFFFFFFF


def create_root_nearest() -> np.ndarray:
    return np.zeros((1, NEAREST + 1), np.int32)


def inherit_nearest(coordinates: np.ndarray, above: np.ndarray) -> np.ndarray:
    """(N, 1 + NEAREST) rows by distance, from the voxel's own, which also stands in for missing ones.

    coordinates: (N, 3) int32 in Morton order. above: this table for their parents.
    """
    x, y, z = (coordinates[1:] ^ coordinates[:-1]).T
    first_child = np.flatnonzero(np.concatenate([[True], (x | y | z) > 1, [True]]))
    nearest = np.empty((len(coordinates), NEAREST + 1), np.int32)
    map_parallel(
        lambda start: _inherit(coordinates, above, first_child, nearest, start, np.empty(NEAREST + 1, np.int64)),
        range(0, len(above), _PARENTS_PER_TASK),
    )
    return nearest
