"""One picture of a layer."""

import math
from dataclasses import dataclass

import numpy as np

from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.pose import Pose, Vector
from viewpcgc.widgets.scene.style import RenderStyle

SPLAT_PER_SPACING = 1.55
FAR = 1e30


@dataclass(frozen=True, eq=False)
class Frame:
    """The points of a layer that are seen, with their lit colours.

    screen: (M, 3) x and y in pixels from the top left, and depth in the same unit.
    owners: (height, width) rows of `indices`, and -1 for the background.
    """

    indices: np.ndarray
    screen: np.ndarray
    colours: np.ndarray
    point_size: int
    owners: np.ndarray

    def to_image(self) -> np.ndarray:
        """(height, width, 4) RGBA with a clear background."""
        palette = np.zeros((len(self.colours) + 1, 4), np.uint8)
        palette[:-1, :3], palette[:-1, 3] = self.colours, 255
        return palette.view(np.uint32).take(self.owners)[..., None].view(np.uint8)

    def hides(self, point: Vector, pose: Pose, margin: float) -> bool:
        """Whether a drawn surface lies more than `margin` in front of `point`. `pose` is the frame's own."""
        height, width = self.owners.shape
        x, y = pose.to_screen(point, width, height)
        if not (0 <= x < width and 0 <= y < height) or (owner := self.owners[int(y), int(x)]) < 0:
            return False
        depth = pose.get_axes()[2] @ np.subtract(point, pose.centre)
        return bool(self.screen[owner, 2] / pose.get_pixels_per_unit(height) < depth - margin)

    def find_nearest_point(self, x: float, y: float, reach: int) -> int | None:
        """The index in the layer of the seen point closest to a pixel, within `reach` pixels."""
        left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
        patch = self.owners[top : max(int(y) + reach + 1, 0), left : max(int(x) + reach + 1, 0)]
        rows, columns = np.nonzero(patch >= 0)
        if not len(rows):
            return None
        best = np.argmin((rows + top - int(y)) ** 2 + (columns + left - int(x)) ** 2)
        return int(self.indices[patch[rows[best], columns[best]]])


def draw_frame(
    layer: Layer,
    pose: Pose,
    style: RenderStyle,
    width: int,
    height: int,
    *,
    near: float = -FAR,
    max_points: int | None = None,
    max_point_size: int | None = None,
) -> Frame:
    """Leaves out what is nearer than `near`, measured from the pose's centre, and thins to `max_points`."""
    from viewpcgc.widgets.scene import zbuffer

    scale = pose.get_pixels_per_unit(height)
    axes = pose.get_axes() * [[scale], [-scale], [scale]]
    centre = np.array(pose.centre, np.float64)
    selected_rows, points = style.point_filter.select_points(layer)
    step = max(math.ceil(len(points) / max_points), 1) if max_points else 1
    spacing = layer.spacing * scale * math.sqrt(step)
    size = min(
        max(math.ceil(SPLAT_PER_SPACING * spacing * style.point_scale - 0.05), 1), max_point_size or max(width, height)
    )

    # One candidate per cell bounds the splatting, however dense the cloud is in places.
    cell = max(1, size // 3)
    cells, depths = _buffers(_covering(width, size, cell), _covering(height, size, cell))
    zbuffer.find_nearest_in_cells(points, step, centre, axes, max(near * scale, -FAR), cell, cells, depths)
    candidates = cells[cells >= 0]
    screen = np.einsum("nj,ij->ni", points.take(candidates, axis=0) - centre, axes)
    screen = np.ascontiguousarray(screen + (width / 2, height / 2, 0))

    owners, depths = _buffers(width, height)
    zbuffer.splat(screen, size, owners, depths)
    is_seen = np.zeros(len(candidates) + 1, bool)
    is_seen[owners] = True
    seen = np.flatnonzero(is_seen[:-1])

    light = np.empty(len(seen), np.float32)
    pitch = max(1.0, 1.35 * spacing)
    zbuffer.light_points(screen, seen, owners, pitch, max(0.018 * height, 5 * pitch), light)
    rows = np.full(len(candidates) + 1, -1, np.int32)
    rows[seen] = np.arange(len(seen))
    indices = candidates[seen] if selected_rows is None else selected_rows[candidates[seen]]
    return Frame(indices, screen.take(seen, axis=0), style.paint(layer, indices, light), size, rows.take(owners))


def _covering(pixels: int, size: int, cell: int) -> int:
    """Cells across the view and a margin, for points whose centre is outside. Keeps cells on pixel edges."""
    return math.ceil(pixels / cell) + 2 * math.ceil(size / cell)


def _buffers(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((height, width), -1, np.int32), np.full((height, width), FAR, np.float32)
