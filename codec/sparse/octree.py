"""Sorted Morton keys as one occupancy byte a parent, level by level, and back."""

import numpy as np

from viewpcgc.codec.runtime.arrays import HOST, Array, Device, from_numpy, get_namespace
from viewpcgc.codec.sparse.level import VoxelLevel
from viewpcgc.codec.sparse.morton import merge_children


def compute_occupancy(keys: np.ndarray, min_depth: int = 0) -> list[np.ndarray]:
    """Each level's occupancy, from the root down."""
    levels: list[np.ndarray] = []
    while keys[-1] > 0 or len(levels) < min_depth:
        keys, occupancy = merge_children(keys)
        levels.append(occupancy)
    return levels[::-1]


def unpack_occupancy(occupancy: np.ndarray, device: Device = HOST) -> Array:
    """(N,) bytes to an (N, 8) mask."""
    return from_numpy(np.unpackbits(occupancy, bitorder="little").view(bool).reshape(-1, 8), device)


def build_level(levels: list[np.ndarray], device: Device = HOST) -> VoxelLevel:
    level = VoxelLevel.create_root(device)
    for occupancy in levels:
        level = level.split(unpack_occupancy(occupancy, device))
    return level


def compute_keys(level: VoxelLevel, ancestor: VoxelLevel | None = None) -> Array:
    """Morton keys; or, from an ancestor, its row followed by the path down from it."""
    if level is ancestor or (ancestor is None and level.is_root):
        return get_namespace(level.device).arange(len(level), device=level.device)
    return level.extend_paths(compute_keys(level.parent, ancestor))
