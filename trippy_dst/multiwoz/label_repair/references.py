"""Coreference resolution for values such as `the same day` and `the same area as the hotel`."""

import re

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.multiwoz.label_repair.annotated_dialogue import AnnotatedDialogue, get_domain
from trippy_dst.multiwoz.label_repair.constraint_extraction import DAY_SLOTS, is_negated

_SAME = r"\bsame (?:\w+ ){0,2}?(?:and |, )?"
_REFERENCE_PATTERNS = {
    "area": re.compile(rf"{_SAME}(?:area|part of|side of|location|neighbou?rhood|vicinity)"),
    "price range": re.compile(rf"{_SAME}pric"),
    "book day": re.compile(rf"{_SAME}(?:day|date)\b"),
    "book people": re.compile(rf"{_SAME}(?:group|people|party|guests)\b"),
}


_BOOKING_TIME_REFERENCE = re.compile(
    r"\b(?:by|before|for|at|make) (?:the time of )?(?:the|my|our|that) (?:\w+ )?(?:reservation|booking|booked time"
    r"|reserved time)"
)


def resolve_references(dialogue: AnnotatedDialogue) -> None:
    """Copy the value of the referenced slot in each turn of `dialogue` that has an unambiguous reference."""
    for turn_index, turn in enumerate(dialogue.turns):
        _resolve_taxi_arrival(dialogue, turn_index)
        if "same" not in turn.user:
            continue
        for name, pattern in _REFERENCE_PATTERNS.items():
            match = pattern.search(turn.user)
            if not match or is_negated(turn.user, match.start()):
                continue
            active_domain = turn.get_domain_at(match.start())
            slot_key = DAY_SLOTS.get(active_domain, "") if name == "book day" else f"{active_domain}-{name}"
            if (
                slot_key not in dialogue.mention_finder.schema.slot_indices
                or slot_key in turn.constraints
                or dialogue.get_value(slot_key, turn_index - 1)
            ):
                continue
            source_values = {
                get_domain(source): dialogue.get_value(source, turn_index)
                for source in dialogue.get_refer_sources(slot_key)
            }
            source_values = {domain: value for domain, value in source_values.items() if value not in ("", DONTCARE)}
            values = {value for domain, value in source_values.items() if domain in turn.user[match.end() :]}
            values = values or set(source_values.values())
            if len(values) == 1 and (slot_key not in turn.changes or name != "area"):
                turn.changes[slot_key] = values.pop()


def _resolve_taxi_arrival(dialogue: AnnotatedDialogue, turn_index: int) -> None:
    turn = dialogue.turns[turn_index]
    match = _BOOKING_TIME_REFERENCE.search(turn.user)
    booking_time = dialogue.get_value("restaurant-book time", turn_index)
    if (
        match
        and booking_time
        and turn.get_domain_at(match.start()) == "taxi"
        and not dialogue.get_value("taxi-arrive by", turn_index)
    ):
        turn.changes["taxi-arrive by"] = booking_time
