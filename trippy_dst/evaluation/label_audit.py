"""Statistics of a corpus, and the upper bound on JGA that its labels allow. Needs no model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct, field

from trippy_dst.core.dialogue import BeliefState, Dialogue
from trippy_dst.core.gates import Mechanism
from trippy_dst.core.schema import PARSED_KINDS, Schema
from trippy_dst.data.corpus import SPLITS, Corpus
from trippy_dst.evaluation.error_analysis import get_gold_mechanism, select_labeler
from trippy_dst.evaluation.metrics import ValueMatcher, get_primary_scorer
from trippy_dst.evaluation.typed_labels import parse_label
from trippy_dst.labeling.slot_labels import SlotLabel, SlotLabeler

UNKNOWN_SLOT = "the slot is not in the schema"
NO_SOURCE = "not in the text, the system's acts or a slot that it may copy"
NORMALIZED_DIFFERENTLY = "the tracker normalizes it to another value"
WRONG_KIND = "not of the slot's kind"


class UnreachableLabel(Struct):
    """A gold value that the tracker cannot produce, with its first occurrence."""

    slot_key: str = field(name="slot")
    value: str
    cause: str
    dialogue_id: str | int = field(name="dialogue")
    turn_number: int = field(name="turn")
    turn_count: int = field(name="turns")


class SplitAudit(Struct, frozen=True, kw_only=True):
    dialogue_count: int = field(name="dialogues")
    turn_count: int = field(name="turns")
    turn_counts_by_annotation: dict[str, int] = field(name="turns_with")
    changes_by_mechanism: dict[str, int]
    jga_ceiling: float | None
    """The ratio of labelled turns without an unreachable label; None if no turn is labelled."""
    unreachable: list[UnreachableLabel]


class CorpusAudit(Struct, frozen=True, kw_only=True):
    corpus_name: str = field(name="data")
    scorer: str
    slot_count: int = field(name="slots")
    categorical_slot_count: int = field(name="categorical_slots")
    intent_count: int = field(name="intents")
    user_act_count: int = field(name="user_acts")
    slots_never_filled_in_train: list[str]
    splits: dict[str, SplitAudit]


def audit_labels(corpus: Corpus) -> CorpusAudit:
    """Audit each non-empty split of `corpus`, against its schema or, if that is empty, those of its dialogues."""
    if corpus.schema.slots:
        splits = {name: [replace(dialogue, schema=None) for dialogue in split] for name, split in corpus.splits.items()}
        corpus = replace(corpus, splits=splits)
    own_schemas = [dialogue.schema for split in corpus.splits.values() for dialogue in split if dialogue.schema]
    schemas = list({id(schema): schema for schema in own_schemas}.values()) or [corpus.schema]
    slots = {slot.key: slot for schema in schemas for slot in schema.slots}
    scorer_name, matcher = get_primary_scorer(corpus.label_maps, bool(own_schemas))
    auditor = _LabelAuditor(corpus.schema, matcher)
    split_names = [name for name in dict.fromkeys([*SPLITS, *corpus.splits]) if corpus.splits.get(name)]
    train_keys = {key for dialogue in corpus.splits.get("train", []) for state in dialogue.states for key in state}
    return CorpusAudit(
        corpus_name=corpus.name,
        scorer=scorer_name,
        slot_count=len(slots),
        categorical_slot_count=sum(bool(slot.values) for slot in slots.values()),
        intent_count=len({intent for schema in schemas for intent in schema.intents}),
        user_act_count=len({act for schema in schemas for act in schema.acts}),
        slots_never_filled_in_train=[key for key in slots if train_keys and key not in train_keys],
        splits={name: auditor.audit_split(corpus.splits[name]) for name in split_names},
    )


class _LabelAuditor:
    def __init__(self, schema: Schema, matcher: ValueMatcher) -> None:
        self._matcher, self._labeler = matcher, SlotLabeler(schema)

    def audit_split(self, dialogues: list[Dialogue]) -> SplitAudit:
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        labelled_count = sum(turn.state is not None for turn in turns)
        mechanisms: Counter[str] = Counter()
        unreachable: dict[tuple[str, str, str], UnreachableLabel] = {}
        unreachable_turn_count = 0
        for dialogue in dialogues:
            labeler = select_labeler(dialogue, self._labeler)
            labels = labeler.label_dialogue(_remove_unknown_slots(dialogue, labeler.schema))
            changes = (label for turn_labels in labels for label in turn_labels.values() if label.changed)
            mechanisms.update(str(get_gold_mechanism(label)) for label in changes)
            for turn_number, entries in enumerate(self._find_unreachable(dialogue, labels), start=1):
                unreachable_turn_count += bool(entries)
                for entry in entries:
                    unreachable.setdefault(entry, UnreachableLabel(*entry, dialogue.id, turn_number, 0)).turn_count += 1
        return SplitAudit(
            dialogue_count=len(dialogues),
            turn_count=len(turns),
            turn_counts_by_annotation={
                "state": labelled_count,
                "system_acts": sum(bool(turn.system_acts) for turn in turns),
                "user_acts": sum(turn.user_acts is not None for turn in turns),
                "intent": sum(turn.intent is not None for turn in turns),
            },
            changes_by_mechanism=dict(mechanisms.most_common()),
            jga_ceiling=1 - unreachable_turn_count / labelled_count if labelled_count else None,
            unreachable=sorted(unreachable.values(), key=lambda label: -label.turn_count),
        )

    def _find_unreachable(
        self, dialogue: Dialogue, labels: list[dict[str, SlotLabel]]
    ) -> Iterator[list[tuple[str, str, str]]]:
        """Yield for each turn the slot key, gold value and cause of each unreachable label."""
        has_source: dict[str, bool] = {}
        for turn, turn_labels in zip(dialogue.turns, labels, strict=True):
            # The state update carries over an unchanged value that an earlier turn produced.
            has_source = {
                key: bool(label.classes) or (not label.changed and has_source[key])
                for key, label in turn_labels.items()
            }
            yield [
                (key, gold, cause)
                for key, gold in (turn.state or {}).items()
                if (cause := self._find_cause(dialogue, key, gold, turn_labels.get(key), has_source.get(key, False)))
            ]

    def _find_cause(
        self, dialogue: Dialogue, key: str, gold: str, label: SlotLabel | None, has_source: bool
    ) -> str | None:
        """Return why the value `gold` of slot `key` is unreachable, or None if it is reachable."""
        schema = dialogue.schema or self._labeler.schema
        if key not in schema.slot_indices:
            return UNKNOWN_SLOT
        slot = schema.get_slot(key)
        is_parsed = slot.kind in PARSED_KINDS
        # A label that is the words as typed is parsed before it is compared.
        if label is None or not ((is_parsed and dialogue.schema) or self._matcher(gold, label.value)):
            return NORMALIZED_DIFFERENTLY
        if not has_source:
            return NO_SOURCE
        is_span_only = label.classes == ((Mechanism.SPAN, ""),)
        if is_span_only and is_parsed and not parse_label(slot, label.value, dialogue.reference_time):
            return WRONG_KIND
        return None


def _remove_unknown_slots(dialogue: Dialogue, schema: Schema) -> Dialogue:
    def filter_state(state: BeliefState) -> BeliefState:
        return {key: value for key, value in state.items() if key in schema.slot_indices}

    turns = (replace(turn, state=turn.state and filter_state(turn.state)) for turn in dialogue.turns)
    return replace(dialogue, turns=tuple(turns))
