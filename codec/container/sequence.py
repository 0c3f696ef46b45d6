"""A sequence file: a frame index, one checksummed record for each frame, and a second copy of the index."""

import json
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate, pairwise, zip_longest
from typing import BinaryIO

from viewpcgc.codec.container.contents import VERSION, Contents
from viewpcgc.codec.container.description import MAX_TEXT_BYTES
from viewpcgc.codec.container.fields import (
    FieldReader,
    make_corrupt_error,
    pack_number,
    pack_signed,
    pack_sized,
    pack_unsigned,
)
from viewpcgc.codec.container.header import pack_header_fields, read_header
from viewpcgc.codec.container.source import (
    CHECKSUM_BYTES,
    PREAMBLE_BYTES,
    SIZE_BYTES,
    ByteSource,
    Layout,
    append_checksum,
    pack_index,
    strip_checksum,
)
from viewpcgc.codec.container.tile_records import attach_tiles, pack_tiles, read_tiles
from viewpcgc.codec.errors import CloudError, CorruptFileError

MAX_FRAMES = 1_000_000
MAX_REFERENCES = 2
MAX_NAME_LENGTH = 255
MIN_FPS, MAX_FPS = 1e-6, 1e6
_MAX_RECORD_BYTES = 1 << 40
_MAX_HEADER_FIELDS = 64
_REFERENCE_COUNT_BITS = 2
_LAST_NUMBER = re.compile(r"[0-9]{1,18}(?=[^0-9]*\Z)")


@dataclass(frozen=True)
class FrameRecord:
    """contents: None for a frame without points. references: the indices of the frames that predict it."""

    contents: Contents | None
    references: tuple[int, ...] = ()


def write_sequence(stream: BinaryIO, frames: Iterable[FrameRecord], names: Sequence[str], fps: float) -> int:
    """Write `frames`, which come in display order and are held one at a time. Return the file's size."""
    shared_fields: list[bytes] = []
    entries = []
    with tempfile.TemporaryFile() as records:
        for index, frame in enumerate(frames):
            if frame.contents and not shared_fields:
                shared_fields = pack_header_fields(frame.contents)
            size = records.write(pack_frame(frame.contents, shared_fields))
            entries.append(_pack_entry(index, size, frame.references))
        fields = [pack_number(fps), pack_sized(_pack_names(names)), _pack_field_changes([], shared_fields)]
        head = pack_index(Layout.FRAME_INDEX, b"".join([*fields, *entries]))
        tail = head + len(head).to_bytes(SIZE_BYTES, "little")
        size = len(head) + records.tell() + len(tail)
        records.seek(0)
        stream.write(head)
        shutil.copyfileobj(records, stream)
        stream.write(tail)
    return size


def pack_frame(contents: Contents | None, shared_fields: list[bytes]) -> bytes:
    """Return a frame's record, which holds only the header fields that differ from `shared_fields`."""
    if contents is None:
        return b""
    changes = _pack_field_changes(shared_fields, pack_header_fields(contents))
    return append_checksum(changes + pack_tiles(contents.tiles))


class FrameIndex:
    """Reads a sequence file's index, and then frame records on request.

    names, sizes, references: one item for each frame, in display order.
    """

    def __init__(self, file: ByteSource) -> None:
        if file.layout != Layout.FRAME_INDEX:
            raise CloudError("the .vpc file is a single cloud, not a sequence: decode reads it")
        index, start = _read_either_index(file)
        reader, self.file = FieldReader(index), file
        self.fps = reader.read_number("the frame rate", MIN_FPS, MAX_FPS)
        self.names = _unpack_names(reader.read_sized("the list of names"), min(reader.remaining, MAX_FRAMES))
        self._shared_fields = _read_field_changes(reader, [])
        entries = [_read_entry(reader, index, len(self.names)) for index in range(len(self.names))]
        reader.check_end("the frame index")
        self.sizes = [size for size, _ in entries]
        self.references = [references for _, references in entries]
        self._offsets = [*accumulate(self.sizes, initial=start)]
        try:
            self._coding_order = [*TopologicalSorter(dict(enumerate(self.references))).static_order()]
        except CycleError as error:
            raise make_corrupt_error(f"frames {error.args[1][:8]} reference each other in a cycle") from error

    def read_contents(self, index: int) -> Contents | None:
        """Read and verify one frame's record. None is a frame without points."""
        if not self.sizes[index]:
            return None
        record = self.file.read_range(self._offsets[index], self.sizes[index])
        reader = FieldReader(strip_checksum(record, "the frame's record"))
        header_reader = FieldReader(b"".join(_read_field_changes(reader, self._shared_fields)))
        header, tile_count = read_header(header_reader, VERSION)
        header_reader.check_end("the frame's header")
        return attach_tiles(header, read_tiles(reader, tile_count))

    def find_dependents(self, indices: Iterable[int]) -> list[int]:
        """Return `indices` and every frame that cannot be decoded without one of them, in display order."""
        dependents = set(indices)
        for index in self._coding_order:
            if not dependents.isdisjoint(self.references[index]):
                dependents.add(index)
        return sorted(dependents)


def _read_either_index(file: ByteSource) -> tuple[memoryview, int]:
    """Return the leading index, or the trailing copy if that one is corrupt, and the offset of the first record."""
    try:
        return file.read_index()
    except CorruptFileError:
        end = max(file.size - SIZE_BYTES, 0)
        size = int.from_bytes(file.read_range(end, SIZE_BYTES), "little")
        if not CHECKSUM_BYTES < size <= end:
            raise
        head = strip_checksum(file.read_range(end - size, size), "the .vpc file's index")
        return head[PREAMBLE_BYTES + SIZE_BYTES :], size


def _pack_entry(index: int, size: int, references: tuple[int, ...]) -> bytes:
    distances = (pack_signed(reference - index) for reference in references)
    return pack_unsigned(size << _REFERENCE_COUNT_BITS | len(references)) + b"".join(distances)


def _read_entry(reader: FieldReader, index: int, frame_count: int) -> tuple[int, tuple[int, ...]]:
    size, count = divmod(reader.read_unsigned("a frame's entry", 0, _MAX_RECORD_BYTES), 1 << _REFERENCE_COUNT_BITS)
    references = tuple(index + reader.read_signed("a reference's distance", frame_count) for _ in range(count))
    if count > MAX_REFERENCES or not all(0 <= reference < frame_count for reference in references):
        raise make_corrupt_error(f"frame {index} of {frame_count} references frames {references}")
    return size, references


def _pack_field_changes(base: list[bytes], fields: list[bytes]) -> bytes:
    pairs = enumerate(zip_longest(base, fields, fillvalue=b""))
    changes = {bit: new for bit, (old, new) in pairs if new != old}
    return pack_unsigned(sum(1 << bit for bit in changes)) + b"".join(map(pack_sized, changes.values()))


def _read_field_changes(reader: FieldReader, base: list[bytes]) -> list[bytes]:
    mask = reader.read_unsigned("the mask of changed header fields", 0, (1 << _MAX_HEADER_FIELDS) - 1)
    fields = zip_longest(range(max(mask.bit_length(), len(base))), base, fillvalue=b"")
    return [reader.read_sized("a header field", 0) if mask >> bit & 1 else old for bit, (_, old) in enumerate(fields)]


def _increment_name(name: str) -> str:
    """Add one to the last number in `name`, and keep its zero padding."""
    return _LAST_NUMBER.sub(lambda number: str(int(number[0]) + 1).zfill(len(number[0])), name)


def _pack_names(names: Sequence[str]) -> bytes:
    """Return deflated JSON in which 0 stands for the successor of the previous name."""
    items = [0 if name == _increment_name(previous) else name for previous, name in pairwise(["", *names])]
    text = json.dumps(items, separators=(",", ":")).encode()
    if len(text) > MAX_TEXT_BYTES:
        raise CloudError(f"the frames' names take {len(text):,} bytes, and the limit is {MAX_TEXT_BYTES:,}")
    return zlib.compress(text, 9, -zlib.MAX_WBITS)


def _unpack_names(data: bytes, max_count: int) -> list[str]:
    try:
        items = json.loads(zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, MAX_TEXT_BYTES))
    except (zlib.error, ValueError, RecursionError) as error:
        raise make_corrupt_error(f"the frames' names cannot be read: {error}") from error
    if not (isinstance(items, list) and 0 < len(items) <= max_count and all(map(_is_name_item, items))):
        raise make_corrupt_error(f"the frames' names are not a list of 1 to {max_count:,} short strings")
    return [*accumulate(items, lambda previous, item: item or _increment_name(previous), initial="")][1:]


def _is_name_item(item: object) -> bool:
    return item == 0 or (isinstance(item, str) and 0 < len(item) <= MAX_NAME_LENGTH)
