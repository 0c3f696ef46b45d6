"""Large arrays whose memory is used again.

The allocator hands big blocks back to the system, and faulting fresh pages in can take longer than a layer's product.
"""

import weakref

import numpy as np
from numpy.typing import DTypeLike

MAX_POOL_BYTES = 160 << 20
CACHE_LINE = 64
_SMALLEST_BYTES = 1 << 19

# By (size, identity), oldest first. Blocks come back from any thread at any moment: only `pop` takes one.
_free_blocks: dict[tuple[int, int], np.ndarray] = {}


def allocate_aligned(size: int) -> np.ndarray:
    """Uninitialised, and starting on a cache line."""
    block = np.empty(size + CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % CACHE_LINE :][:size]


def _keep(block: np.ndarray) -> None:
    _free_blocks[len(block), id(block)] = block
    room = MAX_POOL_BYTES
    for key in reversed(_free_blocks.copy()):
        room -= key[0]
        if room < 0:
            _free_blocks.pop(key, None)


def _take(size: int) -> np.ndarray:
    # The smallest that will do, and of those the latest, which may still be in cache.
    for key in sorted(_free_blocks.copy(), key=lambda key: -key[0])[::-1]:
        if key[0] >= size and (block := _free_blocks.pop(key, None)) is not None:
            return block
    return allocate_aligned(size)


def allocate_pooled(rows: int, width: int, dtype: DTypeLike) -> np.ndarray:
    """Like `np.empty`. Its memory is free again once the last view of it is gone."""
    size = rows * width * np.dtype(dtype).itemsize
    if not _SMALLEST_BYTES <= size <= MAX_POOL_BYTES // 3:
        return np.empty((rows, width), dtype)
    block = _take(1 << (size - 1).bit_length())
    # Through a memoryview, so that numpy's views hold on to the lease and not to the block.
    lease = np.frombuffer(block.data, dtype, rows * width)
    weakref.finalize(lease, _keep, block)
    return lease.reshape(rows, width)
