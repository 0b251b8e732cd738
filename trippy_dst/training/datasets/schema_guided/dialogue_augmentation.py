"""Augmentation of the text and values of dialogues whose labels are the words as typed."""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from trippy_dst.core.dialogue import DONTCARE, Dialogue, Turn
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.training.datasets.schema_guided.surface_forms import NUMBER_WORDS, sample_surface_form

_SENTENCE_WITHOUT_VALUES = re.compile(r"(?:^|(?<=[.!?] ))[A-Z][a-zI,' ]{12,}[.!]")


def substitute_values(
    turns: Sequence[Turn], schema: Schema, example_values: Mapping[str, Sequence[str]], rng: random.Random
) -> list[Turn]:
    """Replace about half of the values that have no list, in the text, the acts and the states alike."""
    acts = [act for turn in turns for act in (*turn.system_acts, *(turn.user_acts or ())) if act.value]
    slot_keys = {act.value.lower(): act.slot_key for act in acts}
    labels = {label: key for turn in turns for key, label in (turn.state or {}).items()}
    # A value with several wordings stays, since its mentions would no longer agree.
    slot_keys |= labels | {form: "" for label in labels if "|" in label for form in label.split("|")}
    # A choice among offered quantities ("the later one") depends on their values.
    compared = {act.slot_key for turn in turns for act in turn.system_acts if _count_offers(turn, act.slot_key) > 1}
    replacements: dict[str, str] = {}
    for value, key in slot_keys.items():
        slot = schema.get_slot(key) if key in schema.slot_indices else None
        if slot and _is_replaceable(slot, value, key in compared) and rng.random() < 0.6:
            new_value = sample_surface_form(slot, example_values, rng)
            if new_value and new_value not in slot_keys and new_value not in replacements.values():
                replacements[value] = new_value
    if not replacements:
        return list(turns)
    # Values that stay are matched too, so that a shorter value inside one of them is not replaced.
    alternatives = "|".join(map(re.escape, sorted(slot_keys, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w:./-])(?:{alternatives})(?!\w|[:./-]\d)", re.IGNORECASE)

    def replace_text(text: str) -> str:
        return pattern.sub(lambda match: replacements.get(match[0].lower(), match[0]), text)

    return [
        replace(
            turn.replace_values(lambda _, value: replacements.get(value.lower(), value)),
            user=replace_text(turn.user),
            system=replace_text(turn.system),
        )
        for turn in turns
    ]


def _count_offers(turn: Turn, slot_key: str) -> int:
    return sum(act.slot_key == slot_key and bool(act.value) for act in turn.system_acts)


def _is_replaceable(slot: Slot, value: str, is_compared: bool) -> bool:
    if slot.values or value == DONTCARE or "|" in value or (is_compared and slot.kind != "text"):
        return False
    if slot.kind == "number":
        return value in NUMBER_WORDS[2:] or (value.isdecimal() and 1 < int(value) < 100)
    return len(value) > 2


def remove_punctuation(turns: Sequence[Turn]) -> list[Turn]:
    """Remove the punctuation that ends the user's clauses, as speech recognition does."""
    return [replace(turn, user=re.sub(r"(?<!\.m)[,.!?]+(?=\s|$)", "", turn.user)) for turn in turns]


def collect_filler_sentences(dialogues: Iterable[Dialogue]) -> list[str]:
    """Return the system's sentences that offer no value and ask nothing."""
    turns = (turn for dialogue in dialogues for turn in dialogue.turns)
    texts = (turn.system for turn in turns if turn.user_acts is not None and not any(a.value for a in turn.system_acts))
    return sorted({sentence for text in texts for sentence in _SENTENCE_WITHOUT_VALUES.findall(text)})


def pad_system_turns(turns: Sequence[Turn], sentences: Sequence[str], rng: random.Random) -> list[Turn]:
    """Surround each system turn with filler `sentences`, to the length of an LLM assistant's replies."""

    def sample_filler() -> list[str]:
        return rng.choices(sentences, k=rng.choice([0, 0, 1, 2, 4, 8]))

    return [
        replace(turn, system=" ".join([*sample_filler(), turn.system, *sample_filler()])) if turn.system else turn
        for turn in turns
    ]
