"""Each mechanism and the update rule, on constructed network outputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trippy_dst.core.dialogue import Act
from trippy_dst.core.gates import build_slot_classes
from trippy_dst.core.inform_memory import InformMemory, SystemActFeature
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.inference.decoding import Decoder, Thresholds
from trippy_dst.inference.outputs import TurnOutput
from unit_tests.inference.network_outputs import TOKENIZER, build_output

SCHEMA = Schema(
    (
        Slot("taxi-to", refers_to=("inn-name", "taxi-from")),
        Slot("taxi-from", refers_to=("taxi-to",), differs_from=("taxi-to",)),
        Slot("taxi-time", kind="time", refers_to=()),
        Slot("inn-name", known_values=("the blue boar",), refers_to=()),
        Slot("inn-area", values=("north", "south"), refers_to=()),
        Slot("inn-wifi", kind="boolean", values=("yes", "no")),
    ),
    acts=(Act("request", "inn", "phone"), Act("inform", "inn")),
    intents=("stay", "ride"),
)
CLASSES = build_slot_classes(SCHEMA)


def decode_turn(gates, previous_state=None, user="fine", span_text=None, offers=(), mention=1.0, acts=(0, 0)):
    """Decode one turn. `gates` maps slots to {class: probability}, and every slot's span is `span_text` in `user`."""
    output = build_output(SCHEMA, gates, [("hello", user)], {span_text: 1} if span_text else {})
    output = output._replace(mention_probabilities=np.full(len(CLASSES), mention), act_probabilities=np.array(acts))
    memory = InformMemory.from_acts(offers, SCHEMA)
    return Decoder(SCHEMA, Thresholds()).decode_turn([output], memory, previous_state or {})


@pytest.mark.parametrize(
    ("user", "second_start", "expected"),
    [
        ("moon bar, yes moon bar", -2, "moon bar"),
        ("oak - do you know Oak", -1, "oak"),
        ("face to face", None, "face to face"),
        ("pizza pizza", -1, "pizza pizza"),
        ("red lion or red fox", -2, "red lion or red fox"),
    ],
)
def test_a_span_does_not_run_from_one_mention_to_the_next(user, second_start, expected):
    (chunk,) = TOKENIZER.tokenize_turn("hello", user)
    span_logits = np.zeros((1, 2, len(chunk.input_ids)))
    span_logits[0, 0, chunk.user.start_index] = span_logits[0, 1, chunk.user.end_index - 1] = 30
    if second_start:
        span_logits[0, 0, chunk.user.end_index + second_start] = 29
    (best_span, _), *_ = TurnOutput(None, span_logits, None, None, None, [chunk]).find_spans(0)
    assert best_span.surface_form == expected


def test_span_copies_an_unknown_value_unchanged():
    prediction = decode_turn(
        {"inn-name": {"span": 0.9}}, user="Try Zorblatt's Nook, please", span_text="Zorblatt's Nook"
    )
    assert prediction.state == {"inn-name": "zorblatt's nook"}
    (change,) = prediction.changes
    assert (change.mechanism, change.source, change.evidence.surface_form) == ("span", "user", "Zorblatt's Nook")
    assert change.confidence == pytest.approx(0.9)


def test_span_is_normalized():
    assert (
        decode_turn({"inn-name": {"span": 1}}, user="the Blue Baor", span_text="Blue Baor").state["inn-name"]
        == "the blue boar"
    )
    assert decode_turn({"taxi-time": {"span": 1}}, user="at 5pm sharp", span_text="5pm").state == {"taxi-time": "17:00"}


def test_span_never_stops_inside_a_word():
    assert decode_turn({"inn-name": {"span": 1}}, user="at Quuxington now", span_text="Q").state == {
        "inn-name": "quuxington"
    }


@pytest.mark.parametrize(
    ("user", "span_text", "time"),
    [
        ("about 10 at night", "10", "22:00"),
        ("by Half past six PM", "six", "18:30"),
        ("at 7:45pm", "7", "19:45"),
        ("for 2 after 7", "7", "07:00"),
        ("at 7 two of us", "7", "07:00"),
        ("from 9:00 to 11:00", "11:00", "11:00"),
    ],
)
def test_span_expands_to_the_whole_time(user, span_text, time):
    assert decode_turn({"taxi-time": {"span": 1}}, user=user, span_text=span_text).state == {"taxi-time": time}


def test_non_time_span_does_not_fill_a_time_slot():
    assert decode_turn({"taxi-time": {"span": 1}}, user="after lunch", span_text="lunch").state == {}


def test_inform_copies_the_systems_offer():
    prediction = decode_turn({"inn-name": {"inform": 1}}, offers=(Act("recommend", "inn", "name", "Blue Boar"),))
    assert prediction.state == {"inn-name": "the blue boar"}
    assert (prediction.changes[0].mechanism, prediction.changes[0].source) == ("inform", "system")


@pytest.mark.parametrize("intent", ["request", "nooffer", "nobook"])
def test_acts_that_offer_nothing_fill_nothing(intent):
    assert decode_turn({"inn-name": {"inform": 1}}, offers=(Act(intent, "inn", "name", "blue boar"),)).state == {}


def test_the_memory_counts_two_spellings_as_one_offer():
    def get_act_feature(*values):
        return InformMemory.from_acts(
            tuple(Act("select", "inn", "name", value) for value in values), SCHEMA
        ).act_features[3]

    assert (get_act_feature(), get_act_feature("The Oak", "oak"), get_act_feature("oak", "elm")) == (
        SystemActFeature.NO_ACTS,
        SystemActFeature.ONE_OFFER,
        SystemActFeature.SEVERAL_OFFERS,
    )


def test_refer_copies_another_slot():
    prediction = decode_turn({"taxi-to": {"refer inn-name": 1}}, {"inn-name": "oak"})
    assert prediction.state == {"inn-name": "oak", "taxi-to": "oak"}
    assert (prediction.changes[0].mechanism, prediction.changes[0].source) == ("refer", "inn-name")


def test_refer_copies_a_value_of_the_same_turn():
    prediction = decode_turn(
        {"taxi-to": {"refer inn-name": 1}, "inn-name": {"span": 1}}, user="the elm", span_text="elm"
    )
    assert prediction.state == {"inn-name": "elm", "taxi-to": "elm"}


def test_mutual_refer_swaps_two_values():
    gates = {"taxi-to": {"refer taxi-from": 1}, "taxi-from": {"refer taxi-to": 1}}
    assert decode_turn(gates, {"taxi-to": "oak", "taxi-from": "elm"}).state == {"taxi-to": "elm", "taxi-from": "oak"}


def test_refer_to_an_empty_slot_changes_nothing():
    assert decode_turn({"taxi-to": {"refer inn-name": 1}}, {"taxi-to": "oak"}).state == {"taxi-to": "oak"}


def test_classes_dontcare_and_delete():
    gates = {"inn-wifi": {"categorical no": 1}, "inn-area": {"dontcare": 1}, "inn-name": {"delete": 1}}
    prediction = decode_turn(gates, {"inn-name": "oak"})
    assert prediction.state == {"inn-wifi": "no", "inn-area": "dontcare"}
    assert prediction.to_info_dict()["changes"]["inn-name"]["previous"] == "oak"


@pytest.mark.parametrize("mechanism", ["span", "inform"])
def test_an_unknown_value_keeps_the_spelling_of_the_systems_offer(mechanism):
    offers = (Act("inform", "inn", "name", "Hip-Hip Hooray!"),)
    prediction = decode_turn(
        {"inn-name": {mechanism: 1}}, user="hip hip hooray it is", span_text="hip hip hooray", offers=offers
    )
    assert prediction.state == {"inn-name": "hip-hip hooray!"}


def test_an_accent_typed_as_two_characters_gives_the_same_value():
    prediction = decode_turn({"inn-name": {"span": 1}}, user="the Cafe\u0301 Zed please", span_text="Cafe\u0301 Zed")
    assert prediction.state == {"inn-name": "caf\u00e9 zed"}


def test_probabilities_of_one_value_are_summed_over_mechanisms():
    gates = {"inn-area": {"categorical south": 0.4, "categorical north": 0.3, "inform": 0.3}}
    (change,) = decode_turn(gates, offers=(Act("inform", "inn", "area", "north"),)).changes
    assert (change.value, change.confidence) == ("north", pytest.approx(0.6))


def test_filled_slot_changes_only_when_mentioned():
    assert decode_turn({"inn-area": {"categorical south": 1}}, {"inn-area": "north"}, mention=0).changes == []


def test_user_acts_and_intent():
    prediction = decode_turn({"inn-area": {"categorical north": 1}}, {"inn-area": "north"}, acts=(1, 1))
    assert prediction.changes == []
    assert prediction.user_acts == [Act("inform", "inn", "area", "north"), Act("request", "inn", "phone")]
    assert prediction.intent == "ride"


@given(st.integers(0, 2**32), st.text(min_size=1, max_size=60), st.sets(st.sampled_from(list(SCHEMA.slot_indices))))
def test_the_changes_are_exactly_the_difference_between_states(seed, user, filled):
    rng, previous_state = np.random.default_rng(seed), dict.fromkeys(sorted(filled), "old")
    chunk = TOKENIZER.tokenize_turn("a system turn", user)[0]
    classes = np.zeros((len(CLASSES), max(map(len, CLASSES))))
    for row, names in zip(classes, CLASSES, strict=False):
        row[: len(names)] = rng.dirichlet([0.3] * len(names))
    span_logits = 5 * rng.normal(size=(len(CLASSES), 2, len(chunk.input_ids)))
    output = TurnOutput(classes, span_logits, rng.random(len(CLASSES)), rng.random(2), rng.random(2), [chunk])
    prediction = Decoder(SCHEMA, Thresholds()).decode_turn([output], InformMemory.from_acts((), SCHEMA), previous_state)
    assert previous_state == dict.fromkeys(filled, "old")
    differing = {
        key: prediction.state.get(key, "")
        for key in SCHEMA.slot_indices
        if prediction.state.get(key) != previous_state.get(key)
    }
    assert {change.slot_key: change.value for change in prediction.changes} == differing
    assert all(prediction.state.values())
    assert all(0 < change.confidence < 1 for change in prediction.changes)


@pytest.mark.parametrize(("winner", "other"), [("taxi-to", "taxi-from"), ("taxi-from", "taxi-to")])
@pytest.mark.parametrize("previous_value", ["", "the quay"])
def test_conflict_is_resolved_by_confidence(winner, other, previous_value):
    previous_state = {other: previous_value} if previous_value else {}
    gates = {winner: {"span": 0.9}, other: {"span": 0.7}, "inn-name": {"span": 0.6}}
    prediction = decode_turn(gates, previous_state, user="a cab for Zorblatt", span_text="Zorblatt")
    assert prediction.state == {**previous_state, winner: "zorblatt", "inn-name": "zorblatt"}
    assert {change.slot_key for change in prediction.changes} == {winner, "inn-name"}


def test_slots_that_differ_may_both_be_dontcare():
    prediction = decode_turn({"taxi-to": {"dontcare": 0.9}, "taxi-from": {"dontcare": 0.8}})
    assert prediction.state == {"taxi-to": "dontcare", "taxi-from": "dontcare"}
