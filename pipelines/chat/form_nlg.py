"""The NLG of `FormPolicy`, which takes its words from the schema."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby

from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.core.relative_values import WEEKDAYS
from trippy_dst.core.schema import Schema, split_identifier
from trippy_dst.pipelines.chat.english import build_question, capitalize_sentence, join_items

_FIXED_SENTENCES = {
    "pardon": "Sorry, I didn't catch that.",
    "skip_hint": 'Say "skip" to leave it empty.',
    "unknown": "Sorry, I don't know that.",
    "unconfirmed": "Nothing is confirmed yet; /quit exits.",
    "request_change": "What would you like to change?",
    "finish": "Thank you, that is confirmed.",
}


class FormNLG:
    """Generates English text for the acts of a `FormPolicy` on `schema`."""

    def __init__(self, schema: Schema) -> None:
        self._slots = {slot.key: slot for slot in (*schema.slots, *schema.requestable)}
        self._has_several_domains = len({slot.domain for slot in schema.slots}) > 1

    def get_opening_message(self) -> str:
        """Return the text that starts the chat."""
        return "Tell me what you need, and I will ask for the rest."

    def generate(self, acts: Sequence[Sequence[str]]) -> str:
        """Return the utterance for `acts`, each of which is [intent, domain, slot, value]."""
        groups = groupby((Act(*act) for act in acts), key=lambda act: act.intent)
        return " ".join(
            _FIXED_SENTENCES.get(intent) or self._generate_sentence(list(group)) for intent, group in groups
        )

    def _generate_sentence(self, acts: list[Act]) -> str:
        match acts[0].intent:
            case "request":
                return build_question(self._slots[acts[0].slot_key])
            case "select":
                return f"Which do you need: {join_items([split_identifier(act.domain) for act in acts], 'or')}?"
            case "list":
                return f"The options are {join_items([act.value.replace('_', ' ') for act in acts], 'and')}."
            case "confirm":
                values = "; ".join(f"{self._get_label(act)}: {self._format_value(act)}" for act in acts)
                return f"Let me read that back. {capitalize_sentence(values)}. Is that correct?"
        return " ".join(
            f"The {self._get_label(act)} is {self._format_value(act)}."
            if act.value
            else f"Sorry, I don't know the {self._get_label(act)}."
            for act in acts
        )

    def _get_label(self, act: Act) -> str:
        return split_identifier(act.slot_key if self._has_several_domains else act.slot)

    def _format_value(self, act: Act) -> str:
        if act.value in ("", DONTCARE):
            return "any" if act.value else "(empty)"
        if self._slots[act.slot_key].kind == "date":
            try:
                return f"{WEEKDAYS[date.fromisoformat(act.value).weekday()].capitalize()} {act.value}"
            except ValueError:  # a corrected label in a saved chat may be any text
                pass
        return act.value
