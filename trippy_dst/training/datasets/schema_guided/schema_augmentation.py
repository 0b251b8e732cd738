"""Augmentation of a schema, so that the model depends on no one way of writing it."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace

from trippy_dst.core.dialogue import DONTCARE, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.data.schema_merging import merge_schemas

_GENERIC_DOMAINS = ("task", "request", "form", "booking", "order", "query", "user", "arguments")
_QUESTION_FORMATS = ("What is the {}?", "Which {} does the user give?", "The {} that the user mentions.", "The {}.")


class SchemaAugmenter:
    """Draws variations of schemas from the paraphrases and example values of one corpus."""

    def __init__(self, corpus: Corpus, example_values: Mapping[str, Sequence[str]]) -> None:
        self._example_values = example_values
        self._slot_variants: dict[str, list[Slot]] = {}
        self._intent_variants: dict[str, list[str]] = {}
        for variant in corpus.schema_variants:
            for slot in (*variant.slots, *variant.requestable):
                self._slot_variants.setdefault(slot.key, []).append(slot)
            for intent, description in variant.intent_descriptions.items():
                self._intent_variants.setdefault(intent, []).append(description)

    def augment(self, schema: Schema, turns: Sequence[Turn], rng: random.Random) -> Schema:
        """Return `schema` in other words, with some slots removed and some value lists added, removed or cut."""
        slot_dropout, request_dropout = rng.choice([0, 0, 0, 0.15, 0.4]), rng.choice([0, 0.3, 0.7, 1])
        slots = [slot for slot in schema.slots if rng.random() >= slot_dropout] or list(schema.slots[:1])
        requestable = [slot for slot in schema.requestable if rng.random() >= request_dropout]
        has_descriptions, has_examples, has_kinds = (rng.random() < ratio for ratio in (0.85, 0.2, 0.6))
        is_single_domain = len({slot.domain for slot in schema.slots}) == 1
        generic_domain = rng.choice(_GENERIC_DOMAINS) if is_single_domain and rng.random() < 0.2 else ""

        def reword(slot: Slot) -> Slot:
            variants = [slot, *self._slot_variants.get(slot.key, ())]
            domain, _, name = rng.choice(variants).get_title().partition(", ")
            description = rng.choice(variants).description if has_descriptions else ""
            if description[:1].islower() and not description.startswith(("wh", "how", "the ")) and rng.random() < 0.1:
                description = rng.choice(_QUESTION_FORMATS).format(description)
            if has_examples and (examples := self._example_values.get(slot.key)) and rng.random() < 0.7:
                description += f"{', ' * bool(description)}e.g. {', '.join(rng.choices(examples, k=rng.randint(1, 2)))}"
            kind = slot.kind if has_kinds or slot.kind == "boolean" else "text"
            return replace(slot, kind=kind, title=f"{generic_domain or domain}, {name}", description=description)

        intents = rng.sample(schema.intents, len(schema.intents)) if rng.random() < 0.8 else []
        descriptions = {
            intent: rng.choice([schema.intent_descriptions.get(intent, ""), *self._intent_variants.get(intent, ())])
            for intent in intents
            if has_descriptions and rng.random() < 0.7
        }
        return Schema(
            tuple(reword(self._vary_values(slot, turns, rng)) for slot in slots),
            intents=tuple(intents),
            requestable=tuple(map(reword, requestable)),
            intent_descriptions=descriptions,
        )

    def _vary_values(self, slot: Slot, turns: Sequence[Turn], rng: random.Random) -> Slot:
        """Shuffle, hide or cut a slot's listed values, or list those of a text slot."""
        if slot.kind == "boolean":
            return slot
        slot = replace(slot, strict=False)
        labels = {turn.state[slot.key] for turn in turns if turn.state and slot.key in turn.state} - {DONTCARE}
        values, random_value = list(slot.values), rng.random()
        if values and random_value < 0.15:
            text = " ".join(f"{turn.system} {turn.user}" for turn in turns).lower()
            # Only a value that the text contains can be copied once it is not listed.
            if all(label in text for label in labels):
                values = [value for value in values if value not in labels] if random_value < 0.04 else []
        elif not values and random_value < 0.1 and (examples := self._example_values.get(slot.key)):
            values = sorted({label.partition("|")[0] for label in labels} | {*rng.choices(examples, k=5)})
        return replace(slot, values=tuple(rng.sample(values, len(values))) if len(values) > 1 else ())


def _get_domain_title(slot: Slot) -> str:
    return slot.get_title().partition(", ")[0]


def add_distinct_domains(schema: Schema, other: Schema) -> Schema:
    """Return `schema` merged with `other`, unless they have a domain of the same title, which would be ambiguous."""
    titles = set(map(_get_domain_title, schema.slots))
    return merge_schemas([schema, other]) if titles.isdisjoint(map(_get_domain_title, other.slots)) else schema
