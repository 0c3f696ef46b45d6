"""A cloud's header: the model hash, a flags field, and the optional fields that the flags name."""

from enum import IntFlag, auto

from viewpcgc.codec.cloud import MAX_POINTS
from viewpcgc.codec.container.contents import (
    COLOUR_LEFT_OUT,
    FULL_IMPORTANCE,
    MAX_COARSENING,
    MAX_DIRECTION,
    MAX_INDEX,
    MAX_STEP,
    MODEL_HASH_BYTES,
    Contents,
    FavouredView,
    VoxelTransform,
)
from viewpcgc.codec.container.description import pack_description, unpack_description
from viewpcgc.codec.container.fields import (
    FieldReader,
    make_corrupt_error,
    pack_number,
    pack_signed,
    pack_sized,
    pack_unsigned,
)
from viewpcgc.codec.rate import MAX_ALPHA, MIN_ALPHA, RatePoint
from viewpcgc.codec.settings import MAX_NORMAL_ERROR, MIN_NORMAL_ERROR, Grid

MAX_TILES = 1 << 15
_STRIDES = (2, 4, 8, 16)
_OFFSETS = (None, "surface", "grid")


class HeaderFlag(IntFlag):
    """The optional fields, in file order. The seven most frequent fit in the first byte. Append new ones."""

    GRID = auto()
    ALPHA = auto()
    RATE = auto()
    BOUND = auto()
    COLOUR_QUALITY = auto()
    NO_COLOUR = auto()
    DESCRIPTION = auto()
    ORIGIN = auto()
    COARSENING = auto()
    CORNER = auto()
    MERGED = auto()
    TILES = auto()
    COLOUR_MODEL = auto()
    FAVOURED_VIEW = auto()
    NORMAL_ERROR = auto()


_MAX_LEGACY_FLAGS = {1: 2 * HeaderFlag.TILES - 1, 2: 2 * HeaderFlag.FAVOURED_VIEW - 1}


def pack_header(contents: Contents) -> bytes:
    return b"".join(pack_header_fields(contents))


def pack_header_fields(contents: Contents) -> list[bytes]:
    """Return the model hash, the flags, and one item for each `HeaderFlag`, which is empty if the field is absent."""
    fields = _pack_optional_fields(contents)
    return [contents.model, pack_unsigned(sum(fields)), *(fields.get(flag, b"") for flag in HeaderFlag)]


def read_header(reader: FieldReader, version: int) -> tuple[Contents, int]:
    """Return contents without tiles, whose `points` counts only the merged points, and the tile count."""
    model = reader.read_bytes(MODEL_HASH_BYTES)
    max_flags = _MAX_LEGACY_FLAGS.get(version, sum(HeaderFlag))
    flags = HeaderFlag(reader.read_unsigned(f"the flags field of version {version}", 0, max_flags))
    step = reader.read_number("the voxel size", 5e-324, MAX_STEP) if HeaderFlag.GRID in flags else None
    alpha = reader.read_number("alpha", MIN_ALPHA, MAX_ALPHA) if HeaderFlag.ALPHA in flags else None
    rate, offsets = _read_rate(reader) if HeaderFlag.RATE in flags else (None, None)
    bound = reader.read_number("the error bound", 0) if HeaderFlag.BOUND in flags else 0.0
    quality = reader.read_number("the colour quality", 0, 100) if HeaderFlag.COLOUR_QUALITY in flags else None
    description = reader.read_sized("the metadata") if HeaderFlag.DESCRIPTION in flags else b""
    metadata, left_out = unpack_description(description)
    transform = None if step is None else _read_transform(reader, flags, step)
    merged = reader.read_unsigned("the count of merged points", 1, MAX_POINTS) if HeaderFlag.MERGED in flags else 0
    tile_count = reader.read_unsigned("the tile count", 2, MAX_TILES) if HeaderFlag.TILES in flags else 1
    colour_model = reader.read_bytes(MODEL_HASH_BYTES) if HeaderFlag.COLOUR_MODEL in flags else None
    favoured_view = _read_favoured_view(reader) if HeaderFlag.FAVOURED_VIEW in flags else None
    normal_error = None
    if HeaderFlag.NORMAL_ERROR in flags:
        normal_error = reader.read_number("the normal error", MIN_NORMAL_ERROR, MAX_NORMAL_ERROR)
    if rate and alpha is None:
        raise make_corrupt_error(f"it is lossless and has a lossy rate with stride {rate.stride}")
    header = Contents(
        model=model,
        points=merged,
        tiles=(),
        transform=transform,
        alpha=alpha,
        rate=rate,
        offsets=offsets,
        error_bound=bound,
        colour_quality=quality,
        metadata=metadata,
        left_out=(COLOUR_LEFT_OUT,) * (HeaderFlag.NO_COLOUR in flags) + tuple(left_out),
        colour_model=colour_model,
        favoured_view=favoured_view,
        normal_error=normal_error,
        version=version,
    )
    return header, tile_count


def _pack_optional_fields(contents: Contents) -> dict[HeaderFlag, bytes]:
    fields: dict[HeaderFlag, bytes] = {}
    if transform := contents.transform:
        fields[HeaderFlag.GRID] = pack_number(transform.grid.step)
        if any(transform.grid.origin):
            fields[HeaderFlag.ORIGIN] = b"".join(map(pack_number, transform.grid.origin))
        if transform.coarsening != 1:
            fields[HeaderFlag.COARSENING] = pack_number(transform.coarsening)
        if any(transform.corner):
            fields[HeaderFlag.CORNER] = b"".join(map(pack_signed, transform.corner))
    if contents.alpha is not None:
        fields[HeaderFlag.ALPHA] = pack_number(contents.alpha)
    if rate := contents.rate:
        mode = _STRIDES.index(rate.stride) | _OFFSETS.index(contents.offsets) << 2
        fields[HeaderFlag.RATE] = bytes([mode, rate.quality])
    if contents.error_bound:
        fields[HeaderFlag.BOUND] = pack_number(contents.error_bound)
    if contents.colour_quality is not None:
        fields[HeaderFlag.COLOUR_QUALITY] = pack_number(contents.colour_quality)
    if COLOUR_LEFT_OUT in contents.left_out:
        fields[HeaderFlag.NO_COLOUR] = b""
    named = [name for name in contents.left_out if name != COLOUR_LEFT_OUT]
    if description := pack_description(contents.metadata, named):
        fields[HeaderFlag.DESCRIPTION] = pack_sized(description)
    if contents.merged_count:
        fields[HeaderFlag.MERGED] = pack_unsigned(contents.merged_count)
    if len(contents.tiles) > 1:
        fields[HeaderFlag.TILES] = pack_unsigned(len(contents.tiles))
    if contents.colour_model:
        fields[HeaderFlag.COLOUR_MODEL] = contents.colour_model
    if view := contents.favoured_view:
        parts = [*map(pack_signed, view.direction), pack_number(view.pixel), pack_unsigned(view.hidden)]
        fields[HeaderFlag.FAVOURED_VIEW] = b"".join(parts)
    if contents.normal_error is not None:
        fields[HeaderFlag.NORMAL_ERROR] = pack_number(contents.normal_error)
    return fields


def _read_favoured_view(reader: FieldReader) -> FavouredView:
    x, y, z = (reader.read_signed("the camera's direction", MAX_DIRECTION) for _ in range(3))
    if not (x or y or z):
        raise make_corrupt_error("the camera's direction is (0, 0, 0)")
    pixel = reader.read_number("the camera's pixel", 1 / MAX_STEP, MAX_STEP)
    return FavouredView((x, y, z), pixel, reader.read_unsigned("the hidden side's importance", 1, FULL_IMPORTANCE))


def _read_rate(reader: FieldReader) -> tuple[RatePoint, str | None]:
    mode = reader.read_unsigned("the rate's mode", 0, len(_STRIDES) * len(_OFFSETS) - 1)
    return RatePoint(_STRIDES[mode & 3], reader.read_bytes(1)[0]), _OFFSETS[mode >> 2]


def _read_transform(reader: FieldReader, flags: HeaderFlag, step: float) -> VoxelTransform:
    x, y, z = (reader.read_number("the origin") if HeaderFlag.ORIGIN in flags else 0.0 for _ in range(3))
    coarsening = reader.read_number("the coarsening", 1, MAX_COARSENING) if HeaderFlag.COARSENING in flags else 1.0
    i, j, k = (reader.read_signed("the corner", MAX_INDEX) if HeaderFlag.CORNER in flags else 0 for _ in range(3))
    return VoxelTransform(Grid((x, y, z), step), coarsening, (i, j, k))
