"""Parsing the date, time or number that a predicted span overlaps, in the context of its utterance and dialogue."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from trippy_dst.core.date_context import prefers_past, resolve_dates
from trippy_dst.core.date_parsing import find_relative_time_spans, parse_date, parse_relative_time
from trippy_dst.core.number_parser import find_quantities, has_other_unit, infer_count_unit
from trippy_dst.core.schema import Slot
from trippy_dst.core.time_number_parsing import (
    DAY_NAME,
    TIME_PATTERN,
    get_day_part,
    get_hour,
    mask_dates,
    normalize_preserving_offsets,
    parse_time_match,
)

_CONTEXT_CHARACTERS = 200
_CONTEXT_UTTERANCES = 6
_DAY = re.compile(rf"\b(?:{DAY_NAME})\b")
_DAY_PART = re.compile(
    rf"""\b(?P<excluded>(?:good|last|yesterday|not|no|except)\s+(?:(?:in|the|at|this|an?)\s+){{0,2}})?
    (?:(?P<part>morning|afternoon(?!\s+tea)|evening|tonight)s?
    | (?:{DAY_NAME}|at|that|late)\s+(?P<night>night)(?!\s*(?:club|life))
    | for\s+breakfast)\b""",
    re.VERBOSE,
)
_PLAUSIBLE_HOURS = {
    "morning": range(1, 12),
    "afternoon": (12, *range(1, 7)),
    "evening": range(4, 12),
    "night": range(1, 13),
    "tonight": range(1, 13),
}
_CLAUSE_BOUNDARY = re.compile(r"[.;!?]\s|,|\b(?:and|but|then)\b")
_RANGE_SEPARATOR = re.compile(r"\s*(?:[-–—]|to|and|or|till?|until)\s*")
_RANGE_START = re.compile(r"\b(?:from|between)\s+$")
_COUNT_PREFIX = re.compile(r"\b(?:for|of)\s+$")
_RELATIVE_TIME_PREFIX = re.compile(r"(?:in|after)\s+(?:(?:about|around)\s+)?")
_START_SLOT = re.compile("leav|depart|start|earliest")


class ParsedSpan(NamedTuple):
    """The whole date, time or quantity at `utterance[start:end]`. `value` is None if it has no single reading."""

    start: int
    end: int
    value: str | None


def parse_number_span(slot: Slot, utterance: str, start: int, end: int) -> ParsedSpan | None:
    """Return the quantity that overlaps `utterance[start:end]`, in the unit of `slot`, or None if there is none."""
    offset, unit = max(start - _CONTEXT_CHARACTERS, 0), infer_count_unit(slot.name)
    text = normalize_preserving_offsets(utterance[offset : end + _CONTEXT_CHARACTERS])
    overlapping = [
        quantity
        for quantity in find_quantities(text, unit)
        if quantity.start < end - offset and start - offset < quantity.end
    ]
    if not overlapping:
        return None
    first, last = overlapping[0], overlapping[-1]
    value = None if first is not last or has_other_unit(text, first, unit) else first.digits
    return ParsedSpan(first.start + offset, last.end + offset, value)


def parse_date_span(slot: Slot, utterance: str, start: int, end: int, reference_time: datetime) -> ParsedSpan | None:
    """Return the date that overlaps `utterance[start:end]` in ISO format, or None if there is none.

    It is resolved against `reference_time`, backwards if `prefers_past(slot)`, or against the other end of its range.
    """
    offset, prefer_past = max(start - _CONTEXT_CHARACTERS, 0), prefers_past(slot)
    text = normalize_preserving_offsets(utterance[offset : end + _CONTEXT_CHARACTERS])
    for (date_start, date_end), value in resolve_dates(text, reference_time.date(), prefer_past).items():
        if date_start + offset < end and start < date_end + offset:
            return ParsedSpan(date_start + offset, date_end + offset, value.isoformat() if value else None)
    value = parse_date(text[start - offset : end - offset], reference_time.date(), prefer_past=prefer_past)
    return ParsedSpan(start, end, value.isoformat()) if value else None


def parse_time_span(
    slot: Slot,
    utterance: str,
    start: int,
    end: int,
    history: Iterable[str] = (),
    reference_time: datetime | None = None,
) -> ParsedSpan | None:
    """Return the first time that overlaps `utterance[start:end]`, or None if there is none.

    An hour without a.m. or p.m. takes it from the other end of its range, else from a day-part word in `utterance`,
    else from one in `history` (earlier utterances, newest first), else from `slot.earliest_hour`. With a
    `reference_time`, `now` and `in 20 minutes` are times too.
    """
    offset = max(start - _CONTEXT_CHARACTERS, 0)
    text = mask_dates(normalize_preserving_offsets(utterance[offset : end + _CONTEXT_CHARACTERS]))
    start, end = start - offset, end - offset
    if reference_time:
        enclosing = [
            span for span in find_relative_time_spans(text, reference_time) if span[0] <= start and end <= span[1]
        ]
        relative_start, relative_end = enclosing[0] if enclosing else (start, end)
        if time := parse_relative_time(text[relative_start:relative_end], reference_time):
            # As for `at 7`, the span is not extended over the preposition.
            if prefix := _RELATIVE_TIME_PREFIX.match(text, relative_start):
                relative_start = min(start, prefix.end())
            return ParsedSpan(relative_start + offset, relative_end + offset, f"{time:%H:%M}")
    matches = _find_times(text, start, end)
    index = next((index for index, match in enumerate(matches) if match.start() < end and start < match.end()), None)
    if index is None:
        return None
    # `leaving between 5 and 6` means from 5, whichever end the span is on.
    if index and _START_SLOT.search(slot.name) and text.endswith("between ", 0, matches[index - 1].start()):
        index -= _is_range(matches[index - 1], matches[index])
    match, day_part = matches[index], None
    if _is_ambiguous(match):
        day_part = _infer_from_range(matches, index) or _infer_from_context(match, history)
    return ParsedSpan(
        match.start() + offset, match.end() + offset, parse_time_match(match, slot.earliest_hour, day_part)
    )


def _find_times(text: str, start: int, end: int) -> list[re.Match[str]]:
    """Match the times of `text`, and split a match that joins the span `start:end` to an unrelated number."""
    matches = []
    for match in TIME_PATTERN.finditer(text):
        boundary = None
        if match["offset"] and not _is_offset(match, start, end):
            boundary = match.start("side")
        elif match["spoken"] and not get_day_part(match) and not _is_spoken_minute(match, start, end):
            boundary = match.start("spoken")
        if boundary is None:
            matches.append(match)
        else:
            parts = TIME_PATTERN.match(text, match.start(), boundary), TIME_PATTERN.search(text, boundary, match.end())
            matches += [part for part in parts if part]
    return matches


def _is_offset(match: re.Match[str], start: int, end: int) -> bool:
    """Distinguish `ten to six` from the range `from 5 to 6` and the count in `a table for 2 after 7`."""
    if match["unit"] or match["side"] == "past" or match["offset"] in ("half", "quarter"):
        return True
    prefix = match.string[: match.start()]
    if _RANGE_START.search(prefix) or not re.fullmatch(r"[12]?[05]|five|ten|twenty(?:\W+five)?", match["offset"]):
        return False
    is_covered = start < match.end("offset") and match.end("side") < end
    is_range = (
        match["side"] != "after" and match["offset"].isdecimal() and 0 < get_hour(match) - int(match["offset"]) < 4
    )
    return not is_range and (is_covered or not _COUNT_PREFIX.search(prefix))


def _is_spoken_minute(match: re.Match[str], start: int, end: int) -> bool:
    """Distinguish `seven thirty` from `at 7 two of us`."""
    is_covered = start < match.end("hour") and match.start("spoken") < end
    is_count = re.match(r"\s+(?:of|people|persons|guests|adults)\b", match.string[match.end() :])
    return is_covered or not (is_count or match["hour"].isdecimal())


def _is_ambiguous(match: re.Match[str]) -> bool:
    return not (match["named"] or get_day_part(match) or match["hour"][0] == "0" or get_hour(match) > 12)


def _is_range(first: re.Match[str], second: re.Match[str]) -> bool:
    return _RANGE_SEPARATOR.fullmatch(first.string, first.end(), second.start()) is not None


def _infer_from_range(matches: list[re.Match[str]], index: int) -> str | None:
    """Return the day part of `matches[index]` from the other end of its range: `11 to 1 pm` starts in the morning."""
    for other_index in (index + 1, index - 1):
        if not 0 <= other_index < len(matches):
            continue
        first, second = (matches[position] for position in sorted((index, other_index)))
        other = matches[other_index]
        if _is_range(first, second) and (other["named"] or get_day_part(other)):
            time = parse_time_match(other) or "00"
            crosses_twelve = get_hour(first) % 12 > get_hour(second) % 12
            return "afternoon" if (int(time[:2]) >= 12) != crosses_twelve else "morning"
    return None


def _infer_from_context(match: re.Match[str], history: Iterable[str]) -> str | None:
    """Return the nearest day part, if the hour of `match` is plausible in it. One of another day does not apply."""
    text = match.string

    def measure_distance(mention: re.Match[str]) -> tuple[int, int]:
        gap = text[min(mention.end(), match.end()) : max(mention.start(), match.start())]
        return len(_CLAUSE_BOUNDARY.findall(gap)), len(gap)

    mention = min(_find_day_parts(text), key=measure_distance, default=None)
    if mention is None:
        later_days = set(_DAY.findall(text))
        for utterance in map(normalize_preserving_offsets, islice(history, _CONTEXT_UTTERANCES)):
            days = set(_DAY.findall(utterance))
            if mentions := _find_day_parts(utterance):
                is_other_day = days and later_days and days.isdisjoint(later_days)
                is_choice = len(set(map(_get_day_part_name, mentions))) > 1
                mention = None if is_other_day or is_choice else mentions[-1]
                break
            later_days = later_days or days
    if mention is None:
        return None
    day_part = _get_day_part_name(mention)
    return day_part if get_hour(match) in _PLAUSIBLE_HOURS[day_part] else None


def _find_day_parts(text: str) -> list[re.Match[str]]:
    return [mention for mention in _DAY_PART.finditer(text) if not mention["excluded"]]


def _get_day_part_name(mention: re.Match[str]) -> str:
    return mention["part"] or mention["night"] or "morning"
