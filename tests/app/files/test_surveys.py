import struct
from pathlib import Path

import laspy
import numpy as np
import pytest

from viewpcgc.codec import DecodedCloud, PointCloud, encode
from viewpcgc.codec.files import read_cloud, write_cloud

COUNT = 40
rng = np.random.default_rng(0)
POINTS = (rng.random((COUNT, 3)) * 90).round(2) + (431000, 5411000, 200)


def record(user, number, data, description=b"", extended=False):
    return struct.pack(f"<H16sH{'HQ'[extended]}32s", 0xAABB, user, number, len(data), description) + data


def descriptor(kind, name, options=0, description=b"", scale=0.0):
    limits = struct.pack("<q16xq16xq16x", 9, 1, 8)
    return struct.pack("<2xBB32s4x72sd40x32s", kind, options, name, limits, scale, description)


def save_las(minor, point_format, extra_bytes=0, vlrs=(), after=b"", encoding=0):
    """Random records in time order, under a header that is right in every count."""
    standard = laspy.PointFormat(point_format)
    rows = np.frombuffer(
        bytearray(rng.bytes(COUNT * (standard.size + extra_bytes))), [("a", standard.dtype()), ("b", "u1", extra_bytes)]
    )
    points = laspy.PackedPointRecord(rows["a"], standard)
    points["gps_time"], points["return_number"] = np.arange(COUNT) / 8, np.ones(COUNT, "u1")
    size, vlr_bytes = {2: 227, 3: 235, 4: 375, 5: 393}[minor], b"".join(vlrs) + b"\xdd\xcc"
    end, legacy = size + len(vlr_bytes) + rows.nbytes, COUNT * (minor < 4)
    bounds = [value * 0.25 for axis in "XYZ" for value in (points[axis].max(), points[axis].min())]
    header = struct.pack(
        "<4sHH16sBB32s32sHHHIIBHII16x12d",
        *(b"LASF", 7, encoding, b"project", 1, minor, b"Ger\xe4t", b"scanner\0\xff", 0, 0),
        *(size, size + len(vlr_bytes), len(vlrs), point_format, rows.itemsize, legacy, legacy),
        *(0.25, 0.25, 0.25, 0, 0, 0, *bounds),
    )
    header += struct.pack(
        "<QQIQQ112xddH", end * (encoding == 2), end * bool(after), bool(after), COUNT, COUNT, (COUNT - 1) / 8, 0, 1400
    )
    Path("survey.las").write_bytes(header[:size] + vlr_bytes + rows.tobytes() + after)
    return Path("survey.las").read_bytes()


DEVIATION = record(b"LASF_Spec", 4, descriptor(3, b"Deviation", 15, b"Abweichung in \xb5m", 0.01))
CONFIDENCE = record(b"LASF_Spec", 4, descriptor(1, b"confidence"))
CLASSES = record(b"LASF_Spec", 0, struct.pack("<B15s", 2, b"Wire - Guard/2"), b"Klassen\xfcbersicht")
WAVEFORMS = record(b"LASF_Spec", 65535, bytes(range(200)), extended=True)
SURVEYS = {
    "undescribed bytes": (2, 1, 8),
    "two Extra Bytes records": (4, 8, 3, [DEVIATION, CLASSES, CONFIDENCE]),
    "described and undescribed bytes": (2, 3, 5, [DEVIATION]),
    "a descriptor without bytes": (2, 1, 0, [DEVIATION]),
    "an extended Extra Bytes record": (4, 6, 1, [], record(b"LASF_Spec", 4, descriptor(1, b"a"), extended=True)),
    "waveforms in 1.3": (3, 4, 0, [], WAVEFORMS, 2),
    "waveforms and scanner channels": (4, 10, 0, [], WAVEFORMS, 2),
    "the time offset of 1.5": (5, 9, 0, [CLASSES], b"", 81),
}


@pytest.mark.parametrize("name", SURVEYS)
def test_a_survey_comes_back_byte_for_byte(restore, name):
    source = save_las(*SURVEYS[name])
    assert restore("survey.las", "out.laz") == []
    assert write_cloud("out.las", read_cloud("out.laz")) == []
    assert Path("out.las").read_bytes() == source


def test_dropping_a_field_drops_its_descriptor(ask, restore):
    save_las(*SURVEYS["two Extra Bytes records"])
    assert list(ask("info", "survey.las")["fields"])[-2:] == ["Deviation", "confidence"]
    cloud = read_cloud("survey.las")
    del cloud.properties["Deviation"]
    cloud.properties["height"] = cloud.points[:, 2]
    write_cloud("out.las", cloud)
    las = laspy.read("out.las")
    assert list(las.point_format.extra_dimension_names) == ["confidence", "height"]
    assert np.array_equal(las.confidence, cloud.properties["confidence"]) and np.array_equal(las.height, las.z)


def test_waveforms_that_are_not_kept_are_named(ask, restore):
    save_las(*SURVEYS["waveforms in 1.3"])
    assert "the waveforms" in restore("survey.las", "out.las", "--geometry-only")
    assert bytes(range(200)) not in Path("out.las").read_bytes()
    save_las(3, 4, encoding=4)
    assert ask("info", "survey.las")["left_out"] == ["the waveforms, which are in a separate .wdp file"]
    save_las(4, 9, after=record(b"LASF_Spec", 65535, bytes(9_000_000), extended=True), encoding=2)
    assert ask("info", "survey.las")["left_out"] == ["the waveforms, of 9,000,000 bytes"]
    write_cloud("out.las", read_cloud("survey.las"))
    assert laspy.read("out.las").header.global_encoding.value == 0


@pytest.mark.parametrize(("version", "outcome"), [(4, '"points": 40'), (5, "LAZ version 5, which is not supported")])
def test_laz_4_is_read_and_a_later_version_is_named(cli, version, outcome):
    write_cloud("survey.laz", PointCloud(POINTS))
    data = Path("survey.laz").read_bytes()
    Path("survey.laz").write_bytes(data.replace(struct.pack("<3H", 10, 30, 3), struct.pack("<3H", 10, 30, version)))
    assert outcome in "".join(cli("info", "survey.laz", "--json")[1:])


def test_a_header_as_the_first_release_stored_it_is_restored(ask):
    extra = {"description": "", "scales": None, "offsets": None, "no_data": None}
    las = {
        **{"version": "1.2", "point_format": 1, "scales": [0.01] * 3, "offsets": [431000.0, 5411000.0, 0.0]},
        **{"global_encoding": 1, "file_source_id": 42, "uuid": "0123456789abcdef" * 2, "system": "ALS"},
        "date": "2016-08-29",
        "extra_dimensions": [
            extra | {"name": "range", "type": "i4", "description": "metres", "scales": [0.5], "offsets": [5.0]},
            extra | {"name": "beam", "type": "2i2"},
            extra | {"name": "ExtraBytes", "type": "2u1", "description": "Un-registered ExtraBytes"},
        ],
        "vlrs": [{"user": "maker", "id": 3, "description": "notes", "data": "AQID"}],
        "evlrs": [],
    }
    names = ["range", "beam[0]", "beam[1]", "ExtraBytes[0]", "ExtraBytes[1]"]
    properties = {name: np.full(COUNT, 7.0 + number) for number, name in enumerate(names)}
    Path("old.vpc").write_bytes(encode(PointCloud(POINTS, None, properties, {"las": las}), lossless=True))
    ask("decode", "old.vpc", "-o", "out.las")
    back = laspy.read("out.las")
    header = back.header
    assert (header.file_source_id, header.uuid.hex, header.system_identifier) == (42, las["uuid"], "ALS")
    assert (str(header.version), header.creation_date.isoformat()) == ("1.2", "2016-08-29")
    assert header.vlrs[0].record_data == b"\1\2\3"
    assert (back["range"][0], back["beam"][0].tolist(), back["ExtraBytes"][0].tolist()) == (7, [8, 9], [10, 11])


@pytest.mark.parametrize("spelling", ["{}", "scalar_{}"])
def test_other_programs_names_reach_the_standard_fields(restore, spelling):
    values = {"Intensity": 254, "Classification": 2, "ReturnNumber": 3, "NumberOfReturns": 4, "ScanAngleRank": -9}
    properties = {spelling.format(name): np.full(COUNT, value, "f4") for name, value in values.items()}
    write_cloud("scan.ply", PointCloud(POINTS, None, properties))
    assert restore("scan.ply", "out.las") == []
    las = laspy.read("out.las")
    fields = (las.intensity, las.classification, las.return_number, las.number_of_returns, las.scan_angle_rank)
    assert [field[0] for field in fields] == list(values.values()) and not las.point_format.num_extra_bytes


@pytest.mark.parametrize(("intensity", "stored"), [(200, 200), (-1000, 1048), (0.2, 13107)])
def test_the_fourth_column_of_pts_is_intensity(restore, intensity, stored):
    Path("scan.pts").write_text(f"1\n1 2 3 {intensity} 10 20 30\n")
    restore("scan.pts", "out.las")
    las = laspy.read("out.las")
    assert (las.intensity[0], las.return_number[0], las.number_of_returns[0], las.red[0]) == (stored, 1, 1, 2570)
    assert intensity == stored or las.intensity_2[0] == intensity


def test_an_epsg_code_in_a_comment_becomes_the_crs(ask, restore):
    write_cloud("scan.ply", PointCloud(POINTS, metadata={"comments": ["projection: CRS epsg:32740"]}))
    restore("scan.ply", "out.laz")
    assert laspy.read("out.laz").header.parse_crs().to_epsg() == 32740
    facts = ask("info", "out.laz")
    assert (facts["crs"], facts["units"]) == ("WGS 84 / UTM zone 40S (EPSG:32740)", "m")


def test_autzen_in_a_decoders_order_is_written_as_small_as_its_source(shared_data):
    source = shared_data / "scans/aerial_autzen_trim.laz"
    cloud = read_cloud(source)
    order = cloud.points[:, 0].argsort()
    properties = {name: values[order] for name, values in cloud.properties.items()}
    write_cloud("out.laz", DecodedCloud(cloud.points[order], cloud.colours[order], properties, cloud.metadata))
    assert Path("out.laz").stat().st_size < 1.1 * source.stat().st_size
