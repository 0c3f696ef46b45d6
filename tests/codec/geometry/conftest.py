import numpy as np
import pytest

from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.sparse.morton import to_keys


@pytest.fixture(scope="session")
def model():
    return load_model(device="cpu")


@pytest.fixture(scope="session")
def blob():
    """The keys of a bumpy closed surface of about 30,000 voxels."""
    voxels = np.indices((112,) * 3).reshape(3, -1).T
    x, y, z = (voxels - 56).T
    radius = 45 + 3 * np.sin(x / 6) * np.cos(y / 8) + 2 * np.sin(z / 5 + y / 11)
    return np.sort(to_keys(voxels[np.abs(np.sqrt(x * x + y * y + z * z) - radius) < 0.62]))
