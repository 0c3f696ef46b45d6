"""The source's metadata and the names of what was left out, as deflated JSON."""

import json
import zlib
from typing import Any

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.errors import CloudError

MAX_TEXT_BYTES = 1 << 24
# Deflate's preset dictionary, part of the format: a comment or two then cost a few bytes each.
_PHRASES = (
    b'"las":{"version":"1.4","point_format":,"scales":[0.001,0.01],"offsets":[0.0,0.0,0.0],'
    b'"global_encoding":0,"file_source_id":0,"uuid":"00000000000000000000000000000000","system":"","date":"20'
    b'","extra_dimensions":[],"vlrs":[{"user":"LASF_Projection","id":3473,"description":"","data":"AAAA"}],'
    b'"evlrs":[]} intensity, return_number, number_of_returns, scan_direction_flag, edge_of_flight_line, '
    b"classification, synthetic, key_point, withheld, scan_angle_rank, user_data, point_source_id, gps_time"
    b'" points with non-finite coordinates"," faces","Created by CloudCompare v2.","Created by Open3D",'
    b'"Created in Blender version ","PCL generated","VCGLIB generated","properties: alpha, scalar_"'
    b'[{"comments":["Version 2, Copyright 2017, 8i Labs, Inc.","frame_to_world_scale 0.1",'
    b'"frame_to_world_translation -","width 1023"]},["normals (nx, ny, nz)"]][{},["normals (nx, ny, nz)"]]'
)
_RAW_DEFLATE = -15


def pack_description(metadata: dict[str, Any], left_out: list[str]) -> bytes:
    metadata = {key: value for key, value in metadata.items() if value != []}
    if not metadata and not left_out:
        return b""
    try:
        text = json.dumps([metadata, left_out], separators=(",", ":")).encode()
    except (TypeError, ValueError) as error:
        raise CloudError(f"the cloud's metadata must be JSON values: {error}") from error
    if not _well_formed(json.loads(text)):
        expected = "the cloud's comments and left_out must be lists of strings, and its las a dict"
        raise CloudError(f"{expected}: metadata is {metadata!r:.200}, and left_out is {left_out!r:.200}")
    if len(text) > MAX_TEXT_BYTES:
        raise CloudError(f"the cloud's header takes {len(text):,} bytes, and the limit is {MAX_TEXT_BYTES:,}")
    deflate = zlib.compressobj(9, wbits=_RAW_DEFLATE, zdict=_PHRASES)
    return deflate.compress(text) + deflate.flush()


def unpack_description(data: bytes) -> tuple[dict[str, Any], list[str]]:
    if not data:
        return {}, []
    inflate = zlib.decompressobj(_RAW_DEFLATE, zdict=_PHRASES)
    try:
        description = json.loads(inflate.decompress(data, MAX_TEXT_BYTES))
    except (zlib.error, ValueError, RecursionError) as error:
        raise make_corrupt_error(f"its metadata cannot be read: {error}") from error
    if not (inflate.eof and _well_formed(description)):
        raise make_corrupt_error(f"its {len(data):,} bytes of metadata are not the JSON [metadata, left_out]")
    return description[0], description[1]


def _well_formed(description: Any) -> bool:
    match description:
        case [dict() as metadata, left_out]:
            lists = (left_out, metadata.get("comments", []), metadata.get("obj_info", []))
            return isinstance(metadata.get("las", {}), dict) and all(
                isinstance(lines, list) and all(isinstance(line, str) for line in lines) for lines in lists
            )
    return False
