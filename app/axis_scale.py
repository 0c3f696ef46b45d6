"""The conversion of degrees and mixed units to the coordinates in which clouds are drawn and PSNRs are measured."""

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.units import Units


def resolve_axis_units(cloud: PointCloud, units: str | None = None, degrees: bool | None = None) -> Units | None:
    """Return the declared units, or degrees where the encoder infers them. units, degrees: as in `Settings`."""
    overrides = {"units": units, "degrees": degrees}
    metadata = cloud.metadata | {key: value for key, value in overrides.items() if value is not None}
    if metadata.get("degrees") is None and get_units(cloud.metadata) is None and _infer_degrees(cloud):
        metadata["degrees"] = True
    return get_units(metadata)


def compute_axis_scale(cloud: PointCloud, units: Units | None) -> np.ndarray:
    """Return the factor on each axis that converts it to the unit of z."""
    axis_scale = np.ones(3)
    if units and units.horizontal != units.vertical:
        axis_scale[:2] = units.horizontal.metres / units.vertical.metres
        axis_scale[0] *= np.cos(np.radians(cloud.points[:, 1].mean())) if units.degrees else 1
    return axis_scale


def _infer_degrees(cloud: PointCloud) -> bool:
    """Run the encoder's test, but only for a cloud that is taller than it is wide."""
    x, y, z = np.ptp(cloud.points[:: 1 + len(cloud) // 10_000], axis=0)
    if z <= max(x, y):
        return False
    from viewpcgc.codec.encoder.preprocess.degrees import may_be_degrees
    from viewpcgc.codec.encoder.preprocess.source import validate_cloud

    return may_be_degrees(validate_cloud(cloud))
