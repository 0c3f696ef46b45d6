import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from viewpcgc.codec.entropy.stream import RangeReader, RangeWriter


@given(st.integers(0, 9999), st.integers(1, 300), st.sampled_from([1e-6, 0.02, 0.5, 0.98, 1 - 1e-6]))
@settings(max_examples=400)
def test_a_stream_decodes_and_ends_within_a_byte_of_its_information(seed, count, chance):
    bits, chances = (np.random.default_rng(seed).random(count) < chance).astype(np.int32), np.full(count, chance)
    writer = RangeWriter()
    writer.code_bits(bits, chances)
    data = writer.finish()
    assert np.array_equal(RangeReader(data).code_bits(None, chances), bits)
    assert 1 <= len(data) <= -np.log2(np.where(bits, chance, 1 - chance)).sum() / 8 + 1.01
