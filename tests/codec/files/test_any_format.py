import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud

seeded = settings(derandomize=True, max_examples=60)
TRAIT_POINTS = np.array([[0.5, 1.25, 2], [3, 4.5, 5.75], [6.25, 7, 8.5], [9, 10.5, 11]])


@st.composite
def clouds(draw):
    count = draw(st.integers(1, 12))
    coordinates = draw(st.sampled_from([st.integers(-999, 999), st.floats(-1e30, 1e30), st.floats(5e6, 5e6 + 99)]))
    points = draw(arrays(np.float64, (count, 3), elements=coordinates))
    dtype = draw(st.sampled_from(["i1", "u2", "i4", "f4", "f8"]))
    colours = draw(arrays(np.uint8, (count, 3))) | np.uint8(1)
    return PointCloud(points, colours, {"height": draw(arrays(dtype, count, elements=st.integers(0, 99)))})


@pytest.mark.parametrize("suffix", [".ply", ".xyz", ".csv"])
@seeded
@given(cloud=clouds())
def test_a_written_cloud_reads_back_exactly(tmp_path_factory, suffix, cloud):
    path = tmp_path_factory.getbasetemp() / f"round_trip{suffix}"
    assert write_cloud(path, cloud) == []
    copy = read_cloud(path)
    assert np.array_equal(copy.points, cloud.points)
    assert np.array_equal(copy.colours, cloud.colours)
    assert np.array_equal(copy.properties["height"], cloud.properties["height"])


@seeded
@given(cloud=clouds())
def test_las_is_exact_or_says_how_far_points_moved(tmp_path_factory, cloud):
    path = tmp_path_factory.getbasetemp() / "round_trip.las"
    left_out = write_cloud(path, cloud)
    error = np.abs(read_cloud(path).points - cloud.points).max()
    rounding = 2 * np.spacing(np.abs(cloud.points).max() + 1)
    assert error <= max(rounding, float(left_out[0].split()[-1]) * 1.01 if left_out else 0)
    assert error <= rounding + np.ptp(cloud.points, axis=0).max() / 2**31


@pytest.mark.parametrize("suffix", [".ply", ".csv", ".las"])
@seeded
@given(changes=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 255)), min_size=1, max_size=4))
def test_an_altered_file_gives_finite_points_or_a_clear_error(tmp_path_factory, suffix, changes):
    path = tmp_path_factory.getbasetemp() / f"altered{suffix}"
    write_cloud(path, PointCloud(TRAIT_POINTS, np.ones((4, 3), np.uint8)))
    data = bytearray(path.read_bytes())
    for position, value in changes:
        data[position % len(data)] = value
    path.write_bytes(data)
    try:
        assert np.isfinite(read_cloud(path).points).all()
    except CloudError as error:
        assert str(error).startswith(str(path))


def test_paths_that_hold_no_cloud(tmp_path):
    (tmp_path / "notes.doc").write_text("1 2 3")
    for name, cause in [("absent.ply", "No such file"), ("", "directory"), ("notes.doc", "can be read: .ply")]:
        with pytest.raises(CloudError, match=cause):
            read_cloud(tmp_path / name)
    with pytest.raises(CloudError, match="can be written"):
        write_cloud(tmp_path / "out.doc", PointCloud(TRAIT_POINTS))


def test_files_of_real_programs(shared_data):
    rows = list(csv.DictReader((shared_data / "formats/SOURCES.csv").read_text().splitlines()))
    counts = {row["file"]: int(row["points"].replace(",", "")) for row in rows}
    counts["pcl_organised_nan.pcd"] = 209_280
    del counts["supersplat_compressed.ply"]
    assert {name: len(read_cloud(shared_data / "formats" / name)) for name in counts} == counts
    with pytest.raises(CloudError, match="no x, y, z"):
        read_cloud(shared_data / "formats/supersplat_compressed.ply")


def test_reported_ply_traits(shared_data):
    refused = {"truncated": "is truncated", "decimal_comma": "decimal comma"}
    paths = list(shared_data.glob("ply_traits/*.ply"))
    assert paths
    for path in paths:
        if path.stem in refused:
            with pytest.raises(CloudError, match=refused[path.stem]):
                read_cloud(path)
        else:
            expected = TRAIT_POINTS / 7 + (512345, 5412345, 300) if "utm_" in path.stem else TRAIT_POINTS
            assert np.array_equal(read_cloud(path).points, expected), path.name
