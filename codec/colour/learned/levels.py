"""The walk from the root's colour to the points'. Encoder, decoder and training run the same steps."""

import threading
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from viewpcgc.codec.colour.learned.blocks import Blocks, restore_children, transform_blocks
from viewpcgc.codec.colour.learned.frames import WAVES, LevelNeighbourhood
from viewpcgc.codec.colour.learned.lifting import index_children
from viewpcgc.codec.colour.learned.reference import (
    ReferenceLevel,
    add_reference_inputs,
    build_reference_levels,
    code_level_header,
    fill_skipped_level,
)
from viewpcgc.codec.colour.learned.rows import GAIN, Rows, gather_rows
from viewpcgc.codec.colour.learned.runs import CHUNK, RECORD, ChunkCoder
from viewpcgc.codec.colour.learned.stage import FINENESS, NOTES, ROOT_WEIGHT, UNSPLIT, LevelState
from viewpcgc.codec.container.contents import FULL_IMPORTANCE
from viewpcgc.codec.entropy.binary import DECODING, BinaryCoder, code_signed, create_models
from viewpcgc.codec.entropy.tables import ONE
from viewpcgc.codec.errors import ModelError
from viewpcgc.codec.models.weights import WeightsFile
from viewpcgc.codec.networks.colour import HEAD_SHAPES, ColourNetwork
from viewpcgc.codec.runtime.jit import float32, kernel
from viewpcgc.codec.runtime.progress import Progress, ignore_progress
from viewpcgc.codec.runtime.threads import map_parallel

_ROOT_UNIT = FINENESS // 4
_LARGEST_HEAD_WEIGHT = 1e3
_REACH = float32(1024)  # No colour is larger, but a damaged stream's may be.
_FULL_STRENGTH = 8
_STRENGTH_PAYS_FROM = 400


@dataclass(frozen=True)
class ColourModel:
    """network: in its integer form. head: `IndexHead.tables`. chances: out of 65536, by logit."""

    network: ColourNetwork
    head: dict[str, np.ndarray]
    probabilities: np.ndarray

    @staticmethod
    def from_weights(weights: WeightsFile, inter: bool = False) -> ColourModel:
        part = "inter" if inter else "colour"
        head = {
            name: weights.get_tensor(f"{part}.head.{name}", shape, np.float32) for name, shape in HEAD_SHAPES.items()
        }
        if not all((np.abs(table) < _LARGEST_HEAD_WEIGHT).all() for table in head.values()):
            raise ModelError(f"{weights.path}: the colour network's head is out of range")
        return ColourModel(
            weights.load_network(part),
            {name: table.copy() for name, table in head.items()},
            scale_probabilities(weights.sigmoid),
        )


def scale_probabilities(sigmoid: np.ndarray) -> np.ndarray:
    return (sigmoid.astype(np.int64) * 65536 // ONE).clip(1, 65535)


class Observer(Protocol):
    """Training's view of the closed loop."""

    def on_predicted(
        self, stage: LevelState, rows: Rows, blocks: Blocks, record: np.ndarray, channels: int
    ) -> None: ...

    def on_filtered(self, stage: LevelState, nodes: np.ndarray, rows: Rows) -> None: ...


class TreeCoder:
    """step: in the colours' units, or 0 for exact colour. channels: 1 where chroma is all zero, or 3."""

    def __init__(
        self, coder: BinaryCoder, model: ColourModel, step: int, channels: int, observer: Observer | None = None
    ) -> None:
        self.coder, self.network, self.channels, self.observer = coder, model.network, channels, observer
        self.exact, self.step, self.encoding = step == 0, float32(step / FINENESS or 1), not coder.state[DECODING]
        layers = [model.head[name][int(self.exact)] for name in ("hidden", "out")]
        self.chunks, self.side_models = (
            ChunkCoder(coder, model.probabilities, layers, channels, self.exact),
            create_models(3),
        )
        self.reference: ReferenceLevel | None = None

    def code(
        self, tree: list[LevelNeighbourhood], colours: np.ndarray | None, importance: np.ndarray | None = None,
        progress: Progress = ignore_progress, reference_means: np.ndarray | None = None,
    ) -> np.ndarray:  # fmt: skip
        """The (N, 3) whole colours as they decode. tree: from the points' parents up.

        importance: (N,) up to FULL_IMPORTANCE, how much each point's squared error counts.
        reference_means: from `describe_points`, if the colours are the residual of an inter prediction.
        """
        truths, importances = _sums_upwards(tree, colours), _sums_upwards(tree, importance)
        references = [] if reference_means is None else build_reference_levels(tree, reference_means)
        count, fineness = tree[-1].masses if tree else np.ones(1, np.int32), 1 if self.exact else FINENESS
        sums = self._code_root(truths.pop() if truths else np.zeros((1, 3), np.int64), int(count[0]))
        parents = np.column_stack([sums / (fineness * count), np.sqrt(count)]).astype(np.float32)
        activity, work = np.ones((1, 2), np.float32), np.cumsum([len(each.masses) for each in tree[::-1]])
        for height, done in zip(range(len(tree) - 1, -1, -1), work):
            level, masses, table, frames, waves = tree[height]
            fanout, steps = np.diff(level.first), np.full(len(masses), self.step)
            if importances:
                steps *= np.sqrt(FULL_IMPORTANCE / (importances.pop() / masses)).astype(np.float32)
            children = parents.repeat(fanout, axis=0)
            np.sqrt(level.child_weights, out=children[:, ROOT_WEIGHT], dtype=np.float32)
            sums = truths.pop() if self.encoding else sums.repeat(fanout, axis=0) if self.exact else sums[:0]
            stage = LevelState(
                table, frames, waves, level.first, level.masks, steps, parents, children, level.child_weights, sums,
                np.zeros((len(children), 3), np.float32), np.zeros((len(masses), 4), np.float32),
                np.zeros((len(masses), NOTES), np.int8), height, self.exact,
            )  # fmt: skip
            stage.activity[:, :2] = activity
            if references:
                self.reference = references.pop()
                true_fineness = fineness if self.encoding else None
                if code_level_header(self.coder, self.side_models[2], stage, self.reference, true_fineness):
                    fill_skipped_level(stage, self.reference)
                    parents = children
                    break
            for wave in range(WAVES):
                self._code_wave(stage, np.flatnonzero(waves == wave))
                progress(float(done - len(masses) * (1 - wave / (WAVES + 1))) / work[-1])
            if not self.exact:
                self._filter(stage)
            if height:
                now = np.where(waves[:, None] == UNSPLIT, stage.activity[:, :2], stage.activity[:, 2:])
                activity = now.repeat(fanout, axis=0)
            parents = children
        if self.exact:
            return sums.astype(np.int32)
        whole = np.empty((len(parents), 3), np.int32)
        _round(parents, whole)
        return whole

    def _code_root(self, sums: np.ndarray, count: int) -> np.ndarray:
        unit, shift = (1, count.bit_length() + 4) if self.exact else (_ROOT_UNIT * count, 7)
        coded = np.zeros((1, 3), np.int64)
        for channel in range(self.channels):
            index = (int(sums[0, channel]) + unit // 2) // unit
            coded[0, channel] = unit * min(
                max(code_signed(*self.coder, self.side_models[0], shift, index), -(2**32)), 2**32
            )
        return coded

    def _gather_rows(self, stage: LevelState, nodes: np.ndarray, filtering: bool) -> Rows:
        rows = gather_rows(stage, nodes, filtering, inter=self.reference is not None)
        if self.reference is not None:
            add_reference_inputs(stage, self.reference, nodes, rows)
        return rows

    def _code_wave(self, stage: LevelState, nodes: np.ndarray) -> None:
        """No two of these nodes are neighbours. Any thread predicts a chunk, and one at a time codes those in line."""
        chunks, turn, lock = _in_chunks(nodes), 0, threading.Lock()
        ready: dict[int, tuple[Rows, Blocks, np.ndarray]] = {}

        def code_ready() -> None:
            nonlocal turn
            while turn in ready:
                rows, blocks, statistics = ready.pop(turn)
                record = np.zeros((len(statistics), 3, 7, RECORD), np.float32) if self.observer else None
                self.chunks.code(blocks, statistics, record)
                restore_children(stage, chunks[turn], blocks, *np.empty((2, 8, 3), np.float32))
                if self.observer and record is not None:
                    self.observer.on_predicted(stage, rows, blocks, record, self.channels)
                turn += 1

        def predict(number: int) -> None:
            rows = self._gather_rows(stage, chunks[number], filtering=False)
            children, statistics = self.network.predict(rows.values, rows.context)
            ready[number] = (
                rows,
                transform_blocks(stage, chunks[number], rows.scales, children, self.encoding),
                statistics,
            )
            if lock.acquire(blocking=False):
                code_ready()
                lock.release()

        map_parallel(predict, range(len(chunks)))
        code_ready()

    def _filter(self, stage: LevelState) -> None:
        """Corrects the children of the nodes that have an index, and of their neighbours."""
        near = np.zeros(len(stage.table) + 1, bool)
        near[stage.table[stage.activity[:, 2] + stage.activity[:, 3] > 0]] = True
        nodes, corrections = np.flatnonzero(near[:-1]), np.zeros((len(stage.children), 3), np.float32)

        def correct(chunk: np.ndarray) -> np.ndarray:
            rows, moments = self._gather_rows(stage, chunk, filtering=True), np.zeros((2, 2))
            outputs, _ = self.network.filter(rows.values, rows.context)
            _spread(stage, chunk, rows.scales, outputs, corrections, moments, np.empty(8, np.int32))
            if self.observer:
                self.observer.on_filtered(stage, chunk, rows)
            return moments

        moments = sum(map_parallel(correct, _in_chunks(nodes)), np.full((2, 2), 1e-9))
        strengths = np.full(2, _FULL_STRENGTH)
        if len(nodes) >= _STRENGTH_PAYS_FROM:
            # Least squares, which spares a cloud that is unlike any that the network has seen.
            best = np.rint(_FULL_STRENGTH * (moments[0] / moments[1] - 1).clip(-1, 1)).astype(int)
            strengths += [code_signed(*self.coder, self.side_models[1], 0, change) for change in best.tolist()]
        factors = strengths.clip(0, 2 * _FULL_STRENGTH)[[0, 1, 1]] / _FULL_STRENGTH
        _add(stage.children, corrections, factors.astype(np.float32))


def _in_chunks(nodes: np.ndarray) -> list[np.ndarray]:
    return np.array_split(nodes, -(-len(nodes) // CHUNK)) if len(nodes) else []


def _sums_upwards(tree: list[LevelNeighbourhood], values: np.ndarray | None) -> list[np.ndarray]:
    """The values, and their sums under each level's nodes. Empty without values."""
    if values is None:
        return []
    sums = [np.asarray(values, np.int64)]
    for each in tree:
        sums.append(np.add.reduceat(sums[-1], each.level.first[:-1]))
    return sums


@kernel
def _spread(
    stage: LevelState, nodes: np.ndarray, scales: np.ndarray, outputs: np.ndarray, corrections: np.ndarray,
    moments: np.ndarray, children: np.ndarray,
) -> None:  # fmt: skip
    """Outputs to corrections. moments: their products with the errors and with themselves, for luma and chroma."""
    for row in range(len(nodes)):
        node = nodes[row]
        index_children(stage.masks[node], stage.frames[node], stage.first[node], children)
        for slot in range(8):
            child = children[slot]
            if child < 0:
                continue
            for channel in range(3):
                corrections[child, channel] = change = float32(outputs[channel, row, slot]) * scales[row, GAIN, channel]
                if len(stage.sums):
                    mass, weighted = stage.masses[child], change / stage.steps[node] ** 2
                    error = stage.sums[child, channel] / FINENESS - mass * stage.children[child, channel]
                    moments[0, min(channel, 1)] += weighted * error
                    moments[1, min(channel, 1)] += weighted * change * mass


@kernel
def _add(children: np.ndarray, corrections: np.ndarray, factors: np.ndarray) -> None:
    for child in range(len(children)):
        for channel in range(3):
            children[child, channel] += corrections[child, channel] * factors[channel]


@kernel
def _round(colours: np.ndarray, whole: np.ndarray) -> None:
    for row in range(len(colours)):
        for channel in range(3):
            whole[row, channel] = np.rint(min(max(colours[row, channel], -_REACH), _REACH) * float32(FINENESS))
