"""The slot changes of one turn, and the repair of two changes that claim the same words."""

from typing import Any, TypedDict

from trippy_dst.core.number_parser import find_quantities, has_other_unit, infer_count_unit
from trippy_dst.core.schema import Schema
from trippy_dst.core.time_number_parsing import normalize_preserving_offsets

SHORT_ANSWER = "short_answer"
"""The mechanism of a value that `parse_short_answer` gave."""


class SlotChange(TypedDict):
    """An entry of `changes` in the tracker's `info_dict`. A short answer has no confidence."""

    value: str
    previous: str
    mechanism: str
    source: str
    confidence: float | None
    evidence: dict[str, Any] | None


type Changes = dict[str, SlotChange]
type Repairs = dict[str, SlotChange | None]
"""Replacements of changes by slot key. None discards a change."""


def reparse_shared_spans(schema: Schema, changes: Changes) -> Repairs:
    """Return a replacement for each number in `changes` whose span a more confident change of its domain also has.

    The replacement is the utterance's only unclaimed quantity in the slot's unit, or None if there is no such one.
    """
    replacements: Repairs = {}
    for key, change in changes.items():
        slot, evidence = schema.get_slot(key), change["evidence"]
        if slot.kind != "number" or not evidence:
            continue
        claims = [
            (range(span["start"], span["end"]), other["confidence"] or 0)
            for other_key, other in changes.items()
            if other_key != key and schema.get_slot(other_key).domain == slot.domain
            if (span := other["evidence"]) and span["utterance"] == evidence["utterance"]
        ]
        if not any(
            evidence["start"] in span and confidence > (change["confidence"] or 0) for span, confidence in claims
        ):
            continue
        text, unit = normalize_preserving_offsets(evidence["utterance"]), infer_count_unit(slot.name)
        quantities = [
            quantity
            for quantity in find_quantities(text, unit)
            if not has_other_unit(text, quantity, unit) and not any(quantity.start in span for span, _ in claims)
        ]
        replacements[key] = None
        if len(quantities) == 1 and (value := quantities[0].digits):
            new_evidence = {**evidence, "start": quantities[0].start, "end": quantities[0].end}
            replacements[key] = {**change, "value": value, "evidence": new_evidence}
    return replacements
