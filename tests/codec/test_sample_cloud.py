import numpy as np
from scipy import ndimage

from viewpcgc.app.sample import generate_sample_cloud
from viewpcgc.codec.metrics import get_default_peak


def test_the_sample_is_a_closed_coloured_surface_of_distinct_voxels():
    cloud = generate_sample_cloud()
    assert 250_000 < len(cloud) < 400_000
    assert get_default_peak(cloud.points) == 511
    assert (cloud.colours.shape, cloud.colours.dtype) == (cloud.points.shape, np.uint8)

    voxels = (cloud.points - cloud.points.min(axis=0) + 1).astype(int)
    empty = np.ones(voxels.max(axis=0) + 2, bool)
    empty[tuple(voxels.T)] = False
    assert np.count_nonzero(~empty) == len(cloud)
    regions = ndimage.label(empty)[0]
    enclosed = np.count_nonzero(empty & (regions != regions[0, 0, 0]))
    assert enclosed > 5 * len(cloud)
