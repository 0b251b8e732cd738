"""Finding the mentions of a value in a text, so that no data set needs span labels."""

import re
from datetime import datetime
from functools import lru_cache

from rapidfuzz import fuzz

from trippy_dst.core.date_context import prefers_past, resolve_dates
from trippy_dst.core.date_parsing import find_relative_time_spans, parse_relative_time
from trippy_dst.core.normalization import ValueNormalizer, make_match_key, split_words
from trippy_dst.core.number_parser import find_quantities, infer_count_unit
from trippy_dst.core.schema import Schema, Slot
from trippy_dst.core.span_parser import parse_time_span
from trippy_dst.core.time_number_parsing import TIME_PATTERN, mask_dates, normalize_preserving_offsets, parse_time_match

Span = tuple[int, int]

_WORD = re.compile(r"\w+(?:['’]\w+)?")


class MentionFinder:
    """Normalizes, compares and finds the values of the slots of `schema`."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._slots = {slot.key: slot for slot in schema.slots}
        self._normalizers = {slot.key: ValueNormalizer(slot) for slot in schema.slots}
        self._listed_value_keys = {
            make_match_key(word) for slot in schema.slots if slot.values for word in (*slot.values, *slot.aliases)
        }
        self.normalize_value = lru_cache(maxsize=200_000)(self._normalize_value)
        self._get_pattern = lru_cache(maxsize=50_000)(self._compile_pattern)

    def _normalize_value(self, slot_key: str, text: str) -> str:
        return self._normalizers[slot_key].normalize_value(text)

    def is_same_value(self, slot_key: str, first: str, second: str) -> bool:
        """Return whether `first` and `second` normalize to the same value of slot `slot_key`."""
        if first == second:
            return True
        first, second = self.normalize_value(slot_key, first), self.normalize_value(slot_key, second)
        slot = self._slots[slot_key]
        # Punctuation distinguishes `2.5` from `25` and `C` from `C++`. A strict slot's unlisted values are ''.
        make_key = str.lower if slot.verbatim or slot.kind == "number" else make_match_key
        return bool(first or not slot.strict) and make_key(first) == make_key(second)

    def find_spans(self, slot_key: str, value: str, text: str, reference_time: datetime | None = None) -> list[Span]:
        """Return the character spans of `text` that normalize to `value`, or to any alternative of `a|b`.

        Relative dates and times are resolved against `reference_time`. If it is None, dates use the clock.
        """
        if "|" in value:
            return _remove_overlaps(
                [
                    span
                    for alternative in value.split("|")
                    for span in self.find_spans(slot_key, alternative, text, reference_time)
                ]
            )
        slot, value, lower_text = (
            self._slots[slot_key],
            self.normalize_value(slot_key, value),
            normalize_preserving_offsets(text),
        )
        if slot.kind == "boolean" or not value:
            return []
        spans = _find_parsed_spans(slot, value, lower_text, reference_time) + [
            match.span() for match in self._get_pattern(slot_key, value).finditer(lower_text.replace("’", "'"))
        ]
        if not spans and slot.kind == "text" and (slot.known_values or not slot.verbatim):
            spans = self._find_approximate_spans(slot_key, value, lower_text)
        return _remove_overlaps(spans)

    def _compile_pattern(self, slot_key: str, value: str) -> re.Pattern[str]:
        aliases = [alias for alias, target in self._slots[slot_key].aliases.items() if target == value]
        forms = sorted({form.lower().replace("’", "'") for form in (value, *aliases)}, key=len, reverse=True)
        # A non-ASCII character in this class would make each pattern several times slower to compile.
        patterns = [
            r"[\s'.:-]{0,2}".join(map(re.escape, make_match_key(form))) for form in forms if make_match_key(form)
        ]
        exact_patterns, symbols = list(map(re.escape, forms)), ""
        if self._slots[slot_key].verbatim:
            # `C++` is not cut to `C`, and is no mention of it.
            patterns, symbols = exact_patterns + patterns, "+#"
        return re.compile(rf"(?<!\w)(?<!\d[:.])(?:{'|'.join(patterns + exact_patterns)})(?![\w{symbols}]|[:.]\d)")

    def _find_approximate_spans(self, slot_key: str, value: str, text: str) -> list[Span]:
        value_words = split_words(value)
        prefix = " ".join(value_words[:2])[:10]
        if not fuzz.partial_ratio(prefix, text, score_cutoff=75) and not (value_words and value_words[0] in text):
            return []
        words = list(_WORD.finditer(text))
        matches = []
        for index, first in enumerate(words):
            if first[0][0] != prefix[:1] and not fuzz.ratio(first[0], value_words[0], score_cutoff=75):
                continue
            spans = [(first.start(), last.end()) for last in words[index : index + len(value_words) + 1]]
            # `city centre` is an area, not a short form of the City Centre North B and B.
            if self._slots[slot_key].known_values and any(
                make_match_key(text[start:end]) in self._listed_value_keys for start, end in spans
            ):
                continue
            # `good` or `home` alone is a common word, although a long name starts with it.
            spans = spans[1:] if len(value_words) > 3 else spans
            matching = [span for span in spans if self.normalize_value(slot_key, text[span[0] : span[1]]) == value]
            if matching:
                matches.append(max(matching, key=lambda span: fuzz.ratio(text[span[0] : span[1]], value)))
        return matches


def _find_parsed_spans(slot: Slot, value: str, text: str, reference_time: datetime | None) -> list[Span]:
    if slot.kind == "date":
        dates = resolve_dates(text, (reference_time or datetime.now()).date(), prefers_past(slot))
        return [span for span, date in dates.items() if date and date.isoformat() == value]
    if slot.kind == "time":
        relative_spans = (
            [
                (start, end)
                for start, end in find_relative_time_spans(text, reference_time)
                if f"{parse_relative_time(text[start:end], reference_time):%H:%M}" == value
            ]
            if reference_time
            else []
        )
        return relative_spans + [
            match.span()
            for match in TIME_PATTERN.finditer(mask_dates(text))
            if parse_time_match(match, slot.earliest_hour) == value
            or parse_time_span(slot, text, *match.span()) == (*match.span(), value)
        ]
    if slot.kind == "number":
        return [
            (quantity.start, quantity.end)
            for quantity in find_quantities(text, infer_count_unit(slot.name))
            if quantity.digits == value
        ]
    return []


def _remove_overlaps(spans: list[Span]) -> list[Span]:
    """Keep the longest of overlapping `spans`, so that `5:30 pm` is never cut to `5:30`."""
    kept: list[Span] = []
    for start, end in sorted(set(spans), key=lambda span: (span[0] - span[1], span[0])):
        if all(end <= other_start or start >= other_end for other_start, other_end in kept):
            kept.append((start, end))
    return sorted(kept)
