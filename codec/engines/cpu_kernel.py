"""The CPU's product: gather, multiply and rescale in one pass over chunks that stay in cache.

It skips missing neighbours, which on a surface are half of all. A job is an array of int64 fields, named below. It ends
with (address, row stride in bytes, width) for the output, `gate`, `residual` and each source. An absent one is zeros.

A job is stored in a shared array, after the synchronisation fields. Threads synchronise here and not in Python, as most
layers take less time than it takes to wake a thread.
"""

import numba
import numpy as np

from viewpcgc.codec.engines.intrinsics import (
    COLUMNS,
    ROWS,
    add_products,
    apply_gate_and_residual,
    atomic_add,
    atomic_load_after_pause,
    call_function,
    clear_memory,
    prefetch,
    read_index,
    rescale_tile,
    stage_rows,
)
from viewpcgc.codec.engines.vectors import SUMS_IN_SHORTS
from viewpcgc.codec.runtime.jit import compile_kernel

YIELD_FUNCTION, EXITED_WORKERS, _SERIAL, _POSTED, _BUSY = range(5)
"""The call that yields a core; exited workers; the job count; the open job's serial, or 0; workers in it."""
JOB, BOARD_SIZE = 8, 128
_WEIGHTS, _BIAS, _SCALE, _TAPS, _BLOCKS, _LINES, _LOW, _HIGH, _INPUTS = range(JOB, JOB + 9)
_TABLE, _MISSING, _ROWS, _SPAN, _NEXT_SPAN, _SOURCE_COUNT, _OUT = range(JOB + 9, JOB + 16)
_GATE, _RESIDUAL, _SOURCES = _OUT + 3, _OUT + 6, _OUT + 9
_CONVOLUTION_CHUNK, _LINEAR_CHUNK = 192, 128 if SUMS_IN_SHORTS else 64
SINGLE_THREADED, COORDINATOR, WORKER = range(3)
# Pauses before a waiting thread yields its core: about 0.1 ms.
_MAX_SPIN_COUNT = 4000
_LINE, _CACHE_LINE = 4 * COLUMNS, 64

_inlined = numba.njit(inline="always", error_model="numpy")


@_inlined
def _address(array: np.ndarray) -> int:
    return int(np.int64(array.ctypes.data))


@_inlined
def _row(job: np.ndarray, operand: int, row: int) -> int:
    return job[operand] + row * job[operand + 1]


@_inlined
def _prefetch_slice(address: int, size: int, slice_index: int, slice_count: int) -> None:
    """The hardware does not read ahead during a chunk's products, so the next chunk is prefetched in slices."""
    offset = _CACHE_LINE * slice_index
    while offset < size:
        prefetch(address + offset)
        offset += _CACHE_LINE * slice_count


@_inlined
def _pair(source: int, row: int) -> int:
    """Two int32 in one store: a source's row, and the offset of the sums that it adds to."""
    return source + row * (_LINE << 32)


@_inlined
def _sum_taps(job: np.ndarray, start: int, rows: int, sums: int, staged: int, pairs: np.ndarray) -> None:
    """pairs: (taps + 1, capacity) scratch: what each tap adds to which row, and last how many rows that is."""
    weights, taps, blocks, lines = job[_WEIGHTS], job[_TAPS], job[_BLOCKS], job[_LINES]
    steps, missing = lines - 1, np.uint64(job[_MISSING])
    table, source, stride, width = job[_TABLE] + 4 * taps * start, job[_SOURCES], job[_SOURCES + 1], job[_SOURCES + 2]
    clear_memory(sums, blocks * (rows + 1) * _LINE)
    counts = pairs[taps]
    for tap in range(taps):
        counts[tap] = 0
    for row in range(rows):
        for tap in range(np.uint64(taps)):
            index, count = read_index(table + 4 * (taps * row + np.int64(tap))), counts[tap]
            pairs[tap, np.uint64(count)], counts[tap] = _pair(index, row), count + (np.uint64(index) < missing)
    for tap in range(taps):
        _prefetch_slice(table + 4 * taps * rows, 4 * taps * rows, tap, taps)
        _prefetch_slice(source + (start + rows * 4 // 3) * stride, rows * stride, tap, taps)
        count, pairs_address = counts[tap], _address(pairs) + tap * pairs.strides[0]
        if count == 0:
            continue
        # The last tile's padding rows add into a line that nothing reads.
        for padding_row in range(ROWS):
            pairs[tap, count + padding_row] = _pair(0, rows)
        stage_rows(source, stride, width, pairs_address, count, staged, 4 * steps)
        for block in range(blocks):
            line = weights + (tap * blocks + block) * lines * _LINE
            add_products(sums + block * (rows + 1) * _LINE, pairs_address, count, staged, line, steps)


@_inlined
def _run(job: np.ndarray) -> None:
    """Fills spans of rows until none is left."""
    weights, bias, scale, blocks, lines = job[_WEIGHTS], job[_BIAS], job[_SCALE], job[_BLOCKS], job[_LINES]
    low, high, inputs, table, total, span = job[_LOW], job[_HIGH], job[_INPUTS], job[_TABLE], job[_ROWS], job[_SPAN]
    end = _SOURCES + 3 * job[_SOURCE_COUNT]
    width, sum_bytes, staged_bytes = job[_OUT + 2], _LINE * blocks, 4 * (lines - 1)
    chunk = _CONVOLUTION_CHUNK if table else _LINEAR_CHUNK
    capacity = chunk + ROWS
    memory = np.empty(capacity * (2 * sum_bytes + staged_bytes) + _CACHE_LINE, np.uint8)
    sums = (_address(memory) + _CACHE_LINE - 1) & -_CACHE_LINE
    rescaled, staged = sums + capacity * sum_bytes, sums + 2 * capacity * sum_bytes
    pairs = np.empty((job[_TAPS] + 1, capacity), np.int64)
    for row in range(capacity):
        pairs[0, row] = _pair(row, row)
    start = last = 0
    while True:
        if start == last:
            start = span * atomic_add(_address(job) + 8 * _NEXT_SPAN, 1)
            last = min(start + span, total)
        if start >= total:
            break
        rows = min(chunk, last - start)
        if table:
            _sum_taps(job, start, rows, sums, staged, pairs)
        else:
            staged_address = staged
            for source in range(_SOURCES, end, 3):
                stride, columns = job[source + 1], job[source + 2]
                stage_rows(
                    _row(job, source, start), stride, columns, _address(pairs), rows, staged_address, staged_bytes
                )
                staged_address += columns * staged_bytes // inputs
        # Backwards, as a last block that is too wide spills into the next row.
        for block in range(blocks - 1, -1, -1):
            block_offset = _LINE * block
            totals, pitch, line, steps = bias + block_offset, 0, weights + lines * block_offset, lines - 1
            if table:
                # Only the bias is left to add.
                totals, pitch, line, steps = sums + (rows + 1) * block_offset, _LINE, bias + block_offset, 0
            elif SUMS_IN_SHORTS:
                clear_memory(sums, rows * _LINE)
                add_products(sums, _address(pairs), rows, staged, line, steps)
                totals, pitch, line, steps = sums, _LINE, bias + block_offset, 0
            for row in range(0, rows, ROWS):
                if not SUMS_IN_SHORTS:  # Those are slow enough for the hardware to keep ahead.
                    for operand in range(_OUT, _SOURCES if table else end, 3):
                        _prefetch_slice(_row(job, operand, start + chunk + row), ROWS * job[operand + 1], block, blocks)
                rescale_tile(
                    totals + row * pitch, pitch, staged + row * staged_bytes, line, steps, scale + block_offset, low,
                    high, rescaled + 2 * (row * width + COLUMNS * block), width,
                )  # fmt: skip
        gate, residual, out = _row(job, _GATE, start), _row(job, _RESIDUAL, start), _row(job, _OUT, start)
        apply_gate_and_residual(rescaled, gate, residual, out, rows * width)
        start += rows
    memory[0] = pairs[0, 0] = 0  # Keeps them alive while their addresses are in use.


@compile_kernel(error_model="numpy")
def run_job(board: np.ndarray, role: int) -> None:
    """A coordinator posts the job and waits for it. A worker joins jobs until none comes in _MAX_SPIN_COUNT spins."""
    posted, busy = _address(board) + 8 * _POSTED, _address(board) + 8 * _BUSY
    serial = spin_count = 0
    if role == COORDINATOR:
        board[_SERIAL] = serial = board[_SERIAL] + 1
        atomic_add(posted, serial)
    while spin_count < _MAX_SPIN_COUNT:
        if role == WORKER:
            latest = atomic_load_after_pause(posted)
            if latest == 0 or latest == serial:
                spin_count += 1
                continue
            serial, spin_count = latest, 0
            atomic_add(busy, 1)
        # A worker checks again, as the coordinator waits only for workers that joined before the job was closed.
        if role != WORKER or atomic_load_after_pause(posted) == serial:
            _run(board)
        if role != WORKER:
            break
        atomic_add(busy, -1)
    if role == WORKER:
        atomic_add(_address(board) + 8 * EXITED_WORKERS, 1)
    elif role == COORDINATOR:
        atomic_add(posted, -serial)
        while atomic_load_after_pause(busy):
            spin_count += 1
            if spin_count > _MAX_SPIN_COUNT:
                call_function(board[YIELD_FUNCTION])
