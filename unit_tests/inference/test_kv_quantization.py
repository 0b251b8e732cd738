"""The int8 storage format of keys and values."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.inference.streaming.kv_quantization import KVQuantizer
from unit_tests.inference.network_outputs import TOKENIZER

SHAPES = {"past0": (3, 8), "past1": (1, 1), "past2": (3, 8), "past3": (1, 16)}
QUANTIZER = KVQuantizer({name: np.zeros((1, heads, 0, size), np.float32) for name, (heads, size) in SHAPES.items()})


@given(st.lists(st.integers(0, 9), min_size=1, max_size=4), st.sampled_from([0, 1e-6, 1, 1e6]), st.integers(0, 99))
def test_round_trip_is_within_half_a_step_and_keeps_token_ids_exactly(word_counts, magnitude, seed):
    chunks = [TOKENIZER.tokenize_turn("", "yes " * count)[0] for count in word_counts]
    *starts, token_count = np.cumsum([0, *(len(chunk.input_ids) for chunk in chunks)])
    generator = np.random.default_rng(seed)
    present = {
        name: magnitude * generator.standard_normal((1, heads, token_count, size), np.float32)
        for name, (heads, size) in SHAPES.items()
    }
    present["past1"] = generator.integers(30_523, size=(1, 1, token_count, 1)).astype(np.float32)
    encoded = [
        QUANTIZER.quantize_chunk(chunk, list(present.values()), start)
        for chunk, start in zip(chunks, starts, strict=True)
    ]
    past = QUANTIZER.dequantize_chunks(encoded)

    np.testing.assert_array_equal(past["past1"], present["past1"], strict=True)
    for name, expected in present.items():
        step = np.abs(expected).max(axis=(1, 3), keepdims=True) / 127
        assert (past[name].shape, past[name].dtype) == (expected.shape, np.float32)
        assert (np.abs(past[name] - expected) <= 0.501 * step).all()
    assert sum(values.nbytes for one in encoded for values in one.values) == token_count * (24 + 4 + 24 + 16)
