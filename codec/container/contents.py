"""What a .vpc file holds, apart from how it is laid out in bytes."""

from dataclasses import KW_ONLY, dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from viewpcgc.codec.rate import RatePoint
from viewpcgc.codec.settings import Grid

VERSION = 3
"""The format version that the encoder writes."""
STREAM_SECTIONS = {
    "coordinates": "coordinates",
    "features": "features",
    "view": "view",
    "colour": "colour",
    "exact_values": "refinement",
    "patches": "refinement",
    "properties": "properties",
    "sparse_levels": "refinement",
    "predictive": "refinement",
    "normals": "properties",
    "order": "properties",
    "motion": "colour",
}
"""The stream kinds, each a field of `Tile`, with the section of `FileInfo.section_bytes` that counts it.

A kind's position is its bit in a tile's descriptor, so new kinds go at the end.
"""
SECTION_NAMES = ("coordinates", "features", "view", "refinement", "colour", "properties")
COLOUR_LEFT_OUT = "colour"
MODEL_HASH_BYTES = 4
MAX_TILE_POINTS = 1 << 21
CELL_KEY_BITS = 9  # A Morton key without these low bits is that of a cell of side 8.
MAX_INDEX = 1 << 40
MAX_STEP = 1e120
MAX_COARSENING = 1e30
MAX_DIRECTION = 63
FULL_IMPORTANCE = 256


class TileKind(IntEnum):
    VOXELS = 0  # The octree's voxels are the grid's.
    INDICES = 1  # Grid indices of any size, coded exactly.
    POINTS = 2  # Coordinates, coded exactly.


class Box(NamedTuple):
    """The minimum and the maximum of x, y and z, in the cloud's units."""

    low: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True)
class Tile:
    """A part of the cloud that decodes by itself.

    voxels: how many the octree codec was given.
    points: the rows that an exact tile decodes to, or the voxels within `span`; 0 in other tiles.
    span: the first and the last cell that a lossy tile keeps, where it overlaps its neighbours.
    box: the bounds of its decoded points, in a file with a tile index.
    refinement: versions 1 and 2 only. An exact tile's predictive stream, or its sparse levels and exact values.
    """

    kind: TileKind
    voxels: int
    points: int = 0
    coordinates: bytes = b""
    features: bytes = b""
    view: bytes = b""
    _: KW_ONLY
    colour: bytes = b""
    exact_values: bytes = b""
    patches: bytes = b""
    properties: bytes = b""
    sparse_levels: bytes = b""
    predictive: bytes = b""
    normals: bytes = b""
    order: bytes = b""
    motion: bytes = b""
    refinement: bytes = b""
    span: tuple[int, int] | None = None
    box: Box | None = None

    @property
    def streams(self) -> dict[str, bytes]:
        """The streams that are present, by kind, in file order."""
        return {name: stream for name in (*STREAM_SECTIONS, "refinement") if (stream := getattr(self, name))}

    @property
    def size(self) -> int:
        """The bytes of all its streams."""
        return sum(map(len, self.streams.values()))

    @property
    def rows(self) -> int:
        """The source points that the tile stands for, those of one voxel counted once."""
        return self.points or self.voxels


@dataclass(frozen=True)
class VoxelTransform:
    """Where voxels lie: at `(corner + voxel) * (grid.step * coarsening) + grid.origin`."""

    grid: Grid
    coarsening: float = 1.0
    corner: tuple[int, int, int] = (0, 0, 0)

    @property
    def step(self) -> float:
        return self.grid.step * self.coarsening


@dataclass(frozen=True)
class FavouredView:
    """Colour is coarser where a camera that looks along `direction` cannot see.

    pixel: the z-buffer's, in the cloud's units. hidden: how much an error counts there, out of FULL_IMPORTANCE.
    """

    direction: tuple[int, int, int]
    pixel: float
    hidden: int


@dataclass(frozen=True)
class Contents:
    """alpha is None in a lossless file, and rate wherever voxels are coded exactly.

    normal_error: in degrees, in a file whose tiles have normal streams.
    version: of the file that was read. Packing always writes VERSION.
    """

    model: bytes
    points: int
    tiles: tuple[Tile, ...]
    transform: VoxelTransform | None = None
    alpha: float | None = None
    rate: RatePoint | None = None
    offsets: str | None = None
    error_bound: float = 0.0
    colour_quality: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    colour_model: bytes | None = None
    favoured_view: FavouredView | None = None
    normal_error: float | None = None
    version: int = field(default=VERSION, compare=False)

    @property
    def merged_count(self) -> int:
        """The source points that shared a voxel with another, and so are in no tile."""
        return self.points - sum(tile.rows for tile in self.tiles)
