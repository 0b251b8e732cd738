"""Repair of the taxi's departure and destination, given by name or by a reference such as `the hotel`."""

import re

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.multiwoz.label_repair.annotated_dialogue import AnnotatedDialogue, get_opposite_slot

_LOCATION = re.compile(
    r"(?P<named>@+)|\b(?:the|my|our|that) (?:(?P<hotel>hotel|guest ?house)|(?P<restaurant>rest[au]+rant)"
    r"|(?P<attraction>attraction|museum|college|park|(?:night ?)?club|theat(?:re|er)|church|pool|cinema|gallery))\b"
)
_ENDPOINT_PREFIXES = {
    "taxi-departure": re.compile(r"\b(?:from|leav(?:e|es|ing)|depart(?:s|ing)?|up at) (?:the )?$"),
    "taxi-destination": re.compile(r"\b(?:to|ar+iv(?:e|es|ing) at|destination (?:is|will be)) (?:the )?$"),
}


def repair_taxi_endpoints(dialogue: AnnotatedDialogue) -> None:
    """Set `taxi-departure` and `taxi-destination` in the turns of `dialogue` where the user gives them."""
    for turn_index, turn in enumerate(dialogue.turns):
        endpoints = _extract_endpoints(dialogue, turn_index)
        if len(set(endpoints.values())) < len(endpoints):
            continue
        for slot_key, location in endpoints.items():
            label, opposite_key = turn.changes.get(slot_key), get_opposite_slot(slot_key)
            # A different label may resolve `the hotel` better than this rule, so keep it unless it is swapped.
            is_swapped = label == endpoints.get(opposite_key) or turn.changes.get(opposite_key) == location
            if not label or is_swapped or any(entity.value == location for entity in turn.user_entities):
                turn.changes[slot_key] = location
            if opposite_key not in endpoints and turn.changes.get(opposite_key) == location:
                del turn.changes[opposite_key]


def _extract_endpoints(dialogue: AnnotatedDialogue, turn_index: int) -> dict[str, str]:
    turn = dialogue.turns[turn_index]
    values_by_offset = {entity.start: entity.value for entity in turn.user_entities}
    endpoints: dict[str, str] = {}
    for match in _LOCATION.finditer(turn.user):
        if turn.get_domain_at(match.start()) != "taxi":
            continue
        for slot_key, prefix in _ENDPOINT_PREFIXES.items():
            if not prefix.search(turn.user[: match.start()]):
                continue
            location = (
                values_by_offset.get(match.start())
                if match["named"]
                else _resolve_venue(dialogue, turn_index, match.lastgroup or "")
            )
            # A reference such as `the hotel` does not overwrite an endpoint that is already set.
            if location and (
                match["named"]
                or not dialogue.get_value(slot_key, turn_index - 1)
                or dialogue.get_value(get_opposite_slot(slot_key), turn_index - 1) == location
            ):
                endpoints.setdefault(slot_key, location)
    return endpoints


def _resolve_venue(dialogue: AnnotatedDialogue, turn_index: int, domain: str) -> str:
    """Return the most recent name in `domain` that was labelled or offered; '' if the offer had several names."""
    slot_key = f"{domain}-name"
    for turn in reversed(dialogue.turns[: turn_index + 1]):
        if turn.changes.get(slot_key, "") not in ("", DONTCARE):
            return turn.changes[slot_key]
        if offered_names := {entity.value for entity in turn.system_entities if entity.entity_type == slot_key}:
            return offered_names.pop() if len(offered_names) == 1 else ""
    return ""
