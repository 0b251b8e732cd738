"""Generation of dialogues as random sequences of scenarios.

A scenario is a function that appends turns to a `DialogueBuilder` and returns whether its preconditions held.
"""

import random
from collections.abc import Callable

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.multiwoz.augmentation.typing_noise import add_typing_noise
from trippy_dst.multiwoz.synthetic import (
    domain_openings,
    general_acts,
    multi_domain,
    offers,
    replies,
    revisions,
    transport,
)
from trippy_dst.multiwoz.synthetic.dialogue_builder import DialogueBuilder, SystemStyle
from trippy_dst.multiwoz.synthetic.value_sampler import ValueSampler

MAX_TURNS = 14
_SHORT_LENGTH_RANGE = (70, 320)
"""A short dialogue ends when its character count exceeds a limit sampled from this range."""
_LONG_DIALOGUE_PROBABILITY = 0.13
_SYSTEM_STYLE_WEIGHTS = {SystemStyle.NATURAL: 68, SystemStyle.TEMPLATED: 20, SystemStyle.EMPTY: 12}
_NOISE_PROBABILITY = 0.5

# Weights apply to attempts, so a scenario whose preconditions rarely hold needs a high weight.
ScenarioWeights = dict[Callable[[DialogueBuilder], bool], float]
_INITIAL_SCENARIOS: ScenarioWeights = {
    domain_openings.open_search: 54,
    domain_openings.open_by_name: 12,
    domain_openings.open_emergency: 6,
    multi_domain.open_with_distinct_values: 11,
    multi_domain.open_unrelated_domains: 3.5,
    multi_domain.open_with_shared_value: 1,
    multi_domain.answer_for_two_domains: 1.5,
    transport.request_taxi_between_venues: 3,
    transport.reverse_train_route: 2,
    transport.request_train_to_event: 1,
    revisions.negate_value: 7,
    general_acts.add_greeting: 1.5,
    general_acts.add_chitchat: 1.5,
}
_USER_INITIATIVE_SCENARIOS: ScenarioWeights = {
    domain_openings.open_search: 2,
    domain_openings.open_related_domain: 12,
    domain_openings.open_by_name: 1,
    domain_openings.open_emergency: 0.6,
    domain_openings.add_constraints: 5,
    multi_domain.open_with_distinct_values: 0.6,
    multi_domain.open_unrelated_domains: 0.2,
    multi_domain.change_one_domain: 12,
    transport.request_taxi_between_venues: 0.6,
    transport.request_taxi_for_active_venue: 7,
    transport.reverse_train_route: 6,
    revisions.change_value: 9,
    revisions.correct_last_turn: 4,
    revisions.restate_values: 1,
    revisions.relax_constraint: 3.5,
    revisions.delete_value: 5,
    revisions.switch_time_slot: 3,
    revisions.cancel_domain: 1.5,
    revisions.negate_value: 2.5,
    general_acts.request_slots: 14,
    general_acts.add_chitchat: 3,
    general_acts.close_dialogue: 2,
}
_MIXED_INITIATIVE_SCENARIOS: ScenarioWeights = {
    **_USER_INITIATIVE_SCENARIOS,
    replies.answer_question: 20,
    replies.answer_with_value_only: 5,
    replies.answer_with_partial_dontcare: 7,
    replies.answer_amenity_question: 10,
    replies.answer_proposal: 4,
    replies.answer_confirmation: 2,
    replies.answer_failure: 9,
    multi_domain.answer_for_two_domains: 3,
    offers.answer_offer: 42,
    offers.answer_selection: 20,
    offers.reject_selected_venue: 5,
    transport.answer_train_offer: 26,
}
# Mostly value-only answers: they cost few tokens and are hard negatives for the previous domain's slots.
_LONG_DIALOGUE_SCENARIOS: ScenarioWeights = {
    replies.answer_with_value_only: 70,
    replies.answer_question: 5,
    replies.answer_amenity_question: 6,
    offers.answer_offer: 12,
    transport.answer_train_offer: 5,
    multi_domain.change_one_domain: 4,
    revisions.change_value: 2,
    general_acts.request_slots: 3,
    general_acts.add_chitchat: 1,
}


def generate_dialogues(schema: Schema, corpus: Corpus, count: int, seed: int) -> list[Dialogue]:
    """Return `count` labelled synthetic dialogues.

    Args:
        schema: The MultiWOZ schema.
        corpus: The MultiWOZ corpus. Only its restaurant database is read.
        count: The number of dialogues.
        seed: The random seed, which determines the output and is part of each dialogue id.
    """
    rng = random.Random(seed)
    sampler = ValueSampler(schema, corpus, rng)
    dialogues: list[Dialogue] = []
    while len(dialogues) < count:
        builder = DialogueBuilder(
            sampler, rng.choices(list(_SYSTEM_STYLE_WEIGHTS), list(_SYSTEM_STYLE_WEIGHTS.values()))[0]
        )
        if builder.system_style is not SystemStyle.EMPTY and builder.sample_bool(_LONG_DIALOGUE_PROBABILITY):
            _build_long_dialogue(builder)
        else:
            _build_short_dialogue(builder)
        if builder.is_valid:
            dialogue = Dialogue(f"synthetic-{seed}-{len(dialogues)}", tuple(builder.turns[:MAX_TURNS]))
            add_noise = builder.sample_bool(_NOISE_PROBABILITY)
            dialogues.append(add_typing_noise(dialogue, sampler.mention_finder, rng) if add_noise else dialogue)
    return dialogues


def _build_short_dialogue(builder: DialogueBuilder) -> None:
    character_limit = builder.rng.randint(*_SHORT_LENGTH_RANGE)
    follow_ups = (
        _USER_INITIATIVE_SCENARIOS if builder.system_style is SystemStyle.EMPTY else _MIXED_INITIATIVE_SCENARIOS
    )
    while not builder.is_finished:
        scenario = builder.sample_weighted(follow_ups if builder.opened_domains else _INITIAL_SCENARIOS)
        if scenario is not general_acts.add_greeting or not builder.turns:
            scenario(builder)
        builder.is_finished |= sum(len(turn.system) + len(turn.user) for turn in builder.turns) > character_limit


def _build_long_dialogue(builder: DialogueBuilder) -> None:
    """Append several domains in sequence, which share a value only through an explicit reference."""
    builder.refer_probability = 0.25
    for _ in range(builder.rng.choice([2, 2, 3, 3, 4])):
        has_venue = any(key.endswith("-name") for key in builder.state) and len(builder.opened_domains) > 1
        if not (has_venue and builder.sample_bool(0.3) and transport.request_taxi_between_venues(builder)):
            domain_openings.open_search(builder, max_slots=2)
        for _ in range(builder.rng.randint(1, 4)):
            builder.sample_weighted(_LONG_DIALOGUE_SCENARIOS)(builder)
