import math

import pytest

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode
from viewpcgc.codec.metrics import compare


def measure_psnr(points, data):
    return compare(points, decode(data).points, d2=False).d1_psnr


@pytest.mark.parametrize("bpp", [1, 6, 30])
def test_a_bitrate_is_reached_on_a_scan(scan, bpp):
    file = compress(PointCloud(scan), Settings(bpp=bpp))
    assert file.target_met
    assert 8 * len(file.data) / len(scan) == pytest.approx(bpp, rel=0.03)


@pytest.mark.parametrize("psnr", [35, 48, 80])
def test_a_psnr_is_reached_on_a_scan(scan, psnr):
    file = compress(PointCloud(scan), Settings(psnr=psnr))
    assert file.target_met
    assert measure_psnr(scan, file.data) == pytest.approx(psnr, abs=0.1)


@pytest.mark.parametrize("alphas", [(1, 2), (7.5, 9.5)])
def test_targets_between_two_alphas_are_reached_on_voxels(voxels, alphas):
    files = [encode(voxels, alpha=alpha) for alpha in alphas]
    size, psnr = math.sqrt(math.prod(map(len, files))), sum(measure_psnr(voxels, data) for data in files) / 2
    assert len(encode(voxels, bpp=8 * size / len(voxels))) == pytest.approx(size, rel=0.03)
    assert measure_psnr(voxels, encode(voxels, psnr=psnr)) == pytest.approx(psnr, abs=0.1)


@pytest.mark.parametrize("target", [{"bpp": 1e-4}, {"bpp": 50}, {"psnr": 5}, {"psnr": 200}])
def test_an_unreachable_target_is_reported(voxels, target):
    file = compress(PointCloud(voxels), Settings(**target))
    assert file.target_met is False
    assert "out of reach" in file.notes[0]
    assert 0.8 <= len(decode(file.data)) / len(voxels) <= 1.25
