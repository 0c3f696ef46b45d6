"""Coding a wavefront's children, one octant at a time, with the integer form of the network's `ChildHead`."""

from typing import TYPE_CHECKING

import numpy as np

from viewpcgc.codec.entropy.stream import Stream
from viewpcgc.codec.entropy.tables import LOGIT_STEPS, MAX_LOGIT, ONE
from viewpcgc.codec.geometry.octree.adaptation import Adaptation
from viewpcgc.codec.networks.layer import UNIT
from viewpcgc.codec.networks.octree import HEAD_FIXED_POINT, HEAD_WIDTH
from viewpcgc.codec.runtime.jit import kernel

if TYPE_CHECKING:
    from viewpcgc.codec.geometry.octree.temporal import TemporalContext

_STEP = UNIT * HEAD_FIXED_POINT // LOGIT_STEPS
# Rows that stay in cache through their eight octants, and rows between two lessons of the adaptation.
_BATCH, _ADAPTIVE_BATCH = 2048, 1024


@kernel
def _logits(hidden: np.ndarray, head: np.ndarray, octant: int, occupancy: np.ndarray, logits: np.ndarray) -> None:
    # The width is not written as a constant, which the compiler would unroll and not vectorise.
    width = np.uint64(head.shape[1] // 2)
    start = np.uint64(octant) * width
    for row in range(len(occupancy)):
        node = np.uint64((1 << octant) | occupancy[row])
        logit = np.int32(head[node, 2 * HEAD_WIDTH] + _STEP // 2)
        for unit in range(width):
            active = max(np.int32(hidden[row, start + unit] + head[node, unit]), np.int32(0))
            logit = np.int32(logit + np.int32(active * head[node, width + unit]))
        logits[row] = min(max(logit // _STEP, -MAX_LOGIT), MAX_LOGIT)


@kernel
def _odds(logits: np.ndarray, sigmoid: np.ndarray, octant: int, occupancy: np.ndarray, odds: np.ndarray) -> None:
    for row in range(len(logits)):
        # After seven empty children, the last is certain.
        odds[row] = 1.0 if octant == 7 and occupancy[row] == 0 else sigmoid[logits[row] + MAX_LOGIT] * (1 / ONE)


class OccupancyCoder:
    """Codes one octree. Every level, from the root, begins with `start_level`."""

    def __init__(
        self, stream: Stream, head: np.ndarray, sigmoid: np.ndarray, temporal: TemporalContext | None = None
    ) -> None:
        self.stream, self.head, self.sigmoid, self.temporal = stream, head, sigmoid, temporal
        self.adaptation, self.adaptive = Adaptation(sigmoid), False

    def start_level(self, coordinates: np.ndarray, adaptive: bool) -> None:
        """coordinates: the parents, (N, 3) int32 in Morton order."""
        self.adaptive = adaptive
        if adaptive:
            self.adaptation.start_level(coordinates)
        else:
            self.adaptation.skip_level(coordinates)

    def code(self, hidden: np.ndarray, rows: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
        """hidden: the head's input for a wavefront's rows. truth and the result: their int32 occupancy bytes."""
        occupancy = np.zeros(len(hidden), np.int32)
        size = _ADAPTIVE_BATCH if self.adaptive else _BATCH
        for start in range(0, len(hidden), size):
            batch = slice(start, start + size)
            self._code_batch(hidden[batch], rows[batch], None if truth is None else truth[batch], occupancy[batch])
        return occupancy

    def _code_batch(
        self, hidden: np.ndarray, rows: np.ndarray, truth: np.ndarray | None, occupancy: np.ndarray
    ) -> None:
        logits, odds = np.empty(len(hidden), np.int32), np.empty(len(hidden))
        if self.adaptive:
            first_logits = np.empty((8, len(hidden)), np.int32)
            for octant in range(8):
                _logits(hidden, self.head, octant, occupancy, first_logits[octant])
            self.adaptation.start(rows, first_logits)
        if self.temporal:
            self.temporal.start(rows)
        for octant in range(8):
            _logits(hidden, self.head, octant, occupancy, logits)
            if self.adaptive:
                self.adaptation.correct(logits, octant, occupancy)
            if self.temporal:
                self.temporal.correct(logits, octant)
            _odds(logits, self.sigmoid, octant, occupancy, odds)
            bits = self.stream.code_bits(None if truth is None else (truth >> octant) & 1, odds)
            if self.adaptive:
                self.adaptation.learn(octant, bits, odds)
            if self.temporal:
                self.temporal.learn(octant, bits, odds)
            occupancy |= bits << octant
        if self.adaptive:
            self.adaptation.finish(occupancy)
        if self.temporal:
            self.temporal.finish()
