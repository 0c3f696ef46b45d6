"""The octree coder's network (the paper's OE and OD): the probability that each child of a voxel is occupied.

Parents are coded in wavefronts in which no two are neighbours. A parent sees all children of its earlier
neighbours, and then its own children in turn.
"""

from functools import cache, cached_property

import numpy as np

from viewpcgc.codec.networks.blocks import AppendHistory, Blocks
from viewpcgc.codec.networks.config import OctreeConfig
from viewpcgc.codec.networks.layer import UNIT, Layer
from viewpcgc.codec.networks.module import Module, create_parameter
from viewpcgc.codec.runtime.arrays import (
    HOST,
    Array,
    Device,
    from_numpy,
    get_namespace,
    pad_columns,
    repeat_row,
    to_numpy,
)
from viewpcgc.codec.sparse.kernel_map import KernelMap
from viewpcgc.codec.sparse.level import VoxelLevel

HEAD_WIDTH = 32
HEAD_FIXED_POINT = 1024
MAX_CHILD_COUNT_INDEX = 63

_BYTES, _OCTANTS = np.arange(256)[:, None], np.arange(8)
NODES = (1 << _OCTANTS) | (_BYTES & ((1 << _OCTANTS) - 1))
"""For (occupancy byte, octant): a leading 1, then the bits of the earlier octants."""


def assign_wavefronts(coordinates: Array, count: int) -> Array:
    """count is a power of two, at least 8."""
    x, y, z = coordinates.T
    return (x + 2 * y + 4 * z) & (count - 1)


def quantise_mean_child_count(children: int, parents: int) -> int:
    """The children per parent, 1 to 8, as 0 to MAX_FILL."""
    return (18 * (children - parents) + parents) // (2 * parents)


@cache
def _node_features(device: Device) -> tuple[Array, Array]:
    """(256, features): each node's octant, its earlier bits for that octant, and itself. And NODES."""
    features = np.zeros((256, 8 + 64 + 256), np.float32)
    for node in range(1, 256):
        octant = node.bit_length() - 1
        features[node, [octant, 72 + node]] = 1
        features[node, 8 + 8 * octant : 8 + 9 * octant] = [2 * ((node >> bit) & 1) - 1 for bit in range(octant)]
    return from_numpy(features, device), from_numpy(NODES, device)


class ChildHead(Module):
    """One child's logit: relu(hidden + shift) · slope + bias, where all three depend on its earlier siblings.

    This is its training form, in torch. `geometry/octree/occupancy.py` runs its integer form.
    """

    own_parameters = ("table",)

    @cached_property
    def table(self) -> Array:
        return create_parameter(8 + 64 + 256, 2 * HEAD_WIDTH + 8)

    def initialise(self) -> None:
        self.table.data[:8, HEAD_WIDTH : 2 * HEAD_WIDTH].normal_(std=0.1)

    def _by_node(self) -> list[Array]:
        features = _node_features(self.table.device)[0]
        shift, slope, bias = (features @ self.table.float()).split([HEAD_WIDTH, HEAD_WIDTH, 8], 1)
        return [2 * UNIT * shift, slope, UNIT * bias[:, :1]]

    def forward(self, hidden: Array, occupancy: Array) -> Array:
        """(N, 8 × HEAD_WIDTH) and (N,) true bytes to (N, 8) logits in nats."""
        # A product with one-hot rows, because an indexed table's gradient is slow on 256 hot rows.
        chosen = hidden.new_zeros((len(hidden), 256)).scatter_(1, occupancy[:, None].long(), 1)
        nodes = _node_features(hidden.device)[1]
        shift, slope, bias = (chosen @ part[nodes].flatten(1).to(hidden.dtype) for part in self._by_node())
        terms = ((hidden + shift).relu() * slope).view(-1, 8, HEAD_WIDTH)
        return (terms.sum(2, dtype=get_namespace(hidden.device).float32) + bias) / UNIT

    def load_quantised(self, quantised: np.ndarray) -> None:
        """The inverse of `quantised`, by least squares."""
        units = np.repeat([2 * UNIT, HEAD_FIXED_POINT, HEAD_FIXED_POINT * UNIT], [HEAD_WIDTH, HEAD_WIDTH, 1])
        table = np.linalg.pinv(_node_features(HOST)[0].astype(np.float64)) @ (quantised / units)
        self.table.data[:, : len(units)] = from_numpy(table, self.table.device)

    def export_quantised(self) -> np.ndarray:
        """(256, 2 × HEAD_WIDTH + 1) int32. The logit comes out in 1 / (UNIT × HEAD_FIXED_POINT) nat."""
        shift, slope, bias = map(to_numpy, self._by_node())
        return np.rint(np.hstack([shift, HEAD_FIXED_POINT * slope, HEAD_FIXED_POINT * bias])).astype(np.int32)


class OctreeNetwork(Module):
    def __init__(self, config: OctreeConfig) -> None:
        self.config = config
        self.siblings = Layer(8, config.above.width, taps=27)
        self.above = Blocks(config.above)
        self.up = Layer(config.above.width, 8 * 32)
        self.enter = Layer(32 + 32 + 8, config.parents.width)
        self.parents = Blocks(config.parents)
        self.coded = Layer(8, 64, "relu", taps=27)
        self.merge = Layer(config.parents.width + 64, config.causal.width)
        self.causal = Blocks(config.causal)
        self.hidden = Layer(config.causal.width, 8 * HEAD_WIDTH)
        self.head = ChildHead()

    def describe(self, level: VoxelLevel, height: Array, child_count_index: Array) -> Array:
        """Features of the parents alone.

        (N or 1,) height: levels left below the children. child_count_index: `quantise_mean_child_count`.
        """
        as_input, xp = self.enter.as_input, get_namespace(level.device)
        siblings = level.to_parent(as_input(xp.full((len(level), 1), UNIT, dtype=xp.int8, device=level.device)))
        above = self.above(self.siblings(siblings, kernel_map=level.parent.kernel_map), level.parent.kernel_map)
        columns = [UNIT * (height.clip(max=3) == value) for value in range(4)] + [2 * (child_count_index - 24)]
        settings = repeat_row(as_input(pad_columns(xp.stack(columns, 1), 8)), len(level))
        features = self.enter(
            UNIT * as_input(level.compute_neighbour_mask()), level.from_parent(self.up(above)), settings
        )
        return self.parents(features, level.kernel_map)

    def signed(self, mask: Array) -> Array:
        """Children as `predict` reads them. Zero is left for those not yet known."""
        return 2 * UNIT * self.enter.as_input(mask) - UNIT

    def predict(
        self, context: Array, children: Array, earlier: KernelMap, recall: AppendHistory | None = None
    ) -> Array:
        """The head's input for some parents, given their context and all children so far."""
        features = self.merge(context, self.coded(children, kernel_map=earlier))
        return self.hidden(self.causal(features, earlier, recall))
