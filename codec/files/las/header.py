"""A LAS file's public header and variable-length records, to `metadata["las"]` and back.

The metadata holds:
- version, point_format, scales, offsets, global_encoding: the header's fields that others read.
- header: its bytes, with zeros where a writer puts counts, bounds and positions. padding: the bytes before the points.
- vlrs, evlrs: records, each with user, id, description and data, and with its head's bytes if those say more.
- descriptors: the Extra Bytes records, with their places among the others. extra_bytes: how many a point has.
- waveforms: LAS 1.3's one extended record. byte_colours: whether the 16-bit fields held 8-bit values.

Files from 0.1.0 hold file_source_id, uuid, system, date and extra_dimensions in place of header and descriptors.
"""

import datetime
import struct
import uuid
from base64 import b64decode, b64encode
from typing import Any, BinaryIO

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.crs import WKT_BIT

Record = dict[str, Any]

HEADER = np.dtype(
    [
        *(("signature", "S4"), ("file_source_id", "<u2"), ("global_encoding", "<u2"), ("uuid", "V16")),
        *(("major", "u1"), ("minor", "u1"), ("system", "S32"), ("software", "S32"), ("day", "<u2"), ("year", "<u2")),
        *(("size", "<u2"), ("points_start", "<u4"), ("vlr_count", "<u4"), ("point_format", "u1")),
        *(("point_size", "<u2"), ("legacy_count", "<u4"), ("legacy_returns", "<u4", 5)),
        *(("scales", "<f8", 3), ("offsets", "<f8", 3), ("bounds", "<f8", (3, 2))),
        ("waveforms_start", "<u8"),
        *(("evlr_start", "<u8"), ("evlr_count", "<u4"), ("count", "<u8"), ("returns", "<u8", 15)),
        ("gps_time_range", "<f8", 2),  # The maximum, then the minimum.
    ]
)
HEADER_SIZES = (227, 227, 227, 235, 375, 393)  # By minor version.
COMPRESSED, FORMAT_BITS = 0x80, 0x3F
STANDARD_GPS_TIME, WAVEFORMS_INSIDE, WAVEFORMS_OUTSIDE = 1, 2, 4  # Bits of the global encoding.
EXTRA_BYTES, LASZIP, WAVEFORMS_ID = ("LASF_Spec", 4), ("laszip encoded", 22204), 65535
# These describe where the source's bytes lie, and would be wrong in any other file.
_LAYOUT_USERS = ("copc", "laszip encoded", "LAStools")
_SET_BY_WRITER = (
    *("points_start", "vlr_count", "point_format", "point_size", "legacy_returns", "scales", "offsets", "bounds"),
    *("waveforms_start", "evlr_start", "evlr_count", "count", "returns", "gps_time_range"),
)
_HEADS = {False: struct.Struct("<H16sHH32s"), True: struct.Struct("<H16sHQ32s")}  # By whether it is extended.
_MAX_KEPT_BYTES = 1 << 23  # What fits a .vpc file's metadata.


class LasHeader:
    """A public header's bytes, with its fields by name. Those that its version lacks read as 0."""

    def __init__(self, data: bytes) -> None:
        self._size = HEADER_SIZES[min(data[25], len(HEADER_SIZES) - 1)]
        self._known = min(self._size, HEADER.itemsize)
        self._fields = np.frombuffer(bytearray(data[: self._known].ljust(HEADER.itemsize, b"\0")), HEADER)
        self._rest = data[self._known :].ljust(self._size - self._known, b"\0")

    def __getitem__(self, name: str) -> Any:
        return self._fields[name][0].tolist()

    def __bytes__(self) -> bytes:
        return self._fields.tobytes()[: self._known] + self._rest

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self._fields[name] = value

    @property
    def count(self) -> int:
        """Where the two counts differ, the specification gives the legacy one precedence."""
        return self["legacy_count"] or self["count"]


def read_header(stream: BinaryIO, file_size: int) -> LasHeader:
    start = stream.read(HEADER_SIZES[0])
    if not start.startswith(b"LASF"):
        raise CloudError(f"this is not a LAS file: it begins with {start[:4]!r}, expected 'LASF'")
    if len(start) < HEADER_SIZES[0]:
        raise CloudError(f"the file is truncated: it ends within its header, after {len(start)} bytes")
    header = LasHeader(start)
    if header["major"] != 1 or header["minor"] >= len(HEADER_SIZES):
        raise CloudError(f"the file is corrupt, or LAS {header['major']}.{header['minor']}, which is not supported")
    if not HEADER_SIZES[header["minor"]] <= header["size"] <= header["points_start"] <= file_size:
        raise _make_overrun_error(
            f"a header of {header['size']} bytes and points from byte {header['points_start']:,}", file_size
        )
    return LasHeader(start + stream.read(header["size"] - len(start)))


def read_metadata(
    stream: BinaryIO, header: LasHeader, file_size: int, left_out: list[str]
) -> tuple[dict[str, Any], bytes | None]:
    """`metadata["las"]`, and the record that says how the points are compressed."""
    vlrs = _read_records(stream, header["size"], header["vlr_count"], header["points_start"], None)
    padding = stream.read(header["points_start"] - stream.tell())
    evlrs = _read_records(stream, header["evlr_start"], header["evlr_count"], file_size, left_out)
    las: dict[str, Any] = {"version": f"1.{header['minor']}", "point_format": header["point_format"] & FORMAT_BITS}
    las |= {name: header[name] for name in ("scales", "offsets", "global_encoding")}

    if header["global_encoding"] & WAVEFORMS_OUTSIDE:
        left_out.append("the waveforms, which are in a separate .wdp file")
    if (start := header["waveforms_start"]) and header["global_encoding"] & WAVEFORMS_INSIDE:
        if not (header["evlr_count"] and start >= header["evlr_start"]):
            try:
                for record in _read_records(stream, start, 1, file_size, left_out):
                    las["waveforms"] = record
            except CloudError:
                left_out.append("the waveforms, whose record is truncated or corrupt")
        if "waveforms" not in las and not any(record["id"] == WAVEFORMS_ID for record in evlrs):
            las["global_encoding"] &= ~WAVEFORMS_INSIDE

    descriptors = []
    for key, records in (("vlrs", vlrs), ("evlrs", evlrs)):
        kept = [record for record in records if record["user"] not in _LAYOUT_USERS]
        las[key] = [record for record in kept if get_record_kind(record) != EXTRA_BYTES]
        descriptors += [
            each | {"place": [key, n]} for n, each in enumerate(kept) if get_record_kind(each) == EXTRA_BYTES
        ]
    template = LasHeader(bytes(header))
    # 1.4 may leave the old count at 0, and whether it does stays.
    template.set(**dict.fromkeys(_SET_BY_WRITER, 0), legacy_count=min(header["legacy_count"], 1))
    las["header"] = encode_base64(bytes(template).rstrip(b"\0"))
    las |= {key: value for key, value in (("descriptors", descriptors), ("padding", encode_base64(padding))) if value}
    return las, next((get_record_data(record) for record in vlrs if get_record_kind(record) == LASZIP), None)


def restore_header(las: dict[str, Any], point_format: int) -> LasHeader:
    """The source's header, or a new one, in a version that has the point format."""
    if "header" in las:
        data = b64decode(las["header"])
        header = LasHeader(data.ljust(LasHeader(data)["size"], b"\0"))
        # Only colour can have been added, and 1.2 brought that without growing the header.
        minor = max(header["minor"], 0 if point_format == las["point_format"] else 2)
    else:
        oldest = 1 if point_format < 2 else 2 if point_format < 4 else 3 if point_format < 6 else 4
        minor = max(int(las.get("version", "1.4")[2:]), oldest)
        header = LasHeader(b"LASF".ljust(24, b"\0") + bytes([1, minor]))
        date = datetime.date.fromisoformat(las["date"]) if las.get("date") else datetime.date.today()
        header.set(file_source_id=las.get("file_source_id", 0), uuid=uuid.UUID(las.get("uuid", "0" * 32)).bytes_le)
        header.set(system=las.get("system", "OTHER"), software="ViewPCGC", day=date.timetuple().tm_yday, year=date.year)
        header.set(legacy_count=point_format < 6)
    header.set(minor=minor, size=len(bytes(header)), point_format=point_format)
    header.set(global_encoding=las.get("global_encoding", 0 if las else WKT_BIT))
    return header


def remove_waveforms(las: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in las.items() if key != "waveforms"}
    kept["evlrs"] = [record for record in las.get("evlrs", []) if record["id"] != WAVEFORMS_ID]
    return kept | {"global_encoding": las.get("global_encoding", 0) & ~WAVEFORMS_INSIDE}


def create_record(kind: tuple[str, int], data: bytes, description: str = "") -> Record:
    return {"user": kind[0], "id": kind[1], "description": description, "data": encode_base64(data)}


def serialise_record(record: Record, *, extended: bool) -> bytes:
    data = get_record_data(record)
    if "head" in record:
        reserved, user, number, _, description = _HEADS[extended].unpack(b64decode(record["head"]))
    else:
        reserved, number = record.get("reserved", 0), record["id"]
        user, description = record["user"].encode(), record["description"].encode()
    return _HEADS[extended].pack(reserved, user, number, len(data), description) + data


def get_record_kind(record: Record) -> tuple[str, int]:
    return record["user"], record["id"]


def get_record_data(record: Record) -> bytes:
    return b64decode(record["data"])


def encode_base64(data: bytes) -> str:
    return b64encode(data).decode()


def _read_records(stream: BinaryIO, start: int, count: int, end: int, left_out: list[str] | None) -> list[Record]:
    """Extended records come with a `left_out`, as they can be too large to keep."""
    layout, records, room = _HEADS[left_out is not None], [], _MAX_KEPT_BYTES
    if count and start + count * layout.size > end:
        raise _make_overrun_error(f"{count:,} records from byte {start:,}", end)
    stream.seek(min(start, end))
    for _ in range(count):
        head = stream.read(layout.size).ljust(layout.size, b"\xff")
        reserved, user, number, size, description = layout.unpack(head)
        if stream.tell() + size > end:
            raise _make_overrun_error(f"a record of {size:,} bytes at byte {stream.tell():,}", end)
        texts = [text.partition(b"\0")[0].decode("ascii", "ignore") for text in (user, description)]
        if left_out is not None and (size > room or texts[0] in _LAYOUT_USERS):
            what = "the waveforms" if number == WAVEFORMS_ID else f"the LAS record {texts[0]} {number}"
            left_out += [f"{what}, of {size:,} bytes"] * (texts[0] not in _LAYOUT_USERS)
            stream.seek(size, 1)
            continue
        room -= size
        record = create_record((texts[0], number), stream.read(size), texts[1]) | (
            {"reserved": reserved} if reserved else {}
        )
        if [user.rstrip(b"\0"), description.rstrip(b"\0")] != [text.encode() for text in texts]:
            record["head"] = encode_base64(head)
        records.append(record)
    return records


def _make_overrun_error(content: str, end: int) -> CloudError:
    return CloudError(f"the file is truncated or corrupt: it describes {content}, with room up to byte {end:,}")
