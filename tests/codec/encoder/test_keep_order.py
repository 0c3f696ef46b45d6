import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode, inspect
from viewpcgc.codec.encoder import plan
from viewpcgc.codec.errors import CloudError, SettingsError
from viewpcgc.codec.files import read_cloud, write_cloud

RNG = np.random.default_rng(0)
PLAN_VIEW = RNG.uniform(0, 30, (3000, 2))
TERRAIN = np.column_stack([PLAN_VIEW, np.sin(PLAN_VIEW / 5).sum(axis=1)]).round(2)
COORDINATES = st.integers(0, 3) | st.floats(-50, 50) | st.sampled_from([1e9, -1e30])


@settings(max_examples=30)
@given(arrays(float, st.tuples(st.integers(1, 40), st.just(3)), elements=COORDINATES), st.sampled_from([None, 0.3, 9]))
def test_every_point_returns_to_its_row(points, max_error):
    cloud = PointCloud(points, properties={"label": np.arange(len(points))})
    decoded = decode(encode(cloud, keep_order=True, max_error=max_error))
    assert np.linalg.norm(decoded.points - points, axis=1).max() <= (max_error or 0)
    assert decoded.properties["label"].tolist() == list(range(len(points)))


@pytest.mark.parametrize("metadata", [{}, {"las": {"scales": [0.01] * 3, "offsets": [0.0] * 3}}, {"degrees": True}])
def test_points_do_not_merge_under_a_max_error(metadata):
    decoded = decode(encode(PointCloud(TERRAIN, metadata=metadata), keep_order=True, max_error=1))
    assert 0 < np.linalg.norm(decoded.points - TERRAIN, axis=1).max() <= 1


def test_dense_voxels_keep_their_rows_and_colours():
    voxels = RNG.permutation(np.indices((40, 40, 1)).reshape(3, -1).T)
    colours = RNG.integers(256, size=voxels.shape, dtype=np.uint8)
    file = compress(PointCloud(voxels, colours), Settings(keep_order=True))
    assert (file.info.lossless, file.info.keep_order) == (True, True)
    for decoded in (file.decoded, decode(file.data)):
        assert np.array_equal(np.hstack([decoded.points, decoded.colours]), np.hstack([voxels, colours]))


def test_a_region_names_its_source_rows(monkeypatch):
    monkeypatch.setattr(plan, "TILE_VOXELS", 800)
    data = encode(TERRAIN, keep_order=True)
    region = decode(data, bbox=(0, 0, -9, 5, 20, 9))
    assert region.source_rows.tolist() == np.flatnonzero((TERRAIN[:, :2] <= (5, 20)).all(axis=1)).tolist()
    assert np.array_equal(region.points, TERRAIN[region.source_rows])


def test_a_sorted_source_adds_a_few_bytes():
    points = TERRAIN[np.lexsort(TERRAIN.T)]
    assert len(encode(points, keep_order=True)) < len(encode(points, lossless=True)) + 20


def test_an_exported_survey_is_not_sorted_by_time(cli, tmp_path):
    write_cloud(tmp_path / "a.ply", PointCloud(TERRAIN, properties={"gps_time": RNG.random(len(TERRAIN))}))
    cli("encode", tmp_path / "a.ply", "--keep-order")
    cli("decode", tmp_path / "a.vpc")
    assert np.array_equal(read_cloud(tmp_path / "a_decoded.ply").points, TERRAIN)


def test_a_file_without_the_order_has_no_source_rows():
    data = encode(TERRAIN[:50])
    assert (inspect(data).keep_order, decode(data).source_rows) == (False, None)


@pytest.mark.parametrize("name", ["alpha", "bpp", "psnr", "size"])
def test_a_rate_setting_is_refused(name):
    with pytest.raises(SettingsError, match=f"{name} = 5"):
        Settings(keep_order=True, max_error=1, **{name: 5})


def test_a_dropped_row_is_refused():
    with pytest.raises(CloudError, match="1 point with non-finite"):
        encode([(0, 0, 0), (np.nan, 0, 0), (1, 1, 1)], keep_order=True)
