"""The view branch: RFD and RFU with local attention, and the view's hyperprior.

The image is depth and silhouette. It is coded given the same render of the base coordinates, which both sides have.
Images run on the sparse layers too, one row a block of pixels, so that they are as exact as the rest.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from viewpcgc.codec.networks.blocks import Block
from viewpcgc.codec.networks.layer import UNIT, Layer
from viewpcgc.codec.networks.module import Module
from viewpcgc.codec.networks.quantiser import PREDICTED, Quantiser, get_hyper_step
from viewpcgc.codec.runtime.arrays import Array, Device, astype, from_numpy, get_namespace, pad_columns, take_rows
from viewpcgc.codec.sparse.kernel_map import KernelMap
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.projection import FAR, VOXEL, Projection

VIEW_WIDTH = 40
"""What a voxel takes from the view: its pixel's features, the view's hyperprior, and where it lies to the depth."""
DEPTH_STEP = VOXEL // 8
SILHOUETTE = 32
_WIDTH, _LATENTS, _BLOCK = 32, 8, 4


@cache
def _grid(side: int, device: Device) -> KernelMap:
    rows = np.pad(np.arange(side * side, dtype=np.int32).reshape(side, side), 1, constant_values=side * side)
    table = from_numpy(np.ascontiguousarray(sliding_window_view(rows, (3, 3)).reshape(-1, 9)), device)
    return KernelMap(table, table)


def _fold(rows: Array, side: int, factor: int) -> Array:
    """side² rows to (side / factor)² rows, each holding a square of them."""
    blocks = side // factor
    return rows.reshape(blocks, factor, blocks, -1).swapaxes(1, 2).reshape(blocks * blocks, -1)


def _unfold(rows: Array, side: int, factor: int) -> Array:
    """The inverse of `_fold`, back to side² rows."""
    blocks = side // factor
    return rows.reshape(blocks, blocks, factor, -1).swapaxes(1, 2).reshape(side * side, -1)


def _steps(depths: Array, step: int = DEPTH_STEP) -> Array:
    """step is a power of two."""
    return (depths >> (step.bit_length() - 1)).clip(-127, 127)


def compute_view_residual(captured: Array, reference: Array) -> Array:
    """(pixels, 2): what the captured depths add to the reference's, and their silhouette."""
    inside = (captured < FAR) & (reference < FAR)
    channels = [_steps(captured - reference) * inside, SILHOUETTE * astype(inside, "int32")]
    return get_namespace(inside.device).stack(channels, 2).reshape(-1, 2)


class LocalAttention(Module):
    """A residual block, weighted by a mask from each block's 3×3 neighbourhood."""

    def __init__(self) -> None:
        self.block = Block(_WIDTH, _WIDTH, 2 * _WIDTH, taps=9)
        self.mask = Layer(_WIDTH, _WIDTH, "gate", taps=9)

    def forward(self, features: Array, side: int) -> Array:
        grid = _grid(side, features.device)
        return self.mask(features, kernel_map=grid, gate=self.block(features, grid))


class RFD(Module):
    """Residual feature downsampling, from side² rows to latents on a grid of half the side."""

    def __init__(self, inputs: int) -> None:
        self.enter = Layer(inputs, _WIDTH)
        self.attention = LocalAttention()
        self.down = Layer(4 * _WIDTH, _LATENTS)

    def forward(self, side: int, *sources: Array) -> Array:
        return self.down(_fold(self.attention(self.enter(*sources), side), side, 2))


class RFU(Module):
    """Residual feature upsampling, from latents back to side² rows."""

    def __init__(self) -> None:
        self.up = Layer(_LATENTS + _WIDTH, 4 * _WIDTH)
        self.merge = Layer(2 * _WIDTH, _WIDTH)
        self.attention = LocalAttention()

    def forward(self, side: int, latents: Array, prior: Array, context: Array) -> Array:
        return self.attention(self.merge(_unfold(self.up(latents, prior), side, 2), context), side)


@dataclass(frozen=True)
class DecodedView:
    """residual: (pixels, 2) as `compute_view_residual`. features: (blocks, 32)."""

    frame: Projection
    reference: Array
    residual: Array
    features: Array

    @cached_property
    def depths(self) -> Array:
        change, silhouette = astype(self.residual, "int32").T.reshape(2, *self.reference.shape)
        inside = (self.reference < FAR) & (silhouette > SILHOUETTE // 2)
        return get_namespace(inside.device).where(inside, self.reference + DEPTH_STEP * change, FAR)

    def sample(self, level: VoxelLevel, stride: int) -> Array:
        """(N, VIEW_WIDTH). Voxels far behind the surface that the camera sees take no features."""
        row, column, depth = self.frame.locate(level, stride)
        side, xp = self.frame.resolution, get_namespace(level.device)
        seen = take_rows(self.depths.reshape(-1), row * side + column)
        behind, inside = (depth - seen) * (seen < FAR), astype(seen < FAR, "int32")
        blocks = (row >> 2) * (side // _BLOCK) + (column >> 2)
        features = take_rows(self.features, blocks) * (behind < 16 * VOXEL)[:, None]
        within_block = [8 * (line & (_BLOCK - 1)) for line in (row, column)]
        position = xp.stack([_steps(behind), _steps(behind, VOXEL), UNIT * inside, *within_block], 1)
        return xp.concat([features, pad_columns(astype(position, features.dtype), 8)], 1)


class ViewCodec(Module):
    def __init__(self, settings: int) -> None:
        pixels = 2 * _BLOCK**2
        self.context = Layer(pixels + settings, _WIDTH)
        self.surroundings = Block(_WIDTH, _WIDTH, 2 * _WIDTH, taps=9)
        self.pool = Layer(4 * _WIDTH, _WIDTH, "relu")
        self.rfd = RFD(pixels + _WIDTH)
        self.henc = Layer(4 * _LATENTS, _LATENTS)
        self.hyper_prior = Layer(4 * _WIDTH, PREDICTED * _LATENTS, gain=0.2)
        self.hdec = Layer(_LATENTS + 4 * _WIDTH, 4 * _WIDTH, "relu")
        self.epm = Layer(_WIDTH, PREDICTED * _LATENTS, gain=0.2)
        self.rfu = RFU()
        self.image = Layer(_WIDTH, pixels, gain=0.3)
        self.share = Layer(2 * _WIDTH, _WIDTH)

    def forward(
        self, frame: Projection, reference: Array, settings: Array, captured: Array | None, quantise: Quantiser
    ) -> DecodedView:
        """reference: the base coordinates' render. settings: one row a block. captured: None when decoding."""
        pixels, side = frame.resolution, frame.resolution // _BLOCK
        step, xp = get_hyper_step(reference.device), get_namespace(reference.device)
        depths = _fold(reference, pixels, _BLOCK)
        inside = depths < FAR
        relief = _steps(depths - xp.amin(depths, axis=1, keepdims=True), 4 * DEPTH_STEP) * inside
        known = self.context.as_input(xp.concat([relief, UNIT * astype(inside, "int32")], 1))
        context = self.surroundings(self.context(known, settings), _grid(side, known.device))
        pooled = _fold(self.pool(_fold(context, side, 2)), side // 2, 2)
        latents = hyper = None
        if captured is not None:
            image = self.context.as_input(_fold(compute_view_residual(captured, reference), pixels, _BLOCK))
            latents = self.rfd(side, image, context)
            hyper = self.henc(_fold(latents, side // 2, 2))
        hyper = quantise(hyper, self.hyper_prior(pooled), step)
        prior = _unfold(self.hdec(hyper, pooled), side // 2, 2)
        features = self.rfu(side, quantise(latents, self.epm(prior), step), prior, context)
        shared = self.share(features, _unfold(xp.tile(prior, (1, 4)), side, 2))
        return DecodedView(frame, reference, _unfold(self.image(features), pixels, _BLOCK), shared)
