"""The values of a LAS point's standard fields, from properties as other programs name and scale them."""

import re
from typing import Any, NamedTuple

import laspy
import numpy as np

from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud
from viewpcgc.codec.files.columns import Columns, cast_exactly
from viewpcgc.codec.files.names import normalise_name
from viewpcgc.codec.files.scans import get_field_limits, get_scan_headers, get_scan_indices

_OTHER_SPELLINGS = {
    "intensity": ("i",),
    "classification": ("class",),
    "return_number": ("returnnum",),
    "number_of_returns": ("numreturns", "returncount"),
    "scanner_channel": ("scanchannel",),
    "nir": ("infrared",),
    "scan_angle": ("scananglerank", "scanangledeg", "scanangledegrees"),
    "scan_angle_rank": ("scanangle", "scanangledeg", "scanangledegrees"),
}
_SCAN_ANGLE_STEP, _SCAN_ANGLE_TOLERANCE = 0.006, 1e-4  # In degrees.
_LEICA_INTENSITIES = 2048  # PTS files run from minus this to just under it.
_ADJUSTED_GPS_TIME_OFFSET = 1e9


class FieldValues(NamedTuple):
    """source_name: the property that `values` hold without loss, or None if that must also go into extra bytes."""

    values: np.ndarray
    source_name: str | None


def match_standard_fields(
    point_format: laspy.PointFormat, properties: Columns, cloud: PointCloud
) -> dict[str, FieldValues]:
    """The values of each standard field for which `properties` has a source. Colour is not among them."""
    fields = {}
    for dimension in list(point_format.standard_dimensions)[3:]:
        if dimension.name not in COLOUR_NAMES and (field := _match_field(dimension, properties, cloud)):
            fields[dimension.name] = field
    return fields


def _match_field(dimension: Any, properties: Columns, cloud: PointCloud) -> FieldValues | None:
    name = _find_property(dimension.name, properties)
    if name is None:
        return _derive_from_scans(dimension, properties, cloud)
    values = properties[name]
    if dimension.name == "intensity":
        return _convert_intensity(name, values, cloud)
    if dimension.name.startswith("scan_angle") and not (name == dimension.name and "las" in cloud.metadata):
        return _convert_scan_angle(name, values, dimension.name)
    return _fit_dimension(name, values, dimension)


def _find_property(dimension_name: str, properties: Columns) -> str | None:
    if dimension_name in properties:
        return dimension_name
    spellings = (normalise_name(dimension_name), *_OTHER_SPELLINGS.get(dimension_name, ()))
    return next((name for spelling in spellings for name in properties if normalise_name(name) == spelling), None)


def _fit_dimension(name: str, values: np.ndarray, dimension: Any) -> FieldValues | None:
    """`values` in the dimension's type, if it holds them. NaN becomes the default: 1 for returns, otherwise 0."""
    dtype, source_name = np.dtype(dimension.dtype or np.uint8), name
    if values.dtype.kind == "f" and dtype.kind != "f" and np.isnan(values).any():
        values, source_name = np.nan_to_num(values, nan=float("return" in dimension.name)), ""
    stored = cast_exactly(values, dtype)
    if stored is None or (dimension.dtype is None and stored.max() > dimension.max):
        return None
    return FieldValues(stored, source_name or None)


def _derive_from_scans(dimension: Any, properties: Columns, cloud: PointCloud) -> FieldValues | None:
    """E57 counts returns from 0, and times from the GPS time at which each scan started."""
    if dimension.name == "return_number" and (name := _find_property("return_index", properties)):
        return _fit_dimension(name, properties[name] + np.float64(1), dimension)
    if dimension.name == "gps_time" and "timeStamp" in properties and (indices := get_scan_indices(cloud)) is not None:
        starts = np.array(
            [scan.get("acquisitionStart", {}).get("dateTimeValue", 0) for scan in cloud.metadata["scans"]]
        )
        if starts.all() and properties["timeStamp"].dtype.kind == "f":
            times = starts[indices] - _ADJUSTED_GPS_TIME_OFFSET + np.nan_to_num(properties["timeStamp"])
            return FieldValues(times, None)
    return None


def _convert_scan_angle(name: str, values: np.ndarray, dimension_name: str) -> FieldValues | None:
    """Angles are in degrees, unless their name says radians or they are LAS 1.4's own steps."""
    magnitude = np.abs(np.nan_to_num(values.astype(np.float64))).max()
    if re.search(r"[(\[]rad", name.lower()):
        degrees = np.degrees(values.astype(np.float64))
    elif (name == "scan_angle" and values.dtype == np.int16) or magnitude > 180:
        steps = cast_exactly(values, np.int16)
        is_steps = steps is not None and dimension_name == "scan_angle" and (name == "scan_angle" or magnitude > 360)
        return FieldValues(values.astype(np.int16), name) if is_steps else None
    else:
        degrees = values.astype(np.float64)
    step, dtype, limit = (_SCAN_ANGLE_STEP, np.int16, 180) if dimension_name == "scan_angle" else (1, np.int8, 127)
    if np.abs(np.nan_to_num(degrees)).max() > limit:
        return None
    steps = np.rint(np.nan_to_num(degrees) / step)
    is_exact = (np.abs(steps * step - degrees) <= _SCAN_ANGLE_TOLERANCE).all()
    return FieldValues(steps.astype(dtype), name if is_exact else None)


def _convert_intensity(name: str, source: np.ndarray, cloud: PointCloud) -> FieldValues:
    """The values themselves if 16 bits hold them and all scans share a range. Otherwise they are scaled to fit."""
    limits = [get_field_limits(scan, "intensityLimits", "intensity") for scan in get_scan_headers(cloud.metadata)]
    indices = get_scan_indices(cloud) if len(set(limits) - {None}) > 1 else None
    if indices is None and (exact := cast_exactly(source, np.uint16)) is not None:
        return FieldValues(exact, name)
    values = np.nan_to_num(source.astype(np.float64), posinf=0, neginf=0)
    low, high = values.min(), values.max()
    if indices is not None:
        low, high = np.array([pair or (low, high) for pair in limits], np.float64)[indices].T
        values = ((values - low) / np.maximum(high - low, 1e-300)).clip(0, 1) * 65535
    elif low >= 0:
        values *= 65535 if high <= 1 else min(1, 65535 / high)
    elif low >= -_LEICA_INTENSITIES and high < _LEICA_INTENSITIES and (values == np.rint(values)).all():
        values += _LEICA_INTENSITIES
    else:
        values = (values - low) / ((high - low) or 1) * 65535
    return FieldValues(np.rint(values).astype(np.uint16), None)
