"""Random access to a .vpc file's bytes, with the preamble and the checksums that all layouts share."""

import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import BinaryIO

from viewpcgc.codec.container.contents import VERSION
from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.errors import CorruptFileError, NewerVersionError

MAGIC = b"VPC"
CHECKSUM_BYTES = 4
PREAMBLE_BYTES = len(MAGIC) + 2
SIZE_BYTES = 4

type FileSource = bytes | bytearray | memoryview | str | os.PathLike[str] | BinaryIO
"""A .vpc file's bytes, its path, or an open binary file."""


class Layout(IntEnum):
    COMPACT = 0  # One cloud under one checksum. Versions 1 and 2 have no other layout.
    TILE_INDEX = 1
    FRAME_INDEX = 2


class ByteSource:
    """A seekable .vpc file whose magic, `version` and `layout` are valid."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream if stream.seekable() else io.BytesIO(stream.read())
        self.size = self._stream.seek(0, os.SEEK_END)
        preamble = self.read_range(0, PREAMBLE_BYTES)
        if not preamble.startswith(MAGIC):
            raise CorruptFileError("this is not a .vpc file" if preamble else "the .vpc file is empty")
        if len(preamble) < PREAMBLE_BYTES:
            raise make_checksum_error("the .vpc file")
        self.version, layout = preamble[len(MAGIC) :]
        if self.version > VERSION:
            raise NewerVersionError(
                f"the .vpc file is from a newer version of ViewPCGC, or corrupt: its format version is {self.version}, "
                f"and this release reads versions up to {VERSION}"
            )
        if self.version == 0 or (self.version == VERSION and layout not in Layout):
            raise make_corrupt_error(f"its format version is {self.version} and its layout is {layout}")
        self.layout = Layout(layout) if self.version == VERSION else Layout.COMPACT

    def read_range(self, offset: int, size: int) -> bytes:
        """Return `size` bytes from `offset`, or fewer where the file ends."""
        self._stream.seek(min(offset, self.size))
        return self._stream.read(min(size, max(self.size - offset, 0)))

    def read_index(self) -> tuple[memoryview, int]:
        """Return the verified index that follows the preamble, and the offset of the first record."""
        start = PREAMBLE_BYTES + SIZE_BYTES
        end = start + int.from_bytes(self.read_range(PREAMBLE_BYTES, SIZE_BYTES), "little") + CHECKSUM_BYTES
        return strip_checksum(self.read_range(0, end), "the .vpc file's index")[start:], end


@contextmanager
def open_source(source: FileSource) -> Iterator[ByteSource]:
    """Open a path for the duration of the block. A file that the caller opened stays open."""
    if isinstance(source, str | os.PathLike):
        with open(source, "rb") as stream:
            yield ByteSource(stream)
    elif isinstance(source, bytes | bytearray | memoryview):
        yield ByteSource(io.BytesIO(source))
    elif hasattr(source, "read") and not isinstance(source, io.TextIOBase):
        yield ByteSource(source)
    else:
        raise TypeError(f"expected the bytes of a .vpc file, a path or a binary file, not a {type(source).__name__}")


def is_sequence(source: FileSource) -> bool:
    """Return whether the preamble is that of a sequence file. Any other readable file gives False."""
    try:
        with open_source(source) as file:
            return file.layout == Layout.FRAME_INDEX
    except CorruptFileError, NewerVersionError:
        return False


def pack_preamble(layout: Layout) -> bytes:
    return MAGIC + bytes([VERSION, layout])


def pack_index(layout: Layout, index: bytes) -> bytes:
    """Return all that precedes the first record. `ByteSource.read_index` is the inverse."""
    return append_checksum(pack_preamble(layout) + len(index).to_bytes(SIZE_BYTES, "little") + index)


def compute_checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(CHECKSUM_BYTES, "little")


def append_checksum(data: bytes) -> bytes:
    return data + compute_checksum(data)


def strip_checksum(data: bytes, subject: str) -> memoryview:
    """Verify the trailing checksum and return what precedes it. `subject` names the data in the error."""
    body = memoryview(data)[:-CHECKSUM_BYTES]
    if compute_checksum(body) != data[-CHECKSUM_BYTES:]:
        raise make_checksum_error(subject)
    return body


def make_checksum_error(subject: str) -> CorruptFileError:
    return CorruptFileError(f"{subject} is truncated or corrupt: its checksum does not match")
