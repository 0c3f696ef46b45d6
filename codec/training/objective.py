"""The rate of latents and the distortion of a synthesis, with gradients. Training and the slow encoder share them."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from viewpcgc.codec.engines.trainable import convolve
from viewpcgc.codec.networks.ground_truth import GroundTruth
from viewpcgc.codec.networks.layer import LOGIT_UNIT
from viewpcgc.codec.networks.qem import OFFSET_UNIT
from viewpcgc.codec.networks.quantiser import PREDICTED, lrm, to_symbols
from viewpcgc.codec.networks.viewpcgc import Synthesis
from viewpcgc.codec.sparse.level import OCTANTS, TAPS
from viewpcgc.codec.sparse.octree import compute_keys

# From each child of a voxel (last axis but one) to each child of each neighbour.
_APART = 2 * TAPS[:, None, None] + OCTANTS[None, :, None] - OCTANTS[None, None, :]
_SQUARED = (_APART**2).sum(-1)
# Balls of these squared radii, and what an empty one adds to the squared distance.
_RADII, _GAINS = (0, 1, 2, 3, 4, 5, 6, 9), (1, 1, 1, 1, 1, 1, 2.5, 4)
# How fast a true voxel's pull fades, for each of OFFSET_KINDS. Off the grid, a voxel stands for points anywhere in it.
_SHARPNESS = (7.0, 1.6)


MIN_SCALE = -63.9
"""Just inside the range of `scale_to_sigma`, where its gradient still passes."""


def scale_to_sigma(scale: Tensor) -> Tensor:
    """The Gaussian's σ, in steps, that a scale output stands for."""
    return 0.6 * torch.exp(scale.clamp(-64, 63) / 32)


def compute_gaussian_bits(distance: Tensor, scale: Tensor, lowest: Tensor) -> Tensor:
    """The cost of a unit bin that lies `distance` from the mean."""
    held = scale.clamp(max=62.9).maximum(lowest)
    width, distance = scale_to_sigma(held) * math.sqrt(2), distance.abs()
    mass = torch.erfc((distance - 0.5) / width) - torch.erfc((distance + 0.5) / width)
    # A scale beyond its range has no other gradient to bring it back.
    return 1 - torch.log2(mass + 2e-6) + 1e-6 * (scale - held) ** 2


@cache
def _lowest_scales(channels: int, device: torch.device) -> Tensor:
    """For rounded symbols, and for noisy ones, where a narrow Gaussian would punish harmless jitter."""
    return torch.tensor([MIN_SCALE] * channels + [-52.0] * channels, dtype=torch.float32, device=device)


class CostedQuantiser:
    """Rounds latents as the codec does, and keeps each call's (N,) bits.

    `noisy` is the usual rate under uniform noise, whose gradient shapes the latents. `real` is what the
    rounded symbols cost, and trains the scales that the files use. While `soft`, the decoder gets the
    noisy latents: a channel that always rounds to zero would never be learned.
    """

    def __init__(self, soft: bool = False) -> None:
        self.soft = soft
        self.noisy: list[Tensor] = []
        self.real: list[Tensor] = []

    def __call__(self, values: Tensor | None, prediction: Tensor, step: Tensor, mask: Tensor | None = None) -> Tensor:
        assert values is not None
        mean, scales = prediction.tensor_split([prediction.shape[1] // PREDICTED], 1)
        distance = (values.float() - mean.float()) / step
        symbols = to_symbols(distance.detach())
        noisy = distance + torch.empty_like(symbols).uniform_(-0.5, 0.5)
        lowest = _lowest_scales(mean.shape[1], mean.device)
        bits = (
            compute_gaussian_bits(torch.cat([symbols, noisy], 1), scales.float(), lowest).view(len(mean), 2, -1).sum(2)
        )
        real, estimate = (bits if mask is None else bits * mask).unbind(1)
        self.real.append(real)
        self.noisy.append(estimate)
        return lrm(noisy if self.soft else distance + (symbols - distance).detach(), mean, step, mask)


@cache
def _kernels(device: torch.device, dtype: torch.dtype) -> tuple[Tensor, Tensor, Tensor]:
    balls = _SQUARED[..., None] <= np.array(_RADII)
    terms = np.concatenate([_APART, np.ones_like(_APART[..., :1])], -1)
    pulls = np.stack([np.exp(-sharp * _SQUARED)[..., None] * terms for sharp in _SHARPNESS], 2)
    ball, pull = (torch.tensor(kernel.reshape(27, 8, 64), dtype=dtype, device=device) for kernel in (balls, pulls))
    return ball, pull, torch.tensor(_GAINS, dtype=dtype, device=device)


class TargetOccupancy:
    """The truth by address, so that any candidate can look itself up."""

    def __init__(self, truth: GroundTruth) -> None:
        self.base = base = truth.levels[0]
        self.masks = [
            mask.new_zeros((len(base) * 8**depth, 8)).index_copy_(0, compute_keys(level, base), mask)
            for depth, (level, mask) in enumerate(zip(truth.levels, truth.masks))
        ]


class Distortion:
    """How far a synthesis is from its target. Results are sums for each base voxel."""

    def __init__(self, synthesis: Synthesis, target: TargetOccupancy) -> None:
        self.synthesis, self.target = synthesis, target
        last, base = synthesis.stages[-1], target.base
        # Errors are measured on the candidates and the true voxels together.
        expected = target.masks[-2].clone().view(-1).index_fill_(0, last.address, True)
        level, address = base, torch.arange(len(base), device=base.device)
        for _ in synthesis.stages[1:]:
            expected = expected.view(len(level), 8, -1)
            level = level.split(expected.any(2))
            expected = expected.flatten(0, 1).index_select(0, level.slots)
        address = compute_keys(level, base)
        self.kernel_map, self.rows = level.kernel_map, torch.searchsorted(address, last.address)
        self.owners = address >> (3 * (len(synthesis.stages) - 1))
        self.truth = target.masks[-1].index_select(0, address).to(synthesis.scores.dtype)

    def _by_base_voxel(self, values: Tensor, owners: Tensor) -> Tensor:
        return values.new_zeros((len(self.target.base), *values.shape[1:])).index_add(0, owners, values)

    def compute_cross_entropy(self) -> Tensor:
        """(base voxels,) bits, over all levels: the paper's Dp."""
        total = []
        for depth, stage in enumerate(self.synthesis.stages):
            truth = self.target.masks[depth].index_select(0, stage.address).float()
            nats = binary_cross_entropy_with_logits(stage.logits.float() / LOGIT_UNIT, truth, reduction="none")
            total.append(self._by_base_voxel(nats.sum(1), stage.address >> (3 * depth)))
        return torch.stack(total).sum(0) / math.log(2)

    def compute_expected_errors(self) -> Tensor:
        """(base voxels, 4), were each voxel output with its score's probability.

        The columns: squared error of the true voxels, their count, squared error of the output, its count.
        """
        truth = self.truth
        ball, _, gains = _kernels(truth.device, truth.dtype)
        logits = torch.full_like(truth, -30).index_copy(0, self.rows, self.synthesis.scores / LOGIT_UNIT)
        all_absent = convolve(-softplus(logits), self.kernel_map, ball).exp()
        missed = (all_absent.view(-1, 8, 8) * gains).sum(2, dtype=torch.float32)
        spurious = ((convolve(truth, self.kernel_map, ball) == 0).view(-1, 8, 8) * gains).sum(2, dtype=torch.float32)
        present, real = logits.float().sigmoid(), truth.float()
        sums = torch.stack([real * missed, real, present * spurious, present], 1).sum(2)
        return self._by_base_voxel(sums, self.owners)

    def compute_offset_error(self, offsets: Tensor) -> Tensor:
        """How far (N, kind, octant, axis) offsets are from those that would cut the Chamfer distance most.

        An output voxel is pulled by the true voxels around it, and by those to which it is the nearest output.
        """
        _, pull, _ = _kernels(self.truth.device, self.truth.dtype)

        def moments(masses: Tensor) -> Tensor:
            return convolve(masses.to(pull.dtype), self.kernel_map, pull).view(-1, 2, 8, 4).float()

        chosen = (self.synthesis.scores.detach() > 0).to(pull.dtype)
        output = torch.zeros_like(self.truth).index_copy_(0, self.rows, chosen)
        sums = moments(self.truth)
        sums /= sums[..., 3:] + 1e-30
        for kind, coverage in enumerate(moments(output)[..., 3].unbind(1)):
            sums[:, kind] += moments(self.truth / (coverage + 1e-30))[:, kind]
        expected, weight = sums[self.rows].split([3, 1], 3)
        error = (offsets.float() / OFFSET_UNIT - (expected / (weight + 1e-6)).clamp(-2, 2)) ** 2
        return (torch.where(chosen[:, None, :, None] > 0, weight * error, 0)).sum() / (chosen.float().sum() + 1)


def compute_point_error(sums: Tensor) -> Tensor:
    """Sums of `expected_errors` to D1's MSE: a smooth maximum of both directions, with a cost for a thick output."""
    missed, real, spurious, present = sums.unbind(-1)
    real, present = real + 1, present + 1
    larger = (((missed / real) ** 4 + (spurious / present) ** 4) / 2 + 1e-12) ** 0.25
    return larger * (1 + 4 * (present / real - 1.15).relu() ** 2 + 4 * (0.9 - present / real).relu() ** 2)


_BITS_TO_ERROR = 0.17
ERROR_FRACTION = 0.7
WEIGHT_RANGES = {8: (0.015, 0.6), 4: (0.15, 4.0), 2: (1.2, 12.0)}


def compute_distortion_weight(quality: Tensor, stride: int) -> Tensor:
    """The weight of Dp for a quality index, in bits a point per unit of MSE."""
    low, high = WEIGHT_RANGES[stride]
    return low * (high / low) ** (quality.float() / 255)


def blend_distortion(cross_entropy: Tensor, errors: Tensor, error_fraction: float) -> Tensor:
    """Dp summed over points: the cross-entropy, scaled to MSE's size, blended with the expected MSE."""
    return (1 - error_fraction) * _BITS_TO_ERROR * cross_entropy + error_fraction * errors[
        ..., 1
    ] * compute_point_error(errors)
