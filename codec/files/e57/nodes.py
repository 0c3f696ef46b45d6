"""E57's tree of elements to JSON values and back, and the field names that the reader and the writer share."""

from collections.abc import Collection
from typing import Any

import numpy as np
from pye57 import libe57

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, NORMAL_NAMES
from viewpcgc.codec.files.scans import ScanHeader, get_field_limits

FieldType = dict[str, Any]
"""{"precision": "single" or "double"}, or {"minimum", "maximum"} and, for a scaled integer, {"scale", "offset"}."""

BLOCK_POINTS = 1 << 18
CARTESIAN_FIELDS = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL_FIELDS = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
COLOUR_FIELDS = ("colorRed", "colorGreen", "colorBlue")
NORMAL_FIELDS = ("nor:normalX", "nor:normalY", "nor:normalZ")
COLUMN_NAMES = dict(
    zip(CARTESIAN_FIELDS + COLOUR_FIELDS + NORMAL_FIELDS, AXIS_NAMES + COLOUR_NAMES + NORMAL_NAMES, strict=True)
)
INVALID_FLAGS = ("isIntensityInvalid", "isColorInvalid", "isTimeStampInvalid", "sphericalInvalidState")
OWN_PREFIX = "vpc"
"""Of the extension that holds properties without a standard field, and the source's units, CRS and comments."""
NAMESPACES = {"nor": "http://www.libe57.org/E57_NOR_surface_normals.txt", OWN_PREFIX: "urn:viewpcgc:e57"}


def read_children(node: Any, left_out: list[str], skipped: Collection[str] = ()) -> dict[str, Any]:
    """A structure's or vector's children by name. Those that hold binary data are named in `left_out`."""
    children: dict[str, Any] = {}
    for child in (node[index] for index in range(node.childCount())):
        name = child.elementName()
        if name in skipped:
            continue
        match child:
            case libe57.StructureNode():
                children[name] = read_children(child, left_out)
            case libe57.VectorNode():
                children[name] = list(read_children(child, left_out).values())
            case libe57.ScaledIntegerNode():
                children[name] = child.scaledValue()
            case libe57.IntegerNode() | libe57.FloatNode() | libe57.StringNode():
                children[name] = child.value()
            case _:
                left_out.append(f"the E57 element {name}")
    return children


def create_node(file: Any, value: Any) -> Any:
    match value:
        case dict():
            node = libe57.StructureNode(file)
            for name, child in value.items():
                node.set(name, create_node(file, child))
            return node
        case list():
            node = libe57.VectorNode(file, True)
            for child in value:
                node.append(create_node(file, child))
            return node
        case str():
            return libe57.StringNode(file, value)
        case int():
            return libe57.IntegerNode(file, value)
    return libe57.FloatNode(file, value)


def read_field_type(node: Any) -> FieldType | None:
    """None for a field that is not a number."""
    match node:
        case libe57.FloatNode():
            return {"precision": "single" if node.precision() == libe57.E57_SINGLE else "double"}
        case libe57.IntegerNode():
            return {"minimum": node.minimum(), "maximum": node.maximum()}
        case libe57.ScaledIntegerNode():
            limits = {"minimum": node.minimum(), "maximum": node.maximum()}
            return limits | {"scale": node.scale(), "offset": node.offset()}
    return None


def create_field_node(file: Any, field_type: FieldType) -> Any:
    if "precision" in field_type:
        if field_type["precision"] == "double":
            return libe57.FloatNode(file)
        return libe57.FloatNode(file, 0.0, libe57.E57_SINGLE, libe57.E57_FLOAT_MIN, libe57.E57_FLOAT_MAX)
    low, high = field_type["minimum"], field_type["maximum"]
    if "scale" in field_type:
        return libe57.ScaledIntegerNode(file, low, low, high, field_type["scale"], field_type["offset"])
    return libe57.IntegerNode(file, low, low, high)


def create_buffers(file: Any, field_types: dict[str, FieldType], size: int) -> tuple[dict[str, np.ndarray], Any]:
    """An array of `size` unscaled values for each field, and the library's handle on those arrays."""
    arrays, buffers = {}, libe57.VectorSourceDestBuffer()
    for name, field_type in field_types.items():
        # pye57 takes 64-bit integers only under the type code "q".
        arrays[name] = np.empty(size, {"single": "f", "double": "d"}.get(field_type.get("precision", ""), "q"))
        buffers.append(libe57.SourceDestBuffer(file, name, arrays[name], size, True, False))
    return arrays, buffers


def convert_raw_values(raw: np.ndarray, field_type: FieldType) -> np.ndarray:
    """A new array of the values that a field's unscaled ones stand for, in the smallest type that holds them."""
    if "precision" in field_type:
        return raw.copy()
    if "scale" in field_type:
        return raw * field_type["scale"] + field_type["offset"]
    limits = (np.iinfo(code) for code in ("u1", "i1", "u2", "i2", "u4", "i4", "i8"))
    low, high = field_type["minimum"], field_type["maximum"]
    return raw.astype(next(limit.dtype for limit in limits if limit.min <= low and high <= limit.max))


def get_colour_limits(header: ScanHeader) -> dict[str, tuple[float, float]]:
    """Black and white of each colour field for which the scan states them."""
    return {name: limits for name in COLOUR_FIELDS if (limits := get_field_limits(header, "colorLimits", name))}


def choose_colour_scale(headers: list[ScanHeader]) -> tuple[int | None, bool]:
    """The value of full brightness for all scans (None if unstated), and whether any scan must be rescaled to it."""
    limits = {pair for header in headers for pair in get_colour_limits(header).values()}
    if not limits:
        return None, False
    widest = max(high - low for low, high in limits)
    full_scale = 1 if widest <= 1 else 255 if widest <= 255 else 65535
    return full_scale, limits != {(0, full_scale)}
