from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.camera import Camera
from viewpcgc.codec.encoder.geometry.high_effort import optimise_latents
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.geometry import features, output_count
from viewpcgc.codec.geometry.tile import decode_tile, encode_tile
from viewpcgc.codec.metrics import compare
from viewpcgc.codec.models.profiles import GEOMETRY_PROFILES
from viewpcgc.codec.rate import STRIDES, RatePoint
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

clouds = st.builds(
    lambda seed, count, side: np.unique(to_keys(np.random.default_rng(seed).integers(side, size=(count, 3)))),
    st.integers(0, 999), st.integers(1, 600), st.sampled_from([1, 2, 5, 9, 30, 300]),
)  # fmt: skip
rates = st.builds(RatePoint, st.sampled_from(STRIDES), st.integers(0, 255))


def psnr(keys, tile):
    return compare(to_voxels(keys) * 1.0, to_voxels(tile.decoded.keys) * 1.0, d2=False).d1_psnr


def size(tile):
    return sum(map(len, vars(tile.streams).values()))


@given(keys=clouds)
@settings(max_examples=20)
def test_lossless_gives_the_same_voxels(model, keys):
    assert np.array_equal(decode_tile(model, encode_tile(model, keys, None).streams, None, len(keys)).keys, keys)


@given(keys=clouds, rate=rates, camera=st.sampled_from([None, Camera(), Camera((1, -2, 0.5))]))
@settings(max_examples=30)
def test_lossy_keeps_its_promises(model, keys, rate, camera):
    tile = encode_tile(model, keys, rate, camera=camera, offsets="surface")
    decoded = decode_tile(model, tile.streams, rate, len(keys), offsets="surface")
    for name in ("keys", "offsets", "view"):
        assert np.array_equal(getattr(decoded, name), getattr(tile.decoded, name))
    assert (np.diff(decoded.keys) > 0).all()
    assert np.array_equal(np.unique(decoded.keys // rate.stride**3), np.unique(keys // rate.stride**3))
    assert 0.8 * len(keys) <= len(decoded.keys) <= 1.25 * len(keys)
    assert np.abs(decoded.offsets).max() < 0.5


def test_size_and_quality_rise_with_alpha(model, blob):
    tiles = [encode_tile(model, blob, GEOMETRY_PROFILES[0].get_rate(alpha)) for alpha in (0.5, 1, 2, 3.5, 6, 10)]
    assert (np.diff([size(tile) for tile in tiles]) > 0).all()
    assert (np.diff([psnr(blob, tile) for tile in tiles]) > 0).all()
    assert size(tiles[-1]) < size(encode_tile(model, blob, None)) < 0.7 * len(blob) / 8


def test_a_different_decoded_view_gives_different_points(model, blob, monkeypatch):
    rate = GEOMETRY_PROFILES[0].get_rate(3)
    tile = encode_tile(model, blob, rate)
    assert tile.decoded.view.shape == tile.captured_view.shape == (256, 256)
    network, synthesise = model.get_lossy_network(8), model.get_lossy_network(8).synthesise

    def with_a_nearer_view(conditions, *rest):
        """The same latents and counts, so that only the view's guidance differs."""
        depths = conditions.view.reference
        view = replace(conditions.view, reference=np.where(depths < depths.max(), depths - 600, depths))
        return synthesise(replace(conditions, view=view, base_view=view.sample(conditions.side_info.base, 8)), *rest)

    monkeypatch.setattr(network, "synthesise", with_a_nearer_view)
    assert not np.array_equal(decode_tile(model, tile.streams, rate, len(blob)).keys, tile.decoded.keys)


def test_the_views_latents_bring_it_closer_to_the_captured_one(model, monkeypatch):
    """The relief is lower than a base voxel, so only the latents can carry it."""
    x, y = np.indices((160, 160)).reshape(2, -1)
    sheet = np.sort(to_keys(np.stack([x, y, np.rint(12 + 3 * np.sin(x / 9) * np.cos(y / 11) + 8 * (x > 150))], 1)))

    def depth_error():
        tile = encode_tile(model, sheet, RatePoint(8, 255))
        captured, decoded = tile.captured_view.astype(int), tile.decoded.view.astype(int)
        both = (captured > 0) & (decoded > 0)
        assert both.sum() > 0.85 * ((captured > 0) | (decoded > 0)).sum()
        return np.mean((captured - decoded)[both] ** 2)

    coded = depth_error()
    monkeypatch.setattr(features, "_VIEW_DEAD_ZONE", 1000)  # Every symbol becomes zero.
    assert coded < 0.6 * depth_error()


@pytest.mark.parametrize("alpha", [0.6, 2, 10])
def test_the_chosen_output_count_beats_its_rivals(model, blob, monkeypatch, alpha):
    rate, best_choice = GEOMETRY_PROFILES[0].get_rate(alpha), output_count.choose_output_count
    chosen = psnr(blob, encode_tile(model, blob, rate))
    for choice in np.linspace(0, output_count.CHOICES - 1, 9).astype(int).tolist():

        def forced(goal, level, ranking, count, choice=choice):
            return choice if count == len(blob) else best_choice(goal, level, ranking, count)

        monkeypatch.setattr(output_count, "choose_output_count", forced)
        assert psnr(blob, encode_tile(model, blob, rate)) < chosen + 0.03


def test_a_tile_too_scattered_to_measure_keeps_its_count(model, blob, monkeypatch):
    monkeypatch.setattr(output_count, "_MAX_CELLS", 1000)
    assert len(encode_tile(model, blob, GEOMETRY_PROFILES[0].get_rate(1)).decoded.keys) == pytest.approx(
        len(blob), rel=3e-4
    )


def test_high_effort_lies_above_the_default_curve(model, blob):
    keys = blob[: len(blob) // 4]
    curve = [encode_tile(model, keys, RatePoint(8, quality)) for quality in (100, 180, 255)]
    tile = encode_tile(model, keys, RatePoint(8, 180), optimise=optimise_latents)
    assert np.array_equal(decode_tile(model, tile.streams, RatePoint(8, 180), len(keys)).keys, tile.decoded.keys)
    assert psnr(keys, tile) > np.interp(size(tile), [size(t) for t in curve], [psnr(keys, t) for t in curve])


@pytest.mark.parametrize("stride", STRIDES)
def test_random_streams_are_refused_or_decode_within_the_count(model, blob, stride):
    keys, rate, rng = blob[:1500], RatePoint(stride, 128), np.random.default_rng(stride)
    streams, voxel_counts = encode_tile(model, keys, rate).streams, []
    for name in ("coordinates", "features", "view") * 3:
        corrupt_streams = replace(streams, **{name: rng.bytes(4 * rng.integers(1, 40))})
        with suppress(CorruptFileError):
            voxel_counts.append(len(decode_tile(model, corrupt_streams, rate, len(keys)).keys))
    assert voxel_counts, "every stream was refused, so the bound on the count was never tested"
    assert max(voxel_counts) <= 1.25 * len(keys)
