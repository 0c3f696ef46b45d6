"""The View-Guided Quality Enhancement Module (VG-QEM)."""

from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module
from viewpcgc.codec.networks.view import VIEW_WIDTH
from viewpcgc.codec.runtime.arrays import Array, take_rows
from viewpcgc.codec.sparse.level import VoxelLevel

OFFSET_KINDS = ("grid", "surface")
OFFSET_UNIT = 128
_WIDTH = 32


class VGQEM(Module):
    """Corrects each voxel's score, given the view and its neighbours' scores.

    The decoder's logits say how likely a voxel is. These scores are trained on the point-to-point error,
    so they also say how much it is needed to cover the surface.
    """

    def __init__(self, width: int) -> None:
        self.view = Layer(VIEW_WIDTH, 8)
        self.narrow = Layer(width + 8, _WIDTH, "relu")
        self.around = Layer(_WIDTH, _WIDTH, taps=27)
        self.refine = Layer(width + _WIDTH + 8, 2 * _WIDTH, "relu")
        self.residual = Layer(2 * _WIDTH, 8, "logit")

    def forward(self, level: VoxelLevel, features: Array, logits: Array, parent_view: Array) -> Array:
        view = take_rows(self.view(parent_view), level.parent_rows)
        around = self.around(self.narrow(features, logits.clip(-127, 127)), kernel_map=level.kernel_map)
        return self.residual(self.refine(features, around, view), residual=logits)


class OffsetHead(Module):
    """VG-QEM's off-grid residual: one set of moves for clouds that were on the grid, and one for others."""

    def __init__(self, width: int) -> None:
        self.hidden = Layer(width, 64, "relu")
        self.out = Layer(64, len(OFFSET_KINDS) * 8 * 3, gain=0.3)

    def forward(self, features: Array) -> Array:
        """(N, kind, octant, axis), in 1 / OFFSET_UNIT of a voxel."""
        return self.out(self.hidden(features)).reshape(-1, len(OFFSET_KINDS), 8, 3)
