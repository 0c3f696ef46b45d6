"""Nearest neighbours between two clouds, with ties, after identical points are merged."""

from dataclasses import dataclass

import numpy as np

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.grid.spacing import LARGEST, sample_points
from viewpcgc.codec.metrics import kdtree
from viewpcgc.codec.runtime.threads import map_parallel
from viewpcgc.codec.sparse.morton import SIDE, list_offsets_within, to_keys, to_voxels

MAX_TIES = 30
_BLOCK_POINTS = 1 << 15
_STEPS = list_offsets_within(4)


def split_into_blocks(points: np.ndarray) -> list[np.ndarray]:
    return [points[start : start + _BLOCK_POINTS] for start in range(0, len(points), _BLOCK_POINTS)]


def validate_points(points: np.ndarray) -> np.ndarray:
    points = np.ascontiguousarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] != 3 or len(points) == 0:
        raise CloudError(f"a cloud must be N×3 with at least one point, not of shape {points.shape}")
    if not (largest := max(points.max(), -points.min())) < 1e150:
        raise CloudError(f"a cloud's coordinates must be finite and below 1e150 in magnitude, not {largest}")
    return points


class DistinctPoints:
    """A cloud without its repeats, in the order of its search tree.

    points: (M, 3). rows: (N,) the row in `points` of each input point.
    """

    def __init__(self, points: np.ndarray) -> None:
        points = validate_points(points).copy()
        order = np.arange(len(points))
        # Ordinary clouds need a node for every eight points, and none needs more than two a point.
        for capacity in (len(points) // 4 + 64, 2 * len(points)):
            nodes, boxes = np.empty((capacity, 5), np.int32), np.empty((capacity, 7))
            if count := kdtree.build_tree(points, order, nodes, boxes):
                break
        self._nodes, self._boxes = nodes[:count], boxes[:count]
        self._depth = int(self._nodes[:, kdtree.DEPTH].max())
        leaves = np.flatnonzero(self._nodes[:, kdtree.CHILD] == 0)
        leaves = leaves[np.argsort(nodes[leaves, kdtree.START])]
        self.rows = np.empty(len(points), np.int64)
        self.points = points[: kdtree.merge_duplicates(points, order, self._nodes, leaves, self.rows)]

    def __len__(self) -> int:
        return len(self.points)

    def search_neighbours(self, queries: np.ndarray, most: int, ties_only: bool) -> tuple[np.ndarray, ...]:
        """By query, the nearest squared distance and the number of results; then all the results' rows."""
        scratch = np.empty(self._depth + 2, np.int64), np.empty(self._depth + 2), np.empty(most)
        squared, counts = np.empty(len(queries)), np.empty(len(queries), np.int32)
        found = np.empty(len(queries) * most, np.int32)
        tree = self.points, self._nodes, self._boxes
        total = kdtree.search_tree(*tree, queries, most, ties_only, *scratch, squared, counts, found)
        return squared, counts, found[:total].copy()

    def find_nearest(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's distance to its nearest point, and that point's row in the input."""
        results = map_parallel(
            lambda block: self.search_neighbours(block, 1, True), split_into_blocks(validate_points(queries))
        )
        squared, _, found = map(np.concatenate, zip(*results, strict=True))
        inputs = np.empty(len(self), np.int64)
        inputs[self.rows] = np.arange(len(self.rows))
        return np.sqrt(squared), inputs[found]

    def average_duplicates(self, values: np.ndarray) -> np.ndarray:
        """Values of the input points as values of the distinct ones."""
        return average_by_row(self.rows, values, len(self))


@dataclass
class Ties:
    """Every pair of a source point and a target point at the source's nearest distance.

    squared: (M,) that distance, squared. sources, targets: the pairs' rows.
    """

    squared: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    def mean(self, pair_values: np.ndarray) -> np.ndarray:
        return average_by_row(self.sources, pair_values, len(self.squared))


def average_by_row(rows: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """The mean of the values given to each row, and 0 for a row that got none."""
    shares = np.maximum(np.bincount(rows, minlength=count), 1)
    means = [np.bincount(rows, column, count) / shares for column in np.atleast_2d(values.T)]
    return means[0] if values.ndim == 1 else np.stack(means, axis=1)


def sample_neighbour_distances(points: np.ndarray) -> np.ndarray:
    """For a sample of the distinct points, the distance to the nearest other. Empty where there is none."""
    distinct = DistinctPoints(points.clip(-LARGEST, LARGEST))
    if len(distinct) < 2:
        return np.empty(0)
    sample = sample_points(distinct.points)
    return np.linalg.norm(distinct.points[distinct.search_neighbours(sample, 2, False)[2][1::2]] - sample, axis=1)


def compute_squared_distances(source: DistinctPoints, target: DistinctPoints) -> np.ndarray:
    return np.concatenate(
        map_parallel(lambda block: target.search_neighbours(block, 1, True)[0], split_into_blocks(source.points))
    )


def compute_nearest_offsets(a_points: np.ndarray, b_points: np.ndarray) -> list[np.ndarray]:
    """The (N, 3) offset from each point of A to its nearest in B, and from each point of B to its nearest in A."""

    def compute_offsets(source: DistinctPoints, target: DistinctPoints) -> np.ndarray:
        blocks = split_into_blocks(source.points)
        nearest = np.concatenate(map_parallel(lambda block: target.search_neighbours(block, 1, True)[2], blocks))
        return (target.points.take(nearest, axis=0) - source.points).take(source.rows, axis=0)

    a, b = map_parallel(DistinctPoints, (a_points, b_points))
    return [compute_offsets(a, b), compute_offsets(b, a)]


def compute_squared_voxel_distances(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """For sorted, distinct Morton keys of two clouds that mostly meet, which is found far sooner than by a tree."""
    squared, rows, voxels = np.zeros(len(source)), np.arange(len(source)), to_voxels(source)
    for step in _STEPS:
        # A step off the octree's cube is clipped to a shorter one, which has found nothing.
        keys = to_keys((voxels + step).clip(0, SIDE - 1)) if step.any() else source
        found = target.take(np.searchsorted(target, keys), mode="clip") == keys
        squared[rows[found]] = step @ step
        rows, voxels = rows[~found], voxels[~found]
        if len(rows) == 0:
            return squared
    squared[rows] = DistinctPoints(to_voxels(target)).find_nearest(voxels)[0] ** 2
    return squared


def find_nearest_ties(source: DistinctPoints, target: DistinctPoints) -> Ties:
    results = map_parallel(
        lambda block: target.search_neighbours(block, MAX_TIES, True), split_into_blocks(source.points)
    )
    squared, counts, targets = map(np.concatenate, zip(*results, strict=True))
    return Ties(squared, np.repeat(np.arange(len(source)), counts), targets)
