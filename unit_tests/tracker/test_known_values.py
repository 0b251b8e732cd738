import copy
import json
import pickle

import pytest

from trippy_dst import TripPyDST
from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.labeling.slot_labels import SlotLabeler
from trippy_dst.pipelines.chat.database import load_database

NAMES = Slot("shop-name", known_values=("silver house", "mason lodge", "saffron brasserie"), suffixes=("shop",))


def track_name(tracker, name):
    tracker.init_session()
    return tracker.update(f"I want a restaurant called {name}.")["belief_state"]["restaurant"]["name"]


@pytest.mark.parametrize(
    ("text", "offers", "expected"),
    [
        ("Silver Horse", [], "silver horse"),
        ("Jason Lodge", [], "jason lodge"),
        ("Silver Huose", [], "silver house"),
        ("Silver Huose", ["Silver Huose"], "silver huose"),
        ("Saffron", [], "saffron brasserie"),
        ("Saffron", ["Saffron"], "saffron"),
        ("Mason Lodge shop", ["Mason Lodge shop"], "mason lodge"),
        ("the Ivy", [], "ivy"),
        ("Ivy", ["The Ivy"], "the ivy"),
    ],
)
def test_other_names_are_not_rewritten(text, offers, expected):
    assert ValueNormalizer(NAMES).normalize_value(text, offers) == expected


def test_known_values_survive_copy_and_pickle_and_share_the_network():
    default, tracker = TripPyDST(), TripPyDST(known_values={"restaurant-name": ["Saffron"]})
    for one in (tracker, copy.copy(tracker), pickle.loads(pickle.dumps(tracker))):
        assert track_name(one, "Saffron") == "saffron"
        assert one.model.predictor is default.model.predictor
    assert track_name(default, "Saffron") == "saffron brasserie"
    schema = tracker.model.schema
    assert "saffron" in schema.slots[schema.slot_indices["taxi-destination"]].known_values


def test_known_values_are_indexed_once_per_content():
    known_values = {"restaurant-name": ["Saffron"]}
    tracker = TripPyDST(known_values=known_values)
    assert TripPyDST(known_values=copy.deepcopy(known_values)).model is tracker.model
    known_values["restaurant-name"][0] = "Saffron Palace"
    assert TripPyDST(known_values=known_values).model.schema.get_slot("restaurant-name").known_values == (
        "saffron palace",
    )
    assert track_name(tracker, "Saffron") == "saffron"


def test_pickle_without_known_values_opens():
    tracker = TripPyDST()
    del tracker._known_values
    assert track_name(pickle.loads(pickle.dumps(tracker)), "Saffron") == "saffron brasserie"


@pytest.mark.parametrize(
    "known_values",
    [
        ["a"],
        {"name": ["a"]},
        {"hotel-name": "a"},
        {"hotel-name": [None]},
        {"hotel-name": [["a"]]},
        {"hotel-stars": ["9"]},
    ],
)
def test_invalid_known_values_are_rejected(known_values):
    with pytest.raises(InputError, match="known_values"):
        TripPyDST(known_values=known_values)


def test_database_columns_become_known_values(tmp_path):
    (tmp_path / "restaurant.json").write_text(json.dumps([{"name": "Golden Wak", "phone": "1"}]))
    known_values = load_database(str(tmp_path), TripPyDST().model.schema).collect_known_values()
    assert known_values == {"restaurant-name": ["Golden Wak"]}
    assert track_name(TripPyDST(known_values=known_values), "Golden Wak") == "golden wak"


def test_label_is_found_under_any_alternative():
    turns = (
        Turn("Fly me to NYC", state={"trip-city": "new york|nyc"}),
        Turn("Thanks", state={"trip-city": "big apple|new york|nyc"}),
    )
    first, second = SlotLabeler(Schema((Slot("trip-city"),))).label_dialogue(Dialogue("a", turns))
    assert (first["trip-city"].value, first["trip-city"].classes) == ("nyc", (("span", ""),))
    assert not second["trip-city"].changed


def test_parsed_quantity_overrides_the_listed_classes():
    state = TripPyDST().update("Book a restaurant table for thirty-two people on Monday morning at 9:15.")
    booking = state["belief_state"]["restaurant"]
    assert (booking["book people"], booking["book time"]) == ("32", "09:15")
