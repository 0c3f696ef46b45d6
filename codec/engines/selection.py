"""Choosing the engine that runs the layers."""

from collections.abc import Sequence

import numpy as np

from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.quantised_linear import Engine, QuantisedLinear
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime.arrays import Array
from viewpcgc.codec.sparse.kernel_map import KernelMap


def run_builtin(
    linear: QuantisedLinear,
    sources: Sequence[Array],
    kernel_map: KernelMap | None,
    gate: Array | None,
    residual: Array | None,
) -> Array:
    """A layer runs where its input is, so one network serves every device."""
    if isinstance(sources[0], np.ndarray):
        return run_on_cpu(linear, sources, kernel_map, gate, residual)
    from viewpcgc.codec.engines.cuda import run_in_torch

    return run_in_torch(linear, sources, kernel_map, gate, residual)


def select_engine(name: str) -> Engine:
    if name == "builtin":
        return run_builtin
    if name != "minkowski":
        raise SettingsError(f"there is no engine {name!r}: choose builtin or minkowski")
    from viewpcgc.codec.engines.minkowski import MinkowskiEngine

    return MinkowskiEngine()
