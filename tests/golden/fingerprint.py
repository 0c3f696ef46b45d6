"""What is remembered of each golden file, and of the constants that none of them pins."""

import hashlib
from importlib import import_module
from pathlib import Path

import numpy as np

FILES = Path(__file__).with_name("files")
HASHES = FILES / "hashes.json"
# One more in any of these would show in no small file.
PINNED_BY_VALUE = {
    "colour.learned.levels._STRENGTH_PAYS_FROM": 400,
    "colour.learned.runs.CHUNK": 2048,
    "colour.linear.block.LIMIT": 1 << 20,
    "colour.linear.raht.ROOT_ACTIVITY": 1024,
    "container.description._RAW_DEFLATE": -15,
    "entropy.binary.MAX_EXPONENT": 36,
    "geometry.octree.adaptation._MAX_MOVE": 7,
    "geometry.octree.nearest._MAX_SQUARED": (1 << 30) - 1,
    "geometry.octree.neighbour_contexts._MAX_MISFIT": 1023,
    "geometry.octree.neighbour_contexts._NEARLY_LEVEL": 5,
    "geometry.octree.plane_contexts._MAX_BITS": 24,
    "networks.layer.LOGIT_UNIT": 8,
    "networks.octree.HEAD_FIXED_POINT": 1024,
    "networks.view.SILHOUETTE": 32,
    "properties.scan_order.MAX_VISITS": 256,
}


def fingerprint_file(data, **runtime):
    codec = import_module("viewpcgc.codec")  # Not at the top: change_constants.py patches the import.
    if not codec.is_sequence(data):
        return fingerprint(codec.decode(data, **runtime))
    reader = codec.open_sequence(data, **runtime)
    return {"fps": reader.fps, "names": reader.names, "frames": [*map(fingerprint, reader)]}


def fingerprint(cloud):
    arrays = {"points": cloud.points, "colours": cloud.colours, "view": cloud.view, **cloud.properties}
    hashes = {name: array for name, array in arrays.items() if array is not None}
    hashes = {name: hashlib.sha256(np.ascontiguousarray(a).tobytes()).hexdigest()[:24] for name, a in hashes.items()}
    return hashes | {"count": len(cloud), "metadata": cloud.metadata, "left out": list(cloud.left_out)}
