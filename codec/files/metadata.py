"""What a writer leaves out of a cloud's metadata: the difference between that and what its file reads back as."""

from typing import Any

from viewpcgc.codec.files.colours import EXACT_COLOUR_KEY
from viewpcgc.codec.files.crs import get_crs_name, has_las_crs_record
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.files.scans import describe_scan_headers, get_scan_headers

# Compared by meaning, since each format spells them in its own way.
_COMPARED_KEYS = ("units", "degrees", "crs", "comments", "obj_info", "las", "e57", "axis_names")
# These only tell a writer or the encoder how to treat values that every format holds.
_LAYOUT_KEYS = ("ply_float_colours", "ply_columns", "up_axis", EXACT_COLOUR_KEY)


def describe_unwritten_metadata(
    metadata: dict[str, Any], written: dict[str, Any], *, has_original_colours: bool = False
) -> list[str]:
    """Name each entry of `metadata` that `written`, the output's metadata, lacks. Unknown keys are named as such.

    `has_original_colours` says that the output holds the colour values as they were before any scaling.
    """
    missing = {key: value for key, value in metadata.items() if value and not written.get(key)}
    left_out = []
    has_crs = metadata.get("crs") or has_las_crs_record(metadata) or get_crs_name(metadata)
    keeps_crs = written.get("crs") or get_crs_name(written) or (metadata.get("las") and written.get("las"))
    loses_crs = bool(has_crs and not keeps_crs)
    if "las" in missing:
        left_out.append("the LAS header, with its scale" + " and coordinate system (CRS)" * loses_crs)
    elif loses_crs:
        left_out.append("the coordinate system (CRS)")
    units = get_units(metadata)
    if units and units != get_units(written):
        left_out.append(f"the units ({units})")
    elif "axis_names" in missing and not units:
        left_out.append(f"the axis names {', '.join(missing['axis_names'])}")
    if scan_headers := get_scan_headers(missing):
        del missing["scans"]
    left_out += describe_scan_headers(scan_headers, missing.get("e57", {}))
    if "comments" in missing or "obj_info" in missing:
        left_out.append("the header's comments")
    if (colour_scale := missing.pop("colour_scale", None)) and not has_original_colours:
        left_out.append(f"the colour scale, by which full brightness is {colour_scale}")
    if unknown_keys := [key for key in missing if key not in (*_COMPARED_KEYS, *_LAYOUT_KEYS)]:
        left_out.append(f"metadata: {', '.join(unknown_keys)}")
    return left_out
