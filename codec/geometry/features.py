"""The lossy codec's steps after the base coordinates. Encoder and decoder run the same ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.entropy.stream import SymbolStream
from viewpcgc.codec.geometry import output_count
from viewpcgc.codec.geometry.latents import LatentCoder
from viewpcgc.codec.geometry.output_count import TargetVoxels
from viewpcgc.codec.models.registry import Model
from viewpcgc.codec.networks.ground_truth import GroundTruth, compute_density_index
from viewpcgc.codec.networks.pruning import Ranking
from viewpcgc.codec.networks.qem import OFFSET_KINDS, OFFSET_UNIT
from viewpcgc.codec.networks.view import DecodedView
from viewpcgc.codec.networks.viewpcgc import Conditions, SideInformation, ViewPCGC
from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.runtime.arrays import Array, from_numpy, to_numpy
from viewpcgc.codec.runtime.progress import Progress, scale_progress
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.projection import AXIS_LENGTH, Projection, compute_camera_axes, to_depth_image

_DEFAULT_AXES = compute_camera_axes(Camera())
# The view's least certain bits help the points least.
_VIEW_DEAD_ZONE = 1 / 16
# Under half a voxel, so that no two points can be moved together to flatter the metric.
_MAX_OFFSET = 3 * OFFSET_UNIT // 8

Optimise = Callable[[ViewPCGC, RatePoint, Conditions, GroundTruth, Array, Progress], Array]
"""An encoder's search for better latents than those that it is given."""


@dataclass(frozen=True)
class EncoderInput:
    """What only the encoder has. occupancy: the bytes of each level from the base down."""

    truth: GroundTruth
    occupancy: list[np.ndarray]
    camera: Camera | None
    optimise: Optimise | None
    keep_count: bool

    def get_target_voxels(self, stride: int) -> TargetVoxels:
        """The cloud's voxels of side 1 or 2."""
        depth = len(self.occupancy) - stride
        return TargetVoxels(
            [*self.truth.levels, self.truth.voxels][: depth + 1], self.occupancy[depth], self.keep_count
        )


class LossyCoder:
    """exact: the last level that the octree gave. count: the original's voxels. original: None when decoding."""

    def __init__(
        self, model: Model, rate: RatePoint, exact: VoxelLevel, count: int, original: EncoderInput | None
    ) -> None:
        self.model, self.rate, self.exact, self.count, self.original = model, rate, exact, count, original
        # With stride 2 exact, the latents still stand at stride 4, where there are a quarter as many.
        self.stride = max(rate.stride, 4)
        self.network = model.get_lossy_network(self.stride)
        self.base = base = exact if rate.stride == self.stride else exact.parent
        children = np.zeros((len(base), 8), np.int8)
        if base is not exact:
            children.fill(-1)
            children.put(to_numpy(exact.slots), 1)
        settings = from_numpy(np.array([[rate.quality], [compute_density_index(count, len(base))]]), base.device)
        self.side_information = SideInformation(base, settings[0], settings[1], from_numpy(children, base.device))
        self.view: DecodedView | None = None
        self.captured_view: np.ndarray | None = None

    def code_view(self, stream: SymbolStream) -> None:
        original, axes = self.original, _DEFAULT_AXES
        if original is not None and original.camera is not None:
            axes = compute_camera_axes(original.camera)
        if stream.code_uniform(int((axes != _DEFAULT_AXES).any()), 2):
            parts = [
                stream.code_uniform(int(part) + AXIS_LENGTH, 2 * AXIS_LENGTH + 1) - AXIS_LENGTH for part in axes.flat
            ]
            axes = np.array(parts, np.int8).reshape(3, 3)
        frame = Projection.fit(self.base, self.stride, axes, self.network.config.view_resolution)
        reference, captured = frame.render(self.base, self.stride), None
        if original is not None:
            captured = frame.render(original.truth.voxels, 1)
            self.captured_view = to_depth_image(captured, reference)
        coder = LatentCoder(stream, self.model.weights.gaussians, _VIEW_DEAD_ZONE)
        self.view = self.network.code_view(frame, reference, self.side_information.quality, captured, coder)

    def encode_latents(self, stream: SymbolStream) -> None:
        """Write the latents of `code_features`, without the synthesis, which takes most of its time."""
        assert self.original is not None
        conditions = self.network.compute_conditions(self.side_information, self.view)
        latents = self.network.analyse(conditions, self.original.truth)
        self.network.code_latents(conditions, latents, LatentCoder(stream, self.model.weights.gaussians))

    def code_features(self, stream: SymbolStream | None, progress: Progress) -> None:
        """Without a stream the features are guessed, which needs stride 2 to be exact."""
        original, coder, counts = self.original, LatentCoder(stream, self.model.weights.gaussians), [len(self.base)]
        truth, optimise = (original.truth, original.optimise) if original else (None, None)
        searching, progress = scale_progress(progress, 0, 0.95), scale_progress(progress, 0.95 if optimise else 0, 1)

        def adjust(conditions: Conditions, latents: Array) -> Array:
            assert optimise is not None and truth is not None
            return optimise(self.network, self.rate, conditions, truth, latents, searching)

        def quantise(*arguments: Any) -> Array:
            progress(0.3)
            return coder(*arguments)

        def choose_count(depth: int, ranking: Ranking) -> int:
            progress(0.5 + 0.2 * depth)
            if stream is None or self.base is not self.exact:
                return len(self.exact)
            # In 32nds of the level above, rounded up.
            wanted = None if truth is None else truth.choose_count(depth, ranking)
            share = 1 + stream.code_uniform(None if wanted is None else min((32 * wanted - 1) // counts[-1], 255), 256)
            counts.append(min(-(-share * counts[-1] // 32), 2 * self.count))
            return counts[-1]

        self.synthesis = self.network(
            self.side_information, self.view, truth, quantise, choose_count, adjust if optimise else None
        )

    def code_output(self, stream: SymbolStream, goal: TargetVoxels | None) -> VoxelLevel:
        """The output's voxels. goal: what the encoder chooses their number for."""
        stages = self.synthesis.stages
        # Each voxel of the exact level keeps a point.
        owners = stages[-1].address >> (3 * (len(stages) - 1) if self.base is self.exact else 0)
        ranking = Ranking(self.synthesis.scores, owners)
        choice = None if goal is None else output_count.choose_output_count(goal, stages[-1].level, ranking, self.count)
        count = output_count.compute_output_count(stream.code_uniform(choice, output_count.CHOICES), self.count)
        return VoxelLevel(stages[-1].level, ranking.select_best(int(count)))

    def predict_offsets(self, voxels: VoxelLevel, kind: str | None) -> np.ndarray | None:
        """(N, 3) moves of the output, in voxels."""
        if kind is None or self.network.offsets is None:
            return None
        steps = self.network.offsets(self.synthesis.features)[:, OFFSET_KINDS.index(kind)].reshape(-1, 8 * 3)
        return to_numpy(voxels.from_parent(steps)).clip(-_MAX_OFFSET, _MAX_OFFSET) / OFFSET_UNIT

    def render_decoded_view(self) -> np.ndarray | None:
        return None if self.view is None else to_depth_image(self.view.depths, self.view.reference)
