"""Q, with the Latent Recovery Module (LRM): how latents pass through a network, with or without a file."""

from typing import Protocol

from viewpcgc.codec.engines.quantised_linear import MAX_ACTIVATION
from viewpcgc.codec.networks.layer import UNIT
from viewpcgc.codec.runtime.arrays import Array, Device, astype, get_namespace, round_straight_through

MAX_SYMBOL = 31
PREDICTED = 3
"""An entropy model gives three numbers a latent: its mean, its scale, and the scale that training's noise sees."""


class Quantiser(Protocol):
    def __call__(self, values: Array | None, prediction: Array, step: Array, mask: Array | None = None) -> Array:
        """Codes or costs (N, C) latents, and returns them as the decoder has them.

        values: None when decoding. prediction: (N, PREDICTED × C). step: (N or 1, 1) multiples of 1/16.
        mask: (N, 1), the rows to code; the others come back as zeros.
        """


def get_hyper_step(device: Device) -> Array:
    """The fixed step of the view's latents and of all hyperpriors."""
    xp = get_namespace(device)
    return xp.full((1, 1), UNIT, dtype=xp.float32, device=device)


def to_symbols(distance: Array) -> Array:
    """Q: distances from the mean, in steps, to whole numbers."""
    return distance.round().clip(-MAX_SYMBOL, MAX_SYMBOL)


def lrm(symbols: Array, mean: Array, step: Array, mask: Array | None) -> Array:
    """Symbols back to latents. Each value is a small multiple of 1/16, so float32 is exact."""
    latents = round_straight_through(
        (astype(mean, "float32") + astype(symbols, "float32") * step).clip(-MAX_ACTIVATION, MAX_ACTIVATION)
    )
    return astype(latents if mask is None else latents * mask, mean.dtype)
