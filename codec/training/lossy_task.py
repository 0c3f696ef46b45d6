"""The joint loss, Rp + Rv + αDp + βDv, with a quality drawn for each crop."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.networks.ground_truth import GroundTruth
from viewpcgc.codec.networks.view import DecodedView, compute_view_residual
from viewpcgc.codec.networks.viewpcgc import SideInformation, ViewPCGC
from viewpcgc.codec.sparse.octree import build_level
from viewpcgc.codec.sparse.projection import FAR, VOXEL, Projection, compute_camera_axes
from viewpcgc.codec.training.objective import (
    ERROR_FRACTION,
    CostedQuantiser,
    Distortion,
    TargetOccupancy,
    blend_distortion,
    compute_distortion_weight,
    compute_point_error,
)
from viewpcgc.codec.training.scenes import PITCH, Mix, Scene

JointLoss = Literal["A1", "A2", "A3"]
"""The paper's third study: the cloud's terms alone; with the view's rate; with its rate and distortion."""

_VIEW_DROPPED, _EXACT_STRIDE_2 = 0.12, 0.4
_VIEW_RATE_RATIO = 0.04
"""β follows this target for the view's bits over the cloud's. A fixed β lets the view vanish, or swamp the file."""
_RATE_RAMP_STEPS = 1500
"""Latents that are charged for before the decoder can read them die, and do not come back."""
_SOFT_FRACTION, _ERROR_RAMP = 0.3, 0.05


@dataclass(frozen=True)
class _Prepared:
    truth: GroundTruth
    target: TargetOccupancy
    crop_count: int
    crop_index: Tensor
    parent_crop_index: Tensor
    density: Tensor
    frame: Projection
    reference: Tensor
    captured: Tensor
    block_crop_index: Tensor


def _sum_by_crop(values: Tensor, crop_index: Tensor, crop_count: int) -> Tensor:
    return values.new_zeros((crop_count, *values.shape[1:])).index_add(0, crop_index, values)


class LossyTask:
    mix: Mix = {("dense", 0): 79, ("rough", 0): 13, ("sparse", 0): 8}

    def __init__(self, network: ViewPCGC, device: torch.device, rng: np.random.Generator, joint: JointLoss) -> None:
        self.network, self.device, self.rng, self.joint = network, device, rng, joint
        self.stride = network.config.stride
        self.log_beta = torch.zeros((), device=device)

    def _frame(self, scene: Scene, truth: GroundTruth) -> Projection:
        camera = Camera()
        if self.rng.random() < 0.2:
            x, y, up_x, up_y = self.rng.normal(0, 0.5, 4)
            camera = Camera((x, y, -1.0), (up_x, up_y, 0.0))
        # Pixels as large as they would be on a cloud of 9 to 11 bits.
        cloud = self.rng.choice([512, 900, 1000, 1050, 2000], p=[0.2, 0.15, 0.35, 0.2, 0.1])
        resolution = 16 * round(scene.side * PITCH * self.network.config.view_resolution / cloud / 16 + 0.5)
        return Projection.fit(
            truth.levels[0], self.stride, compute_camera_axes(camera), resolution, smallest_pixel=VOXEL
        )

    def prepare(self, scene: Scene) -> _Prepared:
        depth, crop_count = self.stride.bit_length() - 1, scene.side**2
        base = build_level(scene.occupancy[:-depth], self.device)
        truth = GroundTruth(base, scene.occupancy[-depth:])
        crop_index, frame = scene.get_crop_indices(base, self.stride), self._frame(scene, truth)
        voxels = torch.bincount(scene.get_crop_indices(truth.voxels, 1), minlength=crop_count)
        density = 8 * torch.log2(voxels.clamp(min=1) / torch.bincount(crop_index, minlength=crop_count).clamp(min=1))
        row, column, _ = frame.locate(base, self.stride)
        side = frame.resolution // 4
        block_crop_index = crop_index.new_zeros(side * side).scatter_(
            0, (row // 4 * side + column // 4).long(), crop_index
        )
        return _Prepared(
            truth, TargetOccupancy(truth), crop_count, crop_index, scene.get_crop_indices(base.parent, 2 * self.stride),
            density, frame, frame.render(base, self.stride), frame.render(truth.voxels, 1), block_crop_index,
        )  # fmt: skip

    def _view_error(self, view: DecodedView, scene: _Prepared, weight: Tensor) -> Tensor:
        """Dv: the squared error over the surface in view, with each block weighted as its crop is."""
        side = view.frame.resolution // 4
        error = (view.residual.float() - compute_view_residual(scene.captured, scene.reference)) / 8
        by_pixel = error.square().sum(1) * (scene.reference < FAR).view(-1)
        by_block = by_pixel.view(side, 4, side, 4).sum((1, 3)).view(-1)
        return (by_block * weight[scene.block_crop_index]).sum() * (view.frame.pixel / VOXEL) ** 2

    def loss(self, scene: _Prepared, step: int, finished: float) -> tuple[Tensor, dict[str, Tensor]]:
        network, truth, crop_index, crop_count = self.network, scene.truth, scene.crop_index, scene.crop_count
        base, points = truth.levels[0], truth.counts[-1]
        quality = torch.randint(256, (crop_count,), device=self.device)
        exact = torch.rand(crop_count, device=self.device) < _EXACT_STRIDE_2 * (self.stride == 4)
        weight = torch.where(
            exact, compute_distortion_weight(quality, 2), compute_distortion_weight(quality, self.stride)
        )
        # A bit matters more in a small file, so this levels each crop's effect on the BD-rate.
        emphasis = weight**-0.4
        density = (scene.density + 0.7 * torch.randn_like(scene.density)).floor().long()
        side_information = SideInformation(
            base, quality[crop_index], density[crop_index], truth.compute_signed_children() * exact[crop_index, None]
        )

        view, (cloud_rate, view_rate) = None, (CostedQuantiser(finished < _SOFT_FRACTION) for _ in range(2))
        if network.view is not None and self.rng.random() > _VIEW_DROPPED:
            view = network.code_view(
                scene.frame, scene.reference, quality[scene.block_crop_index], scene.captured, view_rate
            )
        synthesis = network(side_information, view, truth, cloud_rate, truth.choose_count)

        distortion = Distortion(synthesis, scene.target)
        errors = _sum_by_crop(distortion.compute_expected_errors(), crop_index, crop_count)
        cross_entropy = _sum_by_crop(distortion.compute_cross_entropy(), crop_index, crop_count)
        dp = blend_distortion(cross_entropy, errors, ERROR_FRACTION * min(finished / _ERROR_RAMP, 1))
        ramp = min(max(step / _RATE_RAMP_STEPS, finished / _SOFT_FRACTION), 1) ** 3
        loss, real_bits = (emphasis * weight * dp).sum(), 0 * emphasis[0]
        for call, (noisy, real) in enumerate(zip(cloud_rate.noisy, cloud_rate.real)):
            rows = scene.parent_crop_index if call == 0 and network.ccem is not None else crop_index
            loss = loss + torch.dot(ramp * noisy + 0.2 * max(ramp, 0.05) * real, emphasis[rows])
            real_bits = real_bits + real.detach().sum()
        report = {
            "latent bpp": real_bits / points,
            "mse": compute_point_error(errors.sum(0)),
            "bce": cross_entropy.sum() / points,
        }

        if view is not None:
            rv, view_bits = torch.cat(view_rate.noisy).sum(), torch.cat(view_rate.real).sum()
            if self.joint != "A1":
                loss = loss + ramp * emphasis.mean() * rv
            loss = loss + 0.2 * max(ramp, 0.05) * emphasis.mean() * view_bits
            if self.joint == "A3":
                loss = loss + self.log_beta.exp() * self._view_error(view, scene, emphasis * weight**0.7)
                shortfall = torch.log(_VIEW_RATE_RATIO * real_bits / view_bits.detach()).clamp(-1, 1)
                self.log_beta = (self.log_beta + 0.004 * ramp * shortfall).clamp(-10, -1)
            report |= {"view bpp": view_bits / points, "log beta": self.log_beta}
        loss = loss / points
        if network.offsets is not None and self.rng.random() < 0.2:
            loss = loss + 0.01 * distortion.compute_offset_error(network.offsets(synthesis.features.detach()))
        return loss, report
