"""The engine in plain torch: a row gather and one int8 matrix product. GPUs run this."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from viewpcgc.codec.engines.quantised_linear import GATE_OPEN, MAX_ACTIVATION, QuantisedLinear
from viewpcgc.codec.engines.triton_library import preload_triton
from viewpcgc.codec.runtime.arrays import from_numpy
from viewpcgc.codec.sparse.kernel_map import KernelMap

preload_triton()

_GATHERED_BYTES = 1 << 28
# CUDA's int8 product wants more than 16 rows.
_MIN_ROWS = 32


def _get_device_weights(device: torch.device, linear: QuantisedLinear) -> tuple[Tensor, ...]:
    """The weights as a matrix stored by columns, the bias and the scale."""
    if device not in linear.packed:
        matrix = linear.weight.reshape(-1, len(linear.bias))
        columns, bias, scale = (from_numpy(array, device) for array in (matrix.T, linear.bias, linear.scale))
        linear.packed[device] = columns.t(), bias, scale
    return linear.packed[device]


def _multiply(rows: Tensor, weight: Tensor) -> Tensor:
    if len(rows) >= _MIN_ROWS:
        return torch._int_mm(rows, weight)
    return torch._int_mm(pad(rows, (0, 0, 0, _MIN_ROWS - len(rows))), weight)[: len(rows)]


def requantise(linear: QuantisedLinear, sums: Tensor, gate: Tensor | None, residual: Tensor | None) -> Tensor:
    """Sums to int8, as `QuantisedLinear` defines."""
    _, bias, scale = _get_device_weights(sums.device, linear)
    value = torch.mul(sums.add_(bias), scale).round_().clamp_(linear.low, linear.high)
    if gate is not None:
        value.mul_(gate).mul_(1 / GATE_OPEN).round_()
    if residual is not None:
        value.add_(residual)
    if gate is not None or residual is not None or max(-linear.low, linear.high) > MAX_ACTIVATION:
        value.clamp_(-MAX_ACTIVATION, MAX_ACTIVATION)
    return value.to(torch.int8)


def run_in_torch(
    linear: QuantisedLinear,
    sources: Sequence[Tensor],
    kernel_map: KernelMap | None,
    gate: Tensor | None,
    residual: Tensor | None,
) -> Tensor:
    weight = _get_device_weights(sources[0].device, linear)[0]
    if kernel_map is None:
        rows = torch.cat(list(sources), 1) if len(sources) > 1 else sources[0].contiguous()
        return requantise(linear, _multiply(rows, weight), gate, residual)
    # Eight channels move as one word.
    words = pad(sources[0], (0, 0, 0, 1)).view(torch.int64)
    chunks = kernel_map.table.split(_GATHERED_BYTES // len(weight))
    sums = [_multiply(words[chunk].flatten(1).view(torch.int8), weight) for chunk in chunks]
    return requantise(linear, sums[0] if len(sums) == 1 else torch.cat(sums), gate, residual)
