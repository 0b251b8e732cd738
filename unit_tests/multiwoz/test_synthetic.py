"""Label consistency and coverage of the synthetic MultiWOZ dialogues."""

import re
from collections.abc import Iterator

import pytest

from trippy_dst.core.dialogue import DONTCARE, BeliefState, Dialogue, Turn
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.synthetic import generate_dialogues
from trippy_dst.multiwoz.synthetic.generator import MAX_TURNS


@pytest.fixture(scope="module")
def schema(multiwoz: Corpus) -> Schema:
    return multiwoz.schema


@pytest.fixture(scope="module")
def dialogues(schema: Schema, multiwoz: Corpus) -> list[Dialogue]:
    return generate_dialogues(schema, multiwoz, 1500, seed=0)


def iterate_transitions(dialogues: list[Dialogue]) -> Iterator[tuple[BeliefState, BeliefState, Turn]]:
    for dialogue in dialogues:
        yield from zip([{}, *dialogue.states], dialogue.states, dialogue.turns, strict=False)


def test_generation_is_deterministic_for_a_seed(schema: Schema, multiwoz: Corpus, dialogues: list[Dialogue]) -> None:
    assert generate_dialogues(schema, multiwoz, 50, seed=0) == dialogues[:50]
    assert generate_dialogues(schema, multiwoz, 1, seed=1)[0].turns != dialogues[0].turns


def test_labels_are_normalized_and_copyable(schema: Schema, dialogues: list[Dialogue]) -> None:
    mention_finder = MentionFinder(schema)
    for dialogue in dialogues:
        for turn_index, (previous_state, state, turn) in enumerate(iterate_transitions([dialogue])):
            # An offer may be accepted one turn later.
            texts = [turn.user, turn.system, dialogue.turns[max(turn_index - 1, 0)].system]
            for slot_key, value in state.items() - previous_state.items():
                slot = schema.slots[schema.slot_indices[slot_key]]
                assert mention_finder.normalize_value(slot_key, value) == value
                assert (
                    value in (DONTCARE, *slot.values)
                    or any(previous_state.get(source_key) == value for source_key in slot.refers_to or ())
                    or any(mention_finder.find_spans(slot_key, value, text) for text in texts)
                ), (slot_key, value, turn)


def test_user_acts_match_the_state_and_cover_the_schema(schema: Schema, dialogues: list[Dialogue]) -> None:
    valueless_acts, filled_keys = set(), set()
    for previous_state, state, turn in iterate_transitions(dialogues):
        assert turn.user_acts is not None
        informed = {(act.slot_key, act.value) for act in turn.user_acts if act.value}
        assert state.items() - previous_state.items() <= informed <= state.items()
        valueless_acts |= {act for act in turn.user_acts if not act.value}
        filled_keys |= state.keys()
    assert valueless_acts == set(schema.acts)
    assert filled_keys == schema.slot_indices.keys()


def test_dialogues_are_short_varied_and_fully_expanded(dialogues: list[Dialogue]) -> None:
    texts = [turn.user for _, _, turn in iterate_transitions(dialogues)]
    assert all(1 <= len(dialogue.turns) <= MAX_TURNS for dialogue in dialogues)
    assert sum(len(turn.system + turn.user) for _, _, turn in iterate_transitions(dialogues)) / len(dialogues) < 330
    assert len(set(texts)) > 0.85 * len(texts)
    assert all(
        turn.user and not re.search(r"[<{}|]", turn.system + turn.user) for _, _, turn in iterate_transitions(dialogues)
    )
    assert any(previous_state.keys() - state.keys() for previous_state, state, _ in iterate_transitions(dialogues))
    multi_turn_dialogues = [dialogue for dialogue in dialogues if len(dialogue.turns) > 1]
    assert (
        0.08
        < sum(not any(turn.system for turn in dialogue.turns) for dialogue in multi_turn_dialogues)
        / len(multi_turn_dialogues)
        < 0.25
    )


def test_some_long_dialogues_span_three_domains(dialogues: list[Dialogue]) -> None:
    final_states = [dialogue.states[-1] for dialogue in dialogues if len(dialogue.turns) >= 10]
    assert sum(len({slot_key.partition("-")[0] for slot_key in state}) >= 3 for state in final_states) > 0.01 * len(
        dialogues
    )


def test_some_turns_set_different_areas_in_two_domains(dialogues: list[Dialogue]) -> None:
    areas = [
        {value for slot_key, value in state.items() - previous_state.items() if slot_key.endswith("-area")}
        for previous_state, state, _ in iterate_transitions(dialogues)
    ]
    assert sum(len(values) > 1 for values in areas) > 0.02 * len(dialogues)


def test_domain_noun_is_excluded_from_name_label(dialogues: list[Dialogue]) -> None:
    names_and_texts = [
        (state.get("hotel-name", ""), turn.user.lower()) for _, state, turn in iterate_transitions(dialogues)
    ]
    assert any(name and f"the hotel {name}" in text for name, text in names_and_texts)
    assert not any(name.startswith("hotel ") and f"the {name}" in text for name, text in names_and_texts)
