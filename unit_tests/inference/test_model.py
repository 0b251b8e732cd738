"""Batched prediction and decoding of whole dialogues, and the chunks that the streaming predictor encodes."""

import numpy as np
import pytest

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.inference.model import load_model
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ONNX_MODEL_NAME, load_tokenizer
from trippy_dst.inference.onnx_backend import OnnxBackend
from trippy_dst.inference.streaming.kv_cache import SessionKVCache
from trippy_dst.inference.streaming.predictor import StreamingPredictor

LONG_SYSTEM_TURN = "There are several good places to eat in town, and I can tell you about each of them. " * 9


@pytest.mark.parametrize("domain", ["hotel", "booking"])
def test_decoding_predicted_outputs_gives_the_tracked_states(domain):
    turns = (
        Turn("I need a cheap hotel"),
        Turn("Yes please, book it", system_acts=(Act("inform", domain, "name", "Zed Inn"),)),
        Turn(" ", "Anything else?"),
    )
    model, dialogue = load_model(), Dialogue("a", turns)
    decoded = model.decode_dialogue(dialogue, model.predict_dialogue(dialogue))
    assert [one.state for one in decoded] == [one.state for one in model.track_dialogue(dialogue)]
    assert decoded[-1].state["hotel-name"] == "zed inn"


@pytest.mark.parametrize("truncate", [True, False])
@pytest.mark.parametrize("user", ["No, thanks.", ""])
def test_long_system_turn_is_decoded_only_with_the_reply(truncate, user):
    model = load_model()
    tokenizer = load_tokenizer(BUNDLED_MODEL_DIRECTORY, model.config)
    backend = OnnxBackend(BUNDLED_MODEL_DIRECTORY / ONNX_MODEL_NAME)
    predictor = StreamingPredictor(backend, tokenizer, 7, truncate_system_turns=truncate)
    utterances, memory, kv_cache = (LONG_SYSTEM_TURN, user), model.build_inform_memory(Turn("")), SessionKVCache()
    chunks = tokenizer.tokenize_turn(*utterances)
    assert len(chunks) == 3

    (output,) = predictor.predict_turn([], utterances, memory, {}, kv_cache)
    ((batched_output,),) = predictor.predict_dialogue([utterances], [memory])
    assert list(output.chunks) == list(batched_output.chunks) == (chunks[-1:] if truncate else chunks)

    cached, replayed = (
        predictor.predict_turn([utterances], ("", "A train to Ely"), memory, {}, cache)[0]
        for cache in (kv_cache, SessionKVCache())
    )
    np.testing.assert_array_equal(cached.span_logits, replayed.span_logits)
