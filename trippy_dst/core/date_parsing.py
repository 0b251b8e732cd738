"""Find English date expressions and resolve them against a reference date.

The patterns here decide what names exactly one day. python-dateutil does the calendar arithmetic and text2num reads
number words; both are imported on first use. Nothing depends on the process locale or clock.

Conventions:
- "Friday" and "next Friday" are the first Friday after the reference date; "this Friday" may be the reference date.
  "last Friday" is the latest one before it. "Friday next week" is in the following week, which starts on Monday.
- A date without a year or month is the first such date on or after the reference date.
- A weekday beside a date only validates it: "Friday the 12th" is None unless the next 12th is a Friday.
- A two-digit year is the one within 50 years of the reference date.
"""

import datetime
import re
from collections.abc import Callable
from functools import cache

type Fields = dict[str, str]
type Resolver = Callable[[Fields, datetime.date, bool], datetime.date | None]

_WEEKDAY_PREFIXES = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH_PREFIXES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DIRECTIONS = {"last": -1, "past": -1, "this": 0, "the": 0, "next": 1, "coming": 1}
_CHARACTER_REPLACEMENTS = str.maketrans("’‘‐‑–", "''---")
_MAX_EXPRESSION_LENGTH = 120

# A space in a pattern matches any run of whitespace (see `_compile_pattern`).
_ONES = "(?:one|two|three|four|five|six|seven|eight|nine)"
_TEENS = "(?:ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen)"
_TWO_DIGIT_WORDS = rf"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:(?:-| ){_ONES}\b)?+|{_TEENS})"
_CARDINAL_WORDS = rf"(?:{_TWO_DIGIT_WORDS}|{_ONES})"
_ORDINAL_WORDS = (
    "(?:(?:(?:twenty|thirty)(?:-| ))?(?:first|second|third|fourth|fifth|sixth|seventh|eighth|ninth)"
    f"|twelfth|twentieth|thirtieth|{_TEENS}th)"
)
_ORDINAL_DIGITS = "[0-9]{1,2}(?:st|nd|rd|th)"
_MERIDIEM = r"(?:[ap]\.?m\b|o'?clock)"
_DAY = (
    rf"(?P<day>{_ORDINAL_DIGITS}|{_ORDINAL_WORDS}|[0-9]{{1,2}}(?![0-9]|\s*{_MERIDIEM})"
    rf"|{_CARDINAL_WORDS}\b(?!\s*{_MERIDIEM}|(?<=twenty) twenty\b(?! {_TWO_DIGIT_WORDS})))"
)
_WEEKDAY = r"(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|weds?|thu(?:rs?)?|fri|sat|sun)\b"
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)(?![a-z])"
)
_YEAR = (
    rf"(?:(?:\.?,? (?:of |in )?|[-/,])(?:(?P<year>(?:1[89]|2[01])[0-9]{{2}}|'[0-9]{{2}}"
    r"|(?<=[a-z][-/])(?<!st.|nd.|rd.|th.)[0-9]{2}"  # "3-Mar-85"
    rf"|two thousand(?: (?:and )?{_CARDINAL_WORDS})?|(?:nineteen|twenty)(?:-| )(?:{_TWO_DIGIT_WORDS}|oh {_ONES}))"
    r"|(?P<year_offset>this|next|last) year))?"
)
_QUALIFIER = "(?:(?:this |the )?(?P<qualifier>this|next|coming|last|past) )?"
_DAY_PART = "(?:morning|afternoon|evening|night|noon|midday|lunchtime)"
_DATE_PREFIX = rf"{_QUALIFIER}(?:{_WEEKDAY}\.?(?: {_DAY_PART})?,? )?"
_NAMED_DAY = f"(?P<name>today|tonight|tonite|tomorrow|tmrw?|yesterday|last night|this {_DAY_PART})"
_COUNT = f"(?P<count>[0-9]{{1,4}}|{_CARDINAL_WORDS}|(?:a )?couple(?: of)?|an?)"
_DURATION = f"{_COUNT} (?P<unit>day|week|fortnight|month|year)s?"
_OFFSET = f"(?:(?:in )?{_DURATION}|(?:the )?day) (?:(?P<relation>from|after|before|on) )?"
_CLOCK_TIME = rf"(?:[0-9]{{1,2}}(?:[:.][0-9]{{2}})?|{_CARDINAL_WORDS})\s*{_MERIDIEM}?"
_EXPRESSION_PREFIX = rf"(?:(?:on|for|by|later|early|late) |(?:the )?{_DAY_PART} of |the (?=[a-z]+day))*"
_EXPRESSION_SUFFIX = rf"(?:(?<!this|last),? (?:(?:in the |at |early |late )?{_DAY_PART}|at {_CLOCK_TIME}|please))*$"
# What may follow an expression that is also ordinary English: "the second, please" but not "the second floor".
_DATE_FOLLOWER = (
    rf"\s*(?:$|[^\w\s'-]|-\s|[0-9]|(?:{_DAY_PART}|at|in|on|for|from|to|until|till|through|and|or|but|if|so|then|around"
    r"|about|after|before|by|with|please|instead|is|was|would|will|works|suits|sounds|thanks|i|we)\b)"
)
_RELATIVE_TIME = (
    r"(?:in|after) (?:about |around )?(?P<duration>.+?)(?:'?s?'? time| from now)?"
    r"|(?:about |around )?(?P<duration_from_now>.+) from now"
)
_IMMEDIATE_TIME = r"(?:for )?(?:(?:right )?now|a\.?s\.?a\.?p|as soon as possible|immediately|(?:right|straight) away)"
_RELATIVE_TIME_KEYWORD = (
    r"(?<![a-z])(?:(?:hours?|hrs?|h|minutes?|mins?)(?: and a half)?|now|a\.?s\.?a\.?p|possible|immediately|away)\b"
)
_TIME_DURATION = (
    r"(?:(?P<hours>[0-9]{1,3}(?:\.[0-9]+)?|[a-z\s-]+?)(?P<half> and a half)?\s*(?:hours?|hrs?|h)"
    r"(?P<trailing_half> and a half)?(?:$|,? (?:and )?))?"
    r"(?:(?P<minutes>[0-9]{1,4}|[a-z\s-]+?)\s*(?:minutes?|mins?))?"
)
_HOUR_FRACTIONS = {
    "half an": 0.5,
    "a half": 0.5,
    "half": 0.5,
    "a quarter of an": 0.25,
    "quarter of an": 0.25,
    "three quarters of an": 0.75,
}


def parse_date(text: str, reference_date: datetime.date, *, prefer_past: bool = False) -> datetime.date | None:
    """Return the one day that `text` names, or None if it is ambiguous, impossible or not a date.

    Args:
        text: One date expression in any case, optionally with "on", punctuation or a day part.
        reference_date: The date that "today" means.
        prefer_past: Resolve a bare weekday, a missing year or month, and a two-digit year backwards.
    """
    if len(text) > _MAX_EXPRESSION_LENGTH:
        return None
    expression = _compile_pattern(f"^{_EXPRESSION_PREFIX}|{_EXPRESSION_SUFFIX}").sub("", _strip_expression(text))
    try:
        return _resolve_expression(expression, reference_date, prefer_past)
    except ValueError, OverflowError:  # an impossible date, or one outside the range of datetime.date
        return None


def find_date_spans(text: str) -> list[tuple[int, int]]:
    """Return the sorted, disjoint (start, end) character spans of the date expressions in the utterance `text`.

    Ambiguous and impossible dates ("03/04", "February 30th") are included, so that a caller that grows a span
    parses the whole expression and gets None instead of resolving a fragment.
    """
    text = _normalize_characters(text)
    candidates = [
        (_find_offset_start(text, match.start()), match.end())
        for pattern, _ in _RULES
        for match in _compile_pattern(rf"(?<!\w)(?<![0-9][/:.])(?:{pattern})(?!\w|[/:.][0-9])").finditer(text)
        if _is_date_in_context(match)
    ]
    spans: list[tuple[int, int]] = []
    for start, end in sorted(candidates):
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        else:
            spans.append((start, end))
    return spans


def parse_relative_time(text: str, reference_time: datetime.datetime) -> datetime.datetime | None:
    """Return the time that `text` names relative to `reference_time`, or None.

    Args:
        text: An expression such as "now", "asap" or "in half an hour". A bare duration gives None.
        reference_time: The time that "now" means. If it is timezone-aware, the duration is elapsed time, which
            differs from wall-clock time across a daylight saving transition.
    """
    if len(text) > _MAX_EXPRESSION_LENGTH:
        return None
    expression = _strip_expression(text).removesuffix(" please").rstrip(",")
    if _compile_pattern(_IMMEDIATE_TIME).fullmatch(expression):
        return reference_time
    relative = _compile_pattern(_RELATIVE_TIME).fullmatch(expression)
    match = relative and _compile_pattern(_TIME_DURATION).fullmatch(
        relative["duration"] or relative["duration_from_now"]
    )
    if not match:
        return None
    try:
        hours = _HOUR_FRACTIONS.get(match["hours"]) or _parse_count(match["hours"] or "0")
        hours += 0.5 if match["half"] or match["trailing_half"] else 0
        duration = datetime.timedelta(hours=hours, minutes=_parse_count(match["minutes"] or "0"))
        if reference_time.tzinfo is None:
            return reference_time + duration
        return (reference_time.astimezone(datetime.UTC) + duration).astimezone(reference_time.tzinfo)
    except ValueError, OverflowError:  # a count that is not a number ("a few"), or a result out of range
        return None


def find_relative_time_spans(text: str, reference_time: datetime.datetime) -> list[tuple[int, int]]:
    """Return the disjoint character spans of the utterance `text` that `parse_relative_time` resolves, in order."""
    text = _normalize_characters(text)
    spans: list[tuple[int, int]] = []
    for keyword in _compile_pattern(_RELATIVE_TIME_KEYWORD).finditer(text):
        end = keyword.end()
        for word in re.compile(r"(?<![\w.'-])\w").finditer(text, max(end - 60, 0), end):
            if parse_relative_time(text[word.start() : end], reference_time):
                # "in an hour" is replaced by "in an hour and 10 minutes".
                spans = [*(span for span in spans if span[1] <= word.start()), (word.start(), end)]
                break
    return spans


@cache
def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace(" ", r"\s+"))


def _normalize_characters(text: str) -> str:
    """Lowercase `text` and replace typographic punctuation, preserving character offsets."""
    return "".join(character.lower()[0] for character in text.translate(_CHARACTER_REPLACEMENTS))


def _strip_expression(text: str) -> str:
    return " ".join(_normalize_characters(text).split()).strip(" .,;:!?…\"'“”()")


def _get_fields(match: re.Match[str]) -> Fields:
    return {name: value for name, value in match.groupdict().items() if value}


def _is_date_in_context(match: re.Match[str]) -> bool:
    """Return False if `match` is ordinary English in its utterance ("sat down", "the 3rd floor", "2 may come")."""
    fields = _get_fields(match)
    is_homograph = match[0] in ("sat", "sun", "wed", "mon")
    if is_homograph and not _compile_pattern(r"(?:^\s*|\b(?:on|for|by|from|to|until|till|or|about) )$").search(
        match.string, max(0, match.start() - 12), match.start()
    ):
        return False
    is_bare_ordinal = fields.keys() == {"day"}
    is_modal_verb = fields.keys() == {"day", "month"} and match[0].endswith("may") and "of" not in match[0]
    is_modal_verb |= fields.get("month") == "may" and fields.get("day") == "one" and "year" not in fields
    if is_homograph or is_bare_ordinal or is_modal_verb:
        return bool(_compile_pattern(_DATE_FOLLOWER).match(match.string, match.end()))
    return True


def _is_valid_offset(fields: Fields) -> bool:
    """Return whether `fields` is an offset: "a week on Friday" and "a week today" are, "2 days on Friday" is not."""
    return fields.get("relation", "on") != "on" or fields.get("unit") in ("week", "fortnight")


def _find_offset_start(text: str, start: int) -> int:
    """Return the index of the offset ("a week from") that precedes the date at `start`, or `start` if none does."""
    match = _compile_pattern(rf"\b(?P<duration_marker>for )?(?P<offset>{_OFFSET})$").search(
        text, max(0, start - 50), start
    )
    if not match or not _is_valid_offset(_get_fields(match)):
        return start
    if match["duration_marker"] and match["unit"] and match["relation"] == "from" and match["count"] != "a":
        return start  # "for 3 days from Friday" is a duration and a start date
    return match.start("offset")


def _parse_count(text: str) -> float:
    """Return the value of the cardinal or ordinal `text`; raise ValueError if it is not a number."""
    if text in ("a", "an"):
        return 1
    if "couple" in text:
        return 2
    if not text[0].isdigit():
        from text_to_num import alpha2digit

        text = alpha2digit(text, "en", threshold=0)
    return float(text.rstrip("stndrh"))


def _parse_year(text: str, reference_date: datetime.date, prefer_past: bool) -> int:
    text = text.lstrip("'")
    if text.startswith(("nineteen", "twenty")):
        century, remainder = re.split("[ -]", text, maxsplit=1)
        return int(100 * _parse_count(century) + _parse_count(remainder.removeprefix("oh ")))
    year = int(_parse_count(text))
    if len(text) > 2:
        return year
    latest_year = reference_date.year + (0 if prefer_past else 49)
    return latest_year - (latest_year - year) % 100


def _add_duration(date: datetime.date, fields: Fields) -> datetime.date:
    from dateutil.relativedelta import relativedelta

    units = {
        "day": relativedelta(days=1),
        "week": relativedelta(weeks=1),
        "fortnight": relativedelta(weeks=2),
        "month": relativedelta(months=1),
        "year": relativedelta(years=1),
    }
    sign = -1 if fields.get("relation") in ("before", "ago") else 1
    return date + units[fields.get("unit", "day")] * (sign * _parse_count(fields.get("count", "1")))


def _matches_weekday(date: datetime.date, fields: Fields) -> bool:
    return "weekday" not in fields or fields["weekday"][:3] == _WEEKDAY_PREFIXES[date.weekday()]


def _resolve_expression(text: str, reference_date: datetime.date, prefer_past: bool) -> datetime.date | None:
    for pattern, resolve in _RULES:
        if match := _compile_pattern(pattern).fullmatch(text):
            fields = _get_fields(match)
            date = resolve(fields, reference_date, prefer_past)
            return date if date and _matches_weekday(date, fields) else None
    if (match := _compile_pattern(_OFFSET).match(text)) and _is_valid_offset(fields := _get_fields(match)):
        anchor = _resolve_expression(text[match.end() :], reference_date, prefer_past)
        return anchor and _add_duration(anchor, fields)
    return None


def _resolve_named_day(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> datetime.date:
    offsets = {"tomorrow": 1, "tmr": 1, "tmrw": 1, "yesterday": -1, "last night": -1}
    return reference_date + datetime.timedelta(days=offsets.get(fields["name"], 0))


def _resolve_duration(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> datetime.date:
    return _add_duration(reference_date, fields)


def _resolve_weekday(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> datetime.date:
    from dateutil.relativedelta import MO, relativedelta, weekdays

    weekday = weekdays[_WEEKDAY_PREFIXES.index(fields["weekday"][:3])]
    if "week" in fields:
        monday = reference_date + relativedelta(weeks=_DIRECTIONS[fields["week"]], weekday=MO(-1))
        return monday + relativedelta(weekday=weekday)
    if "after_next" in fields:
        return reference_date + relativedelta(days=1, weekday=weekday(2))
    direction = _DIRECTIONS[fields.get("qualifier", "last" if prefer_past else "next")]
    return reference_date + relativedelta(days=direction, weekday=weekday(direction or (-1 if prefer_past else 1)))


def _resolve_calendar_date(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> datetime.date | None:
    from dateutil.relativedelta import relativedelta

    day = int(_parse_count(fields["day"]))
    month = None
    if name := fields.get("month"):
        month = int(name) if name.isdigit() else _MONTH_PREFIXES.index(name[:3]) + 1
        if "year" in fields:
            return datetime.date(_parse_year(fields["year"], reference_date, prefer_past), month, day)
        if "year_offset" in fields:
            return datetime.date(reference_date.year + _DIRECTIONS[fields["year_offset"]], month, day)
    if "month_offset" in fields:
        return (reference_date + relativedelta(months=_DIRECTIONS[fields["month_offset"]])).replace(day=day)
    direction = _DIRECTIONS[fields.get("qualifier", "this")]
    step = direction or (-1 if prefer_past else 1)
    period = relativedelta(years=step) if month else relativedelta(months=step)
    for index in range(9):  # February 29 recurs within 8 years
        date = reference_date + period * index + relativedelta(month=month, day=day)
        # relativedelta clips `day` to the length of the month; "next" and "last" exclude the reference date.
        if date.day == day and (date - reference_date).days * step >= abs(direction):
            return date
    return None


def _resolve_numeric_date(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> datetime.date | None:
    month, day = sorted((int(fields["first"]), int(fields["second"])))
    if month == 0 or month < day <= 12:
        return None
    return _resolve_calendar_date(fields | {"month": str(month), "day": str(day)}, reference_date, prefer_past)


def _reject_expression(fields: Fields, reference_date: datetime.date, prefer_past: bool) -> None:
    """Return None for an unsupported expression, whose rule prevents a span that covers only its weekday."""


_RULES: tuple[tuple[str, Resolver], ...] = (
    (rf"{_NAMED_DAY}(?:(?:,| is)? {_WEEKDAY})?", _resolve_named_day),
    (rf"{_WEEKDAY},? {_NAMED_DAY}", _resolve_named_day),
    (rf"{_QUALIFIER}{_WEEKDAY}", _resolve_weekday),
    (rf"{_WEEKDAY}(?: {_DAY_PART})?,? (?:of )?(?P<week>this|next|last) week", _resolve_weekday),
    (rf"(?P<week>this|next|last) week,? (?:on )?{_WEEKDAY}", _resolve_weekday),
    (rf"(?:the )?{_WEEKDAY} (?P<after_next>after next)", _resolve_weekday),
    # Unsupported: "Monday in two weeks", "the last Friday of March", "Friday week".
    (rf"{_WEEKDAY},? in {_COUNT} (?P<unit>week|fortnight)s?(?:'?s?'? time)?", _reject_expression),
    (
        rf"(?:the )?(?:first|second|third|fourth|fifth|last|{_ORDINAL_DIGITS}) {_WEEKDAY} (?:of|in) "
        rf"(?:{_MONTH}{_YEAR}|(?P<month_offset>this|next|last|the) month)",
        _reject_expression,
    ),
    (rf"{_WEEKDAY} (?:week|fortnight)", _reject_expression),
    (rf"(?P<month_offset>this|next|last) month,? (?:on )?the {_DAY}", _resolve_calendar_date),
    (rf"in {_DURATION}(?:'?s?'? time)?", _resolve_duration),
    (rf"(?:in )?{_DURATION} (?P<relation>ago|from now)", _resolve_duration),
    (rf"{_DATE_PREFIX}(?:the )?{_DAY}(?: of | |-|/)?{_MONTH}{_YEAR}", _resolve_calendar_date),
    (rf"{_DATE_PREFIX}{_MONTH}\.?(?: the | |-)?{_DAY}{_YEAR}", _resolve_calendar_date),
    (
        rf"{_DATE_PREFIX}(?:the |(?=[0-9]))(?P<day>{_ORDINAL_DIGITS}|{_ORDINAL_WORDS})"
        r"(?: (?:of )?(?P<month_offset>this|next|last|the) month)?",
        _resolve_calendar_date,
    ),
    (rf"(?P<day>{_ORDINAL_WORDS}) of (?P<month_offset>this|next|last|the) month", _resolve_calendar_date),
    (
        rf"{_DATE_PREFIX}(?P<year>[0-9]{{4}})[-/.](?P<month>[0-9]{{1,2}})[-/.](?P<day>[0-9]{{1,2}})"
        r"(?:t[0-9]{2}:[0-9:.+z-]*[0-9z])?",
        _resolve_calendar_date,
    ),
    (
        # "-" and "." need a year, since "10-15" is a range and "10.15" a time. "24/7" is an idiom.
        rf"{_DATE_PREFIX}(?!24/7(?!/))(?P<first>[0-9]{{1,2}})(?P<separator>/|[-.](?=[0-9]+[-.][0-9]{{2}}))"
        r"(?P<second>[0-9]{1,2})(?:(?P=separator)(?P<year>[0-9]{4}|[0-9]{2})|(?<=/[0-9])|(?<=/[0-9]{2}))",
        _resolve_numeric_date,
    ),
)
