"""Decoding of dates, times, numbers, and verbatim and strict slots, on constructed network outputs."""

from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Act
from trippy_dst.core.gates import build_slot_classes
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.decoding import Decoder, Thresholds
from unit_tests.inference.network_outputs import build_output

WEDNESDAY = datetime(2027, 3, 3, 10)


def decode_slot(settings, gates, user="fine", span=None, *, system="", offers=(), state=None, history=(), **options):
    """Return the changes of a slot with `settings`, which may copy the slot `a-other`."""
    schema = Schema((Slot("a-b", refers_to=("a-other",), **settings), Slot("a-other")))
    spans = span if isinstance(span, dict) else {span: 1} if span else {}
    output = build_output(schema, {"a-b": gates}, [*history, (system, user)], spans)
    memory = InformMemory.from_acts(tuple(Act("offer", "a", "b", offer) for offer in offers), schema)
    reference_time = options.get("reference_time", WEDNESDAY)
    return Decoder(schema, Thresholds()).decode_turn([output], memory, state or {}, user, reference_time).changes


def decode_value(*arguments, **keywords):
    return next((change.value for change in decode_slot(*arguments, **keywords)), None)


@pytest.mark.parametrize(
    ("kind", "user", "span", "expected", "evidence"),
    [
        ("date", "bring it tomorrow", "tomorrow", "2027-03-04", "tomorrow"),
        ("date", "on March 20th please", "20th", "2027-03-20", "March 20th"),
        ("date", "the day after tomorrow", "tomorrow", "2027-03-05", "the day after tomorrow"),
        ("time", "come in half an hour", "half an hour", "10:30", "half an hour"),
        ("time", "come in 20 minutes", "20", "10:20", "20 minutes"),
        ("time", "in two hours and 15 minutes", "two", "12:15", "two hours and 15 minutes"),
        ("time", "at 18 hrs", "18", "18:00", "18"),
        ("time", "20 minutes past six", "six", "06:20", "20 minutes past six"),
        ("time", "no, one is better", "one", "01:00", "one"),
        ("number", "just the one", "one", "1", "one"),
    ],
)
def test_span_is_resolved_by_kind(kind, user, span, expected, evidence):
    (change,) = decode_slot({"kind": kind}, {"span": 1}, user, span)
    assert (change.value, change.evidence.surface_form) == (expected, evidence)


@pytest.mark.parametrize("span", ["20", "20 minutes"])
def test_relative_time_without_a_reference_time_fills_nothing(span):
    assert decode_value({"kind": "time"}, {"span": 1}, "in 20 minutes", span, reference_time=None) is None


@pytest.mark.parametrize(
    ("kind", "user", "span"),
    [
        ("date", "February 30th", "February 30th"),
        ("date", "the second one", "the second"),
        ("time", "for 2 hours", "2 hours"),
        ("time", "the earlier one", "one"),
        ("time", "we are 4 people", "4"),
        ("number", "I like that one", "one"),
        ("number", "around 5pm", "5"),
    ],
)
def test_numeral_with_another_meaning_fills_nothing(kind, user, span):
    assert decode_value({"kind": kind}, {"span": 1}, user, span) is None


@pytest.mark.parametrize("kind", ["date", "time", "number"])
@pytest.mark.parametrize("mechanism", ["span", "inform", "refer a-other"])
def test_text_of_another_kind_fills_nothing_by_any_mechanism(kind, mechanism):
    text, gates = "whatever suits", {mechanism: 0.9, "dontcare": 0.05}
    assert decode_value({"kind": kind}, gates, text, text, offers=[text], state={"a-other": text}) is None
    assert (
        Decoder(Schema((Slot("a-b", kind),)), Thresholds()).resolve_user_act(Act("inform", "a", "b", text), None)
        is None
    )


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("date", "March 12th", "2027-03-12"),
        ("date", "2027-04-01", "2027-04-01"),
        ("date", "Tomorrow", "2027-03-04"),
        ("time", "5:30 PM", "17:30"),
        ("time", "in 10 minutes", "10:10"),
        ("number", "$40", "40"),
    ],
)
@pytest.mark.parametrize("mechanism", ["span", "inform", "refer a-other"])
def test_offered_or_referred_value_is_resolved(kind, text, expected, mechanism):
    sources = {"system": f"How about {text}?", "offers": [text], "state": {"a-other": text}}
    assert decode_value({"kind": kind}, {mechanism: 1}, "yes", text, **sources) == expected


@pytest.mark.parametrize(
    ("kind", "offers", "user", "expected"),
    [
        ("time", ["19:00", "20:00"], "7", "19:00"),
        ("time", ["19:00", "07:00"], "7", "07:00"),
        ("time", ["19:00"], "7 am", "07:00"),
        ("date", ["2027-04-12", "2027-04-15"], "the 12th", "2027-04-12"),
        ("date", ["March 18th", "March 19th"], "Friday", "2027-03-19"),
        ("date", ["2027-04-12"], "tomorrow", "2027-03-04"),
        ("date", ["2027-04-12"], "March 12th", "2027-03-12"),
        ("date", ["March 19th"], "this Friday", "2027-03-05"),
    ],
)
def test_incomplete_value_is_completed_from_the_offers(kind, offers, user, expected):
    assert decode_value({"kind": kind}, {"span": 1}, user, user, offers=offers) == expected


def test_listed_date_is_resolved_and_pooled_with_the_span():
    settings = {"kind": "date", "values": ("tomorrow", "flexible")}
    (change,) = decode_slot(settings, {"categorical tomorrow": 0.5, "span": 0.3}, "tomorrow", "tomorrow")
    assert (change.value, change.confidence) == ("2027-03-04", pytest.approx(0.8))
    assert decode_value(settings, {"categorical flexible": 1}) == "flexible"


@pytest.mark.parametrize(
    ("kind", "values", "gates", "text", "expected"),
    [
        ("text", ("basic", "full"), {"span": 0.9, "categorical full": 0.05}, "deluxe", None),
        ("text", ("basic", "full"), {"span": 0.5, "categorical full": 0.4}, "complete", "full"),
        ("text", ("basic", "full"), {"span": 1}, "Full", "full"),
        ("text", ("basic", "full"), {"inform": 1}, "deluxe", None),
        ("text", ("basic", "full"), {"refer a-other": 1}, "deluxe", None),
        ("text", ("basic", "full"), {"dontcare": 1}, "any", "dontcare"),
        ("number", ("1", "2"), {"categorical 2": 1}, "seven", None),
        ("number", ("1", "2", "3+"), {"categorical 3+": 1}, "seven", "3+"),
        ("time", ("6 pm", "7 pm"), {"span": 1}, "18:00", "6 pm"),
        ("time", ("6 pm", "7 pm"), {"span": 1}, "18:30", None),
        ("date", ("today", "tomorrow"), {"span": 1}, "March 4th", "tomorrow"),
        ("date", ("today", "tomorrow"), {"span": 1}, "March 9th", None),
    ],
)
def test_strict_slot_takes_only_listed_values(kind, values, gates, text, expected):
    settings = {"kind": kind, "values": values, "strict": True}
    assert decode_value(settings, gates, text, text, offers=[text], state={"a-other": text}) == expected


def test_listed_values_with_one_match_key_are_distinct():
    assert decode_value({"values": ("c", "c++")}, {"categorical c++": 1}, state={"a-b": "c"}) == "c++"


def test_verbatim_values_that_differ_in_case_pool_their_probability():
    spans = {"DeVito": 0.25, "Devito": 0.35, "Smith": 0.4}
    history = [("", "my name is Devito"), ("Smith", "no")]
    (change,) = decode_slot({"verbatim": True}, {"span": 1}, "it is DeVito", spans, history=history)
    assert (change.value, change.confidence) == ("DeVito", pytest.approx(0.6, abs=0.01))


@pytest.mark.parametrize(("previous", "typed"), [("Mcdonald", "McDonald"), ("OBrien", "O'Brien"), ("AB-12", "ab-12")])
@pytest.mark.parametrize("is_confirmed", [False, True])
def test_correction_of_case_or_punctuation_changes_only_a_verbatim_slot(previous, typed, is_confirmed):
    arguments, offers = ({"span": 1}, f"no, it is {typed}", typed), [previous] * is_confirmed
    assert decode_value({"verbatim": True}, *arguments, state={"a-b": previous}, offers=offers) == typed
    assert decode_value({}, *arguments, state={"a-b": previous.lower()}, offers=offers) is None


@pytest.mark.parametrize(
    ("mechanism", "span", "context"),
    [
        ("span", "obrien", {"history": [("", "I am obrien")]}),
        ("span", "O'BRIEN", {"system": "Is O'BRIEN right?"}),
        ("inform", None, {"offers": ["o'brien"]}),
    ],
)
def test_earlier_spelling_or_system_echo_keeps_a_verbatim_value(mechanism, span, context):
    assert decode_value({"verbatim": True}, {mechanism: 1}, "yes", span, state={"a-b": "O'Brien"}, **context) is None


LARGE_SCHEMA = Schema(tuple(Slot(f"a-s{index}", values=("red", "blue")) for index in range(300)))
LARGE_CLASSES = build_slot_classes(LARGE_SCHEMA)
LARGE_DECODER = Decoder(LARGE_SCHEMA, Thresholds())
LARGE_OUTPUT = build_output(LARGE_SCHEMA, {}, [("", "fine")], {})


@given(st.integers(0, 299), st.integers(5, len(LARGE_CLASSES[0]) - 1))
def test_class_indices_follow_the_gate_layout_with_hundreds_of_sources(slot_index, class_index):
    gates = LARGE_OUTPUT.gate_probabilities.copy()
    gates[slot_index, [0, class_index]] = 0, 1
    state = {slot.key: f"value {slot.name}" for slot in LARGE_SCHEMA.slots}
    output, memory = LARGE_OUTPUT._replace(gate_probabilities=gates), InformMemory.from_acts((), LARGE_SCHEMA)
    (change,) = LARGE_DECODER.decode_turn([output], memory, state).changes
    mechanism, argument = LARGE_CLASSES[slot_index][class_index]
    assert (change.mechanism, change.value) == (mechanism, state.get(argument, argument))
