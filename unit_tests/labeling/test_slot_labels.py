from datetime import datetime

import pytest

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.labeling.slot_labels import SlotLabeler

REFERENCE_TIME = datetime(2027, 1, 9, 10, 0)
LABELER = SlotLabeler(
    Schema(
        (
            Slot("inn-name", refers_to=()),
            Slot("inn-area", values=("north", "south"), refers_to=()),
            Slot("taxi-to", refers_to=("inn-name",)),
        )
    )
)


def get_label_classes(key, *turns):
    return [labels[key].classes if key in labels else None for labels in LABELER.label_dialogue(Dialogue("", turns))]


def test_change_is_labelled_with_its_nearest_source():
    offer = {"system": "Try the Oak?", "system_acts": (Act("recommend", "inn", "name", "oak"),)}
    state = {"inn-name": "oak"}
    assert get_label_classes("inn-name", Turn("yes", **offer, state=state)) == [(("inform", ""),)]
    assert get_label_classes("inn-name", Turn("the Oak, yes", **offer, state=state)) == [(("span", ""),)]
    assert get_label_classes("inn-name", Turn("yes", "Try the Oak?", state=state)) == [(("span", ""),)]
    taxi_turn = Turn("a taxi there", state={**state, "taxi-to": "oak"})
    assert get_label_classes("taxi-to", Turn("the Oak", state=state), taxi_turn) == [None, (("refer", "inn-name"),)]


def test_unreachable_value_has_no_class():
    assert get_label_classes("inn-name", Turn("the usual", state={"inn-name": "oak"})) == [()]


def test_turns_after_a_deletion_accept_none_and_delete():
    turns = Turn("up top", state={"inn-area": "north"}), Turn("scrap that", state={}), Turn("ok", state={})
    expected = [(("categorical", "north"),), (("delete", ""),), (("none", ""), ("delete", ""))]
    assert get_label_classes("inn-area", *turns) == expected


@pytest.mark.parametrize(
    ("slot_settings", "value", "text", "expected"),
    [
        ({"kind": "date"}, "2027-01-10", "Not Friday but Tomorrow please", ["Tomorrow"]),
        ({"kind": "date"}, "2027-03-05", "March 3-5", ["5"]),
        ({"kind": "date"}, "next friday", "Next Friday", ["Next Friday"]),
        ({"kind": "date"}, "2027-01-11|2027-01-10", "tomorrow", ["tomorrow"]),
        ({"kind": "date", "prefer_past": True}, "2027-01-08", "on Friday", ["Friday"]),
        ({"kind": "time"}, "10:20", "Come in 20 minutes", ["in 20 minutes"]),
        ({"verbatim": True}, "AB-12x", "code ab-12X, not AB-13x", ["ab-12X"]),
        ({"verbatim": True}, "C++", "C# or C++", ["C++"]),
        ({"verbatim": True}, "C", "C# or C++", []),
    ],
)
def test_mentions_in_date_time_and_verbatim_slots(slot_settings, value, text, expected):
    dialogue = Dialogue("", (Turn(text, state={"a-b": value}),), reference_time=REFERENCE_TIME)
    [labels] = SlotLabeler(Schema((Slot("a-b", **slot_settings),))).label_dialogue(dialogue)
    assert [text[mention.start : mention.end] for mention in labels["a-b"].mentions] == expected
    assert labels["a-b"].value == value.split("|")[-1]


def test_accepted_relative_date_is_labelled_inform():
    turn = Turn("yes", "Is that fine?", (Act("offer", "a", "b", "Friday"),), {"a-b": "2027-01-15"})
    dialogue = Dialogue("", (turn,), reference_time=REFERENCE_TIME)
    [labels] = SlotLabeler(Schema((Slot("a-b", "date"),))).label_dialogue(dialogue)
    assert labels["a-b"].classes == (("inform", ""),)


@pytest.mark.parametrize(
    ("slot_settings", "first", "second", "expected"),
    [
        ({"strict": True, "values": ("small",)}, "huge", "tiny", False),
        ({"verbatim": True}, "C", "C++", False),
        ({"verbatim": True}, "Ann Lee", "ann lee", True),
        ({"kind": "number"}, "2.5", "25", False),
    ],
)
def test_value_comparison(slot_settings, first, second, expected):
    mention_finder = SlotLabeler(Schema((Slot("a-b", **slot_settings),))).mention_finder
    assert mention_finder.is_same_value("a-b", first, second) is expected
