"""Parsing quantities in English text: numerals, number words, amounts, durations and party sizes."""

import re
from decimal import Decimal
from functools import cache
from typing import Literal, NamedTuple

from text_to_num import text2num

from trippy_dst.core.schema import split_identifier

CountUnit = Literal["days", "people"] | None
"""What a slot counts. Weeks are converted only for `days`, and party members are summed only for `people`."""

_DIGIT_WORD = "one|two|three|four|five|six|seven|eight|nine"
_BELOW_HUNDRED = (
    rf"(?:(?:twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety)(?:[\s-]*(?:{_DIGIT_WORD}))?"
    rf"|(?:thir|four|fif|six|seven|eigh|nine)teen|ten|eleven|twelve|zero|{_DIGIT_WORD})\b"
)
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_MULTIPLIERS = {**_SCALES, "k": 10**3, "grand": 10**3, "m": 10**6, "bn": 10**9, "dozen": 12}
_SCALE = rf"(?:{'|'.join(_SCALES)})\b"
_CARDINAL = (
    rf"(?:{_BELOW_HUNDRED}|(?:a\s+)?{_SCALE}(?:(?:\s+and)?[\s-]+{_BELOW_HUNDRED})?)"
    rf"(?:[\s-]+{_SCALE}(?:(?:\s+and)?[\s-]+{_BELOW_HUNDRED})?){{0,6}}"
)
_NUMBER = re.compile(
    rf"""(?<![\w:/])(?<!\d[.,])
    (?P<sign>(?<![^\s(])[-−](?=[$£€¥]?\d)|minus\s+|negative\s+)?(?P<currency>[$£€¥]\s?)?
    (?: (?P<half>half\s+(?:a\s+)?|a\s+half[\s-]+)(?=dozen|{_SCALE})
      | (?P<numeral>(?:\d{{1,3}}(?:,\d{{3}}){{1,4}}|\d{{1,15}})(?:\.\d{{1,9}})?|(?<!\.)\.\d{{1,9}})
        (?![:.,/]?\d|(?:st|nd|rd|th)\b)
      | (?P<pair>(?:a\s+couple|couple(?=\s+of)|a\s+pair)\b(?:\s+of(?=\s+(?:dozen|{_SCALE})))?)
      | (?P<words>{_CARDINAL})(?:\s+point(?P<decimals>(?:\s+(?:zero|oh|{_DIGIT_WORD})\b){{1,9}}))?
      | (?:a\s+)?(?=dozen\b)(?P<dozen>) )
    (?P<fraction>\s+and\s+a\s+half\b|\s?½)?
    (?:[\s-]*(?P<multiplier>{"|".join(_MULTIPLIERS)})s?\b)?
    (?P<pairs>\s+(?:couples?|pairs?)\b)?""",
    re.VERBOSE,
)
_VAGUE_PREFIX = re.compile(r"\b(?:few|several|many|some)\s+$")
_RANGE_SEPARATOR = re.compile(r"[-–]|\s+(?:or|to)\s+")
_DIGIT_GROUP = re.compile(r"[\s'’]\d{3}")
_WEEKS = re.compile(r"[\s-]*(?:(?:full|whole|of)\s+)?(week|fortnight)s?\b")
_ONE_WEEK = re.compile(r"\b(?:(?:a|the)\s+(?:(?:full|whole|entire)\s+)?|(?=fortnight))(week|fortnight)\b")
_DAYS_PER_UNIT = {"week": 7, "fortnight": 14}
_DAYS = re.compile(r"[\s-]*(?:night|day)s?\b")
_CONJUNCTION = re.compile(r",?\s*(?:and|plus|[&+])\s*")
_OTHER_UNIT = re.compile(
    r"[\s-]*(?:(?P<days>nights?|days?|weeks?)"
    r"|(?P<people>people|persons?|adults?|guests?)|stars?|rooms?)\b"
)

_COMPANION = (
    "(?:friend|colleague|co-?worker|other|mate|buddy|buddie|companion|client|wife|husband|partner|spouse|girlfriend"
    "|boyfriend|fianc[eé]e?|son|daughter|brother|sister|sibling|mother|father|mum|mom|dad|parent|cousin|boss|relative"
    "|aunt|uncle|niece|nephew|grand(?:mother|father|parent|son|daughter|ma|pa)|(?:flat|room|house|class|team)mate"
    "|neighbou?r)"
)
_PERSON = (
    "(?:adult|child|children|kid|baby|babie|infant|toddler|teen|teenager|senior|student|pupil"
    "|boy|girl|man|men|woman|women)"
)
_TOTAL = "(?:people|person|guest)"
_COUNT = rf"(?:\d{{1,4}}|{_BELOW_HUNDRED})"
_MEMBER = re.compile(
    rf"""(?<![\w:.])(?: (?P<speaker>me|myself|i)\b
    | (?:(?P<possessive>my|our|his|her|their)\s+|an?\s+|another\s+|(?={_COUNT}))
      (?:(?P<count>{_COUNT})\s+(?:of\s+my\s+)?)?
      (?:(?:other|more|additional|little|young|small|best)\s+)?
      (?:(?P<companion>{_COMPANION})|{_PERSON}|(?P<total>{_TOTAL}))(?P<plural>s|(?<=children)|(?<=men)|(?<=people))?\b
    | (?:(?<=plus\s)|(?<=\+\s)|(?<=\+))(?P<bare>{_COUNT})(?=\s*(?:$|[,.!?](?!\d)|(?:more|on|at|for|please)\b)) )""",
    re.VERBOSE,
)


class Quantity(NamedTuple):
    """The quantity at `text[start:end]`. `value` is None for a range or an ambiguous amount."""

    start: int
    end: int
    value: Decimal | None

    @property
    def digits(self) -> str | None:
        """`value` without exponent, separators or trailing zeros."""
        return None if self.value is None else f"{self.value.normalize():f}"


@cache
def infer_count_unit(slot_name: str) -> CountUnit:
    """Infer what a number slot counts from the words of `slot_name`."""
    words = set(re.findall(r"[a-z]+", split_identifier(slot_name)))
    if words & {"price", "cost", "rate", "budget", "per", "fee"}:
        return None
    if words & {"stay", "night", "nights", "days"}:
        return "days"
    people = {
        "people",
        "persons",
        "guests",
        "party",
        "diners",
        "attendees",
        "passengers",
        "travelers",
        "travellers",
        "seats",
        "tickets",
    }
    return "people" if words & people else None


def find_quantities(text: str, unit: CountUnit = None) -> list[Quantity]:
    """Return the non-overlapping quantities of lower-case `text` in order, each expressed in `unit`."""
    quantities = [_parse_number(match, unit) for match in _NUMBER.finditer(text) if match[0]]
    quantities = _merge_ranges(text, quantities)
    if unit == "days":
        return _convert_weeks(text, quantities)
    if unit == "people" and (parties := _find_parties(text)):
        outside = [
            quantity
            for quantity in quantities
            if not any(quantity.start < end and start < quantity.end for start, end, _ in parties)
        ]
        return sorted([*outside, *parties], key=lambda quantity: quantity.start)
    return quantities


def has_other_unit(text: str, quantity: Quantity, unit: CountUnit) -> bool:
    """Return whether the noun after `quantity` shows that it does not count `unit`, as `3 nights` for people."""
    noun = _OTHER_UNIT.match(text, quantity.end)
    return unit is not None and noun is not None and noun[unit] is None


def _parse_cardinal(text: str) -> Decimal | None:
    if text.isdecimal():
        return Decimal(text)
    words = re.sub(r"(?<=ty)(?=[a-z])|-", " ", text).split()
    if words[0] == "a":
        words[0] = "one"
    try:
        return Decimal(text2num(" ".join(words), "en"))
    except ValueError:
        return None


def _parse_number(match: re.Match[str], unit: CountUnit) -> Quantity:
    value: Decimal | None
    if match["numeral"]:
        value = Decimal(match["numeral"].replace(",", ""))
    elif match["words"]:
        value = _parse_cardinal(match["words"])
    else:
        value = Decimal("0.5" if match["half"] else 2 if match["pair"] else 1)
    # Without a currency, `3m` may be metres, minutes or millions.
    is_ambiguous = match["multiplier"] == "m" and not match["currency"]
    if value is None or is_ambiguous or _VAGUE_PREFIX.search(match.string, max(match.start() - 12, 0), match.start()):
        return Quantity(*match.span(), None)
    if match["decimals"]:
        digits = (_parse_cardinal(word.replace("oh", "zero")) for word in match["decimals"].split())
        value += Decimal("0." + "".join(map(str, digits)))
    if match["fraction"]:
        value += Decimal("0.5")
    value *= _MULTIPLIERS.get(match["multiplier"], 1)
    # In `two pairs of shoes`, the pair is the counted item.
    if match["pairs"] and (unit == "people" or not match.string.startswith(" of ", match.end())):
        value *= 2
    elif match["pair"] and "pair" in match["pair"] and unit is None and match.string.startswith(" of ", match.end()):
        value /= 2
    return Quantity(*match.span(), -value if match["sign"] else value)


def _merge_ranges(text: str, quantities: list[Quantity]) -> list[Quantity]:
    """Merge `2-3`, `two or three` and `1 200` into one quantity without a value. `from 2 to 3` stays two quantities."""
    merged: list[Quantity] = []
    for quantity in quantities:
        if merged:
            previous = merged[-1]
            is_range = _RANGE_SEPARATOR.fullmatch(text, previous.end, quantity.start)
            is_grouped = text[previous.end - 1].isdecimal() and _DIGIT_GROUP.fullmatch(text, previous.end, quantity.end)
            if is_grouped or (is_range and not text.endswith("from ", 0, previous.start)):
                merged[-1] = Quantity(previous.start, quantity.end, None)
                continue
        merged.append(quantity)
    return merged


def _convert_weeks(text: str, quantities: list[Quantity]) -> list[Quantity]:
    """Express weeks and fortnights in days, and add the days of `a week and 2 days`."""
    durations = {
        match.end(): Quantity(*match.span(), Decimal(_DAYS_PER_UNIT[match[1]])) for match in _ONE_WEEK.finditer(text)
    }
    others = []
    for start, end, value in quantities:
        if weeks := _WEEKS.match(text, end):
            durations[weeks.end()] = Quantity(start, weeks.end(), value and value * _DAYS_PER_UNIT[weeks[1]])
        else:
            others.append(Quantity(start, end, value))
    converted: list[Quantity] = []
    for quantity in sorted([*durations.values(), *others], key=lambda quantity: quantity.start):
        previous = converted[-1] if converted else None
        if (
            previous
            and previous.end in durations
            and _CONJUNCTION.fullmatch(text, previous.end, quantity.start)
            and _DAYS.match(text, quantity.end)
        ):
            total = None if previous.value is None or quantity.value is None else previous.value + quantity.value
            converted[-1] = Quantity(previous.start, quantity.end, total)
        elif quantity.end in durations and text.startswith(" and a half", quantity.end):
            converted.append(Quantity(quantity.start, quantity.end + len(" and a half"), None))
        else:
            converted.append(quantity)
    return converted


def _find_parties(text: str) -> list[Quantity]:
    """Sum each enumeration of people, as `me and 3 friends` or `2 adults, 1 child and a baby`."""
    groups: list[list[re.Match[str]]] = []
    for member in _MEMBER.finditer(text):
        if groups and _continues_party(groups[-1][-1], member):
            groups[-1].append(member)
        else:
            groups.append([member])
    parties = []
    for group in groups:
        # `for me, 2 adults and 1 child` and `me, 2 adults` may be appositions, so a sum needs a conjunction.
        if len(group) > 1 and (not group[0]["speaker"] or _CONJUNCTION.search(text, group[0].end(), group[-1].start())):
            counts = [count for member in group if (count := _count_member(member)) is not None]
            total = sum(counts, Decimal(0)) if len(counts) == len(group) else None
            parties.append(Quantity(group[0].start(), group[-1].end(), total))
    return parties


def _continues_party(previous: re.Match[str], member: re.Match[str]) -> bool:
    separator = member.string[previous.end() : member.start()]
    # In `3 adults and I need a taxi`, `I` starts a clause.
    if member["speaker"] == "i" and not (previous["companion"] or previous["possessive"]):
        return False
    if _CONJUNCTION.fullmatch(separator):
        return not (previous["total"] and member["possessive"])
    # In `5 people, me and 4 friends`, the first number is the total.
    return separator.strip() == "," and not (previous["total"] or member["total"] or member["speaker"] == "i")


def _count_member(member: re.Match[str]) -> Decimal | None:
    if count := member["count"] or member["bare"]:
        return _parse_cardinal(count)
    if member["plural"] is None:
        return Decimal(1)
    return Decimal(2) if member["companion"] == "parent" else None
