"""XYZ and CSV text, with the fewest digits that read back as the same numbers."""

import csv
import io
import re
from typing import Any, BinaryIO

import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, PointCloud
from viewpcgc.codec.files.colours import has_exact_colours
from viewpcgc.codec.files.column_inference import infer_attribute_names
from viewpcgc.codec.files.columns import cast_exactly, get_attribute_columns
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.files.metadata import describe_unwritten_metadata
from viewpcgc.codec.files.names import deduplicate_names, parse_axis_units
from viewpcgc.codec.files.table import BLOCK_ROWS
from viewpcgc.codec.files.text_header import find_header_axes


def write(stream: BinaryIO, cloud: PointCloud, suffix: str) -> list[str]:
    whole = cast_exactly(cloud.points, np.int64)
    attributes = get_attribute_columns(cloud)
    columns = [*(cloud.points if whole is None else whole).T, *attributes.values()]
    names = deduplicate_names([*_choose_axis_names(cloud.metadata, list(attributes)), *attributes])
    delimiter = "," if suffix == ".csv" else " "
    if suffix == ".csv":
        header = io.StringIO()
        csv.writer(header, lineterminator="\n").writerow(map(_as_text_cell, names))
        stream.write(header.getvalue().encode())
    elif suffix == ".txt":
        # PDAL needs this row, and takes any other character in it for the separator or refuses it.
        names = [re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") for name in names]
        names = deduplicate_names(name if name[:1].isalpha() else f"field_{name}" for name in names)
        stream.write(f"{' '.join(names)}\n".encode())
    elif tuple(names) not in (AXIS_NAMES, AXIS_NAMES + COLOUR_NAMES) or not _has_plain_colours(cloud):
        # Plain "x y z r g b" needs no header, and some programs accept none.
        names = [re.sub(r"\s", "_", name) for name in names]
        stream.write(f"# {' '.join(names)}\n".encode())

    for start in range(0, len(cloud), BLOCK_ROWS):
        # Multiplying turns True and False into numbers.
        cells = (map(str, (values[start : start + BLOCK_ROWS] * 1).tolist()) for values in columns)
        stream.write(("\n".join(map(delimiter.join, zip(*cells, strict=True))) + "\n").encode())

    written = parse_axis_units(names[:3]) | ({} if tuple(names[:3]) == AXIS_NAMES else {"axis_names": names[:3]})
    return describe_unwritten_metadata(cloud.metadata, written, has_original_colours=has_exact_colours(cloud))


def _choose_axis_names(metadata: dict[str, Any], attribute_names: list[str]) -> list[str]:
    """The source's names, such as "X (ft)", if they still give the cloud's units and would be read as its axes."""
    names = list(metadata.get("axis_names", AXIS_NAMES))
    is_usable = len(names) == 3 and find_header_axes([*names, *attribute_names]) == names
    return names if is_usable and get_units(parse_axis_units(names)) == get_units(metadata) else list(AXIS_NAMES)


def _has_plain_colours(cloud: PointCloud) -> bool:
    """Whether the only attribute is 8-bit colour that a reader would recognise without a header."""
    if cloud.colours is None or cloud.properties:
        return not cloud.properties
    inferred = infer_attribute_names(dict(zip(COLOUR_NAMES, cloud.colours.T, strict=True)))
    return cloud.colours.dtype == np.uint8 and tuple(inferred.values()) == COLOUR_NAMES


def _as_text_cell(name: str) -> str:
    """A spreadsheet would run a name such as "=A1" as a formula."""
    name = " ".join(name.split())
    return "'" + name if name.startswith(("=", "+", "-", "@")) else name
