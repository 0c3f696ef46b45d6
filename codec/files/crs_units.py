"""The units of a cloud's coordinates, from its metadata and CRS."""

import math
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.codec.files.crs import (
    EPSG_UNITS,
    GEOCENTRIC,
    GEOGRAPHIC,
    GeoKey,
    get_crs,
    get_epsg_crs,
    get_explicit_crs,
    read_geo_keys,
)
from viewpcgc.codec.units import DEGREE, UNITS, Unit, Units, find_unit

if TYPE_CHECKING:
    from pyproj import CRS


def get_units(metadata: dict[str, Any]) -> Units | None:
    """None where nothing says. `metadata["units"]` overrides the CRS, but beside degrees one unit is of z alone.

    `metadata["degrees"]`, where present, says whether x and y are longitude and latitude.
    """
    horizontal, vertical = (DEGREE, None) if metadata.get("degrees") else _get_declared_units(metadata)
    if horizontal == DEGREE and metadata.get("degrees") is False:
        horizontal = None
    if isinstance(text := metadata.get("units"), str) and (stated := parse_units(text)):
        return Units(DEGREE, stated.vertical) if horizontal == DEGREE else stated
    if horizontal is None:
        return None
    return Units(horizontal, vertical or (UNITS["m"] if horizontal == DEGREE else horizontal))


def get_length_unit(metadata: dict[str, Any]) -> Unit | None:
    """Return the unit of a coded file's voxel size and error bound, or None where nothing says."""
    return units.smallest if (units := get_units(metadata)) else None


def parse_units(text: str) -> Units | None:
    """The inverse of `str(units)`: "ft", "m, with z in us-ft" or "degree, with z in m"."""
    horizontal_name, _, vertical_name = text.partition(", with z in ")
    horizontal = DEGREE if horizontal_name == DEGREE.name else find_unit(horizontal_name)
    vertical = find_unit(vertical_name or horizontal_name)
    return Units(horizontal, vertical) if horizontal and vertical else None


def make_units_metadata(units: Units | None) -> dict[str, Any]:
    """The entries from which `get_units` returns `units`."""
    if units is None:
        return {}
    return {"units": units.vertical.name, "degrees": True} if units.degrees else {"units": str(units)}


def parse_unit_comments(comments: list[str]) -> dict[str, Any]:
    """The metadata that the last comment such as "units mm" or "File units = meters" gives."""
    matches = (re.fullmatch(r"(?i)\s*(?:file )?units?\s*[:=]?\s*(.+?)\s*", line) for line in reversed(comments))
    return make_units_metadata(next(filter(None, (parse_units(match[1]) for match in matches if match)), None))


def get_metre_factors(units: Units | None) -> np.ndarray | None:
    """What converts x, y and z to metres, leaving degrees as they are. None if nothing would change."""
    if units is None:
        return None
    factors = np.array([1 if units.degrees else units.horizontal.metres] * 2 + [units.vertical.metres])
    return None if (factors == 1).all() else factors


def convert_crs_units(crs: CRS, units: Units) -> CRS:
    """`crs` with its linear axes in `units`: the same projection and datum. `crs` itself if they already are."""
    description, is_changed = crs.to_json_dict(), False
    parts = zip(crs.sub_crs_list or [crs], description.get("components", [description]), strict=True)
    for part, part_description in parts:
        for axis, axis_description in zip(
            part.axis_info, part_description.get("coordinate_system", {}).get("axis", [])
        ):
            is_vertical = axis.direction in ("up", "down")
            unit = units.vertical if is_vertical else units.horizontal
            is_linear = is_vertical or not (part.is_geographic or units.degrees)
            if is_linear and not math.isclose(unit.metres, axis.unit_conversion_factor, rel_tol=5e-7):
                axis_description["unit"] = {
                    "type": "LinearUnit",
                    "name": get_wkt_unit_name(unit),
                    "conversion_factor": unit.metres,
                }
                is_changed = True
                if part_description.pop("id", None):
                    part_description["name"] += f", in {unit.name}"
    if not is_changed:
        return crs
    description.pop("id", None)
    return crs.from_json_dict(description)


def get_wkt_unit_name(unit: Unit) -> str:
    return {"m": "metre", "ft": "foot", "us-ft": "US survey foot"}.get(unit.name, unit.name)


def _get_declared_units(metadata: dict[str, Any]) -> tuple[Unit | None, Unit | None]:
    keys = read_geo_keys(metadata)

    def get_key_unit(key: GeoKey) -> Unit | None:
        return UNITS.get(EPSG_UNITS.get(code, "")) if isinstance(code := keys.get(key), int) else None

    horizontal, vertical = _get_axis_units(get_crs(metadata))
    # Surveys in feet often give the code of the metric CRS, and their unit in a key of its own.
    if not get_explicit_crs(metadata):
        model, vertical = keys.get(GeoKey.MODEL), get_key_unit(GeoKey.VERTICAL_UNIT) or vertical
        if horizontal != DEGREE:
            unit_key = GeoKey.GEOCENTRIC_UNIT if model == GEOCENTRIC else GeoKey.PROJECTED_UNIT
            horizontal = get_key_unit(unit_key) or horizontal or (DEGREE if model == GEOGRAPHIC else None)
    vertical = vertical or get_key_unit(GeoKey.VERTICAL_UNIT)
    return horizontal, vertical or _get_axis_units(get_epsg_crs(keys.get(GeoKey.VERTICAL_CRS)))[1]


def _get_axis_units(crs: CRS | None) -> tuple[Unit | None, Unit | None]:
    horizontal = vertical = None
    for axis in crs.axis_info if crs else ():
        known = (
            unit for unit in UNITS.values() if math.isclose(unit.metres, axis.unit_conversion_factor, rel_tol=5e-7)
        )
        unit = next(known, Unit(axis.unit_name, axis.unit_conversion_factor))
        if axis.direction in ("up", "down"):
            vertical = unit
        else:
            horizontal = DEGREE if crs and crs.is_geographic else unit
    return horizontal, vertical
