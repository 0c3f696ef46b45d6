"""What a .vpc file says about itself, read without the model."""

from dataclasses import asdict, dataclass
from typing import Any

from viewpcgc.codec.container.contents import SECTION_NAMES, STREAM_SECTIONS, Contents
from viewpcgc.codec.container.layout import TileReader
from viewpcgc.codec.container.source import FileSource, open_source


@dataclass(frozen=True)
class FileInfo:
    """docs/api.md describes each field. Lengths are in the cloud's units, and sizes in bytes."""

    version: int
    model: str
    lossless: bool
    alpha: float | None
    points: int
    voxel_size: float | None
    error_bound: float
    size: int
    section_bytes: dict[str, int]
    left_out: list[str]
    tiles: int = 1
    coarsening: float = 1.0
    stride: int = 1
    offsets: bool = False
    colour_quality: float | None = None
    mode: str = "lossy"
    normal_error: float | None = None
    keep_order: bool = False

    @property
    def bpp(self) -> float:
        return 8 * self.size / self.points

    @property
    def geometry_bpp(self) -> float:
        """Everything but colour and properties: the header and the view count."""
        return 8 * (self.size - self.section_bytes["colour"] - self.section_bytes["properties"]) / self.points

    def as_dict(self) -> dict[str, Any]:
        return {**asdict(self), "bpp": self.bpp, "geometry_bpp": self.geometry_bpp}


def inspect(data: FileSource) -> FileInfo:
    """Checks the whole file and describes it. Raises CorruptFileError or NewerVersionError."""
    with open_source(data) as file:
        return describe_contents(TileReader(file).read_contents(), file.size)


def describe_contents(contents: Contents, size: int) -> FileInfo:
    streams = dict.fromkeys(SECTION_NAMES, 0)
    for tile in contents.tiles:
        for name, stream in tile.streams.items():
            streams[STREAM_SECTIONS.get(name, name)] += len(stream)
    transform, mode = contents.transform, _classify_mode(contents)
    return FileInfo(
        version=contents.version,
        model=contents.model.hex(),
        lossless=mode == "lossless",
        alpha=contents.alpha,
        points=contents.points,
        voxel_size=transform.grid.step if transform else None,
        error_bound=contents.error_bound,
        size=size,
        section_bytes={"header": size - sum(streams.values()), **streams},
        left_out=list_left_out(contents),
        tiles=len(contents.tiles),
        coarsening=transform.coarsening if transform else 1.0,
        stride=contents.rate.stride if contents.rate else 1,
        offsets=contents.offsets is not None,
        colour_quality=contents.colour_quality,
        mode=mode,
        normal_error=contents.normal_error,
        keep_order=bool(contents.tiles[0].order),
    )


def _classify_mode(contents: Contents) -> str:
    """Lossless only where everything comes back."""
    if contents.alpha is not None:
        return "lossy"
    if contents.error_bound or contents.merged_count:
        return "exact on a grid"
    has_exact_attributes = contents.colour_quality is None and contents.normal_error is None
    return "lossless" if has_exact_attributes and not contents.left_out else "exact points"


def list_left_out(contents: Contents) -> list[str]:
    """The names in the file, and the points that a grid merged, unless they were a few samples of a surface."""
    merged = contents.merged_count
    merges_most = contents.version >= 3 and 2 * merged >= contents.points  # Earlier files decode as they always have.
    if merged and (contents.alpha is None or contents.tiles[0].properties or merges_most):
        return [*contents.left_out, f"{merged:,} point{'s' * (merged > 1)} that shared a voxel with another"]
    return list(contents.left_out)
