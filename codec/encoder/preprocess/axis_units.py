"""One unit of length for a cloud's three axes, and the max error in that unit."""

from dataclasses import replace
from typing import Any

import numpy as np

from viewpcgc.codec.encoder.preprocess.degrees import is_within_degree_range, may_be_degrees, measure_tallness
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.grid.spacing import sample_inliers
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.units import DEGREE


def unify_axis_units(source: Source, settings: Settings) -> Source:
    """Return the source with the settings' units in its metadata, and with the `axis_scale` that its units need.

    Where x and y only may be degrees, the scale is safe on both readings.
    """
    given = {"units": settings.units, "degrees": settings.degrees}
    metadata = source.metadata | {key: value for key, value in given.items() if value is not None}
    units, sample = get_units(metadata), sample_inliers(source.points)
    horizontal, vertical = (units.horizontal.metres, units.vertical.metres) if units else (1.0, 1.0)
    declared = bool(units and units.degrees)
    degrees = is_within_degree_range(sample) and (declared or (_is_undeclared(metadata) and may_be_degrees(source)))
    if declared and not degrees:
        if settings.degrees:
            x, y, _ = np.median(sample, axis=0)
            raise SettingsError(f"x and y cannot be degrees: their medians are {x:g} and {y:g}")
        horizontal = vertical
    elif degrees and (declared or settings.max_error):
        horizontal = DEGREE.metres
    elif degrees:  # The box becomes a cube, so that no axis collapses on either reading.
        horizontal = vertical * min(max(measure_tallness(sample), 1), DEGREE.metres)
    smallest = min(horizontal, vertical)
    scale = None if horizontal == vertical else (horizontal / smallest, horizontal / smallest, vertical / smallest)
    source = replace(source, metadata=metadata, axis_scale=scale)
    return replace(source, degrees="declared" if declared else "inferred") if degrees else source


def convert_max_error(source: Source, settings: Settings) -> float | None:
    """Return `max_error` in the unit of `source.isotropic`, for a source from `unify_axis_units`."""
    limit = settings.error_limit
    if limit is None or limit.unit is None:
        return limit and limit.value
    if (units := get_units(source.metadata)) is None:
        raise SettingsError(
            f"the max error {settings.max_error} has a unit, but the file does not say what its coordinates are in: "
            "give that with --units (units=), such as m or ft, or give a bare number"
        )
    return limit.value * limit.unit.metres / units.smallest.metres


def _is_undeclared(metadata: dict[str, Any]) -> bool:
    """Return whether nothing settles if x and y are degrees. A bare unit does not, as it may be that of z alone."""
    without_unit = {key: value for key, value in metadata.items() if key != "units"}
    return metadata.get("degrees") is None and get_units(without_unit) is None
