"""Normals by principal components, for clouds whose file has none."""

import math

import numba
import numpy as np

from viewpcgc.codec.metrics.neighbours import DistinctPoints, split_into_blocks
from viewpcgc.codec.runtime.jit import compile_kernel
from viewpcgc.codec.runtime.threads import map_parallel

NEIGHBOURS = 16


def estimate_normals(points: np.ndarray) -> np.ndarray:
    """(N, 3) unit normals in the input's order, each from the 16 nearest points, itself included.

    A normal's largest component is positive. D2 averages normals, so neighbours should agree in sign.
    """
    distinct = DistinctPoints(points)
    return fit_normals(distinct)[distinct.rows]


def fit_normals(cloud: DistinctPoints) -> np.ndarray:
    def of_block(block: np.ndarray) -> np.ndarray:
        neighbours = cloud.search_neighbours(block, NEIGHBOURS, False)[2].reshape(len(block), -1)
        normals = np.empty_like(block)
        _fit_planes(cloud.points, neighbours, normals)
        return normals

    return np.concatenate(map_parallel(of_block, split_into_blocks(cloud.points)))


@compile_kernel(error_model="numpy")
def _fit_planes(points: np.ndarray, neighbours: np.ndarray, normals: np.ndarray) -> None:
    count = neighbours.shape[1]
    for row in range(len(neighbours)):
        # Relative to the point itself, so that survey coordinates keep their digits.
        origin = neighbours[row, 0]
        sx = sy = sz = xx = yy = zz = xy = xz = yz = 0.0
        for other in neighbours[row]:
            x = points[other, 0] - points[origin, 0]
            y = points[other, 1] - points[origin, 1]
            z = points[other, 2] - points[origin, 2]
            sx, sy, sz = sx + x, sy + y, sz + z
            xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
        xx, yy, zz = xx - sx * sx / count, yy - sy * sy / count, zz - sz * sz / count
        xy, xz, yz = xy - sx * sy / count, xz - sx * sz / count, yz - sy * sz / count
        trace = max(xx + yy + zz, 1e-300)
        x, y, z = _least_axis(xx / trace, yy / trace, zz / trace, xy / trace, xz / trace, yz / trace)
        length = math.sqrt(x * x + y * y + z * z)
        normals[row, 0], normals[row, 1], normals[row, 2] = x / length, y / length, z / length


@numba.njit(error_model="numpy")
def _least_axis(xx: float, yy: float, zz: float, xy: float, xz: float, yz: float) -> tuple[float, float, float]:
    """The eigenvector of the least eigenvalue, of a covariance whose trace is 1 (or 0, for one point)."""
    a, b, c = xx - 1 / 3, yy - 1 / 3, zz - 1 / 3
    spread = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6)
    if xx + yy + zz == 0 or spread < 1e-9:
        return 0.0, 0.0, 1.0
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = math.acos(min(1.0, max(-1.0, determinant / (2 * spread * spread * spread)))) / 3
    least = 1 / 3 + 2 * spread * math.cos(angle + 2 * math.pi / 3)
    a, b, c = xx - least, yy - least, zz - least

    # Every column of the adjugate lies along the eigenvector; the longest is the most accurate.
    along_x, along_y, along_z = b * c - yz * yz, a * c - xz * xz, a * b - xy * xy
    longest = max(along_x, max(along_y, along_z))
    if longest < 1e-7:
        # The points lie on a line, and any perpendicular fits.
        return (-xy, a, 0.0) if a > c else (0.0, c, -yz) if c > b else (0.0, -yz, b)
    if longest == along_x:
        return along_x, xz * yz - xy * c, xy * yz - xz * b
    if longest == along_y:
        return xz * yz - xy * c, along_y, xy * xz - yz * a
    return xy * yz - xz * b, xy * xz - yz * a, along_z
