import json
import struct

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud

WKT = 'PROJCS["WGS 84 / UTM zone 32N"]'


def write_survey(path, point_format=7):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = np.array([0.01, 0.001, 0.00025]), np.array([512000.5, 5412000, -30])
    header.global_encoding.value, header.file_source_id = 1, 42
    header.vlrs.append(WktCoordinateSystemVlr(WKT))
    header.add_extra_dims(
        [
            laspy.ExtraBytesParams("range", "i4", "metres", offsets=np.array([5.0]), scales=np.array([0.001])),
            laspy.ExtraBytesParams("beam", "3i2"),
            laspy.ExtraBytesParams("tree id", "u8", no_data=[0]),
        ]
    )
    noise = bytearray(np.random.default_rng(point_format).bytes(50 * header.point_format.size))
    las = laspy.LasData(header, laspy.PackedPointRecord.from_buffer(noise, header.point_format))
    las.write(path, laz_backend=laspy.LazBackend.Laszip)
    return path


def assert_same_survey(source, folder, suffix):
    cloud = read_cloud(source)
    cloud.metadata = json.loads(json.dumps(cloud.metadata))
    assert write_cloud(folder / f"copy{suffix}", cloud) == []
    before, after = laspy.read(source), laspy.read(folder / f"copy{suffix}")
    assert np.array_equal(cloud.points, before.xyz)
    assert after.points.array.tobytes() == before.points.array.tobytes()
    assert after.header.are_points_compressed == (suffix == ".laz")
    assert list(after.point_format.dimension_names) == list(before.point_format.dimension_names)
    assert read_cloud(folder / f"copy{suffix}").metadata == cloud.metadata
    if source.suffix == suffix == ".las":
        # All but the counts by return and the bounds, which are measured again.
        original, copy = source.read_bytes(), (folder / "copy.las").read_bytes()
        assert (copy[:111], copy[before.header.offset_to_point_data :]) == (
            original[:111],
            original[before.header.offset_to_point_data :],
        )

    def projection(las):
        records = [*las.vlrs, *(las.evlrs or [])]
        return [(r.record_id, r.record_data_bytes()) for r in records if r.user_id == "LASF_Projection"]

    assert projection(after) == projection(before)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_point_format_comes_back_byte_for_byte(tmp_path, point_format, suffix):
    assert_same_survey(write_survey(tmp_path / "survey.las", point_format), tmp_path, suffix)


def test_real_surveys_come_back_byte_for_byte(shared_data, tmp_path):
    sources = [*shared_data.glob("formats/*.la[sz]"), *shared_data.glob("scans/*.copc.laz")]
    assert sources
    for source in sources:
        assert_same_survey(source, tmp_path, ".las")


def test_moved_points_keep_scale_and_crs_and_the_rounding_is_named(tmp_path):
    survey = read_cloud(write_survey(tmp_path / "survey.las"))
    moved = PointCloud(np.array([[512001.504, 5412001, 0]]), metadata=survey.metadata)
    assert write_cloud(tmp_path / "out.las", moved) == [
        "precision finer than the LAS scale: coordinates moved by up to 0.004"
    ]
    header = laspy.read(tmp_path / "out.las").header
    assert header.scales.tolist() == [0.01, 0.001, 0.00025]
    assert header.vlrs[0].string == WKT


def test_other_formats_say_that_they_lose_the_crs(tmp_path):
    survey = read_cloud(write_survey(tmp_path / "survey.las"))
    assert "CRS" in write_cloud(tmp_path / "out.xyz", survey)[0]


def test_a_cloud_without_a_header_gets_the_scale_of_its_digits(tmp_path):
    points = np.array([[512345.071, 5412345.178, 300.2], [512399.5, 5412001.001, -3]])
    properties = {"intensity": np.array([7.0, 8]), "classification": np.array([2.5, 3])}
    cloud = PointCloud(points, np.array([[0, 128, 255]] * 2, np.uint8), properties)
    assert write_cloud(tmp_path / "out.las", cloud) == [
        "the name of property classification, which is stored as classification_2"
    ]
    las = laspy.read(tmp_path / "out.las")
    assert las.header.scales.tolist() == [0.001] * 3
    assert np.abs(las.xyz - points).max() < 2e-9
    assert (las.intensity.tolist(), las.classification_2.tolist(), las.blue[0]) == ([7, 8], [2.5, 3], 65535)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (247, 4_000_000_000, "limit"),
        (247, 400_000_000, "truncated"),
        (100, 2**32 - 1, "corrupt"),
        (243, 2**31, "corrupt"),
    ],
)
def test_huge_claims_are_refused(tmp_path, suffix, offset, value, cause):
    path = write_survey(tmp_path / f"survey{suffix}")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, offset, value)
    path.write_bytes(data)
    with pytest.raises(CloudError, match=cause):
        read_cloud(path)


@pytest.mark.parametrize("point_format", range(6, 11))
@pytest.mark.parametrize("layer", [0, 8, 20])
def test_a_huge_layer_in_a_chunk_is_refused(tmp_path, point_format, layer):
    path = write_survey(tmp_path / "survey.laz", point_format)
    data = bytearray(path.read_bytes())
    points_start, point_size = struct.unpack_from("<I5xH", data, 96)
    struct.pack_into("<I", data, points_start + 8 + point_size + 4 + 4 * layer, 2**28)
    path.write_bytes(data)
    with pytest.raises(CloudError, match="a compressed chunk is larger than the file"):
        read_cloud(path)


def test_a_huge_table_of_chunks_is_refused(tmp_path):
    path = write_survey(tmp_path / "survey.laz")
    data = bytearray(path.read_bytes())
    (table_start,) = struct.unpack_from("<q", data, struct.unpack_from("<I", data, 96)[0])
    struct.pack_into("<I", data, table_start + 4, 2**32 - 1)
    path.write_bytes(data)
    with pytest.raises(CloudError, match="table of compressed chunks"):
        read_cloud(path)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("share", [0.01, 0.1, 0.5, 0.9])
def test_a_cut_file_is_refused(tmp_path, suffix, share):
    path = write_survey(tmp_path / f"survey{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(CloudError, match="truncated"):
        read_cloud(path)
