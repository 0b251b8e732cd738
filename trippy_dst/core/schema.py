"""The schema: the slots that a model tracks, the user's acts that carry no value, and the intents."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta

from trippy_dst.core.dialogue import Act, BeliefState, split_slot_key

PARSED_KINDS = ("date", "time", "number")
"""The kinds of slot whose values a parser computes from the text."""


@dataclass(frozen=True)
class Slot:
    """A slot and its settings, which `docs/schema.md` specifies."""

    key: str
    """`domain-name`, as in `hotel-price range`."""
    kind: Literal["text", "date", "time", "number", "boolean"] = "text"
    values: tuple[str, ...] = ()
    """The values that the model selects as classes. Unless `strict`, any other value is copied from the text."""
    known_values: tuple[str, ...] = field(default=(), metadata={"json_key": "known"})
    """The database's values, to which typos are corrected."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Synonyms of values, as in `{"center": "centre"}`."""
    suffixes: tuple[str, ...] = ()
    """Words that users add to a known value, as `station` to a town."""
    refers_to: tuple[str, ...] | None = None
    """The keys of the slots that this one may copy; None allows every other slot of its kind."""
    earliest_hour: Annotated[int, Meta(ge=0, le=12)] = 0
    """An hour below this one without a.m. or p.m. is p.m."""
    differs_from: tuple[str, ...] = ()
    """The keys of the slots that one turn never gives this slot's value, as departure and destination."""
    title: str = ""
    """What the schema-guided model reads instead of `domain, name`."""
    description: str = ""
    verbatim: bool = False
    """Whether the slot's name and values keep their letter case."""
    strict: bool = False
    """Whether only the listed `values` can fill the slot."""
    prefer_past: bool | None = None
    """Whether an incomplete date is resolved backwards; None infers it from the name and description."""

    @cached_property
    def domain(self) -> str:
        return split_slot_key(self.key).domain

    @cached_property
    def name(self) -> str:
        return split_slot_key(self.key).name

    def get_title(self) -> str:
        """Return `title`, which defaults to `domain, name` in words."""
        return self.title or format_title(self.domain, self.name)


@dataclass(frozen=True)
class Schema:
    """The tracked slots in output order, and the other outputs of a model."""

    slots: tuple[Slot, ...]
    acts: tuple[Act, ...] = ()
    """User acts that carry no value: requests, thanks, an inform that names only a domain."""
    intents: tuple[str, ...] = ()
    requestable: tuple[Slot, ...] = ()
    """Slots that users ask for but that are not tracked, such as a price."""
    intent_descriptions: dict[str, str] = field(default_factory=dict)

    @cached_property
    def slot_indices(self) -> dict[str, int]:
        return {slot.key: index for index, slot in enumerate(self.slots)}

    @cached_property
    def domains(self) -> frozenset[str]:
        return frozenset(slot.domain for slot in self.slots)

    @cached_property
    def refer_source_indices(self) -> list[list[int]]:
        """For each slot, the indices of the slots that it may copy."""
        return [
            [self.slot_indices[key] for key in slot.refers_to]
            if slot.refers_to is not None
            else [index for index, other in enumerate(self.slots) if other.kind == slot.kind and other is not slot]
            for slot in self.slots
        ]

    def get_slot(self, slot_key: str) -> Slot:
        """Return the tracked slot `slot_key`."""
        return self.slots[self.slot_indices[slot_key]]

    def nest_state(self, state: BeliefState) -> dict[str, dict[str, str]]:
        """Return `state` as ConvLab's belief state: every slot by domain in schema order, '' where empty."""
        nested: dict[str, dict[str, str]] = {}
        for slot in self.slots:
            nested.setdefault(slot.domain, {})[slot.name] = state.get(slot.key, "")
        return nested


def flatten_belief_state(belief_state: dict[str, dict[str, str]]) -> BeliefState:
    """Return the filled slots of ConvLab's nested `belief_state` by slot key."""
    return {
        f"{domain}-{name}": value for domain, slots in belief_state.items() for name, value in slots.items() if value
    }


def split_identifier(identifier: str) -> str:
    """Return the lower-case words of `identifier`: `pickupTime` gives `pickup time`."""
    return re.sub(r"[\s_.-]+|(?<=[a-z])(?=[A-Z])", " ", identifier).strip().lower()


def to_snake_case(identifier: str) -> str:
    """Return `identifier` as lower-case words joined by underscores."""
    return split_identifier(identifier).replace(" ", "_")


def format_title(domain: str, slot_name: str) -> str:
    """Return `domain, slot_name` in words, without the number of a domain such as `Hotels_2`."""
    return f"{split_identifier(re.sub(r'_\d+$', '', domain))}, {split_identifier(slot_name)}"
