"""The one layer that every network is written on. It has a training form and an integer form.

Activations are whole numbers within ±127 in both forms, and UNIT of them stand for 1. Training rounds
and clamps as the integer form does, so export needs no calibration.
"""

from functools import cached_property
from typing import Literal

import numpy as np

from viewpcgc.codec.engines.quantised_linear import GATE_OPEN, MAX_ACTIVATION, MAX_WEIGHT, Engine, QuantisedLinear
from viewpcgc.codec.networks.module import Module, create_parameter
from viewpcgc.codec.runtime.arrays import Array, astype, from_numpy, round_straight_through, to_numpy
from viewpcgc.codec.sparse.kernel_map import KernelMap

UNIT = 16
LOGIT_UNIT = 8

Kind = Literal["linear", "relu", "gate", "damper", "residual", "logit"]
_RANGES = {
    "linear": (-MAX_ACTIVATION, MAX_ACTIVATION),
    "relu": (0, MAX_ACTIVATION),
    "gate": (0, GATE_OPEN),
    "damper": (GATE_OPEN // 2, GATE_OPEN),
    "residual": (-2 * MAX_ACTIVATION, 2 * MAX_ACTIVATION),
    "logit": (-2 * MAX_ACTIVATION, 2 * MAX_ACTIVATION),
}
_INITIAL_GAINS = {"linear": 1.0, "relu": 1.3, "gate": 0.2, "damper": 0.1, "residual": 0.3, "logit": 0.2}


class Layer(Module):
    """A linear map or, with taps, a sparse convolution.

    A gate is a hard sigmoid that multiplies `gate`; a damper is one that cannot shut, which on the latents'
    only path would be for good. Logits are not clamped in training, so that a
    confident mistake keeps its gradient.
    """

    own_parameters = ("weight", "bias")

    def __init__(self, inputs: int, outputs: int, kind: Kind = "linear", taps: int = 1, gain: float = 1) -> None:
        self.kind, self.shape = kind, (taps, inputs, outputs)
        self.low, self.high = _RANGES[kind]
        self.spread = gain * _INITIAL_GAINS[kind] / (inputs * taps) ** 0.5
        self.frozen: tuple[QuantisedLinear, Engine] | None = None

    @cached_property
    def weight(self) -> Array:
        return create_parameter(*(self.shape[1:] if self.shape[0] == 1 else self.shape))

    @cached_property
    def bias(self) -> Array:
        return create_parameter(self.shape[2])

    def initialise(self) -> None:
        self.weight.data.normal_(std=self.spread)
        self.bias.data.fill_({"gate": 0.75, "damper": 0.85}.get(self.kind, 0) * GATE_OPEN)

    def forward(
        self,
        *sources: Array,
        kernel_map: KernelMap | None = None,
        gate: Array | None = None,
        residual: Array | None = None,
    ) -> Array:
        """The sources, each (N, width), are concatenated by columns."""
        if self.frozen is not None:
            linear, engine = self.frozen
            return engine(linear, sources, kernel_map, gate, residual)
        from viewpcgc.codec.engines.trainable import apply_affine, hardtanh

        value = apply_affine(sources, kernel_map, self.weight, self.bias)
        if (residual is None and self.kind != "logit") or gate is not None:
            value = hardtanh(value, self.low, self.high)
        if gate is not None:
            value = value * gate / GATE_OPEN
        if residual is not None:
            value = (
                value + residual
                if self.kind == "logit"
                else hardtanh(value + residual, -MAX_ACTIVATION, MAX_ACTIVATION)
            )
        return value if self.kind == "logit" else round_straight_through(value)

    def as_input(self, values: Array) -> Array:
        """Whole numbers in the type that this layer's present form takes."""
        return astype(values, self.weight.dtype if self.frozen is None else "int8")

    def export_quantised(self) -> dict[str, np.ndarray]:
        """The training form's weights as a `QuantisedLinear` has them."""
        weight, bias = to_numpy(self.weight.float()).reshape(self.shape), to_numpy(self.bias.float())
        # The bias sets a floor, so that it stays far below 2**24.
        scale = np.maximum(np.abs(weight).max((0, 1)) / MAX_WEIGHT, (np.abs(bias) + 1) / 2**20)
        with np.errstate(invalid="ignore"):  # `is_exact` refuses weights that have diverged.
            whole = np.rint(weight / scale).astype(np.int8), np.rint(bias / scale).astype(np.int32)
        return {"weight": whole[0], "bias": whole[1], "scale": scale}

    def load_quantised(self, linear: QuantisedLinear) -> None:
        """Gives the training form these weights."""
        self.weight.data.copy_(from_numpy(linear.weight * linear.scale, self.weight.device).view(self.weight.shape))
        self.bias.data.copy_(from_numpy(linear.bias.astype(np.float32) * linear.scale, self.bias.device))


def list_named_layers(network: Module) -> list[tuple[str, Layer]]:
    return [(name, module) for name, module in network.named_modules() if isinstance(module, Layer)]


def copy_dequantised_weights(network: Module, frozen: Module) -> None:
    """Gives a network in its training form the weights of one in its integer form, in the layers that both have."""
    sources = dict(list_named_layers(frozen))
    for name, layer in list_named_layers(network):
        if name in sources and (source := sources[name].frozen):
            layer.load_quantised(source[0])
