"""LAS and LAZ, with every dimension. A point is exactly X * scale + offset in float64."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import laspy
import numpy as np

from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError, TooLargeError
from viewpcgc.codec.files.columns import Columns, check_point_count, make_truncation_error
from viewpcgc.codec.files.las import laz
from viewpcgc.codec.files.las.extra_bytes import parse_source_fields
from viewpcgc.codec.files.las.header import FORMAT_BITS, read_header, read_metadata
from viewpcgc.codec.runtime.memory import require_memory

_BLOCK_BYTES = 1 << 24


def read(path: Path) -> PointCloud:
    left_out: list[str] = []
    with path.open("rb") as stream:
        try:
            las, columns = _read_file(stream, path.stat().st_size, left_out)
        except CloudError, TooLargeError, KeyboardInterrupt, SystemExit, MemoryError:
            raise
        except BaseException as error:  # lazrs reports some corruption as a panic, which is no Exception.
            raise CloudError(f"the LAS file is truncated or corrupt ({error or type(error).__name__})") from error

    points = np.empty((len(columns["X"]), 3))
    with np.errstate(all="ignore"):
        for axis, name in enumerate("XYZ"):
            points[:, axis] = columns.pop(name) * las["scales"][axis] + las["offsets"][axis]
    if not (all(las["scales"]) and np.isfinite(points).all()):
        raise CloudError(f"the LAS header's scales {las['scales']} or offsets {las['offsets']} are corrupt")

    colours = None
    if las["point_format"] in (2, 3, 5, 7, 8, 10):
        colours = np.stack([columns.pop(name) for name in COLOUR_NAMES], axis=1)
        # Many programs store 8-bit colour in LAS's 16-bit fields, and zeros when they have none.
        las["byte_colours"] = bool(0 < colours.max() <= 255)
        if colours.max() <= 255:
            colours = colours.astype(np.uint8) if colours.any() else None
    return PointCloud(points, colours, columns, {"las": las}, left_out)


def _read_file(stream: BinaryIO, file_size: int, left_out: list[str]) -> tuple[dict[str, Any], Columns]:
    header = read_header(stream, file_size)
    check_point_count(header.count)
    las, compression = read_metadata(stream, header, file_size, left_out)
    if las["point_format"] not in laspy.supported_point_formats():
        raise CloudError(f"the file is corrupt, or has point format {las['point_format']}, which is not supported")
    standard, size = laspy.PointFormat(las["point_format"]), header["point_size"]
    if size < standard.size:
        raise CloudError(f"the file is corrupt: point format {standard.id} needs {standard.size} bytes, not {size}")
    if size > standard.size:
        las["extra_bytes"] = size - standard.size

    if header["count"] > header.count:
        left_out.append(
            f"the points after the legacy count of {header.count:,}; the other count is {header['count']:,}"
        )

    if header["point_format"] & ~FORMAT_BITS:
        fill = laz.create_decompressor(stream, header, compression, size - standard.size, file_size)
        require_memory(header.count * (2 * size + 24), f"reading {header.count:,} points")
    else:
        end = header["evlr_start"] if header["evlr_count"] else file_size
        if (room := max(0, end - header["points_start"]) // size) < header.count:
            raise make_truncation_error(room, header.count)
        # Waveforms and padding may follow the points too, but a whole number of records suggests a stale count.
        if (
            not header["waveforms_start"]
            and room > max(header.count, header["count"])
            and (end - header["points_start"]) % size == 0
        ):
            left_out.append(f"{room - header.count:,} records after the {header.count:,} that the header declares")
        stream.seek(header["points_start"])
        fill = stream.readinto  # type: ignore[attr-defined]
    return las, _read_columns(fill, header.count, standard, las)


def _read_columns(
    fill: Callable[[Any], object], count: int, standard: laspy.PointFormat, las: dict[str, Any]
) -> Columns:
    """In blocks, so that a false count in a compressed file fails before much is allocated."""
    names = list(standard.dimension_names)
    extras = parse_source_fields(las, names)
    row_type = np.dtype([("standard", standard.dtype()), ("extra", "u1", (las.get("extra_bytes", 0),))])
    blocks, step = defaultdict(list), _BLOCK_BYTES // row_type.itemsize
    for start in range(0, count, step):
        rows = np.empty(min(step, count - start), row_type)
        fill(rows.view(np.uint8))
        records = laspy.PackedPointRecord(rows["standard"], standard)
        columns, position = {name: np.array(records[name]) for name in names}, 0
        for extra in extras:
            columns |= extra.unpack(rows["extra"][:, position : (position := position + extra.size)])
        for name, values in columns.items():
            blocks[name].append(values)
    return {name: np.concatenate(blocks.pop(name)) for name in list(blocks)}
