"""The bounds of the attention window."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.inference.streaming.attention_window import MAX_WINDOW_CHUNKS, MAX_WINDOW_TOKENS, find_window_start


@given(st.lists(st.integers(3, 163), min_size=1, max_size=60))
def test_the_window_is_bounded_and_only_moves_forward(lengths):
    starts = [find_window_start(lengths, index) for index in range(len(lengths))]
    assert np.all(np.diff(starts) >= 0)
    for index, start in enumerate(starts):
        assert 0 <= index - start < MAX_WINDOW_CHUNKS
        assert sum(lengths[start : index + 1]) <= MAX_WINDOW_TOKENS
