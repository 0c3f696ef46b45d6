"""The high-effort encoder: gradient descent on the latents of this one cloud. The decoder is unchanged."""

import torch
from torch import Tensor

from viewpcgc.codec.engines.quantised_linear import MAX_ACTIVATION
from viewpcgc.codec.engines.trainable import select_float_type
from viewpcgc.codec.networks.ground_truth import GroundTruth
from viewpcgc.codec.networks.layer import copy_dequantised_weights
from viewpcgc.codec.networks.quantiser import PREDICTED, lrm
from viewpcgc.codec.networks.view import DecodedView
from viewpcgc.codec.networks.viewpcgc import Conditions, SideInformation, ViewPCGC
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.arrays import HOST, Array, from_numpy, to_numpy
from viewpcgc.codec.runtime.progress import Progress
from viewpcgc.codec.runtime.threads import was_forked_with_torch
from viewpcgc.codec.training.objective import (
    MIN_SCALE,
    Distortion,
    TargetOccupancy,
    blend_distortion,
    compute_distortion_weight,
    compute_gaussian_bits,
)

_STEPS, _LEARNING_RATE, _ERROR_FRACTION = 60, 0.06, 0.9
_MOMENTUM, _VARIANCE_DECAY = 0.8, 0.95
_INITIAL_TEMPERATURE, _TEMPERATURE_DECAY = 0.35, 0.3


class _AnnealedQuantiser:
    """Rounds stochastically, with less noise as the temperature falls, and accumulates the expected bits."""

    def __init__(self, temperature: float, generator: torch.Generator) -> None:
        self.temperature, self.generator = temperature, generator
        self.bits = torch.zeros((), dtype=torch.float32, device="cpu")

    def __call__(self, values: Tensor | None, prediction: Tensor, step: Tensor, mask: Tensor | None = None) -> Tensor:
        assert values is not None
        mean, scale, _ = prediction.chunk(PREDICTED, 1)
        distance = (values.float() - mean.float()) / step
        below = distance.detach().floor()
        fraction = (distance - below).clamp(1e-3, 1 - 1e-3)
        noise = torch.rand(
            fraction.shape, generator=self.generator, dtype=fraction.dtype, device=fraction.device
        ).logit(1e-6)
        up_weight = (2 * ((fraction.atanh() - (1 - fraction).atanh()) / self.temperature + noise)).sigmoid()
        costs = [
            compute_gaussian_bits(symbols, scale.float(), fraction.new_full((), MIN_SCALE))
            for symbols in (below, below + 1)
        ]
        bits = torch.lerp(costs[0], costs[1], up_weight)
        self.bits = self.bits + (bits if mask is None else bits * mask).sum()
        return lrm(below + up_weight, mean, step, mask)


def _build_differentiable(frozen: ViewPCGC, device: torch.device) -> ViewPCGC:
    """Return the network in its training form, for gradients with respect to its inputs."""
    network = ViewPCGC(frozen.config)
    copy_dequantised_weights(network, frozen)
    for parameter in network.parameters():
        parameter.requires_grad_(False).data = parameter.data.to(device, select_float_type(device))
    return network


def _convert_conditions(conditions: Conditions, device: torch.device) -> Conditions:
    """Return `conditions` in floats, copied through the host because autograd rejects inference-mode tensors."""

    def copy_to_device(array: Array) -> Tensor:
        return from_numpy(to_numpy(array), device)

    side_info, view, dtype = conditions.side_info, conditions.view, select_float_type(device)
    side_info = SideInformation(
        side_info.base.to(HOST).to(device),
        copy_to_device(side_info.quality),
        copy_to_device(side_info.density),
        copy_to_device(side_info.children),
    )
    if view is not None:
        view = DecodedView(
            view.frame,
            copy_to_device(view.reference),
            copy_to_device(view.residual),
            copy_to_device(view.features).to(dtype),
        )
    return Conditions(
        side_info, view, copy_to_device(conditions.context).to(dtype), copy_to_device(conditions.base_view).to(dtype)
    )


@torch.inference_mode(False)
@torch.enable_grad()
def optimise_latents(
    frozen: ViewPCGC,
    rate: RatePoint,
    conditions: Conditions,
    ground_truth: GroundTruth,
    latents: Array,
    progress: Progress,
) -> Array:
    if was_forked_with_torch():
        torch.set_num_threads(1)  # OpenMP would deadlock on the parent process's threads.
    device = torch.device(latents.device)
    network, conditions = _build_differentiable(frozen, device), _convert_conditions(conditions, device)
    ground_truth = GroundTruth(conditions.side_info.base, ground_truth.occupancy)
    target, step = TargetOccupancy(ground_truth), float(conditions.side_info.step)
    weight = compute_distortion_weight(conditions.side_info.quality[0], rate.stride)
    values = from_numpy(to_numpy(latents), device).float().requires_grad_()
    momentum, variance = torch.zeros_like(values), torch.zeros_like(values)
    generator = torch.Generator(device).manual_seed(0)
    for index in range(_STEPS):
        quantiser = _AnnealedQuantiser(_INITIAL_TEMPERATURE * _TEMPERATURE_DECAY ** (index / _STEPS), generator)
        coded = network.code_latents(conditions, network.enter.as_input(values), quantiser)
        synthesis = network.synthesise(conditions, coded, ground_truth.choose_count)
        distortion = Distortion(synthesis, target)
        distortion_loss = blend_distortion(
            distortion.compute_cross_entropy().sum(), distortion.compute_expected_errors().sum(0), _ERROR_FRACTION
        )
        (gradient,) = torch.autograd.grad(quantiser.bits + weight * distortion_loss, values)
        # Adam, written out: `torch.optim` takes seconds to import torch's compiler.
        momentum.lerp_(gradient, 1 - _MOMENTUM)
        variance.lerp_(gradient.square(), 1 - _VARIANCE_DECAY)
        deviation = (variance / (1 - _VARIANCE_DECAY ** (index + 1))).sqrt() + 1e-8
        learning_rate = _LEARNING_RATE * step * min(1, 2 * (1 - index / _STEPS))
        values.data.addcdiv_(momentum, deviation, value=-learning_rate / (1 - _MOMENTUM ** (index + 1)))
        progress((index + 1) / _STEPS)
    return from_numpy(to_numpy(values.round().clamp(-MAX_ACTIVATION, MAX_ACTIVATION).to(torch.int8)), latents.device)
