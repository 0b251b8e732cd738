"""Augmented dialogues, each with its own schema, drawn from a corpus of many schemas."""

import random
from collections.abc import Sequence
from dataclasses import replace

from trippy_dst.core.dialogue import DONTCARE, Act, Dialogue, Turn
from trippy_dst.core.errors import InputError
from trippy_dst.core.schema import Schema
from trippy_dst.data.corpus import Corpus
from trippy_dst.inference.schema_guided.query_groups import MAX_GROUP_SLOTS
from trippy_dst.training.datasets.epoch_sampler import concatenate_turns
from trippy_dst.training.datasets.schema_guided.dialogue_augmentation import (
    pad_system_turns,
    remove_punctuation,
    substitute_values,
)
from trippy_dst.training.datasets.schema_guided.form_filling import FormFiller
from trippy_dst.training.datasets.schema_guided.schema_augmentation import SchemaAugmenter, add_distinct_domains

_MAX_TURNS, _SHORT_DIALOGUE_TURNS = 14, 6
_MIN_TURNS_PER_SCHEMA = 7
_GENERAL_INTENTS = {
    **dict.fromkeys(("affirm", "affirm_intent", "select"), "affirm"),
    **dict.fromkeys(("negate", "negate_intent"), "negate"),
    "request_alts": "request_alts",
}
"""SGD's acts that are general acts here."""


class CorpusSampler:
    """Draws augmented dialogues from the train split of one corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._dialogues = [one for one in corpus.get_split("train") if one.turns and one.schema and one.schema.slots]
        if not self._dialogues:
            raise InputError(f"data set {corpus.name} has no train dialogues with a schema of their own")
        self._example_values = _collect_example_values(self._dialogues) | corpus.example_values
        self._augmenter = SchemaAugmenter(corpus, self._example_values)
        self._by_schema: dict[int, list[Dialogue]] = {}
        for dialogue in self._dialogues:
            self._by_schema.setdefault(id(dialogue.schema), []).append(dialogue)

    def sample(self, filler_sentences: Sequence[str], rng: random.Random) -> list[Dialogue]:
        """Return dialogues that share one augmented schema, whose descriptions are then encoded once for all."""
        first, unrelated = rng.choices(self._dialogues, k=2)
        siblings = self._by_schema[id(first.schema)]
        schema = (
            add_distinct_domains(_get_schema(first), _get_schema(unrelated))
            if rng.random() < 0.15
            else _get_schema(first)
        )
        turn_lists: list[list[Turn]] = []
        for dialogue in [first, *(one for one in rng.sample(siblings, min(len(siblings), 5)) if one is not first)]:
            if sum(map(len, turn_lists)) < _MIN_TURNS_PER_SCHEMA:
                turn_lists.append(_vary_text(self._extend(dialogue, unrelated, rng), filler_sentences, rng))
        all_turns = [turn for turns in turn_lists for turn in turns]
        schema = self._augmenter.augment(replace(schema, slots=schema.slots[:MAX_GROUP_SLOTS]), all_turns, rng)
        return [
            Dialogue(first.id, tuple(_restrict_labels(one, schema) for one in turns), schema) for turns in turn_lists
        ]

    def _extend(self, dialogue: Dialogue, unrelated: Dialogue, rng: random.Random) -> list[Turn]:
        """Substitute values, and continue a short dialogue with generated turns or with another dialogue."""
        turns, random_value = self._substitute(dialogue, rng), rng.random()
        if len(turns) > _SHORT_DIALOGUE_TURNS or random_value < 0.55:
            return turns
        if random_value < 0.68:
            opening = turns[: rng.randint(0, 2)]
            state = (opening[-1].state or {}) if opening else {}
            return (
                opening + FormFiller(self._example_values, rng).generate_turns(_get_schema(dialogue).slots, state)
                or turns
            )
        # A dialogue of the same schema is a change of mind; an unrelated one is a second task, or off topic.
        other = rng.choice(self._by_schema[id(dialogue.schema)]) if random_value < 0.86 else unrelated
        first, second = rng.sample([turns, self._substitute(other, rng)], 2)
        return concatenate_turns(first[: rng.randint(1, len(first))], second)

    def _substitute(self, dialogue: Dialogue, rng: random.Random) -> list[Turn]:
        return substitute_values(dialogue.turns, _get_schema(dialogue), self._example_values, rng)


def _get_schema(dialogue: Dialogue) -> Schema:
    assert dialogue.schema is not None
    return dialogue.schema


def _vary_text(turns: list[Turn], filler_sentences: Sequence[str], rng: random.Random) -> list[Turn]:
    if len(turns) > 4 and rng.random() < 0.4:
        turns = turns[: rng.randint(3, len(turns))]
    if rng.random() < 0.1:
        turns = remove_punctuation(turns)
    if rng.random() < 0.06:
        turns = pad_system_turns(turns[:_SHORT_DIALOGUE_TURNS], filler_sentences, rng)
    return turns[:_MAX_TURNS]


def _collect_example_values(dialogues: list[Dialogue]) -> dict[str, tuple[str, ...]]:
    values: dict[str, set[str]] = {}
    for dialogue in dialogues:
        for slot in _get_schema(dialogue).slots:
            label = (dialogue.turns[-1].state or {}).get(slot.key, DONTCARE)
            if slot.kind == "text" and not slot.values and label != DONTCARE:
                values.setdefault(slot.key, set()).add(label.partition("|")[0])
    return {key: tuple(sorted(examples)) for key, examples in values.items()}


def _restrict_labels(turn: Turn, schema: Schema) -> Turn:
    acts = turn.user_acts and tuple(
        Act(_GENERAL_INTENTS[act.intent], "general") if act.intent in _GENERAL_INTENTS else act
        for act in turn.user_acts
    )
    state = {key: value for key, value in (turn.state or {}).items() if key in schema.slot_indices}
    return replace(turn, state=state, user_acts=acts)
