"""Marked regions, which the insets magnify."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from viewpcgc.widgets.scene.frame import draw_frame
from viewpcgc.widgets.scene.layer import Layer
from viewpcgc.widgets.scene.point_filter import NO_FILTER, PointFilter
from viewpcgc.widgets.scene.pose import Pose, Vector, normalise, to_vector
from viewpcgc.widgets.scene.style import RenderStyle

REGION_COLOURS = ("#f2711c", "#14a3c7", "#d946a8", "#3aa655", "#8b6cf0", "#c9a100")
MAX_REGIONS = len(REGION_COLOURS)
MIN_VIEW_FRACTION, MAX_VIEW_FRACTION = 0.08, 0.12
RADIUS_PER_SPACING = 12
MAX_OCCLUSION_POINTS = 400_000
CELL_BITS = 21


@dataclass(frozen=True)
class Region:
    """An area of half height `pose.half_height`, as seen from `pose`. Its width follows the inset's."""

    pose: Pose

    @property
    def radius(self) -> float:
        return self.pose.half_height

    def draw_image(self, layer: Layer, style: RenderStyle, width: int, height: int) -> np.ndarray:
        """Return RGBA pixels. Points well in front of the region are clipped."""
        near = -2.5 * self.radius * max(width / height, 1)
        return draw_frame(layer, self.pose, style, width, height, near=near).to_image()


def choose_region_radius(layer: Layer, viewer: Pose) -> float:
    """Return a radius that covers some points of a sparse cloud, and stays a small fraction of the view."""
    fraction = RADIUS_PER_SPACING * layer.spacing / viewer.half_height
    return min(max(fraction, MIN_VIEW_FRACTION), MAX_VIEW_FRACTION) * viewer.half_height


def make_region(point: Vector, layer: Layer, viewer: Pose) -> Region:
    return Region(Pose(point, viewer.direction, viewer.up, choose_region_radius(layer, viewer)))


def find_worst_region(
    layers: Sequence[Layer],
    viewer: Pose,
    taken: Sequence[Region] = (),
    *,
    seen_only: bool = False,
    point_filter: PointFilter = NO_FILTER,
) -> Region | None:
    """Return the region with the most squared error, both ways, outside those `taken`. None if no error is left.

    Its direction is that of `viewer`, unless another surface occludes it from there.
    """
    radius = choose_region_radius(layers[0], viewer)
    points, errors = _collect_errors(layers, viewer, seen_only, point_filter)
    for region in taken:
        apart = np.abs(points - region.pose.centre).max(axis=1) > region.radius + radius
        points, errors = points[apart], errors[apart]
    if not len(points):
        return None
    cells = np.floor((points - points[0]) / radius).astype(np.int64) & (1 << CELL_BITS) - 1
    _, cell_of = np.unique(cells @ (1 << CELL_BITS * np.arange(3)), return_inverse=True)
    inside = cell_of == np.argmax(np.bincount(cell_of, errors.astype(np.float64) ** 2))
    centre = points[inside][np.argmax(errors[inside])]
    occluders = point_filter.select_points(layers[0])[1]
    direction = viewer.direction if seen_only else _find_clear_direction(occluders, centre, radius, viewer)
    return Region(Pose(to_vector(centre), direction, viewer.up, radius))


def _collect_errors(
    layers: Sequence[Layer], viewer: Pose, seen_only: bool, point_filter: PointFilter
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points whose error is above zero, and those errors."""
    points, errors = [np.empty((0, 3))], [np.empty(0)]
    for layer in layers:
        if layer.errors is not None:
            if seen_only:
                rows = draw_frame(layer, viewer, RenderStyle(point_filter=point_filter), 900, 900).indices
            else:
                rows = np.flatnonzero(point_filter.compute_mask(layer))
            rows = rows[layer.errors[rows] > 0]
            points.append(layer.points[rows])
            errors.append(layer.errors[rows])
    return np.concatenate(points), np.concatenate(errors)


def _find_clear_direction(points: np.ndarray, centre: np.ndarray, radius: float, viewer: Pose) -> Vector:
    """Return the least occluded line of sight to `centre`: the viewer's, the local normal, or a turn of the viewer."""
    offsets = points[:: 1 + len(points) // MAX_OCCLUSION_POINTS] - centre
    squared_distances = np.einsum("ni,ni->n", offsets, offsets)
    neighbours = offsets[squared_distances < radius**2]
    directions = [viewer.direction]
    if len(neighbours) >= 8:
        normal = np.linalg.eigh(np.cov(neighbours.T))[1][:, 0]
        directions += [to_vector(normal), to_vector(-normal)]
    directions += [viewer.orbit(turn * math.pi / 4, 0).direction for turn in range(1, 8)]

    def count_occluders(direction: Vector) -> float:
        depths = offsets @ normalise(direction)
        count = np.count_nonzero((depths < -radius) & (squared_distances - depths**2 < (radius / 3) ** 2))
        # A few stray points hide nothing, and the earliest direction wins a tie.
        return max(float(count), len(neighbours) / 40)

    return min(directions, key=count_occluders)
