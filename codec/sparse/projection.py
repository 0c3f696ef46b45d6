"""The virtual camera's orthographic z-buffer, in integers."""

from dataclasses import dataclass

import numpy as np

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.runtime.arrays import Array, get_namespace, scatter_min, to_numpy
from viewpcgc.codec.sparse.level import VoxelLevel

AXIS_LENGTH = 64
VOXEL = 2 * AXIS_LENGTH
"""A voxel's side in the camera's units. Centres lie on halves, hence the 2."""
FAR = 2**30


def compute_camera_axes(camera: Camera) -> np.ndarray:
    """(3, 3) int8: the image's down and right, and the depth, as rows of length AXIS_LENGTH."""
    forward, right = np.array(camera.direction, float), np.cross(camera.direction, camera.up).astype(float)
    if not np.isfinite(right).all() or not right.any():
        raise SettingsError(
            f"the camera's direction {camera.direction} and up {camera.up} must be finite, and must not be parallel"
        )
    axes = np.stack([np.cross(forward, right), right, forward])
    return np.rint(AXIS_LENGTH * axes / np.linalg.norm(axes, axis=1, keepdims=True)).astype(np.int8)


def _project(level: VoxelLevel, stride: int, axes: np.ndarray) -> list[Array]:
    columns, xp = level.coordinates.T, get_namespace(level.device)
    projected = []
    for axis in axes.tolist():
        total = xp.full((len(level),), stride * sum(axis), dtype=xp.int32, device=level.device)
        for column, weight in zip(columns, axis):
            if weight:
                total += column * (2 * stride * weight)
        projected.append(total)
    return projected


@dataclass(frozen=True)
class Projection:
    """Where the image lies. It follows from the base coordinates, so a file holds only the axes."""

    axes: np.ndarray
    corner: tuple[int, int]
    pixel: int
    resolution: int

    @staticmethod
    def fit(base: VoxelLevel, stride: int, axes: np.ndarray, resolution: int, smallest_pixel: int = 0) -> Projection:
        sides = to_numpy(get_namespace(base.device).stack(_project(base, stride, axes)[:2]))
        spans = [(int(side.min()), int(side.max())) for side in sides]
        extent = max(high - low for low, high in spans) + 2 * stride * VOXEL
        # At 256 pixels, one covers two voxels or more: smaller ones would see through a slanted surface.
        pixel = max(-(-extent // resolution), smallest_pixel or 512 * VOXEL // resolution, VOXEL)
        top, left = ((low + high - pixel * resolution) // 2 for low, high in spans)
        return Projection(axes, (top, left), pixel, resolution)

    def _line(self, positions: Array, side: int, shift: int = 0) -> Array:
        return ((positions + (shift - self.corner[side])) // self.pixel).clip(0, self.resolution - 1)

    def locate(self, level: VoxelLevel, stride: int) -> tuple[Array, Array, Array]:
        """Each voxel's pixel row, pixel column and depth."""
        down, right, depth = _project(level, stride, self.axes)
        return self._line(down, 0), self._line(right, 1), depth

    def render(self, level: VoxelLevel, stride: int) -> Array:
        """(resolution, resolution) int32 depths, FAR where nothing is. Voxels are drawn as squares."""
        down, right, depth = _project(level, stride, self.axes)
        reach, xp = (stride - 1) * VOXEL // 2, get_namespace(level.device)
        gaps = -(-2 * reach // self.pixel)
        shifts = [2 * reach * gap // max(gaps, 1) - reach for gap in range(gaps + 1)]
        rows = xp.stack([self._line(down, 0, shift) for shift in shifts]) * self.resolution
        columns = xp.stack([self._line(right, 1, shift) for shift in shifts])
        image = xp.full((self.resolution**2,), FAR, dtype=xp.int32, device=level.device)
        scatter_min(image, (rows[:, None] + columns).reshape(-1), xp.tile(depth, (len(shifts) ** 2,)))
        return image.reshape(self.resolution, -1)


def to_depth_image(depths: Array, reference: Array) -> np.ndarray:
    """A depth image as uint8 for people: 0 is background, and brighter is nearer, on the reference's range."""
    image, known = to_numpy(depths).astype(np.int64), to_numpy(reference)
    near, far = int(known.min()), int(known[known < FAR].max())
    shade = 255 - 205 * (image - near) // max(far - near, 1)
    return np.where(image < FAR, shade.clip(1, 255), 0).astype(np.uint8)
