"""Splitting a turn into chunks."""

from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig, load_tokenizer
from trippy_dst.inference.tokenization import MAX_SEGMENT_TOKENS

TOKENIZER = load_tokenizer(BUNDLED_MODEL_DIRECTORY, ModelConfig.load(BUNDLED_MODEL_DIRECTORY))


@given(st.lists(st.text(max_size=12), max_size=120).map(" ".join), st.text(max_size=300))
def test_chunks_contain_every_token_once_and_in_order(system, user):
    chunks = TOKENIZER.tokenize_turn(system, user)
    for speaker, text in (("system", system), ("user", user)):
        segments = [
            chunk.input_ids[getattr(chunk, speaker).start_index : getattr(chunk, speaker).end_index] for chunk in chunks
        ]
        assert [token_id for segment in segments for token_id in segment] == TOKENIZER.backend_tokenizer.encode(
            text
        ).ids
        assert max(map(len, segments)) <= MAX_SEGMENT_TOKENS
