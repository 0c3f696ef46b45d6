"""Triangles to points, and points to voxels. A soup is a (T, 3, 3) array of corners in voxel units.

Further columns, such as a texture's coordinates, pass through `trim_triangles` and the random samples.
"""

import numpy as np

from viewpcgc.codec.runtime.jit import compile_kernel

CROP_SIZE = 128
MARGIN = 24.0  # How far outside the crop a triangle can be and still get bent into it.
MAX_TRIANGLES = 120_000
MAX_HITS = 4_000_000


@compile_kernel()
def _bisect(vertices: np.ndarray, faces: np.ndarray, edge: float, bulge: float, out: np.ndarray) -> int:
    stack = np.empty((96, 3, 6), np.float32)
    middle = np.empty(6, np.float32)
    count = 0
    for face in range(len(faces)):
        for corner in range(3):
            for column in range(6):
                stack[0, corner, column] = vertices[faces[face, corner], column]
        top = 0
        while top >= 0 and count < len(out):
            outside = False
            longest, start = 0.0, 0
            for axis in range(3):
                x, y, z = stack[top, 0, axis], stack[top, 1, axis], stack[top, 2, axis]
                outside |= max(x, y, z) < -MARGIN or min(x, y, z) > CROP_SIZE + MARGIN
                length = 0.0
                for column in range(3):
                    length += (stack[top, axis, column] - stack[top, (axis + 1) % 3, column]) ** 2
                if length > longest:
                    longest, start = length, axis
            if outside:
                top -= 1
            elif longest <= edge * edge or top == len(stack) - 1:
                for corner in range(3):
                    for column in range(6):
                        out[count, corner, column] = stack[top, corner, column]
                count += 1
                top -= 1
            else:
                # The new vertex depends on its edge alone, so that neighbouring faces leave no crack.
                end = (start + 1) % 3
                rise_a, rise_b, norm = 0.0, 0.0, 1e-9
                for axis in range(3):
                    along = stack[top, end, axis] - stack[top, start, axis]
                    rise_a += along * stack[top, start, axis + 3]
                    rise_b -= along * stack[top, end, axis + 3]
                    norm += (stack[top, start, axis + 3] + stack[top, end, axis + 3]) ** 2
                for axis in range(3):
                    normal_a, normal_b = stack[top, start, axis + 3], stack[top, end, axis + 3]
                    centre = (stack[top, start, axis] + stack[top, end, axis]) / 2
                    middle[axis] = centre - bulge * (rise_a * normal_a + rise_b * normal_b) / 8
                    middle[axis + 3] = (normal_a + normal_b) / np.sqrt(norm)
                for column in range(6):
                    for corner in range(3):
                        stack[top + 1, corner, column] = stack[top, corner, column]
                    stack[top, start, column] = middle[column]
                    stack[top + 1, end, column] = middle[column]
                top += 1
    return count


def tessellate(
    vertices: np.ndarray, normals: np.ndarray, faces: np.ndarray, edge: float, bulge: float
) -> tuple[np.ndarray, np.ndarray]:
    """The soup near the crop with no edge over `edge`, and its normals. `bulge` 0 is flat and 1 is smooth."""
    out = np.empty((MAX_TRIANGLES, 3, 6), np.float32)
    table = np.hstack([vertices, normals]).astype(np.float32)
    count = _bisect(table, np.ascontiguousarray(faces, np.int32), float(edge), float(bulge), out)
    return out[:count, :, :3].copy(), out[:count, :, 3:].copy()


@compile_kernel()
def _cast(soup: np.ndarray, pitch: float, first_axis: int, out: np.ndarray) -> int:
    count = 0
    for face in range(len(soup)):
        for w in range(first_axis, 3):
            u, v = (w + 1) % 3, (w + 2) % 3
            au, av, aw = soup[face, 0, u] / pitch, soup[face, 0, v] / pitch, soup[face, 0, w]
            bu, bv, bw = soup[face, 1, u] / pitch - au, soup[face, 1, v] / pitch - av, soup[face, 1, w] - aw
            cu, cv, cw = soup[face, 2, u] / pitch - au, soup[face, 2, v] / pitch - av, soup[face, 2, w] - aw
            area = bu * cv - bv * cu
            if abs(area) < 1e-9:
                continue
            inverse = 1 / area
            for i in range(int(np.ceil(au + min(0.0, bu, cu))), int(np.floor(au + max(0.0, bu, cu))) + 1):
                for j in range(int(np.ceil(av + min(0.0, bv, cv))), int(np.floor(av + max(0.0, bv, cv))) + 1):
                    b = ((i - au) * cv - (j - av) * cu) * inverse
                    c = ((j - av) * bu - (i - au) * bv) * inverse
                    if b >= 0 and c >= 0 and b + c <= 1 and count < len(out):
                        out[count, u], out[count, v] = i * pitch, j * pitch
                        out[count, w] = aw + b * bw + c * cw
                        count += 1
    return count


def cast_rays(soup: np.ndarray, pitch: float, *, only_z: bool = False) -> np.ndarray:
    """Where square lattices of rays along the axes meet the triangles, as (N, 3) float32."""
    out = np.empty((MAX_HITS, 3), np.float32)
    return out[: _cast(np.ascontiguousarray(soup, np.float32), float(pitch), 2 if only_z else 0, out)]


def trim_triangles(soup: np.ndarray) -> np.ndarray:
    """The triangles that may touch the crop."""
    low = np.minimum(np.minimum(soup[:, 0], soup[:, 1]), soup[:, 2])
    high = np.maximum(np.maximum(soup[:, 0], soup[:, 1]), soup[:, 2])
    near = (high > -2) & (low < CROP_SIZE + 2)
    return soup[near[:, 0] & near[:, 1] & near[:, 2]]


def compute_triangle_areas(soup: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.cross(soup[:, 1, :3] - soup[:, 0, :3], soup[:, 2, :3] - soup[:, 0, :3]), axis=1) / 2


@compile_kernel()
def _mark(points: np.ndarray, occupied: np.ndarray) -> None:
    for row in range(len(points)):
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        if 0 <= x < CROP_SIZE and 0 <= y < CROP_SIZE and 0 <= z < CROP_SIZE:
            occupied[int(x), int(y), int(z)] = True


def voxelise(points: np.ndarray) -> np.ndarray:
    """The distinct voxels of the crop that hold a point, as (N, 3) int64."""
    occupied = np.zeros((CROP_SIZE,) * 3, bool)
    _mark(np.ascontiguousarray(points, np.float32), occupied)
    return np.stack(np.unravel_index(np.flatnonzero(occupied), occupied.shape), axis=1)
