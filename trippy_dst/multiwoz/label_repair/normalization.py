"""Normalization of labels to a single value per slot, in the database's spelling."""

import re

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.multiwoz.label_repair.annotated_dialogue import REMOVED, AnnotatedDialogue, AnnotatedTurn, get_slot_name

_INVALID_VALUES = {"none", "nil", "not mentioned", "yes", "no"}


def normalize_labels(dialogue: AnnotatedDialogue) -> None:
    """Normalize the state changes of `dialogue`, and delete those that are invalid or repeat the current value."""
    state: dict[str, str] = {}
    for turn in dialogue.turns:
        for slot_key, label in list(turn.changes.items()):
            value = (
                label and _select_value(dialogue, turn, slot_key, label)
                if slot_key in dialogue.mention_finder.schema.slot_indices
                else None
            )
            if value is None or value == state.get(slot_key, REMOVED):
                del turn.changes[slot_key]
            else:
                turn.changes[slot_key] = state[slot_key] = value


def _select_value(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, label: str) -> str | None:
    """Return the valid alternative in `label` (`a|b`) that the user mentions first; None for an ambiguous name."""
    alternatives = [dialogue.mention_finder.normalize_value(slot_key, value) for value in re.split(r"[|<>]", label)]
    alternatives = [value for value in alternatives if _is_valid_value(dialogue, slot_key, value)]
    if len(alternatives) < 2:
        return next(iter(alternatives), None)
    user_mentions = sorted(
        (spans, value)
        for value in alternatives
        if (spans := dialogue.mention_finder.find_spans(slot_key, value, turn.raw_turn.user))
    )
    if get_slot_name(slot_key) == "name":
        return user_mentions[0][1] if len(user_mentions) == 1 else None
    return user_mentions[0][1] if user_mentions else alternatives[0]


def _is_valid_value(dialogue: AnnotatedDialogue, slot_key: str, value: str) -> bool:
    slot = dialogue.mention_finder.schema.slots[dialogue.mention_finder.schema.slot_indices[slot_key]]
    if value == DONTCARE or value in slot.values:
        return True
    if slot.kind == "time":
        return bool(re.fullmatch(r"\d\d:\d\d", value))
    if slot.kind == "number":
        return value.isdecimal()
    if get_slot_name(slot_key) == "name" and value not in slot.known_values and _is_known_location(dialogue, value):
        return False
    return bool(value) and value not in _INVALID_VALUES and (not slot.values or slot_key == "attraction-type")


def _is_known_location(dialogue: AnnotatedDialogue, value: str) -> bool:
    schema = dialogue.mention_finder.schema
    location_slot = schema.slots[schema.slot_indices["taxi-destination"]]
    return dialogue.mention_finder.normalize_value(location_slot.key, value) in location_slot.known_values
