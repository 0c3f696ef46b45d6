"""Compressed point records. lazrs is the faster library; LASzip takes wave packets, which lazrs garbles, and LAZ 4."""

import io
import os
import struct
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.las.header import FORMAT_BITS, LasHeader, read_header, read_metadata, restore_header
from viewpcgc.codec.runtime.threads import get_thread_count

_WAVE_FORMATS = (4, 5, 9, 10)
_NEWEST_VERSION, _NEWEST_IN_LAZRS = 4, 3
_UNCHUNKED = 1
_ITEMS_START = 34
_SMALLEST_CHUNK_BYTES = 20
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # By point format. Each extra byte has one more.
_MAX_PARALLEL_CHUNK_BYTES = 1 << 26
_pool_owner_pid: int | None = None


def create_decompressor(
    stream: BinaryIO, header: LasHeader, record: bytes | None, extra_bytes: int, file_size: int
) -> Callable[[Any], object]:
    """A function that fills a buffer with the next points."""
    if record is None:
        raise CloudError(
            f"the file is corrupt: point format {header['point_format']} is compressed, but has no LASzip record"
        )
    items = list(struct.iter_unpack("<3H", record[_ITEMS_START:]))
    version, point_format = max(item[2] for item in items), header["point_format"] & FORMAT_BITS
    if version > _NEWEST_VERSION:
        raise CloudError(f"the points are compressed by LAZ version {version}, which is not supported")
    if (item_size := sum(item[1] for item in items)) != header["point_size"]:
        raise CloudError(
            f"the file is corrupt: a point has {header['point_size']} bytes by its header, "
            f"and {item_size} by its compression"
        )
    table_start = None if record[0] == _UNCHUNKED else _find_chunk_table(stream, header["points_start"], file_size)
    chunk_sizes = None
    if point_format in _LAYERS:
        chunk_sizes = _measure_layered_chunks(stream, header, _LAYERS[point_format] + extra_bytes, file_size)

    if (point_format in _WAVE_FORMATS and point_format in _LAYERS) or version > _NEWEST_IN_LAZRS:
        import laszip

        stream.seek(0)
        return laszip.LasUnZipper(stream).decompress_into
    import lazrs

    # The parallel decompressor allocates whatever the chunk table says, and aborts the process if that fails.
    is_parallel = (
        table_start
        and _is_chunk_table_consistent(stream, header, record, table_start, chunk_sizes)
        and _claim_thread_pool()
    )
    stream.seek(header["points_start"])
    return (lazrs.ParLasZipDecompressor if is_parallel else lazrs.LasZipDecompressor)(stream, record).decompress_many


def compress_points(
    blocks: Iterable[np.ndarray], point_format: int, point_size: int, extra_bytes: int
) -> tuple[bytes, memoryview]:
    """The record that says how, and the points. Their first 8 bytes give the chunk table's place among them."""
    # Through memory, as a compressor would turn a full disk into an error without its cause.
    output = io.BytesIO()
    if point_format not in _WAVE_FORMATS:
        import lazrs

        method = lazrs.LazVlr.new_for_compression(point_format, extra_bytes)
        compressor = (lazrs.ParLasZipCompressor if _claim_thread_pool() else lazrs.LasZipCompressor)(output, method)
        for block in blocks:
            compressor.compress_many(block)
        compressor.done()
        return bytes(method.record_data()), output.getbuffer()

    import laszip

    # LASzip writes a whole file, of which only the record and the points are needed.
    bare = restore_header({}, point_format)
    bare.set(points_start=bare["size"], point_size=point_size, scales=1, legacy_count=0)
    zipper = laszip.LasZipper(output, bytes(bare))
    for block in blocks:
        zipper.compress(block)
    zipper.done()
    size = output.seek(0, os.SEEK_END)
    output.seek(0)
    header = read_header(output, size)
    record = read_metadata(output, header, size, [])[1]
    assert record is not None
    return record, shift_chunk_table_offset(output.getbuffer()[header["points_start"] :], -header["points_start"])


def shift_chunk_table_offset(points: memoryview, distance: int) -> memoryview:
    struct.pack_into("<q", points, 0, struct.unpack_from("<q", points)[0] + distance)
    return points


def _claim_thread_pool() -> bool:
    """Whether lazrs may use its threads. They do not survive a fork, after which waiting for them would hang."""
    global _pool_owner_pid
    if get_thread_count() == 1:
        return False
    _pool_owner_pid = _pool_owner_pid or os.getpid()
    return _pool_owner_pid == os.getpid()


def _is_chunk_table_consistent(
    stream: BinaryIO, header: LasHeader, record: bytes, table_start: int, chunk_sizes: list[int] | None
) -> bool:
    """Whether the table lists several chunks of bounded size, which hold `header.count` points and end at the table.

    `chunk_sizes` are the sizes that the chunks give for themselves, in the point formats that have them.
    """
    import lazrs

    method = lazrs.LazVlr(record)
    stream.seek(header["points_start"])
    table = lazrs.read_chunk_table(stream, method)
    if len(table) < 2:
        return False
    point_counts, byte_counts = zip(*table, strict=True)
    spare_points = 0 if method.uses_variable_size_chunks() else point_counts[-1] - 1
    return (
        0 <= sum(point_counts) - header.count <= spare_points
        and min(point_counts) > 0
        and max(point_counts) * header["point_size"] <= _MAX_PARALLEL_CHUNK_BYTES
        and header["points_start"] + 8 + sum(byte_counts) == table_start
        and chunk_sizes in (None, list(byte_counts))
    )


def _find_chunk_table(stream: BinaryIO, points_start: int, size: int) -> int:
    """The table's offset. Its chunk count is checked here, as the libraries allocate that many entries."""
    stream.seek(points_start)
    (table_start,) = struct.unpack("<q", stream.read(8))
    if table_start <= points_start:  # A writer that could not seek puts it last.
        stream.seek(size - 8)
        (table_start,) = struct.unpack("<q", stream.read(8))
    stream.seek(min(max(table_start, 0), size) + 4)
    count = stream.read(4)
    if not count or int.from_bytes(count, "little") > size // _SMALLEST_CHUNK_BYTES:
        raise CloudError(
            f"the file is truncated or corrupt: its table of compressed chunks, at byte {table_start:,} of {size:,}, "
            "is not valid"
        )
    return table_start


def _measure_layered_chunks(stream: BinaryIO, header: LasHeader, layer_count: int, size: int) -> list[int]:
    """Each chunk's size. It begins with a raw point, its count and its layers' sizes, which are allocated unchecked."""
    chunk_header, remaining_count = struct.Struct(f"<{header['point_size']}x{1 + layer_count}I"), header.count
    chunk_sizes = []
    stream.seek(header["points_start"] + 8)
    while remaining_count > 0:
        point_count, *layer_sizes = chunk_header.unpack(stream.read(chunk_header.size))
        chunk_sizes.append(chunk_header.size + sum(layer_sizes))
        if stream.seek(sum(layer_sizes), os.SEEK_CUR) > size:
            raise CloudError(
                "the file is truncated or corrupt: a compressed chunk is larger than the file, "
                f"with {chunk_sizes[-1]:,} of {size:,} bytes"
            )
        remaining_count -= point_count
    return chunk_sizes
