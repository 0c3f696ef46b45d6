import numpy as np
import pytest

from viewpcgc.codec import PointCloud


@pytest.fixture(scope="session")
def make_frames():
    """Return a function that builds a textured, voxelised sphere moving along x."""

    def make(count, radius=10):
        voxels = np.indices((2 * radius + 3,) * 3).reshape(3, -1).T
        voxels = voxels[np.abs(np.linalg.norm(voxels - radius - 1, axis=1) - radius) < 0.5]
        rng, texture = np.random.default_rng(0), 128 + 70 * np.sin(voxels / 2)
        return [
            PointCloud(voxels + (time, 0.0, 0.0), (texture + rng.normal(0, 9, voxels.shape)).astype(np.uint8))
            for time in range(count)
        ]

    return make
