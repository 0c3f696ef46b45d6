import os
import sys

import laspy
import numpy as np
import pye57
import pytest
from pye57 import libe57
from pyproj import CRS

from viewpcgc.codec import PointCloud, decode, encode
from viewpcgc.codec.files import read_cloud, write_cloud
from viewpcgc.codec.files.crs_units import get_units
from viewpcgc.codec.files.e57 import nodes

POINTS = np.array([[1, 2, 3], [4, -5, 6], [7, 8, -9.5]])
DOUBLE, SINGLE = {"precision": "double"}, {"precision": "single"}
SCALED = {"minimum": -(2**31), "maximum": 2**31 - 1, "scale": 1e-4, "offset": 0.0}
POSE = {"rotation": {"w": 0.8, "x": 0.0, "y": 0.0, "z": 0.6}, "translation": {"x": 431e3, "y": 5411e3, "z": 200.5}}


def make_range(minimum, maximum):
    return {"minimum": minimum, "maximum": maximum}


def make_scan(fields=None, points=POINTS, coordinate_type=DOUBLE, **header):
    """fields: the type and the raw values of each, by name."""
    raw = np.rint(points / coordinate_type["scale"]) if "scale" in coordinate_type else points
    return header, {name: (coordinate_type, axis) for name, axis in zip(nodes.CARTESIAN_FIELDS, raw.T)} | (fields or {})


def save_e57(path, *scans, **root):
    with pye57.E57(str(path), "w") as e57:
        file = e57.image_file
        file.extensionsAdd("ext", "urn:example:extension")
        if root:
            e57.root.set("ext:site", nodes.create_node(file, root))
        for header, fields in scans:
            scan, prototype = nodes.create_node(file, header), libe57.StructureNode(file)
            arrays, buffers = nodes.create_buffers(file, {name: fields[name][0] for name in fields}, len(POINTS))
            for name, (field_type, values) in fields.items():
                prototype.set(name, nodes.create_field_node(file, field_type))
                arrays[name][:] = values
            scan.set("points", libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True)))
            e57.data3d.append(scan)
            writer = scan["points"].writer(buffers)
            writer.write(len(POINTS))
            writer.close()
    return path


def convert(source, suffix):
    output = source.with_name(f"output{suffix}")
    return output, write_cloud(output, read_cloud(source))


@pytest.mark.parametrize("suffix", [".e57", ".ply", ".las", ".csv"])
def test_64_bit_times_stay_exact_beside_a_scan_without_them(tmp_path, suffix):
    times = [1_700_000_000_000_000_000 + offset for offset in (1, 2, 3)]
    source = save_e57(tmp_path / "a.e57", make_scan({"timeStamp": (make_range(0, 2**62), times)}), make_scan())
    assert read_cloud(convert(source, suffix)[0]).properties["timeStamp"].tolist() == [*times, 0, 0, 0]


@pytest.mark.parametrize("suffix", [".e57", ".ply"])
@pytest.mark.parametrize(("low", "high", "white"), [(10, 200, 255), (0, 1023, 65535)])
def test_rescaled_colour_keeps_its_original_values(tmp_path, suffix, low, high, white):
    limits = {name + end: value for name in nodes.COLOUR_FIELDS for end, value in (("Minimum", low), ("Maximum", high))}
    fields = dict.fromkeys(nodes.COLOUR_FIELDS, (make_range(0, 1023), [low, 77, high]))
    cloud = read_cloud(convert(save_e57(tmp_path / "a.e57", make_scan(fields, colorLimits=limits)), suffix)[0])
    assert cloud.properties["green"].tolist() == [low, 77, high]
    assert cloud.colours[[0, 2], 1].tolist() == [0, white]


@pytest.mark.parametrize("coordinate_type", [SINGLE, SCALED])
def test_scans_come_back_with_their_headers_and_local_coordinates(tmp_path, coordinate_type):
    header = {"name": "Station ä", "sensorModel": "P40", "acquisitionStart": {"dateTimeValue": 1.3e9}, "pose": POSE}
    first = make_scan({"ext:quality": (make_range(0, 1000), [1, 2, 390])}, POINTS / 8, coordinate_type, **header)
    source = save_e57(tmp_path / "a.e57", first, make_scan(name="Second"), operator="survey team")
    original = read_cloud(source)
    assert write_cloud(tmp_path / "b.e57", decode(encode(original, lossless=True))) == []

    copy = read_cloud(tmp_path / "b.e57")
    assert sorted(copy.points.tolist()) == sorted(original.points.tolist())
    assert copy.metadata["e57"] == original.metadata["e57"]
    assert copy.metadata["scans"][0].items() >= header.items()
    with pye57.E57(str(tmp_path / "b.e57")) as e57:
        assert sorted(e57.read_scan(0, transform=False)["cartesianX"]) == pytest.approx(POINTS[:, 0] / 8)
        assert "ext:quality" not in e57.get_header(1).point_fields


def test_other_formats_name_the_headers_that_they_lose(tmp_path):
    source = save_e57(tmp_path / "a.e57", make_scan(name="A", sensorModel="P40"), make_scan(name="B"), operator="team")
    assert convert(source, ".ply")[1] == ["the header of 2 scans: name, sensorModel", "the E57 header: ext:site"]


def test_a_cloud_without_its_scan_indices_is_written_as_one_scan(tmp_path):
    cloud = read_cloud(save_e57(tmp_path / "a.e57", make_scan(pose=POSE), make_scan()))
    del cloud.properties["scan_index"]
    assert write_cloud(tmp_path / "b.e57", cloud) == ["the division into 2 scans", "the header of 2 scans: pose"]
    assert np.array_equal(read_cloud(tmp_path / "b.e57").points, cloud.points)


@pytest.mark.parametrize("colour_type", ["u1", "u2"])
def test_any_cloud_reads_back_with_its_property_types(tmp_path, colour_type):
    properties = {f"value_{code}": np.array([0, 1, 100], code) for code in ("i1", "u2", "i4", "u4", "i8", "f4", "f8")}
    properties |= {name: np.array([0.5, np.nan, -np.inf], "f4") for name in ("nx", "ny", "nz", "intensity")}
    colours = np.full((3, 3), np.iinfo(colour_type).max - 1, colour_type)
    assert write_cloud(tmp_path / "a.e57", PointCloud(POINTS / 7, colours, properties, {"comments": ["site"]})) == []
    copy = read_cloud(tmp_path / "a.e57")
    np.testing.assert_equal((copy.points, copy.colours, copy.properties), (POINTS / 7, colours, properties))
    assert all(copy.properties[name].dtype == values.dtype for name, values in properties.items())
    assert (copy.metadata["comments"], get_units(copy.metadata)) == (["site"], None)


def test_feet_are_stored_as_metres_and_read_back_as_feet(tmp_path):
    write_cloud(tmp_path / "a.e57", PointCloud(POINTS, metadata={"crs": "EPSG:2263"}))
    with pye57.E57(str(tmp_path / "a.e57")) as e57:
        assert e57.read_scan(0)["cartesianX"] == pytest.approx(POINTS[:, 0] * 1200 / 3937)
        assert CRS(e57.root["coordinateMetadata"].value()).axis_info[0].unit_name == "metre"
    copy = read_cloud(tmp_path / "a.e57")
    assert copy.points == pytest.approx(POINTS, rel=1e-15)
    assert str(get_units(copy.metadata)) == "us-ft"


@pytest.mark.parametrize(("origin", "units"), [((3e5, 6e4, 0), "m"), ((1e6, 2e5, 0), "us-ft"), ((0, 0, 0), "m")])
def test_a_crs_in_feet_gives_the_same_unit_in_las(tmp_path, monkeypatch, origin, units):
    def write_root(e57):
        e57.image_file.extensionsAdd("", libe57.E57_V1_0_URI)
        for name, value in {"coordinateMetadata": CRS(2263).to_wkt("WKT1_GDAL"), "data3D": []}.items():
            e57.root.set(name, nodes.create_node(e57.image_file, value))

    monkeypatch.setattr(pye57.E57, "write_default_header", write_root)
    source = save_e57(tmp_path / "a.e57", make_scan(points=POINTS + origin))
    assert [str(get_units(read_cloud(path).metadata)) for path in (source, convert(source, ".las")[0])] == [units] * 2


def test_returns_and_times_reach_the_las_fields(tmp_path):
    fields = {"returnIndex": (make_range(0, 2), [0, 1, 2]), "returnCount": (make_range(0, 3), [1, 3, 3])}
    scan = make_scan(fields | {"timeStamp": (DOUBLE, [0, 0.5, 1])}, acquisitionStart={"dateTimeValue": 1.33e9})
    las = laspy.read(convert(save_e57(tmp_path / "a.e57", scan), ".las")[0])
    assert (list(las.return_number), list(las.number_of_returns)) == ([1, 2, 3], [1, 3, 3])
    assert (las.gps_time - 330e6).tolist() == las["timeStamp"].tolist() == [0, 0.5, 1]


def test_each_scans_intensity_limits_map_to_the_las_range(tmp_path):
    limits = {"intensityMinimum": 0.0, "intensityMaximum": 1.0}
    fractions = make_scan({"intensity": (SINGLE, [0, 0.25, 1])}, intensityLimits=limits)
    integers = make_scan({"intensity": (make_range(0, 2048), [0, 512, 2048])})
    las = laspy.read(convert(save_e57(tmp_path / "a.e57", fractions, integers), ".las")[0])
    assert las.intensity.tolist() == [0, 16384, 65535] * 2
    assert las["intensity_2"].tolist() == [0, 0.25, 1, 0, 512, 2048]


@pytest.mark.skipif(sys.platform != "linux", reason="needs byte file names")
def test_a_file_name_that_is_not_utf8_opens(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.e57")
    write_cloud(path, PointCloud(POINTS))
    assert np.array_equal(read_cloud(path).points, POINTS)
