"""The colour networks' training rows, recorded from the real closed loop and kept in a ring.

Training is then dense matrix products, with no gather. Most rows lie where there is nothing to code. Those are kept
seldom, and count for more when they are.
"""

from collections import deque
from functools import partial

import numpy as np

from viewpcgc.codec.colour.learned.blocks import DEVIATION, PREDICTED, RESIDUAL, SPAN, TRUE, Blocks
from viewpcgc.codec.colour.learned.frames import TURNED_OCTANTS
from viewpcgc.codec.colour.learned.levels import ColourModel, scale_probabilities
from viewpcgc.codec.colour.learned.lifting import FRACTION, PAIRS
from viewpcgc.codec.colour.learned.rows import GAIN, SCALE, Rows
from viewpcgc.codec.colour.learned.runs import INDEX
from viewpcgc.codec.colour.learned.stage import FINENESS, LevelState
from viewpcgc.codec.colour.spaces import EXACT
from viewpcgc.codec.colour.stream import ColourCoder, compute_colour_step
from viewpcgc.codec.colour.tree import RANKS
from viewpcgc.codec.engines.cpu import run_on_cpu
from viewpcgc.codec.engines.quantised_linear import QuantisedLinear
from viewpcgc.codec.networks.colour import ColourNetwork
from viewpcgc.codec.networks.layer import list_named_layers
from viewpcgc.codec.sparse.morton import to_keys
from viewpcgc.codec.training.data import CROP_SIZE
from viewpcgc.codec.training.data.colours import ColourSource, Crop
from viewpcgc.codec.training.data.references import generate_prediction
from viewpcgc.codec.training.export import build_sigmoid_table

ROWS_PER_CROP = 512
"""A step takes this many of the predictor's rows for each crop that a geometry network would take."""
_RING_ROWS, _FIRST_STEPS, _USES = 300_000, 8, 6
_POOL, _FRESH_SHARE = 4000, 0.2
_EXACT_SHARE, _FINE_SHARE = 0.2, 0.05
# A bit matters more in a small file, so the emphasis follows the step. This one is 1.
_PLAIN_STEP, _EXACT_EMPHASIS = 16 * FINENESS, 0.2
_REFERENCE_QUALITY_OFFSETS = (-2, 20)
_SURE_FROM, _LEAST_WORTH = 2.5, 0.15


class RingBuffer:
    """The latest rows, as named arrays."""

    def __init__(self, capacity: int) -> None:
        self.capacity, self.added = capacity, 0
        self.columns: dict[str, np.ndarray] = {}

    def add(self, **columns: np.ndarray) -> None:
        for name, values in columns.items():
            if name not in self.columns:
                self.columns[name] = np.zeros((self.capacity, *values.shape[1:]), values.dtype)
            self.columns[name][(self.added + np.arange(len(values))) % self.capacity] = values
        self.added += len(values)

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        rows = rng.integers(min(self.added, self.capacity), size=count)
        return {name: values.take(rows, axis=0) for name, values in self.columns.items()}


def quantise_network(network: ColourNetwork) -> ColourModel:
    frozen = ColourNetwork(network.config)
    for (_, source), (_, layer) in zip(list_named_layers(network), list_named_layers(frozen), strict=True):
        weight, bias, scale = source.export_quantised().values()
        layer.frozen = QuantisedLinear(weight, bias, scale, layer.low, layer.high), run_on_cpu
    return ColourModel(frozen, network.head.export_tables(), scale_probabilities(build_sigmoid_table()))


class RowStream:
    """Batches of the predictor's rows and the filter's. It codes crops with the network as it stands, and watches."""

    def __init__(
        self, network: ColourNetwork, source: ColourSource, crops: int, rng: np.random.Generator,
        reference_model: ColourModel | None = None,
    ) -> None:  # fmt: skip
        """reference_model: for an inter network, the intra model that codes the generated reference frames."""
        self.reference_model = reference_model
        self.network, self.source, self.batch, self.rng = network, source, crops * ROWS_PER_CROP, rng
        self.predictions, self.corrections = RingBuffer(_RING_ROWS), RingBuffer(_RING_ROWS // 2)
        self.pool: deque[Crop] = deque(maxlen=_POOL)
        self.wanted, self.emphasis = _FIRST_STEPS * self.batch, 1.0

    def take(self) -> tuple[dict[str, np.ndarray], ...]:
        self.wanted += self.batch // _USES
        if self.predictions.added < self.wanted:
            model = quantise_network(self.network)
            while self.predictions.added < self.wanted + self.batch or not self.corrections.added:
                self._code_crop(model)
        return self.predictions.draw(self.rng, self.batch), self.corrections.draw(self.rng, self.batch // 2)

    def close(self) -> None:
        self.pool.clear()

    def _code_crop(self, model: ColourModel) -> None:
        rng = self.rng
        # Crops are slow to make, so each is used several times, turned and shifted against the octree.
        if not self.pool or rng.random() < max(_FRESH_SHARE, 1 - len(self.pool) / 400):
            self.pool.append(self.source.crop(rng))
            voxels, colours = self.pool[-1]
        else:
            voxels, colours = self.pool[rng.integers(len(self.pool))]
        keys = to_keys((voxels[:, rng.permutation(3)] ^ rng.choice([0, CROP_SIZE - 1], 3)) + rng.integers(16, size=3))
        order, kind = np.argsort(keys), rng.random()
        quality = rng.uniform(70, 100) if kind > 1 - _FINE_SHARE else rng.uniform(3, 70)
        step = EXACT if kind < _EXACT_SHARE else compute_colour_step(quality)
        self.emphasis = step / _PLAIN_STEP or _EXACT_EMPHASIS
        keys, colours, prediction = keys[order], colours[order], None
        if self.reference_model is not None:
            reference_step = step and compute_colour_step(quality + rng.uniform(*_REFERENCE_QUALITY_OFFSETS))
            colours, prediction = generate_prediction(rng, keys, colours, partial(self._code_reference, reference_step))
        ColourCoder(keys, model, prediction=prediction).encode(colours, step, observer=self)

    def _code_reference(self, step: int, keys: np.ndarray, colours: np.ndarray) -> np.ndarray:
        return colours if step == EXACT else ColourCoder(keys, self.reference_model).encode(colours, step)[1]

    def _keep(self, squared_errors: np.ndarray, rows: Rows) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """squared_errors: (R, 3, n), in steps. Returns the rows to keep, and what both networks need of them."""
        worth = np.sqrt((squared_errors / (squared_errors + 0.3)).sum(axis=(1, 2))) + _LEAST_WORTH
        chances = np.minimum(self.emphasis * worth / _SURE_FROM, 1)
        kept = np.flatnonzero(self.rng.random(len(chances)) < chances)
        return kept, {
            "values": rows.values[:, kept].swapaxes(0, 1),
            "context": rows.context[kept],
            "varies": rows.scales[kept, GAIN] != 0,
            "weight": (self.emphasis / chances[kept]).astype(np.float32),
        }

    def on_predicted(self, stage: LevelState, rows: Rows, blocks: Blocks, record: np.ndarray, channels: int) -> None:
        per_unit = np.divide(1, blocks.units, np.zeros_like(blocks.units), where=blocks.units > 0)[:, None]
        errors = blocks.coefficients[:, :, TRUE] - blocks.coefficients[:, :, PREDICTED]
        kept, columns = self._keep((errors * per_unit) ** 2, rows)
        fields, present, told = blocks.coefficients[kept], per_unit[kept] > 0, record[kept]
        per_span = np.divide(1, fields[:, :, SPAN], np.zeros((len(kept), 3, 7), np.float32), where=present)
        outcomes = np.where((blocks.coded[kept, :, None] & present)[:, :, None], blocks.outcomes[kept], 0)
        # The lifting is linear, so that of the identity is its matrix.
        lifted = np.tile(np.eye(8, dtype=np.float32), (len(kept), 1, 1))
        for (low, high), share in zip(PAIRS[::-1], blocks.merges[kept, FRACTION].T[::-1]):
            lifted[:, high] -= lifted[:, low]
            lifted[:, low] += lifted[:, high] * share[:, None]
        self.predictions.add(
            **columns,
            transform=lifted[:, PAIRS[:, 1]].mT * per_span[:, :1] * rows.scales[kept, SCALE, :1, None],
            target=fields[:, :, TRUE] * per_span,
            reach=np.abs(fields[:, :, SPAN]) * per_unit[kept] * (np.arange(3) < channels)[:, None],
            surprise=outcomes[:, :, RESIDUAL],
            deviation=outcomes[:, :, DEVIATION],
            coded=blocks.coded[kept],
            exact=np.full(len(kept), stage.exact),
            any_index=told[..., INDEX].any(axis=2),
            told=told.clip(-6e4, 6e4).astype(np.float16),
        )

    def on_filtered(self, stage: LevelState, nodes: np.ndarray, rows: Rows) -> None:
        ranks = RANKS[stage.masks[nodes, None], TURNED_OCTANTS.argsort(axis=1)[stage.frames[nodes]]]
        children = stage.first[nodes, None] + ranks.clip(0)
        masses = stage.masses[children].astype(np.float32)[:, None]
        errors = stage.sums[children].mT.astype(np.float32) / (FINENESS * masses) - stage.children[children, :3].mT
        per_error = (ranks >= 0)[:, None] * masses / stage.steps[nodes, None, None] ** 2
        kept, columns = self._keep(errors**2 * per_error, rows)
        scales = rows.scales[kept, SCALE, :, None]
        self.corrections.add(**columns, target=errors[kept] / scales, per_error=per_error[kept] * scales**2)
