"""The adaptive stage, behind a network that knows nothing: every logit starts at zero."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.entropy.stream import RangeReader, RangeWriter
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.geometry.octree.nearest import NEAREST, create_root_nearest, inherit_nearest
from viewpcgc.codec.geometry.octree.neighbour_contexts import _STEPS, SUMS, find_midpoint_contexts
from viewpcgc.codec.geometry.octree.occupancy import OccupancyCoder
from viewpcgc.codec.models.registry import DEFAULT_MODEL, open_weights
from viewpcgc.codec.networks.octree import HEAD_WIDTH
from viewpcgc.codec.sparse.morton import MAX_BITS, to_keys, to_voxels
from viewpcgc.codec.sparse.octree import compute_occupancy

SIGMOID = open_weights(DEFAULT_MODEL).sigmoid
HEAD = np.zeros((256, 2 * HEAD_WIDTH + 1), np.int32)
GRID = np.mgrid[:90, :90].reshape(2, -1).T


def keys_of(points):
    return np.unique(to_keys(points - points.min(0)))


def levels_of(keys):
    """Each level's (parents, occupancy), from the root."""
    occupancy = compute_occupancy(keys)
    return [
        (to_voxels(np.unique(keys >> 3 * (len(occupancy) - depth))).astype(np.int32), level.astype(np.int32))
        for depth, level in enumerate(occupancy)
    ]


def code(stream, levels, adaptive_from=0):
    coder, result = OccupancyCoder(stream, HEAD, SIGMOID), []
    for depth, (parents, truth) in enumerate(levels):
        coder.start_level(parents, depth >= adaptive_from)
        waves, occupancy = parents @ (1, 2, 4) % 8, np.zeros_like(truth)
        for wave in np.unique(waves):
            rows = np.flatnonzero(waves == wave)
            hidden = np.zeros((len(rows), 8 * HEAD_WIDTH), np.int8)
            occupancy[rows] = coder.code(hidden, rows, truth[rows] if isinstance(stream, RangeWriter) else None)
        result.append(occupancy)
    return result


def encode(levels, adaptive_from=0):
    writer = RangeWriter()
    code(writer, levels, adaptive_from)
    return writer.finish()


def last_level_bits(points):
    levels = levels_of(keys_of(points))
    return 8 * (len(encode(levels)) - len(encode(levels[:-1]))) / len(points)


def raster():
    """A turned grid over smooth ground, with points a dozen voxels apart."""
    u, v = GRID.T
    return np.stack([1130 * u + 470 * v, 1130 * v - 470 * u, 9 * u * v + 130 * u], 1) // 100


def scatter(count, bits, seed=0):
    return np.random.default_rng(seed).integers(1 << bits, size=(count, 3))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(2, 400), st.integers(2, MAX_BITS), st.integers(0, 8), st.integers(0, 99))
def test_decoding_gives_back_every_level(count, bits, adaptive_from, seed):
    levels = levels_of(keys_of(np.vstack([scatter(count, bits, seed), [0, 0, 0], [(1 << bits) - 1] * 3])))
    decoded = code(RangeReader(encode(levels, adaptive_from)), levels, adaptive_from)
    assert all(np.array_equal(got, truth) for got, (_, truth) in zip(decoded, levels, strict=True))


def test_a_raster_costs_far_less_than_three_bits_a_level():
    assert last_level_bits(raster()) < 2


def test_points_with_two_coordinates_on_a_lattice_cost_about_half_of_three_bits():
    rng = np.random.default_rng(0)
    points = 23 * rng.integers(24, size=(8000, 3))
    points[np.arange(len(points)), rng.integers(3, size=len(points))] += rng.integers(23, size=len(points))
    assert last_level_bits(points) < 1.7


def test_noise_costs_little_more_than_its_entropy():
    assert 2.95 < last_level_bits(scatter(8000, 11)) < 3.1


def test_the_stream_is_the_same_on_every_machine():
    assert hashlib.sha256(encode(levels_of(keys_of(raster())), 3)).hexdigest()[:16] == "170bbdd044265f90"


@pytest.mark.parametrize("byte", [0x5A, 0xFF])
def test_a_stream_outside_the_coders_range_is_refused(byte):
    with pytest.raises(CorruptFileError, match="4000 bytes"):
        code(RangeReader(bytes([byte]) * 4000), levels_of(keys_of(scatter(1500, MAX_BITS))))


def test_inherited_neighbours_are_mostly_the_true_nearest():
    keys, nearest = keys_of(raster()[:900]), create_root_nearest()
    points = to_voxels(keys).astype(np.int32)
    for level in [*(parents for parents, _ in levels_of(keys)), points]:
        nearest = inherit_nearest(level, nearest)
    distances = ((points[:, None] - points) ** 2).sum(2)
    found = np.take_along_axis(distances, nearest, 1)
    assert np.array_equal(nearest[:, 0], np.arange(len(points)))
    assert (np.diff(found) >= 0).all()
    assert (found == np.sort(distances)[:, : NEAREST + 1])[:, 1:].mean() > 0.75


@pytest.mark.parametrize("reach", [(4, 4, 4), (20, 20, 20), (0, 0, 511), (511, 511, 511)], ids=str)
def test_midpoints_in_floats_and_32_bits_are_those_of_whole_numbers(reach):
    rng, count = np.random.default_rng(0), 3000
    offsets = np.stack(
        [*(rng.integers(-most, most + 1, (8, count)) for most in reach), rng.integers(2, size=(8, count))]
    )
    offsets[:, :, 0] = np.array([[0], [0], [511], [1]])  # The largest sum that there is.
    contexts = np.zeros((count, 3, 3), np.uint32)
    find_midpoint_contexts(offsets.astype(np.int32), contexts, np.empty((SUMS, count), np.int32))
    i, j = np.tril_indices(8, -1)
    x, y, z, coded = pairs = offsets[:, i] + offsets[:, j]
    for view, misfit in enumerate([x * x + y * y + z * z, 2 * (x * x + y * y)]):
        weights = 2**24 // (np.minimum(misfit + 3 * (2 - coded) + (i + j)[:, None], 1023) + 12) ** 2
        total = weights.sum(0)
        means = (4 * (weights * pairs[:3]).sum(1) + total) // (2 * total)
        expected = 17 * np.frexp(np.minimum(total >> 7, 4095))[1] + np.searchsorted(_STEPS, means, "right")
        assert np.array_equal(contexts[:, :, view], expected.T)
