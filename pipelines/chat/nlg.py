"""The built-in template NLG, which takes its slot templates from a database's settings."""

import re
from collections.abc import Sequence
from itertools import chain
from string import Template

from trippy_dst.core.dialogue import Act
from trippy_dst.pipelines.chat.database import Database
from trippy_dst.pipelines.chat.domain_policy import NOT_LISTED
from trippy_dst.pipelines.chat.english import build_question, capitalize_sentence, join_items

_FIXED_SENTENCES = {
    "greet": "Hello! What are you looking for?",
    "welcome": "You're welcome.",
    "reqmore": "Is there anything else?",
    "bye": "Goodbye!",
    "pardon": "Sorry, I didn't catch that.",
    "unknown": "Sorry, I don't know that.",
    "unspecific": "Sorry, I need something more specific.",
    "nobook": "I have not booked it.",
    "incomplete": "The booking was not completed.",
    "request_change": "What would you like to change?",
    "choose": "Which one would you like?",
    "exhausted": "Sorry, that rules out everything I have.",
}
_GROUPED_INTENTS = ("nooffer", "select", "list")
"""Consecutive acts of one of these intents form one sentence."""
_BOOKING_SENTENCES = {"book": "I have booked {}.", "booked": "You have a booking: {}.", "offerbook": "Shall I book {}?"}
"""An act of one of these intents is followed by the inform acts that describe the booking."""


class ChatNLG:
    """Generates English text for the acts of `ChatPolicy` on `database`."""

    def __init__(self, database: Database) -> None:
        self._tables, self._settings = database.tables, database.settings

    def generate(self, acts: Sequence[Sequence[str]]) -> str:
        """Return the utterance for `acts`, each of which is [intent, domain, slot, value]."""
        groups: list[list[Act]] = []
        for act in (Act(*act) for act in acts):
            if groups and self._continues_group(groups[-1], act):
                groups[-1].append(act)
            else:
                groups.append([act])
        sentences = (self._generate_sentence(group) for group in groups)
        return " ".join(map(capitalize_sentence, sentences))

    def get_opening_message(self) -> str:
        """Return the text that starts the chat."""
        return self._settings.welcome or self._generate_help()

    def _generate_help(self) -> str:
        return f"I can help with {join_items([_add_article(table.noun) for table in self._tables.values()], 'or')}."

    def _continues_group(self, group: list[Act], act: Act) -> bool:
        head = group[0]
        if head.domain != act.domain or act.domain not in self._tables or not act.slot:
            return False
        table = self._tables[act.domain]
        if head.intent in _GROUPED_INTENTS:
            return act.intent == head.intent and head.slot not in ("", table.title_column)
        if head.intent == "option":
            return act.intent == "option" and act.slot != table.title_column
        if act.value == NOT_LISTED or any(act.slot == other.slot for other in group):
            return False
        if head.intent in _BOOKING_SENTENCES:
            return act.intent == "inform" and act.slot in chain(
                [table.title_column], *table.required_slots, *table.booking_slots
            )
        introduces = head.slot == table.title_column and head.intent != "request"
        return (
            introduces
            and act.intent == "inform"
            and act.slot in chain(table.slots, table.offer_columns, [table.title_column])
        )

    def _generate_sentence(self, group: list[Act]) -> str:
        intent, domain, slot, value = group[0]
        if intent in _FIXED_SENTENCES or intent == "help":
            return _FIXED_SENTENCES.get(intent) or self._generate_help()
        table, templates = self._tables[domain], self._settings.get_slot_settings(domain, slot)
        if intent == "request":
            default = (
                build_question(table.slots[slot])
                if table.slots[slot].description
                else f"What {templates.label} would you like?"
            )
            return templates.question or default
        if intent == "resume":
            return f"Now for the {table.noun}."
        if intent == "cancel":
            return f"I have cancelled booking {value}."
        if intent == "keep":
            return f"Booking {value} stays as it is."
        if intent == "count":
            return "I have one match." if value == "1" else f"I have {value} matches."
        if intent == "list":
            return f"The options are {join_items([act.value for act in group], 'and')}."
        if value == NOT_LISTED:
            return f"Sorry, I don't know the {templates.label}."
        if intent == "nooffer":
            return self._generate_no_offer(group)
        if intent == "select":
            options = [self._qualify_noun("one", [act]) for act in group]
            options = [option if option.startswith(("one ", "one,")) else _add_article(option) for option in options]
            return f"The {templates.label} leaves no match. Would {join_items(options, 'or')} do?"
        if intent == "offerbook" and len(group) == 1:
            return "Would you like to book it?"
        if intent in _BOOKING_SENTENCES:
            title = next((_capitalize_name(act.value) for act in group if act.slot == table.title_column), "")
            details = [act for act in group[1:] if act.slot != table.title_column]
            booking = self._qualify_noun(title or _add_article(table.noun), details)
            return (
                f"Shall I change booking {value} to {booking}?" if value else _BOOKING_SENTENCES[intent].format(booking)
            )
        if slot == table.title_column:
            kind = _add_article(self._qualify_noun(table.noun, group[1:]))
            return (
                f"How about {_capitalize_name(value)}? It is {kind}."
                if intent == "recommend"
                else f"{_capitalize_name(value)} is {kind}."
            )
        if templates.value_phrases.get(value) and not templates.answer:
            return f"It is {_add_article(self._qualify_noun(table.noun, group))}."
        return _fill_template(templates.answer or f"The {templates.label} is $value.", value)

    def _generate_no_offer(self, group: list[Act]) -> str:
        table = self._tables[group[0].domain]
        if not group[0].slot:
            return "I have nothing else that matches it all, so here is the closest."
        if group[0].slot == table.title_column:
            return f"Sorry, I know no {table.noun} called {_capitalize_name(group[0].value)}."
        return f"Sorry, I have no {self._qualify_noun(table.noun, group)}."

    def _qualify_noun(self, noun: str, acts: Sequence[Act]) -> str:
        """Apply the phrases of `acts` to `noun` in the order of the settings, in which one may replace the noun."""
        order = [key.rpartition("-")[2] for key in self._settings.slots]
        for act in sorted(acts, key=lambda act: order.index(act.slot) if act.slot in order else len(order)):
            templates = self._settings.get_slot_settings(act.domain, act.slot)
            phrase = (
                templates.value_phrases.get(act.value.lower())
                or templates.phrase
                or f"$thing with {templates.label} $value"
            )
            noun = _fill_template(phrase, act.value, noun)
        return noun


def _fill_template(template: str, value: str, noun: str = "") -> str:
    return Template(template).safe_substitute(value=value, Value=_capitalize_name(value), thing=noun)


def _capitalize_name(name: str) -> str:
    return re.sub(r"(?<!\S)\w", lambda first: first[0].upper(), name) if name.islower() else name


def _add_article(noun: str) -> str:
    return f"{'an' if re.match(r'(?!eu|one|uni)[aeiou]', noun.lower()) else 'a'} {noun}"
