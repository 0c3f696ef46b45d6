"""What a batch is asked to do, and what it tells its caller."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.settings import Settings

OUTPUT_KINDS = ("vpc", "ply", "figure")
REPORT_NAME = "report.csv"

Status = Literal["done", "skipped", "failed", "cancelled"]
"""Skipped means that an earlier run made the same outputs from the same source."""


@dataclass(frozen=True)
class BatchRequest:
    """Clouds among the inputs are encoded to `outputs`, and .vpc files are decoded."""

    inputs: tuple[Path, ...]
    """Files, or folders whose sub-folders are mirrored."""
    output: Path
    settings: Settings = field(default_factory=Settings)
    alphas: tuple[float, ...] = ()
    """Each input is coded at each of these, in place of the α of `settings`."""
    outputs: tuple[str, ...] = ("vpc",)
    shared_grid: bool = False
    overwrite: bool = False
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers see the same paths."""
    jobs: int | None = None
    """How many files are coded at once on this machine. By default that follows its cores."""
    decoded_suffix: str = ".ply"
    """The format that .vpc inputs are decoded to."""
    columns: tuple[str, ...] = ()
    """What the columns of text, NPY and .bin inputs are."""

    def __post_init__(self) -> None:
        if not self.outputs or not set(self.outputs) <= set(OUTPUT_KINDS):
            raise SettingsError(f"outputs must be one or more of {', '.join(OUTPUT_KINDS)}, not {list(self.outputs)}")
        if self.jobs is not None and self.jobs < 1:
            raise SettingsError(f"jobs must be at least 1, not {self.jobs}")
        for alpha in self.alphas:  # Raises if a rate setting other than α is given too.
            self.get_settings(alpha)

    def get_settings(self, alpha: float | None) -> Settings:
        if alpha is None:
            return self.settings
        return replace(self.settings, alpha=alpha)


@dataclass(frozen=True)
class Row:
    """One line of report.csv: what became of one input at one α."""

    input: str
    alpha: float | None
    status: Status
    outputs: tuple[str, ...] = ()
    """Relative to the output folder."""
    points: int | None = None
    source_bytes: int | None = None
    bytes: int | None = None
    bpp: float | None = None
    geometry_bpp: float | None = None
    d1_psnr: float | None = None
    voxel_size: float | None = None
    error_bound: float | None = None
    seconds: float | None = None
    message: str = ""
    """The cause of a failure, or what the outputs leave out."""
    d2_psnr: float | None = None
    luma_psnr: float | None = None
    view_psnr: float | None = None
    decoded_points: int | None = None
    length_unit: str | None = None
    """That of `voxel_size` and `error_bound`."""


@dataclass(frozen=True)
class Planned:
    """The first event: the input and α of each job. Later events index this list."""

    jobs: tuple[tuple[Path, float | None], ...]
    ignored: tuple[Path, ...] = ()
    """What the folders hold that is no point cloud."""


@dataclass(frozen=True)
class Advanced:
    """A job has done `share` of its work, from 0 to 1. Several jobs run at once."""

    index: int
    share: float


@dataclass(frozen=True)
class Finished:
    """Comes exactly once for each job, also when the batch is cancelled."""

    index: int
    row: Row


Event = Planned | Advanced | Finished
