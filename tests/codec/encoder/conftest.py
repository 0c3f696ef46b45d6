"""Small generated clouds, and independent measures of the decoded output."""

from collections.abc import Callable

import numpy as np
import pytest
from scipy.spatial import cKDTree


def _make_bumpy_sphere(count: int) -> np.ndarray:
    directions = np.random.default_rng(1).normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return directions * (1 + 0.1 * np.sin(5 * directions[:, :1]) * np.cos(4 * directions[:, 1:2]))


@pytest.fixture(scope="session")
def scan() -> np.ndarray:
    """A float surface in georeferenced coordinates."""
    return _make_bumpy_sphere(8_000) * 7.3 + (512_345.6, 5_412_345.7, -300.2)


@pytest.fixture(scope="session")
def voxels() -> np.ndarray:
    """A closed, voxelised surface of some 20,000 points."""
    return np.unique(np.rint(_make_bumpy_sphere(300_000) * 34 + 40), axis=0)


@pytest.fixture(scope="session")
def measure_errors() -> Callable[[np.ndarray, np.ndarray], tuple[float, float]]:
    """Returns the maximum error and D1's mean squared error, each over both directions."""

    def measure(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
        distances = cKDTree(b).query(a)[0], cKDTree(a).query(b)[0]
        return max(direction.max() for direction in distances), max(np.mean(direction**2) for direction in distances)

    return measure


@pytest.fixture(scope="session")
def sort_rows() -> Callable[..., list[bytes]]:
    """Returns the rows of some columns as sorted bytes, so that order is ignored and every bit counts."""

    def sort(*columns: np.ndarray) -> list[bytes]:
        table = np.hstack([np.ascontiguousarray(column).reshape(len(column), -1).view(np.uint8) for column in columns])
        return sorted(row.tobytes() for row in table)

    return sort
