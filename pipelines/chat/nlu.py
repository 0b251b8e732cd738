"""The chat's language understanding: the tracker, general acts, relative times and short answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from trippy_dst.adapters.acts import read_acts
from trippy_dst.core.dialogue import Act, BeliefState, Turn, split_slot_key, validate_text
from trippy_dst.core.normalization import make_match_key, split_words
from trippy_dst.core.schema import Slot, flatten_belief_state
from trippy_dst.pipelines.chat.relative_time import (
    Replacement,
    apply_replacements,
    find_replacements,
    is_weekday_slot,
    restore_span,
)
from trippy_dst.pipelines.chat.short_answer import parse_correction, parse_short_answer
from trippy_dst.pipelines.chat.slot_changes import SHORT_ANSWER, Changes, Repairs, SlotChange, reparse_shared_spans
from trippy_dst.pipelines.chat.user_intents import UserIntent, detect_intents
from trippy_dst.tracker import TripPyDST

MIN_INFERRED_CONFIDENCE = 0.5
"""A value with lower confidence is discarded, unless it was requested or is in the user's words."""


class NLUResult(NamedTuple):
    """A turn with all its labels, its slot changes, and the ConvLab state to pass to the policy."""

    turn: Turn
    changes: Changes
    policy_state: dict[str, Any]


class ChatNLU:
    """Tracks the user's turns.

    Args:
        tracker: predicts the state and the user's acts.
        reference_time: the time that "now" means. With None, the tracker's output is used unchanged.
        predict_acts: predicts the general acts, if `tracker` is not schema-guided. Such a tracker has not been trained
            on relative days and times either, so they are rewritten for it.
    """

    def __init__(
        self,
        tracker: TripPyDST,
        reference_time: datetime | None = None,
        predict_acts: Callable[[Turn], list[Act]] | None = None,
    ) -> None:
        self._tracker, self._reference_time, self._predict_acts = tracker, reference_time, predict_acts
        self.schema = tracker.model.schema
        self._slots = {slot.key.lower(): slot for slot in self.schema.slots}

    @property
    def belief_state(self) -> BeliefState:
        return flatten_belief_state(self._tracker.state["belief_state"])

    def init_session(self) -> None:
        """Start a new dialogue."""
        self._tracker.init_session()

    def process_turn(self, turn: Turn) -> NLUResult:
        """Track `turn`. The labels that it has override the predictions."""
        requests = [act.slot_key.lower() for act in turn.system_acts if act.intent == "request"]
        requested_slot = self._slots.get(requests[0]) if len(requests) == 1 else None
        replacements = self._find_replacements(validate_text(turn.user, "the user's utterance"), requested_slot)
        utterance, previous_state = apply_replacements(turn.user, replacements), self.belief_state
        state = self._tracker.update(utterance, turn.system, [list(act) for act in turn.system_acts])
        info, user_acts = self._tracker.info_dict, read_acts(state["user_action"], self.schema)
        general_acts = self._predict_acts(turn) if self._predict_acts else []
        predicted = replace(turn, state=self.belief_state, user_acts=user_acts, intent=info["intent"])
        changes: Changes = {
            key: _restore_evidence(change, utterance, turn.user, replacements)
            for key, change in info["changes"].items()
        }
        if self._reference_time:
            repairs: Repairs = {
                key: None for key in changes if self._is_implausible(key, changes[key], turn.user, requested_slot)
            }
            predicted, changes = _apply_repairs(
                predicted, changes, reparse_shared_spans(self.schema, changes) | repairs, previous_state
            )
        intents = detect_intents(turn.user, {act.intent for act in (*user_acts, *general_acts)})
        if answer := self._find_short_answer(
            utterance, intents, turn.system_acts, requested_slot, predicted.user_acts or (), changes
        ):
            previous = previous_state.get(answer.slot_key, "")
            change = SlotChange(
                value=answer.value,
                previous=previous,
                mechanism=SHORT_ANSWER,
                source="user",
                confidence=None,
                evidence=None,
            )
            # The reply is a value, so the acts and the intent that were predicted for it are wrong.
            predicted, general_acts = replace(predicted, user_acts=(), intent=None), []
            predicted, changes = _apply_repairs(
                predicted, changes, dict.fromkeys(changes) | {answer.slot_key: change}, previous_state
            )

        turn = replace(
            turn,
            state=predicted.state if turn.state is None else turn.state,
            user_acts=predicted.user_acts if turn.user_acts is None else turn.user_acts,
            intent=turn.intent or predicted.intent,
        )
        state["belief_state"] = self.schema.nest_state(turn.state or {})
        state["user_action"] = [list(act) for act in turn.user_acts or ()]
        # The confidence of a prediction does not apply to the label that corrects it.
        changes = {key: change for key, change in changes.items() if change["value"] == self.belief_state.get(key, "")}
        user_action = [list(act) for act in dict.fromkeys((*(turn.user_acts or ()), *general_acts))]
        return NLUResult(
            turn, changes, {**state, "user_action": user_action, "changes": changes, "intent": turn.intent}
        )

    def _is_implausible(self, key: str, change: SlotChange, utterance: str, requested_slot: Slot | None) -> bool:
        """Return whether `change` only repeats the name of the slot `key`, or is an unsupported guess."""
        slot, evidence = self.schema.get_slot(key), change["evidence"]
        if not slot.values and make_match_key(change["value"]) == make_match_key(slot.name):
            return True
        is_supported = slot == requested_slot or (evidence is not None and evidence["utterance"] == utterance)
        return not is_supported and _is_guess(change)

    def _find_short_answer(
        self,
        utterance: str,
        intents: set[UserIntent],
        system_acts: Sequence[Act],
        requested_slot: Slot | None,
        user_acts: Sequence[Act],
        changes: Changes,
    ) -> Act | None:
        """Return the inform act for a value that the tracker missed, guessed or put into the wrong slot, or None."""
        if self._reference_time is None:
            return None
        informed_keys = {act.slot_key.lower() for act in user_acts if act.intent == "inform"}
        change = changes.get(requested_slot.key) if requested_slot else None
        if requested_slot and (_is_guess(change) if change else requested_slot.key.lower() not in informed_keys):
            value = parse_short_answer(requested_slot, utterance, intents, self._reference_time)
            if value and all(
                self._is_misassigned(key, change["value"], requested_slot, value, utterance)
                for key, change in changes.items()
                if key != requested_slot.key
            ):
                return Act("inform", requested_slot.domain, requested_slot.name, value)
        domains = {
            act.domain for act in system_acts if act.intent in ("request", "confirm", "request_change", "offerbook")
        }
        slots = [] if changes or informed_keys else [slot for slot in self.schema.slots if slot.domain in domains]
        return parse_correction(slots, utterance, intents, self._reference_time)

    def _find_replacements(self, utterance: str, requested_slot: Slot | None) -> list[Replacement]:
        has_time_slots = any(slot.kind == "time" or is_weekday_slot(slot) for slot in self.schema.slots)
        has_date_slots = any(slot.kind == "date" for slot in self.schema.slots)
        if self._predict_acts and self._reference_time and has_time_slots and not has_date_slots:
            return find_replacements(utterance, self._reference_time, requested_slot)
        return []

    def _is_misassigned(
        self, key: str, predicted_value: str, requested_slot: Slot, answer: str, utterance: str
    ) -> bool:
        """Return whether the tracker put `answer`, which is for `requested_slot`, into the similar slot `key`."""
        slot = self.schema.get_slot(key)
        if make_match_key(predicted_value) != make_match_key(answer) or slot.kind != requested_slot.kind:
            return False
        if slot.domain != requested_slot.domain:
            return key in (requested_slot.refers_to or ()) or slot.name == requested_slot.name
        # Any other word, as in "to the station" or "2 nights", may be what selects the slot.
        is_bare = len(split_words(utterance)) == len(split_words(answer))
        return is_bare and (slot.kind != "text" or key in requested_slot.differs_from)


def _apply_repairs(turn: Turn, changes: Changes, repairs: Repairs, previous_state: BeliefState) -> tuple[Turn, Changes]:
    """Return the predicted `turn` and its `changes` with `repairs`. A discarded slot returns to `previous_state`."""
    values = {key: change["value"] if change else previous_state.get(key, "") for key, change in repairs.items()}
    state = {key: value for key, value in ((turn.state or {}) | values).items() if value}
    repaired_keys = set(map(str.lower, repairs))
    acts = [act for act in turn.user_acts or () if act.intent != "inform" or act.slot_key.lower() not in repaired_keys]
    acts += [Act("inform", *split_slot_key(key), change["value"]) for key, change in repairs.items() if change]
    repaired = {key: change for key, change in {**changes, **repairs}.items() if change}
    return replace(turn, state=state, user_acts=tuple(acts)), repaired


def _is_guess(change: SlotChange) -> bool:
    return (change["confidence"] or 0) < MIN_INFERRED_CONFIDENCE


def _restore_evidence(change: SlotChange, rewritten: str, original: str, replacements: list[Replacement]) -> SlotChange:
    evidence = change["evidence"]
    if not evidence or evidence["utterance"] != rewritten:
        return change
    start, end = restore_span(evidence["start"], evidence["end"], replacements)
    return {**change, "evidence": {**evidence, "utterance": original, "start": start, "end": end}}
