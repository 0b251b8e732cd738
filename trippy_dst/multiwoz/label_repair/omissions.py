"""Repair of explicit user constraints that the labels omit, misspell or assign to the wrong slot."""

import re

from trippy_dst.multiwoz.label_repair.annotated_dialogue import (
    AnnotatedDialogue,
    AnnotatedTurn,
    get_domain,
    get_opposite_slot,
    get_slot_name,
)
from trippy_dst.multiwoz.label_repair.constraint_extraction import AMENITY_PATTERNS


def add_missing_constraints(dialogue: AnnotatedDialogue) -> None:
    """Add the unambiguous extracted constraints of each turn of `dialogue` to its state changes."""
    for turn_index, turn in enumerate(dialogue.turns):
        for slot_key, values in turn.constraints.items():
            current_value = dialogue.get_value(slot_key, turn_index)
            if current_value in values or len(values) > 1 or _is_labeled_in_other_domain(turn, slot_key, values[0]):
                continue
            # A label that is a substring of the constraint (`european`, `modern european`) is not a conflict.
            has_conflicting_label = slot_key in turn.changes and current_value not in values[0]
            if has_conflicting_label and dialogue.mention_finder.find_spans(slot_key, current_value, turn.user):
                continue
            if _is_offered_train_time(dialogue, turn, slot_key, values[0]) or (
                current_value and _is_amenity_question(turn, slot_key)
            ):
                continue
            turn.changes[slot_key] = values[0]


def drop_swapped_labels(dialogue: AnnotatedDialogue) -> None:
    """Delete labels of `dialogue` that belong to the opposite slot, such as `from Ely` labelled as destination."""
    for turn in dialogue.turns:
        for slot_key, value in list(turn.changes.items()):
            if value in turn.constraints.get(get_opposite_slot(slot_key), ()) and value not in turn.constraints.get(
                slot_key, ()
            ):
                del turn.changes[slot_key]


def _is_labeled_in_other_domain(turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    """Return whether another domain of `turn` has `value` as a label, which overrides the detected domain."""
    return any(
        other_value == value
        and other_key != slot_key
        and get_slot_name(other_key).split()[-1] == get_slot_name(slot_key).split()[-1]
        and turn.has_domain(get_domain(other_key))
        and value not in turn.constraints.get(other_key, ())
        for other_key, other_value in turn.changes.items()
    )


def _is_offered_train_time(dialogue: AnnotatedDialogue, turn: AnnotatedTurn, slot_key: str, value: str) -> bool:
    """Return whether `value` selects an offered train (`The 13:11 is fine`) instead of constraining `slot_key`."""
    if slot_key not in ("train-leave at", "train-arrive by"):
        return False
    spans = dialogue.mention_finder.find_spans(slot_key, value, turn.user)
    is_bound = any(turn.user[:start].endswith(("after ", "by ", "before ", "than ")) for start, _ in spans)
    return not is_bound and any(
        dialogue.mention_finder.find_spans(slot_key, value, other.system) for other in dialogue.turns
    )


def _is_amenity_question(turn: AnnotatedTurn, slot_key: str) -> bool:
    """Detect `Do they have parking?`, which MultiWOZ 2.4 labels as a constraint only if `slot_key` is unset."""
    return slot_key in AMENITY_PATTERNS and bool(re.search(r"\b(?:do|does) (?:it|they|th|@)", turn.user))
