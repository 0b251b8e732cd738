"""Sampling of slot values and their surface forms."""

import random
import string
from pathlib import Path
from typing import NamedTuple

from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus
from trippy_dst.labeling.mention_finder import MentionFinder
from trippy_dst.multiwoz.augmentation.grammar import Grammar
from trippy_dst.multiwoz.augmentation.time_formatting import WORD_BY_NUMBER, format_minutes, sample_time_expression
from trippy_dst.multiwoz.augmentation.value_pools import POOL_BY_SLOT, build_training_pools

# Seeded generation depends on the order of the domains and slots below.
VENUE_DOMAINS = ("hotel", "restaurant", "attraction")
SEARCH_SLOTS = {
    "hotel": ("area", "price range", "stars", "type", "parking", "internet"),
    "restaurant": ("food", "area", "price range"),
    "attraction": ("type", "area"),
    "train": ("departure", "destination", "day", "leave at", "arrive by"),
    "taxi": ("departure", "destination", "leave at", "arrive by"),
    "hospital": ("department",),
    "police": (),
}
BOOKING_SLOTS = {
    "hotel": ("book people", "book stay", "book day"),
    "restaurant": ("book people", "book day", "book time"),
    "train": ("book people",),
}
AMENITY_SLOTS = ("parking", "internet")
TIME_SLOTS = ("leave at", "arrive by")


class SlotValue(NamedTuple):
    """A normalized value of one slot, with the surface form that expresses it."""

    domain: str
    slot: str
    value: str
    surface_form: str = ""
    source_domain: str = ""
    """The domain that the user refers to instead of stating the value; '' for a stated value."""

    @property
    def slot_key(self) -> str:
        return f"{self.domain}-{self.slot}"


class ValueSampler:
    """Samples values with `rng` from `schema`, the databases of `corpus` and the training pools; holds the grammar."""

    def __init__(self, schema: Schema, corpus: Corpus, rng: random.Random) -> None:
        self.rng = rng
        self.slots = {slot.key: slot for slot in schema.slots}
        self.mention_finder = MentionFinder(schema)
        self.grammar = Grammar.load(Path(__file__).with_name("templates").glob("*.json"))
        self._pools = build_training_pools(schema)
        self._database_foods = sorted({row["food"].lower() for row in corpus.databases["restaurant"]})

    def sample_value(self, domain: str, slot: str) -> SlotValue:
        """Return a random value and surface form for `slot` of `domain`."""
        definition = self.slots[f"{domain}-{slot}"]
        if definition.kind == "time":
            value, surface_form = self._sample_time(definition)
        elif definition.key in POOL_BY_SLOT:
            value, surface_form = self._sample_open_value(definition)
        elif definition.kind == "boolean":
            value = surface_form = "yes" if self.rng.random() < 0.7 else "no"
        elif definition.kind == "number":
            is_out_of_range = slot != "stars" and self.rng.random() < 0.08
            value = str(self.rng.randint(9, 20)) if is_out_of_range else self.rng.choice(definition.values)
            surface_form = WORD_BY_NUMBER[int(value)] if self.rng.random() < 0.4 else value
        else:
            value = self.rng.choice(definition.values)
            surface_form = self.grammar.expand(f"surface form:{value}", self.rng)
        return SlotValue(domain, slot, value, surface_form)

    def sample_similar_name(self, name: SlotValue) -> SlotValue | None:
        """Return a different venue name with the same first word as `name`, or None if the sample is unusable."""
        first_word, _, remaining_words = name.value.removeprefix("the ").partition(" ")
        known_names = [other for other in self.slots[name.slot_key].known_values if other.startswith(f"{first_word} ")]
        surface_form = self.rng.choice(
            [*known_names, f"{first_word} {self._pools.sample_value(name.slot_key, self.rng).split()[-1]}"]
        )
        value = self.mention_finder.normalize_value(name.slot_key, surface_form)
        return (
            name._replace(value=value, surface_form=surface_form)
            if remaining_words and value == surface_form != name.value
            else None
        )

    def _sample_time(self, slot: Slot) -> tuple[str, str]:
        start_hour, end_hour = (11, 23) if slot.name == "book time" else (5, 24)
        value = format_minutes(
            self.rng.randrange(start_hour * 60, end_hour * 60, self.rng.choice([60, 60, 30, 15, 15, 15, 5, 1]))
        )
        surface_form = (
            sample_time_expression(value, (slot.earliest_hour,), self.rng) if self.rng.random() < 0.65 else value
        )
        return value, surface_form.replace("in the evening", self.rng.choice(["in the evening", "at night", "tonight"]))

    def _sample_open_value(self, slot: Slot) -> tuple[str, str]:
        rng = self.rng
        if rng.random() < (0.3 if slot.name == "department" else 0.5):
            value = self._pools.sample_value(slot.key, rng)
        elif slot.domain == "train" and rng.random() < 0.25:
            value = "cambridge"
        else:
            value = rng.choice(
                self._database_foods if slot.name == "food" and rng.random() < 0.6 else slot.known_values
            )
        surface_form = value
        if slot.name == "name" and rng.random() < 0.25:
            short_name = value.removesuffix(" hotel").removesuffix(" guest house").removesuffix(" restaurant")
            surface_form = short_name if self.mention_finder.normalize_value(slot.key, short_name) == value else value
        if rng.random() < 0.5:
            surface_form = string.capwords(surface_form)
        if slot.name == "name" and rng.random() < 0.04:
            surface_form = rng.choice(['"{}"', "“{}”", "'{}'"]).format(surface_form)
        # In `the hotel Elm` the noun is not part of the name, so the name `Hotel Elm` takes no article.
        is_location = slot.name == "name" or slot.domain == "taxi"
        if is_location and not value.startswith(("the ", "hotel ")) and rng.random() < 0.3:
            surface_form = f"the {surface_form}"
        return self.mention_finder.normalize_value(slot.key, value), surface_form
