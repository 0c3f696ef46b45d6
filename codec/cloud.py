"""A point cloud as files hold it and as the codec returns it."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

MAX_POINTS = 500_000_000
AXIS_NAMES = ("x", "y", "z")
COLOUR_NAMES = ("red", "green", "blue")
NORMAL_NAMES = ("nx", "ny", "nz")
SCAN_INDEX_NAME = "scan_index"


@dataclass
class PointCloud:
    """Points with what belongs to them.

    points: (N, 3) float64, all finite.
    colours: (N, 3) RGB, uint8 or uint16.
    properties: every other per-point column by name, normals too, in the source's types.
        Colours that the source held as fractions stay here too, as red, green and blue, to remain exact.
    metadata: what the file's header said (PLY comments, a LAS file's scale and CRS), as JSON values.
    left_out: plain descriptions of what the source held and this cloud does not.
    notes: sentences on what the reader had to guess.
    """

    points: np.ndarray
    colours: np.ndarray | None = None
    properties: dict[str, np.ndarray] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list, kw_only=True)

    _ROW_FIELDS: ClassVar[tuple[str, ...]] = ("points", "colours")

    def __len__(self) -> int:
        return len(self.points)

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return a cloud of these points with their attributes. rows: indices, or a boolean mask."""
        indices = np.flatnonzero(rows) if rows.dtype == bool else rows
        arrays: dict[str, Any] = {
            name: value.take(indices, axis=0) for name in self._ROW_FIELDS if (value := getattr(self, name)) is not None
        }
        properties = {name: values.take(indices, axis=0) for name, values in self.properties.items()}
        return replace(self, **arrays, properties=properties)

    @property
    def normals(self) -> np.ndarray | None:
        if not all(name in self.properties for name in NORMAL_NAMES):
            return None
        return np.stack([self.properties[name] for name in NORMAL_NAMES], axis=1)

    @property
    def measurement_names(self) -> list[str]:
        """The properties that are not colour (with its opacity), normals or the scan index."""
        return [
            name for name in self.properties if name not in (*COLOUR_NAMES, "alpha", *NORMAL_NAMES, SCAN_INDEX_NAME)
        ]


def find_byte_factor(colours: np.ndarray) -> int | None:
    """What these colours are bytes times, if they are: 16-bit fields mostly hold 8-bit colour, scaled up or not."""
    brightest = colours.max()
    if brightest <= 255:
        return 1
    return next((factor for factor in (257, 256) if not (colours % factor).any()), None)
