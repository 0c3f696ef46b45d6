"""The networks' widths, depths and switches. A weights file and a checkpoint carry their own.

A stored configuration that lacks a field takes the field's default. So a new field's default must build the network as
it was before the field, and defaults never change. What new training uses goes in DEFAULT_CONFIGS.
"""

from dataclasses import dataclass, fields
from typing import Any

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.networks.blocks import WIDTHS, StackSize


@dataclass(frozen=True)
class OctreeConfig:
    above: StackSize = StackSize(64, 32, 128, 2)
    parents: StackSize = StackSize(96, 32, 128, 2)
    causal: StackSize = StackSize(96, 64, 128, 3)


@dataclass(frozen=True)
class LossyConfig:
    """`encoder` runs from stride 4 up to the latents' stride, and `decoder` from there down to stride 2."""

    context: StackSize
    encoder: tuple[StackSize, ...]
    decoder: tuple[StackSize, ...]
    entropy_width: int
    latents: int = 16
    view_resolution: int = 256
    view: bool = True
    ssa: bool = True
    mrrm: bool = True
    ccem: bool = True
    qem: bool = True

    def __post_init__(self) -> None:
        if self.view_resolution not in range(16, 2049, 16):
            raise SettingsError(f"view_resolution must be a multiple of 16 up to 2048, not {self.view_resolution}")
        if not all(width in WIDTHS for width in (self.entropy_width, self.latents)) or self.latents > 64:
            raise SettingsError(
                f"entropy_width ({self.entropy_width}) and latents ({self.latents}) must be multiples of 8, "
                "with at most 64 latents"
            )

    @property
    def stride(self) -> int:
        return 2 << len(self.encoder)


@dataclass(frozen=True)
class ColourConfig:
    """The predictor's trunk and its count of linear paths, and the filter's."""

    width: int
    depth: int
    paths: int
    filter_width: int
    filter_depth: int
    filter_paths: int

    def __post_init__(self) -> None:
        widths = self.width, self.paths, self.filter_width, self.filter_paths
        if not all(width in WIDTHS for width in widths) or not {self.depth, self.filter_depth} <= {*range(17)}:
            raise SettingsError(f"colour's widths must be multiples of 8, and its depths at most 16: {self}")


@dataclass(frozen=True)
class InterColourConfig(ColourConfig):
    """Colour networks that also read a prediction from other frames."""


Config = OctreeConfig | LossyConfig | ColourConfig
SWITCHES = ("view", "ssa", "mrrm", "ccem", "qem", "view_resolution")
"""The fields that a user chooses when training."""

DEFAULT_CONFIGS: dict[str, Config] = {
    "octree": OctreeConfig(),
    "stride8": LossyConfig(
        context=StackSize(128, 64, 192, 3),
        encoder=(StackSize(64, 32, 128, 1), StackSize(192, 64, 256, 3)),
        decoder=(StackSize(192, 64, 256, 4), StackSize(128, 64, 160, 3), StackSize(32, 32, 96, 2)),
        entropy_width=160,
    ),
    "stride4": LossyConfig(
        context=StackSize(96, 64, 160, 2),
        encoder=(StackSize(128, 64, 192, 3),),
        decoder=(StackSize(128, 64, 192, 4), StackSize(64, 32, 128, 3)),
        entropy_width=96,
    ),
    "colour": ColourConfig(96, 2, 64, 64, 1, 48),
    "inter": InterColourConfig(96, 2, 64, 64, 1, 48),
}
ARCHITECTURES: dict[str, dict[str, Config]] = {
    "standard": DEFAULT_CONFIGS,
    "small": DEFAULT_CONFIGS
    | {
        "octree": OctreeConfig(StackSize(48, 32, 96, 1), StackSize(64, 32, 96, 1), StackSize(64, 32, 96, 2)),
        "stride8": LossyConfig(
            context=StackSize(96, 32, 128, 2),
            encoder=(StackSize(64, 32, 64, 1), StackSize(128, 64, 192, 2)),
            decoder=(StackSize(128, 64, 192, 3), StackSize(64, 32, 128, 2), StackSize(32, 32, 64, 1)),
            entropy_width=96,
        ),
        "stride4": LossyConfig(
            context=StackSize(64, 32, 96, 1),
            encoder=(StackSize(64, 32, 128, 2),),
            decoder=(StackSize(96, 32, 128, 3), StackSize(32, 32, 96, 1)),
            entropy_width=48,
        ),
    },
    "wide": DEFAULT_CONFIGS | {"colour": ColourConfig(192, 3, 96, 128, 2, 64)},
}
"""Each part's configuration, by the name that `viewpcgc train --architecture` takes."""


def parse_config(part: str, values: dict[str, Any]) -> Config:
    """The inverse of `dataclasses.asdict`. It raises ValueError or TypeError for what no network can be built from."""
    model = DEFAULT_CONFIGS[part]
    if unknown := {*values} - {field.name for field in fields(model)}:
        raise ValueError(f"{part} has the setting {min(unknown)!r}, which may need a later release")

    def restored(value: Any, like: Any) -> Any:
        if isinstance(like, StackSize):
            return StackSize(*(restored(number, 0) for number in value)).checked()
        if isinstance(like, tuple) and len(value) == len(like):
            return tuple(map(restored, value, like))
        if type(value) is not type(like) or isinstance(like, tuple):
            raise ValueError(f"{part} cannot have the setting {value!r:.40}")
        return value

    return type(model)(**{name: restored(values[name], getattr(model, name)) for name in values})
