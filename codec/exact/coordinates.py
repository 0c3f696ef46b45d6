"""What turns an exact tile's voxels into its points.

Each axis lists its distinct values in rising order. A slab, the voxels that share an index on that axis,
holds the next few of them, and each point draws its own from its slab's. So a value that recurs is paid for
once, and any order-keeping voxelisation serves: the decoder need not know which was used.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from viewpcgc.codec.container.fields import make_corrupt_error
from viewpcgc.codec.entropy.binary import BinaryCoder, finish_decoding, finish_encoding, start_decoding, start_encoding
from viewpcgc.codec.entropy.integers import check_counts, code_draws, code_integers, fold_signs, unfold_signs
from viewpcgc.codec.exact import scan_rows
from viewpcgc.codec.exact.number_formats import MAX_DIGITS, MAX_SIGNIFICANT, NumberFormat, NumberKind, compute_gaps
from viewpcgc.codec.sparse.morton import deduplicate_sorted, to_keys, to_voxels

FLAT_LEVELS = 2  # How much finer a flat voxel is in z than in x and y.
_MAX_BYTES_PER_POINT = 96


class VoxelShape(IntEnum):
    CUBES = 0
    FLAT = 1
    RASTER = 2  # Cubes whose last levels are predicted from the rows of a scan, and not in the octree.


@dataclass(frozen=True)
class Axis:
    """values: rising and distinct. ranks: each distinct point's place among them, in coded order."""

    number_format: NumberFormat
    values: np.ndarray
    ranks: np.ndarray


def sort_by_cubic_voxel(point_keys: np.ndarray, shape: VoxelShape) -> tuple[np.ndarray, np.ndarray]:
    """The order in which points are output, and their keys then. Attributes need voxels that are cubes."""
    if shape != VoxelShape.FLAT:
        return np.arange(len(point_keys)), point_keys
    keys = to_keys(to_voxels(point_keys) >> np.array([0, 0, FLAT_LEVELS]))
    order = np.argsort(keys, kind="stable")
    return order, keys[order]


def compute_octree_keys(keys: np.ndarray, shape: VoxelShape) -> np.ndarray:
    """What the coordinates stream holds of these sorted voxels."""
    return deduplicate_sorted(keys >> (3 * scan_rows.LEVELS) if shape == VoxelShape.RASTER else keys)


def encode_exact_values(
    keys: np.ndarray, shape: VoxelShape, members: np.ndarray, copies: np.ndarray, axes: list[Axis]
) -> bytes:
    """members: the distinct points in each voxel. copies: how often each distinct point occurs."""
    coder = start_encoding(1024 + _MAX_BYTES_PER_POINT * len(copies))
    code_integers(coder, np.array([shape]))
    if shape == VoxelShape.RASTER:
        scan_rows.encode_raster(coder, keys)
    code_integers(coder, members - 1)
    code_integers(coder, copies - 1)
    for axis, indices in zip(axes, to_voxels(keys).T, strict=True):
        _encode_axis(coder, axis, *_slabs(indices, members))
    return finish_encoding(coder)


def decode_exact_values(keys: np.ndarray, count: int, data: bytes) -> tuple[np.ndarray, np.ndarray]:
    """From the octree's keys, the `count` points and the key of each."""
    coder = start_decoding(data)
    shape = int(code_integers(coder, 1)[0])
    if not 0 <= shape <= max(VoxelShape):
        raise make_corrupt_error(f"a tile's voxel shape is {shape}, expected 0 to {max(VoxelShape)}")
    if shape == VoxelShape.RASTER:
        keys = scan_rows.decode_raster(coder, keys, count)
    members = check_counts(code_integers(coder, len(keys)) + 1, count)
    copies = check_counts(code_integers(coder, int(members.sum())) + 1, count)
    if copies.sum() != count:
        raise make_corrupt_error(f"a tile decoded to {copies.sum()} points, expected {count}")
    columns = [_decode_axis(coder, *_slabs(indices, members)) for indices in to_voxels(keys).T]
    finish_decoding(coder)
    order, point_keys = sort_by_cubic_voxel(keys.repeat(members).repeat(copies), VoxelShape(shape))
    return np.stack(columns, axis=1).repeat(copies, axis=0).take(order, axis=0), point_keys


def _slabs(indices: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's slab, the occupied ones numbered in rising order, and each slab's count of points."""
    slabs = (np.cumsum(np.bincount(indices) > 0) - 1)[indices].repeat(members)
    return slabs, np.bincount(slabs)


def _encode_axis(coder: BinaryCoder, axis: Axis, slabs: np.ndarray, slab_points: np.ndarray) -> None:
    counts = np.bincount(axis.ranks)
    ends = np.searchsorted(np.cumsum(counts), np.cumsum(slab_points)) + 1
    sizes = np.diff(ends, prepend=0)
    mostly_distinct = 2 * len(counts) > len(slabs)
    number_format = axis.number_format
    codes = number_format.to_codes(axis.values)
    gaps, divisor = compute_gaps(codes)
    # A rescaled lattice, such as metres stored as feet, has gaps of two sizes in a pattern.
    patterned = bool(len(gaps) > 0 and gaps.min() > 1 and np.median(gaps) <= 4)
    code_integers(
        coder, np.array([number_format.kind, number_format.digits, number_format.single, mostly_distinct, patterned])
    )
    if number_format.kind == NumberKind.SCALED:
        code_integers(coder, np.array([number_format.scale, number_format.offset]).view(np.int64))
    code_integers(coder, np.append(fold_signs(codes[:1]), np.array([divisor - 1], np.uint64).view(np.int64)))
    code_integers(coder, slab_points - sizes if mostly_distinct else sizes - 1)
    code_integers(coder, gaps - 1, patterned)
    code_integers(coder, np.delete(counts, ends - 1) - 1)
    code_draws(coder, counts, np.append(0, ends), slabs, axis.ranks)


def _decode_axis(coder: BinaryCoder, slabs: np.ndarray, slab_points: np.ndarray) -> np.ndarray:
    kind, digits, single, mostly_distinct, patterned = code_integers(coder, 5).tolist()
    fewest, most = (1, MAX_SIGNIFICANT) if kind == NumberKind.SIGNIFICANT else (0, MAX_DIGITS)
    if not (0 <= kind <= max(NumberKind) and fewest <= digits <= most):
        raise make_corrupt_error(f"an axis has the unknown number format {kind} with {digits} digits")
    scaling = code_integers(coder, 2).view(np.float64).tolist() if kind == NumberKind.SCALED else []
    number_format = NumberFormat(NumberKind(kind), digits, bool(single), *scaling)
    start = code_integers(coder, 2)
    sizes = code_integers(coder, len(slab_points))
    sizes = check_counts(slab_points - sizes if mostly_distinct else sizes + 1, len(slabs))
    edges = np.append(0, np.cumsum(sizes))
    gaps = (code_integers(coder, int(edges[-1]) - 1, bool(patterned)) + 1) * (start[1:] + 1)
    values = number_format.to_values(np.cumsum(np.append(unfold_signs(start[:1]), gaps)))
    if not np.isfinite(values).all():
        raise make_corrupt_error(f"an axis in {number_format} has coordinates that are not finite")
    # A slab's last value takes the points that remain.
    counts, last = np.zeros(len(values), np.int64), edges[1:] - 1
    listed = check_counts(code_integers(coder, len(values) - len(last)) + 1, len(slabs))
    counts[np.delete(np.arange(len(values)), last)] = listed
    counts[last] = slab_points - np.add.reduceat(counts, edges[:-1])
    return values[code_draws(coder, check_counts(counts, len(slabs)), edges, slabs)]
