import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.properties.point_order import OrderContext, decode_point_order, encode_point_order
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

KEYS = np.unique(to_keys(np.random.default_rng(0).integers(64, size=(6000, 3))))
POINTS = to_voxels(KEYS).astype(float)
TIMES = np.random.default_rng(1).normal(size=len(KEYS))
SHUFFLED = np.random.default_rng(2).permutation(len(KEYS))
CONTEXT = OrderContext(POINTS, KEYS, {"gps_time": TIMES}, scan_order=SHUFFLED)
SEQUENCES = {
    "decoded": np.arange(len(KEYS)),
    "scan": SHUFFLED,
    "time": np.argsort(TIMES),
    "x, y, z": np.lexsort(POINTS.T[::-1]),
    "z, y, x": np.lexsort(POINTS.T),
    "Morton with z highest": np.argsort(to_keys(POINTS[:, ::-1])),
}


def measure_stream(sequence, context=CONTEXT):
    """Return the stream's size, after checking that it decodes."""
    rows = np.argsort(sequence)
    data = encode_point_order(rows, context)
    assert np.array_equal(decode_point_order(data, context), rows)
    return len(data)


@settings(max_examples=60)
@given(st.lists(st.integers(0, 40) | st.integers(0, 10**8), min_size=1, max_size=70, unique=True))
def test_any_rows_round_trip(rows):
    context = OrderContext(POINTS[: len(rows)], KEYS[: len(rows)], {})
    assert decode_point_order(encode_point_order(np.array(rows), context), context).tolist() == rows


@pytest.mark.parametrize("name", SEQUENCES)
def test_a_sorted_source_costs_a_few_bytes(name):
    assert measure_stream(SEQUENCES[name]) < 16


def test_a_descending_source_is_nearly_free():
    assert measure_stream(SEQUENCES["time"][::-1]) < 40


def test_a_shuffled_source_costs_little_more_than_its_entropy():
    size = measure_stream(np.random.default_rng(3).permutation(len(KEYS)))
    assert 8 * size < 1.06 * math.lgamma(len(KEYS) + 1) / math.log(2)


def test_a_trajectory_without_a_sort_key_is_cheap():
    angles = np.sqrt(np.arange(1, 3000) * 2.0)
    voxels = np.stack([8 * angles * np.cos(angles), 8 * angles * np.sin(angles), 0 * angles], axis=1) + 1000
    keys = to_keys(voxels)
    order = np.argsort(keys)
    assert 8 * measure_stream(np.argsort(order), OrderContext(voxels[order], keys[order], {})) < 0.5 * len(keys)


def test_a_stream_for_another_point_count_is_refused():
    data = encode_point_order(np.arange(len(KEYS)), CONTEXT)
    with pytest.raises(CorruptFileError, match=f"{len(KEYS)}"):
        decode_point_order(data, OrderContext(POINTS[:100], KEYS[:100], {}))


def test_a_stream_whose_sort_key_is_missing_is_refused():
    data = encode_point_order(np.argsort(SEQUENCES["time"]), CONTEXT)
    with pytest.raises(CorruptFileError, match="method 2"):
        decode_point_order(data, OrderContext(POINTS, KEYS, {}))
