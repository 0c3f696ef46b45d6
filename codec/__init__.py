"""The ViewPCGC point cloud codec. Names load on first use, so importing this package costs nothing."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from viewpcgc.codec.api import compress, decode, encode, shared_grid
    from viewpcgc.codec.camera import Camera
    from viewpcgc.codec.cloud import PointCloud
    from viewpcgc.codec.container.info import FileInfo, inspect
    from viewpcgc.codec.container.sequence_info import FrameInfo, SequenceInfo
    from viewpcgc.codec.container.source import is_sequence
    from viewpcgc.codec.decoder.sequence import SequenceReader
    from viewpcgc.codec.results import Compressed, CompressedSequence, DecodedCloud
    from viewpcgc.codec.sequence_api import encode_sequence, open_sequence
    from viewpcgc.codec.settings import Grid, Settings

# Read when torch loads, for high effort and training. By default an idle OpenMP thread spins for milliseconds, which on
# a busy machine starves the thread that it waits for.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

_MODULES = {
    "Camera": "camera",
    "Compressed": "results",
    "CompressedSequence": "results",
    "DecodedCloud": "results",
    "FileInfo": "container.info",
    "FrameInfo": "container.sequence_info",
    "Grid": "settings",
    "PointCloud": "cloud",
    "SequenceInfo": "container.sequence_info",
    "SequenceReader": "decoder.sequence",
    "Settings": "settings",
    "compress": "api",
    "decode": "api",
    "encode": "api",
    "encode_sequence": "sequence_api",
    "inspect": "container.info",
    "is_sequence": "container.source",
    "open_sequence": "sequence_api",
    "shared_grid": "api",
}

__all__ = [
    "Camera",
    "Compressed",
    "CompressedSequence",
    "DecodedCloud",
    "FileInfo",
    "FrameInfo",
    "Grid",
    "PointCloud",
    "SequenceInfo",
    "SequenceReader",
    "Settings",
    "compress",
    "decode",
    "encode",
    "encode_sequence",
    "inspect",
    "is_sequence",
    "open_sequence",
    "shared_grid",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
