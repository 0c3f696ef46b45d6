from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from viewpcgc.codec import PointCloud, decode, encode, inspect
from viewpcgc.codec.container.layout import unpack_contents
from viewpcgc.codec.encoder.geometry import exact_tiles
from viewpcgc.codec.entropy.binary import start_decoding
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.exact.number_formats import NumberFormat, NumberKind
from viewpcgc.codec.exact.predictive import decode_predictive, encode_predictive
from viewpcgc.codec.properties import table

FORMATS, FIRSTS, SHIFTS = (
    [NumberFormat(NumberKind.SCALED, scale=0.5, offset=3.0)] * 3,
    np.array([-7, 0, 9]),
    np.full(3, 11),
)


def flight():
    """A zigzag scanner whose beam leans, over trees that give several returns."""
    random = np.random.default_rng(0)
    pulse = np.arange(5000).repeat(random.choice([1, 2, 3], 5000, p=[0.8, 0.15, 0.05]))
    height = np.where(np.diff(pulse, append=-1) == 0, random.uniform(0, 20, len(pulse)), 0)
    across, along = 0.9 * abs(pulse % 500 - 250), pulse / 300
    points = np.stack([0.6 * across + 0.8 * along, 0.8 * across - 0.6 * along, np.sin(across / 20)], axis=1)
    points += height[:, None] * (0.09, 0.12, 1) + random.normal(0, 0.01, points.shape)
    las = {"scales": [0.01] * 3, "offsets": [0.0] * 3}
    return PointCloud(np.rint(points * 100 + 500) * 0.01, None, {"row": np.arange(len(pulse))}, {"las": las})


@settings(max_examples=40)
@given(
    arrays(np.int64, st.tuples(st.integers(1, 80), st.just(3)), elements=st.integers(0, 2**32 - 1) | st.integers(0, 9))
)
def test_any_codes_come_back(codes):
    points, keys, fired = decode_predictive(
        start_decoding(encode_predictive(codes.copy(), FORMATS, FIRSTS, SHIFTS)), len(codes)
    )
    assert points[fired].tolist() == ((codes + FIRSTS) * 0.5 + 3).tolist()
    assert (np.diff(keys) >= 0).all()


def test_a_corrupt_stream_is_refused_or_gives_finite_points():
    data, decoded = encode_predictive(np.arange(600).reshape(-1, 3) ** 2, FORMATS, FIRSTS, SHIFTS), []
    for offset in range(len(data)):
        with suppress(CorruptFileError):
            coder = start_decoding(data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :])
            decoded.append(decode_predictive(coder, 200)[0])
    assert 0 < len(decoded) < len(data) / 10
    assert np.isfinite(decoded).all()


def test_a_scale_that_overflows_is_refused():
    formats = [NumberFormat(NumberKind.SCALED, scale=1e308)] * 3
    with pytest.raises(CorruptFileError, match=r"1e\+308.*not finite"):
        decode_predictive(start_decoding(encode_predictive(np.full((1, 3), 50), formats, FIRSTS, SHIFTS)), 1)


@pytest.mark.parametrize("limit", [None, 0.04])
def test_a_survey_in_its_scanners_order_is_smaller_and_keeps_its_rows(limit):
    cloud = flight()
    data = encode(cloud, max_error=limit)
    back = decode(data)
    assert np.linalg.norm(cloud.points[back.properties["row"]] - back.points, axis=1).max() <= (limit or 0)
    assert len(back) == len(cloud)

    cloud.points = np.random.default_rng(1).permutation(cloud.points)
    assert inspect(data).geometry_bpp < 0.9 * inspect(encode(cloud, max_error=limit)).geometry_bpp


def test_times_cost_no_order_beside_pulses(monkeypatch):
    cloud = flight()
    cloud.properties["gps_time"] = 5000 + cloud.properties["row"] / 1024
    monkeypatch.delattr(table, "decode_scan_order")
    data = encode(cloud)
    back = decode(data)
    assert np.array_equal(back.properties["gps_time"], cloud.properties["gps_time"][back.properties["row"]])
    assert np.array_equal(back.points, cloud.points[back.properties["row"]])
    assert len(data) < len(encode(cloud, keep=[], lossless=True)) + 300


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_tile_follows_its_neighbour_to_pulses_only_if_it_is_alike(shuffled, monkeypatch):
    cloud = flight()
    second = np.random.default_rng(2).permutation(cloud.points) if shuffled else cloud.points
    points = np.rint(np.vstack([cloud.points, second + (900, 0, 0)]) * 100) * 0.01
    monkeypatch.setattr(exact_tiles, "TILE_POINTS", 8000)
    data = encode(PointCloud(points, metadata=cloud.metadata), lossless=True)
    assert [bool(tile.predictive) for tile in unpack_contents(data).tiles] == [True, not shuffled]
    assert sorted(decode(data).points.tolist()) == sorted(points.tolist())


def test_the_octree_is_not_coded_where_pulses_are_sure_to_win(monkeypatch):
    cloud = flight()
    data = encode(cloud)
    monkeypatch.delattr(exact_tiles.ExactTileEncoder, "_encode_octree_tile")
    assert encode(cloud) == data
