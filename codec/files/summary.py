"""What a cloud holds, in the few facts that a user checks first."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, PointCloud
from viewpcgc.codec.files.crs import get_crs_name
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.metrics.neighbours import sample_neighbour_distances


@dataclass(frozen=True)
class CloudSummary:
    """low, high, extent: the bounding box, in the cloud's units.
    spacing: the median distance from a point to its nearest neighbour, from a sample. None for one point.
    spacing_unit: that of z.
    units, crs: None where the file does not say.
    fields: the type of the colour and of each property, by name.
    """

    points: int
    low: list[float]
    high: list[float]
    extent: list[float]
    spacing: float | None
    spacing_unit: str | None
    units: str | None
    crs: str | None
    fields: dict[str, str]
    left_out: list[str]
    notes: list[str]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def as_text(self) -> dict[str, str]:
        """By label. A fact that does not apply is empty."""
        ranges = {axis: f"{low:.12g} to {high:.12g}" for axis, low, high in zip(AXIS_NAMES, self.low, self.high)}
        return {
            "points": f"{self.points:,}",
            "extent": " × ".join(f"{side:.6g}" for side in self.extent),
            **ranges,
            "spacing": "" if self.spacing is None else f"{self.spacing:.4g} {self.spacing_unit or ''}".strip(),
            "units": self.units or "unknown",
            "CRS": self.crs or "none",
            "fields": ", ".join(f"{name} ({kind})" for name, kind in self.fields.items()) or "none",
            "left out": "; ".join(self.left_out),
            "note": " ".join(self.notes),
        }


def summarise_cloud(cloud: PointCloud) -> CloudSummary:
    points, units = cloud.points, get_units(cloud.metadata)
    low, high = points.min(axis=0), points.max(axis=0)
    if units and units.horizontal != units.vertical:
        # Distances need one unit on every axis: that of z.
        across = units.horizontal.metres / units.vertical.metres
        narrowing = np.cos(np.radians((low[1] + high[1]) / 2)) if units.degrees else 1
        points = points * (across * narrowing, across, 1)

    fields = {} if cloud.colours is None else {"colour": cloud.colours.dtype.name}
    for name, values in cloud.properties.items():
        if cloud.colours is None or name not in COLOUR_NAMES:
            fields[name] = " × ".join(map(str, (*values.shape[1:], values.dtype.name)))
    return CloudSummary(
        points=len(cloud),
        low=low.tolist(),
        high=high.tolist(),
        extent=(high - low).tolist(),
        spacing=float(np.median(gaps)) if len(gaps := sample_neighbour_distances(points)) else None,
        spacing_unit=units.vertical.name if units else None,
        units=str(units) if units else None,
        crs=get_crs_name(cloud.metadata),
        fields=fields,
        left_out=list(cloud.left_out),
        notes=list(cloud.notes),
    )
