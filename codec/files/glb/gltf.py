"""What the GLB reader and writer share: the container's layout, and glTF's linear colour."""

import struct

import numpy as np

FILE_HEADER = struct.Struct("<4sII")  # MAGIC, the version and the file's size.
CHUNK_HEADER = struct.Struct("<I4s")  # The chunk's size and kind.
MAGIC, JSON_CHUNK, BINARY_CHUNK = b"glTF", b"JSON", b"BIN\0"
GENERATOR, UNLIT_EXTENSION, POINTS_MODE = "ViewPCGC", "KHR_materials_unlit", 0
SOURCE_FRAME_NODE = "source frame to glTF"
"""The root node that turns a cloud's own axes and units into glTF's. The reader skips its transform."""
COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}


def decode_srgb(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def encode_srgb(values: np.ndarray) -> np.ndarray:
    values = np.maximum(values, 0)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)
