import numpy as np
import pytest

from viewpcgc.codec import PointCloud, Settings, compress, decode, encode, inspect
from viewpcgc.codec.cloud import NORMAL_NAMES
from viewpcgc.codec.errors import SettingsError
from viewpcgc.codec.files import read_cloud, write_cloud

RADIUS = 24


def create_sphere(dtype=np.float32, length=1):
    offsets = np.indices((2 * RADIUS + 3,) * 3).reshape(3, -1).T - RADIUS - 1
    points = offsets[np.abs(np.linalg.norm(offsets, axis=1) - RADIUS) < 0.5]
    normals = length * points / np.linalg.norm(points, axis=1, keepdims=True)
    return PointCloud(points.astype(float), properties=dict(zip(NORMAL_NAMES, normals.astype(dtype).T)))


def measure_max_angle(source, decoded):
    """To the normal of the nearest source point, or of the best one among ties."""
    sample = slice(None, None, 7)
    distances = np.linalg.norm(decoded.points[sample, None] - source.points, axis=2)
    cosines = decoded.normals[sample].astype(float) @ source.normals.T
    cosines[distances > distances.min(axis=1, keepdims=True) + 1e-9] = -1
    return np.degrees(np.arccos(cosines.max(axis=1).clip(-1, 1))).max()


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [({}, 10), ({"alpha": 9, "normal_error": 2}, 2), ({"max_error": 1, "normal_error": 0.5}, 0.5)],
    ids=str,
)
def test_a_lossy_file_keeps_normals_within_the_stated_angle(settings, expected_error):
    source = create_sphere()
    decoded = decode(data := encode(source, **settings))
    assert inspect(data).normal_error == expected_error
    assert decoded.left_out == []
    assert measure_max_angle(source, decoded) <= expected_error


def test_normals_that_follow_the_surface_cost_little():
    assert inspect(encode(source := create_sphere(), alpha=6)).section_bytes["properties"] < 0.02 * len(source)


@pytest.mark.parametrize("settings", [{"lossless": True}, {"max_error": 1}, {"keep": ["normals"]}], ids=str)
def test_these_settings_keep_normals_exactly(settings):
    source = create_sphere()
    decoded = decode(data := encode(source, **settings))
    assert inspect(data).normal_error is None
    assert {row.tobytes() for row in decoded.normals} <= {row.tobytes() for row in source.normals}


def test_integer_normals_stay_exact():
    source = create_sphere(np.int8, 127)
    assert {*map(tuple, decode(encode(source, alpha=6)).normals)} <= {*map(tuple, source.normals)}


def test_a_file_with_lossy_normals_is_not_called_lossless():
    assert not inspect(encode(create_sphere(), lossless=True, normal_error=5)).lossless


@pytest.mark.parametrize("settings", [{"geometry_only": True}, {"keep": ["colour"]}], ids=str)
def test_normals_that_are_left_out_are_named(settings):
    decoded = decode(encode(create_sphere(), **settings))
    assert (decoded.normals, decoded.left_out) == (None, ["normals (nx, ny, nz)"])


def test_a_size_target_includes_the_normals():
    result = compress(source := create_sphere(), Settings(size=200))
    assert result.info.size <= 200
    assert measure_max_angle(source, decode(result.data)) <= result.info.normal_error


def test_the_angle_contradicts_geometry_only():
    with pytest.raises(SettingsError, match="normal error"):
        Settings(geometry_only=True, normal_error=5)


def test_the_command_line_states_the_angle_and_writes_normals(cli, tmp_path):
    write_cloud(tmp_path / "sphere.ply", create_sphere())
    assert "within 5°" in cli("encode", tmp_path / "sphere.ply", "--normal-error", 5)[1]
    cli("decode", tmp_path / "sphere.vpc")
    assert read_cloud(tmp_path / "sphere_decoded.ply").normals is not None
