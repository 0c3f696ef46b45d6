"""The colour coder's networks. A row is one node of the colour tree, with what lies around it."""

from functools import cached_property

import numpy as np

from viewpcgc.codec.networks.config import ColourConfig, InterColourConfig
from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module, ModuleList, create_parameter
from viewpcgc.codec.runtime.arrays import Array, from_numpy, get_namespace, to_numpy

PREDICTOR_VALUES, PREDICTOR_CONTEXT = 80, 104
FILTER_VALUES, FILTER_CONTEXT = 96, 120
REFERENCE_VALUES, REFERENCE_CONTEXT = 96, 16
"""What the inter networks' rows have in addition, after the others."""
OUTPUT_UNIT = 48
"""A child's colour comes out in this many parts of the RMS around it."""

# The predictor's statistics. From 0, each channel's seven log scales. Then seven free values for luma's head and seven
# for chroma's; how each coefficient follows the earlier ones; how U follows Y, and V both; and for each channel the
# logit that any of its indices is not zero, given that all of the earlier channels' are.
SHAPES, COUPLINGS, SLOPES, ANY_LOGITS, STATISTICS = 21, 35, 56, 59, 64
OCTAVE, COUPLING_UNIT = 16, 64

HEAD_FEATURES, HEAD_HIDDEN = 12, 16
LOGITS, DECISIONS = 5, 14
"""Each quantiser's logits: one for each of the first decisions, and for the rest a start and a ramp."""
TAIL_RAMP = [max(decision - LOGITS + 2, 0) / (decision + 1) for decision in range(DECISIONS)]
SIGN_LOGIT, HEAD_OUTPUTS = 2 * LOGITS, 2 * LOGITS + 1
HEAD_SHAPES = {"hidden": (2, 3, 7, HEAD_HIDDEN, HEAD_FEATURES + 1), "out": (2, 3, 7, HEAD_OUTPUTS, HEAD_HIDDEN + 1)}
"""The head as it is stored: for lossy or exact colour, each channel and each coefficient, with the bias last."""


class GatedInterpolator(Module):
    """A trunk reads the colours and the context, and gates linear paths from the colours to the node's 8 children."""

    def __init__(self, values: int, context: int, width: int, depth: int, paths: int, inter: bool) -> None:
        self.intra_values, reference_values = values, REFERENCE_VALUES * inter
        self.enter = Layer(3 * values + reference_values + context + REFERENCE_CONTEXT * inter, width, "relu")
        self.mix = ModuleList(Layer(width, width, "relu") for _ in range(depth))
        self.add = ModuleList(Layer(width, width, "residual") for _ in range(depth))
        self.luma_gates = Layer(width, paths, gain=1.5)
        self.chroma_gates = Layer(width, paths, gain=1.5)
        self.paths = Layer(values + reference_values, paths)
        self.children = Layer(paths, 8, gain=0.3)

    def forward(self, values: Array, context: Array) -> tuple[Array, Array]:
        """(3, N, slots) and (N, width) to (3, N, 8) children, and the trunk's features."""
        # Of the inter prediction, the trunk reads luma alone.
        features = self.enter(values[0], *values[1:, :, : self.intra_values], context)
        for mix, add in zip(self.mix, self.add):
            features = add(mix(features), residual=features)
        luma, chroma = self.luma_gates(features), self.chroma_gates(features)
        gates = get_namespace(features.device).concatenate([luma, chroma, chroma])
        paths = self.paths(values.reshape(-1, values.shape[2]), gate=gates)
        return self.children(paths).reshape(3, -1, 8), features


class IndexHead(Module):
    """The probability model of one index, given the trunk's view of it and the node's indices so far.

    This is its training form, in torch. `colour/learned/indices.py` runs it from `tables`.
    """

    own_parameters = ("hidden", "hidden_offset", "out", "out_offset")
    learning_boost = 4

    @cached_property
    def hidden(self) -> Array:
        return create_parameter(2, 3, HEAD_FEATURES, HEAD_HIDDEN)

    @cached_property
    def hidden_offset(self) -> Array:
        return create_parameter(2, 3, 7, HEAD_HIDDEN)

    @cached_property
    def out(self) -> Array:
        return create_parameter(2, 3, HEAD_HIDDEN, HEAD_OUTPUTS)

    @cached_property
    def out_offset(self) -> Array:
        return create_parameter(2, 3, 7, HEAD_OUTPUTS)

    def initialise(self) -> None:
        self.hidden.data.normal_(std=0.2)
        self.out.data.normal_(std=0.05)

    def forward(self, exact: int, channel: int, coefficients: Array, features: Array) -> Array:
        """(N,) and (N, HEAD_FEATURES) to (N, HEAD_OUTPUTS) logits in nats."""
        for weight, offset in ((self.hidden, self.hidden_offset), (self.out, self.out_offset)):
            logits = (
                offset[exact, channel]
                .index_select(0, coefficients)
                .float()
                .addmm(features, weight[exact, channel].float())
            )
            features = logits.relu()
        return logits

    def load_tables(self, tables: dict[str, np.ndarray]) -> None:
        """The inverse of `tables`."""
        for name, table in tables.items():
            for key, values in ((name, table.mT[:, :, 0, :-1]), (f"{name}_offset", table.mT[:, :, :, -1])):
                parameter = getattr(self, key)
                parameter.data.copy_(from_numpy(values, parameter.device))

    def export_tables(self) -> dict[str, np.ndarray]:
        tables = {}
        for name in HEAD_SHAPES:
            weight, offset = (to_numpy(getattr(self, key).float()) for key in (name, f"{name}_offset"))
            tables[name] = np.concatenate([weight[:, :, None].repeat(7, 2), offset[..., None, :]], 3).mT.copy()
        return tables


class ColourNetwork(Module):
    def __init__(self, config: ColourConfig) -> None:
        self.config, inter = config, isinstance(config, InterColourConfig)
        self.predictor = GatedInterpolator(
            PREDICTOR_VALUES, PREDICTOR_CONTEXT, config.width, config.depth, config.paths, inter
        )
        self.statistics = Layer(config.width, STATISTICS, gain=0.2)
        self.filter = GatedInterpolator(
            FILTER_VALUES, FILTER_CONTEXT, config.filter_width, config.filter_depth, config.filter_paths, inter
        )
        self.head = IndexHead()

    def predict(self, values: Array, context: Array) -> tuple[Array, Array]:
        children, features = self.predictor(values, context)
        return children, self.statistics(features)
