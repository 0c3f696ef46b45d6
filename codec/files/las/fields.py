"""Which field of a LAS point holds each of a cloud's properties."""

from dataclasses import dataclass

import laspy
import numpy as np

from viewpcgc.codec.cloud import AXIS_NAMES, COLOUR_NAMES, PointCloud
from viewpcgc.codec.files.colours import has_exact_colours
from viewpcgc.codec.files.columns import Columns, flatten_properties
from viewpcgc.codec.files.las.extra_bytes import (
    MAX_DESCRIPTORS,
    MAX_NAME_BYTES,
    ExtraField,
    build_descriptor_records,
    create_field,
    parse_source_fields,
)
from viewpcgc.codec.files.las.header import Record
from viewpcgc.codec.files.las.standard_values import FieldValues, match_standard_fields
from viewpcgc.codec.files.names import deduplicate_names, normalise_name

_FORMAT_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}


@dataclass
class PointLayout:
    """standard: the values by dimension. extras: the fields after them, whose values are in `properties`."""

    point_format: laspy.PointFormat
    standard: Columns
    extras: list[ExtraField]
    properties: Columns
    descriptors: list[Record]

    @property
    def extra_bytes(self) -> int:
        return sum(each.size for each in self.extras)


def build_point_layout(cloud: PointCloud, left_out: list[str]) -> PointLayout:
    las, properties, colours = cloud.metadata.get("las", {}), flatten_properties(cloud), {}
    if cloud.colours is not None:
        widen = cloud.colours.dtype == np.uint8 and not las.get("byte_colours")
        colours = dict(zip(COLOUR_NAMES, (cloud.colours * np.uint16(257 if widen else 1)).T, strict=True))
        if has_exact_colours(cloud):
            left_out.append("the colours' original values: LAS holds 16-bit integers")
            properties = {name: values for name, values in properties.items() if name not in COLOUR_NAMES}

    source = parse_source_fields(las, list(laspy.PointFormat(las.get("point_format", 6)).dimension_names))
    kept = [each for each in source if all(name in properties for name in each.names)]
    in_extras = {name for each in kept for name in each.names}
    free = {name: values for name, values in properties.items() if name not in in_extras}
    point_format, fields = _choose_format(cloud, free, bool(colours))
    standard = {dimension: field.values for dimension, field in fields.items()} | colours
    consumed = {field.source_name for field in fields.values()}
    free = {name: values for name, values in free.items() if name not in consumed}
    # A point is at least the first of one return.
    standard.setdefault("return_number", np.ones(len(cloud), np.uint8))
    standard.setdefault("number_of_returns", np.maximum(standard["return_number"], 1))

    taken = [*point_format.dimension_names, *point_format.dtype().names, *AXIS_NAMES, *in_extras]
    added = _create_extra_fields(free, taken, MAX_DESCRIPTORS - len(kept), left_out)
    # Bytes without a descriptor must come last.
    extras = sorted(kept + added, key=lambda each: not each.descriptor)
    return PointLayout(point_format, standard, extras, properties, build_descriptor_records(las, source, extras))


def _choose_format(
    cloud: PointCloud, properties: Columns, has_colours: bool
) -> tuple[laspy.PointFormat, dict[str, FieldValues]]:
    """The source's format, or else the one whose fields hold the most properties exactly; and those fields' values."""
    las = cloud.metadata.get("las", {})
    ids = [las["point_format"]] if "point_format" in las else [6, 1, 8] if has_colours else [6, 1]
    formats = [laspy.PointFormat(_FORMAT_WITH_COLOUR.get(id, id) if has_colours else id) for id in ids]

    def score_fields(fields: dict[str, FieldValues]) -> tuple[int, bool]:
        """Exact fields count twice. Whole degrees decide a tie, as the older formats hold them unscaled."""
        has_whole_degrees = "scan_angle_rank" in fields and bool(fields["scan_angle_rank"].source_name)
        return sum(1 + bool(field.source_name) for field in fields.values()), has_whole_degrees

    choices = ((point_format, match_standard_fields(point_format, properties, cloud)) for point_format in formats)
    return max(choices, key=lambda choice: score_fields(choice[1]))


def _create_extra_fields(properties: Columns, taken: list[str], room: int, left_out: list[str]) -> list[ExtraField]:
    """Readers that ignore case and punctuation would take a field named like a standard one for it."""
    reserved = {normalise_name(name) for name in taken if name == normalise_name(name) or "_" in name}
    short = [name.encode("ascii", "replace").decode()[: MAX_NAME_BYTES - 4] or "unnamed" for name in properties]
    taken = list(dict.fromkeys([*taken, *(name for name in short if name.lower().replace("_", "") in reserved)]))
    fields: list[ExtraField] = []
    for stored, (name, values) in zip(
        deduplicate_names([*taken, *short])[len(taken) :], properties.items(), strict=True
    ):
        if len(fields) >= room:
            left_out.append(f"property {name}, for which LAS has no room")
            continue
        if stored != name:
            left_out.append(f"the name of property {name}, which is stored as {stored}")
        fields.append(create_field(name, stored, values.dtype))
    return fields
