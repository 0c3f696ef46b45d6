import numpy as np
import pytest
from scipy.spatial import KDTree

from viewpcgc.codec.encoder.colour.transfer import transfer_colours
from viewpcgc.codec.sparse.morton import MAX_BITS, to_keys, to_voxels


def make_random_keys(seed, count, side, corner=0):
    return np.unique(to_keys(corner + np.random.default_rng(seed).integers(side, size=(count, 3))))


@pytest.mark.parametrize("corner", [0, 2**MAX_BITS - 30])
def test_unmoved_voxels_keep_their_colours(corner):
    keys = make_random_keys(0, 3000, 30, corner)
    colours = np.random.default_rng(0).integers(0, 65536, (len(keys), 3)).astype(np.uint16)
    transferred = transfer_colours(keys, colours, keys)
    assert transferred.dtype == np.uint16
    assert np.array_equal(transferred, colours)


def test_a_target_averages_the_sources_it_replaces():
    source = to_keys(np.array([[0, 0, 0], [0, 0, 0], [0, 1, 0], [50, 0, 0]]))
    colours = np.array([[250] * 3, [200] * 3, [100] * 3, [7] * 3], np.uint8)
    target = to_keys(np.array([[0, 0, 0], [49, 0, 0], [60, 0, 0]]))
    assert transfer_colours(source, colours, target)[:, 0].tolist() == [200, 7, 7]


def test_repeated_targets_all_get_a_colour():
    source, colours = to_keys(np.array([[1, 1, 1], [9, 9, 9]])), np.array([[1, 2, 3], [4, 5, 6]], np.uint8)
    assert np.array_equal(transfer_colours(source, colours, source[[0, 0, 0, 1]]), colours[[0, 0, 0, 1]])


def test_downsampling_has_less_error_than_the_nearest_colour():
    keys = make_random_keys(1, 4000, 999), make_random_keys(2, 300, 999)
    source, target = map(to_voxels, keys)
    colours = np.random.default_rng(1).integers(0, 256, source.shape).astype(np.uint8)
    covering = KDTree(target).query(source)[1]
    candidates = (transfer_colours(keys[0], colours, keys[1]), colours[KDTree(source).query(target)[1]])
    transfer_error, nearest_error = (np.mean((result[covering].astype(float) - colours) ** 2) for result in candidates)
    assert transfer_error < 0.7 * nearest_error


@pytest.mark.parametrize("corner", [0, 2**MAX_BITS - 16])
def test_each_target_takes_a_nearest_source(corner):
    keys = make_random_keys(2, 300, 16, corner)
    # Every source is also a target, so that any other gets one colour: here, its source's position.
    target_keys = np.union1d(keys, make_random_keys(3, 2000, 16, corner))
    source, target = to_voxels(keys) - corner, to_voxels(target_keys) - corner
    origins = transfer_colours(keys, source.astype(np.uint8), target_keys)
    assert np.allclose(np.linalg.norm(origins - target, axis=1), KDTree(source).query(target)[0])
