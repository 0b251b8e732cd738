"""The bundled model behind the public API."""

import copy
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst import InputError, TripPyDST, track_dialogues
from trippy_dst.core.schema import flatten_belief_state
from trippy_dst.data.readers.jsonl import parse_dialogue
from trippy_dst.inference.model_directory import BUNDLED_MODEL_DIRECTORY, ModelConfig, load_tokenizer
from trippy_dst.inference.streaming.attention_window import MAX_WINDOW_TOKENS

TOKENIZER = load_tokenizer(BUNDLED_MODEL_DIRECTORY, ModelConfig.load(BUNDLED_MODEL_DIRECTORY))
TRIP = [
    ("I need a cheap hotel in the north", None, None),
    ("Book it for two people", "How about the Worth House?", [["recommend", "hotel", "name", "worth house"]]),
    ("I also want a restaurant in the same area as the hotel", "Booked. Anything else?", None),
]


def get_filled_slots(dst):
    return flatten_belief_state(dst.state["belief_state"])


def run_trip(_=None):
    dst = TripPyDST()
    return [(copy.deepcopy(dst.update(*turn)), dst.info_dict) for turn in TRIP]


def test_each_copy_is_reported_with_its_source(dst):
    dst.update("I am looking for a restaurant called the Purple Walrus")
    change = dst.info_dict["changes"]["restaurant-name"]
    assert (change["mechanism"], change["source"]) == ("span", "user")
    assert change["value"].endswith("purple walrus")
    _, (_, offer), (_, reference) = run_trip()
    assert offer["changes"]["hotel-name"].items() >= {"value": "worth house", "mechanism": "inform"}.items()
    expected = {"value": "north", "mechanism": "refer", "source": "hotel-area"}
    assert reference["changes"]["restaurant-area"].items() >= expected.items()
    assert 0.5 < reference["changes"]["restaurant-area"]["confidence"] <= 1


def test_an_offer_is_found_in_the_text_alone(dst):
    for user, system, _ in TRIP[:2]:
        dst.update(user, system)
    assert get_filled_slots(dst)["hotel-name"] == "worth house"


def test_dontcare_yes_and_removal(dst):
    dst.update("I want a cheap guesthouse with free parking")
    dst.update("It doesn't matter", "Which area would you like?", [["request", "hotel", "area", ""]])
    assert get_filled_slots(dst).items() >= {"hotel-area": "dontcare", "hotel-parking": "yes"}.items()
    dst.update("Remove the price range from my search", "I have several.")
    assert "hotel-price range" not in get_filled_slots(dst)
    assert dst.info_dict["changes"]["hotel-price range"]["mechanism"] == "delete"


def test_requests_general_acts_and_intent(dst):
    state = dst.update("I need the hospital's neurology department. What is the phone number?")
    assert get_filled_slots(dst) == {"hospital-department": "neurology"}
    assert ["request", "hospital", "phone", ""] in state["user_action"]
    assert state["request_state"] == {"hospital": {"phone": 0}}
    assert dst.info_dict["intent"] == "find_hospital"
    assert ["bye", "general", "", ""] in dst.update("That is all, goodbye", "It is 01223 000000.")["user_action"]
    assert json.loads(json.dumps(dst.state)) == dst.state


@pytest.mark.parametrize("user", ["", " \n", "🙂🙂", "\ud83d", "[SEP] [CLS]"])
def test_unusual_text_keeps_the_state(dst, user):
    dst.update(*TRIP[0])
    before = get_filled_slots(dst)
    dst.update(user)
    assert get_filled_slots(dst) == before


@pytest.mark.parametrize(
    ("user", "key", "value"),
    [
        ("A restaurant called bora bora, yes bora bora", "restaurant-name", "bora bora"),
        ("the hotel is named bora bora - do you know bora bora?", "hotel-name", "bora bora"),
        ("A restaurant called face to face", "restaurant-name", "face to face"),
    ],
)
def test_repeated_name_is_copied_once(dst, user, key, value):
    dst.update(user)
    assert get_filled_slots(dst) == {key: value}


def test_old_turns_leave_the_attention_window_but_not_the_state(dst):
    dst.update(*TRIP[0])
    for _ in range(120):
        dst.update("Hold on, let me think about it.", "Take your time. Is there anything else?")
    restored = TripPyDST()
    restored.from_cache(dst.to_cache())
    for tracker in (dst, restored):
        tracker.update("I need a train to Ely on Monday")
    expected = {"hotel-area": "north", "hotel-price range": "cheap", "train-destination": "ely", "train-day": "monday"}
    assert get_filled_slots(dst).items() >= expected.items()
    assert restored.info_dict == dst.info_dict
    window = dst._kv_cache.get_window(dst._kv_cache._key)
    assert sum(len(encoded.chunk.input_ids) for encoded in window) <= MAX_WINDOW_TOKENS


def test_a_value_at_the_end_of_a_very_long_utterance_is_found(dst):
    dst.update("It has been a long day and I have a lot to tell you. " * 150 + "I need a train to Ely on Monday.")
    assert get_filled_slots(dst) == {"train-destination": "ely", "train-day": "monday"}


def test_sessions_on_threads_share_a_model_and_stay_isolated():
    assert TripPyDST().model is TripPyDST().model
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run_trip, range(24))) == [run_trip()] * 24


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_tracking_in_a_child_process(method):
    expected = run_trip()
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert pool.submit(run_trip).result() == expected


def test_the_batch_call_gives_the_states_of_update():
    turns = [{"user": user, "system": system, "system_acts": acts} for user, system, acts in TRIP]
    expected = [flatten_belief_state(state["belief_state"]) for state, _ in run_trip()]
    assert list(track_dialogues([{"turns": turns}, {"turns": []}])) == [expected, []]
    with pytest.raises(InputError, match="dialogue 2: turn 1"):
        list(track_dialogues([{"turns": []}, {"turns": [{"user": 3}]}]))


def test_batch_tracking_resolves_booking_acts_with_the_tracked_state(dst):
    acts = [["Book", "Booking", "Name", "zed inn"], ["Inform", "Restaurant", "Food", "thai"]]
    turns = [{"user": "I want a hotel called Zed Inn"}, {"user": "yes please", "system_acts": acts}]
    expected = [flatten_belief_state(dst.update(**turn)["belief_state"]) for turn in turns]
    assert "restaurant-name" not in expected[-1]
    assert list(track_dialogues([{"turns": turns}])) == [expected]


def test_batch_tracking_resolves_booking_acts_as_update_does(dst):
    turns = [
        {"user": "I need a cheap hotel"},
        {"user": "Yes please, book it", "system_acts": [["Inform", "Booking", "Name", "Zed Inn"]]},
    ]
    for turn in turns:
        dst.update(**turn)
    assert next(track_dialogues([{"turns": turns}]))[-1] == get_filled_slots(dst)
    assert get_filled_slots(dst)["hotel-name"] == "zed inn"


def test_a_taxi_does_not_leave_from_its_destination(dst):
    dst.update("I want a museum")
    taxi = dst.update("then a taxi from there to the Blue Heron Inn at 5:15 pm")["belief_state"]["taxi"]
    assert (taxi["departure"], taxi["destination"]) == ("", "blue heron inn")


LONG_LIST = "Here are some options:\n" + "\n".join(
    f"- **{name}**: a {price} {food} restaurant in the {area}, with a table for 4 people on Friday at 19:30."
    for name in ("Golden Wok", "Pizza Hut City Centre", "Curry Garden")
    for price, food, area in (("cheap", "chinese", "north"), ("expensive", "indian", "centre"))
)


def test_a_declined_long_list_fills_no_slot_in_any_later_turn(dst):
    closing = (
        "All of them are popular with visitors, and I would be glad to tell you more about any of them, or to look "
        "for something different if you prefer. Just tell me what you think, and we can take it from there."
    )
    dst.update("No, none of these.", system=f"{LONG_LIST}\n\n{closing}")
    assert get_filled_slots(dst) == {}
    dst.update("That is all, thanks.", system="Can I help with anything else?")
    assert get_filled_slots(dst) == {}


SYSTEM_ACTS = [
    ["recommend", "hotel", "name", "worth house"],
    ["Inform", "Booking", "Name", "Zed Inn"],
    ["Book", "Booking", "Day", "friday"],
    ["Request", "Booking", "Stay", "?"],
    ["Book", "Booking", "Time", "18:00"],
    ["OfferBooked", "Train", "Leave", "09:15"],
    ["Inform", "Restaurant", "Food", "thai"],
]
TURN_RECORDS = st.fixed_dictionaries(
    {"user": st.sampled_from(["", "Yes, book it", "Thai food for 2", "A train to Ely", *(turn[0] for turn in TRIP)])},
    optional={
        "system": st.sampled_from(["", " ", "null", "How about the Worth House?", LONG_LIST]),
        "system_acts": st.lists(st.sampled_from(SYSTEM_ACTS), max_size=2),
    },
)


@given(st.lists(TURN_RECORDS, max_size=5))
def test_tracking_a_dialogue_equals_update_in_states_and_confidences(turns):
    tracker = TripPyDST()
    expected = [(flatten_belief_state(tracker.update(**turn)["belief_state"]), tracker.info_dict) for turn in turns]
    predictions = tracker.model.track_dialogue(
        parse_dialogue({"turns": turns}, "", tracker.model.schema, with_labels=False)
    )
    assert [(prediction.state, prediction.to_info_dict()) for prediction in predictions] == expected
