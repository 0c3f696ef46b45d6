"""DIS and UIS: down- or upsampling, residual blocks and sparse self-attention."""

from viewpcgc.codec.networks.blocks import SSA, Blocks, StackSize
from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module
from viewpcgc.codec.runtime.arrays import Array
from viewpcgc.codec.sparse.level import VoxelLevel


class AttentionStage(Module):
    """What DIS and UIS do once their features stand on the new level."""

    def __init__(self, size: StackSize, ssa: bool) -> None:
        self.blocks = Blocks(size)
        self.ssa = SSA(size.width) if ssa else None

    def attend(self, features: Array, level: VoxelLevel) -> Array:
        features = self.blocks(features, level.kernel_map)
        return features if self.ssa is None else self.ssa(features)


class DIS(AttentionStage):
    def __init__(self, inputs: int, size: StackSize, ssa: bool) -> None:
        super().__init__(size, ssa)
        self.down = Layer(inputs, size.width)

    def forward(self, level: VoxelLevel, *sources: Array) -> Array:
        """The first source is each voxel's descendants side by side, so the linear map is a strided convolution."""
        return self.attend(self.down(*sources), level)


class UIS(AttentionStage):
    def __init__(self, inputs: int, size: StackSize, ssa: bool) -> None:
        super().__init__(size, ssa)
        self.up = Layer(inputs, 8 * size.width)
        self.classifier = Layer(size.width, 8, "logit")

    def forward(self, level: VoxelLevel, parent_features: Array) -> tuple[Array, Array]:
        """The level's features, and (N, 8) logits that its voxels' children are occupied."""
        features = self.attend(level.from_parent(self.up(parent_features)), level)
        return features, self.classifier(features)
