import struct

import laspy
import lazrs
import numpy as np
import pytest
from pyproj import CRS

from viewpcgc.codec import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.files.crs import get_crs_name
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.files.las import laz

POINTS = np.array([[1, 2, 3], [4, -5, 6], [7, 8, -9.5]])
LAZ_CHUNK_POINTS = 50_000


def write_properties(path, **properties):
    write_cloud(path, PointCloud(POINTS, None, {name: np.array(values) for name, values in properties.items()}))
    return laspy.read(path)


def save_with_crs(path, wkt=None, keys=None, global_encoding=0):
    las = laspy.create(point_format=1, file_version="1.4")
    las.xyz, las.header.global_encoding.value = POINTS, global_encoding
    if wkt:
        las.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", wkt.encode() + b"\0"))
    if keys:
        rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
        las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(rows, "<u2").tobytes()))
    las.write(path)
    return read_cloud(path)


def patch_file(path, offset, layout, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "values", "degrees"),
    [
        ("Scan Angle (deg)", [17, -20, 0], [17, -20, 0]),
        ("scan_angle", [17, -20, 0], [17, -20, 0]),
        ("ScanAngleRank", [60.174, -147.888, 1.0], [60.174, -147.888, 1.002]),
        ("Scan Angle (rad)", [np.pi / 2, 0, 0], [90, 0, 0]),
        ("scan_angle", np.int16([100, -50, 0]), [0.6, -0.3, 0]),
        ("scan_angle", [2500, -50, 0], [15, -0.3, 0]),
    ],
)
def test_scan_angles_are_stored_in_the_fields_own_steps(tmp_path, name, values, degrees):
    las = write_properties(tmp_path / "a.las", **{name: values})
    assert (las.scan_angle * 0.006 if las.point_format.id == 6 else las.scan_angle_rank) == pytest.approx(degrees)


@pytest.mark.parametrize(("start", "global_encoding"), [(330e6, 17), (-5e6, 17), (400e3, 16)])
def test_times_beyond_a_week_are_declared_as_standard_time(tmp_path, start, global_encoding):
    las = write_properties(tmp_path / "a.laz", GpsTime=start + np.arange(3) / 1000)
    assert (las.header.global_encoding.value, las.gps_time[0]) == (global_encoding, start)


@pytest.mark.parametrize(("global_encoding", "units"), [(0, "us-ft"), (16, "m")])
def test_the_wkt_bit_chooses_between_the_record_and_the_keys(tmp_path, global_encoding, units):
    cloud = save_with_crs(tmp_path / "a.las", CRS(32618).to_wkt("WKT1_GDAL"), {1024: 1, 3072: 2263}, global_encoding)
    assert str(get_units(cloud.metadata)) == units


def test_a_crs_with_a_coordinate_epoch_is_read(tmp_path):
    cloud = save_with_crs(tmp_path / "a.las", f"COORDINATEMETADATA[{CRS(2263).to_wkt()},EPOCH[2021.3]]", None, 16)
    assert "EPSG:2263" in get_crs_name(cloud.metadata)
    assert str(get_units(cloud.metadata)) == "us-ft"


@pytest.mark.parametrize("suffix", [".glb", ".e57"])
def test_a_vertical_crs_in_feet_survives(tmp_path, suffix):
    write_cloud(tmp_path / f"b{suffix}", save_with_crs(tmp_path / "a.las", keys={1024: 1, 3072: 26918, 4096: 6360}))
    metadata = read_cloud(tmp_path / f"b{suffix}").metadata
    assert str(get_units(metadata)) == "m, with z in us-ft"
    assert "EPSG:6360" in get_crs_name(metadata)


@pytest.mark.parametrize(("legacy_count", "count", "left_out_count"), [(3, 1, 0), (1, 3, 1), (2, 2, 1)])
def test_the_legacy_count_rules_and_unread_records_are_named(tmp_path, legacy_count, count, left_out_count):
    save_with_crs(tmp_path / "a.las")
    patch_file(tmp_path / "a.las", 107, "<I", legacy_count)
    patch_file(tmp_path / "a.las", 247, "<Q", count)
    cloud = read_cloud(tmp_path / "a.las")
    assert (len(cloud), len(cloud.left_out)) == (legacy_count, left_out_count)


def test_the_time_range_of_las_15_is_measured(tmp_path):
    metadata = {"las": {"version": "1.5", "point_format": 6}}
    write_cloud(tmp_path / "a.las", PointCloud(POINTS, None, {"gps_time": np.array([5.0, 9, 2])}, metadata))
    assert struct.unpack_from("<2d", (tmp_path / "a.las").read_bytes(), 375) == (9, 2)


def test_the_lowest_record_value_keeps_the_source_scale(tmp_path):
    metadata = {"las": {"scales": [0.5] * 3, "offsets": [0.0] * 3}}
    write_cloud(tmp_path / "a.las", PointCloud(np.array([[-(2.0**30), 0, 0], [1, 1, 1]]), metadata=metadata))
    assert laspy.read(tmp_path / "a.las").X.tolist() == [-(2**31), 2]


@pytest.fixture(params=[1, 6])
def chunked_laz(request, tmp_path, monkeypatch):
    """The path and the points of a file with three chunks, to be read on two threads."""
    monkeypatch.setattr(laz, "get_thread_count", lambda: 2)
    points = np.arange(3 * (2 * LAZ_CHUNK_POINTS + 7.0)).reshape(-1, 3)
    write_cloud(tmp_path / "a.laz", PointCloud(points, metadata={"las": {"point_format": request.param}}))
    return tmp_path / "a.laz", points


def test_a_consistent_chunk_table_is_read_in_parallel(chunked_laz, monkeypatch):
    monkeypatch.delattr(lazrs, "LasZipDecompressor")
    assert np.array_equal(read_cloud(chunked_laz[0]).points, chunked_laz[1])


def test_a_forked_process_does_not_wait_for_its_parents_threads(chunked_laz, monkeypatch):
    monkeypatch.setattr(laz.os, "getpid", lambda: -1)
    monkeypatch.delattr(lazrs, "ParLasZipDecompressor")
    assert np.array_equal(read_cloud(chunked_laz[0]).points, chunked_laz[1])


@pytest.mark.parametrize("distance_from_end", range(1, 14, 3))
def test_a_corrupt_chunk_table_gives_the_points_or_an_error(chunked_laz, distance_from_end):
    path, points = chunked_laz
    patch_file(path, -distance_from_end, "B", 0xFF)
    try:
        outcome = np.array_equal(read_cloud(path).points, points)
    except CloudError as error:
        outcome = "corrupt" in str(error)
    assert outcome
