"""AE and AD: latents to and from a stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from viewpcgc.codec.entropy.stream import SymbolStream
from viewpcgc.codec.entropy.tables import SCALE_CLASSES
from viewpcgc.codec.networks.quantiser import MAX_SYMBOL, PREDICTED, lrm, to_symbols
from viewpcgc.codec.runtime.arrays import Array, from_numpy, scatter_rows, to_numpy


class LatentCoder:
    """A `Quantiser` that writes or reads. Symbols of one scale go together, in one call to the range coder.

    It works on the host, where the range coder is.
    """

    def __init__(self, stream: SymbolStream | None, gaussians: Sequence[Any], dead_zone: float = 0) -> None:
        """Without a stream, every latent is its predicted mean.

        dead_zone: in steps, how far the encoder draws each latent towards its mean before rounding.
        """
        self.stream, self.gaussians, self.dead_zone = stream, gaussians, dead_zone

    def __call__(self, values: Array | None, prediction: Array, step: Array, mask: Array | None = None) -> Array:
        count, width, steps = len(prediction), prediction.shape[1] // PREDICTED, to_numpy(step)
        rows = np.arange(count) if mask is None else np.flatnonzero(to_numpy(mask))
        chosen = to_numpy(prediction).take(rows, 0)
        mean, scale = chosen[:, :width], chosen[:, width : 2 * width]
        classes = ((scale.clip(-SCALE_CLASSES, SCALE_CLASSES - 1) + SCALE_CLASSES) >> 1).ravel()
        order, written = np.argsort(classes, kind="stable"), None
        if values is not None:
            distance = (to_numpy(values).take(rows, 0).astype(np.float32) - mean) / steps
            symbols = to_symbols(distance - distance.clip(-self.dead_zone, self.dead_zone))
            written = symbols.astype(np.int32).ravel()[order] + MAX_SYMBOL
        coded, start = np.full(len(classes), MAX_SYMBOL, np.int8), 0
        for gaussian, size in zip(self.gaussians, np.bincount(classes).tolist()):
            if size and self.stream is not None:
                span = slice(start, start := start + size)
                coded[order[span]] = self.stream.code_symbols(
                    None if written is None else written[span], size, gaussian
                )
        latents = lrm((coded - MAX_SYMBOL).reshape(mean.shape), mean, steps, None)
        return from_numpy(scatter_rows(latents, rows, count), prediction.device)
