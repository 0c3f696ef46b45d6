"""Finds the voxels to remove and to add that keep a lossy tile within an error bound."""

import math

import numpy as np

from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.geometry.patches import encode_patch
from viewpcgc.codec.geometry.streams import DecodedTile
from viewpcgc.codec.grid.quantise import dequantise, quantise
from viewpcgc.codec.metrics.neighbours import DistinctPoints
from viewpcgc.codec.sparse.morton import to_keys, to_voxels


def build_patch(decoded: DecodedTile, points: np.ndarray, transform: VoxelTransform, max_error: float) -> bytes:
    """Return the patch, which is empty if no point of either cloud is farther than `max_error` from the other.

    `max_error` must be at least the maximum distance from a point to its voxel's centre.
    """
    voxels = to_voxels(decoded.keys)
    output = dequantise(voxels, transform, decoded.offsets)
    is_spurious = DistinctPoints(points).find_nearest(output)[0] > max_error
    kept = output[~is_spurious]
    uncovered = points[DistinctPoints(kept).find_nearest(points)[0] > max_error] if len(kept) else points
    if not is_spurious.any() and not len(uncovered):
        return b""
    added = _cover_points(uncovered, transform, max_error)
    anchors = np.empty(0, np.int64)
    if len(added):
        anchors = DistinctPoints(output).find_nearest(dequantise(added, transform))[1]
    return encode_patch(voxels, np.flatnonzero(is_spurious), added, anchors)


def _cover_points(points: np.ndarray, transform: VoxelTransform, max_error: float) -> np.ndarray:
    """Return a subset of the points' voxels that has one within `max_error` of each point."""
    selected = [np.empty((0, 3), np.int64)]
    # Wide cells first: one voxel usually covers its whole cell, and narrower cells cover the remaining points.
    side = math.ceil(2 * max_error / transform.step)
    while len(points) and side:
        voxels, _ = quantise(points, transform)
        cells = to_keys(voxels // side)
        order = np.lexsort((np.abs(2 * (voxels % side) - (side - 1)).sum(axis=1), cells))
        selected.append(voxels[order[np.unique(cells[order], return_index=True)[1]]])
        points = points[DistinctPoints(dequantise(selected[-1], transform)).find_nearest(points)[0] > max_error]
        side = side * 2 // 3
    return np.concatenate(selected)
