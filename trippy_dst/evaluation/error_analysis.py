"""The turns at which a predicted slot diverges from its label, grouped by slot, mechanism and kind."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct, field

from trippy_dst.core.dialogue import Dialogue
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.predictions import TurnPrediction
from trippy_dst.evaluation.metrics import ValueMatcher, find_incorrect_slots
from trippy_dst.labeling.slot_labels import SlotLabel, SlotLabeler

EXAMPLES_PER_GROUP = 3
UNREACHABLE = "unreachable"
"""The gold mechanism of a value that no mechanism produces."""
UNKNOWN_MECHANISM = "unknown"
"""The predicted mechanism of a change in a prediction file, which has only states."""


class SlotError(Struct, frozen=True, kw_only=True):
    """An incorrect slot, counted once for the consecutive turns in which neither of its two values changes."""

    dialogue_id: str | int = field(name="dialogue")
    turn_number: int = field(name="turn")
    slot_key: str = field(name="slot")
    kind: str
    """missed, late, spurious or wrong value."""
    mechanism: str
    """The gold mechanism of a missed or late value; otherwise the predicted one."""
    gold: str
    predicted: str
    incorrect_turn_count: int = field(name="turns_wrong")
    system: str
    user: str


class ErrorGroup(Struct, frozen=True, kw_only=True):
    slot_key: str = field(name="slot")
    mechanism: str
    kind: str
    error_count: int = field(name="misses")
    incorrect_turn_count: int = field(name="turns_wrong")
    examples: list[SlotError]


class ErrorSummary(Struct, frozen=True, kw_only=True):
    """Error counts and groups, each in descending order of count."""

    by_kind: dict[str, int]
    by_mechanism: dict[str, int]
    by_slot: dict[str, int]
    groups: list[ErrorGroup]


def select_labeler(dialogue: Dialogue, corpus_labeler: SlotLabeler) -> SlotLabeler:
    """Return a labeler for the schema of `dialogue` if it has its own, else `corpus_labeler`."""
    return SlotLabeler(dialogue.schema) if dialogue.schema else corpus_labeler


def get_gold_mechanism(label: SlotLabel | None) -> str:
    """Return the first mechanism that produces the change in `label`, `none` without a change, or UNREACHABLE."""
    if label is None or not label.changed:
        return Mechanism.NONE
    return label.classes[0][0] if label.classes else UNREACHABLE


def find_slot_errors(
    dialogue: Dialogue, predictions: list[TurnPrediction], labeler: SlotLabeler, matcher: ValueMatcher
) -> Iterator[SlotError]:
    """Yield the errors of one dialogue, ordered by slot and turn.

    Args:
        dialogue: The labelled dialogue.
        predictions: One prediction for each of its turns.
        labeler: Derives the gold mechanisms, unless `dialogue` has its own schema.
        matcher: Compares a gold and a predicted value.
    """
    gold_states, labels = dialogue.states, select_labeler(dialogue, labeler).label_dialogue(dialogue)
    incorrect_slots = {
        index: find_incorrect_slots(turn.state, predictions[index].state, matcher)
        for index, turn in enumerate(dialogue.turns)
        if turn.state is not None
    }
    for key in sorted({key for keys in incorrect_slots.values() for key in keys}):
        values = {
            index: (gold_states[index].get(key, ""), predictions[index].state.get(key, "")) for index in incorrect_slots
        }
        for (gold, predicted), group in groupby(values, values.__getitem__):
            indices = list(group)
            start, end = indices[0], indices[-1] + 1
            if key not in incorrect_slots[start]:
                continue
            update = next((update for update in predictions[start].changes if update.slot_key == key), None)
            if predicted and predicted != predictions[start].previous_state.get(key):
                kind, mechanism = "wrong value" if gold else "spurious", UNKNOWN_MECHANISM
            else:
                is_late = end in incorrect_slots and key not in incorrect_slots[end] and values[end][0] == gold
                kind, mechanism = "late" if is_late else "missed", get_gold_mechanism(labels[start].get(key))
            yield SlotError(
                dialogue_id=dialogue.id,
                turn_number=start + 1,
                slot_key=key,
                kind=kind,
                mechanism=str(update.mechanism if update else mechanism),
                gold=gold,
                predicted=predicted,
                incorrect_turn_count=len(indices),
                system=dialogue.turns[start].system,
                user=dialogue.turns[start].user,
            )


def summarize_errors(errors: list[SlotError]) -> ErrorSummary:
    """Count and group `errors`, keeping the first EXAMPLES_PER_GROUP of each group."""
    groups: dict[tuple[str, str, str], list[SlotError]] = defaultdict(list)
    for error in errors:
        groups[error.slot_key, error.mechanism, error.kind].append(error)
    return ErrorSummary(
        by_kind=dict(Counter(error.kind for error in errors).most_common()),
        by_mechanism=dict(Counter(error.mechanism for error in errors).most_common()),
        by_slot=dict(Counter(error.slot_key for error in errors).most_common()),
        groups=[
            ErrorGroup(
                slot_key=slot_key,
                mechanism=mechanism,
                kind=kind,
                error_count=len(group),
                incorrect_turn_count=sum(error.incorrect_turn_count for error in group),
                examples=group[:EXAMPLES_PER_GROUP],
            )
            for (slot_key, mechanism, kind), group in sorted(groups.items(), key=lambda item: -len(item[1]))
        ],
    )
