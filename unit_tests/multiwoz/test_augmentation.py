"""Value substitution, typing noise, value pools, the template grammar and time formatting."""

import random
from itertools import pairwise

import pytest

from trippy_dst.core.dialogue import Act, Dialogue, Turn
from trippy_dst.core.normalization import make_match_key
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.time_number_parsing import parse_time
from trippy_dst.data.corpus import Corpus
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.augmentation.grammar import Grammar
from trippy_dst.multiwoz.augmentation.time_formatting import format_minutes, sample_time_expression
from trippy_dst.multiwoz.augmentation.typing_noise import add_typing_noise
from trippy_dst.multiwoz.augmentation.value_pools import (
    POOL_BY_SLOT,
    ValuePools,
    build_training_pools,
    load_unseen_pools,
)
from trippy_dst.multiwoz.augmentation.value_substitution import substitute_values

SMALL_SCHEMA = Schema(
    (
        Slot("hotel-name", known_values=("cambridge belfry", "avalon")),
        Slot("taxi-destination"),
        Slot("train-departure"),
        Slot("train-leave at", kind="time"),
    )
)
POOLS = ValuePools({"hotel": ("elm lodge",), "station": ("york",), "location": ("the pier",)}, shift_times=True)


def substitute_turns(*turns: Turn) -> tuple[Turn, ...]:
    return substitute_values(Dialogue("d", turns), MentionFinder(SMALL_SCHEMA), POOLS, random.Random(0)).turns


@pytest.fixture(scope="module")
def schema(multiwoz: Corpus) -> Schema:
    return multiwoz.schema


def test_substitutes_name_in_text_acts_and_all_slots() -> None:
    offer_acts = (Act("recommend", "hotel", "name", "Cambridge Belfry"),)
    state = {"hotel-name": "cambridge belfry", "taxi-destination": "cambridge belfry", "train-departure": "cambridge"}
    (turn,) = substitute_turns(
        Turn("A taxi there, and a train from cambridge", "Try the Cambridge Belfry.", offer_acts, state)
    )
    assert (turn.system, turn.user) == ("Try the Elm Lodge.", "A taxi there, and a train from york")
    assert turn.system_acts[0].value == "elm lodge"
    assert turn.state == {"hotel-name": "elm lodge", "taxi-destination": "elm lodge", "train-departure": "york"}


def test_substitutes_rejected_offer() -> None:
    (turn,) = substitute_turns(Turn("No.", "Avalon?", (Act("recommend", "hotel", "name", "avalon"),), {}))
    assert (turn.system, turn.state) == ("Elm Lodge?", {})


@pytest.mark.parametrize(
    "turn",
    [
        Turn("I leave from here", state={"train-departure": "ely"}),
        Turn("From london kings cross. Yes, London.", state={"train-departure": "london kings cross"}),
        Turn("Avalon or the other", state={"hotel-name": "avalon|cambridge belfry"}),
        Turn("For 5 people", state={"train-leave at": "05:00"}),
    ],
)
def test_keeps_value_with_unlocated_mentions(turn: Turn) -> None:
    assert substitute_turns(turn) == (turn,)


def test_grammar_expands_choices_rules_fields_and_tags() -> None:
    grammar = Grammar({"order": ["(a|one (big|)) <dish> for {who}"], "dish": ["pie"], "dish@bar": ["beer"]})
    rng = random.Random(0)
    expansions = {grammar.expand("order", rng, who="(me)") for _ in range(50)}
    assert expansions == {"a pie for (me)", "one big pie for (me)", "one pie for (me)"}
    assert {grammar.expand("dish", rng, "bar") for _ in range(50)} == {"pie", "beer"}
    with pytest.raises(KeyError, match="drink"):
        grammar.expand("drink", rng)


@pytest.mark.parametrize("earliest_hour", [0, 10])
def test_time_expressions_round_trip(earliest_hour: int) -> None:
    rng = random.Random(0)
    for time in map(format_minutes, range(24 * 60)):
        assert parse_time(sample_time_expression(time, (earliest_hour,), rng), earliest_hour) == time


def test_shifts_time_consistently_in_text_and_state() -> None:
    (turn,) = substitute_turns(Turn("After 10:15", "I have 10:15", (), {"train-leave at": "10:15"}))
    time = (turn.state or {})["train-leave at"]
    assert time != "10:15"
    assert turn.system == f"I have {time}"
    assert MentionFinder(SMALL_SCHEMA).find_spans("train-leave at", time, turn.user)


def find_copyable_slots(dialogue: Dialogue, mention_finder: MentionFinder) -> set[tuple[int, str]]:
    """Return the (turn index, slot key) pairs whose new value has a span in the dialogue history."""
    return {
        (turn_index, slot_key)
        for turn_index, (previous_state, state) in enumerate(pairwise([{}, *dialogue.states]))
        for slot_key, value in state.items() - previous_state.items()
        if slot_key in POOL_BY_SLOT or ":" in value
        if any(
            mention_finder.find_spans(slot_key, value, text)
            for turn in dialogue.turns[: turn_index + 1]
            for text in (turn.user, turn.system)
        )
    }


def test_substitution_preserves_copyable_values(multiwoz: Corpus, schema: Schema) -> None:
    mention_finder, pools, rng = MentionFinder(schema), build_training_pools(schema), random.Random(0)
    dialogues = multiwoz.get_split("train")[:80]
    substituted = [substitute_values(dialogue, mention_finder, pools, rng) for dialogue in dialogues]
    assert (
        sum(augmented.states != original.states for augmented, original in zip(substituted, dialogues, strict=True))
        > 60
    )
    assert substitute_values(dialogues[0], mention_finder, pools, random.Random(0)) == substituted[0]
    for original, augmented in zip(dialogues, substituted, strict=True):
        assert find_copyable_slots(augmented, mention_finder) >= find_copyable_slots(original, mention_finder)


def test_noise_changes_only_user_utterances(multiwoz: Corpus, schema: Schema) -> None:
    mention_finder, rng = MentionFinder(schema), random.Random(0)
    dialogues = multiwoz.get_split("train")[:80]
    noisy = [add_typing_noise(dialogue, mention_finder, rng) for dialogue in dialogues]
    assert sum(augmented != original for augmented, original in zip(noisy, dialogues, strict=True)) > 60
    for original, augmented in zip(dialogues, noisy, strict=True):
        assert augmented.states == original.states
        assert [turn.system for turn in augmented.turns] == [turn.system for turn in original.turns]
        assert find_copyable_slots(augmented, mention_finder) >= find_copyable_slots(original, mention_finder)


def test_unseen_pools_are_disjoint_from_training_data(multiwoz: Corpus, schema: Schema) -> None:
    training_values = {value for values in build_training_pools(schema).values.values() for value in values}
    training_values |= {value for slot in schema.slots for value in slot.known_values}
    for dialogue in multiwoz.get_split("train"):
        for turn in dialogue.turns:
            training_values.update((turn.state or {}).values(), (act.value for act in turn.system_acts))
    training_keys, mention_finder, unseen_pools = (
        set(map(make_match_key, training_values)),
        MentionFinder(schema),
        load_unseen_pools(),
    )
    assert not unseen_pools.shift_times
    for slot_key, pool in POOL_BY_SLOT.items():
        assert [
            value
            for value in unseen_pools.values[pool]
            if make_match_key(value) in training_keys or mention_finder.normalize_value(slot_key, value) != value
        ] == []
