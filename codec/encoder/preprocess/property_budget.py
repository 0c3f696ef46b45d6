"""Which properties fit a size or bitrate target, where the settings do not name those to keep."""

import numpy as np

from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud

_RESERVED_BYTES_PER_POINT = 2  # For geometry and colour.
_MIN_FRACTION = 0.1  # Of the target, which properties may take in any case.
_SAMPLE_VOXELS, _NAME_BYTES = 8192, 16


def sample_properties(source: Source, voxels: VoxelCloud) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the properties of a run of voxels, and its keys."""
    keys = voxels.keys[max(len(voxels.keys) - _SAMPLE_VOXELS, 0) // 2 :][:_SAMPLE_VOXELS]
    rows = np.minimum.reduceat(*voxels.find_rows(keys))
    return {name: values[rows] for name, values in source.properties.items()}, keys


def find_unaffordable_properties(source: Source, voxels: VoxelCloud, target_size: float) -> frozenset[str]:
    """Return the costliest properties, which would displace the points that they describe.

    Normals are not among them, as a target widens their angle instead.
    """
    names = [name for name in source.properties if name not in NORMAL_NAMES or source.normal_error is None]
    if not names:
        return frozenset()
    from viewpcgc.codec.properties.table import encode_properties

    columns, keys = sample_properties(source, voxels)

    def estimate_size(name: str) -> float:
        size = len(encode_properties({name: columns[name]}, keys)) - len(encode_properties({name: columns[name][:1]}))
        return _NAME_BYTES + max(size, 0) * voxels.count / len(keys)

    sizes = sorted((estimate_size(name), name) for name in names)
    budget = max(_MIN_FRACTION * target_size, target_size - _RESERVED_BYTES_PER_POINT * voxels.count)
    return frozenset(name for (_, name), total in zip(sizes, np.cumsum([size for size, _ in sizes])) if total > budget)
