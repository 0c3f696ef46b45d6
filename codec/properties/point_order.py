"""A tile's `order` stream: the source row of each of its points.

It holds the set of those rows, as runs, and then the permutation from row order to decoded order. Sources are mostly
sorted by something that the decoder can compute, so the permutation is coded against such a reference order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from viewpcgc.codec.cloud import MAX_POINTS
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.integers import check_counts, code_integers, fold_signs, unfold_signs
from viewpcgc.codec.properties.scan_order import decode_scan_order, encode_scan_order
from viewpcgc.codec.properties.table import find_time_column
from viewpcgc.codec.runtime.arrays import invert_permutation
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.sparse.morton import SIDE, to_keys, to_voxels

_AXIS_ORDERS = [list(axes) for axes in permutations(range(3))]
# The methods. LEXICOGRAPHIC and MORTON each begin one for every order of the axes. TRAJECTORY has no reference order.
DECODED, SCAN, TIME, LEXICOGRAPHIC, MORTON, TRAJECTORY = 0, 1, 2, 3, 9, 15
_MAX_BYTES_PER_POINT = 48
_TRIAL_POINTS, _TRIAL_MONOTONIC_FRACTION, _TRIAL_GOOD_BITS, _TRIAL_TRAJECTORY_BITS = 8192, 0.9, 0.05, 1.0


@dataclass(frozen=True)
class OrderContext:
    """What the decoder knows of a tile before it reads the order. keys: `TilePoints.compute_fine_keys`."""

    points: np.ndarray
    keys: np.ndarray
    properties: dict[str, np.ndarray]
    scan_order: np.ndarray | None = None

    def get_sort_keys(self, method: int, indices: np.ndarray | slice = slice(None)) -> list[np.ndarray]:
        """Return the keys of `method` for these points, the most significant last; none if the tile lacks them."""
        if method == DECODED:
            return [np.arange(len(self.points))[indices]]
        if method == SCAN:
            return [] if self.scan_order is None else [invert_permutation(self.scan_order)[indices]]
        if method == TIME:
            times = find_time_column(self.properties)
            if times is None:
                return []
            returns = self.properties.get("return_number", times)
            return [column[indices] for column in (returns, times) if column.ndim == 1]
        if method < MORTON:
            return [self.points[indices, axis] for axis in reversed(_AXIS_ORDERS[method - LEXICOGRAPHIC])]
        return [to_keys(self._voxels[indices][:, _AXIS_ORDERS[method - MORTON]])]

    @cached_property
    def _voxels(self) -> np.ndarray:
        points = self.points
        if np.abs(points).max() < SIDE // 2 and (points == np.rint(points)).all():
            return (points - (points.min(axis=0) if points.min() < 0 else 0)).astype(np.int64)
        return to_voxels(self.keys)


def encode_point_order(rows: np.ndarray, context: OrderContext) -> bytes:
    """rows: the distinct source row of each point, in decoded order."""
    sequence = np.argsort(rows)
    sorted_rows, count = rows[sequence], len(rows)
    streams = []
    for method in _list_promising_methods(sequence, context):
        positions = invert_permutation(np.lexsort(context.get_sort_keys(method)))[sequence]
        coder = _start_stream(method, sorted_rows)
        code_integers(coder, fold_signs(_convert_jumps(positions, decoding=False)))
        streams.append(binary.finish_encoding(coder))
        if 8 * len(streams[-1]) < _TRIAL_GOOD_BITS * count:
            break
    best = min(streams, key=len)
    if 8 * len(best) > _TRIAL_TRAJECTORY_BITS * count:
        steps = np.arange(count)
        trial_size = len(encode_scan_order(context.keys, steps[:_TRIAL_POINTS], sequence[:_TRIAL_POINTS]))
        header = binary.finish_encoding(_start_stream(TRAJECTORY, sorted_rows))
        if len(header) + trial_size * max(count / _TRIAL_POINTS, 1) < len(best):
            best = min(best, header + encode_scan_order(context.keys, steps, sequence), key=len)
    return best


def decode_point_order(data: bytes, context: OrderContext) -> np.ndarray:
    """Return the source row of each point, in decoded order."""
    coder, count = binary.start_decoding(data), len(context.points)
    method, run_count = code_integers(coder, 2).tolist()
    if not (0 <= method <= TRAJECTORY and 0 < run_count <= count):
        raise make_corrupt_error(f"an order stream has method {method} and {run_count} runs for {count} points")
    gaps = check_counts(code_integers(coder, run_count) + 1, MAX_POINTS) - 1
    lengths = check_counts(code_integers(coder, run_count) + 1, count)
    if lengths.sum() != count:
        raise make_corrupt_error(f"an order stream has {lengths.sum()} rows, expected {count}")
    if method == TRAJECTORY:
        sequence = decode_scan_order(context.keys, np.arange(count), binary.finish_decoding_prefix(coder))
    elif sort_keys := context.get_sort_keys(method):
        sequence = np.lexsort(sort_keys)[_convert_jumps(unfold_signs(code_integers(coder, count)), decoding=True)]
        binary.finish_decoding(coder)
    else:
        raise make_corrupt_error(f"an order stream has method {method}, whose sort key the tile lacks")
    return (np.arange(count) + np.cumsum(gaps).repeat(lengths))[invert_permutation(sequence)]


def _start_stream(method: int, sorted_rows: np.ndarray) -> binary.BinaryCoder:
    gaps = np.diff(sorted_rows, prepend=-1) - 1
    starts = np.append(0, np.flatnonzero(gaps[1:]) + 1)
    coder = binary.start_encoding(64 + _MAX_BYTES_PER_POINT * len(sorted_rows))
    code_integers(coder, np.array([method, len(starts)]))
    code_integers(coder, gaps[starts])
    code_integers(coder, np.diff(starts, append=len(sorted_rows)) - 1)
    return coder


def _list_promising_methods(sequence: np.ndarray, context: OrderContext) -> Iterator[int]:
    """Yield the two methods that sort most pairs of consecutive source rows, if they sort nearly all, then DECODED."""
    firsts = np.random.default_rng(0).integers(max(len(sequence) - 1, 1), size=min(len(sequence) - 1, _TRIAL_POINTS))
    pairs = sequence[np.stack([firsts, firsts + 1], axis=1).ravel()]
    fractions = {}
    for method in range(SCAN, TRAJECTORY) if len(pairs) else ():
        if sort_keys := context.get_sort_keys(method, pairs):
            ranks = invert_permutation(np.lexsort(sort_keys))
            ascending = float(np.mean(ranks[::2] < ranks[1::2]))
            fractions[method] = max(ascending, 1 - ascending)
    ranked = sorted(fractions, key=lambda method: -fractions[method])
    yield from (method for method in ranked[:2] if fractions[method] >= _TRIAL_MONOTONIC_FRACTION)
    yield DECODED


def _convert_jumps(values: np.ndarray, *, decoding: bool) -> np.ndarray:
    """Convert positions in the reference order to jumps, or back if `decoding`.

    A jump counts the unvisited positions that are skipped, cyclically and in the shorter direction. So a sorted
    source has only zeros, and a shuffled one costs log2 of the remaining count.
    """
    count = len(values)
    if not decoding and (values[1:] > values[:-1]).all():
        return np.zeros(count, np.int64)
    if decoding and not values.any():
        return np.arange(count)
    nodes, results = np.arange(2 << count.bit_length(), dtype=np.int32), np.empty(count, np.int64)
    _walk_unvisited(np.ascontiguousarray(values, np.int64), decoding, nodes & -nodes, results)
    return results


@kernel
def _walk_unvisited(values: np.ndarray, decoding: bool, tree: np.ndarray, results: np.ndarray) -> None:
    """tree: a Fenwick tree of the unvisited positions, all ones at first. Its length is a power of two."""
    previous_rank = 0
    for index in range(len(values)):
        remaining = len(values) - index
        if decoding:
            rank = (previous_rank + values[index] % remaining) % remaining
            position, rest, stride = 0, rank, len(tree) >> 1
            while stride:
                if tree[position + stride] <= rest:
                    position += stride
                    rest -= tree[position]
                stride >>= 1
            results[index] = position
        else:
            position = node = values[index]
            rank = 0
            while node:
                rank += tree[node]
                node &= node - 1
            results[index] = (rank - previous_rank + remaining // 2) % remaining - remaining // 2
        node = position + 1
        while node < len(tree):
            tree[node] -= 1
            node += node & -node
        previous_rank = rank
