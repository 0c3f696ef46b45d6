"""The one operation that every layer runs: an exact int8 sparse convolution, or a linear map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from viewpcgc.codec.runtime.arrays import Array
from viewpcgc.codec.sparse.kernel_map import KernelMap

MAX_ACTIVATION = 127
MAX_WEIGHT = 63
GATE_OPEN = 64


@dataclass(frozen=True, eq=False)
class QuantisedLinear:
    """weight: (taps, inputs, outputs) int8. bias: (outputs,) int32. scale: (outputs,) float32.

    The result is round((sum + bias) × scale) within `low` and `high`; then round(that × gate / GATE_OPEN); then that
    + residual; and last within ±MAX_ACTIVATION. Ties round to even. Both widths are multiples of 8. Every sum stays
    under 2**24, so the one inexact step is a lone float32 multiplication, which all devices round alike.
    """

    weight: np.ndarray
    bias: np.ndarray
    scale: np.ndarray
    low: int
    high: int
    packed: dict[object, Any] = field(default_factory=dict)
    """Each engine keeps its own layout of the weights here."""

    def is_exact(self) -> bool:
        if self.weight.min() < -MAX_WEIGHT or self.weight.max() > MAX_WEIGHT or not np.isfinite(self.scale).all():
            return False
        sizes = np.abs(self.weight).sum((0, 1), dtype=np.int32).astype(np.int64)
        return bool((sizes * MAX_ACTIVATION + np.abs(self.bias.astype(np.int64)) < 2**24).all())


Engine = Callable[[QuantisedLinear, Sequence[Array], KernelMap | None, Array | None, Array | None], Array]
"""engine(linear, sources, kernel_map, gate, residual) gives (N, outputs) int8, on the sources' device.

Without a kernel map, the sources are (N, width) and are concatenated by columns. With one there is one source.
"""
