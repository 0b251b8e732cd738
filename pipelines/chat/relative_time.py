"""Rewriting relative days and times as weekdays and clock times, for a model that was trained only on those."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from trippy_dst.core.date_parsing import find_date_spans, parse_date, parse_relative_time
from trippy_dst.core.relative_values import WEEKDAYS, is_weekday_slot
from trippy_dst.core.schema import Slot

_MAX_TIME_WORDS = 8
_TIME_START = re.compile(r"\b(?:in|now|right|straight|asap|as soon|immediately)\b", re.IGNORECASE)
_PREPOSITION = re.compile(r"\b(?:on|for|from|until|till|by|at|starting)\s+$", re.IGNORECASE)
_IDIOM_PREFIX = re.compile(r"\b(?:not|not right|all|all for|it for|everything for|bye for|you)\s+$", re.IGNORECASE)
_DISCOURSE_NOW = re.compile(r"\b(?:for|it|that|this)\s+$", re.IGNORECASE)
_CLAUSE_END = re.compile(r"\s*(?:$|[,.!?]|(?:please|from|to|for)\b)", re.IGNORECASE)


class Replacement(NamedTuple):
    """`text` replaces `utterance[start:end]`."""

    start: int
    end: int
    text: str


def find_replacements(utterance: str, reference_time: datetime, requested_slot: Slot | None) -> list[Replacement]:
    """Return the sorted, disjoint replacements of the relative days and times in `utterance`.

    A day more than six days after `reference_time` stays, because a weekday would name another date. Words with
    other meanings ("now", "the second") are replaced more readily if they answer a question for `requested_slot`.
    """
    is_day_requested = requested_slot is not None and is_weekday_slot(requested_slot)
    is_time_requested = requested_slot is not None and requested_slot.kind == "time"
    candidates = [
        *_find_days(utterance, reference_time, is_day_requested),
        *_find_times(utterance, reference_time, is_time_requested),
    ]
    replacements: list[Replacement] = []
    for candidate in sorted(candidates):
        is_idiom = _IDIOM_PREFIX.search(_get_prefix(utterance, candidate.start)) and candidate.text.startswith("at ")
        if not is_idiom and (not replacements or replacements[-1].end <= candidate.start):
            replacements.append(candidate)
    return replacements


def apply_replacements(utterance: str, replacements: list[Replacement]) -> str:
    """Return `utterance` with the sorted `replacements` applied."""
    for start, end, text in reversed(replacements):
        utterance = utterance[:start] + text + utterance[end:]
    return utterance


def restore_span(start: int, end: int, replacements: list[Replacement]) -> tuple[int, int]:
    """Map the span `start:end` of a rewritten utterance to the original. It grows over a replacement."""
    for replacement in replacements:
        rewritten_end = replacement.start + len(replacement.text)
        shift = replacement.end - rewritten_end
        start = start + shift if start >= rewritten_end else min(start, replacement.start)
        end = max(end + shift, replacement.end) if end > replacement.start else end
    return start, end


def _get_prefix(utterance: str, index: int) -> str:
    return utterance[max(index - 20, 0) : index]


def _find_days(utterance: str, reference_time: datetime, is_requested: bool) -> Iterator[Replacement]:
    for start, end in find_date_spans(utterance):
        expression, prefix = utterance[start:end].lower(), _get_prefix(utterance, start)
        date = parse_date(expression, reference_time.date())
        is_ordinal = re.fullmatch(r"(?:the )?(?:first|second|third|fourth|fifth)", expression) and not is_requested
        is_idiom = expression == "today" and re.search(
            r"\b(?:(?:all|it|everything) for|you)\s+$", prefix, re.IGNORECASE
        )
        if not date or is_ordinal or is_idiom or any(day in expression for day in WEEKDAYS):
            continue
        if 0 <= (date - reference_time.date()).days < len(WEEKDAYS):
            day_part = (
                "evening" if "toni" in expression else "".join(re.findall("morning|afternoon|evening", expression))
            )
            words = ("" if _PREPOSITION.search(prefix) else "on", WEEKDAYS[date.weekday()].capitalize(), day_part)
            yield Replacement(start, end, " ".join(filter(None, words)))


def _find_times(utterance: str, reference_time: datetime, is_requested: bool) -> Iterator[Replacement]:
    for match in _TIME_START.finditer(utterance):
        start = match.start()
        word_ends = [start + word.end() for word in re.finditer(r"\w+", utterance[start : start + 80])]
        for end in reversed(word_ends[:_MAX_TIME_WORDS]):
            if not (time := parse_relative_time(utterance[start:end], reference_time)):
                continue
            is_discourse_marker = _DISCOURSE_NOW.search(_get_prefix(utterance, start)) or not _CLAUSE_END.match(
                utterance, end
            )
            is_opening = not utterance[:start].strip() and utterance[end:].strip(" .!")
            if is_requested or not (match[0].lower() == "now" and (is_discourse_marker or is_opening)):
                yield Replacement(start, end, f"at {time.hour % 12 or 12}:{time:%M} {'am' if time.hour < 12 else 'pm'}")
            break
