"""The dialogue type that readers produce and that tracking, training and evaluation consume."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from trippy_dst.core.errors import InputError

if TYPE_CHECKING:
    from trippy_dst.core.schema import Schema

DONTCARE = "dontcare"
MAX_UTTERANCE_CHARACTERS = 50_000

BeliefState = dict[str, str]
"""Filled slots only, as `{"hotel-area": "north"}`."""


class SlotName(NamedTuple):
    domain: str
    name: str


def split_slot_key(slot_key: str) -> SlotName:
    """Split `hotel-price range` at its first hyphen. Without a hyphen, the name is empty."""
    domain, _, name = slot_key.partition("-")
    return SlotName(domain, name)


class Act(NamedTuple):
    """A dialogue act in ConvLab's unified format: lower case, with '' for no slot or value."""

    intent: str
    domain: str
    slot: str = ""
    value: str = ""

    @property
    def slot_key(self) -> str:
        return f"{self.domain}-{self.slot}"


@dataclass(frozen=True)
class Turn:
    """A user's utterance and the system's turn before it. The fields from `state` on are labels; None is unlabelled."""

    user: str
    system: str = ""
    system_acts: tuple[Act, ...] = ()
    state: BeliefState | None = None
    user_acts: tuple[Act, ...] | None = None
    intent: str | None = None
    domains: tuple[str, ...] = ()
    """The domains that the turn is scored on, in a corpus that is scored per frame."""

    @property
    def system_text(self) -> str:
        return self.system or format_acts(self.system_acts)

    def replace_values(self, map_value: Callable[[str, str], str]) -> Turn:
        """Return the turn with `map_value(slot_key, value)` applied to its acts and state. The text is unchanged."""

        def map_acts(acts: tuple[Act, ...]) -> tuple[Act, ...]:
            return tuple(act._replace(value=map_value(act.slot_key, act.value)) for act in acts)

        return replace(
            self,
            system_acts=map_acts(self.system_acts),
            user_acts=self.user_acts and map_acts(self.user_acts),
            state=self.state and {key: map_value(key, value) for key, value in self.state.items()},
        )


@dataclass(frozen=True)
class Dialogue:
    """A sequence of turns."""

    id: str | int
    turns: tuple[Turn, ...]
    schema: Schema | None = None
    """The dialogue's own schema, in a corpus of many schemas. Its labels are then the words as typed."""
    reference_time: datetime | None = None
    """The time that relative dates and times are resolved against; None is the clock."""

    @property
    def states(self) -> list[BeliefState]:
        return [turn.state or {} for turn in self.turns]

    def iterate_history(self, turn_index: int) -> Iterator[str]:
        """Yield the utterances before the user's in turn `turn_index`, newest first."""
        yield self.turns[turn_index].system_text
        for turn in reversed(self.turns[:turn_index]):
            yield from (turn.user, turn.system_text)

    def remove_system_acts(self) -> Dialogue:
        """Return the dialogue with the system's turns as text alone."""
        return replace(self, turns=tuple(replace(turn, system=turn.system_text, system_acts=()) for turn in self.turns))


def format_acts(acts: tuple[Act, ...]) -> str:
    """Return the text that the model reads for a turn that has only `acts`."""
    return " ".join(" ".join(filter(None, act)) + "." for act in acts)


def validate_text(text: Any, description: str) -> str:
    """Return `text`; raise InputError that names `description` unless it is a string within the length limit."""
    if not isinstance(text, str):
        raise InputError(f"{description} must be a string, not {type(text).__name__}")
    if len(text) > MAX_UTTERANCE_CHARACTERS:
        raise InputError(f"{description} has {len(text):,} characters; the limit is {MAX_UTTERANCE_CHARACTERS:,}")
    return text


def parse_reference_time(value: Any) -> datetime:
    """Return `value`, a datetime or an ISO 8601 string, as a datetime; raise InputError otherwise."""
    try:
        return value if isinstance(value, datetime) else datetime.fromisoformat(value)
    except TypeError, ValueError:
        raise InputError(f"reference_time must be an ISO time such as '2027-03-03T10:00', not {value!r:.80}") from None
