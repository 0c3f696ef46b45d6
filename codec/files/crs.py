"""The coordinate reference system (CRS) that a cloud's metadata names. pyproj loads only where there is one."""

import base64
import math
import re
import struct
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from viewpcgc.codec.units import UNITS

if TYPE_CHECKING:
    from pyproj import CRS

LAS_CRS_USER = "LASF_Projection"
WKT_RECORD, GEO_KEYS_RECORD, GEO_TEXT_RECORD = 2112, 34735, 34737
PROJECTED, GEOGRAPHIC, GEOCENTRIC = 1, 2, 3
WKT_BIT = 16  # Of a LAS header's global encoding: the CRS is the WKT record, not the GeoTIFF keys.
UNITS_ONLY_CRS_NAME = "unknown"
"""Of the local CRS through which a LAS file states units without a position on Earth."""
EPSG_UNITS = {1025: "mm", 1033: "cm", 9001: "m", 9002: "ft", 9003: "us-ft", 9036: "km", 9096: "yd"}
_NAMED_IN_COMMENT = (
    (re.compile(r"\b(?:COMPD_CS|PROJCS|GEOGCS|GEOCCS|(?:COMPOUND|PROJ|GEOG|GEOD|BOUND)CRS)\[.*\]"), r"\g<0>"),
    (re.compile(r"\bEPSG(?:[\s_]*code)?[\s:=_-]*(\d{4,6}(?:\+\d{4,6})?)\b", re.IGNORECASE), r"EPSG:\1"),
)


class GeoKey(IntEnum):
    """GeoTIFF's keys, in which LAS before 1.4 holds its CRS."""

    MODEL = 1024
    CITATION = 1026
    GEOGRAPHIC_CRS = 2048
    GEOCENTRIC_UNIT = 2052
    PROJECTED_CRS = 3072
    PROJECTED_CITATION = 3073
    PROJECTED_UNIT = 3076
    VERTICAL_CRS = 4096
    VERTICAL_UNIT = 4099


def get_crs_name(metadata: dict[str, Any]) -> str | None:
    """Such as "WGS 84 / UTM zone 40S (EPSG:32740)"."""
    if crs := get_crs(metadata):
        return None if crs.is_engineering and crs.name == UNITS_ONLY_CRS_NAME else _format_crs_name(crs)
    keys = read_geo_keys(metadata)
    citation = keys.get(GeoKey.PROJECTED_CITATION) or keys.get(GeoKey.CITATION)
    return citation if isinstance(citation, str) else None


def get_crs(metadata: dict[str, Any]) -> CRS | None:
    if crs := get_explicit_crs(metadata):
        return crs
    keys = read_geo_keys(metadata)
    horizontal, vertical = _get_geo_key_crs(keys), get_epsg_crs(keys.get(GeoKey.VERTICAL_CRS))
    if horizontal and vertical and vertical.is_vertical and len(horizontal.axis_info) == 2:
        from pyproj.crs import CompoundCRS

        return _parse_crs(CompoundCRS(f"{horizontal.name} + {vertical.name}", [horizontal, vertical]).to_wkt())
    return horizontal


def get_explicit_crs(metadata: dict[str, Any]) -> CRS | None:
    """The CRS that is spelled out: in `metadata["crs"]`, in a LAS file's WKT record, or in a comment."""
    wkt = _get_las_record(metadata, WKT_RECORD).partition(b"\0")[0].decode(errors="replace")
    keys_rule = wkt and not metadata["las"].get("global_encoding", 0) & WKT_BIT
    texts = [metadata.get("crs"), "" if keys_rule and _contradicts_geo_keys(wkt, read_geo_keys(metadata)) else wkt]
    comments = [*metadata.get("comments", []), *metadata.get("obj_info", [])]
    for pattern, spelling in _NAMED_IN_COMMENT:
        named = {found.expand(spelling) for line in comments for found in pattern.finditer(line)}
        # "From EPSG:4326 to EPSG:32633" names none for certain.
        texts += named if len(named) == 1 else ()
    return next(filter(None, (_parse_crs(text) for text in texts if text and isinstance(text, str))), None)


def read_geo_keys(metadata: dict[str, Any]) -> dict[int, int | str]:
    directory, text = _get_las_record(metadata, GEO_KEYS_RECORD), _get_las_record(metadata, GEO_TEXT_RECORD)
    keys: dict[int, int | str] = {}
    for key, record, count, value in struct.iter_unpack("<4H", directory[8 : len(directory) // 8 * 8]):
        if record == GEO_TEXT_RECORD:
            keys[key] = text[value : value + count].decode(errors="replace").strip("|\0 ")
        elif record == 0:
            keys[key] = value
    return {key: value for key, value in keys.items() if value}


def get_epsg_crs(code: int | str | None) -> CRS | None:
    return _parse_crs(f"EPSG:{code}") if code else None


def has_las_crs_record(metadata: dict[str, Any]) -> bool:
    return any(_get_las_record(metadata, record_id) for record_id in (WKT_RECORD, GEO_KEYS_RECORD))


def is_in_area_of_use(crs: CRS, position: np.ndarray) -> bool:
    """Whether the x and y of `position` lie in the area for which EPSG defines the projected `crs`."""
    from pyproj import Proj

    registered = get_epsg_crs((crs.sub_crs_list or [crs])[0].to_epsg())
    if registered is None or not registered.is_projected or (area := registered.area_of_use) is None:
        return False
    longitude, latitude = Proj(registered)(position[0], position[1], inverse=True)
    return area.west <= longitude <= area.east and area.south <= latitude <= area.north


def _format_crs_name(crs: CRS) -> str:
    if code := crs.to_json_dict().get("id"):
        return f"{crs.name} ({code['authority']}:{code['code']})"
    return " + ".join(map(_format_crs_name, crs.sub_crs_list)) or crs.name


def _contradicts_geo_keys(wkt: str, keys: dict[int, int | str]) -> bool:
    """Whether `wkt` has another horizontal CRS or another unit than `keys`. If not, it only adds detail to them."""
    if not keys or (crs := _parse_crs(wkt)) is None:
        return False
    keyed_crs, keyed_vertical = _get_geo_key_crs(keys), get_epsg_crs(keys.get(GeoKey.VERTICAL_CRS))
    if keyed_crs and keyed_crs.to_epsg() != (crs.sub_crs_list or [crs])[0].to_epsg():
        return True
    for axis in crs.axis_info:
        is_vertical = axis.direction in ("up", "down")
        code = keys.get(GeoKey.VERTICAL_UNIT if is_vertical else GeoKey.PROJECTED_UNIT)
        if isinstance(code, int) and code in EPSG_UNITS and (is_vertical or not crs.is_geographic):
            metres = UNITS[EPSG_UNITS[code]].metres
        elif is_vertical and keyed_vertical:
            metres = keyed_vertical.axis_info[-1].unit_conversion_factor
        else:
            continue
        if not math.isclose(metres, axis.unit_conversion_factor, rel_tol=5e-7):
            return True
    return False


def _get_geo_key_crs(keys: dict[int, int | str]) -> CRS | None:
    model = keys.get(GeoKey.MODEL)
    if GeoKey.PROJECTED_CRS in keys or model == PROJECTED:
        crs = get_epsg_crs(keys.get(GeoKey.PROJECTED_CRS))
    else:
        crs = get_epsg_crs(keys.get(GeoKey.GEOGRAPHIC_CRS))
    if crs and model == GEOCENTRIC and crs.is_geographic and not crs.is_compound:
        # The key gives only the datum. EPSG:4978 lends its axes.
        parts = {key: value for key, value in crs.to_json_dict().items() if key.startswith("datum")}
        axes = crs.from_epsg(4978).to_json_dict()["coordinate_system"]
        return crs.from_json_dict(
            {"type": "GeodeticCRS", "name": f"{crs.name}, geocentric", "coordinate_system": axes, **parts}
        )
    return crs


@lru_cache(maxsize=16)
def _parse_crs(text: str) -> CRS | None:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    # Only WKT and codes: PROJ would search for a bare name, and open the files that its own strings name.
    if not re.match(r"\s*(\w+\s*\[|EPSG:\d)", text, re.IGNORECASE):
        return None
    # WKT2 wraps a dynamic CRS with the epoch of the coordinates, which pyproj does not unwrap.
    if wrapped := re.fullmatch(
        r"(?is)\s*COORDINATEMETADATA\s*\[(.*?)(?:,\s*(?:COORD)?EPOCH\s*\[[^]]*\])?\s*\]\s*", text
    ):
        return _parse_crs(wrapped[1])
    try:
        crs = CRS(text.strip())
    except CRSError:
        return None
    return crs.source_crs if crs.is_bound else crs


def _get_las_record(metadata: dict[str, Any], number: int) -> bytes:
    las = metadata.get("las", {})
    for record in [*las.get("vlrs", []), *las.get("evlrs", [])]:
        if (record["user"], record["id"]) == (LAS_CRS_USER, number):
            return base64.b64decode(record["data"])
    return b""
