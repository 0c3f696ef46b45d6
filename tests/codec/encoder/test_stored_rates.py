"""The rate and distortion that the encoder has reached. Update a row when it does better."""

import numpy as np
import pytest

from viewpcgc.app.sample import generate_sample_cloud
from viewpcgc.codec import decode, encode

# By input and α: bytes, and D1 PSNR at a peak of 511.
BASELINES = {
    ("voxels", 0.5): (131, 58.27),
    ("voxels", 2): (425, 61.89),
    ("voxels", 6): (1830, 66.71),
    ("voxels", 10): (3563, 70.26),
    ("scan", 3): (694, 62.46),
}


@pytest.fixture(scope="module")
def clouds():
    points = generate_sample_cloud().points
    voxels = points[points[:, 0] < np.quantile(points[:, 0], 0.25)]
    return {"voxels": voxels, "scan": voxels + np.random.default_rng(0).uniform(-0.2, 0.2, voxels.shape)}


@pytest.mark.parametrize(("name", "alpha"), BASELINES)
def test_lossy_geometry_is_no_worse_than_its_baseline(clouds, measure_errors, name, alpha):
    data = encode(clouds[name], alpha=alpha)
    psnr = 10 * np.log10(3 * 511**2 / measure_errors(clouds[name], decode(data).points)[1])
    baseline_size, baseline_psnr = BASELINES[name, alpha]
    assert len(data) <= 1.01 * baseline_size
    assert psnr >= baseline_psnr - 0.03
