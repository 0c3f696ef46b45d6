"""Which channels of a geometry network's layers must be pruned together."""

from dataclasses import dataclass, field

from viewpcgc.codec.networks.blocks import StackSize
from viewpcgc.codec.networks.config import LossyConfig, OctreeConfig

Segments = list[str | int]
"""A layer's leading channels, in order: a group's name, or a count of channels that are never pruned."""


@dataclass
class ChannelGroups:
    """widths: by group name. inputs and outputs: by layer name. Channels after the listed segments are kept."""

    widths: dict[str, int] = field(default_factory=dict)
    inputs: dict[str, Segments] = field(default_factory=dict)
    outputs: dict[str, Segments] = field(default_factory=dict)

    def get_width(self, segment: str | int) -> int:
        return segment if isinstance(segment, int) else self.widths[segment]

    def add_layer(self, name: str, inputs: Segments, outputs: Segments) -> None:
        self.inputs[name], self.outputs[name] = inputs, outputs

    def add_stack(self, prefix: str, stream: str, size: StackSize) -> None:
        self.widths[stream] = size.width
        for index in range(size.depth):
            name = f"{prefix}.{index}"
            narrow, around, hidden = (f"{name}:{role}" for role in ("narrow", "around", "hidden"))
            self.widths |= {narrow: size.narrow, around: size.narrow, hidden: size.hidden}
            self.add_layer(f"{name}.narrow", [stream], [narrow])
            self.add_layer(f"{name}.convolution", [narrow if size.narrow < size.width else stream], [around])
            self.add_layer(f"{name}.mix", [stream, around], [hidden])
            self.add_layer(f"{name}.out", [hidden], [stream])

    def add_stage(self, prefix: str, stream: str, size: StackSize) -> None:
        self.add_stack(f"{prefix}.blocks", stream, size)
        for name in ("value", "mask"):
            self.add_layer(f"{prefix}.ssa.{name}", [stream], [stream])


def describe_channel_groups(config: OctreeConfig | LossyConfig) -> ChannelGroups:
    return _describe_octree(config) if isinstance(config, OctreeConfig) else _describe_lossy(config)


def _describe_octree(config: OctreeConfig) -> ChannelGroups:
    groups = ChannelGroups()
    for stack in ("above", "parents", "causal"):
        groups.add_stack(stack, stack, getattr(config, stack))
    groups.add_layer("siblings", [], ["above"])
    groups.add_layer("up", ["above"], [])
    groups.add_layer("enter", [], ["parents"])
    groups.add_layer("merge", ["parents"], ["causal"])
    groups.add_layer("hidden", ["causal"], [])
    return groups


def _describe_lossy(config: LossyConfig) -> ChannelGroups:
    groups = ChannelGroups()
    groups.add_stack("context", "context", config.context)
    groups.add_layer("enter", [], ["context"])

    inputs: Segments = [64]
    for index, size in enumerate(config.encoder):
        encoder = f"encoder{index}"
        groups.add_stage(f"dis.{index}", encoder, size)
        groups.add_layer(f"dis.{index}.down", [*inputs, *["context"] * (index + 1 == len(config.encoder))], [encoder])
        inputs = [encoder] * 8
    groups.add_layer("to_latents", [encoder], [])
    for name, stream in (("encoder_mrrm", encoder), ("decoder_mrrm", "decoder0")):
        groups.add_layer(f"{name}.narrow", [stream], [])
        groups.add_layer(f"{name}.keep", [], [stream])

    groups.add_layer("ccem.hyperprior.pool", ["context"], [])
    groups.add_layer("ccem.ltm", ["context"], ["ltm"])
    groups.widths["ltm"] = config.entropy_width
    for index in range(config.latents // 4):
        groups.widths[f"epm{index}"] = config.entropy_width
        groups.add_layer(f"ccem.epm.{index}.hidden", ["ltm"], [f"epm{index}"])
        groups.add_layer(f"ccem.epm.{index}.out", [f"epm{index}"], [])

    decoder = "decoder0"
    groups.add_stage("top", decoder, config.decoder[0])
    groups.add_layer("from_context", ["context"], [decoder])
    groups.add_layer("from_latents", [], [decoder])
    groups.add_layer("classifier", [decoder], [])
    for index, size in enumerate(config.decoder[1:]):
        parent, decoder = decoder, f"decoder{index + 1}"
        groups.add_stage(f"uis.{index}", decoder, size)
        groups.add_layer(f"uis.{index}.up", [parent], [decoder] * 8)
        groups.add_layer(f"uis.{index}.classifier", [decoder], [])
    for name in ("qem.narrow", "qem.refine", "offsets.hidden"):
        groups.add_layer(name, [decoder], [])
    return groups
