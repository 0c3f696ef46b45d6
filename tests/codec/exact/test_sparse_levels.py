import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.container.contents import Tile, TileKind
from viewpcgc.codec.decoder.exact_streams import decode_last_levels
from viewpcgc.codec.errors import CorruptFileError
from viewpcgc.codec.exact.sparse_levels import encode_sparse_levels
from viewpcgc.codec.models.registry import load_model
from viewpcgc.codec.runtime.progress import ignore_progress


@pytest.fixture(scope="module")
def sigmoid():
    return load_model(device="cpu").weights.sigmoid


def decode_levels(stream, upper_keys, count, sigmoid):
    tile = Tile(TileKind.POINTS, len(upper_keys), count, sparse_levels=stream)
    return decode_last_levels(tile, upper_keys, sigmoid, ignore_progress)[0]


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999), count=st.integers(1, 300), bits=st.sampled_from([0, 4, 12, 63]), levels=st.integers(1, 3)
)
def test_any_keys_come_back(sigmoid, seed, count, bits, levels):
    keys = np.unique(np.random.default_rng(seed).integers(2**bits, size=count))
    data = encode_sparse_levels(keys, levels, sigmoid, ignore_progress)
    assert np.array_equal(decode_levels(data, np.unique(keys >> (3 * levels)), len(keys), sigmoid), keys)


@pytest.mark.parametrize("seed", range(5))
def test_damaged_levels_are_refused(sigmoid, seed):
    rng = np.random.default_rng(seed)
    keys = np.unique(rng.integers(2**18, size=200))
    data = encode_sparse_levels(keys, 2, sigmoid, ignore_progress)
    for damaged in (data[:-9], data[:9] + rng.bytes(len(data))):
        with pytest.raises(CorruptFileError):
            decode_levels(damaged, np.unique(keys >> 6), len(keys), sigmoid)
