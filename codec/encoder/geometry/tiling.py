"""Divides sorted Morton keys, or the rows of a cloud, into tiles."""

import math

import numpy as np


def split_keys(keys: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Runs of at most `max_count` keys, cut between the largest octree cells available, so borders are few."""
    tiles = []
    while len(keys) > max_count:
        end = min(max_count, len(keys) * 3 // 4)
        level = max(int(keys[end // 2] ^ keys[end]).bit_length() - 1, 0)
        cut = np.searchsorted(keys, keys[end] >> level << level)
        tiles.append(keys[:cut])
        keys = keys[cut:]
    return [*tiles, keys] if len(keys) else tiles


def split_rows(points: np.ndarray, rows: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Compact groups of at most `max_count` rows, each in ascending order. Equal points stay together if they can."""
    if len(rows) <= max_count:
        return [rows] if len(rows) else []
    sample = points[rows[:: len(rows) // 4096 + 1]]
    low, high = np.quantile(sample / 4, [0.05, 0.95], axis=0)
    values = points[rows, np.argmax(high - low)]
    group_count = math.ceil(1.02 * len(rows) / max_count)
    cut = len(rows) * (group_count // 2) // group_count
    pivot = np.partition(values, cut)[cut]
    below = values < pivot
    if not below.any():
        below = values == pivot
    if below.all():
        order = np.lexsort(points[rows].T)
        below[order[cut:]] = False
    return split_rows(points, rows[below], max_count) + split_rows(points, rows[~below], max_count)
