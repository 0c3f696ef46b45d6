import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from viewpcgc.codec import PointCloud, decode, encode, inspect
from viewpcgc.codec.container.contents import VoxelTransform
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.encoder import plan
from viewpcgc.codec.encoder.geometry import exact_tiles
from viewpcgc.codec.encoder.geometry.patches import build_patch
from viewpcgc.codec.encoder.geometry.tiling import split_keys, split_rows
from viewpcgc.codec.encoder.preprocess.grid_selection import UNIT_GRID
from viewpcgc.codec.geometry.halo import add_halo, compute_cell_span, remove_halo
from viewpcgc.codec.geometry.patches import apply_patch
from viewpcgc.codec.geometry.tile import DecodedTile
from viewpcgc.codec.sparse.morton import to_keys, to_voxels


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(plan, "TILE_VOXELS", 6000)


@given(seed=st.integers(0, 999), side=st.sampled_from([24, 300, 2**21]), max_count=st.integers(2000, 9000))
def test_no_cell_of_side_8_is_cut_between_tiles(seed, side, max_count):
    keys = np.unique(to_keys(np.random.default_rng(seed).integers(side, size=(12_000, 3))))
    tiles = split_keys(keys, max_count)
    assert np.array_equal(np.concatenate(tiles), keys)
    assert all(0 < len(tile) <= max_count for tile in tiles)
    assert all(a[-1] >> 9 != b[0] >> 9 for a, b in zip(tiles, tiles[1:], strict=False))


@settings(max_examples=30)
@given(seed=st.integers(0, 999), corner=st.sampled_from([0, 2**21 - 128]), stride=st.sampled_from([2, 8, 16]))
def test_a_halo_is_the_cells_that_touch_a_tile(seed, corner, stride):
    keys = np.unique(to_keys(np.random.default_rng(seed).integers(128, size=(900, 3)) + corner))
    tile_keys, cells = split_keys(keys, 400)[seed % 2], to_voxels(keys) // max(8, stride)
    touching = np.abs(cells[:, None] - cells[np.isin(keys, tile_keys)]).max(axis=2).min(axis=1) <= 1
    padded = add_halo(tile_keys, keys, stride)
    assert np.array_equal(padded, keys[touching])
    assert np.array_equal(remove_halo(DecodedTile(padded), compute_cell_span(tile_keys, stride)).keys, tile_keys)


@given(seed=st.integers(0, 999), side=st.integers(1, 50), max_count=st.integers(5, 400))
def test_rows_are_split_however_many_are_equal(seed, side, max_count):
    points = np.random.default_rng(seed).integers(side, size=(300, 3)).astype(float)
    groups = split_rows(points, np.arange(300), max_count)
    assert sorted(np.concatenate(groups)) == list(range(300))
    assert all(0 < len(group) <= max_count for group in groups)


@given(seed=st.integers(0, 999), max_error=st.floats(0.9, 12))
def test_a_patch_brings_any_reconstruction_within_the_limit(measure_errors, seed, max_error):
    random = np.random.default_rng(seed)
    points, keys = random.uniform(0, 40, (300, 3)), np.unique(to_keys(random.integers(60, size=(200, 3))))
    decoded = DecodedTile(keys, random.uniform(-0.5, 0.5, (len(keys), 3)))
    patched = apply_patch(decoded, build_patch(decoded, points, VoxelTransform(UNIT_GRID), max_error), len(points))
    assert measure_errors(points, to_voxels(patched.keys) + patched.offsets)[0] <= max_error


@pytest.mark.parametrize("shift", [0, 0.123])
def test_tiled_lossless_files_are_exact(small_tiles, voxels, sort_rows, shift):
    cloud = PointCloud(voxels + shift, voxels.astype(np.uint8), {"row": np.arange(len(voxels))})
    data = encode(cloud, lossless=True)
    decoded = decode(data)
    assert inspect(data).tiles > 2
    assert sort_rows(decoded.points, decoded.colours, decoded.properties["row"]) == sort_rows(
        cloud.points, cloud.colours, cloud.properties["row"]
    )


def test_tiles_leave_no_seams(voxels, measure_errors, small_tiles):
    data = encode(voxels, alpha=2)
    points = decode(data).points
    assert inspect(data).tiles > 2
    assert len(np.unique(points, axis=0)) == len(points)
    assert measure_errors(voxels, points)[0] <= inspect(data).error_bound
    tiles = [to_voxels(keys) for keys in split_keys(np.sort(to_keys(voxels)), plan.TILE_VOXELS)]
    at_border, inside = [], []
    for index, tile in enumerate(tiles):
        touches = cKDTree(np.vstack(tiles[:index] + tiles[index + 1 :])).query(tile)[0] < 2
        squared_errors = cKDTree(points).query(tile)[0] ** 2
        at_border.extend(squared_errors[touches])
        inside.extend(squared_errors[~touches])
    assert np.mean(at_border) < 1.3 * np.mean(inside)


@pytest.mark.parametrize("settings", [{}, {"bits": 24}])
def test_a_surveys_sparse_levels_are_lossless(monkeypatch, scan, sort_rows, settings):
    cloud = PointCloud(scan.round(4), properties={"row": np.arange(len(scan))})
    untiled = encode(cloud, **settings)
    monkeypatch.setattr(exact_tiles, "TILE_POINTS", 3000)
    monkeypatch.setattr(exact_tiles, "LARGE_TILE", 1000)
    tiled = encode(cloud, **settings)
    assert [bool(tile.sparse_levels) for tile in unpack_contents(tiled).tiles] == [True] * 3
    before, after = decode(untiled), decode(tiled)
    assert sort_rows(after.points, after.properties["row"]) == sort_rows(before.points, before.properties["row"])
    assert len(tiled) < 1.05 * len(untiled)
