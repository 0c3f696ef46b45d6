import subprocess
import sys

import numpy as np
import pytest

from viewpcgc.codec import Camera, PointCloud, Settings, compress, decode, encode, inspect
from viewpcgc.codec.errors import CloudError, SettingsError


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"alpha": 0.4}, "from 0.5 to 10"),
        ({"alpha": float("nan")}, "from 0.5 to 10"),
        ({"alpha": 1, "lossless": True}, "alpha and lossless"),
        ({"bpp": 1, "psnr": 60}, "bpp and psnr"),
        ({"bits": 8, "voxel_size": 1}, "voxel size and bits"),
        ({"size": 5000, "bpp": 1}, "bpp and size"),
        ({"size": 0}, "above 0"),
        ({"size": 10.5}, "whole"),
        ({"max_error": "2 furlongs"}, "not a unit"),
        ({"max_error": "-2cm"}, "above 0"),
        ({"units": "cubit"}, "not a unit"),
        ({"keep": [3]}, "names"),
        ({"keep": ["colour"], "geometry_only": True}, "geometry only and keep"),
        ({"keep": ["intensity"], "colour_quality": 0}, "needs colour"),
        ({"favour_view": True, "geometry_only": True}, "geometry only and favour view"),
        ({"favour_view": True, "lossless": True}, "needs a colour quality"),
        ({"bits": 8.5}, "whole"),
        ({"voxel_size": 0}, "above 0"),
        ({"max_error": float("inf")}, "finite"),
        ({"colour_quality": 101}, "from 0 to 100"),
        ({"engine": "other"}, "builtin or minkowski"),
        ({"camera": Camera(direction=(0, 0, 0))}, "camera"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, cause):
    with pytest.raises(SettingsError, match=cause):
        Settings(**settings)


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (np.empty((0, 3)), "empty"),
        (np.full((2, 3), np.nan), "none of its points is finite"),
        (np.zeros((5, 2)), "N×3"),
        ([["a", "b", "c"]], "N×3"),
        ([[1, 2, 3], [1]], "N×3"),
        (np.array([[2**53 + 1, 0, 0]]), "float64"),
        (np.broadcast_to(0.0, (10**9, 3)), "limit"),
        (PointCloud(np.zeros((2, 3)), np.zeros((2, 3))), "uint8"),
        (PointCloud(np.zeros((2, 3)), properties={"class": np.zeros(3)}), "class"),
        (PointCloud(np.zeros((2, 3)), metadata={"when": object()}), "JSON"),
    ],
)
def test_bad_clouds_are_refused_by_cause(points, cause):
    with pytest.raises(CloudError, match=cause):
        encode(points)


def test_non_finite_points_are_dropped_and_counted():
    decoded = decode(encode([[1, 2, 3], [np.nan, 0, 0], [0, np.inf, 0]]))
    assert decoded.points.tolist() == [[1, 2, 3]]
    assert decoded.left_out == ["2 points with non-finite coordinates"]


def test_the_file_depends_on_the_points_alone_and_they_stay_unchanged(voxels):
    points = voxels.copy()
    data = encode(points)
    assert np.array_equal(points, voxels)
    assert data == encode(points[::-1].astype(np.int16)) == encode(np.asfortranarray(points, np.float32))


def test_the_preview_is_what_the_file_decodes_to(voxels):
    file = compress(PointCloud(voxels, voxels.astype(np.uint8)))
    decoded = decode(file.data)
    assert file.info == inspect(file.data)
    assert np.array_equal(decoded.points, file.decoded.points)
    assert decoded.points.dtype == np.float64
    assert np.array_equal(decoded.colours, file.decoded.colours)
    assert np.array_equal(decoded.view, file.decoded_view)
    assert file.captured_view.shape == decoded.view.shape == (256, 256)
    assert file.info.section_bytes["view"] > 0
    assert file.info.geometry_bpp < file.info.bpp


def test_the_view_can_be_left_out(voxels):
    data = encode(voxels, view=False)
    assert inspect(data).section_bytes["view"] == 0
    assert decode(data).view is None


def test_a_voxelised_clouds_overhead_is_small(voxels):
    data = encode(PointCloud(voxels, voxels.astype(np.uint8)), geometry_only=True)
    assert inspect(data).section_bytes["header"] <= 30


def test_progress_rises_to_one_and_can_cancel(scan):
    def cancel(fraction):
        raise InterruptedError

    encoding, decoding = [], []
    decode(encode(scan, progress=encoding.append), progress=decoding.append)
    for fractions in (encoding, decoding):
        assert len(fractions) > 1
        assert fractions == sorted(fractions)
        assert fractions[0] >= 0
        assert fractions[-1] == 1
    with pytest.raises(InterruptedError):
        encode(scan, progress=cancel)


def test_inspecting_a_file_or_refusing_one_imports_no_numeric_backend(voxels):
    script = """
import sys
from viewpcgc.codec import Settings, decode, inspect
data = sys.stdin.buffer.read()
inspect(data)
try:
    decode(data[:-1])
except ValueError:
    print(sorted({"torch", "numba", "scipy"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], input=encode(voxels), capture_output=True, check=True)
    assert result.stdout.strip() == b"[]"
