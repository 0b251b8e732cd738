"""Values that are stated relative to another one: `an hour later`, `the next day`, `one more person`, `until Sunday`.

The value that an expression is relative to is its anchor. Without exactly one anchor, the expression has no value.
"""

import re
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from trippy_dst.core.date_context import prefers_past
from trippy_dst.core.date_parsing import find_date_spans, parse_date, parse_relative_time
from trippy_dst.core.dialogue import BeliefState
from trippy_dst.core.number_parser import Quantity, find_quantities, infer_count_unit
from trippy_dst.core.schema import Schema, Slot, split_identifier
from trippy_dst.core.span_parser import ParsedSpan, parse_time_span
from trippy_dst.core.time_number_parsing import NUMBER_WORDS, TIME_PATTERN, mask_dates, normalize_preserving_offsets

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONDAY = datetime(2001, 1, 1)
"""Weekdays and clock times are computed as datetimes in the week that starts here."""
_CONTEXT_CHARACTERS = 200
_WEEKDAY = "|".join(WEEKDAYS)
_CLAUSE_END = (
    r"\s*(?:$|[^\w\s'’])|\s+(?:please|pls|and|but|so|if|then|instead|too|for|at|on|in|to|is|are|has|have|would|will)\b"
)

_KEYWORD = re.compile(
    r"later|earlier|sooner|before|after\b|next|following|previous|delay|postpon|back\b|forward|today|tonight|tomorrow"
    r"|days\b|more|extra|additional|further|another|longer|shorte|less|fewer|add|plus|minus|extend|increase|reduce|cut"
    r"|drop|remove|lost|off\b|out\b|cancel|bailed|not\b|n['’]?t\b"
)
_COUNT_WORD = re.compile(rf"(?<![\w.:])(?:\d|(?:an?|half|quarter|couple|{'|'.join(NUMBER_WORDS)}|ninety|sixty)\b)")
_DIRECTION = r"(?:\s+(?:(?P<comparative>later|earlier|sooner)|(?P<relation>after|before))\b)?"
_TIME_UNIT = re.compile(
    rf"(?P<unit>(?<![a-z])(?:hours?|hrs?|minutes?|mins?)\b(?: and a half)?)(?!(?: and)? [\w-]+ min){_DIRECTION}"
)
_DAY_UNIT = re.compile(
    r"\bthe (?P<adjacent>next|following|previous) (?:day|morning|afternoon|evening|night)\b"
    r"|(?:\b(?P<single>the (?:day|morning|afternoon|evening|night))\b|\b(?P<unit>(?:day|week|fortnight|month)s?)\b)"
    + _DIRECTION
)
_SHIFT_VERB = re.compile(
    r"\b(?:(?P<later>delay\w*|postpon\w+|(?:push|put)\w*(?: \w+){0,3} back|later(?= by))"
    r"|(?:bring|brought)\w*(?: \w+){0,3} forward|(?:earlier|sooner)(?= by))(?: \w+){0,3}?(?: by)? (?:another )?$"
)
_IMPLICIT_ANCHOR = re.compile(rf"{_CLAUSE_END}|\s+(?:that|this|it)\b")
_ANCHOR_NAME = re.compile(r"(?: than(?= (?:the|my|our)\b))?((?: [\w'’-]+){1,3})")
_ANCHOR_SYNONYMS = {
    "hotel": r"\bcheck(?:ing)?[ -]?in\b",
    "restaurant": r"\b(?:dinner|lunch|meal|table)\b",
    "book": r"\b(?:the|my|our) (?:booking|reservation)\b",
}
_TODAY = re.compile(
    rf"\b(?:today(?:['’]?s| is| being)|it(?:['’]?s| is| being)(?: only| already)?(?= \w+ (?:today|now)\b))"
    rf" ({_WEEKDAY})\b"
)
_END_DAY_PREFIX = re.compile(
    r"(?:\b(?:(?:up |through )?to|until|till?|through|thru|leav(?:e|ing)|check(?:ing)?[ -]?out|ending|going home)"
    r"(?: on)? |(?<=day) ?[-–] ?)$"
)

_IMPLICIT_ONE = re.compile(r"\b(?:an?|another|some(?:one|body))\b")
_UNIT_NOUNS = {
    "people": r"people|persons?|guests?|adults?|child(?:ren)?|kids?|friends?|tickets?|seats?"
    r"|passengers?|of (?:us|them)",
    "days": r"nights?|days?|(?P<weeks>weeks?)",
}
_COUNT_VERB = re.compile(
    r"(?:\b(?P<increase>add(?:ing)?|(?:extend|increase)(?: \w+){0,3} by|(?P<another>another))"
    r"|(?:^|[,.!?] )(?P<plus>plus)|\b(?:drop|remove|lost|take off|(?:reduce|shorten|cut)(?: \w+){0,3} by)) $"
)
_COUNT_COMPARATIVE = re.compile(
    r"(?: (?!or\b|no\b)[a-z]+(?= (?:more|longer|less|fewer|shorter)\b))?"
    r" (?:(?P<increase>more|longer|(?P<adjective>extra|additional|further))|less|fewer|shorter)\b"
)
_WITHDRAWAL = re.compile(
    r"(?: of)?(?: (?!and\b|but\b|so\b)\w+){0,2}?(?:['’]s| ha(?:s|ve))?(?: just)? "
    r"(?:(?:dropped|pulled|backed) out|cancell?ed|bailed"
    r"|(?:can(?:not|['’]?t)|won['’]?t(?: be)?|(?:is|are)(?:n['’]?t| not)|can no longer)"
    r" (?:com(?:e|ing)|make it|join\w*))\b"
)


class AnchorContext(NamedTuple):
    """The values that an utterance can be relative to."""

    schema: Schema
    previous_state: BeliefState
    """The state before the utterance."""
    state: BeliefState
    """The state with the utterance's updates of the other slots."""
    history: Iterable[str] = ()
    """The earlier utterances, newest first."""
    reference_time: datetime | None = None


def is_weekday_slot(slot: Slot) -> bool:
    """Return whether the listed values of `slot` are names of weekdays."""
    return slot.kind == "text" and bool(slot.values) and all(value.lower() in WEEKDAYS for value in slot.values)


def has_end_day(slot: Slot, utterance: str) -> bool:
    """Return whether `utterance` gives the end day of the stay `slot`, whose value then depends on the start day."""
    return _is_stay_slot(slot) and any(_find_end_days(normalize_preserving_offsets(utterance)))


def parse_relative_span(slot: Slot, utterance: str, start: int, end: int, context: AnchorContext) -> ParsedSpan | None:
    """Return the relative expression for `slot` that overlaps `utterance[start:end]`, or None if there is none."""
    offset = max(start - _CONTEXT_CHARACTERS, 0)
    for found in find_relative_values(slot, utterance[offset : end + _CONTEXT_CHARACTERS], context):
        if found.start + offset < end and start < found.end + offset:
            return ParsedSpan(found.start + offset, found.end + offset, found.value)
    return None


def find_relative_values(slot: Slot, utterance: str, context: AnchorContext) -> Iterator[ParsedSpan]:
    """Yield each relative expression of `utterance` with the value that it gives `slot` in `context`, or with None."""
    is_weekday = is_weekday_slot(slot)
    if not is_weekday and slot.kind in ("text", "boolean"):
        return
    text = normalize_preserving_offsets(utterance)
    if _is_stay_slot(slot):
        yield from _find_stay_lengths(slot, text, context)
    if _KEYWORD.search(text):
        yield from (_find_count_changes if slot.kind == "number" else _find_shifts)(slot, text, context)
        if is_weekday:
            yield from _find_relative_weekdays(slot, text, context)


def _is_stay_slot(slot: Slot) -> bool:
    # A count of `days` may or may not include the end day.
    return slot.kind == "number" and infer_count_unit(slot.name) == "days" and "days" not in slot.name.lower()


def _get_sources(slot: Slot, schema: Schema) -> list[Slot]:
    return [schema.slots[index] for index in schema.refer_source_indices[schema.slot_indices[slot.key]]]


def _get_single[T](values: Iterable[T | None]) -> T | None:
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _to_datetime(value: str) -> datetime | None:
    """Convert the state value `value`, a weekday, an ISO date or HH:MM, to a datetime. Any other value gives None."""
    if value.lower() in WEEKDAYS:
        return _MONDAY + timedelta(WEEKDAYS.index(value.lower()))
    try:
        return datetime.fromisoformat(f"{_MONDAY.date()}T{value}" if ":" in value else value)
    except ValueError:
        return None


def _format_datetime(slot: Slot, value: date | None) -> str | None:
    if value is None:
        return None
    if slot.kind == "text":
        return next((name for name in slot.values if name.lower() == WEEKDAYS[value.weekday()]), None)
    return f"{value:%H:%M}" if slot.kind == "time" else value.isoformat()[:10]


def _find_shifts(slot: Slot, text: str, context: AnchorContext) -> Iterator[ParsedSpan]:
    """Yield the shifts of a time or day. One that precedes its anchor, as `the day after Friday`, is absolute."""
    is_time = slot.kind == "time"
    for match in (_TIME_UNIT if is_time else _DAY_UNIT).finditer(text):
        fields = match.groupdict()
        start, duration = _find_duration(match, is_time) if fields["unit"] else (match.start(), "1 day")
        direction = fields["comparative"] or fields["relation"] or fields.get("adjacent")
        if not direction and fields["unit"] and (verb := _SHIFT_VERB.search(text, max(start - 60, 0), start)):
            direction = "later" if verb["later"] else "earlier"
        if not direction or (fields["relation"] and _precedes_value(match, is_time)):
            continue
        anchor, value = _select_anchor(slot, match, start, context), None
        if anchor and duration:
            value = _add_duration(anchor, duration, direction in ("later", "after", "next", "following"), is_time)
        yield ParsedSpan(start, match.end(), _format_datetime(slot, value))


def _precedes_value(match: re.Match[str], is_time: bool) -> bool:
    if is_time:
        return TIME_PATTERN.match(match.string, match.end() + 1) is not None
    return any(start <= match.end() + 1 < end for start, end in find_date_spans(match.string))


def _find_duration(unit: re.Match[str], is_time: bool) -> tuple[int, str | None]:
    """Return the start and the text of the longest duration that ends with `unit`. A vague one has no text."""
    text = unit.string
    for word in _COUNT_WORD.finditer(text, max(unit.start() - 30, 0), unit.start()):
        duration = text[word.start() : unit.end("unit")]
        if _add_duration(_MONDAY, duration, True, is_time):
            is_range = re.search(r"(?:\d ?[-–] ?|\w or )$", text[: word.start()]) and word[0] not in ("a", "an", "half")
            return word.start(), None if is_range else duration
    return unit.start(), None


def _add_duration(anchor: datetime, duration: str, is_forward: bool, is_time: bool) -> date | None:
    if not is_time:
        return parse_date(f"in {duration}" if is_forward else f"{duration} ago", anchor.date())
    later = parse_relative_time(f"in {duration}", anchor)
    return later if is_forward or not later else anchor - (later - anchor)


def _select_anchor(slot: Slot, match: re.Match[str], start: int, context: AnchorContext) -> datetime | None:
    """Return the anchor of the shift from `start` to the end of `match`.

    It is the slot that the following words name; else the value stated before it, the slot's own value, or the one
    value of the slots that it may copy. For `later` and `earlier`, the slot's own value comes first.
    """
    text = match.string
    sources = [one for one in _get_sources(slot, context.schema) if prefers_past(one) == prefers_past(slot)]
    if text.startswith(" than ", match.end()):
        is_named = not re.match(r"(?:that|this|before|planned|originally|i|we)\b", text[match.end() + len(" than ") :])
    else:
        is_named = bool(match["relation"]) and not _IMPLICIT_ANCHOR.match(text, match.end())
    if is_named:
        name = _ANCHOR_NAME.match(text, match.end())
        sources = [source for source in sources if name and _is_slot_name(source, name[1], slot)]
    else:
        own_value = _to_datetime(context.previous_state.get(slot.key, ""))
        stated_values = _find_stated_values(slot, text[:start], context)
        if stated_values and not (own_value and not match["relation"] and not match.groupdict().get("adjacent")):
            return _to_datetime(stated_values[-1] or "")
        if own_value:
            return own_value
    return _get_single(_to_datetime(context.state.get(source.key, "")) for source in sources)


def _is_slot_name(source: Slot, words: str, slot: Slot) -> bool:
    """Return whether `words` name `source` by a part of its key that distinguishes it from `slot`."""
    key_words = set(split_identifier(source.key).split()) - set(split_identifier(slot.key).split())
    return any(
        word in words.split() or (word in _ANCHOR_SYNONYMS and re.search(_ANCHOR_SYNONYMS[word], words))
        for word in key_words - {"at", "by", "of", "day", "date", "time"}
    )


def _find_stated_values(slot: Slot, text: str, context: AnchorContext) -> list[str | None]:
    """Return the times or days that `text` states, other than bare numbers and the current day."""
    if slot.kind == "time":
        matches = (one for one in TIME_PATTERN.finditer(mask_dates(text)) if one["minute"] or not one[0].isdecimal())
        spans = [parse_time_span(slot, text, *one.span()) for one in matches if one[0] not in NUMBER_WORDS]
        return [span and span.value for span in spans]
    text = re.sub(r"\b(?:today|now)\b", "", _TODAY.sub("", text))
    if slot.kind == "text":
        return re.findall(_WEEKDAY, text)
    today = (context.reference_time or datetime.now()).date()
    dates = (parse_date(text[start:end], today, prefer_past=prefers_past(slot)) for start, end in find_date_spans(text))
    return [_format_datetime(slot, one) for one in dates]


def _find_relative_weekdays(slot: Slot, text: str, context: AnchorContext) -> Iterator[ParsedSpan]:
    """Yield the weekdays of `tomorrow` or `the day after Friday`. A stated current day overrides `reference_time`."""
    statements = (_TODAY.search(normalize_preserving_offsets(one)) for one in (text, *context.history))
    statement = next(filter(None, statements), None)
    today = _to_datetime(statement[1]) if statement else context.reference_time
    references = [today] if today else [_MONDAY + timedelta(days) for days in range(7)]
    year = timedelta(weeks=52)
    for start, end in find_date_spans(text):
        expression = text[start:end]
        # `2 days from Friday` is usually a stay and its start day.
        if re.search(rf"\b(?:{'|'.join(name[:3] for name in WEEKDAYS)})(?!th)", expression) and not re.search(
            r"\bdays? (?:after|before)", expression
        ):
            continue
        # A calendar date does not move with the reference date, and its weekday depends on the year.
        first, second = (parse_date(expression, (_MONDAY + shift).date()) for shift in (timedelta(), year))
        if first and second and second - first == year:
            values = (_format_datetime(slot, parse_date(expression, one.date())) or "" for one in references)
            # A weekday names only one of the next seven days.
            is_near = re.search(_WEEKDAY, expression) or 0 <= (first - _MONDAY.date()).days < len(WEEKDAYS)
            yield ParsedSpan(start, end, (_get_single(values) or None) if is_near else None)


def _find_end_days(text: str) -> Iterator[tuple[int, int, str]]:
    """Yield the start and end of each phrase such as `until Sunday`, and its date expression."""
    for start, end in find_date_spans(text):
        if prefix := _END_DAY_PREFIX.search(text, max(start - 20, 0), start):
            yield prefix.start(), end, text[start:end]


def _find_stay_lengths(slot: Slot, text: str, context: AnchorContext) -> Iterator[ParsedSpan]:
    """Yield the nights from the only day of the slot's domain to each end day."""
    for start, end, expression in _find_end_days(text):
        days = (one for one in context.schema.slots if one.kind == "date" or is_weekday_slot(one))
        first_day = _get_single(
            _to_datetime(context.state.get(one.key, ""))
            for one in days
            if one.domain == slot.domain and not prefers_past(one)
        )
        night_count = 0
        if first_day and expression.isalpha() and expression[:3] in (name[:3] for name in WEEKDAYS):
            night_count = ([name[:3] for name in WEEKDAYS].index(expression[:3]) - first_day.weekday()) % 7
        elif first_day and first_day.year != _MONDAY.year:
            last_day = parse_date(expression, (context.reference_time or datetime.now()).date())
            night_count = (last_day - first_day.date()).days if last_day else 0
        yield ParsedSpan(start, end, str(night_count) if night_count > 0 else None)


def _find_count_changes(slot: Slot, text: str, context: AnchorContext) -> Iterator[ParsedSpan]:
    """Yield the additions to a count and the subtractions from it."""
    unit = infer_count_unit(slot.name)
    quantities = find_quantities(text, unit)
    quantities += [
        Quantity(*match.span(), Decimal(1))
        for match in _IMPLICIT_ONE.finditer(text)
        if not any(one.start <= match.end() + 1 and match.start() < one.end for one in quantities)
    ]
    own_value = _to_decimal(context.previous_state.get(slot.key, ""))
    sources = [one for one in _get_sources(slot, context.schema) if unit and infer_count_unit(one.name) == unit]
    source_value = _get_single(_to_decimal(context.state.get(source.key, "")) for source in sources)
    for quantity in quantities:
        if change := _parse_count_change(slot, text, quantity, own_value is not None):
            anchor = source_value if own_value is None else own_value
            total = None if anchor is None or change.value is None else anchor + change.value
            is_valid = total is not None and (total > 0 if unit else total >= 0)
            yield ParsedSpan(change.start, change.end, change._replace(value=total).digits if is_valid else None)


def _to_decimal(value: str) -> Decimal | None:
    return Decimal(value) if re.fullmatch(r"\d+(?:\.\d+)?", value) else None


def _parse_count_change(slot: Slot, text: str, quantity: Quantity, is_filled: bool) -> Quantity | None:
    """Return the signed change that the words around `quantity` state, or None if `quantity` is absolute."""
    unit, (start, end, amount) = infer_count_unit(slot.name), quantity
    if unit == "people" and (withdrawal := _WITHDRAWAL.match(text, end)) and text[start:end] not in ("a", "an"):
        return Quantity(start, withdrawal.end(), amount and -amount)
    if unit and amount and amount < 0:
        return quantity
    slot_words = re.findall(r"[a-z]{3,}", "" if unit else f"{split_identifier(slot.key)} {slot.description.lower()}")
    verb, comparative = _COUNT_VERB.search(text, max(start - 40, 0), start), _COUNT_COMPARATIVE.match(text, end)
    is_another = text[start:end] == "another" or bool(verb and verb["another"])
    if not (verb or comparative or is_another) or (
        comparative and comparative["adjective"] in split_identifier(slot.name).split()
    ):
        return None
    is_increase = bool(comparative["increase"] if comparative else not verb or verb["increase"] or verb["plus"])
    # `add two` or `two more pizzas` fills an empty slot.
    if is_increase and not is_filled and not (unit and (comparative or is_another)):
        return None
    nouns = "|".join([*(f"{word.removesuffix('s')}s?" for word in slot_words), _UNIT_NOUNS.get(unit or "", "of them")])
    noun_pattern = re.compile(rf" (?:{nouns})\b")
    noun = noun_pattern.match(text, end)
    if comparative:
        is_noun_first = len(comparative[0].split()) > 1
        noun = noun if is_noun_first else noun_pattern.match(text, comparative.end())
        is_counted = noun or (not is_noun_first and re.match(_CLAUSE_END, text[comparative.end() :]))
        end = comparative.end()
    else:
        is_counted = noun or re.match(_CLAUSE_END, text[end:])
    # In `two extra large` or `add 4 stars`, the quantity is absolute or belongs to another slot.
    if not is_counted and (not comparative or comparative["adjective"] or is_noun_first):
        return None
    # In `me and two more`, the anchor is the speaker.
    if amount is None or not is_counted or re.search(r"\b(?:me|myself) (?:and|plus|with) $", text[:start]):
        return Quantity(start, end, None)
    amount *= 7 if noun and noun.groupdict().get("weeks") else 1
    return Quantity(
        verb.start() if verb else start, max(end, noun.end() if noun else 0), amount if is_increase else -amount
    )
