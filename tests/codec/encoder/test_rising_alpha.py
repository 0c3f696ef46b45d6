import numpy as np
import pytest

from viewpcgc.codec import PointCloud, Settings, compress
from viewpcgc.codec.encoder.geometry.coder import GeometryEncoder


def make_lidar_frame(random):
    """A spinning scanner in a street."""
    elevation, azimuth = np.meshgrid(
        np.radians(np.linspace(-24, 3, 16)), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    )
    rays = np.stack(
        [np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], axis=-1
    ).reshape(-1, 3)
    cosines = np.maximum(np.column_stack([abs(rays[:, :2]), -rays[:, 2]]), 1e-9)
    ranges = (random.uniform((20, 5, 1.5), (50, 12, 2)) / cosines).min(axis=1)
    return rays * random.normal(ranges, 0.01)[:, None]


def make_terrain(random, count=6000):
    x, y = random.uniform(0, 60, (2, count))
    return np.stack([x, y, 4 * np.sin(x / 5) * np.cos(y / random.uniform(3, 6))], axis=1)


def make_bushes(random):
    return random.uniform(0, 20, (12, 3)).repeat(300, axis=0) + random.normal(size=(3600, 3))


def make_room(random):
    points = random.uniform(-1, 1, (5000, 3))
    return points / abs(points).max(axis=1, keepdims=True) * random.uniform(2, 5, 3)


def make_sparse_voxels(random):
    return np.unique(np.rint(make_terrain(random) * 2), axis=0)


def make_dense_voxels(random):
    return np.unique(np.rint(make_terrain(random, 40_000)), axis=0)


GENERATORS = [
    make_lidar_frame,
    make_lidar_frame,
    make_terrain,
    make_bushes,
    make_room,
    make_sparse_voxels,
    make_dense_voxels,
]


@pytest.mark.parametrize(("seed", "generate"), list(enumerate(GENERATORS)))
def test_size_and_quality_rise_with_alpha(measure_errors, generate, seed):
    points = generate(np.random.default_rng(seed))
    files = [compress(PointCloud(points), Settings(alpha=alpha)) for alpha in (0.5, 1, 2, 3, 5, 6, 8, 10)]
    sizes = np.array([len(file.data) for file in files])
    squared_errors = np.array([measure_errors(points, file.decoded.points)[1] for file in files])
    # The header's numbers take a byte more or less.
    assert (np.diff(sizes) >= -2).all()
    assert sizes[-1] > 2 * sizes[0]
    assert (squared_errors[1:] <= squared_errors[:-1]).all()
    assert squared_errors[-1] < squared_errors[0] / 2


@pytest.mark.parametrize("generate", [make_lidar_frame, make_bushes, make_terrain, make_sparse_voxels])
def test_a_large_sparse_cloud_is_coded_at_most_twice(monkeypatch, generate):
    monkeypatch.setattr("viewpcgc.codec.encoder.rate_control.search._SMALL_VOXEL_COUNT", 1000)
    passes = []
    for name in ("encode_learned", "encode_on_grid"):
        method = getattr(GeometryEncoder, name)
        monkeypatch.setattr(
            GeometryEncoder, name, lambda *arguments, method=method: passes.append(1) or method(*arguments)
        )
    for alpha in (1, 6):
        passes.clear()
        compress(PointCloud(generate(np.random.default_rng(0))), Settings(alpha=alpha))
        assert 1 <= len(passes) <= 2
