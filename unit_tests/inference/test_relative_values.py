"""Decoding and labelling of values that are stated relative to another one, on constructed network outputs."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Dialogue, Turn
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.relative_values import AnchorContext, find_relative_values
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.decoding import Decoder, Thresholds
from trippy_dst.labeling.slot_labels import SlotLabeler
from unit_tests.helpers.small_multiwoz import SCHEMA
from unit_tests.inference.network_outputs import build_output

TIME, PEOPLE, DAY, STAY = "restaurant-book time", "hotel-book people", "hotel-book day", "hotel-book stay"
CABIN_SCHEMA = Schema(
    (
        Slot("cabin-arrival", "date"),
        Slot("cabin-nights", "number"),
        Slot("cabin-towels", "number"),
        Slot("cabin-extra beds", "number"),
        Slot("cabin-date of birth", "date"),
        Slot("boat-date", "date"),
    )
)
WEDNESDAY = datetime(2027, 3, 3, 10)


def decode_state(gates, user, span, state, *, history=(), schema=SCHEMA, reference_time=None, chunk_count=1):
    outputs = [build_output(schema, gates, [*history, ("", user)], {span: 1})] * chunk_count
    memory = InformMemory.from_acts((), schema)
    return Decoder(schema, Thresholds()).decode_turn(outputs, memory, state, user, reference_time).state


@pytest.mark.parametrize(
    ("key", "state", "user", "span", "expected"),
    [
        (TIME, {TIME: "19:00"}, "seat us 25 minutes later", "25", "19:25"),
        (TIME, {TIME: "19:00"}, "for two an hour and a half earlier", "hour", "17:30"),
        (TIME, {TIME: "19:00"}, "an hour and ten minutes later suits", "an hour", "20:10"),
        (TIME, {TIME: "23:30"}, "push the table back by two hours", "two hours", "01:30"),
        (TIME, {TIME: "19:00"}, "bring it forward half an hour", "half an hour", "18:30"),
        (TIME, {}, "the film is at 9pm, so 90 minutes before that", "90 minutes", "19:30"),
        (TIME, {TIME: "19:00"}, "ten minutes before 8 pm", "ten minutes", "19:50"),
        (TIME, {TIME: "19:00"}, "a few hours later", "hours later", "19:00"),
        (TIME, {TIME: "19:00"}, "2 or 3 hours later", "3 hours", "19:00"),
        (TIME, {TIME: "19:00"}, "an hour after the film", "an hour", "19:00"),
        (TIME, {TIME: "dontcare"}, "two hours later", "two", "dontcare"),
        (TIME, {}, "two hours later", "two", None),
        ("taxi-arrive by", {TIME: "19:00"}, "be there ten minutes before our reservation", "ten", "18:50"),
        ("taxi-arrive by", {TIME: "19:00"}, "be there ten minutes before the concert", "ten", None),
        (PEOPLE, {PEOPLE: "4"}, "we have three more guests", "three", "7"),
        (PEOPLE, {PEOPLE: "4"}, "count two people fewer", "two", "2"),
        (PEOPLE, {PEOPLE: "4"}, "two of my cousins backed out", "two", "2"),
        (PEOPLE, {PEOPLE: "8"}, "fit in another guest", "another guest", "9"),
        (PEOPLE, {PEOPLE: "4"}, "me and 2 more people", "2", "3"),
        (PEOPLE, {PEOPLE: "4"}, "me and two more", "two", "4"),
        (PEOPLE, {PEOPLE: "4"}, "one more question", "one", "4"),
        (PEOPLE, {PEOPLE: "4"}, "six or more", "six", "6"),
        (PEOPLE, {PEOPLE: "2"}, "three fewer", "three", "2"),
        (PEOPLE, {"train-book people": "3"}, "the same group and two more", "two", "5"),
        (PEOPLE, {"train-book people": "3"}, "add 2 guests", "2", "2"),
        (PEOPLE, {}, "two more guests", "two", None),
        (STAY, {STAY: "3"}, "shorten the stay by two nights", "two", "1"),
        (STAY, {STAY: "3"}, "give us one more week", "one", "10"),
        (STAY, {STAY: "3"}, "two more guests", "two", "3"),
        (STAY, {DAY: "saturday"}, "keep the room till Wednesday", "Wednesday", "4"),
        (STAY, {DAY: "saturday"}, "keep the room till Saturday", "Saturday", None),
        (STAY, {"train-day": "saturday"}, "keep the room till Wednesday", "Wednesday", None),
        (DAY, {DAY: "sunday"}, "we come three days later", "three days", "wednesday"),
        (DAY, {"train-day": "monday"}, "a bed for the previous night", "previous", "sunday"),
        (DAY, {"train-day": "monday"}, "a bed from the day after the train", "day after", "tuesday"),
        (DAY, {"train-day": "monday"}, "a bed from the day after the funeral", "day after", None),
        (DAY, {"train-day": "monday", "restaurant-book day": "friday"}, "from the next day", "next", None),
        (DAY, {DAY: "monday"}, "the race is on Friday, so the night before", "night before", "thursday"),
        (DAY, {}, "two days before Monday", "Monday", "saturday"),
        (DAY, {}, "2 days from Monday", "Monday", "monday"),
        (DAY, {}, "it is Sunday today, and we come the day after tomorrow", "tomorrow", "tuesday"),
        (DAY, {}, "it is Sunday today, and we come in ten days", "ten days", None),
        (DAY, {DAY: "monday"}, "we come tomorrow", "tomorrow", "monday"),
    ],
)
def test_relative_value_is_computed_or_leaves_the_slot(key, state, user, span, expected):
    assert decode_state({key: {"span": 1}}, user, span, state).get(key) == expected


@pytest.mark.parametrize(
    ("name", "state", "user", "span", "expected"),
    [
        ("arrival", {"cabin-arrival": "2027-03-31"}, "a week later", "week", "2027-04-07"),
        ("arrival", {"cabin-arrival": "2027-03-31"}, "postpone it by two days", "two days", "2027-04-02"),
        ("arrival", {"cabin-arrival": "2027-03-31"}, "the day after tomorrow", "the day", "2027-03-05"),
        ("arrival", {"boat-date": "2027-04-01"}, "the day before", "day", "2027-03-31"),
        ("arrival", {"cabin-date of birth": "1990-04-01"}, "the day before", "day", None),
        ("nights", {"cabin-arrival": "2027-03-30"}, "until April 4", "4", "5"),
        ("towels", {"cabin-towels": "2"}, "three more towels", "three", "5"),
        ("towels", {"cabin-towels": "2"}, "three extra large towels", "three", "3"),
        ("towels", {"cabin-nights": "2"}, "three more towels", "three", "3"),
        ("extra beds", {"cabin-extra beds": "2"}, "no, three extra beds", "three", "3"),
    ],
)
def test_relative_value_in_another_schema(name, state, user, span, expected):
    key = f"cabin-{name}"
    decoded = decode_state({key: {"span": 1}}, user, span, state, schema=CABIN_SCHEMA, reference_time=WEDNESDAY)
    assert decoded.get(key) == expected


def test_current_day_comes_from_the_history_or_the_reference_time():
    arguments = {DAY: {"span": 1}}, "from tomorrow", "tomorrow", {}
    assert decode_state(*arguments, reference_time=WEDNESDAY) == {DAY: "thursday"}
    assert decode_state(*arguments, reference_time=WEDNESDAY, history=[("", "today's Friday")]) == {DAY: "saturday"}


def test_relative_expression_overrides_a_categorical_class():
    assert decode_state({PEOPLE: {"categorical 2": 1}}, "two fewer", "two", {PEOPLE: "7"}) == {PEOPLE: "5"}
    assert decode_state({DAY: {"categorical friday": 1}}, "from tomorrow", "tomorrow", {}) == {}


def test_stay_is_decoded_after_its_start_day():
    gates = {STAY: {"span": 1}, DAY: {"categorical tuesday": 1}}
    assert decode_state(gates, "Tuesday until Friday", "until Friday", {DAY: "monday"}) == {DAY: "tuesday", STAY: "3"}


def test_change_is_applied_once():
    gates, state = {PEOPLE: {"span": 1}}, {PEOPLE: "5"}
    assert decode_state(gates, "thanks", "two more", state, history=[("", "two more guests")]) == state
    assert decode_state(gates, "two more guests", "two more", state, chunk_count=2) == {PEOPLE: "7"}


def test_relative_expression_is_a_span_label_in_its_own_turn_only():
    turns = (
        Turn("from Monday", state={DAY: "monday"}),
        Turn("no, two days later", state={DAY: "wednesday"}),
        Turn("thanks", state={DAY: "wednesday"}),
    )
    _, changed, unchanged = (labels[DAY] for labels in SlotLabeler(SCHEMA).label_dialogue(Dialogue(1, turns)))
    assert (changed.classes, changed.mentions) == ((("span", ""),), ((1, "user", 4, 18),))
    assert ("none", "") in unchanged.classes
    assert not unchanged.mentions


@given(st.integers(0, 24 * 60 - 1), st.integers(1, 600))
def test_opposite_shifts_cancel(start_minutes, shift_minutes):
    value = original = "{:02}:{:02}".format(*divmod(start_minutes, 60))
    for direction in ("later", "earlier"):
        context = AnchorContext(SCHEMA, {TIME: value}, {})
        ((_, _, shifted),) = find_relative_values(SCHEMA.get_slot(TIME), f"{shift_minutes} min {direction}", context)
        assert shifted != value
        value = shifted
    assert value == original
