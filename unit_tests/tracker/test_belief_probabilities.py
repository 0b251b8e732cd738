"""`return_belief_state_probs`: `belief_state_probs` in the state, and n-best values in `info_dict`."""

import json

import pytest

from trippy_dst import InputError, TripPyDST
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.predictions import SlotUpdate

UTTERANCE = "I need a cheap hotel in the north"


@pytest.fixture
def tracker():
    return TripPyDST(return_belief_state_probs=True)


def get_probability(tracker, slot_name):
    return tracker.state["belief_state_probs"]["hotel"][slot_name]["inform"]


def test_option_only_adds_keys(tracker, dst):
    state = dict(tracker.update(UTTERANCE))
    assert state.pop("belief_state_probs").keys() == state["belief_state"].keys()
    assert state == dst.update(UTTERANCE)
    for change in tracker.info_dict["changes"].values():
        assert change.pop("n_best")[0] == {"value": change["value"], "confidence": change["confidence"]}
    assert tracker.info_dict == dst.info_dict


def test_probability_persists_across_turns_and_restores(tracker, dst):
    assert get_probability(tracker, "area") == 0
    tracker.update(UTTERANCE)
    confidence = tracker.info_dict["changes"]["hotel-area"]["confidence"]
    dst.from_cache(json.loads(json.dumps(tracker.to_cache())))
    for session in (tracker, dst):
        session.update("It should have 4 stars")
        assert (get_probability(session, "area"), get_probability(session, "name")) == (confidence, 0)
        assert get_probability(session, "stars") == session.info_dict["changes"]["hotel-stars"]["confidence"]


def test_values_written_by_caller_are_certain(tracker):
    tracker.update(UTTERANCE)["belief_state"]["hotel"].update({"area": "east", "price range": "", "stars": "3"})
    tracker.update([["thank", "general", "", ""]])
    assert [get_probability(tracker, name) for name in ("area", "price range", "stars")] == [1, 0, 1]


def test_malformed_probabilities_are_rejected(tracker):
    with pytest.raises(InputError, match="belief_state_probs"):
        tracker.from_cache(tracker.to_cache() | {"belief_state_probs": {"hotel": 0.5}})


def test_ambiguous_utterance_has_alternatives(tracker):
    tracker.update("I need a restaurant that serves thai or korean food")
    n_best = tracker.info_dict["changes"]["restaurant-food"]["n_best"]
    assert len({entry["value"] for entry in n_best}) == len(n_best) > 1
    assert sum(entry["confidence"] for entry in n_best) <= 1.002


def test_alternatives_share_remaining_confidence():
    update = SlotUpdate("hotel-area", "north", Mechanism.SPAN, "user", 0.8, None, (("east", 0.25), ("west", 0.5)))
    assert [tuple(entry.values()) for entry in update.get_n_best()] == [("north", 0.8), ("west", 0.1), ("east", 0.05)]
