import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode, inspect
from viewpcgc.codec.encoder.geometry.axis_maps import build_axis_map, find_plane_indices
from viewpcgc.codec.encoder.geometry.exact_layout import RankedPoints, VoxelChoice
from viewpcgc.codec.exact.coordinates import VoxelShape
from viewpcgc.codec.exact.number_formats import NumberFormat, NumberKind, find_densest_format
from viewpcgc.codec.files import read_cloud

COORDINATES = st.sampled_from(
    [
        st.floats(allow_nan=False, allow_infinity=False),
        st.floats(allow_nan=False, allow_infinity=False, width=32),
        st.floats(-10, 10),
        st.integers(-4, 4).map(float),
        st.integers(-(2**45), 2**45).map(float),
        st.integers(-(10**6), 10**6).map(lambda count: count / 1000),
        st.floats(-100, 100).map(lambda value: float(f"{value:g}")),
    ]
)
CLOUDS = COORDINATES.flatmap(lambda values: arrays(float, st.tuples(st.integers(1, 60), st.just(3)), elements=values))
NOISE = np.random.default_rng(0).uniform(-1, 1, 500)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=50)
@given(CLOUDS)
def test_any_points_round_trip_bit_for_bit(sort_rows, points):
    data = encode(points, lossless=True)
    assert sort_rows(decode(data).points) == sort_rows(points)
    assert (inspect(data).points, inspect(data).error_bound) == (len(points), 0)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=50)
@given(CLOUDS, st.sampled_from([None, 1e-9, 0.7, 1e5]))
def test_any_points_decode_within_the_bound_at_an_alpha(points, max_error):
    data = encode(points, alpha=1, max_error=max_error)
    decoded, bound = decode(data).points, inspect(data).error_bound
    for queries, references in ((points, decoded), (decoded, points)):
        assert all(min(math.dist(a, b) for b in references) <= bound for a in queries)
    assert bound <= (max_error or math.inf)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (NOISE, NumberFormat(NumberKind.FLOAT64)),
        (NOISE.astype(np.float32), NumberFormat(NumberKind.FLOAT32)),
        (NOISE.round(4), NumberFormat(NumberKind.DECIMALS, 4)),
        (NOISE.round(4).astype(np.float32), NumberFormat(NumberKind.DECIMALS, 4, single=True)),
        ([float(f"{value:g}") for value in NOISE], NumberFormat(NumberKind.SIGNIFICANT, 6)),
        (np.rint(NOISE * 1e5) * 0.01, NumberFormat(NumberKind.SCALED, scale=0.01)),
    ],
)
def test_the_origin_of_coordinates_is_recognised(values, expected):
    assert find_densest_format(np.unique(np.asarray(values, float))) == expected


def test_a_las_lattice_costs_what_its_integers_do(scan, sort_rows):
    las = {"scales": [0.00025] * 3, "offsets": [512_345.125, 5_412_345.3, -7.0]}
    integers = np.rint((scan - las["offsets"]) / las["scales"])
    cloud = PointCloud(integers * las["scales"] + las["offsets"], metadata={"las": las})
    data = encode(cloud, lossless=True)
    assert sort_rows(decode(data).points) == sort_rows(cloud.points)
    assert decode(data).metadata == {"las": las}
    assert len(data) < 1.05 * len(encode(integers, lossless=True))


@pytest.mark.parametrize("grid", [{}, {"bits": 30}])
@pytest.mark.parametrize("shape", [VoxelShape.FLAT, VoxelShape.RASTER])
def test_every_shape_of_voxel_gives_the_same_cloud(monkeypatch, scan, sort_rows, grid, shape):
    points = scan[:900].repeat(2, axis=0)
    cloud = PointCloud(points, (points * 1000 % 256).astype(np.uint8), {"z": points[:, 2]})
    cubic = decode(encode(cloud, **grid))
    monkeypatch.setattr(RankedPoints, "select_voxels", lambda *_: VoxelChoice(3, shape))
    other = decode(encode(cloud, **grid))
    assert sort_rows(other.points, other.colours, other.properties["z"]) == sort_rows(
        cubic.points, cubic.colours, cubic.properties["z"]
    )


def test_the_rows_of_a_depth_map_are_predicted(sort_rows):
    u, v = np.indices((140, 140)).reshape(2, -1)
    points = np.rint(np.stack([14.3 * u + 3.1 * v, 14.3 * v - 3.1 * u, 300 * np.sin(u / 30 + v / 40)], axis=1))
    jittered = points + np.random.default_rng(0).integers(-3, 4, points.shape)
    data = encode(points, lossless=True)
    assert sort_rows(decode(data).points) == sort_rows(points)
    assert len(data) < 0.55 * len(encode(jittered, lossless=True))


def test_the_planes_of_marching_cubes_get_voxels_of_their_own():
    random = np.random.default_rng(0)
    on_plane = random.random(3000) < 2 / 3
    values, counts = np.unique(random.integers(30, size=3000) + ~on_plane * random.random(3000), return_counts=True)
    indices = find_plane_indices(build_axis_map(values, 3000, 1.1), counts)
    assert np.array_equal(indices[values <= 29], (2 * np.floor(values) + 2 + (values % 1 > 0))[values <= 29])
    assert find_plane_indices(build_axis_map(values, len(values), 1.1), np.ones_like(counts)) is None


def test_a_rescaled_lattice_costs_little_more_than_the_lattice(voxels, sort_rows):
    points = np.rint(voxels[:6000] / 0.3048) / 100
    data = encode(points, lossless=True)
    assert sort_rows(decode(data).points) == sort_rows(points)
    assert len(data) < len(encode(voxels[:6000], lossless=True)) + 200


def test_far_outliers_and_duplicates_cost_little(scan, sort_rows):
    points = np.vstack([scan, scan[:1].repeat(2000, axis=0), [[0, 0, 0], [3e38, -1e300, 5]]])
    data = encode(points, lossless=True)
    assert sort_rows(decode(data).points) == sort_rows(points)
    assert len(data) < 1.02 * len(encode(scan, lossless=True))


def test_colour_and_properties_stay_with_their_points(scan, sort_rows):
    random = np.random.default_rng(2)
    points = scan[random.integers(1500, size=3000)]
    colours = random.integers(65536, size=(3000, 3)).astype(np.uint16)
    properties = {"gps_time": random.random(3000), "class": random.integers(9, size=3000).astype(np.uint8)}
    file = compress(PointCloud(points, colours, properties))
    assert file.info.lossless
    assert "properties" in file.notes[0]
    for cloud in (decode(file.data), file.decoded):
        assert sort_rows(cloud.points, cloud.colours, *cloud.properties.values()) == sort_rows(
            points, colours, *properties.values()
        )
        assert list(cloud.properties) == list(properties)
        assert cloud.left_out == []


@pytest.mark.parametrize("bits", [1, 6, 12, 24, 32])
def test_bits_sets_the_documented_grid(scan, sort_rows, measure_errors, bits):
    low, step = scan.min(axis=0), np.ptp(scan, axis=0).max() / (2**bits - 1)
    data = encode(scan, lossless=True, bits=bits)
    points, info = decode(data).points, inspect(data)
    assert sort_rows(points) == sort_rows(np.unique(np.rint((scan - low) / step), axis=0) * step + low)
    assert info.voxel_size == step
    assert measure_errors(scan, points)[0] <= info.error_bound


def test_merged_points_share_a_mean_colour_and_are_named():
    points = np.array([[0.0, 0, 0], [0.1, 0, 0], [5, 0, 0]])
    colours = np.array([[10, 0, 0], [20, 0, 0], [7, 7, 7]], np.uint8)
    cloud = PointCloud(points, colours, {"class": np.array([1, 2, 3], np.uint8)})
    decoded = decode(encode(cloud, lossless=True, voxel_size=1))
    assert decoded.colours.tolist() == [[15, 0, 0], [7, 7, 7]]
    assert decoded.properties["class"].tolist() == [1, 3]
    assert decoded.left_out == ["1 point that shared a voxel with another"]


def test_a_grid_finer_than_the_points_lattice_costs_little_more(voxels):
    assert len(encode(voxels, lossless=True, bits=9)) < len(encode(voxels, lossless=True)) + 400


def test_colour_can_be_lossy_on_exact_geometry(voxels, sort_rows):
    cloud = PointCloud(voxels, np.random.default_rng(3).integers(256, size=voxels.shape).astype(np.uint8))
    exact, lossy = (compress(cloud, Settings(lossless=True, colour_quality=quality)) for quality in (None, 20))
    assert sort_rows(decode(exact.data).points, decode(exact.data).colours) == sort_rows(voxels, cloud.colours)
    assert sort_rows(decode(lossy.data).points) == sort_rows(voxels)
    assert lossy.info.colour_quality == 20
    assert lossy.info.section_bytes["colour"] < exact.info.section_bytes["colour"] / 2


@pytest.mark.parametrize("name", ["simple.las", "simple_1_4.las"])
def test_las_files_round_trip_in_fewer_bytes(shared_data, sort_rows, name):
    path = shared_data / "formats" / name
    cloud = read_cloud(path)
    data = encode(cloud)
    decoded = decode(data)
    assert sort_rows(decoded.points, decoded.colours, *decoded.properties.values()) == sort_rows(
        cloud.points, cloud.colours, *cloud.properties.values()
    )
    assert decoded.metadata["las"] == cloud.metadata["las"]
    assert len(data) < path.stat().st_size
