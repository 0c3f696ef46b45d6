"""A GLB file's JSON document and binary chunk, and the arrays that its accessors describe."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files.glb.gltf import CHUNK_HEADER, COMPONENT_TYPES, FILE_HEADER, MAGIC
from viewpcgc.codec.runtime.memory import require_memory

_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT2": 4, "MAT3": 9, "MAT4": 16}


@dataclass(frozen=True)
class GlbAsset:
    document: dict[str, Any]
    buffer: memoryview

    @classmethod
    def parse(cls, data: memoryview) -> Self:
        if data[:4] != MAGIC:
            raise CloudError(f"this is not a GLB file: it begins with {bytes(data[:4])!r}, expected 'glTF'")
        _, version, size = FILE_HEADER.unpack_from(data)
        if version != 2:
            raise CloudError(f"this is glTF version {version}, and only version 2 can be read")
        if size > len(data):
            raise CloudError(f"the file is truncated: it holds {len(data):,} of the {size:,} bytes in its header")
        start = FILE_HEADER.size + CHUNK_HEADER.size
        end = start + CHUNK_HEADER.unpack_from(data, FILE_HEADER.size)[0]
        return cls(json.loads(bytes(data[start:end])), data[end + CHUNK_HEADER.size : size])

    def get_count(self, index: int) -> int:
        return self.document["accessors"][index]["count"]

    def read_accessor(self, index: int, *, allow_empty: bool = False) -> np.ndarray:
        """The values of accessor `index`, as count × width. Normalised integers become fractions."""
        values = self.read_raw_accessor(index, allow_empty=allow_empty)
        return normalise_integers(values) if self.document["accessors"][index].get("normalized") else values

    def read_raw_accessor(self, index: int, *, allow_empty: bool = False) -> np.ndarray:
        """`allow_empty` gives zeros for an accessor without data, which otherwise stands for compressed data."""
        accessor = self.document["accessors"][index]
        dtype, width = np.dtype(COMPONENT_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        count, sparse = accessor["count"], accessor.get("sparse")
        if "bufferView" in accessor:
            values = self._read_view(accessor, dtype, count, width)
        elif sparse or allow_empty:
            require_memory(count * width * 32, f"reading {count:,} vertices")
            values = np.zeros((count, width), dtype)
        else:
            raise CloudError(f"accessor {index} has no data; export the GLB without compression")
        if sparse:
            index_type = np.dtype(COMPONENT_TYPES[sparse["indices"]["componentType"]])
            rows = self._read_view(sparse["indices"], index_type, sparse["count"], 1)[:, 0]
            values = values.copy()
            values[rows] = self._read_view(sparse["values"], dtype, sparse["count"], width)
        return values

    def _read_view(self, reference: dict[str, Any], dtype: np.dtype, count: int, width: int) -> np.ndarray:
        view = self.document["bufferViews"][reference["bufferView"]]
        if uri := self.document["buffers"][view["buffer"]].get("uri"):
            raise CloudError(f"the vertices are outside the GLB's binary chunk, in {uri[:40]!r}; export it as one file")
        data = self.buffer[view.get("byteOffset", 0) :][: view["byteLength"]]
        stride, offset = max(view.get("byteStride", 0), width * dtype.itemsize), reference.get("byteOffset", 0)
        if min(offset, count) < 0 or offset + (count - 1) * stride + width * dtype.itemsize > len(data):
            raise CloudError(
                f"the GLB file is truncated or corrupt: buffer view {reference['bufferView']} has {len(data):,} bytes, "
                f"too few for {count:,} values at offset {offset:,}"
            )
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))


def normalise_integers(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else np.maximum(values / np.iinfo(values.dtype).max, -1)
