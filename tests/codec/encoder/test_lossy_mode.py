import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode, inspect, shared_grid
from viewpcgc.codec.errors import SettingsError

RANDOM = np.random.default_rng(0)
SHAPES = {
    "one point": np.array([[1.5, -2.25, 1e6]]),
    "duplicates": np.full((500, 3), 0.3),
    "line": np.linspace([0, 0, 0], [3, 2, 1], 700),
    "plane": np.argwhere(np.ones((50, 50, 1))) * 0.37 + 0.11,
    "block": np.argwhere(np.ones((14, 14, 14))) - 7.0,
    "noise": RANDOM.random((2000, 3)),
    "integer noise": RANDOM.integers(1024, size=(2000, 3)).astype(float),
    "far clusters": np.vstack([RANDOM.random((600, 3)), RANDOM.random((600, 3)) + 1e9]),
}


@pytest.mark.parametrize("name", SHAPES)
def test_degenerate_shapes_round_trip(measure_errors, sort_rows, name):
    points = SHAPES[name]
    assert sort_rows(decode(encode(points, lossless=True)).points) == sort_rows(points)
    data = encode(points, alpha=2)
    assert (
        measure_errors(points, decode(data).points)[0]
        <= inspect(data).error_bound
        < 14 * max(inspect(data).voxel_size or 1, 1)
    )


@pytest.mark.parametrize("alpha", [0.5, 3.5, 10])
@pytest.mark.parametrize(("period", "pitch"), [(1, 1), (1, 4), (2, 1), (11, 1)])
def test_a_voxelised_cloud_decodes_on_its_grid(voxels, measure_errors, alpha, period, pitch):
    points = np.random.default_rng(4).permutation(voxels)[::period] * pitch - 1000
    data = encode(points, alpha=alpha)
    decoded = decode(data).points
    assert not (decoded % pitch).any()
    assert 0.8 <= len(decoded) / len(points) <= 1.25
    assert measure_errors(points, decoded)[0] <= inspect(data).error_bound


def test_a_scaled_voxel_cloud_is_coded_on_its_own_lattice(voxels):
    info = inspect(encode((voxels * 0.179523 - 45.2095).astype(np.float32)))
    assert info.voxel_size == pytest.approx(0.179523, rel=1e-5)
    assert not info.offsets


def test_the_voxel_size_follows_the_spacing_whatever_the_outliers(scan, measure_errors):
    spacing = np.median(cKDTree(scan).query(scan, 2)[0][:, 1])
    clean_size = inspect(encode(scan)).voxel_size
    points = np.vstack([scan, [[0, 0, 0], [512_999, 5_412_345, 0], [3e38, 3e38, 3e38]]])
    data = encode(points)
    assert spacing / 2 < clean_size < spacing * 2
    assert inspect(data).voxel_size == pytest.approx(clean_size, rel=0.25)
    assert measure_errors(points, decode(data).points)[0] <= inspect(data).error_bound < 20 * clean_size


def test_offsets_are_on_only_where_the_input_was_off_the_grid(voxels):
    jittered = voxels + np.random.default_rng(5).uniform(-0.3, 0.3, voxels.shape)
    grid = shared_grid([PointCloud(voxels)])
    assert inspect(encode(jittered, grid=grid)).offsets
    assert not inspect(encode(voxels)).offsets
    assert inspect(encode(voxels, offsets=True)).offsets
    assert not (decode(encode(jittered, grid=grid, offsets=False)).points % 1).any()


@settings(max_examples=10)
@given(exponent=st.floats(-2, 1.1), alpha=st.sampled_from([None, 0.5, 8]), voxelised=st.booleans())
def test_max_error_holds_in_both_directions(scan, voxels, measure_errors, exponent, alpha, voxelised):
    points, max_error = (voxels[::-1][:9000], 10**exponent) if voxelised else (scan, 10**exponent / 5)
    file = compress(PointCloud(points), Settings(alpha=alpha, max_error=max_error))
    decoded = decode(file.data).points
    assert np.array_equal(decoded, file.decoded.points)
    assert measure_errors(points, decoded)[0] <= file.info.error_bound <= max_error


def test_a_max_error_below_float_precision_gives_exact_points(scan, sort_rows):
    assert sort_rows(decode(encode(scan, max_error=1e-12)).points) == sort_rows(scan)


def test_max_error_survives_export_at_a_las_scale(scan, measure_errors):
    cloud = PointCloud(scan.round(2), metadata={"las": {"scales": [0.01] * 3, "offsets": [0.0] * 3}})
    assert measure_errors(cloud.points, decode(encode(cloud, max_error=0.05)).points.round(2))[0] <= 0.05


@pytest.mark.parametrize("lossless", [False, True])
def test_a_grid_too_coarse_for_max_error_is_refused(scan, lossless):
    with pytest.raises(SettingsError, match="finer grid"):
        encode(scan, voxel_size=1, max_error=0.1, lossless=lossless)


@pytest.mark.parametrize("alpha", [0.5, 3, 10])
def test_no_coarser_lossless_grid_is_both_smaller_and_better(scan, measure_errors, alpha):
    def measure_file(data):
        return len(data), measure_errors(scan, decode(data).points)[1]

    data = encode(scan, alpha=alpha)
    size, error = measure_file(data)
    for factor in (1.25, 1.5, 2, 3, 4, 8):
        grid_size, grid_error = measure_file(encode(scan, lossless=True, voxel_size=inspect(data).voxel_size * factor))
        assert size <= grid_size or error <= grid_error


def test_colour_is_kept_and_omitted_attributes_are_named(voxels):
    ones = np.ones(len(voxels), np.float32)
    properties = {"nx": ones, "ny": ones, "nz": ones, "intensity": ones}
    cloud = PointCloud(voxels, (voxels * 3).astype(np.uint8), properties, {"comments": ["é"]}, ["12 faces"])
    expected_names = ["12 faces", "normals (nx, ny, nz)", "properties: intensity"]
    lossy, geometry_only = decode(encode(cloud, alpha=6)), decode(encode(cloud, geometry_only=True))
    assert np.abs(lossy.colours - lossy.points * 3).mean() < 4
    assert (list(lossy.properties), lossy.left_out) == (list(properties), ["12 faces"])
    assert (geometry_only.colours, geometry_only.properties, geometry_only.left_out) == (
        None,
        {},
        ["colour", *expected_names],
    )
    assert lossy.metadata == geometry_only.metadata == {"comments": ["é"]}


def test_normals_alone_do_not_make_the_default_lossless(voxels):
    normals = dict.fromkeys(("nx", "ny", "nz"), np.ones(len(voxels)))
    assert not inspect(encode(PointCloud(voxels, properties=normals))).lossless


def test_the_frames_of_a_sequence_share_one_lattice(scan):
    frames = [PointCloud(scan[:3000]), PointCloud(scan[3000:] + 0.4)]
    grid = shared_grid(iter(frames), Settings(bits=6))
    assert grid.step == np.ptp(np.vstack([frame.points for frame in frames]), axis=0).max() / 63
    for frame in frames:
        indices = (decode(encode(frame, grid=grid, offsets=False)).points - grid.origin) / grid.step
        assert np.allclose(indices, np.rint(indices), atol=1e-6)


@pytest.mark.parametrize("target", [{"size": 700}, {"bpp": 4}, {"psnr": 50}, {"size": 900, "max_error": 1e3}], ids=str)
@pytest.mark.parametrize("name", SHAPES)
def test_degenerate_shapes_take_any_target(measure_errors, name, target):
    points = SHAPES[name][::3]
    file = compress(PointCloud(points, np.full(points.shape, 9, np.uint8)), Settings(**target))
    assert len(file.data) <= target.get("size", np.inf)
    assert measure_errors(points, file.decoded.points)[0] <= file.info.error_bound
