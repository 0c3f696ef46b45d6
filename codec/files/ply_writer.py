"""Binary little-endian PLY, with float coordinates where they are exact and double otherwise."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, PointCloud
from viewpcgc.codec.files.colours import EXACT_COLOUR_NAMES, derive_splat_colours, has_exact_colours, narrow_colours
from viewpcgc.codec.files.columns import Columns, cast_exactly, get_attribute_columns
from viewpcgc.codec.files.crs_units import get_units, parse_unit_comments
from viewpcgc.codec.files.metadata import describe_unwritten_metadata
from viewpcgc.codec.files.names import deduplicate_names
from viewpcgc.codec.files.ply_header import HIGH_WORD_SUFFIX, LOW_WORD_SUFFIX, TYPES, Y_UP_COMMENT

_TYPE_NAMES = {np.dtype(TYPES[name]): name for name in "char uchar short ushort int uint float double".split()}  # noqa: SIM905


def write(stream: BinaryIO, cloud: PointCloud, suffix: str) -> list[str]:
    left_out: list[str] = []
    single = cast_exactly(cloud.points, np.float32)
    columns = dict(zip(AXIS_NAMES, (cloud.points if single is None else single).T, strict=True))
    for name, values in get_attribute_columns(_use_byte_colours(cloud)).items():
        stored = values if values.dtype in _TYPE_NAMES else cast_exactly(values, "i4", "u4", "f8")
        if stored is not None:
            columns[name] = stored
        elif values.dtype.kind in "iu":
            columns[name + HIGH_WORD_SUFFIX] = (values >> 32).astype(f"{values.dtype.kind}4")
            columns[name + LOW_WORD_SUFFIX] = values.astype(np.uint32)
        else:
            columns[name] = values.astype(np.float64)
            left_out.append(f"the precision of property {name} beyond float64")
    columns = _restore_splat_layout(columns, cloud.metadata.get("ply_columns", {}), left_out)

    written = _build_comments(cloud.metadata)
    names = deduplicate_names(re.sub(r"\s", "_", _escape_text(name)) or "unnamed" for name in columns)
    lines = [
        *("ply", "format binary_little_endian 1.0"),
        *(f"comment {_escape_text(line)}" for line in written["comments"]),
        *(f"obj_info {_escape_text(line)}" for line in written["obj_info"]),
        f"element vertex {len(cloud)}",
        *(f"property {_TYPE_NAMES[values.dtype]} {name}" for name, values in zip(names, columns.values(), strict=True)),
        "end_header\n",
    ]
    rows = np.rec.fromarrays(
        list(columns.values()), [("", values.dtype.newbyteorder("<")) for values in columns.values()]
    )
    stream.write("\n".join(lines).encode())
    stream.write(rows.view(np.uint8).data)
    written |= parse_unit_comments(written["comments"])
    return (
        describe_unwritten_metadata(cloud.metadata, written, has_original_colours=has_exact_colours(cloud)) + left_out
    )


def _build_comments(metadata: dict[str, Any]) -> dict[str, list[str]]:
    """The source's comments, and one each for the units and a y axis that is up, unless those are among them."""
    written = {key: list(metadata.get(key, [])) for key in ("comments", "obj_info")}
    if (units := get_units(metadata)) and units != get_units(written | parse_unit_comments(written["comments"])):
        written["comments"].append(f"units {units}")
    if metadata.get("up_axis") == "y" and Y_UP_COMMENT not in written["comments"]:
        written["comments"].append(Y_UP_COMMENT)
    return written


def _use_byte_colours(cloud: PointCloud) -> PointCloud:
    """Open3D and VTK take any colour for bytes. Fractions stay beside them, unless a PLY source had them in place."""
    if cloud.colours is None or (has_exact_colours(cloud) and cloud.metadata.get("ply_float_colours")):
        return cloud
    renamed = dict(zip(COLOUR_NAMES, EXACT_COLOUR_NAMES, strict=True)) if has_exact_colours(cloud) else {}
    properties = {renamed.get(name, name): values for name, values in cloud.properties.items()}
    return replace(cloud, colours=narrow_colours(cloud.colours), properties=properties)


def _restore_splat_layout(columns: Columns, source_types: dict[str, str], left_out: list[str]) -> Columns:
    """Gaussian splat viewers assume the source's row layout, so its order and types return, with no added colour."""
    if not source_types or derive_splat_colours({name: columns[name][:1] for name in columns}) is None:
        return columns
    names = [name for name in source_types if name in columns]
    names += [name for name in columns if name not in source_types and name not in COLOUR_NAMES]
    restored = {name: columns[name] for name in names}
    for name in AXIS_NAMES:
        restored[name] = columns[name].astype(np.float32 if source_types.get(name) == "float32" else np.float64)
    if error := max(np.abs(restored[name] - columns[name]).max() for name in AXIS_NAMES):
        left_out.append(f"precision finer than the source's float32: coordinates moved by up to {error:.3g}")
    return restored


def _escape_text(text: str) -> str:
    """A PLY header is ASCII, and strict readers refuse any other character, so those are escaped."""
    return " ".join(text.encode("ascii", "backslashreplace").decode().splitlines())
