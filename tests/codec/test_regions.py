import io

import numpy as np
import pytest

from viewpcgc.codec import PointCloud, decode, encode, inspect
from viewpcgc.codec.encoder import plan
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import read_cloud

CORNER = (-1, -1, -np.inf, 4, 4, np.inf)
MODES = {
    "lossless": {"lossless": True},
    "max_error": {"max_error": 0.1},
    "learned": {"alpha": 3},
    "favoured_view": {"alpha": 3, "favour_view": True},
}


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


@pytest.fixture(scope="module")
def files():
    """A coloured terrain in several tiles, in each mode."""
    rng = np.random.default_rng(0)
    plan_view = rng.uniform(0, 40, (8000, 2))
    points = np.column_stack([plan_view, np.sin(plan_view / 5).sum(axis=1)]).round(2)
    cloud = PointCloud(points, (points * 6).astype(int).astype(np.uint8), {"row": np.arange(len(points))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "TILE_VOXELS", 1100)
        return {name: encode(cloud, **options) for name, options in MODES.items()}


def assert_is_crop(region, whole, bbox):
    inside = ((whole.points >= bbox[:3]) & (whole.points <= bbox[3:])).all(axis=1)
    assert np.array_equal(region.points, whole.points[inside])
    assert np.array_equal(region.colours, whole.colours[inside])
    assert np.array_equal(region.properties["row"], whole.properties["row"][inside])


@pytest.mark.parametrize("mode", MODES)
def test_a_region_is_the_crop_of_the_whole(files, mode):
    region = decode(files[mode], bbox=CORNER)
    assert len(region) > 20
    assert_is_crop(region, decode(files[mode]), CORNER)


def test_points_on_the_faces_are_inside(files):
    whole = decode(files["lossless"])
    corners = np.sort(whole.points[[100, 1500]], axis=0)
    assert_is_crop(decode(files["lossless"], bbox=corners), whole, corners.ravel())


@pytest.mark.parametrize("mode", ["lossless", "max_error", "learned"])
def test_only_the_touched_tiles_are_read(files, mode):
    decode(file := CountingFile(files[mode]), bbox=CORNER)
    assert inspect(files[mode]).tiles > 4
    assert file.bytes_read < 0.35 * len(files[mode])


def test_a_box_outside_the_cloud_gives_empty_columns(files):
    region = decode(files["lossless"], bbox=(90, 90, 90, 99, 99, 99))
    assert (region.points.shape, region.colours.shape, region.properties["row"].shape) == ((0, 3), (0, 3), (0,))


def test_a_file_without_a_tile_index_is_cropped():
    data = encode(np.arange(30).reshape(10, 3), lossless=True)
    assert decode(data, bbox=(0, 0, 0, 5, 5, 5)).points.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("bbox", "message"),
    [((1, 2, 3, 4), r"\(1, 2, 3, 4\)"), ("abc", "'abc'"), ((0, 5, 0, 1, 1, 1), "y0 = 5"), ((np.nan,) * 6, "x0 = nan")],
)
def test_an_invalid_box_is_refused(files, bbox, message):
    with pytest.raises(SettingsError, match=message):
        decode(files["lossless"], bbox=bbox)


def test_the_command_writes_the_region(files, cli, tmp_path):
    (path := tmp_path / "terrain.vpc").write_bytes(files["lossless"])
    assert cli("decode", path, "--bbox", -1, -1, -9, 4, 4, 9, "-o", tmp_path / "corner.ply")[0] == 0
    assert_is_crop(read_cloud(tmp_path / "corner.ply"), decode(path), CORNER)


def test_the_command_writes_nothing_for_an_empty_region(files, cli, tmp_path):
    (path := tmp_path / "terrain.vpc").write_bytes(files["lossless"])
    assert "no point lies inside" in cli("decode", path, "--bbox", 90, 90, 90, 99, 99, 99)[2]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("options", "is_tiled"), [({"max_error": 0.1}, True), ({"alpha": 3}, False)])
def test_a_large_survey_has_smaller_tiles_under_an_error_limit(monkeypatch, options, is_tiled):
    monkeypatch.setattr(plan, "LARGE_SURVEY_POINTS", 1000)
    monkeypatch.setattr(plan, "SURVEY_TILE_VOXELS", 500)
    points = np.random.default_rng(1).uniform(0, 20, (1500, 3)) * (1, 1, 0.01)
    assert (inspect(encode(points, **options)).tiles > 1) == is_tiled
