"""How a whole file's bytes go to geometry and colour: by α, under a size limit, and for one view."""

import re
from dataclasses import replace

import numpy as np
import pytest

from viewpcgc.codec import Camera, PointCloud, Settings, compress, decode, encode, inspect
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.metrics import luma_psnr, view_psnr


def make_textured_cloud(points, contrast=60):
    positions = (points - points.min(axis=0)) / np.ptp(points, axis=0).max()
    waves = np.random.default_rng(3).normal(0, 28, (3, 12))
    shades = np.sin(positions @ waves).reshape(-1, 3, 4).sum(axis=2) / 2
    return PointCloud(points, (128 + contrast * (shades / 3 + shades[:, :1] / 2)).clip(0, 255).astype(np.uint8))


@pytest.fixture(scope="module")
def cloud(voxels):
    return make_textured_cloud(voxels)


def test_size_and_quality_rise_with_alpha(cloud):
    files = [compress(cloud, Settings(alpha=alpha)) for alpha in (0.5, 1, 2, 4, 7, 10)]
    assert (np.diff([len(file.data) for file in files]) > 0).all()
    assert (np.diff([view_psnr(cloud, file.decoded) for file in files]) > 0).all()


def test_a_smoother_texture_gets_a_finer_step(cloud, voxels):
    detailed, smooth = (
        inspect(encode(source, alpha=2)).colour_quality for source in (cloud, make_textured_cloud(voxels, 12))
    )
    assert smooth > detailed + 10


def test_colour_raises_the_default_alpha_and_geometry_alone_keeps_its_own(cloud):
    assert encode(cloud) == encode(cloud, alpha=8.5)
    geometry_only_info = inspect(encode(cloud, geometry_only=True))
    assert geometry_only_info.alpha == 3


@pytest.mark.parametrize(
    ("source", "size", "settings"),
    [
        ("cloud", 700, {}),
        ("cloud", 5000, {}),
        ("cloud", 5000, {"favour_view": True}),
        ("cloud", 400, {"geometry_only": True}),
        ("scan", 1500, {}),
        ("scan", 9000, {}),
        ("scan", 6000, {"colour_quality": 40}),
    ],
)
def test_a_size_limit_is_met_from_below(cloud, scan, source, size, settings):
    data = encode(cloud if source == "cloud" else make_textured_cloud(scan), size=size, **settings)
    assert 0.97 * size <= len(data) <= size


def test_a_size_limit_is_filled_where_the_texture_costs_almost_nothing(voxels):
    two_tone = PointCloud(voxels, np.where(voxels[:, 1:2] > 31, (220, 30, 30), (30, 30, 220)).astype(np.uint8))
    size = len(encode(voxels, lossless=True)) - 10
    assert 0.95 * size <= len(encode(two_tone, size=size)) <= size


def test_a_bitrate_allocates_bytes_as_a_size_does(cloud):
    by_rate, by_size = (inspect(encode(cloud, **target)) for target in ({"bpp": 1}, {"size": len(cloud) // 8}))
    assert by_rate.bpp == pytest.approx(1, rel=0.03)
    assert by_rate.geometry_bpp == pytest.approx(by_size.geometry_bpp, rel=0.2)
    assert 0.08 < by_rate.geometry_bpp < 0.35


def test_too_low_a_size_limit_names_one_that_works(cloud):
    with pytest.raises(SettingsError, match="50 bytes are too few") as error:
        encode(cloud, size=50)
    smallest = int(re.search(r"is ([\d,]+) bytes", str(error.value))[1].replace(",", ""))
    assert len(encode(cloud, size=smallest)) <= smallest
    with pytest.raises(SettingsError):
        encode(cloud, size=smallest * 9 // 10)


def test_a_size_limit_with_budget_for_everything_is_lossless(cloud, sort_rows):
    decoded = decode(encode(cloud, size=10**6))
    assert sort_rows(decoded.points, decoded.colours) == sort_rows(cloud.points, cloud.colours)


@pytest.mark.parametrize(("direction", "visible_side"), [((0, 0, -1), (2, -1)), ((3, 0, 0), (0, 1))])
def test_a_favoured_view_keeps_its_quality_in_a_smaller_file(cloud, direction, visible_side):
    settings = Settings(colour_quality=55, camera=Camera(direction))
    uniform, favoured = compress(cloud, settings), compress(cloud, replace(settings, favour_view=True))
    decoded, hidden_side = decode(favoured.data), (visible_side[0], -visible_side[1])
    assert np.array_equal(decoded.colours, favoured.decoded.colours)
    assert len(favoured.data) < 0.85 * len(uniform.data)
    assert view_psnr(cloud, decoded, visible_side) > view_psnr(cloud, uniform.decoded, visible_side) - 0.3
    assert view_psnr(cloud, decoded, hidden_side) < view_psnr(cloud, uniform.decoded, hidden_side) - 2


def test_a_new_colour_quality_reuses_the_geometry_only_where_the_file_is_the_same(cloud):
    file, finer = compress(cloud, Settings(alpha=2)), Settings(alpha=2, colour_quality=70, favour_view=True)
    recoloured = file.recoloured(finer)
    assert recoloured.data == compress(cloud, finer).data
    assert luma_psnr(cloud, recoloured.decoded) > luma_psnr(cloud, file.decoded)
    assert recoloured.recoloured(Settings(alpha=2)).data == file.data
    assert file.recoloured(Settings(alpha=3)) is None
    assert compress(cloud, Settings(size=3000)).recoloured(Settings(size=3000, colour_quality=20)) is None
