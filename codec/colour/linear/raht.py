"""The region-adaptive hierarchical transform (RAHT) over a whole octree, predicted from level to level."""

from functools import partial
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.colour.linear.block import (
    BLOCK_COLUMNS,
    CONTEXTS,
    NEIGHBOURHOOD,
    PREDICTED,
    SUM,
    WEIGHT,
    code_block,
    lift,
)
from viewpcgc.codec.colour.linear.prediction import (
    CENTRE,
    FEATURES,
    create_initial_weights,
    fit_weights,
    gather_features,
)
from viewpcgc.codec.colour.spaces import EXACT
from viewpcgc.codec.colour.tree import Level, build_levels, build_sibling_table, find_neighbours
from viewpcgc.codec.entropy import binary
from viewpcgc.codec.entropy.binary import BinaryCoder, code_signed
from viewpcgc.codec.runtime.jit import kernel
from viewpcgc.codec.runtime.threads import run_concurrently

BYTES_PER_POINT = 64  # Room in the encoder's buffer. 16-bit noise takes 7.
MIN_FIT_NODES, FIT_NODES, FIT_RUN = 32, 4096, 128
ROW_COLUMNS = 2 + 3 * FEATURES
ROOT_ACTIVITY = 1024
HALVED_FROM = 1 << 15
"""From this many branching nodes, two halves of a level are coded at once. The second's bytes run backwards."""
# How much each of the 27 neighbours' activity counts: a face more than an edge or a corner.
_SAY = np.array([4, 4, 2, 1])[abs(np.indices((3, 3, 3)) - 1).sum(axis=0).ravel()]


class Nodes(NamedTuple):
    values: np.ndarray  # (N, 3)
    activity: np.ndarray  # (N, 3): the size of the last residuals coded in or above a node, in 1/64 steps.


class LinearLevelState(NamedTuple):
    """What is needed to code one level's children."""

    table: np.ndarray
    parents: Nodes
    children: Nodes
    truth: np.ndarray  # The children's true values. A decoder has one row of zeros.
    step: int
    first_known: int = 0


class Scratch(NamedTuple):
    groups: np.ndarray
    neighbours: np.ndarray
    around: np.ndarray
    features: np.ndarray
    block: np.ndarray
    merges: np.ndarray
    history: np.ndarray


def encode_values(keys: np.ndarray, values: np.ndarray, step: int) -> tuple[bytes, np.ndarray]:
    """The stream, and the values that it decodes to.

    `values` is (N, 3) int32, of at most 17 bits and a sign. `step` is in their units, or EXACT.
    """
    levels, truths, scratch = build_levels(keys), [values], _scratch()
    for level in levels:
        truths.append(np.empty((len(level.masks), 3), np.int32))
        _merge_level(level, truths[-2], truths[-1], scratch.block, scratch.merges)
    directions = _directions(levels)
    coders = [binary.start_encoding(BYTES_PER_POINT * len(keys) + 4096) for _ in directions]
    decoded = _code_tree(coders, levels, truths, step)
    return b"".join(binary.finish_encoding(coder)[::direction] for coder, direction in zip(coders, directions)), decoded


def decode_values(keys: np.ndarray, data: bytes, step: int) -> np.ndarray:
    levels = build_levels(keys)
    coders = [binary.start_decoding(data[::direction]) for direction in _directions(levels)]
    values = _code_tree(coders, levels, [np.zeros((1, 3), np.int32)] * (len(levels) + 1), step)
    binary.finish_decoding(*coders)
    return values


def _directions(levels: list[Level]) -> tuple[int, ...]:
    return (1, -1) if any(len(_branching(level)) >= HALVED_FROM for level in levels) else (1,)


def _branching(level: Level) -> np.ndarray:
    return np.flatnonzero(level.masks & (level.masks - 1))


def _code_tree(coders: list[BinaryCoder], levels: list[Level], truths: list[np.ndarray], step: int) -> np.ndarray:
    coder = coders[0]
    models, side_models, weights = binary.create_models(CONTEXTS), binary.create_models(3), create_initial_weights()
    root = [code_signed(*coder, side_models[0], 10, int(value)) for value in truths.pop()[0]]
    parents = Nodes(np.array([root]).astype(np.int32), np.full((1, 3), ROOT_ACTIVITY, np.int32))
    while levels:
        level = levels.pop()
        fanout = np.diff(level.first)
        children = Nodes(*(np.repeat(array, fanout, axis=0) for array in parents))
        stage = LinearLevelState(build_sibling_table(level.keys), parents, children, truths.pop(), step)
        branching = _branching(level)
        if len(branching) >= MIN_FIT_NODES and len(level.keys):
            fitted = weights if coder.state[binary.DECODING] else _rehearse(models, level, stage, branching, weights)
            weights = _code_weights(coder, side_models, weights, fitted)
        if len(branching) < HALVED_FROM:
            _code_nodes(coder, models, level, stage, branching, weights)
        else:
            early, late = np.array_split(branching, 2)
            # Neither half may see what the other writes.
            apart = _with_own_activity(stage)._replace(first_known=int(late[0]))
            run_concurrently(
                partial(_code_nodes, coder, models, level, stage, early, weights),
                partial(_code_nodes, coders[1], models.copy(), level, apart, late, weights),
            )
        parents = children
    return parents.values


def _code_nodes(
    coder: BinaryCoder,
    models: np.ndarray,
    level: Level,
    stage: LinearLevelState,
    nodes: np.ndarray,
    weights: np.ndarray,
) -> None:
    _code_level(*coder, models, level, stage, nodes, weights, _scratch(), np.empty((0, ROW_COLUMNS), np.int32))


def _with_own_activity(stage: LinearLevelState) -> LinearLevelState:
    return stage._replace(parents=Nodes(stage.parents.values, stage.parents.activity.copy()))


def _rehearse(
    models: np.ndarray, level: Level, stage: LinearLevelState, nodes: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Weights fitted on a trial coding of some runs of nodes, for the features that a decoder has."""
    every = -(-len(nodes) // FIT_NODES)
    sample = nodes[np.arange(len(nodes)) // FIT_RUN % every == 0]
    rows = np.empty(((level.first[sample + 1] - level.first[sample]).sum(), ROW_COLUMNS), np.int32)
    # What this leaves in `children` is overwritten before the real pass reads it.
    trial = _with_own_activity(stage)
    _code_level(*binary.start_encoding(0), models.copy(), level, trial, sample, weights, _scratch(), rows)
    return fit_weights(level, rows, stage.truth, weights, 1 / every, max(stage.step, 1))


def _code_weights(coder: BinaryCoder, models: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    weights = old.copy()
    for row, change in zip(weights, new - old):
        if code_signed(*coder, models[1], 0, int(change.any())):
            row += [code_signed(*coder, models[2], 2, int(value)) for value in change]
    return weights


def _scratch() -> Scratch:
    shapes = ((8,), (27,), (28, 4), (FEATURES, 3), (8, BLOCK_COLUMNS), (7, 3), (4, 3))
    scratch = Scratch(*(np.zeros(shape, np.int64) for shape in shapes))
    scratch.neighbours.fill(-1)
    return scratch


@kernel
def _merge_level(
    level: Level, children: np.ndarray, parents: np.ndarray, block: np.ndarray, merges: np.ndarray
) -> None:
    for node in range(len(parents)):
        child = level.first[node]
        if level.first[node + 1] == child + 1:
            for channel in range(3):
                parents[node, channel] = children[child, channel]
            continue
        for slot in range(8):
            present = (level.masks[node] >> slot) & 1
            row = min(child, len(children) - 1)
            for channel in range(3):
                block[slot, channel] = children[row, channel] * present
            block[slot, WEIGHT] = level.child_weights[row] * present
            child += present
        lift(block, merges)
        for channel in range(3):
            parents[node, channel] = block[0, channel]


@kernel
def _look_around(parents: Nodes, node: int, neighbours: np.ndarray, around: np.ndarray, history: np.ndarray) -> None:
    """Fill `around` for the prediction, and the neighbours' mean activity for the entropy coder."""
    values, activity = parents
    a, b, c = values[node, 0], values[node, 1], values[node, 2]
    around[27, 0], around[27, 1], around[27, 2] = a, b, c
    busy_a, busy_b, busy_c, total = 0, 0, 0, 0
    for place in range(27):
        present = neighbours[place] >= 0
        other = neighbours[place] if present else node
        around[place, 0], around[place, 1] = values[other, 0] - a, values[other, 1] - b
        around[place, 2], around[place, 3] = values[other, 2] - c, present
        # A neighbour that is coded already has this level's activity, and the others the last level's.
        say = present * _SAY[place] * (4 if other < node else 1)
        busy_a, busy_b = busy_a + say * activity[other, 0], busy_b + say * activity[other, 1]
        busy_c, total = busy_c + say * activity[other, 2], total + say
    history[NEIGHBOURHOOD, 0], history[NEIGHBOURHOOD, 1], history[NEIGHBOURHOOD, 2] = (
        busy_a // total,
        busy_b // total,
        busy_c // total,
    )


@kernel
def _code_level(
    state: np.ndarray,
    stream: np.ndarray,
    models: np.ndarray,
    level: Level,
    stage: LinearLevelState,
    nodes: np.ndarray,
    weights: np.ndarray,
    scratch: Scratch,
    rows: np.ndarray,
) -> None:
    """Code the children of `nodes`. If `rows` has room, record their features in it."""
    table, parents, children, truth, step, first_known = stage
    groups, neighbours, around, features, block, merges, history = scratch
    row = 0
    for node in nodes:
        if len(level.keys):
            find_neighbours(table, level.keys[node], groups, neighbours)
        neighbours[CENTRE] = node
        _look_around(parents, node, neighbours, around, history)
        child = level.first[node]
        for slot in range(8):
            for column in range(BLOCK_COLUMNS):
                block[slot, column] = 0
            if (level.masks[node] >> slot) & 1:
                gather_features(level, slot, neighbours, around, children.values, first_known, features)
                for channel in range(3):
                    block[slot, channel] = truth[min(child, len(truth) - 1), channel]
                    total = 0
                    for feature in range(FEATURES):
                        total += weights[channel, feature] * features[feature, channel]
                    block[slot, PREDICTED + channel] = total
                block[slot, WEIGHT] = level.child_weights[child]
                if row < len(rows):
                    rows[row, 0], rows[row, 1] = node, child
                    for column in range(3 * FEATURES):
                        rows[row, 2 + column] = features[column // 3, column % 3]
                    row += 1
                child += 1
        lift(block, merges)
        for channel in range(3):
            block[0, channel] = parents.values[node, channel]
        coded = code_block(state, stream, models, step, block, merges, history)
        for channel in range(3):
            parents.activity[node, channel] = (2 * history[SUM, channel] + history[NEIGHBOURHOOD, channel]) // (
                2 * coded + 1
            )
        child = level.first[node]
        for slot in range(8):
            if (level.masks[node] >> slot) & 1:
                for channel in range(3):
                    children.values[child, channel] = block[slot, channel]
                    # The orthonormal transform's coefficients halve from one level to the next.
                    children.activity[child, channel] = parents.activity[node, channel] >> (step != EXACT)
                child += 1
