"""The tracker's contract, independent of the model's predictions."""

import copy
import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trippy_dst import InputError, TripPyDST
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY

OFFER = [["recommend", "hotel", "name", "worth house"]]
TURNS = [
    {"user": "I need a cheap hotel in the north"},
    {"user": "Book it for two", "system": "How about the Worth House?", "system_acts": OFFER},
    {"user": "yes", "system": "Shall I book it?"},
    {"user": "yes"},
    {"user": "A train to Ely on the same day", "system_acts": {"Booking-Book": [["Ref", "7"], ["Day", "friday"]]}},
    {"user": [["inform", "restaurant", "area", "center"]]},
    {"user": "", "system": "Anything else?"},
    {"user": "Thank you, goodbye"},
]
CLONE_METHODS = ["cache", "json", "deepcopy", "copy", "pickle", "replace"]


def clone_tracker(dst, method):
    if method in ("deepcopy", "copy"):
        return getattr(copy, method)(dst)
    if method == "pickle":
        return pickle.loads(pickle.dumps(dst))
    clone = TripPyDST()
    clone.update("I want a museum in the west")
    if method == "replace":
        clone.state = copy.deepcopy(dst.state)
    else:
        clone.from_cache(json.loads(json.dumps(dst.state)) if method == "json" else dst.to_cache())
    return clone


@pytest.fixture
def model_calls(dst, monkeypatch):
    """Record the history and the turn of each call of `Model.track_turn`."""
    calls, track_turn = [], dst.model.track_turn

    def record_call(history, turn, *rest):
        calls.append((history, turn))
        return track_turn(history, turn, *rest)

    monkeypatch.setattr(dst.model, "track_turn", record_call)
    return calls


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(TURNS), max_size=4),
    st.lists(st.sampled_from(TURNS), min_size=1, max_size=2),
    st.sampled_from(CLONE_METHODS),
)
def test_clone_made_at_any_turn_predicts_as_the_original(before, after, method):
    dst = TripPyDST()
    for turn in before:
        dst.update(**turn)
    clone = clone_tracker(dst, method)
    for turn in after:
        snapshot = dst.to_cache()
        clone.update(**turn)
        assert dst.state == snapshot
        assert dst.update(**turn) == clone.state
        assert dst.info_dict == clone.info_dict


def test_pickle_is_small_and_loads_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(BUNDLED_MODEL_DIRECTORY.parent)
    pickled = pickle.dumps(TripPyDST(BUNDLED_MODEL_DIRECTORY.name))
    monkeypatch.chdir(tmp_path)
    assert len(pickled) < 5000
    assert pickle.loads(pickled).update("hello")["history"] == [["user", "hello"]]


def test_tracking_imports_neither_convlab_nor_torch():
    code = (
        "import sys; from trippy_dst import TripPyDST; TripPyDST().update('a hotel');"
        "assert not {'convlab', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_each_turn_enters_the_history_once_whoever_appends_it(dst, model_calls):
    dst.update("yes")
    dst.update("yes")
    dst.state["history"].append(["sys", "Where?"])
    dst.update("north")
    dst.state["history"].append(["user", "monday"])
    dst.update("monday", system="When?")
    dst.state["history"] += [["sys", "How many?"], ["user", "two"]]
    dst.update_turn("How many?", "two")
    utterance_pairs = [("", "yes"), ("", "yes"), ("Where?", "north"), ("When?", "monday"), ("How many?", "two")]
    assert [text for _, text in dst.state["history"]] == [text for pair in utterance_pairs for text in pair if text]
    assert [(turn.system, turn.user) for _, turn in model_calls] == utterance_pairs
    assert model_calls[-1][0] == utterance_pairs[:-1]


def test_an_agent_may_trim_the_history(dst, model_calls):
    for index in range(3):
        dst.state["history"] = [["sys", f"question {index}"], ["user", f"answer {index}"]]
        dst.state["user_action"] = dst.state["history"][-1][1]
        assert len(dst.update(dst.state["user_action"])["history"]) == 2
    assert model_calls[-1][1].system == "question 2"


def test_system_acts_count_for_one_turn(dst, model_calls):
    dst.update("hm", system_acts=OFFER)
    dst.state["history"].append(["sys", "Anything else?"])
    dst.update("hm")
    dst.state["system_action"] = {"Hotel-Request": [["Area", "?"]]}
    dst.update("hm")
    dst.update("hm")
    assert [[act.intent for act in turn.system_acts] for _, turn in model_calls] == [["recommend"], [], ["request"], []]


def test_booking_act_resolves_to_the_most_recent_domain(dst):
    dst.update([["inform", "hotel", "book day", "monday"]])
    dst.update([["inform", "restaurant", "food", "thai"]])
    state = dst.update("thanks", system_acts=[["Book", "Booking", "Ref", "00000004"]])
    assert list(state["booked"]) == ["restaurant"]


def test_user_acts_are_applied_without_running_the_model(dst, model_calls):
    dst.update([["Inform", "Hotel", "Area", "Center"], ["inform", "hotel", "name", "the Worth House"]])
    acts = [
        ["inform", "restaurant", "area", "same area as the hotel"],
        ["inform", "taxi", "departure", "the hotel"],
        ["inform", "train", "day", "the same day"],
        ["inform", "train", "leave at", "5pm"],
        ["request", "train", "price", ""],
    ]
    state = dst.update(acts)
    assert not model_calls
    assert state["user_action"] == [
        ["inform", "restaurant", "area", "centre"],
        ["inform", "taxi", "departure", "worth house"],
        ["inform", "train", "leave at", "17:00"],
        ["request", "train", "price", ""],
    ]
    assert state["request_state"] == {"train": {"price": 0}}
    assert state["belief_state"]["train"]["day"] == ""


@pytest.mark.parametrize("acts", [[], [["inform", "hotel", "stars", "four"]]])
def test_utterance_is_read_from_the_history_when_an_nlu_passes_acts(dst, model_calls, acts):
    dst.state["history"].append(["user", "I need a hotel"])
    state = dst.update(acts)
    assert [turn.user for _, turn in model_calls] == ["I need a hotel"]
    assert state["history"] == [["user", "I need a hotel"]]
    assert not acts or state["belief_state"]["hotel"]["stars"] == "4"


def test_bye_terminates_the_dialogue_until_the_next_turn(dst):
    acts = [["inform", "hotel", "", ""]]
    assert dst.update([["bye", "general", "", ""]])["terminated"]
    assert not dst.update(acts)["terminated"]
    dst.state["terminated"] = True
    assert dst.update(acts)["terminated"]


def test_a_partial_state_is_completed_in_schema_order(dst):
    expected = dst.to_cache()
    dst.state = {"belief_state": {"train": {"day": "monday"}}, "custom": 1}
    state = dst.update([["inform", "hotel", "area", "east"]])
    expected["belief_state"]["train"]["day"], expected["belief_state"]["hotel"]["area"] = "monday", "east"
    assert json.dumps(state["belief_state"]) == json.dumps(expected["belief_state"])
    assert state.keys() >= {*expected, "custom"}


@pytest.mark.parametrize(
    "arguments", [(None,), (b"hi",), ("hi", 3), ("hi", "ok", [["inform"]]), ([["inform"]],), ("x" * 60_000,)]
)
def test_invalid_input_leaves_the_state_unchanged(dst, arguments):
    before = copy.deepcopy(dst.update(**TURNS[1]))
    with pytest.raises(InputError):
        dst.update(*arguments)
    assert dst.state == before


@pytest.mark.parametrize(
    ("cache", "message"),
    [
        ("{}", "belief_state"),
        ({"history": []}, "belief_state"),
        ({"belief_state": {"hotel": "north"}}, "'hotel'"),
        ({"belief_state": {"hotel": {"semi": {"area": "north"}}}}, "'semi'"),
        ({"belief_state": {"pizza": {"size": "large"}}}, "another model"),
        ({"belief_state": {}, "history": "hello"}, "history"),
        ({"belief_state": {}, "history": [["user"]]}, "history"),
        ({"belief_state": {}, "history": [["user", [["inform"]]]]}, "inform"),
        ({"belief_state": {}, "request_state": {"hotel": []}}, "request_state"),
        ({"belief_state": {}, "tracker_notes": {"entries": "1"}}, "tracker_notes"),
    ],
)
def test_invalid_saved_state_error_names_the_key(dst, cache, message):
    before = copy.deepcopy(dst.update([["inform", "hotel", "area", "east"]]))
    with pytest.raises(InputError, match=message):
        dst.from_cache(cache)
    assert dst.state == before
