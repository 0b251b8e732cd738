"""Inference of a published data set's schema from its ontology and its train split."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from trippy_dst.core.dialogue import DONTCARE, Dialogue, split_slot_key
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.data.corpus import Corpus

_MIN_REFER_COUNT = 2


def complete_schema(corpus: Corpus) -> Corpus:
    """Return `corpus` with the known values, refer sources, acts and intents of its train split in its schema.

    Slots that train never fills are removed, since a fixed-slot model cannot learn them.
    """
    if not (train := corpus.splits.get("train")):
        return corpus
    values_by_slot, refer_pairs = _collect_values(train), _find_refer_pairs(train)
    slots = tuple(
        replace(
            slot,
            known_values=() if slot.values else tuple(sorted({*slot.known_values, *values_by_slot[slot.key]})),
            refers_to=tuple(sorted(source for target, source in refer_pairs if target == slot.key)),
        )
        for slot in corpus.schema.slots
        if slot.key in values_by_slot
    )
    return replace(corpus, schema=infer_acts_and_intents(Schema(slots), train))


def infer_acts_and_intents(schema: Schema, train: list[Dialogue]) -> Schema:
    """Return `schema` with the valueless user acts and the intents of `train`, where it lists none."""
    turns = [turn for dialogue in train for turn in dialogue.turns]
    acts = {act for turn in turns for act in turn.user_acts or () if not act.value}
    intents = {turn.intent for turn in turns if turn.intent}
    return replace(schema, acts=schema.acts or tuple(sorted(acts)), intents=schema.intents or tuple(sorted(intents)))


def build_corpus_from_states(
    name: str, splits: dict[str, list[Dialogue]], is_categorical: Callable[[str, set[str]], bool]
) -> Corpus:
    """Return the corpus `name`, which has no ontology, with the slots that the states of `splits` fill.

    `is_categorical` takes a slot's key and its values in train.
    """
    train = splits.get("train")
    values_by_slot = _collect_values(train or [dialogue for dialogues in splits.values() for dialogue in dialogues])
    slots = tuple(
        Slot(key, values=tuple(sorted(values)) if train and is_categorical(key, values) else ())
        for key, values in sorted(values_by_slot.items())
    )
    return complete_schema(Corpus(name, Schema(slots), splits))


def _collect_values(dialogues: list[Dialogue]) -> dict[str, set[str]]:
    values_by_slot: dict[str, set[str]] = {}
    for key, label in {entry for dialogue in dialogues for state in dialogue.states for entry in state.items()}:
        values_by_slot.setdefault(key, set()).update(set(label.lower().split("|")) - {DONTCARE})
    return values_by_slot


def _find_refer_pairs(dialogues: list[Dialogue]) -> set[tuple[str, str]]:
    """Return the (target, source) slot keys where a value comes from another domain's slot and not from the text."""
    counts: Counter[tuple[str, str]] = Counter()
    for dialogue in dialogues:
        states = dialogue.states
        for turn, previous_state, state in zip(dialogue.turns, [{}, *states], states, strict=False):
            text = f"{turn.system} {turn.user}".lower()
            for target, label in state.items() - previous_state.items():
                forms = set(label.lower().split("|")) - {DONTCARE}
                if not any(form in text for form in forms):
                    counts.update(
                        (target, source)
                        for source, source_label in previous_state.items()
                        if split_slot_key(source).domain != split_slot_key(target).domain
                        and forms & set(source_label.lower().split("|"))
                    )
    return {pair for pair, count in counts.items() if count >= _MIN_REFER_COUNT}
