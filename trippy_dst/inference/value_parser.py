"""Converts a span, an offer or another slot's value to a value of one slot, according to the slot's kind."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from trippy_dst.core.dialogue import DONTCARE
from trippy_dst.core.normalization import ValueNormalizer
from trippy_dst.core.predictions import Evidence
from trippy_dst.core.schema import PARSED_KINDS, Slot
from trippy_dst.core.span_parser import ParsedSpan, parse_date_span, parse_number_span, parse_time_span
from trippy_dst.core.time_number_parsing import normalize_preserving_offsets

_DATE_QUALIFIER = re.compile(r"\b(?:this|next|last|coming)\b", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_CONTEXT_CHARACTERS = 40
# The patterns below match an expression in its context, as `prefix<expression>suffix`.
_PRONOUN = r"\b(?:that|this|which|other|first|second|third|last|next|earlier|later) <one>(?! (?:person|night|ticket))"
_COUNT = r"<(?:\d\d?|[a-z -]+)>"
_OTHER_MEANINGS = {
    "date": re.compile(r"<(?:the )?(?:\d+\w\w|first|second|third|fourth|fifth)> (?:one|option|choice|floor)\b"),
    "time": re.compile(rf"{_PRONOUN}|<\d\d?> (?:people|persons|guests|adults|nights|days|weeks|stars|tickets)\b"),
    "number": re.compile(rf"{_PRONOUN}|\bno <one>|>(?::\d\d| ?(?:[ap]\.m|pm|o'clock)\b|am\b)"),
}
_DURATION = re.compile(
    rf"(?<!\bat )(?<!\bby ){_COUNT}(?P<unit> ?(?:min(?:ute)?|h(?:ou)?r)s?\b(?:(?: and)? (?:a half|\w+ min(?:ute)?s?))?)"
)


class SlotValueParser:
    """Parses values of `slot`. Each method returns None for text that is not of the slot's kind.

    `reference_time` resolves relative dates and times. If it is None, dates use the clock and times are not resolved.
    """

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self.normalizer = ValueNormalizer(slot)

    def parse_text(self, text: str, offers: Sequence[str], reference_time: datetime | None) -> str | None:
        """Return the value of the whole of `text`. A name keeps the spelling that it has in `offers`."""
        slot = self._slot
        if slot.kind not in PARSED_KINDS:
            return self.normalizer.normalize_value(text, offers) or None
        if slot.kind == "number":
            return self.normalizer.match_value(text.lower())
        return self.parse_span(Evidence("system", text, 0, len(text)), (), (), reference_time)[1]

    def parse_span(
        self, span: Evidence, history: Iterable[str], offers: Sequence[str], reference_time: datetime | None
    ) -> tuple[Evidence, str | None]:
        """Return `span`, extended to a whole date, time or quantity, and its value.

        Args:
            history: the utterances before that of `span`, newest first.
            offers: values that the span may repeat. They give a name its spelling, and disambiguate a date or time.
        """
        slot = self._slot
        if slot.kind == "text":
            return span, self.parse_text(span.surface_form, offers, reference_time)
        parsed = self._parse_expression(slot, span, history, reference_time)
        if parsed is None:
            # Digits outside an expression of the slot's kind are part of another one, as a date is for a time slot.
            if slot.kind != "boolean" and any(map(str.isdecimal, span.surface_form)):
                return span, None
            value = self.normalizer.match_value(span.surface_form.lower())
            return span, value and self.resolve_listed_value(value, reference_time)
        span = span._replace(start=parsed.start, end=parsed.end)
        text = _mark_in_context(span)
        if slot.kind == "time" and (duration := _DURATION.search(text)):
            span = span._replace(end=span.end + len(duration["unit"]))
            parsed = self._parse_expression(slot, span, (), reference_time)
            # Only a relative time includes the unit. A clock time would be the duration's count.
            return span, parsed.value if parsed and parsed.end == span.end else None
        if parsed.value is None or _OTHER_MEANINGS[slot.kind].search(text):
            return span, None
        if slot.kind == "number":
            return span, self.normalizer.match_value(parsed.value) or parsed.value
        offered_values = {value for offer in offers if (value := self.parse_text(offer, (), reference_time))}
        if parsed.value not in offered_values:
            matches = [value for value in offered_values if self._can_denote(span, value, reference_time)]
            if len(matches) == 1:
                return span, matches[0]
        return span, parsed.value

    def resolve_listed_value(self, value: str, reference_time: datetime | None) -> str:
        """Return the ISO date of a date slot's listed `value`, such as `tomorrow`, and any other value unchanged."""
        if self._slot.kind != "date":
            return value
        parsed = self._parse_expression(self._slot, Evidence("user", value, 0, len(value)), (), reference_time)
        return (parsed and parsed.value) or value

    def restrict_value(self, value: str | None, reference_time: datetime | None) -> str | None:
        """Return `value` if the slot is not strict, else the listed value that is equivalent to it."""
        slot = self._slot
        if not (value and slot.strict) or value == DONTCARE or value in slot.values:
            return value
        if slot.kind not in PARSED_KINDS:
            return None
        return next((one for one in slot.values if self.parse_text(one, (), reference_time) == value), None)

    @staticmethod
    def _parse_expression(
        slot: Slot, span: Evidence, history: Iterable[str], reference_time: datetime | None
    ) -> ParsedSpan | None:
        if slot.kind == "date":
            return parse_date_span(slot, span.utterance, span.start, span.end, reference_time or datetime.now())
        if slot.kind == "time":
            return parse_time_span(slot, span.utterance, span.start, span.end, history, reference_time)
        return parse_number_span(slot, span.utterance, span.start, span.end) if slot.kind == "number" else None

    def _can_denote(self, span: Evidence, value: str, reference_time: datetime | None) -> bool:
        """Return whether `span` is an incomplete form of `value`, as `7` is of 19:00 and `the 12th` of April 12."""
        slot = self._slot
        if slot.kind == "time":
            readings = [
                self._parse_expression(replace(slot, earliest_hour=hour), span, (), reference_time) for hour in (0, 12)
            ]
            return any(reading and reading.value == value for reading in readings)
        if not _ISO_DATE.fullmatch(value) or value < "0002" or _DATE_QUALIFIER.search(span.surface_form):
            return False
        # An offset such as `tomorrow` gives `value` from at most one of two reference days.
        references = [datetime.fromisoformat(value) - timedelta(days) for days in (1, 2)]
        readings = [self._parse_expression(slot, span, (), reference) for reference in references]
        return all(reading and reading.value == value for reading in readings)


def _mark_in_context(span: Evidence) -> str:
    """Return `prefix<span>suffix` in lower case, with up to _CONTEXT_CHARACTERS on each side."""
    prefix = span.utterance[max(span.start - _CONTEXT_CHARACTERS, 0) : span.start]
    parts = prefix, span.surface_form, span.utterance[span.end : span.end + _CONTEXT_CHARACTERS]
    return "{}<{}>{}".format(*(re.sub("[<>]", " ", normalize_preserving_offsets(part)) for part in parts))
