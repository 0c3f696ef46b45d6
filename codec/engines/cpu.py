"""The CPU engine: it lays out weights and operands for the kernel, and distributes the rows among threads."""

import ctypes
import os
import threading
from collections.abc import Sequence

import numpy as np

from viewpcgc.codec.engines.cpu_kernel import (
    BOARD_SIZE,
    COORDINATOR,
    EXITED_WORKERS,
    JOB,
    SINGLE_THREADED,
    WORKER,
    YIELD_FUNCTION,
    run_job,
)
from viewpcgc.codec.engines.intrinsics import COLUMNS
from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.engines.vectors import HAS_INT8_PRODUCT
from viewpcgc.codec.runtime.buffers import allocate_aligned, allocate_pooled
from viewpcgc.codec.runtime.threads import get_thread_count, submit_to_workers
from viewpcgc.codec.sparse.kernel_map import KernelMap

_WORK_PER_THREAD = 1_500_000
# Threads take spans of rows in turn, so that a slow or busy core does not hold up the others.
_MIN_SPAN_ROWS, _MAX_SPANS_PER_THREAD = 192, 48
_INT8, _INT32 = np.dtype(np.int8), np.dtype(np.int32)
_YIELD = ctypes.windll.kernel32.SwitchToThread if os.name == "nt" else ctypes.CDLL(None).sched_yield  # type: ignore[attr-defined]


class _ThreadJobBoard(threading.local):
    """A calling thread's shared array, in which it posts jobs for itself and its workers."""

    def __init__(self) -> None:
        self.board, self.started_workers, self.max_threads = allocate_aligned(8 * BOARD_SIZE).view(np.int64), 0, 1
        self.board[:] = 0
        self.board[YIELD_FUNCTION] = ctypes.cast(_YIELD, ctypes.c_void_p).value or 0


_job_board = _ThreadJobBoard()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_job_board.__init__)  # type: ignore[misc]


def _copy_aligned(array: np.ndarray) -> np.ndarray:
    copy = allocate_aligned(array.nbytes).view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


def _pack_weights(linear: QuantisedLinear) -> tuple[list[int], np.ndarray, np.ndarray]:
    """A job's first fields, and the arrays that they point to.

    The weights are (taps, column blocks, 1 + steps, COLUMNS) lanes. For VNNI, a block's first line undoes the 128 that
    staging adds to bytes. The bias and the scale are (2, columns) lanes. Within a block the even columns come first.
    """
    taps, inputs, outputs = linear.weight.shape
    # Columns past the last output are never read.
    order = np.arange(outputs + -outputs % COLUMNS).reshape(-1, COLUMNS // 2, 2).mT.ravel() % outputs
    weight = linear.weight.take(order, 2)
    blocks = weight.reshape(taps, inputs, -1, COLUMNS).transpose(0, 2, 1, 3)
    if HAS_INT8_PRODUCT:
        lines = np.stack([blocks[:, :, byte::4] for byte in range(4)], -1).view(np.int32)[..., 0]
    else:
        lines = blocks.astype(np.float32)
    sums = weight.sum(1, dtype=np.int32).reshape(taps, -1, 1, COLUMNS)
    weights = _copy_aligned(np.concatenate([(-128 * HAS_INT8_PRODUCT * sums).astype(lines.dtype), lines], 2))
    columns = _copy_aligned(np.stack([linear.bias.astype(lines.dtype), linear.scale.view(lines.dtype)])[:, order])
    addresses = [array.ctypes.data for array in (weights, *columns)]
    return [*addresses, *weights.shape[:3], linear.low, linear.high, inputs], weights, columns


def _get_checked_address(array: np.ndarray, shape: tuple[int, int], dtype: np.dtype) -> int:
    """The kernel trusts addresses, so every layout is checked."""
    assert array.shape == shape and array.dtype == dtype and array.flags.c_contiguous
    return array.ctypes.data


def run_on_cpu(
    linear: QuantisedLinear,
    sources: Sequence[np.ndarray],
    kernel_map: KernelMap | None,
    gate: np.ndarray | None,
    residual: np.ndarray | None,
) -> np.ndarray:
    taps, inputs, outputs = linear.weight.shape
    fields = (linear.packed.get("cpu") or linear.packed.setdefault("cpu", _pack_weights(linear)))[0]
    length = len(sources[0])
    rows = length if kernel_map is None else len(kernel_map.table)
    out = allocate_pooled(rows, outputs, _INT8)
    table = 0 if kernel_map is None else _get_checked_address(kernel_map.table, (rows, taps), _INT32)
    board, threads = _job_board.board, max(rows * taps * inputs * outputs // _WORK_PER_THREAD, 1)
    worker_count = _job_board.started_workers - board.item(EXITED_WORKERS)
    if threads > 1 and not worker_count:  # The query takes as long as a small layer.
        _job_board.max_threads = get_thread_count()
    threads = min(threads, _job_board.max_threads)
    span_count = 1 if threads == 1 else threads * min(max(rows // (threads * _MIN_SPAN_ROWS), 1), _MAX_SPANS_PER_THREAD)
    job = [*fields, table, length, rows, -(-rows // span_count), 0, len(sources), out.ctypes.data, outputs, outputs]
    for operand in (gate, residual):
        job += (
            (0, 0, 0) if operand is None else (_get_checked_address(operand, (rows, outputs), _INT8), outputs, outputs)
        )
    for source in sources:
        (count, width), (stride, step) = source.shape, source.strides
        assert count == length and (step == 1 or count == 0) and width % 8 == 0 and source.dtype == _INT8
        job += source.ctypes.data, stride, width
        inputs -= width
    assert inputs == 0
    board[JOB : JOB + len(job)] = job
    if (missing := threads - 1 - worker_count) > 0:
        _job_board.started_workers += missing
        submit_to_workers(missing, run_job, board, WORKER)
    run_job(board, COORDINATOR if threads > 1 else SINGLE_THREADED)
    return out
