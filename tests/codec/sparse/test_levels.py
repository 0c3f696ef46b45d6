import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.sparse.level import TAPS
from viewpcgc.codec.sparse.morton import to_keys, to_voxels
from viewpcgc.codec.sparse.octree import build_level, compute_keys, compute_occupancy
from viewpcgc.codec.sparse.projection import FAR, VOXEL, Projection, compute_camera_axes


def voxel_sets(top):
    return st.lists(st.tuples(*[st.integers(0, top)] * 3), min_size=1, max_size=80, unique=True).map(np.array)


def level_of(voxels):
    return build_level(compute_occupancy(np.sort(to_keys(voxels))))


@given(voxel_sets(2**21 - 1))
@settings(max_examples=25)
def test_an_octree_gives_its_voxels_back(voxels):
    assert np.array_equal(to_voxels(to_keys(voxels)), voxels)
    level = level_of(voxels)
    assert np.array_equal(compute_keys(level), np.sort(to_keys(voxels)))
    assert np.array_equal(level.coordinates, to_voxels(compute_keys(level)))


@given(voxel_sets(5))
@settings(max_examples=25)
def test_neighbour_tables_match_a_plain_search(voxels):
    level = level_of(voxels)
    places = level.coordinates
    row_of = {tuple(place): row for row, place in enumerate(places)}
    assert level.table.tolist() == [[row_of.get(tuple(place + tap), len(places)) for tap in TAPS] for place in places]


@given(voxel_sets(7))
@settings(max_examples=10)
def test_features_go_up_a_level_and_come_back(voxels):
    level = level_of(voxels)
    features = np.arange(3 * len(level)).reshape(-1, 3)
    assert np.array_equal(level.from_parent(level.to_parent(features)), features)


def test_the_camera_sees_the_nearer_of_two_walls():
    square = np.indices((16, 16)).reshape(2, -1).T
    level = level_of(np.concatenate([np.insert(square, 2, z, axis=1) for z in (3, 11)]))
    for direction, nearest in (((0, 0, -1), -11.5), ((0, 0, 1), 3.5)):
        image = Projection.fit(level, 1, compute_camera_axes(Camera(direction)), 256).render(level, 1)
        assert image.shape == (256, 256)
        assert image[image < FAR].tolist() == [nearest * VOXEL] * 64
