"""Finds the points that an orthographic camera sees, and lights them by the surface around them.

Only seen points are lit, from their neighbours on the screen, so a cloud needs no normals and the
cost of a frame is one projection of each point plus work in proportion to the pixels.
"""

import numpy as np

from viewpcgc.codec.runtime.jit import compile_kernel

AMBIENT, KEY_LIGHT, HEAD_LIGHT = 0.3, 0.56, 0.2
KEY_DIRECTION = (-0.48, -0.58, 0.66)  # x right, y down, z towards the viewer
FIT_REACH = 2
SHADOW_RING = tuple(
    (float(radius * np.cos(2.4 * turn)), float(radius * np.sin(2.4 * turn)))
    for turn, radius in enumerate(np.linspace(0.3, 1.0, 10))
)


@compile_kernel(fastmath=True)
def find_nearest_in_cells(
    points: np.ndarray,
    step: int,
    centre: np.ndarray,
    axes: np.ndarray,
    near: float,
    cell: int,
    owners: np.ndarray,
    depths: np.ndarray,
) -> None:
    """Fills `owners` with the nearest point in each cell of `cell` pixels. `axes` give pixels, y down."""
    rows, columns = owners.shape
    inverse = 1.0 / cell
    for index in range(0, len(points), step):
        a, b, c = points[index, 0] - centre[0], points[index, 1] - centre[1], points[index, 2] - centre[2]
        x = (axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c) * inverse + columns / 2
        y = (axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c) * inverse + rows / 2
        if 0 <= x < columns and 0 <= y < rows:
            z = axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c
            row, column = int(y), int(x)
            if near <= z < depths[row, column]:
                depths[row, column] = z
                owners[row, column] = index


@compile_kernel(fastmath=True)
def splat(screen: np.ndarray, size: int, owners: np.ndarray, depths: np.ndarray) -> None:
    """Draws each row (x, y, depth) of `screen` as a square, as OpenGL does: of equal depths the last wins."""
    rows, columns = owners.shape
    for index in range(len(screen)):
        left = int(np.floor(screen[index, 0] - size / 2 + 0.5))
        top = int(np.floor(screen[index, 1] - size / 2 + 0.5))
        z = np.float32(screen[index, 2])
        for row in range(max(top, 0), min(top + size, rows)):
            for column in range(max(left, 0), min(left + size, columns)):
                if z <= depths[row, column]:
                    depths[row, column] = z
                    owners[row, column] = index


@compile_kernel(fastmath=True)
def light_points(
    screen: np.ndarray,
    seen: np.ndarray,
    owners: np.ndarray,
    pitch: float,
    shadow_reach: float,
    light: np.ndarray,
) -> None:
    """Fits a plane to each seen point's neighbours, `pitch` pixels apart, and darkens hollows."""
    rows, columns = owners.shape
    same_surface = 4.0 * FIT_REACH * pitch
    for slot in range(len(seen)):
        x, y, z = screen[seen[slot], 0], screen[seen[slot], 1], screen[seen[slot], 2]
        count = sx = sy = sz = sxx = sxy = syy = sxz = syz = 0.0
        for down in range(-FIT_REACH, FIT_REACH + 1):
            for across in range(-FIT_REACH, FIT_REACH + 1):
                row, column = int(y + down * pitch), int(x + across * pitch)
                if not (0 <= row < rows and 0 <= column < columns) or owners[row, column] < 0:
                    continue
                other = owners[row, column]
                dx, dy, dz = screen[other, 0] - x, screen[other, 1] - y, screen[other, 2] - z
                if abs(dz) < same_surface:
                    count += 1
                    sx, sy, sz = sx + dx, sy + dy, sz + dz
                    sxx, sxy, syy = sxx + dx * dx, sxy + dx * dy, syy + dy * dy
                    sxz, syz = sxz + dx * dz, syz + dy * dz
        slope_x = slope_y = 0.0
        if count >= 4:
            # The ridge keeps a line of points, which fixes no plane, facing the viewer.
            ridge = 0.05 * pitch * pitch * count
            sxx, sxy, syy = (
                sxx - sx * sx / count + ridge,
                sxy - sx * sy / count,
                syy - sy * sy / count + ridge,
            )
            sxz, syz = sxz - sx * sz / count, syz - sy * sz / count
            determinant = sxx * syy - sxy * sxy
            slope_x, slope_y = (sxz * syy - syz * sxy) / determinant, (syz * sxx - sxz * sxy) / determinant
        facing = 1.0 / np.sqrt(1.0 + slope_x * slope_x + slope_y * slope_y)
        key = (slope_x * KEY_DIRECTION[0] + slope_y * KEY_DIRECTION[1] + KEY_DIRECTION[2]) * facing
        shadow = 0.0
        for ring_x, ring_y in SHADOW_RING:
            row, column = int(y + ring_y * shadow_reach), int(x + ring_x * shadow_reach)
            if 0 <= row < rows and 0 <= column < columns and owners[row, column] >= 0:
                above = (z - screen[owners[row, column], 2]) / shadow_reach
                shadow += min(max(above - 0.1, 0.0), 1.0)
        lit = AMBIENT + KEY_LIGHT * max(key, 0.0) + HEAD_LIGHT * facing
        light[slot] = lit * (1.0 - 0.38 * shadow / len(SHADOW_RING))
