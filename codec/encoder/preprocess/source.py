"""The cloud as the encoder takes it: checked, and without its non-finite points."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from viewpcgc.codec.cloud import MAX_POINTS, PointCloud
from viewpcgc.codec.errors import CloudError, EmptyCloudError
from viewpcgc.codec.files.colours import EXACT_COLOUR_KEY
from viewpcgc.codec.files.crs_units import get_length_unit
from viewpcgc.codec.grid.native_grid import NativeGrid, find_native_grid
from viewpcgc.codec.grid.quantise import BoundingBox, compute_bounding_box
from viewpcgc.codec.grid.spacing import LARGEST
from viewpcgc.codec.runtime.memory import TILE_BYTES_PER_POINT, require_memory
from viewpcgc.codec.units import Unit

TILE_VOXELS = 1_200_000
_BYTES_PER_POINT = 80  # Keys, their order, a search tree and the reconstruction.


class LasLattice(NamedTuple):
    scales: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Source:
    """points: (N, 3) float64, contiguous and finite. Colours and properties are those to be coded.

    axis_scale: factors of at least 1 that bring the axes into one unit, where theirs differ. Grids and
        error bounds are in that unit.
    degrees: how it is known that x and y are, or may be, longitude and latitude. None where they are lengths.
    exact_colour: whether colour is a measurement like the properties, and so kept exactly in a lossy file.
    normal_error: the angle in degrees within which the normals among the properties are kept. None is exact.
    """

    points: np.ndarray
    bounding_box: BoundingBox
    colours: np.ndarray | None = None
    properties: dict[str, np.ndarray] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()
    axis_scale: tuple[float, float, float] | None = None
    exact_colour: bool = False
    degrees: Literal["declared", "inferred"] | None = None
    notes: tuple[str, ...] = ()
    normal_error: float | None = None

    def select_points(self, rows: np.ndarray) -> Source:
        """Return some of the points, without their attributes."""
        points = self.points[rows]
        return replace(self, points=points, bounding_box=compute_bounding_box(points), colours=None, properties={})

    @property
    def length_unit(self) -> Unit | None:
        """The unit of `isotropic`, where it is known."""
        return get_length_unit(self.metadata)

    @cached_property
    def isotropic(self) -> Source:
        """The points alone, in one unit."""
        points = self.points if self.axis_scale is None else self.points.clip(-LARGEST, LARGEST) * self.axis_scale
        return Source(points, self.bounding_box if self.axis_scale is None else compute_bounding_box(points))

    @cached_property
    def native_grid(self) -> NativeGrid:
        return find_native_grid(self.isotropic.points, self.isotropic.bounding_box)

    @property
    def is_survey(self) -> bool:
        return bool(PointCloud(self.points, self.colours, self.properties).measurement_names)

    @property
    def exact_colour_cause(self) -> str | None:
        """Why the reader marked the colour as unfit for lossy coding, if it did."""
        return None if self.colours is None else self.metadata.get(EXACT_COLOUR_KEY)

    @property
    def las_lattice(self) -> LasLattice | None:
        las = self.metadata.get("las", {})
        if "scales" not in las or "offsets" not in las:
            return None
        return LasLattice(np.array(las["scales"], float), np.array(las["offsets"], float))

    @property
    def export_error(self) -> float:
        """How far a point off a LAS file's lattice moves when it is written back at that file's scale."""
        scales = self.metadata.get("las", {}).get("scales", 0.0)
        return float(np.linalg.norm(np.multiply(scales, self.axis_scale or 1.0))) / 2


def validate_cloud(cloud: PointCloud) -> Source:
    points = _validate_points(cloud.points)
    colours = None if cloud.colours is None else np.asarray(cloud.colours)
    if colours is not None and (colours.shape != points.shape or colours.dtype not in (np.uint8, np.uint16)):
        raise CloudError(f"colours must be {len(points)}×3 uint8 or uint16, not {colours.shape} {colours.dtype}")
    properties = {name: np.asarray(values) for name, values in cloud.properties.items()}
    for name, values in properties.items():
        if values.shape[:1] != (len(points),):
            raise CloudError(f"the property {name!r} has the shape {values.shape}, expected {len(points):,} rows")
    box, left_out, notes = compute_bounding_box(points), tuple(cloud.left_out), tuple(cloud.notes)
    source = Source(points, box, colours, properties, cloud.metadata, left_out, notes=notes)
    return source if source.bounding_box.finite else _drop_non_finite(source)


def _validate_points(array_like: Any) -> np.ndarray:
    try:
        points = np.asarray(array_like)
    except (TypeError, ValueError, RuntimeError) as error:
        raise CloudError(f"the points must be an N×3 array of numbers: {error}") from error
    if points.size == 0:
        raise EmptyCloudError(f"the cloud is empty: its points have the shape {points.shape}")
    if points.ndim != 2 or points.shape[1] != 3 or points.dtype.kind not in "iuf":
        raise CloudError(f"the points must be an N×3 array of numbers, not {points.shape} {points.dtype}")
    if len(points) > MAX_POINTS:
        raise CloudError(f"the cloud has {len(points):,} points, and the limit is {MAX_POINTS:,}")
    if points.dtype.kind != "f" and points.itemsize == 8:
        if (largest := max(int(points.max()), -int(points.min()))) > 2**53:
            raise CloudError(f"the integer coordinate ±{largest} is beyond 2**53, so float64 cannot return it")
    elif points.itemsize > 8 and not np.array_equal(points, points.astype(np.float64), equal_nan=True):
        raise CloudError(f"the points are {points.dtype}, and decoding returns float64: convert them first")
    copied = points.dtype != np.float64 or not points.flags.c_contiguous
    needed = len(points) * (_BYTES_PER_POINT + 24 * copied) + TILE_BYTES_PER_POINT * min(len(points), TILE_VOXELS)
    require_memory(needed, f"encoding {len(points):,} points")
    # A read-only array would make numba compile every kernel a second time.
    return np.require(points, np.float64, ["C", "A", "W", "E"])


def _drop_non_finite(source: Source) -> Source:
    finite = np.isfinite(source.points).all(axis=1)
    if not finite.any():
        raise EmptyCloudError(f"the cloud is empty: none of its points is finite, of {len(finite):,}")
    dropped = np.count_nonzero(~finite)
    return replace(
        source.select_points(finite),
        colours=None if source.colours is None else source.colours[finite],
        properties={name: values[finite] for name, values in source.properties.items()},
        left_out=(*source.left_out, f"{dropped:,} point{'s' * int(dropped > 1)} with non-finite coordinates"),
    )
