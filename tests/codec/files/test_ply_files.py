import struct

import numpy as np
import pytest
from plyfile import PlyData

from viewpcgc.codec.cloud import PointCloud
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud, write_cloud

POINTS = np.array([[0.5, 1.25, 2], [3, 4.5, 5.75], [6.25, 7, 8.5]])
XYZ = "property float x\nproperty float y\nproperty float z\n"
RGB = "property uchar red\nproperty uchar green\nproperty uchar blue\n"
FACES = "element face 2\nproperty list uchar int vertex_indices\n"
ROWS = "0.5 1.25 2\n3 4.5 5.75\n6.25 7 8.5\n"
BINARY = POINTS.astype("<f4").tobytes()


def text(rows=ROWS, before="", after="", count=3):
    return f"ply\nformat ascii 1.0\n{before}element vertex {count}\n{XYZ}{after}end_header\n{rows}".encode()


def binary(body=BINARY, order="little", **header):
    return text("", **header).replace(b"ascii", f"binary_{order}_endian".encode()) + body


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "scan.PLY").write_bytes(data)
        return read_cloud(tmp_path / "scan.PLY")

    return read_bytes


READABLE = {
    "crlf": (text().replace(b"\n", b"\r\n"), []),
    "cr": (text().replace(b"\n", b"\r"), []),
    "tabs": (text().replace(b" ", b"\t"), []),
    "byte order marks": (b"\xef\xbb\xbf" + text("\ufeff" + ROWS), []),
    "blank lines": (text("\n" + ROWS.replace("\n", "\n\n"), before="\n"), []),
    "end_header in a comment": (text(before="comment end_header\n"), []),
    "faces": (text(ROWS + "3 0 1 2\n3 2 1 0\n", after=FACES), ["2 faces"]),
    "faces first": (text("3 0 1 2\n3 2 1 0\n" + ROWS, before=FACES), ["2 faces"]),
    "not finite": (text(ROWS + "nan 0 0\n1 -1.#IND 0\n", count=5), ["2 points with non-finite coordinates"]),
    "list": (
        text("0.5 1.25 2 0\n3 4.5 5.75 2 7 8\n6.25 7 8.5 1 9\n", after="property list uchar int views\n"),
        ["list property views"],
    ),
    "big endian": (binary(POINTS.astype(">f4").tobytes(), "big"), []),
    "binary with crlf": (binary(b"").replace(b"\n", b"\r\n") + BINARY, []),
    "binary faces first": (
        binary(struct.pack("<B3iB4i", 3, 0, 1, 2, 4, 0, 1, 2, 0) + BINARY, before=FACES),
        ["2 faces"],
    ),
    "binary surplus": (
        binary(BINARY + bytes(24)),
        ["24 bytes after the last point that the header declares"],
    ),
}


@pytest.mark.parametrize("name", READABLE)
def test_real_programs_traits_are_read(read, name):
    data, left_out = READABLE[name]
    cloud = read(data)
    assert cloud.points.dtype == np.float64
    assert np.array_equal(cloud.points, POINTS)
    assert cloud.left_out == left_out


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"solid cube", "not a PLY"),
        (text()[:40], "end_header"),
        (text("", count=0), "no points"),
        (text("nan 0 0\n", count=1), "finite"),
        (text(ROWS.replace(".", ",")), "line 8 has a decimal comma"),
        (text(ROWS[:-5]), "line 10 has no z"),
        (text(count=4), "truncated"),
        (text(count=2), "more rows follow"),
        (text(ROWS + "3 0 1 2\n3 2 1 0\n", after=FACES, count=4), "begin sooner"),
        (text(count=400_000_000), "truncated"),
        (binary(count=400_000_000), "truncated"),
        (binary(count=400_000_000, after="property list uchar int views\n"), "truncated"),
        (binary(count=10**30), "limit is 500,000,000"),
        (binary(count=-1), "line 3"),
        (binary()[:-1], "2 of the 3"),
        (binary().replace(b"float z", b"real z"), "line 6"),
        (binary().replace(b"float z", b"uint packed_position"), "Gaussian splat"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_refused_with_file_and_cause(read, data, cause):
    with pytest.raises(CloudError, match=f"scan.PLY: .*{cause}"):
        read(data)


def test_a_property_after_a_binary_list_is_found(read):
    rows = [struct.pack(f">3fH{n}iB", *point, n, *range(n), 7 + n) for n, point in enumerate(POINTS)]
    cloud = read(binary(b"".join(rows), "big", after="property list ushort int views\nproperty uchar label\n"))
    assert np.array_equal(cloud.points, POINTS)
    assert cloud.properties["label"].tolist() == [7, 8, 9]


def test_a_late_row_that_lacks_a_value_is_named(read):
    cloud = read(text("1 2 3 4 5 6\n" * 40_000 + "1 2 3 4 5\n", after=RGB, count=40_001))
    assert len(cloud) == 40_001
    assert cloud.colours[-2:].tolist() == [[4, 5, 6], [0, 0, 0]]
    assert cloud.left_out == ["the blank or unreadable values of blue on line 40011"]


def test_text_keeps_digits_that_its_declared_type_lacks(read):
    after = "property float time\nproperty float nx\nproperty uchar class\n"
    cloud = read(text("512345.071 5412345.178 3 245379.398254 0.6 300\n", after=after, count=1))
    assert cloud.points.tolist() == [[512345.071, 5412345.178, 3]]
    assert cloud.properties["time"].tolist() == [245379.398254]
    assert cloud.properties["class"].tolist() == [300]
    assert cloud.properties["nx"].dtype == np.float32


def test_fractional_colours_are_shown_as_bytes_and_written_back_exactly(read, tmp_path):
    cloud = read(text("1 2 3 0.25 0.5 1\n", after=RGB.replace("uchar", "float"), count=1))
    assert cloud.colours.tolist() == [[64, 128, 255]]
    assert cloud.measurement_names == []
    write_cloud(tmp_path / "out.ply", cloud)
    assert PlyData.read(tmp_path / "out.ply")["vertex"].data.tolist() == [(1, 2, 3, 0.25, 0.5, 1)]


def test_comments_come_back_in_a_header_that_strict_readers_accept(read, tmp_path):
    header = "comment frame_to_world_scale 0.179523\ncomment made ?\nobj_info scanner 7\n"
    write_cloud(tmp_path / "out.ply", read(text(before=header).replace(b"?", b"\xd0\xc7")))
    written = PlyData.read(tmp_path / "out.ply")
    assert written.comments == ["frame_to_world_scale 0.179523", r"made \xd0\xc7"]
    assert written.obj_info == ["scanner 7"]


@pytest.mark.parametrize(("points", "stored"), [(POINTS, "f4"), (POINTS + 0.1, "f8"), (POINTS * 1e100, "f8")])
def test_coordinates_are_float_only_where_that_is_exact(tmp_path, points, stored):
    write_cloud(tmp_path / "out.ply", PointCloud(points))
    written = PlyData.read(tmp_path / "out.ply")["vertex"]["x"]
    assert written.dtype == stored
    assert np.array_equal(written, points[:, 0])
