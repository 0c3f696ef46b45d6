"""The defaults that protect a cloud whose settings name no mode."""

import math

import numpy as np

from viewpcgc.codec.encoder.preprocess.source import Source
from viewpcgc.codec.encoder.preprocess.voxelisation import VoxelCloud
from viewpcgc.codec.settings import Settings
from viewpcgc.codec.sparse.morton import SIDE, to_keys, to_voxels

MAX_LOSSLESS_POINTS = 100
DEFAULT_SPACINGS = 2
_SPACING_QUANTILE = 0.485  # Five standard errors of a sample below the median.
_SAMPLE_VOXELS = 2048
# A voxel of a closed surface has eight or more of its 26 neighbours, and one at its border has five.
_MIN_NEIGHBOURS, _MAX_ISOLATED_FRACTION = 4, 0.02
_NEIGHBOURHOOD = np.indices((3, 3, 3)).reshape(3, -1).T - 1


def find_lossless_reason(source: Source, settings: Settings) -> str | None:
    """Return why the points are coded exactly although the settings name no mode, or None."""
    if settings.lossless or settings.keep_order or settings.asks_for_loss:
        return None
    if source.is_survey:
        return "the cloud has properties beyond colour and normals"
    if source.exact_colour_cause and not settings.geometry_only and settings.colour_quality is None:
        is_hdr = source.exact_colour_cause == "hdr"
        return "the colour has a high dynamic range" if is_hdr else "the unnamed columns may be data other than colour"
    if len(source.points) <= MAX_LOSSLESS_POINTS:
        return "the cloud has too few points to gain from loss"
    return "x and y look like longitude and latitude" if source.degrees else None


def compute_default_max_error(source: Source, settings: Settings, voxels: VoxelCloud) -> float | None:
    """Return two point spacings for a scan, whose thin and sparse parts the network would smooth away."""
    if settings.sets_rate or settings.sets_step:
        return None
    if source.bounding_box.integral and source.native_grid.lattice and _is_closed_surface(voxels):
        return None
    from viewpcgc.codec.metrics.neighbours import sample_neighbour_distances

    gaps = sample_neighbour_distances(source.isotropic.points)
    if len(gaps) == 0:
        return None
    return DEFAULT_SPACINGS * float(np.quantile(gaps, _SPACING_QUANTILE, method="lower")) or math.ulp(0.0)


def _is_closed_surface(voxels: VoxelCloud) -> bool:
    """Return whether the voxels are dense nearly everywhere. A mean density would hide a sparse part."""
    if not voxels.is_dense:
        return False
    sample = to_voxels(voxels.keys[:: len(voxels.keys) // _SAMPLE_VOXELS + 1])
    neighbours = (sample[:, None] + _NEIGHBOURHOOD).reshape(-1, 3)
    keys = to_keys(neighbours.clip(0, SIDE - 1))
    found = (voxels.keys.take(np.searchsorted(voxels.keys, keys), mode="clip") == keys) & (neighbours >= 0).all(axis=1)
    neighbour_counts = found.reshape(len(sample), -1).sum(axis=1) - 1
    return bool(np.mean(neighbour_counts < _MIN_NEIGHBOURS) <= _MAX_ISOLATED_FRACTION)
