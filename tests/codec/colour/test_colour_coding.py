import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from viewpcgc.app.anchors import get_anchor_rows
from viewpcgc.codec.colour.learned.frames import build_neighbourhoods
from viewpcgc.codec.colour.learned.levels import ColourModel
from viewpcgc.codec.colour.linear import raht
from viewpcgc.codec.colour.stream import ColourCoder, compute_colour_step
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.files import read_cloud
from viewpcgc.codec.metrics import bd_rate
from viewpcgc.codec.models.registry import open_colour_weights
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

LUMA = np.array([0.2126, 0.7152, 0.0722])
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def coder_for(keys, learned=True, importance=None):
    return ColourCoder(keys, ColourModel.from_weights(open_colour_weights()) if learned else None, importance)


def encode_colour(keys, colours, quality, learned=True):
    return coder_for(keys, learned).encode(colours, compute_colour_step(quality))


def decode_colour(keys, data):
    return coder_for(keys).decode(data)


def painted_hill(side=64):
    x, y = np.indices((side, side)).reshape(2, -1)
    keys = np.sort(to_keys(np.stack([x, y, (x * x + y * y) // (2 * side)], axis=1)))
    x, y, z = to_voxels(keys).T
    grain = (x * 7919 + y * 104729) % 13
    return keys, np.stack([3 * x + grain, 2 * y + z + grain, (x // 9 % 2) * 150 + grain], axis=1).astype(np.uint8)


def luma_psnr(a, b, peak=255):
    return 10 * np.log10(peak**2 / np.mean(((a.astype(float) - b) @ LUMA) ** 2))


@st.composite
def noisy_clouds(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, bits = draw(st.integers(1, 900)), draw(st.sampled_from([0, 1, 3, 5, 21]))
    corner = draw(st.sampled_from([0, 2**21 - 2**bits]))
    keys = np.sort(to_keys(corner + rng.integers(0, 2**bits, (count, 3))))
    dtype, top, factor = draw(
        st.sampled_from(
            [
                ("u1", 255, 1),
                ("u2", 255, 1),
                ("u2", 255, 256),
                ("u2", 255, 257),
                ("u2", 4095, 1),
                ("u2", 65535, 1),
            ]
        )
    )
    values = rng.integers(0, 2, (count, 3)) * top if draw(st.booleans()) else rng.integers(0, top + 1, (count, 3))
    values = values[:, [0, 0, 0]] if draw(st.integers(0, 4)) == 0 else values
    return keys, (values * factor).astype(dtype), top * factor


@seeded
@given(noisy_clouds())
def test_exact_colour_comes_back_exactly(cloud):
    keys, colours, _ = cloud
    decoded = decode_colour(keys, encode_colour(keys, colours, None)[0])
    assert decoded.dtype == colours.dtype
    assert np.array_equal(decoded, colours)


@seeded
@given(noisy_clouds())
def test_the_best_lossy_quality_is_close_on_any_cloud(cloud):
    keys, colours, peak = cloud
    decoded = decode_colour(keys, encode_colour(keys, colours, 100)[0])
    assert decoded.dtype == colours.dtype
    assert np.abs(decoded.astype(int) - colours).max(initial=0) <= 6 * peak / 255


@seeded
@given(noisy_clouds(), st.sampled_from([None, 40]), st.integers(2, 60))
def test_levels_coded_in_halves_decode_as_the_encoder_expects(cloud, quality, halved_from):
    keys, colours, _ = cloud
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raht, "HALVED_FROM", halved_from)
        data, expected = encode_colour(keys, colours, quality, learned=False)
        assert np.array_equal(decode_colour(keys, data), colours if quality is None else expected)


def test_size_and_fidelity_rise_with_quality():
    keys, colours = painted_hill()
    streams = [encode_colour(keys, colours, quality)[0] for quality in (0, 25, 50, 75, 100)]
    assert (np.diff([len(stream) for stream in streams]) > 0).all()
    assert (np.diff([luma_psnr(colours, decode_colour(keys, stream)) for stream in streams]) > 0).all()


@pytest.mark.parametrize("quality", [0, 50, None])
def test_grey_stays_grey_and_one_colour_stays_one(quality):
    keys, colours = painted_hill()
    assert np.ptp(encode_colour(keys, colours[:, [0, 0, 0]], quality)[1], axis=1).max() == 0
    data, decoded = encode_colour(keys, np.full_like(colours, (200, 30, 90)), quality)
    assert len(data) < (40 if quality is not None else 400)
    assert (decoded == (200, 30, 90)).all()


def test_one_odd_point_in_a_plain_is_coded():
    keys, colours = painted_hill()
    colours[:], colours[1234] = 40, 240
    assert abs(int(encode_colour(keys, colours, 40)[1][1234, 1]) - 240) < 25


def test_the_networks_beat_the_linear_coder():
    keys = painted_hill(128)[0]
    picture = gaussian_filter(np.random.default_rng(0).normal(size=(128, 128, 3)), (2, 2, 1))
    colours = (128 + 90 * np.tanh(picture / picture.std()))[*to_voxels(keys).T[:2]].astype(np.uint8)
    coded = [[encode_colour(keys, colours, quality, learned) for quality in (20, 50)] for learned in (False, True)]
    assert bd_rate(*([(len(data), luma_psnr(colours, back)) for data, back in each] for each in coded)) < -0.15


def test_points_that_count_for_less_are_coded_more_coarsely():
    keys, colours = painted_hill()
    counts = np.arange(len(keys)) < len(keys) // 2
    coder = coder_for(keys, importance=np.where(counts, 256, 8))
    (data, decoded), (even_data, even) = (
        each.encode(colours, compute_colour_step(75)) for each in (coder, coder_for(keys))
    )
    assert np.array_equal(coder.decode(data), decoded)
    assert len(data) < 0.75 * len(even_data)
    assert luma_psnr(colours[counts], decoded[counts]) > luma_psnr(colours[counts], even[counts]) - 0.3


@pytest.mark.parametrize("quality", [None, 50])
def test_the_bytes_do_not_depend_on_the_threads(quality, monkeypatch):
    keys, colours = painted_hill(300)
    together = encode_colour(keys, colours, quality)[0]
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert encode_colour(keys, colours, quality)[0] == together


@pytest.mark.parametrize("factor", [1, 256, 257])
@pytest.mark.parametrize("quality", [None, 50])
def test_eight_bit_colours_in_sixteen_cost_no_more(factor, quality):
    keys, colours = painted_hill()
    wide = colours.astype(np.uint16) * np.uint16(factor)
    assert len(encode_colour(keys, wide, quality)[0]) == len(encode_colour(keys, colours, quality)[0])


def test_neighbours_match_a_plain_search():
    voxels = to_voxels(np.unique(np.random.default_rng(0).integers(0, 4096, 1500)))
    keys, rows = to_keys(voxels), {tuple(voxel): row for row, voxel in enumerate(voxels)}
    for found, voxel in zip(build_neighbourhoods(8 * keys)[0].table, voxels, strict=True):
        assert found.tolist() == [rows.get(tuple(voxel + step - 1), -1) for step in np.ndindex(3, 3, 3)]


@pytest.mark.parametrize("quality", [None, 60])
@pytest.mark.parametrize(("learned", "halved_from"), [(False, 50), (False, 10**6), (True, 10**6)])
def test_damaged_streams_are_refused(quality, learned, halved_from, monkeypatch):
    monkeypatch.setattr(raht, "HALVED_FROM", halved_from)
    keys, colours = painted_hill(32)
    data, rng = encode_colour(keys, colours, quality, learned)[0], np.random.default_rng(1)
    damaged = [data[:length] for length in (0, 2, 3, 7, len(data) // 2, len(data) - 1)] + [data + b"\0"]
    damaged += [data[:3] + filler * 4000 for filler in (b"\0", b"\xff")]
    damaged += [data[:3] + rng.bytes(size) for size in rng.integers(1, 3000, 60)]
    for stream in damaged:
        with pytest.raises(CorruptFileError):
            decode_colour(keys, stream)


def test_a_stored_stream_decodes_to_the_same_colours():
    stream = bytes.fromhex(
        "00140a40144e02e433d4a3d26dbd90d8fee91d7dfb85dcd6ae64c5a6dad0a7937d5edd2075c1fb82eaa000e9d05dc230"
        "8dbfc6fe2df52179c04b4650b668d9f4047e17cd3852571e2f24de2b6cc5f980981f90c8c0bbbaf015e6526d54feb304"
        "e4851870eba159b8df7ab7ffadc12dab1195e5d9a32ca38ff4a615ff8b1b47f05c6d2f23e9567ff7609cb035e043dbf4"
        "8ccd5c0750fcffffcff17fc6fd01e746f9060ec9f1a6ccb5daf35ea199cbd0c7733b819d000033c9bf87f8886421"
    )
    decoded = decode_colour(painted_hill(24)[0], stream)
    assert hashlib.sha256(decoded.tobytes()).hexdigest()[:16] == "8e08dd95d3cfa443"


def test_longdress_keeps_its_gain_over_gpcc(shared_data):
    cloud = read_cloud(shared_data / "clouds" / "longdress_vox10_1300.ply")
    keys = to_keys(cloud.points)
    order = np.argsort(keys)
    keys, colours = keys[order], cloud.colours[order]
    anchor = [row for row in get_anchor_rows("published_colour", "longdress_vox10_1300") if "G-PCC" in row["codec"]]
    coded = [encode_colour(keys, colours, quality) for quality in (15, 45)]
    curve = [(8 * len(data) / len(keys), luma_psnr(colours, decoded)) for data, decoded in coded]
    assert bd_rate([(float(row["bpp"]), float(row["y_psnr"])) for row in anchor], curve) < -0.40


@pytest.mark.parametrize("quality", [None, 10, 60])
def test_the_encoder_knows_the_colours_that_the_decoder_gives(quality):
    rng = np.random.default_rng(2)
    keys = np.sort(rng.integers(8**5, size=30_000))
    data, decoded = encode_colour(keys, rng.integers(256, size=(len(keys), 3), dtype=np.uint8), quality)
    assert np.array_equal(decoded, decode_colour(keys, data))
