"""The order in which a scanner took the points, coded given where they are.

Times cost many bits in spatial order and few in their own. The next point in time is nearly always among
the unvisited ones closest to where the beam was heading, so its rank by that distance is all that is coded.
"""

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.binary import DECODING, code_magnitude, code_signed
from viewpcgc.codec.properties.columns import as_bits
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.sparse.morton import to_voxels

MAX_RANK = np.int64(48)  # Beyond it, the jump in rows is coded instead.
MAX_VISITS = 256
HEAP_SIZE = 8192
MAX_TICKS = 7
RANK_CLASSES = 4
RANK_SHIFT, JUMP_SHIFT, NO_LEAF = np.array([0, 6, -1])
EMPTY = 1 << 27  # A box with no points left runs from EMPTY to -EMPTY.


def encode_scan_order(keys: np.ndarray, times: np.ndarray, order: np.ndarray) -> bytes:
    """`order` lists the rows by time, or only the first ones for a trial. `times` is in that order."""
    coder = binary.start_encoding(32 * len(order) + 64)
    _run(coder, keys, times, order.astype(np.int64))
    return binary.finish_encoding(coder)


def decode_scan_order(keys: np.ndarray, times: np.ndarray, data: bytes) -> np.ndarray:
    coder, order = binary.start_decoding(data), np.zeros(len(keys), np.int64)
    if not _run(coder, keys, times, order):
        raise make_corrupt_error(f"the scan order of {len(data)} bytes is not a permutation of {len(keys)} points")
    binary.finish_decoding(coder)
    return order


def _run(coder: binary.BinaryCoder, keys: np.ndarray, times: np.ndarray, order: np.ndarray) -> bool:
    voxels = to_voxels(keys).astype(np.int32)
    # A binary tree over the rows: node n has children 2n and 2n + 1, and holds their low and high corners.
    leaves = 1 << (len(keys) - 1).bit_length()
    boxes = np.empty((2 * leaves, 2, 3), np.int32)
    boxes[leaves:] = np.array([[EMPTY], [-EMPTY]])
    boxes[leaves : leaves + len(keys)] = voxels[:, None]
    models = binary.create_models((MAX_TICKS + 1) * RANK_CLASSES + 1)
    heap, motion = np.empty((HEAP_SIZE, 2), np.int64), np.zeros((3, 3), np.int64)
    return _follow(*coder, models, boxes, _ticks(times), order, heap, motion)


def _ticks(times: np.ndarray) -> np.ndarray:
    """The time since the point before, in typical intervals. It is 0 for a further return of one pulse."""
    bits = as_bits(times).astype(np.uint64)
    gaps = np.diff(bits, prepend=bits[:1])
    positive = np.sort(gaps[gaps > 0])
    typical = positive[len(positive) // 2] if len(positive) else np.uint64(1)
    return np.minimum((gaps + typical // 2) // typical, MAX_TICKS).astype(np.int64)


@kernel
def _refit(boxes: np.ndarray, node: int) -> bool:
    changed = False
    for axis in range(3):
        low = min(boxes[2 * node, 0, axis], boxes[2 * node + 1, 0, axis])
        high = max(boxes[2 * node, 1, axis], boxes[2 * node + 1, 1, axis])
        changed |= low != boxes[node, 0, axis] or high != boxes[node, 1, axis]
        boxes[node, 0, axis], boxes[node, 1, axis] = low, high
    return changed


@kernel
def _follow(
    state: np.ndarray,
    stream: np.ndarray,
    models: np.ndarray,
    boxes: np.ndarray,
    ticks: np.ndarray,
    order: np.ndarray,
    heap: np.ndarray,
    motion: np.ndarray,
) -> bool:
    leaves = len(boxes) // 2
    for node in range(leaves - 1, 0, -1):
        _refit(boxes, node)
    last, velocity, aim = motion[0], motion[1], motion[2]
    leaf, rank = leaves, np.int64(0)
    for step in range(len(order)):
        tick = ticks[step]
        for axis in range(3):
            aim[axis] = last[axis] + ((velocity[axis] * (tick if tick < MAX_TICKS else 0)) >> 4)
        model = models[tick * RANK_CLASSES + (rank > 0) + (rank > 2) + (rank == MAX_RANK)]
        previous, leaf = leaf, leaves + order[step]
        if not state[DECODING]:
            rank = _search(boxes, aim, heap, leaf, MAX_RANK)[1]
        rank = min(code_magnitude(state, stream, model, RANK_SHIFT, rank), MAX_RANK)
        if rank == MAX_RANK:
            leaf = previous + code_signed(state, stream, models[-1], JUMP_SHIFT, leaf - previous)
        elif state[DECODING]:
            leaf = _search(boxes, aim, heap, NO_LEAF, rank)[0]
        if not leaves <= leaf < 2 * leaves or boxes[leaf, 0, 0] == EMPTY:
            return False
        order[step] = leaf - leaves
        for axis in range(3):
            if tick == MAX_TICKS or rank == MAX_RANK:
                velocity[axis] = 0
            elif tick and axis < 2:
                velocity[axis] += ((boxes[leaf, 0, axis] - last[axis]) * 16 // tick - velocity[axis]) >> 2
            last[axis] = boxes[leaf, 0, axis]
            boxes[leaf, 0, axis], boxes[leaf, 1, axis] = EMPTY, -EMPTY
        node = leaf >> 1
        while node and _refit(boxes, node):
            node >>= 1
    return True


@kernel
def _distance(boxes: np.ndarray, node: int, aim: np.ndarray) -> int:
    """Squared. Height counts for little, because a beam leaps between treetops and the ground."""
    total = 0
    for axis in range(3):
        gap = max(boxes[node, 0, axis] - aim[axis], aim[axis] - boxes[node, 1, axis], 0)
        total += gap * gap * (1 if axis == 2 else 32)
    return total


@kernel
def _search(boxes: np.ndarray, aim: np.ndarray, heap: np.ndarray, wanted: int, stop: int) -> tuple:
    """Visit the leaves nearest first, up to leaf `wanted` or rank `stop`. Returns that leaf and its rank."""
    heap[0, 0], heap[0, 1] = 0, 1
    size, rank = np.int64(1), np.int64(0)
    for _ in range(MAX_VISITS):
        if size == 0:
            break
        node = heap[0, 1]
        size -= 1
        hole = 0
        while 2 * hole + 1 < size:
            child = 2 * hole + 1 + (heap[2 * hole + 2, 0] < heap[2 * hole + 1, 0])
            if heap[child, 0] >= heap[size, 0]:
                break
            heap[hole, 0], heap[hole, 1], hole = heap[child, 0], heap[child, 1], child
        heap[hole, 0], heap[hole, 1] = heap[size, 0], heap[size, 1]
        while 0 < node < len(boxes) // 2:
            left, right = _distance(boxes, 2 * node, aim), _distance(boxes, 2 * node + 1, aim)
            node = 2 * node + (right < left)
            size = _push(boxes, heap, size, node ^ 1, max(left, right))
            distance = min(left, right)
            if size and distance > heap[0, 0]:
                size, node = _push(boxes, heap, size, node, distance), np.int64(0)
        if node:
            if node == wanted or rank == stop:
                return node, rank
            rank += 1
    return NO_LEAF, MAX_RANK


@kernel
def _push(boxes: np.ndarray, heap: np.ndarray, size: int, node: int, distance: int) -> int:
    if boxes[node, 0, 0] == EMPTY or size == len(heap):
        return size
    hole = size
    while hole and heap[(hole - 1) >> 1, 0] > distance:
        heap[hole, 0], heap[hole, 1], hole = heap[(hole - 1) >> 1, 0], heap[(hole - 1) >> 1, 1], (hole - 1) >> 1
    heap[hole, 0], heap[hole, 1] = distance, node
    return size + 1
