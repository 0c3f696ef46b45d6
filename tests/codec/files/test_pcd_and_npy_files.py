import struct

import lzf
import numpy as np
import pytest

from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import read_cloud

POINTS = np.arange(300.0).reshape(100, 3) / 4
PACKED = np.full(100, 0x0A141E, "<u4")


def write_pcd(folder, encoding, body, count=100):
    header = (
        "# .PCD v.6\nVERSION .6\nFIELDS x y z rgb echo\nSIZE 4 4 4 4 1\nTYPE F F F F U\nCOUNT 1 1 1 1 2\n"
        f"WIDTH {count}\nHEIGHT 1\nPOINTS {count}\nDATA {encoding}\n"
    )
    (folder / "scan.pcd").write_bytes(header.encode() + body)
    return folder / "scan.pcd"


def pcd_body(encoding, colour="660510"):
    if encoding == "ascii":
        return "".join(f"{x}  {y}\t{z} {colour} 1 2 \n" for x, y, z in POINTS).encode()
    if encoding == "binary":
        return b"".join(struct.pack("<3fI2B", *point, PACKED[0], 1, 2) for point in POINTS)
    fields = POINTS.T.astype("<f4").tobytes() + PACKED.tobytes() + bytes([1, 2] * 100)
    packed = lzf.compress(fields, 2 * len(fields))
    return struct.pack("<II", len(packed), len(fields)) + packed


@pytest.mark.parametrize(
    ("encoding", "colour"),
    [
        ("ascii", "660510"),
        ("ascii", f"{PACKED.view('<f4')[0]:.8g}"),
        ("binary", ""),
        ("binary_compressed", ""),
    ],
)
def test_pcd_in_every_encoding(tmp_path, encoding, colour):
    cloud = read_cloud(write_pcd(tmp_path, encoding, pcd_body(encoding, colour)))
    assert np.array_equal(cloud.points, POINTS)
    assert cloud.colours.tolist() == [[10, 20, 30]] * 100
    assert [set(values) for values in cloud.properties.values()] == [{1}, {2}]


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize(("count", "cause"), [(101, "truncated"), (400_000_000, "truncated"), (10**12, "limit")])
def test_pcd_with_a_false_count_is_refused(tmp_path, encoding, count, cause):
    with pytest.raises(CloudError, match=cause):
        read_cloud(write_pcd(tmp_path, encoding, pcd_body(encoding), count))


@pytest.mark.parametrize(
    "array",
    [
        POINTS.astype(">f4"),
        POINTS.T,
        POINTS.reshape(10, 10, 3),
        np.column_stack([POINTS, PACKED]),
        np.rec.fromarrays([*POINTS.T[::-1], ["oak"] * 100], names="Z,Y,X,label"),
    ],
)
def test_npy_in_every_layout(tmp_path, array):
    np.save(tmp_path / "scan.npy", array)
    assert np.array_equal(read_cloud(tmp_path / "scan.npy").points, POINTS)


@pytest.mark.parametrize("array", [POINTS[:, :2], POINTS[:0], POINTS * 1j, POINTS.astype(object), np.float64(1)])
def test_npy_that_is_no_cloud_is_refused(tmp_path, array):
    np.save(tmp_path / "scan.npy", array)
    with pytest.raises(CloudError, match=r"scan\.npy"):
        read_cloud(tmp_path / "scan.npy")
