# mypy: ignore-errors
"""The trainable convolution on a GPU, without writing the gathered rows to memory. Only gradients need this."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 128
_SPLITS = 48


@triton.jit
def _load_rows(matrix, rows, count, WIDTH: tl.constexpr, PADDED: tl.constexpr):
    columns = tl.arange(0, PADDED)[None, :]
    return tl.load(matrix + rows[:, None] * WIDTH + columns, (rows < count)[:, None] & (columns < WIDTH), other=0.0)


@triton.jit(do_not_specialize=["count", "taps"])
def _convolve(
    features, table, weight, bias, out, count, taps,
    INPUTS: tl.constexpr, K: tl.constexpr, OUTPUTS: tl.constexpr, N: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    rows, columns = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, N)[None, :]
    sums = tl.zeros((BLOCK, N), tl.float32)
    for tap in range(taps):
        found = tl.load(table + rows * taps + tap, rows < count, other=count)
        matrix = _load_rows(weight + tap * (INPUTS * OUTPUTS), tl.arange(0, K), INPUTS, OUTPUTS, N)
        sums = tl.dot(_load_rows(features, found, count, INPUTS, K), matrix, sums)
    sums += tl.load(bias + columns, columns < OUTPUTS, other=0.0).to(tl.float32)
    inside = (rows < count)[:, None] & (columns < OUTPUTS)
    tl.store(out + rows[:, None] * OUTPUTS + columns, sums.to(out.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["count", "taps"])
def _weight_gradient(
    features, table, gradient, out, count, taps,
    INPUTS: tl.constexpr, K: tl.constexpr, OUTPUTS: tl.constexpr, N: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    tap = tl.program_id(0)
    sums = tl.zeros((K, N), tl.float32)
    for start in range(tl.program_id(1) * BLOCK, count, tl.num_programs(1) * BLOCK):
        rows = start + tl.arange(0, BLOCK)
        found = tl.load(table + rows * taps + tap, rows < count, other=count)
        inputs = _load_rows(features, found, count, INPUTS, K)
        sums = tl.dot(tl.trans(inputs), _load_rows(gradient, rows, count, OUTPUTS, N), sums)
    lines, columns = tl.arange(0, K)[:, None], tl.arange(0, N)[None, :]
    tl.atomic_add(out + (tap * INPUTS + lines) * OUTPUTS + columns, sums, (lines < INPUTS) & (columns < OUTPUTS))


def _shape(inputs: int, outputs: int) -> tuple[int, ...]:
    return (
        inputs,
        max(16, triton.next_power_of_2(inputs)),
        outputs,
        max(16, triton.next_power_of_2(outputs)),
        _BLOCK,
    )


def convolve(features: Tensor, table: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    (taps, inputs, outputs), count = weight.shape, len(table)
    out, bias = features.new_empty((count, outputs)), weight.new_zeros(outputs) if bias is None else bias
    launch = _convolve[(triton.cdiv(count, _BLOCK),)]
    launch(features, table, weight.contiguous(), bias, out, count, taps, *_shape(inputs, outputs))
    return out


def weight_gradient(features: Tensor, table: Tensor, gradient: Tensor) -> Tensor:
    (count, taps), inputs, outputs = table.shape, features.shape[1], gradient.shape[1]
    out = features.new_zeros((taps, inputs, outputs), dtype=torch.float32)
    launch = _weight_gradient[(taps, min(_SPLITS, triton.cdiv(count, 4 * _BLOCK)))]
    launch(features, table, gradient, out, count, taps, *_shape(inputs, outputs))
    return out
