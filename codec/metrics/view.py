"""View PSNR: the luma of six drawn images, which sees a wrong shape as well as a wrong colour."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.grid.native_grid import ON_GRID, find_native_grid
from viewpcgc.codec.grid.quantise import compute_bounding_box, quantise
from viewpcgc.codec.metrics.colour import LUMA, compute_channel
from viewpcgc.codec.metrics.geometry import compute_psnr
from viewpcgc.codec.metrics.neighbours import DistinctPoints, validate_points
from viewpcgc.codec.runtime.threads import map_parallel

BACKGROUND = 128.0
# A scan fills under half of the voxels that its surface crosses, so its far side would show through. Pixels
# twice as wide close nine tenths of the image.
_SCAN_PIXEL = 2.0
_MAX_PIXELS_PER_POINT = 4  # Above it, only the occupied pixels are indexed.
# On a surface, the Chebyshev distance to this neighbour is a lattice's pitch, and about the side of a random
# point's area.
_SPACING_NEIGHBOUR = 4
_MIN_SURFACE_POINTS = 100
_MIN_COARSE_SPACING, _MIN_COARSE_PITCH = 1.25, 1.01  # In pixels: for any cloud, and for an evenly spaced one.
_MAX_AREA_RATIO = 9  # A cloud's squares cover at most this many pixels for each distinct point of the original.


class _Splats(NamedTuple):
    """Point i covers the voxels from corners[:, i] to corners[:, i] + sides[:, i]. No `sides` means one voxel."""

    points: np.ndarray
    luma: np.ndarray
    corners: np.ndarray
    sides: np.ndarray | None


def view_psnr(a: PointCloud, b: PointCloud, only: tuple[int, int] | None = None) -> float:
    """Of B against the original A, over the pixels that either covers, along and against each axis.

    only: an axis, and 1 or −1, for the one image that looks that way.
    """
    lumas = compute_channel(a, LUMA), compute_channel(b, LUMA)
    clouds = validate_points(a.points), validate_points(b.points)
    transform = _choose_pixel_grid(clouds[0])
    distinct = map_parallel(DistinctPoints, clouds)
    splats = [
        _make_splats(points, luma, tree, transform, _MAX_AREA_RATIO * len(distinct[0]))
        for points, luma, tree in zip(clouds, lumas, distinct, strict=True)
    ]

    def compute_errors(plane: tuple[int, int]) -> np.ndarray:
        fragments = [_rasterise(each, plane) for each in splats]
        pixels, pixel_count = _index_pixels(*np.concatenate([cells for cells, _, _ in fragments], axis=1))
        views_a, views_b = (
            _draw_both_sides(own_pixels, depths, luma, pixel_count)
            for own_pixels, (_, depths, luma) in zip(np.split(pixels, [len(fragments[0][1])]), fragments, strict=True)
        )
        covered = np.zeros(pixel_count, bool)
        covered[pixels] = True
        return (views_a - views_b).compress(covered, axis=1)[int(only[1] < 0) if only else ...].ravel()

    planes = [plane for plane in combinations(range(3), 2) if not only or only[0] not in plane]
    errors = np.concatenate(map_parallel(compute_errors, planes))
    # Rounded, as the order in which ties were summed is no error.
    return compute_psnr(255.0**2, float(np.mean(np.square(errors.round(9)))))


def _choose_pixel_grid(points: np.ndarray) -> VoxelTransform:
    box = compute_bounding_box(points)
    native = find_native_grid(points, box)
    transform = VoxelTransform(native.grid)
    on_grid = (box.integral and native.lattice) or quantise(points, transform)[1] <= ON_GRID
    return transform if on_grid else VoxelTransform(native.grid, _SCAN_PIXEL)


def _make_splats(
    points: np.ndarray, luma: np.ndarray, distinct: DistinctPoints, transform: VoxelTransform, max_area: int
) -> _Splats:
    """A cloud that is coarser than the pixels gets squares of its own spacing, so that its gaps are no error."""
    side = min(_measure_coarse_spacing(distinct, transform.step), math.sqrt(max_area / len(distinct)))
    if side <= 1:
        return _Splats(points, luma, quantise(points, transform)[0].T, None)
    # The pixels whose centres lie in the square. The shift breaks ties one way, where rint would alternate.
    low, high = (
        quantise(distinct.points + (edge + 0.5 - 1e-4) * transform.step, transform)[0].T
        for edge in (-side / 2, side / 2)
    )
    return _Splats(distinct.points, distinct.average_duplicates(luma), low, (high - low).clip(1, math.ceil(side)))


def _measure_coarse_spacing(distinct: DistinctPoints, pixel_size: float) -> float:
    """The spacing in pixels, or 1 for a cloud that is as dense as the pixels."""
    if len(distinct) < _MIN_SURFACE_POINTS:
        return 1.0
    sample = np.ascontiguousarray(distinct.points[:: 1 + len(distinct) // 2000])
    neighbours = distinct.search_neighbours(sample, 2 * _SPACING_NEIGHBOUR + 1, False)[2].reshape(len(sample), -1)
    distances = np.sort(np.abs(distinct.points[neighbours] - sample[:, None]).max(axis=2)) / pixel_size
    spacing = float(np.median(distances[:, _SPACING_NEIGHBOUR]))
    is_coarse = spacing > _MIN_COARSE_SPACING or np.quantile(distances[:, 1], 0.1) > _MIN_COARSE_PITCH
    return spacing if is_coarse else 1.0


def _rasterise(splats: _Splats, plane: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel of each square: its (2, M) row and column, its depth and its luma."""
    cells, depths = splats.corners[list(plane)], np.ascontiguousarray(splats.points[:, 3 - sum(plane)])
    if splats.sides is None:
        return cells, depths, splats.luma
    heights, widths = splats.sides[list(plane)]
    areas = heights * widths
    owners = np.repeat(np.arange(len(areas)), areas)
    offsets = np.divmod(np.arange(len(owners)) - (np.cumsum(areas) - areas)[owners], widths[owners])
    return cells[:, owners] + offsets, depths[owners], splats.luma[owners]


def _index_pixels(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Each fragment's pixel index, and the number of pixels."""
    height, width = int(np.ptp(rows)) + 1, int(np.ptp(columns)) + 1
    if height * width <= _MAX_PIXELS_PER_POINT * len(rows):
        return (rows - rows.min()) * width + (columns - columns.min()), height * width
    if height * width >> 62:
        rows, columns = (np.unique(each, return_inverse=True)[1] for each in (rows, columns))
        width = len(columns)
    occupied, indices = np.unique((rows - rows.min()) * width + (columns - columns.min()), return_inverse=True)
    return indices, len(occupied)


def _draw_both_sides(pixels: np.ndarray, depths: np.ndarray, luma: np.ndarray, pixel_count: int) -> np.ndarray:
    """(2, pixel_count). Fragments that tie for the front are averaged, so that their order does not matter."""
    images = np.full((2, pixel_count), BACKGROUND)
    for image, distances in zip(images, (depths, -depths), strict=True):
        nearest = np.full(pixel_count, np.inf)
        np.minimum.at(nearest, pixels, distances)
        visible = np.flatnonzero(distances == nearest[pixels])
        counts = np.bincount(pixels[visible], minlength=pixel_count)
        np.divide(np.bincount(pixels[visible], luma[visible], pixel_count), counts, out=image, where=counts > 0)
    return images
