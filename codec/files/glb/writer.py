"""Binary glTF with one primitive of unlit points, which web viewers open."""

import json
from typing import Any, BinaryIO

import numpy as np

from viewpcgc.codec.cloud import COLOUR_NAMES, PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.colours import has_exact_colours, narrow_colours
from viewpcgc.codec.files.columns import cast_exactly
from viewpcgc.codec.files.crs import get_crs
from viewpcgc.codec.files.crs_units import get_units, make_units_metadata
from viewpcgc.codec.files.glb.gltf import (
    BINARY_CHUNK,
    CHUNK_HEADER,
    FILE_HEADER,
    GENERATOR,
    JSON_CHUNK,
    MAGIC,
    POINTS_MODE,
    SOURCE_FRAME_NODE,
    UNLIT_EXTENSION,
    decode_srgb,
)
from viewpcgc.codec.files.metadata import describe_unwritten_metadata

_FLOAT, _UNSIGNED_SHORT, _VERTEX_BUFFER = 5126, 5123, 34962
_Z_UP_TO_Y_UP = [-(0.5**0.5), 0, 0, 0.5**0.5]


def write(stream: BinaryIO, cloud: PointCloud, suffix: str) -> list[str]:
    origin, positions, left_out = _convert_to_float32(cloud.points)
    bounds = {"min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()}
    arrays = {"POSITION": positions}
    accessors: list[dict[str, Any]] = [{"componentType": _FLOAT, "type": "VEC3", **bounds}]
    if cloud.colours is not None:
        # 16 bits of linear light keep every 8-bit sRGB value apart.
        colours = narrow_colours(cloud.colours)
        levels = np.rint(65535 * decode_srgb(np.linspace(0, 1, np.iinfo(colours.dtype).max + 1))).astype("<u2")
        arrays["COLOR_0"] = np.full((len(cloud), 4), 65535, "<u2")
        arrays["COLOR_0"][:, :3] = levels[colours]
        accessors.append({"componentType": _UNSIGNED_SHORT, "type": "VEC4", "normalized": True})
        left_out += ["the colours' precision beyond 8 bits"] * (colours.dtype != np.uint8 or has_exact_colours(cloud))
    if names := [name for name in cloud.properties if name not in COLOUR_NAMES or not has_exact_colours(cloud)]:
        left_out.append(f"properties: {', '.join(names)}")

    views, size = [], 0
    for number, (accessor, values) in enumerate(zip(accessors, arrays.values(), strict=True)):
        accessor |= {"bufferView": number, "count": len(cloud)}
        views.append({"buffer": 0, "byteOffset": size, "byteLength": values.nbytes, "target": _VERTEX_BUFFER})
        size += values.nbytes
    extras = _describe_coordinates(cloud.metadata)
    primitive = {"mode": POINTS_MODE, "attributes": {name: number for number, name in enumerate(arrays)}, "material": 0}
    document = {
        "asset": {"version": "2.0", "generator": GENERATOR, "extras": extras},
        "extensionsUsed": [UNLIT_EXTENSION],
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [*_build_frame_nodes(cloud, extras), {"mesh": 0, "translation": origin.tolist()}],
        "meshes": [{"primitives": [primitive]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0}, "extensions": {UNLIT_EXTENSION: {}}}],
        "accessors": accessors,
        "bufferViews": views,
        "buffers": [{"byteLength": size}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    total = FILE_HEADER.size + 2 * CHUNK_HEADER.size + len(text) + size
    if total >= 2**32:
        raise CloudError(f"a GLB holds 4 GB, and {len(cloud):,} points need more")
    stream.write(FILE_HEADER.pack(MAGIC, 2, total) + CHUNK_HEADER.pack(len(text), JSON_CHUNK) + text)
    stream.write(CHUNK_HEADER.pack(size, BINARY_CHUNK))
    for values in arrays.values():
        stream.write(np.ascontiguousarray(values).data)
    return left_out + describe_unwritten_metadata(cloud.metadata, extras)


@np.errstate(over="ignore", invalid="ignore")
def _convert_to_float32(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """glTF's positions are float32, which at a UTM northing steps by half a metre, but its translations are doubles."""
    if (exact := cast_exactly(points, "<f4")) is not None:
        return np.zeros(3), exact, []
    origin = points.min(axis=0) / 2 + points.max(axis=0) / 2
    positions = (points - origin).astype("<f4")
    if not np.isfinite(positions).all():
        raise CloudError(
            f"the cloud spans {np.ptp(points, axis=0).max():.3g}, too wide for a GLB's float32 coordinates"
        )
    error = np.abs(positions + origin - points).max()
    return origin, positions, [f"precision finer than float32: coordinates moved by up to {error:.3g}"] * bool(error)


def _describe_coordinates(metadata: dict[str, Any]) -> dict[str, Any]:
    """The units, CRS and up axis of the vertices, which stay in the cloud's own frame."""
    units, crs = get_units(metadata), get_crs(metadata)
    extras = {"units": None} | make_units_metadata(units) | ({"crs": crs.to_wkt()} if crs else {})
    # Surveys are z-up. Nothing else is in feet or degrees.
    has_survey_units = units and units.horizontal.name in ("ft", "us-ft", "degree")
    is_survey = crs or has_survey_units or any(key in metadata for key in ("las", "scans", "axis_names"))
    up_axis = metadata.get("up_axis", "z" if is_survey else None)
    return extras | ({"up_axis": up_axis} if up_axis else {})


def _build_frame_nodes(cloud: PointCloud, extras: dict[str, Any]) -> list[dict[str, Any]]:
    """The root node that shows the cloud in metres with y up, or no node if it already is or nothing says."""
    transform: dict[str, Any] = {"rotation": _Z_UP_TO_Y_UP} if extras.get("up_axis") == "z" else {}
    if units := get_units(cloud.metadata):
        scale = [units.horizontal.metres, units.horizontal.metres, units.vertical.metres]
        scale[0] *= float(np.cos(np.radians(cloud.points[:, 1].mean()))) if units.degrees else 1
        transform |= {"scale": scale} if scale != [1, 1, 1] else {}
    return [{"name": SOURCE_FRAME_NODE, "children": [1], **transform}] if transform else []
