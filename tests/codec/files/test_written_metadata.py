"""Whatever a cloud holds is in the written file, or is named in the list that `write_cloud` returns."""

import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from viewpcgc.codec import PointCloud, decode, encode
from viewpcgc.codec.errors import CloudError
from viewpcgc.codec.files import WRITE_SUFFIXES, read_cloud, write_cloud
from viewpcgc.codec.files.crs_units import get_units

POINTS = np.array([[1, 2, 3], [4, -5, 6], [7, 8, -9.5]])


@pytest.mark.parametrize("suffix", WRITE_SUFFIXES)
@pytest.mark.parametrize("units", ["m", "ft", "m, with z in us-ft", "degree, with z in m"])
def test_units_are_kept_or_named(tmp_path, suffix, units):
    left_out = write_cloud(tmp_path / f"a{suffix}", PointCloud(POINTS, metadata={"units": units}))
    is_kept = str(get_units(read_cloud(tmp_path / f"a{suffix}").metadata)) == units
    assert is_kept != (f"the units ({units})" in left_out)


@pytest.mark.parametrize("suffix", WRITE_SUFFIXES)
def test_the_unit_in_a_header_row_reaches_every_format(tmp_path, suffix):
    (tmp_path / "source.csv").write_text("X (ft),Y (ft),Z (ft)\n1,2,3\n")
    assert write_cloud(tmp_path / f"a{suffix}", read_cloud(tmp_path / "source.csv")) == []
    assert str(get_units(read_cloud(tmp_path / f"a{suffix}").metadata)) == "ft"


@pytest.mark.parametrize("suffix", WRITE_SUFFIXES)
def test_unknown_metadata_is_named(tmp_path, suffix):
    assert write_cloud(tmp_path / f"a{suffix}", PointCloud(POINTS, metadata={"site": "A", "scans": 3})) == [
        "metadata: site, scans"
    ]


@pytest.mark.parametrize("suffix", [".ply", ".las", ".csv", ".xyz"])
@pytest.mark.parametrize("values", [np.array([-(2**62) - 1, 5, 2**62 + 1]), np.array([2**64 - 1, 0, 2**53 + 1], "u8")])
def test_64_bit_integers_come_back(tmp_path, suffix, values):
    assert write_cloud(tmp_path / f"a{suffix}", PointCloud(POINTS, None, {"stamp": values})) == []
    assert read_cloud(tmp_path / f"a{suffix}").properties["stamp"].tolist() == values.tolist()


def test_a_ply_property_may_have_a_namespace(tmp_path):
    write_cloud(tmp_path / "a.ply", PointCloud(POINTS, None, {"ext:quality": np.uint16([1, 2, 390])}))
    assert PlyData.read(tmp_path / "a.ply")["vertex"]["ext:quality"].tolist() == [1, 2, 390]


@pytest.mark.parametrize("colour_names", ["", ",red,green,blue"])
def test_a_splat_gets_its_own_rows_back(tmp_path, colour_names):
    names = f"x,y,z,nx,ny,nz,f_dc_0,f_dc_1,f_dc_2,opacity{colour_names}".split(",")
    floats, colours = np.random.default_rng(0).normal(size=(10, 30)).astype("f4"), np.ones((3, 30), "u1")
    rows = np.rec.fromarrays([*floats, *colours][: len(names)], names=names)
    PlyData([PlyElement.describe(rows, "vertex")]).write(tmp_path / "a.ply")
    write_cloud(tmp_path / "b.ply", decode(encode(read_cloud(tmp_path / "a.ply"))))
    copy = PlyData.read(tmp_path / "b.ply")["vertex"].data
    assert copy.dtype.descr == rows.dtype.descr
    assert sorted(copy.tolist()) == sorted(rows.tolist())


def test_a_copc_name_is_refused(tmp_path):
    with pytest.raises(CloudError, match="COPC cannot be written; for plain LAZ, name it b.laz"):
        write_cloud(tmp_path / "b.COPC.laz", PointCloud(POINTS))
    assert not list(tmp_path.iterdir())
