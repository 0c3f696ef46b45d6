"""A cloud as the encoder knows it: its octree from the base down."""

import numpy as np

from viewpcgc.codec.networks.pruning import Ranking
from viewpcgc.codec.runtime.arrays import Array, astype
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.octree import unpack_occupancy

# The lowest logit of a surplus candidate, by depth. They cost most time on the deeper level, and correct least there.
_PLAUSIBLE, _PLAUSIBLE_IF_HALVED = (-2.5, -1.5), (-3.2, -3.2)


class GroundTruth:
    """levels: from the base to stride 2. masks: each one's (N, 8) children. voxels: stride 1.

    halved: whether this is a cloud at half its resolution.
    """

    def __init__(self, base: VoxelLevel, occupancy: list[np.ndarray], halved: bool = False) -> None:
        self.occupancy, self._plausible = occupancy, _PLAUSIBLE_IF_HALVED if halved else _PLAUSIBLE
        self.levels, self.masks = [base], [unpack_occupancy(level, base.device) for level in occupancy]
        for mask in self.masks:
            self.levels.append(self.levels[-1].split(mask))
        self.voxels = self.levels.pop()
        self.counts = [len(level) for level in (*self.levels[1:], self.voxels)]

    def choose_count(self, depth: int, ranking: Ranking) -> int:
        """How many candidates to keep at this depth below the base."""
        return ranking.count_plausible(self.counts[depth], self._plausible[depth])

    def compute_signed_children(self) -> Array:
        return 2 * astype(self.masks[0], "int8") - 1


def compute_density_index(voxels: int, base_voxels: int) -> int:
    """8 × log2 of their ratio, rounded down, in integers."""
    return (voxels**8 // base_voxels**8).bit_length() - 1
