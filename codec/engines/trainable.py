"""The sparse convolution in floats, with gradients. The backward pass is a gather too, with the kernel flipped."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardtanh, pad

from viewpcgc.codec.engines.triton_library import preload_triton
from viewpcgc.codec.sparse.kernel_map import KernelMap

__all__ = ["apply_affine", "convolve", "select_float_type", "hardtanh"]

preload_triton()

_CHUNK_ROWS, _GPU_CHUNK_ROWS = 2048, 1 << 17
_without_triton: set[torch.device] = set()


def select_float_type(device: torch.device) -> torch.dtype:
    """bfloat16 where the device multiplies it natively. Emulated, it is tens of times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def _gather_rows(features: Tensor, table: Tensor) -> Any:
    padded = pad(features, (0, 0, 0, 1))
    for chunk in table.split(_GPU_CHUNK_ROWS if features.is_cuda else _CHUNK_ROWS):
        yield padded.index_select(0, chunk.flatten()).view(len(chunk), -1)


def _run_triton_kernel(kernel: str, features: Tensor, *arguments: Any) -> Tensor | None:
    """None where Triton is missing, has no C compiler, or does not support the GPU. It is not asked twice."""
    if not features.is_cuda or features.device in _without_triton:
        return None
    try:
        from viewpcgc.codec.engines import triton_kernels

        # Triton launches on the current GPU, wherever its arguments are.
        with torch.cuda.device(features.device):
            return getattr(triton_kernels, kernel)(features, *arguments)
    except torch.OutOfMemoryError:
        raise
    except Exception:
        _without_triton.add(features.device)
        return None


def _convolve(features: Tensor, table: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if (sums := _run_triton_kernel("convolve", features, table, weight, bias)) is not None:
        return sums
    sums = torch.cat([rows @ weight.flatten(0, 1) for rows in _gather_rows(features, table)])
    return sums if bias is None else sums.add_(bias)


def _weight_gradient(features: Tensor, table: Tensor, gradient: Tensor) -> Tensor:
    if (total := _run_triton_kernel("weight_gradient", features, table, gradient)) is not None:
        return total
    total, start = (
        features.new_zeros((table.shape[1] * features.shape[1], gradient.shape[1]), dtype=torch.float32),
        0,
    )
    for rows in _gather_rows(features, table):
        total += rows.t() @ gradient[start : start + len(rows)]
        start += len(rows)
    return total.view(table.shape[1], features.shape[1], -1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None, neighbours: KernelMap) -> Tensor:
        features = features.contiguous()
        ctx.save_for_backward(features, weight)
        ctx.neighbours = neighbours
        return _convolve(features, neighbours.table, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        features, weight = ctx.saved_tensors
        gradient, neighbours, needs_gradient = gradient.contiguous(), ctx.neighbours, ctx.needs_input_grad
        return (
            _convolve(gradient, neighbours.reverse, weight.transpose(1, 2).flip(0), None)
            if needs_gradient[0]
            else None,
            _weight_gradient(features, neighbours.table, gradient).to(weight.dtype) if needs_gradient[1] else None,
            gradient.sum(0) if needs_gradient[2] else None,
            None,
        )


def convolve(features: Tensor, neighbours: KernelMap, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """features (N, inputs) and weight (taps, inputs, outputs) to (N, outputs)."""
    return _Convolution.apply(features, weight, bias, neighbours)


def apply_affine(sources: Sequence[Tensor], kernel_map: KernelMap | None, weight: Tensor, bias: Tensor) -> Tensor:
    """A layer's sums, from sources that are concatenated by columns."""
    rows = torch.cat(list(sources), 1) if len(sources) > 1 else sources[0]
    return torch.addmm(bias, rows, weight) if kernel_map is None else convolve(rows, kernel_map, weight, bias)
