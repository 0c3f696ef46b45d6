"""The Conditional Checkerboard Entropy Model (CCEM), for the cloud's latents."""

from viewpcgc.codec.networks.layer import Layer
from viewpcgc.codec.networks.module import Module, ModuleList
from viewpcgc.codec.networks.quantiser import PREDICTED, Quantiser, get_hyper_step
from viewpcgc.codec.networks.view import VIEW_WIDTH
from viewpcgc.codec.runtime.arrays import Array, get_namespace
from viewpcgc.codec.sparse.level import VoxelLevel

_HYPER_LATENTS = 8
_GROUP = 8


def is_anchor(level: VoxelLevel) -> Array:
    """(N, 1): the checkerboard's first colour, where x + y + z is even."""
    return (((level.slots ^ (level.slots >> 1) ^ (level.slots >> 2)) & 1) == 0)[:, None]


class EPM(Module):
    """The Entropy Prediction Module."""

    def __init__(self, inputs: int, hidden: int, latents: int) -> None:
        self.hidden = Layer(inputs, hidden, "relu")
        self.out = Layer(hidden, PREDICTED * latents, gain=0.2)

    def forward(self, *sources: Array) -> Array:
        return self.out(self.hidden(*sources))


class Hyperprior(Module):
    """HENC and HDEC, one level above the latents."""

    def __init__(self, latents: int, context: int) -> None:
        self.pool = Layer(context, 16)
        self.summary = Layer(8 * 16, 64, "relu")
        self.henc = ModuleList([Layer(8 * latents, 64, "relu"), Layer(64, _HYPER_LATENTS)])
        self.prior = Layer(64, PREDICTED * _HYPER_LATENTS, gain=0.2)
        self.hdec = Layer(_HYPER_LATENTS + 64, 32, "relu")
        self.spread = Layer(32, 32, "relu", taps=27)
        self.up = Layer(32 + 64, 8 * 32)

    def forward(self, level: VoxelLevel, context: Array, latents: Array | None, quantise: Quantiser) -> Array:
        summary = self.summary(level.to_parent(self.pool(context)))
        hyper = None if latents is None else self.henc[1](self.henc[0](level.to_parent(latents)))
        hyper = quantise(hyper, self.prior(summary), get_hyper_step(level.device))
        spread = self.spread(self.hdec(hyper, summary), kernel_map=level.parent.kernel_map)
        return level.from_parent(self.up(spread, summary))


class CCEM(Module):
    """Codes each group of channels in two passes: the anchors, then the rest given their neighbours."""

    def __init__(self, latents: int, context: int, width: int) -> None:
        passes = 2 * latents // _GROUP
        self.latents = latents
        self.hyperprior = Hyperprior(latents, context)
        self.ltm = Layer(context + 32 + VIEW_WIDTH, width)
        """The Latent Transform Module: fuses both hyperpriors with the base coordinates' context."""
        self.cpm = ModuleList(Layer(latents, 64, taps=27) for _ in range(passes - 1))
        """The Context Prediction Modules: convolutions in which what is not yet decoded is zero."""
        self.epm = ModuleList(EPM(width + (64 if index else 0), width, _GROUP) for index in range(passes))

    def forward(
        self,
        level: VoxelLevel,
        context: Array,
        view: Array,
        latents: Array | None,
        step: Array,
        quantise: Quantiser,
    ) -> Array:
        fused = self.ltm(context, self.hyperprior(level, context, latents, quantise), view)
        anchors, xp = is_anchor(level), get_namespace(level.device)
        groups = [xp.zeros((len(level), _GROUP), dtype=context.dtype, device=level.device)] * (self.latents // _GROUP)
        for index, epm in enumerate(self.epm):
            group = index // 2
            local = [self.cpm[index - 1](xp.concat(groups, 1), kernel_map=level.kernel_map)] if index else []
            values = None if latents is None else latents[:, group * _GROUP : (group + 1) * _GROUP]
            coded = quantise(values, epm(fused, *local), step, ~anchors if index % 2 else anchors)
            groups[group] = groups[group] + coded
        return xp.concat(groups, 1)


class FactorisedPrior(Module):
    """What stands in for CCEM in the ablation: one distribution a channel, given only the settings."""

    learning_boost = 30
    """Its few weights have far to go, and in an ablation they alone start untrained."""

    def __init__(self, latents: int, settings: int) -> None:
        self.epm = EPM(settings, 32, latents)

    def initialise(self) -> None:
        """Starts with narrow Gaussians, as nearly all trained latents round to zero."""
        self.epm.out.bias.data[len(self.epm.out.bias) // PREDICTED :] = -36

    def forward(self, settings: Array, latents: Array | None, step: Array, quantise: Quantiser) -> Array:
        return quantise(latents, self.epm(settings), step)
