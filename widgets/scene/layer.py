"""A cloud made ready to draw."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from viewpcgc.widgets.scene.pose import UP_AXES, Vector

OUTLINE_POINTS = 200_000
SPACING_NEIGHBOURS = 12
MIN_SPACINGS_ACROSS = 8
DEPTH_CAMERA_REACH = 8
"""In metres. Terrain around the origin also fills a cone, but from farther away."""


@dataclass(frozen=True, eq=False)
class Layer:
    """points: (N, 3) float64, C-ordered. colours: (N, 3) uint8. properties: (N,) each.

    outline: a sample of the points without far outliers, for framing.
    spacing: the side of the patch of surface that one distinct point stands for.
    errors, colour_errors: (N,) how far each point is from the other cloud, in space and in colour.
    """

    points: np.ndarray
    colours: np.ndarray | None
    outline: np.ndarray
    spacing: float
    distinct_count: int
    errors: np.ndarray | None = None
    colour_errors: np.ndarray | None = None
    properties: Mapping[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def extent(self) -> float:
        # By column, which numpy does ten times as fast as along an axis.
        return float(max(map(np.ptp, self.outline.T))) or 1.0

    @cached_property
    def is_voxelised(self) -> bool:
        return bool((self.outline == np.rint(self.outline)).all())

    def with_errors(self, errors: np.ndarray) -> Layer:
        return replace(self, errors=errors.astype(np.float32))


def make_layer(
    points: np.ndarray, colours: np.ndarray | None, like: Layer | None = None, distinct_count: int | None = None
) -> Layer:
    """`like` is another sampling of the same surface, which saves measuring this one.

    distinct_count: the number of distinct points, from a caller that has a quicker way to count them.
    """
    points = np.require(points, np.float64, ["C", "W"])
    distinct_count = distinct_count or len(np.unique(points, axis=0))
    if like is not None:
        spacing = like.spacing * max(1.0, like.distinct_count / distinct_count) ** 0.5
        spacing = min(spacing, max(like.spacing, like.extent / MIN_SPACINGS_ACROSS))
        return Layer(points, _eight_bit(colours), like.outline, spacing, distinct_count)
    sample = points
    if len(points) > OUTLINE_POINTS:
        sample = points[np.random.default_rng(0).choice(len(points), OUTLINE_POINTS, replace=False)]
    layer = Layer(points, _eight_bit(colours), _without_outliers(sample), 0.0, distinct_count)
    if distinct_count < len(points):
        sample = np.unique(sample, axis=0)
    spacing, is_lattice = _measure_spacing(sample)
    spacing *= (len(sample) / distinct_count) ** 0.5
    # A few scattered points are no surface, and show as dots. A coarse grid is one, however few its points.
    largest = layer.extent / (MIN_SPACINGS_ACROSS if is_lattice else 40 if distinct_count > 2000 else 120)
    return replace(layer, spacing=min(spacing, largest) or largest)


def infer_up_axis(layer: Layer) -> Vector:
    """Terrain and rooms are low in z, and z is up. Voxelised figures and tall objects stand along y."""
    x, y, z = np.ptp(layer.outline, axis=0)
    if layer.is_voxelised:
        return UP_AXES["Z" if z < 0.25 * min(x, y) else "Y"]
    if _is_depth_image(layer.outline):
        return 0.0, -1.0, 0.0
    low, tall = z < (0.25 if y > 1.5 * x else 0.6) * min(x, y), z > 3 * max(x, y)
    return UP_AXES["Z" if low or tall or _stands_on(layer.outline, 2) else "Y"]


def _is_depth_image(points: np.ndarray) -> bool:
    """A depth camera stands at the origin and looks along z, with y down. Its points fill a wide cone."""
    if points[:, 2].min() <= 0 or np.median(points[:, 2]) > DEPTH_CAMERA_REACH:
        return False
    low, high = np.quantile(points[:, :2] / points[:, 2:], (0.01, 0.99), axis=0)
    return bool((low < -0.02).all() and (high > 0.02).all() and 0.3 < (high - low).max() < 3)


def _stands_on(points: np.ndarray, axis: int) -> bool:
    """Whether a floor lies across the low end of an axis, and holds more than any across y."""

    def floor_share(heights: np.ndarray) -> float:
        return float(np.histogram(heights, 40)[0][:10].max() / len(heights))

    return floor_share(points[:, axis]) > max(0.12, 1.5 * floor_share(points[:, 1]))


def _eight_bit(colours: np.ndarray | None) -> np.ndarray | None:
    if colours is None or colours.dtype == np.uint8:
        return colours
    # Many LAS files keep 8-bit values in their 16-bit fields.
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _without_outliers(points: np.ndarray) -> np.ndarray:
    low, high = np.quantile(points, [0.005, 0.995], axis=0, method="nearest")
    margin = 0.3 * (high - low).max()
    return points[((points >= low - margin) & (points <= high + margin)).all(axis=1)]


def _measure_spacing(points: np.ndarray) -> tuple[float, bool]:
    """The spacing of distinct points, and whether most of them have the same distance to their nearest."""
    from scipy.spatial import KDTree

    points = points - points[0]
    if len(points) <= SPACING_NEIGHBOURS:
        return 0.0, False
    queries = np.ascontiguousarray(points[:: max(1, len(points) // 2000)])
    distances, _ = KDTree(points, balanced_tree=False, compact_nodes=False).query(queries, k=SPACING_NEIGHBOURS + 1)
    lower, upper = np.quantile(distances[:, 1], (0.25, 0.75))
    return float(np.median(distances[:, -1]) * (np.pi / SPACING_NEIGHBOURS) ** 0.5), bool(upper < 1.01 * lower)
