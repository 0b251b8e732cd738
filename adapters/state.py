"""ConvLab's state dict: creating it, validating one from a caller, and recording a turn in it."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypedDict

from trippy_dst.core.dialogue import Act, BeliefState, split_slot_key
from trippy_dst.core.errors import InputError
from trippy_dst.core.json_fields import convert_value
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import Schema

DialogueState = dict[str, Any]
"""JSON data with ConvLab's keys, which callers may read, write and replace."""

NOTES_KEY = "tracker_notes"
PROBABILITIES_KEY = "belief_state_probs"
_CONTAINER_TYPES = {
    "belief_state": dict,
    "history": list,
    "booked": dict,
    "request_state": dict,
    PROBABILITIES_KEY: dict,
}


class TrackerNotes(TypedDict):
    """The tracker's record of its last turn. It has its own key in the state, since agents overwrite the others."""

    entries: int
    """The length of the history."""
    system_acts: list[Any]
    """The value of `system_action`, so that an unchanged value is not applied to the next turn."""
    topics: list[str]
    """The domains of the user's acts, newest first."""
    said_bye: bool
    """Whether the user's acts included `bye`."""


class SystemTurn(NamedTuple):
    """The system's turn that the user replies to."""

    content: Any
    """Text, or acts where a pipeline has no NLG."""
    acts: tuple[Act, ...]
    caller_acts: tuple[Act, ...] | None
    """The acts that the caller wrote to `system_action` for this turn, or None if the tracker writes that key."""


def create_state(schema: Schema) -> DialogueState:
    """Return the state of a new dialogue, with every slot of `schema` empty."""
    return {
        "user_action": [],
        "system_action": [],
        "belief_state": schema.nest_state({}),
        "booked": {},
        "request_state": {},
        "terminated": False,
        "history": [],
    }


def check_state(state: Any) -> None:
    """Raise InputError if `state` lacks `belief_state` or has a container of the wrong type.

    Values and history entries are validated when they are read. msgspec is not used, since it would copy every
    container on every turn, and its errors omit dict keys.
    """
    if not isinstance(state, dict) or "belief_state" not in state:
        raise InputError(f"a state must be a dict with 'belief_state', as `to_cache` returns, not {state!r:.80}")
    for key, expected_type in _CONTAINER_TYPES.items():
        if key in state and not isinstance(state[key], expected_type):
            raise InputError(f"state[{key!r}] must be a {expected_type.__name__}, not {state[key]!r:.80}")
    for key in ("belief_state", "request_state", PROBABILITIES_KEY):
        for domain, slots in state.get(key, {}).items():
            if not isinstance(slots, dict):
                raise InputError(f"state[{key!r}][{domain!r}] must be a dict of slots, not {slots!r:.80}")


def extract_belief_state(state: DialogueState) -> BeliefState:
    """Return the filled slots of `state` by slot key; raise InputError if a value is not a string or an integer."""
    belief_state = {}
    for domain, slots in state["belief_state"].items():
        for name, value in slots.items():
            if value is None or value == "":
                continue
            if not isinstance(value, (str, int)):
                raise InputError(f"state['belief_state'][{domain!r}][{name!r}] must be a string, not {value!r:.80}")
            belief_state[f"{domain}-{name}"] = str(value)
    return belief_state


def get_tracker_notes(state: DialogueState) -> TrackerNotes:
    """Return the notes in `state`, or those of a new dialogue; raise InputError if they are malformed."""
    if NOTES_KEY not in state:
        return TrackerNotes(entries=0, system_acts=[], topics=[], said_bye=False)
    notes: TrackerNotes = convert_value(state[NOTES_KEY], TrackerNotes, "the optional key state['tracker_notes']")
    return notes


def serialize_acts(acts: Iterable[Act]) -> list[list[str]]:
    """Return `acts` in ConvLab's unified list format."""
    return [list(act) for act in acts]


def update_recent_domains(recent_domains: Iterable[str], acts: Iterable[Act]) -> list[str]:
    """Return `recent_domains` with the domains of `acts` moved to the front, newest first."""
    return list(dict.fromkeys([*reversed([act.domain for act in acts if act.domain != "general"]), *recent_domains]))


def record_turn(state: DialogueState, schema: Schema, system_turn: SystemTurn, prediction: TurnPrediction) -> None:
    """Write `system_turn` and `prediction` to `state`, whose belief state then has every slot of `schema`.

    The containers are replaced, not mutated, so that references from earlier turns keep their contents.
    """
    belief_state = schema.nest_state({})
    for domain, slots in state["belief_state"].items():
        belief_state.setdefault(domain, {}).update(slots)
    for change in prediction.changes:
        domain, name = split_slot_key(change.slot_key)
        belief_state[domain][name] = change.value
    request_state = {domain: dict(slots) for domain, slots in state.get("request_state", {}).items()}
    for act in prediction.user_acts:
        if act.intent == "request":
            request_state.setdefault(act.domain, {})[act.slot] = 0
    bookings = {
        act.domain: [{act.slot: act.value}]
        for act in system_turn.acts
        if act.intent == "book" and act.domain in belief_state
    }
    notes, has_bye_act = get_tracker_notes(state), any(act.intent == "bye" for act in prediction.user_acts)
    state.update(
        # A turn after a `bye` resets the flag, unless the caller had set it.
        terminated=has_bye_act or (bool(state.get("terminated")) and not notes["said_bye"]),
        belief_state=belief_state,
        request_state=request_state,
        user_action=serialize_acts(prediction.user_acts),
        booked={**bookings, **state.get("booked", {})},
    )
    state[NOTES_KEY] = TrackerNotes(
        entries=len(state["history"]),
        system_acts=serialize_acts(system_turn.acts if system_turn.caller_acts is None else system_turn.caller_acts),
        topics=update_recent_domains(notes["topics"], prediction.user_acts),
        said_bye=has_bye_act,
    )
