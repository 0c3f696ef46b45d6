"""Muon on the layers' matrices and Adam on the rest, on flat buffers, so that a step is a few large operations."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from viewpcgc.codec.engines.trainable import select_float_type
from viewpcgc.codec.networks.layer import UNIT
from viewpcgc.codec.networks.module import Module

_MOMENTUM, _VARIANCE, _DECAY = 0.93, 0.99, 0.08
_NARROW = 24
"""Layers with no more outputs than this take Adam: Muon moves all outputs alike, which kills quiet latents."""


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps on a batch of wide matrices. Zero padding stays zero."""
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(select_float_type(matrices.device))
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Optimiser:
    """Keeps float32 master weights, and turns the network's parameters into views of one working buffer."""

    def __init__(self, network: Module, device: torch.device) -> None:
        named = list(network.named_parameters())
        self.parameters = [parameter for _, parameter in named]
        self.biases = [parameter for name, parameter in named if name.endswith("bias")]
        self.master = torch.cat([parameter.detach().flatten() for parameter in self.parameters]).to(device)
        self.working = self.master.to(select_float_type(device), copy=True)
        self.momentum, self.variance, self.steps = (
            torch.zeros_like(self.master),
            torch.zeros_like(self.master),
            0,
        )
        size, start = len(self.master), 0
        gain, self.is_matrix = torch.ones(size), torch.zeros(size, dtype=torch.bool)
        buckets = defaultdict(list)
        for name, parameter in named:
            span = slice(start, start := start + parameter.numel())
            if name.endswith("weight") and parameter.dim() == 2 and parameter.shape[1] <= _NARROW:
                gain[span] = min(1, 8 / len(parameter) ** 0.5)
            elif name.endswith("weight"):
                indices = torch.arange(span.start, span.stop).view(-1, parameter.shape[-1])
                # With no normalisation, a wide layer needs smaller steps to keep its outputs within int8.
                fan_in = len(indices)
                indices = indices if len(indices) <= indices.shape[1] else indices.t()
                rows, columns = indices.shape
                # A GPU is faster with few, padded batches, and a CPU without the padding.
                if device.type == "cuda":
                    shape = max(64, 1 << (rows - 1).bit_length()), max(256, 1 << (columns - 1).bit_length())
                else:
                    shape = rows, columns
                buckets[shape].append(
                    nn.functional.pad(indices, (0, shape[1] - columns, 0, shape[0] - rows), value=size)
                )
                gain[span], self.is_matrix[span] = min(0.2, 2.3 / fan_in**0.5) * columns**0.5, True
            elif name.endswith("bias"):
                gain[span] = 2 * UNIT
            gain[span] *= getattr(getattr(network, name.partition(".")[0]), "learning_boost", 1)
            parameter.data = self.working[span].view(parameter.shape)
        self.buckets = [torch.stack(bucket).to(device) for bucket in buckets.values()]
        indices = torch.cat([bucket.flatten() for bucket in self.buckets])
        self.origin = indices.new_zeros(size + 1).scatter_(0, indices, torch.arange(len(indices), device=device))[:size]
        self.gain, self.is_matrix = gain.to(device), self.is_matrix.to(device)
        self.zeros = [torch.zeros_like(parameter).flatten() for parameter in self.parameters]
        self.typical_norm = torch.tensor(1e4, device=device)

    def step(self, rate: float) -> None:
        parts = [zero if p.grad is None else p.grad.reshape(-1) for p, zero in zip(self.parameters, self.zeros)]
        gradient = torch.cat(parts).float().nan_to_num_(0, 0, 0)
        for parameter in self.parameters:
            parameter.grad = None
        # One odd scene must not fill the momentum.
        norm = gradient.norm() + 1e-12
        allowed = torch.minimum(norm, 2 * self.typical_norm)
        gradient *= allowed / norm
        self.typical_norm = allowed if self.steps == 0 else self.typical_norm.lerp(allowed, 0.05)
        self.steps += 1
        # Summing the biases' gradients is a sixth of a step's time, and they need few updates.
        for bias in self.biases:
            bias.requires_grad_(self.steps % 4 == 0)
        self.momentum.lerp_(gradient, 1 - _MOMENTUM)
        self.variance.lerp_(gradient.square(), 1 - _VARIANCE)
        ahead = nn.functional.pad(gradient.lerp_(self.momentum, _MOMENTUM), (0, 1))
        muon = torch.cat([_orthogonalised(ahead[bucket]).flatten() for bucket in self.buckets])[self.origin]
        adam = self.momentum / ((self.variance / (1 - _VARIANCE**self.steps)).sqrt_() + 1e-12)
        update = torch.where(self.is_matrix, muon * self.gain + _DECAY * self.master, adam * self.gain)
        self.working.copy_(self.master.sub_(update, alpha=rate))
