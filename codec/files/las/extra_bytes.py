"""The fields that follow a point's standard ones, and the Extra Bytes records that describe them."""

import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from viewpcgc.codec.files.columns import Columns
from viewpcgc.codec.files.las.header import EXTRA_BYTES, Record, create_record, encode_base64, get_record_data
from viewpcgc.codec.files.names import deduplicate_names

UNDESCRIBED = "ExtraBytes"
MAX_NAME_BYTES = 32
MAX_DESCRIPTORS = 341  # As many as one record holds.
# Type, options, name, no_data, minimum and maximum, scales, offsets, description.
_DESCRIPTOR = struct.Struct("<2xBB32s4x24s48x3d3d32s")
_TYPES = [np.dtype(f"<{code}") for code in ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")]
_HAS_NO_DATA, _HAS_SCALE, _HAS_OFFSET = 1, 8, 16


@dataclass(frozen=True)
class ExtraField:
    """names: of its properties, one for each value.
    descriptor: empty for bytes that no record describes. record: the number of the record that holds it.
    """

    names: list[str]
    dtype: np.dtype
    descriptor: bytes = b""
    record: int | None = None
    scaling: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def size(self) -> int:
        return len(self.names) * self.dtype.itemsize

    @np.errstate(all="ignore")
    def unpack(self, data: np.ndarray) -> Columns:
        """From (N, size) bytes."""
        values = np.ascontiguousarray(data).view(self.dtype)
        if self.scaling:
            values = values * self.scaling[0] + self.scaling[1]
        return dict(zip(self.names, values.T, strict=True))

    @np.errstate(all="ignore")
    def pack(self, columns: list[np.ndarray]) -> np.ndarray:
        values = np.stack(columns, axis=1)
        if self.scaling:
            values = (values - self.scaling[1]) / self.scaling[0]
            values = values if self.dtype.kind == "f" else np.rint(values)
        return values.astype(self.dtype).view(np.uint8)


def parse_source_fields(las: dict[str, Any], standard_names: list[str]) -> list[ExtraField]:
    """In the order of their bytes, of which `las["extra_bytes"]` is the count."""
    room = las.get("extra_bytes", 0)
    described: list[tuple[bytes, int | None]] = [(_from_json(each), None) for each in las.get("extra_dimensions", [])]
    if described:
        room = sum(np.dtype(each["type"]).itemsize for each in las["extra_dimensions"])
    for number, record in enumerate(las.get("descriptors", [])):
        data, size = get_record_data(record), _DESCRIPTOR.size
        described += [(data[start : start + size], number) for start in range(0, len(data) - size + 1, size)]

    fields = []
    for descriptor, place in described:
        field = _parse(descriptor, place) if descriptor else None
        if field is None or field.size > room:
            break
        fields.append(field)
        room -= field.size
    if room:
        fields.append(ExtraField(_value_names(UNDESCRIBED, room), _TYPES[0]))
    names = iter(
        deduplicate_names([*standard_names, *(name for each in fields for name in each.names)])[len(standard_names) :]
    )
    return [replace(each, names=[next(names) for _ in each.names]) for each in fields if each.names]


def create_field(property_name: str, stored_name: str, dtype: np.dtype) -> ExtraField:
    dtype = np.dtype({"?": "u1", "e": "f4", "g": "f8"}.get(dtype.char, dtype))
    return ExtraField([property_name], dtype, _from_json({"name": stored_name, "type": dtype}))


def build_descriptor_records(las: dict[str, Any], source: list[ExtraField], written: list[ExtraField]) -> list[Record]:
    """The source's records, untouched unless a field has gone or come."""
    records = las.get("descriptors", [])
    if [each.descriptor for each in source] == [each.descriptor for each in written] and "extra_dimensions" not in las:
        return records
    records = records or [
        create_record(EXTRA_BYTES, b"", "Extra Bytes") | {"place": ["vlrs", len(las.get("vlrs", []))]}
    ]
    parts = [b""] * len(records)
    for each in written:
        parts[-1 if each.record is None else each.record] += each.descriptor
    return [record | {"data": encode_base64(part)} for record, part in zip(records, parts, strict=True) if part]


def _value_names(name: str, count: int) -> list[str]:
    """A .vpc file's properties are matched to its descriptors by these, so their form cannot change."""
    return [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]


def _parse(descriptor: bytes, record: int | None) -> ExtraField | None:
    kind, options, raw_name, _, *numbers, _ = _DESCRIPTOR.unpack(descriptor)
    name = raw_name.partition(b"\0")[0].decode("utf-8", "backslashreplace") or "unnamed"
    if kind == 0:  # Plain bytes, as many as the options say.
        return ExtraField(_value_names(name, options), _TYPES[0], descriptor, record)
    count, dtype = (kind - 1) // len(_TYPES) + 1, _TYPES[(kind - 1) % len(_TYPES)]
    if count > 3:
        return None
    scales = np.array(numbers[:count]) if options & _HAS_SCALE else np.ones(count)
    offsets = np.array(numbers[3 : 3 + count]) if options & _HAS_OFFSET else np.zeros(count)
    is_usable = scales.all() and np.isfinite([scales, offsets]).all()
    scaling = (scales, offsets) if is_usable and ((scales != 1).any() or offsets.any()) else None
    return ExtraField(_value_names(name, count), dtype, descriptor, record, scaling)


def _from_json(dimension: dict[str, Any]) -> bytes:
    """The descriptor of a new field, or of one as 0.1.0 stored it. Empty for bytes that the source did not describe."""
    if dimension.get("description") == "Un-registered ExtraBytes":
        return b""
    dtype = np.dtype(dimension["type"])
    count = dtype.itemsize // dtype.base.itemsize
    no_data, scales, offsets = (dimension.get(key) or [] for key in ("no_data", "scales", "offsets"))
    kind = _TYPES.index(dtype.base) + 1 + len(_TYPES) * (count - 1)
    options = _HAS_NO_DATA * bool(no_data) | _HAS_SCALE * bool(scales) | _HAS_OFFSET * bool(offsets)
    return _DESCRIPTOR.pack(
        *((kind, options) if count <= 3 else (0, count)),
        dimension["name"].encode(),
        np.array(no_data, f"<{dtype.base.kind}8").tobytes(),
        *[*scales, 0, 0, 0][:3],
        *[*offsets, 0, 0, 0][:3],
        dimension.get("description", "").encode(),
    )
