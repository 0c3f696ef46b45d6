"""Residual blocks, and the paper's sparse self-attention (SSA)."""

from collections.abc import Callable
from typing import NamedTuple

from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module, ModuleList
from viewpcgc.codec.runtime.arrays import Array
from viewpcgc.codec.sparse.kernel_map import KernelMap

WIDTHS = range(8, 4097, 8)

AppendHistory = Callable[[Module, Array], Array]
"""Adds a layer's input for some rows to those it had earlier, and returns them all."""


class StackSize(NamedTuple):
    """A stack of blocks: their width, the convolution's, the hidden layer's, and how many."""

    width: int
    narrow: int
    hidden: int
    depth: int

    def checked(self) -> StackSize:
        if not all(width in WIDTHS for width in self[:3]) or self.narrow > self.width or not 0 <= self.depth <= 64:
            raise ValueError(f"no blocks have the size {tuple(self)}")
        return self


class Block(Module):
    """Narrow, convolve, mix with the input, add. It stands for the paper's Inception-ResNet unit, SRB and RB."""

    def __init__(self, width: int, narrow: int, hidden: int, taps: int = 27) -> None:
        self.narrow = Layer(width, narrow) if narrow < width else None
        self.convolution = Layer(narrow, narrow, taps=taps)
        self.mix = Layer(width + narrow, hidden, "relu")
        self.out = Layer(hidden, width, "residual")

    def forward(self, features: Array, kernel_map: KernelMap, recall: AppendHistory | None = None) -> Array:
        narrow = features if self.narrow is None else self.narrow(features)
        around = self.convolution(narrow if recall is None else recall(self, narrow), kernel_map=kernel_map)
        return self.out(self.mix(features, around), residual=features)


class Blocks(ModuleList):
    def __init__(self, size: StackSize, taps: int = 27) -> None:
        super().__init__(Block(size.width, size.narrow, size.hidden, taps) for _ in range(size.depth))

    def forward(self, features: Array, kernel_map: KernelMap, recall: AppendHistory | None = None) -> Array:
        for block in self:
            features = block(features, kernel_map, recall)
        return features


class SSA(Module):
    """Linear residual attention: a mask, made from the features, weights a transform of them."""

    def __init__(self, width: int) -> None:
        self.value = Layer(width, width, gain=0.3)
        self.mask = Layer(width, width, "gate")

    def forward(self, features: Array) -> Array:
        return self.mask(features, gate=self.value(features), residual=features)
