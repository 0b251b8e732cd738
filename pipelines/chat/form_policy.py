"""The policy for a schema without a database: it requests the empty slots, and has the user confirm the state."""

from typing import Any

from trippy_dst.core.dialogue import Act, BeliefState
from trippy_dst.core.schema import Schema, Slot, flatten_belief_state, split_identifier
from trippy_dst.pipelines.chat.context import build_general_acts, get_last_utterance
from trippy_dst.pipelines.chat.negation import find_excluded_values
from trippy_dst.pipelines.chat.slot_changes import Changes
from trippy_dst.pipelines.chat.user_intents import (
    UserIntent,
    contains_negation,
    contains_phrase,
    detect_intents,
    find_ordinal_index,
    split_property_questions,
)


class FormPolicy:
    """A ConvLab policy that fills the slots of `schema`. It sends `finish` when the user confirms the state."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._domains = list(dict.fromkeys(slot.domain for slot in schema.slots))
        self.init_session()

    def init_session(self) -> None:
        """Start a new dialogue."""
        self._belief: BeliefState = {}
        self._open_domains = self._domains[:] if len(self._domains) == 1 else []
        self._skipped_slots: set[str] = set()
        self._question: list[Act] = []
        """The acts of the last question."""

    def predict(self, state: dict[str, Any]) -> list[list[str]]:
        """Return the system acts for ConvLab's `state`, and retract its negated or questioned values."""
        text, user_acts = get_last_utterance(state), [Act(*act) for act in state["user_action"]]
        intents = detect_intents(text, {act.intent for act in user_acts})
        previous, last_question = self._belief, self._question
        self._belief = self._retract_values(flatten_belief_state(state["belief_state"]), text, state.get("changes", {}))
        is_changed = self._belief != previous
        self._update_open_domains(f"{text} {split_identifier(state.get('intent') or '')}")
        last_intent = last_question[-1].intent if last_question else ""

        acts = self._answer_requests(user_acts, intents, is_changed)
        if last_intent == "confirm" and not is_changed and UserIntent.AFFIRM in intents:
            question = build_general_acts("finish")
        elif (
            not is_changed
            and intents & {UserIntent.CANCEL, UserIntent.DEFER, UserIntent.BYE}
            and last_intent != "request_change"
        ):
            acts += build_general_acts("unconfirmed")
            question = self._select_question()
        elif last_intent in ("confirm", "request_change") and not is_changed:
            question = self._request_correction(text, intents, last_intent)
        else:
            is_refusal = UserIntent.NEGATE in intents and contains_negation(text) and UserIntent.QUESTION not in intents
            if last_intent == "request" and (UserIntent.SKIP in intents or (is_refusal and not is_changed)):
                self._skipped_slots.add(last_question[-1].slot_key)
            question = self._select_question()
        is_repeated = question == last_question or (
            last_intent == "request_change" and question[-1].intent == "confirm" and not intents
        )
        if is_repeated and not (acts or is_changed or intents & {UserIntent.REQUEST_OPTIONS, UserIntent.GREET}):
            acts = build_general_acts("pardon", *["skip_hint"] * (last_intent == "request"))
        for domain, values in self._schema.nest_state(self._belief).items():
            state["belief_state"][domain].update(values)
        self._question = question
        return [list(act) for act in acts + question]

    def _retract_values(self, belief: BeliefState, text: str, changes: Changes) -> BeliefState:
        """Return `belief` without the listed values that `text` negates, or that replace a value in a question.

        This policy offers nothing, so a value that `changes` copies from the system's words is retracted too, unless
        `text` selects it by an ordinal.
        """
        question, statement = split_property_questions(text)
        for slot in self._schema.slots:
            value, previous = belief.get(slot.key, ""), self._belief.get(slot.key, "")
            excluded = find_excluded_values(text, slot.values if slot.kind == "text" else ())
            is_copied = (
                slot.key in changes
                and changes[slot.key]["source"] == "system"
                and find_ordinal_index(text) is None
                and not contains_phrase(text, value)
            )
            if is_copied or value in excluded or (question and not statement and previous):
                belief[slot.key] = "" if previous in excluded else previous
        return {key: value for key, value in belief.items() if value}

    def _update_open_domains(self, text: str) -> None:
        filled_domains = {slot.domain for slot in self._schema.slots if slot.key in self._belief}
        for domain in self._domains:
            if domain not in self._open_domains and (
                domain in filled_domains or contains_phrase(text, split_identifier(domain))
            ):
                self._open_domains.append(domain)

    def _answer_requests(self, user_acts: list[Act], intents: set[UserIntent], is_changed: bool) -> list[Act]:
        if UserIntent.REQUEST_STATUS in intents:
            return build_general_acts("unconfirmed")
        if UserIntent.REQUEST_OPTIONS in intents and self._question and self._question[-1].intent == "request":
            slot = self._schema.get_slot(self._question[-1].slot_key)
            return [Act("list", slot.domain, slot.name, value) for value in slot.values] or build_general_acts(
                "unknown"
            )
        if UserIntent.QUESTION not in intents:
            return []
        requested = {act.slot_key.lower() for act in user_acts if act.intent == "request"}
        slots = [slot for slot in (*self._schema.slots, *self._schema.requestable) if slot.key.lower() in requested]
        answers = [Act("inform", slot.domain, slot.name, self._belief.get(slot.key, "")) for slot in slots]
        return answers or (build_general_acts("unknown") if self._question and not is_changed else [])

    def _request_correction(self, text: str, intents: set[UserIntent], last_intent: str) -> list[Act]:
        """Return the question after a turn that neither confirmed nor changed the values."""
        if UserIntent.QUESTION in intents and not contains_phrase(text, "change"):
            return self._select_question()
        if slot := self._find_mentioned_slot(text):
            self._belief.pop(slot.key, None)
            self._skipped_slots.discard(slot.key)
        elif last_intent == "confirm" and (UserIntent.NEGATE in intents or contains_phrase(text, "change", "wrong")):
            return [Act("request_change", domain) for domain in self._open_domains]
        return self._select_question()

    def _find_mentioned_slot(self, text: str) -> Slot | None:
        """Return the one slot of an open domain with the most words of its name in `text`."""
        slots = [slot for slot in self._schema.slots if slot.domain in self._open_domains]
        counts = [
            sum(contains_phrase(text, word) for word in split_identifier(slot.name).split() if len(word) > 2)
            for slot in slots
        ]
        return slots[counts.index(max(counts))] if any(counts) and counts.count(max(counts)) == 1 else None

    def _select_question(self) -> list[Act]:
        if not self._open_domains:
            return [Act("select", domain) for domain in self._domains]
        slots = [slot for domain in self._open_domains for slot in self._schema.slots if slot.domain == domain]
        for slot in slots:
            if slot.key not in self._belief and slot.key not in self._skipped_slots:
                return [Act("request", slot.domain, slot.name)]
        return [Act("confirm", slot.domain, slot.name, self._belief.get(slot.key, "")) for slot in slots]
