"""The Modality Redundancy Removal Module (MRRM) and its sparse cross-attention (SCA)."""

from viewpcgc.codec.networks.blocks import Block
from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module
from viewpcgc.codec.networks.view import VIEW_WIDTH
from viewpcgc.codec.runtime.arrays import Array
from viewpcgc.codec.sparse.kernel_map import KernelMap

_WIDTH = 32


class SCA(Module):
    """A mask made from the view weights the cloud's features."""

    def __init__(self) -> None:
        self.value = Layer(_WIDTH, _WIDTH, taps=27)
        self.align = Layer(VIEW_WIDTH, _WIDTH, "relu")
        self.mask = Layer(_WIDTH, _WIDTH, "gate", gain=3)

    def forward(self, cloud: Array, view: Array, kernel_map: KernelMap) -> Array:
        return self.mask(self.align(view), gate=self.value(cloud, kernel_map=kernel_map))


class MRRM(Module):
    """f − f × m, where the mask m comes from both modalities. The gate holds 1 − m."""

    def __init__(self, width: int) -> None:
        self.narrow = Layer(width, _WIDTH)
        self.srb = Block(_WIDTH, _WIDTH, 2 * _WIDTH)
        self.sca = SCA()
        self.fuse = Layer(2 * _WIDTH, _WIDTH, "relu")
        self.spread = Layer(_WIDTH, _WIDTH, "relu", taps=27)
        self.keep = Layer(_WIDTH, width, "damper")

    def forward(self, features: Array, view: Array, kernel_map: KernelMap) -> Array:
        cloud = self.srb(self.narrow(features), kernel_map)
        fused = self.fuse(self.sca(cloud, view, kernel_map), cloud)
        return self.keep(self.spread(fused, kernel_map=kernel_map), gate=features)
