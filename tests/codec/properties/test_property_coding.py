import json
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from viewpcgc.codec.errors import CloudError, CorruptFileError
from viewpcgc.codec.properties.columns import ColumnMethod, pack_column, unpack_column
from viewpcgc.codec.properties.knn_prediction import decode_knn_column, encode_knn_column
from viewpcgc.codec.properties.scan_order import decode_scan_order, encode_scan_order
from viewpcgc.codec.properties.table import STORED_TYPES, decode_properties, encode_properties
from viewpcgc.codec.sparse.morton import to_keys, to_voxels

seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)


def assert_same(decoded, properties):
    assert list(decoded) == list(properties)
    for name, array in properties.items():
        assert (decoded[name].dtype, decoded[name].shape) == (array.dtype, array.shape)
        assert decoded[name].tobytes() == array.tobytes()


def survey(lines=60, pulses=70):
    rng = np.random.default_rng(0)
    line, pulse = np.indices((lines, pulses)).reshape(2, -1)
    along = np.where(line % 2, pulses - pulse, pulse)
    voxels = np.stack([50 * along + 9 * line, 60 * line + 7 * along, 0 * line], axis=1)
    keys = to_keys(voxels + rng.integers(0, 9, voxels.shape))
    properties = {
        "intensity": rng.integers(0, 900, len(keys)).astype(np.uint16),
        "direction": (line % 2).astype(np.uint8),
        "gps_time": 245380 + (line * pulses + pulse) * 1e-5,
        "withheld": np.zeros(len(keys), bool),
    }
    order = np.argsort(keys)
    return keys[order], {name: column[order] for name, column in properties.items()}


def shades(keys):
    x, y, _ = to_voxels(keys).T
    return np.rint(500 + 400 * np.sin(x / 450) * np.cos(y / 390)).astype(np.uint16)


@st.composite
def tables(draw):
    count = draw(st.sampled_from([0, 1, 2, 50, 300]))
    names = draw(st.lists(st.text(max_size=5) | st.sampled_from(["time", "return_number"]), max_size=4, unique=True))
    shapes = st.sampled_from([(count,), (count,), (count, 3), (count, 1, 2)])
    return count, {name: draw(arrays.arrays(st.sampled_from(list(STORED_TYPES)), shapes)) for name in names}


@seeded
@given(tables())
def test_any_table_comes_back_bit_for_bit(table):
    count, properties = table
    keys = np.arange(count)
    assert_same(decode_properties(encode_properties(properties, keys), count, keys), properties)


@pytest.mark.parametrize("method", [ColumnMethod.PCODEC, ColumnMethod.BYTE_PLANES, ColumnMethod.PALETTE])
@pytest.mark.parametrize("code", ["i1", "u2", "f2", "f4", "f8", "i8"])
def test_every_method_keeps_any_bits(method, code):
    rng = np.random.default_rng(2)
    values = np.frombuffer(rng.bytes(200 * int(code[1])) + b"\xff" * int(code[1]), code)
    column = values[rng.integers(0, len(values), 3000)]
    assert unpack_column(pack_column(column, method), column.dtype, len(column)).tobytes() == column.tobytes()


@pytest.mark.parametrize("code", ["<f8", ">f8"])
def test_a_survey_is_far_smaller_in_time_order(code):
    keys, properties = survey()
    del properties["intensity"]
    properties["gps_time"] = properties["gps_time"].astype(code)
    data = encode_properties(properties, keys)
    assert_same(decode_properties(data, len(keys), keys), properties)
    assert len(data) < 0.5 * len(encode_properties(properties))


@seeded
@given(st.integers(0, 2**32), st.integers(1, 700), st.sampled_from([0, 2, 21]))
def test_any_order_of_any_points_comes_back(seed, count, bits):
    rng = np.random.default_rng(seed)
    keys, order = np.sort(to_keys(rng.integers(0, 2**bits, (count, 3)))), rng.permutation(count)
    times = np.sort(rng.integers(0, 2 * count, count))
    assert np.array_equal(decode_scan_order(keys, times, encode_scan_order(keys, times, order)), order)


@seeded
@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from(["i1", "u2", "i2", "i8", "u8"]), st.booleans())
def test_any_values_of_a_small_range_come_back_from_nearby_ones(seed, count, code, at_top):
    rng, limits = np.random.default_rng(seed), np.iinfo(code)
    keys = to_keys(rng.integers(0, 2 ** rng.choice([0, 3, 21]), (count, 3)))
    width = min(limits.max - limits.min, int(rng.choice([0, 9, 65535])))
    low = limits.max - width if at_top else limits.min
    column = rng.integers(low, low + width, count, code, endpoint=True)
    assert_same({"": decode_knn_column(encode_knn_column(column, keys), column.dtype, keys)}, {"": column})


def test_a_measurement_that_follows_the_place_is_smaller_with_keys():
    keys, _ = survey()
    properties = {"intensity": shades(keys)}
    data = encode_properties(properties, keys)
    assert_same(decode_properties(data, len(keys), keys), properties)
    assert len(data) < 0.95 * len(encode_properties(properties))


def test_text_and_ragged_tables_are_refused_by_name():
    with pytest.raises(CloudError, match="label"):
        encode_properties({"label": np.array(["oak", "elm"])})
    with pytest.raises(CloudError, match="short"):
        encode_properties({"long": np.zeros(3), "short": np.zeros(2)})


def test_cut_streams_and_wrong_counts_are_refused():
    keys, properties = survey()
    data = encode_properties(properties, keys)
    for stream in [data[:length] for length in range(0, len(data), 97)] + [data + b"\0"]:
        with pytest.raises(CorruptFileError):
            decode_properties(stream, len(keys), keys)
    with pytest.raises(CorruptFileError):
        decode_properties(data, len(keys) - 1, keys[:-1])


def test_altered_bytes_give_an_error_or_a_table_of_the_right_shape():
    keys, properties = survey(20, 30)
    properties["shade"] = shades(keys)
    data, rng = encode_properties(properties, keys), np.random.default_rng(3)
    for place in range(len(data)):
        altered = bytearray(data)
        altered[place] ^= int(rng.integers(1, 256))
        try:
            decoded = decode_properties(bytes(altered), len(keys), keys)
        except CorruptFileError:
            continue
        assert [column.shape for column in decoded.values()] == [(len(keys),)] * len(properties)


@pytest.mark.parametrize(
    "layout",
    [[["a", "<f8", 10**12]], [["a", "<f8", 4000, 4000]], [["a", "|O"]], [["a", "<f8", -1]], [[1, "<f8"]], 7],
)
def test_absurd_headers_are_refused(layout):
    header = zlib.compress(json.dumps([layout, [9], None, []]).encode())
    with pytest.raises(CorruptFileError):
        decode_properties(header + bytes(9), 1000)


def test_a_long_noisy_column_is_predicted_from_several_values():
    rng = np.random.default_rng(0)
    column = (3000 + 2000 * np.sin(np.arange(40_000) / 300) + rng.normal(0, 30, 40_000)).astype(np.uint16)
    data = pack_column(column, ColumnMethod.PCODEC)
    assert np.array_equal(unpack_column(data, column.dtype, len(column)), column)
    assert 8 * len(data) / len(column) < 7.3  # The noise holds 6.95 bits, and plain differences 7.45.
