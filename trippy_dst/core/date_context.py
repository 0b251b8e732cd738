"""Resolving the dates of an utterance in context: the slot's direction in time, and the other end of a range."""

import re
from datetime import date, timedelta
from functools import lru_cache
from itertools import pairwise

from trippy_dst.core.date_parsing import find_date_spans, parse_date
from trippy_dst.core.schema import Slot, split_identifier

_Span = tuple[int, int]

_PAST_EVENT = "birth|death|purchase|incident|accident|loss|theft|injury|onset"
_PAST_NOUN_PHRASE = re.compile(
    rf"(?:\b(?:{_PAST_EVENT})(?: ?(?:date|day|dt))+|^(?:{_PAST_EVENT})|\b(?:dob|onset)"
    rf"|(?:^|^the |'s )(?:date|day) of (?:(?:the|their|your) )?(?:{_PAST_EVENT})|\bdate of birth)(?: of .*)?$"
)
_PAST_NAME = re.compile(
    r"\b(?:born|died|bought|purchased|happened|occurred|began|since|lost|stolen|noticed|issued|received|missed)"
    r"(?: (?:on|at|date|day))*$|^(?:was|were|did)\b"
)
# The subject has no preposition or relative pronoun, so the verb is that of the clause about the date.
_PAST_CLAUSE = re.compile(
    r"\b(?:date|day|when)(?: (?:on which|that|when))?(?: (?!(?:to|for|of|by|that|which|who|if|after|before)\b)\S+){1,4}"
    r" (?:(?:was|were)(?! (?:\w+ )?(?:scheduled|booked|due|promised|planned|requested|supposed|expected|meant|agreed))"
    r"|began|came|took|fell|went|gave|broke|happened|occurred|started|ended|arrived|died|bought|noticed)\b"
)
_NON_PAST_VERB = re.compile(r"\b(?:is|are|will|shall|should|must|can|could|would|may|wants?|needs?|expected|due)\b")
_CLAUSE_BOUNDARY = re.compile(r"\s*[;,.:()]\s*")

_SEPARATOR = r"\s*(?:[-–—]|\b(?:to|till?|until|through|thru)\b)\s*"
_RANGE_SEPARATOR = re.compile(rf"(?:{_SEPARATOR}|\s+(?P<conjunction>and|or)\s+)(?:the\s+)?")
_DAY_NUMBER = r"(?P<day>[0-3]?\d(?:st|nd|rd|th)?)"
_LEADING_DAY = re.compile(rf"(?<![\w:/.-]){_DAY_NUMBER}{_SEPARATOR}$")
_TRAILING_DAY = re.compile(
    rf"{_SEPARATOR}{_DAY_NUMBER}(?=\s*(?:$|[^\w\s:.]|[:.](?!\d)|\d{{4}}\b|(?:for|at|in|with|and|if|please)\b))"
)
_TRAILING_YEAR = re.compile(r",?\s+(?:19|20)\d\d\b")
_DAY_BEFORE_MONTH = re.compile(r"\d\d?(?:st|nd|rd|th)?\s+(?:of\s+)?[a-z]{3}")
_DAY_AFTER_MONTH = re.compile(r"[a-z]{3}\.?\s+\d\d?(?:st|nd|rd|th)?$")
_RESCHEDULING = re.compile(
    r"\b(?:mov(?:e|ed|ing)|chang(?:e|ed|ing)|switch\w*|swap\w*|reschedul\w+|rebook\w*|postpon\w+|forward|push\w*)\b"
    r"(?! (?:in|out)\b)[^.;!?,]{0,40}$"
)
_WEEK, _MONTH, _YEAR, _NEVER = range(4)
"""How often the date that an expression names recurs: `Friday`, `the 3rd`, `March 3rd`, `tomorrow`."""


def prefers_past(slot: Slot) -> bool:
    """Return `slot.prefer_past`, which defaults to whether its name or description says that the date has passed."""
    return _describes_past(slot.name, slot.description) if slot.prefer_past is None else slot.prefer_past


@lru_cache(maxsize=4096)
def _describes_past(slot_name: str, description: str) -> bool:
    name = split_identifier(slot_name)
    clauses = _CLAUSE_BOUNDARY.split(" ".join(description[:500].lower().split()))
    if _PAST_NAME.search(name):
        return not any(map(_NON_PAST_VERB.search, clauses))
    # A birthday alone may be the next one, as for a party.
    if _PAST_NOUN_PHRASE.search(name) and "birthday" not in name:
        return True
    if _NON_PAST_VERB.search(f"{name} {clauses[0]}"):
        return False
    return (name.endswith("birthday") and not description) or any(
        (_PAST_CLAUSE.search(clause) or (_PAST_NOUN_PHRASE.search(clause) and "birthday" not in clause))
        and not _NON_PAST_VERB.search(clause)
        and not re.search(r"\b(?:after|before|from|within|since|than|if|unless)\b", clause)
        for clause in clauses
    )


def resolve_dates(text: str, reference_date: date, prefer_past: bool) -> dict[_Span, date | None]:
    """Map the span of each date in lower-case `text` to its day, or to None if it has no single reading.

    Args:
        text: an utterance. An incomplete end of a range in it is resolved against the other end.
        reference_date: the date that `today` means.
        prefer_past: whether other incomplete dates are resolved backwards.
    """
    expressions = _find_expressions(text)
    dates = {span: parse_date(expressions[span], reference_date, prefer_past=prefer_past) for span in expressions}
    for first, second in pairwise(expressions):
        if not (separator := _RANGE_SEPARATOR.fullmatch(text, first[1], second[0])):
            continue
        start, end = dates[first], dates[second]
        start_period, end_period = (_get_recurrence(expressions[span], reference_date) for span in (first, second))
        prefix = text[max(first[0] - 60, 0) : first[0]]
        is_list = separator["conjunction"] and not prefix.rstrip().endswith("between")
        if is_list or _RESCHEDULING.search(prefix):
            # The dates may be in either order, and only a missing month is shared.
            incomplete, anchor = (second, start) if end_period < start_period else (first, end)
            if anchor and min(start_period, end_period) == _MONTH and start_period != end_period:
                day = parse_date(expressions[incomplete], anchor.replace(day=1))
                if day and day.month == anchor.month and (day < reference_date) == (anchor < reference_date):
                    dates[incomplete] = day
            continue
        is_end_anchor = _WEEK < start_period < end_period or (start_period == _WEEK and "week" in expressions[second])
        if start_period < _NEVER and (is_end_anchor or (prefer_past and start_period == end_period)):
            dates[first] = end and parse_date(expressions[first], end, prefer_past=True)
        elif end_period < _NEVER and start:
            if year := end_period == _MONTH and start_period == _YEAR and _TRAILING_YEAR.match(text, second[1]):
                start = dates[first] = parse_date(expressions[first] + year[0], reference_date)
            dates[second] = start and parse_date(expressions[second], start)
    return dates


def _find_expressions(text: str) -> dict[_Span, str]:
    """Return the date expressions of `text` by span in order, with the bare numbers of `3-5 May` and `May 3-5`."""
    expressions = {(start, end): text[start:end] for start, end in find_date_spans(text)}
    days = []
    for (start, end), expression in expressions.items():
        if _DAY_BEFORE_MONTH.match(expression):
            days.append(_LEADING_DAY.search(text, max(start - 20, 0), start))
        elif _DAY_AFTER_MONTH.search(expression):
            days.append(_TRAILING_DAY.match(text, end))
    for day in filter(None, days):
        if not any(start < day.end("day") and day.start("day") < end for start, end in expressions):
            expressions[day.span("day")] = day["day"].rstrip("stndrh") + "th"
    return dict(sorted(expressions.items()))


def _get_recurrence(expression: str, reference_date: date) -> int:
    """Return the recurrence of `expression`, from the distance between its previous and next occurrences."""
    distance = 0
    # On the day itself, both directions give the reference date.
    for reference in (reference_date, reference_date + timedelta(days=1)):
        following, preceding = (parse_date(expression, reference, prefer_past=is_past) for is_past in (False, True))
        distance = max(distance, (following - preceding).days if following and preceding else 0)
    return _NEVER if not 0 < distance < 3000 else _WEEK if distance < 28 else _MONTH if distance < 365 else _YEAR
