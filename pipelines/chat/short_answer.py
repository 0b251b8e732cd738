"""Parsing a short reply as the value of the slot that the system has just requested."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime

from trippy_dst.core.date_parsing import find_date_spans, parse_date, parse_relative_time
from trippy_dst.core.dialogue import DONTCARE, Act
from trippy_dst.core.normalization import ValueNormalizer, make_match_key, split_words
from trippy_dst.core.relative_values import WEEKDAYS, is_weekday_slot
from trippy_dst.core.schema import Slot, split_identifier
from trippy_dst.core.span_parser import parse_date_span, parse_number_span, parse_time_span
from trippy_dst.core.time_number_parsing import mask_dates
from trippy_dst.pipelines.chat.negation import find_excluded_values
from trippy_dst.pipelines.chat.user_intents import UserIntent, contains_negation, contains_phrase

MAX_ANSWER_WORDS, MAX_ANSWER_CHARACTERS = 12, 200
_MAX_UNKNOWN_NAME_WORDS = 4
"""In a slot with known values, a longer reply that is not one of them is a remark."""
_MODEL_INTENTS = {UserIntent.AFFIRM, UserIntent.NEGATE, UserIntent.THANK, UserIntent.GREET, UserIntent.REQUEST_ALTS}
_NO_PREFERENCE = re.compile(
    r"(?:i )?(?:any(?:thing|where|time| \w+)?|either|whatever|whenever|whichever|no preference"
    r"|(?:dont|do not) (?:care|mind)"
    r"|(?:it )?(?:doesnt|does not) matter)(?: is fine| will do| works)?"
)
_NON_ANSWER = re.compile(
    r"^(?:hm+|um+|uh+|er+m?|huh|eh|ok|okay|sorry|pardon|help|lol|hi|hello|hey|yes|yeah|sure|thanks|thank you)$"
    r"|\b(?:dunno|idk|no idea|unsure|hang on|hold on|wait|let me|one (?:moment|sec|second|minute))\b"
    r"|^(?:(?:actually|also|first|and) )*(?:i|we)(?:d| would| also)* (?:need|want|like) (?:a|an|to)\b"
)
_LEAD_IN = (
    r"(?:(?:oh|um+|erm?|well|ok|okay|sure|yes|yeah|sorry|actually|just|please|(?:can|could) (?:you|we)"
    r"|(?:as |like )?i (?:already |just )?(?:told you|said)|(?:it|that)(?:['’]?s| is| will be| would be)"
    r"|(?:i|we)(?:['’]m|['’]re| am| are)|call me|(?:make|change) (?:it|that)|let['’]?s say"
    r"|going|leaving|pick (?:me|us) up|take (?:me|us)|from|to|at|under|{slot_phrase})[\s,:.!]+)*"
)
_LEAD_OUT = r"(?:[\s,]+(?:please|thanks|thank you|instead))*[\s.!?]*"


def parse_short_answer(
    slot: Slot, utterance: str, intents: Collection[UserIntent], reference_time: datetime
) -> str | None:
    """Return the value of `slot` that `utterance` gives, or None if it is a question, a refusal or small talk.

    Args:
        slot: the slot that the system requested.
        utterance: the user's reply. One of more than MAX_ANSWER_WORDS words gives None.
        intents: the intents of `utterance`.
        reference_time: the time that relative dates and times are resolved against.
    """
    words = split_words(utterance)
    if len(utterance) > MAX_ANSWER_CHARACTERS:
        return None
    if _NO_PREFERENCE.fullmatch(" ".join(words)):
        return DONTCARE
    if not 0 < len(words) <= MAX_ANSWER_WORDS or set(intents) - _MODEL_INTENTS:
        return None
    if slot.kind == "boolean":
        is_affirmed, is_negated = UserIntent.AFFIRM in intents, UserIntent.NEGATE in intents
        return (
            next((value for value in slot.values if value.lower() in ("yes", "true")), None)
            if is_affirmed
            else (
                next((value for value in slot.values if value.lower() in ("no", "false")), None) if is_negated else None
            )
        )
    if contains_negation(utterance) or _NON_ANSWER.search(" ".join(words)):
        return None
    answer = _strip_answer(slot, utterance)
    if slot.kind != "text":
        value = _parse_typed_value(slot, answer, reference_time)
        return None if slot.strict and value not in slot.values else value
    if slot.values:
        return _match_listed_value(slot, answer, reference_time)
    # Free text has no syntax to validate, so any general act that the rest of the reply does not explain rejects it.
    if (intents and answer == utterance.strip(" .!")) or find_excluded_values(utterance, words):
        return None
    normalizer = ValueNormalizer(slot)
    if slot.known_values and len(split_words(answer)) > _MAX_UNKNOWN_NAME_WORDS:
        return normalizer.match_value(answer.lower())
    return answer if slot.verbatim else normalizer.normalize_value(answer)


def parse_correction(
    slots: Iterable[Slot], utterance: str, intents: Collection[UserIntent], reference_time: datetime
) -> Act | None:
    """Return the inform act for a reply that is one date, clock time or listed value, and fits just one of `slots`.

    The other parameters are those of `parse_short_answer`.
    """
    utterance, acts = re.sub(r"(?i)^\s*(?:no|nope)[,.!]", "", utterance), []
    for slot in slots:
        answer = _strip_answer(slot, utterance)
        is_whole_value = {
            "date": find_date_spans(answer) == [(0, len(answer))],
            "time": re.fullmatch(r"\d\d?(?:[:.]\d\d)?\s*[ap]\.?m|\d\d?:\d\d", answer, re.IGNORECASE),
            "text": make_match_key(answer) in map(make_match_key, slot.values),
        }.get(slot.kind)
        if is_whole_value and (value := parse_short_answer(slot, utterance, intents, reference_time)):
            acts.append(Act("inform", slot.domain, slot.name, value))
    return acts[0] if len(acts) == 1 else None


def _strip_answer(slot: Slot, utterance: str) -> str:
    """Return `utterance` without the words around its value, such as "I told you" and "please"."""
    slot_word = re.escape(split_identifier(slot.name).rpartition(" ")[2])
    lead_in = _LEAD_IN.format(
        slot_phrase=rf"(?:(?:change|make|set) )?(?:my|our|the) (?:\w+ )?{slot_word}(?:['’]s| is| to| should be)"
    )
    text = " ".join(utterance[:MAX_ANSWER_CHARACTERS].split())
    match = re.fullmatch(rf"{lead_in}(.+?){_LEAD_OUT}", text, re.IGNORECASE)
    return match[1] if match else text


def _parse_typed_value(slot: Slot, answer: str, reference_time: datetime) -> str | None:
    if slot.kind == "date":
        spans = find_date_spans(answer) or [(0, len(answer))]
        parsed = parse_date_span(slot, answer, *spans[0], reference_time) if len(spans) == 1 else None
    elif slot.kind == "time":
        if time := parse_relative_time(answer, reference_time):
            return f"{time:%H:%M}"
        is_count = re.search(r"\b(?:people|persons?|guests|nights?|days?|of us)\b", answer, re.IGNORECASE)
        parsed = None if is_count else parse_time_span(slot, answer, 0, len(answer))
    else:
        is_time = re.search(r"\d:\d|\d\s*[ap]\.?m\b|o.?clock", answer, re.IGNORECASE)
        parsed = None if is_time else parse_number_span(slot, mask_dates(answer.lower()), 0, len(answer))
    return parsed.value if parsed else None


def _match_listed_value(slot: Slot, answer: str, reference_time: datetime) -> str | None:
    date = parse_date(answer, reference_time.date()) if is_weekday_slot(slot) else None
    if date and 0 <= (date - reference_time.date()).days < len(WEEKDAYS):
        answer = WEEKDAYS[date.weekday()]
    mentioned = [value for value in slot.values if contains_phrase(answer, value.replace("_", " "))]
    if len(mentioned) == 1 and not find_excluded_values(answer, mentioned):
        return mentioned[0]
    return ValueNormalizer(slot).match_value(answer.lower())
