"""The paper's Fig. 1: the network that carries a cloud from its base coordinates down to single voxels."""

from collections.abc import Callable
from dataclasses import dataclass

from viewpcgc.codec.networks.blocks import Blocks
from viewpcgc.codec.networks.ccem import CCEM, FactorisedPrior, is_anchor
from viewpcgc.codec.networks.config import LossyConfig
from viewpcgc.codec.networks.ground_truth import GroundTruth
from viewpcgc.codec.networks.layer import UNIT, Layer
from viewpcgc.codec.networks.module import Module, ModuleList
from viewpcgc.codec.networks.mrrm import MRRM
from viewpcgc.codec.networks.pruning import Ranking
from viewpcgc.codec.networks.qem import VGQEM, OffsetHead
from viewpcgc.codec.networks.quantiser import Quantiser
from viewpcgc.codec.networks.sampling import DIS, UIS, AttentionStage
from viewpcgc.codec.networks.view import VIEW_WIDTH, DecodedView, ViewCodec
from viewpcgc.codec.runtime.arrays import Array, astype, get_namespace, pad_columns, repeat_row
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.projection import VOXEL, Projection

SETTINGS_WIDTH = 8

ChooseCount = Callable[[int, Ranking], int]
"""(levels below the base, its candidates) to how many to keep."""


def compute_latent_step(quality: Array) -> Array:
    """Return the latents' quantisation step at each quality index, from 28 down to 14."""
    return astype(448 - ((7 * quality) >> 3), "float32") * (1 / 16)


@dataclass(frozen=True)
class SideInformation:
    """What both sides know before any latent.

    quality and density: (N or 1,) integers. density is 8 × log2 of the voxels per base voxel.
    children: (N, 8), +1 and −1 where the octree goes one level below the base, and otherwise 0.
    """

    base: VoxelLevel
    quality: Array
    density: Array
    children: Array

    @property
    def step(self) -> Array:
        return compute_latent_step(self.quality)[:, None]


@dataclass(frozen=True)
class Conditions:
    """What both sides work out from the givens and the view. It costs no bits, and feeds every later step.

    context: features of the base coordinates. base_view: the view as they see it.
    """

    side_info: SideInformation
    view: DecodedView | None
    context: Array
    base_view: Array


@dataclass(frozen=True)
class Prediction:
    """(N, 8) logits for the children of a level's voxels. address: the base row, then the path down from it."""

    level: VoxelLevel
    address: Array
    logits: Array


@dataclass(frozen=True)
class Synthesis:
    stages: list[Prediction]
    scores: Array
    """The last stage's logits after VG-QEM."""
    features: Array


class ViewPCGC(Module):
    def __init__(self, config: LossyConfig) -> None:
        self.config = config
        context, top, bottom = config.context.width, config.decoder[0], config.decoder[-1]
        self.view = ViewCodec(SETTINGS_WIDTH) if config.view else None
        self.enter = Layer(32 + SETTINGS_WIDTH + 8 + 8, context)
        self.context = Blocks(config.context)
        inputs = [64] + [8 * size.width for size in config.encoder[:-1]]
        inputs[-1] += context + VIEW_WIDTH
        self.dis = ModuleList(DIS(width, size, config.ssa) for width, size in zip(inputs, config.encoder))
        self.encoder_mrrm = MRRM(config.encoder[-1].width) if config.mrrm else None
        self.to_latents = Layer(config.encoder[-1].width, config.latents, gain=1.7)
        self.gain = Layer(SETTINGS_WIDTH + 8, config.latents, "gate")
        self.ccem = CCEM(config.latents, context, config.entropy_width) if config.ccem else None
        self.factorised = None if config.ccem else FactorisedPrior(config.latents, SETTINGS_WIDTH)
        self.from_context = Layer(context + VIEW_WIDTH, top.width)
        self.from_latents = Layer(config.latents, top.width, gain=0.6)
        self.decoder_mrrm = MRRM(top.width) if config.mrrm else None
        self.top = AttentionStage(top, config.ssa)
        self.classifier = Layer(top.width, 8, "logit")
        self.uis = ModuleList(UIS(a.width, b, config.ssa) for a, b in zip(config.decoder, config.decoder[1:]))
        self.qem = VGQEM(bottom.width) if config.qem else None
        self.offsets = OffsetHead(bottom.width) if config.qem else None

    def _settings(self, quality: Array, density: Array, extra: int, rows: int) -> Array:
        xp = get_namespace(quality.device)
        columns = [(quality - 127) >> 2, (quality - 126) >> 2, (quality - 125) >> 2, (quality - 124) >> 2]
        flat = 8 * 2 * (self.config.stride.bit_length() - 1)
        columns += [(4 * (density - flat)).clip(-127, 127), xp.full_like(quality, extra)]
        return repeat_row(self.enter.as_input(pad_columns(xp.stack(columns, 1), SETTINGS_WIDTH)), rows)

    def code_view(
        self, frame: Projection, reference: Array, quality: Array, captured: Array | None, quantise: Quantiser
    ) -> DecodedView:
        """quality: one value, or one for each 4×4 block of pixels."""
        assert self.view is not None
        pixel = min(8 * frame.pixel // VOXEL, 127)
        density = get_namespace(quality.device).full_like(quality, 40)
        settings = self._settings(quality, density, pixel, (frame.resolution // 4) ** 2)
        return self.view(frame, reference, settings, captured, quantise)

    def forward(
        self, side_info: SideInformation, view: DecodedView | None, truth: GroundTruth | None, quantise: Quantiser,
        choose_count: ChooseCount, adjust: Callable[[Conditions, Array], Array] | None = None,
    ) -> Synthesis:  # fmt: skip
        """The whole pass, for training, writing and reading. truth: None when reading.

        adjust: lets an encoder change the latents before they are coded.
        """
        conditions = self.compute_conditions(side_info, view)
        latents = None if truth is None else self.analyse(conditions, truth)
        if adjust is not None:
            latents = adjust(conditions, latents)
        return self.synthesise(conditions, self.code_latents(conditions, latents, quantise), choose_count)

    def code_latents(self, conditions: Conditions, latents: Array | None, quantise: Quantiser) -> Array:
        """Return the latents as the decoder has them. All of a tile's feature bits are spent here."""
        side_info = conditions.side_info
        if self.ccem is not None:
            return self.ccem(
                side_info.base, conditions.context, conditions.base_view, latents, side_info.step, quantise
            )
        assert self.factorised is not None
        return self.factorised(
            self._settings(side_info.quality, side_info.density, 0, len(side_info.base)),
            latents,
            side_info.step,
            quantise,
        )

    def _sample_view(self, view: DecodedView | None, level: VoxelLevel, stride: int) -> Array:
        if view is not None:
            return view.sample(level, stride)
        nothing = get_namespace(level.device).zeros((1, VIEW_WIDTH), device=level.device)
        return repeat_row(self.enter.as_input(nothing), len(level))

    def compute_conditions(self, side_info: SideInformation, view: DecodedView | None) -> Conditions:
        base, as_input, xp = side_info.base, self.enter.as_input, get_namespace(side_info.base.device)
        settings = self._settings(side_info.quality, side_info.density, UNIT * (view is not None), len(base))
        marks = UNIT * as_input(
            xp.concat([base.compute_neighbour_mask(), xp.broadcast_to(is_anchor(base), (len(base), 8))], 1)
        )
        context = self.context(self.enter(marks, settings, UNIT * as_input(side_info.children)), base.kernel_map)
        return Conditions(side_info, view, context, self._sample_view(view, base, self.config.stride))

    def analyse(self, conditions: Conditions, truth: GroundTruth) -> Array:
        side_info, levels, last_mask = conditions.side_info, truth.levels, truth.masks[-1]
        features = 4 * UNIT * self.enter.as_input(last_mask)
        for dis, level in zip(self.dis, levels[::-1]):
            beside = (conditions.context, conditions.base_view) if level.parent is levels[0] else ()
            features = dis(level.parent, level.to_parent(features), *beside)
        if self.encoder_mrrm is not None:
            features = self.encoder_mrrm(features, conditions.base_view, levels[0].kernel_map)
        # A gain for each channel lets a low quality shut what a high one needs.
        settings = self._settings(side_info.quality, side_info.density, 0, len(side_info.base))
        return self.gain(settings, 4 * self.enter.as_input(abs(side_info.children)), gate=self.to_latents(features))

    def synthesise(self, conditions: Conditions, latents: Array, choose_count: ChooseCount) -> Synthesis:
        side_info, base_view = conditions.side_info, conditions.base_view
        level, xp = side_info.base, get_namespace(side_info.base.device)
        features = self.from_latents(latents, residual=self.from_context(conditions.context, base_view))
        if self.decoder_mrrm is not None:
            features = self.decoder_mrrm(features, base_view, level.kernel_map)
        features = self.top.attend(features, level)
        logits = self.classifier(features)
        logits = xp.where(side_info.children == 0, logits, astype(127 * side_info.children, logits.dtype))
        stages = [Prediction(level, xp.arange(len(level), device=level.device), logits)]
        for depth, uis in enumerate(self.uis):
            above = stages[-1]
            ranking = Ranking(above.logits, above.address >> (3 * depth))
            level = VoxelLevel(level, ranking.select_best(choose_count(depth, ranking)))
            features, logits = uis(level, features)
            stages.append(Prediction(level, level.extend_paths(above.address), logits))
        if self.qem is not None:
            under_base = level.parent is side_info.base
            parent_view = base_view if under_base else self._sample_view(conditions.view, level.parent, 4)
            logits = self.qem(level, features, logits, parent_view)
        return Synthesis(stages, logits, features)
