"""The octree coder's loss: the bits of one level, in a single parallel pass."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from viewpcgc.codec.networks.octree import MAX_CHILD_COUNT_INDEX, OctreeNetwork, assign_wavefronts
from viewpcgc.codec.sparse.kernel_map import KernelMap
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.octree import build_level, unpack_occupancy
from viewpcgc.codec.training.scenes import Mix, Scene


class OctreeTask:
    # A crop counts by its parents, so the small ones of the upper levels, half of a lossy file, are drawn most.
    mix: Mix = {
        ("dense", 0): 4, ("dense", 1): 14, ("dense", 2): 30, ("coarse", 0): 20, ("coarse", 1): 15, ("coarse", 2): 6,
        ("rough", 0): 1, ("rough", 1): 2, ("rough", 2): 3, ("sparse", 0): 3, ("sparse", 1): 2,
    }  # fmt: skip

    def __init__(self, network: OctreeNetwork, device: torch.device, rng: np.random.Generator) -> None:
        self.network, self.device, self.rng = network, device, rng

    def prepare(self, scene: Scene) -> tuple[VoxelLevel | Tensor, ...]:
        level, mask = (
            build_level(scene.occupancy[:-1], self.device),
            unpack_occupancy(scene.occupancy[-1], self.device),
        )
        crop_index = scene.get_crop_indices(level, 2)
        child_count_index = (
            9 * (torch.bincount(crop_index, mask.sum(1).float()) / torch.bincount(crop_index).clamp(min=1) - 1).float()
        )
        heights = torch.from_numpy(scene.heights).to(self.device)[crop_index]
        return (
            level,
            mask,
            torch.from_numpy(scene.occupancy[-1]).to(self.device),
            crop_index,
            child_count_index,
            heights,
        )

    def loss(self, prepared: tuple, step: int, finished: float) -> tuple[Tensor, dict[str, Tensor]]:
        level, mask, occupancy, crop_index, child_count_index, heights = prepared
        # A file's fill is a whole level's, which says less about one spot than a crop's does.
        noisy_index = (
            (child_count_index + 1.2 * torch.randn_like(child_count_index))
            .round()
            .clamp(0, MAX_CHILD_COUNT_INDEX)
            .long()[crop_index]
        )
        wave = assign_wavefronts(level.coordinates, int(self.rng.choice([8, 16, 32, 32, 32]))).to(torch.int8)
        theirs, own = pad(wave, (0, 1))[level.table], wave[:, None]
        before, after = (torch.where(side, level.table, len(level)) for side in (theirs < own, theirs > own))
        earlier = KernelMap(before, after)
        context = self.network.describe(level, heights, noisy_index)
        logits = self.network.head(self.network.predict(context, self.network.signed(mask), earlier), occupancy)
        bits = binary_cross_entropy_with_logits(logits, mask.float(), reduction="none") / math.log(2)
        # After seven empty children, the last is certain and is not coded.
        bits = bits.sum(1) - bits[:, 7] * (occupancy == 128)
        return bits.mean(), {"bits per parent": bits.mean()}
