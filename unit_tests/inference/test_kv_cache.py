"""The process's KV cache: which turns find it, its limit, and that no result depends on it."""

import copy
import json
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst import InputError, TripPyDST, track_dialogues
from trippy_dst.core.dialogue import Turn
from trippy_dst.inference.model import load_model
from trippy_dst.inference.onnx_backend import OnnxBackend
from trippy_dst.inference.streaming import attention_window
from trippy_dst.inference.streaming.kv_cache import (
    DEFAULT_MAX_BYTES,
    PROCESS_KV_CACHE,
    CacheKey,
    SessionKVCache,
    SharedSessionKVCache,
)
from trippy_dst.inference.streaming.predictor import StreamingPredictor

TRIP = [
    ("I need a cheap hotel in the north", None, None),
    ("Book it for two people", "How about the Worth House?", [["recommend", "hotel", "name", "worth house"]]),
    ("I also want a restaurant in the same area as the hotel", "Booked. Anything else?", None),
]
LONG_TEXT = "There are several good places to eat in town, and I can tell you about each of them. " * 5
UTTERANCE_PAIRS = [("", "yes"), ("Which day?", "Friday, to Ely"), ("Hello", ""), (LONG_TEXT, "no"), ("So?", LONG_TEXT)]


def clear_cache():
    TripPyDST.set_kv_cache_limit(0)
    TripPyDST.set_kv_cache_limit(DEFAULT_MAX_BYTES)


@pytest.fixture(autouse=True)
def empty_cache():
    load_model()
    clear_cache()
    yield
    clear_cache()


@pytest.fixture
def forward_passes(monkeypatch):
    """Record the number of new tokens in each forward pass."""
    token_counts, run = [], OnnxBackend.run

    def record_pass(backend, inputs):
        token_counts.append(inputs["pieces"].shape[2])
        return run(backend, inputs)

    monkeypatch.setattr(OnnxBackend, "run", record_pass)
    return token_counts


def track_turns(turns, tracker=None):
    tracker = tracker or TripPyDST()
    for turn in turns:
        tracker.update(*turn)
    return tracker


def restore_session(state):
    tracker = TripPyDST()
    tracker.from_cache(json.loads(json.dumps(state)))
    return tracker


def create_predictor(**options):
    model = load_model()
    window_count = model.config.network.receptive_field_windows
    return StreamingPredictor(model._backend, model._tokenizer, window_count, **options)


def predict_turn(predictor, history, utterances, kv_cache):
    memory = load_model().build_inform_memory(Turn(""))
    return predictor.predict_turn(history[-predictor.max_history_turns :], utterances, memory, {}, kv_cache)


@pytest.mark.parametrize(
    "clone_tracker",
    [
        copy.copy,
        lambda tracker: pickle.loads(pickle.dumps(tracker)),
        lambda tracker: restore_session(tracker.to_cache()),
    ],
)
def test_clone_needs_no_replay_after_the_original_has_moved_on(clone_tracker, forward_passes):
    tracker = track_turns(TRIP[:2])
    clones = [clone_tracker(tracker), clone_tracker(tracker)]
    tracker.update("A train to Ely")
    tracker.init_session()
    for clone in clones:
        clone.update(*TRIP[2])
    assert len(forward_passes) == 5


def test_state_that_is_stored_without_to_cache_needs_no_replay(forward_passes):
    state = TripPyDST().state
    for turn in TRIP:
        state = restore_session(state).update(*turn)
    assert len(forward_passes) == len(TRIP)


def test_one_tracker_alternates_between_sessions_without_replay(dst, forward_passes):
    states = [dst.to_cache(), dst.to_cache()]
    for turns in zip(TRIP, reversed(TRIP), strict=True):
        for index, turn in enumerate(turns):
            dst.state = states[index]
            dst.update(*turn)
    assert len(forward_passes) == 2 * len(TRIP)


def test_session_with_an_equal_history_keeps_its_entry(forward_passes):
    first, second = track_turns(TRIP[:1]), track_turns(TRIP[:1])
    first.update("A train to Ely")
    first.init_session()
    second.update(*TRIP[1])
    assert len(forward_passes) == 4


@pytest.mark.parametrize("earlier_turn_count", [1, 130])
def test_replay_resumes_from_the_last_turn_that_the_process_has_seen(earlier_turn_count, forward_passes):
    history = [entry for index in range(earlier_turn_count) for entry in (["sys", "And?"], ["user", str(index)])]
    state = track_turns(TRIP[:1], restore_session(TripPyDST().state | {"history": history})).to_cache()
    state["history"] += [["sys", "Which day?"], ["user", "Friday"], ["sys", "How many?"], ["user", "Two"]]
    forward_passes.clear()
    restore_session(state).update("For three nights")
    assert len(forward_passes) == 3


def test_finished_dialogues_leave_nothing_in_the_cache():
    tracker = track_turns(TRIP)
    assert TripPyDST.get_kv_cache_info().entry_count == 1
    tracker.init_session()
    list(track_dialogues([{"turns": [{"user": "A train to Ely"}]}]))
    assert TripPyDST.get_kv_cache_info() == (0, 0, DEFAULT_MAX_BYTES)


def test_saved_turns_share_their_chunks():
    track_turns(TRIP)
    expected_bytes = TripPyDST.get_kv_cache_info().size_bytes
    clear_cache()
    tracker = TripPyDST()
    for turn in TRIP:
        track_turns([turn], tracker).to_cache()
    assert TripPyDST.get_kv_cache_info()[:2] == (len(TRIP), expected_bytes)


def test_least_recently_stored_session_is_evicted(forward_passes):
    trackers = [track_turns([(f"A train to Ely on {day}",)]) for day in ("monday", "friday", "sunday")]
    TripPyDST.set_kv_cache_limit(TripPyDST.get_kv_cache_info().size_bytes - 1)
    assert TripPyDST.get_kv_cache_info().entry_count == 2
    trackers[1].update("yes")
    assert len(forward_passes) == 4
    trackers[0].update("yes")
    assert len(forward_passes) == 6


@pytest.mark.parametrize("max_bytes", [0, 200_000])
def test_threads_stay_within_the_limit_and_predict_as_without_it(max_bytes):
    def track_session(index):
        tracker = track_turns([(f"Hello {index % 3}",), *TRIP])
        assert TripPyDST.get_kv_cache_info().size_bytes <= max_bytes or not is_limited
        return tracker.state, tracker.info_dict

    is_limited = False
    expected = list(map(track_session, range(3))) * 2
    TripPyDST.set_kv_cache_limit(max_bytes)
    is_limited = True
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(track_session, range(6))) == expected
    clear_cache()
    assert TripPyDST.get_kv_cache_info()[:2] == (0, 0)


@pytest.mark.parametrize("max_bytes", [-1, "1GB", None, True, float("nan"), float("inf")])
def test_invalid_limit_is_rejected(max_bytes):
    with pytest.raises(InputError, match="max_bytes"):
        TripPyDST.set_kv_cache_limit(max_bytes)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_child_process_does_not_inherit_a_held_lock():
    PROCESS_KV_CACHE.lock.acquire()
    threading.Timer(0.05, PROCESS_KV_CACHE.lock.release).start()
    if not (process_id := os.fork()):
        os._exit(PROCESS_KV_CACHE.lock.locked())
    assert os.waitpid(process_id, 0)[1] == 0


@settings(max_examples=10)
@given(
    st.lists(st.tuples(st.sampled_from(UTTERANCE_PAIRS), st.booleans()), min_size=6, max_size=12),
    st.booleans(),
)
def test_outputs_are_bitwise_equal_after_a_hit_and_a_partial_or_full_replay(turns, truncate):
    predictor, history, live_cache = create_predictor(truncate_system_turns=truncate), [], SessionKVCache()
    clear_cache()
    with pytest.MonkeyPatch.context() as monkeypatch:
        # With this window, the dialogues exceed the receptive field.
        monkeypatch.setattr(attention_window, "MAX_WINDOW_CHUNKS", 3)
        for index, (utterances, is_shared) in enumerate(turns):
            expected = predict_turn(predictor, history, utterances, live_cache)
            for kv_cache in [SharedSessionKVCache()] * is_shared + [SessionKVCache()] * (index == len(turns) - 1):
                outputs = predict_turn(predictor, history, utterances, kv_cache)
                np.testing.assert_equal([one[:-1] for one in outputs], [one[:-1] for one in expected])
                assert [one.chunks for one in outputs] == [one.chunks for one in expected]
            history.append(utterances)


def test_long_system_turn_is_encoded_only_within_the_receptive_field(forward_passes):
    predictor = create_predictor(truncate_system_turns=False)
    predict_turn(predictor, [], (LONG_TEXT * 100, "no"), SessionKVCache())
    window_count = load_model().config.network.receptive_field_windows
    assert sum(forward_passes) <= window_count * attention_window.MAX_WINDOW_TOKENS


@pytest.mark.parametrize(("is_shared", "expected_pass_count"), [(True, 2), (False, 3)])
def test_only_predictors_of_one_network_share_entries(is_shared, expected_pass_count, forward_passes):
    model = load_model()
    other = StreamingPredictor(
        backend := copy.copy(model._backend),
        model._tokenizer,
        model.config.network.receptive_field_windows,
        base_backend=model._backend if is_shared else backend,
    )
    predict_turn(create_predictor(), [], UTTERANCE_PAIRS[0], SharedSessionKVCache())
    predict_turn(other, UTTERANCE_PAIRS[:1], UTTERANCE_PAIRS[1], SharedSessionKVCache())
    assert len(forward_passes) == expected_pass_count


@given(st.lists(st.lists(st.tuples(*[st.text("a1[], \ud800", max_size=2)] * 2), max_size=2), min_size=2, max_size=20))
def test_keys_are_equal_only_for_equal_histories(histories):
    assert len({CacheKey.from_history(None, history) for history in histories}) == len(set(map(tuple, histories)))
