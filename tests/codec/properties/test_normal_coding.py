import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.properties.normals.stream import LENGTH_TOLERANCE, decode_normals, encode_normals
from viewpcgc.codec.sparse.morton import SIDE, to_keys


def create_sphere(radius=24):
    voxels = np.indices((2 * radius + 3,) * 3).reshape(3, -1).T
    voxels = voxels[np.abs(np.linalg.norm(voxels - radius - 1, axis=1) - radius) < 0.5]
    offsets = voxels - radius - 1
    return voxels, (offsets / np.linalg.norm(offsets, axis=1, keepdims=True)).astype(np.float32)


def measure_angles(first, second):
    first, second = first.astype(float), second.astype(float)
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second), axis=1), (first * second).sum(axis=1)))


def round_trip(normals, voxels, max_angle):
    keys = to_keys(voxels)
    return decode_normals(encode_normals(normals, keys, max_angle), keys, max_angle)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    count=st.integers(1, 600),
    side=st.sampled_from([1, 2, 12, 1000, SIDE]),
    max_angle=st.floats(0.1, 45),
    dtype=st.sampled_from([np.float32, np.float64]),
    spread=st.sampled_from([0, 0.01, 3]),
)
def test_any_normals_keep_their_angle_length_and_type(seed, count, side, max_angle, dtype, spread):
    rng = np.random.default_rng(seed)
    normals = (rng.normal(size=(count, 3)) * np.exp(spread * rng.normal(size=(count, 1)))).astype(dtype)
    decoded = round_trip(normals, SIDE - 1 - rng.integers(side, size=(count, 3)), max_angle)
    assert decoded.dtype == dtype
    assert measure_angles(normals, decoded).max() <= max_angle
    assert np.linalg.norm(decoded, axis=1) == pytest.approx(np.linalg.norm(normals, axis=1), rel=LENGTH_TOLERANCE)


@pytest.mark.parametrize("row_step", [1, 7])
@pytest.mark.parametrize("value", [(0, -0.0, 0), (np.nan, 1, 0), (np.inf, 0, -np.inf), (1e-40, 0, 0), (3e38, 3e38, 0)])
def test_irregular_normals_are_exact(value, row_step):
    voxels, normals = create_sphere(6)
    normals[::row_step] = value
    assert round_trip(normals, voxels, 10)[::row_step].tobytes() == normals[::row_step].tobytes()


def test_unit_normals_stay_unit():
    voxels, normals = create_sphere(6)
    assert np.linalg.norm(round_trip(normals.round(3), voxels, 10), axis=1) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(("flipped_fraction", "max_bits_per_point"), [(0, 0.1), (1, 0.1), (0.5, 1.2)])
def test_the_surface_predicts_normals_of_any_orientation(flipped_fraction, max_bits_per_point):
    voxels, normals = create_sphere()
    normals[np.random.default_rng(0).random(len(normals)) < flipped_fraction] *= -1
    assert 8 * len(encode_normals(normals, to_keys(voxels), 10)) < max_bits_per_point * len(normals)


def test_a_corrupt_stream_is_refused():
    voxels, normals = create_sphere(6)
    keys = to_keys(voxels)
    data = encode_normals(normals, keys, 2)
    for corrupt in (b"", data[:-5], data + b"\0", data[:20] + bytes(byte ^ 1 for byte in data[20:])):
        with pytest.raises(CorruptFileError):
            decode_normals(corrupt, keys, 2)
