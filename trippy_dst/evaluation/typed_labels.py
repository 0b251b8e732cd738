"""Comparison of labels that are the words as typed (`next Friday`, `7.30`) with the tracker's parsed values."""

from dataclasses import replace
from datetime import datetime
from functools import cache

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.core.schema import PARSED_KINDS, Schema, Slot
from trippy_dst.inference.value_parser import SlotValueParser


def parse_label(slot: Slot, label: str, reference_time: datetime | None) -> set[str]:
    """Return the values that the parser of `slot` reads in `label`: two for a time without a.m. or p.m., or none."""
    slots = [replace(slot, earliest_hour=hour) for hour in (0, 12)] if slot.kind == "time" else [slot]
    return {value for each in slots if (value := SlotValueParser(each).parse_text(label, (), reference_time))}


def align_predictions(
    dialogue: Dialogue, predictions: list[TurnPrediction], corpus_schema: Schema | None = None
) -> list[TurnPrediction]:
    """Replace each predicted date, time or number that its label parses to by that label, so that matchers accept it.

    Args:
        dialogue: The labelled dialogue. If it has its own schema, its labels are the words as typed.
        predictions: One prediction for each of its turns.
        corpus_schema: The schema of a dialogue without its own. Readers normalize such labels, except for dates.
    """
    schema, kinds = (dialogue.schema, PARSED_KINDS) if dialogue.schema else (corpus_schema, ("date",))
    slots = {slot.key: slot for slot in schema.slots if slot.kind in kinds} if schema else {}
    if not slots:
        return predictions

    @cache
    def align_value(key: str, label: str, value: str) -> str:
        forms = label.split("|") if label and key in slots else ()
        return next((form for form in forms if value in parse_label(slots[key], form, dialogue.reference_time)), value)

    return [
        prediction._replace(
            state={key: align_value(key, gold.get(key, ""), value) for key, value in prediction.state.items()}
        )
        for gold, prediction in zip(dialogue.states, predictions, strict=True)
    ]
