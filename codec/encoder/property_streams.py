"""A tile's properties as streams: normals within an angle where the plan allows it, and all else exactly."""

from typing import Any

import numpy as np

from viewpcgc.codec.cloud import NORMAL_NAMES


def encode_property_streams(
    columns: dict[str, np.ndarray], keys: np.ndarray, normal_error: float | None, scan_order: np.ndarray | None = None
) -> dict[str, Any]:
    """Return the streams as fields of `Tile`. normal_error: in degrees, or None to code any normals exactly."""
    streams = {}
    if normal_error is not None:
        from viewpcgc.codec.properties.normals.stream import encode_normals

        normals = np.stack([columns[name] for name in NORMAL_NAMES], axis=1)
        streams["normals"] = encode_normals(normals, keys, normal_error)
        columns = {name: values for name, values in columns.items() if name not in NORMAL_NAMES}
    if columns:
        from viewpcgc.codec.properties.table import encode_properties

        streams["properties"] = encode_properties(columns, keys, scan_order)
    return streams
