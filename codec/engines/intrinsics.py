"""The vector instructions of the CPU product, which numba cannot find in plain loops.

Each takes raw addresses. A lane holds four bytes on x86 from AVX2 on, and one exact float on any other CPU.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from viewpcgc.codec.engines.quantised_linear import GATE_OPEN, MAX_ACTIVATION
from viewpcgc.codec.engines.vectors import (
    BYTE,
    FLOAT,
    HAS_INT8_PRODUCT,
    INT,
    LANES,
    LONG,
    SHORT,
    SUMS_IN_SHORTS,
    Vectors,
)
from viewpcgc.codec.runtime.jit import subkernel

COLUMNS = 2 * LANES
# A tile of sums takes half the vector registers.
ROWS = LANES // 2
_LANE = INT if HAS_INT8_PRODUCT else FLOAT
_HALVES = (0, 4 * LANES)
# Adding this rounds a small float to a whole number, ties to even, and leaves it in the lowest bits.
_ROUNDER = 1.5 * 2**23
# Weights whose sizes add up to this, times inputs within ±128, sum to within 16 bits.
_MAX_INT16_WEIGHT_SUM = 255
_ROWS_IN_SHORTS = 2

# Untyped, as the decorator removes each function's first parameter.
intrinsic: Any = extending.intrinsic


def _in_pieces(builder: ir.IRBuilder, width: ir.Value, emit: Callable[[Vectors, ir.Value], None]) -> None:
    """Covers a width that is a multiple of 8 with wide pieces, then narrow ones."""
    wide_end = builder.and_(width, LONG(-32))
    for count, start, stop in ((32, LONG(0), wide_end), (8, wide_end, width)):
        with cgutils.for_range_slice(builder, start, stop, LONG(count)) as (column, _):
            emit(Vectors(builder, count), column)


def _signature(numbers: int) -> Any:
    return types.void(*[types.int64] * numbers)


@intrinsic
def read_index(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return Vectors(builder, 1).index(values[0])

    return types.int64(types.int64), emit


@intrinsic
def atomic_add(typing: Any, address: Any, amount: Any) -> Any:
    """Adds to an int64 that threads share, and returns what it was."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.atomic_rmw("add", Vectors(builder, 1).pointer(LONG, values[0]), values[1], "seq_cst")

    return types.int64(types.int64, types.int64), emit


@intrinsic
def atomic_load_after_pause(typing: Any, address: Any) -> Any:
    """Reads such a number after a pause of some tens of nanoseconds."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        vectors = Vectors(builder, 1)
        if HAS_INT8_PRODUCT:
            vectors.call("llvm.x86.sse2.pause", ir.VoidType())
        for _ in range(1 if HAS_INT8_PRODUCT else 48):
            value = builder.load_atomic(vectors.pointer(LONG, values[0]), "seq_cst", 8)
        return value

    return types.int64(types.int64), emit


@intrinsic
def call_function(typing: Any, function: Any) -> Any:
    """Calls a C function that has no parameters."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], ir.FunctionType(INT, []).as_pointer()), [])

    return _signature(1), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        vectors = Vectors(builder, 1)
        vectors.call("llvm.prefetch.p0", ir.VoidType(), vectors.pointer(BYTE, values[0]), INT(0), INT(2), INT(1))

    return types.void(types.int64), emit


@subkernel
def prefetch_row(array: np.ndarray, row: int) -> None:
    """Its first two cache lines."""
    for offset in (0, 64):
        prefetch(np.int64(array.ctypes.data) + row * array.strides[0] + offset)


@intrinsic
def clear_memory(typing: Any, target: Any, size: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        cgutils.memset(builder, builder.inttoptr(values[0], BYTE.as_pointer()), values[1], 0)

    return types.void(types.int64, types.int64), emit


@intrinsic
def stage_rows(
    typing: Any, source: Any, stride: Any, width: Any, pairs: Any, count: Any, target: Any, pitch: Any
) -> Any:
    """Copies each pair's int8 row into the product's form: floats, or bytes raised by 128, as x86 wants no sign."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        source, stride, width, pairs, count, target, pitch = values
        size = LONG(1 if _LANE is INT else 4)

        def piece(vectors: Vectors, column: ir.Value) -> None:
            start, staged_address = builder.add(source, column), vectors.step(target, column, size)
            with cgutils.for_range(builder, count) as loop:
                row = vectors.index(vectors.step(pairs, loop.index, LONG(8)))
                value = vectors.load(BYTE, vectors.step(start, row, stride))
                raised = builder.xor(value, vectors.constant(BYTE, -128))
                staged = raised if _LANE is INT else vectors.floats(value)
                vectors.store(staged, vectors.step(staged_address, loop.index, pitch))

        _in_pieces(builder, width, piece)

    return _signature(7), emit


def _tile(
    vectors: Vectors, sums: list[ir.Value], staged: ir.Value, weights: ir.Value, steps: ir.Value
) -> list[list[ir.Value]]:
    """ROWS of sums, plus the first line of a (1 + steps, COLUMNS) block, plus staged rows times the other lines."""
    builder, lane = vectors.builder, _LANE
    add = builder.add if lane is INT else builder.fadd
    starts = [[add(vectors.load(lane, row, h), vectors.load(lane, weights, h)) for h in _HALVES] for row in sums]
    if SUMS_IN_SHORTS:  # `add_products` has done them.
        return starts
    tile = [[cgutils.alloca_once_value(builder, start) for start in row] for row in starts]
    with cgutils.for_range(builder, steps) as loop:
        line = vectors.step(weights, loop.index, LONG(4 * COLUMNS))
        columns = [vectors.load(lane, line, 4 * COLUMNS + half) for half in _HALVES]
        for row, totals in enumerate(tile):
            address = vectors.step(staged, vectors.step(loop.index, steps, LONG(row)), LONG(4))
            value = vectors.splat(builder.load(vectors.pointer(lane, address)))
            for total, column in zip(totals, columns):
                builder.store(vectors.multiply_add(builder.load(total), value, column), total)
    return [[builder.load(total) for total in totals] for totals in tile]


def _add_by_tiles(vectors: Vectors, sums: ir.Value, pairs: ir.Value, count: ir.Value, *operands: ir.Value) -> None:
    builder, (staged, weights, steps) = vectors.builder, operands
    with cgutils.for_range_slice(builder, LONG(0), count, LONG(ROWS)) as (first, _):
        pair_address, inputs = (
            vectors.step(pairs, first, LONG(8)),
            vectors.step(staged, first, builder.mul(steps, LONG(4))),
        )
        rows = [builder.add(sums, vectors.index(pair_address, 8 * row + 4)) for row in range(ROWS)]
        for address, totals in zip(rows, _tile(vectors, rows, inputs, weights, steps)):
            for total, half in zip(totals, _HALVES):
                vectors.store(total, address, half)


def _lines(vectors: Vectors, first: ir.Value, count: int) -> list[list[ir.Value]]:
    """For each half of the columns, its weights on these steps."""
    return [[vectors.load(INT, first, 4 * COLUMNS * step + half) for step in range(count)] for half in _HALVES]


def _fit_in_shorts(vectors: Vectors, halves: list[list[ir.Value]]) -> ir.Value:
    """Whether no inputs at all can carry a 16-bit sum over these steps out of its range."""
    builder, ones, sizes = vectors.builder, vectors.constant(INT, 0x01010101), []
    for lines in halves:
        signed = [builder.bitcast(line, ir.VectorType(BYTE, 4 * LANES)) for line in lines]
        absolute = [
            vectors.call(f"llvm.abs.v{4 * LANES}i8", vector.type, vector, cgutils.false_bit) for vector in signed
        ]
        sizes.append(vectors.pair_sums(reduce(builder.add, absolute), ones))
    shorts = Vectors(builder, 2 * LANES)
    too_large = builder.icmp_signed(">", builder.or_(*sizes), shorts.constant(SHORT, _MAX_INT16_WEIGHT_SUM))
    return builder.icmp_unsigned("==", builder.bitcast(too_large, ir.IntType(2 * LANES)), ir.IntType(2 * LANES)(0))


def _add_steps(
    vectors: Vectors, halves: list[list[ir.Value]], sums: ir.Value, pairs: ir.Value, count: ir.Value,
    staged: ir.Value, pitch: ir.Value,
) -> None:  # fmt: skip
    """A few steps of every row, summed in 16 bits and then widened. Their weights stay in registers."""
    builder, raised = vectors.builder, vectors.constant(INT, 0x80808080)
    # A sum may wrap around, as it ends in range if it starts by taking off the 128 that staging added.
    excess = [reduce(builder.add, [vectors.pair_sums(raised, line) for line in lines]) for lines in halves]
    starts = [vectors.pinned(builder.neg(vector)) for vector in excess]
    with cgutils.for_range_slice(builder, LONG(0), count, LONG(_ROWS_IN_SHORTS)) as (first, _):
        rows = [builder.add(first, LONG(row)) for row in range(_ROWS_IN_SHORTS)]
        tile = [list(starts) for _ in rows]
        for step, line in enumerate(zip(*halves)):
            for row, totals in zip(rows, tile):
                value = vectors.splat(builder.load(vectors.pointer(INT, vectors.step(staged, row, pitch), 4 * step)))
                for half, weights in enumerate(line):
                    totals[half] = vectors.pinned(builder.add(totals[half], vectors.pair_sums(value, weights)))
        for row, totals in zip(rows, tile):
            target = builder.add(sums, vectors.index(vectors.step(pairs, row, LONG(8)), 4))
            for total, half in zip(totals, _HALVES):
                vectors.store(builder.add(vectors.load(INT, target, half), vectors.widened(total)), target, half)


def _add_in_shorts(vectors: Vectors, sums: ir.Value, pairs: ir.Value, count: ir.Value, *operands: ir.Value) -> None:
    """Takes four steps at a time where they fit in 16 bits, and otherwise two, which always do."""
    builder, (staged, weights, steps) = vectors.builder, operands
    done, pitch = cgutils.alloca_once_value(builder, LONG(0)), builder.mul(steps, LONG(4))
    with cgutils.for_range_slice(builder, LONG(0), steps, LONG(2)) as (step, _):
        line = vectors.step(weights, builder.add(step, LONG(1)), LONG(4 * COLUMNS))
        for size in (4, 2):
            end, is_next = builder.add(step, LONG(size)), builder.icmp_signed("==", builder.load(done), step)
            with builder.if_then(builder.and_(is_next, builder.icmp_signed("<=", end, steps))):
                halves = _lines(vectors, line, size)
                with builder.if_then(_fit_in_shorts(vectors, halves) if size == 4 else cgutils.true_bit):
                    _add_steps(vectors, halves, sums, pairs, count, vectors.step(staged, step, LONG(4)), pitch)
                    builder.store(end, done)


@intrinsic
def add_products(typing: Any, sums: Any, pairs: Any, count: Any, staged: Any, weights: Any, steps: Any) -> Any:
    """Adds staged rows times a block of weights to the sums. A pair's second int32 is its row's offset from `sums`.

    It may go on for up to ROWS more rows.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        (_add_in_shorts if SUMS_IN_SHORTS else _add_by_tiles)(Vectors(builder, LANES), *values)

    return _signature(6), emit


@intrinsic
def rescale_tile(
    typing: Any, sums: Any, pitch: Any, staged: Any, weights: Any, steps: Any, scale: Any, low: Any,
    high: Any, out: Any, width: Any,
) -> Any:  # fmt: skip
    """A tile's last products, then the rescaling of `QuantisedLinear` while it is in registers. `out` is int16."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        sums, pitch, staged, weights, steps, scale, low, high, out, width = values
        vectors = Vectors(builder, LANES)
        rows = [vectors.step(sums, pitch, LONG(row)) for row in range(ROWS)]
        tile = _tile(vectors, rows, staged, weights, steps)
        limits = [vectors.splat(builder.sitofp(limit, FLOAT)) for limit in (low, high)]
        scales = [vectors.load(FLOAT, scale, half) for half in _HALVES]
        for row, totals in enumerate(tile):
            scaled = [builder.fmul(vectors.floats(total), factor) for total, factor in zip(totals, scales)]
            rounded = [builder.fadd(vectors.clamped(v, *limits), vectors.constant(FLOAT, _ROUNDER)) for v in scaled]
            vectors.store(vectors.interleaved(*rounded), vectors.step(out, width, LONG(2 * row)))

    return _signature(10), emit


@intrinsic
def apply_gate_and_residual(typing: Any, rescaled: Any, gate: Any, residual: Any, out: Any, count: Any) -> Any:
    """The rest of `QuantisedLinear`, from int16 to int8. `gate` and `residual` are 0 where there is none."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        rescaled, gate, residual, out, count = values

        def piece(vectors: Vectors, index: ir.Value) -> None:
            def shorts(address: ir.Value) -> ir.Value:
                return builder.sext(vectors.load(BYTE, builder.add(address, index)), vectors.of(SHORT))

            result = cgutils.alloca_once_value(builder, vectors.load(SHORT, vectors.step(rescaled, index, LONG(2))))
            with builder.if_then(builder.icmp_signed("!=", gate, LONG(0))):
                builder.store(vectors.divided(builder.mul(builder.load(result), shorts(gate)), GATE_OPEN), result)
            with builder.if_then(builder.icmp_signed("!=", residual, LONG(0))):
                builder.store(builder.add(builder.load(result), shorts(residual)), result)
            value = vectors.clamped(
                builder.load(result), *(vectors.constant(SHORT, s * MAX_ACTIVATION) for s in (-1, 1))
            )
            vectors.store(builder.trunc(value, vectors.of(BYTE)), builder.add(out, index))

        _in_pieces(builder, count, piece)

    return _signature(5), emit
