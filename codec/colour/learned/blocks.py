"""A chunk of nodes as coefficients: from the predictor's children to them, and from them to the decoded children."""

from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.learned.lifting import PAIRS, WEIGHT, compute_merge_weights, index_children, lift, unlift
from viewpcgc.codec.colour.learned.rows import GAIN, SCALE, to_byte
from viewpcgc.codec.colour.learned.stage import FINENESS, LevelState
from viewpcgc.codec.runtime.jit import float32, kernel, uint64

# The first three are differences of colour. SPAN is the difference that a normalised 1 stands for.
PREDICTED, TRUE, DECODED, SPAN = range(4)
# What coding leaves. SURPRISE and DEVIATION are normalised: the decoded value less the final guess, and less the
# prediction. The rest are in indices.
RESIDUAL, DEVIATION, SIZE, EXPECTED, LOG_SCALE = range(5)


class Blocks(NamedTuple):
    children: np.ndarray  # (R, 8) by slot, or -1.
    merges: np.ndarray  # (R, 2, 7)
    units: np.ndarray  # (R, 7): the difference that an index of 1 stands for, or 0 where there is no coefficient.
    coefficients: np.ndarray  # (R, 3, 4, 7)
    outcomes: np.ndarray  # (R, 3, 5, 7), where `coded`.
    coded: np.ndarray  # (R, 3): whether a channel's indices are in the stream.
    sums: np.ndarray  # (R, 8, 3), for exact colour: the node's sum in slot 0, and each merge's high side's in its slot.


def transform_blocks(
    stage: LevelState, nodes: np.ndarray, scales: np.ndarray, predicted: np.ndarray, encoding: bool
) -> Blocks:
    """predicted: the network's (3, R, 8) children."""
    count = len(nodes)
    blocks = Blocks(
        np.empty((count, 8), np.int32),
        np.empty((count, 2, 7), np.float32),
        np.empty((count, 7), np.float32),
        np.empty((count, 3, 4, 7), np.float32),
        np.empty((count, 3, 5, 7), np.float32),
        np.zeros((count, 3), bool),
        np.zeros((count * stage.exact, 8, 3), np.int64),
    )
    _transform(stage, nodes, scales, predicted, encoding, blocks, np.empty(8, np.float32), np.empty((8, 3), np.float32))
    return blocks


@kernel
def _transform(
    stage: LevelState, nodes: np.ndarray, scales: np.ndarray, predicted: np.ndarray, encoding: bool, blocks: Blocks,
    masses: np.ndarray, block: np.ndarray,
) -> None:  # fmt: skip
    children, merges, units, coefficients, _, _, sums = blocks
    for row in range(len(nodes)):
        node = uint64(nodes[row])
        first, own = stage.first[node], coefficients[row]
        index_children(stage.masks[node], stage.frames[node], first, children[row])
        for slot in range(8):
            masses[slot] = stage.masses[uint64(max(children[row, slot], 0))] * (children[row, slot] >= 0)
            for channel in range(3):
                block[slot, channel] = float32(predicted[channel, row, slot]) * scales[row, GAIN, channel]
        compute_merge_weights(masses, merges[row])
        lift(block, merges[row])
        root_mass = np.sqrt(masses[0] / float32(stage.first[node + uint64(1)] - first))
        for coefficient in range(7):
            present = float32(merges[row, WEIGHT, coefficient] > 0)
            inverse = present / max(merges[row, WEIGHT, coefficient], float32(0.5))
            # Exact colour codes the high side's sum, since a mean would have to be rounded.
            units[row, coefficient] = inverse * (inverse if stage.exact else stage.steps[node])
            for channel in range(3):
                own[channel, PREDICTED, coefficient] = block[PAIRS[coefficient, 1], channel] * present
                own[channel, DECODED, coefficient] = own[channel, PREDICTED, coefficient]
                own[channel, SPAN, coefficient] = scales[row, SCALE, channel] * root_mass * inverse
        if not encoding:
            if stage.exact:
                for channel in range(3):
                    sums[row, 0, channel] = stage.sums[first, channel]
            continue
        for slot in range(8):
            child = uint64(max(children[row, slot], 0))
            share = float32(children[row, slot] >= 0) / float32(stage.masses[child] * (1 if stage.exact else FINENESS))
            for channel in range(3):
                block[slot, channel] = float32(stage.sums[child, channel]) * share
                if stage.exact and share:
                    sums[row, slot, channel] = stage.sums[child, channel]
        lift(block, merges[row])
        for coefficient in range(6, -1, -1):
            low, high = PAIRS[coefficient, 0], PAIRS[coefficient, 1]
            for channel in range(3):
                own[channel, TRUE, coefficient] = block[high, channel] * float32(units[row, coefficient] > 0)
                if stage.exact:
                    sums[row, low, channel] += sums[row, high, channel]


@kernel
def restore_children(
    stage: LevelState, nodes: np.ndarray, blocks: Blocks, block: np.ndarray, added: np.ndarray
) -> None:
    """Puts what was decoded into the stage. The last two are (8, 3) scratch."""
    children, merges, units, coefficients, outcomes, coded, sums = blocks
    for row in range(len(nodes)):
        node, own = uint64(nodes[row]), coefficients[row]
        count = float32(0)
        for coefficient in range(7):
            count += float32(units[row, coefficient] > 0)
        for channel in range(3):
            if not coded[row, channel]:
                continue
            size = octaves = float32(0)
            for coefficient in range(7):
                if units[row, coefficient]:
                    index, scale = (
                        outcomes[row, channel, SIZE, coefficient],
                        outcomes[row, channel, LOG_SCALE, coefficient],
                    )
                    size += index / merges[row, WEIGHT, coefficient] if stage.exact else index
                    octaves += scale
                    if channel == 0:
                        stage.notes[node, coefficient] = to_byte(8.0 * (scale + 4))
                        stage.notes[node, 7 + coefficient] = to_byte(48.0 * index / (index + 1))
            stage.activity[node, 2 + (channel > 0)] += size / (count + count if channel else count)
            if channel:
                stage.notes[node, 13 + channel] = to_byte(8.0 * (octaves / count + 4))
        if stage.exact:
            for slot in range(8):
                child = children[row, slot]
                if child >= 0:
                    for channel in range(3):
                        stage.sums[child, channel] = sums[row, slot, channel]
                        stage.children[child, channel] = sums[row, slot, channel] / stage.masses[child]
            continue
        busy = stage.activity[node, 2] + stage.activity[node, 3] > 0
        for channel in range(3):
            block[0, channel], added[0, channel] = stage.parents[node, channel], 0
            for coefficient in range(7):
                block[PAIRS[coefficient, 1], channel] = decoded = own[channel, DECODED, coefficient]
                added[PAIRS[coefficient, 1], channel] = decoded - own[channel, PREDICTED, coefficient]
        unlift(block, merges[row])
        if busy:
            unlift(added, merges[row])
        for slot in range(8):
            child = children[row, slot]
            if child >= 0:
                for channel in range(3):
                    stage.children[uint64(child), channel] = block[slot, channel]
                    if busy:
                        stage.residuals[uint64(child), channel] = added[slot, channel]
