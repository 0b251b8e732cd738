"""Deriving from a dialogue's states the mechanisms that produce each value. Every method trains on these labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from trippy_dst.core.dialogue import DONTCARE, BeliefState, Dialogue, Turn
from trippy_dst.core.gates import Mechanism, SlotClass, get_referred_value
from trippy_dst.core.inform_memory import InformMemory
from trippy_dst.core.relative_values import AnchorContext, find_relative_values
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.labeling.mention_finder import MentionFinder


class Mention(NamedTuple):
    """The characters `start:end` of one utterance."""

    turn_index: int
    speaker: str
    start: int
    end: int


@dataclass(frozen=True)
class SlotLabel:
    """The target for one slot in one turn."""

    value: str
    classes: tuple[SlotClass, ...]
    """Each is correct. Empty if no mechanism produces the value."""
    mentions: tuple[Mention, ...] = ()
    """The mentions of the value so far, oldest first."""
    changed: bool = False
    mentioned: bool = False
    """The turn changes the slot or states its value again."""


_NONE, _DELETE = (Mechanism.NONE, ""), (Mechanism.DELETE, "")
_SPAN, _INFORM = (Mechanism.SPAN, ""), (Mechanism.INFORM, "")


class SlotLabeler:
    """Labels dialogues for the slots of `schema`."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.mention_finder = MentionFinder(schema)

    def label_dialogue(self, dialogue: Dialogue) -> list[dict[str, SlotLabel]]:
        """Return for each turn of `dialogue` a label for every slot that is or was filled; the others are `none`."""
        states = self.normalize_states(dialogue)
        labels: list[dict[str, SlotLabel]] = [{} for _ in states]
        for key in sorted({key for state in states for key in state}):
            for turn_index, label in self._label_slot(self.schema.get_slot(key), dialogue, states):
                labels[turn_index][key] = label
        return labels

    def normalize_states(self, dialogue: Dialogue) -> list[BeliefState]:
        """Return the normalized state of each turn of `dialogue`. An unlabelled turn keeps the previous state."""
        states: list[BeliefState] = []
        for index, turn in enumerate(dialogue.turns):
            previous = states[-1] if states else {}
            if turn.state is None:
                states.append(previous)
            else:
                states.append(
                    {
                        key: self._select_alternative(key, label, previous, dialogue, index)
                        for key, label in turn.state.items()
                    }
                )
        return states

    def _select_alternative(
        self, key: str, label: str, previous: BeliefState, dialogue: Dialogue, turn_index: int
    ) -> str:
        """Select one value of a label `a|b`: the previous state's, else the latest mentioned, else the first."""
        values = [self.mention_finder.normalize_value(key, alternative) for alternative in label.split("|")]
        if len(values) == 1:
            return values[0]
        if previous.get(key) in values:
            return previous[key]
        for turn in reversed(dialogue.turns[: turn_index + 1]):
            for text in (turn.user, *(act.value for act in turn.system_acts if act.slot_key == key), turn.system_text):
                # The longest mention wins, since one alternative may contain another.
                lengths = {
                    value: end - start
                    for value in values
                    for start, end in self.mention_finder.find_spans(key, value, text, dialogue.reference_time)
                }
                if lengths:
                    return max(lengths, key=lengths.__getitem__)
        return values[0]

    def _label_slot(self, slot: Slot, dialogue: Dialogue, states: list[BeliefState]) -> Iterator[tuple[int, SlotLabel]]:
        """Yield the turn index and label of `slot` from the turn that first fills it."""
        mentions: list[Mention] = []
        origin: tuple[SlotClass, ...] = ()
        was_filled = is_relative = False
        for index, (turn, previous_state, state) in enumerate(zip(dialogue.turns, [{}, *states], states, strict=False)):
            value = state.get(slot.key, "")
            changed = value != previous_state.get(slot.key, "")
            if not value:
                if was_filled:
                    yield index, SlotLabel("", (_DELETE,) if changed else (_NONE, _DELETE), (), changed, changed)
                continue
            was_filled = True
            informed_keys = (act.slot_key for act in turn.user_acts or () if act.intent == "inform")
            mentioned = changed or slot.key in informed_keys
            if value == DONTCARE:
                yield index, SlotLabel(value, ((Mechanism.DONTCARE, ""),), (), changed, mentioned)
                continue
            if changed:
                mentions = [
                    mention
                    for earlier_index in range(index)
                    for mention in self._find_mentions(slot, value, dialogue, earlier_index)
                ]
            mentions += self._find_mentions(slot, value, dialogue, index)
            user_mentions = tuple(mention for mention in mentions if mention[:2] == (index, "user"))
            direct = ((Mechanism.CATEGORICAL, value),) if value in slot.values else (_SPAN,) if mentions else ()
            copies = self._find_copies(slot, value, turn, previous_state, state, dialogue.reference_time)
            if changed:
                relative_mentions = () if user_mentions else self._find_relative_mentions(slot, dialogue, states, index)
                if is_relative := bool(relative_mentions):
                    direct, user_mentions = (_SPAN,), relative_mentions
                # Only the nearest source is correct, so that an update names where its value came from.
                origin = direct if user_mentions else (_INFORM,) if _INFORM in copies else copies or direct
                yield index, SlotLabel(value, origin, user_mentions or tuple(mentions), True, True)
            else:
                valid_copies = tuple(copy for copy in copies if copy == _INFORM or copy in origin)
                # No text has a computed value, and its relative expression must not be applied again.
                classes = direct + valid_copies + ((_NONE,) if is_relative else ())
                yield index, SlotLabel(value, classes, tuple(mentions), False, mentioned)

    def _find_relative_mentions(
        self, slot: Slot, dialogue: Dialogue, states: list[BeliefState], turn_index: int
    ) -> tuple[Mention, ...]:
        """Return the user's relative expressions in turn `turn_index` that give `slot` its value in `states`."""
        turn, state = dialogue.turns[turn_index], states[turn_index]
        history = dialogue.iterate_history(turn_index)
        previous_state = states[turn_index - 1] if turn_index else {}
        anchors = AnchorContext(self.schema, previous_state, state, history, dialogue.reference_time)
        return tuple(
            Mention(turn_index, "user", start, end)
            for start, end, value in find_relative_values(slot, turn.user, anchors)
            if value == state[slot.key]
        )

    def _find_mentions(self, slot: Slot, value: str, dialogue: Dialogue, turn_index: int) -> list[Mention]:
        turn = dialogue.turns[turn_index]
        return [
            Mention(turn_index, speaker, *span)
            for speaker, text in (("system", turn.system_text), ("user", turn.user))
            for span in self.mention_finder.find_spans(slot.key, value, text, dialogue.reference_time)
        ]

    def _find_copies(
        self,
        slot: Slot,
        value: str,
        turn: Turn,
        previous_state: BeliefState,
        state: BeliefState,
        reference_time: datetime | None,
    ) -> tuple[SlotClass, ...]:
        """Return the inform and refer classes that give `slot` the `value` in `turn`."""
        copies: list[SlotClass] = []
        if any(act.slot_key == slot.key for act in turn.system_acts):
            offer = InformMemory.from_acts(turn.system_acts, self.schema).get_single_offer(slot.key)
            if offer and (
                self.mention_finder.is_same_value(slot.key, offer, value)
                or (slot.kind == "date" and self.mention_finder.find_spans(slot.key, value, offer, reference_time))
            ):
                copies.append(_INFORM)
        for source_index in self.schema.refer_source_indices[self.schema.slot_indices[slot.key]]:
            source_key = self.schema.slots[source_index].key
            source_value = get_referred_value(slot.key, source_key, previous_state, state)
            if source_value and self.mention_finder.is_same_value(slot.key, source_value, value):
                copies.append((Mechanism.REFER, source_key))
        return tuple(copies)
